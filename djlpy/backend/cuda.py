"""What backends on CUDA have in common: when to capture and fuse, and cuFFT's correction."""

import gc
import os
import threading
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from djlpy.backend.chains import EXPRESSIONS
from djlpy.backend.protocol import Backend, Kernel, Specialized, Step, T, skipping_empty, takes_out
from djlpy.dtypes import float32, float64
from djlpy.errors import DjlpyError, OutOfMemoryError
from djlpy.ops.indexing import ALL
from djlpy.ops.spec import Shape, Spec

_NO_MEMORY = ("ALLOC_FAILED", "cudaErrorMemoryAllocation", "CUDA error: out of memory")
"""The allocators raise errors of their own, but CUDA and its libraries only name a status."""

_capture_lock = threading.Lock()


def graphs_enabled() -> bool:
    """Whether `DJLPY_CUDA_GRAPHS` asks for graphs and fusion."""
    return os.environ.get("DJLPY_CUDA_GRAPHS") == "1"


@contextmanager
def _capturing() -> Iterator[None]:
    """One capture at a time, and no collection: an old graph destroyed during one breaks it."""
    with _capture_lock:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


class CudaBackend(Backend):
    """A backend that records CUDA graphs and compiles chains, if `DJLPY_CUDA_GRAPHS=1`."""

    uncapturable = frozenset(
        """
        flatnonzero cholesky det eigh eigvalsh inverse qr slogdet solve solve_triangular svd svdvals
        fftn ifftn irfftn rfftn
        """.split()
    )
    """The ops whose kernels talk to the host, or may; and FFTs, whose cached plans can go."""

    @abstractmethod
    def as_current(self) -> AbstractContextManager[Any]:
        """A block in which this GPU is the thread's current device."""

    @abstractmethod
    def record(self, run: Callable[[], T]) -> tuple[Callable[[], None], T]:
        """Warm `run` up and capture it."""

    @abstractmethod
    def compile_chain(self, steps: Sequence[Step], count: int) -> Kernel | None:
        """One kernel for steps that `djlpy.backend.chains` knows, over `count` operands."""

    def to_dlpack(self, raw: Any, stream: Any, max_version: tuple[int, int] | None) -> Any:
        # From another device, Torch refuses to export and CuPy waits for the wrong stream.
        with self.as_current():
            return super().to_dlpack(raw, stream, max_version)

    def translate(self, error: Exception) -> type[DjlpyError] | None:
        if any(status in str(error) for status in _NO_MEMORY):
            return OutOfMemoryError
        return super().translate(error)

    def can_capture(self, op_name: str) -> bool:
        return graphs_enabled() and op_name not in self.uncapturable

    def capture(self, run: Callable[[], T]) -> tuple[Callable[[], None], T] | None:
        if not graphs_enabled():
            return None
        try:
            with _capturing():
                return self.context.copy().run(self.record, run)
        except (MemoryError, RuntimeError) as error:
            message = f"{self} replays without a CUDA graph, as the capture failed: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            return None

    def fuse(self, steps: Sequence[Step], operands: Sequence[Spec], result: Spec) -> Kernel | None:
        one_float = {spec.dtype for spec in (*operands, result)} in ({float32}, {float64})
        if graphs_enabled() and one_float and all(name in EXPRESSIONS for name, _ in steps):
            return self.compile_chain(steps, len(operands))
        return None

    def within(
        self, scope: Callable[[], AbstractContextManager[Any]], kernel: Kernel | Specialized
    ) -> Any:
        """The same kind of kernel, which runs inside `with scope()`."""
        if isinstance(kernel, Specialized):
            choose = kernel.choose
            return Specialized(lambda *args: (own := choose(*args)) and self.within(scope, own))

        def scoped(*args: Any, **options: Any) -> Any:
            with scope():
                return kernel(*args, **options)

        return takes_out(scoped) if self.writes_into(kernel) else scoped


def choose_irfftn(ifftn: Kernel, irfftn: Kernel, copy: Kernel) -> Specialized:
    """The inverse real transform on cuFFT, whose result is undefined unless the input is Hermitian.

    NumPy ignores the imaginary parts of the first and the Nyquist frequency, so they are cleared.
    """

    def choose(x: Spec, axes: Shape, sizes: Shape, norm: str) -> Kernel:
        size = sizes[-1]
        real_bins = (*[ALL] * axes[-1], slice(0, None, size // 2) if size % 2 == 0 else slice(1))

        def transform(x: Any) -> Any:
            half = ifftn(x, sizes[:-1], axes[:-1], norm) if len(axes) > 1 else copy(x)
            half.imag[real_bins] = 0
            return irfftn(half, sizes[-1:], axes[-1:], norm)

        return transform

    return skipping_empty("irfftn", Specialized(choose))
