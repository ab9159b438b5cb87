"""Simulated rates and means, with their Monte Carlo errors."""

from typing import Any

import numpy as np
import pandas as pd


def rate_error(rate: Any, count: Any) -> Any:
    """The binomial standard error, never 0: a rate of 0 in 20 tries is not certain."""
    least = 1 / (np.asarray(count) + 2)
    share = np.clip(rate, least, 1 - least)
    return np.sqrt(share * (1 - share) / count)


def mean_error(values: Any) -> float:
    """The standard error of the mean of the values that are not NaN."""
    values = np.asarray(values, dtype=float)
    values = values[~np.isnan(values)]
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.nan


def rejection_rate(rows: pd.DataFrame) -> tuple[float, float]:
    """Rejections over all replicates, and its error. If every fit failed, there is no rate."""
    if (rows["status"] == "failed").all():
        return np.nan, np.nan
    rate = float(rows["significant"].mean())
    return rate, float(rate_error(rate, len(rows)))
