"""The layouts that experiment software writes, and the real data."""

import tomllib
from pathlib import Path

import pandas as pd
import pytest

import simkit as sk
from simkit.environments import DriftingBandit, PersonaBlocks, ReversalBandit, ThreatSchedule

FIXTURES = Path(__file__).parent / "fixtures" / "reading"
TASK = ReversalBandit(arms=2)
CLEAN = "1e5,2,0.0\n1e5,2,1.0\n1e5,1,1.0\n007,1,1.0\n007,,\n007,2,0.0\n"
OPTIONS = {
    "jspsych.json": """
        columns = { subject = "response.code", choice = "response", reward = "won" }
        where = { screen = "choice", practice = { not = true } }
        fill = { subject = "above", reward = "below" }
        values.choice = { f = 1, j = 2 }
    """,
    "jspsych.csv": """
        columns = { trial = "trial_index", choice = "response", reward = "won" }
        where.screen = "choice"
        values.response = { f = 1, j = 2 }
    """,
    "psychopy": """
        columns = { trial = "trials.thisN", choice = "key_resp.keys" }
        values.choice = { left = 1, right = 2 }
    """,
    "gorilla.csv": """
        columns = { subject = "Participant Private ID", choice = "Response", reward = "Correct" }
        where."Zone Type" = ["response_button_image", "timelimit_screen"]
        values.choice = { "blue.png" = 1, "red.png" = 2 }
    """,
}


def played(data):
    columns = data.trials[["subject", "choice", "reward"]]
    return columns.to_csv(index=False, header=False, lineterminator="\n")


@pytest.mark.parametrize("name", OPTIONS)
def test_exports_read_with_options_from_toml(name):
    assert played(sk.read_trials(FIXTURES / name, TASK, **tomllib.loads(OPTIONS[name]))) == CLEAN


def test_psychopy_without_trial_numbers_tells_none_from_empty():
    data = sk.read_trials(
        FIXTURES / "psychopy" / "*.csv",
        TASK,
        columns={"choice": "key_resp.keys", "rt": "key_resp.rt"},
        where={"choice": {"not": ""}},
        values={"choice": {"left": 1, "right": 2}},
    )
    assert played(data) == CLEAN
    assert data.trials["rt"].fillna(0).tolist() == [0.62, 0.702, 0.388, 0.512, 0, 0.431]
    assert "If 'trials.thisN' counts trials" in " ".join(data.notes)


def test_a_page_of_html_in_a_cell_does_not_decide_the_separator(tmp_path):
    page = "color: red; margin: 0;\n" * 10_000
    text = (FIXTURES / "jspsych.csv").read_text().replace("then wait.", page)
    (tmp_path / "t.csv").write_text(text)
    options = tomllib.loads(OPTIONS["jspsych.csv"])
    assert played(sk.read_trials(tmp_path / "t.csv", TASK, **options)) == CLEAN


def test_gorilla_without_a_filter_names_the_marker_row():
    options = tomllib.loads(OPTIONS["gorilla.csv"]) | {"where": None}
    with pytest.raises(sk.DataError, match="row 2, column 'Trial Number'.*BEGIN TASK.*where"):
        sk.read_trials(FIXTURES / "gorilla.csv", TASK, **options)


def test_a_value_from_below_never_comes_from_the_next_trial_or_person():
    screens = pd.DataFrame(
        {
            "subject": ["a", "a", "a", "a", "b", "b"],
            "screen": ["choice", "choice", "feedback", "choice", "feedback", "choice"],
            "choice": [1, 2, None, 1, None, None],
            "reward": [None, None, 1, None, 1, None],
        }
    )
    with pytest.raises(sk.DataError, match=r"row 0, column 'reward' \(and 1 more\)"):
        sk.read_trials(screens, TASK, where={"screen": "choice"}, fill={"reward": "below"})


def test_the_authors_files_equal_the_stacked_table(shared):
    folder, task = shared / "data" / "aylward2019", DriftingBandit(threat=ThreatSchedule())
    stacked = sk.read_trials(folder / "trials.csv", task, folder / "subjects.csv")
    per_file = {
        "*Safe*": {"condition": "safe"},
        "*Threat*": {"condition": "threat"},
        "*HC*": {"group": "control"},
        "*Anx*": {"group": "symptomatic"},
    }
    original = sk.read_trials(folder / "Bandit*.txt", task, per_file=per_file)
    assert original.trials.shape == (52_800, 7)
    assert original.subjects["group"].value_counts().to_dict() == {"control": 88, "symptomatic": 44}
    pd.testing.assert_frame_equal(original.trials, stacked.trials)
    pd.testing.assert_frame_equal(original.subjects, stacked.subjects[["group"]])
    plain = sk.read_trials(folder / "trials.csv", DriftingBandit())
    pd.testing.assert_frame_equal(plain.trials, stacked.trials)
    with pytest.raises(sk.DataError, match="in both .*Safe.*Threat.*differ in condition"):
        sk.read_trials(folder / "Bandit*.txt", DriftingBandit())


def test_the_reversal_data_needs_no_options(shared):
    folder = shared / "data" / "zorowitz2023"
    data = sk.read_trials(folder / "trials.csv", ReversalBandit(), folder / "subjects.csv")
    assert (len(data.subjects), data.subjects["gad7"].count()) == (406, 386)
    assert (data.subjects["infreq"] > 0).sum() == 85
    own = data.trials[data.trials["subject"] == "02rwq76tp9lcye8vrl41llnh"].head(3)
    assert own[["choice", "net"]].to_numpy().tolist() == [[2, -1], [3, 1], [3, 1]]


def test_the_persona_trials_need_no_options(shared):
    data = sk.read_trials(shared / "reference" / "persona_trials.csv", PersonaBlocks())
    assert (len(data.subjects), len(data.trials), data.notes) == (8, 1536, ())
