"""Every public loss with its gradient, and every metric, beside torch.nn.functional."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from beside_torch import TENFOLD, Run, compared, drawn, on_case, public_classes, torch_device
from rows import Plan, Row
from torch.nn import functional

from djlpy import GradientCollector, NDManager, training

SHAPES = {
    "small": (32, 10),
    "large": (20_000, 10),
    "strided": (20_000, 10),
    "float64": (20_000, 10),
    "100 classes": (4000, 100),
    "10,000 classes": (256, 10_000),
    "unbalanced": (20_000, 10),
    TENFOLD: (200_000, 10),
}
STEPS = 16
"""Of a padded sequence."""


def one_hot(classes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return (classes[:, None] == np.arange(scores.shape[1])).astype(scores.dtype)


def sequences(classes: np.ndarray, _: np.ndarray) -> list[np.ndarray]:
    tokens = classes.reshape(-1, STEPS)
    return [tokens, np.arange(len(tokens)) % STEPS + 1]


def masked_cross_entropy(x, tokens, lengths):
    padded = torch.arange(STEPS, device=x.device) >= lengths[:, None]
    targets = tokens.masked_fill(padded, -100).flatten()
    return functional.cross_entropy(x.flatten(0, 1), targets, reduction="sum") / tokens.numel()


class Score(NamedTuple):
    theirs: Callable[..., torch.Tensor] | None = None
    """Of the predictions and then the labels."""
    labels: Callable[..., list[np.ndarray]] = lambda *drawn: [one_hot(*drawn)]
    """From class numbers and the scores."""
    options: tuple[tuple[str, object], ...] = ()
    predictions: Callable[[np.ndarray], np.ndarray] = lambda scores: scores


def by_class(theirs: Callable[..., torch.Tensor], **options: object) -> Score:
    return Score(theirs, lambda classes, _: [classes], tuple(options.items()))


SCORES = dict.fromkeys(public_classes(training, training.Evaluator), Score()) | {
    "Accuracy": by_class(lambda x, y: (x.argmax(1) == y).float().mean()),
    "BinaryAccuracy": Score(lambda x, y: ((x > 0) == (y == 1)).float().mean()),
    "HingeLoss": Score(
        lambda x, y: (1 - x * y).relu().mean(), lambda *drawn: [2 * one_hot(*drawn) - 1]
    ),
    "L1Loss": Score(functional.l1_loss),
    "L2Loss": Score(functional.mse_loss),
    "MaskedSoftmaxCrossEntropyLoss": Score(
        masked_cross_entropy, sequences, predictions=lambda x: x.reshape(-1, STEPS, x.shape[1])
    ),
    "SigmoidBinaryCrossEntropyLoss": Score(functional.binary_cross_entropy_with_logits),
    "SigmoidBinaryCrossEntropyLoss, of probabilities": Score(
        functional.binary_cross_entropy,
        options=(("from_sigmoid", True),),
        predictions=lambda x: (1 + np.tanh(x / 2)) / 2,
    ),
    "SoftmaxCrossEntropyLoss": by_class(functional.cross_entropy),
    "SoftmaxCrossEntropyLoss, of logarithms": by_class(functional.nll_loss, from_logit=False),
    "SoftmaxCrossEntropyLoss, soft labels": Score(
        functional.cross_entropy, options=(("sparse_label", False),)
    ),
    "TopKAccuracy": by_class(lambda x, y: (x.topk(5)[1] == y[:, None]).any(1).float().mean()),
}


def our_pass(evaluator: training.Evaluator, manager: NDManager, values, labels, case: str) -> Run:
    x, labels = on_case(manager.create(values), case), list(map(manager.create, labels))
    if not isinstance(evaluator, training.Loss):
        return lambda: evaluator(labels, x)
    x.set_requires_gradient(True)

    def run() -> object:
        with GradientCollector() as collector:
            return collector.gradients(evaluator(labels, x), [x])

    return run


def torch_pass(function, device: torch.device, values, labels, case: str, is_loss: bool) -> Run:
    x, *labels = (torch.from_numpy(array).to(device) for array in (values, *labels))
    x = on_case(x, case).requires_grad_(is_loss)
    if not is_loss:
        return lambda: function(x, *labels)
    return lambda: torch.autograd.grad(function(x, *labels), x)


def rows_of(plan: Plan, name: str, case: str) -> Iterator[Row]:
    score, shape = SCORES[name], SHAPES["small" if plan.quick else case]
    evaluator = getattr(training, name.partition(",")[0])(**dict(score.options))
    scores, rng = drawn(shape, case), np.random.default_rng(1)
    classes = rng.integers(shape[1], size=shape[0])
    if case == "unbalanced":
        # A model soon grows so sure of such labels that its probabilities underflow.
        classes[rng.random(shape[0]) < 0.99] = 0
        scores[:, 0] += 80
        scores *= 1.2
    given = score.predictions(scores), score.labels(classes, on_case(scores, case)), case
    is_loss = isinstance(evaluator, training.Loss)
    theirs = [torch_pass(score.theirs, torch_device(plan), *given, is_loss)] if score.theirs else []
    return compared(
        plan,
        name,
        case,
        lambda manager: {"": our_pass(evaluator, manager, *given)},
        theirs,
        "Torch",
    )


def losses(plan: Plan) -> Iterator[Row]:
    for name, case in itertools.product(sorted(SCORES), SHAPES):
        if plan.wants(name, case):
            yield from rows_of(plan, name, case)
