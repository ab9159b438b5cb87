"""Columns of text turned into a task's codes, refusing what the task cannot produce."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit.environment import Column, Environment
from simkit.errors import DataError, listing
from simkit.reading.headers import SET_ASIDE
from simkit.reading.rows import Rows
from simkit.reading.text import NO_VALUE, TRUTH, is_among, value_key

_LARGEST_COUNT = 2**31 - 1
# With this many people, and answers for each option, an option that nobody chose is not chance.
_SIZEABLE_PEOPLE, _SIZEABLE_ANSWERS = 3, 30


def _remedy(rows: Rows, name: str, bad: NDArray[Any]) -> str:
    text = rows.cells[name].iat[int(bad.argmax())]
    missed = " ('' for a missed trial)" if name == "choice" else ""
    return (
        f"Say what it means with values={{{name!r}: {{{text!r:.60}: ...}}}}{missed}, leave such "
        "rows out with where=..., or change the task's settings."
    )


def whole_numbers(rows: Rows, name: str) -> NDArray[np.int64]:
    """A column of counts, with -1 for an empty cell."""
    numbers, empty = rows.numbers(name)
    valid = (numbers >= 0) & (numbers <= _LARGEST_COUNT) & (numbers == np.floor(numbers))
    if (bad := ~valid & ~empty).any():
        problem = f"is not a whole number from 0 to {_LARGEST_COUNT:,}"
        rows.refuse(bad, name, problem, _remedy(rows, name, bad))
    return np.where(empty, -1, numbers).astype(np.int64)


def _labels(rows: Rows, name: str, labels: Sequence[Any]) -> NDArray[np.int32]:
    codes, texts = rows.distinct(name)
    known = dict.fromkeys(NO_VALUE, -1) | {value_key(label): i for i, label in enumerate(labels)}
    exact = {str(label): i for i, label in enumerate(labels)}
    found = np.array([exact.get(t, known.get(value_key(t), -2)) for t in texts], np.int32)[codes]
    if (bad := found == -2).any():
        rows.refuse(bad, name, f"is not one of {listing(labels)}", _remedy(rows, name, bad))
    return np.asarray(found)


def _amounts(rows: Rows, name: str, column: Column) -> NDArray[np.float64]:
    numbers, empty = rows.numbers(name)
    if (words := np.isnan(numbers) & ~empty).any():
        numbers[words] = rows.cells[name][words].str.lower().map(TRUTH).to_numpy(dtype=float)
    negative = numbers < 0
    if column.magnitude:
        numbers = np.abs(numbers)
    if column.values is None:
        valid = (numbers >= column.limits[0]) & (numbers <= column.limits[1])
        allowed = "a number from {:g} to {:g}".format(*column.limits)
    else:
        valid = np.zeros(len(rows), dtype=bool)
        for value in column.values:
            close = np.abs(numbers - value) <= 1e-6 * abs(value)
            numbers[close], valid = value, valid | close
        allowed = " or ".join(f"{value:g}" for value in column.values)
    if (bad := ~valid & ~empty).any():
        problem = f"is not possible in this task, where {name} is {allowed}"
        rows.refuse(bad, name, problem, _remedy(rows, name, bad))
    if column.magnitude and negative.any():
        mixed = negative & np.isin(rows.source, rows.source[~negative & (numbers > 0)])
        if mixed.any():
            problem = "is negative while others in the column are positive, so its sign is unclear"
            rows.refuse(mixed, name, problem, _remedy(rows, name, mixed))
        rows.notes.append(f"{name} is coded as a negative number; its size was used.")
    return np.asarray(numbers)


def _counts_from_zero(rows: Rows, actions: tuple[Any, ...]) -> bool:
    if actions != tuple(range(1, len(actions) + 1)):
        return False
    codes, texts = rows.distinct("choice")
    keys = np.array([value_key(text) for text in texts])
    zero, last = (keys == "0")[codes], (keys == str(len(actions)))[codes]
    if zero.any() and last.any():
        rows.refuse(
            zero,
            "choice",
            f"is ambiguous, as {len(actions)} occurs too ({rows.place(int(last.argmax()))}) and "
            f"the task has {len(actions)} options",
            "If 0 is a missed trial, give values={'choice': {'0': ''}}. Otherwise check the "
            "task's number of options, and that all files count from the same number.",
        )
    return bool(zero.any())


def _code(rows: Rows, name: str, column: Column, options: Mapping[Any, Any]) -> NDArray[Any]:
    if column.labels is not None:
        return _labels(rows, name, options.get(column.labels, column.labels))
    if column.count is not None:
        return whole_numbers(rows, name)
    return _amounts(rows, name, column)


def _require_real_zero(rows: Rows, task: Environment, codes: Mapping[str, NDArray[Any]]) -> None:
    """Refuse a choice of 0 that looks like a missed trial: common, but never with an outcome."""
    amounts = [k for k, c in task.columns.items() if c.role == "outcome" and not c.whole]
    paid = np.any([np.nan_to_num(codes[name]) != 0 for name in amounts if name in codes], axis=0)
    zero, others = codes["choice"] == 0, codes["choice"] > 0
    if paid.ndim and others.any() and not paid[zero].any():
        chance = (1 - paid[others].mean()) ** zero.sum()
        if zero.sum() >= 10 and chance < 1e-4:
            rows.refuse(
                zero,
                "choice",
                "never has an outcome, so it may mark a missed trial and not the first option",
                "Give values={'choice': {'0': ''}} if so, or else map every choice in values.",
            )


def code_columns(
    rows: Rows, task: Environment, recoded: Collection[str]
) -> dict[str, NDArray[Any]]:
    """`choice` and those of the task's columns that are present, as `trial_table` takes them.

    `recoded` names the columns whose values the user mapped. Such choices never count from 0.
    """
    actions = tuple(task.actions)
    from_zero = "choice" not in recoded and _counts_from_zero(rows, actions)
    options = {actions: range(len(actions))} if from_zero else {}
    if from_zero:
        rows.notes.append(
            f"Choices count from 0: 0 to {len(actions) - 1} were read as 1 to {len(actions)}."
        )
    codes = {"choice": _code(rows, "choice", Column("cue", labels=actions), options)}
    missed = codes["choice"] < 0
    for name, column in task.columns.items():
        if name not in rows.cells:
            continue
        if column.role == "hidden":
            try:
                if column.labels == actions and "choice" in recoded and name not in recoded:
                    raise DataError(f"values recodes choice but not {name}.")
                codes[name] = _code(rows, name, column, options)
            except DataError as error:
                rows.cells = rows.cells.rename(columns={name: name + SET_ASIDE})
                rows.notes.append(f"{name} is unused, and kept as {name}{SET_ASIDE}. {error}")
            continue
        if column.role == "outcome" and missed.any():
            _blank_outcomes(rows, name, missed)
        codes[name] = _code(rows, name, column, options)
        empty = codes[name] < 0 if column.whole else np.isnan(codes[name])
        if (bad := empty if name in task.context else empty & ~missed).any():
            text = rows.cells[name].iat[int(bad.argmax())]
            direction = "below" if column.role == "outcome" else "above"
            rows.refuse(
                bad,
                name,
                f"leaves {'a' if name in task.context else 'an answered'} trial without its {name}",
                f"Fill it in, give its value with values={{{name!r}: {{{text!r}: ...}}}}, or take "
                f"it from another row with fill={{{name!r}: {direction!r}}}.",
            )
    if from_zero:
        _require_real_zero(rows, task, codes)
    return codes


def _blank_outcomes(rows: Rows, name: str, missed: NDArray[Any]) -> None:
    text = rows.cells[name]
    recorded = ~is_among(text[missed], (*NO_VALUE, "0", "0.0", "false"))
    if recorded.any():
        first = int(np.flatnonzero(missed)[recorded.argmax()])
        rows.notes.append(
            f"{name} was ignored on {recorded.sum():,} of the trials without a choice, first at "
            f"{rows.place(first)}."
        )
    rows.cells[name] = text.mask(missed, "")


def check_options(
    rows: Rows, task: Environment, choice: NDArray[Any], people: int, allowed: bool
) -> None:
    """Refuse or, in a small dataset, note options that nobody chose."""
    counts = np.bincount(choice[choice >= 0], minlength=len(task.actions))
    source = listing((origin.name for origin in rows.origins), 3)
    if not counts.any():
        raise DataError(
            f"No trial in {source} has a choice in the column {rows.header('choice')!r}. Name the "
            "right column with columns={'choice': ...}."
        )
    if counts.all():
        return
    unchosen = listing(label for label, n in zip(task.actions, counts, strict=True) if not n)
    finding = (
        f"Nobody chose option {unchosen} of the task's {len(counts)} in {counts.sum():,} answered "
        "trials"
    )
    sizeable = people >= _SIZEABLE_PEOPLE and counts.sum() >= _SIZEABLE_ANSWERS * len(counts)
    if sizeable and not allowed:
        raise DataError(
            f"{finding} ({source}, column {rows.header('choice')!r}). Give the task the number "
            "of options that people had, or pass allow_unchosen=True if it is right."
        )
    rows.notes.append(f"{finding}. Check the number of options, and how choices are coded.")
