"""What the annotations of a class's fields ask for."""

import functools
import inspect
import sys
import types
import typing
from collections.abc import Mapping
from typing import Any

import attrs

from simkit._fields import fields
from simkit.recruitment import Normal, Recruitment

# Fields whose annotation is wider than what a description can hold.
_NARROWER: dict[tuple[type, str], Any] = {(Recruitment, "covariates"): Mapping[str, Normal]}


def unaliased(hint: Any) -> Any:
    """The annotation behind a `type` alias."""
    while hasattr(hint, "__value__"):
        hint = hint.__value__
    return hint


def origin(hint: Any) -> Any:
    """`tuple` for `tuple[int, ...]`, and a plain class for itself."""
    return typing.get_origin(unaliased(hint)) or unaliased(hint)


def is_a(hint: Any, base: Any) -> bool:
    """Whether an annotation is of this class or a subclass."""
    return isinstance(origin(hint), type) and issubclass(origin(hint), base)


def is_union(hint: Any) -> bool:
    """Whether an annotation offers alternatives."""
    return origin(hint) in (typing.Union, types.UnionType)


def mentioned(hint: Any) -> set[type]:
    """Every class named anywhere in an annotation."""
    own = {origin(hint)} if isinstance(origin(hint), type) else set()
    return own.union(*map(mentioned, typing.get_args(unaliased(hint))))


@functools.cache
def settable(cls: type) -> "dict[str, tuple[attrs.Attribute[Any], Any]]":
    """Each argument of the class's constructor, with its field and its annotation."""
    found = {}
    for field in fields(cls):
        owner = next((c for c in cls.__mro__ if field.name in inspect.get_annotations(c)), cls)
        holder = types.SimpleNamespace(__annotations__={"hint": field.type or Any})
        scope = getattr(sys.modules.get(owner.__module__), "__dict__", {})
        try:
            hint = typing.get_type_hints(holder, scope)["hint"]
        except NameError:  # imported for the type checker alone
            hint = Any
        if field.init:
            found[field.alias or field.name] = field, _NARROWER.get((cls, field.name), hint)
    return found
