"""Markov chains on the joint posterior: BlackJAX's NUTS, then a jump for each person."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import attrs
import jax
import jax.numpy as jnp
import numpy as np

from simkit.engine.compilation import compiled
from simkit.inference.draws import PosteriorDraws, pooled
from simkit.inference.gaussian import Array
from simkit.inference.joint import Conditional, Form, Joint, Position
from simkit.inference.sampling import Sampling, optional

_JUMPS, _JUMP_WIDTH = 16, 1.15
_FIRST_STEP = 0.1


class _Step(NamedTuple):
    """What one transition leaves behind."""

    coefficients: Any
    sds: Any
    correlation: Any
    people: Any
    log_lik: Any
    diverging: Any
    gradients: Any
    energy: Any
    slope: Any


def _jump(form: Form, joint: Joint, at: Conditional, u: Any, key: Any) -> tuple[Any, Any]:
    """Independence Metropolis steps for every person at once, given the population.

    A person's posterior may have a second mode, or a plateau, that trajectories seldom reach.
    Proposals come in turn from their approximate posterior and from the whole population.
    """

    def attempt(state: Any, turn: Any) -> tuple[Any, None]:
        (u, log_lik), (index, noise, luck) = state, turn
        near = index % 2 == 1

        def log_weight(u: Any, log_lik: Any) -> Any:
            ratio = 0.5 * ((at.relative(u) / _JUMP_WIDTH) ** 2 - u**2).sum(axis=0)
            return log_lik + jnp.where(near, ratio, 0)

        # The first turn proposes the present point, which finds its likelihood.
        new = jnp.where(near, at.standard(_JUMP_WIDTH * noise), jnp.where(index == 0, u, noise))
        new_lik = joint.log_lik(form, at.linked(new))
        accept = jnp.log(luck) < log_weight(new, new_lik) - log_weight(u, log_lik)
        return (jnp.where(accept, new, u), jnp.where(accept, new_lik, log_lik)), None

    keys, turns = jax.random.split(key), _JUMPS + 1
    noise = jax.random.normal(keys[0], (turns, *u.shape))
    luck = jax.random.uniform(keys[1], (turns, u.shape[1]))
    start = u, jnp.full(u.shape[1], -jnp.inf)
    (u, log_lik), _ = jax.lax.scan(attempt, start, (jnp.arange(turns), noise, luck))
    return u, log_lik


@compiled("form", "depth")
def _transition(
    form: Form, depth: int, joint: Joint, inverse: Any, position: Position, size: Any, seed: Any
) -> tuple[Position, Any, _Step]:
    """Follow one trajectory, then jump. `inverse` undoes the people's metric."""
    nuts = optional("blackjax").mcmc.nuts
    jump_key, nuts_key = jax.random.split(jax.random.key(seed))

    def log_density(position: Position) -> Any:
        return joint.log_density(form, position)

    state = nuts.init(position, log_density)
    mass = jnp.ones(sum(part.size for part in position))
    state, info = nuts.build_kernel()(nuts_key, state, log_density, size, mass, depth)
    position = state.position
    at = joint.conditional(form, position.population)
    u, log_lik = _jump(form, joint, at, at.standard(joint.relative(position)), jump_key)
    people = (inverse * at.relative(u)[None]).sum(axis=1)
    step = _Step(
        at.coefficients,
        at.sds,
        at.correlation,
        at.linked(u).T.astype(np.float32),
        log_lik,
        info.is_divergent,
        info.num_integration_steps,
        info.energy,
        state.logdensity_grad.people,
    )
    return Position(position.population, people), info.acceptance_rate, step


@attrs.define(eq=False)
class _Chain:
    position: Position
    rng: np.random.Generator
    size: float = _FIRST_STEP


def _each(matrices: Array, function: Callable[[Array], Array]) -> Array:
    """A function of matrices that have people on the last axis."""
    return np.moveaxis(function(np.moveaxis(matrices, -1, 0)), 0, -1)


def _softening(slopes: Array) -> Array:
    """The stretch that suits coordinates of unit variance with these gradients (draws last).

    It balances their spread against their curvature, which a bent ridge makes far greater.
    """
    width, count = slopes.shape[-2:]
    square = slopes @ slopes.swapaxes(-1, -2) / count
    trust = count / (count + 2 * width)
    values, axes = np.linalg.eigh(square * (trust + (1 - trust) * np.eye(width)))
    stretch = np.maximum(values, 0.25) ** -0.25
    return np.asarray((axes * stretch[..., None, :]) @ axes.swapaxes(-1, -2))


@attrs.define(eq=False)
class Chains:
    """Chains that share coordinates. Each has its own stream, so threads change nothing."""

    form: Form
    joint: Joint
    sampling: Sampling
    mapper: Callable[..., Iterable[Any]]
    chains: list[_Chain]

    @classmethod
    def warmed(
        cls,
        form: Form,
        joint: Joint,
        sampling: Sampling,
        rng: np.random.Generator,
        mapper: Callable[..., Iterable[Any]] = map,
    ) -> "Chains":
        """Start apart, tune the coordinates from the first half of warm-up, then the step size."""
        chains = [
            _Chain(Position(own.normal(0, 1.5, len(joint.centre)), 0 * joint.pull), own)
            for own in rng.spawn(sampling.chains)
        ]
        self, half = cls(form, joint, sampling, mapper, chains), sampling.warmup // 2
        self._run(1, map, tune=True)  # compiles once, not in every thread
        steps = self._run(half, mapper, tune=True)
        slopes = np.nan_to_num(pooled(steps.slope[:, half // 3 :]))
        metric = np.moveaxis(_softening(slopes.T), 0, -1)
        self.joint, inverse = joint._replace(people_metric=metric), _each(metric, np.linalg.inv)
        for chain in chains:
            people = (inverse * np.asarray(chain.position.people)).sum(axis=1)
            chain.position = chain.position._replace(people=people)
        self._run(sampling.warmup - half, mapper, tune=True)
        size = float(np.exp(np.mean(np.log([chain.size for chain in chains]))))
        for chain in chains:
            chain.size = size
        return self

    def _run(self, count: int, mapper: Callable[..., Iterable[Any]], *, tune: bool) -> _Step:
        """Advance every chain. The result's arrays are chains by draws."""
        with jax.enable_x64(True):
            fixed = jax.device_put((self.joint, _each(self.joint.people_metric, np.linalg.inv)))
        target, depth = self.sampling.target_acceptance, self.sampling.max_depth

        def advance(chain: _Chain) -> _Step:
            steps, sizes = [], []
            for index, seed in enumerate(chain.rng.integers(2**63, size=count)):
                start = jax.tree.map(np.asarray, chain.position)
                chain.position, accepted, step = _transition(
                    self.form, depth, *fixed, start, np.float64(chain.size), seed
                )
                steps.append(jax.tree.map(np.asarray, step if tune else step._replace(slope=None)))
                if tune:  # Robbins and Monro's search for the target acceptance
                    miss = float(np.nan_to_num(accepted)) - target
                    chain.size *= np.exp(2 * miss / np.sqrt(index + 1))
                    sizes.append(chain.size)
            if tune:
                chain.size = float(np.exp(np.mean(np.log(sizes[count // 2 :]))))
            return _stacked(steps)

        return _stacked(list(mapper(advance, self.chains)))

    def draw(self, count: int, back: Array) -> PosteriorDraws:
        """`count` more draws from each chain. `back` undoes the design's standardisation."""
        steps = self._run(count, self.mapper, tune=False)._asdict()
        del steps["slope"]
        return PosteriorDraws(**steps | {"coefficients": steps["coefficients"] @ back.T})


def _stacked(steps: list[_Step]) -> _Step:
    stacked: _Step = jax.tree.map(lambda *leaves: np.stack(leaves), *steps)
    return stacked
