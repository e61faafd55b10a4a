"""The namespace against NumPy's own, and what it adds: managers, backends and gradients."""

import math
import pickle
import threading

import numpy as np
import pytest

import djlpy.array_api as xp
from djlpy.errors import (
    DTypeError,
    InvalidArgumentError,
    LinAlgError,
    ShapeError,
)
from djlpy.testing import check_gradient

_random = np.random.default_rng(0)
A, B = _random.normal(size=(2, 2, 3, 3))
Z = A + 1j * B
WIDE = _random.normal(size=(2, 3, 5))
V = _random.normal(size=37)
WHOLE = _random.integers(-4, 5, (5, 8)).astype("int8")


def _eigen_sizes(xp, a):
    values, vectors = xp.linalg.eig(a)
    return xp.sum(xp.abs(vectors) * xp.abs(values)[..., None, :], axis=-1)


# Each call reads the same with NumPy as the namespace.
SMOOTH = {
    "asarray of arrays": (lambda xp, v: xp.asarray([[v[0], v[1]], [v[3], v[2]]]), V[:4]),
    "arrays among numbers": (lambda xp, v: xp.asarray([[0.1, v[1]], [v[0], 3]]), V[:2]),
    "meshgrid": (lambda xp, v: xp.meshgrid(v[:2], v[2:5], v[5:]), V[:9]),
    "meshgrid ij": (lambda xp, v: xp.meshgrid(v[:2], v[2:], indexing="ij"), V[:5]),
    "number first": (lambda xp, a: (xp.atan2(2, a), xp.pow(2, a), xp.subtract(1, a)), A),
    "complex expm1": (lambda xp, z: (xp.expm1(z), xp.log1p(z), xp.reciprocal(z)), Z),
    "broadcast_arrays": (lambda xp, a: xp.broadcast_arrays(a[:, :1], a[0, :, :1]), A),
    "flat concat": (lambda xp, a: xp.concat([a, a[0]], axis=None), A),
    "unstack": (lambda xp, a: xp.unstack(a, axis=-1), WIDE),
    "cumulative_sum": (lambda xp, a: xp.cumulative_sum(a, axis=-1, include_initial=True), WIDE),
    "cumulative_prod": (lambda xp, v: xp.cumulative_prod(v, include_initial=True), V[:5]),
    "var": (lambda xp, a: xp.var(a, axis=(0, 2), correction=1, keepdims=True), WIDE),
    "diff": (lambda xp, a: xp.diff(a, axis=1, n=2, prepend=a[:, 1:], append=a[:, :1]), WIDE),
    "vecdot": (lambda xp, z: xp.vecdot(z, z[0] + 1j, axis=-2), Z),
    "vecdot with a vector": (lambda xp, z: (xp.vecdot(z, z[0, 0]), xp.vecdot(z[0, 0], z)), Z),
    "cross": (lambda xp, a: xp.linalg.cross(a, a[0] ** 2, axis=-2), WIDE),
    "trace": (lambda xp, a: xp.linalg.trace(a, offset=1), WIDE),
    "cholesky": (lambda xp, z: xp.linalg.cholesky(z @ xp.conj(z).mT, upper=True), Z),
    "eig": (_eigen_sizes, A),
    "complex eig": (_eigen_sizes, Z),
    "pinv": (lambda xp, a: xp.linalg.pinv(a, rtol=xp.zeros_like(a[:, 0, 0])), WIDE),
    "matrix_power": (lambda xp, a: [xp.linalg.matrix_power(a, n) for n in (-2, 1, 6)], A),
    "hfft": (lambda xp, z: (xp.fft.hfft(z, n=5), xp.fft.hfft(z, axis=1, norm="forward")), Z),
    "ihfft": (lambda xp, a: (xp.fft.ihfft(a), xp.fft.ihfft(a, n=4, norm="ortho")), WIDE),
    "shifts": (lambda xp, a: (xp.fft.fftshift(a), xp.fft.ifftshift(a, axes=-1)), WIDE),
    **{
        f"matrix_norm {order}": (
            lambda xp, a, order=order: xp.linalg.matrix_norm(a, ord=order, keepdims=True),
            WIDE,
        )
        for order in ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
    },
}
OTHER = {
    "sum in a dtype": (lambda xp, n: xp.sum(n * 20, axis=0, dtype=xp.int8), WHOLE),
    "isin": (lambda xp, n: (xp.isin(n, n[0, :3]), xp.isin(n, n[:0], invert=True)), WHOLE),
    "isin of numbers": (lambda xp, n: (xp.isin(n, 2), xp.isin(300, n)), WHOLE),
    "isin with NaN": (lambda xp, v: xp.isin(v, v[1:3]), np.array([1, np.nan, 2, 3, 2])),
    "complex isin": (lambda xp, z: xp.isin(z, z[0, 1]), Z),
    "unique_all": (lambda xp, n: xp.unique_all(n), WHOLE),
    "sorter": (lambda xp, v: xp.searchsorted(v, v[:9], side="right", sorter=xp.argsort(v)), V),
    "logic": (lambda xp, n: (xp.logical_xor(True, n > 0), xp.less(-200, n)), WHOLE),
    "matrix_rank": (lambda xp, a: xp.linalg.matrix_rank(a.mT @ a), WIDE),
    "rank with rtol": (lambda xp, a: xp.linalg.matrix_rank(a, rtol=xp.abs(a[:, 0, 0])), WIDE),
    "arrays in a dtype": (lambda xp, n: xp.asarray([n[0, 0], 0.1], dtype=xp.float64), WHOLE),
    "upper triangle": (lambda xp, z: xp.linalg.cholesky(xp.triu(z @ xp.conj(z).mT), upper=True), Z),
    "power 0": (lambda xp, a: xp.linalg.matrix_power(a, 0), A),
}


def _listed(result):
    return list(result) if isinstance(result, list | tuple) else [result]


@pytest.mark.parametrize(("call", "values"), (SMOOTH | OTHER).values(), ids=SMOOTH | OTHER)
def test_values_are_numpys(manager, call, values):
    results = _listed(call(xp, manager.create(values)))
    for found, expected in zip(results, _listed(call(np, values)), strict=True):
        assert found.manager is manager
        np.testing.assert_allclose(found.to_numpy(), expected, 1e-9, 1e-12, strict=True)


@pytest.mark.parametrize(("call", "values"), SMOOTH.values(), ids=SMOOTH)
def test_gradients_flow(manager, call, values):
    check_gradient(lambda x: call(xp, x), [values], manager)


@pytest.mark.parametrize("n", [1, 5, 6])
def test_frequencies(manager, n):
    for name in ("fftfreq", "rfftfreq"):
        found = getattr(xp.fft, name)(n, d=0.3, dtype=xp.float64, device=manager.device)
        np.testing.assert_allclose(found.to_numpy(), getattr(np.fft, name)(n, 0.3), strict=True)


def test_complex_linspace():
    np.testing.assert_allclose(xp.linspace(1j, 2, 3).to_numpy(), [1j, 1 + 0.5j, 2])


def test_eigenvalues_are_complex_and_sorted(manager):
    assert xp.linalg.eigvals(manager.create([[3.0, 1], [0, -2]])).tolist() == [-2 + 0j, 3 + 0j]
    turn = manager.create([[0.0, -1], [1, 0]])
    values, vectors = xp.linalg.eig(turn)
    assert (values.dtype, values.tolist()) == (xp.complex64, [-1j, 1j])
    assert (turn @ vectors).all_close(vectors * values)


def test_complex_infinities(manager):
    z = manager.create([complex(-math.inf, math.nan), complex(1, math.inf)])
    assert xp.expm1(z)[0].item() == -1
    assert xp.log1p(z)[1].item() == complex(math.inf, np.float32(math.pi / 2))


def test_clip_keeps_the_dtype_unless_that_would_round_a_bound(manager):
    x = manager.create([1, 5], "int8")
    assert xp.clip(x, max=manager.create(3)).dtype == xp.int8
    assert xp.clip(x, min=manager.create(300)).tolist() == [127, 127]
    assert xp.clip(x, 1.5).tolist() == [1.5, 5]


def test_dtype_questions():
    assert xp.result_type(xp.int8, xp.ones(1, dtype=xp.uint8), 3) == xp.int16
    assert xp.result_type(1j, xp.float64) == xp.complex128
    assert (xp.can_cast(xp.int8, xp.int16), xp.can_cast(xp.float64, xp.float32)) == (True, False)
    assert not xp.can_cast(xp.int64, xp.float16)
    assert xp.isdtype(xp.uint8, ("bool", "integral"))
    assert not xp.isdtype(xp.bool, ("numeric", xp.int8))
    assert xp.finfo(xp.complex64)[:2] == (32, 2.0**-23)
    assert xp.iinfo(xp.int8)[:3] == (8, 127, -128)
    assert list(xp.__array_namespace_info__().dtypes(kind="unsigned integer")) == ["uint8"]


def test_an_array_names_the_namespace(manager):
    x = manager.ones(1)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2024.12") is xp
    with pytest.raises(InvalidArgumentError, match=r"2025\.12"):
        x.__array_namespace__(api_version="1999.12")


def test_functions_pickle_by_name():
    assert pickle.loads(pickle.dumps([xp.isnan, xp.add])) == [xp.isnan, xp.add]


def test_an_arrays_device_selects_its_backend(manager):
    x = manager.ones(2)
    for made in (xp.eye(2, device=x.device), xp.asarray(xp.ones(2), device=x.device)):
        assert made.manager is xp.default_manager(x.device)
        assert (made + x).backend == manager.backend
    assert xp.zeros_like(x).manager is xp.ones_like(x, device=str(x.device)).manager is manager


def test_the_environment_chooses_the_default_backend(manager, monkeypatch):
    monkeypatch.setenv("DJLPY_BACKEND", manager.backend)
    monkeypatch.setenv("DJLPY_DEVICE", str(manager.device))
    assert (xp.arange(3) + manager.arange(3)).tolist() == [0, 2, 4]
    assert manager.device in xp.__array_namespace_info__().devices()


def test_use_manager_holds_for_one_block_of_one_thread(manager):
    elsewhere = []
    with manager.new_sub_manager() as sub, xp.use_manager(sub):
        x = xp.zeros(2)
        assert xp.ones(2, device=x.device).manager is sub
        thread = threading.Thread(target=lambda: elsewhere.append(xp.zeros(2)))
        thread.start()
        thread.join()
    assert x.is_closed
    assert elsewhere[0].manager is xp.default_manager()


def test_closing_the_default_manager_frees_its_arrays_and_starts_another():
    x = xp.ones(2)
    xp.default_manager().close()
    assert x.is_closed
    assert xp.ones(2).tolist() == [1, 1]


def test_asarray_copies_what_is_outside_and_keeps_what_is_inside():
    source = np.zeros(3)
    x, shared, taken = xp.asarray(source), xp.asarray(source, copy=False), xp.from_dlpack(source)
    source[0] = 1
    assert [float(array[0]) for array in (x, shared, taken)] == [0, 1, 0]
    assert xp.asarray(x) is xp.astype(x, x.dtype, copy=False) is x
    xp.asarray(x, copy=True)[0] = 5
    xp.astype(x, x.dtype)[0] = 5
    assert x.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: xp.exp(np.ones(2)), DTypeError, "needs an NDArray, not a numpy.ndarray"),
        (lambda x: xp.pow(np.ones(3), x), DTypeError, "needs an NDArray, not a numpy.ndarray"),
        (lambda x: xp.add(1, 2), DTypeError, "needs an NDArray"),
        (lambda x: xp.sum([1, 2]), DTypeError, "needs an NDArray"),
        (lambda x: xp.asarray(x, dtype=xp.int8, copy=False), InvalidArgumentError, "copy=False"),
        (lambda x: xp.cumulative_sum(x), InvalidArgumentError, "needs an axis"),
        (lambda x: xp.vecdot(x, x[:, :1]), ShapeError, "axis -1 differs"),
        (lambda x: xp.linalg.cross(x.T, x.T), ShapeError, "length 3"),
        (lambda x: xp.linalg.matrix_power(x, 1), LinAlgError, "square"),
        (lambda x: xp.linalg.eig(x[:, :2] / 0), LinAlgError, "NaN or infinite"),
        (lambda x: xp.linalg.matrix_norm(x, ord=3), InvalidArgumentError, "ord must be"),
        (lambda x: xp.isdtype(x.dtype, "float"), InvalidArgumentError, "real floating"),
        (lambda x: xp.linalg.outer(x, x[0]), ShapeError, "two vectors"),
        (lambda x: xp.fft.fftfreq(0), InvalidArgumentError, "at least 1"),
        (lambda x: xp.fft.rfftfreq(4, dtype=xp.int8), DTypeError, "floating-point"),
        (lambda x: xp.use_manager("torch").__enter__(), InvalidArgumentError, "NDManager"),
        (lambda x: xp.iinfo(x), DTypeError, "float32"),
    ],
)
def test_bad_calls_name_the_cause(call, error, message):
    with pytest.raises(error, match=message):
        call(xp.ones((2, 3)))
