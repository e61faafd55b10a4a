"""The public surface: DJL's names, printing, and what bad arguments give."""

import inspect
import math

import numpy as np
import pytest

import djlpy
from djlpy import DjlpyError, NDArray, NDManager, errors

DJL_METHODS = """
    abs add argmax batch_dot broadcast concat cos count_nonzero cumsum div dot duplicate encode eq
    exp expand_dims get gt gte log log10 log_softmax matmul max maximum mean mul neg neq norm
    one_hot ones_like pow repeat reshape sequence_mask set sign sin softmax sort split sqrt square
    squeeze stack stop_gradient sub sum swap_axes tanh tile to_device to_type transpose addi subi
    muli divi acos acosh all all_close any argmin argsort asin asinh atan atan2 atanh boolean_mask
    cbrt ceil clip complex conj cosh cumprod diagonal diff erf erfinv fft fft2 flatten flip floor
    gammaln gather ifft ifft2 inverse irfft is_infinite is_nan log2 logical_and logical_not
    logical_or logical_xor lt lte median min minimum mod nonzero normalize pad percentile prod put
    real rfft rotate90 round scale_gradient scatter sinh stft take tan to_degrees to_radians top_k
    trace trunc unique where xlogy zeros_like
"""
DJL_CREATION = """
    arange create decode eye full hanning_window linspace ones random_integer random_multinomial
    random_normal random_permutation random_uniform sample_gamma sample_poisson truncated_normal
    zeros
"""


def public_methods(cls):
    members = inspect.getmembers(cls, inspect.isfunction)
    return {name: method for name, method in members if not name.startswith("_")}


@pytest.mark.parametrize("cls", [NDArray, NDManager])
def test_djls_methods_exist_and_all_are_documented(cls):
    methods, names = public_methods(cls), DJL_METHODS if cls is NDArray else DJL_CREATION
    assert set(names.split()) - set(methods) == set()
    assert [name for name, method in methods.items() if not method.__doc__] == []


def test_every_error_is_also_a_built_in_one():
    for error in vars(errors).values():
        if isinstance(error, type) and error is not DjlpyError:
            assert issubclass(error, DjlpyError)
            assert "builtins" in {base.__module__ for base in error.__mro__[:-3]}


def test_methods_that_no_sample_reaches(host):
    x = host.create([[1.0, 2], [3, 4]])
    assert x.boolean_mask([False, True], axis=1).tolist() == [[2], [4]]
    assert host.hanning_window(4).all_close(host.create([0, 0.5, 1, 0.5]))
    assert (x.equals(x + 0), x.equals(x[0]), x.all_close(x + 1e-3)) == (True, False, False)
    assert [row.tolist() for row in reversed(x)] == [[3, 4], [1, 2]]
    assert (3 in x, 5 in x, x == "text", x != "text") == (True, False, False, True)
    assert (f"{x.mean():.2f}", int(x[0, 1]), "abc"[x.argmin()]) == ("2.50", 2, "a")
    assert host.linspace(0.1, 0.7, 7, dtype="float64")[-1].item() == 0.7
    assert host.eye(2, 3, k=-1).tolist() == [[0, 0, 0], [1, 0, 0]]


def test_repr(host):
    x = host.create([[1.5, 2], [3, 4]]).set_requires_gradient()
    x.name = "w"
    assert repr(x).splitlines() == [
        "NDArray('w', (2, 2), float32, numpy on cpu, requires gradient)",
        "[[1.5, 2. ],",
        " [3. , 4. ]]",
    ]
    assert len(repr(host.zeros((1000, 1000)))) < 400


def test_an_error_names_the_op_and_its_operands(host):
    with pytest.raises(ValueError, match=r"matmul\(float32\[2, 3\], int64\[4\]\).* 3 and 4"):
        host.ones((2, 3)) @ host.arange(4)
    with pytest.raises(TypeError, match=r"not a numpy\.ndarray; convert it with manager\.create"):
        host.ones(2) + np.ones(2)
    with pytest.raises(TypeError, match="make an NDArray with a manager"):
        NDArray([1, 2])


BAD_ARGUMENTS = [None, "text", -7, 2.5, math.nan, 1j, 10**30, (9, 9, 9), [[1], [2, 3]], {}]


def calls_with_one_bad_argument(method, array):
    parameters = list(inspect.signature(method).parameters.values())[1:]
    positional = [p for p in parameters if p.kind is not p.KEYWORD_ONLY]
    needed = [p for p in positional if p.default is p.empty]
    arguments = [array if p.annotation == "NDArray" else 1 for p in needed]
    arguments += [p.default for p in positional[len(needed) :]]
    for place, parameter in enumerate(positional):
        for bad in BAD_ARGUMENTS:
            yield f"{parameter.name}={bad!r}", [*arguments[:place], bad, *arguments[place + 1 :]]


@pytest.mark.parametrize("cls", [NDArray, NDManager])
def test_a_bad_argument_gives_a_djlpy_error(manager, cls):
    escaped = []
    for name, method in public_methods(cls).items():
        x = manager.eye(2)
        if "NDManager" in method.__annotations__.get("manager", ""):
            continue
        for case, arguments in calls_with_one_bad_argument(method, x):
            try:
                method(x if cls is NDArray else manager, *arguments)
            except DjlpyError:
                pass
            except Exception as error:
                escaped.append(f"{name}({case}): {error!r}")
    assert not escaped, "\n".join(escaped)


def test_functions_take_any_iterable_of_arrays(host):
    rows = host.eye(2)
    assert djlpy.concat(row for row in rows).tolist() == [1, 0, 0, 1]
    assert djlpy.stack(rows.split(2), -1).tolist() == [[[1, 0], [0, 1]]]
    for arrays in ([], [1, rows], [rows, 1]):
        for join in (djlpy.concat, djlpy.stack):
            with pytest.raises(DjlpyError, match="needs"):
                join(arrays)


@pytest.mark.parametrize(
    "call", [lambda x: x.manager.full(2, x), lambda x: x.pad(1, x), lambda x: x.manager.arange(x)]
)
def test_an_array_in_place_of_a_number_names_item(host, call):
    with pytest.raises(DjlpyError, match=r"number, not an NDArray float32\[\]; item\(\)"):
        call(host.ones(()))
