"""LaTeX that compiles with any label in it, under pdfLaTeX, XeLaTeX or LuaLaTeX."""

import re
import unicodedata
from collections.abc import Sequence

_COMMANDS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\, these open its options
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}",
    "`": "{`}",
    "±": r"$\pm$", "−": "$-$", "×": r"$\times$", "→": r"$\to$", "≤": r"$\leq$", "≥": r"$\geq$",
    "†": r"$^\dagger$", "‡": r"$^\ddagger$", "…": r"\dots{}", "–": "--{}", "—": "---{}",
    "‘": "{`}", "’": "{'}", "“": "{``}", "”": "{''}", "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}",
    "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "ł": r"\l{}", "Ł": r"\L{}",
    **{
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
    "Δ": r"$\Delta$", "Σ": r"$\Sigma$", "Ω": r"$\Omega$",
}  # fmt: skip
_ACCENTS = {
    unicodedata.normalize("NFD", example)[1]: command
    for example, command in zip("àáâãāăżäåőčç", "`'^~=u.\"rHvc", strict=True)
}
_MINUS_SIGN = re.compile(r"(?:^|(?<=[\s\[(]))-(?=\d)")

# \@nodocument is \relax once a document has begun.
_OPENING = r"""% Needs \usepackage{booktabs}; with graphicx too, a wide table shrinks to fit.
% \input this file, or compile it alone, which the first and last commands are for.
\expandafter\ifx\csname @nodocument\endcsname\relax\def\qaFinish{}\else
  \documentclass{article}\usepackage{booktabs,graphicx}\usepackage[margin=2cm]{geometry}
  \def\qaFinish{\end{document}}\begin{document}\fi
"""
_TABLE_OPENING = r"""\begin{table*}\centering\small
\providecommand{\resizebox}[3]{#3}"""
_UNICODE = r"\providecommand{\qaUnicode}[2]{\ifdefined\Umathcode#1\else{[}U+#2{]}\fi}"


def escaped(text: str) -> str:
    """pdfLaTeX's own fonts lack most scripts, so there such a letter shows as its code point."""
    plain = _MINUS_SIGN.sub("−", unicodedata.normalize("NFC", " ".join(text.split())))
    return "".join(
        "-{}" if plain[place : place + 2] == "--" else _character(character)
        for place, character in enumerate(plain)
    )


def cell(text: str) -> str:
    """Marks after a number hang in the margin, so that the digits of a column stay in line."""
    number = re.fullmatch(r"([-+\d][-+\d.,± \[\]]*)([*†‡]+)", text)
    return rf"{escaped(number[1])}\rlap{{{escaped(number[2])}}}" if number else escaped(text)


def _character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    if " " <= character <= "~":
        return character
    if unicodedata.category(character).startswith("C"):
        return f"{{[}}U+{ord(character):04X}{{]}}"
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{letter}}}"
    return f"\\qaUnicode{{{character}}}{{{ord(character):04X}}}"


def table_float(columns: str, lines: Sequence[str], caption: str, notes: Sequence[str]) -> str:
    """`lines` are the inside of a tabular, and are LaTeX already."""
    parts = [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}", r"\toprule", *lines, r"\bottomrule", r"\end{tabular}}",
        rf"\caption{{{escaped(caption)}}}",
        r"\smallskip\parbox{\linewidth}{\footnotesize\sloppy", escaped(" ".join(notes)) + "}",
        r"\end{table*}",
    ]  # fmt: skip
    unicode = [_UNICODE] if any(r"\qaUnicode" in part for part in parts) else []
    return "\n".join([_TABLE_OPENING, *unicode, *parts]) + "\n"


def document(*tables: str) -> str:
    return _OPENING + "".join(tables) + "\\qaFinish\n"
