"""Move a set of samples through layers, each time by the quickest exact way."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from djlpy.compiler import compile
from djlpy.ndarray.array import NDArray
from djlpy.redunet.inputs import Labels
from djlpy.redunet.operators import Operators
from djlpy.redunet.recipe import Recipe
from djlpy.redunet.rows import BLOCK_BYTES, Rows, block_bytes, block_rows, slices
from djlpy.redunet.screening import floors_for
from djlpy.redunet.spectrum import concatenated
from djlpy.redunet.step import step
from djlpy.redunet.store import Run
from djlpy.redunet.tiny import TinyRun

# Fewer steps would not repay the time that tracing takes.
_LEAST_COMPILED, _LEAST_COMPILED_ON_GPU = 10, 100
# Screening that leaves more than this share of the products is put off for some layers.
_MOST_PRODUCTS, _PAUSE = 0.6, 8
_BLOCKS_OF_PRODUCTS = 4


class Mover:
    """Takes `rows` through the layers of one block, of which there are `depth`."""

    def __init__(self, rows: Rows, depth: int) -> None:
        self.rows = rows
        is_gpu = rows.manager.device.is_gpu
        self._is_deep = depth >= (_LEAST_COMPILED_ON_GPU if is_gpu else _LEAST_COMPILED)
        self._pause = 0

    def move(self, run: Run) -> None:
        """Take the next layers, whose arrays are in the samples' manager."""
        if isinstance(run, TinyRun):
            self.rows.update(run.apply)
        else:
            self._steps(run, classify=False)

    def move_and_classify(self, operators: Operators) -> Labels:
        """Take the next layer, and give the class that it holds likeliest for each sample."""
        return np.concatenate([np.zeros(0, np.int64), *self._steps(operators, classify=True)])

    def _steps(self, operators: Operators, classify: bool) -> list[Labels]:
        rows, estimates, products = self.rows, [], 0
        floors = None if self._pause else floors_for(operators, rows)
        for index in range(len(rows)):
            if floors is None:
                rows[index], lengths = self._unscreened(rows[index], operators)
            else:
                rows[index], lengths, count = step(rows[index], operators, floors)
                products += count
            if classify:
                estimates.append(lengths.argmin(0).to_numpy())
        is_wasted = products > _MOST_PRODUCTS * sum(rows.sizes) * len(operators.compressions)
        self._pause = _PAUSE if floors and is_wasted else max(self._pause - 1, 0)
        return estimates

    def _unscreened(self, z: NDArray, operators: Operators) -> tuple[NDArray, NDArray]:
        """This holds every C_j z at once, so many classes take a block in parts."""
        recipe = operators.recipe
        # Compiled code would keep a large block's temporaries after the model is gone.
        compiles = self._is_deep and z.nbytes <= BLOCK_BYTES
        take = _compiled(recipe) if compiles else partial(_whole_step, recipe)
        row_bytes = len(recipe.counts) * z.shape[0] * recipe.channels * z.dtype.itemsize
        parts = slices(z, block_rows(row_bytes, _BLOCKS_OF_PRODUCTS * block_bytes(z.manager)))
        moved, lengths = zip(*(take(part, *operators.arrays) for part in parts), strict=True)
        return concatenated(moved, 1), concatenated(lengths, 1)


def _whole_step(recipe: Recipe, z: NDArray, *arrays: NDArray) -> tuple[NDArray, NDArray]:
    return step(z, Operators(recipe, arrays))[:2]


@lru_cache(maxsize=8)
def _compiled(recipe: Recipe) -> Any:
    """The weights are its arguments, so every layer replays one trace."""
    return compile(partial(_whole_step, recipe), watch=())
