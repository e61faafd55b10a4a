# mypy: disable-error-code="misc"
"""Products and linear algebra, real or complex, batched over leading axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from djlpy.errors import ShapeError
from djlpy.ndarray.dispatch import apply
from djlpy.ndarray.listeners import is_tracked
from djlpy.ndarray.mutation import augment
from djlpy.ndarray.planning import not_an_array
from djlpy.ndarray.recipes import composite
from djlpy.ndarray.scalars import operand
from djlpy.ops import decompositions, linalg, products
from djlpy.ops.arithmetic import MULTIPLY
from djlpy.ops.decompositions import EIGH, SVD
from djlpy.ops.linalg import finite
from djlpy.ops.positive_definite import GRAM, INVERSE_POSITIVE_DEFINITE

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray

_DOT = MULTIPLY.spelled("dot", MULTIPLY.rule)
"""A number beside `dot` is read as a factor."""


class LinalgMethods:
    """Products and linear algebra, real or complex, batched over leading axes."""

    __slots__ = ()

    def matmul(self: NDArray, other: NDArray) -> NDArray:
        """The matrix product of the last two axes. Other axes broadcast."""
        return apply(products.MATMUL, (self, other))

    __matmul__ = matmul

    def __rmatmul__(self: NDArray, other: NDArray) -> NDArray:
        raise not_an_array("matmul", other)

    def __imatmul__(self: NDArray, other: NDArray) -> NDArray:
        return augment(self, "matmul", other)

    def dot(self: NDArray, other: NDArray) -> NDArray:
        """NumPy's `dot`: sums over this last axis and the other's last but one."""
        return products.dot(self, operand(_DOT, self, other))

    def batch_dot(self: NDArray, other: NDArray) -> NDArray:
        """The products of two equally long stacks of matrices."""
        if type(other) is not type(self):
            raise not_an_array("batch_dot", other)
        if min(self.ndim, other.ndim) < 3 or self.shape[:-2] != other.shape[:-2]:
            raise ShapeError(
                f"batch_dot needs equally long stacks, not {self.shape} and {other.shape}"
            )
        return self @ other

    def outer(self: NDArray, other: NDArray) -> NDArray:
        """The matrix of all products of the flattened arrays."""
        return composite(products.outer, (self, other))

    def tensordot(
        self: NDArray, other: NDArray, axes: int | Sequence[Sequence[int]] = 2
    ) -> NDArray:
        """Sums of products over this many inner axes, or over two lists of axes."""
        return composite(products.tensordot, (self, other), axes)

    def gram(self: NDArray) -> NDArray:
        """`x.conj().mT @ x`, in half the work where the backend can."""
        return apply(GRAM, (self,))

    def cholesky(self: NDArray) -> NDArray:
        """The lower factor L of positive-definite matrices `L @ L.conj().mT`."""
        return composite(linalg.cholesky, (self,))

    def solve(self: NDArray, b: NDArray) -> NDArray:
        """The x for which `self @ x` is `b`. `b` is a vector only if it has one axis."""
        return composite(linalg.solve, (self, b), linalg.SOLVE)

    def solve_triangular(self: NDArray, b: NDArray, lower: bool = True) -> NDArray:
        """`solve` with only the lower or upper triangle."""
        return composite(linalg.solve, (self, b), linalg.SOLVE_TRIANGULAR, bool(lower))

    def inverse(self: NDArray) -> NDArray:
        """The inverses of square matrices."""
        return composite(linalg.inverse, (self,))

    def inverse_positive_definite(self: NDArray) -> tuple[NDArray, NDArray]:
        """The inverses of positive-definite matrices, and their log-determinants."""
        inverse, logdet = INVERSE_POSITIVE_DEFINITE.many(self)
        return inverse, finite(logdet, "inverse_positive_definite", linalg.INDEFINITE)

    def pinv(self: NDArray, rtol: float | None = None) -> NDArray:
        """The pseudo-inverses, ignoring singular values below `rtol` times the largest."""
        return apply(decompositions.PINV, (self,), (rtol,))

    def det(self: NDArray) -> NDArray:
        """The determinants."""
        return apply(linalg.DET, (self,))

    def slogdet(self: NDArray) -> tuple[NDArray, ...]:
        """The determinants' signs, and the logarithms of their sizes."""
        return linalg.SLOGDET.many(self)

    def eigh(self: NDArray) -> tuple[NDArray, NDArray]:
        """The ascending eigenvalues and the eigenvectors, as columns, of Hermitian matrices."""
        return composite(decompositions.eigh, (self,))

    def eigvalsh(self: NDArray) -> NDArray:
        """The ascending eigenvalues of Hermitian matrices."""
        finite(self, "eigvalsh")
        return EIGH.many(self)[0] if is_tracked(self) else decompositions.EIGVALSH(self)

    def svd(self: NDArray, full_matrices: bool = False) -> tuple[NDArray, NDArray, NDArray]:
        """U, the descending singular values and Vh; thin unless `full_matrices`."""
        return composite(decompositions.svd, (self,), full_matrices)

    def svdvals(self: NDArray) -> NDArray:
        """The descending singular values."""
        finite(self, "svdvals")
        return SVD.many(self, False)[1] if is_tracked(self) else decompositions.SVDVALS(self)

    def qr(self: NDArray, complete: bool = False) -> tuple[NDArray, NDArray]:
        """Q and R, where R has a non-negative diagonal; thin unless `complete`."""
        return composite(decompositions.qr, (self,), complete)
