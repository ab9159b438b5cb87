"""Imports point one way, and a wheel would hold every package."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OUTER = {"agents", "environments", "studies", "cli"}
MAY_IMPORT = {
    "core": set(),
    "agents": {"agents"},
    "environments": {"environments"},
    "studies": {"agents", "environments", "studies"},
    "cli": OUTER,
}


def sources(layer):
    if layer == "core":
        files = (ROOT / "simkit").rglob("*.py")
        return [f for f in files if not {*f.relative_to(ROOT).parts} & {*OUTER, "__main__.py"}]
    return list((ROOT / "simkit" / layer).rglob("*.py"))


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_one_way(layer):
    forbidden = {("simkit", name) for name in OUTER - MAY_IMPORT[layer]}
    found = [(path.name, name) for path in sources(layer) for name in imported(path)]
    assert found
    assert [pair for pair in found if tuple(pair[1].split(".")[:2]) in forbidden] == []


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {f"simkit.{path.parent.name}" for path in (ROOT / "simkit").glob("*/__init__.py")}
    assert set(listed) == {"simkit", *found}


def test_importing_simkit_loads_nothing_heavy():
    code = "import simkit, sys; sys.exit(any(m in sys.modules for m in ('jax', 'pandas', 'scipy')))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
