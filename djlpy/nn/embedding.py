"""Vectors for tokens and for their positions."""

import functools
from typing import Any

import numpy as np

from djlpy.dtypes import DType, inexact
from djlpy.errors import DTypeError, IndexingError
from djlpy.ndarray.array import NDArray
from djlpy.nn.arguments import count
from djlpy.nn.block import Block, size_of
from djlpy.nn.parameter import Parameter
from djlpy.ops.checks import require


class Embedding(Block):
    """A learnt vector of `size` numbers for each integer from 0 to `tokens - 1`."""

    compilable = True

    def __init__(self, tokens: int, size: int) -> None:
        self.tokens, self.size = count(tokens, "tokens"), count(size, "size")
        self.weight = Parameter((self.tokens, self.size))

    def forward(self, x: NDArray) -> NDArray:
        if x.dtype.kind not in "iu":
            raise DTypeError(f"Embedding expected integers, received {x.dtype}")
        # `take` would read a negative token from the end.
        require(x >= 0, IndexingError, f"Embedding: a token is not from 0 to {self.tokens - 1}")
        # Backends have faster kernels for a vector of indices.
        vectors = self.weight.array.take(x.flatten(), 0).reshape(*x.shape, self.size)
        return x.manager.attach(vectors)


class PositionalEncoding(Block):
    """Add the transformer's sines and cosines of the position to `(batch, steps, size)`."""

    compilable = True

    def forward(self, x: NDArray) -> NDArray:
        return x + x.manager.create(_waves(size_of(self, x, -2), x.shape[-1], x.dtype), copy=False)


@functools.lru_cache(maxsize=8)
def _waves(steps: int, size: int, dtype: DType) -> Any:
    places = np.arange(size)
    angles = np.outer(np.arange(steps), 10000 ** (places // 2 * -2 / size))
    return np.where(places % 2, np.cos(angles), np.sin(angles)).astype(inexact(dtype))
