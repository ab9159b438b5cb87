"""The tables of the analysis of Hopkins et al. (2021), and the figures that it reports."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from simkit.dataset import Dataset
from simkit.inference.result import Fit
from simkit.measures import trial_values
from simkit.studies import table4

CHOSEN = {"valence": "valence_asymmetric", "belief": "belief_self_other_shared_memory"}
# The paper's 7-parameter row is a model with initial values that it does not otherwise define.
LOO = {
    "valence_general": -9966,
    "valence": -10026,
    "valence_asymmetric": -9862,
    "valence_self_other": -9858,
    "belief": math.nan,
    "belief_self_other": math.nan,
    "belief_self_other_shared_memory": -9768,
    "belief_self_other_initial": -9762,
}
SLOPES = {
    "valence": {
        "self_positive_rate": 0.01,
        "self_negative_rate": 0.11,
        "other_rate": -0.05,
        "temperature": -0.07,
        "initial_bias": -0.09,
        "positivity_bias": -0.09,
    },
    "belief": {
        "self_positive_trait": -0.47,
        "self_negative_trait": -0.24,
        "other_positive_trait": -0.02,
        "other_negative_trait": 0.07,
        "memory_decay": -0.22,
        "temperature": -0.09,
        "positive_initial": -0.39,
        "negative_initial": -0.97,
    },
}
SPEARMAN = {"per person": -0.49, "hierarchical": -0.85}
Pair = Mapping[str, Fit]


def slopes(fits: Pair) -> pd.DataFrame:
    """Each parameter's slope on BFNE. The published ones have no stated scale."""
    tables = []
    for family, fit in fits.items():
        own = fit.effects[fit.effects["term"] == "bfne"].drop(columns="term")
        tables.append(own.assign(family=family, published=own["parameter"].map(SLOPES[family])))
    return pd.concat(tables).set_index("family").reset_index()


def people(fits: Pair, separate: Pair) -> pd.DataFrame:
    """A row a person: their evidence for the associative model, and the two key parameters."""
    valence, belief = fits["valence"], fits["belief"]
    maxima = {family: fit.quality["log_lik"] for family, fit in separate.items()}
    table = {
        "bfne": valence.data.subjects["bfne"],
        "evidence_difference": valence.quality["log_evidence"] - belief.quality["log_evidence"],
        "ml_difference": maxima["valence"] - maxima["belief"],
        "self_negative_rate": valence.subjects["self_negative_rate"],
        "self_positive_trait": belief.subjects["self_positive_trait"],
    }
    return pd.DataFrame(table).reset_index()


def correlations(fits: Pair, separate: Pair) -> pd.DataFrame:
    """Self-negative rate against self-positive trait. Shrinking both along BFNE inflates it."""
    rows = []
    for (estimates, theirs), pair in zip(SPEARMAN.items(), (separate, fits), strict=True):
        rate = pair["valence"].subjects["self_negative_rate"]
        found = stats.spearmanr(rate, pair["belief"].subjects["self_positive_trait"])
        rows.append((estimates, found.statistic, found.pvalue, theirs))
    return pd.DataFrame(rows, columns=["estimates", "spearman", "p", "published"])


def cumulative_choices(data: Dataset, median: float) -> pd.DataFrame:
    """The mean count of positive words so far in a block, for people below and above a BFNE."""
    trials = data.trials.assign(positive=trial_values(data, "percent_positive").fillna(0) / 100)
    blocks = trials.sort_values("trial", kind="stable").groupby(["subject", "block"], observed=True)
    high = trials["subject"].astype(str).map(data.subjects["bfne"]) > median
    trials = trials.assign(
        positive=blocks["positive"].cumsum(),
        trial=blocks.cumcount() + 1,
        bfne=np.where(high, "high BFNE", "low BFNE"),
    )
    keys = ["referent", "persona", "bfne", "trial"]
    own = trials.groupby([*keys, "subject"], observed=True)["positive"].mean()
    return own.groupby(keys, observed=True).agg(positive="mean", se="sem").reset_index()


def mixed_models(data: Dataset, samples: pd.DataFrame) -> pd.DataFrame:
    """Table 4: each term's mean over simulated samples and the share in which p < 0.05."""
    observed, rows = table4.mixed_model(data), []
    for (family, term), own in samples.groupby(["family", "term"], sort=False):
        share, count = (own["p"] < 0.05).mean(), len(own)
        rows.append(
            {
                "family": family,
                "term": term,
                "in_data": observed.loc[term, "estimate"],
                "estimate": own["estimate"].mean(),
                "mc_se": own["estimate"].sem(),
                "published": table4.PUBLISHED.loc[term, family],
                "significant": share,
                "significant_mc_se": math.sqrt(share * (1 - share) / count),
                "published_significant": table4.PUBLISHED.loc[term, f"{family}_significant"] / 100,
                "failed": int(own["p"].isna().sum()),
            }
        )
    return pd.DataFrame(rows)
