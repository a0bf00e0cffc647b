"""A table, and its forms as text. In each of them, text from a user stays text."""

import csv
import io
import re
from dataclasses import dataclass
from typing import Any

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}",
    "±": r"$\pm$", "Δ": r"$\Delta$", "−": "$-$", "\n": " ",
}  # fmt: skip


@dataclass
class Table:
    header: list[str]
    rows: list[list[Any]]

    def without_empty_columns(self) -> "Table":
        kept = [i for i in range(len(self.header)) if any(row[i] != "" for row in self.rows)]
        return Table([self.header[i] for i in kept], [[row[i] for i in kept] for row in self.rows])

    def markdown(self) -> str:
        lines = [[markdown_text(str(cell)) for cell in row] for row in (self.header, *self.rows)]
        lines.insert(1, ["---"] * len(self.header))
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def latex(self, notes: list[str]) -> str:
        def escaped(text: Any) -> str:
            return str(text).translate(str.maketrans(_LATEX))

        header, *rows = (
            " & ".join(map(escaped, row)) + r" \\" for row in (self.header, *self.rows)
        )
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}.",
            r"\begin{table*}\centering\resizebox{\textwidth}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}}",
            rf"\caption{{{escaped(' '.join(notes))}}}", r"\end{table*}",
        ]  # fmt: skip
        return "\n".join(lines) + "\n"

    def csv(self) -> str:
        def inert(cell: Any) -> Any:
            is_formula = isinstance(cell, str) and re.match(r"[\t\r]|\s*[=+\-@]", cell)
            return f"'{cell}" if is_formula else cell

        buffer = io.StringIO()
        csv.writer(buffer).writerows(map(inert, row) for row in (self.header, *self.rows))
        return buffer.getvalue()


def markdown_text(text: str) -> str:
    special = r"[\\`*|<>&$~]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))
