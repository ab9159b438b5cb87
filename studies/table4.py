"""The mixed model of percent positive choices in Table 4 of Hopkins et al. (2021).

The paper does not state its coding. This one fits the signs and sizes of its coefficients: BFNE
is the raw score, "self" and "dislike" are the reference levels, and each person has a random
intercept. `bfne` is then the slope when the self is disliked. The paper gives one row for the
three-way interaction, which is taken as the one for "like".
"""

import warnings

import pandas as pd

from simkit.dataset import Dataset
from simkit.errors import DataError, listing

FORMULA = "percent ~ bfne * other * (like + neutral)"
PUBLISHED = pd.DataFrame.from_dict(
    {
        "bfne": (-0.74, 100, -0.73, 100),
        "other": (-13.28, 100, -13.52, 100),
        "like": (21.55, 100, 24.20, 100),
        "neutral": (19.36, 100, 15.97, 94),
        "bfne:other": (0.32, 100, 0.28, 100),
        "bfne:like": (0.74, 100, 0.70, 100),
        "bfne:neutral": (0.19, 34, 0.26, 61),
        "bfne:other:like": (-0.30, 100, -0.23, 89),
    },
    orient="index",
    columns=["valence", "valence_significant", "belief", "belief_significant"],
).rename_axis("term")


def block_table(data: Dataset) -> pd.DataFrame:
    """A row for each person, referent and persona: the percent positive, and the predictors."""
    needed = {"referent": data.trials, "persona": data.trials, "bfne": data.subjects}
    if absent := [name for name, table in needed.items() if name not in table]:
        raise DataError(f"The mixed model needs the columns {listing(absent)}.")
    trials = data.trials.dropna(subset="choice")
    keys = [trials[name] for name in ("subject", "referent", "persona")]
    percent = 100 * (trials["choice"] == "positive").groupby(keys, observed=True).mean()
    blocks = percent.rename("percent").reset_index().astype({"subject": str})
    return blocks.assign(
        bfne=blocks["subject"].map(data.subjects["bfne"]),
        other=(blocks["referent"] == "other").astype(float),
        like=(blocks["persona"] == "like").astype(float),
        neutral=(blocks["persona"] == "neutral").astype(float),
    ).dropna()


def mixed_model(data: Dataset) -> pd.DataFrame:
    """The `estimate`, `se` and `p` of each of the table's terms."""
    from statsmodels.formula.api import mixedlm
    from statsmodels.tools.sm_exceptions import ConvergenceWarning

    blocks = block_table(data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # said even when a retry converges
        fitted = mixedlm(FORMULA, blocks, groups=blocks["subject"]).fit()
    if not fitted.converged:
        raise DataError("The mixed model did not converge on these data.")
    table = pd.DataFrame({"estimate": fitted.params, "se": fitted.bse, "p": fitted.pvalues})
    return table.loc[PUBLISHED.index]
