"""`x[index]` and `x[index] = value`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.dtypes import DEFAULTS
from djlpy.ndarray.dispatch import apply
from djlpy.ndarray.listeners import current
from djlpy.ndarray.mutation import check_writable, overwrite, rewrite
from djlpy.ndarray.recipes import composite
from djlpy.ndarray.recorder import SMALL
from djlpy.ndarray.scalars import as_scalar, constant
from djlpy.ndarray.selection import (
    Selection,
    advanced,
    basic,
    check_mask,
    forwards,
    is_mask,
    items_of,
)
from djlpy.ndarray.sharing import INDEXED
from djlpy.ops.indexing import (
    ALL,
    ARRAY,
    ASSIGN,
    GATHER,
    NONZERO,
    SCATTER,
    SLICE,
    Key,
    filled,
    take,
    take_valid,
)
from djlpy.ops.logic import WHERE
from djlpy.ops.op import Op
from djlpy.ops.rules import check_broadcasts_to
from djlpy.ops.shapes import ASTYPE, IDENTITY
from djlpy.ops.spec import Shape

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def read(x: NDArray, index: Any) -> NDArray:
    """Return `x[index]`."""
    shape = x._spec.shape
    if type(index) is int and shape and -shape[0] <= index < shape[0]:
        part = apply(SLICE, (x,), (shape[1:],), (index,))
    elif type(index) is slice and shape and index.step is None:
        rows, count, _ = forwards(index, shape[0])
        part = apply(SLICE, (x,), ((count, *shape[1:]),), (rows,))
    else:
        items, is_basic = items_of(x, index)
        if not is_basic:
            return _gather(x, items)
        key, shape, backwards = basic(shape, items)
        part = apply(SLICE, (x,), (shape,), (key,))
        if backwards:
            part = part.flip(backwards)
    part._flags |= INDEXED
    return part


def _gather(x: NDArray, items: tuple[Any, ...]) -> NDArray:
    if len(items) == 1 and is_mask(items[0]) and x.ndim:
        return _by_mask(x, items[0])
    arrays, pattern = _parted(x, items)
    if pattern is None:
        part = _pick(x, items)
    else:
        part = composite(_pick_by, (x, *arrays), pattern, spread=False)
    # A 0-d array reads as an integer, so `x[i][j] = v` would be lost in the same way.
    if not arrays[0]._spec.ndim and not any(a.ndim or is_mask(a) for a in arrays):
        part._flags |= INDEXED
    return part


def _parted(x: NDArray, items: tuple[Any, ...]) -> tuple[list[NDArray], Key | None]:
    """The arrays of an index, and the rest as the key of a recipe if it has no number in it."""
    arrays, pattern, repeats = [], [], True
    for item in items:
        if type(item) is type(x):
            arrays.append(item)
            item = ARRAY
        elif type(item) is slice and item.start is item.stop is item.step is None:
            item = ":"
        else:
            repeats &= item is None or item is Ellipsis
        pattern.append(item)
    return arrays, tuple(pattern) if repeats else None


def _rejoined(pattern: Key, arrays: Sequence[NDArray]) -> tuple[Any, ...]:
    return filled(tuple([ALL if item == ":" else item for item in pattern]), arrays)


def _pick_by(arrays: Sequence[NDArray], pattern: Key) -> NDArray:
    return _pick(arrays[0], _rejoined(pattern, arrays[1:]))


def _pick(x: NDArray, items: tuple[Any, ...]) -> NDArray:
    if len(items) == 1 and x.ndim:
        return take(x, items[0], 0)
    chosen = advanced(x, items)
    base = x if chosen.base == x.shape else x.reshape(chosen.base)
    part = apply(GATHER, (base, *chosen.indices), (chosen.picked,), (chosen.key,))
    part = part.flip(chosen.backwards) if chosen.backwards else part
    return part if chosen.shape == chosen.picked else part.reshape(chosen.shape)


def _by_mask(x: NDArray, mask: NDArray) -> NDArray:
    shape, ndim = x._spec.shape, mask._spec.ndim
    check_mask(mask, shape[:ndim])
    flat = x if ndim == 1 else x.reshape((math.prod(shape[:ndim]), *shape[ndim:]))
    return take_valid(flat, apply(NONZERO, (mask,), (), (), x._manager._unowned))


def write(x: NDArray, index: Any, value: Any) -> None:
    """Do `x[index] = value`."""
    if x._flags:
        check_writable(x)
    shape, value = x._spec.shape, as_value(x, value)
    if type(index) is int and shape and -shape[0] <= index < shape[0]:
        overwrite(x, ASSIGN, (_fitted(value, shape[1:]),), index)
        return
    items, is_basic = items_of(x, index)
    if is_basic:
        key, shape, backwards = basic(shape, items)
        value = _fitted(value, shape)
        overwrite(x, ASSIGN, (value.broadcast(shape).flip(backwards) if backwards else value,), key)
    elif len(items) == 1 and not value._spec.ndim and is_mask(items[0]):
        _fill_masked(x, items[0], value)
    else:
        _write_by_arrays(x, items, value)


def as_value(x: NDArray, value: Any) -> NDArray:
    """What is to be written into `x`, as another array of its dtype."""
    dtype, unowned = x._spec.dtype, x._manager._unowned
    if type(value) is not type(x):
        if type(value) in DEFAULTS or not isinstance(value, list | tuple | range | np.ndarray):
            return constant(unowned, as_scalar(value, "assignment"), dtype)
        return unowned.create(value, dtype)
    if value._spec.dtype != dtype:
        return apply(ASTYPE, (value,), (dtype,), (), unowned)
    return apply(IDENTITY, (x,), (), (), unowned) if value is x else value


def _fitted(value: NDArray, shape: Shape) -> NDArray:
    """Check that `value` broadcasts to `shape`, once leading axes of size 1 are dropped."""
    own = value._spec.shape
    if own and own != shape:
        extra = len(own) - len(shape)
        if extra > 0 and math.prod(own[:extra]) == 1:
            value = value.reshape(own[extra:])
        check_broadcasts_to(value.shape, shape)
    return value


def _fill_masked(x: NDArray, mask: NDArray, value: NDArray) -> None:
    """Write one value under a mask. Selection does so with shapes that a trace can know."""
    spec, extra = x._spec, x._spec.ndim - mask._spec.ndim
    if extra and not current.tracer:
        scatter(SCATTER, x, (mask,), value)
        return
    check_mask(mask, spec.shape[: mask._spec.ndim])
    if mask._spec.size:
        arrays = (mask.reshape(mask.shape + (1,) * extra) if extra else mask, value, x)
        rewrite(x, [value], lambda: apply(WHERE, arrays, (), (), x._manager._unowned))


def _write_by_arrays(x: NDArray, items: tuple[Any, ...], value: NDArray) -> None:
    arrays, pattern = _parted(x, items)
    if pattern is None or x._spec.size > SMALL or x._manager._refusal:
        scatter(SCATTER, x, items, value)
    else:
        # A recipe cannot write to its operands, but a small one is quickly copied.
        operands = (x, value, *arrays)
        rewrite(x, [value], lambda: composite(_scattered, operands, pattern, spread=False))


def _scattered(operands: Sequence[NDArray], pattern: Key) -> NDArray:
    x, value, *arrays = operands
    copy = x.duplicate()
    scatter(SCATTER, copy, _rejoined(pattern, arrays), value)
    return copy


def scatter(op: Op, x: NDArray, items: tuple[Any, ...], value: NDArray) -> None:
    """Write or add `value` at an index that has arrays in it."""
    chosen = advanced(x, items)
    spread = _fitted(value, chosen.shape)
    spread = spread if spread.shape == chosen.shape else spread.broadcast(chosen.shape)
    spread = spread if chosen.shape == chosen.picked else spread.reshape(chosen.picked)
    spread = spread.flip(chosen.backwards) if chosen.backwards else spread
    if op is SCATTER and chosen.may_repeat and not x._spec.backend.ordered_scatter:
        spread = _last_for_all(chosen, spread)
    if chosen.base == x.shape:
        overwrite(x, op, (spread, *chosen.indices), chosen.key)
        return

    def through_new_axes() -> NDArray:
        base = x.reshape(chosen.base)
        overwrite(base, op, (spread, *chosen.indices), chosen.key)
        return base.reshape(x.shape)

    rewrite(x, [spread], through_new_axes)


def _last_for_all(chosen: Selection, values: NDArray) -> NDArray:
    """Give all writes to one place the last one's value, so that their order cannot matter."""
    places = chosen.indices[0]
    for index, size in zip(chosen.indices[1:], chosen.sizes[1:], strict=True):
        places = places * size + index
    rows = values.flatten(chosen.first, chosen.first + places.ndim - 1)
    places = places.flatten()
    order = places.argsort()
    last = order[places[order].searchsorted(places, side="right") - 1]
    return rows.take(last, chosen.first).reshape(values.shape)
