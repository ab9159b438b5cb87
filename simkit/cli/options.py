"""The options that say what the data are and how to read them."""

import dataclasses
import re
from pathlib import Path
from typing import Any

from cyclopts import Parameter

from simkit.errors import SimkitError

Repeated = list[str] | None


def split(pattern: str, texts: Repeated, example: str) -> list[tuple[str, ...]]:
    """The parts of each use of an option."""
    found = []
    for text in texts or ():
        if not (match := re.fullmatch(pattern, text)):
            raise SimkitError(f"Cannot read {text!r}. Write it as in: {example}")
        found.append(tuple(part.strip() for part in match.groups()))
    return found


@Parameter(name="*", group="Reading the data")
@dataclasses.dataclass(kw_only=True)
class Reading:
    """How to read trials. These are the arguments of `read_trials`.

    Attributes:
        task: A task's name, or FILE.py:NAME.
        knob: A setting of the task, as arms=3 or threat=true. Repeatable.
        subjects: A table with a row a person, and their covariates.
        select: Keeps the people for whom this holds, as "age >= 18 and site == 'b'".
        column: Our name, then your header, as choice=key_resp.keys. Repeatable.
        value: Replaces a value, as choice:left=1; choice:timeout= is a missed trial. Repeatable.
        where: Keeps rows, as screen=choice, phase!=practice or "block>=1". Repeatable.
        fill: Fills empty cells, as subject=above or reward=below. Repeatable.
        per_file: A constant for matching files, as "*Safe*:condition=safe". Repeatable.
        filename: Columns in each file's name, as "sub-{subject}_{condition}".
        wide: The headers of a table with a row a person, as "{column}_{trial}".
        sheet: The worksheet.
        encoding: The encoding of text that is not UTF-8.
        separator: What separates cells.
        decimal: The decimal mark.
        allow_unchosen: Accept data in which nobody chose one of the options.
        settings: A TOML file with task, model, priors, sampling, reading, method, seed, select.
        set: Sets any key of that file, as model.correlated=true. Repeatable.
    """

    task: str | None = None
    knob: Repeated = None
    subjects: Path | None = None
    select: str | None = None
    column: Repeated = None
    value: Repeated = None
    where: Repeated = None
    fill: Repeated = None
    per_file: Repeated = None
    filename: str | None = None
    wide: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    allow_unchosen: bool = False
    settings: Path | None = None
    set: Repeated = None

    def arguments(self) -> dict[str, Any]:
        """Those arguments of `read_trials` that were given, apart from `subjects`."""
        columns: dict[str, Any] = {}
        for name, header in split("(.+?)=(.*)", self.column, "--column choice=response"):
            columns.setdefault(name, []).append(header)
        found: dict[str, Any] = {
            "columns": {k: v[0] if len(v) == 1 else v for k, v in columns.items()},
            "values": _nested(split("(.+?):(.*)=(.*)", self.value, "--value choice:left=1")),
            "where": self._tests(),
            "fill": dict(split("(.+)=(.+)", self.fill, "--fill reward=below")),  # type: ignore[arg-type]
            "per_file": _nested(split("(.+):(.+?)=(.+)", self.per_file, "--per-file '*HC*:g=hc'")),
        }
        for name in ("filename", "wide", "sheet", "encoding", "separator", "decimal"):
            found[name] = getattr(self, name)
        found["allow_unchosen"] = self.allow_unchosen
        return {name: value for name, value in found.items() if value}

    def _tests(self) -> dict[str, Any]:
        tests: dict[str, dict[str, Any]] = {}
        example = "--where screen=choice, with =, !=, >= or <="
        for name, sign, value in split("([^=]+?)([!<>]?=)(?!=)(.*)", self.where, example):
            test = tests.setdefault(name, {})
            if sign in ("=", "!="):
                test.setdefault("not" if sign == "!=" else "is", []).append(value)
                continue
            try:
                test["min" if sign == ">=" else "max"] = float(value)
            except ValueError:
                raise SimkitError(f"--where {name}{sign} needs a number, not {value!r}.") from None
        if mixed := [name for name, test in tests.items() if "is" in test and len(test) > 1]:
            raise SimkitError(
                f"--where lists the values of {mixed[0]} to keep. Drop its other tests."
            )
        return {name: test.get("is", test) for name, test in tests.items()}


def _nested(triples: list[tuple[str, ...]]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for outer, inner, value in triples:
        if found.setdefault(outer, {}).setdefault(inner, value) != value:
            raise SimkitError(f"{outer}:{inner} is given two values. Keep one.")
    return found
