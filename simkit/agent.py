"""The contract of a learner: three pure methods, for one person on one trial."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from simkit._fields import fields
from simkit.parameters import Parameter


class Agent(ABC):
    """A learning model. Subclass it under `@attrs.frozen` and write it in `jax.numpy`.

    Fields made by `simkit.parameter` are its parameters. Any other field is an option: a hashable
    constant, such as the name of a choice rule, that Python's `if` may test.

    `cue` and `outcome` hold the task's columns as attributes (`outcome.net`). Actions and
    labelled columns arrive as 0-based codes.

    Attributes:
        actions: The labels that the task's actions must have, if the equations assume them.
        biased: True if the agent may prefer an option for its position or valence alone.
    """

    __slots__ = ()
    actions: ClassVar[tuple[str, ...] | None] = None
    biased: ClassVar[bool] = False

    @abstractmethod
    def initial_state(self, options: int) -> Any:
        """What the learner knows at the start of a context: an array, or a tuple of arrays."""

    @abstractmethod
    def policy(self, state: Any, cue: Any) -> jax.Array:
        """The log-probability of each option."""

    @abstractmethod
    def update(self, state: Any, cue: Any, action: jax.Array, outcome: Any) -> Any:
        """The state after learning from one trial, or `with_signals(state, ...)`."""

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        """The declared parameters, in order."""
        return {f.name: f.metadata["parameter"] for f in fields(cls) if "parameter" in f.metadata}


class Update(NamedTuple):
    """A new state, with the signals that an observer may want."""

    state: Any
    signals: dict[str, Any]


def with_signals(state: Any, **signals: Any) -> Update:
    """Return this from `update` to record named signals, each a number or one for each option."""
    return Update(state, signals)


def chosen(action: jax.Array, values: jax.Array) -> jax.Array:
    """A mask over `values` that is true for the chosen option. Faster than `.at[action]`."""
    return jnp.arange(len(values)) == action


def pick(action: jax.Array, values: jax.Array) -> jax.Array:
    """The chosen option's entry of `values`. Faster than `values[action]`."""
    return jnp.where(chosen(action, values), values, 0).sum()


def softmax_with_lapse(values: jax.Array, lapse: float) -> jax.Array:
    """Log-probabilities of a softmax over `values`, mixed with a share `lapse` of guesses."""
    shifted = values - jax.lax.stop_gradient(values.max())
    weights = jnp.exp(shifted)
    total = weights.sum()
    # Mixing probabilities is four times faster than logaddexp, and has a gradient at lapse 0.
    mixed = weights * ((1 - lapse) / total) + lapse / len(values)
    if mixed.dtype == jnp.float32:  # importance draws, to which a chance of 1e-37 is as good as 0
        return jnp.log(mixed + 1e-37)
    smallest = 1e-150
    return jnp.where(
        mixed > smallest, jnp.log(jnp.maximum(mixed, smallest)), shifted - jnp.log(total)
    )


def binary_choice(log_odds: jax.Array) -> jax.Array:
    """Log-probabilities of two options, given the log-odds of the first."""
    first = jax.nn.log_sigmoid(log_odds)
    return jnp.where(jnp.arange(2) == 0, first, first - log_odds)
