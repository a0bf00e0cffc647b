"""Statistics, verdicts and the page, on run folders whose per-question scores are known."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from qa_lightning.data.downloads import SQUAD_CHECKSUMS
from qa_lightning.report import claims
from qa_lightning.report.statistics import Difference, paired_bootstrap, seed_margin
from qa_lightning.report.system import load_systems
from qa_lightning.report.table import Table
from qa_lightning.runs.claim import claim_folder
from qa_lightning.runs.job import Job
from qa_lightning.runs.run import find_runs
from qa_lightning.storage import read_json, write_json
from tests.helpers import TOY, job_of


def test_the_bootstrap_resamples_articles_not_questions():
    by_article = np.random.default_rng(0).normal(1, 5, 60)
    found = paired_bootstrap(np.repeat(by_article, 100), np.repeat(np.arange(60), 100))
    half_width = 1.96 * by_article.std() / np.sqrt(60)
    assert found == pytest.approx(
        by_article.mean() + np.array([0, -half_width, half_width]), abs=0.1
    )
    assert str(paired_bootstrap(np.array([1.0, 3.0]), np.array(["a", "b"]))) == "+2.0"


def test_the_seed_margin_by_hand():
    assert seed_margin([np.array([50.0]), np.array([60.0])], (1, 1)) is None
    # A standard deviation of 1, and t = 4.303 at two degrees of freedom.
    margin = seed_margin([np.array([49.0, 50.0, 51.0]), np.array([60.0])], (3, 1))
    assert margin == pytest.approx(4.303 * (4 / 3) ** 0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("difference", "margin", "better", "similar"),
    [
        ((1, 0.5, 1.5), None, "supported", "supported"),
        ((1, 0.5, 1.5), 1.2, "can't tell", "can't tell"),
        ((-4, -5, -3), 1, "contradicted", "contradicted"),
        ((0, -3, 3), None, "can't tell", "can't tell"),
        ((9, np.nan, np.nan), 1, "can't tell", "can't tell"),
    ],
)
def test_judgements(difference, margin, better, similar):
    assert claims.judge_better(Difference(*difference), margin) == better
    assert claims.judge_similar(Difference(*difference), margin) == similar


@pytest.fixture
def fake(toy_run, tmp_path):
    """Writes a run that claims to be on SQuAD, with this F1 give or take noise per question."""

    def write(f1, *overrides, reestimate=0):
        asked = job_of(*overrides)
        asked.settings.out = str(tmp_path / "sweep" / asked.name)
        job = Job(asked.settings, asked.overrides, dict(SQUAD_CHECKSUMS))
        with claim_folder(job):
            if f1 is None:
                return
        answers, metrics = (
            read_json(toy_run / "answers.json.gz"),
            read_json(toy_run / "metrics.json"),
        )
        noise = np.random.default_rng(list(asked.name.encode())).normal(0, 1, len(answers["id"]))
        for rule in answers["rules"]:
            value = f1 + reestimate * (rule == "reestimate") + 3 * (rule == "best_span")
            answers["rules"][rule]["f1"] = (value + noise - noise.mean()).tolist()
            metrics["rules"][rule]["f1"] = value
        write_json(job.run.files.answers, answers)
        write_json(job.run.files.metrics, metrics)
        for name in ("dev.json.gz", "curve.csv"):
            shutil.copy(toy_run / name, job.run.path)

    return write


def verdicts(folder):
    return [str(verdict) for verdict in claims.verdicts(load_systems(find_runs(folder)))]


def test_verdicts_are_provisional_until_seeds_are_measured(fake, tmp_path):
    for row, f1 in {1: 60, 2: 59, 3: 50, 4: 50, 5: 60, 6: 66, 7: 60.2, 8: 65}.items():
        fake(f1, f"table1=row{row:02}")
    assert verdicts(tmp_path) == [
        "supported (provisional)", "contradicted (provisional)", "supported (provisional)",
        "supported (provisional)", "not tested",
    ]  # fmt: skip
    fake(59.7, "table1=row01", "seed=1")
    fake(60.3, "table1=row01", "seed=2")
    fake(55, "model=mpcm", reestimate=2)
    assert verdicts(tmp_path) == [
        "can't tell",
        "contradicted",
        "supported",
        "supported",
        "supported",
    ]


def test_runs_cut_short_of_an_epoch_get_no_verdict(fake, tmp_path):
    fake(9, "table1=row01", "trainer.max_steps=20")
    fake(3, "table1=row06", "trainer.max_steps=20")
    for curve in tmp_path.rglob("curve.csv"):
        curve.write_text("step,epoch\n20,0.02\n")
    assert set(verdicts(tmp_path)) == {"not tested"}


def test_a_half_finished_sweep_with_other_vectors_is_reported_as_such(fake, command):
    for f1, row, seed in ((60, 1, 0), (62, 1, 1), (65, 8, 0), (None, 6, 0)):
        fake(f1, f"table1=row{row:02}", "embeddings=hub", "budget=cpu", f"seed={seed}")
    printed = command("report", "sweep")
    for text in (
        printed,
        *(Path("sweep", n).read_text() for n in ("report.html", "table.md", "table.tex")),
    ):
        assert all(
            part in text
            for part in ("61.0", "1.4", "59.2", "+4.0", "not started", "Not a reproduction")
        )
    assert "GloVe 840B beats 6B: not tested" in printed and "under the argmax rule" in printed
    base, _, wide = csv.DictReader(Path("sweep/table.csv").read_text().splitlines())
    assert (base["f1"], base["seeds"], wide["delta_f1"]) == ("61.0", "2", "4.0")
    assert "embeddings.name=hub" in wide["departures"]


def test_users_text_stays_text_and_other_data_gets_no_paper_figures(train, command):
    rows = [
        {
            "context": f"<script>alert({n})</script> a b c",
            "question": "<img src=x>?",
            "answer": "abc"[n % 3],
        }
        for n in range(300)
    ]
    for row in rows:
        row["answer_start"] = len(row["context"]) - 5 + 2 * "abc".index(row["answer"])
    write_json(Path("=cmd.json"), rows)
    for seed, lr in ((0, 1e-9), (1, 0.02)):
        train(*TOY, "data=files", "data.train==cmd.json", "data.dev==cmd.json", "embeddings=random",
              "table1=row01", f"optim.lr={lr}", f"seed={seed}", f"out=sweep/{lr}")  # fmt: skip
    command("report", "sweep")
    page = Path("sweep/report.html").read_text()
    assert "&lt;img src=x&gt;?" in page and "<script" not in page and "://" not in page
    assert "Paper" not in page and "claims" not in page
    assert (
        next(csv.DictReader(Path("sweep/table.csv").read_text().splitlines()))["data"]
        == "'=cmd.json dev"
    )


def test_cells_are_escaped_in_each_format():
    table = Table(["a"], [["=1+1"], [-2.5], ["x_y|<b> 5% [a](b)"]])
    assert table.csv().split() == ["a", "'=1+1", "-2.5", "x_y|<b>", "5%", "[a](b)"]
    assert r"| x_y\|\<b\> 5% [a\](b) |" in table.markdown()
    assert r"x\_y\textbar{}\textless{}b\textgreater{} 5\% {[}a{]}(b) \\" in table.latex([])


def test_another_file_in_the_place_of_squads_dev_set_is_not_called_squad(fake, command):
    fake(50, "table1=row01")
    (manifest,) = Path("sweep").glob("*/run.json")
    assert "SQuAD v1.1 dev" in command("report", "sweep")
    manifest.write_text(manifest.read_text().replace(SQUAD_CHECKSUMS["dev"], "other"))
    printed = command("report", "sweep")
    assert "not SQuAD's official file" in printed and "SQuAD v1.1 dev" not in printed
