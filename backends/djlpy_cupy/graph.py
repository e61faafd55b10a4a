"""CUDA graphs and fused chains for CuPy."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cupy

from djlpy.backend import Kernel, Step, chains
from djlpy.backend.protocol import T
from djlpy_cupy.blas import Blas


class _Recording(threading.local):
    blas: Blas | None = None


_recording = _Recording()


def is_recording() -> bool:
    """Whether this thread is warming up or capturing a graph."""
    return _recording.blas is not None


def matmul(a: Any, b: Any) -> Any:
    """`cupy.matmul`, in a form that a graph can hold."""
    blas = _recording.blas
    if blas is None or a.dtype.kind not in "fc" or not (a.size and b.size):
        return cupy.matmul(a, b)
    return blas.matmul(a, b)


@dataclass
class _Launcher:
    gpu: Any
    graph: Any
    memory: object
    """What the graph's temporaries live in."""

    def __call__(self) -> None:
        with self.gpu:
            self.graph.launch()


def _allocate(size: int) -> Any:
    """After CUDA's own error a pool frees its idle blocks, which a graph may have recorded."""
    try:
        return cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0)
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise MemoryError(str(error)) from error


def record(gpu: Any, run: Callable[[], T]) -> tuple[Callable[[], None], T]:
    """Warm `run` up and capture it."""
    with gpu:
        # A pool of its own keeps the memory that `run` frees from being handed to other arrays.
        pool, stream = cupy.cuda.MemoryPool(_allocate), cupy.cuda.Stream(non_blocking=True)
        gpu.synchronize()
        if (usual := cupy.get_default_memory_pool()).free_bytes() > gpu.mem_info[0]:
            usual.free_all_blocks()
        with stream, cupy.cuda.using_allocator(pool.malloc):
            blas = _recording.blas = Blas(gpu, stream)
            try:
                graph, result = _captured(stream, run)
            finally:
                _recording.blas = None
    return _Launcher(gpu, graph, (pool, stream, blas)), result


def _captured(stream: Any, run: Callable[[], T]) -> tuple[Any, T]:
    run()
    stream.synchronize()
    stream.begin_capture()
    try:
        result = run()
    finally:
        graph = stream.end_capture()
    return graph, result


def compile_chain(steps: Sequence[Step], count: int) -> Kernel:
    """One kernel for a chain over `count` operands."""
    body = chains.statements(steps, count, "result =")
    kernel: Kernel = cupy.ElementwiseKernel(chains.parameters(count), "T result", body, "chain")
    return kernel
