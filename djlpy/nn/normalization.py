"""Blocks that bring values to a mean of 0 and a variance of 1, then apply `gamma` and `beta`."""

import math
from collections.abc import Mapping
from typing import Any

from djlpy.ndarray.array import NDArray
from djlpy.ndarray.listeners import Unrecorded
from djlpy.ndarray.recipes import composite
from djlpy.nn.arguments import count, fraction
from djlpy.nn.block import Block, size_of
from djlpy.nn.initializers import ONES, ZEROS
from djlpy.nn.parameter import Parameter
from djlpy.ops.normalization import RESCALE, STANDARDIZE, Scheme
from djlpy.ops.rules import one_axis


class BatchNorm(Block):
    """Normalise each channel over the batch while training, and by running statistics otherwise.

    `momentum` is the share of the old running value. A frozen block, and a batch with only one
    value a channel, use the running statistics in training too. With `scale` or `center` off,
    gamma or beta is not trained.
    """

    compilable = True

    def __init__(
        self,
        *,
        axis: int = 1,
        eps: float = 1e-5,
        momentum: float = 0.9,
        scale: bool = True,
        center: bool = True,
    ) -> None:
        self.axis = axis
        self.eps, self.momentum = fraction(eps, "eps"), fraction(momentum, "momentum")
        self.gamma = Parameter(("channels",), ONES, trainable=scale)
        self.beta = Parameter(("channels",), ZEROS, trainable=center)
        self.running_mean = Parameter(("channels",), ZEROS, trainable=False)
        self.running_var = Parameter(("channels",), ONES, trainable=False)

    def input_sizes(self, *inputs: Any) -> Mapping[str, int]:
        return {"channels": size_of(self, inputs[0], self.axis)}

    def forward(self, x: NDArray) -> NDArray:
        channel = one_axis(self.axis, x.ndim)
        others = tuple(axis for axis in range(x.ndim) if axis != channel)
        scheme = Scheme(others, others, self.eps)
        values = math.prod(x.shape[axis] for axis in others)
        if self.training and values > 1 and not self.running_mean.is_frozen:
            return self._by_batch(x, scheme, values)
        parameters = self.gamma, self.beta, self.running_mean, self.running_var
        return RESCALE(x, *[parameter.array for parameter in parameters], scheme)

    def _by_batch(self, x: NDArray, scheme: Scheme, values: int) -> NDArray:
        out, mean, scale = STANDARDIZE.many(x, self.gamma.array, self.beta.array, scheme)
        running = self.running_mean.array, self.running_var.array
        with Unrecorded():
            shares = composite(_shares, (mean, scale), self.eps, 1 - self.momentum, values)
            for array, share in zip(running, shares, strict=True):
                array.muli(self.momentum).addi(share.to_type(array.dtype))
        return out


def _shares(mean: NDArray, scale: NDArray, eps: float, share: float, values: int) -> list[NDArray]:
    """What a batch adds to the running mean, and to the running unbiased variance."""
    variance = (1 / scale.square() - eps).relu() * (values / (values - 1))
    return [moment.flatten() * share for moment in (mean, variance)]


class LayerNorm(Block):
    """Normalise each sample over its last `axes` axes."""

    compilable = True

    def __init__(
        self, *, axes: int = 1, eps: float = 1e-5, scale: bool = True, center: bool = True
    ) -> None:
        self.axes, self.eps = count(axes, "axes"), fraction(eps, "eps")
        shape = [f"axis {axis}" for axis in range(-axes, 0)]
        self.gamma = Parameter(shape, ONES, trainable=scale)
        self.beta = Parameter(shape, ZEROS, trainable=center)

    def input_sizes(self, *inputs: Any) -> Mapping[str, int]:
        return {f"axis {axis}": size_of(self, inputs[0], axis) for axis in range(-self.axes, 0)}

    def forward(self, x: NDArray) -> NDArray:
        first = one_axis(-self.axes, x.ndim)
        scheme = Scheme(tuple(range(first, x.ndim)), tuple(range(first)), self.eps)
        return STANDARDIZE.many(x, self.gamma.array, self.beta.array, scheme)[0]
