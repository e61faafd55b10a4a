"""Fixed maps that go before the layers: random liftings and the polar transform."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from djlpy.errors import InvalidArgumentError, ShapeError
from djlpy.ndarray.array import NDArray
from djlpy.ops.spec import Shape
from djlpy.redunet import inputs
from djlpy.redunet.spectrum import constant


class FixedMap(ABC):
    """A block with nothing to construct. It can also be called on an array by itself."""

    @abstractmethod
    def output_shape(self, shape: Shape, is_first: bool = True) -> Shape:
        """The shape of a sample of the result, given that of a sample."""

    @abstractmethod
    def working_size(self, shape: Shape) -> int:
        """The most numbers that a sample takes up on its way through."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The arguments that make this block again."""

    @abstractmethod
    def _map(self, x: NDArray) -> NDArray: ...

    def __call__(self, x: NDArray) -> NDArray:
        shape = self.output_shape(inputs.samples_in(x).shape)
        return self._map(x.to_type(inputs.working_dtype(x.dtype))).reshape(x.shape[0], *shape)


class Lift(FixedMap):
    """Circular cross-correlation with fixed kernels, then ReLU.

    `kernels` is an array shaped (channels, in_channels, *size), or the number of channels, whose
    kernels of `size` are then drawn from the standard normal distribution with `seed`.
    """

    _signal_axes: ClassVar[int]

    def __init__(
        self, kernels: object, size: int | None = None, *, in_channels: int = 1, seed: int = 0
    ) -> None:
        if isinstance(kernels, int | np.integer):
            sizes = (inputs.whole(size, "size"),) * self._signal_axes
            shape = (inputs.whole(kernels, "kernels"), inputs.whole(in_channels, "in_channels"))
            rng = np.random.default_rng(inputs.whole(seed, "seed", least=0))
            kernels = rng.standard_normal(shape + sizes)
        elif size is not None:
            raise InvalidArgumentError("Give either an array of kernels, or a number and a size.")
        self.kernels = inputs.as_numbers(kernels, "kernels").astype(np.float64)
        if self.kernels.ndim != 2 + self._signal_axes or not self.kernels.size:
            raise ShapeError(
                f"{type(self).__name__} expects kernels with {2 + self._signal_axes} axes, "
                f"(channels, in_channels, *size); received shape {self.kernels.shape}."
            )
        if not np.isfinite(self.kernels).all():
            raise InvalidArgumentError("The kernels hold a NaN or infinite value.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(kernels shaped {self.kernels.shape})"

    def output_shape(self, shape: Shape, is_first: bool = True) -> Shape:
        """The shape of a sample of the result, given that of a sample."""
        channels, *least = self.kernels.shape[1:]
        fits = len(shape) == 1 + len(least) and shape[0] == channels
        if not fits or any(size < own for size, own in zip(shape[1:], least, strict=True)):
            raise ShapeError(
                f"{self} expects samples shaped (m, {channels}, ...) with a signal of at least "
                f"{tuple(least)}, received {inputs.described(shape)}."
            )
        return (len(self.kernels), *shape[1:])

    def working_size(self, shape: Shape) -> int:
        """The most numbers that a sample takes up on its way through."""
        return max(len(self.kernels), self.kernels[0].size) * math.prod(shape[1:])

    def settings(self) -> dict[str, Any]:
        """The arguments that make this block again."""
        return {"kernels": self.kernels.tolist()}

    def _map(self, x: NDArray) -> NDArray:
        signal, size = x.shape[2:], self.kernels.shape[2:]
        offsets, places = (np.indices(s).reshape(len(s), -1) for s in (size, signal))
        shifted = np.ravel_multi_index(tuple(offsets[..., None] + places[:, None]), signal, "wrap")
        windows = x.reshape(*x.shape[:2], -1).take(x.manager.create(shifted), 2)
        kernels = constant(self.kernels.reshape(len(self.kernels), -1), x)
        return (kernels @ windows.reshape(x.shape[0], kernels.shape[1], -1)).relu()


class Lift1D(Lift):
    """Lift signals shaped (m, in_channels, length) to more channels. See `Lift`."""

    _signal_axes = 1


class Lift2D(Lift):
    """Lift images shaped (m, in_channels, height, width) to more channels. See `Lift`."""

    _signal_axes = 2


class Polar(FixedMap):
    """Resample images on circles about their centre, so that a rotation becomes a cyclic shift.

    Images shaped (m, channels, height, width) become signals shaped (m, channels × radii, angles).
    The radii are evenly spaced up to the largest circle that fits; interpolation is bilinear.
    """

    def __init__(self, radii: int = 15, angles: int = 200) -> None:
        self.radii = inputs.whole(radii, "radii")
        self.angles = inputs.whole(angles, "angles")

    def __repr__(self) -> str:
        return f"Polar(radii={self.radii}, angles={self.angles})"

    def output_shape(self, shape: Shape, is_first: bool = True) -> Shape:
        """The shape of a sample of the result, given that of a sample."""
        if len(shape) != 3 or min(shape[1:]) < 2:
            raise ShapeError(
                "Polar expects images shaped (m, channels, height, width) of at least 2 × 2, "
                f"received {inputs.described(shape)}."
            )
        return (shape[0] * self.radii, self.angles)

    def working_size(self, shape: Shape) -> int:
        """The most numbers that a sample takes up on its way through."""
        return 4 * math.prod(self.output_shape(shape))

    def settings(self) -> dict[str, Any]:
        """The arguments that make this block again."""
        return {"radii": self.radii, "angles": self.angles}

    def _map(self, x: NDArray) -> NDArray:
        size = np.array(x.shape[2:])[:, None, None]
        radii = np.linspace(0, (size.min() - 1) / 2, self.radii + 1)[1:, None]
        angles = np.linspace(0, 2 * np.pi, self.angles, endpoint=False)
        points = (size - 1) / 2 + np.stack([-radii * np.sin(angles), radii * np.cos(angles)])
        corner = np.clip(np.floor(points), 0, size - 2).astype(np.int64)
        corners = corner + np.indices((2, 2)).reshape(2, 4).T[:, :, None, None]
        weights = (1 - np.abs(points - corners)).prod(axis=1)
        pixels = x.manager.create(corners[:, 0] * x.shape[3] + corners[:, 1])
        return (x.reshape(*x.shape[:2], -1).take(pixels, 2) * constant(weights, x)).sum(2)
