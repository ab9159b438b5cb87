"""From objects to plain data: dicts, lists, text and numbers, with tables and arrays left whole."""

import functools
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from simkit.agent import Agent
from simkit.environment import Environment
from simkit.storage import hints
from simkit.storage.names import reference_to
from simkit.storage.standins import Unavailable, outline
from simkit.study import Study

# The key that names the class of a value, and the registry in which that name is found.
NAMED = {Environment: ("name", "task"), Agent: ("agent", "agent"), Study: ("study", "study")}


@attrs.define
class Describer:
    """Describes values, the inverse of `Builder`.

    Attributes:
        agents: The declarations of every agent class that it has met, by name.
    """

    agents: dict[str, Any] = attrs.field(factory=dict)

    def describe(self, value: Any, hint: Any = Any) -> Any:
        """`value` as plain data. A table names its class wherever `hint` would leave a doubt."""
        if isinstance(value, Unavailable):
            return value.description
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, str | int | float | None | pd.DataFrame | np.ndarray):
            return value
        if isinstance(value, Path):
            return str(value.absolute())
        if isinstance(value, type) and issubclass(value, Agent):
            self.agents[name := reference_to(value, "agent")] = outline(value)
            return name
        if isinstance(value, type) or inspect.isfunction(value):
            return reference_to(value)
        if isinstance(value, Mapping):
            return {key: self.describe(item, hint) for key, item in value.items()}
        if isinstance(value, list | tuple | range | pd.Index):
            return [self.describe(item, hint) for item in value]
        if attrs.has(type(value)) or isinstance(value, tuple(NAMED)):
            return self._label(type(value), hint) | self.fields(value)
        if hasattr(value, "dist") and hasattr(value, "kwds"):  # a frozen SciPy distribution
            arguments = {"args": value.args, **value.kwds}
            return {"distribution": value.dist.name, **self.describe(arguments)}
        if hasattr(value, "__array__"):
            return np.asarray(value)
        named = value.func if isinstance(value, functools.partial) else type(value)
        return {"undescribed": getattr(named, "__name__", "object")}

    def _label(self, cls: type, hint: Any) -> dict[str, str]:
        classes = {c for c in hints.mentioned(hint) if attrs.has(c) or issubclass(c, tuple(NAMED))}
        for base, (key, kind) in NAMED.items():
            if issubclass(cls, base) and (base is Study or base in classes):
                return {key: self.describe(cls) if base is Agent else reference_to(cls, kind)}
        plain = cls in classes and all(c is cls or issubclass(c, tuple(NAMED)) for c in classes)
        return {} if plain else {"class": self.describe(cls)}

    def fields(self, value: Any, without: str = "") -> dict[str, Any]:
        """An object's fields, tables last. Those that are empty, as by default, are left out."""
        cls: type = type(value)
        declared, found = hints.settable(cls), {}
        for key, (field, hint) in declared.items():
            item = getattr(value, field.name)
            if key == "vary" and isinstance(value, Study) and item:
                found[key] = {
                    axis: self.describe(levels, declared[axis][1] if axis in declared else Any)
                    for axis, levels in item.items()
                }
            elif key != without and not _is_empty_default(item, field):
                found[key] = self.describe(item, hint)
        return dict(sorted(found.items(), key=lambda pair: isinstance(pair[1], dict)))


def _is_empty_default(value: Any, field: "attrs.Attribute[Any]") -> bool:
    factory = getattr(field.default, "factory", None)
    default = factory() if factory in (dict, list, tuple) else field.default
    empty = value is None or (isinstance(value, str | tuple | list | dict) and not value)
    return empty and type(default) is type(value) and not default


def describe(value: Any, hint: Any = Any) -> Any:
    """`value` as plain data, from which `Builder.build` with the same `hint` makes it again."""
    return Describer().describe(value, hint)
