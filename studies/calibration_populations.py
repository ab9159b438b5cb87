"""Assumed populations on which the estimator's error rates are measured. None is from real data."""

from collections.abc import Sequence

from simkit.agents import MODELS
from simkit.population import Population
from simkit.recruitment import Normal, Recruitment

_SOURCE = "Assumed for calibration, not estimated from data."
_SCORE = Recruitment(covariates={"score": Normal()})


def _assumed(
    model: str, formula: str, people: Recruitment, rows: Sequence[tuple[str, float, float, float]]
) -> Population:
    """From rows of a parameter's name, its mean, its SD and its one effect."""
    return Population(
        MODELS[model].with_formula(f"~ {formula}"),
        means={name: mean for name, mean, _, _ in rows},
        sds={name: sd for name, _, sd, _ in rows},
        effects={name: {formula: effect} for name, _, _, effect in rows if effect},
        recruitment=people,
        source=_SOURCE,
    )


def bandit() -> Population:
    """Two controls to each symptomatic person, who differ in `decay` alone."""
    groups = Recruitment(groups={"group": {"control": 2, "symptomatic": 1}})
    rows = [
        ("reward_rate", -0.9, 0.8, 0),
        ("punishment_rate", 0.7, 0.5, 0),
        ("reward_sensitivity", -0.45, 0.7, 0),
        ("punishment_sensitivity", -1.5, 0.6, 0),
        ("lapse", -1.3, 0.25, 0),
        ("decay", -0.3, 0.9, 0.5),
    ]
    return _assumed("bandit4arm_lapse_decay", "group", groups, rows)


def valence() -> Population:
    """Slopes on a standard normal `score` for four parameters, but not `self_negative_rate`."""
    rows = [
        ("self_positive_rate", -0.8, 0.5, -0.2),
        ("self_negative_rate", -0.95, 0.5, 0),
        ("other_rate", -0.85, 0.5, 0),
        ("temperature", -0.8, 0.35, 0.15),
        ("initial_bias", 0.15, 0.4, -0.2),
        ("positivity_bias", 0.07, 0.25, -0.15),
    ]
    return _assumed("valence_asymmetric", "score", _SCORE, rows)


def belief() -> Population:
    """Slopes on a standard normal `score` for four parameters, but not `self_positive_trait`."""
    rows = [
        ("self_positive_trait", -1.5, 0.3, 0),
        ("self_negative_trait", -1.6, 0.25, 0.12),
        ("other_positive_trait", -1.5, 0.25, 0),
        ("other_negative_trait", -1.6, 0.25, 0),
        ("memory_decay", -1.1, 0.5, -0.2),
        ("temperature", -1.2, 0.3, 0.15),
        ("positive_initial", -1.7, 0.4, -0.2),
        ("negative_initial", -1.9, 0.4, 0),
    ]
    return _assumed("belief_self_other_shared_memory", "score", _SCORE, rows)
