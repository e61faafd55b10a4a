"""Solving, inverting and determinants, on the last two axes.

On a singular or indefinite matrix a kernel either raises `LinAlgError` or returns values that are
not finite; the functions here turn the second into the first.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.dtypes import DType, float16, inexact, promote, real_of
from djlpy.errors import DTypeError, LinAlgError, ShapeError
from djlpy.ops.checks import ALL_FINITE, require
from djlpy.ops.op import Decision, Op, Result, adjoint, conj, each
from djlpy.ops.reductions import times_the_others
from djlpy.ops.rules import broadcast_shapes
from djlpy.ops.samples import from_scipy, sample
from djlpy.ops.spec import Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray

SINGULAR = "the matrix is singular"
INDEFINITE = "the matrix is not positive definite"


def matrix_dtype(a: Spec, *others: Spec, square: bool = True) -> DType:
    """Check that `a` is a stack of matrices, and give the dtype to factor it in."""
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        kind = "square matrices" if square else "matrices"
        raise LinAlgError(f"expected {kind} on the last two axes, received shape {a.shape}")
    dtype = inexact(promote(a.dtype, *(other.dtype for other in others)))
    if dtype == float16:
        raise DTypeError("float16 is too coarse for linear algebra; convert with to_type first")
    return dtype


def finite(a: NDArray, name: str, fault: str = "the matrix has a NaN or infinite value") -> NDArray:
    """Return `a`, or raise `LinAlgError` if it is not finite."""
    require(ALL_FINITE(a), LinAlgError, f"{name}: {fault}")
    return a


def identity_like(a: NDArray) -> NDArray:
    """An identity matrix for each of a stack of square matrices."""
    return a.manager.eye(a.shape[-1], dtype=a.dtype).broadcast(a.shape)


def hermitian(a: NDArray) -> NDArray:
    """The Hermitian part."""
    return (a + adjoint(a)) * 0.5


def _square_rule(a: Spec) -> Decision:
    dtype = matrix_dtype(a)
    return Decision(Result(dtype, a.shape), (), [dtype])


def _solve_rule(a: Spec, b: Spec, *params: bool) -> Decision:
    dtype = matrix_dtype(a, b)
    if b.ndim < 2 or b.shape[-2] != a.shape[-1]:
        raise ShapeError(f"the right side must have {a.shape[-1]} rows")
    return Decision(Result(dtype, b.shape), params, [dtype] * 2)


def _solve_gradient(
    needed: Sequence[bool], g: NDArray, out: NDArray, a: NDArray, b: NDArray, *lower: bool
) -> list[NDArray | None]:
    """Of both solvers. Only the triangular one has the parameter."""
    of_b = SOLVE_TRIANGULAR(adjoint(a), g, not lower[0]) if lower else SOLVE(adjoint(a), g)
    if not needed[0]:
        return [None, of_b]
    of_a = -of_b @ adjoint(out)
    return [_triangle(of_a, *lower) if lower else of_a, of_b]


def _triangle(a: NDArray, lower: bool) -> NDArray:
    return a.tril() if lower else a.triu()


SOLVE = Op("solve", 2, _solve_rule, _solve_gradient, saves="both")
"""Both operands are stacks of matrices, with one batch shape."""
SOLVE_TRIANGULAR = Op(
    "solve_triangular",
    2,
    _solve_rule,
    _solve_gradient,
    saves="both",
    portable=lambda a, b, lower: SOLVE(_triangle(a, lower), b),
)


def solve(a: NDArray, b: NDArray, op: Op, *params: bool) -> NDArray:
    """Run a solver. `b` is a vector only if it has one axis, and batches broadcast."""
    columns = b.expand_dims(-1) if b.ndim == 1 else b
    if a.ndim > 2 or columns.ndim > 2:
        batch = broadcast_shapes(a.shape[:-2], columns.shape[:-2])
        a, columns = (x.broadcast((*batch, *x.shape[-2:])) for x in (a, columns))
    solution = op(finite(a, op.name), columns, *params)
    finite(solution, op.name, f"{SINGULAR}, or the right side is not finite")
    return solution.squeeze(-1) if b.ndim == 1 else solution


def matrix_sample(name: str, call: Any, *inputs: str, reference: Any, slack: float = 1) -> None:
    """Declare a sample for the dtypes that linear algebra takes."""
    sample(name, call, *inputs, reference=reference, kinds="fc", half=False, slack=slack)


matrix_sample("solve", lambda a, b: a.solve(b), "bnn:invertible", "nk", reference=np.linalg.solve)
matrix_sample(
    "solve a vector", lambda a, b: a.solve(b), "nn:invertible", "n", reference=np.linalg.solve
)
for _lower in (True, False):
    matrix_sample(
        f"solve_triangular, lower={_lower}",
        lambda a, b, lower=_lower: a.solve_triangular(b, lower=lower),
        "nn:invertible",
        "nk",
        reference=from_scipy("linalg", "solve_triangular", lower=_lower),
    )

INVERSE = Op(
    "inverse",
    1,
    _square_rule,
    each(lambda g, out, a: -adjoint(out) @ g @ adjoint(out)),
    saves="result",
    portable=lambda a: SOLVE(a, identity_like(a)),
)


def inverse(a: NDArray) -> NDArray:
    """The inverse, or `LinAlgError`."""
    return finite(INVERSE(finite(a, "inverse")), "inverse", SINGULAR)


matrix_sample("inverse", lambda a: a.inverse(), "bnn:invertible", reference=np.linalg.inv)


def _cholesky_gradient(g: NDArray, factor: NDArray, a: Spec) -> NDArray:
    inner = (adjoint(factor) @ g).tril()
    inner = inner - inner * identity_like(inner) * 0.5
    half = SOLVE_TRIANGULAR(adjoint(factor), inner, False)
    return hermitian(SOLVE_TRIANGULAR(adjoint(factor), adjoint(half), False))


CHOLESKY = Op("cholesky", 1, _square_rule, each(_cholesky_gradient), saves="result")
"""The lower factor, from the lower triangle."""


def cholesky(a: NDArray) -> NDArray:
    """The lower factor, or `LinAlgError`."""
    return finite(CHOLESKY(finite(a, "cholesky")), "cholesky", INDEFINITE)


matrix_sample("cholesky", lambda a: a.cholesky(), "bnn:definite", reference=np.linalg.cholesky)


def _slogdet_rule(a: Spec) -> Decision:
    dtype, batch = matrix_dtype(a), a.shape[:-2]
    return Decision([Result(dtype, batch), Result(real_of(dtype), batch)], (), [dtype])


def _slogdet_gradient(g: Sequence[NDArray | None], out: Sequence[NDArray], a: NDArray) -> NDArray:
    of_sign, of_log = g
    scale = out[1].zeros_like() if of_log is None else of_log
    if of_sign is not None and a.dtype.kind == "c":
        scale = scale.complex((out[0].conj() * of_sign).imag())
    return scale.expand_dims((-2, -1)) * adjoint(a.inverse())


def _det(a: NDArray) -> NDArray:
    sign, log = SLOGDET.many(a)
    return sign * log.exp()


def _det_gradient(g: NDArray, out: Spec, a: NDArray) -> NDArray:
    # The cofactors by way of the SVD, which a singular matrix has too.
    u, s, vh = a.svd()
    scale = g * conj(SLOGDET.many(u @ vh)[0])
    return (u * times_the_others(scale.expand_dims(-1), s, (s.ndim - 1,)).expand_dims(-2)) @ vh


SLOGDET = Op("slogdet", 1, _slogdet_rule, each(_slogdet_gradient), saves="both")
DET = Op(
    "det",
    1,
    lambda a: Decision(Result(matrix_dtype(a), a.shape[:-2]), (), [matrix_dtype(a)]),
    each(_det_gradient),
    saves="operands",
    portable=_det,
)
matrix_sample("slogdet", lambda a: a.slogdet(), "bnn:invertible", reference=np.linalg.slogdet)
matrix_sample("det", lambda a: a.det(), "b33:invertible", reference=np.linalg.det)
