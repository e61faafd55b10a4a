"""The mean and the maximum of each window of an image."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from djlpy.dtypes import int64
from djlpy.ops.layers import real_decision
from djlpy.ops.op import Decision, Op, Result, each
from djlpy.ops.samples import sample
from djlpy.ops.spec import Shape, Spec
from djlpy.ops.windows import Slide, Window, folded, numpy_windows, unfolded

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def _rule(x: Spec, window: Window) -> Decision:
    return real_decision((x,), (*x.shape[:2], *window.steps(x.shape)), window)


def _average(x: NDArray, window: Window) -> NDArray:
    total: NDArray = functools.reduce(operator.add, unfolded(x, window))
    return total / math.prod(window.shape)


def _average_gradient(g: NDArray, window: Window, image: Shape) -> NDArray:
    count = math.prod(window.shape)
    return folded(g, [g / count] * count, window, image)


AVERAGE_POOL = Op(
    "average_pool",
    1,
    _rule,
    each(lambda g, out, x, window: AVERAGE_POOL_GRADIENT(g, window, x.shape)),
    portable=_average,
)
"""The padding counts as zeros."""
AVERAGE_POOL_GRADIENT: Op = Op(
    "average_pool_gradient",
    1,
    lambda g, window, image: real_decision((g,), image, window, image),
    portable=_average_gradient,
)


def _maximum_rule(x: Spec, window: Window) -> Decision:
    decision: Any = _rule(x, window)
    return Decision([decision.results, Result(int64, None)], *decision[1:])


def _maximum(x: NDArray, window: Window) -> tuple[NDArray, NDArray]:
    first, *others = unfolded(x, window, -math.inf)
    out = functools.reduce(lambda a, b: a.maximum(b), others, first.duplicate())
    return out, x.manager.zeros(0, int64)


def _gradient_rule(g: Spec, x: Spec, out: Spec, notes: Spec, window: Window) -> Decision:
    decision: Any = real_decision((g, x, out), x.shape, window)
    return Decision(decision.results, decision.params, [*decision.operands, int64])


def _maximum_gradient(g: NDArray, x: NDArray, out: NDArray, _: NDArray, window: Window) -> NDArray:
    def parts() -> Iterator[NDArray]:
        unclaimed = g
        for tap in unfolded(x, window, math.nan):
            wins = tap == out
            yield wins.where(unclaimed, 0)
            unclaimed = wins.where(0, unclaimed)

    return folded(g, parts(), window, x.shape)


MAX_POOL = Op(
    "max_pool",
    1,
    _maximum_rule,
    each(lambda g, out, x, window: MAX_POOL_GRADIENT(g[0], x, *out, window)),
    saves="both",
    portable=_maximum,
)
"""Gives the result, and any integers that the same backend's gradient needs."""
MAX_POOL_GRADIENT: Op = Op("max_pool_gradient", 4, _gradient_rule, portable=_maximum_gradient)
"""Of equal elements in a window, the first gets all of the gradient."""


def max_pool(x: NDArray, window: Window) -> NDArray:
    """The largest element of each window."""
    return MAX_POOL.many(x, window)[0]


for _name, _window in {
    "tiled": Window(Slide(2, 2), Slide(2, 2)),
    "overlapping": Window(Slide(3, 2, 1), Slide(2, 1, 1)),
}.items():
    sample(
        f"average_pool, {_name}",
        lambda x, window=_window: AVERAGE_POOL(x, window),
        "2254",
        reference=lambda x, window=_window: numpy_windows(x, window).mean((4, 5)),
        kinds="f",
    )
    sample(
        f"max_pool, {_name}",
        lambda x, window=_window: max_pool(x, window),
        "2254",
        reference=lambda x, window=_window: numpy_windows(x, window, -math.inf).max((4, 5)),
        kinds="f",
    )
