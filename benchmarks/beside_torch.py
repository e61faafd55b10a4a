"""What the families that are timed beside torch.nn and torch.optim share."""

import functools
import inspect
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import ModuleType

import numpy as np
import torch
from rows import Plan, Row

from djlpy import NDArray, NDManager

Run = Callable[[], object]
TENFOLD = "tenfold"


def public_classes(module: ModuleType, base: type) -> dict[str, type]:
    """What a package exports of one kind, so that a new class is timed without being listed."""
    found = {name: getattr(module, name) for name in module.__all__}
    return {
        name: kind
        for name, kind in found.items()
        if inspect.isclass(kind) and base in kind.__mro__[1:] and not inspect.isabstract(kind)
    }


@functools.cache
def torch_device(plan: Plan) -> torch.device:
    """The device, once Torch is ready. Its new threads may share one core for a while."""
    ready = time.perf_counter() + (0 if plan.quick else 1.5)
    while time.perf_counter() < ready:
        torch.ones(1 << 18).exp_()
    # djlpy keeps float32's precision on a GPU, so its peer must too.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device(plan.device.replace("gpu", "cuda"))


def memory_formats(images: np.ndarray) -> list[torch.memory_format]:
    return [torch.contiguous_format, *[torch.channels_last] * (images.ndim == 4)]


def on_case(values: NDArray | torch.Tensor, case: str) -> NDArray | torch.Tensor:
    """The strided case takes every other element of a last axis that `drawn` has doubled."""
    return values[..., ::2] if case == "strided" else values


def drawn(shape: tuple[int, ...], case: str) -> np.ndarray:
    shape = (*shape[:-1], shape[-1] * (2 if case == "strided" else 1))
    dtype = np.float64 if case == "float64" else np.float32
    return np.random.default_rng(0).standard_normal(shape, dtype)


def compared(
    plan: Plan,
    name: str,
    case: str,
    ours: Callable[[NDManager], Mapping[str, Run]],
    theirs: Iterable[Run],
    peer: str,
    reason: str = "",
) -> Iterator[Row]:
    """A row for each backend and each of its runs, beside the fastest of `theirs`.

    The keys of `ours` are added to the name.
    """
    wait = torch.cuda.synchronize if plan.device != "cpu" else None
    fastest = min([_seconds(plan, run, wait) for run in theirs], default=None)
    target = 2.0 if case == "small" else 1.25
    grown_from = "large" if case == TENFOLD else ""
    for backend in plan.chosen_backends():
        with NDManager.new_base_manager(backend, plan.device) as manager:
            for suffix, run in ours(manager).items():
                seconds = _seconds(plan, run, wait and manager.synchronize)
                yield Row(
                    name + suffix, backend, case, seconds, fastest, peer, target, reason, grown_from
                )


def _seconds(plan: Plan, run: Run, wait: Run | None) -> float:
    calls = 10 if wait else 1

    def finished() -> None:
        for _ in range(calls):
            run()
        wait()

    if not (wait or plan.quick):
        _let_threads_rest()
    run()
    return plan.time(finished if wait else run, rounds=4, least=0.012)[0] / calls


def _let_threads_rest() -> None:
    """A library's idle threads go on spinning, and would slow the next contender down."""
    for _ in range(100):
        start = time.process_time()
        time.sleep(0.005)
        if time.process_time() - start < 0.001:
            return
