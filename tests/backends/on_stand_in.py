"""Tests that test_cupy.py runs in a process whose CuPy is the stand-in."""

import ctypes
import gc
import types

import cupy
import numpy as np
import pytest

import djlpy
from djlpy.errors import IndexingError, LinAlgError, OutOfMemoryError
from djlpy.ops.dropout import dropout
from djlpy.testing import SMALL, Sizes, all_samples, assert_close, check_sample, dtypes_of
from djlpy_cupy import blas

DTYPES = {"S": "float32", "D": "float64", "C": "complex64", "Z": "complex128"}


def test_every_sample(manager):
    for sample in all_samples():
        for dtype in dtypes_of(sample):
            if dtype.name in ("bool", "int8", "int64", "float16", "float32", "complex128"):
                check_sample(sample, manager, dtype, SMALL)


@pytest.mark.parametrize("name", ["fft", "irfft", "sort", "cumsum"])
def test_empty_batches(manager, name):
    (sample,) = [sample for sample in all_samples() if sample.name == name]
    check_sample(sample, manager, "float32", Sizes(2, 0, 5, 4))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floor_division_and_remainder_are_numpys_to_the_bit(manager, dtype):
    values = np.array([0, -0.0, 1, -1, 0.1, -4, 2, 7.5, 1000, np.inf, -np.inf, np.nan], dtype)
    a, b = (x.ravel() for x in np.meshgrid(values, values))
    x, y = manager.create(a), manager.create(b)
    with np.errstate(all="ignore"):
        for found, expected in [(x // y, a // b), (x % y, a % b)]:
            np.testing.assert_array_equal(found.to_numpy(), expected, strict=True)
            numbers = ~np.isnan(expected)
            assert (np.signbit(found.to_numpy()) == np.signbit(expected))[numbers].all()


def test_nan_and_zero_keep_their_meaning(manager):
    x = manager.create([1, np.nan, 5, np.nan])
    assert (x.argmax().item(), x.argmin().item()) == (1, 1)
    np.testing.assert_array_equal(x.sign().to_numpy(), [1, np.nan, 1, np.nan])
    assert manager.create([0j]).sign().item() == 0
    assert manager.create(-0.0).signbit().item()


def test_failures_raise(manager):
    singular = manager.create([[1.0, 2], [2, 4]])
    for call in (singular.inverse, (-singular).cholesky, lambda: singular.solve(singular)):
        with pytest.raises(LinAlgError):
            call()
    with pytest.raises(IndexingError):
        singular[manager.create([2])]
    translate = manager._backend.translate
    assert translate(RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")) is OutOfMemoryError


def test_free_memory_counts_the_pool(manager):
    assert manager._backend.free_memory() == (8 << 30) + (1 << 20)


def column_major(address, dtype, rows, columns, leading):
    size = (leading * (columns - 1) + rows) * dtype.itemsize
    memory = (ctypes.c_char * size).from_address(address)
    return np.ndarray((rows, columns), dtype, memory, 0, (dtype.itemsize, leading * dtype.itemsize))


def gemm(dtype, *arguments):
    """cublas<t>gemmStridedBatched, as its manual defines it."""
    _, turn_a, turn_b, m, n, k, alpha, *operands, beta, c, ldc, stride_c, count = (
        argument.value for argument in arguments
    )
    assert [column_major(scale, dtype, 1, 1, 1).item() for scale in (alpha, beta)] == [1, 0]

    def matrix(place, turned, rows, columns, address, leading, stride):
        shape = (columns, rows) if turned else (rows, columns)
        assert leading >= shape[0]
        stored = column_major(address + place * stride * dtype.itemsize, dtype, *shape, leading)
        return stored.T if turned else stored

    for place in range(count):
        a, b = (
            matrix(place, turn_a, m, k, *operands[:3]),
            matrix(place, turn_b, k, n, *operands[3:]),
        )
        matrix(place, False, m, n, c, ldc, stride_c)[...] = a @ b


@pytest.fixture
def graphs(monkeypatch):
    library = types.SimpleNamespace()
    for name in ("Create", "SetStream", "SetWorkspace"):
        setattr(library, f"cublas{name}_v2", lambda *args: 0)
    for letter, dtype in DTYPES.items():
        name = f"cublas{letter}gemmStridedBatched"
        setattr(library, name, lambda *args, dtype=dtype: gemm(np.dtype(dtype), *args))
    monkeypatch.setattr(blas, "_library", lambda: library)
    monkeypatch.setenv("DJLPY_CUDA_GRAPHS", "1")


@pytest.mark.usefixtures("graphs")
@pytest.mark.parametrize("dtype", ["float16", *DTYPES.values()])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((3, 5), (5, 4)),
        ((3, 1), (1, 4)),
        ((5,), (5, 4)),
        ((3, 5), (5,)),
        ((5,), (5,)),
        ((2, 3, 5), (2, 5, 4)),
        ((3, 5), (2, 5, 4)),
        ((2, 3, 5), (5,)),
        ((2, 1, 3, 5), (6, 5, 4)),
    ],
)
def test_captured_products_give_cublas_the_right_layout(manager, dtype, left, right):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape).astype(dtype) for shape in (left, right))

    def forms(values):
        turned = manager.create(values.mT).mT if values.ndim > 1 else manager.create(values)
        return manager.create(values), turned, manager.create(values.repeat(2, -1))[..., ::2]

    for x in forms(a):
        for y in forms(b):
            _, product = manager._backend.capture(lambda x=x, y=y: x @ y)
            assert product._raw.shape == product.shape
            assert_close(product, a.astype(np.result_type(dtype, "float64")) @ b)


@pytest.mark.usefixtures("graphs")
def test_a_long_concat_is_captured_without_an_upload(manager):
    parts = [manager.full(2, number) for number in range(70)]
    launch, joined = manager._backend.capture(lambda: parts[0].concat(parts[1:]))
    launch()
    assert joined.tolist() == np.arange(70).repeat(2).tolist()


@pytest.mark.usefixtures("graphs")
def test_a_failed_capture_warns_and_leaves_the_backend_usable(manager):
    x = manager.ones((2, 2))
    with pytest.warns(RuntimeWarning, match="without a CUDA graph"):
        assert manager._backend.capture(x.to_numpy) is None
    assert (x @ x).sum().item() == 8


@pytest.mark.usefixtures("graphs")
def test_no_old_graph_is_collected_during_a_capture(manager):
    _, collecting = manager._backend.capture(gc.isenabled)
    assert (collecting, gc.isenabled()) == (False, True)


@pytest.mark.parametrize("looped", [False, True])
def test_compiled_dropout_draws_eagers_masks_anew(manager, looped):
    rows = manager.ones((5, 400))

    def twice(x):
        return djlpy.stack([dropout(x, 0.5), dropout(x, 0.5)])

    eager = djlpy.stack([twice(x) for x in rows])
    manager.seed(0)
    compiled = djlpy.compile(twice)
    masks = compiled.each(rows) if looped else djlpy.stack([compiled(x) for x in rows])
    assert compiled.traces == 1
    assert "survivors" in manager._backend.kernels
    assert len(np.unique(masks.to_numpy().reshape(10, 400), axis=0)) == 10
    assert masks.tolist() == eager.tolist()
    assert masks.mean().item() == pytest.approx(1, abs=0.06)


def test_an_export_runs_on_the_arrays_device(manager, monkeypatch):
    x = manager.ones(3)
    monkeypatch.setattr(type(x._raw), "__dlpack__", lambda *_, **__: cupy.cuda.state.device)
    assert (x.__dlpack__(), cupy.cuda.state.device) == (1, 0)


def test_graphs_and_fusion_are_off_unless_asked_for(manager, monkeypatch):
    backend, spec = manager._backend, manager.ones(3)._spec
    chain = ([("add", (0, 0)), ("exp", (1,))], [spec], spec)
    assert (backend.capture(list), backend.fuse(*chain)) == (None, None)
    assert not backend.can_capture("add")
    monkeypatch.setenv("DJLPY_CUDA_GRAPHS", "1")
    assert backend.fuse(*chain)
    assert backend.fuse([("digamma", (0,))], [spec], spec) is None
    assert [backend.can_capture(name) for name in ("add", "cholesky")] == [True, False]
