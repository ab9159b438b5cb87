import numpy as np
import pandas as pd
import pytest

import simkit as sk
from simkit.environments import DriftingBandit, ReversalBandit


def inspected(choices, rewards):
    tables = [
        pd.DataFrame({"subject": name, "choice": own, "reward": rewards})
        for name, own in choices.items()
    ]
    return sk.inspect_data(sk.read_trials(pd.concat(tables), ReversalBandit(arms=2)))


def test_known_people():
    summary = inspected(
        {
            "follower": [1, 1, 2, 2] * 4 + [1],
            "indifferent": [1, 1, 1, 2, 1, 1, 1, 2, 1] + [None] * 8,
            "stuck": [2] * 17,
            "absent": [None] * 17,
        },
        [1, 0] * 8 + [1],
    )
    people = summary.people.to_dict("list")
    assert list(summary.people.index) == ["absent", "follower", "indifferent", "stuck"]
    assert people["missed"] == [17, 0, 8, 0]
    assert people["stay"][1:] == [0.5, 0.5, 1]
    assert people["outcome_z"] == [0, 4, 0, 0]
    assert people["p"] == pytest.approx([1, 4 * 3.167124e-5, 1, 4 / 2**16])
    assert summary.like_chance == ["absent", "indifferent"]
    for line in (
        "People: 4",
        "Trials: 68 (17 a person)",
        "Missed trials: 25 (36.8%); most by absent (17)",
        "choice: 1 (16), 2 (27); 25 missing",
        "There is no trial column",
        "Like chance: 2 of 4 (absent, indifferent)",
        "One option on 95% of trials or more: 1 of 4 (stuck)",
    ):
        assert line in str(summary)


def test_repeats_are_counted_within_a_context():
    trials = pd.DataFrame({"condition": ["safe", "threat"] * 3, "choice": [1, 2] * 3})
    data = sk.read_trials(trials.assign(subject="a", gain=0, loss=0), DriftingBandit())
    assert sk.inspect_data(data).people["stay"].tolist() == [1]


def test_about_one_random_chooser_in_twenty_escapes():
    rng, size = np.random.default_rng(1), 2_000 * 100
    trials = pd.DataFrame({"subject": np.arange(size) // 100, "choice": rng.integers(1, 4, size)})
    trials["reward"] = rng.random(size) < np.where(trials["choice"] == 1, 0.8, 0.2)
    people = sk.inspect_data(sk.read_trials(trials, ReversalBandit())).people
    assert 0.94 < people["like_chance"].mean() < 0.975
