"""What reading refuses, and what it notes."""

from types import SimpleNamespace

import attrs
import pandas as pd
import psutil
import pytest

import simkit as sk
from simkit.environments import DriftingBandit, PersonaBlocks, ReversalBandit, ThreatSchedule
from simkit.limits import LIMITS

HEAD = "subject,trial,choice,reward,punishment\n"
GOOD = HEAD + "a,1,1,0,0\na,2,2,1,0\nb,1,3,0,1\nb,2,4,1,1\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, task=None, people=None, **options):
        (tmp_path / "t.csv").write_text(text)
        if people is not None:
            (tmp_path / "s.csv").write_text(people)
            options.setdefault("subjects", "s.csv")
        return sk.read_trials("t.csv", task or DriftingBandit(), **options)

    return read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "b,3,5,0,0", "t.csv, row 6, column 'choice': '5' is not one of 1, 2, 3, 4.*values"),
        (GOOD + "b,3,0,0,0", "row 6, column 'choice': '0' is ambiguous, as 4 occurs.*row 5"),
        (GOOD + "b,3,1,100,0", "row 6, column 'reward': '100' .* reward is 0 or 1"),
        (GOOD + "b,3,1,-1,0", "row 6, column 'reward': '-1' is not possible"),
        (GOOD + "b,3,1,inf,0", "row 6, column 'reward': 'inf' is not possible"),
        (GOOD + "b,3,1,0,-1", "row 6, column 'punishment'.*sign is unclear"),
        (GOOD + "b,3,1,,0", "row 6, column 'reward'.*answered trial without its reward"),
        (GOOD + "b,3,1,0", "row 6, column 'punishment'.*answered trial"),
        (GOOD + "a,2,2,1,0", "row 6, column 'trial': duplicate.*'a', trial 2 is also at .*row 3"),
        (GOOD + "b,2.5,1,0,0", "row 6, column 'trial': '2.5' is not a whole number"),
        (GOOD + "b,,1,0,0", "row 6, column 'trial': an empty cell is not a trial number"),
        (GOOD + ",3,1,0,0", "row 6, column 'subject': an empty cell is not an id"),
        (GOOD + "b,3,1,0,0,5", "row 6 has 6 cells, but the header .row 1. has 5"),
        (GOOD + '"b,3,1,0,0\nb,4,1,0,0', "line 7.*quotation mark"),
        (GOOD.replace("choice", "key"), "no column for 'choice'.*'key'.*columns="),
        (GOOD.replace("subject", "who"), "no column for 'subject'.*filename="),
        ("id,pid,choice,gain,loss\n1,2,1,0,0", "several columns that could be 'subject'"),
        ("id,choice,choice,gain,loss\na,1,2,0,0", r"'choice \[2\]', 'choice \[3\]'"),
        ("id,group,choice,gain,loss\na,x,1,0,0\na,y,1,0,0", "row 3, column 'group'.*conflicts"),
        ("id,condition,choice,gain,loss\na,calm,1,0,0", "'calm' is not one of safe, threat"),
        (HEAD + "a,1,,,", "No trial in t.csv has a choice"),
        (HEAD + "".join(f"{i},1,1,0,0\n" for i in range(20)), "not a person's id"),
        (HEAD, "no rows under its header"),
        ("\n", "t.csv is empty"),
    ],
)
def test_bad_trials_are_refused(read, text, message):
    with pytest.raises(sk.DataError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"choice": "choise"}}, "Did you mean 'choice'"),
        ({"columns": {"key": "choice"}}, "no column for 'choice'"),
        ({"columns": {"choice": ["a", "b"]}}, "must be one header"),
        ({"columns": "choice"}, "columns must look like"),
        ({"values": {"f": 1}}, "values must look like"),
        ({"values": {"chioce": {"f": 1}}}, "In values: Unknown column 'chioce'"),
        ({"values": {"choice": {"1": 2}}}, "row 3.*List every choice"),
        ({"values": {"choice": {"f": 1, "F": 2}}}, "twice"),
        ({"where": {"subject": "c"}}, "No row of t.csv passes.*holds 'a', 'b'"),
        ({"where": {"trial": {"over": 1}}}, "Unknown test 'over'"),
        ({"fill": {"reward": "up"}}, "'above' or 'below'"),
        ({"per_file": {"T*": {"group": "x"}}}, "matches none of: t.csv"),
        ({"per_file": {"t*": {"group": "x"}, "*v": {"group": "y"}}}, "two values of group"),
        ({"per_file": {"t*": {"subject": "a"}}}, "column 'subject' holds 'b'"),
        ({"filename": "sub-{subject}"}, "does not fit"),
        ({"filename": "{subject}{group}"}, "something must separate"),
        ({"wide": "{column}_{trial}"}, "no columns for 'choice'"),
        ({"encoding": "latin-99"}, "Unknown encoding"),
        ({"decimal": ";"}, "decimal must be"),
        ({"allow_unchosen": "no"}, "true or false"),
        ({"subjects": {"source": "t.csv", "colums": {}}}, "Did you mean 'columns'"),
        ({"subjects": "absent.csv"}, "There is no file absent.csv"),
        ({"task": DriftingBandit(threat=ThreatSchedule())}, "no column for 'condition'.*per_file"),
    ],
)
def test_bad_options_are_refused(read, options, message):
    with pytest.raises(sk.DataError, match=message):
        read(GOOD, **options)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "json", "xls"])
def test_a_file_of_the_wrong_kind_is_named(suffix, tmp_path):
    (tmp_path / f"t.{suffix}").write_text(GOOD)
    with pytest.raises(sk.DataError, match=f"t.{suffix}"):
        sk.read_trials(tmp_path / f"t.{suffix}", DriftingBandit())


def test_every_assumption_is_noted(read):
    data = read("Pilot\nsubjID,choice,gain,loss\na,0,1,0\na,,1,0\na,2,0,-1\n")
    assert data.notes == (
        "Row 2 was taken as the header, and the text above it was skipped (t.csv).",
        "Columns were read so: 'subjID' as subject, 'gain' as reward, 'loss' as punishment.",
        "Choices count from 0: 0 to 3 were read as 1 to 4.",
        "reward was ignored on 1 of the trials without a choice, first at t.csv, row 4.",
        "punishment is coded as a negative number; its size was used.",
        "There is no trial column, so the order of the rows was used.",
        "Nobody chose option 2, 4 of the task's 4 in 2 answered trials. Check the number of "
        "options, and how choices are coded.",
        "There is no condition column, so trials are not split by condition.",
        "There is no shock column, so agents that use it cannot be fitted.",
        "Trials without a choice were read as missed: 1.",
    )
    assert data.trials["net"].fillna(9).tolist() == [1, 9, -1]


def test_an_option_that_nobody_chose(read):
    text = "id,choice,reward\n" + "".join(f"{i // 40},{i % 2 + 1},1\n" for i in range(120))
    with pytest.raises(sk.DataError, match="Nobody chose option 3.*allow_unchosen"):
        read(text, ReversalBandit())
    assert "Nobody chose" in " ".join(read(text, ReversalBandit(), allow_unchosen=True).notes)


def test_a_zero_that_marks_missed_trials_is_not_the_first_option(read):
    text = "id,choice,reward\n" + "a,0,0\na,1,1\na,2,1\na,2,0\n" * 12
    with pytest.raises(sk.DataError, match="'0' never has an outcome"):
        read(text, ReversalBandit())
    data = read(text, ReversalBandit(arms=2), values={"choice": {"0": ""}})
    assert data.trials["choice"].fillna(0).tolist()[:4] == [0, 1, 2, 2]


def test_values_are_replaced_all_at_once(read):
    values = {"choice": {1: 2, 2: 1, "no response": None}, "reward": {100: 1}}
    text = "id,choice,reward\na,1.0,100\na,2,0\na,No Response,0"
    data = read(text, ReversalBandit(arms=2), values=values)
    assert data.trials["choice"].fillna(0).tolist() == [2, 1, 0]
    assert data.trials["net"].fillna(0).tolist() == [1, -1, 0]


def test_filters(read):
    data = read(GOOD, where={"trial": {"min": 2, "max": 2}, "subject": ["b", "c"]})
    assert data.trials["choice"].tolist() == [4]
    assert "where names 'c', which 'subject' never holds" in data.notes[0]
    ids = HEAD + "7,1,1,0,0\n7.0,1,2,0,0\n007,1,3,0,0"
    assert read(ids, where={"subject": {"not": 7}}).trials["choice"].tolist() == [3, 2]


def test_trial_numbers_that_restart_in_each_block(read):
    text = "id,block,trial,choice,reward\na,10,1,3,0\na,2,2,2,0\na,2,1,1,1\n"
    with pytest.raises(sk.DataError, match=r"duplicate.*\['block', 'trial'\]"):
        read(text, ReversalBandit())
    trials = read(text, ReversalBandit(), columns={"trial": ["block", "trial"]}).trials
    assert trials[["trial", "choice"]].to_numpy().tolist() == [[1, 1], [2, 2], [3, 3]]


def test_a_block_number_used_twice_is_noted(read):
    text = "subject,trial,block,referent,choice,correct_word\n" + "".join(
        f"a,{trial},{block},self,Positive,negative\n" for trial, block in enumerate([1, 2, 1])
    )
    assert (
        "returns to an earlier block, first at t.csv, row 4" in read(text, PersonaBlocks()).notes[0]
    )


def test_hidden_columns_follow_the_choices_and_never_block(read):
    text = "id,choice,reward,best_arm,phase,net\na,0,1,0,warm-up,5\na,2,0,1,stable,6"
    trials = read(text, ReversalBandit()).trials
    assert trials.drop(columns=["subject", "trial", "reward"]).to_dict("list") == {
        "choice": [1, 3],
        "best_arm": [1, 2],
        "net": [1, -1],
        "phase_in_file": ["warm-up", "stable"],
        "net_in_file": [5, 6],
    }


def test_a_column_with_our_name_and_another_meaning(read):
    text = "id,condition,choice,gain,loss\na,drug,1,0,0\n"
    assert list(read(text, columns={"condition": ""}).trials)[-1] == "condition_in_file"
    assert read(text, columns={"group": "condition"}).subjects["group"].tolist() == ["drug"]


def test_a_users_task_with_limits(read):
    @attrs.frozen
    class Points(ReversalBandit):
        @property
        def columns(self):
            return {"reward": sk.Column("outcome", limits=(0, 100), aliases=("points",))}

    assert read("id;choice;points\na;1;37,5", Points()).trials["reward"].tolist() == [37.5]
    with pytest.raises(sk.DataError, match="'101' .* a number from 0 to 100"):
        read("id,choice,points\na,1,101", Points())


def test_files_without_ids_or_constants(tmp_path):
    for name in ("patients", "controls"):
        (tmp_path / f"{name}.csv").write_text("who,choice,reward\n" + "x,1,1\ny,2,0\n" * 4)
    task = ReversalBandit(block_trials=2)
    with pytest.raises(sk.DataError, match="no subject column, and 8 rows where the task has 4"):
        sk.read_trials(tmp_path, task)
    with pytest.raises(sk.DataError, match="group for other files but not for .*controls.csv"):
        sk.read_trials(tmp_path, task, per_file={"pat*": {"group": "patient"}})


def test_limits(read, monkeypatch, tmp_path):
    monkeypatch.setitem(LIMITS, "trials", 1)
    with pytest.raises(sk.SimkitError, match="2 trials is past the limit of 1"):
        read(GOOD)
    monkeypatch.setitem(LIMITS, "people", 1)
    with pytest.raises(sk.SimkitError, match="2 people is past the limit of 1"):
        read(GOOD)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1e8))
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(50_000_000)
    with pytest.raises(sk.DataError, match="needs about 0.5 GB of memory, and 0.1 GB is free"):
        sk.read_trials("t.csv", DriftingBandit())


def test_subjects_are_typed_and_matched_by_id(read):
    people = (
        "Participant;Group ;STAI trait;medication\nb;Control;4,5;None\nc;x;no;y\na;control;NA;ssri"
    )
    data = read(GOOD + "d,1,1,0,0\n", people=people)
    assert data.subjects.to_csv().split() == [
        "subject,group,stai_trait,medication",
        "a,Control,,ssri",
        "b,Control,4.5,None",
        "d,,,",
    ]
    assert data.notes[-2:] == (
        "These people have trials but no row in s.csv, so their covariates are missing: d.",
        "These people are in s.csv but have no trials, and were left out: c.",
    )


@pytest.mark.parametrize(
    ("people", "message"),
    [
        ("id,group\na,x\nb,x\na,y", "s.csv, row 4, column 'group': 'y' conflicts with 'x'.*row 2"),
        ("id,age\n7,20\na,30", "row 2, column 'id': '7' has no trials, but '007' has"),
        ("id,age\nx,20", "No id in s.csv"),
        ("code,age\na,20", "no column for 'subject'"),
        ("id,bdi\na,3\nb,-999", "row 3, column 'bdi': '-999' looks like a code"),
        ('id,pay\na,"1,234"\nb,900', "row 2, column 'pay': '1,234' is ambiguous.*decimal="),
        ("id;pay\na;1.234\nb;900", "row 2, column 'pay': '1.234' is ambiguous"),
    ],
)
def test_bad_subjects_are_refused(read, people, message):
    with pytest.raises(sk.DataError, match=message):
        read(GOOD + "007,1,1,0,0", people=people)


def test_options_of_the_subjects_table(read):
    options = {
        "source": "s.csv",
        "columns": {"subject": "code", "group": "dx"},
        "values": {"group": {"0": "control", "1": "anxious"}},
        "missing": [-999],
        "decimal": ".",
    }
    data = read(GOOD, people='code,dx,pay\na,1,"1,234"\nb,0,-999', subjects=options)
    assert data.subjects.to_csv().split()[1:] == ["a,anxious,1234.0", "b,control,"]


def test_a_stray_word_in_a_numeric_covariate_is_located(read):
    data = read(GOOD, people="id,age\na,30\nb,about 40")
    assert "age is text, because s.csv, row 3 holds 'about 40'" in data.notes[-1]


def test_the_order_of_levels_in_a_data_frame_survives(read):
    people = pd.DataFrame({"group": pd.Categorical(["1", "2"], ["2", "1"])})
    data = read(GOOD, subjects=people.set_axis(pd.Index(["b", "a"], name="subject")))
    assert data.subjects["group"].tolist() == ["2", "1"]
    assert list(data.subjects["group"].cat.categories) == ["2", "1"]


def test_per_person_columns_reach_subjects(read):
    text = (
        "id,choice,gain,loss,group,age,rt\n"
        "s10,1,0,0,x,,0.4\ns10,2,0,0,x,31,0.5\ns2,3,0,0,y,25,0.6\ns2,4,0,0,y,25.0,0.7\n"
    )
    data = read(text, per_file={"*.csv": {"site": "north"}})
    assert data.subjects.to_csv().split() == [
        "subject,group,age,site",
        "s2,y,25,north",
        "s10,x,31,north",
    ]
    assert read(text, people="id,age\ns2,25").subjects["age"].tolist() == [25, 31]
    with pytest.raises(sk.DataError, match="'y' conflicts with 'x' in the subjects table for 's2'"):
        read(text, people="id,group\ns2,x")


def test_a_name_that_is_both_ours_and_another_columns(read):
    text, columns = "id,choice,key,gain,loss\na,1,j,0,0\na,2,f,0,0", {"choice": "key"}
    data = read(text, columns=columns, values={"choice": {"f": 1, "j": 2}})
    assert data.trials[["choice", "choice_in_file"]].to_numpy().tolist() == [[2, 1], [1, 2]]
    with pytest.raises(sk.DataError, match="Write 'choice_in_file' or 'key'"):
        read(text, columns=columns, where={"choice": 1})
