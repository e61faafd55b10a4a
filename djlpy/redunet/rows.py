"""Samples in blocks of rows, kept in memory or in a scratch file."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from djlpy.dtypes import DType
from djlpy.formats.raw import element_bytes, read_array
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.manager import NDManager
from djlpy.ops.spec import Shape

BLOCK_BYTES = 12 << 20


class Rows:
    """Blocks that are replaced one at a time, so that a pass needs room for one more only."""

    def __init__(self, manager: NDManager, dtype: DType, shape: Shape) -> None:
        self.manager = manager
        self.dtype = dtype
        """The real dtype of the samples."""
        self.shape = shape
        """The shape that a sample will have at the end."""
        self.sizes: list[int] = []
        self._blocks: dict[int, NDArray] = {}

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[NDArray]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> NDArray:
        return self._blocks[index]

    def __setitem__(self, index: int, block: NDArray) -> None:
        self._blocks[index] = block

    def update(self, function: Callable[[NDArray], NDArray]) -> None:
        """Replace each block by its image."""
        for index in range(len(self)):
            self[index] = function(self[index])

    def append(self, block: NDArray) -> None:
        """Add a block whose first axis runs over its samples."""
        self[len(self)] = block
        self.sizes.append(block.shape[0])

    def joined(self) -> NDArray:
        """Give up the blocks as one array."""
        if len(self) == 1:
            return self.manager.attach(self._blocks.pop(0))
        whole, start = self.manager.zeros((sum(self.sizes), *self.shape), self.dtype), 0
        for index, size in enumerate(self.sizes):
            whole[start : start + size] = self._blocks.pop(index)
            start += size
        return whole

    def write(self, file: BinaryIO) -> None:
        """Write the blocks as one `.npy` array."""
        shape = (sum(self.sizes), *self.shape)
        header = {"descr": self.dtype.newbyteorder("<").str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(element_bytes(block.to_numpy(copy=False)) for block in self)


class PackedRows(Rows):
    """Blocks of vectors that are rewritten within one array, which needs no joining at the end."""

    def __init__(self, manager: NDManager, dtype: DType, shape: Shape, count: int) -> None:
        super().__init__(manager, dtype, shape)
        self._whole = manager.zeros((count, *shape), dtype)
        self._starts = {0: 0}
        self._shapes: dict[int, Shape] = {}

    def __getitem__(self, index: int) -> NDArray:
        block = self._whole[self._starts[index] : self._starts[index + 1]]
        return block.reshape(self._shapes[index])

    def __setitem__(self, index: int, block: NDArray) -> None:
        self._shapes[index], block = block.shape, block.reshape(-1, *self.shape)
        self._starts[index + 1] = self._starts[index] + block.shape[0]
        self._whole[self._starts[index] : self._starts[index + 1]] = block

    def joined(self) -> NDArray:
        """Give up the blocks as one array."""
        return self._whole


class Scratch(NamedTuple):
    """An open file with no name, of which even a killed process leaves nothing."""

    file: BinaryIO
    folder: Path


class SpilledRows(Rows):
    """Blocks that live in `file`, where each sample has `row_bytes`."""

    def __init__(
        self, manager: NDManager, dtype: DType, shape: Shape, file: BinaryIO, row_bytes: int
    ) -> None:
        super().__init__(manager, dtype, shape)
        self._file, self._row_bytes = file, row_bytes
        self._layouts: dict[int, tuple[Shape, DType]] = {}

    def __getitem__(self, index: int) -> NDArray:
        self._seek(index)
        return self.manager._adopt(read_array(self._file, *self._layouts[index], "Scratch space"))

    def __setitem__(self, index: int, block: NDArray) -> None:
        self._seek(index)
        self._layouts[index] = block.shape, block.dtype
        self._file.write(element_bytes(block.to_numpy(copy=False)))

    def _seek(self, index: int) -> None:
        self._file.seek(sum(self.sizes[:index]) * self._row_bytes)


def block_bytes(manager: NDManager) -> int:
    """The bytes to work on at a time: a CPU wants them in its cache, and a GPU wants few calls."""
    return BLOCK_BYTES * (32 if manager.device.is_gpu else 1)


def slices(z: NDArray, most: int) -> list[NDArray]:
    """Laid-out samples in even parts of at most this many."""
    count = z.shape[1]
    size = -(-count // -(-count // most))
    return [z] if size == count else [z[:, i : i + size] for i in range(0, count, size)]


def block_rows(row_bytes: int, size: int = BLOCK_BYTES) -> int:
    """The rows of a block. Long rows get up to four times the bytes, as short products are slow."""
    return max(size // row_bytes, min(128, 4 * size // row_bytes), 1)
