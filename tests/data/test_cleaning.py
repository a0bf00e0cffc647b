"""Text pasted from a PDF reads as clean text, and offsets stay those of the unaltered text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning.data import tokenizer
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.locate import locate
from qa_lightning.data.tokenizer import clean, tokenize
from tests.helpers import example


@pytest.mark.parametrize(
    ("pasted", "expected"),
    [
        ("a ﬂat, baﬄed ﬁsh", "a flat, baffled fish"),
        ("lan\xadtern, lan\xad\ntern, lan\ufffetern", "lantern, lantern, lantern"),
        ("\ufefflan\u200bter\u2060n 1,\u200d000", "lantern 1,000"),
        ("a lan-\ntern, a can- \r\n  dle, a LAN-\nTERN", "a lantern, a candle, a LANTERN"),
        ("de-\nﬁned in ex-\ntra-\nordinary ways", "defined in extraordinary ways"),
        ("well-\nknown, land-\nbased, high-\nly", "well-known, land-based, highly"),
        (
            "Austro-\nHungarian state-of-\nthe-art e-\nmail",
            "Austro-Hungarian state-of-the-art e-mail",
        ),
        ("a sea-\nwall, the sea-wall", "a sea-wall, the sea-wall"),
        ("a cross-\nbow, the crossbow", "a crossbow, the crossbow"),
    ],
)
def test_by_hand(pasted, expected):
    assert clean(pasted)[0] == expected


@pytest.mark.parametrize(
    "text",
    [
        "well-known pre- and post-war café",
        "1914-\n1918, a list:\n- one -\n- two, cut off-\n\nnext",
        "می\u200cخواهم, क्\u200dष, ไทย\u200bไทย, 👩\u200d🔬, 🏳\ufe0f\u200d🌈",
    ],
)
def test_clean_text_is_left_alone(text):
    assert clean(text) == (text, None)


@given(st.lists(st.sampled_from(["", "\xad", "\u200b", "-\n", "\xad\r\n"]), min_size=4, max_size=4))
def test_pasted_words_are_the_clean_words_at_their_own_places(breaks):
    pieces = ["ﬁ{}nal", "car{}go", "mani{}fest", "of", "sta{}ﬀed", "."]
    pasted = "|".join(pieces).format(*breaks).split("|")
    text = " ".join(pasted)
    tokens = tokenize(["First.", text])
    words = [tokens.words[index] for index in tokens.ids[2:]]
    assert words == ["final", "cargo", "manifest", "of", "staffed", "."]
    assert [text[start:end] for start, end in tokens.offsets[2:]] == pasted


@given(st.text("ab-\n \xad\u200bﬃ\ufffe", max_size=20))
def test_each_clean_character_comes_from_its_origin(text):
    cleaned, origin = clean(text)
    sources = text if origin is None else [text[index] for index in origin]
    assert all(a == b or (a in "fi" and b == "ﬃ") for a, b in zip(cleaned, sources, strict=True))
    assert origin is None or origin.tolist() == sorted(origin)


def test_an_answer_is_a_slice_of_the_unaltered_text():
    passage = "The ﬁrst lan-\ntern hung oﬀ the mast."
    encoded = Encoded([example(passage, answer=answer) for answer in ("lan", "hung oﬀ")])
    assert encoded.texts(encoded.gold) == ["lan-\ntern", "hung oﬀ"]
    assert locate(passage, "first lantern", None) == locate(passage, "ﬁrst lan- tern", 0) == (4, 18)


def test_cached_tokens_depend_on_the_cleaning_rules(data_dir, monkeypatch):
    monkeypatch.setattr(tokenizer, "_WORTH_CACHING", 0)
    assert tokenizer.tokenize_cached(["ﬁn"]).words == ["fin"]
    monkeypatch.setattr(tokenizer, "RULES", ())
    monkeypatch.setattr(tokenizer, "clean", lambda text: (text, None))
    assert tokenizer.tokenize_cached(["ﬁn"]).words == ["ﬁn"]
