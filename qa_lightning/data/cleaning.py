"""Undoes typesetting in text that was pasted from a PDF, and remembers where each character was.

Ligatures are spelled out, invisible characters are dropped, and a word that is broken at the end of
a line is joined. That last hyphen may be the word's own, as in "well-known". It is kept if the text
has the hyphenated word elsewhere and dropped if it has the joined one; failing both, it is kept
only beside a part that usually takes a hyphen in English.
"""

import functools
import re
import unicodedata
from collections.abc import Callable

import numpy as np
import regex

_MAYBE_TYPESET = re.compile("[\x02\xad\u200b-\u200f\u2060\ufeff\ufffe\ufb00-\ufb06\r\n]")
_LINE_END = r"[ \t]*+ (?: \r\n?+ | \n ) [ \t\f]*+"
_ALPHABETIC = r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Inherited}\p{ASCII}]"
_UNSEEN = regex.compile(
    rf"""
      (?P<ligature> [\ufb00-\ufb06] )
    | \xad++ (?: (?<=\p{{L}}\xad) {_LINE_END} (?=\p{{L}}) )?         # a soft hyphen
    | [\x02\ufffe] (?<=\p{{L}}.) (?: {_LINE_END} )? (?=\p{{L}})      # the same, as PDFium marks it
    # Zero-width characters, except after emoji and in scripts that are spelled or spaced with them.
    | [\u200b-\u200f\u2060\ufeff]
      (?<! [[\p{{L}}\p{{M}}\p{{So}}\p{{Sk}}]--{_ALPHABETIC}] \p{{M}}{{0,4}} \p{{Cf}} )
    """,
    regex.VERBOSE | regex.VERSION1,
)
_BROKEN_WORD = regex.compile(
    rf"""[-\u2010] (?<= (?P<left> [\p{{L}}\p{{M}}]{{1,40}} ) . ) {_LINE_END}
    (?= (?P<right> \p{{L}}{{1,40}} ) (?P<more> -\p{{L}} )? )""",
    regex.VERBOSE,
)
_WORD = regex.compile(r"[\p{L}\p{M}]++")
_HYPHENATED = regex.compile(r"(?<!\p{L})(?=(\p{L}++-\p{L}++))")
_FIRST_PARTS = (
    "well|self|non|half|full|best|long|short|high|higher|highest|low|large|small|single|double|year"
    "|one|two|three|four|five|seven|eight|nine|first|second|third|middle|cross|quasi|anglo"
    "|twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
)
_LAST_PARTS = (
    "based|year|speaking|term|called|scale|level|known|largest|class|party|style|related|selling"
    "|speed|lived|free|oriented|thirds|language|controlled|generation|quality|powered|backed"
    "|century|growing|purpose|winning|owned|driven|specific|sized|shaped|old"
)
_ENDINGS = "ly|er|ers|est|ing|ings|ed|ness|ish|less|ary|ery|teen|teenth|ty|eth|way|ways|land|lands"
_USUALLY_HYPHENATED = re.compile(
    rf"(?:{_FIRST_PARTS})-(?!(?:{_ENDINGS})$).*|(?!(?:un|re|pre)-).*-(?:{_LAST_PARTS})|.-.*|.*-."
)
_LINKS = ("a", "and", "by", "for", "in", "of", "on", "or", "the", "to")  # as in "state-of-the-art"
RULES = (_UNSEEN.pattern, _BROKEN_WORD.pattern, _USUALLY_HYPHENATED.pattern, _LINKS)
"""For the keys of caches that depend on cleaning."""


def clean(text: str) -> tuple[str, np.ndarray | None]:
    """The clean text, and each of its characters' index in `text`; None if nothing changed.

    The clean range `start:end` is `origin[start] : origin[end - 1] + 1` in the unaltered text.
    """
    one_ascii_line = text.isascii() and not ("\n" in text or "\r" in text or "\x02" in text)
    if one_ascii_line or not _MAYBE_TYPESET.search(text):
        return text, None
    text, origin = _replace(_UNSEEN, _spell_out, text, None)
    vocabulary = functools.cache(functools.partial(_vocabulary, text))
    return _replace(_BROKEN_WORD, lambda found: _hyphen(found, vocabulary()), text, origin)


def _replace(
    pattern: regex.Pattern,
    replacement: Callable[[regex.Match], str],
    text: str,
    origin: np.ndarray | None,
) -> tuple[str, np.ndarray | None]:
    """Substitutes; all that takes a match's place is traced to the match's first character."""
    copies: np.ndarray | None = None  # how many new characters each old one becomes

    def substitute(found: regex.Match) -> str:
        nonlocal copies
        copies = np.ones(len(text), np.int8) if copies is None else copies
        copies[found.start() : found.end()] = 0
        copies[found.start()] = len(new := replacement(found))
        return new

    replaced = pattern.sub(substitute, text)
    if copies is None:
        return text, origin
    return replaced, np.repeat(np.arange(len(text)) if origin is None else origin, copies)


def _spell_out(found: regex.Match) -> str:
    return unicodedata.normalize("NFKC", found["ligature"] or "")


def _vocabulary(text: str) -> set[str]:
    return {*_WORD.findall(lower := text.lower()), *_HYPHENATED.findall(lower)}


def _hyphen(found: regex.Match, vocabulary: set[str]) -> str:
    """What stays of a hyphen and the line end after it: the hyphen, or nothing."""
    left, right = found["left"], found["right"]
    joined, hyphenated = (left + right).lower(), f"{left}-{right}".lower()
    if hyphenated in vocabulary or joined in vocabulary:
        return found[0][0] if hyphenated in vocabulary else ""
    before = found.string[max(found.start("left") - 1, 0) : found.start("left")]
    in_chain = (before == "-" and left in _LINKS) or (found["more"] and right in _LINKS)
    capitals = (left + right).isupper() and len(joined) > 6  # a heading, not two acronyms
    own = not (right.islower() or capitals) or in_chain or _USUALLY_HYPHENATED.fullmatch(hyphenated)
    return found[0][0] if own else ""
