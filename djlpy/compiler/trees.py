"""Take nested arguments and results apart into their leaves, and put them together again."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import fields, is_dataclass
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from typing import Any

import numpy as np

from djlpy.device import Device
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.ndlist import NDList

_NO_OBJECTS: Iterator[Any] = iter(())
_ONLY_ARRAYS = frozenset([NDArray])
_PLAIN = (
    *(type(None), type(...), int, float, complex, str, bytes, range),
    *(Device, Enum, PurePath, Decimal, Fraction, np.dtype, np.generic),
)


def is_plain(value: object) -> bool:
    """Whether this is an unchanging Python value, known wholly by comparing it."""
    return isinstance(value, _PLAIN)


def plain_key(value: object) -> Hashable:
    """A key that tells 1 from 1.0 and 0.0 from -0.0, and by which NaN equals itself."""
    return type(value), repr(value) if isinstance(value, float | complex | np.inexact) else value


def flatten(tree: Any, arrays: list[NDArray], objects: list[Any], records: bool = False) -> Any:
    """Return the structure, and append the arrays and any other objects in it to the lists.

    With `records`, dataclasses and ordered dicts are taken apart too. That suits a result; as an
    argument one may be a model, which must be passed as the very object.
    """
    kind, keys = type(tree), None
    if kind is NDArray:
        arrays.append(tree)
        return NDArray
    if kind is tuple or kind is list:
        items = tree
    elif kind is NDList:
        items, keys = tree, tuple([array.name for array in tree])
    elif kind is dict or (records and kind is OrderedDict):
        items, keys = tree.values(), tuple(tree)
    elif is_plain(tree):
        return None, plain_key(tree), _Uncompared(tree)
    elif hasattr(kind, "_make"):
        items = tree
        # Its methods can read state, so the class is watched like any object that is passed.
        objects += [] if records else [kind]
    elif records and is_dataclass(kind):
        keys = tuple(getattr(tree, "__dict__", None) or [field.name for field in fields(kind)])
        items = [getattr(tree, key) for key in keys]
    else:
        objects.append(tree)
        return object
    if _ONLY_ARRAYS.issuperset(map(type, items)):
        arrays += items
        return kind, keys, (NDArray,) * len(items)
    return kind, keys, tuple([flatten(item, arrays, objects, records) for item in items])


def unflatten(
    structure: Any, arrays: Iterator[NDArray], objects: Iterator[Any] = _NO_OBJECTS
) -> Any:
    """The inverse of `flatten`."""
    if structure is NDArray or structure is object:
        return next(arrays if structure is NDArray else objects)
    kind, keys, children = structure
    if kind is None:
        return children.value
    if hasattr(kind, "_make"):
        next(objects, None)
    items = [unflatten(child, arrays, objects) for child in children]
    if keys is None:
        return kind(items) if kind is tuple or kind is list else kind._make(items)
    pairs = zip(keys, items, strict=True)
    if kind is NDList:
        for name, array in pairs:
            array.name = array.name if name is None else name
        return NDList(items)
    if kind is dict or kind is OrderedDict:
        return kind(pairs)
    record = object.__new__(kind)
    for key, item in pairs:
        object.__setattr__(record, key, item)
    return record


class _Uncompared:
    """Carries a plain value in a structure, which compares its `plain_key` instead."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return True

    def __hash__(self) -> int:
        return 0
