"""Matrix products and contractions."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from djlpy.dtypes import promote
from djlpy.errors import InvalidArgumentError, ShapeError
from djlpy.ops.op import Decision, Op, Result, conj, each
from djlpy.ops.rules import (
    NUMERIC,
    as_shape,
    axes_in_order,
    broadcast_shapes,
    of_kind,
    reduced_shape,
)
from djlpy.ops.samples import sample
from djlpy.ops.spec import Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def _matmul_rule(a: Spec, b: Spec) -> Decision:
    if a.ndim == 0 or b.ndim == 0:
        raise ShapeError("a matrix product needs at least one axis on each side")
    inner = b.shape[-min(b.ndim, 2)]
    if a.shape[-1] != inner:
        raise ShapeError(f"the inner sizes {a.shape[-1]} and {inner} differ")
    dtype = of_kind(promote(a.dtype, b.dtype), NUMERIC)
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    return Decision(Result(dtype, shape), operands=[dtype] * 2)


def as_rows(x: NDArray) -> NDArray:
    """A matrix whose rows are the last axis of `x`."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _left_gradient(g: NDArray, out: Spec, a: NDArray, b: NDArray) -> NDArray:
    if b.ndim == 1:
        return g.expand_dims(-1) * conj(b)
    return (g.expand_dims(-2) if a.ndim == 1 else g) @ conj(b).mT


def _right_gradient(g: NDArray, out: Spec, a: NDArray, b: NDArray) -> NDArray:
    if a.ndim == b.ndim == 1:
        return g * conj(a)
    if b.ndim == 1:
        return (g if g.ndim == 1 else g.flatten()) @ conj(as_rows(a))
    if b.ndim == 2:
        return conj(as_rows(a)).mT @ as_rows(g)
    return conj(a).expand_dims(-1) * g.expand_dims(-2) if a.ndim == 1 else conj(a).mT @ g


MATMUL = Op("matmul", 2, _matmul_rule, each(_left_gradient, _right_gradient), saves="others")
for _left, _right in [("mn", "nk"), ("mn", "n"), ("n", "nk"), ("n", "n"), ("bmn", "nk")]:
    sample(f"matmul {_left} by {_right}", operator.matmul, _left, _right)
sample("matmul, batched", operator.matmul, "21mn", "bnk")
sample("matmul, vector by batch", operator.matmul, "n", "bnk")
sample("matmul, batch by vector", operator.matmul, "bmn", "n")
sample("batch_dot", lambda a, b: a.batch_dot(b), "bmn", "bnk", reference=np.matmul)


def tensordot(a: NDArray, b: NDArray, axes: int | Sequence[Sequence[int]]) -> NDArray:
    """Sum products over pairs of axes."""
    if not isinstance(axes, Sequence):
        (count,) = as_shape([axes])
        if count > min(a.ndim, b.ndim):
            raise ShapeError(f"shapes {a.shape} and {b.shape} do not both have {count} axes")
        axes = (range(-count, 0), range(count))
    if len(axes) != 2:
        raise InvalidArgumentError(f"tensordot needs a count or two lists of axes, not {axes}")
    left, right = axes_in_order(axes[0], a.ndim), axes_in_order(axes[1], b.ndim)
    sizes = [a.shape[axis] for axis in left]
    if sizes != [b.shape[axis] for axis in right]:
        raise ShapeError(f"axes {left} of {a.shape} do not match axes {right} of {b.shape}")
    rows, columns = reduced_shape(a.shape, left, False), reduced_shape(b.shape, right, False)
    a = a.move_axis(left, range(-len(left), 0)).reshape(math.prod(rows), math.prod(sizes))
    b = b.move_axis(right, range(len(right))).reshape(math.prod(sizes), math.prod(columns))
    return (a @ b).reshape((*rows, *columns))


def dot(a: NDArray, b: NDArray) -> NDArray:
    """NumPy's `dot`."""
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return a @ b if b.ndim <= 2 else a.tensordot(b, ((-1,), (-2,)))


def outer(a: NDArray, b: NDArray) -> NDArray:
    """All products of the flattened arrays."""
    column, row = a.reshape(a.size, 1), b.reshape(1, b.size)
    # The gradient of a matrix product makes no array of the result's size.
    return column * row if a.dtype.kind == "b" else column @ row


sample("dot", lambda a, b: a.dot(b), "mn", "n")
sample("dot, three axes", lambda a, b: a.dot(b), "mn", "bnk")
sample("outer", lambda a, b: a.outer(b), "m", "n", reference=np.outer)
sample(
    "tensordot",
    lambda a, b: a.tensordot(b, ([0, 2], [2, 0])),
    "bmn",
    "nkb",
    reference=lambda a, b: np.tensordot(a, b, ([0, 2], [2, 0])),
)
