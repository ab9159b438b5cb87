"""The one list of what `simkit` exports."""

from simkit.agent import Agent, binary_choice, chosen, pick, softmax_with_lapse, with_signals
from simkit.dataset import Dataset
from simkit.environment import Column, Environment, knob, traced
from simkit.episode import Episode, Trial
from simkit.errors import DataError, DefinitionError, SimkitError
from simkit.inference.fitting import fit
from simkit.inference.priors import Priors
from simkit.inference.result import Fit, Verdict
from simkit.model import Model, Split
from simkit.parameters import parameter
from simkit.population import Population
from simkit.reading import inspect_data, read_trials
from simkit.recruitment import Extremes, Normal, Recruitment
from simkit.schedules import Schedule, export_schedule, freeze, read_schedule
from simkit.scoring import gradient, log_likelihood, signals
from simkit.simulating import simulate
from simkit.storage.saving import load

__all__ = [
    "Agent",
    "Column",
    "DataError",
    "Dataset",
    "DefinitionError",
    "Environment",
    "Episode",
    "Extremes",
    "Fit",
    "Model",
    "Priors",
    "Verdict",
    "fit",
    "Normal",
    "Population",
    "Recruitment",
    "SimkitError",
    "Schedule",
    "Split",
    "export_schedule",
    "freeze",
    "read_schedule",
    "Trial",
    "binary_choice",
    "chosen",
    "gradient",
    "inspect_data",
    "knob",
    "load",
    "log_likelihood",
    "parameter",
    "pick",
    "read_trials",
    "signals",
    "simulate",
    "softmax_with_lapse",
    "traced",
    "with_signals",
]
