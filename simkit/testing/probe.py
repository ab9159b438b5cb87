"""The plain task that agents are checked on, and the plain player that tasks are checked with."""

import math
from collections.abc import Mapping
from typing import Any

import attrs
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from simkit.agent import Agent, chosen
from simkit.engine.learner import Learner
from simkit.engine.simulation import run_people, seed_words
from simkit.environment import Column, Environment, Layout, knob
from simkit.model import Model
from simkit.parameters import parameter


@attrs.frozen(kw_only=True)
class ProbeTask(Environment):
    """A bandit in which each arm has a fixed, random chance of `reward` and of `punishment`.

    Attributes:
        labels: The actions.
        trials: The length of a run.
        factors: Pairs of a name and its levels: cues that take their levels in turn.
    """

    labels: tuple[Any, ...] = attrs.field(default=(1, 2, 3), converter=tuple)
    trials: int = knob(100, 1)
    factors: tuple[tuple[str, tuple[Any, ...]], ...] = ()

    @property
    def actions(self) -> tuple[Any, ...]:
        return self.labels

    @property
    def n_trials(self) -> int:
        return self.trials

    @property
    def columns(self) -> Mapping[str, Column]:
        return {
            **{name: Column("cue", labels=levels) for name, levels in self.factors},
            "reward": Column("outcome", values=(0, 1), probability="p_reward"),
            "punishment": Column("outcome", values=(0, 1), probability="p_punishment"),
            "p_reward": Column("hidden", limits=(0, 1)),
            "p_punishment": Column("hidden", limits=(0, 1)),
        }

    def reset(self, key: jax.Array, person: jax.Array) -> jax.Array:
        return jax.random.uniform(key, (len(self.labels), 2))

    def observe(self, state: jax.Array, trial: jax.Array) -> Mapping[str, Any]:
        return {name: trial % len(levels) for name, levels in self.factors}

    def step(
        self, state: jax.Array, trial: jax.Array, action: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, Mapping[str, Any]]:
        chances = state[action]
        hits = jax.random.uniform(key, (2,)) < chances
        return state, {
            "reward": hits[0],
            "punishment": hits[1],
            "p_reward": chances[0],
            "p_punishment": chances[1],
        }

    def net(self, action: Any, outcome: Any) -> Any:
        return outcome.reward - outcome.punishment


def probes(model: Model) -> list[ProbeTask]:
    """Probe tasks with the actions and the factors that a model declares, the best first."""
    taken = ProbeTask().columns
    factors = {s.factor: s.levels for s in model.split.values() if s.factor not in taken}
    choices: list[Any]
    choices = [model.agent.actions] if model.agent.actions else [(1, 2, 3), (1, 2), (1, 2, 3, 4)]
    return [ProbeTask(labels=labels, factors=tuple(factors.items())) for labels in choices]


@attrs.frozen
class Player(Agent):
    """Starts at the option `first`, and moves on by `stride` options after every trial."""

    first: float = parameter(0.0, (0, math.inf), link="log")
    stride: float = parameter(0.0, (0, math.inf), link="log")

    def initial_state(self, options: int) -> jax.Array:
        return (jnp.arange(options) - self.first) % options

    def policy(self, state: jax.Array, cue: Any) -> jax.Array:
        return jnp.where(chosen(state.argmin(), state), 0, -jnp.inf)

    def update(self, state: jax.Array, cue: Any, action: jax.Array, outcome: Any) -> jax.Array:
        return (state - self.stride) % len(state)


def player(task: Environment) -> Learner:
    """The `Player`, joined to a task."""
    return Learner(Model(Player).wiring, Layout.of(task))


def habits(people: int) -> NDArray[Any]:
    """A `Player`'s parameters for each person: some keep to one option, and some take turns."""
    number = np.arange(people)
    return np.column_stack([number // 2, number % 3 == 1]).astype(float)


def play(task: Environment, seed: int, people: int, guess: Any = False) -> dict[str, NDArray[Any]]:
    """Coded runs, as people by trials. People follow `habits` unless they `guess`."""
    number = np.arange(people, dtype=np.int32)
    inputs = {
        "free": habits(people),
        "number": number,
        "slot": number,
        "careless": np.broadcast_to(guess, people).astype(bool),
        "miss_rate": np.zeros(people),
    }
    return run_people(player(task), task, seed_words(seed), inputs)
