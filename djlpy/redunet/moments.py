"""What operators are built from: each class's Gram matrix, or its samples if they are few.

Both add up over row blocks and over processes, and nothing else of the samples is needed.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate

import numpy as np

from djlpy.distributed import Group
from djlpy.dtypes import complex_of
from djlpy.ndarray.array import NDArray
from djlpy.redunet.families import family_bytes
from djlpy.redunet.inputs import Labels
from djlpy.redunet.recipe import Recipe
from djlpy.redunet.rows import Rows, block_bytes
from djlpy.redunet.spectrum import concatenated, taken

# Rows of one class are pooled over this many blocks, since taller products run faster.
POOLED_BLOCKS = 4


class Partition:
    """Which of this process's rows are in which class. Classes that nobody has are left out."""

    def __init__(self, labels: Labels, rows: Rows, group: Group) -> None:
        self.group = group
        self.labels = labels
        gathered = group.all_gather(np.bincount(labels).tolist())
        width = max(map(len, gathered))
        by_rank = np.array([counts + [0] * (width - len(counts)) for counts in gathered])
        present = np.flatnonzero(by_rank.sum(0))
        self.counts = tuple(by_rank.sum(0)[present].tolist())
        self.before = by_rank[: group.rank].sum(0)[present].tolist()
        """The samples of each class that lower ranks hold."""
        parts = np.split(np.searchsorted(present, labels), list(accumulate(rows.sizes)))[:-1]
        self.orders = [rows.manager.create(np.argsort(part, kind="stable")) for part in parts]
        """Each block's rows, class by class."""
        self.spans = [_spans(part) for part in parts]
        """Where each of a block's classes is in its order."""


def _spans(classes: Labels) -> dict[int, slice]:
    counts = np.bincount(classes).tolist()
    pairs = enumerate(zip(counts, accumulate(counts), strict=True))
    return {j: slice(end - count, end) for j, (count, end) in pairs if count}


def moments(rows: Rows, partition: Partition, recipe: Recipe) -> list[NDArray]:
    """Give each operator's samples if it is low-rank, else their Gram matrix."""
    is_low_rank = recipe.is_low_rank[1:]
    found: dict[int, NDArray] = {}
    for j, z in _pooled(rows, partition):
        if is_low_rank[j]:
            found[j] = found[j].concat(z, 1) if j in found else z
        else:
            found[j] = found[j].addi(z.gram()) if j in found else z.gram()
    if partition.group.size == 1:
        classes = [found[j] for j in range(len(is_low_rank))]
    else:
        classes = partition.group.all_reduce(_shares(found, rows, partition, recipe))
    return [_of_all(classes, recipe), *classes]


def _pooled(rows: Rows, partition: Partition) -> Iterator[tuple[int, NDArray]]:
    for start in range(0, len(rows), POOLED_BLOCKS):
        pool = range(len(rows))[start : start + POOLED_BLOCKS]
        blocks = [(_picker(rows[i], partition.orders[i]), partition.spans[i]) for i in pool]
        for j in sorted({j for _, spans in blocks for j in spans}):
            yield j, concatenated([pick(spans[j]) for pick, spans in blocks if j in spans], 1)


def _picker(z: NDArray, order: NDArray) -> Callable[[slice], NDArray]:
    """Gives the samples in a span of `order`. A small block is put in order by one call."""
    if z.nbytes > min(family_bytes(z.manager), block_bytes(z.manager) // POOLED_BLOCKS):
        return lambda span: taken(z, order[span], 1)
    ordered = taken(z, order, 1)
    return lambda span: ordered[:, span]


def _shares(
    found: dict[int, NDArray], rows: Rows, partition: Partition, recipe: Recipe
) -> list[NDArray]:
    """This process's terms of the sums. Its samples go in their own rows of a zero array."""
    shares = []
    for j, shape in enumerate(recipe.operator_shapes[1:]):
        share = found.get(j)
        if share is None or share.shape != shape:
            share = rows.manager.zeros(
                shape, complex_of(rows.dtype) if recipe.signal else rows.dtype
            )
            if j in found:
                share[:, partition.before[j] : partition.before[j] + found[j].shape[1]] = found[j]
        shares.append(share)
    return shares


def _of_all(classes: list[NDArray], recipe: Recipe) -> NDArray:
    kinds = list(zip(classes, recipe.is_low_rank[1:], strict=True))
    samples = [moment for moment, is_low_rank in kinds if is_low_rank]
    if recipe.is_low_rank[0]:
        return concatenated(samples, 1)
    grams = [moment for moment, is_low_rank in kinds if not is_low_rank]
    total = concatenated(samples, 1).gram() if samples else grams.pop().duplicate()
    for gram in grams:
        total.addi(gram)
    return total
