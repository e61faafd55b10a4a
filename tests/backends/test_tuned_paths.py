"""The kernels that a backend chooses only for large, long or short-rowed operands."""

import itertools

import numpy as np
import pytest

from djlpy import GradientCollector
from djlpy.ops.attention import attend
from djlpy.ops.convolution import convolve
from djlpy.ops.normalization import STANDARDIZE, Scheme
from djlpy.ops.windows import Slide, Window
from djlpy.testing import (
    Sizes,
    all_samples,
    assert_close,
    check_sample,
    check_sample_gradient,
    dtypes_of,
)

SHAPES = [(9001,), (300, 10), (5003, 3), (3, 9001), (40, 300), (1100, 40), (6, 1, 1030, 5)]
SHAPES += [(2, 1100, 33), (20, 30, 40)]
TUNED = """
    where, relu, clip, clip below, sign, gelu, less, is_finite, to_type, nonzero, take, gather,
    scatter, scatter_add, put, index by arrays, assign by an array, searchsorted, sort, argsort,
    top_k, softmax, log_softmax, cumsum, argmax, tril, broadcast, outer, matmul mn by nk,
    matmul mn by n, matmul n by nk, pad, count_nonzero, stft, logaddexp, xlogy, silu, arange
"""
NAMES = {name.strip() for name in TUNED.split(",")}


def random(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real * 3).astype(dtype)


def layouts(manager, values):
    """The values in C order, with the first axis innermost, and with gaps."""
    yield manager.create(values)
    yield manager.create(np.moveaxis(values, 0, -1)).move_axis(-1, 0)
    yield manager.create(np.repeat(values, 2, -1))[..., ::2]


def every_axes(ndim):
    return [axes for n in range(1, ndim + 1) for axes in itertools.combinations(range(ndim), n)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_sums_over_any_axes_in_any_layout(manager, shape, dtype):
    values = random(shape, dtype) + 2
    wide = values.astype(np.result_type(dtype, "float64"))
    for axes in every_axes(len(shape)):
        total, variance = wide.sum(axes), wide.var(axes, keepdims=True)
        length = np.linalg.vector_norm(wide, axis=axes)
        for x in layouts(manager, values):
            assert_close(x.sum(axes), total)
            assert_close(x.norm(axis=axes), length)
            assert_close(x.var(axes, keepdims=True), variance)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_extremes_over_any_axes_in_any_layout(manager, shape):
    values = random(shape, "float32")
    values.flat[::997] = np.nan
    rare = values > 8
    for axes in every_axes(len(shape)):
        for x, mask in zip(layouts(manager, values), layouts(manager, rare), strict=True):
            np.testing.assert_array_equal(x.max(axes).to_numpy(), values.max(axes))
            np.testing.assert_array_equal(
                x.min(axes, True).to_numpy(), values.min(axes, None, True)
            )
            assert_close(mask.any(axes), rare.any(axes))
            assert_close((~mask).count_nonzero(axes), (~rare).sum(axes))
            assert_close((~mask).all(axes), ~rare.any(axes))


@pytest.mark.parametrize("shape", [(1_000_000,), (500_000, 2), (2, 500_000), (30_000, 40)], ids=str)
def test_long_sums_of_equal_terms_do_not_drift(manager, shape):
    x, axis = manager.full(shape, 0.1), int(np.argmax(shape))
    np.testing.assert_allclose(x.sum(axis).to_numpy(), shape[axis] * 0.1, rtol=2e-5)
    np.testing.assert_allclose(x.norm(axis=axis).to_numpy(), shape[axis] ** 0.5 * 0.1, rtol=2e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_long_sorts_are_stable_with_nan_last(manager, dtype):
    values = random((3, 900), dtype).round()
    if values.dtype.kind == "f":
        values[:, 5::31], values[:, 7::29], values[:, 9::53] = np.nan, -np.nan, -np.inf
    else:
        values[:, 5::31], values[:, 7::29] = np.iinfo(dtype).min, np.iinfo(dtype).max
    expected = np.argsort(values, stable=True)
    assert_close(manager.create(values).argsort(), expected)
    assert_close(manager.create(values.T).argsort(0), expected.T)


@pytest.mark.parametrize("special", [1, np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("shape", [(4, 200), (300, 12)], ids=str)
def test_top_k_is_the_start_of_the_stable_order(manager, special, largest, shape):
    values = random(shape, "float32").round()
    values[1, 3::50], values[2, 2:] = special, special
    ranks = np.nan_to_num(values, nan=2e9, posinf=1e9, neginf=-1e9)
    expected = np.argsort(-ranks if largest else ranks, stable=True)[:, :5]
    assert_close(manager.create(values).top_k(5, largest=largest)[1], expected)
    assert_close(manager.create(values.T).top_k(5, 0, largest=largest)[1], expected.T)


def test_a_large_where_moves_special_values_untouched(manager):
    values = np.resize(np.array([np.nan, np.inf, -0.0, 1.5, -np.inf], "float32"), 5000)
    mask = random((5000,), "float32") > 0
    for other in (0.0, -0.0, np.nan):
        found = manager.create(mask).where(manager.create(values), other).to_numpy()
        assert found.tobytes() == np.where(mask, values, np.float32(other)).tobytes()


def test_large_bounds_pass_nan_on(manager):
    values = np.resize(np.array([np.nan, np.inf, -2, 1.5, -np.inf], "float32"), 5000)
    x = manager.create(values)
    for bound in (1.0, np.nan):
        np.testing.assert_array_equal(x.maximum(bound).to_numpy(), np.maximum(values, bound))
        np.testing.assert_array_equal(x.minimum(bound).to_numpy(), np.minimum(values, bound))
    np.testing.assert_array_equal(x.relu().to_numpy(), np.maximum(values, 0))
    np.testing.assert_array_equal(x.sign().to_numpy(), np.sign(values))


@pytest.mark.parametrize("exponent", [-3, -2, 2, 3, 4, 2.5, np.inf])
def test_large_powers_of_negative_numbers(manager, exponent):
    values = np.resize(np.array([np.nan, -np.inf, -2, 1.5, -0.0, 0, -0.3], "float32"), 5000)
    with np.errstate(all="ignore"):
        expected = values.astype("float64") ** exponent
    np.testing.assert_allclose((manager.create(values) ** exponent).to_numpy(), expected, 1e-6)


@pytest.mark.parametrize("sizes", [(256, 784, 10), (10, 256, 784), (257, 784, 10), (300, 200, 90)])
def test_thin_products_in_any_layout(manager, sizes, monkeypatch):
    monkeypatch.setattr("djlpy_numpy.linalg.has_unpacked_kernel", lambda: True)
    a, b = random(sizes[:2], "float32"), random(sizes[1:], "float32", seed=1)
    for left, right in itertools.product(layouts(manager, a), layouts(manager, b)):
        assert_close(left @ right, a.astype("float64") @ b)


@pytest.mark.parametrize("name", sorted(NAMES))
def test_samples_at_sizes_that_take_the_tuned_paths(manager, name):
    (sample,) = [sample for sample in all_samples() if sample.name == name]
    for dtype in dtypes_of(sample):
        if dtype.name in ("bool", "int16", "float32", "complex64"):
            for sizes in (Sizes(2, 40, 300, 70), Sizes(2, 900, 10, 6)):
                check_sample(sample, manager, dtype, sizes)


@pytest.mark.parametrize("name", ["take", "stft", "prod", "cumprod", "scatter", "index by arrays"])
def test_gradients_at_sizes_that_take_the_tuned_paths(manager, name):
    (sample,) = [sample for sample in all_samples() if sample.name == name]
    for sizes in (Sizes(2, 37, 300, 70), Sizes(2, 90, 11, 6)):
        check_sample_gradient(sample, manager, sizes=sizes)


@pytest.mark.parametrize("shape", [(3, 20, 6), (3, 20, 5)], ids=str)
def test_the_gradient_of_a_large_take_adds_repeats(manager, shape):
    places = np.random.default_rng(0).integers(0, 20, 90)
    weights, expected = random((3, 90, shape[2]), "float32"), np.zeros(shape)
    np.add.at(expected, (slice(None), places), weights)
    x = manager.zeros(shape).set_requires_gradient()
    with GradientCollector() as collector:
        collector.backward(x.take(places, 1) * manager.create(weights))
    assert_close(x.gradient, expected)


def test_a_large_pad_fills_every_margin(manager):
    values = random((3, 50, 300), "float32")
    for widths in ([(1, 2), (0, 3), (4, 0)], [(0, 0), (2, 0), (0, 0)]):
        for x in layouts(manager, values):
            assert_close(x.pad(widths, 7), np.pad(values, widths, constant_values=7))


def test_a_large_where_of_doubles_with_long_runs_and_short(manager):
    values = random((200, 200), "float64")
    for mask in (np.tri(200, dtype=bool), values > 0):
        for x in layouts(manager, values):
            assert_close(manager.create(mask).where(x, 9), np.where(mask, values, 9))


def test_a_thin_product_of_doubles(manager):
    a, b = random((520, 600), "float64"), random((600, 3), "float64", seed=1)
    for x in layouts(manager, a):
        assert_close(x @ manager.create(b), a @ b)


def test_products_with_a_large_matrix_in_any_layout(manager):
    a, v = random((300, 300), "float32"), random((300,), "float32", seed=1)
    for x in layouts(manager, a):
        assert_close(x @ manager.create(v), a.astype("float64") @ v)
        assert_close(manager.create(v) @ x, v @ a.astype("float64"))


def test_a_convolution_by_filters_and_biases_in_any_layout(manager):
    x, weight = random((70, 14, 2, 3), "float32"), random((7, 2, 1, 3), "float32")
    bias, window = random((7,), "float32"), Window(Slide(1), Slide(3))
    expected = np.einsum("ngchw,gcw->ngh", x.reshape(70, 7, 2, 2, 3), weight[:, :, 0])
    for order in itertools.permutations(range(4)):
        filters = manager.create(weight.transpose(order).copy()).transpose(*np.argsort(order))
        for biases in layouts(manager, bias):
            found = convolve(manager.create(x), filters, biases, window, 7).to_numpy()
            np.testing.assert_allclose(found[..., 0], expected + bias[:, None], atol=1e-4)


def test_the_gradient_of_batch_normalisation_by_a_gamma_in_any_layout(manager):
    x, g = (manager.create(random((17, 20), "float64", seed)) for seed in (0, 1))
    x.set_requires_gradient(True)
    found = []
    for gamma in layouts(manager, random((20,), "float64")):
        with GradientCollector() as collector:
            collector.backward(STANDARDIZE.many(x, gamma, gamma, Scheme((0,), (0,), 0.1))[0] * g)
        found.append(x.gradient.to_numpy())
    np.testing.assert_allclose(found[1:], [found[0]] * 2, atol=1e-12)


@pytest.mark.parametrize("keys", [1, 15, 16, 17])
def test_nan_in_a_query_spoils_its_own_row(manager, keys):
    query, key = manager.ones((1, 1, 2, 4)), manager.ones((1, 1, keys, 4))
    query[0, 0, 0, 0] = np.nan
    assert np.isnan(attend(query, key, key).to_numpy()).sum(-1).tolist() == [[[4, 0]]]
