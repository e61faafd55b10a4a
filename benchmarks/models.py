"""One SGD step of whole models, beside torch.nn in the faster of its memory formats."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from beside_torch import Run, compared, memory_formats, torch_device
from rows import Plan, Row
from torch import nn as ref

from djlpy import GradientCollector, NDArray, NDManager, nn
from djlpy.compiler import compile
from djlpy.training import SoftmaxCrossEntropyLoss

RATE = 0.01


class Model(NamedTuple):
    ours: Callable[[], nn.Block]
    theirs: Callable[[], ref.Module]
    shape: tuple[int, ...]
    tokens: int = 0


class Outputs(ref.Module):
    """A recurrent layer's outputs without its state."""

    def forward(self, pair: Any) -> Any:
        return pair[0]


MLP = Model(
    lambda: nn.Sequential(nn.Linear(256), nn.ReLU(), nn.Linear(10)),
    lambda: ref.Sequential(ref.Linear(784, 256), ref.ReLU(), ref.Linear(256, 10)),
    (256, 784),
)
LENET = Model(
    lambda: nn.Sequential(
        *(nn.Conv2d(6, 5, padding=2), nn.Sigmoid(), nn.AvgPool2d(2)),
        *(nn.Conv2d(16, 5), nn.Sigmoid(), nn.AvgPool2d(2), nn.Flatten()),
        *(nn.Linear(120), nn.Sigmoid(), nn.Linear(84), nn.Sigmoid(), nn.Linear(10)),
    ),
    lambda: ref.Sequential(
        *(ref.Conv2d(1, 6, 5, padding=2), ref.Sigmoid(), ref.AvgPool2d(2)),
        *(ref.Conv2d(6, 16, 5), ref.Sigmoid(), ref.AvgPool2d(2), ref.Flatten()),
        *(ref.Linear(400, 120), ref.Sigmoid(), ref.Linear(120, 84), ref.Sigmoid()),
        ref.Linear(84, 10),
    ),
    (256, 1, 28, 28),
)
VGG = Model(
    lambda: nn.Sequential(
        *(
            block
            for width in (32, 64, 128)
            for block in (
                nn.Conv2d(width, 3, padding=1),
                nn.BatchNorm(),
                nn.ReLU(),
                nn.MaxPool2d(2),
            )
        ),
        *(nn.Flatten(), nn.Dropout(), nn.Linear(10)),
    ),
    lambda: ref.Sequential(
        *(
            module
            for n, m in ((3, 32), (32, 64), (64, 128))
            for module in (
                ref.Conv2d(n, m, 3, 1, 1),
                ref.BatchNorm2d(m),
                ref.ReLU(),
                ref.MaxPool2d(2),
            )
        ),
        *(ref.Flatten(), ref.Dropout(), ref.Linear(2048, 10)),
    ),
    (64, 3, 32, 32),
)
STRIDED = Model(
    lambda: nn.Sequential(
        *(nn.Conv2d(32, 7, stride=2, padding=3), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        *(nn.Conv2d(64, 3, stride=2), nn.GlobalAvgPool2d(), nn.Linear(10)),
    ),
    lambda: ref.Sequential(
        *(ref.Conv2d(3, 32, 7, 2, 3), ref.ReLU(), ref.MaxPool2d(3, 2, 1)),
        *(ref.Conv2d(32, 64, 3, 2), ref.AdaptiveAvgPool2d(1), ref.Flatten(), ref.Linear(64, 10)),
    ),
    (2, 3, 128, 128),
)
DEPTHWISE = Model(
    lambda: nn.Sequential(
        *(nn.Conv2d(64, 1), nn.ReLU(), nn.Conv2d(64, 3, padding=1, groups=64), nn.ReLU()),
        *(nn.Conv2d(64, 3, stride=2, padding=1, groups=64), nn.GlobalAvgPool2d(), nn.Linear(10)),
    ),
    lambda: ref.Sequential(
        *(ref.Conv2d(16, 64, 1), ref.ReLU(), ref.Conv2d(64, 64, 3, 1, 1, groups=64), ref.ReLU()),
        *(ref.Conv2d(64, 64, 3, 2, 1, groups=64), ref.AdaptiveAvgPool2d(1), ref.Flatten()),
        ref.Linear(64, 10),
    ),
    (32, 16, 32, 32),
)
TRANSPOSED = Model(
    lambda: nn.Sequential(
        *(nn.Conv2dTranspose(32, 4, stride=2, padding=1), nn.ReLU()),
        *(nn.Conv2dTranspose(10, 4, stride=2, padding=1), nn.GlobalAvgPool2d()),
    ),
    lambda: ref.Sequential(
        *(ref.ConvTranspose2d(64, 32, 4, 2, 1), ref.ReLU(), ref.ConvTranspose2d(32, 10, 4, 2, 1)),
        *(ref.AdaptiveAvgPool2d(1), ref.Flatten()),
    ),
    (32, 64, 8, 8),
)
EMBEDDING = Model(
    lambda: nn.Sequential(nn.Embedding(10_000, 128), nn.Linear(10)),
    lambda: ref.Sequential(ref.Embedding(10_000, 128), ref.Linear(128, 10)),
    (64, 100),
    tokens=10_000,
)


def recurrent(name: str, units: int, shape: tuple[int, ...], layers: int = 1) -> Model:
    both = layers > 1
    return Model(
        lambda: nn.Sequential(
            getattr(nn, name)(units, layers=layers, bidirectional=both), nn.Linear(10)
        ),
        lambda: ref.Sequential(
            getattr(ref, name)(shape[2], units, layers, batch_first=True, bidirectional=both),
            Outputs(),
            ref.Linear(units * (1 + both), 10),
        ),
        shape,
    )


def encoder(shape: tuple[int, ...], heads: int, dropout: float = 0, gelu: bool = False) -> Model:
    size = shape[2]
    return Model(
        lambda: nn.Sequential(
            nn.TransformerEncoder(
                size, heads, 4 * size, dropout=dropout, activation=nn.GELU() if gelu else None
            ),
            nn.Linear(10),
        ),
        lambda: ref.Sequential(
            ref.TransformerEncoderLayer(
                size, heads, 4 * size, dropout, "gelu" if gelu else "relu", batch_first=True
            ),
            ref.Linear(size, 10),
        ),
        shape,
    )


MODELS = {
    "mlp": MLP,
    "lenet": LENET,
    "lenet-batch-8": LENET._replace(shape=(8, 1, 28, 28)),
    "vgg": VGG,
    "strided-batch-2": STRIDED,
    "depthwise": DEPTHWISE,
    "transposed": TRANSPOSED,
    "embedding": EMBEDDING,
    **{name.lower(): recurrent(name, 256, (32, 35, 28)) for name in ("RNN", "GRU", "LSTM")},
    "lstm-small": recurrent("LSTM", 32, (16, 50, 8)),
    "lstm-deep": recurrent("LSTM", 128, (64, 40, 64), layers=2),
    "encoder": encoder((32, 64, 128), 4),
    "encoder-long": encoder((4, 512, 64), 4),
    "encoder-gelu-dropout": encoder((32, 64, 128), 4, dropout=0.1, gelu=True),
}


def torch_step(model: Model, device: torch.device, x: Any, labels: Any, order: Any) -> Run:
    net = model.theirs().to(device, memory_format=order)
    x, labels = torch.tensor(x).to(device, memory_format=order), torch.tensor(labels).to(device)
    optimizer = torch.optim.SGD(net.parameters(), RATE)

    def step() -> None:
        optimizer.zero_grad()
        ref.functional.cross_entropy(net(x).flatten(0, -2), labels).backward()
        optimizer.step()

    return step


def our_steps(model: Model, manager: NDManager, x: Any, labels: Any) -> dict[str, Run]:
    x, labels, loss = manager.create(x), manager.create(labels), SoftmaxCrossEntropyLoss()
    net = model.ours().initialize(manager, x)
    arrays = list(net.trainable_arrays().values())

    def step(x: NDArray, labels: NDArray) -> None:
        with GradientCollector() as collector:
            scores = net(x, training=True).flatten(0, -2)
            gradients = collector.gradients(loss(labels, scores), arrays)
        for array, gradient in zip(arrays, gradients, strict=True):
            array.subi(gradient.muli(RATE))

    compiled = compile(step, watch=(net,))
    return {"": lambda: step(x, labels), ", compiled": lambda: compiled(x, labels)}


def rows_of(plan: Plan, name: str) -> Iterator[Row]:
    model, rng, device = MODELS[name], np.random.default_rng(0), torch_device(plan)
    shape = (2, *model.shape[1:]) if plan.quick else model.shape
    x = rng.integers(model.tokens, size=shape) if model.tokens else rng.random(shape, "f")
    labels = rng.integers(10, size=len(x) * (x.shape[1] if x.ndim == 3 or model.tokens else 1))
    theirs = (torch_step(model, device, x, labels, order) for order in memory_formats(x))
    return compared(
        plan, name, "step", lambda manager: our_steps(model, manager, x, labels), theirs, "torch.nn"
    )


def models(plan: Plan) -> Iterator[Row]:
    for name in MODELS:
        if plan.wants(name, "step"):
            yield from rows_of(plan, name)
