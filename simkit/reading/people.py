"""The table of people: from a file of its own, and from per-person columns among the trials."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simkit.errors import DataError, listing, unknown
from simkit.limits import require_size
from simkit.reading.editing import map_values, select_rows, table_option
from simkit.reading.formats import Format, load
from simkit.reading.grid import UNNAMED
from simkit.reading.headers import SUBJECT_ALIASES, find_column, match_columns
from simkit.reading.ordering import identify
from simkit.reading.rows import Rows
from simkit.reading.sources import find_sources
from simkit.reading.text import NO_VALUE, as_text, name_key, tidy_name, value_key

_MISSING_CODES = (-99, -999, -9999)
_LARGE_CODES = (999, 9999)


def read_subjects(source: Any, **options: Any) -> pd.DataFrame:
    """A table with a row a person, indexed by `subject`, in which numeric columns are numbers.

    Args:
        source: As for `read_trials`.
        options: `columns`, `values`, `where`, `sheet`, `encoding`, `separator` and `decimal`, as
            for `read_trials`, and `missing`, a list of codes that mean no value in any covariate.
    """
    return _covariates(_people_rows({"source": source, **options}, None))


def _load(
    id_header: str | None,
    source: Any,
    columns: Any = None,
    values: Any = None,
    where: Any = None,
    missing: Any = (),
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
) -> Rows:
    form = Format(sheet=sheet, encoding=encoding, separator=separator, decimal=decimal)
    columns = table_option("columns", columns, "{'subject': 'Code'}")
    columns = {tidy_name(name): as_text(header) for name, header in columns.items()}
    id_names = ["subject", *SUBJECT_ALIASES, *filter(None, [id_header])]
    expected = {name_key(name) for name in [*id_names, *columns.values()] if name}
    sheets = []
    for item in find_sources(source):
        loaded = load(item, form, expected)
        headers = loaded.table.column_names
        shared = id_header and find_column(loaded.name, headers, id_header)
        own = ({"subject": shared} if shared else {}) | columns
        matched = match_columns(loaded.name, headers, {"subject": SUBJECT_ALIASES}, own)
        if "subject" not in matched:
            raise DataError(
                f"{loaded.name} has no column for 'subject'. Its columns: {listing(headers)}. Name "
                "it, as in subjects={'source': ..., 'columns': {'subject': ...}}."
            )
        sheets.append((loaded, matched))
    rows = Rows.stack(sheets, form)
    select_rows(rows, where)
    map_values(rows, values)
    missing = missing if isinstance(missing, list | tuple) else [missing]
    if codes := {value_key(code) for code in missing}:
        for name in rows.cells.columns.drop("subject"):
            rows.cells[name] = rows.cells[name].mask(
                rows.cells[name].map(value_key).isin(codes), ""
            )
    rows.cells = rows.cells[[name for name in rows.cells if not name.startswith(UNNAMED)]]
    return rows


def _people_rows(subjects: Any, id_header: str | None) -> Rows:
    """A row a person, in natural order."""
    options = dict(subjects) if isinstance(subjects, Mapping) else {"source": subjects}
    known = list(inspect.signature(_load).parameters)[1:]
    for option in options:
        if option not in known:
            raise DataError(unknown("option of subjects", option, known))
    if "source" not in options:
        raise DataError("subjects needs its file, as in {'source': 'subjects.csv'}.")
    rows = _load(id_header, **options)
    rows.keep((rows.cells != "").any(axis=1).to_numpy())
    ids, person = identify(rows)
    require_size(people=len(ids))
    first = np.unique(person, return_index=True)[1]
    for name in rows.cells:
        codes = rows.distinct(name)[0]
        _require_one_value(rows, name, codes != codes[first][person], first[person])
    rows.keep(first)
    return rows


def _require_one_value(rows: Rows, name: str, differs: NDArray[Any], model: NDArray[Any]) -> None:
    if differs.any():
        other = model[differs.argmax()]
        rows.refuse(
            differs,
            name,
            f"conflicts with {rows.cells[name].iat[other]!r} for the same subject, "
            f"{rows.cells['subject'].iat[other]!r} ({rows.place(other)})",
            f"A person has one {name}: correct it, or give different people different ids.",
        )


def _covariate(rows: Rows, name: str) -> pd.Series:
    values = rows.typed(name)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    if pd.api.types.is_numeric_dtype(values):
        coded, large = values.isin(_MISSING_CODES), values.isin(_LARGE_CODES)
        if coded.any() and values[~coded].min() >= 0:
            rows.refuse(
                coded.to_numpy(),
                name,
                "looks like a code for a missing value",
                f"Give values={{{name!r}: {{'{values[coded].iat[0]:g}': ''}}}} or, for all of a "
                "subjects table, subjects={'source': ..., 'missing': [...]}.",
            )
        if large.any() and values[large].min() > 3 * values[~large].max():
            rows.notes.append(
                f"{name} holds {values[large].min():g}, far above its other values. If that means "
                "a missing value, map it to '' in values."
            )
        return values
    numbers, empty = rows.numbers(name)
    if 0 < (words := np.isnan(numbers) & ~empty).sum() <= (~np.isnan(numbers)).sum():
        row = int(words.argmax())
        rows.notes.append(
            f"{name} is text, because {rows.place(row)} holds {values.iat[row]!r:.60}. If it "
            "should be a number, correct that cell or map it in values."
        )
    # The most common spelling stands for all, or `Control` would be a group beside `control`.
    spellings = values.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    usual = {text.casefold(): text for text in spellings[::-1]}
    levels = pd.Series(list(usual.values()), dtype="str")
    if len(alike := levels[levels.map(name_key).duplicated(keep=False)]):
        rows.notes.append(f"These values of {name} were kept apart: {listing(map(repr, alike))}.")
    if len(usual) < len(spellings):
        rows.notes.append(f"Values of {name} that differ only in case were read as the same.")
        return values.map(lambda text: usual[text.casefold()], na_action="ignore").astype("str")
    return values


def _covariates(rows: Rows) -> pd.DataFrame:
    table = {name: _covariate(rows, name) for name in rows.cells if name != "subject"}
    ids = pd.Index(rows.cells["subject"], name="subject")
    return pd.DataFrame(table, index=rows.cells.index).set_axis(ids)


def _per_person(rows: Rows, name: str, person: NDArray[Any], people: int) -> Rows | None:
    """A row a person that holds their value of a column, unless somebody has several values."""
    most = 4 * people + len(NO_VALUE)
    if name != "group" and rows.cells[name].iloc[: 10 * most].nunique() > most:
        return None
    codes, texts = rows.distinct(name)
    keys = [value_key(text) for text in texts]
    filled = np.array([key not in NO_VALUE for key in keys])[codes]
    same = pd.factorize(np.array(keys, dtype=object))[0][codes]
    model = np.empty(people, dtype=np.int64)
    # The last write wins: a person's first filled cell, or else any that is not empty, or any.
    for candidates in (np.ones_like(filled), np.asarray(texts != "")[codes], filled):
        backwards = np.flatnonzero(candidates)[::-1]
        model[person[backwards]] = backwards
    differs = filled & (same != same[model][person])
    if name == "group":
        _require_one_value(rows, name, differs, model[person])
    if varied := len(np.unique(person[differs])):
        if varied < people / 2 and len(set(same[model])) > 1:
            rows.notes.append(
                f"{name} is not a covariate, because it changes within {varied} of the people, "
                f"first at {rows.place(int(differs.argmax()))}."
            )
        return None
    own = attrs.evolve(rows, cells=rows.cells[["subject", name]])
    own.keep(model)
    return own if filled.any() else None


def _loose(ids: pd.Index) -> pd.Index:
    """Ids as a spreadsheet may have rewritten them."""
    numbers = pd.to_numeric(ids.str.replace(",", "."), errors="coerce")
    return pd.Index(np.where(pd.isna(numbers), ids.str.lower(), numbers.astype(float).astype(str)))


def _listed_people(rows: Rows, ids: pd.Index, notes: list[str]) -> pd.DataFrame:
    listed, source = pd.Index(rows.cells["subject"]), rows.origins[0].name
    unlisted, idle = ids[~ids.isin(listed)], ~listed.isin(ids)
    if len(unlisted) and (respelt := idle & _loose(listed).isin(_loose(unlisted))).any():
        twin = unlisted[_loose(unlisted) == _loose(listed)[respelt.argmax()]][0]
        rows.refuse(
            respelt,
            "subject",
            f"has no trials, but {twin!r} has, and ids are compared as text",
            "Spell the id alike in both tables, or map it with values={'subject': {...}}.",
        )
    if idle.all():
        raise DataError(
            f"No id in {source} ({listing(listed, 3)}) is in the trials ({listing(ids, 3)}). "
            "Check that both tables' subject columns hold the same ids."
        )
    rows.keep(~idle)
    table = _covariates(rows).reindex(ids)
    notes.extend(f"Subjects table: {note}" for note in rows.notes)
    if renamed := [
        f"{rows.header(name)!r} is {name}" for name in table if rows.header(name) != name
    ]:
        notes.append(f"Among the covariates, {listing(renamed)}.")
    if len(unlisted):
        notes.append(
            f"These people have trials but no row in {source}, so their covariates are missing: "
            f"{listing(unlisted, len(unlisted))}."
        )
    if idle.any():
        notes.append(
            f"These people are in {source} but have no trials, and were left out: "
            f"{listing(listed[idle], len(listed))}."
        )
    return table


def join_people(
    rows: Rows,
    names: Sequence[str],
    ids: pd.Index,
    person: NDArray[Any],
    subjects: Any,
    id_header: str | None,
) -> pd.DataFrame:
    """The `subjects` table for `ids`, with the per-person columns among the trials' `names`.

    `id_header` is the user's name for the trials' id column, which the table may share.
    """
    table = pd.DataFrame(index=ids)
    if subjects is not None:
        table = _listed_people(_people_rows(subjects, id_header), ids, rows.notes)
    for name in names:
        if (own := _per_person(rows, name, person, len(ids))) is None:
            continue
        values = _covariate(own, name).set_axis(ids)
        if name in table:
            given, found = (v.astype(object).map(value_key) for v in (table[name], values))
            if (differs := ((given != found) & (given != "") & (found != "")).to_numpy()).any():
                own.refuse(
                    differs,
                    name,
                    f"conflicts with {as_text(table[name][differs].iat[0])!r} in the subjects "
                    f"table for {ids[differs][0]!r}",
                    "Correct one of them or, if they are different things, rename one in columns.",
                )
            if not ((given == "") & (found != "")).any():
                continue
            values = table[name].astype(object).where(given != "", values.astype(object))
        table[name] = values.infer_objects()
    return table
