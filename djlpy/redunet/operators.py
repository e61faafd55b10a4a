"""One layer's operators."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from djlpy.distributed import ALONE
from djlpy.dtypes import real_of
from djlpy.errors import IndexingError, LinAlgError
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.manager import NDManager
from djlpy.ops.spec import Shape
from djlpy.redunet import inputs
from djlpy.redunet.families import families, family_bytes
from djlpy.redunet.forms import Dense, LowRank, Operator, factorise, invert
from djlpy.redunet.moments import Partition, moments
from djlpy.redunet.recipe import Rates, Recipe
from djlpy.redunet.rows import Rows, block_bytes, block_rows
from djlpy.redunet.spectrum import from_spectrum, laid_out, length, stacked


class Operators:
    """The expansion operator E and each class's compression operator C_j.

    `Architecture.operators` gives a layer's; `build` makes them from any unit-length features.
    """

    depth = 1

    def __init__(self, recipe: Recipe, arrays: Sequence[NDArray]) -> None:
        self.recipe = recipe
        self.arrays = list(arrays)
        forms: list[Operator] = [
            Dense(array) if array.shape[1] == recipe.channels else LowRank(array, scale)
            for array, scale in zip(arrays, recipe.scales.tolist(), strict=True)
        ]
        self.expansion, *self.compressions = forms

    @classmethod
    def build(
        cls,
        z: NDArray,
        labels: object,
        num_classes: int | None = None,
        eps: float = 0.1,
        *,
        relative: bool = False,
    ) -> Operators:
        """Build operators from features shaped (m, d) or (m, channels, *signal)."""
        samples = inputs.samples_in(z)
        checked = inputs.checked_labels(labels, samples.count, num_classes)
        counts = inputs.class_counts(checked, num_classes, ALONE)
        recipe = Recipe(samples.shape, counts, inputs.positive(eps, "eps"), relative)
        rows = _laid_out(samples, Rows(z.manager, samples.dtype, samples.shape))
        return build_layer(rows, Partition(checked, rows, ALONE), recipe)[0]

    def expand(self, z: NDArray) -> NDArray:
        """E z for each sample."""
        return self._product(self.expansion, z)

    def compress(self, z: NDArray, j: int) -> NDArray:
        """C_j z for each sample."""
        if not 0 <= j < len(self.compressions):
            raise IndexingError(f"Expected a class below {len(self.compressions)}, received {j}.")
        return self._product(self.compressions[j], z)

    def lengths(self, z: NDArray) -> NDArray:
        """‖C_j z‖, shaped (sample, class). The shortest names the likeliest class."""
        rows = self._rows(z, (len(self.compressions),))
        rows.update(lambda z: stacked([length(c(z)) for c in self.compressions], 1))
        return rows.joined()

    def spectra(self) -> NDArray:
        """The eigenvalues of E, C_0, C_1, ..., largest first: (operator, frequency, d).

        A fine-tuned matrix is no longer symmetric, and gives its singular values.
        """
        return stacked([op.eigenvalues() for op in (self.expansion, *self.compressions)])

    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Settings that JSON can hold, and NumPy arrays by name."""
        return asdict(self.recipe), {str(i): a.to_numpy() for i, a in enumerate(self.arrays)}

    @classmethod
    def from_state(
        cls, metadata: Mapping[str, Any], arrays: Mapping[str, Any], manager: NDManager
    ) -> Operators:
        """Undo `state`."""
        with inputs.reading("The state of ReduNet operators"):
            sizes = {name: tuple(metadata[name]) for name in ("shape", "counts")}
            recipe = Recipe(**{**metadata, **sizes})
            found = [manager.create(arrays[str(i)]) for i in range(len(recipe.sizes))]
            recipe.check([array.shape for array in found])
            return cls(recipe, found)

    def layer(self, index: int) -> Operators:
        """Itself, as a run of one layer. Writing to its arrays leaves the run as it is."""
        return Operators(self.recipe, [array.stop_gradient() for array in self.arrays])

    def compacted(self) -> Operators:
        """With its factors copied: left among their temporaries, they would split the heap."""
        if self.arrays[0].device.is_gpu:
            return self
        pairs = zip(self.arrays, self.recipe.is_low_rank, strict=True)
        return Operators(self.recipe, [a.duplicate() if is_factor else a for a, is_factor in pairs])

    def _product(self, operator: Operator, z: NDArray) -> NDArray:
        rows = self._rows(z, self.recipe.shape)
        rows.update(lambda z: from_spectrum(operator(z), self.recipe.signal))
        return rows.joined()

    def _rows(self, z: NDArray, shape: Shape) -> Rows:
        samples = inputs.samples_in(z)
        inputs.expect_shape(samples.shape, self.recipe.shape)
        return _laid_out(samples, Rows(z.manager, real_of(self.arrays[0].dtype), shape))


def _laid_out(samples: inputs.Samples, rows: Rows) -> Rows:
    samples.read_into(rows, block_rows(math.prod(samples.shape) * rows.dtype.itemsize))
    rows.update(laid_out)
    return rows


def build_layer(rows: Rows, partition: Partition, recipe: Recipe) -> tuple[Operators, Rates]:
    """Build the operators of these samples, and give the samples' coding rates."""
    arrays = moments(rows, partition, recipe)
    row_bytes = len(recipe.multiplicities) * recipe.channels * arrays[0].dtype.itemsize
    dense = [i for i, is_low_rank in enumerate(recipe.is_low_rank) if not is_low_rank]
    batch = max(1, block_bytes(rows.manager) // (row_bytes * recipe.channels))
    ranks = tuple(shape[1] for shape in recipe.operator_shapes)
    alike = families(ranks, recipe.channels, family_bytes(rows.manager) // row_bytes, 0)
    jobs = [(invert, dense[i : i + batch]) for i in range(0, len(dense), batch)]
    jobs += [(factorise, which) for which in alike if recipe.is_low_rank[which[0]]]
    unread = []
    try:
        for build, which in jobs:
            built, found = build([arrays[i] for i in which], recipe, which)
            unread.append(found)
            for i, array in zip(which, built, strict=True):
                arrays[i] = array
    except LinAlgError as error:
        raise too_ill_conditioned(recipe, arrays[0]) from error
    logdets = np.empty((len(arrays), len(recipe.multiplicities)))
    for (_, which), found in zip(jobs, unread, strict=True):
        logdets[which] = found.to_numpy()
    if not np.isfinite(logdets).all():
        raise too_ill_conditioned(recipe, arrays[0])
    return Operators(recipe, arrays), recipe.rates(logdets[None])


def too_ill_conditioned(recipe: Recipe, like: NDArray) -> LinAlgError:
    """The error for a matrix that rounding has left without an inverse."""
    return LinAlgError(
        f"With eps={recipe.eps} and d={recipe.channels}, I + αZᵀZ cannot be inverted in "
        f"{np.finfo(like.dtype).dtype}. Raise eps, or pass float64 samples."
    )
