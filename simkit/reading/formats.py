"""Each kind of file, and a DataFrame, as a `Sheet` of text."""

import csv
import json
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simkit.errors import DataError, listing, unknown
from simkit.reading.grid import (
    SAMPLE_ROWS,
    Sheet,
    find_header,
    find_separator,
    named_table,
    tabulate,
)
from simkit.reading.text import as_text

_WORKBOOKS = (".xlsx", ".xlsm")
_JSON = (".json", ".jsonl", ".ndjson")
_PARQUET = (".parquet", ".pq")
_UNSUPPORTED = (".xls", ".ods", ".sav", ".dta", ".mat", ".rds", ".rdata", ".psydat", ".zip", ".gz")
SUFFIXES = (".csv", ".tsv", ".txt", *_WORKBOOKS, *_JSON, *_PARQUET)
_LONGEST_CELL = 2**27  # Online experiments record whole pages and images.


@attrs.frozen(kw_only=True)
class Format:
    """What a user may state about their files. `read_trials` describes each."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None

    def __attrs_post_init__(self) -> None:
        for name, value in attrs.asdict(self).items():
            if not isinstance(value, str | None):
                raise DataError(f"{name} must be text, not {value!r}.")
        if self.decimal not in (None, ".", ","):
            raise DataError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise DataError(f"separator must be one character, as ';' is, not {self.separator!r}.")


def load(source: Path | pd.DataFrame, form: Format, expected: Collection[str]) -> Sheet:
    """One source. The `expected` name keys tell its header from a title, and pick a worksheet."""
    if isinstance(source, pd.DataFrame):
        return _from_frame("the DataFrame", source, first=0)
    suffix = source.suffix.lower()
    if suffix in _UNSUPPORTED:
        raise DataError(f"{source}: {suffix} files are not read. Save it as CSV or .xlsx.")
    try:
        if suffix in _WORKBOOKS:
            return _from_workbook(source, form, expected)
        if suffix in _PARQUET:
            return _from_parquet(source)
        with _open(source, form) as file:
            if suffix in _JSON:
                return _from_json(source, file.read())
            return _from_delimited(source, file, form, expected)
    except OSError as error:
        raise DataError(f"Cannot read {source}: {error.strerror or error}.") from None
    except UnicodeError:
        raise DataError(
            f"{source} is not {form.encoding or 'UTF-8'} text. Save it as CSV UTF-8, or name its "
            "encoding, such as encoding='cp1252' or encoding='utf-16'."
        ) from None


def _open(path: Path, form: Format) -> Any:
    try:
        return path.open(encoding=form.encoding or "utf-8-sig", newline="")
    except LookupError:
        raise DataError(f"Unknown encoding {form.encoding!r}. Try 'cp1252' or 'utf-16'.") from None


def _from_delimited(
    path: Path, lines: Iterator[str], form: Format, expected: Collection[str]
) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    sample = list(islice(lines, SAMPLE_ROWS))
    separator = form.separator or find_separator(sample, expected)
    rows = csv.reader(chain(sample, lines), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        sheet = tabulate(str(path), rows, expected)
    except csv.Error as error:
        raise DataError(
            f"{path}, line {rows.line_num}: {error}. Look for an unmatched quotation mark on or "
            "above that line."
        ) from None
    return attrs.evolve(sheet, decimal="," if separator == ";" else ".")


def _shown(cell: Any) -> str:
    """A cell's value, with the leading zeros that its format shows."""
    text = as_text(cell.value)
    padded = text.isdigit() and re.fullmatch("00+", cell.number_format or "")
    return text.zfill(len(cell.number_format)) if padded else text


def _cells(worksheet: Any) -> Iterator[list[str]]:
    worksheet.reset_dimensions()
    return ([_shown(cell) for cell in row] for row in worksheet.iter_rows())


def _choose_sheet(path: Path, book: Any, wanted: str | None, expected: Collection[str]) -> str:
    titles = [worksheet.title for worksheet in book.worksheets]
    if wanted is not None:
        if wanted not in titles:
            raise DataError(f"{path}: {unknown('sheet', wanted, titles)}")
        return wanted
    samples = {title: list(islice(_cells(book[title]), SAMPLE_ROWS)) for title in titles}
    hits = {t: find_header(rows, expected)[1] for t, rows in samples.items() if any(map(any, rows))}
    best = [title for title in hits if hits[title] == max(hits.values())]
    if len(best) > 1:
        raise DataError(f"{path} has several sheets ({listing(best)}). Name one with sheet=...")
    return str((best or titles)[0])


def _from_workbook(path: Path, form: Format, expected: Collection[str]) -> Sheet:
    import openpyxl

    try:
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            title = _choose_sheet(path, book, form.sheet, expected)
            several = len(book.worksheets) > 1
            name = f"{path} (sheet {title})" if several else str(path)
            sheet = tabulate(name, _cells(book[title]), expected, ragged=True)
    except (zipfile.BadZipFile, KeyError, ParseError):
        raise DataError(f"{path} is not a readable workbook. Save it again as .xlsx.") from None
    notes = ("The workbook's other sheets were not read",) if several and not form.sheet else ()
    return attrs.evolve(sheet, notes=sheet.notes + notes)


def _from_parquet(path: Path) -> Sheet:
    try:
        frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
    except pa.ArrowException as error:
        raise DataError(f"{path} is not a readable Parquet file: {error}") from None
    return _from_frame(str(path), frame, first=1)


def _text_column(values: pd.Series) -> pa.Array:
    kind = values.dtype
    if isinstance(kind, pd.StringDtype) or kind.kind in "iub":
        text = pa.chunked_array(pa.array(values)).cast(pa.large_string())
        return pc.utf8_trim_whitespace(text.fill_null(""))
    if kind.kind == "f":
        text = pa.chunked_array(pa.array(values, from_pandas=True)).cast(pa.large_string())
        # Arrow writes long whole numbers, which are often ids, with an exponent.
        if not pc.any(pc.match_substring(text, "e+")).as_py():
            return text.fill_null("")
    if isinstance(kind, pd.CategoricalDtype):
        labels = pa.array([*map(as_text, kind.categories), ""], pa.large_string())
        return labels.take(values.cat.codes.to_numpy().astype(np.int64) % len(labels))
    return pa.array([as_text(value) for value in values], pa.large_string())


def _from_frame(name: str, frame: pd.DataFrame, first: int) -> Sheet:
    if named := [level for level in frame.index.names if level is not None]:
        frame = frame.reset_index(named, allow_duplicates=True)
    if frame.empty:
        raise DataError(f"There are no rows in {name}.")
    names = [as_text(column) for column in frame.columns]
    table = named_table(names, [_text_column(values) for _, values in frame.items()])
    levels = {
        column: [as_text(level) for level in kind.categories]
        for column, kind in zip(names, frame.dtypes, strict=True)
        if isinstance(kind, pd.CategoricalDtype)
    }
    return Sheet(name, table, np.arange(len(frame)) + first, levels=levels)


def _flat(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif isinstance(value, str):
            yield prefix + key, value.strip()
        else:
            yield prefix + key, json.dumps(value) if isinstance(value, list) else as_text(value)


def _from_json(path: Path, text: str) -> Sheet:
    # Numbers keep their spelling, because they may be ids.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    space = re.compile(r"\s*")
    records: list[Any] = []
    end = 0
    try:
        while (end := space.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = decoder.raw_decode(text, end)
            records.extend(value if isinstance(value, list) else [value])
    except json.JSONDecodeError as error:
        raise DataError(f"{path} is not valid JSON: {error}. Export it again.") from None
    if len(records) == 1 and isinstance(whole := records[0], dict):
        lists = [k for k, v in whole.items() if v and isinstance(v, list) and type(v[0]) is dict]
        if len(lists) == 1:
            inner = whole.pop(lists[0])
            records = [whole | record if isinstance(record, dict) else record for record in inner]
    if not any(records) or not all(isinstance(record, dict) for record in records):
        raise DataError(f'{path} must hold a list of records, as in [{{"choice": 1}}, ...].')
    rows = [dict(_flat(record)) for record in records]
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    columns = [pa.array([row.get(name, "") for row in rows], pa.large_string()) for name in names]
    table = named_table([name.strip() for name in names], columns)
    return Sheet(str(path), table, np.arange(len(rows)) + 1, unit="record")
