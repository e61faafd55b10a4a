"""The blocks of layers. They hold settings only: the `Architecture` holds what is constructed."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from djlpy.errors import ShapeError
from djlpy.ops.spec import Shape
from djlpy.redunet import inputs
from djlpy.redunet.recipe import Recipe

# Past this, squared lengths could overflow in float32.
_LARGEST = 1e9


@dataclass(frozen=True)
class Layers:
    """`layers` steps of gradient ascent on the rate reduction.

    `eta` is the step, `eps` the squared coding precision ε², and `lmbda` the sharpness of the
    estimated membership. `relative` divides each operator by its α, so that `eta` and `lmbda` mean
    the same at any data size. With `tol`, construction stops once ten layers have raised the rate
    reduction by less than that fraction.
    """

    layers: int
    eta: float = 0.5
    eps: float = 0.1
    lmbda: float = 500.0
    _: KW_ONLY
    relative: bool = False
    tol: float | None = None

    _axes: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        checked = {
            "layers": inputs.whole(self.layers, "layers", least=0),
            "eta": inputs.positive(self.eta, "eta", or_zero=True, most=_LARGEST),
            "eps": inputs.positive(self.eps, "eps"),
            "lmbda": inputs.positive(self.lmbda, "lmbda", or_zero=True, most=_LARGEST),
            "relative": bool(inputs.optional(self.relative, "relative", bool, np.bool_)),
            "tol": None if self.tol is None else inputs.positive(self.tol, "tol"),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def output_shape(self, shape: Shape, is_first: bool = True) -> Shape:
        """The shape of a sample of features, given that of a sample."""
        if len(shape) != len(self._axes):
            raise ShapeError(
                f"{type(self).__name__} expects samples shaped (m, {', '.join(self._axes)}), "
                f"received {inputs.described(shape)}."
            )
        return shape

    def recipe(self, shape: Shape, counts: tuple[int, ...]) -> Recipe:
        """The numbers that the layers share, on samples of this shape."""
        return Recipe(shape, counts, self.eps, self.relative, self.eta, self.lmbda)


class Vector(Layers):
    """Layers on vectors, shaped (m, d). After another block, each sample is flattened."""

    _axes = ("d",)

    def output_shape(self, shape: Shape, is_first: bool = True) -> Shape:
        """The shape of a sample of features, given that of a sample."""
        return super().output_shape(shape if is_first else (math.prod(shape),))


class Fourier1D(Layers):
    """Layers that commute with cyclic shifts of signals shaped (m, channels, length)."""

    _axes = ("channels", "length")


class Fourier2D(Layers):
    """Layers that commute with cyclic shifts of images shaped (m, channels, height, width)."""

    _axes = ("channels", "height", "width")
