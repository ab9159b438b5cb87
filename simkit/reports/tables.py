"""Tables as CSV files and as one workbook. In both, a user's text never becomes a formula."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")
WORKBOOK_CELLS = 100_000


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a named index as its first columns."""
    named = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(named) if named else table


def _defused(value: Any) -> Any:
    risky = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if risky else value


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run gets an apostrophe in front. Numbers keep every digit."""
    table = flat(table).copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].astype(object).map(_defused)
    table.rename(columns=_defused).to_csv(path, index=False)


def _cell(sheet: Any, value: Any) -> Any:
    if pd.isna(value) is True:
        return None
    if isinstance(value, int | float) and abs(value) != float("inf"):
        return value
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", str(value)))
    cell.data_type, cell.number_format = "s", "@"
    return cell


def write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """A sheet for each table of moderate size, with text typed as text, so that 007 stays 007."""
    book = openpyxl.Workbook(write_only=True)
    for name, table in tables.items():
        if table.size <= WORKBOOK_CELLS:
            sheet, table = book.create_sheet(name[:30]), flat(table)
            for row in [table.columns, *table.astype(object).itertuples(index=False)]:
                sheet.append([_cell(sheet, value) for value in row])
    book.save(path)
