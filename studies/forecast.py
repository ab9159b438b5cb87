"""A quick forecast of power: one large simulated pool, with only the population step redone.

Each person in the pool is integrated out once, at the true population, which gives their score and
information. A study of any size is then a resample of those people and one Newton step, with the
estimator's own priors and test.
"""

from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
import pandas as pd

from simkit.covariates import Design
from simkit.inference import hierarchical
from simkit.inference.gaussian import Array, GaussianLevel
from simkit.inference.newton import floored
from simkit.inference.priors import Priors
from simkit.inference.problem import Problem
from simkit.population import Population
from simkit.recruitment import cells_of, correlation_matrix, in_proportion
from simkit.running.runner import Runner
from simkit.seeds import stream
from simkit.studies.analyses import p_value
from simkit.studies.grid import Cell, Sample
from simkit.studies.participants import Participants
from simkit.studies.refits import Refits, adjusted, full_names

_PART = 240
_EFFECTIVE = 250
_LEAST_SD = 0.02
_STUDIES = 4000


class Pool(NamedTuple):
    """People's covariates, with their local scores and information at the true population."""

    people: pd.DataFrame
    scores: Array
    information: Array
    posterior_variance: Array


def _truth(level: GaussianLevel, people: Population, back: Array) -> Array:
    coefficients = [people.coefficient(*label) for label in level.design.labels]
    correlation = correlation_matrix(list(people.model.free), people.correlations)
    log_sds = np.log(np.maximum(people.sd_table, _LEAST_SD)).ravel()
    return np.concatenate([np.linalg.solve(back, coefficients), log_sds, correlation[level.pairs]])


def pool_of(cell: Cell, size: int, seed: np.random.SeedSequence) -> Pool:
    """Simulate `size` people who all finish, and integrate out each one's parameters."""
    stayers = Participants(missed=cell.participants.missed)
    sample = Sample(attrs.evolve(cell, n=size, participants=stayers), seed)
    problem = Problem.of(cell.people.model, sample.data, Priors(), cell.people.coding)
    level = GaussianLevel(problem.model, problem.design, problem.priors)
    theta = _truth(level, cell.people, np.eye(len(problem.design.labels)))
    found, people = hierarchical.posteriors_at(
        problem.likelihood, level, theta, sample.rng(), _EFFECTIVE
    )
    information = level.informations(level.normals(theta), found.mean, found.square)[0]
    variance = np.einsum("nii->ni", people.covariances)
    return Pool(problem.data.subjects, found.mean, information, variance)


@attrs.frozen(eq=False)
class _Part:
    cells: Sequence[Cell]
    seed: int

    def __call__(self, index: int, part: int) -> Pool:
        return pool_of(self.cells[index], _PART, stream(self.seed, 2, part))


def pools(cells: Sequence[Cell], size: int, runner: Runner) -> list[Pool]:
    """A pool of at least `size` people for each cell."""
    parts = -(-size // _PART)
    keys = [(index, part) for index in range(len(cells)) for part in range(parts)]
    done = runner.map("Simulating a pool", _Part(cells, runner.seed), keys, save=False)
    joined = []
    for start in range(0, len(done), parts):
        people, *arrays = zip(*done[start : start + parts], strict=True)
        joined.append(Pool(pd.concat(people, ignore_index=True), *map(np.concatenate, arrays)))
    return joined


class Forecaster:
    """Resamples studies from one cell's pool."""

    def __init__(self, refits: Refits, cell: Cell, pool: Pool) -> None:
        self.refits, self.cell, self.pool = refits, cell, pool
        people, analyst = cell.people, refits.analyst
        design, back = Design.of(people.model, pool.people, people.coding).standardised()
        level = GaussianLevel(people.model, design, analyst.priors)
        self.theta = _truth(level, people, back)
        self.pull, self.prior = level.prior(self.theta)
        tested = [design.labels.index(test) for test in full_names(analyst, cell)]
        spare = ((0, 0), (0, len(self.theta) - len(back)))
        self.tests = np.pad(back[tested], spare)
        self.moves = np.pad(np.linalg.inv(back).T[tested], spare)
        self.terms = np.bincount(design.owner)[design.owner[tested]]
        self.strata = cells_of(pool.people)
        # At the truth, scores average 0 whatever the covariates. The pool's own luck is removed.
        everything = np.hstack([design.matrix, np.eye(self.strata.max() + 1)[self.strata]])
        luck = everything @ np.linalg.lstsq(everything, pool.scores, rcond=None)[0]
        self.scores = level.per_person(pool.scores - luck)
        self.dropout = cell.participants.rates(pool.people, people.coding)["dropout"]
        stay = (1 - self.dropout) / len(self.scores)
        # Two estimates of one recruit's information, whose errors partly cancel.
        curvature = level.total(pool.information * stay[:, None, None])
        self.information = (curvature + (self.scores.T * stay) @ self.scores) / 2

    def _reach(self, n: float) -> Array:
        """The covariance of `theta` with each tested coefficient, when `n` people are recruited."""
        return np.asarray(floored(n * self.information, self.prior)[1] @ self.tests.T)

    def precision(self, n: float) -> Array:
        """One over each tested coefficient's variance, when `n` people are recruited."""
        return np.asarray(1 / (self._reach(n) * self.tests.T).sum(axis=0))

    def pool_errors(self) -> Array:
        """The relative error of each test's standard error that comes of the pool being finite."""
        share = (self.scores @ self._reach(len(self.scores))) ** 2
        return np.asarray(share.std(axis=0) / share.mean(axis=0) / np.sqrt(len(share)) / 2)

    def _sums(self, values: Array, n: int, rng: np.random.Generator) -> Array:
        """The sums of people's values over each resampled study of `n` recruits."""
        wanted = np.bincount(in_proportion(list(np.bincount(self.strata)), n))
        sums = np.zeros((_STUDIES, values.shape[1]))
        for code, count in enumerate(wanted):
            members = np.flatnonzero(self.strata == code)
            for start in range(0, count, 500):
                picked = rng.choice(members, (min(500, count - start), _STUDIES))
                stays = rng.random(picked.shape) >= self.dropout[picked]
                sums += np.einsum("ps,psv->sv", stays, values[picked])
        return sums

    def rejections(self, n: int) -> list[Array]:
        """Whether each test rejects, as studies by tests: with the effect, then without it."""
        refits, reach = self.refits, self._reach(n)
        rng, influence = np.random.default_rng(stream(refits.seed, 3)), self.scores @ reach
        sums = self._sums(np.hstack([influence, influence**2, np.ones_like(influence)]), n, rng)
        total, squares, kept = np.split(sums, 3, axis=1)
        df = np.maximum(kept - self.terms, 1)
        # The spread of a study's own people gives its standard error, as in a t test.
        spread = (squares - total**2 / np.maximum(kept, 1)) * kept / df
        se = np.sqrt(spread + (reach * (self.prior @ reach)).sum(axis=0))
        truth, both = self.tests @ self.theta, []
        for change in (refits.effect_se * rng.standard_normal(total.shape), -truth[None]):
            pull = self.pull - change @ self.moves @ self.prior
            p = p_value(truth + change + total + pull @ reach, se, df, refits.analyst.alternative)
            both.append(adjusted(p, refits.correction) < refits.alpha)
        return both
