"""Property-based tests for anyone's agent or task, and claims about how they behave."""

from simkit.testing import strategies
from simkit.testing.agent_checks import agent_cases, check_agent
from simkit.testing.cases import Case, CheckFailed, Result
from simkit.testing.claims import claim_bounded, claim_ignores_choices, claim_reduces
from simkit.testing.files import check_file
from simkit.testing.probe import ProbeTask
from simkit.testing.replaying import Example
from simkit.testing.statistical_claims import claim_lowers, claim_raises, claim_recoverable
from simkit.testing.task_checks import check_environment, environment_cases

__all__ = [
    "Case",
    "CheckFailed",
    "Example",
    "ProbeTask",
    "Result",
    "agent_cases",
    "check_agent",
    "check_environment",
    "check_file",
    "claim_bounded",
    "claim_ignores_choices",
    "claim_lowers",
    "claim_raises",
    "claim_recoverable",
    "claim_reduces",
    "environment_cases",
    "strategies",
]
