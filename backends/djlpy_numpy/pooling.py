"""Pooling on the CPU, in the memory order that convolution uses: first down, then across."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from djlpy.backend import Kernel, Kernels
from djlpy.ops.spec import Shape, Spec
from djlpy.ops.windows import Slide, Window
from djlpy_numpy.images import Columns, batch_first, batch_last, unless_empty

_ALL = slice(None)


def _combined(ufunc: np.ufunc, start: float, shape: Shape, parts: Sequence[tuple[Any, Any]]) -> Any:
    """Reduce arrays, each of which comes with the index of the result that it goes into."""
    whole = [part for _, part in parts if part.shape == shape]
    if len(whole) > 1:
        out, done = ufunc(*whole[:2]), whole[:2]
    else:
        out, done = np.full(shape, start, parts[0][1].dtype), []
    for index, part in parts:
        if not any(part is other for other in done):
            ufunc(target := out[index], part, out=target)
    return out


def _pool(ufunc: np.ufunc, start: float, x: Spec, window: Window) -> Kernel:
    (batch, channels, height, width), (rows, columns) = x.shape, window.steps(x.shape)
    down, across = window.down.taps(height), Columns(window.across, x.shape)

    def pool(x: Any) -> Any:
        x = batch_last(x)
        if window.down != Slide(1):
            seen = [(steps, x[places]) for steps, places in down]
            x = _combined(ufunc, start, (rows, channels, width, batch), seen)
        phases = across.dealt(x)
        parts = [((..., s, _ALL), phases[p][:, :, places]) for s, p, places in across.taps]
        return batch_first(_combined(ufunc, start, (rows, channels, columns, batch), parts))

    return pool


def _average(x: Spec, window: Window) -> Kernel:
    total, share = _pool(np.add, 0, x, window), 1 / math.prod(window.shape)
    return lambda x: np.multiply(out := total(x), share, out)


def _maximum(x: Spec, window: Window) -> Kernel:
    largest = _pool(np.maximum, -np.inf, x, window)
    return lambda x: (largest(x), np.zeros((), np.int64))


def _tiles(slide: Slide, length: int) -> bool:
    return slide.stride == slide.size and not slide.padding and length % slide.size == 0


def _average_gradient(g: Spec, window: Window, image: Shape) -> Kernel:
    (batch, channels, height, width), share = image, 1 / math.prod(window.shape)
    down, across = window.down.taps(height), Columns(window.across, image)

    def spread_across(g: Any) -> Any:
        if _tiles(window.across, width):
            return g.repeat(window.across.size, 2)
        phases = across.zeros((len(g), channels, width, batch), g.dtype)
        for steps, phase, places in across.taps:
            phases[phase][:, :, places] += g[:, :, steps]
        return across.joined(phases)

    def spread_down(g: Any) -> Any:
        if _tiles(window.down, height):
            return g.repeat(window.down.size, 0) if window.down.size > 1 else g
        out = np.zeros((height, *g.shape[1:]), g.dtype)
        for steps, places in down:
            out[places] += g[steps]
        return out

    return lambda g: batch_first(spread_down(spread_across(batch_last(g) * share)))


def _maximum_gradient(g: Spec, x: Spec, out: Spec, notes: Spec, window: Window) -> Kernel:
    across = Columns(window.across, x.shape)
    taps = [
        ((rows, _ALL, steps), phase, (seen, _ALL, places))
        for rows, seen in window.down.taps(x.shape[2])
        for steps, phase, places in across.taps
    ]
    overlaps = any(slide.stride < slide.size for slide in window)
    bits = np.dtype(f"i{g.dtype.itemsize}")

    def gradient(g: Any, x: Any, out: Any, notes: Any) -> Any:
        # Multiplying the bits turns even an infinite gradient into 0.
        g, x, out = batch_last(g).view(bits), batch_last(x), batch_last(out)
        phases, totals = across.dealt(x), across.zeros(x.shape, x.dtype)
        unclaimed = np.ones(out.shape, bool)
        for steps, phase, places in taps:
            wins, free = phases[phase][places] == out[steps], unclaimed[steps]
            wins &= free
            free ^= wins
            total = totals[phase][places]
            if overlaps:
                total += (g[steps] * wins).view(x.dtype)
            else:
                np.multiply(g[steps], wins, total.view(bits))
        return batch_first(across.joined(totals))

    return gradient


KERNELS: Kernels = {
    "average_pool": unless_empty(_average),
    "average_pool_gradient": unless_empty(_average_gradient),
    "max_pool": unless_empty(_maximum),
    "max_pool_gradient": unless_empty(_maximum_gradient),
}
