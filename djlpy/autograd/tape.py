"""The record of the ops that gradients must flow back through."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, TypeAlias

from djlpy.autograd.pullback import Flags, Pullback
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.leaf import Leaf
from djlpy.ndarray.planning import Plan
from djlpy.ndarray.sharing import CONSTANT, alias
from djlpy.ops.op import Params
from djlpy.ops.shapes import IDENTITY

Source: TypeAlias = Leaf | int
"""Where a gradient goes: to a leaf, or to the result with this positive number."""
Step: TypeAlias = tuple[Pullback, Sequence[Source | None], list[NDArray], Params, int]
"""The rule, each operand's source, the saved arrays, unkeyed parameters, the first result."""

_ROOM = 1 << 40
_FIRST = (True,)
_tapes = itertools.count(1)


class Tape:
    """Steps by their results' numbers. An array holds only its number, so keeps nothing alive.

    Each tape has a range of numbers to itself: what another one recorded is a constant here.
    """

    def __init__(self) -> None:
        self.steps: dict[int, Step] = {}
        self._first = self._next = next(_tapes) * _ROOM

    def source_of(self, array: NDArray) -> Source | None:
        """Where the gradient of `array` goes."""
        node: Source | None = array._node
        return None if type(node) is int and not self._first <= node < self._next else node

    def tracks(self, array: NDArray) -> bool:
        """Whether `array` has a gradient on this tape."""
        return array._node is not None and self.source_of(array) is not None

    def record(self, plan: Plan, arrays: tuple[NDArray, ...], unkeyed: Params, out: Any) -> None:
        """Note an op that has just run, if a gradient can reach an operand through it."""
        sources: list[Source | None] = []
        for array in arrays:
            # `source_of`, spelled out: every op inside a collector comes through here.
            node = array._node
            if type(node) is int and not self._first <= node < self._next:
                node = None
            sources.append(node)
        if not any(sources):
            return
        if plan.op is IDENTITY and type(node) is int:
            out._node = node
            return
        needed = _FIRST if len(sources) == 1 else (*map(bool, sources),)
        results = out if type(out) is tuple else (out,)
        try:
            pullback = plan.pullbacks[needed]
        except KeyError:
            pullback = plan.pullbacks[needed] = _pullback(plan, needed, arrays, unkeyed, results)
        if pullback is not None:
            saved = _snapshots(arrays + results, pullback.saved) if pullback.saved else []
            self.add(pullback, sources, saved, unkeyed, results)

    def add(
        self,
        pullback: Pullback,
        sources: Sequence[Source | None],
        saved: list[NDArray],
        unkeyed: Params,
        results: Sequence[NDArray],
    ) -> None:
        """Append a step, and mark its floating-point results as coming from it."""
        number = self._next
        step = (pullback, sources, saved, unkeyed, number)
        for result in results:
            self.steps[number] = step
            if not pullback.several or result._spec.dtype.kind in "fc":
                result._node = number
            number += 1
        self._next = number


def _pullback(
    plan: Plan,
    needed: Flags,
    arrays: Sequence[NDArray],
    unkeyed: Params,
    results: Sequence[NDArray],
) -> Pullback | None:
    if not any(result.dtype.kind in "fc" for result in results):
        return None
    op, specs = plan.op, [array._spec for array in (*arrays, *results)]
    operands, count = list(range(len(arrays))), sum(needed)
    saved = {
        "nothing": [],
        "indices": [place for place in operands if specs[place].dtype.kind not in "fc"],
        "others": [place for place in operands if count > needed[place]],
        "operands": operands,
        "result": list(range(len(arrays), len(specs))),
        "both": list(range(len(specs))),
    }[op.saves]
    several = isinstance(plan.results, list)
    # Where the indices are arrays, the unkeyed key holds no position that a loop would change.
    repeats = not unkeyed or op.saves == "indices"
    return Pullback(op.name, op.gradient, needed, specs, saved, plan.params, several, repeats)


def _snapshots(arrays: Sequence[NDArray], places: list[int]) -> list[NDArray]:
    """The values as they are now, safe from later writes and from their managers' closing."""
    saved = []
    for place in places:
        array = arrays[place]
        saved.append(array if array._flags & CONSTANT else alias(array, array._manager._unowned))
    return saved
