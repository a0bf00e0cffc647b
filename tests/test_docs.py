"""The docs' examples run, their links lead somewhere, and their tables match results/."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from benchmarks import results
from qa_lightning.report.system import load_systems
from qa_lightning.runs.run import find_runs
from qa_lightning.storage import read_json
from tests.helpers import call, job_of

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES[1:] if blocks(p)], ids=lambda page: page.name)
def test_examples_run(page, train, command):
    shutil.copytree(ROOT / "examples", "examples")
    quick = ["trainer.threads=1", "hydra.launcher.n_jobs=1"]
    quick += ["model.hidden=8"] * (page.name in ("extending.md", "sweeps.md"))  # none must learn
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
                assert "F1" in train(*words[3:], *quick)


def test_the_readmes_commands_run(train, command, monkeypatch):
    """On toy data, for two steps. Of a sweep, which `make` names, the jobs are only listed."""
    shutil.copytree(ROOT / "examples", "examples")
    for inherited in ("MAKEFLAGS", "ARGS", "SWEEP"):  # from `make test`
        monkeypatch.delenv(inherited, raising=False)
    in_tables = re.findall(r"^\| `((?:make|python) [^`]+)`", PAGES[0].read_text("utf-8"), re.M)
    in_blocks = [line for _, code in blocks(PAGES[0]) for line in code.splitlines()]
    commands = [shlex.split(line, comments=True) for line in in_tables + in_blocks]
    assert {words[0] for words in commands} == {"make", "python", "qa-lightning"}
    for words in commands:
        if words[0] == "make":
            recipe = call([*words, "-n", "--no-print-directory", "PYTHON=python"], cwd=ROOT).split()
            if recipe[2] != "pytest":
                assert "row13" in command(*recipe[3:], "--dry-run")
        elif words[0] == "python":
            out = f"out=runs/{job_of(*words[3:]).name}"
            brief = ["data=toy", "trainer.max_steps=2", "trainer.cpu_processes=1", "logger=csv"]
            brief += ["data.passages=24", "model.hidden=8"]
            assert "F1" in train(*words[3:], *brief, out)
        else:
            assert "probability" in command(*words[1:])


def expanded(word):
    return sorted(map(str, Path().glob(word))) if "*" in word else [word]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_results_page_is_what_the_kept_runs_give():
    page = results.PAGE.read_text(encoding="utf-8")
    assert "<!-- end -->" in page and results.rewritten(page) == page


def test_the_per_type_ensemble_scores_as_its_specialists_own_runs_do():
    """One figure is routed by `evaluate`, and the other by the types that the runs stored."""
    _, routed = results.routed_f1(load_systems(find_runs(results.RESULTS / "specialists")))
    evaluated = read_json(results.RESULTS / "ensembles" / "row8-specialists.json")
    assert evaluated["f1"] == pytest.approx(routed.mean(), abs=0.1)
