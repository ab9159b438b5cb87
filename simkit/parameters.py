"""How a parameter is declared, and the links between its natural units and the real line."""

import math
from numbers import Real
from typing import Any, Literal

import attrs
import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from simkit.errors import DefinitionError, SimkitError, unknown

Link = Literal["probit", "logit", "log", "identity"]
_LINKS = ("probit", "logit", "log", "identity")


@attrs.frozen
class Scale:
    """A fitting range, and the link that maps it onto the real line."""

    low: float = attrs.field(converter=float)
    high: float = attrs.field(converter=float)
    link: Link = "probit"

    def __attrs_post_init__(self) -> None:
        if self.link not in _LINKS:
            raise DefinitionError(unknown("link", self.link, _LINKS))
        ends = (math.isfinite(self.low), math.isfinite(self.high))
        needed = {"log": (True, False), "identity": (False, False)}.get(self.link, (True, True))
        if ends != needed or not self.low < self.high:
            raise DefinitionError(
                f"The {self.link} link cannot cover the fitting range ({self.low}, {self.high}). "
                "Give a finite range as fit=(low, high), or use link='log' for (low, inf) or "
                "link='identity' for (-inf, inf)."
            )

    @property
    def bounded(self) -> bool:
        """Whether both ends of the range are finite."""
        return self.link in ("probit", "logit")

    def natural(self, linked: Any) -> Any:
        """Link-scale values in natural units, for NumPy or JAX arrays."""
        xp, functions = _library(linked)
        if self.bounded:
            squash = functions.ndtr if self.link == "probit" else functions.expit
            return self.low + (self.high - self.low) * squash(linked)
        return self.low + xp.exp(linked) if self.link == "log" else linked

    def linked(self, natural: Any) -> Any:
        """Natural values on the link scale, for NumPy or JAX arrays."""
        xp, functions = _library(natural)
        if self.bounded:
            stretch = functions.ndtri if self.link == "probit" else functions.logit
            return stretch((natural - self.low) / (self.high - self.low))
        return xp.log(natural - self.low) if self.link == "log" else natural


def _library(values: Any) -> tuple[Any, Any]:
    return (jnp, jax.scipy.special) if isinstance(values, jax.Array) else (np, special)


@attrs.frozen
class Parameter:
    """The declaration of one parameter: what `parameter` stores on an agent's field."""

    default: float
    domain: tuple[float, float]
    scale: Scale
    exclusive: bool = False

    def check(self, name: str, values: Any) -> None:
        """Raise unless every value is finite and inside the domain."""
        values = np.atleast_1d(np.asarray(values, dtype=float))
        low, high = self.domain
        good = np.isfinite(values) & (values >= low) & (values <= high)
        if self.exclusive:
            good &= (values != low) & (values != high)
        if not good.all():
            ends = "ends excluded" if self.exclusive else "ends included"
            raise SimkitError(
                f"{name} must be a finite number between {low:g} and {high:g} ({ends}), "
                f"not {values[~good][0]:g}."
            )


def as_number(value: Any, field: "attrs.Attribute[Any]") -> float:
    """A field's value as a float, refusing text and truth values."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise SimkitError(f"{field.name} must be a number, not {value!r}.")
    return float(value)


def parameter(
    default: float,
    domain: tuple[float, float] = (0.0, 1.0),
    *,
    fit: tuple[float, float] | None = None,
    link: Link = "probit",
    exclusive: bool = False,
) -> Any:
    """Declare a parameter of an agent.

    Args:
        default: The value used where none is given.
        domain: The values for which the equations make sense.
        fit: The range that fitting and populations use, if narrower than the domain.
        link: "probit" or "logit" for a finite range, "log" or "identity" for an infinite one.
        exclusive: Whether the ends of the domain are themselves invalid, as a temperature of 0.
    """
    declared = Parameter(default, domain, Scale(*(fit or domain), link), exclusive)
    if declared.scale.low < domain[0] or declared.scale.high > domain[1]:
        raise DefinitionError(f"The fitting range {fit} must lie inside the domain {domain}.")
    declared.check("A parameter's default", default)
    return attrs.field(
        default=default,
        converter=attrs.Converter(as_number, takes_field=True),
        validator=lambda _, field, value: declared.check(field.name, value),
        metadata={"parameter": declared},
    )
