"""The docs' examples run, their links lead somewhere, and their tables match results/."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from benchmarks import results

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES[1:] if blocks(p)], ids=lambda page: page.name)
def test_examples_run(page, train, command):
    shutil.copytree(ROOT / "examples", "examples")
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            words = [w for word in shlex.split(line) for w in expanded(word)]
            if words[0] == "qa-lightning":
                assert command(*words[1:])
            else:
                assert words[:3] == ["python", "-m", "qa_lightning.run"]
                assert "F1" in train(*words[3:], "trainer.threads=1", "hydra.launcher.n_jobs=1")


def expanded(word):
    return sorted(map(str, Path().glob(word))) if "*" in word else [word]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_results_page_is_what_the_kept_runs_give():
    page = results.PAGE.read_text(encoding="utf-8")
    assert "<!-- end -->" in page and results.rewritten(page) == page
