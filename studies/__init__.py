"""Studies that repeat simulate-and-analyse. `STUDIES` has their names for study files."""

from simkit.studies.design import Cost, DesignStudy
from simkit.studies.model_recovery import ModelRecoveryStudy
from simkit.studies.participants import Exclusion, Participants
from simkit.studies.power import PowerStudy
from simkit.studies.recovery import RecoveryStudy
from simkit.studies.sweep import SweepStudy
from simkit.study import Study

STUDIES: dict[str, type[Study]] = {
    "design": DesignStudy,
    "model-recovery": ModelRecoveryStudy,
    "power": PowerStudy,
    "recovery": RecoveryStudy,
    "sweep": SweepStudy,
}

__all__ = [
    "STUDIES",
    "Cost",
    "DesignStudy",
    "Exclusion",
    "ModelRecoveryStudy",
    "Participants",
    "PowerStudy",
    "RecoveryStudy",
    "Study",
    "SweepStudy",
]
