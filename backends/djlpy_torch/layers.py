"""Torch's kernels for linear layers, activations, normalisation, dropout and updates."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from djlpy.backend import Kernel, Kernels, Specialized, takes_out
from djlpy.ops.normalization import Scheme
from djlpy.ops.rules import reduced_shape
from djlpy.ops.spec import Shape, Spec
from djlpy_torch.linalg import choose_matmul, onednn_product, thin_product

_aten = torch.ops.aten
_ALL = (True, True, True)


def _linear(x: Spec, weight: Spec, *bias: Spec) -> Kernel | None:
    transposed = Spec(weight.backend, weight.dtype, weight.shape[::-1])
    product = choose_matmul(x, transposed)
    if bias and product in (onednn_product, thin_product):
        return lambda x, weight, bias: onednn_product(x, weight.t(), bias.contiguous())
    # Where a product has another kernel than Torch's usual one, the portable definition gets it.
    usual = product in (torch.mm, torch.matmul)
    return functional.linear if usual and x.dtype.kind == "f" else None


def _kind(x: Spec, scheme: Scheme) -> str | None:
    """Which of Torch's normalisations a scheme is, if any."""
    if x.size and scheme.axes == scheme.shared == (0, *range(2, x.ndim)) and x.ndim > 1:
        return "batch"
    return "layer" if x.size and scheme.shared + scheme.axes == tuple(range(x.ndim)) else None


def _standardize(x: Spec, gamma: Spec, beta: Spec, scheme: Scheme) -> Kernel | None:
    moments, sizes, eps = reduced_shape(x.shape, scheme.axes, True), gamma.shape, scheme.eps

    def by_batch(x: Tensor, gamma: Tensor, beta: Tensor) -> Any:
        out, mean, scale = torch.native_batch_norm(x, gamma, beta, None, None, True, 0, eps)
        return out, mean.view(moments), scale.view(moments)

    def by_layer(x: Tensor, gamma: Tensor, beta: Tensor) -> Any:
        return torch.native_layer_norm(x, sizes, gamma, beta, eps)

    return {"batch": by_batch, "layer": by_layer, None: None}[_kind(x, scheme)]


def _rescale(x: Spec, *rest: Any) -> Kernel | None:
    scheme = rest[-1]

    def by_batch(x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        return torch.native_batch_norm(x, gamma, beta, mean, variance, False, 0, scheme.eps)[0]

    return by_batch if _kind(x, scheme) == "batch" else None


def _standardize_gradients(g: Spec, x: Spec, gamma: Spec, *rest: Any) -> Kernel | None:
    scheme, sizes = rest[-1], gamma.shape

    def by_batch(g: Tensor, x: Tensor, gamma: Tensor, mean: Tensor, scale: Tensor) -> Any:
        # Unless the two lie alike in memory, Torch takes a slow path.
        g = g if g.stride() == x.stride() else torch.empty_like(x).copy_(g)
        gamma = gamma.contiguous()  # One with gaps would be read as if it had none.
        return _aten.native_batch_norm_backward.default(
            g, x, gamma, None, None, mean.view(-1), scale.view(-1), True, scheme.eps, _ALL
        )

    def by_layer(g: Tensor, x: Tensor, gamma: Tensor, mean: Tensor, scale: Tensor) -> Any:
        # Of beta only the shape is read, which is gamma's.
        return _aten.native_layer_norm_backward.default(
            g, x, sizes, mean, scale, gamma, gamma, _ALL
        )

    return {"batch": by_batch, "layer": by_layer, None: None}[_kind(x, scheme)]


def _survivors(zero: Spec, shape: Shape, rate: float) -> Kernel | None:
    """On a GPU, a dropout mask comes from the device's own generator."""

    def draw(zero: Tensor, stream: Any) -> Tensor:
        generator = torch.Generator(zero.device).manual_seed(int(stream.generator.integers(2**63)))
        return torch.rand(shape, generator=generator, device=zero.device) >= rate

    return draw if zero.backend.device.is_gpu else None


def _add_square(total: Spec, x: Spec, share: float) -> Kernel | None:
    """A GPU fuses the portable definition with the rest of an update."""
    add = takes_out(lambda total, x, out=None: torch.addcmul(total, x, x, value=share, out=out))
    return add if total.dtype.kind == "f" and not total.backend.device.is_gpu else None


_SOFTPLUS = (1, 40)
"""Its sharpness, and where it equals its input even in float64."""

KERNELS: Kernels = {
    "add_square": Specialized(_add_square),
    "elu": functional.elu,
    "elu_gradient": lambda g, x, alpha: _aten.elu_backward.default(g, alpha, 1, 1, False, x),
    "gelu": functional.gelu,
    "gelu_gradient": _aten.gelu_backward.default,
    "leaky_relu": functional.leaky_relu,
    "leaky_relu_gradient": lambda g, x, slope: _aten.leaky_relu_backward.default(
        g, x, slope, False
    ),
    "linear": Specialized(_linear),
    "rescale": Specialized(_rescale),
    "silu": functional.silu,
    "silu_gradient": _aten.silu_backward.default,
    "softplus": lambda x: functional.softplus(x, *_SOFTPLUS),
    "softplus_gradient": lambda g, x: _aten.softplus_backward.default(g, x, *_SOFTPLUS),
    "standardize": Specialized(_standardize),
    "standardize_gradients": Specialized(_standardize_gradients),
    "survivors": Specialized(_survivors),
}
