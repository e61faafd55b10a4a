"""Passes over the blocks: constructing layers, applying them, and watching them work."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from djlpy.distributed import Group
from djlpy.errors import DataError
from djlpy.ndarray.array import NDArray
from djlpy.redunet import tiny
from djlpy.redunet.blocks import Layers
from djlpy.redunet.inputs import Labels
from djlpy.redunet.moments import Partition
from djlpy.redunet.mover import Mover
from djlpy.redunet.operators import Operators, build_layer
from djlpy.redunet.plan import Plan
from djlpy.redunet.recipe import Rates, Recipe
from djlpy.redunet.rows import Rows
from djlpy.redunet.spectrum import from_spectrum, to_spectrum
from djlpy.redunet.store import Entry, Run, Store, beside

Tick = Callable[[int], object]

# With `tol`, construction looks at its progress after every so many layers.
_PATIENCE = 10
_LONGEST_RUN, _RUN_BYTES = 1000, 4 << 20


@dataclass
class History:
    """What was measured at each layer."""

    rates: list[Sequence[float]] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)

    def loss_dict(self) -> dict[str, list[float]]:
        """The rates after each layer, by name."""
        expansion, compression = np.reshape(self.rates, (-1, 2)).T
        return {
            "loss_total": (expansion - compression).tolist(),
            "loss_expd": expansion.tolist(),
            "loss_comp": compression.tolist(),
        }


def walk(plan: Plan, *sets: Rows) -> Iterator[tuple[int, Layers]]:
    """Run the fixed maps, and pause at each block of layers with the samples laid out for it."""
    for index, block in enumerate(plan.blocks):
        shape = plan.shapes[index + 1]
        if isinstance(block, Layers):
            for rows in sets:
                rows.update(partial(entering, shape))
            yield index, block
            for rows in sets:
                rows.update(partial(from_spectrum, signal=shape[1:]))
        else:
            for rows in sets:
                rows.update(block)


def entering(shape: tuple[int, ...], x: NDArray) -> NDArray:
    """Lay out samples for layers that see each in this shape."""
    return to_spectrum(x.reshape(-1, *shape))


def construct(
    store: Store, rows: Rows, partition: Partition, carried: Sequence[Rows], tick: Tick
) -> History:
    """Build the layers that `store` lacks. `rows` and the `carried` sets go through all of them."""
    history = History()
    for index, block in walk(store.plan, rows, *carried):
        recipe = store.plan.recipes[index]
        own, *others = (Mover(each, block.layers) for each in (rows, *carried))
        before: list[Sequence[float]] = []
        for number in store.numbers(index):
            own.move(store.read(number, rows.manager))
            before.extend(store.entries[number].rates.tolist())
            tick(len(store.entries[number].rates))
        while len(before) < block.layers and not _has_levelled(before, block.tol):
            run, rates = _grow(own, partition, recipe, block, len(before))
            store.append(Entry(index, rates), run)
            for mover in others:
                mover.move(beside(run, mover.rows.manager))
            before.extend(rates.tolist())
            tick(run.depth)
            del run  # or two layers would be in memory at once
        if before:
            history.rates += [*before[1:], *build_layer(rows, partition, recipe)[1].tolist()]
    return history


def _grow(
    mover: Mover, partition: Partition, recipe: Recipe, block: Layers, depth: int
) -> tuple[Run, Rates]:
    rows = mover.rows
    if _is_all_here(rows, partition.group) and tiny.is_tiny(recipe):
        longest = _PATIENCE if block.tol else _LONGEST_RUN
        fitting = _RUN_BYTES // (tiny.reals_per_layer(recipe) * rows.dtype.itemsize)
        count = min(longest - depth % longest, block.layers - depth, max(fitting, 1))
        rows[0], run, rates = tiny.grow(rows[0], partition.labels, recipe, count)
        return run, rates
    operators, rates = build_layer(rows, partition, recipe)
    mover.move(operators)
    return operators.compacted(), rates


def _has_levelled(before: list[Sequence[float]], tol: float | None) -> bool:
    if tol is None or len(before) <= _PATIENCE or len(before) % _PATIENCE:
        return False
    earlier, latest = (rates[0] - rates[1] for rates in (before[-1 - _PATIENCE], before[-1]))
    return latest - earlier < tol * abs(latest)


def apply(store: Store, rows: Rows, tick: Tick) -> None:
    """Move samples through every block."""
    for index, block in walk(store.plan, rows):
        mover = Mover(rows, block.layers)
        for number in store.numbers(index):
            mover.move(store.read(number, rows.manager))
            tick(len(store.entries[number].rates))


def observe(store: Store, rows: Rows, labels: Labels | None, group: Group, tick: Tick) -> History:
    """Move samples through every block, measuring by `labels` or else by each layer's estimate."""
    history = History()
    known = None if labels is None else Partition(labels, rows, group)
    for index, block in walk(store.plan, rows):
        mover = Mover(rows, block.layers)
        for run in (store.read(number, rows.manager) for number in store.numbers(index)):
            if isinstance(run, tiny.TinyRun) and _is_all_here(rows, group) and run.fits(rows[0]):
                rows[0], rates, accuracy = run.observe(rows[0], labels)
                history.rates += rates.tolist()
                history.accuracy += accuracy
            else:
                for operators in map(run.layer, range(run.depth)):
                    _observe_layer(history, mover, operators, known, group)
            tick(run.depth)
    return history


def _observe_layer(
    history: History, mover: Mover, operators: Operators, known: Partition | None, group: Group
) -> None:
    estimated = mover.move_and_classify(operators)
    partition = known or Partition(estimated, mover.rows, group)
    if not partition.counts:
        raise DataError("The coding rates need at least one sample; received none.")
    recipe = replace(operators.recipe, counts=partition.counts)
    history.rates += build_layer(mover.rows, partition, recipe)[1].tolist()
    right = sum(group.all_gather(int((estimated == partition.labels).sum())))
    history.accuracy.append(right / sum(partition.counts))


def _is_all_here(rows: Rows, group: Group) -> bool:
    return len(rows) == 1 and group.size == 1


@contextmanager
def progress(title: str, layers: int, is_wanted: bool) -> Iterator[Tick]:
    """Give a function to call with each number of layers done. A terminal shows them as a bar."""
    if not (is_wanted and sys.stderr and sys.stderr.isatty()):
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(desc=title, total=layers, unit="layer", leave=False) as bar:
        yield bar.update
