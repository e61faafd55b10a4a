"""Test samples, declared beside each op and run by the conformance kit and the benchmarks."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple


class Sample(NamedTuple):
    """One call of the public API, with an independent way to get its answer.

    Each input is written `shape` or `shape:domain`. A shape has one character an axis: a digit is
    that size, and the letters `b`, `m`, `n` and `k` are sizes that the runner chooses. The domains:

    - none: any values, distinct if they are floats; `positive`; `nonzero`; `sorted`
    - `unit`: within (-0.9, 0.9); `above_one`; `near_one`; `small`: between 0 and 4
    - `definite`: Hermitian positive definite, and perturbed only so; `invertible`
    - `mask`: bool; `index`: int64 within [0, n). These two ignore the dtype under test.
    """

    name: str
    call: Callable[..., Any]
    """Takes NDArrays and returns one or a sequence."""
    inputs: tuple[str, ...]
    reference: Callable[..., Any]
    """Takes NumPy arrays."""
    kinds: str
    """The NumPy dtype kinds to run it on."""
    half: bool
    """Whether float16 is among them."""
    differentiable: bool
    slack: float
    """How many times the usual tolerance its conditioning calls for."""


SAMPLES: list[Sample] = []


def sample(
    name: str,
    call: Callable[..., Any],
    *inputs: str,
    reference: Callable[..., Any] | None = None,
    kinds: str = "uifc",
    half: bool = True,
    differentiable: bool = True,
    slack: float = 1,
) -> None:
    """Declare a sample. Without a `reference`, `call` reads the same on NumPy arrays."""
    reference = reference or call
    SAMPLES.append(Sample(name, call, inputs, reference, kinds, half, differentiable, slack))


def from_scipy(module: str, function: str, **options: Any) -> Callable[..., Any]:
    """A SciPy function as a reference, imported only when it is called."""
    return lambda *args: getattr(importlib.import_module(f"scipy.{module}"), function)(
        *args, **options
    )


def assigned(x: Any, index: Any, value: Any) -> Any:
    """A copy of any library's array, after `x[index] = value`."""
    x = x * 1
    x[index] = value
    return x
