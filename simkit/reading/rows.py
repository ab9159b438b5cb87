"""Sheets stacked into one table of text, whose every cell can be traced to its file."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from simkit.errors import DataError, listing
from simkit.reading.formats import Format, load
from simkit.reading.grid import WIDE_HEADER, Sheet
from simkit.reading.sources import find_sources
from simkit.reading.text import ABSENT, NO_VALUE, is_among, parse_numbers


@attrs.frozen
class Origin:
    """What messages need to know of a `Sheet`, with the header behind each of our names."""

    name: str
    unit: str
    repeated: frozenset[str]
    headers: Mapping[str, str]


@attrs.define(eq=False)
class Rows:
    """The table that reading works on.

    Attributes:
        cells: Text under our names, with "" for an empty cell.
        origins: The sources.
        source: Each row's position in `origins`.
        number: Each row's number in its source.
        decimal: The decimal mark, and whether the user stated it.
        levels: The order of the levels of those columns that declare one.
        notes: What was assumed so far.
    """

    cells: pd.DataFrame
    origins: list[Origin]
    source: NDArray[Any]
    number: NDArray[Any]
    decimal: tuple[str, bool]
    levels: dict[str, list[str]]
    notes: list[str]

    @classmethod
    def stack(cls, sheets: Sequence[tuple[Sheet, Mapping[str, str]]], form: Format) -> "Rows":
        """From sheets, each with the header that goes under each of our names."""
        tables, remarks = [], dict[str, list[str]]()
        levels: dict[str, list[str]] = {}
        for sheet, headers in sheets:
            tables.append(pa.table({name: sheet.table[header] for name, header in headers.items()}))
            levels |= {name: sheet.levels[h] for name, h in headers.items() if h in sheet.levels}
            for note in sheet.notes:
                remarks.setdefault(note, []).append(sheet.name)
        table = pa.concat_tables(tables, promote_options="default")
        cells = {name: pd.array(table[name].fill_null(""), "str") for name in table.column_names}
        pa.default_memory_pool().release_unused()
        usual = "," if all(sheet.decimal == "," for sheet, _ in sheets) else "."
        return cls(
            pd.DataFrame(cells, copy=False),
            [Origin(sheet.name, sheet.unit, sheet.repeated, headers) for sheet, headers in sheets],
            np.repeat(np.arange(len(tables), dtype=np.int32), [len(part) for part in tables]),
            np.concatenate([sheet.numbers for sheet, _ in sheets]),
            (form.decimal or usual, form.decimal is not None),
            levels,
            [f"{note} ({listing(names, 3)})." for note, names in remarks.items()],
        )

    def __len__(self) -> int:
        return len(self.number)

    def keep(self, rows: NDArray[Any]) -> None:
        """Keep only these rows, given as a mask or as positions."""
        self.cells = self.cells.iloc[rows].reset_index(drop=True)
        self.source, self.number = self.source[rows], self.number[rows]

    def header(self, name: str) -> str:
        """What the files call a column."""
        return next((o.headers[name] for o in self.origins if name in o.headers), name)

    def place(self, row: int, name: str | None = None) -> str:
        """A row's file and number and, given a column, its header there."""
        origin = self.origins[self.source[row]]
        place = f"{origin.name}, {origin.unit} {self.number[row]}"
        if name is None:
            return place
        header = origin.headers.get(name, name)
        if header in origin.repeated:
            header = self.cells[WIDE_HEADER].iat[row].replace("{}", header)
        return f"{place}, column {header!r}"

    def refuse(self, bad: NDArray[Any], name: str, problem: str, remedy: str) -> NoReturn:
        """Raise about the first of some cells. `problem` continues a sentence about its value."""
        row, more = int(bad.argmax()), int(bad.sum()) - 1
        text = self.cells[name].iat[row]
        value = f"{text!r:.60}" if text else "an empty cell"
        others = f" (and {more:,} more)" if more else ""
        raise DataError(f"{self.place(row, name)}{others}: {value} {problem}. {remedy}")

    def distinct(self, name: str) -> tuple[NDArray[Any], pd.Series]:
        """Each row's position among a column's distinct texts, and those texts."""
        codes, texts = pd.factorize(self.cells[name])
        return codes, pd.Series(texts)

    def numbers(self, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """A column's numbers, with NaN for other cells, and which cells hold no value."""
        texts = self.cells[name]
        numbers, doubtful = parse_numbers(texts, *self.decimal)
        if doubtful.any():
            self.refuse(
                doubtful,
                name,
                "is ambiguous, as its mark could be a decimal mark or separate thousands",
                "Say which mark starts the decimals, with decimal='.' or decimal=','.",
            )
        empty = np.isnan(numbers)
        if self.decimal == (".", False) and len(
            commas := texts[~empty & texts.str.contains(",", regex=False)]
        ):
            text, number = commas.iat[0], numbers[commas.index[0]]
            self.notes.append(f"In {name}, numbers such as {text!r} were read as {number:g}.")
        empty[empty] = is_among(texts[empty], NO_VALUE)
        return numbers, empty

    def typed(self, name: str) -> pd.Series:
        """A column as numbers if all its values are numbers, and otherwise as text."""
        text = self.cells[name]
        if name in self.levels:
            used = dict.fromkeys([*self.levels[name], *text.unique()])
            levels = pd.Categorical(text.mask(text == ""), [level for level in used if level])
            return pd.Series(levels.remove_unused_categories())
        numbers, empty = self.numbers(name)
        if not (empty | ~np.isnan(numbers)).all():
            return text.mask(is_among(text, ABSENT))
        whole = not empty.any() and (numbers % 1 == 0).all() and (abs(numbers) < 2**53).all()
        return pd.Series(numbers.astype(np.int64) if whole else numbers)


def read_table(
    source: str | os.PathLike[str] | pd.DataFrame,
    *,
    numbers: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Any one table file as text, under its own headers and indexed by its row numbers.

    An empty cell is "". With `numbers`, columns that hold only numbers become numbers, and empty
    cells are missing. `read_trials` describes the other options.
    """
    form = Format(sheet=sheet, encoding=encoding, separator=separator, decimal=decimal)
    first, *others = find_sources(source)
    if others:
        raise DataError(f"{source} names {len(others) + 1} files. Give one.")
    loaded = load(first, form, ())
    rows = Rows.stack([(loaded, {name: name for name in loaded.table.column_names})], form)
    table = pd.DataFrame({name: rows.typed(name) for name in rows.cells}) if numbers else rows.cells
    return table.set_axis(pd.Index(rows.number, name="row"))
