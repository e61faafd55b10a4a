"""Torch on a CUDA device: what differs from the CPU."""

import itertools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray as HostArray
from torch import Tensor

from djlpy.backend import Kernel, Kernels, Specialized, Step
from djlpy.backend.cuda import CudaBackend, choose_irfftn
from djlpy.backend.protocol import T, bound
from djlpy.device import Device
from djlpy.dtypes import DType, float16, float32, float64, promote
from djlpy.ops.spec import Spec
from djlpy_numpy.sums import BLOCK
from djlpy_torch import elementwise, graph, layers, linalg
from djlpy_torch.backend import TorchBackend
from djlpy_torch.shapes import torch_dtype

_MAY_USE_TF32 = ("conv", "det", "filter", "inverse", "linear", "matmul", "solve")
"""Parts of the names of the ops that reach cuBLAS or cuDNN."""
_LIMB_BITS = 16
_LONGEST_EXACT = 1 << (53 - 2 * _LIMB_BITS)
"""So many products of two limbs add up in float64 without rounding."""
_SMALL_JACOBI = 32
"""Up to this size cuSOLVER's Jacobi methods take a whole batch at once, and lose little."""
_LARGEST_JACOBI_EIGH = 512

_precision_lock = threading.RLock()


class TorchCudaBackend(TorchBackend, CudaBackend):
    """Torch's kernels on one GPU."""

    ordered_scatter = False

    def __init__(self, device: Device) -> None:
        super().__init__(device, KERNELS)
        self.torch_device = torch.device("cuda", device.number)
        self.kernels = {
            name: self.within(without_tf32, kernel) if _may_use_tf32(name) else kernel
            for name, kernel in self.kernels.items()
        }

    def as_current(self) -> Any:
        return torch.cuda.device(self.torch_device)

    def from_numpy(self, array: HostArray[Any]) -> Any:
        host = super().from_numpy(array)
        # CUDA has read pageable memory when the call returns, so only pinned memory must wait.
        return host.to(self.torch_device, non_blocking=not host.is_pinned())

    def from_dlpack(self, source: Any) -> tuple[Any, DType]:
        with self.as_current():
            return super().from_dlpack(source)

    def synchronize(self) -> None:
        torch.cuda.synchronize(self.torch_device)

    def free_memory(self) -> int | None:
        gpu = self.torch_device
        cached = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
        return torch.cuda.mem_get_info(gpu)[0] + cached

    def record(self, run: Callable[[], T]) -> tuple[Callable[[], None], T]:
        return graph.record(self.torch_device, run)

    def compile_chain(self, steps: Sequence[Step], count: int) -> Kernel | None:
        return graph.compile_chain(steps, count)


def _may_use_tf32(name: str) -> bool:
    return any(part in name for part in _MAY_USE_TF32)


@contextmanager
def without_tf32() -> Iterator[None]:
    """Keep float32 whole. The settings are the process's, so they are put back for its own code."""
    backends: Any = torch.backends
    with _precision_lock:
        settings = (backends.cuda.matmul, backends.cudnn.conv)
        coarse = [setting for setting in settings if setting.fp32_precision == "tf32"]
        for setting in coarse:
            setting.fp32_precision = "ieee"
        try:
            yield
        finally:
            for setting in coarse:
                setting.fp32_precision = "tf32"


def _limbs(x: Tensor) -> list[Tensor]:
    """The digits of the two's complement, in float64."""
    shifts = range(0, 8 * x.element_size(), _LIMB_BITS)
    return [((x.long() >> shift) & ((1 << _LIMB_BITS) - 1)).double() for shift in shifts]


def _integer_matmul(a: Tensor, b: Tensor) -> Tensor:
    """CUDA has no integer product, but digit by digit float64 is exact, and wraps as NumPy does."""
    total: Any = 0
    inner = -2 if b.ndim > 1 else -1
    parts = torch.split(a, _LONGEST_EXACT, -1), torch.split(b, _LONGEST_EXACT, inner)
    for left, right in zip(*parts, strict=True):
        for (i, p), (j, q) in itertools.product(enumerate(_limbs(left)), enumerate(_limbs(right))):
            if (shift := (i + j) * _LIMB_BITS) < 8 * a.element_size():
                total = total + ((p @ q).long() << shift)
    return torch.as_tensor(total).to(a.dtype)


def _matmul(a: Spec, b: Spec) -> Kernel:
    return _integer_matmul if a.dtype.kind in "ui" else linalg.choose_matmul(a, b)


def _nan_on_failure(function: Callable[..., Any]) -> Kernel:
    """Raising would wait for the GPU. The core refuses a result that is not finite instead."""

    def factor(*args: Tensor) -> Tensor:
        result, info = function(*args)
        return torch.where(info[..., None, None] == 0, result, math.nan)

    return factor


def _cumsum(x: Spec, axis: int) -> Kernel:
    if x.dtype.kind not in "fc" or x.shape[axis] <= BLOCK:
        return lambda x: x.cumsum(axis)
    # Unlike the CPU's, this kernel accumulates in the dtype that it is given.
    wide = torch_dtype(promote(x.dtype, float64))
    return lambda x: x.cumsum(axis, dtype=wide).to(x.dtype)


def _sortable(x: Tensor) -> Tensor:
    # A radix sort puts a NaN whose sign bit is set first.
    return x.nan_to_num(math.nan, math.inf, -math.inf) if x.is_floating_point() else x


def _angle(x: Spec) -> Kernel | None:
    # CUDA has no angle of float16.
    angle: Any = bound(elementwise.KERNELS["angle"], (x,))
    return (lambda x: angle(x.float()).half()) if x.dtype == float16 else angle


def _standardize_gradients(g: Spec, x: Spec, gamma: Spec, *rest: Any) -> Kernel | None:
    # Over several axes and many rows, CUDA's layer norm writes past the gradient of gamma.
    own = layers.KERNELS["standardize_gradients"]
    return bound(own, (g, x, gamma, *rest)) if gamma.ndim < 2 else None


def _driver(a: Tensor) -> str | None:
    """The default, Jacobi's method, strays further from LAPACK the larger the matrix is."""
    return "gesvd" if a.is_cuda and max(a.shape[-2:]) > _SMALL_JACOBI else None


def _svd(a: Tensor, full: bool) -> tuple[Tensor, ...]:
    return tuple(part.resolve_conj() for part in torch.linalg.svd(a, full, driver=_driver(a)))


def _eigen(name: str) -> Specialized:
    """For mid-sized float32 Torch takes Jacobi's method, and only another dtype avoids it."""
    own: Any = linalg.KERNELS[name]

    def in_float64(a: Tensor) -> Any:
        found = own(a.double())
        return found.float() if isinstance(found, Tensor) else tuple(x.float() for x in found)

    def choose(a: Spec) -> Kernel:
        jacobi = a.dtype == float32 and _SMALL_JACOBI < a.shape[-1] <= _LARGEST_JACOBI_EIGH
        return in_float64 if jacobi else own

    return Specialized(choose)


KERNELS: Kernels = {
    "angle": Specialized(_angle),
    "argsort": lambda x, axis: torch.argsort(_sortable(x), dim=axis, stable=True),
    "cholesky": _nan_on_failure(torch.linalg.cholesky_ex),
    "cumsum": Specialized(_cumsum),
    "eigh": _eigen("eigh"),
    "eigvalsh": _eigen("eigvalsh"),
    "inverse": _nan_on_failure(torch.linalg.inv_ex),
    "irfftn": choose_irfftn(torch.fft.ifftn, torch.fft.irfftn, torch.clone),
    "matmul": Specialized(_matmul),
    "solve": _nan_on_failure(torch.linalg.solve_ex),
    "sort": lambda x, axis: torch.sort(_sortable(x), axis)[0],
    "standardize_gradients": Specialized(_standardize_gradients),
    "svd": _svd,
    "svdvals": lambda a: torch.linalg.svdvals(a, driver=_driver(a)),
}
