"""The steps of the running means that optimizers keep."""

from __future__ import annotations

from typing import TYPE_CHECKING

from djlpy.dtypes import inexact, promote
from djlpy.ops.op import Decision, Op, Result, each
from djlpy.ops.samples import sample
from djlpy.ops.spec import Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def _rule(running: Spec, value: Spec, share: float) -> Decision:
    dtype = inexact(promote(running.dtype, value.dtype))
    return Decision(Result(dtype, running.shape), (share,), [dtype, dtype])


def _running_mean(running: NDArray, value: NDArray, kept: float) -> NDArray:
    # Starting from the nearer end keeps the result's precision.
    start, share = (running, 1 - kept) if kept > 0.5 else (value, -kept)
    return (value - running).muli(share).addi(start)


RUNNING_MEAN = Op(
    "running_mean",
    2,
    _rule,
    each(lambda g, *args: g * args[-1], lambda g, *args: g * (1 - args[-1])),
    portable=_running_mean,
    elementwise=True,
)
"""Of two arrays of one shape, this share of the first and the rest of the second."""
sample(
    "running mean",
    lambda running, value: RUNNING_MEAN(running, value, 0.75),
    "mn",
    "mn",
    reference=lambda running, value: running + (value - running) / 4,
    kinds="f",
)

ADD_SQUARE = Op(
    "add_square",
    2,
    _rule,
    each(lambda g, *args: g, lambda g, out, total, x, share: g * x * (2 * share)),
    saves="operands",
    portable=lambda total, x, share: (x * share).muli(x).addi(total),
    elementwise=True,
)
"""Of two arrays of one shape, the first and this share of the square of the second."""
sample(
    "add a square",
    lambda total, x: ADD_SQUARE(total, x, 0.25),
    "mn",
    "mn",
    reference=lambda total, x: total + x * x / 4,
    kinds="f",
)
