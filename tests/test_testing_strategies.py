import random

import numpy as np
import pytest
from hypothesis import find, given, settings

import simkit as sk
from simkit.agents import MODELS, BetaBeliefLearner, LapseDecayLearner, RandomAgent
from simkit.environments import DriftingBandit, PersonaBlocks, ThreatSchedule, Visits
from simkit.testing import strategies

quick = settings(max_examples=25, derandomize=True, database=None, deadline=None)


def smallest(strategy, condition):
    return find(strategy, condition, settings=settings(database=None), random=random.Random(0))


def test_agents_reach_the_edges_and_shrink_to_the_defaults():
    found = smallest(strategies.agents(LapseDecayLearner), lambda agent: agent.lapse == 1)
    assert found == LapseDecayLearner(lapse=1)


def test_values_between_the_edges_shrink_to_round_numbers():
    found = smallest(strategies.agents(LapseDecayLearner), lambda agent: 0.62 < agent.decay < 0.9)
    assert found == LapseDecayLearner(decay=round(found.decay, 2))


@quick
@given(strategies.agents(BetaBeliefLearner))
def test_an_excluded_end_is_never_drawn(agent):
    assert agent.temperature > 0


@quick
@given(strategies.parameters(LapseDecayLearner, edges=False, at={"decay": (0.2, 0.3), "lapse": 1}))
def test_parameters_can_be_held(values):
    assert values["lapse"] == 1
    assert 0.2 <= values["decay"] <= 0.3
    assert 0 < values["reward_rate"] < 1


@quick
@given(strategies.histories(PersonaBlocks()))
def test_a_history_stays_in_one_context_and_hides_the_rule(history):
    assert len({row["block"] for row in history}) == 1
    assert set(history[0]) == {"choice", "block", "referent", "correct_word"}


def test_tasks_vary_knobs_inside_a_wrapper_and_shapes_only_if_asked():
    task = Visits(DriftingBandit())
    found = smallest(strategies.tasks(task), lambda task: task.task.correlation == -1)
    assert found == Visits(DriftingBandit(correlation=-1))
    assert (
        smallest(strategies.tasks(task, shapes=True), lambda t: len(t.actions) != 4).task.arms == 2
    )


@quick
@given(strategies.populations(MODELS["valence_asymmetric"].with_formula("~ bfne")))
def test_populations_can_be_drawn_from(population):
    assert np.isfinite(population.draw(3, seed=1)[1].to_numpy()).all()


@settings(quick, max_examples=8)
@given(strategies.datasets(DriftingBandit(threat=ThreatSchedule()), max_trials=4))
def test_datasets_can_be_scored(data):
    answered = data.trials.groupby("subject", observed=True)["choice"].count().to_numpy()
    scores = sk.log_likelihood(RandomAgent(), data).to_numpy()
    assert scores == pytest.approx(-answered * np.log(4))
