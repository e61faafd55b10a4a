"""Rearrangements written with the primitive ones."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.dtypes import bool_
from djlpy.errors import InvalidArgumentError, ShapeError
from djlpy.ops.creation import FULL, diagonal_places
from djlpy.ops.indexing import along, narrow
from djlpy.ops.op import Decision, Op, Result, each
from djlpy.ops.rules import (
    ANY,
    Axes,
    ShapeLike,
    as_shape,
    axes_in_order,
    counter,
    diagonal_offset,
    integer,
    integers,
    one_axis,
    resized,
)
from djlpy.ops.samples import sample
from djlpy.ops.shapes import CONCAT
from djlpy.ops.spec import Shape, Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def stack(arrays: Sequence[NDArray], axis: int) -> NDArray:
    """Join arrays of one shape along a new axis."""
    shape, *others = shapes = {array.shape for array in arrays}
    if others:
        raise ShapeError(f"stack needs arrays of one shape, but received {sorted(shapes)}")
    axis = one_axis(axis, len(shape) + 1)
    if axis == len(shape):
        return CONCAT.on([array.expand_dims(axis) for array in arrays], (axis,))
    return CONCAT.on(arrays, (axis,)).reshape((*shape[:axis], len(arrays), *shape[axis:]))


sample("stack", lambda a, b: a.stack(b, 1), "mn", "mn", reference=lambda *xs: np.stack(xs, 1))
sample("stack last", lambda a, b: a.stack(b, -1), "n", "n", reference=lambda *xs: np.stack(xs, 1))


def split(x: NDArray, sections: int | Sequence[int], axis: int) -> list[NDArray]:
    """Cut into equal sections, or before the given indices."""
    axis = one_axis(axis, x.ndim)
    size = x.shape[axis]
    if not isinstance(sections, Sequence) and not getattr(sections, "ndim", 0):
        sections = integer(sections, "the number of sections")
        if sections < 1 or size % sections:
            raise ShapeError(f"an axis of size {size} does not split into {sections} equal parts")
        sections = [part * size // sections for part in range(1, sections)]
    bounds = [0, *integers(sections, "a split point"), size]
    return [narrow(x, axis, start, stop) for start, stop in itertools.pairwise(bounds)]


sample("split", lambda x: x.split([1, 2], 1), "mn", reference=lambda x: np.split(x, [1, 2], 1))


def _tiles(shape: Shape, counts: Shape) -> list[tuple[int, int]]:
    """Each axis's count and size, with the shorter of the two filled up with ones in front."""
    return list(itertools.zip_longest(counts[::-1], shape[::-1], fillvalue=1))[::-1]


def _tile_rule(x: Spec, repeats: ShapeLike) -> Decision:
    counts = as_shape(repeats)
    shape = tuple(count * size for count, size in _tiles(x.shape, counts))
    return Decision(Result(x.dtype, shape), (counts,))


def _tile(x: NDArray, counts: Shape) -> NDArray:
    pairs = _tiles(x.shape, counts)
    spread = x.reshape([n for _, size in pairs for n in (1, size)])
    tiled = spread.broadcast([n for pair in pairs for n in pair])
    return tiled.reshape([count * size for count, size in pairs])


def _tile_gradient(g: NDArray, out: Spec, x: Spec, counts: Shape) -> NDArray:
    pairs = _tiles(x.shape, counts)
    copies = g.reshape([n for pair in pairs for n in pair])
    # Axis by axis, each sum adds whole blocks.
    for place, (count, _) in enumerate(pairs):
        copies = copies if count == 1 else copies.sum(2 * place, keepdims=True)
    return copies.reshape(x.shape)


TILE = Op("tile", 1, _tile_rule, each(_tile_gradient), portable=_tile)
sample("tile", lambda x: x.tile((2, 1, 3)), "mn", reference=lambda x: np.tile(x, (2, 1, 3)))


def _repeat(x: NDArray, count: int, axis: int) -> NDArray:
    spread = x.expand_dims(axis + 1)
    repeated = spread.broadcast(resized(spread.shape, axis + 1, count))
    return repeated.reshape(resized(x.shape, axis, x.shape[axis] * count))


def _repeat_rule(x: Spec, count: int, axis: int) -> Decision:
    return Decision(Result(x.dtype, resized(x.shape, axis, x.shape[axis] * count)), (count, axis))


def _repeat_gradient(g: NDArray, out: Spec, x: Spec, count: int, axis: int) -> NDArray:
    return g.reshape(*x.shape[: axis + 1], count, *x.shape[axis + 1 :]).sum(axis + 1)


REPEAT = Op("repeat", 1, _repeat_rule, each(_repeat_gradient), portable=_repeat)


def repeat(x: NDArray, repeats: int | Sequence[int] | NDArray, axis: int) -> NDArray:
    """Repeat each element along an axis."""
    axis = one_axis(axis, x.ndim)
    size = x.shape[axis]
    counts = as_shape(repeats.tolist() if hasattr(repeats, "tolist") else repeats)
    if len(counts) == 1:
        return REPEAT(x, counts[0], axis)
    if len(counts) != size:
        raise ShapeError(f"repeat needs 1 or {size} counts, but received {len(counts)}")
    return x.take(x.manager.create(np.arange(size).repeat(counts)), axis)


sample("repeat", lambda x: x.repeat(2, axis=0), "mn")
sample("repeat unevenly", lambda x: x.repeat([2, 0, 1], axis=1), "m3")


def _pad_rule(x: Spec, value: Spec, widths: Any) -> Decision:
    try:
        pairs = [as_shape(pair) for pair in np.broadcast_to(widths, (x.ndim, 2)).tolist()]
    except ValueError:
        raise ShapeError(
            f"expected a non-negative (before, after) pair for each of {x.ndim} axes, or one for "
            f"all, received {widths}"
        ) from None
    shape = tuple(sum(pair) + size for pair, size in zip(pairs, x.shape, strict=True))
    return Decision(Result(x.dtype, shape), (shape, tuple(pair[0] for pair in pairs)))


def block_at(corner: Shape, shape: Shape) -> tuple[slice, ...]:
    """The key of a block."""
    return tuple([slice(start, start + size) for start, size in zip(corner, shape, strict=True)])


def _pad(x: NDArray, value: NDArray, shape: Shape, corner: Shape) -> NDArray:
    padded = x._dispatch(FULL, (value,), (shape,), (), x.manager)
    padded[block_at(corner, x.shape)] = x
    return padded


def _unpad(g: NDArray, out: Spec, x: Spec, value: Spec, shape: Shape, corner: Shape) -> NDArray:
    return g[block_at(corner, x.shape)].duplicate()


PAD = Op("pad", 2, _pad_rule, each(_unpad, None), portable=_pad)
"""Surround x with a 0-d value of its dtype. Kernels get the whole shape and where x starts."""
sample(
    "pad",
    lambda x: x.pad([(1, 0), (2, 3)], value=7),
    "mn",
    reference=lambda x: np.pad(x, [(1, 0), (2, 3)], constant_values=7),
)


def _roll_rule(x: Spec, shift: int | Sequence[int], axis: Axes) -> Decision:
    shifts, axes = integers(shift, "a shift"), integers(axis, "an axis")
    if len(shifts) not in (1, len(axes)):
        raise ShapeError(f"expected 1 or {len(axes)} shifts, received {len(shifts)}")
    axes = tuple(one_axis(axis, x.ndim) for axis in axes)
    shifts = tuple(n % max(x.shape[axis], 1) for axis, n in zip(axes, itertools.cycle(shifts)))
    return Decision(Result(x.dtype, x.shape), (shifts, axes))


def _roll(x: NDArray, shifts: Shape, axes: Shape) -> NDArray:
    for shift, axis in zip(shifts, axes, strict=True):
        x = CONCAT.on(split(x, [x.shape[axis] - shift], axis)[::-1], (axis,))
    return x


ROLL: Op = Op(
    "roll",
    1,
    _roll_rule,
    each(lambda g, out, x, shifts, axes: ROLL(g, tuple([-shift for shift in shifts]), axes)),
    portable=_roll,
)
sample("roll", lambda x: x.roll(2, axis=1), "mn", reference=lambda x: np.roll(x, 2, axis=1))


def rotate90(x: NDArray, times: int, axes: Sequence[int]) -> NDArray:
    """Turn from the first of two axes towards the second."""
    plane = axes_in_order(axes, x.ndim)
    if len(plane) != 2:
        raise InvalidArgumentError(f"rotate90 needs two axes, but received {axes}")
    times = integer(times, "times") % 4
    flipped = x.flip([plane[:0], plane[1:], plane, plane[:1]][times])
    return flipped.swap_axes(*plane) if times % 2 else flipped


sample("rotate90", lambda x: x.rotate90(), "mn", reference=np.rot90)
sample("rotate90 back", lambda x: x.rotate90(3), "mn", reference=lambda x: np.rot90(x, 3))


def _diff_rule(x: Spec, n: int, axis: int) -> Decision:
    axis, n = one_axis(axis, x.ndim), integer(n, "n")
    if n < 0:
        raise InvalidArgumentError(f"the order cannot be negative, but is {n}")
    n = min(n, x.shape[axis])
    return Decision(Result(x.dtype, resized(x.shape, axis, x.shape[axis] - n)), (n, axis))


def _diff(x: NDArray, n: int, axis: int) -> NDArray:
    for _ in range(n):
        later, earlier = narrow(x, axis, 1, None), narrow(x, axis, 0, -1)
        x = later != earlier if x.dtype == bool_ else later - earlier
    return x


def _diff_gradient(g: NDArray, out: Spec, x: Spec, n: int, axis: int) -> NDArray:
    widths = tuple([(n, n) if other == axis else (0, 0) for other in range(x.ndim)])
    return DIFF((-g if n % 2 else g).pad(widths), n, axis)


DIFF: Op = Op("diff", 1, _diff_rule, each(_diff_gradient), portable=_diff)
sample("diff", lambda x: x.diff(2), "mn", reference=lambda x: np.diff(x, 2), kinds=ANY)


def _diagonal_rule(x: Spec, offset: int) -> Decision:
    one_axis(-2, x.ndim)
    *batch, rows, columns = x.shape
    offset = diagonal_offset(offset, rows, columns)
    length = len(range(rows * columns)[diagonal_places(rows, columns, offset)])
    return Decision(Result(x.dtype, (*batch, length)), (offset,))


def _diagonal(x: NDArray, offset: int) -> NDArray:
    return x.flatten(-2)[..., diagonal_places(x.shape[-2], x.shape[-1], offset)].duplicate()


def _diagonal_gradient(g: NDArray, out: Spec, x: Spec, offset: int) -> NDArray:
    rows, columns = x.shape[-2:]
    flat = g.manager.zeros((*x.shape[:-2], rows * columns), g.dtype)
    flat[..., diagonal_places(rows, columns, offset)] = g
    return flat.reshape(x.shape)


DIAGONAL = Op(
    "diagonal",
    1,
    _diagonal_rule,
    each(_diagonal_gradient),
    portable=_diagonal,
    memory="read-only view",
)
"""A diagonal of the last two axes."""


def diagonal(x: NDArray, offset: int, first: int, second: int) -> NDArray:
    """A diagonal of any two axes, as the last axis."""
    axes = axes_in_order((first, second), x.ndim)
    return DIAGONAL(x if axes == (x.ndim - 2, x.ndim - 1) else x.move_axis(axes, (-2, -1)), offset)


def trace(x: NDArray, offset: int, first: int, second: int) -> NDArray:
    """The sum of a diagonal."""
    return diagonal(x, offset, first, second).sum(-1)


sample("diagonal", lambda x: x.diagonal(1, 0, 2), "bmn", kinds=ANY)
sample("trace", lambda x: x.trace(), "mn")


def _triangle_rule(x: Spec, k: int, lower: bool) -> Decision:
    one_axis(-2, x.ndim)
    return Decision(Result(x.dtype, x.shape), (diagonal_offset(k, *x.shape[-2:]), lower))


def _triangle(x: NDArray, k: int, lower: bool) -> NDArray:
    dtype = counter(sum(x.shape[-2:]) + 1)
    rows, columns = along(x, -2).to_type(dtype), (along(x, -1) - k).to_type(dtype)
    return (columns <= rows if lower else columns >= rows).where(x, False)


TRIANGLE: Op = Op(
    "triangle",
    1,
    _triangle_rule,
    each(lambda g, out, x, k, lower: TRIANGLE(g, k, lower)),
    portable=_triangle,
)
sample("tril", lambda x: x.tril(-1), "bmn", reference=lambda x: np.tril(x, -1), kinds=ANY)
sample("triu", lambda x: x.triu(1), "mn", reference=lambda x: np.triu(x, 1))


def sequence_mask(x: NDArray, lengths: NDArray, value: NDArray) -> NDArray:
    """Replace what lies past each row's length on axis 1."""
    if x.ndim < 2 or lengths.shape != x.shape[:1]:
        raise ShapeError(
            "sequence_mask needs an array shaped (batch, steps, ...) and one length a row, but "
            f"received shapes {x.shape} and {lengths.shape}"
        )
    limits = lengths.reshape(len(x), *[1] * (x.ndim - 1))
    return (along(x, 1) < limits).where(x, value)


sample(
    "sequence_mask",
    lambda x, lengths: x.sequence_mask(lengths, 9),
    "mn",
    "m:index",
    reference=lambda x, lengths: np.where(np.arange(x.shape[1]) < lengths[:, None], x, 9),
)
