"""Validators and converters that the studies' fields share."""

from collections.abc import Callable
from typing import Any, get_args

import attrs

from simkit.errors import SimkitError, unknown
from simkit.limits import require_size


def one_of(_: Any, field: "attrs.Attribute[Any]", value: Any) -> None:
    """Require one of the values of the field's `Literal` annotation."""
    if value not in get_args(field.type):
        raise SimkitError(unknown(field.name, value, get_args(field.type)))


def count_of(kind: str) -> Callable[[Any, Any, int], None]:
    """Require a whole number within the limit for `kind`."""
    return lambda _, __, value: require_size(**{kind: value})


def several(value: Any) -> tuple[Any, ...]:
    """One name or function, or a list of them, as a tuple that is not empty."""
    values = (value,) if isinstance(value, str) or callable(value) else tuple(value)
    if not values:
        raise SimkitError("A list of analyses, methods or measures must not be empty.")
    return values
