"""A table with a row a person, turned into one with a row a trial."""

import re
from collections.abc import Collection

import attrs
import numpy as np
import pyarrow as pa

from simkit.errors import DataError, listing
from simkit.reading.grid import WIDE_HEADER, Sheet
from simkit.reading.sources import template_pattern
from simkit.reading.text import name_key, value_key


def lengthen(sheet: Sheet, template: str, choice: str, expected: Collection[str]) -> Sheet:
    """Gather the columns that fit a template such as `{column}_{trial}`.

    The trials are those that have a `choice` column. Numbered columns that are neither `expected`
    nor present for just those trials, such as a questionnaire's items, stay as they are.
    """
    pattern = re.compile(template_pattern(template, "wide"), re.IGNORECASE)
    if not {"column", "trial"} <= set(pattern.groupindex):
        raise DataError("wide needs {column} and {trial}, as in '{column}_{trial}'.")
    fields = [field for field in pattern.groupindex if field != "column"]
    headers, people = sheet.table.column_names, len(sheet.table)
    stems: dict[str, dict[tuple[str, ...], re.Match[str]]] = {}
    for header in headers:
        if match := pattern.fullmatch(re.sub(r" \[\d+\]$", "", header)):
            trial = tuple(
                str(int(match[f])) if f == "trial" else value_key(match[f]) for f in fields
            )
            own = stems.setdefault(name_key(match["column"]), {})
            if trial in own or match.string != header:
                raise DataError(f"{sheet.name} has {match.string!r} twice. Rename or remove one.")
            own[trial] = match
    if not (trials := stems.get(name_key(choice))):
        raise DataError(
            f"{sheet.name} has no columns for {choice!r} that fit wide={template!r}. Its columns: "
            f"{listing(headers, 12)}. Correct the template, or give columns={{'choice': ...}}."
        )
    person, position = np.divmod(np.arange(people * len(trials)), len(trials))

    def for_each_trial(texts: list[str]) -> pa.Array:
        return pa.array(texts, pa.large_string()).take(position)

    blank = pa.array([""] * people, pa.large_string())
    gathered, used = {}, set[str]()
    for key, own in stems.items():
        if key in expected and (extra := [own[t].string for t in own if t not in trials]):
            raise DataError(f"{sheet.name} has {extra[0]!r}, but no {choice} for it. Add that.")
        if key in expected or own.keys() == trials.keys():
            parts = [
                sheet.table[own[t].string].combine_chunks() if t in own else blank for t in trials
            ]
            name = next(iter(own.values()))["column"]
            gathered[name] = pa.concat_arrays(parts).take(position * people + person)
            used.update(match.string for match in own.values())
    made = {field: for_each_trial([t[i] for t in trials]) for i, field in enumerate(fields)}
    made[WIDE_HEADER] = for_each_trial(
        [
            f"{m.string[: m.start('column')]}{{}}{m.string[m.end('column') :]}"
            for m in trials.values()
        ]
    )
    kept = {header: sheet.table[header].take(person) for header in headers if header not in used}
    if clash := sorted(kept.keys() & {*gathered, *made}):
        raise DataError(f"{sheet.name} has {clash[0]!r} both once and for each trial. Rename one.")
    table = pa.table(kept | made | gathered)
    return attrs.evolve(
        sheet, table=table, numbers=sheet.numbers[person], repeated=frozenset(gathered)
    )
