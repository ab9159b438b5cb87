"""The normal population behind a hierarchical fit, and its derivatives.

`theta` holds the standardised coefficients, each stratum's log SDs, then any correlations. A
person depends on it through their *local* parameters: their means, their log SDs and the
correlations.
"""

from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from simkit.covariates import Design
from simkit.inference.priors import Priors
from simkit.model import Model

Array = NDArray[Any]


class Normals(NamedTuple):
    """The population at one `theta`. `means` has a row a person, and the rest a row a stratum."""

    means: Array
    sds: Array
    correlation: Array
    covariances: Array
    precisions: Array


@attrs.frozen(eq=False, slots=False)
class GaussianLevel:
    """The population level of a model, for people with a standardised design."""

    model: Model
    design: Design
    priors: Priors

    @property
    def width(self) -> int:
        """The number of free parameters."""
        return len(self.model.free)

    @property
    def strata(self) -> int:
        """The number of sets of SDs."""
        return len(self.design.coding.levels[self.model.sd_by]) if self.model.sd_by else 1

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The two parameters of each estimated correlation."""
        first, second = np.triu_indices(self.width if self.model.correlated else 0, 1)
        return first, second

    def start(self, means: Array, sd: float) -> Array:
        """A `theta` with these means, one SD, and no effects or correlations."""
        coefficients = np.zeros(len(self.design.labels))
        coefficients[self.design.intercepts] = means
        log_sds = np.full(self.strata * self.width, np.log(sd))
        return np.concatenate([coefficients, log_sds, np.zeros(len(self.pairs[0]))])

    def parts(self, theta: Array) -> tuple[Array, Array, Array]:
        """The coefficients, the log SDs (strata by parameters) and the correlation matrix."""
        count = len(self.design.labels)
        coefficients, log_sds, rest = np.split(theta, [count, count + self.strata * self.width])
        correlation = np.eye(self.width)
        correlation[self.pairs] = correlation[self.pairs[::-1]] = rest
        return coefficients, log_sds.reshape(self.strata, self.width), correlation

    def inside(self, theta: Array, step: Array) -> Array:
        """The step, shortened until it leaves the correlations comfortably possible."""
        while np.linalg.eigvalsh(self.parts(theta + 1.25 * step)[2])[0] <= 0:
            step = step / 2
        return step

    def normals(self, theta: Array) -> Normals:
        """Each person's normal distribution."""
        coefficients, log_sds, correlation = self.parts(theta)
        sds = np.exp(log_sds)
        covariances = sds[:, :, None] * correlation * sds[:, None, :]
        means = self.design.means(coefficients)
        return Normals(means, sds, correlation, covariances, np.linalg.inv(covariances))

    def densities(self, at: Normals, people: Array, draws: Array) -> tuple[Array, Array]:
        """The log density of draws (people by parameters by draws), and its local gradient."""
        stratum, (first, second) = self.design.strata[people], self.pairs
        precision = at.precisions[stratum].astype(draws.dtype)
        gap = draws - at.means[people, :, None].astype(draws.dtype)
        scores = np.empty((len(people), 2 * self.width + len(first), draws.shape[2]), draws.dtype)
        pull = np.matmul(precision, gap, out=scores[:, : self.width])
        squares = np.multiply(pull, gap, out=scores[:, self.width : 2 * self.width])
        constant = np.linalg.slogdet(2 * np.pi * at.covariances)[1][stratum]
        log_density = -0.5 * (squares.sum(axis=1) + constant[:, None].astype(draws.dtype))
        squares -= 1
        if len(first):
            sds = (at.sds[:, first] * at.sds[:, second])[stratum, :, None].astype(draws.dtype)
            cross = pull[:, first] * pull[:, second] - precision[:, first, second, None]
            scores[:, 2 * self.width :] = sds * cross
        return log_density, scores

    def _spread_terms(self, at: Normals, stratum: int) -> tuple[Array, Array]:
        """The first and second derivatives of a covariance by its log SDs and correlations."""
        width, (first, second), sds = self.width, self.pairs, at.sds[stratum]
        touches = np.eye(width)[:, :, None] + np.eye(width)[:, None, :]
        by_pair, index = np.zeros((len(first), width, width)), np.arange(len(first))
        by_pair[index, first, second] = by_pair[index, second, first] = sds[first] * sds[second]
        slope = np.concatenate([touches * at.covariances[stratum], by_pair])
        bend = np.zeros((len(slope), *slope.shape))
        bend[:width] = touches[:, None] * slope
        bend[width:, :width] = bend[:width, width:].swapaxes(0, 1)
        return slope, bend

    def informations(self, at: Normals, mean: Array, square: Array) -> tuple[Array, Array]:
        """Each person's local information: from their choices, and were their parameters known.

        The first is Louis's identity, from the posterior mean and mean square of their scores.
        """
        width = self.width
        observed = mean[:, :, None] * mean[:, None, :] - square
        complete = np.zeros_like(observed)
        for stratum, precision in enumerate(at.precisions):
            here = self.design.strata == stratum
            slope, bend = self._spread_terms(at, stratum)
            scaled = precision @ slope
            fisher = 0.5 * np.einsum("cij,dji->cd", scaled, scaled)
            kernel = slope[:, None] @ scaled[None] - 0.5 * bend
            surprise = square[here, :width, :width] - precision
            cross = np.einsum("cij,nj->nic", scaled, mean[here, :width])
            complete[here, :width, :width] = precision
            complete[here, width:, width:] = fisher
            observed[here, :width, width:] += cross
            observed[here, width:, :width] += cross.swapaxes(1, 2)
            observed[here, width:, width:] += np.tensordot(surprise, kernel, ([1, 2], [2, 3]))
        return observed + complete, complete

    @cached_property
    def _chain(self) -> tuple[Array, Array]:
        """For each entry of `theta`: its local parameter, and each person's multiplier."""
        width, pairs, design = self.width, len(self.pairs[0]), self.design
        spreads = np.tile(width + np.arange(width), self.strata)
        local = np.concatenate([design.owner, spreads, 2 * width + np.arange(pairs)])
        member = np.repeat(design.strata[:, None] == np.arange(self.strata), width, axis=1)
        return local, np.hstack([design.matrix, member, np.ones((len(member), pairs))])

    def per_person(self, local: Array) -> Array:
        """Local gradients as gradients by `theta`, a row a person."""
        index, multiplier = self._chain
        return np.asarray(multiplier * local[:, index])

    def total(self, local: Array) -> Array:
        """The sum of local matrices, as a matrix over `theta`."""
        index, multiplier = self._chain
        rows = np.empty((len(index), len(index)))
        for entry in np.unique(index):
            own = index == entry
            rows[own] = multiplier[:, own].T @ (multiplier * local[:, entry, index])
        return (rows + rows.T) / 2

    def local_step(self, step: Array) -> Array:
        """A change in `theta` as each person's change in local parameters."""
        index, multiplier = self._chain
        return np.asarray((multiplier * step) @ (index[:, None] == np.unique(index)))

    def prior(self, theta: Array) -> tuple[Array, Array]:
        """The gradient of the log prior, and its precision."""
        coefficients, log_sds, correlation = self.parts(theta)
        centres, sds = self.priors.of_coefficients(self.model, self.design)
        slope, curvature = self.priors.of_log_sds(log_sds.ravel())
        (a, b), inverse = self.pairs, np.linalg.inv(correlation)
        strength = 2 * (self.priors.correlation - 1)
        # Heavy-tailed priors go flat far out; a least curvature keeps the precision invertible.
        diagonal = np.concatenate([sds**-2, np.maximum(curvature, 0.25), np.zeros(len(a))])
        precision, last = np.diag(diagonal), len(theta) - len(a)
        precision[last:, last:] = strength * (
            inverse[np.ix_(a, a)] * inverse[np.ix_(b, b)]
            + inverse[np.ix_(a, b)] * inverse[np.ix_(b, a)]
        )
        gradient = [(centres - coefficients) / sds**2, slope, strength * inverse[a, b]]
        return np.concatenate(gradient), precision
