# mypy: disable-error-code="misc"
"""Reductions, statistics and sorting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from djlpy.ndarray.dispatch import apply
from djlpy.ndarray.recipes import composite
from djlpy.ndarray.scalars import Operand, operand
from djlpy.ops import arrangement, reductions, sorting, statistics
from djlpy.ops.logic import LESS
from djlpy.ops.rules import Axes, real

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray
    from djlpy.ndarray.ndlist import NDList


class ReductionMethods:
    """Reductions, statistics and sorting."""

    __slots__ = ()

    def sum(self: NDArray, axis: Axes = None, keepdims: bool = False) -> NDArray:
        """The sum over axes; by default over all. Integers add up as int64."""
        return apply(reductions.SUM, (self,), (axis, keepdims))

    def prod(self: NDArray, axis: Axes = None, keepdims: bool = False) -> NDArray:
        """The product over axes."""
        return apply(reductions.PROD, (self,), (axis, keepdims))

    def max(self: NDArray, axis: Axes = None, keepdims: bool = False) -> NDArray:
        """The largest element over axes; NaN if there is one."""
        return apply(reductions.MAX, (self,), (axis, keepdims))

    def min(self: NDArray, axis: Axes = None, keepdims: bool = False) -> NDArray:
        """The smallest element over axes; NaN if there is one."""
        return apply(reductions.MIN, (self,), (axis, keepdims))

    def any(self: NDArray, axis: Axes = None, keepdims: bool = False) -> NDArray:
        """Whether any element over the axes is nonzero."""
        return apply(reductions.ANY_TRUE, (self,), (axis, keepdims))

    def all(self: NDArray, axis: Axes = None, keepdims: bool = False) -> NDArray:
        """Whether every element over the axes is nonzero."""
        return apply(reductions.ALL_TRUE, (self,), (axis, keepdims))

    def mean(self: NDArray, axis: Axes = None, keepdims: bool = False) -> NDArray:
        """The mean over axes."""
        return apply(statistics.MEAN, (self,), (axis, keepdims))

    def logsumexp(self: NDArray, axis: Axes = None, keepdims: bool = False) -> NDArray:
        """`log(sum(exp(x)))` over axes, without overflow."""
        return apply(statistics.LOGSUMEXP, (self,), (axis, keepdims))

    def var(self: NDArray, axis: Axes = None, keepdims: bool = False, ddof: float = 0) -> NDArray:
        """The variance over axes, divided by the count less `ddof`."""
        return apply(statistics.VAR, (self,), (axis, keepdims, real(ddof, "ddof")))

    def std(self: NDArray, axis: Axes = None, keepdims: bool = False, ddof: float = 0) -> NDArray:
        """The square root of `var`."""
        return apply(statistics.STD, (self,), (axis, keepdims, real(ddof, "ddof")))

    def count_nonzero(self: NDArray, axis: Axes = None, keepdims: bool = False) -> NDArray:
        """How many elements over the axes are nonzero."""
        return apply(reductions.COUNT_NONZERO, (self,), (axis, keepdims))

    def norm(self: NDArray, ord: float = 2, axis: Axes = None, keepdims: bool = False) -> NDArray:
        """The vector norm over axes. Over two axes, order 2 is the Frobenius norm."""
        if ord == 2:
            return apply(statistics.NORM, (self,), (axis, keepdims))
        return composite(statistics.norm, (self,), ord, axis, keepdims)

    def normalize(self: NDArray, ord: float = 2, axis: Axes = 1, eps: float = 1e-12) -> NDArray:
        """Divided by the norm over axes, or by `eps` where that is larger."""
        return composite(statistics.normalize, (self,), ord, axis, eps)

    def softmax(self: NDArray, axis: int = -1) -> NDArray:
        """The exponentials, scaled to sum to 1 along an axis."""
        return apply(statistics.SOFTMAX, (self,), (axis,))

    def log_softmax(self: NDArray, axis: int = -1) -> NDArray:
        """The logarithm of `softmax`, without underflow."""
        return apply(statistics.LOG_SOFTMAX, (self,), (axis,))

    def trace(self: NDArray, offset: int = 0, axis1: int = 0, axis2: int = 1) -> NDArray:
        """The sum of a diagonal."""
        return composite(arrangement.trace, (self,), offset, axis1, axis2)

    def argmax(self: NDArray, axis: int | None = None, keepdims: bool = False) -> NDArray:
        """Where the first largest element or NaN is; without an axis, in the flattened array."""
        return reductions.position(reductions.ARGMAX, self, axis, keepdims)

    def argmin(self: NDArray, axis: int | None = None, keepdims: bool = False) -> NDArray:
        """Where the first smallest element or NaN is; without an axis, in the flattened array."""
        return reductions.position(reductions.ARGMIN, self, axis, keepdims)

    def cumsum(self: NDArray, axis: int | None = None) -> NDArray:
        """The running sums along an axis; without one, of the flattened array."""
        return apply(reductions.CUMSUM, (self.flatten() if axis is None else self,), (axis or 0,))

    def cumprod(self: NDArray, axis: int | None = None) -> NDArray:
        """The running products along an axis; without one, of the flattened array."""
        return apply(reductions.CUMPROD, (self.flatten() if axis is None else self,), (axis or 0,))

    def sort(self: NDArray, axis: int = -1, descending: bool = False) -> NDArray:
        """Sorted along an axis, with NaN as the largest value."""
        ordered = apply(sorting.SORT, (self,), (axis,))
        return ordered.flip(axis) if descending else ordered

    def argsort(self: NDArray, axis: int = -1, descending: bool = False) -> NDArray:
        """The positions that would sort an axis. Ties keep their order in either direction."""
        if descending:
            return composite(sorting.argsort, (self,), axis, True)
        return apply(sorting.ARGSORT, (self,), (axis,))

    def top_k(self: NDArray, k: int, axis: int = -1, largest: bool = True) -> NDList:
        """The `k` largest or smallest values along an axis, best first, and their positions."""
        return self._manager._list(composite(sorting.top_k, (self,), k, axis, largest))

    def searchsorted(self: NDArray, values: Operand, side: str = "left") -> NDArray:
        """Where `values` would go in this sorted vector."""
        return apply(sorting.SEARCHSORTED, (self, operand(LESS, self, values)), (side,))

    def unique(
        self: NDArray,
        return_index: bool = False,
        return_inverse: bool = False,
        return_counts: bool = False,
    ) -> Any:
        """The sorted distinct values, or an NDList of them and the extras, as NumPy's `unique`.

        Every NaN is distinct.
        """
        found = sorting.unique(self, return_index, return_inverse, return_counts)
        return found[0] if len(found) == 1 else self._manager._list(found)

    def median(self: NDArray, axis: Axes = None, keepdims: bool = False) -> NDArray:
        """The middle value over axes, or the mean of the middle two."""
        return composite(sorting.percentile, (self,), 50, axis, keepdims)

    def percentile(
        self: NDArray, q: float | Sequence[float], axis: Axes = None, keepdims: bool = False
    ) -> NDArray:
        """Percentiles from 0 to 100 over axes, interpolated linearly."""
        return composite(sorting.percentile, (self,), q, axis, keepdims)
