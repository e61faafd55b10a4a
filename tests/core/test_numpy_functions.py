"""What NumPy's own functions make of an NDArray."""

import operator

import numpy as np
import pytest

import djlpy
from djlpy import GradientCollector, NDArray
from djlpy.errors import DTypeError
from djlpy.testing import assert_close

VALUES = np.array([[1, 2, 4], [0.5, 3, 9]], "float32")


@pytest.mark.parametrize(
    "call",
    [
        np.exp,
        np.arctan,
        np.mean,
        np.amax,
        lambda x: np.maximum(2, x),
        lambda x: np.matmul(x, x.T),
        lambda x: np.sum(x, 1, None, keepdims=True),
        lambda x: np.std(a=x, axis=0, ddof=1),
        lambda x: np.var(x, correction=1),
        lambda x: np.float32(3) - x,
        lambda x: np.float32(3) < x,
    ],
)
def test_ufuncs_and_reductions_stay_on_the_backend(manager, call):
    found = call(manager.create(VALUES))
    assert (type(found), found.manager) == (NDArray, manager)
    assert_close(found, np.asarray(call(VALUES)))


def test_they_have_gradients_and_compile(host):
    x = host.create(VALUES).set_requires_gradient()
    with GradientCollector() as collector:
        collector.backward(np.mean(np.exp(x)))
    assert_close(x.gradient, np.exp(VALUES) / 6)
    centred = djlpy.compile(lambda x: x - np.mean(x))
    for values in (VALUES, VALUES * 2):
        assert_close(centred(host.create(values)), values - values.mean())


@pytest.mark.parametrize("mix", [np.add, operator.add, operator.iadd, operator.eq, operator.matmul])
def test_a_numpy_operand_is_refused_on_either_side(host, mix):
    for pair in [(np.ones(2), host.ones(2)), (host.ones(2), np.ones(2))]:
        with pytest.raises(DTypeError, match=r"manager\.create"):
            mix(*pair)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (np.spacing, "spacing"),
        (np.add.reduce, r"add\.reduce"),
        (lambda x: np.exp(x, out=x), "exp with out"),
        (lambda x: np.sum(x, initial=1), "sum with initial"),
    ],
)
def test_what_has_no_op_names_the_conversion(host, call, named):
    with pytest.raises(DTypeError, match=named + r" takes no NDArray.*to_numpy\(\)"):
        call(host.ones(2))


def test_other_functions_read_a_copy(manager):
    x = manager.create(VALUES)
    assert np.allclose(x, VALUES)
    assert np.vstack([x, VALUES]).tolist() == VALUES.tolist() * 2
