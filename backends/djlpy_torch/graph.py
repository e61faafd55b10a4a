"""CUDA graphs and fused chains for Torch."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch.cuda import jiterator

from djlpy.backend import Kernel, Step, chains
from djlpy.backend.protocol import T

_MOST_OPERANDS = 8
"""Of a kernel that Torch compiles."""


@cache
def _stream(device: torch.device) -> Any:
    """The default stream cannot be captured."""
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


@contextmanager
def _own_workspace() -> Iterator[None]:
    """Make cuBLAS take its workspace from the graph's own pool, as `torch.compile` does.

    Graphs of one stream would share one, and after Torch 2.11 the first to be destroyed frees it.
    """
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()


def _make_room(device: torch.device) -> None:
    """A capture cannot draw on the allocator's cache, but that is slow to fill again."""
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    if cached > torch.cuda.mem_get_info(device)[0] // 8:
        torch.cuda.empty_cache()


def record(device: torch.device, run: Callable[[], T]) -> tuple[Callable[[], None], T]:
    """Warm `run` up and capture it."""
    stream = _stream(device)
    torch.cuda.synchronize(device)
    # The outer stream block also restores the thread's stream if the capture fails.
    with torch.cuda.device(device), torch.cuda.stream(stream):
        run()
        graph = torch.cuda.CUDAGraph()
        stream.synchronize()
        _make_room(device)
        with _own_workspace():
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                result = run()
            finally:
                graph.capture_end()
    return graph.replay, result


def compile_chain(steps: Sequence[Step], count: int) -> Kernel | None:
    """One kernel for a chain over `count` operands."""
    if count > _MOST_OPERANDS:
        return None
    body = chains.statements(steps, count, "return")
    name = f"chain_{zlib.crc32(body.encode())}"
    source = f"template <typename T> T {name}({chains.parameters(count)}) {{ {body} }}"
    return jiterator._create_jit_fn(source)
