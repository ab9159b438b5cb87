"""The belief-update learner of Hopkins et al. (2021)."""

import math
from typing import Any, Literal

import attrs
import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln, ndtr

from simkit.agent import Agent, Update, binary_choice, with_signals
from simkit.parameters import parameter

POSITIVE = 0
Evidence = tuple[Any, Any]


@attrs.frozen(kw_only=True)
class BetaBeliefLearner(Agent):
    """Holds a beta belief that the positive word is right: a fixed trait plus fading evidence.

    With `choice_rule="mean"` choice follows the belief's mean. With "mass" it follows the
    belief's mass above one half, so that noise falls as the belief sharpens.
    """

    actions = ("positive", "negative")
    biased = True

    positive_trait: float = parameter(3.0, (0, math.inf), fit=(0, 50))
    negative_trait: float = parameter(3.0, (0, math.inf), fit=(0, 50))
    memory_decay: float = parameter(0.15)
    temperature: float = parameter(0.15, (0, math.inf), fit=(0, 1), exclusive=True)
    positive_initial: float = parameter(1.0, (0, math.inf), fit=(0, 50), exclusive=True)
    negative_initial: float = parameter(1.0, (0, math.inf), fit=(0, 50), exclusive=True)
    choice_rule: Literal["mean", "mass"] = attrs.field(
        default="mean", validator=attrs.validators.in_(("mean", "mass"))
    )

    def belief(self, state: Evidence) -> Evidence:
        """The belief's alpha and beta."""
        return self.positive_trait + state[0], self.negative_trait + state[1]

    def initial_state(self, options: int) -> Evidence:
        return self.positive_initial, self.negative_initial

    def policy(self, state: Evidence, cue: Any) -> jax.Array:
        alpha, beta = self.belief(state)
        if self.choice_rule == "mass":
            return binary_choice((2 * mass_above_half(alpha, beta) - 1) / self.temperature)
        return binary_choice((alpha - beta) / ((alpha + beta) * self.temperature))

    def update(self, state: Evidence, cue: Any, action: jax.Array, outcome: Any) -> Update:
        praised = jnp.where(outcome.correct_word == POSITIVE, 1.0, 0.0)
        kept = 1 - self.memory_decay
        new = (
            kept * state[0] + self.memory_decay + praised,
            kept * state[1] + self.memory_decay + 1 - praised,
        )
        alpha, beta = self.belief(state)
        mean = alpha / (alpha + beta)
        return with_signals(
            new,
            belief_mean=mean,
            belief_variance=mean * (1 - mean) / (alpha + beta + 1),
            prediction_error=praised - mean,
            # How far the next mean moves for a unit change in this trial's outcome.
            effective_learning_rate=1 / sum(self.belief(new)),
        )


def mass_above_half(alpha: jax.Array, beta: jax.Array) -> jax.Array:
    """P(X > 1/2) for X ~ Beta(alpha, beta), to within 0.002.

    The incomplete beta function is too slow to fit with. This is the cube-root normal
    approximation at (alpha + 1, beta + 1), and the exact term that leads back from there.
    """
    a, b = alpha + 1, beta + 1
    root_a, root_b = jnp.cbrt(a), jnp.cbrt(b)
    gap = root_a * (1 - 1 / (9 * a)) - root_b * (1 - 1 / (9 * b))
    shifted = ndtr(3 * gap / jnp.sqrt(1 / root_a + 1 / root_b))
    log_term = gammaln(alpha + beta) - gammaln(a) - gammaln(b) - (alpha + beta + 1) * math.log(2)
    return shifted + (alpha - beta) * jnp.exp(log_term)
