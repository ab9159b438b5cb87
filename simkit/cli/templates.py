"""Commented study files, written from the study classes so that they list every key."""

import inspect
import textwrap
from collections.abc import Collection, Mapping
from typing import Any

import attrs
import docstring_parser

from simkit.errors import SimkitError, unknown
from simkit.storage import hints
from simkit.storage.describing import describe
from simkit.storage.names import registry
from simkit.storage.toml import assignment
from simkit.studies.files import bundled

_TASK = """\
[task]
# A name from `simkit list`, or "file.py:Name". `simkit list drifting-bandit` shows its knobs.
name = "drifting-bandit"
blocks = 4
block_trials = 50
"""
_PEOPLE = """\
[people]
# To start from a pilot, put saved = "pilot/fit.simkit" in place of model, typical, sds and
# recruitment. For a population from `simkit list`, put preset = "NAME".
model = { name = "bandit4arm_lapse_decay", formula = "~ group" }
# Typical values in natural units. These are examples; parameters left out take their defaults.
typical = { reward_rate = 0.2, punishment_rate = 0.7 }
# Link-scale SDs: one for every parameter, or a table of them.
sds = 0.5
# The ratio of the groups, with the reference first.
recruitment.groups.group = { control = 1, symptomatic = 1 }
# Give each effect as d (in SDs), estimate (on the link scale) or natural.
effects.punishment_rate.group = { d = 0.8 }
"""
_RIVALS = """\
# A table for each candidate: a preset, a saved fit, or a model with its numbers.
[people.with_decay]
model = "bandit4arm_lapse_decay"
typical = { decay = 0.4 }
sds = 0.5

[people.without_decay]
model = "bandit4arm_lapse"
typical = { lapse = 0.1 }
sds = 0.5
"""
_TABLES = {"task": _TASK, "people": _PEOPLE}
# Values for the keys that have no default, and a number of replicates that gives a quick look.
_STARTS = {"test": ["punishment_rate", "group"], "n": [60, 120], "replicates": 20}
_OWN_TABLES = {"model-recovery": {"people": _RIVALS}}
_OWN_STARTS: dict[str, dict[str, Any]] = {
    "design": {"n": 120, "vary": {"task.blocks": [2, 8]}},
    "sweep": {"n": 1000, "vary": {"task.drift_speed": [0, 1, 4]}},
}


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent="# ")


def commented(cls: type, starts: Mapping[str, Any], without: Collection[str] = ()) -> str:
    """Each field's documentation and its default, as comments. Those in `starts` are set."""
    parsed = docstring_parser.parse(inspect.getdoc(cls) or "")
    about = {entry.arg_name: entry.description or "" for entry in parsed.params}
    blocks = []
    for key, (field, hint) in hints.settable(cls).items():
        if key in without:
            continue
        factory = getattr(field.default, "factory", None)
        default = factory() if factory else field.default
        if key in starts:
            line = assignment(key, starts[key])
        elif default is attrs.NOTHING:
            line = f"# {key} = ...  (required)"
        else:
            line = (
                f"# {key} = ..."
                if default is None
                else f"# {assignment(key, describe(default, hint))}"
            )
        blocks.append("\n".join([*_comment(about.get(key, "")), line]))
    return "\n\n".join(blocks) + "\n"


def template(kind: str) -> str:
    """A study file of one kind that runs as it is, or a copy of a bundled study."""
    kinds = registry("study")
    if kind in bundled() and kind not in kinds:
        return bundled()[kind].read_text("utf-8")
    if kind not in kinds:
        raise SimkitError(unknown("kind of study", kind, [*kinds, *bundled()]))
    study, tables = kinds[kind], _TABLES | _OWN_TABLES.get(kind, {})
    starts = _STARTS | _OWN_STARTS.get(kind, {})
    if kind in bundled():  # a published analysis, whose defaults are the paper's
        starts, tables = {}, {}
    tables = {key: text for key, text in tables.items() if key in hints.settable(study)}
    heading = [
        *_comment((inspect.getdoc(study) or "").partition("\n")[0]),
        "# Keys that are commented out show their defaults. Keep them above the first [table].",
        f'study = "{kind}"\n',
        "# Fixes the result. Without it, each run takes a fresh one and reports it.\nseed = 1\n",
    ]
    return "\n".join([*heading, commented(study, starts, tables), *tables.values()])
