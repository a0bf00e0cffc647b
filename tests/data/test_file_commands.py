"""`check` and `score`."""

import json
from pathlib import Path

import pytest

from qa_lightning.data.files import Prediction, read_corpus, read_prediction_file


def test_score_counts_each_kind_of_gap_apart(command):
    rows = "1,a b,q,b\n2,a b,q,b\n3,a b,q,\n4,a b,q,[]\n5,a b,q,c\n"
    Path("d.csv").write_text("id,context,question,answer\n" + rows)
    Path("p.json").write_text('{"1": "b", "9": "b", "4": "", "5": "a"}')
    scores = json.loads(command("score", "d.csv", "p.json", "--json"))
    keys = ("f1", "questions", "missing", "not_labelled", "unanswerable", "not_found")
    assert [scores[key] for key in keys] == [50, 4, 1, 1, 1, 1]
    assert "1 whose answer is not in its passage" in command("score", "d.csv", "p.json")
    Path("p.json").write_text('{"9": "b"}')
    assert "none of the data's ids" in command("score", "d.csv", "p.json", status=1)


def test_check_reports_and_downloads_nothing(command, data_dir):
    Path("d.csv").write_text(
        "context,question,answer\nthe cat sat,who,CAT\nthe cat sat,where,mat\n"
    )
    Path("v.txt").write_text("the 1 2\ncat 3 4\n")
    assert "no GloVe is on disk" in command("check", "d.csv") and not data_dir.exists()
    printed = command("check", "d.csv", "--vectors", "v.txt", "--write", "clean.json")
    parts = ("2 questions, 1 passage,", "line 3): 'mat'", "40.0% of tokens", "EM 50.00, F1 50.00")
    assert all(part in printed for part in parts), printed
    assert read_corpus(Path("clean.json")).examples == read_corpus(Path("d.csv")).examples
    assert "also an input" in command(
        "check", "d.csv", "--vectors=v.txt", "--write=v.txt", status=1
    )


def test_check_shows_a_misread_and_writes_nothing(command):
    Path("d.csv").write_text("context,question,answer\nthe cat sat,who,dog\n")
    printed = command("check", "d.csv", "--write", "clean.json", status=1)
    assert "line 2): 'dog'" in printed and "1 of 1 answers are not in their passages" in printed
    assert not Path("clean.json").exists()


def test_both_take_the_users_layout(command):
    Path("d.csv").write_bytes(
        "id;avis;question;gold\n1;un café;q;café\n2;thé;q;-\n".encode("cp1252")
    )
    Path("p.json").write_text('{"1": "caf\\u00e9", "2": "x"}')
    options = ["--column", "context=avis", "--encoding", "cp1252", "--no-answer", "-"]
    assert "'gold': name yours with --column answer=NAME" in command("check", "d.csv", *options)
    assert "--column answer=NAME" in command("score", "d.csv", "p.json", *options, status=1)
    options += ["--column", "answer=gold"]
    assert "unanswerable: 1" in command("check", "d.csv", *options)
    assert "EM 50.00  F1 50.00" in command("score", "d.csv", "p.json", *options)


@pytest.mark.parametrize(
    "text",
    [
        '{"1": "a", "2": "", "3": null, "4": 7.0}',
        '{"id": 1, "answer": "a"}\n{"ID": "2", "Answer": ""}\n{"id": 4, "answer": 7}\n',
        '[{"id": "1", "prediction_text": "a"}, {"id": 2, "text": ""}, {"id": 4, "text": "7"}]',
    ],
)
def test_predictions_in_any_layout(text, tmp_path):
    (tmp_path / "p").write_text(text)
    expected = {"1": Prediction("a"), "2": Prediction(""), "4": Prediction("7")}
    assert read_prediction_file(tmp_path / "p") == expected


def test_a_line_of_predict_keeps_its_place_and_score(tmp_path):
    line = {"id": "x", "answer": "b", "start": 2, "end": 3, "score": 0.5, "others": []}
    (tmp_path / "p.jsonl").write_text(json.dumps(line))
    assert read_prediction_file(tmp_path / "p.jsonl") == {"x": ("b", 2, 3, 0.5)}
