"""The kernels that Torch uses on CUDA, run on CPU tensors. This is no evidence about a GPU."""

import numpy as np
import pytest

from djlpy.device import Device
from djlpy.errors import LinAlgError, OutOfMemoryError
from djlpy.ndarray.manager import new_manager
from djlpy.testing import SMALL, all_samples, assert_close, check_sample, dtypes_of

torch = pytest.importorskip("torch")
cuda = pytest.importorskip("djlpy_torch.cuda")


@pytest.fixture(scope="module")
def pretend():
    backend = cuda.TorchCudaBackend(Device("gpu"))
    # A GPU's arrays reach NumPy as copies.
    backend.to_numpy = lambda raw: raw.numpy(force=True).copy()
    backend.from_numpy = lambda array: torch.from_numpy(array.copy())
    return new_manager(backend)


def test_every_sample(pretend):
    for sample in all_samples():
        for dtype in dtypes_of(sample):
            if dtype.name in ("bool", "int8", "float32", "complex128"):
                check_sample(sample, pretend, dtype, SMALL)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32", "int64"])
def test_integer_products_wrap_as_numpys(pretend, dtype, monkeypatch):
    monkeypatch.setattr(cuda, "_LONGEST_EXACT", 16)
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    a, b = (rng.integers(limits.min, limits.max, shape, dtype) for shape in [(2, 3, 40), (40, 5)])
    np.testing.assert_array_equal((pretend.create(a) @ pretend.create(b)).to_numpy(), a @ b)


def test_a_failed_factorisation_in_a_batch_raises(pretend):
    a = pretend.create([[[2.0, 0], [0, 2]], [[1, 2], [2, 4]]])
    for call in (a.inverse, a.cholesky, a.inverse_positive_definite, lambda: a.solve(a)):
        with pytest.raises(LinAlgError):
            call()


def test_a_scattered_sum_gets_the_usual_strides_on_an_axis_of_size_1(pretend, monkeypatch):
    seen, operator = [], torch.ops.aten.index_put_
    put = operator.default
    monkeypatch.setattr(operator, "default", lambda x, *rest: (seen.append(x), put(x, *rest)))
    x = pretend.zeros((1, 3, 5)).swap_axes(0, 1)
    x._add_at((slice(None), slice(None), pretend.create([[4], [4]])), pretend.ones(()))
    assert seen[0].stride() == (5, 5, 1)
    assert x.tolist() == [[[0, 0, 0, 0, 2]]] * 3


def test_the_angle_of_float16_is_taken_in_float32(pretend, monkeypatch):
    seen, angle = [], torch.Tensor.angle
    monkeypatch.setattr(torch.Tensor, "angle", lambda x: seen.append(x.dtype) or angle(x))
    values = np.array([2, -2, 0, -0.0], "float16")
    np.testing.assert_array_equal(pretend.create(values).angle(), np.angle(values), strict=True)
    assert seen == [torch.float32]


def test_mid_sized_float32_eigenproblems_come_back_as_float32(pretend):
    x = np.random.default_rng(0).standard_normal((2, 40, 40), "float32")
    a = pretend.create(x + x.mT)
    values, vectors = a.eigh()
    assert {found._raw.dtype for found in (values, vectors, a.eigvalsh())} == {torch.float32}
    assert_close(a.eigvalsh(), np.linalg.eigvalsh(x + x.mT))
    assert_close((vectors * values.expand_dims(-2)) @ vectors.mT, x + x.mT)


def test_a_library_that_finds_no_memory_gives_our_error(pretend):
    error = RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`")
    assert pretend._backend.translate(error) is OutOfMemoryError


def test_tf32_is_off_inside_a_kernel_and_restored_after(pretend):
    settings = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)
    before = [setting.fp32_precision for setting in settings]
    assert before[0] == "tf32", "Torch's default has changed"
    look = pretend._backend.within(cuda.without_tf32, lambda: [s.fp32_precision for s in settings])
    assert "tf32" not in look()
    assert [setting.fp32_precision for setting in settings] == before
    for name in ("matmul", "linear", "convolve", "filter_gradients", "solve_triangular"):
        assert cuda._may_use_tf32(name)
        assert name in pretend._backend.kernels


def test_torch_accepts_a_chain_of_up_to_eight_operands(pretend, monkeypatch):
    monkeypatch.setenv("DJLPY_CUDA_GRAPHS", "1")
    spec, steps = pretend.ones(3)._spec, [("maximum", (0, 1)), ("relu_gradient", (2, 1))]
    assert pretend._backend.fuse(steps, [spec] * 2, spec).kernel_name.startswith("chain_")
    assert pretend._backend.fuse(steps, [spec] * 9, spec) is None
