"""The learners that ship with simkit, and `MODELS`, their published variants by name."""

from simkit.agents.baselines import QLearner, RandomAgent, WinStayLoseShift
from simkit.agents.belief import BetaBeliefLearner
from simkit.agents.models import MODELS
from simkit.agents.prospect import ProspectDecayLearner, ProspectDeltaLearner
from simkit.agents.reward_punishment import LapseDecayLearner, LapseLearner
from simkit.agents.valence import ValenceLearner

__all__ = [
    "MODELS",
    "BetaBeliefLearner",
    "LapseDecayLearner",
    "LapseLearner",
    "ProspectDecayLearner",
    "ProspectDeltaLearner",
    "QLearner",
    "RandomAgent",
    "ValenceLearner",
    "WinStayLoseShift",
]
