"""What CSV files and spreadsheets share: a header somewhere near the top, then rows."""

from collections.abc import Iterable, Iterator, Sequence

from qa_lightning.data.files.fields import Fields, simplify
from qa_lightning.errors import UserError

HEADER_WITHIN = 30  # rows; titles and notes may stand above the header


def no_header(rows: Iterable[Sequence[str]], fields: Fields, name: str) -> UserError:
    """The error for a table that lacks our columns. It lists those of the likeliest header."""

    def likelihood(cells: Sequence[str]) -> tuple[bool, int, int]:
        names = [cell for cell in cells if cell.strip()]
        like_names = len(names) > 1 and all(len(cell) <= 50 and "?" not in cell for cell in names)
        return like_names, len(fields.match(names)), len(names) if like_names else 0

    return fields.lacking(max(rows, key=likelihood, default=()), f"{name}, header row")


def table_rows(
    header: Sequence[str], rows: Iterable[tuple[Sequence[str], str]], fields: Fields, place: str
) -> Iterator[tuple[dict[str, str], str]]:
    """Each row under the header's names, with its place. `place` is the header's."""
    names = list(map(simplify, header))
    for keys in fields.match(header).values():
        for key in keys:
            if header.count(key) > 1 or (
                names.count(simplify(key)) > 1 and key not in fields.named.values()
            ):
                raise UserError(f'{place}: two columns are named "{key.strip()}".')
    for cells, row_place in rows:
        if any(map(str.strip, cells)) and not _repeats(names, cells):
            row = dict(zip(header, cells, strict=False))
            if len(cells) < len(header):
                if not fields.hold_questions(row):
                    raise UserError(
                        f"{row_place}: the row has {len(cells)} of the {len(header)} cells."
                    )
                row = dict.fromkeys(header, "") | row
            yield row, row_place


def _repeats(names: list[str], cells: Sequence[str]) -> bool:
    """Files joined end to end repeat their header."""
    return max(map(len, cells)) < 100 and list(map(simplify, cells[: len(names)])) == names
