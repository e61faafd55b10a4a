"""The fully connected layer as one op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import compress
from typing import TYPE_CHECKING

from djlpy.dtypes import inexact, promote
from djlpy.errors import ShapeError
from djlpy.ops.op import Decision, Op, Result, conj
from djlpy.ops.products import as_rows
from djlpy.ops.samples import sample
from djlpy.ops.spec import Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


def _rule(x: Spec, weight: Spec, *bias: Spec) -> Decision:
    if weight.ndim != 2 or x.shape[-1:] != weight.shape[1:]:
        raise ShapeError(f"expected an input whose last axis is {weight.shape[-1]}, not {x.shape}")
    if bias and bias[0].shape != weight.shape[:1]:
        raise ShapeError(f"expected a bias of shape {weight.shape[:1]}, not {bias[0].shape}")
    specs = (x, weight, *bias)
    dtype = inexact(promote(*(spec.dtype for spec in specs)))
    return Decision(Result(dtype, (*x.shape[:-1], weight.shape[0])), (), [dtype] * len(specs))


def _linear(x: NDArray, weight: NDArray, *bias: NDArray) -> NDArray:
    return (x @ weight.mT).addi(*bias) if bias else x @ weight.mT


def _gradient(
    needed: Sequence[bool], g: NDArray, out: Spec, x: NDArray, weight: NDArray, *bias: NDArray
) -> list[NDArray | None]:
    found = iter(LINEAR_GRADIENTS.many(g, x, weight, tuple(needed)))
    return [next(found) if need else None for need in needed]


LINEAR = Op("linear", None, _rule, _gradient, saves="operands", portable=_linear)


def _gradients_rule(g: Spec, x: Spec, weight: Spec, needed: tuple[bool, ...]) -> Decision:
    shapes = compress((x.shape, weight.shape, weight.shape[:1]), needed)
    return Decision([Result(g.dtype, shape) for shape in shapes], (needed,))


def _gradients(g: NDArray, x: NDArray, weight: NDArray, needed: tuple[bool, ...]) -> list[NDArray]:
    rows = as_rows(g)
    rules: list[Callable[[], NDArray]] = [
        lambda: g @ conj(weight),
        lambda: rows.mT @ conj(as_rows(x)),
        lambda: rows.sum(0),
    ]
    return [rule() for rule in compress(rules, needed)]


LINEAR_GRADIENTS: Op = Op("linear_gradients", 3, _gradients_rule, portable=_gradients)
"""Those of the input, weight and bias that are needed."""


def linear(x: NDArray, weight: NDArray, bias: NDArray | None = None) -> NDArray:
    """`x @ weight.T + bias`."""
    return weight._dispatch(LINEAR, (x, weight) if bias is None else (x, weight, bias))


sample("linear", linear, "mn", "kn", "k", reference=lambda x, w, b: x @ w.T + b, kinds="fc")
sample("linear without bias", linear, "bmn", "kn", reference=lambda x, w: x @ w.T, kinds="fc")
