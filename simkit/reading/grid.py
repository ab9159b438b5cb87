"""Rows of cells, from delimited text or a worksheet, made into a table under their header."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simkit.errors import DataError
from simkit.reading.text import name_key

SAMPLE_ROWS = 100
UNNAMED = "Unnamed: "
# In rows made from a wide table, the header that each came from, with {} for the column.
WIDE_HEADER = "_wide_header"
_CHUNK_ROWS = 5_000


@attrs.frozen(eq=False)
class Sheet:
    """One source as text.

    Attributes:
        name: What messages call the source.
        table: Its cells, stripped, with "" for an empty one.
        numbers: Each row's number as the user sees it.
        unit: What the source calls a row.
        decimal: The decimal mark that is usual for its format.
        notes: What was assumed.
        levels: The order of the levels of those columns that declare one.
        repeated: The columns that were gathered from a wide table's many.
    """

    name: str
    table: pa.Table
    numbers: NDArray[np.int64]
    unit: str = "row"
    decimal: str = "."
    notes: tuple[str, ...] = ()
    levels: dict[str, list[str]] = attrs.field(factory=dict)
    repeated: frozenset[str] = frozenset()


def find_separator(lines: Sequence[str], expected: Collection[str]) -> str:
    """The separator that reveals the most `expected` names, and then splits the most lines alike.

    Commas lose ties, as decimals have them. Spaces count only where nothing else separates cells.
    """
    lines = [line for line in lines if line.strip()]
    hits, alike, split = {}, {}, {}
    for separator in "\t;|, ":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [row for row in reader if len(row) > 1]
        hits[separator] = find_header(rows, expected)[1] if rows else 0
        alike[separator] = max(Counter(map(len, rows)).values(), default=0)
        split[separator] = len(rows)
    best = max("\t;|,", key=lambda separator: (hits[separator], alike[separator]))
    spaced = split[best] < min(2, len(lines) / 2) and alike[" "] > len(lines) / 2
    return " " if spaced and hits[" "] >= hits[best] else best


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, int]:
    """The header's position, and how many `expected` name keys it has.

    Where no row has any, it is the first that is about as full as the fullest.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    keys = {cell: name_key(cell) for cell in set(chain.from_iterable(rows))}
    hits = [len({keys[cell] for cell in row if keys[cell] in expected}) for row in rows]
    fullest = max(filled)
    if max(hits):
        best = max(range(len(rows)), key=lambda i: (hits[i], filled[i] >= fullest - 1))
        return best, hits[best]
    return next(i for i, n in enumerate(filled) if n >= fullest - 1 and n >= min(2, fullest)), 0


def _chunks(rows: Iterator[Sequence[str]]) -> Iterator[pa.Array]:
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        yield pa.array(chunk, pa.list_(pa.large_string()))


def _columns(chunk: pa.Array, width: int) -> tuple[list[pa.Array], NDArray[np.int64]]:
    """The first `width` cells of each row, padded, and the position of its last filled cell."""
    cells = pc.utf8_trim_whitespace(chunk.flatten())
    bounds = chunk.offsets.to_numpy()
    starts, lengths = bounds[:-1], np.diff(bounds)
    filled = np.append(-1, np.flatnonzero(pc.binary_length(cells).to_numpy()))
    reach = np.maximum(filled[np.searchsorted(filled, bounds[1:]) - 1] - starts + 1, 0)
    padded = pa.concat_arrays([cells, pa.array([""], cells.type)])
    return [padded.take(np.where(i < lengths, starts + i, len(cells))) for i in range(width)], reach


def named_table(names: Sequence[str], columns: Sequence[pa.Array]) -> pa.Table:
    """A table with distinct names. Nameless empty columns and exact copies are left out."""
    kept: list[tuple[int, str, pa.Array]] = []
    seen: dict[str, list[pa.Array]] = {}
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        if not name and not pc.any(pc.not_equal(column, "")).as_py():
            continue
        name = name or f"{UNNAMED}{position}"
        if not any(column.equals(earlier) for earlier in seen.setdefault(name, [])):
            seen[name].append(column)
            kept.append((position + 1, name, column))
    return pa.table({f"{n} [{i}]" if len(seen[n]) > 1 else n: column for i, n, column in kept})


def tabulate(
    name: str, rows: Iterable[Sequence[str]], expected: Collection[str], ragged: bool = False
) -> Sheet:
    """The table under the header. `ragged` formats leave out a row's last cells when empty."""
    rows = iter(rows)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not any(cell.strip() for row in sample for cell in row):
        raise DataError(f"{name} is empty. Give a table with a header row, or leave the file out.")
    top = find_header(sample, expected)[0]
    header, notes = [cell.strip() for cell in sample[top]], []
    if any(cell.strip() for row in sample[:top] for cell in row):
        notes.append(f"Row {top + 1} was taken as the header, and the text above it was skipped")
    body = [row for row in sample[top + 1 :] if any(row)]
    if ragged:
        header += [""] * (max(map(len, sample)) - len(header))
    elif (
        {len(row) for row in body} == {len(header) + 1}
        and any(row[-1].strip() for row in body)
        and len({row[0] for row in body}) == len(body)
    ):
        header.insert(0, "")
        notes.append("Each row has one cell more than the header; the first was taken as its name")

    parts, reaches, lengths = [], [], []
    for chunk in _chunks(chain(sample[top + 1 :], rows)):
        part, reach = _columns(chunk, len(header))
        parts.append(part)
        reaches.append(reach)
        lengths.append(np.diff(chunk.offsets.to_numpy()))
    if not parts or not (reach := np.concatenate(reaches)).any():
        raise DataError(f"{name} has no rows under its header. Leave the file out.")
    numbers = np.arange(len(reach)) + top + 2
    if (long := reach > len(header)).any():
        raise DataError(
            f"{name}, row {numbers[long][0]} has {reach[long][0]} cells, but the header (row "
            f"{top + 1}) has {len(header)}. Put quotes around cells that hold the separator, or "
            "name every column."
        )
    named = max(i for i, cell in enumerate(header) if cell) + 1
    if not ragged and (short := (reach > 0) & (np.concatenate(lengths) < named)).any():
        notes.append(
            f"Rows with fewer cells than the header, first row {numbers[short][0]}, were read as "
            "if their last cells were empty"
        )

    columns = [pa.chunked_array(pieces) for pieces in zip(*parts, strict=True)]
    # Files that were joined end to end repeat their header, with its byte-order mark if it has one.
    repeats = np.ones(len(reach), dtype=bool)
    for title, column in list(zip(header, columns, strict=True))[len(header) > 2 :]:
        if not (repeats := repeats & pc.equal(column, title).to_numpy()).any():
            break
    if not (keep := (reach > 0) & ~repeats).all():
        columns, numbers = [column.filter(keep) for column in columns], numbers[keep]
    return Sheet(name, named_table(header, columns), numbers, notes=tuple(notes))
