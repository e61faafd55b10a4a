"""The two ways to hold an operator s·(I + αZᴴZ)⁻¹, and how each is built.

Samples are rows, so an operator multiplies from the right. Each frequency has its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from djlpy.dtypes import float64, promote
from djlpy.ndarray.array import NDArray
from djlpy.ops.op import adjoint
from djlpy.ops.positive_definite import INVERSE_CHOLESKY, INVERSE_POSITIVE_DEFINITE
from djlpy.redunet.families import padded
from djlpy.redunet.recipe import Recipe
from djlpy.redunet.spectrum import coefficients, concatenated, length, plus_identity, product

Built: TypeAlias = tuple[list[NDArray], NDArray]
"""Operators' arrays, and logdet(I + αZᴴZ) by operator and frequency: not finite if it failed."""

# With this few channels, elementwise work is quickest along the samples.
_FEW_CHANNELS = 16
# Past this bound on the condition number, a float32 factor loses digits that the step needs.
_ILL_CONDITIONED = 2000


@dataclass(frozen=True)
class Dense:
    """The matrix itself, shaped (frequency, d, d)."""

    array: NDArray
    factor = 1.0

    def __call__(self, z: NDArray) -> NDArray:
        if z.shape[-1] <= _FEW_CHANNELS:
            return (self.array.mT @ z.mT).mT
        return product(z, self.array)

    @staticmethod
    def times_each(arrays: Sequence[NDArray], z: NDArray) -> NDArray:
        """Each of these operators times z, but for its `factor`: (frequency, operator, m, d)."""
        products = Dense(concatenated(arrays, 2))(z)
        return products.reshape(*z.shape[:2], len(arrays), z.shape[2]).swap_axes(1, 2)

    def advance(self, z: NDArray, eta: float) -> NDArray:
        """z + η·(this times z). Many samples are spared two passes by changing the matrix."""
        if z.shape[1] < 4 * z.shape[2]:
            return self(z).muli(eta).addi(z)
        return Dense(plus_identity(self.array * eta))(z)

    def times_columns(self, columns: NDArray) -> NDArray:
        """Multiply from the left."""
        return product(self.array, columns)

    def eigenvalues(self) -> NDArray:
        """The eigenvalues at each frequency, largest first."""
        return self.array.svdvals()


@dataclass(frozen=True)
class LowRank:
    """The Woodbury form s·(I − UᴴU), with U shaped (frequency, samples, d)."""

    array: NDArray
    scale: float

    @property
    def factor(self) -> float:
        """What `times_each` leaves out, which saves it a pass."""
        return -self.scale

    def __call__(self, z: NDArray) -> NDArray:
        return _residual(self.array, z).muli(self.factor)

    @staticmethod
    def times_each(arrays: Sequence[NDArray], z: NDArray) -> NDArray:
        """Each of these operators times z, but for its `factor`: (frequency, operator, m, d)."""
        if len(arrays) == 1:
            return _residual(arrays[0], z).expand_dims(1)
        factors = padded(arrays)
        coordinates = _coordinates(factors.flatten(1, 2), z)
        each = coordinates.reshape(*z.shape[:2], *factors.shape[1:3]).swap_axes(1, 2)
        return (each @ factors).subi(z.expand_dims(1))

    def advance(self, z: NDArray, eta: float) -> NDArray:
        """z + η·(this times z)."""
        return _residual(self.array, z).muli(eta * self.factor).addi(z)

    def times_columns(self, columns: NDArray) -> NDArray:
        """Multiply from the left."""
        return adjoint(self(adjoint(columns)))

    def floor(self, z: NDArray) -> NDArray:
        """A tight lower bound on the length of this times each unit sample, without the product."""
        c = _coordinates(self.array, z)
        # ‖z − cU‖² = 1 − ‖c‖² − c(I − UUᴴ)cᴴ
        rest = c - c @ adjoint(self.array).gram()
        squared = 1 - length(c).square() - (rest * c.conj()).real().sum((0, 2))
        rounding = 1000 * float(np.finfo(z.dtype).eps)
        return (squared - rounding).maximum(0).sqrt() * self.scale

    def eigenvalues(self) -> NDArray:
        """The eigenvalues at each frequency, largest first."""
        frequencies, rank, channels = self.array.shape
        spanned = 1 - adjoint(self.array).gram().svdvals().flip(1)
        untouched = spanned.manager.ones((frequencies, channels - rank), spanned.dtype)
        return untouched.concat(spanned, 1) * self.scale


Operator: TypeAlias = Dense | LowRank


def _coordinates(factor: NDArray, z: NDArray) -> NDArray:
    return product(z, adjoint(factor))


def _residual(factor: NDArray, z: NDArray) -> NDArray:
    return product(_coordinates(factor, z), factor).subi(z)


def invert(moments: Sequence[NDArray], recipe: Recipe, which: list[int]) -> Built:
    """Turn the Gram matrices of some operators into their matrices."""
    alphas = recipe.alphas[which, None] / recipe.multiplicities
    grams = concatenated(moments).reshape(len(which), *moments[0].shape)
    inverses, logdets = INVERSE_POSITIVE_DEFINITE.many(regularised(grams, alphas))
    inverses.muli(coefficients(recipe.scales[which, None, None, None], inverses))
    return list(inverses), logdets


def factorise(moments: Sequence[NDArray], recipe: Recipe, which: list[int]) -> Built:
    """Turn the samples of some operators into their factors U."""
    together = padded(moments)
    if recipe.channels / recipe.eps > _ILL_CONDITIONED:
        together = together.to_type(promote(together.dtype, float64))
    alphas = recipe.alphas[which] / recipe.multiplicities[:, None]
    whitening, logdets = INVERSE_CHOLESKY.many(regularised(adjoint(together).gram(), alphas))
    whitening = whitening * coefficients(np.sqrt(alphas)[..., None, None], together)
    factors = (whitening @ together).to_type(moments[0].dtype)
    return [factors[:, i, : own.shape[1]] for i, own in enumerate(moments)], logdets.mT


def regularised(grams: NDArray, alphas: np.ndarray) -> NDArray:
    """I + αG for each Gram matrix G."""
    return plus_identity(grams * coefficients(alphas[..., None, None], grams))
