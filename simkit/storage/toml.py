"""Descriptions as TOML text, both ways."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomlkit

from simkit.errors import SimkitError
from simkit.storage import SUFFIX


def read_toml(path: Path) -> dict[str, Any]:
    """The tables of a TOML file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SimkitError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SimkitError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].strip() if place else ""
        shown = "".join(c if c.isprintable() else f"<{unicodedata.name(c, repr(c))}>" for c in line)
        raise SimkitError(
            f"{path} is not valid TOML: {error}.\n    {shown:.200}\n"
            "Text needs straight quotes, 'single' ones around a Windows path. Decimals take a "
            "point, and true and false are in lower case."
        ) from None


def assign(table: dict[str, Any], settings: Sequence[str], prefix: str = "") -> None:
    """Apply each "KEY=VALUE". KEY is a dotted TOML key. VALUE is TOML, or else plain text."""
    for setting in settings:
        key, equals, text = setting.partition("=")
        try:
            nested: Any = tomllib.loads(f"{prefix}{key} = 0")
        except tomllib.TOMLDecodeError:
            equals = ""
        if not equals:
            raise SimkitError(f"Expected KEY=VALUE, such as task.blocks=4, not {setting!r}.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text.strip()
        place = table
        while isinstance((entry := next(iter(nested.items())))[1], dict):
            name, nested = entry
            place[name] = _opened(name, place.get(name))
            place = place[name]
        place[entry[0]] = value


def _opened(name: str, value: Any) -> dict[str, Any]:
    """A value as the table that it is short for, so that one of its keys can be set."""
    if isinstance(value, str) and name == "people":
        return {"saved" if value.endswith(SUFFIX) else "preset": value}
    if isinstance(value, str):
        return {"name": value}
    return value if isinstance(value, dict) else {}


def _column(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return {"levels": column.cat.categories.tolist(), "values": column.tolist()}
    return column.tolist()


def _item(value: Any, inline: bool = False) -> Any:
    if isinstance(value, pd.DataFrame):
        value = {name: _column(column) for name, column in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_item(part, inline=True) for part in value]
    if not isinstance(value, Mapping):
        return False if value is None else float("nan") if value is pd.NA else value
    # Order can matter, and a [section] would have to follow the plain keys that it precedes.
    plain = [i for i, v in enumerate(value.values()) if not isinstance(v, Mapping | pd.DataFrame)]
    table = tomlkit.inline_table() if inline else tomlkit.table()
    for index, (key, part) in enumerate(value.items()):
        name = ".".join(map(str, key)) if isinstance(key, tuple) else str(key)
        table[name] = _item(part, inline or index < max(plain, default=0))
    return table


def to_toml(description: Mapping[str, Any]) -> str:
    """A description as TOML, in which `false` stands for None."""
    document = tomlkit.document()
    for key, value in description.items():
        document[key] = _item(value)
    return document.as_string()


def assignment(key: str, value: Any) -> str:
    """One key and its value, on one line."""
    return f"{key} = {tomlkit.item(_item(value, inline=True)).as_string()}"
