"""Convolution on the CPU, as one matrix product for each row of the result.

Images are unfolded along the width only: the rows under a window then form a matrix just as they
lie. That is done for one tile of groups and columns after another, so the matrices stay in cache.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from djlpy.backend import Kernel, Kernels
from djlpy.ops.spec import Shape, Spec
from djlpy.ops.windows import Window
from djlpy_numpy.bands import bands_of
from djlpy_numpy.images import GAP, Columns, Tap, batch_first, batch_last, unless_empty
from djlpy_numpy.linalg import UNPACKED

_TILE, _WIDE_TILE = 240_000, 3_500_000
"""Elements that fit in a core's own cache, and in the one that all cores share."""
_THIN, _THIN_FORWARD = 1200, 5000
"""With no more weights in a group than this, such small products are faster than a wide one."""
_NARROWEST = 256
"""The fewest elements in a row of a tile that are worth fetching."""


class _Tile(NamedTuple):
    groups: slice
    columns: slice
    """Of the matrices, in which the width and the batch are one axis."""
    taps: list[Tap]
    room: tuple[Any, ...]
    """The part of the scratch matrices that it fills."""


class _Convolution:
    """A product of a convolution of images of one shape: its result, or one of its gradients."""

    transposed, thin = False, _THIN

    def __init__(self, image: Shape, filters: int, window: Window, groups: int) -> None:
        self.batch, channels, self.height, self.width = image
        self.groups, self.channels, self.filters = groups, channels // groups, filters // groups
        self.rows, self.steps = window.steps(image)
        self.kernel = window.shape
        weights = self.filters * self.channels * math.prod(self.kernel)
        self.across = Columns(window.across, image, only_copies=not self.transposed)
        self.bands = bands_of(window.down, self.height, self.transposed, _TILE // weights or 1)
        # A row that no band writes sees only padding.
        written = sum(band.height for band in self.bands)
        is_whole = written == (self.height if self.transposed else self.rows)
        self.allocate = np.empty if is_whole else np.zeros
        self.tile_groups, self.tile_steps = self._tile_size(weights)
        self.tiles = list(self._tiles())

    def _tile_size(self, weights: int) -> tuple[int, int]:
        """The groups, and the steps along the width."""
        a_step = self.height * self.kernel[1] * self.channels * self.batch
        is_thin = weights <= self.thin
        most = max((_TILE if is_thin else _WIDE_TILE) // a_step, _NARROWEST // self.batch)
        most = min(most, UNPACKED // (weights * self.batch)) if is_thin else most
        span = math.ceil(self.steps / math.ceil(self.steps / max(most, 1)))
        return min(_TILE // (a_step * span) or 1, self.groups), span

    def _tiles(self) -> Iterator[_Tile]:
        for first in range(0, self.steps, self.tile_steps):
            steps = range(self.steps)[first : first + self.tile_steps]
            taps = self.across.taps_within(steps)
            columns = slice(steps.start * self.batch, steps.stop * self.batch)
            for at in range(0, self.groups, self.tile_groups):
                room = slice(self.groups - at), ..., slice(len(steps) * self.batch)
                yield _Tile(slice(at, at + self.tile_groups), columns, taps, room)

    def _scratch(self, allocate: Kernel, dtype: Any) -> tuple[Any, Any]:
        """Room for a tile: as a matrix for each group and row, and as images for each tap."""
        rows, columns = (self.tile_groups, self.height), (self.tile_steps, self.batch)
        width = math.prod(columns)
        matrices = allocate((*rows, self.kernel[1] * self.channels, width + GAP), dtype)
        images = matrices[..., :width].reshape(*rows, -1, self.channels, *columns)
        return matrices, images.swapaxes(0, 2)

    def _unfolded(self, x: Any) -> Iterator[tuple[_Tile, list[Any]]]:
        """Each tile, with the matrices that lie under the rows of each band."""
        x = batch_last(x).reshape(self.height, self.groups, -1, self.width, self.batch)
        phases, (matrices, images) = self.across.dealt(x), self._scratch(np.empty, x.dtype)
        windows = [band.under(matrices, 1) for band in self.bands]
        for tile in self.tiles:
            for image, (steps, phase, places) in zip(images, tile.taps, strict=True):
                image[:, tile.room[0], :, steps] = phases[phase][:, tile.groups, :, places]
                if steps.stop - steps.start < self.tile_steps:
                    image[..., : steps.start, :] = image[..., steps.stop :, :] = 0
            yield tile, [_stacked(window[tile.room]) for window in windows]

    def _grouped(self, weight: Any) -> Any:
        return weight.reshape(self.groups, self.filters, self.channels, *self.kernel)

    def _matrices(self, g: Any) -> Any:
        return batch_last(g).reshape(self.rows, self.groups, self.filters, -1)

    def _factors(self, weight: Any) -> list[Any]:
        """For each band, the matrix of each group. The third axis is the rows of the window."""
        shape = (self.groups, 1, weight.shape[1], -1)
        return [weight[:, :, band.elements].reshape(shape) for band in self.bands]


class _Forward(_Convolution):
    thin = _THIN_FORWARD

    def __call__(self, x: Any, weight: Any) -> Any:
        factors = self._factors(self._grouped(weight).transpose(0, 1, 3, 4, 2).copy())
        out = self.allocate(
            (self.rows, self.groups, self.filters, self.steps * self.batch), x.dtype
        )
        targets = [out[band.rows].swapaxes(0, 1) for band in self.bands]
        for tile, operands in self._unfolded(x):
            for factor, operand, target in zip(factors, operands, targets, strict=True):
                _product(factor[tile.groups], operand, target[tile.groups, ..., tile.columns])
        return out.reshape(self.rows, -1, self.steps, self.batch)


class _Transposed(_Convolution):
    transposed = True

    def __call__(self, g: Any, weight: Any) -> Any:
        # The rows of `g` meet the window's rows in falling order, so keep those reversed.
        weight = self._grouped(weight).transpose(0, 4, 2, 3, 1)[:, :, :, ::-1].copy()
        factors = self._factors(weight.reshape(self.groups, -1, *weight.shape[3:])[:, :, ::-1])
        g, (matrices, images) = self._matrices(g), self._scratch(self.allocate, g.dtype)
        parts = [(band.under(g, 0), matrices[:, band.rows]) for band in self.bands]
        shape = (self.height, self.groups, self.channels, self.width, self.batch)
        phases = self.across.zeros(shape, g.dtype)
        for groups, columns, taps, room in self.tiles:
            for factor, (windows, target) in zip(factors, parts, strict=True):
                _product(factor[groups], _stacked(windows[groups, ..., columns]), target[room])
            for image, (steps, phase, places) in zip(images, taps, strict=True):
                total = phases[phase][:, groups, :, places]
                total += image[:, room[0], :, steps]
        return self.across.joined(phases).reshape(self.height, -1, self.width, self.batch)


class _FilterGradients(_Convolution):
    def __call__(self, g: Any, x: Any) -> tuple[Any, Any]:
        g = self._matrices(g).swapaxes(0, 1)
        total = np.zeros((self.groups, *self.kernel, self.channels, self.filters), g.dtype)
        for tile, operands in self._unfolded(x):
            for band, operand in zip(self.bands, operands, strict=True):
                products = operand @ g[tile.groups, band.rows, :, tile.columns].mT
                part = total[tile.groups, band.elements]
                part += (products.sum(1) if band.height > 1 else products).reshape(part.shape)
        weight = np.ascontiguousarray(total.transpose(0, 4, 3, 1, 2))
        bias = np.vecdot(g, np.ones(g.shape[-1], g.dtype)).sum(1)
        return weight.reshape(-1, *weight.shape[2:]), bias.reshape(-1)


def _stacked(windows: Any) -> Any:
    """The rows that each row of a band reads, as one matrix. They are copied if they lie apart."""
    return windows.reshape(*windows.shape[:2], -1, windows.shape[-1])


def _product(a: Any, b: Any, out: Any) -> None:
    # NumPy does not give an outer product to BLAS.
    (np.multiply if a.shape[-1] == 1 else np.matmul)(a, b, out)


def _mirrored(kind: type, image: Shape, filters: int, window: Window, groups: int) -> Kernel:
    """Without a stride, a convolution is the transpose of that by the mirrored filters."""
    back = Window(*(slide._replace(padding=slide.span - 1 - slide.padding) for slide in window))
    product = kind((image[0], filters, *window.steps(image)), image[1], back, groups)
    shape = (groups, filters // groups, -1, *window.shape)
    return lambda x, weight: product(x, weight.reshape(shape).swapaxes(1, 2)[..., ::-1, ::-1])


def _has_short_rows(image: Shape, filters: int, window: Window, groups: int) -> bool:
    """Whether the portable definition's one product beats reading many weights for each row."""
    weights = filters * image[1] * math.prod(window.shape) // groups**2
    return weights >= 100_000 and image[0] * window.steps(image)[1] < 48


def _may_mirror(window: Window) -> bool:
    return window.down.stride == window.across.stride == 1


def _convolve(x: Spec, weight: Spec, bias: Spec, window: Window, groups: int) -> Kernel | None:
    settings = x.shape, bias.size, window, groups
    if _has_short_rows(*settings):
        return None
    # The transpose multiplies by a taller matrix, which threads share out better.
    few_filters = bias.size <= min(x.shape[1], 32) and weight.size > _THIN_FORWARD * groups
    mirrors = few_filters and window.across.size > 1 and _may_mirror(window)
    product = _mirrored(_Transposed, *settings) if mirrors else _Forward(*settings)

    def convolve(x: Any, weight: Any, bias: Any) -> Any:
        out = product(x, weight)
        out += bias[:, None, None]
        return batch_first(out)

    return convolve


def _transposed(g: Spec, weight: Spec, window: Window, groups: int, image: Shape) -> Kernel | None:
    settings = image, g.shape[1], window, groups
    if _has_short_rows(*settings):
        return None
    # Beside a thin product, or for a single column, unfolding is cheaper than adding up.
    is_thin = g.shape[1] <= image[1] and weight.size <= _THIN * groups
    mirrors = (is_thin or window.across.size == 1) and _may_mirror(window)
    product = _mirrored(_Forward, *settings) if mirrors else _Transposed(*settings)
    return lambda g, weight: batch_first(product(g, weight))


def _filter_gradients(g: Spec, x: Spec, window: Window, groups: int) -> Kernel | None:
    settings = x.shape, g.shape[1], window, groups
    return None if _has_short_rows(*settings) else _FilterGradients(*settings)


KERNELS: Kernels = {
    "convolve": unless_empty(_convolve),
    "convolve_transposed": unless_empty(_transposed),
    "filter_gradients": unless_empty(_filter_gradients),
}
