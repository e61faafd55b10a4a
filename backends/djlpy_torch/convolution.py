"""Torch's convolution and pooling. On the CPU they are fastest with the channels last in memory."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.ops.spec import Shape, Spec
from djlpy.ops.windows import Slide, Window

_aten = torch.ops.aten


def channels_last(x: Tensor) -> Tensor:
    """The images, laid out so that Torch takes its kernels for the channels last."""
    x, shape = x.contiguous(memory_format=torch.channels_last), x.shape
    if 1 not in shape:
        return x
    # An axis of one element keeps any stride, by which Torch would then misjudge the layout.
    _, channels, height, width = shape
    return x.as_strided(shape, (height * width * channels, 1, width * channels, channels))


def _layout(x: Spec) -> Callable[[Tensor], Tensor]:
    return Tensor.contiguous if x.backend.device.is_gpu else channels_last


def _unfilled(like: Tensor, shape: Shape) -> Tensor:
    """An operand of which a backward kernel reads only the shape and memory order."""
    order = torch.channels_last if like.is_cpu else torch.contiguous_format
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=order)


def _settings(window: Window, groups: int) -> tuple[Any, ...]:
    _, stride, padding, dilation = zip(*window, strict=True)
    return stride, padding, dilation, False, (0, 0), groups


def _defeats_onednn(image: Shape, across: Slide) -> bool:
    """It crashes on padding alone, and gives garbage for one strided step over one channel."""
    sees_nothing = all(steps.start == steps.stop for steps, _ in across.taps(image[3]))
    return sees_nothing or image[1] == across.steps(image[3]) == 1 < across.stride


def _convolve(x: Spec, weight: Spec, bias: Spec, window: Window, groups: int) -> Kernel | None:
    if not x.backend.device.is_gpu and _defeats_onednn(x.shape, window.across):
        return None
    laid, settings = _layout(x), _settings(window, groups)
    # oneDNN reads a bias with gaps as if it had none.
    return lambda x, weight, bias: torch.convolution(
        laid(x), laid(weight), bias.contiguous(), *settings
    )


def choose_transposed(g: Spec, weight: Spec, window: Window, groups: int, image: Shape) -> Kernel:
    """The gradient of a convolution's images."""
    laid, settings = _layout(g), _settings(window, groups)
    return lambda g, weight: _aten.convolution_backward.default(
        laid(g), _unfilled(g, image), laid(weight), None, *settings, (True, False, False)
    )[0]


def choose_filter_gradients(g: Spec, x: Spec, window: Window, groups: int) -> Kernel:
    """The gradients of its weight and bias."""
    laid, settings = _layout(g), _settings(window, groups)
    shape = (g.shape[1], x.shape[1] // groups, *window.shape)
    return lambda g, x: _aten.convolution_backward.default(
        laid(g), laid(x), _unfilled(g, shape), shape[:1], *settings, (False, True, True)
    )[1:]


def _pooling(window: Window) -> tuple[Any, ...]:
    return tuple(zip(*window, strict=True))[:3]


def _average(x: Spec, window: Window) -> Kernel:
    settings = _pooling(window)
    return lambda x: torch.nn.functional.avg_pool2d(x, *settings)


def _average_gradient(g: Spec, window: Window, image: Shape) -> Kernel:
    laid, settings = _layout(g), _pooling(window)
    return lambda g: _aten.avg_pool2d_backward.default(
        laid(g), _unfilled(g, image), *settings, False, True, None
    )


def _maximum(x: Spec, window: Window) -> Kernel:
    laid, settings = _layout(x), _pooling(window)
    return lambda x: _aten.max_pool2d_with_indices.default(laid(x), *settings)


def _maximum_gradient(g: Spec, x: Spec, out: Spec, winners: Spec, window: Window) -> Kernel:
    laid, settings = _layout(g), (*_pooling(window), (1, 1), False)
    return lambda g, x, out, winners: _aten.max_pool2d_with_indices_backward.default(
        laid(g), _unfilled(g, x.shape), *settings, winners
    )


KERNELS: Kernels = {
    "average_pool": Specialized(_average),
    "average_pool_gradient": Specialized(_average_gradient),
    "convolve": Specialized(_convolve),
    "convolve_transposed": Specialized(choose_transposed),
    "filter_gradients": Specialized(choose_filter_gradients),
    "max_pool": Specialized(_maximum),
    "max_pool_gradient": Specialized(_maximum_gradient),
}
