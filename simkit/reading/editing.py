"""The user's edits to the text: which rows count, cells taken from other rows, renamed values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simkit.errors import DataError, listing, unknown
from simkit.reading.grid import WIDE_HEADER
from simkit.reading.rows import Rows
from simkit.reading.text import as_text, name_key, natural_order, value_key


def table_option(option: str, value: Any, example: str, nested: bool = False) -> Mapping[str, Any]:
    """An option that must be a dict with text keys and, if `nested`, dicts for values."""
    value = {} if value is None else value
    if not isinstance(value, Mapping) or not all(
        isinstance(key, str) and (not nested or isinstance(inner, Mapping))
        for key, inner in value.items()
    ):
        raise DataError(f"{option} must look like {example}, not {value!r:.80}.")
    return value


def column_named(rows: Rows, option: str, wanted: str) -> str:
    """Our name for a column that an option gives by its header or by our name."""
    pairs = {pair for origin in rows.origins for pair in origin.headers.items()}
    key = name_key(wanted)
    found = (
        {name for name, header in pairs if header == wanted}
        or {name for name, _ in pairs if name_key(name) == key}
        or {name for name, header in pairs if name_key(header) == key}
    )
    # Editing a column that was set aside would do nothing, but filtering by one would.
    if wanted in rows.cells and (len(found) != 1 or option in ("values", "fill")):
        return wanted
    if len(found) != 1:
        headers = sorted({header for _, header in pairs} - {WIDE_HEADER})
        raise DataError(f"In {option}: {unknown('column', wanted, headers)}")
    if wanted in rows.cells and wanted not in found:
        raise DataError(
            f"In {option}, {wanted!r} could be the file's column of that name or its "
            f"{rows.header(wanted)!r}. Write {found.pop()!r} or {rows.header(wanted)!r}."
        )
    return found.pop()


def _spelling(name: str) -> Any:
    """How a column's values are compared. Ids must match to the letter."""
    return as_text if name == "subject" else value_key


def _holds(rows: Rows, name: str, wanted: Any) -> NDArray[Any]:
    wanted = list(wanted) if isinstance(wanted, list | tuple) else [wanted]
    if not wanted or not all(map(pd.api.types.is_scalar, wanted)):
        raise DataError(f"In where, {name} needs a value or a list of values, not {wanted!r}.")
    key, (codes, texts) = _spelling(name), rows.distinct(name)
    keys = pd.Series([key(text) for text in texts])
    if unseen := sorted({key(value) for value in wanted} - {*keys, ""}):
        rows.notes.append(
            f"where names {listing(map(repr, unseen))}, which {rows.header(name)!r} never holds. "
            f"It holds {listing(map(repr, natural_order(texts)), 8)}."
        )
    return np.asarray(keys.isin([key(value) for value in wanted]).to_numpy()[codes])


def _passes(rows: Rows, name: str, rule: Any) -> NDArray[Any]:
    if not isinstance(rule, Mapping):
        return _holds(rows, name, rule)
    passed = np.ones(len(rows), dtype=bool)
    for test, value in rule.items():
        if test == "not":
            passed &= ~_holds(rows, name, value)
        elif test not in ("min", "max"):
            raise DataError(f"In where: {unknown('test', test, ('not', 'min', 'max'))}")
        elif not isinstance(value, int | float):
            raise DataError(f"In where, {test} must be a number, not {value!r}.")
        else:
            numbers = rows.numbers(name)[0]
            passed &= numbers >= value if test == "min" else numbers <= value
    return passed


def _fill(rows: Rows, name: str, direction: Any, kept: NDArray[Any]) -> None:
    if direction not in ("above", "below"):
        raise DataError(f"In fill, {name} must be 'above' or 'below', not {direction!r}.")
    starts = np.diff(rows.source, prepend=-1) != 0
    if name != "subject" and "subject" in rows.cells:
        ids = rows.cells["subject"]
        starts |= np.diff(pd.factorize(ids.mask(ids == "").ffill())[0], prepend=-1) != 0
    text = rows.cells[name]
    donors = pd.Series(np.arange(len(rows))).where(text != "")
    if direction == "above":
        donors = donors.groupby(starts.cumsum()).ffill()
    else:
        donors = donors.groupby((starts | kept).cumsum()).bfill()
    rows.cells[name] = text.array.take(donors.fillna(-1).to_numpy(int), allow_fill=True).fillna("")


def select_rows(rows: Rows, where: Any, fill: Any = None) -> None:
    """Keep the rows that pass `where`, with their empty cells in `fill` taken from other rows."""
    where = table_option("where", where, "{'screen': 'choice'}")
    fill = table_option("fill", fill, "{'reward': 'below'}")
    fill = {column_named(rows, "fill", name): direction for name, direction in fill.items()}
    kept = np.ones(len(rows), dtype=bool)
    # Values from above come first, ids foremost, so that `where` can test them.
    for name in sorted(fill, key=lambda name: name != "subject"):
        if fill[name] == "above":
            _fill(rows, name, "above", kept)
    for wanted, rule in where.items():
        name = column_named(rows, "where", wanted)
        kept &= _passes(rows, name, rule)
        if not kept.any():
            seen = listing(map(repr, natural_order(rows.cells[name].unique())), 12)
            raise DataError(
                f"No row of {rows.origins[0].name} passes where={dict(where)!r}. The column "
                f"{wanted!r} holds {seen}."
            )
    for name, direction in fill.items():
        if direction != "above":
            _fill(rows, name, direction, kept)
    if where:
        rows.notes.append(f"where kept {kept.sum():,} of {len(rows):,} rows.")
        emptied = np.setdiff1d(np.arange(len(rows.origins)), rows.source[kept])
        if len(emptied):
            names = listing(rows.origins[i].name for i in emptied)
            rows.notes.append(f"where kept no row of: {names}.")
        rows.keep(kept)


def map_values(rows: Rows, values: Any) -> set[str]:
    """Replace values, all at once. Returns the columns in which one value became another."""
    recoded = set()
    for wanted, given in table_option("values", values, "{'choice': {'f': 1}}", True).items():
        name = column_named(rows, "values", wanted)
        key, (codes, texts) = _spelling(name), rows.distinct(name)
        mapping: dict[str, str] = {}
        for old, new in given.items():
            if not pd.api.types.is_scalar(new):
                raise DataError(f"In values, {old!r} must become one value, not {new!r}.")
            if mapping.setdefault(key(old), as_text(new)) != as_text(new):
                raise DataError(f"values maps {old!r} in {wanted} twice; case is ignored.")
        keys = [key(text) for text in texts]
        if name == "choice":
            targets = {value_key(new) for old, new in mapping.items() if old.isdigit() and new}
            if (left := np.array([k in targets and k not in mapping for k in keys])).any():
                rows.refuse(
                    left[codes],
                    name,
                    "is not in values, which turns another choice into the same number",
                    "List every choice in values.",
                )
        replaced = [mapping.get(k, text) for k, text in zip(keys, texts, strict=True)]
        rows.cells[name] = pd.array(replaced, "str").take(codes)
        if name in rows.levels:
            rows.levels[name] = [mapping.get(key(level), level) for level in rows.levels[name]]
        if any(mapping.values()):
            recoded.add(name)
        pairs = [f"{old!r} as {new or 'missing'}" for old, new in mapping.items()]
        rows.notes.append(f"In {name}, values reads {listing(pairs, 12)}.")
    return recoded
