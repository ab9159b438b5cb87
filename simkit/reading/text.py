"""What the text of a cell or a header means: its name, its number, or nothing."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# "None" or "-" can be a real level of a text covariate, so only the first set empties text.
ABSENT = ("", "na", "n/a", "nan", "#n/a", "<na>", "null")
NO_VALUE = (*ABSENT, "none", "undefined", "[]", ".", "-", "–", "—")
TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}

_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_THOUSANDS_MARKS = " \u00a0\u202f'’"
_BLOCK = 100_000  # Cells parsed at once, which bounds the memory that copies take.
_OTHER_MARK = {".": ",", ",": "."}


def as_text(value: Any) -> str:
    """One value of a workbook, a DataFrame or an option, as a file would spell it."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return str(value).strip()


def value_key(value: Any) -> str:
    """What spellings of one value share: `Left` and `left`, or `1` and `1.0`."""
    text = as_text(value).casefold()
    if re.fullmatch(r"-?[0-9](?:\.[0-9]+)?e[+-][0-9]+", text):
        return as_text(float(text))
    return text.rstrip("0")[:-1] if re.fullmatch(r"-?[0-9]+[.,]0+", text) else text


def name_key(name: str) -> str:
    """What spellings of one header share. A repeated header ends in its position, as `rt [3]`."""
    return re.sub(r" \[\d+\]$|[\W_]", "", name.casefold())


def tidy_name(name: str) -> str:
    """A header in lower case with underscores, as a formula can use it."""
    return re.sub(r"\W+", "_", name.lower()).strip("_") or name


def natural_order(texts: Iterable[str]) -> list[str]:
    """Sorted with runs of digits as numbers, so that `s2` precedes `s10`."""

    def key(text: str) -> tuple[list[Any], str]:
        parts = re.split(r"([0-9]+)", text)
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], text

    return sorted(texts, key=key)


def is_among(texts: pd.Series, words: Iterable[str]) -> NDArray[np.bool_]:
    """Which texts are one of some lower-case words, in any case."""
    return np.array(texts.str.lower().isin(list(words)), dtype=bool)


def _thousands(mark: str) -> str:
    return rf"[+-]?[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})+"


def _parse(texts: pd.Series, decimal: str) -> NDArray[np.float64]:
    numbers = np.empty(len(texts))
    for start in range(0, len(texts), _BLOCK):
        codes, distinct = pd.factorize(texts.iloc[start : start + _BLOCK])
        numbers[start : start + _BLOCK] = _parse_distinct(pd.Series(distinct), decimal)[codes]
    return numbers


def _parse_distinct(texts: pd.Series, decimal: str) -> NDArray[np.float64]:
    other = _OTHER_MARK[decimal]
    marks = other + _THOUSANDS_MARKS
    if texts.str.contains(f"[−,{marks}]").any():
        texts = texts.str.replace("−", "-", regex=False)
        grouped = texts.str.fullmatch(rf"{_thousands(marks)}(?:[{decimal}][0-9]*)?")
        texts = texts.mask(grouped, texts.str.replace(f"[{marks}]", "", regex=True))
        texts = texts.mask(texts.str.contains(other, regex=False), "")
        texts = texts.str.replace(",", ".", regex=False)
    if not (valid := texts.str.fullmatch(_NUMBER)).all():
        texts = texts.where(valid)
    numbers = texts.astype("float64[pyarrow]").to_numpy(dtype=float, na_value=np.nan)
    return np.asarray(np.where(np.isfinite(numbers), numbers, np.nan))


def parse_numbers(
    texts: pd.Series, decimal: str, stated: bool
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """A column's numbers, NaN for anything else, and which cells are ambiguous, as `1,234` is.

    Unless the user `stated` it, `decimal` is only the mark that is usual for the file's separator.
    The other mark is then taken when some cell, such as `0,5`, can mean nothing else.
    """
    usual, clear = _parse(texts, decimal), np.zeros(len(texts), dtype=bool)
    other = _OTHER_MARK[decimal]
    if stated or not (marked := texts.str.contains(other, regex=False).to_numpy(dtype=bool)).any():
        return usual, clear
    unusual = _parse(texts, other)
    only_usual = ~np.isnan(usual) & np.isnan(unusual)
    only_unusual = np.isnan(usual) & ~np.isnan(unusual)
    if only_usual.any() != only_unusual.any():
        return (usual if only_usual.any() else unusual), clear
    doubtful = marked & ~np.isnan(unusual)
    return np.where(doubtful, np.nan, usual), doubtful
