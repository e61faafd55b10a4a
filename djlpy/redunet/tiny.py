"""Runs of small vector layers, whose time is all in the calls and none in the arithmetic.

Samples are columns, the operators of a layer are stacked into one tall matrix, and every sum is a
product with a constant matrix, which is the cheapest call there is. A run is one compiled loop, and
its log-determinants are taken afterwards, together.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from djlpy.compiler import compile
from djlpy.errors import LinAlgError
from djlpy.ndarray.array import NDArray
from djlpy.ops.linalg import INVERSE
from djlpy.redunet.forms import regularised
from djlpy.redunet.inputs import Labels
from djlpy.redunet.operators import Operators, too_ill_conditioned
from djlpy.redunet.recipe import Rates, Recipe
from djlpy.redunet.rows import block_bytes, block_rows, slices
from djlpy.redunet.spectrum import concatenated, constant

_MOST_CHANNELS = 64
_MOST_WORK = 800_000
# Samples go through a whole run in parts that stay in the cache.
_PARTS_OF_A_BLOCK = 24
# With λ = 0 the lengths would all be zero, and no longer name a class. This weighs the same.
_LEAST_LAMBDA = 1e-17


def is_tiny(recipe: Recipe) -> bool:
    """Whether these layers are quicker built here than one by one."""
    d, k = recipe.channels, len(recipe.counts)
    work = sum(recipe.counts) * d * (d + k)
    return not recipe.signal and d <= _MOST_CHANNELS and work * (1 + k / 16) <= _MOST_WORK


def reals_per_layer(recipe: Recipe) -> int:
    """The numbers that a layer stores here, where every operator is dense."""
    return len(recipe.sizes) * recipe.channels**2


class _Sums(NamedTuple):
    """The constant matrices of a step."""

    squared_lengths: NDArray
    """Adds up each C_j z squared, times λ²."""
    coefficients: NDArray
    """From class weights to the factors of E z and of each C_j z."""
    over_operators: NDArray
    over_classes: NDArray
    over_channels: NDArray


def _constants(recipe: Recipe, like: NDArray) -> tuple[NDArray, ...]:
    """The fields of `_Sums`."""
    d, k = recipe.channels, len(recipe.counts)
    matrices = (
        np.repeat(np.eye(k + 1)[1:], d, axis=1) * max(recipe.lmbda, _LEAST_LAMBDA) ** 2,
        np.repeat(np.vstack([np.ones(k), -np.diag(recipe.shares)]), d, axis=0) * recipe.eta,
        np.tile(np.eye(d), k + 1),
        np.ones((d, k)),
        np.ones((d, d)),
    )
    return tuple(constant(matrix, like) for matrix in matrices)


def _step(z: NDArray, operators: NDArray, sums: _Sums) -> NDArray:
    """Move `z` in place, and give λ‖C_j z‖ of before."""
    products = operators @ z
    lengths = (sums.squared_lengths @ (products * products)).sqrt()
    # The softmax needs no division: the whole sum is scaled to length one below.
    weights = (lengths.min(0) - lengths).exp()
    moved = sums.over_operators @ ((sums.coefficients @ weights) * products)
    moved = moved + (sums.over_classes @ weights) * z
    z[...] = moved / (sums.over_channels @ (moved * moved) + 1e-30).sqrt()
    return lengths


def _grams(z: NDArray, masks: NDArray) -> NDArray:
    return (masks * z).reshape(-1, z.shape[1]) @ z.mT


@partial(compile, watch=())
def _apply_one(z: NDArray, sums: tuple[NDArray, ...], operators: NDArray) -> None:
    _step(z, operators, _Sums(*sums))


@partial(compile, watch=())
def _grow_one(z: NDArray, masks: NDArray, ridge: NDArray, sums: tuple[NDArray, ...]) -> NDArray:
    d = z.shape[0]
    operators = INVERSE((_grams(z, masks) + ridge).reshape(-1, d, d)).reshape(-1, d)
    _step(z, operators, _Sums(*sums))
    return operators


@partial(compile, watch=())
def _observe_one(
    z: NDArray, labels: NDArray | None, sums: tuple[NDArray, ...], operators: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    lengths = _step(z, operators, _Sums(*sums))
    estimated = lengths.argmin(0)
    labels = estimated if labels is None else labels
    members = labels == z.manager.arange(lengths.shape[0]).expand_dims(1)
    return _grams(z, members.expand_dims(1)), members.sum(1), (estimated == labels).sum()


class TinyRun:
    """Consecutive layers in one array, shaped (layer, operator, d, d)."""

    def __init__(self, recipe: Recipe, arrays: list[NDArray]) -> None:
        self.recipe = recipe
        self.arrays = arrays
        self.depth = arrays[0].shape[0]

    def layer(self, index: int) -> Operators:
        """One layer's operators."""
        matrices = self.arrays[0][index]
        return Operators(self.recipe, [matrices[i : i + 1] for i in range(matrices.shape[0])])

    def fits(self, z: NDArray) -> bool:
        """Whether these samples are few enough for one loop, which keeps its working space."""
        return z.shape[1] <= self._most_rows(z)

    def apply(self, z: NDArray) -> NDArray:
        """Move samples, shaped (1, m, d), through the run."""
        parts, sums = (
            list(map(_as_columns, slices(z, self._most_rows(z)))),
            _constants(self.recipe, z),
        )
        for columns in parts:
            _apply_one.each(self._tall(), shared=(columns, sums))
        return concatenated(parts, 1).mT.expand_dims(0)

    def observe(self, z: NDArray, labels: Labels | None) -> tuple[NDArray, Rates, list[float]]:
        """`apply`, with each layer's rates and accuracy, by `labels` or else by its estimates."""
        columns, known = _as_columns(z), None if labels is None else z.manager.create(labels)
        shared = columns, known, _constants(self.recipe, z)
        grams, counts, right = _observe_one.each(self._tall(), shared=shared)
        _, m, d = z.shape
        grams, sizes = grams.reshape(self.depth, -1, d, d), counts.to_numpy()
        grams = grams.sum(1, keepdims=True).concat(grams, 1)
        alphas = d / (np.insert(sizes, 0, m, axis=1).clip(min=1) * self.recipe.eps)
        each = regularised(grams, alphas).slogdet()[1].to_numpy() / 2
        rates = np.stack([each[:, 0], (each[:, 1:] * sizes).sum(1) / m], axis=1)
        return columns.mT.expand_dims(0), rates, (right.to_numpy() / m).tolist()

    def _most_rows(self, z: NDArray) -> int:
        row_bytes = len(self.recipe.sizes) * self.recipe.channels * z.dtype.itemsize
        return block_rows(row_bytes, block_bytes(z.manager) // _PARTS_OF_A_BLOCK)

    def _tall(self) -> NDArray:
        return self.arrays[0].reshape(self.depth, -1, self.recipe.channels)


def grow(z: NDArray, labels: Labels, recipe: Recipe, depth: int) -> tuple[NDArray, TinyRun, Rates]:
    """Build `depth` layers. Give the moved samples, the run and the rates before each layer."""
    d, k = recipe.channels, len(recipe.counts)
    members = np.vstack([np.ones(len(labels)), labels == np.arange(k)[:, None]])
    masks = np.repeat((members * (recipe.alphas / recipe.scales)[:, None])[:, None], d, axis=1)
    ridge = np.kron(1 / recipe.scales[:, None], np.eye(d))
    columns = _as_columns(z)
    shared = columns, constant(masks, z), constant(ridge, z), _constants(recipe, z)
    try:
        matrices = _grow_one.each(shared=shared, count=depth).reshape(depth, k + 1, d, d)
        diagonals = matrices.cholesky().diagonal(0, -2, -1).to_numpy()
    except LinAlgError as error:
        raise too_ill_conditioned(recipe, z) from error
    logdets = np.log(recipe.scales[:, None] / diagonals**2).sum(-1, keepdims=True)
    return columns.mT.expand_dims(0), TinyRun(recipe, [matrices]), recipe.rates(logdets)


def _as_columns(z: NDArray) -> NDArray:
    return z[0].mT.duplicate()
