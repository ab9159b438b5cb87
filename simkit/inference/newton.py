"""The quadratic picture of the marginal posterior: steps, standard errors and their noise."""

from typing import Any

import attrs
import numpy as np
from scipy import linalg, optimize

from simkit.inference.gaussian import Array, GaussianLevel


def floored(observed: Array, prior: Array) -> tuple[Array, Array, bool]:
    """The precision and covariance, with negative information taken as none.

    The last value says whether the sum was positive definite without that floor.
    """
    root = np.linalg.cholesky(prior)
    whiten = np.linalg.inv(root)
    ratios, axes = np.linalg.eigh(whiten @ observed @ whiten.T)
    size = 1 + np.maximum(ratios, 0)
    wide, narrow = root @ axes, whiten.T @ axes
    return (wide * size) @ wide.T, (narrow / size) @ narrow.T, bool(ratios[0] > -1)


@attrs.frozen(eq=False)
class Quadratic:
    """The log posterior of `theta` near one point.

    Attributes:
        scores: Each person's gradient of the log marginal likelihood.
        gradient: Their sum, plus the prior's.
        observed: The information in the choices alone.
        precision: That information, floored at 0, plus the prior's precision.
        covariance: The inverse of `precision`.
        definite: Whether the posterior curved downwards in every direction without the floor.
    """

    scores: Array
    gradient: Array
    observed: Array
    precision: Array
    covariance: Array
    definite: bool

    @classmethod
    def at(cls, level: GaussianLevel, theta: Array, scores: Array, observed: Array) -> "Quadratic":
        """From each person's local score and information."""
        scores, observed = level.per_person(scores), level.total(observed)
        pull, prior = level.prior(theta)
        return cls(scores, scores.sum(axis=0) + pull, observed, *floored(observed, prior))

    @property
    def decrement(self) -> float:
        """The squared distance to the maximum, in standard errors."""
        return float(self.gradient @ self.covariance @ self.gradient)

    def step(self, metric: Array, radius: float) -> Array:
        """The Newton step, damped until its length under `metric` is at most `radius`."""
        curvatures, axes = linalg.eigh(self.precision, metric)
        along = axes.T @ self.gradient

        def excess(damping: float) -> Any:
            return np.linalg.norm(along / (curvatures + damping)) - radius

        most = 2 * np.linalg.norm(along) / radius
        damping = 0 if excess(0) <= 0 else optimize.brentq(excess, 0, most)
        return np.asarray(axes @ (along / (curvatures + damping)))

    def sandwich(self, terms: int) -> Array:
        """The covariance that holds even if people are not distributed as the model says."""
        people = len(self.scores)
        spread = (self.scores - self.scores.mean(axis=0)) @ self.covariance
        return np.asarray(spread.T @ spread * people / max(people - terms, 1))
