"""Simulated data, shaped like real data."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from simkit.agent import Agent
from simkit.dataset import Dataset, trial_table
from simkit.engine.learner import Learner
from simkit.engine.simulation import run_people, seed_words
from simkit.environment import Environment, Layout
from simkit.errors import SimkitError
from simkit.limits import require_size
from simkit.model import Model, model_of
from simkit.population import Population, natural_table
from simkit.recruitment import Recruitment, cells_of
from simkit.scoring import parameter_table
from simkit.seeds import Seed, stream


def simulate(
    task: Environment,
    source: Agent | Population | Model,
    n: int | None = None,
    seed: Seed = None,
    *,
    parameters: pd.DataFrame | None = None,
) -> Dataset:
    """Let people play a task. With one seed, a smaller sample is the beginning of a larger one.

    Args:
        task: The task.
        source: An agent (everyone is the same), a population, or a model with `parameters`.
        n: How many people; 1 by default.
        seed: Fixes everything random.
        parameters: For a model: natural values, a row a person, as in `Fit.subjects`. Other
            columns become covariates.
    """
    seed = stream(seed)
    if isinstance(source, Model) != (parameters is not None) or (parameters is not None and n):
        raise SimkitError(
            "Simulate an agent or a Population with n=..., or a Model with parameters=... alone."
        )
    if isinstance(source, Model):
        assert parameters is not None
        ids = parameters.get("subject", parameters.index)
        truth = parameter_table(source, parameters, pd.Index(ids).astype(str))
        people = parameters.drop(columns=["subject", *truth], errors="ignore")
        return play(task, source, people.set_axis(truth.index), truth, seed)
    n = 1 if n is None else n
    Layout.of(task)
    require_size(people=n, trials=task.n_trials)
    if isinstance(source, Population):
        people, linked = source.draw(n, seed)
        truth = natural_table(source.model, linked)
        return play(task, source.model, people, truth, seed, groups=source.coding.levels)
    model, values = model_of(source)
    people = Recruitment().draw(n, seed)
    return play(task, model, people, pd.DataFrame(values, people.index), seed)


def play(
    task: Environment,
    model: Model,
    people: pd.DataFrame,
    truth: pd.DataFrame,
    seed: Seed,
    *,
    groups: Iterable[str] = (),
    careless: Any = False,
    miss_rate: Any = 0.0,
) -> Dataset:
    """The data of people with known covariates and natural parameters.

    `careless` people choose uniformly. `miss_rate` is the chance of missing each trial.
    """
    n, learner = len(people), Learner(model.wiring, Layout.of(task))
    # Counting within groups keeps counterbalancing from following the order of recruitment.
    cells = pd.Series(cells_of(people, groups))
    inputs = {
        "free": truth.to_numpy(dtype=float),
        "number": np.arange(n, dtype=np.int32),
        "slot": cells.groupby(cells).cumcount().to_numpy(dtype=np.int32),
        "careless": np.broadcast_to(careless, n).astype(bool),
        "miss_rate": np.broadcast_to(miss_rate, n).astype(float),
    }
    runs = run_people(learner, task, seed_words(seed), inputs)
    person = np.repeat(np.arange(n), task.n_trials)
    trial = np.tile(np.arange(1, task.n_trials + 1), n)
    codes = {name: values.ravel() for name, values in runs.items()}
    return Dataset(task, trial_table(task, people.index, person, trial, codes), people, truth)
