"""`read_trials`: the steps from a user's files to a `Dataset`, in order."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from simkit.dataset import Dataset, trial_table
from simkit.environment import Environment, Layout
from simkit.errors import DataError, listing
from simkit.limits import require_size
from simkit.reading.coding import check_options, code_columns
from simkit.reading.editing import column_named, map_values, select_rows, table_option
from simkit.reading.formats import Format, load
from simkit.reading.grid import UNNAMED, WIDE_HEADER, Sheet
from simkit.reading.headers import SET_ASIDE, SUBJECT_ALIASES, TRIAL_ALIASES, match_columns
from simkit.reading.ordering import identify, order_trials, read_counters
from simkit.reading.people import join_people
from simkit.reading.rows import Rows
from simkit.reading.sources import file_constants, find_sources
from simkit.reading.text import NO_VALUE, is_among, name_key, tidy_name, value_key
from simkit.reading.wide import lengthen

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def read_trials(
    source: Source | Sequence[Source],
    task: Environment,
    subjects: Source | Mapping[str, Any] | None = None,
    *,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    values: Mapping[str, Mapping[Any, Any]] | None = None,
    where: Mapping[str, Any] | None = None,
    fill: Mapping[str, str] | None = None,
    per_file: Mapping[str, Mapping[str, Any]] | None = None,
    filename: str | None = None,
    wide: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    allow_unchosen: bool = False,
) -> Dataset:
    """Read real trials. What was assumed is in the result's `notes`; what is unclear is refused.

    Args:
        source: A file (CSV, TSV, xlsx, Parquet, JSON), a folder, a pattern such as "data/*.csv",
            a DataFrame, or a list of these.
        task: The task that people did.
        subjects: A table with a row a person, or a dict of `read_subjects` arguments.
        columns: The file's header for each of our names: {"choice": "key_resp.keys"}. "" says that
            the file has no such column. `trial` may be a list, such as ["block", "trial"].
        values: Replacements in each column: {"choice": {"f": 1, "j": 2, "no response": ""}}.
        where: The rows to keep. For each column: a value, a list of values, or a dict with any of
            "not", "min" and "max".
        fill: Columns whose empty cells take the nearest value "above", or the first "below" and
            before the next kept row: {"reward": "below"}.
        per_file: Constants for files whose names match: {"*Safe*": {"condition": "safe"}}.
        filename: Columns to take from each file's name: "sub-{subject}_{condition}".
        wide: How a table with a row a person names its columns: "{column}_{trial}".
        sheet: The worksheet, where several could hold the trials.
        encoding: The encoding of text files, if it is not UTF-8.
        separator: What separates cells, if it is not to be found from the file.
        decimal: "." or ",", where numbers such as 1,234 leave it unclear.
        allow_unchosen: Accept a sizeable dataset in which nobody chose one of the task's options.
    """
    Layout.of(task)
    if not isinstance(allow_unchosen, bool):
        raise DataError(f"allow_unchosen must be true or false, not {allow_unchosen!r}.")
    form = Format(sheet=sheet, encoding=encoding, separator=separator, decimal=decimal)
    headers, counters = _split_columns(task, columns)
    listed = subjects.get("source") if isinstance(subjects, Mapping) else subjects
    sources = find_sources(source, skip=listed)
    per_file = table_option("per_file", per_file, "{'*Safe*': {'condition': 'safe'}}", True)
    constants = file_constants(sources, filename, per_file)
    rows, named_by_file = _stack(sources, constants, task, headers, form, wide)

    select_rows(rows, where, fill)
    recoded = map_values(rows, values)
    counters = [column_named(rows, "columns", name) for name in counters]
    counters = counters or (["trial"] if "trial" in rows.cells else [])
    _drop_other_rows(rows, task, counters)
    ids, person = identify(rows)
    longest = int(np.bincount(person).max())
    require_size(people=len(ids), trials=longest)
    _require_real_ids(rows, task, len(ids), longest, named_by_file and not counters)

    counts = read_counters(rows, counters)
    codes = code_columns(rows, task, recoded)
    trial, order = order_trials(rows, task, person, codes, counts)
    check_options(rows, task, codes["choice"], len(ids), allow_unchosen)
    _note_gaps(rows, task, codes)

    others = [
        name
        for name in rows.cells
        if name not in {"subject", "trial", *codes} and not name.startswith((UNNAMED, WIDE_HEADER))
    ]
    rows.cells = rows.cells[["subject", *others, *rows.cells.columns.intersection([WIDE_HEADER])]]
    pa.default_memory_pool().release_unused()
    personal = [name for name in others if not name.endswith(SET_ASIDE)]
    people = join_people(rows, personal, ids, person, subjects, headers.get("subject"))
    ordered = {name: codes.pop(name)[order] for name in list(codes)}
    table = trial_table(task, ids, person[order], trial[order], ordered)
    for name in others:
        if name == "group" or (name in people and name in constants[0]):
            continue
        kept = _other_column(rows, name).take(order).reset_index(drop=True)
        if name != "net" or not kept.astype(object).equals(table["net"].astype(object)):
            table[name + SET_ASIDE if name in table else name] = kept
    return Dataset(task, table, people, notes=tuple(dict.fromkeys(rows.notes)))


def _split_columns(task: Environment, columns: Any) -> tuple[dict[str, str], list[str]]:
    """The header for each of our names, and the columns that together number the trials."""
    ours = {name_key(name): name for name in task.columns}
    headers, counters = {}, []
    for given, header in table_option("columns", columns, "{'choice': 'response'}").items():
        name = ours.get(name_key(given), tidy_name(given))
        several = isinstance(header, list | tuple) and all(isinstance(h, str) for h in header)
        if name == "trial" and several:
            counters = list(header)
        elif isinstance(header, str):
            headers[name] = header
        else:
            raise DataError(f"In columns, {given} must be one header, not {header!r}.")
    return headers, counters


def _with_constants(
    sheet: Sheet, matched: dict[str, str], constants: Mapping[str, str]
) -> tuple[Sheet, dict[str, str]]:
    table = sheet.table
    for name, value in constants.items():
        if header := matched.get(name):
            for text in table[header].unique().to_pylist():
                if text and value_key(text) != value_key(value):
                    raise DataError(
                        f"{sheet.name} is given the {name} {value!r}, but its column {header!r} "
                        f"holds {text!r}. Correct one, or pass over the column with "
                        f"columns={{{name!r}: ''}}."
                    )
        matched[name] = f"{name} (given for the file)"
        constant = pa.repeat(pa.scalar(value, pa.large_string()), len(table))
        table = table.append_column(matched[name], constant)
    return attrs.evolve(sheet, table=table), matched


def _stack(
    sources: Sequence[Path | pd.DataFrame],
    constants: Sequence[Mapping[str, str]],
    task: Environment,
    headers: Mapping[str, str],
    form: Format,
    wide: str | None,
) -> tuple[Rows, bool]:
    """All sources under our names, and whether files' names had to serve as ids."""
    known: dict[str, Sequence[str]] = {"subject": SUBJECT_ALIASES, "trial": TRIAL_ALIASES}
    known |= {"choice": ()} | {name: column.aliases for name, column in task.columns.items()}
    spellings = [*known, *headers.values(), *(alias for name in known for alias in known[name])]
    expected = {name_key(name) for name in spellings if name}
    needed = ["subject", "choice"]
    needed += [k for k, c in task.columns.items() if c.role != "hidden" and not c.optional]
    sheets, unnamed, renamed = [], [], dict[str, None]()
    for source, given in zip(sources, constants, strict=True):
        sheet = load(source, form, expected)
        if wide is not None:
            sheet = lengthen(sheet, wide, headers.get("choice", "choice"), expected)
        matched = match_columns(sheet.name, sheet.table.column_names, known, headers)
        for name in known:
            if name_key(matched.get(name, name)) != name_key(name):
                renamed[f"{matched[name]!r} as {name}"] = None
        if "subject" not in {*matched, *given} and isinstance(source, Path) and len(sources) > 1:
            given = {**given, "subject": source.stem}
            unnamed.append(sheet.name)
        if lacking := [name for name in needed if name not in {*matched, *given}]:
            raise DataError(_missing_column(sheet, lacking, task))
        sheets.append(_with_constants(sheet, matched, given))
    rows = Rows.stack(sheets, form)
    if renamed:
        rows.notes.append(f"Columns were read so: {listing(renamed)}.")
    if unnamed:
        rows.notes.append(f"Files without a subject column name the person: {listing(unnamed, 3)}.")
    return rows, bool(unnamed)


def _missing_column(sheet: Sheet, lacking: Sequence[str], task: Environment) -> str:
    name, headers = lacking[0], sheet.table.column_names
    remedy = f"Name it with columns={{{name!r}: ...}}"
    if "choice" in lacking and sum(header[-1].isdigit() for header in headers) > len(headers) / 2:
        remedy += ". For a row a person, give wide='{column}_{trial}'"
    elif name == "subject":
        remedy += ", or take it from the file's name with filename='{subject}'"
    elif name in task.columns and task.columns[name].role == "cue":
        remedy += f", or give it for each file with per_file={{'*name*': {{{name!r}: ...}}}}"
    return (
        f"{sheet.name} has no column for {listing(map(repr, lacking))}, which "
        f"{type(task).__name__} needs. Its columns: {listing(map(repr, headers))}. {remedy}."
    )


def _drop_other_rows(rows: Rows, task: Environment, counters: Sequence[str]) -> None:
    """Leave out rows with no trial number, choice or outcome, such as those of instructions."""
    outcomes = [k for k, c in task.columns.items() if c.role == "outcome" and k in rows.cells]
    other = np.ones(len(rows), dtype=bool)
    for name in ["choice", *(counters[-1:] or ["subject"]), *outcomes]:
        other[other] = is_among(rows.cells[name][other], NO_VALUE)
    if other.any() and not other.all():
        rows.notes.append(
            f"Rows with no trial, choice or outcome were left out: {other.sum():,}, first "
            f"{rows.place(int(other.argmax()))}."
        )
        rows.keep(~other)


def _require_real_ids(
    rows: Rows, task: Environment, people: int, longest: int, unchecked: bool
) -> None:
    """Refuse ids that seem to number rows, and files' names that seem to cover several people."""
    if people >= 20 and longest == 1 < task.n_trials:
        raise DataError(
            f"Each row of {rows.origins[0].name} has its own {rows.header('subject')!r}, so that "
            "is not a person's id. Name the right column with columns={'subject': ...}."
        )
    if unchecked and longest > 1.5 * task.n_trials:
        raise DataError(
            f"{rows.origins[np.bincount(rows.source).argmax()].name} has no subject column, and "
            f"{longest:,} rows where the task has {task.n_trials:,} trials. Name the column with "
            "columns={'subject': ...} or, if each file is one person, give filename='{subject}'."
        )


def _note_gaps(rows: Rows, task: Environment, codes: Mapping[str, Any]) -> None:
    for name, column in task.columns.items():
        if name not in codes and name in task.context:
            rows.notes.append(f"There is no {name} column, so trials are not split by {name}.")
        elif name not in codes and column.role != "hidden":
            rows.notes.append(f"There is no {name} column, so agents that use it cannot be fitted.")
    if missed := int((codes["choice"] < 0).sum()):
        rows.notes.append(f"Trials without a choice were read as missed: {missed:,}.")


def _other_column(rows: Rows, name: str) -> pd.Series:
    """One of the user's own columns. No model reads it, so doubt about it does not stop reading."""
    try:
        return rows.typed(name)
    except DataError as error:
        rows.notes.append(f"{name} was kept as text. {error}")
        return rows.cells[name]
