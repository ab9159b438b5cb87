"""Prospect-valence learners, as fitted by Aylward et al. (2019)."""

import math
from typing import Any

import attrs
import jax
import jax.numpy as jnp

from simkit.agent import Agent, Update, chosen, pick, with_signals
from simkit.parameters import parameter


@attrs.frozen(kw_only=True)
class _ProspectLearner(Agent):
    shape: float = parameter(1.0, (0, math.inf), fit=(0, 2))
    consistency: float = parameter(1.0, (0, math.inf), fit=(0, 5))
    loss_aversion: float = parameter(1.0, (0, math.inf), fit=(0, 10))

    def utility(self, net: jax.Array) -> jax.Array:
        """The prospect-theory worth of a net outcome."""
        size = jnp.where(net == 0, 1, jnp.abs(net)) ** self.shape  # 0 ** shape has no gradient
        return jnp.where(net >= 0, jnp.sign(net), -self.loss_aversion) * size

    def initial_state(self, options: int) -> jax.Array:
        return jnp.zeros(options)

    def policy(self, state: jax.Array, cue: Any) -> jax.Array:
        return jax.nn.log_softmax((3**self.consistency - 1) * state)


@attrs.frozen(kw_only=True)
class ProspectDeltaLearner(_ProspectLearner):
    """Moves the chosen value towards the outcome's utility, and leaves the others."""

    learning_rate: float = parameter(0.3)

    def update(self, state: jax.Array, cue: Any, action: jax.Array, outcome: Any) -> Update:
        error = self.utility(outcome.net) - state
        return with_signals(
            state + chosen(action, state) * self.learning_rate * error,
            value=pick(action, state),
            prediction_error=pick(action, error),
        )


@attrs.frozen(kw_only=True)
class ProspectDecayLearner(_ProspectLearner):
    """Keeps a share `retention` of every value, then adds the utility to the chosen one."""

    retention: float = parameter(0.6)

    def update(self, state: jax.Array, cue: Any, action: jax.Array, outcome: Any) -> Update:
        utility = self.utility(outcome.net)
        return with_signals(
            self.retention * state + chosen(action, state) * utility,
            value=pick(action, state),
            utility=utility,
        )
