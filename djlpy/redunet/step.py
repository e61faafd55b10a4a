"""One layer's step: z ← unit(z + η (E z − Σ_j γ_j p_j C_j z))."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from djlpy.dtypes import DType
from djlpy.ndarray.array import NDArray
from djlpy.redunet.operators import Operators
from djlpy.redunet.recipe import Recipe
from djlpy.redunet.spectrum import constant, length, stacked, unit

Floors: TypeAlias = Callable[[NDArray], NDArray]
"""Gives lower bounds on ‖C_j z‖, shaped (class, sample)."""


class Pull(NamedTuple):
    """C_j z for some rows of a block, or for all if `rows` is None."""

    j: int
    rows: NDArray | None
    product: NDArray


class Step(NamedTuple):
    """The outcome of a step."""

    z: NDArray
    lengths: NDArray
    """‖C_j z‖ before the step, shaped (class, sample); a lower bound where p_j is negligible."""
    products: int
    """The pairs of class and sample for which C_j z was computed."""


def step(z: NDArray, operators: Operators, floors: Floors | None = None) -> Step:
    """Move samples through a layer. With `floors`, skip the classes that they prove negligible."""
    recipe = operators.recipe
    if floors is None:
        pulls = [Pull(j, None, c(z)) for j, c in enumerate(operators.compressions)]
        lengths = stacked([length(pull.product) for pull in pulls])
    else:
        lengths = floors(z)
        pulls = list(_needed_pulls(z, operators, lengths))
    membership = (lengths * -recipe.lmbda).softmax(0)
    # Weights near underflow would make every product below subnormal, and slow.
    membership = membership * (membership > float(np.finfo(z.dtype).eps) ** 2)
    weights = (membership * constant(recipe.eta * recipe.shares[:, None], z)).expand_dims(2)
    moved = operators.expansion.advance(z, recipe.eta)
    for j, rows, product in pulls:
        if rows is None:
            moved.subi(product.muli(weights[j]))
        else:
            moved[:, rows] = moved.take(rows, 1).subi(product.muli(weights[j].take(rows, 0)))
    return Step(unit(moved), lengths, sum(pull.product.shape[1] for pull in pulls))


def negligible_gap(recipe: Recipe, dtype: DType) -> float:
    """How much longer than the shortest ‖C_j z‖ must be for its term to be lost in rounding.

    ‖C_j z‖ is at most the operator's scale, so misjudging each p_j by δ moves z by less than
    2δη Σ_j γ_j scale_j. The gap makes that smaller than the dtype's precision.
    """
    gain = max(2 * recipe.eta * float(recipe.shares @ recipe.scales[1:]), 1)
    return math.log(gain / float(np.finfo(dtype).eps)) / recipe.lmbda if recipe.lmbda else math.inf


def _needed_pulls(z: NDArray, operators: Operators, lengths: NDArray) -> Iterator[Pull]:
    """Compute C_j z wherever it may matter, replacing those floors in `lengths` by the truth."""
    classes = z.manager.arange(lengths.shape[0]).expand_dims(1)
    likeliest = lengths.argmin(0)
    done = classes == likeliest
    yield from _pulls(z, operators, lengths, done)
    reach = (lengths * done).sum(0) + negligible_gap(operators.recipe, z.dtype)
    yield from _pulls(z, operators, lengths, (lengths < reach) & ~done)


def _pulls(z: NDArray, operators: Operators, lengths: NDArray, wanted: NDArray) -> Iterator[Pull]:
    for j, chosen in enumerate(wanted.to_numpy()):
        if chosen.any():
            rows = z.manager.create(_padded(np.flatnonzero(chosen)))
            product = operators.compressions[j](z.take(rows, 1))
            lengths[j, rows] = length(product)
            yield Pull(j, rows, product)


def _padded(rows: np.ndarray) -> np.ndarray:
    """Repeat the last row up to one of eight sizes an octave. It gets the same value each time.

    oneDNN builds and keeps a kernel for every shape of product, which would cost hundreds of MB.
    """
    spacing = 1 << max(len(rows).bit_length() - 4, 0)
    return np.append(rows, rows[-1:].repeat(-len(rows) % spacing))
