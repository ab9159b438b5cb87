"""The joint posterior of a population and its people, in coordinates that are easy to sample.

A person's coordinates measure their parameters from their approximate posterior *given* the
population. That is centred where their choices say much and non-centred where they say little, so
neither funnel appears. The approximation only shapes the coordinates: the density is exact.
"""

from typing import Any, NamedTuple

import attrs
import jax
import jax.numpy as jnp
import numpy as np

from simkit.engine.learner import Learner
from simkit.engine.likelihood import Likelihood, lane_count, replay
from simkit.inference.gaussian import Array, GaussianLevel
from simkit.inference.hierarchical import Estimate
from simkit.inference.priors import Priors

# Float32 halves the cost of a gradient. Its error in the summed log-likelihood grows as the root of
# people times trials cubed, and is about 0.01 here.
_MOST_FOR_FLOAT32 = 1e11


@attrs.frozen(cache_hash=True)
class Form:
    """What fixes the compiled code."""

    learner: Learner
    priors: Priors
    correlated: bool
    single: bool


class Position(NamedTuple):
    """A point in the sampler's coordinates, each of which has an SD near 1."""

    population: Any
    people: Any  # parameters by people


class Conditional(NamedTuple):
    """A population, and each person's approximate posterior in it. People are on the last axis.

    A person's link-scale parameters are `means + root @ u`, where `u` is standard normal in the
    population and `factor.T @ u - shift` is nearly so in their posterior.
    """

    coefficients: Any
    sds: Any
    correlation: Any
    log_prior: Any
    means: Any
    root: Any
    factor: Any
    shift: Any

    def linked(self, u: Any) -> Any:
        """Link-scale parameters."""
        return self.means + _times(self.root, u)

    def standard(self, z: Any) -> Any:
        """From distances to the person's posterior, to distances to the population's mean."""
        return _solve(self.factor.swapaxes(0, 1)[::-1, ::-1], (z + self.shift)[::-1])[::-1]

    def relative(self, u: Any) -> Any:
        """The inverse of `standard`."""
        return _times(self.factor.swapaxes(0, 1), u) - self.shift


def _times(matrices: Any, vectors: Any) -> Any:
    return (matrices * vectors[None]).sum(axis=1)


# LAPACK takes small matrices one at a time; these two take every person in one vector.
def _cholesky(matrices: Any) -> Any:
    columns, row = [], np.arange(len(matrices))[:, None]
    for j in range(len(matrices)):
        column = jnp.where(row >= j, matrices[:, j] * jax.lax.rsqrt(matrices[j, j]), 0)
        matrices = matrices - column[:, None] * column[None]
        columns.append(column)
    return jnp.stack(columns, axis=1)


def _solve(lower: Any, vectors: Any) -> Any:
    solved = []
    for j in range(len(lower)):
        solved.append(vectors[j] / lower[j, j])
        vectors = vectors - lower[:, j] * solved[-1]
    return jnp.stack(solved)


def _unconstrained(level: GaussianLevel, theta: Array) -> Array:
    """`theta` with its correlations as rows of their Cholesky factor, each over its diagonal."""
    root = np.linalg.cholesky(level.parts(theta)[2])
    rows = (root / np.diag(root)[:, None])[level.pairs[::-1]]
    return np.concatenate([theta[: len(theta) - len(rows)], rows])


class Joint(NamedTuple):
    """Everything numerical in the posterior, as arguments for compiled code."""

    columns: Any  # batches by contexts by trials by lanes
    design: Any  # parameters by people by coefficients
    membership: Any  # strata by people
    prior_centres: Any
    prior_sds: Any
    information: Any  # with `pull`, a normal approximation of each person's likelihood
    pull: Any
    centre: Any
    population_metric: Any
    people_metric: Any

    @classmethod
    def of(
        cls, likelihood: Likelihood, level: GaussianLevel, estimate: Estimate
    ) -> tuple[Form, "Joint"]:
        """Coordinates shaped by the fast fit."""
        design, at, width = level.design, level.normals(estimate.theta), level.width
        means, covariances = estimate.people
        count, trials = len(means), float(likelihood.series.answered.max())
        single = count * trials**3 < _MOST_FOR_FLOAT32
        lanes = lane_count(count)
        index = np.minimum(np.arange(-(-count // lanes) * lanes), count - 1).reshape(-1, lanes)
        columns = {
            name: np.moveaxis(column[index], 1, -1).astype(
                np.float32 if single and column.dtype == float else column.dtype, order="C"
            )
            for name, column in likelihood.columns.items()
        }
        precisions = at.precisions[design.strata]
        whiten = np.linalg.inv(np.linalg.cholesky(at.covariances))[design.strata]
        shares, axes = np.linalg.eigh(whiten @ covariances @ whiten.swapaxes(1, 2))
        axes = whiten.swapaxes(1, 2) @ axes
        information = (axes * (1 / np.clip(shares, 1e-4, 1) - 1)[:, None]) @ axes.swapaxes(1, 2)
        pull = information @ means[..., None] + precisions @ (means - at.means)[..., None]
        centre, nudges = _unconstrained(level, estimate.theta), 1e-6 * np.eye(len(estimate.theta))
        slopes = (
            np.array([_unconstrained(level, estimate.theta + n) - centre for n in nudges]) / 1e-6
        )
        joint = cls(
            columns,
            design.matrix * (design.owner == np.arange(width)[:, None, None]),
            (design.strata == np.arange(level.strata)[:, None]).astype(float),
            *level.priors.of_coefficients(level.model, design),
            np.moveaxis(information, 0, -1),
            pull[..., 0].T,
            centre,
            np.linalg.cholesky(slopes.T @ estimate.quadratic.covariance @ slopes),
            np.repeat(np.eye(width)[..., None], count, axis=-1),
        )
        return Form(likelihood.learner, level.priors, level.model.correlated, single), joint

    def conditional(self, form: Form, population: Any) -> Conditional:
        """The population at these coordinates."""
        width, count = len(self.pull), len(self.prior_sds)
        theta = self.centre + self.population_metric @ population
        coefficients, log_sds, rows = jnp.split(
            theta, [count, count + len(self.membership) * width]
        )
        log_prior = form.priors.log_density_of_log_sds(log_sds).sum()
        log_prior -= 0.5 * jnp.sum(((coefficients - self.prior_centres) / self.prior_sds) ** 2)
        sds, mixing = jnp.exp(log_sds).reshape(-1, width), jnp.eye(width)
        own = sds.T @ self.membership
        if form.correlated:
            mixing = mixing.at[np.triu_indices(width, 1)[::-1]].set(rows)
            lengths = jnp.linalg.norm(mixing, axis=1)
            mixing = mixing / lengths[:, None]
            # The LKJ density, times the Jacobian of these rows.
            log_prior -= (width + 2 * form.priors.correlation - 1) * jnp.log(lengths).sum()
        means, root = self.design @ coefficients, mixing[..., None] * own[:, None]
        precision = own[:, None] * self.information * own[None]
        if form.correlated:
            precision = jnp.einsum("ai,abn,bj->ijn", mixing, precision, mixing)
        factor = _cholesky(precision + np.eye(width)[..., None])
        pull = _times(root.swapaxes(0, 1), self.pull - _times(self.information, means))
        shift = _solve(factor, pull)
        return Conditional(
            coefficients, sds, mixing @ mixing.T, log_prior, means, root, factor, shift
        )

    def relative(self, position: Position) -> Any:
        """Each person's distance from their approximate posterior."""
        return _times(self.people_metric, position.people)

    def log_lik(self, form: Form, linked: Any, *, differentiable: bool = False) -> Any:
        """Each person's log-likelihood."""
        width, count = linked.shape
        batches, *_, lanes = self.columns["choice"].shape
        held = jax.lax.stop_gradient(linked)
        free = jnp.pad(held, ((0, 0), (0, batches * lanes - count)), mode="edge")
        free = free.reshape(width, batches, lanes).swapaxes(0, 1)
        free = free.astype(np.float32 if form.single else float)

        def batch(own: Any) -> Any:
            def total(x: Any) -> Any:
                return replay(form.learner, x, own[1], linked=True)[0]

            if not differentiable:
                return total(own[0]), jnp.zeros_like(own[0])
            value, pull = jax.vjp(total, own[0])
            return value, pull(jnp.ones_like(value))[0]

        with jax.enable_x64(not form.single):
            values, slopes = jax.lax.map(batch, (free, self.columns))
        slopes = slopes.swapaxes(0, 1).reshape(width, -1)[:, :count]
        # The second term is 0, and carries the gradient that was taken in the lower precision.
        return values.ravel()[:count] + (slopes * (linked - held)).sum(axis=0)

    def log_density(self, form: Form, position: Position) -> Any:
        """The log posterior density of the coordinates, up to a constant."""
        at = self.conditional(form, position.population)
        u = at.standard(self.relative(position))
        log_lik = self.log_lik(form, at.linked(u), differentiable=True)
        volume = jnp.log(jnp.diagonal(at.factor)).sum()
        return at.log_prior + log_lik.sum() - 0.5 * jnp.sum(u**2) - volume
