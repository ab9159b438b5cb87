"""Every Python block of the README and the docs runs, page by page, and so does every example."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(path):
    if path.suffix == ".py":
        return path.read_text()
    return "\n".join(re.findall(r"^```python\n(.*?)^```", path.read_text(), re.S | re.M))


@pytest.mark.manual
@pytest.mark.parametrize(
    "path",
    [path for path in [*PAGES, *sorted((ROOT / "examples").glob("*.py"))] if code_of(path)],
    ids=lambda path: path.name,
)
def test_the_code_runs(path, tmp_path):
    (tmp_path / "page.py").write_text(code_of(path))
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
