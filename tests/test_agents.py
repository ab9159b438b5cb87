"""Each learner against values worked out from its equations."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import simkit as sk
from simkit import agents
from simkit.agents.belief import mass_above_half
from simkit.environments import DriftingBandit, PersonaBlocks, ReversalBandit


def person(task, **columns):
    trials = pd.DataFrame(columns).assign(subject="a", trial=lambda t: range(1, len(t) + 1))
    return sk.Dataset(task, trials, pd.DataFrame(index=pd.Index(["a"], name="subject")))


def words(choice, correct_word):
    return person(
        PersonaBlocks(), choice=choice, correct_word=correct_word, block=1, referent="self"
    )


def test_lapse_decay_by_hand():
    agent = agents.LapseDecayLearner(
        reward_rate=0.5,
        punishment_rate=0.25,
        reward_sensitivity=4,
        punishment_sensitivity=2,
        lapse=0.2,
        decay=0.1,
    )
    data = person(DriftingBandit(arms=2), choice=[1, 2, 1], reward=[1, 0, 0], punishment=[1, 1, 0])
    # Values are (0, 0), then (2 - 0.5, 0), then (1.35, -0.5).
    expected = [0.5, 0.8 * special.expit(-1.5) + 0.1, 0.8 * special.expit(1.85) + 0.1]
    found = sk.signals(agent, data)
    assert found["p_choice"].tolist() == pytest.approx(expected, abs=1e-12)
    assert found["reward_prediction_error"].tolist() == pytest.approx([4, 0, -1.8])
    assert sk.log_likelihood(agent, data).item() == pytest.approx(np.log(expected).sum())


def test_a_hopeless_choice_keeps_its_exact_log_probability():
    agent = agents.LapseLearner(reward_rate=1, reward_sensitivity=2000, lapse=0)
    data = person(DriftingBandit(arms=2), choice=[1, 2], reward=[1, 0], punishment=0)
    assert sk.log_likelihood(agent, data).item() == pytest.approx(math.log(0.5) - 2000)


def test_prospect_utility_bends_large_outcomes():
    task = DriftingBandit(arms=2, reward_size=9, punishment_size=4)
    data = person(task, choice=[1, 2, 1], reward=[9, 0, 0], punishment=[0, 4, 0])
    agent = agents.ProspectDecayLearner(shape=0.5, consistency=1, loss_aversion=1.5, retention=0.5)
    found = sk.signals(agent, data)
    assert found["utility"].tolist() == pytest.approx([3, -3, 0])
    assert found["p_choice"].iloc[2] == pytest.approx(special.expit(2 * (1.5 + 3)))


def test_positivity_bias_acts_on_choice_alone():
    agent = agents.ValenceLearner(
        positive_rate=0.5,
        negative_rate=0.25,
        temperature=0.5,
        initial_bias=0.2,
        positivity_bias=0.3,
    )
    data = words(["positive", "positive", "negative", "negative"], ["positive", *["negative"] * 3])
    # Q[positive] goes 0.2, 0.6, 0.2, 0.2, and Q[negative] becomes 0.25 after the third trial.
    found = sk.signals(agent, data)
    expected = special.expit(np.array([0.5, 0.9, 0.5, 0.25]) / 0.5)
    assert found["p_positive"].tolist() == pytest.approx(expected, abs=1e-12)
    assert found["prediction_error"].tolist() == pytest.approx([0.8, -1.6, 1, 0.75])


def test_initial_evidence_fades_with_memory():
    agent = agents.BetaBeliefLearner(
        positive_trait=2,
        negative_trait=1,
        memory_decay=0.5,
        temperature=0.25,
        positive_initial=5,
        negative_initial=2,
    )
    found = sk.signals(agent, words(["positive"] * 3, ["negative", "positive", "positive"]))
    # The evidence (a, b) goes (5, 2), (3, 2.5), (3, 1.75), (3, 1.375).
    alpha, beta = np.array([7, 5, 5]), np.array([3, 3.5, 2.75])
    expected = special.expit((alpha - beta) / (alpha + beta) / 0.25)
    assert found["p_positive"].tolist() == pytest.approx(expected, abs=1e-12)
    assert found["belief_mean"].tolist() == pytest.approx(stats.beta.mean(alpha, beta))
    assert found["belief_variance"].tolist() == pytest.approx(stats.beta.var(alpha, beta))
    assert found["effective_learning_rate"].tolist() == pytest.approx(
        [1 / 8.5, 1 / 7.75, 1 / 7.375]
    )


def test_mass_above_half_is_within_its_stated_error():
    alpha, beta = np.meshgrid(*[np.geomspace(0.01, 150, 60)] * 2)
    assert np.abs(mass_above_half(alpha, beta) - stats.beta.sf(0.5, alpha, beta)).max() < 0.002


def test_a_sharper_belief_makes_the_mass_rule_surer():
    def first(rule, weight):
        traits = {"positive_trait": 3 * weight - 1, "negative_trait": 2 * weight - 1}
        agent = agents.BetaBeliefLearner(choice_rule=rule, temperature=0.5, **traits)
        return sk.signals(agent, words(["positive"], ["positive"]))["p_positive"].item()

    assert first("mean", 1) == pytest.approx(first("mean", 10))
    assert first("mass", 1) == pytest.approx(special.expit((2 * 11 / 16 - 1) / 0.5), abs=0.002)
    assert first("mass", 10) > first("mass", 1) + 0.1


def test_baselines_by_hand():
    data = person(ReversalBandit(), choice=[1, 1, 2], reward=[1, 0, 0])
    stay = sk.signals(agents.WinStayLoseShift(win_stay=0.9, lose_shift=0.6), data)
    assert stay["p_choice"].tolist() == pytest.approx([1 / 3, 0.9, 0.3])
    q = agents.QLearner(gain_rate=0.5, loss_rate=0.2, inverse_temperature=2, perseveration=1)
    # The first arm's value goes 0, 0.5, 0.2.
    expected = [1 / 3, special.softmax([2, 0, 0])[0], special.softmax([1.4, 0, 0])[1]]
    assert sk.signals(q, data)["p_choice"].tolist() == pytest.approx(expected)
    assert sk.log_likelihood(agents.RandomAgent(), data).item() == pytest.approx(-3 * math.log(3))


@pytest.mark.parametrize(
    ("name", "count"),
    {
        "valence_general": 4,
        "valence": 5,
        "valence_asymmetric": 6,
        "valence_self_other": 7,
        "belief": 4,
        "belief_self_other": 7,
        "belief_self_other_shared_memory": 8,
        "belief_self_other_initial": 9,
    }.items(),
)
def test_persona_models_have_the_papers_parameter_counts(name, count):
    assert len(agents.MODELS[name].free) == count


@pytest.mark.parametrize("value", [-0.1, 1.1, math.nan, "0.5", True])
def test_parameters_are_validated(value):
    with pytest.raises(sk.SimkitError, match="lapse must be"):
        agents.LapseLearner(lapse=value)


def test_only_the_domain_is_enforced():
    assert agents.LapseLearner(lapse=1, reward_sensitivity=100).reward_sensitivity == 100
    with pytest.raises(sk.SimkitError, match="temperature"):
        agents.ValenceLearner(temperature=0)
    with pytest.raises(KeyError, match="Did you mean 'belief'"):
        agents.MODELS["beleif"]
