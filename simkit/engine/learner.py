"""One person's agent on one trial: the only place where an agent's methods are called."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import jax
import jax.numpy as jnp

from simkit._fields import assemble
from simkit.agent import Agent, Update
from simkit.environment import Layout, Record
from simkit.errors import DefinitionError, listing
from simkit.model import Source, Split, Wiring

Row = Mapping[str, Any]
Values = Mapping[str, Sequence[Any]]


@attrs.frozen(cache_hash=True)
class Learner:
    """A model joined to a task's layout. Hashable, so that compiled code is reused."""

    wiring: Wiring
    layout: Layout

    def __attrs_post_init__(self) -> None:
        needed = self.wiring.agent.actions
        if needed is not None and tuple(needed) != self.layout.actions:
            raise DefinitionError(
                f"{self.name} needs the actions {listing(needed)}, but {self.layout.name} has "
                f"{listing(self.layout.actions)}. Use another task or another agent."
            )
        for source in self.wiring.sources:
            if source.split:
                self._codes(source.split)

    @property
    def name(self) -> str:
        """The agent's class name."""
        return self.wiring.agent.__name__

    def _codes(self, split: Split) -> list[int]:
        labels = {k: c.labels for k, c in self.layout.columns if c.labels}.get(split.factor)
        if labels is None or set(labels) != set(split.levels):
            has = f"its levels are {listing(labels)}" if labels else "it has no such factor"
            raise DefinitionError(
                f"{self.name} is split by {split.factor} ({listing(split.levels)}), which does "
                f"not suit {self.layout.name}: {has}. Change the task or the model's split."
            )
        return [labels.index(level) for level in split.levels]

    def values(self, free: jax.Array, linked: bool) -> Values:
        """Each parameter's natural value at each level of its split, from the free parameters."""
        natural = [
            scale.natural(free[i]) if linked else free[i]
            for i, scale in enumerate(self.wiring.scales)
        ]

        def levels(source: Source) -> list[Any]:
            parts = [value if i is None else natural[i] for i, value in source.parts]
            if not source.split or source.split.coding == "levels":
                return parts
            index = source.parts[0][0]
            direct = linked and index is not None
            mean = free[index] if direct else source.scale.linked(jnp.asarray(parts[0], free.dtype))
            first = mean - sum(parts[1:]) / len(parts)
            return [source.scale.natural(first + shift) for shift in (0, *parts[1:])]

        return {source.field: levels(source) for source in self.wiring.sources}

    def _call(self, method: str, values: Values, row: Row, *args: Any) -> Any:
        """Call a method on the agent as it is on this trial."""
        cues, known, withheld = self.layout.names("cue"), dict(self.wiring.options), {}
        for source in self.wiring.sources:
            value, split = values[source.field][0], source.split
            if split and method != "update" and split.factor not in cues:
                withheld[source.field] = split.factor
                continue
            if split and split.factor not in row:
                raise DefinitionError(
                    f"{source.field} is split by {split.factor}, but the data has no such column."
                )
            if split:
                for code, other in zip(self._codes(split), values[source.field], strict=True):
                    value = jnp.where(row[split.factor] == code, other, value)
            known[source.field] = value
        agent: Agent = assemble(self.wiring.agent, known)
        try:
            return getattr(agent, method)(*args)
        except AttributeError as error:
            field = next((name for name in withheld if repr(name) in str(error)), None)
            if field is None:
                raise
            raise DefinitionError(
                f"{self.name}.{method} reads {field}, which is split by {withheld[field]}. That "
                "is not known before the choice, so the answer would leak. Split it by a cue."
            ) from None

    def _record(self, role: str, row: Row) -> Record:
        names = self.layout.names(role) + (["net"] if role == "outcome" else [])
        return Record({k: row[k] for k in names if k in row}, role, self.name, self.layout.name)

    def start(self, values: Values, row: Row, dtype: Any) -> Any:
        """The initial state, with every number held as `dtype`."""
        state = self._call("initial_state", values, row, len(self.layout.actions))
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, _held_as(leaf, dtype)), state)

    def policy(self, values: Values, state: Any, row: Row) -> jax.Array:
        """The log-probability of each option."""
        log_p = jnp.asarray(self._call("policy", values, row, state, self._record("cue", row)))
        if log_p.shape != (len(self.layout.actions),):
            raise DefinitionError(
                f"{self.name}.policy returned shape {log_p.shape}, but {self.layout.name} has "
                f"{len(self.layout.actions)} options. Return one log-probability for each."
            )
        return log_p

    def update(self, values: Values, state: Any, row: Row) -> Update:
        """The state after the trial, and the agent's signals."""
        cue, outcome = self._record("cue", row), self._record("outcome", row)
        result = self._call("update", values, row, state, cue, row["choice"], outcome)
        new, signals = result if isinstance(result, Update) else (result, {})
        before, after = (jax.tree.map(jnp.shape, tree) for tree in (state, new))
        layouts: list[Any] = [jax.tree.structure(tree) for tree in (state, new)]
        if before != after or layouts[0] != layouts[1]:
            raise DefinitionError(
                f"{self.name}.update changed the state's shape from {before} to {after}. "
                "Return the whole state, laid out as initial_state lays it out."
            )
        return Update(jax.tree.map(self._like, state, new), signals)

    def _like(self, old: jax.Array, new: Any) -> jax.Array:
        if _is_float(new) and not _is_float(old):
            raise DefinitionError(
                f"{self.name}.initial_state holds whole numbers where update puts fractions, "
                "which would be cut off. Start from floats, as 0.0 or jnp.zeros(options)."
            )
        return jnp.asarray(new, old.dtype)


def _is_float(value: Any) -> bool:
    return bool(jnp.issubdtype(jnp.result_type(value), jnp.floating))


def _held_as(value: Any, dtype: Any) -> Any:
    return dtype if _is_float(value) else jnp.result_type(value)


def select(condition: jax.Array, yes: Any, no: Any) -> Any:
    """`jnp.where` over two states."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), yes, no)
