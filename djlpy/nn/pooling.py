"""Pooling, with the channels first. The stride defaults to the kernel."""

from collections.abc import Callable

from djlpy.errors import InvalidArgumentError
from djlpy.ndarray.array import NDArray
from djlpy.nn.sliding import Sizes, _Sliding, _Spatial
from djlpy.ops.pooling import AVERAGE_POOL, max_pool


class _Pool(_Sliding):
    _op: Callable[..., NDArray]

    def __init__(self, kernel: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__(kernel, kernel if stride is None else stride, padding)
        if any(2 * slide.padding > slide.size for slide in self.window):
            raise InvalidArgumentError(
                f"padding must be at most half the kernel {kernel}, not {padding}"
            )

    def forward(self, x: NDArray) -> NDArray:
        return self._slide(lambda image: self._op(image, self.window), x)


class MaxPool1d(_Pool):
    """The maximum of each window of `(batch, channels, width)`."""

    compilable = True
    _axes, _op = 1, staticmethod(max_pool)


class MaxPool2d(_Pool):
    """The maximum of each window of an image."""

    compilable = True
    _axes, _op = 2, staticmethod(max_pool)


class AvgPool1d(_Pool):
    """The mean of each window of `(batch, channels, width)`. Padding counts as zeros."""

    compilable = True
    _axes, _op = 1, AVERAGE_POOL


class AvgPool2d(_Pool):
    """The mean of each window of an image. Padding counts as zeros."""

    compilable = True
    _axes, _op = 2, AVERAGE_POOL


class _GlobalMax(_Spatial):
    def forward(self, x: NDArray) -> NDArray:
        return self._checked(x).flatten(2).max(2)


class GlobalMaxPool1d(_GlobalMax):
    """The maximum of each channel of a sequence, as `(batch, channels)`."""

    compilable = True
    _axes = 1


class GlobalMaxPool2d(_GlobalMax):
    """The maximum of each channel of an image, as `(batch, channels)`."""

    compilable = True
    _axes = 2


class _GlobalAverage(_Spatial):
    def forward(self, x: NDArray) -> NDArray:
        return self._checked(x).mean(tuple(range(2, x.ndim)))


class GlobalAvgPool1d(_GlobalAverage):
    """The mean of each channel of a sequence, as `(batch, channels)`."""

    compilable = True
    _axes = 1


class GlobalAvgPool2d(_GlobalAverage):
    """The mean of each channel of an image, as `(batch, channels)`."""

    compilable = True
    _axes = 2
