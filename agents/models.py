"""The named models: each published variant as a `Model` of one of the agent classes."""

from typing import Any

from simkit.agents.baselines import QLearner, RandomAgent, WinStayLoseShift
from simkit.agents.belief import BetaBeliefLearner
from simkit.agents.prospect import ProspectDecayLearner, ProspectDeltaLearner
from simkit.agents.reward_punishment import LapseDecayLearner, LapseLearner
from simkit.agents.valence import ValenceLearner
from simkit.errors import SimkitError, unknown
from simkit.model import Model, Split


class UnknownModel(SimkitError, KeyError):
    """No named model is called that."""

    __str__ = SimkitError.__str__


class _Models(dict[str, Model]):
    def __missing__(self, name: Any) -> Model:
        raise UnknownModel(unknown("model", name, self))


def _by_referent(*parameters: str) -> dict[str, Split]:
    return dict.fromkeys(parameters, Split("referent", ("self", "other")))


_RATES = _by_referent("positive_rate", "negative_rate")
_TRAITS = _by_referent("positive_trait", "negative_trait")
_TRAITS_AND_MEMORY = _TRAITS | _by_referent("memory_decay")
_FLAT_START = {"positive_initial": 1, "negative_initial": 1}

_ALL = (
    Model(LapseDecayLearner, name="bandit4arm_lapse_decay"),
    Model(LapseLearner, name="bandit4arm_lapse"),
    Model(LapseLearner, name="bandit4arm_4par", fixed={"lapse": 0}),
    Model(
        LapseLearner,
        name="bandit4arm_singleA_lapse",
        tied={"learning_rate": ("reward_rate", "punishment_rate")},
    ),
    Model(
        LapseLearner,
        name="bandit4arm_2par_lapse",
        fixed={"reward_sensitivity": 1, "punishment_sensitivity": 1},
    ),
    Model(ProspectDeltaLearner, name="igt_pvl_delta"),
    Model(ProspectDecayLearner, name="igt_pvl_decay"),
    Model(
        ValenceLearner,
        name="valence_general",
        tied={"learning_rate": ("positive_rate", "negative_rate")},
    ),
    Model(ValenceLearner, name="valence"),
    Model(
        ValenceLearner,
        name="valence_asymmetric",
        split=_RATES,
        tied={"other_rate": ("other_positive_rate", "other_negative_rate")},
    ),
    Model(ValenceLearner, name="valence_self_other", split=_RATES),
    Model(BetaBeliefLearner, name="belief", fixed=_FLAT_START),
    Model(BetaBeliefLearner, name="belief_self_other", split=_TRAITS_AND_MEMORY, fixed=_FLAT_START),
    Model(BetaBeliefLearner, name="belief_self_other_shared_memory", split=_TRAITS),
    Model(BetaBeliefLearner, name="belief_self_other_initial", split=_TRAITS_AND_MEMORY),
    Model(RandomAgent, name="random"),
    Model(WinStayLoseShift, name="win_stay_lose_shift"),
    Model(QLearner, name="q_learner"),
)

MODELS: dict[str, Model] = _Models({model.name: model for model in _ALL})
