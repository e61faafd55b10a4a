"""Blocks that are made of other blocks, or of a function."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self, overload

from djlpy.errors import DTypeError, InvalidArgumentError
from djlpy.ndarray.functions import concat
from djlpy.nn.arguments import takes_keyword
from djlpy.nn.block import Block
from djlpy.nn.parameter import Parameter


class Lambda(Block):
    """A function as a block. Say `compilable=True` if it does nothing but array ops."""

    def __init__(self, function: Callable[..., Any], *, compilable: bool = False) -> None:
        self.function = function
        self.compilable = compilable

    def forward(self, *inputs: Any, **options: Any) -> Any:
        return self.function(*inputs, **options)

    def _takes(self, option: str) -> bool:
        # A compiled block has the signature of `Block.__call__`, which takes any keyword.
        if isinstance(block := inspect.unwrap(self.function), Block):
            return block._takes(option)
        return takes_keyword(self.function, option)


class _Series(Block):
    """Blocks that are named by their place. A keyword of a call goes to each that takes it."""

    def __init__(self, *blocks: Callable[..., Any]) -> None:
        self._blocks: list[Block] = []
        self.add(*blocks)

    def add(self, *blocks: Callable[..., Any]) -> Self:
        """Append blocks. A plain function becomes a `Lambda`."""
        for block in blocks:
            if isinstance(block, type) or not callable(block):
                raise DTypeError(f"expected a block, such as nn.ReLU(), received {block!r}")
        self._blocks += [block if isinstance(block, Block) else Lambda(block) for block in blocks]
        return self

    def __len__(self) -> int:
        return len(self._blocks)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._blocks)

    def _takes(self, option: str) -> bool:
        hands_on = type(self).forward in (Sequential.forward, Parallel.forward)
        return any(b._takes(option) for b in self._blocks) if hands_on else super()._takes(option)

    def _given(self, options: Mapping[str, Any]) -> Sequence[Callable[..., Any]]:
        """The blocks, each with the keywords that it takes."""
        if not options:
            return self._blocks
        own = [{n: value for n, value in options.items() if b._takes(n)} for b in self._blocks]
        if unused := set(options).difference(*own):
            raise InvalidArgumentError(
                f"no block in this {type(self).__name__} takes the keyword {min(unused)!r}"
            )
        return [functools.partial(b, **given) for b, given in zip(self._blocks, own, strict=True)]

    def _parts(self) -> Iterator[tuple[str, Block | Parameter]]:
        return ((name.removeprefix("_blocks."), part) for name, part in super()._parts())


class Sequential(_Series):
    """Blocks in a row, each given the output of the one before. A tuple is several inputs.

    Keywords, such as an attention `mask` or `lengths`, go to every block that takes them.
    """

    compilable = True

    def forward(self, *inputs: Any, **options: Any) -> Any:
        output = inputs[0] if len(inputs) == 1 else inputs
        for block in self._given(options):
            output = block(*output) if isinstance(output, tuple | list) else block(output)
        return output

    @overload
    def __getitem__(self, index: int) -> Block: ...
    @overload
    def __getitem__(self, index: slice) -> Sequential: ...
    def __getitem__(self, index: int | slice) -> Block:
        """One block, or for a slice a `Sequential` that shares those blocks."""
        return Sequential(*self._blocks[index]) if isinstance(index, slice) else self._blocks[index]


class Parallel(_Series):
    """Blocks side by side on the same input. `join` is "sum", "concat" along `axis`, or None.

    With None the output is the tuple of the blocks' outputs.
    """

    compilable = True

    def __init__(
        self, *blocks: Callable[..., Any], join: str | None = "sum", axis: int = 1
    ) -> None:
        if join not in ("sum", "concat", None):
            raise InvalidArgumentError(f"expected join 'sum', 'concat' or None, received {join!r}")
        super().__init__(*blocks)
        self.join = join
        self.axis = axis

    def forward(self, *inputs: Any, **options: Any) -> Any:
        if not self._blocks:
            raise InvalidArgumentError("Parallel needs at least one block")
        outputs = tuple(block(*inputs) for block in self._given(options))
        if self.join == "sum":
            return functools.reduce(operator.add, outputs)
        return concat(outputs, self.axis) if self.join else outputs

    def __getitem__(self, index: int) -> Block:
        return self._blocks[index]
