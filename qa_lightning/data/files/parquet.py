"""Parquet, the Hugging Face hub's own format."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from qa_lightning.data.files.content import check_size
from qa_lightning.data.files.fields import Fields
from qa_lightning.errors import UserError


def parquet_rows(content: bytes, fields: Fields, name: str) -> Iterator[tuple[dict[str, Any], str]]:
    """Only the columns that hold our fields are read."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        names = file.schema_arrow.names
        found = fields.match(names)
        if "data" not in found and not fields.hold_questions(names):
            raise fields.lacking(names, name)
        wanted = [column for columns in found.values() for column in columns]
        _check_limits(content, file, wanted, name)
        number = 0
        for batch in file.iter_batches(1024, columns=wanted, use_threads=False):
            batch.validate(full=True)
            for row in batch.to_pylist():
                number += 1
                yield dict.fromkeys(names) | row, f"{name}, row {number}"
    except UserError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, OverflowError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise UserError(f"{name}: the Parquet file is damaged ({cause}).") from None


def _check_limits(content: bytes, file: pq.ParquetFile, wanted: list[str], name: str) -> None:
    """A file's footer gives its unpacked size, in which a text that repeats counts only once."""
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    check_size(name, sum(g.total_byte_size + 8 * g.num_rows for g in groups), len(content))
    # The scan keeps nothing, and raises for damage at which `group.column` would end the process.
    file.scan_contents(wanted)
    prefixes = tuple(f"{column}." for column in wanted)
    leaves = [n for n, leaf in enumerate(file.schema) if f"{leaf.path}.".startswith(prefixes)]
    chunks = [[group.column(leaf) for leaf in leaves] for group in groups]
    size = sum(c.total_uncompressed_size + 8 * c.num_values for group in chunks for c in group)
    check_size(name, size, len(content))
    for number, group in enumerate(chunks):
        paths = [
            c.path_in_schema
            for c in group
            if c.physical_type == "BYTE_ARRAY" and c.has_dictionary_page
        ]
        coded = pq.ParquetFile(
            pa.BufferReader(content), metadata=file.metadata, read_dictionary=paths
        )
        table = coded.read_row_group(number, paths, use_threads=False)
        size += sum(_spelled_out(chunk) for column in table.columns for chunk in column.chunks)
        check_size(name, size)


def _spelled_out(array: pa.Array) -> int:
    """The bytes of text that the dictionary codes in an array stand for."""
    if pa.types.is_struct(array.type):
        return sum(map(_spelled_out, array.flatten()))
    if pa.types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    return _spelled_out(array.values) if hasattr(array, "values") else 0
