"""A power study's tables, put into plain words and figures."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from simkit import measures
from simkit.plots import Plot
from simkit.results import Result
from simkit.studies import words
from simkit.studies.analyses import FITTED
from simkit.studies.power_curves import FORECAST
from simkit.studies.refits import full_names, true_value

if TYPE_CHECKING:
    from simkit.studies.power import PowerStudy

_ROUGH_BELOW = 200


def _subject(study: "PowerStudy", row: Mapping[str, Any]) -> str:
    which = f", {row['parameter']} {row['term']}".rstrip() if len(study.test) > 1 else ""
    return f"{words.setting(row, study.vary)}{row['analysis']}{which}"


def _needed(study: "PowerStudy", row: Mapping[str, Any]) -> str:
    start, goal = f"{_subject(study, row)}:", f"{study.goal:.0%} power"
    if np.isnan(row["n"]):
        if np.isnan(row["lower"]) and not np.isnan(row["upper"]):
            return f"{start} {row['upper']:,.0f} people are more than enough for {goal}."
        least = f" It takes more than {row['lower']:,.0f} people." * bool(np.isfinite(row["lower"]))
        return f"{start} these replicates do not show where {goal} is reached.{least}"
    beyond = ", extrapolated from the sizes simulated" if row["extrapolated"] else ""
    return (
        f"{start} recruit about {row['n']:,.0f} people for {goal} "
        f"(95% simulation interval {row['lower']:,.0f} to {row['upper']:,.0f}{beyond})."
    )


def _power(study: "PowerStudy", row: Mapping[str, Any]) -> str:
    if np.isnan(row["power"]):
        return (
            f"{_subject(study, row)}: every fit failed with {row['n']:,} people, so there is no "
            "power figure."
        )
    return (
        f"{_subject(study, row)}: with {row['n']:,} people the test is significant in "
        f"{row['power']:.0%} of studies (± {100 * row['mc_se']:.1f} points), and in "
        f"{row['false_positive_rate']:.1%} when the effect is 0."
    )


def _answer(study: "PowerStudy", tables: Mapping[str, pd.DataFrame]) -> list[str]:
    power = tables["power"]
    needed = tables.get("sample_size", pd.DataFrame())
    if len(needed):  # the first analysis leads: by its whole curve if forecast, at its worst cell
        rank = {FORECAST: 0} | {measures.name_of(a): i + 1 for i, a in enumerate(study.analyses)}
        needed = needed.assign(rank=needed["analysis"].map(rank), worst=-needed["n"].fillna(np.inf))
        needed = needed.sort_values(["rank", "worst"], kind="stable")
    lines = [_needed(study, row) for row in needed.to_dict("records")]
    lines += [_power(study, row) for row in power[power["n"].isin(study.n)].to_dict("records")]
    more = ["The tables have the rest."] if len(lines) > words.MOST_SENTENCES else []
    return lines[: words.MOST_SENTENCES] + more


def _forecast_check(study: "PowerStudy", power: pd.DataFrame) -> str:
    if study.mode == "forecast":
        return "This is a forecast. Confirm the sample size that you choose with mode='refit'."
    keys = [*study.vary, "n", "parameter", "term"]
    quick, full = (power[power["analysis"] == name] for name in (FORECAST, "hierarchical"))
    both = quick.merge(full, on=keys, suffixes=("_forecast", ""))
    gap = (both["power_forecast"] - both["power"]).abs()
    if not (gap <= 0.03 + 2 * np.hypot(both["mc_se"], both["mc_se_forecast"])).all():
        return f"The forecast misses full refits by up to {100 * gap.max():.0f} points. Trust them."
    sizes = ", ".join(map(str, study.n))
    return (
        f"The curve is a forecast. Full refits agree with it at n = {sizes}, within their error; "
        "other sizes are not confirmed."
    )


def _warnings(study: "PowerStudy", tables: Mapping[str, pd.DataFrame]) -> list[str]:
    power, found = tables["power"], []
    if study.mode != "refit":
        found.append(_forecast_check(study, power))
    if study.mode != "forecast":
        found += words.failures(tables["replicates"], "analysis")
        if study.replicates < _ROUGH_BELOW:
            found.append(
                f"With {study.replicates} replicates, refitted power is rough: good to about "
                f"± {98 / np.sqrt(study.replicates):.0f} points. Use 500 or more for a grant."
            )
    if "coverage" in power:
        short = power[power["coverage"] + 2.5 * power["coverage_mc_se"] < 0.95]
        found += [
            f"The 95% interval of {name} holds the true effect in as few as "
            f"{own['coverage'].min():.0%} of studies, so it misjudges the size: see `bias`."
            for name, own in short.groupby("analysis", sort=False)
        ]
    inflated = power[
        power["false_positive_rate"] - 2.5 * power["false_positive_mc_se"] > study.alpha
    ]
    for name, own in inflated.groupby("analysis", sort=False):
        found.append(
            f"{name} finds an effect that is not there in up to "
            f"{own['false_positive_rate'].max():.0%} of studies, so its power overstates it."
        )
    return found


def effect_words(study: "PowerStudy") -> str:
    """The tested effects and their true sizes."""
    parts = []
    for test in full_names(study.refits.analyst, study.refits.cells[0]):
        size = true_value(study.people, test)
        value = f"{size:.3g} on the link scale, d = {study.people.d(*test):.2f}" if size else "0"
        varied = any(axis.partition(".")[0] in ("d", "estimate") for axis in study.vary)
        parts.append(f"{test[1]} on {test[0]} ({'before varying: ' * varied}{value})")
    return " and ".join(parts)


def _methods(study: "PowerStudy") -> str:
    model = study.model or study.people.model
    names = [measures.name_of(analysis) for analysis in study.analyses]
    analyses = "; ".join(FITTED.get(name, f"a test of {name}") for name in names)
    side = "two-sided" if study.alternative == "two-sided" else f"one-sided ({study.alternative})"
    corrected = f", with the {study.correction} correction" if len(study.test) > 1 else ""
    drawn = f"Each study drew the effect from a normal distribution with SD {study.effect_se:.3g}."
    refits = (
        f"For n = {', '.join(map(str, study.n))}, we simulated {study.replicates} studies with the "
        f"effect and {study.null_replicates or study.replicates} without it, and analysed each by "
        f"{analyses}. Failed fits counted as not significant."
    )
    forecast = (
        f"The power curve of the hierarchical fit was forecast by resampling a simulated pool of "
        f"{study.pool:,} people and repeating only the population step of the fit."
    )
    return words.paragraph(
        [
            words.opening(study.task, study.people, study.vary),
            study.participants.describe(),
            f"We tested the effect of {effect_words(study)} in the model {model.name} "
            f"{model.formula}, {side} at alpha = {study.alpha:g}{corrected}.",
            study.priors.describe() if "hierarchical" in study.analyses else "",
            drawn if study.effect_se else "",
            refits if study.mode != "forecast" else "",
            forecast if study.mode != "refit" else "",
        ]
    )


def result(study: "PowerStudy", tables: Mapping[str, pd.DataFrame]) -> Result:
    """The finished result."""
    power, series = tables["power"], [*study.vary, "analysis", "parameter", "term"]
    x = "n" if power["n"].nunique() > 1 or not study.vary else next(iter(study.vary))
    by = [name for name in ["n", *series] if name != x]
    label = {"xlabel": "People recruited" if x == "n" else x}
    plots = {
        "power": Plot(
            "curve",
            "power",
            {"x": x, "y": "power", "se": "mc_se", "by": by, "guide": study.goal},
            label | {"ylabel": "Power", "ylim": (0, 1.02)},
            caption="Power, with 95% simulation intervals. The dotted line is the target.",
        ),
        "false_positives": Plot(
            "curve",
            "power",
            {"x": x, "y": "false_positive_rate", "se": "false_positive_mc_se"}
            | {"by": by, "guide": study.alpha},
            label | {"ylabel": "False-positive rate", "ylim": (0, None)},
            caption="How often each analysis is significant when the tested effect is 0.",
        ),
    }
    return Result(
        title=f"Power to detect the effect of {effect_words(study)}",
        answer=_answer(study, tables),
        tables=tables,
        plots=plots if power["power"].notna().any() else {},
        methods=_methods(study),
        warnings=_warnings(study, tables),
    )
