"""Every public block, forward and backward, beside torch.nn.

Images come in the memory order that each side's own layers leave them in. Torch runs with the
channels first and last, and the faster counts.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from beside_torch import (
    TENFOLD,
    Run,
    compared,
    drawn,
    memory_formats,
    on_case,
    public_classes,
    torch_device,
)
from rows import Plan, Row
from torch import nn as ref

from djlpy import GradientCollector, NDManager, custom_gradient, nn

CASES = ("small", "large", "strided", "float64", "batch 2", TENFOLD)
TOKENS = 10_000


class Shapes(NamedTuple):
    small: tuple[int, ...]
    large: tuple[int, ...]

    def of(self, case: str, quick: bool) -> tuple[int, ...]:
        if case == "small" or quick:
            return self.small
        batch, *rest = self.large
        return {"batch 2": 2, TENFOLD: 10 * batch}.get(case, batch), *rest


ROWS = Shapes((8, 16), (512, 512))
SIGNALS = Shapes((4, 4, 16), (32, 32, 512))
IMAGES = Shapes((4, 4, 8, 8), (32, 32, 32, 32))
PHOTOS = Shapes((4, 3, 16, 16), (8, 3, 128, 128))
SEQUENCES = Shapes((4, 8, 16), (32, 48, 128))
WORDS = Shapes((4, 8), (64, 100))


class Layer(NamedTuple):
    """Both makers take the input's width: its channels, or else its last axis."""

    ours: Callable[[int], nn.Block]
    theirs: Callable[[int], ref.Module] | None
    shapes: Shapes = ROWS
    training: bool = True


class Calling(ref.Module):
    """A function of some modules and the input."""

    def __init__(self, function: Callable[..., torch.Tensor], *parts: ref.Module) -> None:
        super().__init__()
        self.function, self.parts = function, ref.ModuleList(parts)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.function(*self.parts, x)


def alike(name: str, shapes: Shapes, *sizes: int) -> Layer:
    """A block that Torch makes with the same name and arguments, if it has the name."""
    theirs = getattr(ref, name, None)
    return Layer(lambda _: getattr(nn, name)(*sizes), theirs and (lambda _: theirs(*sizes)), shapes)


def convolution(name: str, shapes: Shapes, kernel: int, filters: int = 0, **options) -> Layer:
    """`groups=0` stands for one group a channel."""
    theirs = getattr(ref, name.replace("2dTranspose", "Transpose2d"))

    def settings(n: int) -> dict[str, int]:
        return {"padding": (kernel - 1) // 2, **options, "groups": options.get("groups", 1) or n}

    return Layer(
        lambda n: getattr(nn, name)(filters or n, kernel, **settings(n)),
        lambda n: theirs(n, filters or n, kernel, **settings(n)),
        shapes,
    )


def global_pool(name: str, shapes: Shapes) -> Layer:
    theirs = getattr(ref, name.replace("Global", "Adaptive"))
    return Layer(lambda _: getattr(nn, name)(), lambda _: theirs(1), shapes)


def recurrent(name: str) -> Layer:
    return Layer(
        getattr(nn, name),
        lambda n: Calling(lambda layer, x: layer(x)[0], getattr(ref, name)(n, n, batch_first=True)),
        SEQUENCES,
    )


def attention(shapes: Shapes, causal: bool = False) -> Layer:
    def attend(layer: ref.Module, x: torch.Tensor) -> torch.Tensor:
        # Torch asks for a mask beside the hint, and then leaves it unread.
        mask = x.new_empty(x.shape[1], x.shape[1]) if causal else None
        return layer(x, x, x, need_weights=False, attn_mask=mask, is_causal=causal)[0]

    return Layer(
        lambda n: nn.MultiHeadAttention(n, 4, causal=causal),
        lambda n: Calling(attend, ref.MultiheadAttention(n, 4, batch_first=True)),
        shapes,
    )


def positions(_: int) -> ref.Module:
    """Torch has no such module. Its users add a table that they made beforehand."""
    module = Calling(lambda x: x + module.table[: x.shape[1], : x.shape[2]])
    module.register_buffer("table", torch.rand(SEQUENCES.large[1:]))
    return module


LAYERS = {
    **{f"{kind}Pool1d": alike(f"{kind}Pool1d", SIGNALS, 2) for kind in ("Avg", "Max")},
    **{f"{kind}Pool2d": alike(f"{kind}Pool2d", IMAGES, 2) for kind in ("Avg", "Max")},
    **{f"{k}Pool2d, overlapping": alike(f"{k}Pool2d", IMAGES, 3, 2, 1) for k in ("Avg", "Max")},
    **{f"Global{k}Pool1d": global_pool(f"Global{k}Pool1d", SIGNALS) for k in ("Avg", "Max")},
    **{f"Global{k}Pool2d": global_pool(f"Global{k}Pool2d", IMAGES) for k in ("Avg", "Max")},
    **{name: recurrent(name) for name in ("RNN", "GRU", "LSTM")},
    "BatchNorm": Layer(lambda _: nn.BatchNorm(), ref.BatchNorm2d, IMAGES),
    "BatchNorm, rows": Layer(lambda _: nn.BatchNorm(), ref.BatchNorm1d),
    "BatchNorm, signals": Layer(lambda _: nn.BatchNorm(), ref.BatchNorm1d, SIGNALS),
    "BatchNorm, evaluating": Layer(lambda _: nn.BatchNorm(), ref.BatchNorm2d, IMAGES, False),
    "Conv1d": convolution("Conv1d", SIGNALS, 5),
    "Conv2d": convolution("Conv2d", IMAGES, 3),
    "Conv2d, 1×1": convolution("Conv2d", IMAGES, 1),
    "Conv2d, depthwise": convolution("Conv2d", IMAGES, 3, groups=0),
    "Conv2d, stride 2": convolution("Conv2d", IMAGES, 3, stride=2),
    "Conv2d, 7×7 on photos": convolution("Conv2d", PHOTOS, 7, 32, stride=2),
    "Conv2dTranspose": convolution("Conv2dTranspose", IMAGES, 4, 8, stride=2),
    "Embedding": Layer(
        lambda _: nn.Embedding(TOKENS, 128), lambda _: ref.Embedding(TOKENS, 128), WORDS
    ),
    "Flatten": alike("Flatten", IMAGES),
    "Lambda": Layer(lambda _: nn.Lambda(lambda x: x * 2), lambda _: Calling(lambda x: x * 2)),
    "LayerNorm": Layer(lambda _: nn.LayerNorm(), ref.LayerNorm, SEQUENCES),
    "Linear": Layer(nn.Linear, lambda n: ref.Linear(n, n)),
    "MultiHeadAttention": attention(SEQUENCES),
    "MultiHeadAttention, causal": attention(SEQUENCES._replace(large=(4, 512, 64)), causal=True),
    "Parallel": Layer(
        lambda n: nn.Parallel(nn.Linear(n), nn.Identity()),
        lambda n: Calling(lambda body, x: body(x) + x, ref.Linear(n, n)),
    ),
    "PositionalEncoding": Layer(lambda _: nn.PositionalEncoding(), positions, SEQUENCES),
    "Sequential": Layer(
        lambda n: nn.Sequential(nn.Linear(n), nn.ReLU(), nn.Linear(10)),
        lambda n: ref.Sequential(ref.Linear(n, n), ref.ReLU(inplace=True), ref.Linear(n, 10)),
    ),
    "Softmax": alike("Softmax", ROWS, -1),
    "TransformerEncoder": Layer(
        lambda n: nn.TransformerEncoder(n, 4, 4 * n),
        lambda n: ref.TransformerEncoderLayer(n, 4, 4 * n, 0, batch_first=True),
        SEQUENCES,
    ),
}
LAYERS |= {name: alike(name, ROWS) for name in public_classes(nn, nn.Block) if name not in LAYERS}
REASONS = {
    "Flatten": "copies images from the order in memory that convolution and pooling leave",
    **{f"GlobalMaxPool{n}d": "tied maxima share the gradient" for n in (1, 2)},
}


def width_of(layer: Layer, shape: tuple[int, ...]) -> int:
    return shape[1 if layer.shapes in (SIGNALS, IMAGES, PHOTOS) else -1]


def our_pass(layer: Layer, manager: NDManager, values, case: str) -> Run:
    x = on_case(manager.create(values), case)
    if x.ndim == 4 and case != "strided":
        x = nn.MaxPool2d(1)(x)
    block = layer.ours(width_of(layer, x.shape))
    given = block(x).stop_gradient()
    if case == "float64":
        given = block.to(manager, case)(x).stop_gradient()
    inputs = [x.set_requires_gradient(True)] if x.dtype.kind == "f" else []
    arrays, zero = [*inputs, *block.trainable_arrays().values()], manager.zeros(())
    # A small output is summed instead: a custom gradient would cost more than the block.
    seeded = custom_gradient(lambda _: (zero, lambda _: given)) if given.size > 10_000 else None

    def run() -> object:
        with GradientCollector() as collector:
            out = block(x, training=layer.training)
            return collector.gradients(seeded(out) if seeded else out, arrays)

    return run


def torch_pass(layer: Layer, device: torch.device, values, case: str, order) -> Run:
    x = on_case(torch.from_numpy(values).to(device, memory_format=order), case)
    dtype = torch.float64 if case == "float64" else torch.float32
    module = layer.theirs(width_of(layer, x.shape)).train(layer.training)
    module.to(device, dtype, memory_format=order)
    given = module(x).detach()
    tensors = [*([x.requires_grad_()] if x.is_floating_point() else []), *module.parameters()]
    return lambda: torch.autograd.grad(module(x), tensors, given)


def rows_of(plan: Plan, name: str, case: str) -> Iterator[Row]:
    layer, device = LAYERS[name], torch_device(plan)
    values = drawn(layer.shapes.of(case, plan.quick), case)
    if layer.shapes is WORDS:
        values = (abs(values) * TOKENS).astype(int) % TOKENS
    orders = memory_formats(values)[: 1 if case == "strided" else 2] if layer.theirs else []
    return compared(
        plan,
        name,
        case,
        lambda manager: {"": our_pass(layer, manager, values, case)},
        (torch_pass(layer, device, values, case, order) for order in orders),
        "torch.nn",
        REASONS.get(name, ""),
    )


def blocks(plan: Plan) -> Iterator[Row]:
    for name, case in itertools.product(sorted(LAYERS), CASES):
        if plan.wants(name, case):
            yield from rows_of(plan, name, case)
