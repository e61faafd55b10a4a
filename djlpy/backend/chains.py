"""A chain of elementwise ops as CUDA C, which both Torch and CuPy can compile."""

from collections.abc import Sequence

from djlpy.backend.protocol import Step

_UNARY = """
    acos acosh asin asinh atan atanh cbrt ceil cos cosh erf exp expm1 floor log log10 log1p log2
    rint sin sinh sqrt tan tanh trunc
"""


def _product(a: str, b: str) -> str:
    """Unlike `*`, these are never merged with a sum, so they round as in eager code."""
    return f"sizeof(T) == 4 ? T(__fmul_rn({a}, {b})) : T(__dmul_rn({a}, {b}))"


EXPRESSIONS = {
    **{name: f"::{name}({{0}})" for name in _UNARY.split()},
    **{name: f"::{name}({{0}}, {{1}})" for name in ("atan2", "copysign", "hypot", "pow")},
    "abs": "::fabs({0})",
    "add": "{0} + {1}",
    "copy": "{0}",
    "divide": "{0} / {1}",
    # Unlike C's fmax and fmin, these pass NaN on.
    "maximum": "{0} != {0} || {0} > {1} ? {0} : {1}",
    "minimum": "{0} != {0} || {0} < {1} ? {0} : {1}",
    "multiply": _product("{0}", "{1}"),
    "negative": "-{0}",
    "relu": "{0} < T(0) ? T(0) : {0}",
    "relu_gradient": "{1} == T(0) ? T(0) : {0}",
    "sigmoid": "T(1) / (T(1) + ::exp(-{0}))",
    "sigmoid_gradient": _product("{0} * (T(1) - {1})", "{1}"),
    "square": _product("{0}", "{0}"),
    "subtract": "{0} - {1}",
    "tanh_gradient": _product("{0}", "T(1) - {1} * {1}"),
}


def parameters(count: int) -> str:
    """The declaration of a chain's operands, which have the type `T`."""
    return ", ".join(f"T v{number}" for number in range(count))


def statements(steps: Sequence[Step], count: int, ending: str) -> str:
    """The steps over `count` operands, and then `ending` followed by the last result."""
    lines = [
        f"T v{number} = {EXPRESSIONS[name].format(*(f'v{used}' for used in operands))};"
        for number, (name, operands) in enumerate(steps, count)
    ]
    return " ".join([*lines, f"{ending} v{count + len(steps) - 1};"])
