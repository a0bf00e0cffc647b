"""A table, and its forms as text. In each of them, text from a user stays text."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from qa_lightning.errors import printable
from qa_lightning.report import latex
from qa_lightning.spreadsheets import csv_text


@dataclass
class Table:
    header: list[str]
    rows: list[list[Any]]
    groups: list[str] = field(default_factory=list)
    """If not empty, each column's upper heading, which neighbours share; "" where it has none."""

    @classmethod
    def from_records(cls, records: Sequence[dict[str, Any]]) -> "Table":
        """A column for each key that has a value somewhere."""
        header = list(dict.fromkeys(key for record in records for key in record))
        rows = [[record.get(key, "") for key in header] for record in records]
        return cls(header, rows).without_empty_columns()

    def without_empty_columns(self) -> "Table":
        return self._only(
            [i for i in range(len(self.header)) if any(r[i] != "" for r in self.rows)]
        )

    def without(self, heading: str) -> "Table":
        return self._only([i for i, name in enumerate(self.header) if name != heading])

    def _only(self, kept: list[int]) -> "Table":
        return Table(
            [self.header[i] for i in kept],
            [[row[i] for i in kept] for row in self.rows],
            [self.groups[i] for i in kept] if self.groups else [],
        )

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each upper heading, and the number of columns under it."""
        return [(name, len(list(run))) for name, run in itertools.groupby(self.groups)]

    def _whole_header(self, joint: str) -> list[str]:
        """For a form with one row of headings: an upper heading joins its first column's."""
        upper = [name for group, count in self.spans for name in (group, *[""] * (count - 1))]
        pairs = itertools.zip_longest(upper, self.header)
        return [f"{group}{joint}{name}" if group else name for group, name in pairs]

    def markdown(self, notes: Sequence[str] = ()) -> str:
        rows = (self._whole_header(": "), *self.rows)
        lines = [[markdown_text(str(cell)) for cell in row] for row in rows]
        lines.insert(1, ["---"] * len(self.header))
        paragraphs = "".join(f"\n{_paragraph(note)}\n" for note in notes)
        return "".join(f"| {' | '.join(line)} |\n" for line in lines) + paragraphs

    def latex(self, notes: Sequence[str], caption: str = "Results.") -> str:
        """A float, for `latex.document`."""
        header, *rows = (
            " & ".join(latex.cell(str(cell)) for cell in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        upper, rules, first = [], [], 1
        for name, count in self.spans:
            upper.append(rf"\multicolumn{{{count}}}{{c}}{{{latex.escaped(name)}}}")
            rules += [rf"\cmidrule(lr){{{first}-{first + count - 1}}}"] if name else []
            first += count
        above = [" & ".join(upper) + r" \\", "".join(rules)] if upper else []
        columns = "l" + "r" * (len(self.header) - 1)
        return latex.table_float(columns, [*above, header, r"\midrule", *rows], caption, notes)

    def csv(self) -> str:
        return csv_text((self.header, *self.rows))

    def print(self) -> None:
        shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for index, name in enumerate(self._whole_header("\n")):
            heading = printable(name).replace(", ", ",\n").replace("Paper ", "Paper\n")
            shown.add_column(Text(heading), justify="right" if index else "left")
        for row in self.rows:
            shown.add_row(*(Text(printable(str(cell))) for cell in row))
        # A narrow terminal may wrap a line, but must cut no number.
        Console(width=100_000).print(shown)


class Section(NamedTuple):
    """A table, with the notes that must stand beside it."""

    title: str
    table: Table
    notes: list[str]

    def markdown(self) -> str:
        return self.table.markdown(self.notes)

    def latex(self) -> str:
        return self.table.latex(self.notes, f"{self.title}.")

    def print(self) -> None:
        self.table.print()
        print(*map(printable, self.notes), sep="\n")


def markdown_text(text: str) -> str:
    special = r"[\\`*|<>&$~]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(printable(text).split()))


def _paragraph(text: str) -> str:
    """A note may open with a label, which must not start a heading or a list."""
    return re.sub(r"^(\d*)([#+\-.)](?=[# ]))", r"\1\\\2", markdown_text(text))
