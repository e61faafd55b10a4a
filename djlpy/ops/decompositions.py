"""Eigenvalue, singular value and QR decompositions, with the same signs on every backend."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.dtypes import real_of
from djlpy.errors import GradientError
from djlpy.ops.along import TAKE_ALONG
from djlpy.ops.linalg import (
    SOLVE_TRIANGULAR,
    finite,
    hermitian,
    identity_like,
    matrix_dtype,
    matrix_sample,
)
from djlpy.ops.op import Decision, Op, Result, adjoint, conj, each
from djlpy.ops.samples import sample
from djlpy.ops.spec import Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray

Gradients = Sequence["NDArray | None"]
_VECTOR_SLACK = 30
"""A vector's error is the matrix's rounding over the gap to the next value."""


def _phases(vectors: NDArray) -> NDArray:
    """The phase of each column's first nearly-largest entry, as a row.

    The very largest would not do: symmetric problems have entries of equal size, and rounding
    would choose between them.
    """
    # A real sign has no gradient, so the tape need not see how it is found.
    vectors = vectors if vectors.dtype.kind == "c" else vectors.stop_gradient()
    return vectors._composite(_leading_signs, (vectors,))


def _leading_signs(vectors: NDArray) -> NDArray:
    if vectors.size == 0:
        return vectors.sum(-2, keepdims=True)
    sizes = vectors.stop_gradient().mT.duplicate().abs()
    margin = 1e-6 if sizes.dtype.itemsize == 8 else 1e-3
    first = (sizes >= sizes.max(-1, keepdims=True) * (1 - margin)).argmax(-1, keepdims=True)
    return TAKE_ALONG(vectors, first.mT, vectors.ndim - 2).sign()


def over_gaps(numerator: NDArray, values: NDArray) -> NDArray:
    """Divide entry (i, j) by values[j] - values[i], and make the diagonal 0."""
    gaps = values.expand_dims(-2) - values.expand_dims(-1)
    return numerator / (identity_like(gaps) == 1).where(math.inf, gaps)


def _skew(a: NDArray) -> NDArray:
    return a - adjoint(a)


def _eigh_rule(a: Spec) -> Decision:
    dtype = matrix_dtype(a)
    return Decision([Result(real_of(dtype), a.shape[:-1]), Result(dtype, a.shape)], (), [dtype])


def _eigh_gradient(g: Gradients, out: Sequence[NDArray], a: object) -> NDArray:
    (of_values, of_vectors), (values, vectors) = g, out
    left = vectors * (0 if of_values is None else of_values.expand_dims(-2))
    if of_vectors is not None:
        left = left + vectors @ over_gaps(_skew(adjoint(vectors) @ of_vectors) * 0.5, values)
    return hermitian(left @ adjoint(vectors))


EIGH = Op("eigh", 1, _eigh_rule, each(_eigh_gradient), saves="result")
EIGVALSH = Op(
    "eigvalsh",
    1,
    lambda a: Decision(Result(real_of(matrix_dtype(a)), a.shape[:-1]), (), [matrix_dtype(a)]),
    portable=lambda a: EIGH.many(a)[0],
)
"""Its gradient would need the vectors, so a recorded matrix goes through `EIGH`."""


def eigh(a: NDArray) -> tuple[NDArray, NDArray]:
    """Ascending eigenvalues, and eigenvectors whose leading entry is real and positive."""
    values, vectors = EIGH.many(finite(a, "eigh"))
    return values, vectors * conj(_phases(vectors))


def _with_lengths(values: Any, vectors: Any) -> tuple[Any, Any]:
    return values, abs(vectors)


matrix_sample(
    "eigh",
    lambda a: _with_lengths(*a.eigh()),
    "bnn:definite",
    reference=lambda a: _with_lengths(*np.linalg.eigh(a)),
    slack=_VECTOR_SLACK,
)
matrix_sample("eigvalsh", lambda a: a.eigvalsh(), "bnn:definite", reference=np.linalg.eigvalsh)
sample(
    "eigvalsh of integers", lambda a: a.eigvalsh(), "44", reference=np.linalg.eigvalsh, kinds="i"
)


def _svd_rule(a: Spec, full: bool) -> Decision:
    dtype = matrix_dtype(a, square=False)
    *batch, rows, columns = a.shape
    rank = min(rows, columns)
    u = Result(dtype, (*batch, rows, rows if full else rank))
    vh = Result(dtype, (*batch, columns if full else rank, columns))
    return Decision([u, Result(real_of(dtype), (*batch, rank)), vh], (bool(full),), [dtype])


def _svd_gradient(g: Gradients, out: Sequence[NDArray], a: object, full: bool) -> NDArray:
    (of_u, of_s, of_vh), (u, s, vh) = g, out
    rank = s.shape[-1]
    across, down = s.expand_dims(-2), s.expand_dims(-1)
    gradient = (u[..., :rank] * (0 if of_s is None else of_s.expand_dims(-2))) @ vh[..., :rank, :]
    if of_u is None and of_vh is None:
        return gradient
    if full and u.shape != vh.shape:
        raise GradientError("the extra singular vectors of full_matrices=True have no gradient")
    of_u = u.zeros_like() if of_u is None else of_u
    of_vh = vh.zeros_like() if of_vh is None else of_vh
    left, right = adjoint(u) @ of_u, vh @ adjoint(of_vh)
    inner = over_gaps(_skew(left) * across + down * _skew(right), s * s)
    if u.dtype.kind == "c":
        inner = inner + identity_like(inner) * _skew(left) / (across * 2)
    gradient = gradient + u @ inner @ vh
    if u.shape[-2] > rank:
        gradient = gradient + ((of_u - u @ left) / across) @ vh
    if vh.shape[-1] > rank:
        gradient = gradient + u @ ((of_vh - adjoint(right) @ vh) / down)
    return gradient


def _svdvals_rule(a: Spec) -> Decision:
    dtype = matrix_dtype(a, square=False)
    return Decision(Result(real_of(dtype), (*a.shape[:-2], min(a.shape[-2:]))), (), [dtype])


SVD = Op("svd", 1, _svd_rule, each(_svd_gradient), saves="result")
SVDVALS = Op("svdvals", 1, _svdvals_rule, portable=lambda a: SVD.many(a, False)[1])
"""As `EIGVALSH`, for matrices that are not recorded."""


def svd(a: NDArray, full: bool) -> tuple[NDArray, NDArray, NDArray]:
    """The SVD, with each left vector's leading entry real and positive."""
    u, s, vh = SVD.many(finite(a, "svd"), full)
    phases = _phases(u)
    return u * conj(phases), s, vh * _stretched(phases, vh.shape[-2]).mT


def _stretched(phases: NDArray, count: int) -> NDArray:
    """Cut a row of phases to `count`, or fill it with ones."""
    missing = count - phases.shape[-1]
    if missing <= 0:
        return phases[..., :count] if missing else phases
    return phases.concat(phases.manager.ones((*phases.shape[:-1], missing), phases.dtype), -1)


def _svd_parts(u: Any, s: Any, vh: Any) -> tuple[Any, ...]:
    return abs(u), s, u @ vh


for _shape in ("bmn", "nm"):
    matrix_sample(
        f"svd of {_shape}",
        lambda a: _svd_parts(*a.svd()),
        _shape,
        reference=lambda a: _svd_parts(*np.linalg.svd(a, full_matrices=False)),
        slack=_VECTOR_SLACK,
    )
matrix_sample("svdvals", lambda a: a.svdvals(), "bmn", reference=np.linalg.svdvals)
sample("svdvals of integers", lambda a: a.svdvals(), "34", reference=np.linalg.svdvals, kinds="i")


def _pinv_rule(a: Spec, cutoff: float | None) -> Decision:
    dtype = matrix_dtype(a, square=False)
    *batch, rows, columns = a.shape
    if cutoff is None:
        cutoff = max(rows, columns) * float(np.finfo(dtype).eps)
    return Decision(Result(dtype, (*batch, columns, rows)), (cutoff,), [dtype])


def pseudo_inverse(a: NDArray, cutoff: float | NDArray) -> NDArray:
    """By way of the SVD, without the singular values below `cutoff` times the largest."""
    u, s, vh = SVD.many(finite(a, "pinv"), False)
    inverted = (s > s[..., :1] * cutoff).where(1 / s, 0)
    return (adjoint(vh) * inverted.expand_dims(-2)) @ adjoint(u)


def _pinv_gradient(g: NDArray, p: NDArray, a: NDArray, cutoff: float) -> NDArray:
    ph, gh = adjoint(p), adjoint(g)
    left, right = gh @ p @ ph, ph @ (p @ gh)
    return left - a @ (p @ left) + right - (right @ p) @ a - ph @ g @ ph


PINV = Op("pinv", 1, _pinv_rule, each(_pinv_gradient), saves="both", portable=pseudo_inverse)
matrix_sample("pinv", lambda a: a.pinv(), "bmn", reference=np.linalg.pinv)


def _qr_rule(a: Spec, complete: bool) -> Decision:
    dtype = matrix_dtype(a, square=False)
    *batch, rows, columns = a.shape
    inner = rows if complete else min(rows, columns)
    results = [Result(dtype, (*batch, rows, inner)), Result(dtype, (*batch, inner, columns))]
    return Decision(results, (bool(complete),), [dtype])


def _qr_gradient(g: Gradients, out: Sequence[NDArray], a: NDArray, complete: bool) -> NDArray:
    q, r = out
    of_q, of_r = (x.zeros_like() if part is None else part for part, x in zip(g, out, strict=True))
    rank = q.shape[-1]
    if rank > r.shape[-1]:
        raise GradientError("the extra columns of a complete QR decomposition have no gradient")
    # A wide matrix is a square one, which decides Q, beside further columns.
    square, of_rest = r[..., :rank], of_r[..., rank:]
    of_q = of_q + a[..., rank:] @ adjoint(of_rest)
    middle = square @ adjoint(of_r[..., :rank]) - adjoint(of_q) @ q
    middle = hermitian(middle.tril() + middle.tril(-1))
    of_square = adjoint(SOLVE_TRIANGULAR(square, adjoint(of_q + q @ middle), False))
    return of_square.concat(q @ of_rest, -1)


QR = Op("qr", 1, _qr_rule, each(_qr_gradient), saves="both")


def qr(a: NDArray, complete: bool) -> tuple[NDArray, NDArray]:
    """The QR decomposition whose R has a non-negative diagonal."""
    q, r = QR.many(finite(a, "qr"), complete)
    diagonal = r.stop_gradient().diagonal(0, -2, -1).expand_dims(-2)
    phases = _stretched((diagonal == 0).where(1, diagonal.sign()), q.shape[-1])
    return q * phases, (r * adjoint(phases)).triu()


def _positive_qr(a: Any) -> tuple[Any, Any]:
    q, r = np.linalg.qr(a)
    signs = np.sign(np.linalg.diagonal(r))
    return q * signs[..., None, :], r * signs[..., None]


for _shape in ("bmn", "nm"):
    matrix_sample(f"qr of {_shape}", lambda a: a.qr(), _shape, reference=_positive_qr)
