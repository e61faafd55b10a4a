"""The standard's linear algebra extension, and the products that the main namespace shares."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from djlpy.array_api import statistics
from djlpy.array_api.data_types import finfo
from djlpy.array_api.managers import checked
from djlpy.dtypes import DTypeLike, inexact
from djlpy.errors import InvalidArgumentError, ShapeError
from djlpy.ndarray import functions
from djlpy.ndarray.array import NDArray
from djlpy.ops import decompositions, eigen
from djlpy.ops.linalg import identity_like, matrix_dtype
from djlpy.ops.op import adjoint, conj
from djlpy.ops.rules import Axes, integer


class EigResult(NamedTuple):
    """Eigenvalues, and their eigenvectors as columns."""

    eigenvalues: NDArray
    eigenvectors: NDArray


class QRResult(NamedTuple):
    """An orthonormal and an upper triangular factor."""

    Q: NDArray
    R: NDArray


class SlogdetResult(NamedTuple):
    """The signs of determinants, and the logarithms of their sizes."""

    sign: NDArray
    logabsdet: NDArray


class SVDResult(NamedTuple):
    """The left vectors, the descending singular values and the right vectors."""

    U: NDArray
    S: NDArray
    Vh: NDArray


def matmul(x1: NDArray, x2: NDArray, /) -> NDArray:
    """The matrix product of the last two axes."""
    return checked(x1).matmul(x2)


def matrix_transpose(x: NDArray, /) -> NDArray:
    """With the last two axes swapped."""
    return checked(x).mT


def tensordot(x1: NDArray, x2: NDArray, /, *, axes: int | Sequence[Sequence[int]] = 2) -> NDArray:
    """Sums of products over this many inner axes, or over two lists of axes."""
    return checked(x1).tensordot(checked(x2), axes)


def _vectors(name: str, x1: NDArray, x2: NDArray, axis: int) -> tuple[NDArray, NDArray]:
    """Both arrays with `axis` last, where it does not broadcast."""
    a, b = checked(x1).move_axis(axis, -1), checked(x2).move_axis(axis, -1)
    if a.shape[-1] != b.shape[-1]:
        raise ShapeError(f"{name}: axis {axis} differs between shapes {x1.shape} and {x2.shape}")
    return a, b


def vecdot(x1: NDArray, x2: NDArray, /, *, axis: int = -1) -> NDArray:
    """The dot products along an axis, with `x1` conjugated."""
    a, b = _vectors("vecdot", x1, x2, axis)
    if a.ndim == 1 or b.ndim == 1:
        return conj(a) @ b if b.ndim == 1 else b @ conj(a)
    return (conj(a).expand_dims(-2) @ b.expand_dims(-1)).squeeze((-2, -1))


def cross(x1: NDArray, x2: NDArray, /, *, axis: int = -1) -> NDArray:
    """The cross products along an axis of size 3."""
    a, b = _vectors("cross", x1, x2, axis)
    if a.shape[-1] != 3:
        raise ShapeError(f"cross needs vectors of length 3, not {a.shape[-1]}")
    pairs = [(1, 2), (2, 0), (0, 1)]
    return functions.stack((a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in pairs), axis)


def outer(x1: NDArray, x2: NDArray, /) -> NDArray:
    """The matrix of all products of two vectors."""
    if (checked(x1).ndim, checked(x2).ndim) != (1, 1):
        raise ShapeError(f"outer needs two vectors, not shapes {x1.shape} and {x2.shape}")
    return x1.outer(x2)


def diagonal(x: NDArray, /, *, offset: int = 0) -> NDArray:
    """A diagonal of the last two axes."""
    return checked(x).diagonal(offset, -2, -1)


def trace(x: NDArray, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> NDArray:
    """The sum of a diagonal of the last two axes."""
    return statistics.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def cholesky(x: NDArray, /, *, upper: bool = False) -> NDArray:
    """The triangular factors of positive-definite matrices, of which that triangle is read."""
    x = checked(x)
    return adjoint(adjoint(x).cholesky()) if upper else x.cholesky()


def det(x: NDArray, /) -> NDArray:
    """The determinants."""
    return checked(x).det()


def slogdet(x: NDArray, /) -> SlogdetResult:
    """The determinants' signs, and the logarithms of their sizes."""
    return SlogdetResult(*checked(x).slogdet())


def eig(x: NDArray, /) -> EigResult:
    """The complex eigenvalues, sorted by real and then imaginary part, and unit eigenvectors."""
    return EigResult(*eigen.eig(checked(x)))


def eigvals(x: NDArray, /) -> NDArray:
    """The eigenvalues of `eig`."""
    return eig(x).eigenvalues


def eigh(x: NDArray, /) -> EigResult:
    """The ascending eigenvalues and the eigenvectors of Hermitian matrices."""
    return EigResult(*checked(x).eigh())


def eigvalsh(x: NDArray, /) -> NDArray:
    """The ascending eigenvalues of Hermitian matrices."""
    return checked(x).eigvalsh()


def inv(x: NDArray, /) -> NDArray:
    """The inverses."""
    return checked(x).inverse()


def solve(x1: NDArray, x2: NDArray, /) -> NDArray:
    """The x for which `x1 @ x` is `x2`."""
    return checked(x1).solve(checked(x2))


def qr(x: NDArray, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """The QR decompositions."""
    if mode not in ("reduced", "complete"):
        raise InvalidArgumentError(f"mode must be 'reduced' or 'complete', not {mode!r}")
    return QRResult(*checked(x).qr(mode == "complete"))


def svd(x: NDArray, /, *, full_matrices: bool = True) -> SVDResult:
    """The singular value decompositions."""
    return SVDResult(*checked(x).svd(full_matrices))


def svdvals(x: NDArray, /) -> NDArray:
    """The descending singular values."""
    return checked(x).svdvals()


def pinv(x: NDArray, /, *, rtol: float | NDArray | None = None) -> NDArray:
    """The pseudo-inverses, ignoring singular values below `rtol` times the largest."""
    if not isinstance(rtol, NDArray):
        return checked(x).pinv(rtol)
    return decompositions.pseudo_inverse(checked(x), rtol.expand_dims(-1))


def matrix_rank(x: NDArray, /, *, rtol: float | NDArray | None = None) -> NDArray:
    """How many singular values are above `rtol` times the largest."""
    values = svdvals(x)
    if rtol is None:
        rtol = max(x.shape[-2:]) * finfo(values).eps
    cutoff = values[..., :1] * (rtol.expand_dims(-1) if isinstance(rtol, NDArray) else rtol)
    return (values > cutoff).sum(-1)


def matrix_power(x: NDArray, n: int, /) -> NDArray:
    """Square matrices to an integer power, by repeated squaring."""
    matrix_dtype(checked(x)._spec)
    if (n := integer(n, "the power")) <= 0:
        return matrix_power(x.inverse(), -n) if n else identity_like(x)
    power = +x
    for bit in f"{n:b}"[1:]:
        power = power @ power @ x if bit == "1" else power @ power
    return power


def vector_norm(
    x: NDArray, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> NDArray:
    """The vector norms over axes; by default over all."""
    return checked(x).norm(ord, axis, keepdims)


def matrix_norm(
    x: NDArray, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> NDArray:
    """The matrix norms of the last two axes."""
    if ord in ("fro", None):
        return checked(x).norm(2, (-2, -1), keepdims)
    if ord in ("nuc", 2, -2):
        sizes = svdvals(x)
    elif ord in (1, -1, math.inf, -math.inf):
        sizes = checked(x).to_type(inexact(x.dtype)).abs().sum(-2 if ord in (1, -1) else -1)
    else:
        raise InvalidArgumentError(f"ord must be 'fro', 'nuc', ±1, ±2 or ±inf, not {ord!r}")
    if ord == "nuc" or sizes.shape[-1] == 0:
        norms = sizes.sum(-1)
    else:
        norms = sizes.max(-1) if ord in (1, 2, math.inf) else sizes.min(-1)
    return norms.expand_dims((-2, -1)) if keepdims else norms
