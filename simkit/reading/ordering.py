"""Who each row belongs to, and where it falls in their run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simkit.environment import Environment
from simkit.errors import DataError, listing
from simkit.reading.coding import whole_numbers
from simkit.reading.rows import Rows
from simkit.reading.text import ABSENT, natural_order


def identify(rows: Rows) -> tuple[pd.Index, NDArray[Any]]:
    """The ids in natural order, and each row's position among them."""
    codes, texts = rows.distinct("subject")
    if (empty := np.asarray(texts == "")).any():
        rows.refuse(
            empty[codes],
            "subject",
            "is not an id",
            "Fill it in, leave such rows out with where={'subject': {'not': ''}}, or, in trials, "
            "repeat the id above it with fill={'subject': 'above'}.",
        )
    ids = pd.Index(natural_order(texts), name="subject")
    if len(odd := ids[ids.str.lower().isin((*ABSENT, "none", "undefined"))]):
        rows.notes.append(f"These were read as ids, not as missing values: {listing(odd)}.")
    if len(alike := ids[ids.str.lower().str.lstrip("0").duplicated(keep=False)]):
        rows.notes.append(f"These similar ids were read as different people: {listing(alike)}.")
    return ids, ids.get_indexer(texts).astype(np.int32)[codes]


def _repeats(keys: Sequence[NDArray[Any]], order: NDArray[Any]) -> NDArray[Any]:
    """Along `order`, which rows after the first have all the keys of the row before."""
    return np.asarray(np.all([np.diff(key[order]) == 0 for key in keys], axis=0))


def _count_within(keys: Sequence[NDArray[Any]], order: NDArray[Any]) -> NDArray[Any]:
    """Each row's place, from 1, among those with its keys, which `order` keeps together."""
    position, counts = np.arange(len(order)), np.empty(len(order), dtype=np.int64)
    starts = np.where(np.append(False, _repeats(keys, order)), 0, position)
    counts[order] = position - np.maximum.accumulate(starts) + 1
    return counts


def _in_file_order(rows: Rows, series: Sequence[NDArray[Any]], split_by: str) -> NDArray[Any]:
    order = np.lexsort(series[::-1])
    if (split := _repeats(series, order) & (np.diff(rows.source[order]) != 0)).any():
        first, second = order[split.argmax() :][:2]
        raise DataError(
            f"Subject {rows.cells['subject'].iat[first]!r} is in both "
            f"{rows.origins[rows.source[first]].name} and {rows.place(second)}, with no trial "
            f"column to order them. {split_by}Otherwise leave one file out, or add trial numbers."
        )
    similar = [repr(rows.header(name)) for name in rows.cells if "trial" in name]
    hint = f" If {listing(similar, 4)} counts trials, name it in columns." if similar else ""
    rows.notes.append(f"There is no trial column, so the order of the rows was used.{hint}")
    keys = [series[0], rows.source]
    return _count_within(keys, np.lexsort(keys[::-1]))


def read_counters(rows: Rows, names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """The columns that number trials."""
    counters = {name: whole_numbers(rows, name) for name in names}
    for name, count in counters.items():
        if (count < 0).any():
            remedy = f"Fill it in, or leave such rows out with where={{{name!r}: {{'min': 0}}}}."
            rows.refuse(count < 0, name, "is not a trial number", remedy)
    return counters


def order_trials(
    rows: Rows,
    task: Environment,
    person: NDArray[Any],
    codes: Mapping[str, NDArray[Any]],
    counters: Mapping[str, NDArray[Any]],
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's trial number, and the order of the rows in the dataset.

    `counters` are the columns that number trials, the slowest first. Without any, rows do.
    """
    contexts = [name for name in task.context if name in codes]
    series = [person, *(codes[name] for name in contexts)]
    split_by = "".join(
        f"If they differ in {name}, give it with columns, per_file or filename. "
        for name in task.context
        if name not in codes
    )
    counts = list(counters.values()) or [_in_file_order(rows, series, split_by)]

    order = np.lexsort([*counts[::-1], person])
    if one_run := not _repeats([person, *counts], order).any():
        _note_resumed_blocks(rows, task, person, codes, order)
    else:
        order = np.lexsort([*series, *counts][::-1])
        if (twice := _repeats([*series, *counts], order)).any():
            first, second = order[twice.argmax() :][:2]
            cell = rows.cells.iloc[first]
            names = {name: cell[name] for name in contexts}
            names |= {name: count[first] for name, count in counters.items()}
            trial = ", ".join(f"{name} {value}" for name, value in names.items())
            raise DataError(
                f"{rows.place(second, [*counters][-1])}: duplicate trial. Subject "
                f"{cell['subject']!r}, {trial} is also at {rows.place(first)}. {split_by}If "
                "numbers restart in each block, give columns={'trial': ['block', 'trial']}. If a "
                "trial has several rows, keep one with where=..., or else remove the copy."
            )
    if len(counts) > 1:
        rows.notes.append(f"Trials were numbered afresh, in the order of {listing(counters)}.")
        return _count_within([person] if one_run else series, order), order
    return counts[0], order


def _note_resumed_blocks(
    rows: Rows,
    task: Environment,
    person: NDArray[Any],
    codes: Mapping[str, NDArray[Any]],
    order: NDArray[Any],
) -> None:
    """Block numbers that are used twice would join two blocks into one series."""
    if not any(task.columns[name].count and name in codes for name in task.context):
        return
    contexts = [name for name in task.context if name in codes]
    keys = [person, *(codes[name] for name in contexts)]
    starts = order[np.append(True, ~_repeats(keys, order))]
    if (again := pd.MultiIndex.from_arrays([key[starts] for key in keys]).duplicated()).any():
        rows.notes.append(
            f"A person returns to an earlier {' and '.join(contexts)}, first at "
            f"{rows.place(starts[again][0])}, and their learner resumes it. If it is a new one, "
            "give it a number of its own."
        )
