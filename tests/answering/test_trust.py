"""What a reader has seen, what it gives away, and what loading one may run."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from qa_lightning import Reader
from qa_lightning.answering.reader import UnreadableWarning
from qa_lightning.data.examples import to_squad
from qa_lightning.data.files import read_corpus
from qa_lightning.data.toy import toy_corpus
from qa_lightning.errors import UserError
from qa_lightning.runs.run import Run
from qa_lightning.storage import write_json
from tests.helpers import load

OLD = Path(__file__).parents[1] / "fixtures" / "format-1"
BRIEF = ["logger=csv", "trainer.max_steps=1"]
RUSSIAN = "Ада живёт в Кейптауне, а Хьюго продаёт чай."


@pytest.fixture
def own_run(train):
    """Trained on most of merger/q.json.gz, with vectors from the same folder."""
    write_json(Path("merger/q.json.gz"), to_squad(toy_corpus(60, 0)[0]))
    Path("merger/vectors.txt").write_text("ada 1.5 2.5\ntea 0.5 1.5\n")
    train(*BRIEF, "model.hidden=4", "data=files", "data.train=merger/q.json.gz",
          "data.holdout=0.2", "embeddings=file", "embeddings.path=merger/vectors.txt",
          "name=merger", "out=merger/run")  # fmt: skip
    return "merger/run"


def dev_passages(run):
    return {e.passage for e in read_corpus(Path(run, "dev.json.gz")).examples}


def test_only_unseen_passages_are_held_out_through_a_chain_of_readers(own_run, train, command):
    data = [*BRIEF, "data=files", "data.train=merger/q.json.gz"]
    train(f"init_from={own_run}", *data, "data.holdout=0.9", "out=second")
    assert dev_passages("second") == dev_passages(own_run)
    command("export", "second", "exported")
    train("init_from=exported", *data, "data.holdout=0.05", "out=third")
    assert dev_passages("third") < dev_passages(own_run)
    assert load(Path("third/metrics.json"))["dev_seen"] == 0
    scores = json.loads(command("evaluate", "third", "merger/q.json.gz", "--json"))
    assert scores["trained_on"] == 240 - 4 * len(dev_passages("third"))
    assert "Warning" not in command("evaluate", "third", "third/dev.json.gz")
    assert "was trained on, so" in command("evaluate", "third", "second/dev.json.gz")
    assert (
        Reader.load("third")
        .trained_on([p.upper() + " " for p in dev_passages("second")])
        .count(True)
    )

    for path in Path("exported").iterdir():
        assert not any(
            word in path.read_bytes() for word in (b"merger", b"q.json", b"vectors.txt", b"Hugo")
        )


def test_nothing_is_held_out_from_a_reader_that_has_seen_it_all(toy_run, train, command):
    for start in (toy_run, OLD / "export"):  # the older one's passages follow from its settings
        printed = train(f"init_from={start}", "data=toy", "data.holdout=0.05", status=1)
        assert "every document" in printed and not Path("runs").exists()
    manifest = load(Path(shutil.copytree(OLD / "export", "old"), "reader.json"))
    manifest["about"]["settings"]["data"]["name"] = "files"
    write_json(Path("old/reader.json"), manifest)
    assert "no record" in train("init_from=old", "data=toy", "data.holdout=0.05", status=1)
    assert "overlap is unknown" in command("evaluate", "old", OLD / "run/dev.json.gz")


def test_what_a_row_or_a_choice_sets_is_honoured_or_refused(toy_run, train):
    start = [f"init_from={toy_run}", "data=toy", "data.passages=20", *BRIEF]
    assert "embeddings.dim=24, not 200" in train(*start, "table1=row02", status=1)
    start.append("embeddings.dim=24")
    assert "model.hidden is 32 there and 100 here" in train(*start, "table1=row02", status=1)
    for row, loss, iterations in (("row02", "last", 4), ("row05", "cumulative", 1)):
        train(*start, "model.hidden=32", f"table1={row}", f"out={row}")
        config = Run(Path(row)).config
        assert (config["loss"]["name"], config["model"]["iterations"]) == (loss, iterations)
        assert (config["optim"]["lr"], config["model"]["pool"]) == (0.005, 4)
    train(*start, "init_from=row02", "optim.name=adamw", "out=plain")
    config = Run(Path("plain")).config
    assert (config["loss"]["name"], config["optim"]["name"]) == ("last", "adamw")
    old = [f"init_from={OLD / 'export'}", "data=toy"]
    assert "model.pool is 2 there and 4 here" in train(*old, "budget=cpu", status=1)


@pytest.mark.parametrize("place", ["class", "rule", "loss"])
def test_a_reader_imports_nothing_from_outside_unless_trusted(place, command, train, monkeypatch):
    Path("theirs.py").write_text(
        "from qa_lightning.models.dcn import DCN\n"
        "from qa_lightning.spans.decoding import best_span\n"
        "from qa_lightning.spans.losses import Last\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "theirs", raising=False)
    manifest = load(Path(shutil.copytree(OLD / "export", "gift"), "reader.json"))
    if place == "class":
        manifest["model_class"] = "theirs.DCN"
    elif place == "rule":
        manifest["arguments"]["rule"] = {"_target_": "theirs.best_span"}
    else:
        manifest["about"]["settings"]["loss"]["_target_"] = "theirs.Last"
    write_json(Path("gift/reader.json"), manifest)
    Path("p.txt").write_text("Ada lives in Lima.")
    ask = ["ask", "gift", "Where does Ada live?", "--passage", "p.txt"]
    start = ["init_from=gift", "data=toy", "data.passages=20", *BRIEF]
    if place != "loss":
        assert "needs theirs." in command(*ask, status=1) + command("export", "gift", "x", status=1)
    if place != "rule":
        assert "needs theirs." in train(*start, status=1)
    assert "theirs" not in sys.modules
    assert "Lima" in command(*ask, "--trust") and "F1" in train(*start, "trust=true")


def test_zeroed_weights_are_noticed(toy_run, command):
    command("export", toy_run, "exported")
    shutil.copy(toy_run / "last.ckpt", "last.ckpt")
    for reader, file in (("exported", "exported/weights.safetensors"), ("last.ckpt", "last.ckpt")):
        content = Path(file).read_bytes()
        Path(file).write_bytes(content[:50_000] + bytes(400) + content[50_400:])
        with pytest.raises(UserError, match=f"{file} is damaged"):
            Reader.load(reader)


def test_a_passage_in_a_script_that_it_cannot_read_gets_no_answer(toy_run, own_run, command):
    pairs = [("Где живёт Ада?", RUSSIAN), ("Where does Ada live?", "Ada lives in Lima (Лима).")]
    for reader in map(Reader.load, (toy_run, own_run, OLD / "export")):
        with pytest.raises(UserError, match="can't read the passage: it is in Cyrillic script"):
            reader.answer(*pairs[0])
        with pytest.warns(UnreadableWarning, match="1 question"):
            assert list(map(len, reader.answer_many(pairs))) == [0, 1]
    write_json(Path("q.json"), [{"question": q, "context": p, "answer": p[:3]} for q, p in pairs])
    assert "Cyrillic" in command("evaluate", toy_run, "q.json")
    assert "Cyrillic" in command("predict", toy_run, "q.json", "--output", "a.jsonl")
    assert "Cyrillic" in json.loads(Path("a.jsonl").read_text().splitlines()[0])["note"]


def test_text_from_a_pdf_gets_the_same_answer_as_a_slice_of_itself(toy_run):
    reader, passage = Reader.load(toy_run), "Hugo sells tea. Ada li-\nves in Ca\xadpe Town."
    (answer,), (clean,) = (
        reader.answer("Where does Ada live?", text)
        for text in (passage, "Hugo sells tea. Ada lives in Cape Town.")
    )
    assert (answer.text, answer.score) == ("Ca\xadpe Town", clean.score)
