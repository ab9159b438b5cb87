import os
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference files, which are not ours to ship."""
    folder = Path(os.environ.get("SIMKIT_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "reference").is_dir():
        reason = f"no real data or reference files in {folder}; set SIMKIT_SHARED"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return folder


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
