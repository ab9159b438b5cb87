"""Learners with separate reward and punishment values (Aylward et al. 2019)."""

import math
from typing import Any

import attrs
import jax
import jax.numpy as jnp

from simkit.agent import Agent, Update, chosen, pick, softmax_with_lapse, with_signals
from simkit.parameters import parameter

Values = tuple[jax.Array, jax.Array]


@attrs.frozen(kw_only=True)
class LapseLearner(Agent):
    """Tracks each arm's reward and punishment. Unchosen arms fade at each stream's own rate."""

    reward_rate: float = parameter(0.3)
    punishment_rate: float = parameter(0.5)
    reward_sensitivity: float = parameter(8.0, (0, math.inf), fit=(0, 30))
    punishment_sensitivity: float = parameter(4.0, (0, math.inf), fit=(0, 30))
    lapse: float = parameter(0.1)

    def fading(self) -> tuple[float, float]:
        """The share of an unchosen arm's reward and punishment value that a trial removes."""
        return self.reward_rate, self.punishment_rate

    def initial_state(self, options: int) -> Values:
        return jnp.zeros(options), jnp.zeros(options)

    def policy(self, state: Values, cue: Any) -> jax.Array:
        rewards, punishments = state
        return softmax_with_lapse(rewards + punishments, self.lapse)

    def update(self, state: Values, cue: Any, action: jax.Array, outcome: Any) -> Update:
        rewards, punishments = state
        reward_error = self.reward_sensitivity * outcome.reward - rewards
        punishment_error = -self.punishment_sensitivity * outcome.punishment - punishments
        reward_fade, punishment_fade = self.fading()
        arm = chosen(action, rewards)
        return with_signals(
            (
                rewards + jnp.where(arm, self.reward_rate * reward_error, -reward_fade * rewards),
                punishments
                + jnp.where(
                    arm, self.punishment_rate * punishment_error, -punishment_fade * punishments
                ),
            ),
            value=pick(action, rewards + punishments),
            reward_prediction_error=pick(action, reward_error),
            punishment_prediction_error=pick(action, punishment_error),
        )


@attrs.frozen(kw_only=True)
class LapseDecayLearner(LapseLearner):
    """The paper's winning model: both values of unchosen arms fade by `decay` instead."""

    decay: float = parameter(0.4)

    def fading(self) -> tuple[float, float]:
        return self.decay, self.decay
