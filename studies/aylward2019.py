"""The whole analysis of Aylward et al. (2019), each figure beside the published one."""

import functools
import zlib
from pathlib import Path

import attrs
import pandas as pd

from simkit.errors import SimkitError, listing, unknown
from simkit.inference.sampling import LEAST_ESS, MOST_RHAT, Sampling
from simkit.plots import Plot
from simkit.results import Result
from simkit.running.runner import Runner
from simkit.seeds import stream
from simkit.studies import aylward2019_fits as fits
from simkit.studies import aylward2019_published as published
from simkit.studies import aylward2019_tables as tables
from simkit.study import Study

_METHODS = (
    "Each model was fitted by NUTS under hBayesDM's priors (probit-scale means N(0, 1), SDs "
    "half-normal(0.2)), separately for each group and condition. LOOIC leaves out one series, "
    "conditional on its own parameters; integrated LOOIC integrates them out. Table 4, the "
    "correlations and the simulations use one prior a group and one set of parameters a person."
)


@attrs.frozen(kw_only=True)
class Aylward2019(Study):
    """Tables 3a, 3b and 4, the stay ANOVA, the symptom correlations and the model check.

    Attributes:
        folder: Holds the authors' four BanditDataforR files (doi:10.17605/OSF.IO/UB6J7).
        subjects: A table of `subject`, `stai_trait` and `bdi`, for the symptom correlations. By
            default, subjects.csv in `folder` if it is there.
        models: The rows of Table 3a. Those of the paper's top two also give Tables 3b and 4.
        sampling: The chains of each fit.
    """

    folder: Path = attrs.field(default=Path(), converter=Path)
    subjects: Path | None = attrs.field(default=None, converter=attrs.converters.optional(Path))
    models: tuple[str, ...] = attrs.field(default=tuple(published.TABLE_3A), converter=tuple)
    sampling: Sampling = Sampling(most_draws=1000)

    def __attrs_post_init__(self) -> None:
        for name in self.models:
            if name not in published.TABLE_3A:
                raise SimkitError(unknown("model of the paper", name, published.TABLE_3A))
        if not set(self.models) & set(published.TABLE_3B):
            raise SimkitError(f"models must include one of {listing(published.TABLE_3B)}.")

    def conduct(self, runner: Runner) -> Result:
        beside = self.folder / "subjects.csv"
        data = fits.read(self.folder, self.subjects or (beside if beside.is_file() else None))
        parts = {structure: list(fits.parts(data, structure)) for structure in fits.STRUCTURES}
        jobs = [
            (model, structure, part)
            for model in dict.fromkeys(self.models)
            for structure in (parts if model in published.TABLE_3B else ["group and condition"])
            for part in parts[structure]
        ]
        seeds = [stream(runner.seed, zlib.crc32(repr(job).encode())) for job in jobs]
        keys = [(*job, int(s.generate_state(1)[0])) for job, s in zip(jobs, seeds, strict=True)]
        done = runner.map("Fits", functools.partial(fits.fit_part, data, self.sampling), keys)
        rows = pd.DataFrame([found["row"] for found in done])
        by_group = [found for found in done if "people" in found]
        people = tables.people(data, by_group, runner.seed)
        found = {
            "table_3a": tables.table_3a(rows),
            "table_3b": tables.table_3b(rows),
            "table_4": tables.table_4(people, by_group),
            "stay_anova": tables.stay_anova(data),
            "symptom_correlations": tables.symptom_correlations(people),
            "switch_rates": tables.switch_rates(people),
            "people": people,
            "fits": rows,
        }
        return Result(
            title="Aylward et al. (2019), reanalysed",
            answer=_answer(found),
            tables={name: table for name, table in found.items() if len(table)},
            plots=_plots(people),
            methods=_METHODS,
            warnings=_warnings(found),
        )


def _answer(found: dict[str, pd.DataFrame]) -> list[str]:
    models, groups = found["table_3a"], found["table_4"]
    order = "the same" if models["published"].is_monotonic_increasing else "a different"
    lines = [
        f"{models['model'].iloc[0]} has the lowest LOOIC. The LOOICs lie within "
        f"{models['percent_off'].abs().max():.2f}% of the published ones, in {order} order."
    ]
    for model, r in found["switch_rates"].set_index("model")["r"].items():
        own = groups[groups["model"] == model]
        apart = own["parameter"][(own["lower"] > 0) | (own["upper"] < 0)]
        lines.append(
            f"In {model}, the 95% HDI of the group difference excludes 0 for "
            f"{listing(apart) or 'no parameter'}. Real and simulated switch rates correlate at "
            f"{r:.2f} (published: {published.SWITCH_R})."
        )
    return lines


def _warnings(found: dict[str, pd.DataFrame]) -> list[str]:
    rows, lines = found["fits"], []
    integrated = rows["integrated_high_k"].sum() / rows["series"].sum()
    if high := rows["high_k"].sum():
        lines.append(
            f"Pareto k is above 0.7 for {high / rows['series'].sum():.0%} of series in the paper's "
            "conditional LOOIC, so it is unreliable and depends on the number of draws. Prefer "
            f"integrated_looic, where it is for {integrated:.0%}."
        )
    if short := (~(rows["rhat"] < MOST_RHAT) | (rows["ess"] < LEAST_ESS)).sum():
        lines.append(
            f"{short} of {len(rows)} fits fell short of R-hat {MOST_RHAT} or an effective sample "
            f"size of {LEAST_ESS} (at worst {rows['rhat'].max():.2f} and {rows['ess'].min():.0f}). "
            "See the fits table, and raise most_draws in sampling."
        )
    if diverged := (rows["divergences"] > 0).sum():
        lines.append(f"{diverged} fits had divergent trajectories. See the fits table.")
    if found["symptom_correlations"].empty:
        lines.append("There are no symptom correlations: give subjects with stai_trait or bdi.")
    return lines


def _plots(people: pd.DataFrame) -> dict[str, Plot]:
    plots = {}
    for model, own in people.groupby("model", sort=False):
        where, present = {"model": model}, own.dropna(axis=1, how="all")
        for name in ("punishment_rate", "lapse", "decay"):
            if name in present:
                options = {"y": name, "by": ["group"]}
                caption = f"Each person's posterior mean {name} in {model}, shrunk to their group."
                plots[f"{model}_{name}"] = Plot("raincloud", "people", options, {}, where, caption)
        rates = {"x": "switch_rate", "y": "simulated_switch_rate", "identity": True}
        plots[f"{model}_switch_rate"] = Plot(
            "scatter",
            "people",
            rates | {"by": ["group"]},
            where=where,
            caption=f"Real switch rates, and those of one run simulated from {model}.",
        )
    return plots
