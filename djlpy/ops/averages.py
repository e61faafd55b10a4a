"""The running mean that optimizers keep."""

from __future__ import annotations

from typing import TYPE_CHECKING

from djlpy.dtypes import inexact, promote
from djlpy.ops.op import Decision, Op, Result, each
from djlpy.ops.samples import sample
from djlpy.ops.spec import Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def _rule(running: Spec, value: Spec, kept: float) -> Decision:
    dtype = inexact(promote(running.dtype, value.dtype))
    return Decision(Result(dtype, running.shape), (kept,), [dtype, dtype])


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
