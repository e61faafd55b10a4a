"""Torch's matrix and Fourier kernels."""

import operator
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.backend.protocol import skipping_empty
from djlpy.dtypes import float32, float64
from djlpy.ops.spec import Shape, Spec
from djlpy_numpy.table import fourier

_ONEDNN_FROM = 5_000_000
"""Multiplications in a product, below which oneDNN's start-up costs more than it gains."""


@cache
def _mkl_is_slow() -> bool:
    """On AMD processors with AVX-512, MKL reaches half the speed of oneDNN, which Torch has too."""
    cpuinfo = Path("/proc/cpuinfo")
    return (
        torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and cpuinfo.exists()
        and "AuthenticAMD" in cpuinfo.read_text()
    )


def onednn_product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Any:
    """`a @ b + bias`."""
    if not (b.is_contiguous() or b.t().is_contiguous()):
        b = b.contiguous()
    return torch.ops.mkldnn._linear_pointwise.default(a, b.t(), bias, "none", [], "")


def thin_product(a: Tensor, b: Tensor) -> Any:
    """oneDNN would copy an `a` with gaps, which takes longer than a thin product."""
    return onednn_product(a, b) if a.is_contiguous() else torch.matmul(a, b)


def _transposed_product(a: Tensor, b: Tensor) -> Any:
    # With few columns, MKL is twice as fast this way round.
    return torch.mm(b.t(), a.t()).t().contiguous() if a.is_contiguous() else torch.mm(a, b)


def choose_matmul(a: Spec, b: Spec) -> Kernel:
    """The fastest of Torch's products for these operands."""
    if min(a.ndim, b.ndim) >= 2 and a.shape[-1] == 1:
        return operator.mul
    fits = b.ndim == 2 and a.ndim >= 2 and not a.backend.device.is_gpu
    if fits and min(a.shape[-2], *b.shape) > 1 and _mkl_is_slow():
        work, thin = a.size * b.shape[1], min(a.size // b.shape[0], b.shape[1]) <= 16
        if a.dtype == float64 and a.ndim == 2 and b.shape[1] <= 16 and min(a.shape) >= 512:
            return _transposed_product
        if a.dtype == float32 and work >= _ONEDNN_FROM // (3 if thin else 1):
            return onednn_product if b.shape[1] >= 32 else thin_product
    direct: dict[Shape, Kernel] = {(2, 2): torch.mm, (2, 1): torch.mv}
    return direct.get((a.ndim, b.ndim), torch.matmul)


def _resolved(function: Callable[..., Any]) -> Kernel:
    return lambda *args: tuple(part.resolve_conj() for part in function(*args))


def _solve(a: Tensor, b: Tensor) -> Any:
    # Torch would read a `b` of a's shape less one axis as vectors; equal batches rule that out.
    return torch.linalg.solve(a, b).resolve_conj()


def _transform(name: str) -> Specialized:
    def choose(*args: Any) -> Kernel:
        transform = fourier(torch.fft, name, *args)
        return lambda x: transform(x).resolve_conj()

    # MKL and cuFFT refuse an empty batch.
    return skipping_empty(name, Specialized(choose))


KERNELS: Kernels = {
    "cholesky": torch.linalg.cholesky,
    "det": torch.linalg.det,
    "eigh": _resolved(torch.linalg.eigh),
    "eigvalsh": torch.linalg.eigvalsh,
    "inverse": lambda a: torch.linalg.inv(a).resolve_conj(),
    "matmul": Specialized(choose_matmul),
    "qr": _resolved(lambda a, complete: torch.linalg.qr(a, "complete" if complete else "reduced")),
    "slogdet": torch.linalg.slogdet,
    "solve": _solve,
    "solve_triangular": lambda a, b, lower: torch.linalg.solve_triangular(
        a, b, upper=not lower
    ).resolve_conj(),
    "svd": _resolved(torch.linalg.svd),
    "svdvals": torch.linalg.svdvals,
    **{name: _transform(name) for name in ("fftn", "ifftn", "irfftn", "rfftn")},
}
