"""Where the libraries disagree on dtypes and arithmetic. `c` is the manager's `create`."""

import itertools
from math import inf, nan

import numpy as np
import pytest

from djlpy import dtypes
from djlpy.testing.cases import Near, table_test

LONG = 33
LEAST = -(2**63)


def m(create):
    return create.__self__


test_dtypes = table_test(
    {
        "a Python float": (lambda c: c([1.5]), "float32", [1.5]),
        "a Python int": (lambda c: c([1]), "int64", [1]),
        "a Python complex": (lambda c: c(2j), "complex64", 2j),
        "an empty list": (lambda c: c([]), "float32", []),
        "a NumPy array keeps its dtype": (lambda c: c(np.array([0.1])), "float64", [0.1]),
        "zeros": (lambda c: m(c).zeros(2), "float32", [0, 0]),
        "linspace": (lambda c: m(c).linspace(0, 1, 3), "float32", [0, 0.5, 1]),
        "int + 1.5": (lambda c: c([1], "int32") + 1.5, "float32", [2.5]),
        "int / int": (lambda c: c([1]) / c([2]), "float32", [0.5]),
        "i32 with f32": (lambda c: c([1], "int32") + c([1.0]), "float32", [2]),
        "i64 with f32": (lambda c: c([1]) * c([1.5]), "float32", [1.5]),
        "i16 with f16": (lambda c: c([1], "int16") + c([1], "float16"), "float16", [2]),
        "u8 with i8": (lambda c: c([200], "uint8") + c([100], "int8"), "int16", [300]),
        "int == float number": (lambda c: c([16777217]) == 16777216.0, "bool", [False]),
        "int == float array": (lambda c: c([16777217]) == c([16777216.0]), "bool", [False]),
        "rank never affects dtype": (lambda c: c([200], "uint8") + c(100), "int64", [300]),
        "a NumPy scalar": (lambda c: c([1.5]) * np.float64(2), "float32", [3]),
        "a NumPy scalar first": (lambda c: np.float64(2) - c([1.5]), "float32", [0.5]),
        "u8 + 300": (lambda c: c([1], "uint8") + 300, OverflowError),
        "storing -1 in u8": (lambda c: c([1], "uint8").set(0, -1), OverflowError),
        "creating -1 in u8": (lambda c: c([-1], "uint8"), OverflowError),
        "u8 < 300": (lambda c: c([200], "uint8") < 300, "bool", [True]),
        "u8 == -1": (lambda c: c([255], "uint8") == -1, "bool", [False]),
        "i64 < 2**70": (lambda c: c([2**63 - 1]) < 2**70, "bool", [True]),
        "where with -1 for u8": (lambda c: c([False]).where(c([1], "uint8"), -1), OverflowError),
        "f16 * 70000": (lambda c: c([0.001] * LONG, "float16") * 70000.0, "float16", [inf] * LONG),
        "f16 + 1j": (lambda c: c([1], "float16") + 1j, "complex64", [1 + 1j]),
        "exp of u8": (lambda c: c([12], "uint8").exp(), "float32", Near([162754.79])),
        "sqrt of i16": (lambda c: c([9], "int16").sqrt(), "float32", Near([3])),
        "u16 widens": (lambda c: c(np.array([65535], "uint16")), "int32", [65535]),
        "u32 widens": (lambda c: c(np.array([2**32 - 1], "uint32")), "int64", [2**32 - 1]),
        "u64 that fits": (lambda c: c(np.array([5], "uint64")), "int64", [5]),
        "u64 that does not": (lambda c: c(np.array([2**63], "uint64")), OverflowError),
        "u16 is no dtype": (lambda c: c([1], "uint16"), TypeError),
        "bool - bool": (lambda c: c([True]) - c([True]), TypeError),
        "-bool": (lambda c: -c([True]), TypeError),
        "abs of bool": (lambda c: abs(c([True])), TypeError),
        "bool ** bool": (lambda c: c([True]) ** c([True]), TypeError),
        "bool // bool": (lambda c: c([True]) // c([True]), TypeError),
        "bool @ bool": (lambda c: c([True]) @ c([True]), TypeError),
        "argmax of bool": (lambda c: c([False, True, True]).argmax(), "int64", 1),
        "sum of u8": (lambda c: c([200, 100], "uint8").sum(), "int64", 300),
        "prod of u8": (lambda c: c([200, 100], "uint8").prod(), "int64", 20000),
        "cumsum of u8": (lambda c: c([200, 100], "uint8").cumsum(), "int64", [200, 300]),
        "sum of bool": (lambda c: c([True, True]).sum(), "int64", 2),
        "mean of ints": (lambda c: c([1, 2]).mean(), "float32", 1.5),
        "std of ints": (lambda c: c([1, 2]).std(), "float32", Near(0.5)),
        "norm of ints": (lambda c: c([3, 4]).norm(), "float32", Near(5)),
        "inverse of ints": (lambda c: c([[4]]).inverse(), "float32", Near([[0.25]])),
        "any of u8": (lambda c: c([0, 2], "uint8").any(), "bool", True),
        "all of u8": (lambda c: c([0, 2], "uint8").all(), "bool", False),
        "f32 @ f64": (lambda c: c([2.0]) @ c([0.1], "float64"), "float64", 0.2),
        "complex <": (lambda c: c([1j]) < c([2j]), TypeError),
        "max of complex": (lambda c: c([1j]).max(), TypeError),
        "complex to real": (lambda c: c([1j]).to_type("float32"), TypeError),
        "counts": (lambda c: c([0.5, 0.5]).unique(return_counts=True)[1], "int64", [2]),
    }
)

test_arithmetic = table_test(
    {
        "-7 % 3": (lambda c: c([-7, 7]) % c([3, -3]), "int64", [2, -2]),
        "-7 // 3": (lambda c: c([-7, 7]) // c([3, -3]), "int64", [-3, -3]),
        "divmod": (lambda c: divmod(-7, c([3]))[1], "int64", [2]),
        "int // 0": (lambda c: c([1]) // 0, ZeroDivisionError),
        "int // an array with 0": (lambda c: c([1, 1]) // c([1, 0]), ZeroDivisionError),
        "int % an array with 0": (lambda c: 5 % c([1, 0], "int8"), ZeroDivisionError),
        "1.0 // 0.1": (lambda c: c([1] * LONG, "float64") // 0.1, "float64", [9] * LONG),
        "1.0 % 0.1": (lambda c: c([1] * LONG, "float64") % 0.1, "float64", [1.0 % 0.1] * LONG),
        "-4.0 % 2 is +0": (lambda c: (c([-4.0] * LONG) % 2).signbit().any(), "bool", False),
        "4.0 % -2 is -0": (lambda c: (c([4.0] * LONG) % -2).signbit().all(), "bool", True),
        "a large quotient": (lambda c: c([2.0**100] * LONG) % 3, "float32", [1] * LONG),
        "the least // -1 wraps": (lambda c: c([LEAST] * LONG) // -1, "int64", [LEAST] * LONG),
        "the least % -1": (lambda c: c([LEAST] * LONG) % c([-1]), "int64", [0] * LONG),
        "integers wrap": (lambda c: c([127], "int8") + 1, "int8", [-128]),
        "a shift past the width": (lambda c: c([1, 1], "int8") << c([8, 70]), "int64", [256, 0]),
        "a right shift past it": (lambda c: c([-5, 5], "int8") >> 9, "int8", [-1, 0]),
        "int ** negative array": (lambda c: c([2]) ** c([-1]), ValueError),
        "int ** negative number": (lambda c: c([2]) ** -1, ValueError),
        "round halves": (lambda c: c([0.5, 1.5, 2.5, -0.5]).round(), "float32", [0, 2, 2, 0]),
        "round to 2 decimals": (lambda c: c([0.125, 0.375]).round(2), "float32", [0.12, 0.38]),
        "round f16": (lambda c: c([1000], "float16").round(2), "float16", [1000]),
        "round ints": (lambda c: c([15, 25, -15, 26]).round(-1), "int64", [20, 20, -20, 30]),
        "sign of NaN": (lambda c: c([nan] * LONG).sign(), "float32", [nan] * LONG),
        "sign of complex": (lambda c: c([3 + 4j, 0]).sign(), "complex64", Near([0.6 + 0.8j, 0])),
        "complex 0 ** 0": (lambda c: c([0j]) ** c([0j]), "complex64", [1]),
        "clip promotes": (lambda c: c([1, 2, 5]).clip(1.5, 3.5), "float32", [1.5, 2, 3.5]),
        "clip beyond u8": (lambda c: c([0, 255], "uint8").clip(-1, 300), "uint8", [0, 255]),
        "log of 0 is silent": (lambda c: c([0.0, -1]).log(), "float32", [-inf, nan]),
        "complex / inf": (lambda c: c([1 + 2j, 8j]) / c([inf, 2]), "complex64", [0, 4j]),
        "float / 0 is silent": (lambda c: c([1.0, 0, -1]) / 0, "float32", [inf, nan, -inf]),
        "nextafter": (lambda c: c([1.0]).nextafter(2), "float32", [1 + 2**-23]),
        "nextafter f16": (lambda c: c([1], "float16").nextafter(0), "float16", [1 - 2**-11]),
        "arange(5, 0)": (lambda c: m(c).arange(5, 0), "int64", []),
        "arange down": (lambda c: m(c).arange(5, 0, -2, "int8"), "int8", [5, 3, 1]),
        "arange of floats": (lambda c: m(c).arange(0, 0.3, 0.1), "float32", [0, 0.1, 0.2]),
        "arange past 2**53": (lambda c: m(c).arange(2**60 + 1, 2**60 + 2), "int64", [2**60 + 1]),
        "arange past its dtype": (lambda c: m(c).arange(300, dtype="uint8"), OverflowError),
        "arange by 0": (lambda c: m(c).arange(0, 1, 0), ValueError),
        "int linspace": (lambda c: m(c).linspace(-3, 0, 5, dtype="int64"), TypeError),
        "shapes that do not broadcast": (lambda c: c([1, 2]) + c([1, 2, 3]), ValueError),
        "the truth of two": (lambda c: bool(c([1, 2])), ValueError),
        "the float of shape (1,)": (lambda c: float(c([1.0])), TypeError),
    }
)


def test_a_number_over_an_array_is_one_correctly_rounded_division(manager):
    values = np.random.default_rng(0).uniform(1, 9, 1000).astype("float32")
    np.testing.assert_array_equal((3 / manager.create(values)).to_numpy(), np.float32(3) / values)
    np.testing.assert_array_equal((manager.create(values) / 3).to_numpy(), values / np.float32(3))


@pytest.mark.parametrize("name", ["exp", "log", "sin", "tanh", "sqrt"])
def test_float32_functions_are_within_four_ulps(manager, name):
    values = np.random.default_rng(0).uniform(0.01, 3, 1000).astype("float32")
    exact = getattr(np, name)(values.astype("float64")).astype("float32")
    np.testing.assert_array_max_ulp(getattr(manager.create(values), name)().to_numpy(), exact, 4)


def test_every_pair_of_dtypes_promotes_as_in_numpy_but_a_float_wins(manager):
    for a, b in itertools.product(dtypes.ALL, repeat=2):
        floats = [dtype for dtype in (a, b) if dtype.kind in "fc"]
        expected = floats[0] if len(floats) == 1 else np.promote_types(a, b)
        product = (manager.ones(2, a) * manager.ones((), b)).to_numpy()
        np.testing.assert_array_equal(product, np.ones(2, expected), strict=True)
