"""One update by every public optimizer, beside the fastest of torch.optim's implementations.

`update` is what a loop of one's own calls. The compiled rows are what a `Trainer` runs.
"""

import inspect
import itertools
from collections.abc import Iterator

import torch
from beside_torch import TENFOLD, Run, compared, drawn, public_classes, torch_device
from rows import Plan, Row

import djlpy
from djlpy import GradientCollector, NDManager, training

RATE = 1e-3


def layers(*widths: int) -> list[tuple[int, ...]]:
    return [shape for m, n in itertools.pairwise(widths) for shape in ((n, m), (n,))]


SHAPES = {
    "small": layers(30, 64, 64, 3),
    "large": layers(784, 512, 512, 10),
    "float64": layers(784, 512, 512, 10),
    "100 layers": layers(*[64] * 101),
    TENFOLD: layers(7840, 512, 5120, 10),
}
PEERS = {name: (name, {}, {}) for name in public_classes(training, training.Optimizer)} | {
    "Nag": ("SGD", {}, {"momentum": 0.9, "nesterov": True}),
    "RmsProp": ("RMSprop", {}, {}),
    "Sgd": ("SGD", {}, {}),
    "Sgd, momentum": ("SGD", {"momentum": 0.9}, {"momentum": 0.9}),
    "Sgd, clipped": ("SGD", {"clip_norm": 1}, {}),
}
"""Torch's name for each, then our options and Torch's."""


def our_updates(name: str, manager: NDManager, values: list) -> dict[str, Run]:
    weights = {str(n): manager.create(x).set_requires_gradient(True) for n, x in enumerate(values)}
    with GradientCollector() as collector:
        collector.backward(sum(weight.square().sum() / 2 for weight in weights.values()))
    optimizer = getattr(training, name.partition(",")[0])(RATE, **PEERS[name][1])
    optimizer.update(weights)
    gradients = [weight.gradient.duplicate() for weight in weights.values()]
    numbers = optimizer.numbers(None, manager)
    compiled = djlpy.compile(lambda: optimizer.apply(weights, gradients, numbers), watch=())
    return {"": lambda: optimizer.update(weights), ", compiled": compiled}


def torch_updates(name: str, device: torch.device, values: list) -> Iterator[Run]:
    theirs, own, options = PEERS[name]
    kind = getattr(torch.optim, theirs, None)
    for way in {"foreach", "fused"} & set(inspect.signature(kind).parameters) if kind else ():
        if way == "fused" and theirs == "Adagrad" and device.type != "cpu":
            continue
        weights = [torch.tensor(x, device=device, requires_grad=True) for x in values]
        for weight in weights:
            weight.grad = weight.detach().clone()
        step = kind(weights, RATE, **options, **{way: True}).step

        def clipped(weights=weights, step=step) -> None:
            torch.nn.utils.clip_grad_norm_(weights, own["clip_norm"], foreach=True)
            step()

        yield clipped if "clip_norm" in own else step


def rows_of(plan: Plan, name: str, case: str) -> Iterator[Row]:
    values = [drawn(shape, case) for shape in SHAPES["small" if plan.quick else case]]
    theirs = torch_updates(name, torch_device(plan), values)
    return compared(
        plan, name, case, lambda manager: our_updates(name, manager, values), theirs, "torch.optim"
    )


def optimizers(plan: Plan) -> Iterator[Row]:
    for name, case in itertools.product(sorted(PEERS), SHAPES):
        if plan.wants(name, case):
            yield from rows_of(plan, name, case)
