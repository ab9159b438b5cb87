"""One agent in one task, stepped by hand."""

from typing import Any

import attrs
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from simkit.agent import Agent
from simkit.dataset import Dataset, trial_table
from simkit.engine import simulation
from simkit.engine.compilation import compiled
from simkit.engine.learner import Learner
from simkit.environment import Environment, Layout
from simkit.errors import SimkitError, unknown
from simkit.model import model_of


@attrs.frozen
class Trial:
    """One finished trial. Its columns are also attributes, as in `trial.reward`.

    Attributes:
        row: `trial` (from 1), `choice`, the task's columns and `net`, with the task's labels.
        probabilities: The chance that the agent gave each action before choosing.
        signals: What the agent's update reported.
    """

    row: dict[str, Any]
    probabilities: dict[Any, float]
    signals: dict[str, Any]

    def __getattr__(self, name: str) -> Any:
        if name == "row" or name not in self.row:
            raise AttributeError(name)
        return self.row[name]

    def __getitem__(self, name: str) -> Any:
        return self.row[name]


_start_world = compiled()(simulation.start_world)


@compiled("learner")
def _begin(learner: Learner, task: Environment, free: Any, world: Any, noise: Any) -> Any:
    run = simulation.begin(learner, task, learner.values(free, linked=False), world)
    return run, (task, free, noise)


@compiled("learner")
def _look(learner: Learner, run: simulation.Run, constants: Any, trial: Any) -> Any:
    task, free, _ = constants
    return simulation.look(learner, task, learner.values(free, linked=False), run, trial)


@attrs.frozen
class _Packing:
    """How a step's numbers lie in one vector, which is far cheaper to fetch than many."""

    columns: tuple[str, ...]
    signals: tuple[tuple[str, tuple[int, ...]], ...]


jax.tree_util.register_static(_Packing)


@compiled("learner")
def _step(learner: Learner, run: simulation.Run, constants: Any, request: Any) -> Any:
    (task, free, noise), (trial, forced) = constants, request
    now = jax.tree.map(lambda leaf: leaf[trial], noise)
    values = learner.values(free, linked=False)
    run, row, log_p, signals = simulation.advance(
        learner, task, values, run, trial, now, forced=forced
    )
    parts = [*row.values(), jnp.exp(log_p), *signals.values()]
    packing = _Packing(tuple(row), tuple((k, jnp.shape(v)) for k, v in signals.items()))
    return run, jnp.concatenate([jnp.ravel(part).astype(float) for part in parts]), packing


class Episode:
    """One agent in one task. Left to choose, it repeats that person of `simulate` with this seed.

    Args:
        task: The task.
        agent: The agent, with its parameters.
        seed: Fixes the task's randomness and the agent's choices.
        person: The person's position, from 0, which sets the counterbalancing.
    """

    def __init__(
        self, task: Environment, agent: Agent, seed: int | None = None, person: int = 0
    ) -> None:
        model, values = model_of(agent)
        self.task, self.agent = task, agent
        self._learner = Learner(model.wiring, Layout.of(task))
        self._columns = dict(self._learner.layout.columns)
        free, words = np.array(list(values.values()), dtype=float), simulation.seed_words(seed)
        start = _start_world(task, words, np.int32(person), np.int32(person))
        self._run, self._constants = _begin(self._learner, task, free, *start)
        self._history: list[dict[str, float]] = []

    @property
    def done(self) -> bool:
        """Whether every trial has been played."""
        return len(self._history) >= self.task.n_trials

    def _upcoming(self) -> Any:
        trial = min(len(self._history), self.task.n_trials - 1)
        return _look(self._learner, self._run, self._constants, np.int32(trial))

    @property
    def cue(self) -> dict[str, Any]:
        """What can be seen before the next choice."""
        row = self._upcoming()[0]
        return {k: self._label(k, float(row[k])) for k in self._learner.layout.names("cue")}

    @property
    def state(self) -> Any:
        """The agent's state for the next trial (at the end, for the last trial's context)."""
        return jax.tree.map(np.asarray, self._upcoming()[1])

    @property
    def probabilities(self) -> dict[Any, float]:
        """The chance of each action on the next trial."""
        chances = np.exp(np.asarray(self._upcoming()[2])).tolist()
        return dict(zip(self.task.actions, chances, strict=True))

    def _label(self, name: str, value: float) -> Any:
        if name == "choice":
            return self._learner.layout.actions[int(value)]
        column = self._columns.get(name)
        if column is None or not column.whole:
            return value
        return column.labels[int(value)] if column.labels else int(value)

    def step(self, action: Any = None) -> Trial:
        """Play the next trial, with the agent's own choice or with one of the task's labels."""
        actions, trial = self._learner.layout.actions, len(self._history)
        if self.done:
            raise SimkitError(f"The episode ended after {trial} trials. Start a new Episode.")
        if action is not None and action not in actions:
            raise SimkitError(unknown("action", action, actions))
        request = np.array([trial, -1 if action is None else actions.index(action)], np.int32)
        run, packed, packing = _step(self._learner, self._run, self._constants, request)
        numbers = iter(np.asarray(packed).tolist())
        codes = dict(zip(packing.columns, numbers, strict=False))
        if codes["choice"] < 0:
            raise simulation.unsound(self._learner, trial)
        self._run = run
        self._history.append(codes)
        chances = dict(zip(actions, numbers, strict=False))
        signals = {
            name: np.fromiter(numbers, float, np.prod(shape)).reshape(shape)
            if shape
            else next(numbers)
            for name, shape in packing.signals
        }
        row = {"trial": trial + 1} | {name: self._label(name, v) for name, v in codes.items()}
        return Trial(row, chances, signals)

    @property
    def data(self) -> Dataset:
        """The trials so far, as one person called "1"."""
        if not self._history:
            raise SimkitError("The episode has no trials yet. Call step() first.")
        whole = {"choice", *(name for name, column in self._columns.items() if column.whole)}
        codes = {
            name: np.array([row[name] for row in self._history], int if name in whole else float)
            for name in self._history[0]
        }
        ids, count = pd.Index(["1"], name="subject"), len(self._history)
        trials = trial_table(self.task, ids, np.zeros(count, int), np.arange(count) + 1, codes)
        return Dataset(self.task, trials, pd.DataFrame(index=ids))
