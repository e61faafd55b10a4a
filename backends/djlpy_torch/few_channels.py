"""Convolution and pooling of images with few channels, on the CPU.

Torch's kernels run across the channels, and are slow unless those fill a register. These count
neighbouring pixels as further channels, which is free with the channels last in memory.
"""

import math
from typing import Any

import torch
from torch import Tensor

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.backend.protocol import bound
from djlpy.ops.spec import Shape, Spec
from djlpy.ops.windows import Slide, Window
from djlpy_torch import convolution
from djlpy_torch.convolution import channels_last

_REGISTER = 16
_LARGE, _LARGE_TO_HALVE = 100_000, 40_000
"""Elements of the images, from which the further calls pay."""
_HALVING = Window(Slide(2, 2), Slide(2, 2))


def _pixels(x: Tensor) -> Tensor:
    return channels_last(x).permute(0, 2, 3, 1)


def _halves(window: Window, image: Shape) -> bool:
    is_even = image[2] % 2 == image[3] % 2 == 0
    pays = image[1] < _REGISTER and math.prod(image) > _LARGE_TO_HALVE
    return window == _HALVING and is_even and pays


def _halve(x: Tensor) -> Tensor:
    rows = x[:, :, ::2] + x[:, :, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)


def _halve_gradient(g: Tensor) -> Tensor:
    batch, channels, height, width = g.shape
    pixels = _pixels(g) * 0.25
    rows = torch.cat([pixels, pixels], 3).view(batch, height, 1, -1).expand(-1, -1, 2, -1)
    return rows.reshape(batch, 2 * height, 2 * width, channels).movedim(3, 1)


def _suits(channels: int, window: Window, groups: int, image: Shape) -> bool:
    is_dense = groups == window.across.stride == window.across.dilation == 1 < window.across.size
    return is_dense and 2 * channels <= _REGISTER and math.prod(image) >= _LARGE


def _transposed(g: Spec, weight: Spec, window: Window, groups: int, image: Shape) -> Kernel | None:
    """What a column of `g` gives to all the pixels under its window is one run of channels."""
    (batch, channels, height, width), across = image, window.across
    run, padded = channels * across.size, width + 2 * across.padding
    if not _suits(channels, window, groups, image) or batch * height < 16 * width:
        return None
    down, runs = Window(window.down, Slide(1)), (batch, run, height, g.shape[3])
    spread = convolution.choose_transposed(g, weight, down, 1, runs)

    def transposed(g: Tensor, weight: Tensor) -> Tensor:
        parts = _pixels(spread(g, weight.permute(0, 3, 1, 2).reshape(len(weight), run, -1, 1)))
        out = g.new_zeros(batch, height, padded * channels)
        for place, part in zip(
            out.unfold(2, run, channels).unbind(2), parts.unbind(2), strict=True
        ):
            place.add_(part)
        pixels = out.view(batch, height, padded, channels).narrow(2, across.padding, width)
        return pixels.contiguous().movedim(3, 1)

    return transposed


def _filter_gradients(g: Spec, x: Spec, window: Window, groups: int) -> Kernel | None:
    """Two pixels of `g` side by side come from one window that is a pixel wider."""
    batch, filters, rows, columns = g.shape
    if not _suits(filters, window, groups, g.shape) or columns % 2:
        return None
    wider = Window(window.down, window.across._replace(size=window.across.size + 1, stride=2))
    pairs = Spec(g.backend, g.dtype, (batch, 2 * filters, rows, columns // 2))
    of_pairs = convolution.choose_filter_gradients(pairs, x, wider, 1)

    def gradients(g: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        weight, bias = of_pairs(_pixels(g).reshape(batch, rows, -1, 2 * filters).movedim(3, 1), x)
        return weight[:filters, ..., :-1] + weight[filters:, ..., 1:], bias.view(2, -1).sum(0)

    return gradients


def _or_usual(name: str, choose: Any) -> Specialized:
    return Specialized(lambda *args: choose(*args) or bound(convolution.KERNELS[name], args))


_CHOICES = {
    "average_pool": lambda x, window: _halves(window, x.shape) and _halve,
    "average_pool_gradient": lambda g, window, image: _halves(window, image) and _halve_gradient,
    "convolve_transposed": _transposed,
    "filter_gradients": _filter_gradients,
}
KERNELS: Kernels = {name: _or_usual(name, choose) for name, choose in _CHOICES.items()}
