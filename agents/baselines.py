"""The simple accounts that any model must beat. They need only `net`, so they play every task."""

import math
from typing import Any

import attrs
import jax
import jax.numpy as jnp

from simkit.agent import Agent, Update, chosen, pick, with_signals
from simkit.parameters import parameter


@attrs.frozen(kw_only=True)
class RandomAgent(Agent):
    """Chooses uniformly and learns nothing."""

    def initial_state(self, options: int) -> jax.Array:
        return jnp.full(options, -math.log(options))

    def policy(self, state: jax.Array, cue: Any) -> jax.Array:
        return state

    def update(self, state: jax.Array, cue: Any, action: jax.Array, outcome: Any) -> jax.Array:
        return state


@attrs.frozen(kw_only=True)
class WinStayLoseShift(Agent):
    """Repeats a choice that won (`net` above 0) and leaves any other, each with a probability."""

    win_stay: float = parameter(0.8, exclusive=True)
    lose_shift: float = parameter(0.7, exclusive=True)

    def initial_state(self, options: int) -> jax.Array:
        return jnp.full(options, 1 / options)

    def policy(self, state: jax.Array, cue: Any) -> jax.Array:
        return jnp.log(state)

    def update(self, state: jax.Array, cue: Any, action: jax.Array, outcome: Any) -> jax.Array:
        won = outcome.net > 0
        stay = jnp.where(won, self.win_stay, 1 - self.lose_shift)
        shift = jnp.where(won, 1 - self.win_stay, self.lose_shift)
        return jnp.where(chosen(action, state), stay, shift / (len(state) - 1))


@attrs.frozen(kw_only=True)
class QLearner(Agent):
    """A delta rule with one rate for better-than-expected outcomes and one for worse.

    `perseveration` is added to the last choice's log-odds.
    """

    gain_rate: float = parameter(0.4)
    loss_rate: float = parameter(0.4)
    inverse_temperature: float = parameter(3.0, (0, math.inf), fit=(0, 20))
    perseveration: float = parameter(0.0, (-math.inf, math.inf), fit=(-5, 5))

    def initial_state(self, options: int) -> tuple[jax.Array, jax.Array]:
        return jnp.zeros(options), jnp.zeros(options)

    def policy(self, state: tuple[jax.Array, jax.Array], cue: Any) -> jax.Array:
        values, last = state
        return jax.nn.log_softmax(self.inverse_temperature * values + self.perseveration * last)

    def update(
        self, state: tuple[jax.Array, jax.Array], cue: Any, action: jax.Array, outcome: Any
    ) -> Update:
        values, _ = state
        error, last = outcome.net - values, chosen(action, values)
        rate = jnp.where(error > 0, self.gain_rate, self.loss_rate)
        return with_signals(
            (values + last * rate * error, last),
            value=pick(action, values),
            prediction_error=pick(action, error),
        )
