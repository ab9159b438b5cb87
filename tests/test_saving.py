import json
import shutil
import zipfile
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest

import simkit as sk
from simkit.agents import MODELS
from simkit.environments import ReversalBandit
from simkit.inference.draws import PosteriorDraws
from simkit.plots import Plot
from simkit.results import Result
from simkit.storage import archive
from simkit.studies.files import read_study
from simkit.userfiles import load_module

FIXTURES = Path(__file__).parent / "fixtures"
SAVED = FIXTURES / "saved"


def assert_same(ours, again):
    if isinstance(ours, pd.DataFrame):
        pd.testing.assert_frame_equal(ours, again, check_exact=True, check_column_type=False)
    elif attrs.has(type(ours)):
        assert type(ours) is type(again)
        assert_same(*(attrs.asdict(each, recurse=False) for each in (ours, again)))
    elif isinstance(ours, dict):
        assert list(ours) == list(again)
        for key in ours:
            assert_same(ours[key], again[key])
    else:
        np.testing.assert_equal(ours, again)


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            new.writestr(name, change(data.decode()) if name == "manifest.json" else data)
    return target


@pytest.fixture(scope="module")
def data():
    return sk.load(SAVED / "fit-1.simkit").data


@pytest.mark.parametrize(
    ("name", "method"), [("q_learner", "hierarchical"), ("q_learner", "ml"), ("random", "ml")]
)
def test_a_fit_comes_back_whole(data, tmp_path, name, method):
    fit = sk.fit(MODELS[name].with_formula("~ group"), data, method, seed=1)
    again = sk.load(fit.save(tmp_path / "fit.simkit"))
    assert_same(fit, again)
    assert again.summary() == fit.summary()


def test_mcmc_draws_come_back(tmp_path):
    rng = np.random.default_rng(0)
    arrays = {field.name: rng.random((2, 5, 3)) for field in attrs.fields(PosteriorDraws)}
    draws = PosteriorDraws(**arrays | {"diverging": rng.random((2, 5)) < 0.5})
    again = sk.load(attrs.evolve(sk.load(SAVED / "fit-1.simkit"), draws=draws).save(tmp_path / "f"))
    assert_same(draws, again.draws)
    assert again.draws.diverging.dtype == bool


def test_awkward_contents_come_back(tmp_path):
    table = pd.DataFrame({"id": ["007", "1e5"], "x": [np.nan, -np.inf], 3: [1, "two"]})
    plot = Plot("curve", "t", {"guide": None}, {"ylim": (0, np.inf)}, {"$table": "a.py:f", 1: 2})
    tables = {"t": table.rename(columns=str), "empty": pd.DataFrame(index=["a"])}
    result = Result(title="ü", answer=[], tables=tables, plots={"p": plot}, seed=2**70)
    again = sk.load(result.save(tmp_path / "r"))
    assert_same(result.plots, again.plots)
    assert_same(table[["id", "x"]].rename(columns=str), again.table[["id", "x"]])
    assert (list(again.table["3"]), len(again.tables["empty"])) == (["1", "two"], 1)
    assert (again.title, again.seed, again.study) == ("ü", 2**70, None)


def test_a_reference_level_that_is_not_text_comes_back(tmp_path):
    model = MODELS["q_learner"].with_formula("~ ill", {"ill": True})
    table = pd.DataFrame({"ill": [False, True, True]})
    people = sk.Population.around(model, 0.5, sk.Recruitment(table=table))
    assert sk.load(people.save(tmp_path / "p")) == people


def test_a_fit_of_format_1_opens():
    fit = sk.load(SAVED / "fit-1.simkit")
    assert fit.data.task == ReversalBandit(block_trials=20)
    assert fit.effects["estimate"][1] == pytest.approx(0.69411087)
    assert fit.contrast({("gain_rate", "group"): 1})["p"] == pytest.approx(fit.effects["p"][1])
    scores = sk.log_likelihood(fit.model, fit.data, fit.data.truth)
    assert scores.sum() == pytest.approx(-289.479096)
    assert len(sk.simulate(fit.data.task, fit.population, n=4, seed=1).subjects) == 4


def test_a_population_of_format_1_opens():
    people = sk.load(SAVED / "population-1.simkit")
    assert people.d("gain_rate", "group") == pytest.approx(1)
    assert people.recruitment.covariates["age"] == sk.Normal(30, 5, low=18)


def test_a_result_of_format_1_opens(tmp_path):
    result = sk.load(SAVED / "result-1.simkit")
    assert list(result.table["power"]) == [0.3, 0.7]
    assert (result.seed, result.study.n, result.versions["simkit"]) == (1, (12, 24), "0.1.0")
    assert result.write(tmp_path).is_file()


def test_the_format_is_open():
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    with zipfile.ZipFile(SAVED / "fit-1.simkit") as file:
        manifest = json.loads(file.read("manifest.json"), parse_constant=refuse)
        assert {Path(name).suffix for name in file.namelist()} == {".json", ".parquet", ".npy"}
        effects = pd.read_parquet(file.open(manifest["content"]["effects"]["$table"]))
    assert (manifest["version"], manifest["kind"], len(effects)) == (1, "fit", 8)


def test_nothing_is_replaced_unasked_or_by_halves(tmp_path, monkeypatch):
    fit, path = sk.load(SAVED / "fit-1.simkit"), tmp_path / "new" / "it.simkit"
    before = fit.population.save(path).read_bytes()
    with pytest.raises(sk.SimkitError, match="overwrite=True"):
        fit.save(path)

    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(archive, "_npy", full)
        with pytest.raises(sk.SimkitError, match="No space left"):
            fit.save(path, overwrite=True)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])
    assert isinstance(sk.load(fit.save(path, overwrite=True)), sk.Fit)


def test_other_files_are_refused(tmp_path):
    good, path = SAVED / "fit-1.simkit", tmp_path / "other"
    for content in (b"", b"subject,choice\n", good.read_bytes()[:5000]):
        path.write_bytes(content)
        with pytest.raises(sk.SimkitError, match="not saved by simkit, or is damaged"):
            sk.load(path)
    rewritten(good, path, lambda text: text.replace('"version": 1', '"version": 2'))
    with pytest.raises(sk.SimkitError, match="Upgrade simkit"):
        sk.load(path)
    with pytest.raises(sk.SimkitError, match="There is no file"):
        sk.load(tmp_path)


def test_numbers_are_not_read_on_a_changed_scale(tmp_path):
    def widen(text):
        manifest = json.loads(text)
        manifest["agents"]["QLearner"]["parameters"]["gain_rate"]["fit"] = [0.0, 0.5]
        return json.dumps(manifest)

    people = sk.load(rewritten(SAVED / "population-1.simkit", tmp_path / "old", widen))
    assert people.model.free["gain_rate"].scale.high == 0.5
    with pytest.raises(sk.SimkitError, match="have changed"):
        sk.simulate(ReversalBandit(), people, n=4)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A current folder with a user's code and study file."""
    shutil.copytree(FIXTURES / "user", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_users_code_is_neither_run_nor_needed(lab):
    study = read_study("study.toml", ["replicates=2"])[0]
    data = sk.simulate(study.task, study.people, n=8, seed=1)
    fit = sk.fit(study.people.model, data, "map", seed=1)
    result = study.run(1, workers=0)
    for name, value in {"fit": fit, "people": study.people, "result": result}.items():
        value.save(name)
    Path("learner.py").rename("moved.py")
    Path("learner.py").write_text("open('was_run', 'w').close()")

    bare = sk.load("fit")
    assert bare.summary() == fit.summary()
    assert_same(sk.load("people").table, study.people.table)
    assert_same(sk.load("result").tables, result.tables)
    assert 'analyses = ["learner.py:winnings"]' in (
        sk.load("result").write("report").with_name("study-as-run.toml").read_text()
    )
    for use in (
        lambda: sk.log_likelihood(bare.model, data, bare.subjects),
        lambda: sk.log_likelihood(fit.model, bare.data, bare.subjects),
        lambda: sk.load("result").study.run(),
    ):
        with pytest.raises(sk.SimkitError, match="code='learner.py'"):
            use()
    bare.save("again")
    assert not Path("was_run").exists()

    own = load_module("moved.py")
    for code in ("moved.py", [own.Delta, own.Coins]):
        whole = sk.load("again", code=code)
        scores = sk.log_likelihood(whole.model, whole.data, whole.subjects)
        np.testing.assert_allclose(scores, fit.quality["log_lik"])
    assert_same(sk.load("result", code="moved.py").study.run(1, workers=0).tables, result.tables)
    Path("changed.py").write_text(Path("moved.py").read_text().replace("(0, 10)", "(0, 20)"))
    with pytest.raises(sk.SimkitError, match="have changed"):
        sk.load("fit", code="changed.py")
