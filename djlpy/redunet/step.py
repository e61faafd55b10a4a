"""One layer's step: z ← unit(z + η (E z − Σ_j γ_j p_j C_j z))."""

import math
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import numpy as np

from djlpy.dtypes import DType
from djlpy.ndarray.array import NDArray
from djlpy.ops.indexing import ALL, ARRAY, GATHER, SCATTER
from djlpy.redunet.families import families, family_bytes
from djlpy.redunet.operators import Operators
from djlpy.redunet.recipe import Recipe
from djlpy.redunet.spectrum import coefficients, concatenated, length, taken, unit

Floors: TypeAlias = Callable[[NDArray], NDArray]
"""Gives lower bounds on ‖C_j z‖, shaped (class, sample)."""


class Pull(NamedTuple):
    """C_j z for some rows of a block, each with a class of its own."""

    classes: NDArray
    rows: NDArray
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
    return _whole(z, operators) if floors is None else _screened(z, operators, floors(z))


def _most_rows(z: NDArray) -> int:
    """How many samples like these to work on together."""
    return family_bytes(z.manager) // (z.shape[0] * z.shape[2] * z.dtype.itemsize)


def _whole(z: NDArray, operators: Operators) -> Step:
    recipe, compressions = operators.recipe, operators.compressions
    ranks = tuple(c.array.shape[1] for c in compressions)
    alike = families(ranks, recipe.channels, _most_rows(z), z.shape[1])
    products = [
        compressions[which[0]].times_each([compressions[j].array for j in which], z)
        for which in alike
    ]
    order = [j for which in alike for j in which]
    factors = np.array([[compressions[j].factor] for j in order])
    lengths = concatenated([product.norm(axis=(0, 3)) for product in products])
    lengths = lengths if (factors == 1).all() else lengths * coefficients(abs(factors), lengths)
    weights = _weights(lengths, recipe, recipe.shares[order, None] * factors)
    moved, start = operators.expansion.advance(z, recipe.eta), 0
    for which, product in zip(alike, products, strict=True):
        product.muli(weights[start : start + len(which)])
        moved.subi(product.sum(1) if len(which) > 1 else product[:, 0])
        start += len(which)
    if order != sorted(order):
        lengths = taken(lengths, z.manager.create(np.argsort(order)), 0)
    return Step(unit(moved), lengths, lengths.size)


def _screened(z: NDArray, operators: Operators, lengths: NDArray) -> Step:
    recipe, pulls = operators.recipe, list(_needed_pulls(z, operators, lengths))
    weights = _weights(lengths, recipe, recipe.shares[:, None])
    moved = operators.expansion.advance(z, recipe.eta)
    for classes, rows, product in pulls:
        product.muli(GATHER.on((weights, classes, rows), ((len(rows), 1),), ((ARRAY, ARRAY),)))
        moved._overwrite(SCATTER, (taken(moved, rows, 1).subi(product), rows), (ALL, ARRAY))
    return Step(unit(moved), lengths, sum(pull.product.shape[1] for pull in pulls))


def _weights(lengths: NDArray, recipe: Recipe, factors: np.ndarray) -> NDArray:
    """η p_j times each class's factor, shaped (class, sample, 1)."""
    membership = (lengths * -recipe.lmbda).softmax(0)
    # Weights near underflow would make every product with them subnormal, and slow.
    membership = membership * (membership > float(np.finfo(lengths.dtype).eps) ** 2)
    return (membership * coefficients(recipe.eta * factors, lengths)).expand_dims(2)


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
    # A copy has each class's row side by side in memory.
    for batch in _batches(wanted.duplicate().to_numpy(copy=False), _most_rows(z)):
        sizes = [len(rows) for rows in batch.values()]
        pairs = np.stack([np.repeat(list(batch), sizes), np.concatenate(list(batch.values()))])
        classes, rows = z.manager.create(pairs)
        samples, ends = taken(z, rows, 1), accumulate(sizes)
        parts = zip(batch, sizes, ends, strict=True)
        each = [operators.compressions[j](samples[:, end - size : end]) for j, size, end in parts]
        product = concatenated(each, 1)
        lengths._overwrite(SCATTER, (length(product), classes, rows), (ARRAY, ARRAY))
        yield Pull(classes, rows, product)


def _batches(wanted: np.ndarray, most_rows: int) -> Iterator[dict[int, np.ndarray]]:
    """Each class's rows, for as many classes at a time as share none and are few enough."""
    batch, is_taken, count = dict[int, np.ndarray](), np.zeros(wanted.shape[1], bool), 0
    for j in np.flatnonzero(wanted.any(1)).tolist():
        rows = _padded(np.flatnonzero(wanted[j]))
        if batch and (count + len(rows) > most_rows or is_taken[rows].any()):
            yield batch
            batch, is_taken[:], count = {}, False, 0
        batch[j], is_taken[rows] = rows, True
        count += len(rows)
    if batch:
        yield batch


def _padded(rows: np.ndarray) -> np.ndarray:
    """Repeat the last row up to one of eight sizes an octave. It gets the same value each time.

    oneDNN builds and keeps a kernel for every shape of product, which would cost hundreds of MB.
    """
    spacing = 1 << max(len(rows).bit_length() - 4, 0)
    return np.append(rows, rows[-1:].repeat(-len(rows) % spacing))
