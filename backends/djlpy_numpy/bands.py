"""Which rows of an image a window reads, grouped so that few matrix products cover them all."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from djlpy.ops.windows import Slide


class Band(NamedTuple):
    """Rows of a result that use the same rows of the window, and so are one batch of products."""

    rows: slice
    height: int
    elements: slice
    """The rows of the window."""
    reads: range
    """The rows of the operand that the first row reads."""
    advance: int
    """How much further on the next one reads."""

    def under(self, x: Any, axis: int) -> Any:
        """A view of a contiguous array, as (groups, its rows, the rows that each reads, ...).

        The rows of `x` are its axis 0 or 1, and the groups are the other one.
        """
        row, group = x.strides[axis], x.strides[1 - axis]
        shape = (x.shape[1 - axis], self.height, len(self.reads), *x.shape[2:])
        strides = (group, row * self.advance, row * self.reads.step, *x.strides[2:])
        return np.ndarray(shape, x.dtype, x, row * self.reads.start, strides)


def bands_of(slide: Slide, height: int, transposed: bool, most: int) -> list[Band]:
    """The bands, of at most so many rows, of a convolution's result or else of its images."""
    meetings = [
        (place, step, element) if transposed else (step, place, element)
        for element, (steps, places) in enumerate(slide.taps(height))
        for step, place in zip(range(steps.stop)[steps], range(height)[places], strict=True)
    ]
    alike = defaultdict(list)
    for row, group in itertools.groupby(sorted(meetings), lambda meeting: meeting[0]):
        _, reads, elements = zip(*group, strict=True)
        alike[elements, row // most].append((row, _run(reads)))
    return [_band(elements, *zip(*rows, strict=True)) for (elements, _), rows in alike.items()]


def _band(elements: Sequence[int], rows: Sequence[int], reads: Sequence[range]) -> Band:
    advance = _run([read.start for read in reads]).step
    return Band(_slice(rows), len(rows), _slice(elements), reads[0], advance)


def _run(values: Sequence[int]) -> range:
    step = values[1] - values[0] if len(values) > 1 else 1
    return range(values[0], values[-1] + step, step)


def _slice(values: Sequence[int]) -> slice:
    run = _run(values)
    return slice(run.start, None if run.stop < 0 else run.stop, run.step)
