"""Priors on a population, all on the link scale."""

from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from simkit.covariates import Design
from simkit.model import Model

_positive = attrs.validators.gt(0)


@attrs.frozen(kw_only=True)
class Priors:
    """Priors on a population. The defaults are weak, and steady a fit of 30 people.

    Attributes:
        mean: The SD of the normal prior on a parameter's mean over the sample. It is centred on
            the middle of the fitting range, or on the default if that range is infinite.
        group: The SD of the normal prior on a difference between groups or trial-level levels.
        slope: The same, for one SD of a continuous covariate.
        sd_family: The family of the prior on population SDs.
        sd_scale: Its scale: the median, if log-normal.
        sd_spread: The SD of the log, if log-normal.
        correlation: The shape of the LKJ prior on correlations, if they are estimated.
    """

    mean: float = attrs.field(default=1.5, validator=_positive)
    group: float = attrs.field(default=1.0, validator=_positive)
    slope: float = attrs.field(default=0.5, validator=_positive)
    sd_family: Literal["log-normal", "half-normal", "half-cauchy"] = attrs.field(
        default="log-normal",
        validator=attrs.validators.in_(("log-normal", "half-normal", "half-cauchy")),
    )
    sd_scale: float = attrs.field(default=0.5, validator=_positive)
    sd_spread: float = attrs.field(default=0.7, validator=_positive)
    correlation: float = attrs.field(default=4.0, validator=attrs.validators.gt(1))

    def of_means(self, model: Model) -> tuple[NDArray[Any], NDArray[Any]]:
        """The prior centre and SD of each free parameter's mean."""
        centres = [0 if p.scale.bounded else p.scale.linked(p.default) for p in model.free.values()]
        sds = [self.group if model.is_difference(name) else self.mean for name in model.free]
        return np.nan_to_num(centres, neginf=0).astype(float), np.array(sds)

    def of_coefficients(self, model: Model, design: Design) -> tuple[NDArray[Any], NDArray[Any]]:
        """The prior centre and SD of each standardised coefficient."""
        continuous = [
            any(part in design.coding.spreads for part in term.split(":"))
            for _, term in design.labels
        ]
        centres, sds = np.zeros(len(continuous)), np.where(continuous, self.slope, self.group)
        sds = sds.astype(float)
        centres[design.intercepts], sds[design.intercepts] = self.of_means(model)
        return centres, sds

    def of_log_sds(self, log_sd: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The slope and the negated curvature of the log prior density of log SDs."""
        excess = log_sd - np.log(self.sd_scale)
        if self.sd_family == "log-normal":
            return -excess / self.sd_spread**2, np.full_like(log_sd, self.sd_spread**-2)
        ratio = np.exp(2 * excess)
        if self.sd_family == "half-normal":
            return 1 - ratio, 2 * ratio
        return (1 - ratio) / (1 + ratio), 4 * ratio / (1 + ratio) ** 2
