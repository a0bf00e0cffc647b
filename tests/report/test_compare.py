"""`compare` on predictions files, against hand-worked scores and published ones."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from benchmarks import results as kept_results
from qa_lightning.data.examples import Example, to_squad
from qa_lightning.data.files import Prediction
from qa_lightning.data.layout import Layout
from qa_lightning.errors import UserError
from qa_lightning.report.comparison import plots, tables
from qa_lightning.report.comparison.arguments import (
    Contender,
    Dataset,
    find_contenders,
    read_datasets,
)
from qa_lightning.report.comparison.from_files import results_of_files
from qa_lightning.report.comparison.mistakes import judge
from qa_lightning.report.comparison.result import Result
from qa_lightning.report.comparison.scores import scores_of
from qa_lightning.spans.official import score_answer
from qa_lightning.storage import read_json, write_json
from tests.helpers import call, example

PASSAGE = "😀 Dr. Ada King met Bo in Old Oslo. </script><img src=x onerror=alert({})> Cy left Rome."
HOSTILE = "=*Łódź α 50% & $x_1$ #~^ {\\input} 中文 <b>--"
WRONG = ("Oslo", "Bo", "Rome", "", "Paris")  # with F1 66.7, 0, 0, 0 and 0


def questions(count=40, city="Old Oslo", prefix="q"):
    passages = [PASSAGE.format(n // 5).replace("Old Oslo", city) for n in range(count)]
    return [
        example(passage, f"Where in {city} is <i>{n}</i>?", city, f"{prefix}{n}", f"doc{n // 5}")
        for n, passage in enumerate(passages)
    ]


def scored(*systems, on=("dev.json",)):
    """The records of scores.json, by system and test set, without drawing anything."""
    contenders, datasets = find_contenders(systems)[0], read_datasets(on, Layout())
    results = [result for own in contenders for result in results_of_files(own, datasets)]
    return {(s.system, s.test_set): s for s in scores_of(results, contenders[0].label)}


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """One real process. Of 40 questions, HOSTILE has 20 right, 4 of each mistake, and lacks q0."""
    folder = tmp_path_factory.mktemp("compare")
    write_json(folder / "dev.json", to_squad(questions()))
    unanswerable = Example("u", "Why?", "Nothing here.", unanswerable=True)
    write_json(folder / "v2.json", to_squad([unanswerable, *questions(1, prefix="v")]))
    right = {f"q{n}": "Old Oslo" for n in range(40)}
    write_json(folder / "right.json", right | {"u": "here", "v0": "Old Oslo"})
    mixed = right | {f"q{n}": WRONG[n % 5] for n in range(20, 40)}
    lines = [{"id": name, "answer": text, "score": 0.5} for name, text in mixed.items()]
    (folder / "mixed.jsonl").write_text("\n".join(map(json.dumps, lines[1:])))
    (folder / "out").mkdir()
    (folder / "out/scores.md").write_text("mine")
    arguments = ["right.json", f"{HOSTILE}=mixed.jsonl", "--on", "dev.json", "--on", "v2.json"]
    python = [sys.executable, "-X", "importtime", "-m", "qa_lightning"]
    printed = call(python, "compare", *arguments, "--output", "out", cwd=folder)
    return folder / "out", printed


def test_the_scores_by_hand(compared):
    out, printed = compared
    right, right_v2, mixed = read_json(out / "scores.json")
    assert [right[key] for key in ("system", "test_set", "em", "f1", "delta")] == [
        "right", "dev", 100, 100, 0,
    ]  # fmt: skip
    assert (right_v2["f1"], right_v2["version"]) == (50, "2.0")
    by_document = np.array([80, 100, 100, 100, *[40 / 3] * 4])
    test = stats.ttest_1samp(by_document - 100, 0)
    assert (mixed["system"], mixed["em"], mixed["missing"]) == (HOSTILE, 47.5, 1)
    assert [mixed[key] for key in ("f1", "delta", "low", "high", "p")] == pytest.approx(
        [by_document.mean(), by_document.mean() - 100, *test.confidence_interval(), test.pvalue]
    )
    assert "54.2‡" in printed and "]*" in printed and "holds the test sets' passages" in printed


def test_files_alone_import_no_torch(compared):
    imported = {line.split()[-1] for line in compared[1].splitlines() if "import time" in line}
    assert "numpy" in imported and "torch" not in imported


def test_every_form_is_written_and_users_text_stays_text(compared):
    out, printed = compared
    assert (out / "scores.md").read_text() == "mine" and "scores.new.md" in printed
    assert r"\$x_1\$" in (out / "scores.new.md").read_text()
    rows = list(csv.DictReader((out / "scores.csv").read_text().splitlines()))
    assert (rows[2]["system"], rows[2]["em"]) == (f"'{HOSTILE}", "47.5")
    for name in ("differences", "speed", "precision"):
        content = (out / f"{name}.pdf").read_bytes()
        assert (
            content.startswith(b"%PDF") and b"/Type3" not in content and b"/Image " not in content
        )


def test_a_kept_comparison_opens_as_a_report_and_fills_the_readme(compared, command, monkeypatch):
    Path("kept").mkdir()
    shutil.copy(compared[0] / "scores.json", "kept")
    assert "54.2‡" in command("report", "kept")
    monkeypatch.setattr(kept_results, "RESULTS", Path())
    headline = kept_results.rewritten("<!-- headline: kept -->\n<!-- end -->")
    assert "| 47.5 | 54.2‡ |" in headline and "‡ No prediction" in headline and "Δ" not in headline


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("main", ["scores", "paper"])
def test_the_latex_compiles_alone_and_inside_a_paper(compared, tmp_path, main):
    shutil.copy(compared[0] / "scores.tex", tmp_path)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}"
        r"\begin{document}\input{scores}\typeout{Reached the end}\end{document}"
    )
    log = call(["pdflatex", "-halt-on-error", main], cwd=tmp_path, stdin=subprocess.DEVNULL)
    assert "Output written" in log and ("Reached the end" in log) == (main == "paper")


@pytest.fixture
def browser(tmp_path, monkeypatch):
    webdriver = pytest.importorskip("selenium.webdriver")
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver")
    monkeypatch.setenv("SE_OFFLINE", "true")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update"]
    flags += ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*flags, f"user-data-dir={tmp_path}"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def test_the_page_in_a_browser(compared, browser):
    from selenium.webdriver.support.select import Select

    def find(selector):
        return browser.find_element("css selector", selector)

    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return browser.execute_script(script, selector)

    browser.get((compared[0] / "comparison.html").as_uri())
    assert texts("#count") == ["40 of 40 questions; showing 1 to 20"]
    assert texts("[data-test-set='0'] tbody tr:nth-child(2) td")[:8] == [
        HOSTILE, "47.5", "10.0", "10.0", "10.0", "10.0", "10.0", "2.5",
    ]  # fmt: skip
    find("#next").click()
    assert texts(".case small")[0] == "q20"
    Select(find("#outcome")).select_by_visible_text("wrong sentence")
    assert texts(".case small") == ["q22", "q27", "q32", "q37"]
    find("#search").send_keys("ROME (5)")
    assert texts(".case h4") == ["Where in Old Oslo is <i>27</i>?"]
    # The passage opens with a character that JavaScript counts twice.
    assert texts(".case mark.reference") == ["Old Oslo"]
    assert texts(".case mark[data-systems='1']") == ["Rome"]
    assert "</script><img src=x" in texts(".case .passage")[0] and not texts(".case img, .case i")
    Select(find("#system")).select_by_visible_text("right")
    assert texts("#count") == ["0 of 40 questions"]
    find("#search").clear()
    Select(find("#test-set")).select_by_visible_text("v2")
    assert texts(".outcome") == ["should have declined, F1 0", "correct"]
    assert not find("[data-test-set='0']").is_displayed()
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


@pytest.mark.parametrize(
    ("prediction", "outcome", "marked"),
    [
        (Prediction("the old Oslo."), "correct", None),
        (Prediction("in Old"), "wrong boundary", 25),
        (Prediction("Dr"), "wrong span in the right sentence", 11),
        (Prediction("Cy left"), "wrong sentence", 39),
        (Prediction("Oslo"), "wrong boundary", 32),
        (Prediction("Oslo", 0, 4), "wrong sentence", 0),
        (Prediction(" "), "declined", None),
        (Prediction("Paris"), "not in the passage", None),
        (None, "no prediction", None),
    ],
)
def test_kinds_of_mistake(prediction, outcome, marked):
    asked = example("Oslo grew. Dr. J. Bo met in Old Oslo!  Cy left.", answer="Old Oslo")
    exact = score_answer(prediction and prediction.text, asked.references)[0] > 0
    found, span = judge(asked, prediction, exact)
    assert (found.value, span and span[0]) == (outcome, marked)


def test_precision_by_hand():
    given = [("Old Oslo", 0.9), ("Bo", 0.5), ("Old Oslo", 0.5), ("Bo", 0.1), ("", 0.0)]
    dataset = Dataset("dev", Path(), questions(5))

    def curve(predictions):
        return np.array(plots.precision_curve(Result.of(Contender("a"), dataset, [predictions])))

    with_scores = curve([Prediction(text, score=score) for text, score in given])
    assert with_scores == pytest.approx(np.array([[20, 60, 80], [100, 200 / 3, 50]]))
    assert curve([Prediction(text) for text, _ in given]).tolist() == [[80], [50]]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """dev.json, and N.json with the first N of each document's five questions right."""
    monkeypatch.chdir(tmp_path)
    write_json(Path("dev.json"), to_squad(questions()))
    for right in range(6):
        texts = {f"q{n}": "Old Oslo" if n % 5 < right else "Bo" for n in range(40)}
        write_json(Path(f"{right}.json"), texts)


def test_files_under_one_label_are_seeds_and_widen_the_interval(files):
    alone = scored("1.json", "3.json")["3", "dev"]
    seeds = scored("1.json", "a=2.json", "a=3.json", "a=4.json")["a", "dev"]
    assert (seeds.seeds, seeds.f1, seeds.f1_sd, seeds.delta) == (3, 60, 20, alone.delta)
    assert alone.significant and not alone.covers_seeds
    assert seeds.covers_seeds and seeds.low < 0 and not seeds.significant


def test_marks_are_corrected_for_the_number_of_comparisons(files):
    better = read_json(Path("1.json")) | {f"q{5 * n + 1}": "Old Oslo" for n in range(4)}
    for name in "abc":
        write_json(Path(f"{name}.json"), better)
    assert scored("1.json", "a.json")["a", "dev"].significant
    among_three = scored("1.json", "a.json", "b.json", "c.json")["a", "dev"]
    assert among_three.low > 0 and not among_three.significant
    assert among_three.p_holm == pytest.approx(3 * among_three.p)


def test_a_file_counts_only_for_its_own_set_where_two_sets_use_the_same_ids(files):
    write_json(Path("other.json"), to_squad(questions(city="Lima")))
    write_json(Path("lima.json"), {f"q{n}": "Lima" for n in range(40)})
    found = scored("5.json", "a=5.json", "a=lima.json", on=("dev.json", "other.json"))
    assert {key: (score.f1, score.seeds, score.delta) for key, score in found.items()} == {
        ("5", "dev"): (100, 1, 0), ("a", "dev"): (100, 1, 0), ("a", "other"): (100, 1, None),
    }  # fmt: skip
    assert "has no predictions for other" in tables.sections(list(found.values()))[0].markdown()
    assert "mostly not in their passages" in scored("lima.json")["lima", "dev"].caveats[0]


def test_one_title_over_a_whole_file_is_not_one_document(files):
    write_json(Path("dev.json"), to_squad([e._replace(document="all") for e in questions()]))
    score = scored("1.json", "3.json")["3", "dev"]
    assert (score.documents, score.unit) == (8, "passages") and score.low < 40 < score.high


def test_labels_and_paths_may_hold_equals_signs_and_namesakes_show_their_paths(files):
    Path("lr=1").mkdir()
    shutil.copy("1.json", "lr=1")
    contenders, _ = find_contenders(["lr=1/1.json", "1.json", "H=1=2.json", "x=hf:a/b", "hf:a/c"])
    assert [own.label for own in contenders] == ["lr=1/1.json", "1.json", "H=1", "x", "c"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nothing.json"], "no file or folder nothing.json"),
        (["1.json", "--baseline", "x"], "one of the labels: 1."),
        (["1.json", "--perturb"], "needs a reader"),
        (["1.json", "--output", "dev.json"], "is a file"),
        (["other-ids.json"], "none of the test sets' ids"),
        (["a=half.json", "a=rest.json"], "join them"),
        (["."], "neither a run"),
    ],
)
def test_refusals(files, command, arguments, said):
    write_json(Path("other-ids.json"), {"z": "Bo"})
    write_json(Path("half.json"), {"q1": "Bo"})
    write_json(Path("rest.json"), {"q2": "Bo"})
    printed = command("compare", "--on", "dev.json", "--output", "out", *arguments, status=1)
    assert said in printed and not Path("out").exists()


def test_seeds_of_a_sweep_share_a_line_and_its_first_job_leads(fake):
    for position, (row, seed) in enumerate((("row05", 0), ("row02", 0), ("row05", 1))):
        fake(50, f"table1={row}", seed=seed, manifest={"position": position}, size=20)
    fake(None, "table1=row02", seed=1)
    contenders, left_out = find_contenders(["sweep"])
    assert [(own.label, len(own.readers)) for own in contenders] == [("row05", 2), ("row02", 1)]
    assert left_out == ["sweep/run3 has not finished."]
    contenders, _ = find_contenders(["mine=sweep/run1", "sweep/run0", "sweep/run2"])
    assert [(own.label, len(own.readers)) for own in contenders] == [("mine", 1), ("row05", 2)]
    with pytest.raises(UserError, match="has finished"):
        find_contenders(["sweep/run3"])


def test_the_published_predictions_score_as_published(real_data):
    paths = [
        real_data / f"squad/predictions-{n}.json.xz" for n in ("match-lstm", "logistic-regression")
    ]
    if not all(path.exists() for path in paths):
        pytest.skip("needs the published predictions in QA_DATA_DIR")
    found = scored(*map(str, paths), on=[str(real_data / "squad/dev-v1.1.json")])
    assert [round(score.f1, 4) for score in found.values()] == [76.7556, 50.9815]
