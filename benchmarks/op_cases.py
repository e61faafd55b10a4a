"""The inputs on which benchmarks/ops.py times a sample: small, large and awkward ones."""

import math
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from djlpy.ops import Sample
from djlpy.testing import SMALL, Sizes, as_list, dtypes_of, make_inputs

LARGE = 1 << 20
"""Elements in the largest operand or result of a large case."""
LARGE_FACTORED = 1 << 18
"""The same for factorisations, whose time grows faster than their size."""


class Case(NamedTuple):
    """How to make inputs: the preferred dtype, the sizes at a scale, and whether to space them."""

    dtype: str
    sizes: Callable[[int], Sizes] | None
    strided: bool = False
    times: float = 1
    """How many times the usual size."""
    rounds: int = 5


def _square(scale: int) -> Sizes:
    return Sizes(b=4, m=scale, n=scale, k=scale)


CASES = {
    "small": Case("float32", None),
    "medium": Case("float32", _square, times=0.1),
    "large": Case("float32", _square),
    "float64": Case("float64", _square),
    "strided": Case("float32", _square, strided=True),
    "tall": Case("float32", lambda scale: Sizes(b=4, m=scale, n=8, k=8)),
    "tenfold": Case("float32", _square, times=10, rounds=2),
}


def inputs_for(sample: Sample, case: Case, shrink: int = 1) -> list[Any] | None:
    """NumPy inputs, or None if the sample's shapes cannot grow to the case's size."""
    dtypes = [dtype.name for dtype in dtypes_of(sample)]
    dtype = next(name for name in (case.dtype, "complex64", "int32", *dtypes) if name in dtypes)
    if case.sizes is None:
        return make_inputs(sample, dtype, SMALL)
    factored = sample.kinds == "fc" and not sample.half
    wanted = (LARGE_FACTORED if factored else LARGE) // shrink
    # Sizes are polynomials in the scale, so two small runs foretell the rest.
    few, more = (_largest(sample, make_inputs(sample, dtype, case.sizes(s))) for s in (32, 64))
    if few == more:
        return None
    scale, size = 64, more
    # Attention's work, unlike its operands, grows with the product of two sizes.
    letters = {letter for text in sample.inputs for letter in text.partition(":")[0]}
    quadratic = case.sizes is _square and {"m", "n"} <= letters
    while size < wanted and not (quadratic and scale * scale >= wanted):
        scale, size = scale * 2, size * more / few
    power = 2 if quadratic else math.log2(more / few)
    inputs = make_inputs(sample, dtype, case.sizes(round(scale * case.times ** (1 / power))))
    # LAPACK's threads spin for a while after making these, and would slow whatever is timed first.
    time.sleep(0.2 if factored and shrink == 1 else 0)
    return inputs


def _largest(sample: Sample, inputs: list[Any]) -> int:
    with np.errstate(all="ignore"):
        return max(np.size(x) for x in [*inputs, *as_list(sample.reference(*inputs))])


def spaced(x: Any) -> Any:
    """An array twice as long on its last axis, whose every other element is one of `x`."""
    return np.repeat(x, 2, -1)


Reasons = dict[tuple[str, str], str]
"""By a backend and a regex for whole names: the work that a rule asks for and the peer omits."""

REASONS: Reasons = {
    ("", "real|conj"): "Torch returns the operand itself, which a write would then change",
    ("", "(svd|qr) of .*|eigh"): "the vectors' signs are the same on every backend",
    ("numpy", "round to tens"): "integers wrap, where NumPy casts a float that is out of range",
    ("numpy", "sum of rows|cumsum.*"): "long sums do not drift",
    ("", "cross-entropy"): "a class with no chance adds 0, even if its logarithm is -inf",
    ("torch", "norm of order 1"): "long sums do not drift",
    ("torch", "gelu"): "gelu of infinity is infinity",
    ("torch", "angle"): "the angle of -0.0 is π",
    ("torch", "sign"): "the sign of NaN is NaN",
    ("torch", "gather|scatter|scatter_add|put"): "indices may be negative",
    ("torch", "linspace"): "computed in float64, then cast",
    ("torch", "assign by an array"): "the last write to a place wins",
}
GRADIENT_REASONS: Reasons = {
    ("", "prod|cumprod"): "exact at zeros and after underflow, with no division",
    ("", "scatter|put|assign by an array"): "an overwritten value gets no gradient",
    ("", "hypot"): "the gradient at the origin is 0",
}


def reason(name: str, backend: str, gradients: bool) -> str:
    """Why a sample may miss its target, or nothing."""
    reasons = GRADIENT_REASONS if gradients else REASONS
    fitting = (
        text
        for (only, names), text in reasons.items()
        if only in ("", backend) and re.fullmatch(names, name)
    )
    return next(fitting, "")
