"""Ops that make arrays. Their one operand is a 0-d array that gives the backend and dtype."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.dtypes import DType
from djlpy.ops.op import Decision, Op, Result
from djlpy.ops.rules import ANY, ShapeLike, as_shape, diagonal_offset
from djlpy.ops.samples import sample
from djlpy.ops.spec import Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def _rule(value: Spec, shape: ShapeLike) -> Decision:
    shape = as_shape(shape)
    return Decision(Result(value.dtype, shape), (shape,))


FULL = Op("full", 1, _rule)
ZEROS = Op("zeros", 1, _rule, portable=FULL)
"""Apart from `full`, since zeroed memory can come from the system untouched."""
ARANGE = Op("arange", 1, lambda zero, count: Decision(Result(zero.dtype, (count,)), (count,)))


def _progression_rule(*args: Any) -> Decision:
    count, dtype = args[-2:]
    return Decision(Result(dtype, as_shape(count)), (count, dtype))


def _progression(start: NDArray, step: NDArray, count: int, dtype: DType) -> NDArray:
    return ARANGE(start.zeros_like(), count).muli(step).addi(start)


PROGRESSION = Op("progression", 2, _progression_rule, portable=_progression)
"""`start + i * step` for `i` below `count`, in the operands' int64 or float64, and then cast."""


def _linspace(start: NDArray, step: NDArray, stop: NDArray, count: int, dtype: DType) -> NDArray:
    values = PROGRESSION(start, step, count, dtype)
    values[-1] = stop
    return values


LINSPACE = Op("linspace", 3, _progression_rule, portable=_linspace)
"""A progression that ends exactly at `stop`."""


def _eye_rule(zero: Spec, rows: int, columns: int, k: int) -> Decision:
    shape = as_shape((rows, columns))
    return Decision(Result(zero.dtype, shape), (*shape, diagonal_offset(k, *shape)))


def diagonal_places(rows: int, columns: int, k: int) -> slice:
    """Where the `k`-th diagonal lies in a flattened matrix."""
    start, length = max(k, -k * columns), min(rows + min(k, 0), columns - max(k, 0))
    return slice(start, start + max(length, 0) * (columns + 1), columns + 1)


def _eye(zero: NDArray, rows: int, columns: int, k: int) -> NDArray:
    flat = ZEROS(zero, rows * columns)
    flat[diagonal_places(rows, columns, k)] = 1
    return flat.reshape((rows, columns))


EYE = Op("eye", 1, _eye_rule, portable=_eye)
FROM_HOST = Op(
    "from_host", 1, lambda zero, shape: Decision(_rule(zero, shape).results), effect=True
)
"""The NumPy array that an unkeyed function returns, asked for again in every replay."""

sample("zeros_like", lambda x: x.zeros_like(), "mn", reference=np.zeros_like, kinds=ANY)
sample("ones_like", lambda x: x.ones_like(), "mn", reference=np.ones_like, kinds=ANY)
sample(
    "arange",
    lambda x: x.manager.arange(3, 2 * x.size, 2),
    "mn",
    reference=lambda x: np.arange(3, 2 * x.size, 2),
    kinds="f",
)
sample(
    "eye",
    lambda x: x.manager.eye(*x.shape, k=1, dtype=x.dtype),
    "mn",
    reference=lambda x: np.eye(len(x), x.shape[1], k=1, dtype=x.dtype),
    kinds=ANY,
)
sample(
    "linspace",
    lambda x: x.manager.linspace(-3, 2, x.size, dtype=x.dtype),
    "mn",
    reference=lambda x: np.linspace(-3, 2, x.size, dtype=x.dtype),
    kinds="f",
)


def _seeded_normal(x: NDArray) -> NDArray:
    return x.manager._from_host(lambda: _normal(x), x.shape, x.dtype)


def _normal(x: Any) -> Any:
    return np.random.default_rng(0).standard_normal(x.shape).astype(x.dtype)


sample("random_normal", _seeded_normal, "mn", reference=_normal, kinds="f")
