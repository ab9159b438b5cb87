"""Random-effects model selection: people may differ in which model they follow.

The variational scheme of Stephan et al. (2009), with the protection of Rigoux et al. (2014).
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from simkit.errors import SimkitError

_MOST_ROUNDS, _QUANTILES = 10_000, 20_000


def _exceedance(counts: NDArray[Any]) -> NDArray[Any]:
    """The chance that each share of a Dirichlet is the largest, as that of its gamma variable."""
    shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    chances = [
        special.gammainc(np.delete(counts, k)[:, None], special.gammaincinv(count, shares))
        .prod(axis=0)
        .mean()
        for k, count in enumerate(counts)
    ]
    return np.asarray(np.array(chances) / np.sum(chances))


def _log_beta(counts: NDArray[Any]) -> Any:
    return special.gammaln(counts).sum() - special.gammaln(counts.sum())


def random_effects(log_evidence: pd.DataFrame) -> pd.DataFrame:
    """A row a model, from log evidences with a row a person and a column a model.

    `frequency` is the expected share of people who follow it, and `exceedance` the probability
    that it is the commonest. `protected_exceedance` allows for `omnibus_risk`, the probability
    that all models are equally common.
    """
    evidence = log_evidence.to_numpy(dtype=float)
    if evidence.shape[1] < 2 or not len(evidence) or not np.isfinite(evidence).all():
        raise SimkitError("Give finite log evidences, a row a person, for two or more models.")
    counts = prior = np.ones(evidence.shape[1])
    for _ in range(_MOST_ROUNDS):
        members = special.softmax(evidence + special.digamma(counts), axis=1)
        counts, last = prior + members.sum(axis=0), counts
        if np.abs(counts - last).max() < 1e-8:
            break
    unequal = (members * evidence + special.entr(members)).sum()
    unequal += _log_beta(counts) - _log_beta(prior)
    equal = special.logsumexp(evidence - np.log(len(counts)), axis=1).sum()
    risk, exceedance = special.expit(equal - unequal), _exceedance(counts)
    table = {
        "frequency": counts / counts.sum(),
        "exceedance": exceedance,
        "protected_exceedance": (1 - risk) * exceedance + risk / len(counts),
        "omnibus_risk": risk,
    }
    return pd.DataFrame(table, log_evidence.columns)
