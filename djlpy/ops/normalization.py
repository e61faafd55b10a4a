"""Batch and layer normalisation: the same ops, over different axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from djlpy.errors import ShapeError
from djlpy.ops.layers import real_decision
from djlpy.ops.op import Decision, Op, each
from djlpy.ops.reductions import count
from djlpy.ops.rules import reduced_shape
from djlpy.ops.samples import sample
from djlpy.ops.spec import Shape, Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray


class Scheme(NamedTuple):
    """Which elements are normalised together. Axes are sorted and non-negative."""

    axes: Shape
    """The mean and variance are taken over these."""
    shared: Shape
    """Gamma and beta have all axes but these."""
    eps: float

    @property
    def is_by_batch(self) -> bool:
        """Whether elements that are normalised together share their gamma and beta."""
        return self.axes == self.shared

    def spread(self, parameter: NDArray, x: NDArray) -> NDArray:
        """Gamma or beta, shaped to broadcast against `x`."""
        return parameter.reshape(reduced_shape(x.shape, self.shared, True))


def _check_fits(x: Shape, parameter: Shape, scheme: Scheme) -> None:
    """Refuse an input that would only broadcast against gamma and beta."""
    if (sizes := reduced_shape(x, scheme.shared, False)) != parameter:
        raise ShapeError(f"expected an input with the sizes {parameter}, but {x} has {sizes}")


def _rule(x: Spec, gamma: Spec, beta: Spec, scheme: Scheme) -> Decision:
    _check_fits(x.shape, gamma.shape, scheme)
    moments = reduced_shape(x.shape, scheme.axes, True)
    return real_decision((x, gamma, beta), [x.shape, moments, moments], scheme)


def _standardize(x: NDArray, gamma: NDArray, beta: NDArray, scheme: Scheme) -> list[NDArray]:
    mean = x.mean(scheme.axes, True)
    centred, gamma = x - mean, scheme.spread(gamma, x)
    scale = 1 / (centred.square().mean(scheme.axes, True) + scheme.eps).sqrt()
    out = centred.muli(scale * gamma) if scheme.is_by_batch else centred.muli(scale).muli(gamma)
    return [out.addi(scheme.spread(beta, x)), mean, scale]


def _gradient(
    needed: Sequence[bool], g: Any, out: Any, x: NDArray, gamma: NDArray, _: NDArray, scheme: Scheme
) -> Sequence[NDArray]:
    return STANDARDIZE_GRADIENTS.many(g[0], x, gamma, *out[1:], scheme)


STANDARDIZE = Op("standardize", 3, _rule, _gradient, saves="both", portable=_standardize)
"""Gives the result, the mean and `1 / sqrt(variance + eps)`. Only the first has a gradient."""


def _gradients_rule(*args: Any) -> Decision:
    _, x, gamma, _, _, scheme = args
    return real_decision(args[:-1], [x.shape, gamma.shape, gamma.shape], scheme)


def _gradients(
    g: NDArray, x: NDArray, gamma: NDArray, mean: NDArray, scale: NDArray, scheme: Scheme
) -> list[NDArray]:
    standard, gamma = (x - mean).muli(scale), scheme.spread(gamma, x)
    both, values = g * standard, count(x.shape, scheme.axes)
    of_gamma, of_beta = both.sum(scheme.shared), g.sum(scheme.shared)
    if scheme.is_by_batch:
        along, level, scale = scheme.spread(of_gamma, x), scheme.spread(of_beta, x), scale * gamma
    else:
        g = g * gamma
        along, level = both.muli(gamma).sum(scheme.axes, True), g.sum(scheme.axes, True)
    of_x = standard.muli(along / -values).addi(g).subi(level / values).muli(scale)
    return [of_x, of_gamma, of_beta]


STANDARDIZE_GRADIENTS = Op("standardize_gradients", 5, _gradients_rule, portable=_gradients)


def _rescale_rule(x: Spec, gamma: Spec, *rest: Any) -> Decision:
    *others, scheme = rest
    _check_fits(x.shape, gamma.shape, scheme)
    return real_decision((x, gamma, *others), x.shape, scheme)


def _rescale(
    x: NDArray, gamma: NDArray, beta: NDArray, mean: NDArray, variance: NDArray, scheme: Scheme
) -> NDArray:
    scale = scheme.spread(_divided(gamma, variance, scheme), x)
    return (x - scheme.spread(mean, x)).muli(scale).addi(scheme.spread(beta, x))


def _divided(parameter: NDArray, variance: NDArray, scheme: Scheme) -> NDArray:
    return parameter / (variance + scheme.eps).sqrt()


RESCALE = Op(
    "rescale",
    5,
    _rescale_rule,
    each(
        lambda g, out, x, gamma, beta, mean, var, by: g * by.spread(_divided(gamma, var, by), x),
        lambda g, out, x, gamma, beta, mean, var, by: _divided(
            (x - by.spread(mean, x)).muli(g).sum(by.shared), var, by
        ),
        lambda g, *args: g.sum(args[-1].shared),
    ),
    saves="operands",
    portable=_rescale,
)
"""Batch normalisation by a given mean and variance, which follow beta and have no gradient."""
sample(
    "rescale",
    lambda x, gamma, beta: RESCALE(
        x, gamma, beta, beta.ones_like(), beta.ones_like() * 3.5, Scheme((0, 2), (0, 2), 0.5)
    ),
    *("bmn", "m", "m"),
    reference=lambda x, gamma, beta: (x - 1) / 2 * gamma[:, None] + beta[:, None],
    kinds="f",
)


def _reference(x: Any, gamma: Any, beta: Any, scheme: Scheme) -> Any:
    deviation = np.sqrt(x.var(scheme.axes, keepdims=True) + scheme.eps)
    standard = (x - x.mean(scheme.axes, keepdims=True)) / deviation
    return standard * np.expand_dims(gamma, scheme.shared) + np.expand_dims(beta, scheme.shared)


for _name, _scheme, _shape in [
    ("by batch", Scheme((0, 2), (0, 2), 0.1), "m"),
    ("by layer", Scheme((1, 2), (0,), 0.1), "mn"),
]:
    sample(
        f"standardize {_name}",
        lambda *arrays, scheme=_scheme: STANDARDIZE.many(*arrays, scheme)[0],
        *("bmn", _shape, _shape),
        reference=lambda x, gamma, beta, scheme=_scheme: _reference(x, gamma, beta, scheme),
        kinds="f",
    )
