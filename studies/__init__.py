"""Studies that repeat simulate-and-analyse. `STUDIES` has their names for study files."""

from simkit.studies.aylward2019 import Aylward2019
from simkit.studies.design import Cost, DesignStudy
from simkit.studies.hopkins2021 import Hopkins2021
from simkit.studies.model_recovery import ModelRecoveryStudy
from simkit.studies.participants import Exclusion, Participants
from simkit.studies.power import PowerStudy
from simkit.studies.recovery import RecoveryStudy
from simkit.studies.sweep import SweepStudy
from simkit.study import Study

STUDIES: dict[str, type[Study]] = {
    "aylward2019": Aylward2019,
    "design": DesignStudy,
    "hopkins2021": Hopkins2021,
    "model-recovery": ModelRecoveryStudy,
    "power": PowerStudy,
    "recovery": RecoveryStudy,
    "sweep": SweepStudy,
}

__all__ = [
    "STUDIES",
    "Aylward2019",
    "Cost",
    "DesignStudy",
    "Exclusion",
    "Hopkins2021",
    "ModelRecoveryStudy",
    "Participants",
    "PowerStudy",
    "RecoveryStudy",
    "Study",
    "SweepStudy",
]
