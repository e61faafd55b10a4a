"""Checks of what blocks are made with and called with."""

import inspect
from collections.abc import Callable, Sequence

from djlpy.errors import InvalidArgumentError
from djlpy.ops.rules import integer, integers


def count(value: int, what: str, least: int = 1) -> int:
    """An integer of at least `least`."""
    if integer(value, what) < least:
        raise InvalidArgumentError(f"{what} must be at least {least}, not {value}")
    return int(value)


def per_axis(value: int | Sequence[int], axes: int, what: str, least: int = 1) -> tuple[int, ...]:
    """One integer an axis, from one for all or one for each."""
    values = integers(value, what)
    if len(values) not in (1, axes):
        raise InvalidArgumentError(f"{what} must be one integer or {axes}, not {value}")
    return tuple(count(one, what, least) for one in values) * (axes // len(values))


def fraction(value: float, what: str) -> float:
    """A number from 0 up to but not including 1."""
    if not 0 <= value < 1:
        raise InvalidArgumentError(f"{what} must be at least 0 and below 1, not {value}")
    return float(value)


def is_compilable(part: object) -> bool:
    """Whether it says for itself, not by inheritance, that it is `compilable`."""
    return bool(vars(part).get("compilable", vars(type(part)).get("compilable")))


def takes_keyword(function: Callable[..., object], name: str) -> bool:
    """Whether a call may pass this keyword."""
    try:
        inspect.signature(function).bind_partial(**{name: None})
    except (TypeError, ValueError):
        return False
    return True
