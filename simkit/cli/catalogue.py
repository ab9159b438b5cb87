"""The commands about what can be run: `list` and `check`."""

import collections
from pathlib import Path
from typing import Any


def _gist(documented: Any) -> str:
    return (documented.__doc__ or "").strip().partition("\n")[0]


def list_all(name: str | None = None, /) -> None:
    """Show the tasks, models, populations and studies that ship with simkit.

    Args:
        name: A task, model or population to show in full, as a study file would give it.
    """
    from simkit.storage.names import registry
    from simkit.studies.files import bundled, summary

    if name is not None:
        print(_in_full(name))
        return
    sections = {
        "Tasks": {key: _gist(task) for key, task in registry("task").items()},
        "Models": {k: ", ".join(m.free) or "no parameters" for k, m in registry("model").items()},
        "Populations": {key: _gist(preset) for key, preset in registry("preset").items()},
        "Kinds of study": {key: _gist(study) for key, study in registry("study").items()},
        "Bundled studies": {key: summary(file) for key, file in bundled().items()},
    }
    for title, entries in sections.items():
        width = max(map(len, entries), default=0)
        print(title, *(f"  {key:{width}}  {text}" for key, text in entries.items()), "", sep="\n")


def _in_full(name: str) -> str:
    from simkit.cli.templates import commented
    from simkit.errors import SimkitError, unknown
    from simkit.model import Model
    from simkit.population import Population
    from simkit.storage.describing import describe
    from simkit.storage.names import registry
    from simkit.storage.toml import to_toml

    tasks, models, presets = map(registry, ("task", "model", "preset"))
    parts = []
    if name in tasks:
        parts.append(f'[task]\nname = "{name}"\n\n{commented(tasks[name], {})}')
    if name in models:
        free = [
            f"# {key}: {p.scale.low:g} to {p.scale.high:g}, {p.scale.link}, default {p.default:g}\n"
            for key, p in models[name].free.items()
        ]
        parts.append("".join(free) + to_toml({"model": describe(models[name], Model)}))
    if name in presets:
        parts.append(to_toml({"people": describe(presets[name](), Population)}))
    if not parts:
        raise SimkitError(unknown("task, model or population", name, [*tasks, *models, *presets]))
    return "\n".join(parts)


def check(file: Path, /, *, seed: int = 0, verbose: bool = False) -> int:
    """Test the agents and tasks in your own Python file.

    Args:
        file: The file.
        seed: Chooses the examples that are tried.
        verbose: List the checks that passed or were skipped, too.
    """
    from simkit.storage.names import registry
    from simkit.testing import check_file

    alone = [task for name, task in registry("task").items() if name != "visits"]
    results = check_file(file, tasks=[task() for task in alone], seed=seed)
    for result in results:
        if verbose or result.status == "failed" or (result.status == "passed" and result.message):
            print(result)
    counts = collections.Counter(result.status for result in results)
    subjects = ", ".join(dict.fromkeys(result.subject for result in results))
    print(f"{subjects}: " + ", ".join(f"{counts[s]} {s}" for s in ("passed", "failed", "skipped")))
    return int(counts["failed"] > 0)
