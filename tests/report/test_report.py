"""Labels, verdicts and the page, on run folders whose per-question scores are known."""

import base64
import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.results import RESULTS
from qa_lightning.config import papers
from qa_lightning.data.downloads import SQUAD_CHECKSUMS
from qa_lightning.data.examples import to_squad
from qa_lightning.report import claims, notes, page, summary
from qa_lightning.report.statistics import Difference
from qa_lightning.report.system import load_systems
from qa_lightning.report.table import Table
from qa_lightning.runs.run import find_runs
from qa_lightning.storage import write_json
from tests.helpers import example


@pytest.mark.parametrize(
    ("difference", "better", "similar"),
    [
        ((1, 0.5, 1.5), "supported", "supported"),
        ((1, -0.2, 2.2), "can't tell", "can't tell"),
        ((-4, -5, -3), "contradicted", "contradicted"),
        ((0, -3, 3), "can't tell", "can't tell"),
        ((9, np.nan, np.nan), "can't tell", "can't tell"),
    ],
)
def test_judgements(difference, better, similar):
    assert claims.judge_better(Difference(*difference)) == better
    assert claims.judge_similar(Difference(*difference)) == similar


def systems():
    return load_systems(find_runs(Path("sweep")))


def remarks():
    loaded = systems()
    return " ".join([*notes.warnings(loaded), *notes.notes(loaded)])


def verdicts(folder):
    return [str(verdict) for verdict in claims.verdicts(load_systems(find_runs(folder)))]


def test_verdicts_are_provisional_until_seeds_are_measured(fake, tmp_path):
    for row, f1 in {1: 60, 2: 59, 3: 50, 4: 50, 5: 60, 6: 66, 7: 60.2, 8: 65}.items():
        fake(f1, f"table1=row{row:02}")
    assert verdicts(tmp_path) == [
        "supported (provisional)", "contradicted (provisional)", "supported (provisional)",
        "supported (provisional)", "not tested",
    ]  # fmt: skip
    fake(59.7, "table1=row01", seed=1)
    fake(60.3, "table1=row01", seed=2)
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
        fake(f1, f"table1=row{row:02}", "embeddings=hub", "budget=cpu", seed=seed)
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


def test_users_text_stays_text_and_other_data_gets_no_paper_figures(fake, command):
    config = {"data.name": "files", "data.train": "=cmd.json", "data.dev": "=cmd.json"}
    manifest = {"fingerprints": {"train": "mine", "dev": "mine"}}
    for f1, row in ((90, 1), (10, 2)):
        run = fake(f1, f"table1=row{row:02}", config=config, manifest=manifest, size=20)
        passage = "<script>alert(1)</script> a b c"
        examples = [example(passage, "<img src=x>?", "b", f"q{n}") for n in range(20)]
        write_json(run / "dev.json.gz", to_squad(examples))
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


def test_cant_tell_states_the_largest_effect_that_the_data_allows(fake):
    for seed, f1 in enumerate((59, 60, 61)):
        fake(f1, "table1=row01", seed=seed)
    fake(59, "table1=row06")
    verdict = claims.verdicts(systems())[1]
    assert verdict.outcome == "can't tell"
    # 1 + 4.303 * sqrt(1 + 1/3) is 6.0; the documents' part earns a little more freedom.
    assert re.fullmatch(
        r"The data allows at most (5.9|6.0) F1 for row 1 over row 6.", verdict.allows
    )


@pytest.mark.parametrize("folder", sorted(p.name for p in RESULTS.iterdir() if p.is_dir()))
def test_every_kept_folder_opens_as_a_report(folder, command, monkeypatch):
    if folder != "row13":  # drawing takes most of a report's time
        monkeypatch.setattr(page, "curve_charts", lambda systems: [])
    shutil.copytree(RESULTS / folder, folder)
    printed = command("report", folder)
    assert "F1" in printed and "Left out" not in printed
    assert re.search(r">\d+\.\d", Path(folder, "report.html").read_text())


def test_a_real_run_opens_with_its_own_score(toy_run, command):
    shutil.copytree(toy_run, "run")
    (run,) = find_runs(Path("run"))
    assert f"{run.metrics['f1']:.1f}" in command("report", "run")
    assert "Learning curves" in Path("run/report.html").read_text()


def test_without_row_1_the_base_is_the_first_job_asked_for(fake):
    for position, (f1, row) in enumerate(((50, "row06"), (55, "row02"), (57, "row05"))):
        fake(f1, f"table1={row}", manifest={"position": position})
    assert [str(s.minus(s.base))[:4] for s in systems()] == ["+5.0", "+7.0", "None"]
    assert "ΔF1 is against row06" in remarks()


def test_a_later_job_with_the_same_settings_does_not_displace_the_base(fake):
    fake(60, "table1=row01", "model.pool=16", manifest={"position": 2})  # its folder sorts first
    fake(50, "table1=row01", "model.filter=false", manifest={"position": 1})
    fake(60, "table1=row01", manifest={"position": 0})
    assert [s.label for s in systems()] == ["row01", "row01 model.filter=false"]
    assert "ΔF1 is against row01," in remarks()


def test_a_file_of_the_users_own_is_kept(fake, command):
    fake(None, "table1=row01")
    Path("sweep/table.tex").write_text("mine")
    for _ in range(2):
        assert "Kept your own sweep/table.tex, and wrote table.new.tex" in command(
            "report", "sweep"
        )
    assert Path("sweep/table.tex").read_text() == "mine"
    assert sorted(path.name for path in Path("sweep").glob("table*")) == [
        "table.csv", "table.md", "table.new.tex", "table.tex",
    ]  # fmt: skip


def test_labels_come_from_the_settings_that_ran(fake):
    """In run format 1, `init_from` replaced what the row and the loss group had set."""
    start = {"init_from": "start", "loss.name": "cumulative", "model.iterations": 4}
    fake(50, "table1=row02", config=start | {"model.hidden": 32})
    fake(50, "table1=row05", config=start | {"model.hidden": 64})
    fake(50, "table1=row01", "loss=last", config=start)
    fake(50, "table1=row07", config={"init_from": "start"})
    assert [system.title for system in systems()] == [
        "fc_dcn model.hidden=32", "fc_dcn model.hidden=64", "row01 loss=cumulative", "row07 H=10",
    ]  # fmt: skip


def test_an_override_that_undoes_a_row_removes_its_hint(fake):
    for row in ("row02", "row05"):
        fake(None, f"table1={row}", "model.iterations=2")
    assert [system.title for system in systems()] == ["row02 last loss", "row05"]


def test_a_name_labels_a_run_and_namesakes_are_told_apart(fake):
    for row, name in (("row01", "Mine"), ("row02", "Ours"), ("row05", "Ours")):
        fake(None, f"table1={row}", config={"name": name})
    assert [system.title for system in systems()] == ["Mine", "Ours row02", "Ours row05"]


@pytest.mark.parametrize(
    ("start", "metrics", "said", "held_out"),
    [
        (None, {}, "", True),
        ("start", {}, "may have been trained on", False),
        ("start", {"dev_seen": 0}, "", True),
        ("start", {"dev_seen": 1234}, "passages of 1,234 dev questions", False),
    ],
)
def test_only_unseen_questions_are_called_held_out(fake, start, metrics, said, held_out):
    config, manifest = {"init_from": start, "data.holdout": 0.05}, {"fingerprints": {"train": "t"}}
    fake(50, "table1=row01", config=config, metrics=metrics, manifest=manifest, size=20)
    assert said in remarks() and ("held out" in remarks()) == held_out
    assert bool(notes.warnings(systems())) != held_out


def test_a_researchers_own_work_is_shown(fake, command):
    config = {"embeddings.name": "none", "model.pretrained": "org/tiny", "teacher": "hf:org/big"}
    stop = {"step": 1200, "of": 4000, "by": "EarlyStopping"}
    metrics = {"stopped_early": stop, "extra": {"rouge": 0.4321}, "not_found": 17}
    run = fake(50, "table1=row01", config=config | {"data.name": "squad2"}, metrics=metrics)
    (run / "curve.csv").write_text("step,epoch,train/loss,my/gate\n5,0.5,3,0.1\n10,1,2,0.2\n")
    printed = command("report", "sweep")
    for text in (printed, *(Path("sweep", n).read_text() for n in ("report.html", "table.md"))):
        for part in ("org/tiny", "hf:org/big", "rouge", "0.4321", "17 whose answer", "dev-v2.0"):
            assert part in text
        assert "step 1,200 of 4,000, by EarlyStopping, on dev" in text and "Optimistic" in text
        assert "Vectors" not in text
    (chart,) = re.findall(r'base64,([^"]+)', Path("sweep/report.html").read_text())
    assert b"my/gate" in base64.b64decode(chart)


def test_a_users_own_rule_is_the_one_shown(fake):
    fake(50, "table1=row01")
    run = fake(50, "table1=row01", config={"decode.name": "mine"}, reestimate=9)
    (own,) = find_runs(run)
    for path, content in ((own.files.metrics, own.metrics), (own.files.answers, own.answers)):
        content["rules"]["mine"] = content["rules"].pop("reestimate")
        write_json(path, content)
    table = summary.main_table(systems())
    assert [row[:5] for row in table.rows] == [
        ["row01 decode.name=best_span", "argmax", "9.0", "50.0", "44.0"],
        ["row01 decode.name=mine", "mine", "9.0", "59.0", ""],
    ]


@pytest.mark.parametrize(
    ("change", "departure"),
    [
        ({"callbacks": {"swa": {"_target_": "my.Averaging"}}}, ["callbacks.swa"]),
        ({"trainer.accumulate_grad_batches": 2}, ["trainer.accumulate_grad_batches=2"]),
        ({"optim._target_": "my.Lion"}, ["optim._target_=my.Lion"]),
        ({"teacher": "hf:big"}, ["teacher=hf:big"]),
        ({"data.distractors": 0.2}, ["data.distractors=0.2"]),
        ({"trainer.profiler": "simple"}, []),
        ({"loss._target_": "my.Loss"}, None),
        ({"decode._target_": "my.rule"}, None),
        ({"model._target_": "my.DCN"}, None),
    ],
)
def test_own_code_is_a_departure_or_another_experiment(fake, change, departure):
    (run,) = find_runs(fake(None, "table1=row01", config=change))
    paper = papers.published(run.config, SQUAD_CHECKSUMS)
    assert (paper and papers.departures(run.config)) == departure


def test_the_second_reading_of_row_6_stands_beside_that_row_as_a_departure(fake):
    (run,) = find_runs(fake(None, "table1=row06", config={"model.encoder": "projected"}))
    assert papers.published(run.config, SQUAD_CHECKSUMS).f1 == 47.6
    assert papers.departures(run.config) == ["model.encoder=projected (not plain)"]


@pytest.mark.parametrize(
    ("data", "name"), [("files", "train.csv"), ("toy", "toy (synthetic)"), ("squad", "SQuAD v1.1")]
)
def test_a_stop_on_held_out_data_names_that_data_and_not_the_unused_dev_file(fake, data, name):
    config = {"data": {"name": data, "train": "train.csv", "dev": "dev.csv", "holdout": 0.1}}
    metrics = {"stopped_early": {"step": 2, "of": 4, "by": "pruning"}}
    fake(50, "table1=row01", config=config, metrics=metrics, size=20)
    assert "by pruning, on held-out data" in remarks()
    assert f"part of {name}, held out from train" in remarks()
