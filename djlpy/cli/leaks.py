"""Find the columns that give the label away, and the held-out rows that are no real test."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from djlpy.cli.inputs import Input
from djlpy.cli.split import Codes
from djlpy.cli.target import Target
from djlpy.data.tables.cells import quote
from djlpy.data.tables.table import some_names

Matrix = NDArray[np.float64]

_FEWEST_ROWS = 12
_FEW_VALUES = 20
_SAMPLE = 5000
_NEARLY_ALL = 0.01  # the share of a guess's errors that may remain


def giveaways(inputs: list[Input], matrix: Matrix, target: Target) -> list[str]:
    """Return a warning for each way in which columns hold the answer."""
    if len(matrix) < _FEWEST_ROWS:
        return []
    rows = np.random.default_rng(0).permutation(len(matrix))[:_SAMPLE]
    labels = target.values[rows]
    alone, parts, start = [], {}, 0
    for item in inputs:
        block, start = matrix[rows, start : start + item.width], start + item.width
        if item.categories is None:
            gives = _separates if target.classes else _is_proportional
            if gives(block[:, 0], labels):
                alone.append(item.name)
            continue
        codes = (block @ np.arange(1, item.width + 1)).astype(np.intp)
        classes = labels if target.classes else np.unique(labels, return_inverse=True)[1]
        if _determines(codes, classes):
            alone.append(item.name)
        elif target.classes and _determines(classes, codes):
            parts[item.name] = codes
    return _warnings(alone, parts, labels, target.name)


def _warnings(alone: list[str], parts: dict[str, Codes], labels: Codes, label: str) -> list[str]:
    findings = []
    if alone:
        verb = "gives" if len(alone) == 1 else "each give"
        findings.append(f"{some_names(alone)} {verb} the label {quote(label)} away")
    if parts:
        combined = np.unique(np.stack(list(parts.values())), axis=1, return_inverse=True)[1]
        verb = "gives" if len(parts) == 1 else "give"
        what = "the label" if _determines(combined.ravel(), labels) else "part of the label"
        verb = f"together {verb}" if len(parts) > 1 else verb
        findings.append(f"{some_names(list(parts))} {verb} {what} {quote(label)} away")
    return [
        f"{finding}. Unless that is known for new rows too, the score means little: use --ignore."
        for finding in findings
    ]


def _determines(cause: Codes, effect: Codes) -> bool:
    """Whether nearly every row's `effect` follows from its `cause`, which rows must share."""
    if 3 * np.count_nonzero(np.bincount(cause)) > len(cause):
        return False
    width = int(effect.max()) + 1
    pairs, counts = np.unique(cause * width + effect, return_counts=True)
    best = np.zeros(int(cause.max()) + 1, np.intp)
    np.maximum.at(best, pairs // width, counts)
    guessed_wrong = len(effect) - np.bincount(effect).max()
    return bool(len(effect) - best.sum() < _NEARLY_ALL * guessed_wrong)


def _separates(values: NDArray[Any], labels: Codes) -> bool:
    """Whether the classes lie in separate ranges of `values`, or a few values stand for them."""
    _, codes = np.unique(values, return_inverse=True)
    in_order = labels[np.argsort(codes, kind="stable")]
    changes = np.flatnonzero(np.diff(in_order))
    classes = np.count_nonzero(np.bincount(labels))
    is_split = len(changes) == classes - 1 and np.diff(np.sort(codes))[changes].all()
    return bool(is_split and len(changes)) or _determines(codes, labels)


def _is_proportional(values: NDArray[Any], amounts: NDArray[Any]) -> bool:
    pairs = np.stack([values, amounts])[:, ~np.isnan(values)]
    if pairs.shape[1] < _FEWEST_ROWS or not (ranges := np.ptp(pairs, axis=1, keepdims=True)).all():
        return False
    return bool(abs(np.corrcoef(pairs / ranges)[0, 1]) > 0.99999)


def copies(matrix: Matrix, labels: NDArray[Any]) -> Codes | None:
    """Give rows that are copies of each other one number. None if there are no copies.

    In a table whose every column has few values, rows repeat by chance and are not copies.
    """
    numbers: dict[int, int] = {}
    keys = (
        hash((row.tobytes(), label)) for row, label in zip(matrix, labels.tolist(), strict=True)
    )
    groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    if len(numbers) == len(matrix):
        return None
    return groups if any(len(np.unique(column)) > _FEW_VALUES for column in matrix.T) else None


def count_repeats(training: Matrix, held_out: Matrix) -> int:
    """Return how many held-out rows are copies of a training row."""
    seen = {hash(row.tobytes()) for row in training}
    return sum(hash(row.tobytes()) in seen for row in held_out)
