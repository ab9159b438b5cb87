"""Replays recorded choices through an agent: log-likelihoods, their gradients, and signals.

One scan serves them all. Its lanes, on the last axis, are either different people or many
parameter draws for one person.
"""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs
import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from simkit.agent import pick
from simkit.dataset import Dataset
from simkit.engine.compilation import compiled
from simkit.engine.learner import Learner, Row, Values
from simkit.engine.series import Series
from simkit.environment import Layout
from simkit.model import Model

DRAW_LANES = 256
_PERSON_LANES = 256
_BLOCKS_A_CALL = 64


def replay(
    learner: Learner,
    free: jax.Array,
    columns: Row,
    *,
    linked: bool,
    record: bool = False,
) -> tuple[jax.Array, Any]:
    """Each lane's log-likelihood and, if `record`, every trial's policy and signals.

    `free` is parameters by lanes. Each column is contexts by trials by lanes, without the last
    axis if the lanes share them. Call it inside compiled code.
    """
    row_axis = -1 if columns["choice"].ndim == 3 else None

    def lanes(function: Callable[..., Any], *axes: int | None) -> Callable[..., Any]:
        return jax.vmap(function, in_axes=axes, out_axes=-1, axis_size=free.shape[-1])

    def trial(values: Values, state: Any, row: Row) -> tuple[Any, jax.Array, Any]:
        log_p = learner.policy(values, state, row)
        state, signals = learner.update(values, state, row)
        score = jnp.where(row["_scored"], pick(row["choice"], log_p), 0).astype(free.dtype)
        return state, score, (log_p, signals) if record else None

    def step(carry: Any, row: Row) -> tuple[Any, Any]:
        state, score, recorded = lanes(trial, -1, -1, row_axis)(values, carry[0], row)
        return (state, carry[1] + score), recorded

    def context(total: jax.Array, rows: Row) -> tuple[jax.Array, Any]:
        start = lanes(lambda v, row: learner.start(v, row, free.dtype), -1, row_axis)
        carry = start(values, {name: column[0] for name, column in rows.items()}), total
        (_, total), recorded = jax.lax.scan(jax.checkpoint(step, prevent_cse=False), carry, rows)
        return total, recorded

    values = lanes(lambda one: learner.values(one, linked), -1)(free)
    return jax.lax.scan(context, jnp.zeros(free.shape[-1], free.dtype), columns)


@compiled("learner", "linked", "record")
def _values(learner: Learner, free: jax.Array, columns: Row, linked: bool, record: bool) -> Any:
    return replay(learner, free, columns, linked=linked, record=record)


@compiled("learner", "linked")
def _gradients(learner: Learner, free: jax.Array, columns: Row, linked: bool) -> Any:
    total, pull = jax.vjp(lambda x: replay(learner, x, columns, linked=linked)[0], free)
    return total, pull(jnp.ones_like(total))[0]


@compiled("learner")
def _draws(learner: Learner, free: jax.Array, columns: Row, count: jax.Array) -> jax.Array:
    def block(index: jax.Array) -> jax.Array:
        own = {name: column[index] for name, column in columns.items()}
        return replay(learner, free[index], own, linked=True)[0]

    # An agent's untyped constants, such as jnp.zeros, must not widen these sums to float64.
    with jax.enable_x64(False):
        if jax.default_backend() != "cpu":
            return jax.vmap(block)(jnp.arange(len(free)))
        totals: jax.Array = jax.lax.fori_loop(
            0, count, lambda i, out: out.at[i].set(block(i)), jnp.zeros_like(free[:, 0])
        )
        return totals


def _padded(count: int, size: int) -> Iterator[tuple[NDArray[Any], int]]:
    """Positions in batches of exactly `size`, and how many of each batch are real."""
    for start in range(0, count, size):
        yield np.minimum(np.arange(start, start + size), count - 1), min(size, count - start)


def lane_count(jobs: int) -> int:
    """A batch width that wastes few lanes and stays in cache."""
    batches = -(-jobs // _PERSON_LANES)
    return -(-jobs // (8 * batches)) * 8


@attrs.frozen(eq=False, slots=False)
class Likelihood:
    """A model's likelihood for each person of a dataset.

    Methods take parameters in the order of `Model.free`, a row for each entry of `people`
    (positions in the dataset; everyone by default).
    """

    learner: Learner
    series: Series

    @classmethod
    def of(cls, model: Model, data: Dataset) -> "Likelihood":
        """Join a model to data."""
        return cls(Learner(model.wiring, Layout.of(data.task)), Series.of(data))

    @property
    def chance(self) -> NDArray[Any]:
        """Each person's log-likelihood under uniform guessing."""
        return np.asarray(-self.series.answered * np.log(len(self.learner.layout.actions)))

    @functools.cached_property
    def columns(self) -> Mapping[str, NDArray[Any]]:
        """The columns that the model may read, as people by contexts by trials."""
        hidden = set(self.learner.layout.names("hidden"))
        hidden -= {s.split.factor for s in self.learner.wiring.sources if s.split}
        return {k: v for k, v in self.series.columns.items() if k not in hidden}

    @functools.cached_property
    def _single(self) -> Mapping[str, NDArray[Any]]:
        return {k: v.astype(np.float32) if v.dtype == float else v for k, v in self.columns.items()}

    @functools.cached_property
    def _lanes_of(self) -> Callable[[bytes], Any]:
        """Batches of columns ready for compiled code. Optimisers ask for the same ones again."""

        @functools.lru_cache(maxsize=8)
        def gather(people: bytes) -> Any:
            index = np.frombuffer(people, dtype=np.int64)
            with jax.enable_x64(True):
                return jax.device_put(
                    {k: np.moveaxis(v[index], 0, -1).copy() for k, v in self.columns.items()}
                )

        return gather

    def _batched(
        self, kernel: Any, free: NDArray[Any], people: Any, lanes: int | None, *static: bool
    ) -> Any:
        people = np.arange(len(free)) if people is None else np.asarray(people)
        free, parts = np.asarray(free, dtype=float), []
        for index, real in _padded(len(free), lanes or lane_count(len(free))):
            columns = self._lanes_of(people[index].astype(np.int64).tobytes())
            leaves, tree = jax.tree.flatten(kernel(self.learner, free[index].T, columns, *static))
            parts.append([np.asarray(leaf)[..., :real] for leaf in leaves])
        joined = [np.concatenate(leaf, axis=-1) for leaf in zip(*parts, strict=True)]
        return jax.tree.unflatten(tree, [np.moveaxis(leaf, -1, 0) for leaf in joined])

    def values(self, free: NDArray[Any], people: Any = None, *, linked: bool) -> NDArray[Any]:
        """Log-likelihoods in float64."""
        return np.asarray(self._batched(_values, free, people, None, linked, False)[0])

    def gradients(
        self, free: NDArray[Any], people: Any = None, *, linked: bool, lanes: int | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Log-likelihoods and their exact gradients. Fix `lanes` to avoid recompiling."""
        total, gradient = self._batched(_gradients, free, people, lanes, linked)
        return total, gradient

    def record(self, natural: NDArray[Any]) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
        """Log-probabilities and signals, as people by contexts by trials (by options)."""
        log_p, signals = self._batched(_values, natural, None, None, False, True)[1]
        return log_p, signals

    def draws(self, linked: NDArray[Any], people: NDArray[Any]) -> NDArray[Any]:
        """Float32 log-likelihoods of link-scale draws, given as people by parameters by draws.

        The number of draws must be a multiple of `DRAW_LANES`.
        """
        count, width, draws = linked.shape
        each = draws // DRAW_LANES
        blocks = linked.astype(np.float32, copy=False).reshape(count, width, each, DRAW_LANES)
        parts = []
        for index, real in _padded(count * each, _BLOCKS_A_CALL):
            person, block = np.divmod(index, each)
            columns = {name: column[people[person]] for name, column in self._single.items()}
            totals = _draws(self.learner, blocks[person, :, block], columns, np.int32(real))
            parts.append(np.asarray(totals)[:real])
        return np.concatenate(parts).reshape(count, draws)
