"""Reads the files of Aylward et al. (2019), and fits one model under one prior as they did."""

from pathlib import Path
from typing import Any

from simkit.agents import MODELS
from simkit.dataset import Dataset
from simkit.environments import DriftingBandit, ThreatSchedule
from simkit.errors import DataError, SimkitError
from simkit.inference.draws import pooled
from simkit.inference.fitting import fit
from simkit.inference.loo import MOST_PARETO_K, loo
from simkit.inference.priors import Priors
from simkit.inference.sampling import Sampling
from simkit.pooling import partition, separate
from simkit.reading import read_trials

STRUCTURES = {
    "group and condition": ("group", "condition"),
    "group": ("group",),
    "condition": ("condition",),
    "single": (),
}
_FILES = [f"BanditDataforR{c}{g}Anon.txt" for c in ("Safe", "Threat") for g in ("HC", "Anx")]
_PER_FILE = {
    "*Safe*": {"condition": "safe"},
    "*Threat*": {"condition": "threat"},
    "*HC*": {"group": "control"},
    "*Anx*": {"group": "symptomatic"},
}


def files_in(folder: Path) -> list[Path]:
    """The authors' four files."""
    if absent := [name for name in _FILES if not (folder / name).is_file()]:
        raise DataError(
            f"{folder} has no {absent[0]}. Download the four BanditDataforR files from the "
            "authors' archive (doi:10.17605/OSF.IO/UB6J7), and give their folder as `folder`."
        )
    return [folder / name for name in _FILES]


def read(folder: Path, subjects: Path | None) -> Dataset:
    """The four files as one dataset."""
    task = DriftingBandit(threat=ThreatSchedule())
    return read_trials(files_in(folder), task, subjects, per_file=_PER_FILE)


def parts(data: Dataset, structure: str) -> dict[str, Dataset]:
    """The data under each prior. People have parameters for each condition only if priors do."""
    by = STRUCTURES[structure]
    return partition(separate(data, "condition") if "condition" in by else data, by)


def fit_part(
    data: Dataset, sampling: Sampling, model: str, structure: str, part: str, seed: int
) -> dict[str, Any]:
    """What the tables need from one fit, as plain data."""
    own = parts(data, structure)[part]
    priors = Priors.hbayesdm()
    found = fit(MODELS[model], own, "mcmc", seed=seed, priors=priors, sampling=sampling, workers=1)
    if found.draws is None:
        raise SimkitError(f"{model} could not be fitted to {part}. {found.verdict.failure}")
    conditional, integrated = loo(found, conditional=True), loo(found)
    row = {
        "model": model,
        "priors": structure,
        "part": part,
        "series": len(own.subjects),
        "looic": -2 * conditional["elpd"].sum(),
        "high_k": int((conditional["pareto_k"] > MOST_PARETO_K).sum()),
        "integrated_looic": -2 * integrated["elpd"].sum(),
        "integrated_high_k": int((integrated["pareto_k"] > MOST_PARETO_K).sum()),
        **{name: found.details[name] for name in ("rhat", "ess", "divergences")},
    }
    if structure != "group":
        return {"row": row}
    means = pooled(found.draws.coefficients).T
    typical = {
        k: p.scale.natural(x) for (k, p), x in zip(found.model.free.items(), means, strict=True)
    }
    return {"row": row, "typical": typical, "people": found.subjects.to_dict()}
