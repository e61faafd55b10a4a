# mypy: disable-error-code="override"
"""The update rules, with DJL's conventions. Each takes the options of `Optimizer` as well."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

import numpy as np

from djlpy.ndarray.array import NDArray
from djlpy.ndarray.mutation import take_value
from djlpy.ops.averages import ADD_SQUARE, RUNNING_MEAN
from djlpy.training.arguments import non_negative, positive
from djlpy.training.optimizer import Numbers, Optimizer
from djlpy.training.trackers import Rate


class Options(TypedDict, total=False):
    """The options of `Optimizer`."""

    weight_decay: float
    clip_value: float | None
    clip_norm: float | None


class Sgd(Optimizer):
    """Gradient descent. The rate is multiplied in before the velocity is updated."""

    compilable = True

    def __init__(self, rate: Rate, momentum: float = 0.0, **options: Unpack[Options]) -> None:
        super().__init__(rate, **options)
        self.momentum = non_negative(momentum, "momentum", below=1)
        self.slots = ("velocity",) if momentum else ()

    @property
    def is_linear(self) -> bool:
        return type(self) is Sgd and not (self.weight_decay or self.clip_value or self.clip_norm)

    def change(
        self,
        weight: NDArray,
        gradient: NDArray,
        rate: NDArray | None,
        velocity: NDArray | None = None,
    ) -> NDArray:
        step = gradient if rate is None else gradient * rate
        return step if velocity is None else velocity.muli(self.momentum).addi(step)


class Nag(Optimizer):
    """Nesterov's accelerated gradient."""

    compilable = True
    slots = ("velocity",)

    def __init__(self, rate: Rate, momentum: float = 0.9, **options: Unpack[Options]) -> None:
        super().__init__(rate, **options)
        self.momentum = non_negative(momentum, "momentum", below=1)

    def change(
        self, weight: NDArray, gradient: NDArray, rate: NDArray, velocity: NDArray
    ) -> NDArray:
        step = gradient * rate
        return step.addi(velocity.muli(self.momentum).addi(step) * self.momentum)


class Adam(Optimizer):
    """Adam. As in its paper's faster form, `epsilon` is added to the uncorrected root."""

    compilable = True
    slots = ("mean", "variance")

    def __init__(
        self,
        rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(rate, **options)
        self.beta1 = non_negative(beta1, "beta1", below=1)
        self.beta2 = non_negative(beta2, "beta2", below=1)
        self.epsilon = positive(epsilon, "epsilon")

    def schedule(self, rates: Numbers, ages: Numbers) -> Sequence[Numbers]:
        return (rates * np.sqrt(1 - self.beta2**ages) / (1 - self.beta1**ages),)

    def change(
        self, weight: NDArray, gradient: NDArray, rate: NDArray, mean: NDArray, variance: NDArray
    ) -> NDArray:
        take_value(mean, RUNNING_MEAN(mean, gradient, self.beta1))
        _average_square(variance, gradient, self.beta2)
        return (mean * rate).divi(variance.sqrt().addi(self.epsilon))


class AdamW(Adam):
    """Adam whose weight decay, 0.01 by default, shrinks the weights apart from the gradient."""

    compilable = True

    def __init__(
        self,
        rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        **options: Unpack[Options],
    ) -> None:
        options.setdefault("weight_decay", 0.01)
        super().__init__(rate, beta1, beta2, epsilon, **options)

    def schedule(self, rates: Numbers, ages: Numbers) -> Sequence[Numbers]:
        return (rates * self.weight_decay, *super().schedule(rates, ages))

    def change(
        self, weight: NDArray, gradient: NDArray, decay: NDArray, *arrays: NDArray
    ) -> NDArray:
        return super().change(weight, gradient, *arrays).addi(weight * decay)

    def _decayed(self, weight: NDArray, gradient: NDArray) -> NDArray:
        return gradient


class RmsProp(Optimizer):
    """Divides by the root of a running mean of squared gradients, with `epsilon` under the root."""

    compilable = True
    slots = ("variance",)

    def __init__(
        self,
        rate: Rate = 0.001,
        rho: float = 0.9,
        epsilon: float = 1e-8,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(rate, **options)
        self.rho, self.epsilon = non_negative(rho, "rho", below=1), positive(epsilon, "epsilon")

    def change(
        self, weight: NDArray, gradient: NDArray, rate: NDArray, variance: NDArray
    ) -> NDArray:
        _average_square(variance, gradient, self.rho)
        return (gradient * rate).divi((variance + self.epsilon).sqrt())


class Adagrad(Optimizer):
    """Divides by the root of the sum of squared gradients, with `epsilon` under the root."""

    compilable = True
    slots = ("total",)

    def __init__(
        self, rate: Rate = 0.001, epsilon: float = 1e-8, **options: Unpack[Options]
    ) -> None:
        super().__init__(rate, **options)
        self.epsilon = positive(epsilon, "epsilon")

    def change(self, weight: NDArray, gradient: NDArray, rate: NDArray, total: NDArray) -> NDArray:
        total.addi(_as_real(gradient).square())
        return (gradient * rate).divi((total + self.epsilon).sqrt())


class Adadelta(Optimizer):
    """Takes its step size from its own earlier changes, so the rate is 1 unless given."""

    compilable = True
    slots = ("variance", "changes")

    def __init__(
        self, rate: Rate = 1.0, rho: float = 0.9, epsilon: float = 1e-8, **options: Unpack[Options]
    ) -> None:
        super().__init__(rate, **options)
        self.rho, self.epsilon = non_negative(rho, "rho", below=1), positive(epsilon, "epsilon")

    def change(
        self, weight: NDArray, gradient: NDArray, rate: NDArray, variance: NDArray, changes: NDArray
    ) -> NDArray:
        _average_square(variance, gradient, self.rho)
        step = gradient * ((changes + self.epsilon) / (variance + self.epsilon)).sqrt()
        _average_square(changes, step, self.rho)
        return step * rate


def _average_square(running: NDArray, x: NDArray, kept: float) -> None:
    # `RUNNING_MEAN` subtracts, which would make NaN of a mean that has overflowed.
    take_value(running, ADD_SQUARE(running.muli(kept), _as_real(x), 1 - kept))


def _as_real(x: NDArray) -> NDArray:
    return x.abs() if x.dtype.kind == "c" else x
