"""The tasks that ship with simkit. `TASKS` has their names for study files and the command line."""

from simkit.environment import Environment
from simkit.environments.drifting_bandit import DriftingBandit, ThreatSchedule
from simkit.environments.persona_blocks import PersonaBlocks
from simkit.environments.reversal_bandit import ReversalBandit
from simkit.environments.visits import Visits

TASKS: dict[str, type[Environment]] = {
    "drifting-bandit": DriftingBandit,
    "persona-blocks": PersonaBlocks,
    "reversal-bandit": ReversalBandit,
    "visits": Visits,
}

__all__ = ["TASKS", "DriftingBandit", "PersonaBlocks", "ReversalBandit", "ThreatSchedule", "Visits"]
