"""One way to call a function on batches, whether or not it may be compiled."""

from collections.abc import Callable, Sequence
from typing import Any

from djlpy.compiler import compile
from djlpy.data.dataset import Stack, scaled
from djlpy.errors import DTypeError
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.functions import stack
from djlpy.ndarray.manager import NDManager
from djlpy.nn.arguments import is_compilable
from djlpy.nn.block import Block

Arrays = Sequence[NDArray]


class BatchFunction:
    """`function(data, labels, numbers)`, which reads the state of `parts` and returns arrays."""

    def __init__(self, function: Callable[..., Sequence[Any]], parts: Sequence[object]) -> None:
        self._function = function
        self.compiled = compile(self._on_batch, watch=parts)

    def each(self, compiles: bool, batches: Stack, numbers: Arrays = ()) -> Arrays:
        """Call it on each batch with its element of each of `numbers`, and stack each result."""
        shared, stacked = _arguments(batches, numbers)
        if compiles:
            results: Arrays = self.compiled.each(*stacked, shared=shared)
            return results
        calls = [self._on_batch(*shared, *rows) for rows in zip(*stacked, strict=True)]
        return [stack(column) for column in zip(*calls, strict=True)]

    def once(self, compiles: bool, batches: Stack, place: int) -> Sequence[Any]:
        """Call it on one batch of a stack."""
        shared, stacked = _arguments(batches, ())
        function = self.compiled if compiles else self._on_batch
        return function(*shared, *[array[place] for array in stacked])

    def call(self, compiles: bool, data: Arrays, labels: Arrays, numbers: Arrays) -> Sequence[Any]:
        """Call it on these arrays."""
        if not compiles:
            return self._function(data, labels, numbers)
        return self.compiled(
            len(data), len(data) + len(labels), False, None, *data, *labels, *numbers
        )

    def _on_batch(
        self, inputs: int, count: int, gathers: bool, scale: float | None, *arrays: NDArray
    ) -> Sequence[Any]:
        batch, numbers = arrays[:count], arrays[count + gathers :]
        if gathers:
            batch = tuple([array.take(arrays[count], 0) for array in batch])
        return self._function(scaled(batch[:inputs], scale), batch[inputs:], numbers)


def _arguments(batches: Stack, numbers: Arrays) -> tuple[list[Any], list[NDArray]]:
    """Those that all batches share, and those that have a row for each."""
    arrays = [*batches.data, *batches.labels]
    layout = [len(batches.data), len(arrays), batches.rows is not None, batches.scale]
    if batches.rows is None:
        return layout, [*arrays, *numbers]
    return [*layout, *arrays], [batches.rows, *numbers]


def may_compile(block: Block, *others: object) -> bool:
    """Whether each is `compilable`, and the block has its parameters."""
    return all(map(is_compilable, others)) and block.is_compilable and block.is_initialized


def manager_of(block: Block) -> NDManager | None:
    """The manager of a block's parameters, if they have one yet."""
    if not isinstance(block, Block):
        raise DTypeError(f"expected a Block, received {block!r}")
    owners = (
        p.array.manager if p.is_initialized else p._owner for p in block.parameters().values()
    )
    return next(filter(None, owners), None)
