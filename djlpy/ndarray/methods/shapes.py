# mypy: disable-error-code="misc"
"""Casting, copying and rearranging."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from djlpy.dtypes import DTypeLike, Scalar, as_dtype
from djlpy.ndarray.dispatch import apply
from djlpy.ndarray.planning import not_an_array
from djlpy.ndarray.recipes import composite
from djlpy.ndarray.scalars import as_scalar, constant, operand
from djlpy.ops import arrangement, shapes
from djlpy.ops.logic import WHERE
from djlpy.ops.rules import Axes, ShapeLike

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray
    from djlpy.ndarray.ndlist import NDList


def _joined(name: str, first: NDArray, others: Any) -> tuple[NDArray, ...]:
    arrays = (first, *others) if isinstance(others, list | tuple) else (first, others)
    for array in arrays:
        if type(array) is not type(first):
            raise not_an_array(name, array)
    return arrays


class ShapeMethods:
    """Casting, copying and rearranging."""

    __slots__ = ()

    def to_type(self: NDArray, dtype: DTypeLike) -> NDArray:
        """The elements as another dtype."""
        dtype = as_dtype(dtype)
        if dtype == self._spec.dtype:
            return apply(shapes.IDENTITY, (self,))
        return apply(shapes.ASTYPE, (self,), (dtype,))

    def duplicate(self: NDArray) -> NDArray:
        """A copy in a buffer of its own."""
        return apply(shapes.COPY, (self,))

    def zeros_like(self: NDArray) -> NDArray:
        """Zeros of this shape and dtype."""
        return self._manager.zeros(self._spec.shape, self._spec.dtype)

    def ones_like(self: NDArray) -> NDArray:
        """Ones of this shape and dtype."""
        return self._manager.ones(self.shape, self.dtype)

    def reshape(self: NDArray, *shape: ShapeLike) -> NDArray:
        """The elements in another shape, given as sizes or one sequence. One size may be -1."""
        return apply(shapes.RESHAPE, (self,), shape if len(shape) == 1 else (shape,))

    def flatten(self: NDArray, start: int = 0, end: int = -1) -> NDArray:
        """With the axes from `start` to `end` merged; by default all."""
        return apply(shapes.FLATTEN, (self,), (start, end))

    def expand_dims(self: NDArray, axis: int | Sequence[int]) -> NDArray:
        """With new axes of size 1 at these places."""
        return apply(shapes.EXPAND_DIMS, (self,), (axis,))

    def squeeze(self: NDArray, axis: Axes = None) -> NDArray:
        """Without these axes of size 1; by default without all of them."""
        return apply(shapes.SQUEEZE, (self,), (axis,))

    def transpose(self: NDArray, *axes: Axes) -> NDArray:
        """With the axes in this order; by default reversed."""
        return apply(shapes.TRANSPOSE, (self,), axes if len(axes) == 1 else (axes or None,))

    @property
    def T(self: NDArray) -> NDArray:
        """With the axes reversed."""
        return apply(shapes.TRANSPOSE, (self,), (None,))

    @property
    def mT(self: NDArray) -> NDArray:
        """With the last two axes swapped."""
        return apply(shapes.SWAP_AXES, (self,), (-2, -1))

    def swap_axes(self: NDArray, first: int, second: int) -> NDArray:
        """With two axes swapped."""
        return apply(shapes.SWAP_AXES, (self,), (first, second))

    def move_axis(
        self: NDArray, source: int | Sequence[int], destination: int | Sequence[int]
    ) -> NDArray:
        """With axes moved to new places, and the others kept in order."""
        return apply(shapes.MOVE_AXIS, (self,), (source, destination))

    def broadcast(self: NDArray, *shape: ShapeLike) -> NDArray:
        """Stretched to a shape, without a copy."""
        return apply(shapes.BROADCAST, (self,), shape if len(shape) == 1 else (shape,))

    def flip(self: NDArray, axis: Axes = None) -> NDArray:
        """Reversed along these axes; by default along all."""
        return apply(shapes.FLIP, (self,), (axis,))

    def concat(self: NDArray, others: NDArray | Sequence[NDArray], axis: int = 0) -> NDArray:
        """Followed by other arrays along an axis that they have."""
        return apply(shapes.CONCAT, _joined("concat", self, others), (axis,))

    def stack(self: NDArray, others: NDArray | Sequence[NDArray], axis: int = 0) -> NDArray:
        """Followed by other arrays of this shape along a new axis."""
        return composite(arrangement.stack, _joined("stack", self, others), axis, spread=False)

    def split(self: NDArray, sections: int | Sequence[int], axis: int = 0) -> NDList:
        """Cut into this many equal parts, or before each of these indices."""
        return self._manager._list(composite(arrangement.split, (self,), sections, axis))

    def tile(self: NDArray, repeats: ShapeLike) -> NDArray:
        """The whole array repeated, as by NumPy's `tile`."""
        return apply(arrangement.TILE, (self,), (repeats,))

    def repeat(
        self: NDArray, repeats: int | Sequence[int] | NDArray, axis: int | None = None
    ) -> NDArray:
        """Each element repeated along an axis; without one, of the flattened array."""
        x = self.flatten() if axis is None else self
        return composite(arrangement.repeat, (x,), repeats, axis or 0)

    def pad(
        self: NDArray, widths: int | Sequence[int] | Sequence[Sequence[int]], value: Scalar = 0
    ) -> NDArray:
        """Surrounded by `value`, with a (before, after) pair of widths for each axis or for all."""
        fill = constant(self._manager, as_scalar(value, "pad", or_array=False), self.dtype)
        return apply(arrangement.PAD, (self, fill), (widths,))

    def roll(self: NDArray, shift: int | Sequence[int], axis: Axes = None) -> NDArray:
        """Shifted cyclically along axes; without any, as if flattened."""
        if axis is None:
            return self.flatten().roll(shift, 0).reshape(self.shape)
        return apply(arrangement.ROLL, (self,), (shift, axis))

    def rotate90(self: NDArray, times: int = 1, axes: Sequence[int] = (0, 1)) -> NDArray:
        """Turned by right angles, from the first of two axes towards the second."""
        return composite(arrangement.rotate90, (self,), times, axes)

    def diff(self: NDArray, n: int = 1, axis: int = -1) -> NDArray:
        """The `n`-th differences of neighbours along an axis."""
        return apply(arrangement.DIFF, (self,), (n, axis))

    def diagonal(self: NDArray, offset: int = 0, axis1: int = 0, axis2: int = 1) -> NDArray:
        """A diagonal of two axes, as the last axis."""
        return composite(arrangement.diagonal, (self,), offset, axis1, axis2)

    def tril(self: NDArray, k: int = 0) -> NDArray:
        """With zeros above the `k`-th diagonal of the last two axes."""
        return apply(arrangement.TRIANGLE, (self,), (k, True))

    def triu(self: NDArray, k: int = 0) -> NDArray:
        """With zeros below the `k`-th diagonal of the last two axes."""
        return apply(arrangement.TRIANGLE, (self,), (k, False))

    def sequence_mask(self: NDArray, lengths: NDArray, value: Scalar = 0) -> NDArray:
        """With `value` past each row's length on axis 1."""
        return composite(arrangement.sequence_mask, (self, lengths, operand(WHERE, self, value)))
