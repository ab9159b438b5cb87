"""What a dataset holds, and who in it looks like chance, judged without any model."""

import textwrap
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from simkit.dataset import Dataset, label_codes
from simkit.errors import SimkitError, listing

_LEVEL = 0.05
_ONE_OPTION = 0.95


@attrs.frozen(eq=False, repr=False)
class Inspection:
    """A summary of a dataset. Print it.

    Attributes:
        data: The dataset.
        people: A row a person. `trials` and `missed` are counts. `top_share` is the share of
            answers that went to their favourite option, and `stay` the share that repeated the
            previous one. `outcome_z` is above 0 if they repeat more after better outcomes. `p`
            tests both against choosing at random, and `like_chance` is p > 0.05.
    """

    data: Dataset
    people: pd.DataFrame

    @property
    def like_chance(self) -> list[str]:
        """The people whose choices cannot be told from random ones."""
        return list(self.people.index[self.people["like_chance"]])

    def __repr__(self) -> str:
        data, people = self.data, self.people
        counts, missed = people["trials"], people["missed"]
        each = f"{counts.min():,}" + (f" to {counts.max():,}" if counts.nunique() > 1 else "")
        worst = f"; most by {missed.idxmax()} ({missed.max():,})" if missed.any() else ""
        task_columns = [name for name in ("choice", *data.task.columns) if name in data.trials]
        others = data.trials.columns.drop(["subject", "trial", "net", *task_columns])
        fixed = list(people.index[people["top_share"] >= _ONE_OPTION])
        sections = {
            type(data.task).__name__: [
                f"People: {len(people):,}",
                f"Trials: {counts.sum():,} ({each} a person)",
                f"Missed trials: {missed.sum():,} ({missed.sum() / counts.sum():.1%}){worst}",
            ],
            "Columns": [
                *(f"{name}: {_describe(data.trials[name])}" for name in task_columns),
                *([f"Also kept: {listing(others)}"] if len(others) else []),
            ],
            "Covariates": [f"{name}: {_describe(v)}" for name, v in data.subjects.items()],
            "How it was read": list(data.notes),
            "Behaviour": [
                f"Like chance: {_some(self.like_chance, len(people))}",
                f"One option on {_ONE_OPTION:.0%} of trials or more: {_some(fixed, len(people))}",
                "Like chance means that neither how often a person repeats a choice, nor how that "
                f"follows its outcome, differs from choosing at random (p > {_LEVEL}). With few "
                "trials, real learners can look like chance too. Nobody was left out for it.",
            ],
        }
        return "\n\n".join(
            "\n".join([title, *map(_indented, lines)]) for title, lines in sections.items() if lines
        )


def _indented(line: str) -> str:
    return textwrap.fill(
        line,
        100,
        initial_indent="  ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _some(ids: list[str], total: int) -> str:
    return f"{len(ids):,} of {total:,} ({listing(ids, len(ids))})" if ids else "nobody"


def _describe(values: pd.Series) -> str:
    counts = values.value_counts(sort=False).sort_index()
    numeric = pd.api.types.is_numeric_dtype(values)
    if numeric and len(counts) > 8:
        parts = [f"{values.min():g} to {values.max():g}, mean {values.mean():.3g}"]
    else:
        parts = [f"{format(v, 'g' if numeric else '')} ({n:,})" for v, n in counts.items()]
    absent = [f"{values.isna().sum():,} missing"] if values.hasnans else []
    return "; ".join(filter(None, [listing(parts, 8), *absent]))


def _ratio(top: NDArray[Any], bottom: NDArray[Any], otherwise: float) -> NDArray[Any]:
    return np.asarray(
        np.divide(top, bottom, out=np.full(len(top), float(otherwise)), where=bottom > 0)
    )


def inspect_data(data: Dataset) -> Inspection:
    """Count people, trials and missed trials, and find who looks like chance.

    Someone who chooses at random repeats their previous choice with probability 1 / options,
    whatever its outcome was. Two tests look for a departure from that, within each context: an
    exact binomial test of the repeats, and a score test of their relation to the previous `net`
    outcome. `p` is twice the smaller p value.
    """
    if not isinstance(data, Dataset):
        raise SimkitError(f"Expected a Dataset from read_trials, not {type(data).__name__}.")
    table, n, options = data.trials, len(data.subjects), len(data.task.actions)
    everyone = label_codes(table["subject"], data.subjects.index)
    choice = label_codes(table["choice"], data.task.actions)
    keys = [pd.factorize(table[name])[0] for name in data.task.context if name in table]
    order = np.lexsort([table["trial"].to_numpy(), *keys, everyone])
    order = order[choice[order] >= 0]
    follows = np.all([np.diff(key[order]) == 0 for key in (everyone, *keys)], axis=0)
    before, after = order[:-1][follows], order[1:][follows]
    person, stays, chance = everyone[after], choice[before] == choice[after], 1 / options
    pairs, repeats = np.bincount(person, minlength=n), np.bincount(person[stays], minlength=n)

    previous = table["net"].to_numpy(dtype=float)[before]
    # Rounding keeps an outcome that never varies from leaving a residue that looks like variation.
    surprise = (previous - _ratio(np.bincount(person, previous, n), pairs, 0)[person]).round(9)
    spread = np.sqrt(chance * (1 - chance) * np.bincount(person, surprise**2, n))
    outcome_z = _ratio(np.bincount(person, stays * surprise, n), spread, 0)
    repeating = stats.binom(pairs, chance)
    tails = [repeating.cdf(repeats), repeating.sf(repeats - 1), stats.norm.sf(np.abs(outcome_z))]
    p = np.minimum(1, 4 * np.min(tails, axis=0))

    trials = np.bincount(everyone, minlength=n)
    cells = np.bincount(everyone[order] * options + choice[order], minlength=n * options)
    chosen = cells.reshape(n, options)
    people = {
        "trials": trials,
        "missed": trials - chosen.sum(axis=1),
        "top_share": _ratio(chosen.max(axis=1), chosen.sum(axis=1), np.nan),
        "stay": _ratio(repeats, pairs, np.nan),
        "outcome_z": outcome_z,
        "p": p,
        "like_chance": p > _LEVEL,
    }
    return Inspection(data, pd.DataFrame(people, index=data.subjects.index))
