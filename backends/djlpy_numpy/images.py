"""How images lie in memory on the CPU: (height, channels, width, batch), which gives long runs."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from djlpy.backend import Kernel, Specialized
from djlpy.ops.spec import Shape, Spec
from djlpy.ops.windows import Slide

GAP = 16
"""Elements between rows that would otherwise lie a power of two apart."""
_LONG_COPY, _LONG_SUM = 32, 64
"""From so many images on, a column is long enough to be copied, or computed with, by itself."""
_SMALL = 1 << 12
"""Elements, up to which calls cost more than their loops."""


def batch_last(x: Any) -> Any:
    """Images as a contiguous (height, channels, width, batch). It is free for results of here."""
    turned = x.transpose(2, 1, 3, 0)
    if len(x) < 16 or turned.flags.c_contiguous or not x.flags.c_contiguous:
        return np.ascontiguousarray(turned)
    # Turning all the images at once would miss the cache at every element.
    out = np.empty(turned.shape, x.dtype)
    for start in range(0, len(x), 32):
        out[..., start : start + 32] = _apart(x[start : start + 32]).transpose(2, 1, 3, 0)
    return out


def _apart(images: Any) -> Any:
    """The images, copied apart if they would compete for the same places in the cache."""
    if images[0].nbytes % 1024:
        return images
    copy = np.empty((len(images), images[0].size + GAP), images.dtype)[:, :-GAP]
    copy[...] = images.reshape(copy.shape)
    return copy.reshape(images.shape)


def batch_first(x: Any) -> Any:
    """The view that undoes `batch_last`."""
    return x.transpose(3, 1, 0, 2)


def unless_empty(choose: Callable[..., Kernel | None]) -> Specialized:
    """Leave arrays without elements to the portable definition."""
    return Specialized(
        lambda *args: choose(*args) if all(a.size for a in args if type(a) is Spec) else None
    )


class Tap(NamedTuple):
    """One element of a window, as the window moves along the width."""

    steps: slice
    """Those at which it is on the image."""
    phase: int
    places: slice
    """The columns of that phase that it sees."""


class Columns:
    """The columns of images of one shape, as a window meets them.

    A stride over a few images would leave runs no longer than the batch. The columns are then
    dealt into one array for each phase of the stride, in which each tap sees a long run.
    """

    def __init__(self, across: Slide, image: Shape, only_copies: bool = False) -> None:
        self._across, self._width = across, image[3]
        deals = image[0] < (_LONG_COPY if only_copies else _LONG_SUM) and math.prod(image) > _SMALL
        self._phases = min(across.stride, self._width) if deals else 1
        self.taps = self.taps_within(range(across.steps(self._width)))

    def taps_within(self, span: range) -> list[Tap]:
        """The taps of some steps, which are counted from the first of those."""
        taps, stride = [], self._across.stride
        for steps, places in self._across.taps(self._width):
            first = min(max(steps.start, span.start), span.stop)
            count = max(min(steps.stop, span.stop) - first, 0)
            start, phase = divmod(places.start + (first - steps.start) * stride, self._phases)
            step, first = stride // self._phases, first - span.start
            taps.append(
                Tap(slice(first, first + count), phase, slice(start, start + count * step, step))
            )
        return taps

    def dealt(self, x: Any) -> list[Any]:
        """The phases of a contiguous array whose last axes are the width and the batch."""
        if self._phases == 1:
            return [x]
        parts = self._blank(np.empty, x.shape, x.dtype)
        for phase, part in enumerate(parts):
            _whole(part)[...] = _whole(x)[..., phase :: self._phases]
        return parts

    def zeros(self, shape: Shape, dtype: Any) -> list[Any]:
        """The phases of an array of zeros."""
        return self._blank(np.zeros, shape, dtype)

    def joined(self, parts: list[Any]) -> Any:
        """The array that has these phases."""
        first = parts[0]
        if self._phases == 1:
            return first
        out = np.empty((*first.shape[:-2], self._width, first.shape[-1]), first.dtype)
        for phase, part in enumerate(parts):
            _whole(out)[..., phase :: self._phases] = _whole(part)
        return out

    def _blank(self, allocate: Kernel, shape: Shape, dtype: Any) -> list[Any]:
        widths = [len(range(phase, self._width, self._phases)) for phase in range(self._phases)]
        return [allocate((*shape[:-2], width, shape[-1]), dtype) for width in widths]


def _whole(x: Any) -> Any:
    """A view in which the last axis is one element, so that it is copied in one move."""
    return x.view(f"V{x.shape[-1] * x.itemsize}")[..., 0]
