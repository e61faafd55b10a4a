"""Replay a program as a device graph, which launches all its kernels in one call."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from djlpy.backend import Backend
from djlpy.compiler import codegen
from djlpy.compiler.buffers import schedule
from djlpy.compiler.program import Node, Program, Value
from djlpy.errors import DjlpyError
from djlpy.ndarray.planning import plan_for
from djlpy.ndarray.sharing import copied
from djlpy.ops.checks import REQUIRE
from djlpy.ops.logic import AND

_BYTES_A_LAUNCH = 16 << 20
"""Kernels that each write more take longer than their launches, so a graph gains nothing."""
_SHARE_OF_MEMORY = 1 / 16
"""A graph keeps its memory to itself, so it may have only this much of what is free."""
_SURELY_FITS = 64 << 20
_KERNELS_A_GRAPH = 400
_MOST_STEPS = 8
"""A loop's short steps go several to a graph, and share the copies into and out of it."""
_LAUNCHES_TO_REPAY = 8


def runner_for(program: Program, stacked: range | None) -> GraphRunner | None:
    """A graph, if the backend offers to capture every kernel and their launches are the cost."""
    backends = {node.plan.backend for node in program.nodes}
    if len(backends) != 1:
        return None
    (backend,) = backends
    kernels = [n for n in program.nodes if not (n.draws or n.plan.views or n.op is REQUIRE)]
    if not kernels or not all(backend.can_capture(node.op.name) for node in kernels):
        return None
    values = [*program.inputs, *(value for node in kernels for value in node.outputs)]
    size = sum(value.spec.size * value.spec.dtype.itemsize for value in values)
    if size > _BYTES_A_LAUNCH * len(kernels) or not _fits(backend, size):
        return None
    several = min(_KERNELS_A_GRAPH // len(kernels), _SURELY_FITS // max(size, 1), _MOST_STEPS)
    runner = GraphRunner(backend, program, stacked, several)
    return runner if runner.capture(1) else None


def _fits(backend: Backend, size: int) -> bool:
    return size <= _SURELY_FITS or size <= _SHARE_OF_MEMORY * (backend.free_memory() or 0)


def without_host(program: Program) -> tuple[Program, list[Node], list[Node]]:
    """Take out what needs the host, and return it: the draws, and the checks.

    Each draw becomes a further input. Each check becomes a flag, further still, that is carried
    from step to step and stays false once its condition has been.
    """
    draws = [node for node in program.nodes if node.draws]
    checks = [node for node in program.nodes if node.op is REQUIRE]
    nodes = [node for node in program.nodes if not (node.draws or node.op is REQUIRE)]
    flags = {Value(check.inputs[0].spec): Value(check.inputs[0].spec) for check in checks}
    for check, (before, after) in zip(checks, flags.items(), strict=True):
        operands = [before, check.inputs[0]]
        nodes.append(Node(plan_for(AND, tuple(operands), ()), operands, [after]))  # type: ignore[arg-type]
    inputs = [*program.inputs, *(draw.outputs[0] for draw in draws), *flags]
    lifted = replace(program, inputs=inputs, nodes=nodes, updates=program.updates | flags)
    return lifted, draws, checks


class GraphRunner:
    """A graph works on fixed buffers, so inputs are copied in, and results out after the checks.

    In a loop, the buffers of the stacked inputs and of the outputs have a row for each of the
    `several` steps that one launch may do.
    """

    def __init__(
        self, backend: Backend, program: Program, stacked: range | None, several: int
    ) -> None:
        self.backend: Backend | None = backend
        self.overwrites: list[int] = []
        self._device, self._stacked = backend, stacked
        self._slice: Any = backend.kernels["slice"]
        self._assign: Any = backend.kernels["assign"]
        self._program, self._draws, self._checks = without_host(program)
        self._planned = schedule(self._program)
        self._code = codegen.once(self._planned)
        self.source = self._code.source
        self._several = 1 if stacked is None or self._draws else max(several, 1)
        inputs = self._program.inputs
        self._fixed = [self._zeros(v, at in (stacked or ())) for at, v in enumerate(inputs)]
        self._stacks = [self._zeros(v, True) for v in program.outputs if stacked is not None]
        self._state = [inputs.index(value) for value in self._program.updates]
        self._drawn = range(len(program.inputs), len(program.inputs) + len(self._draws))
        self._flags = range(self._drawn.stop, len(inputs))
        self._true = backend.from_numpy(np.array(True))
        self._graphs: dict[int, tuple[Callable[[], None], list[Any]]] = {}
        self._lock = threading.Lock()

    def _zeros(self, value: Value, has_rows: bool) -> Any:
        """Zeros are in range as indices, so a graph can be warmed up on them."""
        shape = (*[self._several] * has_rows, *value.spec.shape)
        zero = self._device.from_numpy(np.zeros((), value.spec.dtype))
        return self._device.kernels["zeros"](zero, shape)  # type: ignore[operator]

    def capture(self, count: int) -> bool:
        """Record the graph of `count` steps. This overwrites the fixed buffers of the state."""
        if captured := self._device.capture(partial(self._steps, count)):
            self._graphs[count] = captured
        return captured is not None

    def _steps(self, count: int) -> list[Any]:
        values, first = list(self._fixed), len(self._program.outputs)
        for step in range(count):
            for at in self._stacked or ():
                values[at] = self._slice(self._fixed[at], step)
            results: list[Any] = self._code.run([None] * self._planned.workspace, *values)
            for stack, raw in zip(self._stacks, results, strict=False):
                self._assign(stack, raw, step)
            for at, raw in zip(self._state, results[first:], strict=True):
                values[at] = raw
        for at in self._state:
            if values[at] is not self._fixed[at]:
                self._load(at, values[at])
        return results[:first]

    def _load(self, at: int, raw: Any) -> None:
        self._assign(self._fixed[at], raw, ())

    def run(self, inputs: list[Any], state: list[Any], *loop: Any) -> list[Any]:
        with self._lock:
            run = self._loop if loop else self._once
            return self._device.context.copy().run(run, inputs, state, *loop)

    def _once(self, inputs: list[Any], state: list[Any]) -> list[Any]:
        self._start(inputs)
        pairs = zip(self._launch(1), self._program.outputs, strict=True)
        results = [copied(raw, value.spec) for raw, value in pairs]
        self._commit(state)
        return results

    def _loop(
        self, inputs: list[Any], state: list[Any], steps: range, stacks: list[Any]
    ) -> list[Any]:
        several = self._several
        is_due = several not in self._graphs and len(steps) >= _LAUNCHES_TO_REPAY * several
        if is_due and not self.capture(several):
            self._several = 1
        generators = {draw.unkeyed[-1].generator.bit_generator for draw in self._draws}
        positions = {generator: generator.state for generator in generators}
        self._start(inputs)
        stacks = self._rows(inputs, steps, stacks)
        try:
            self._commit(state)
        except DjlpyError:
            for generator, position in positions.items():
                generator.state = position
        else:
            return stacks
        # The steps before the one that failed must stand, as they do in eager code.
        self._start(inputs)
        for step in steps:
            stacks = self._rows(inputs, range(step, step + 1), stacks)
            self._commit(state)
        return stacks

    def _start(self, inputs: list[Any]) -> None:
        for at, raw in enumerate(inputs):
            if at not in (self._stacked or ()):
                self._load(at, raw)
        for at in self._flags:
            self._load(at, self._true)

    def _commit(self, state: list[Any]) -> None:
        """Raise for a failed check, or else put the updated inputs' values in `state`."""
        require: Any = self._device.kernels[REQUIRE.name]
        for at, check in zip(self._flags, self._checks, strict=True):
            require(self._fixed[at], *check.unkeyed)
        updated = [at for at in self._state if at not in self._flags]
        state[:] = [copied(self._fixed[at], self._program.inputs[at].spec) for at in updated]

    def _launch(self, count: int) -> list[Any]:
        for at, draw in zip(self._drawn, self._draws, strict=True):
            kernel: Any = draw.plan.kernel
            self._load(at, kernel(draw.inputs[0].constant, *draw.plan.arguments, *draw.unkeyed))
        launch, outputs = self._graphs[count]
        launch()
        return outputs

    def _rows(self, inputs: list[Any], steps: range, stacks: list[Any]) -> list[Any]:
        start, several = steps.start, max(self._graphs)
        while start < steps.stop:
            count = several if start + several <= steps.stop else 1
            theirs, ours = slice(start, start + count), slice(count)
            for at in self._stacked or ():
                self._assign(self._fixed[at], self._slice(inputs[at], theirs), ours)
            self._launch(count)
            pairs = zip(stacks, self._stacks, strict=True)
            stacks = [self._assign(stack, self._slice(own, ours), theirs) for stack, own in pairs]
            start += count
        return stacks
