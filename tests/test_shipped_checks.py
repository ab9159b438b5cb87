"""Every shipped agent, model and task passes the checks. New ones are found without a list."""

import pytest

import simkit as sk
from simkit import agents
from simkit.agents import MODELS, BetaBeliefLearner, ProspectDeltaLearner
from simkit.environments import (
    TASKS,
    DriftingBandit,
    PersonaBlocks,
    ReversalBandit,
    ThreatSchedule,
    Visits,
)
from simkit.testing import agent_cases, check_agent, environment_cases

BANDIT = DriftingBandit(threat=ThreatSchedule())
SET_UP = {DriftingBandit: BANDIT, Visits: Visits(ReversalBandit(block_trials=20))}
CLASSES = [x for x in map(vars(agents).get, agents.__all__) if isinstance(x, type)]


def task_for(agent):
    return PersonaBlocks() if agent.actions else BANDIT


@pytest.mark.parametrize(
    "case",
    [case for agent in CLASSES for case in agent_cases(agent, task_for(agent), examples=30)],
    ids=str,
)
def test_agent(case):
    case()


def test_the_belief_learners_other_choice_rule():
    agent = BetaBeliefLearner(choice_rule="mass")
    check_agent(agent, PersonaBlocks(), only=["probabilities", "gradients"], examples=30)


@pytest.mark.parametrize("model", MODELS.values(), ids=list(MODELS))
def test_named_model(model):
    """Its equations are its class's. What a model can add is a leak, or an idle parameter."""
    only = ["runs", "no_leak", *(["influence"] if model.split else [])]
    check_agent(model, task_for(model.agent), only=only)


@pytest.mark.parametrize(
    "case",
    [case for task in TASKS.values() for case in environment_cases(SET_UP.get(task, task))],
    ids=str,
)
def test_task(case):
    case()


def test_the_utility_curve_matters_only_with_outcomes_of_other_sizes():
    (result,) = check_agent(sk.Model(ProspectDeltaLearner), BANDIT, only="influence")
    assert result.status == "passed"
    assert result.message.startswith("This task cannot identify shape:")
