"""The default estimator: the maximum of the marginal posterior of the population."""

from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np

from simkit.engine.likelihood import DRAW_LANES, Likelihood
from simkit.inference.coefficients import Coefficients
from simkit.inference.gaussian import Array, GaussianLevel, Normals
from simkit.inference.importance import Posteriors, Proposals, Sampler
from simkit.inference.newton import Quadratic

# The effective draws a person in each finishing stage.
REPORTED = (500, 2500)
IN_A_STUDY = (400,)
MOST_ROUNDS = 40
_POOLED_PEOPLE, _POOLED_ROUNDS = 16, 8
_FIRST_SD, _HELD_ROUNDS, _LEAST_ROUNDS = 0.4, 3, 6


class EstimationFailed(Exception):
    """No estimate exists. The message goes into the fit's verdict."""


@attrs.frozen(eq=False)
class Estimate:
    """The maximum and its surroundings.

    Attributes:
        theta: The maximum.
        quadratic: The curvature there.
        noise: The Monte Carlo covariance of `theta`.
        posteriors: Each person's weighted draws, summarised.
        people: Each person's posterior mean and covariance on the link scale.
        rounds: How many rounds of draws it took.
        converged: Whether the last step was small.
    """

    theta: Array
    quadratic: Quadratic
    noise: Array
    posteriors: Posteriors
    people: Proposals
    rounds: int
    converged: bool


def pooled_start(likelihood: Likelihood, level: GaussianLevel, rng: np.random.Generator) -> Array:
    """One parameter vector that suits everyone, found from all over the prior without gradients."""
    count = len(likelihood.series)
    people = rng.permutation(count)[:_POOLED_PEOPLE]
    centre, prior_sd = level.priors.of_means(level.model)
    mean, covariance = centre, np.diag(prior_sd**2) / 2
    for _ in range(_POOLED_ROUNDS):
        points = rng.multivariate_normal(mean, covariance, DRAW_LANES, method="cholesky")
        each = likelihood.draws(np.broadcast_to(points.T, (len(people), *points.T.shape)), people)
        # One erratic person must not steer the start, so nobody counts as much worse than chance.
        each = np.fmax(each, 2 * likelihood.chance[people, None])
        score = each.sum(axis=0) - 2 * (((points - centre) / prior_sd) ** 2).sum(axis=1)
        best = points[np.argsort(score)[-DRAW_LANES // 8 :]]
        covariance = 0.7 * np.atleast_2d(np.cov(best.T)) + 0.3 * covariance
        mean = best.mean(axis=0)
    return np.asarray(mean)


@attrs.define(eq=False)
class _Climb:
    """Trust-region Newton steps on noisy estimates of the marginal posterior."""

    sampler: Sampler
    theta: Array
    radius: float = 1.0
    last: Array | None = None

    @property
    def at(self) -> Normals:
        return self.sampler.level.normals(self.theta)

    def move(self, found: Posteriors, hold_spread: bool = False) -> tuple[Quadratic, Array]:
        """Take one step. Returns the quadratic that it used, and that step's Monte Carlo noise."""
        level, at = self.sampler.level, self.at
        if not np.isfinite(found.square).all() or not np.isfinite(found.log_total).all():
            raise EstimationFailed(
                "For some people, every parameter value tried made a recorded choice impossible "
                "or gave NaN. Check the agent with simkit.testing.check_agent, or add a lapse."
            )
        observed, complete = level.informations(at, found.mean, found.square)
        quadratic = Quadratic.at(level, self.theta, found.mean, observed)
        metric = (level.total(complete) + level.prior(self.theta)[1]) / len(at.means)
        if hold_spread:  # the curvature is not yet known, so take an EM step for the means
            step = np.linalg.solve(metric * len(at.means), quadratic.gradient)
            step[len(level.design.labels) :] = 0
        else:
            step = quadratic.step(metric, self.radius)
            while np.linalg.eigvalsh(level.parts(self.theta + 1.25 * step)[2])[0] <= 0:
                step /= 2
            turned = self.last is not None and self.last @ metric @ step < 0
            self.radius = max(0.6 * self.radius, 0.25) if turned else min(1.2 * self.radius, 1)
            self.last = step
        self.sampler.adapt(at, found, step)
        self.theta = self.theta + step
        wobble = level.total(found.spread / found.effective[:, None, None])
        return quadratic, quadratic.covariance @ wobble @ quadratic.covariance


def _settled(quadratic: Quadratic, noise: Array, within: float) -> bool:
    return quadratic.decrement < within + 2 * float(np.sum(quadratic.precision * noise))


def maximise(
    likelihood: Likelihood,
    level: GaussianLevel,
    rng: np.random.Generator,
    stages: tuple[int, ...] = REPORTED,
    *,
    natural: bool = True,
    mapper: Callable[..., Iterable[Any]] = map,
) -> Estimate:
    """Climb with few draws until the steps are noise, then finish with many."""
    theta = level.start(pooled_start(likelihood, level, rng), _FIRST_SD)
    at = level.normals(theta)
    proposals = Proposals(at.means, 2 * at.covariances[level.design.strata])
    climb = _Climb(Sampler(likelihood, level, proposals, rng, mapper), theta)
    sampler, rounds = climb.sampler, 0
    while rounds < MOST_ROUNDS:
        rounds += 1
        found = sampler.weigh(climb.at, DRAW_LANES)
        quadratic, noise = climb.move(found, hold_spread=rounds <= _HELD_ROUNDS)
        if rounds >= _LEAST_ROUNDS and _settled(quadratic, noise, 2):
            break
    for effective in stages:
        climb.radius = 0.6
        for _ in range(4):
            rounds, at = rounds + 1, climb.at
            found = sampler.weigh_until(at, effective, natural and effective == stages[-1])
            quadratic, noise = climb.move(found)
            if converged := _settled(quadratic, noise, 2 if effective == stages[0] else 0.3):
                break
    people = sampler.moments(at, found)
    return Estimate(climb.theta, quadratic, noise, found, people, rounds, converged)


def coefficients(estimate: Estimate, level: GaussianLevel, back: Array) -> tuple[Coefficients, Array]:
    """The coefficients per unit of each covariate, and their Monte Carlo standard errors."""
    noise = back @ estimate.noise[: len(back), : len(back)] @ back.T
    fitted = Coefficients.of_maximum(level, estimate.theta, estimate.quadratic, back)
    return fitted, np.sqrt(np.maximum(np.diag(noise), 0))
