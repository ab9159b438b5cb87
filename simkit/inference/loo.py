"""Leave-one-person-out cross-validation by Pareto-smoothed importance sampling."""

import numpy as np
import pandas as pd
from scipy import special

from simkit.covariates import Design
from simkit.engine.likelihood import Likelihood
from simkit.inference.draws import diagnosed, pooled
from simkit.inference.gaussian import Array
from simkit.inference.integrated import integrated_log_lik
from simkit.inference.posterior import draws_of
from simkit.inference.result import Fit
from simkit.inference.sampling import optional
from simkit.seeds import stream

MOST_PARETO_K = 0.7
_POPULATIONS = 1000


def psis(log_lik: Array) -> dict[str, Array]:
    """Each unit's `elpd`, `pareto_k` and `effective_parameters`, from chains by draws by units."""
    arviz, values = optional("arviz"), pooled(log_lik).T
    shares = diagnosed(log_lik, "ess")["ess"] / values.shape[1]
    efficiency = float(np.clip(np.mean(shares), 0.05, 1))
    with np.errstate(all="ignore"):
        if arviz.__version__.startswith("0."):
            weights, k = arviz.psislw(-values, efficiency)
        else:  # this one negates the log-likelihood itself
            weights, k = optional("arviz_stats.base").array_stats.psislw(values, efficiency)
    elpd = special.logsumexp(weights + values, axis=1) - special.logsumexp(weights, axis=1)
    within = special.logsumexp(values, axis=1) - np.log(values.shape[1])
    return {"elpd": elpd, "pareto_k": np.asarray(k), "effective_parameters": within - elpd}


def loo(fit: Fit, *, conditional: bool = False) -> pd.DataFrame:
    """`psis` for each person of an MCMC fit.

    By default a person's parameters are integrated out, which scores the prediction of a new
    person. `conditional` keeps their drawn parameters, as hBayesDM does.
    """
    ids = fit.data.subjects.index
    if not fit.model.free:
        exact = {"elpd": fit.quality["log_lik"], "pareto_k": np.nan, "effective_parameters": 0.0}
        return pd.DataFrame(exact, ids)
    draws = draws_of(fit)
    if conditional:
        return pd.DataFrame(psis(draws.log_lik), ids)
    every = max(draws.diverging.size // _POPULATIONS, 1)
    coefficients, sds, correlation = (
        pooled(x[:, ::every]) for x in (draws.coefficients, draws.sds, draws.correlation)
    )
    log_lik = integrated_log_lik(
        Likelihood.of(fit.model, fit.data),
        Design.of(fit.model, fit.data.subjects),
        draws,
        (coefficients, sds, correlation),
        np.random.default_rng(stream(fit.seed or 0, 1)),
    )
    return pd.DataFrame(psis(log_lik.reshape(len(draws.sds), -1, len(ids))), ids)
