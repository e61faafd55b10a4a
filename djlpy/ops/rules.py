"""Checks and dtype rules that many ops share. Dispatch adds the op's name to their errors."""

from __future__ import annotations

import numbers
import operator
import reprlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from djlpy.dtypes import DType, bool_, fits, inexact, int16, int32, int64, promote
from djlpy.errors import AxisError, DTypeError, ShapeError
from djlpy.ops.op import Decision, Result
from djlpy.ops.spec import Shape, Spec

Axes: TypeAlias = int | Sequence[int] | None
ShapeLike: TypeAlias = int | Sequence[int]

# Sets of NumPy's dtype kinds.
ANY = "buifc"
NUMERIC = "uifc"
ORDERED = "buif"
REAL = "uif"
INTEGER = "ui"
BITS = "bui"


def shown(value: Any) -> str:
    """What was given in place of a number, for an error."""
    if hasattr(value, "_spec"):
        return f"an NDArray {value._spec}; item() reads one as a number"
    return reprlib.repr(value)


def integer(value: Any, what: str) -> int:
    """Return `value` as a Python int, refusing floats."""
    try:
        return operator.index(value)
    except TypeError:
        raise DTypeError(f"{what} must be an integer, not {shown(value)}") from None


def real(value: Any, what: str) -> float:
    """Return a Python or NumPy number as a Python int or float, refusing anything else."""
    if type(value) is float or type(value) is int:
        return value
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    raise DTypeError(f"{what} must be a real number, not {shown(value)}")


def integers(values: Any, what: str) -> tuple[int, ...]:
    """Read one integer or several."""
    several = isinstance(values, (tuple, list, range)) or getattr(values, "ndim", 0) > 0
    return tuple([integer(value, what) for value in (values if several else (values,))])


def diagonal_offset(offset: int, rows: int, columns: int) -> int:
    """Check an offset. Those that miss the matrix altogether become the nearest that does."""
    return min(max(integer(offset, "the offset"), -rows - 1), columns + 1)


def as_shape(shape: ShapeLike) -> Shape:
    """Read a size or a sequence of sizes."""
    sizes = integers(shape, "a size")
    if sizes and min(sizes) < 0:
        raise ShapeError(f"sizes cannot be negative, but the shape is {sizes}")
    return sizes


def one_axis(axis: int, ndim: int) -> int:
    """Check an axis and make it non-negative."""
    axis = integer(axis, "an axis")
    if not -ndim <= axis < ndim:
        raise AxisError(f"axis {axis} is out of range for {ndim} dimensions")
    return axis % ndim


def axes_in_order(axes: Axes, ndim: int) -> tuple[int, ...]:
    """Check axes and make them non-negative, keeping their order. None means all."""
    if axes is None:
        return tuple(range(ndim))
    checked = tuple(one_axis(axis, ndim) for axis in integers(axes, "an axis"))
    if len(set(checked)) < len(checked):
        raise AxisError(f"an axis is repeated in {axes}")
    return checked


def sorted_axes(axes: Axes, ndim: int) -> tuple[int, ...]:
    """Check axes, make them non-negative and sort them. None means all."""
    return tuple(sorted(axes_in_order(axes, ndim)))


def reduced_shape(shape: Shape, axes: Sequence[int], keepdims: bool) -> Shape:
    """The shape that is left when `axes` are reduced."""
    if keepdims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def resized(shape: Shape, axis: int, size: int) -> Shape:
    """`shape` with another size on a non-negative axis."""
    return (*shape[:axis], size, *shape[axis + 1 :])


@lru_cache(maxsize=256)
def broadcast_shapes(*shapes: Shape) -> Shape:
    """The shape that all of `shapes` broadcast to."""
    if shapes.count(shapes[0]) == len(shapes):
        return shapes[0]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, shapes))
        raise ShapeError(f"shapes {listed} do not broadcast together") from None


def check_broadcasts_to(shape: Shape, target: Shape) -> None:
    """Refuse a shape that cannot be stretched to `target`."""
    pairs = zip(shape[::-1], target[::-1], strict=False)
    if len(shape) > len(target) or any(size not in (1, wanted) for size, wanted in pairs):
        raise ShapeError(f"shape {shape} does not broadcast to {target}")


def of_kind(dtype: DType, kinds: str) -> DType:
    """Return `dtype` if it is of one of these kinds."""
    if dtype.kind not in kinds:
        raise DTypeError(f"not defined for {dtype} arrays; convert with to_type first")
    return dtype


def counter(count: int) -> DType:
    """A narrow dtype that can number so many things."""
    return next(dtype for dtype in (int16, int32, int64) if fits(count, dtype))


def unchanged(dtype: DType) -> DType:
    """The dtype rule of an op that keeps its operands' dtype."""
    return dtype


def elementwise(
    kinds: str,
    compute: Callable[[DType], DType] = unchanged,
    result: Callable[[DType], DType] = unchanged,
) -> Callable[..., Decision]:
    """The rule of an op whose operands broadcast and promote to one dtype of these `kinds`."""

    def rule(*specs: Spec) -> Decision:
        dtype = compute(of_kind(promote(*(spec.dtype for spec in specs)), kinds))
        shape = broadcast_shapes(*(spec.shape for spec in specs))
        return Decision(Result(result(dtype), shape), operands=[dtype] * len(specs))

    return rule


floating = elementwise(ANY, inexact)
real_floating = elementwise(ORDERED, inexact)
predicate = elementwise(ANY, result=lambda _: bool_)
