import re
import shutil
import tomllib
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simkit as sk
from simkit.agents import MODELS, QLearner
from simkit.cli.templates import template
from simkit.environments import TASKS, DriftingBandit, PersonaBlocks, ThreatSchedule, Visits
from simkit.storage.describing import describe
from simkit.storage.names import registry
from simkit.storage.saving import build
from simkit.storage.toml import to_toml
from simkit.studies import STUDIES, Exclusion, Participants, PowerStudy, SweepStudy
from simkit.studies.files import bundled, read_study, summary

USER = Path(__file__).parent / "fixtures" / "user"
STUDY = """\
study = "power"
test = ["lapse", "group"]
n = [40, 80]

[task]
name = "drifting-bandit"
blocks = 2

[people]
model = { name = "bandit4arm_lapse", formula = "~ group" }
typical = { lapse = 0.5 }
sds = 0.4
recruitment.groups.group = { control = 2, anxious = 1 }
effects.lapse.group = { d = 0.5 }
"""


@pytest.fixture
def read(tmp_path):
    def read(*changes, text=STUDY):
        (tmp_path / "study.toml").write_text(text, "utf-8", newline="")
        return read_study(tmp_path / "study.toml", changes)[0]

    return read


def through_toml(value, hint):
    return build(tomllib.loads(to_toml({"it": describe(value, hint)}))["it"], hint)


def test_a_file_means_what_it_says(read):
    study = read()
    assert (study.task, study.n) == (DriftingBandit(blocks=2), (40, 80))
    assert study.test == (("lapse", "group"),)
    assert study.people.model == MODELS["bandit4arm_lapse"].with_formula("~ group")
    assert study.people.means["lapse"] == 0
    assert study.people.effects == {"lapse": {"group[anxious]": 0.2}}
    assert list(study.people.recruitment.groups["group"].items()) == [
        ("control", 2),
        ("anxious", 1),
    ]


@pytest.mark.parametrize("text", ["\ufeff" + STUDY, STUDY.replace("\n", "\r\n"), STUDY.rstrip()])
def test_files_from_other_editors(read, text):
    assert read(text=text) == read()


@pytest.mark.parametrize(
    ("size", "estimate"),
    [("0.3", 0.3), ("{estimate=0.3}", 0.3), ("{d=2}", 0.8), ("{natural=0.341344746}", 1)],
)
def test_effect_sizes(read, size, estimate):
    people = read(f"people.effects.lapse.group={size}").people
    assert people.coefficient("lapse", "group") == pytest.approx(estimate)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("replicats=5", "Unknown key 'replicats'. Did you mean 'replicates'?"),
        ("task.blokcs=5", "task: Unknown key 'blokcs'. Did you mean 'blocks'?"),
        ("task.threat.frist=safe", "task.threat: Unknown key 'frist'. Did you mean 'first'?"),
        ("task.threat.first=save", "task.threat.first: Unknown value 'save'. Did you mean 'safe'"),
        ("task.name=drifting_bandit", "Did you mean 'drifting-bandit'?"),
        ("study=powr", "Did you mean 'power'?"),
        ("people.model.formla=x", "people.model: Unknown key 'formla'. Did you mean 'formula'?"),
        ("people.typical.laps=0.1", "people.typical: Unknown free parameter 'laps'"),
        ("people.typical.lapse=1.5", "strictly inside the fitting range"),
        ("people.means.lapse=1", "in typical or in means, not in both"),
        ("people.effects.lapse.grup=1", "people.effects.lapse.grup: Unknown term 'grup'"),
        ("people.effects.lapse.group.estimate=1", "exactly one of d, estimate and natural"),
        ("people.effects.lapse.group={D=1}", "Unknown key 'D'"),
        ("people.sds=true", "Expected a number, not true"),
        ("task.blocks=2.5", "task.blocks: Expected a whole number, not 2.5"),
        ("task.blocks=true", "task.blocks: Expected a whole number, not true"),
        ("task.drift_speed=0,5", "task.drift_speed: Expected a number, not '0,5'"),
        ("task.arms=1", "task: arms must be a whole number from 2"),
        ("alpha=nan", "alpha: Expected a number"),
        ('people.model.correlated="false"', "Expected true or false"),
        ("priors.mean=-1", "priors: 'mean' must be > 0"),
        ("test=lapse", "test: Expected a list of 2"),
        ("seed=-1", "seed: A seed must be a whole number"),
        ("n=10000000", "past the limit"),
        ("vary.task.blokcs=[1,2]", "Did you mean 'blocks'?"),
        ("analyses=absent.py:f", "There is no Python file"),
        ("task.name=simkit.userfiles:sys", "not part of simkit"),
        ("task.name=os:system", "Unknown task"),
        ("blocks", "Expected KEY=VALUE"),
    ],
)
def test_mistakes_are_named(read, change, message):
    with pytest.raises(sk.SimkitError, match=re.escape(message)):
        read(change)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", 'Add study = "..."'),
        ('study = "power"', "PowerStudy also needs task, people, test, n"),
        (STUDY.replace('"power"', "“power”"), "straight quotes"),
        (STUDY.replace(" = ", " =\xa0", 1), "<NO-BREAK SPACE>"),
        (STUDY + "replicates = 3\n", "people: Unknown key 'replicates'"),
    ],
)
def test_malformed_files(read, text, message):
    with pytest.raises(sk.SimkitError, match=re.escape(message)):
        read(text=text)


@pytest.mark.parametrize(
    ("axes", "expected"),
    [
        ('"task.blocks" = [2, 4]\nd = [0.2, 0.5]', {"task.blocks": [2, 4], "d": [0.2, 0.5]}),
        ("task.blocks = [2, 4]", {"task.blocks": [2, 4]}),
        ("d.lapse.group = [1, 2]", {"d.lapse.group": [1, 2]}),
        ("d = { small = 0.2, large = 0.8 }", {"d": {"small": 0.2, "large": 0.8}}),
        ("task.threat = { off = false, on = true }", None),
        ("task.long = { name = 'drifting-bandit' }", {"task": {"long": DriftingBandit()}}),
        ("task.threat = { name = 'drifting-bandit' }", {"task": {"threat": DriftingBandit()}}),
        (
            "participants.strict.exclude = [{ measure = 'switch_rate', below = 0.1 }]",
            {"participants": {"strict": Participants(exclude=Exclusion("switch_rate", 0.1))}},
        ),
    ],
)
def test_axes(read, axes, expected):
    study = read(text=f"{STUDY}[vary]\n{axes}")
    assert study.vary == (expected or {"task.threat": {"off": None, "on": ThreatSchedule()}})
    assert through_toml(study, PowerStudy) == study


def test_a_saved_population_can_be_changed(read, tmp_path):
    read().people.save(tmp_path / "pilot.simkit")
    assert read("people=pilot.simkit") == read()
    people = read(
        "people=pilot.simkit",
        "people.sds.lapse=1",
        "people.effects.reward_rate.group.d=1",
        "people.recruitment.groups.group={control=1, anxious=3}",
    ).people
    assert people.effects == {
        "lapse": {"group[anxious]": 0.2},
        "reward_rate": {"group[anxious]": 0.4},
    }
    assert (people.sds["lapse"], people.recruitment.groups["group"]["anxious"]) == (1, 3)
    with pytest.raises(sk.SimkitError, match="no longer apply"):
        read("people=pilot.simkit", "people.model.ranges.lapse=[0, 0.5]")


def test_tables_are_found_beside_the_file(read, tmp_path):
    walks = pd.DataFrame(
        {f"p_{k}{arm}": [arm / 4] * 100 for k in ("reward", "punish") for arm in (1, 2)}
    )
    walks.to_csv(tmp_path / "walks.csv", index=False)
    (tmp_path / "people.csv").write_text("subject,group,name\n1,a,Al\n2,b,Bo\n3,b,Cy\n")
    recruited = "people.recruitment={table='people.csv', columns=['group']}"
    study = read("task.arms=2", "task.walks=walks.csv", recruited)
    assert study.task == DriftingBandit(blocks=2, arms=2, walks=walks)
    assert study.people.recruitment.table.to_dict("list") == {"group": ["a", "b", "b"]}


def test_users_code(tmp_path):
    shutil.copytree(USER, tmp_path / "lab")
    study, seed = read_study(tmp_path / "lab" / "study.toml")
    assert (seed, study.task.bias, study.analyses[0].__name__) == (7, 0.75, "winnings")
    assert build(describe(study), PowerStudy, tmp_path / "lab") == study
    assert build("learner.py:SHARP", sk.Model, USER).fixed == {"sharpness": 5}
    with pytest.raises(sk.SimkitError, match="Did you mean 'Delta'"):
        build("learner.py:Dleta", sk.Model, USER)
    with pytest.raises(sk.SimkitError, match="not a subclass of simkit's Environment"):
        build("learner.py:Delta", sk.Environment, USER)


@pytest.mark.parametrize(
    ("code", "message"), [("x = 1\ny = z\n", "line 2: NameError"), ("def f(:\n", "line 1: Syntax")]
)
def test_a_fault_in_users_code_gives_its_line(tmp_path, code, message):
    (tmp_path / "own.py").write_text(code)
    with pytest.raises(sk.SimkitError, match=f"own.py, {message}"):
        build("own.py:x", sk.Model, tmp_path)


@pytest.mark.parametrize(
    "task",
    [
        *(cls() for cls in TASKS.values() if cls is not Visits),
        Visits(PersonaBlocks(late_probabilities=(0.1, 0.5, 0.9)), labels=(1, 2)),
        DriftingBandit(threat=ThreatSchedule(), schedule_seed=0),
        DriftingBandit(blocks=1, walks=np.random.default_rng(0).random((50, 2, 4))),
    ],
)
def test_tasks_survive_toml(task):
    assert through_toml(task, sk.Environment) == task


@pytest.mark.parametrize("name", MODELS)
def test_models_survive_toml(name):
    again = through_toml(MODELS[name], sk.Model)
    assert (again.wiring, again.free) == (MODELS[name].wiring, MODELS[name].free)


@pytest.mark.parametrize(
    "recruitment",
    [
        sk.Recruitment(
            groups={"group": {"z": 2, "a": 1}},
            covariates={
                "age": stats.gamma(3, scale=2),
                "score": sk.Normal(low=-1, shifts={"a": 1}),
            },
            correlations={"age": {"score": 0.3}},
            extremes=sk.Extremes("score"),
        ),
        sk.Recruitment(
            table=pd.DataFrame({"group": pd.Categorical([*"azaz"], [*"za"]), "score": [1, 2, 4, 8]})
        ),
    ],
)
def test_populations_survive_toml(recruitment):
    model = MODELS["q_learner"].with_formula("~ group * score").with_spread(sd_by="group")
    people = sk.Population.around(model, 0.3, recruitment)
    people = people.with_effect(next(iter(model.free)), "group:score", d=0.4)
    for ours, again in zip(
        people.draw(9, 1), through_toml(people, sk.Population).draw(9, 1), strict=True
    ):
        pd.testing.assert_frame_equal(ours, again, check_exact=True)


def test_order_of_axes_survives_toml():
    axes = {"task": {"b": DriftingBandit(arms=2), "a": DriftingBandit()}, "task.blocks": [1, 2]}
    study = SweepStudy(DriftingBandit(), QLearner(), vary=axes)
    again = through_toml(study, SweepStudy)
    assert again == study
    assert [cell.labels for cell in again.cells] == [cell.labels for cell in study.cells]


@pytest.mark.parametrize("name", registry("preset"))
def test_presets(name):
    people = build(name, sk.Population)
    pd.testing.assert_frame_equal(through_toml(people, sk.Population).table, people.table)


@pytest.mark.parametrize("name", bundled())
def test_bundled_studies_are_valid_and_described(name):
    study = read_study(name)[0]
    assert to_toml(describe(through_toml(study, type(study)))) == to_toml(describe(study))
    assert bundled()[name].read_text("utf-8").startswith("# ")
    assert len(summary(bundled()[name])) > 20


@pytest.mark.parametrize("kind", STUDIES)
def test_templates_list_every_key_with_its_true_default(read, kind):
    text = template(kind)
    for field in attrs.fields(STUDIES[kind]):
        assert re.search(rf"^(# )?{field.alias} = |^\[{field.alias}\b", text, re.MULTILINE)
    if "(required)" not in text:
        uncommented = re.sub(r"^# (\w+ = (?!\.\.\.))", r"\1", text, flags=re.MULTILINE)
        assert to_toml(describe(read(text=uncommented))) == to_toml(describe(read(text=text)))
