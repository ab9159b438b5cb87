"""The associative learner of Hopkins et al. (2021)."""

import math
from typing import Any

import attrs
import jax
import jax.numpy as jnp

from simkit.agent import Agent, Update, binary_choice, with_signals
from simkit.parameters import parameter

POSITIVE, NEGATIVE = 0, 1


@attrs.frozen(kw_only=True)
class ValenceLearner(Agent):
    """Learns each word's value, at a rate set by the valence of the correct word."""

    actions = ("positive", "negative")
    biased = True

    positive_rate: float = parameter(0.2)
    negative_rate: float = parameter(0.2)
    temperature: float = parameter(0.4, (0, math.inf), fit=(0, 2), exclusive=True)
    initial_bias: float = parameter(0.0, (-1, 1))
    positivity_bias: float = parameter(0.0, (-1, 1))

    def initial_state(self, options: int) -> tuple[Any, Any]:
        return self.initial_bias, 0.0

    def policy(self, state: tuple[Any, Any], cue: Any) -> jax.Array:
        positive, negative = state
        return binary_choice((positive + self.positivity_bias - negative) / self.temperature)

    def update(self, state: tuple[Any, Any], cue: Any, action: jax.Array, outcome: Any) -> Update:
        positive, negative = state
        rate = jnp.where(outcome.correct_word == POSITIVE, self.positive_rate, self.negative_rate)
        value = jnp.where(action == POSITIVE, positive, negative)
        error = outcome.net - value
        return with_signals(
            (
                positive + (action == POSITIVE) * rate * error,
                negative + (action == NEGATIVE) * rate * error,
            ),
            value=value,
            prediction_error=error,
        )
