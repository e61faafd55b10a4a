"""What a model is, apart from its weights: the blocks, and the data they were fitted to."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

from djlpy.distributed import Group
from djlpy.dtypes import DType, as_dtype
from djlpy.errors import DataError
from djlpy.ops.spec import Shape
from djlpy.redunet import inputs, tiny
from djlpy.redunet.blocks import Fourier1D, Fourier2D, Layers, Vector
from djlpy.redunet.lifting import FixedMap, Lift1D, Lift2D, Polar

Block: TypeAlias = Layers | FixedMap

BLOCK_TYPES = (Vector, Fourier1D, Fourier2D, Lift1D, Lift2D, Polar)


class Plan:
    """The shapes that pass from block to block, and the recipe of each block of layers."""

    def __init__(
        self, blocks: Sequence[Block], shape: Shape, counts: tuple[int, ...], dtype: DType
    ) -> None:
        self.blocks, self.counts, self.dtype = list(blocks), counts, dtype
        self.shapes = [shape]
        """A sample's shape before each block, and after the last."""
        for index, block in enumerate(blocks):
            self.shapes.append(block.output_shape(self.shapes[-1], is_first=index == 0))
        self.recipes = {
            index: block.recipe(self.shapes[index + 1], counts)
            for index, block in enumerate(blocks)
            if isinstance(block, Layers)
        }

    @property
    def has_vectors_only(self) -> bool:
        """Whether samples keep one shape, (d,), from first to last."""
        return all(len(shape) == 1 for shape in self.shapes)

    @property
    def row_bytes(self) -> int:
        """The most that one sample takes up between blocks."""
        spectra = [
            2 * r.channels * len(r.multiplicities) for r in self.recipes.values() if r.signal
        ]
        return max(*map(math.prod, self.shapes), *spectra) * self.dtype.itemsize

    @property
    def working_row_bytes(self) -> int:
        """The most that one sample takes up inside a block."""
        pairs = zip(self.blocks, self.shapes, strict=False)
        sizes = [block.working_size(shape) for block, shape in pairs if isinstance(block, FixedMap)]
        return max(self.row_bytes, max(sizes, default=0) * self.dtype.itemsize)

    def layer_bytes(self, index: int) -> int:
        """The size of one layer of a block."""
        recipe = self.recipes[index]
        reals = tiny.reals_per_layer(recipe) if tiny.is_tiny(recipe) else recipe.reals_per_layer
        return reals * self.dtype.itemsize

    @property
    def depths(self) -> dict[int, int]:
        """The layers asked of each block of layers."""
        return {i: block.layers for i, block in enumerate(self.blocks) if isinstance(block, Layers)}

    def check_same(self, group: Group) -> None:
        """Refuse processes that differ in their blocks, or in their samples' shape or dtype."""
        first, *others = group.all_gather(self.described())
        for rank, other in enumerate(others, 1):
            for name in (name for name in first if first[name] != other[name]):
                raise DataError(
                    f"The ranks must agree on the {name}: rank 0 has {first[name]!s:.200}, "
                    f"and rank {rank} has {other[name]!s:.200}."
                )

    def described(self) -> dict[str, Any]:
        """Itself, as JSON can hold it."""
        return {
            "blocks": [_described(block) for block in self.blocks],
            "shape": list(self.shapes[0]),
            "counts": list(self.counts),
            "dtype": self.dtype.name,
        }

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> Plan:
        """Undo `described`."""
        types = {kind.__name__: kind for kind in BLOCK_TYPES}
        blocks = [types[name](**settings) for name, settings in description["blocks"]]
        shape, counts = (
            tuple(inputs.whole(size, name) for size in description[name])
            for name in ("shape", "counts")
        )
        return cls(blocks, shape, counts, inputs.working_dtype(as_dtype(description["dtype"])))


def _described(block: Block) -> list[Any]:
    kind = next(kind for kind in BLOCK_TYPES if isinstance(block, kind))
    return [kind.__name__, asdict(block) if isinstance(block, Layers) else block.settings()]
