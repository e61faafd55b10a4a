"""Einstein summation, as a series of batched matrix products."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from djlpy.dtypes import promote
from djlpy.errors import InvalidArgumentError, ShapeError
from djlpy.ops.rules import NUMERIC, of_kind, reduced_shape
from djlpy.ops.samples import sample
from djlpy.ops.spec import Shape

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray

_TERM = r"[A-Za-z]*(?:\.\.\.)?[A-Za-z]*"
# The axes under an ellipsis get labels that users cannot type, counted from the right.
_HIDDEN = "".join(chr(0x100 + place) for place in range(64))


Step: TypeAlias = tuple[int, str, tuple[Any, ...]]
"""The operand to replace, its method and the arguments. That of `matmul` is an operand's number."""


def einsum(operands: Sequence[NDArray], equation: str) -> NDArray:
    """Evaluate `equation`."""
    if not isinstance(equation, str):
        raise InvalidArgumentError(f"einsum takes its equation first, not a {type(equation)}")
    dtype = of_kind(promote(*[operand.dtype for operand in operands]), NUMERIC)
    arrays = {n: x if x.dtype == dtype else x.to_type(dtype) for n, x in enumerate(operands)}
    for number, method, args in _steps(equation, tuple([x.shape for x in operands])):
        x = getattr(arrays[number], method)(*[arrays.pop(*args)] if method == "matmul" else args)
        arrays[number] = x if x.dtype == dtype else x.to_type(dtype)
    (result,) = arrays.values()
    return result.reshape(result.shape) if result is operands[0] else result


@dataclass
class _Term:
    """An operand while the steps are planned. Each method notes those that it needs."""

    number: int
    labels: str
    shape: Shape
    sizes: dict[str, int]
    steps: list[Step]

    def become(self, labels: str) -> None:
        """Give the axes these labels, and so their sizes."""
        self.labels = labels
        self._reshape(tuple(self.sizes[label] for label in labels))

    def _reshape(self, shape: Shape) -> None:
        if shape != self.shape:
            self._step("reshape", shape, shape)

    def _step(self, method: str, shape: Shape, *args: Any) -> None:
        self.steps.append((self.number, method, args))
        self.shape = shape

    def drop_repeats(self) -> None:
        """Take the diagonal of each repeated label, and drop the axes that are broadcast."""
        own, labels = dict(zip(self.labels, self.shape, strict=True)), self.labels
        while repeated := next((label for label in labels if labels.count(label) > 1), None):
            first = labels.index(repeated)
            second = labels.index(repeated, first + 1)
            labels = labels.replace(repeated, "", 2) + repeated
            self._step("diagonal", tuple(own[label] for label in labels), 0, first, second)
        self.become("".join(label for label in labels if own[label] == self.sizes[label]))

    def sum_all_but(self, needed: str) -> None:
        if axes := tuple(axis for axis, label in enumerate(self.labels) if label not in needed):
            self._step("sum", reduced_shape(self.shape, axes, False), axes)
            self.labels = "".join(label for label in self.labels if label in needed)

    def group(self, *groups: str) -> None:
        """Make one axis of each group of labels."""
        order = tuple(map(self.labels.index, "".join(groups)))
        if list(order) != sorted(order):
            self._step("transpose", tuple(self.shape[axis] for axis in order), order)
        self._reshape(tuple(map(self.size_of, groups)))

    def size_of(self, labels: Iterable[str]) -> int:
        return math.prod(self.sizes[label] for label in labels)

    def times(self, other: _Term, labels: str) -> None:
        self._step("matmul", (*self.shape[:-1], other.shape[-1]), other.number)
        self.become(labels)


@lru_cache(maxsize=256)
def _steps(equation: str, shapes: tuple[Shape, ...]) -> list[Step]:
    """Contract the pair with the smallest result first."""
    inputs, output = _parse(equation, tuple(map(len, shapes)))
    sizes, steps = _sizes(equation, inputs, shapes), list[Step]()
    terms = [_Term(n, labels, shapes[n], sizes, steps) for n, labels in enumerate(inputs)]
    for term in terms:
        term.drop_repeats()
    while len(terms) > 1:
        pairs = itertools.combinations(range(len(terms)), 2)
        first, second = min(pairs, key=lambda pair: _result_size(terms, pair, output))
        needed = _needed(terms, (first, second), output)
        terms[first] = _contract(terms[first], terms.pop(second), needed)
    terms[0].sum_all_but(output)
    terms[0].group(*output)
    return steps


def _parse(equation: str, ndims: tuple[int, ...]) -> tuple[list[str], str]:
    match = re.fullmatch(rf"({_TERM}(?:,{_TERM})*)(?:->({_TERM}))?", equation.replace(" ", ""))
    if not match or match[1].count(",") + 1 != len(ndims):
        raise InvalidArgumentError(f"{equation!r} is no einsum equation for {len(ndims)} arrays")
    inputs = [_spelled_out(t, ndim) for t, ndim in zip(match[1].split(","), ndims, strict=True)]
    labels = "".join(inputs)
    hidden = "".join(label for label in _HIDDEN if label in labels)
    single = sorted(label for label in labels if labels.count(label) == 1 and label not in hidden)
    output = hidden + "".join(single) if match[2] is None else match[2].replace("...", hidden)
    if len(set(output)) < len(output) or not set(hidden) <= set(output) <= set(labels):
        raise InvalidArgumentError(
            f"the output of {equation!r} must name input labels once each, and any ellipsis"
        )
    return inputs, output


def _spelled_out(term: str, ndim: int) -> str:
    count = max(ndim - len(term.replace("...", "")), 0)
    labels = term.replace("...", _HIDDEN[len(_HIDDEN) - count :])
    if len(labels) != ndim:
        raise ShapeError(f"einsum: {term!r} does not describe an array with {ndim} axes")
    return labels


def _sizes(equation: str, inputs: list[str], shapes: Sequence[Shape]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for labels, shape in zip(inputs, shapes, strict=True):
        own: dict[str, int] = {}
        for label, size in zip(labels, shape, strict=True):
            known = sizes.get(label, 1)
            if own.setdefault(label, size) != size or (1 not in (known, size) and known != size):
                listed = ", ".join(map(str, shapes))
                raise ShapeError(f"einsum: shapes {listed} do not fit {equation!r}")
            sizes[label] = known if size == 1 else size
    return sizes


def _needed(terms: list[_Term], pair: tuple[int, int], output: str) -> str:
    return output + "".join(term.labels for i, term in enumerate(terms) if i not in pair)


def _result_size(terms: list[_Term], pair: tuple[int, int], output: str) -> int:
    labels = {label for i in pair for label in terms[i].labels} & set(_needed(terms, pair, output))
    return terms[0].size_of(labels)


def _contract(left: _Term, right: _Term, needed: str) -> _Term:
    left.sum_all_but(needed + right.labels)
    right.sum_all_but(needed + left.labels)
    shared = [label for label in left.labels if label in right.labels]
    batch = "".join(label for label in shared if label in needed)
    inner = "".join(label for label in shared if label not in needed)
    rows = "".join(label for label in left.labels if label not in shared)
    columns = "".join(label for label in right.labels if label not in shared)
    if not inner and _goes_inside(rows, left, needed) > _goes_inside(columns, right, needed):
        left, right, rows, columns = right, left, columns, rows
    batches = [batch] if batch else []
    left.group(*batches, rows, inner)
    right.group(*batches, inner, columns)
    left.times(right, batch + rows + columns)
    return left


def _goes_inside(labels: str, term: _Term, needed: str) -> tuple[int, int]:
    """An outer product is fastest with a long side innermost, and then in the output's order."""
    return min(term.size_of(labels), 256), needed.find(labels[-1:])


for _equation, _inputs in {
    "bij,jk->kbi": ("bmn", "nk"),
    "...j,...j": ("bmn", "mn"),
    "iij->j": ("mmn",),
    "ij,jk,kl": ("mn", "nk", "k2"),
    "i,j->ji": ("m", "n"),
}.items():
    sample(
        f"einsum {_equation}",
        lambda *operands, equation=_equation: operands[0]._composite(
            einsum, operands, equation, spread=False
        ),
        *_inputs,
        reference=lambda *operands, equation=_equation: np.einsum(
            equation, *operands, optimize=True
        ),
    )
