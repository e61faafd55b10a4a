"""Run a program on raw values: once, or once for each row of some of its inputs."""

from __future__ import annotations

import contextvars
from typing import Any, Protocol

from djlpy.backend import Backend
from djlpy.compiler import codegen, graphs
from djlpy.compiler.buffers import schedule
from djlpy.compiler.fusion import fuse_elementwise
from djlpy.compiler.program import Program


class Runner(Protocol):
    """A way to run one program."""

    backend: Backend | None
    source: str
    overwrites: list[int]
    """The places of the inputs whose buffers it writes to."""

    def run(self, inputs: list[Any], state: list[Any], *loop: Any) -> list[Any]:
        """Return the outputs, and append the updated inputs' new values to `state`.

        For a loop, `loop` is the steps and a stack for each output, whose rows it fills.
        """


def runner_for(program: Program, stacked: range | None) -> Runner:
    """A device graph where that is possible and pays, else generated code."""
    program = fuse_elementwise(program)
    return graphs.runner_for(program, stacked) or CodeRunner(program, stacked)


class CodeRunner:
    """Generated code. Each call under way has a workspace of its own, so threads can share it."""

    def __init__(self, program: Program, stacked: range | None) -> None:
        planned = schedule(program, keeps_outputs=stacked is None)
        if stacked is None:
            code = codegen.once(planned)
        else:
            code = codegen.loop(planned, [program.inputs[at] for at in stacked])
        self.backend: Backend | None = program.nodes[0].plan.backend if program.nodes else None
        self.source = code.source
        self.overwrites = [at for at, v in enumerate(program.inputs) if v in planned.overwritten]
        self._code = code.run
        self._context = self.backend.context if self.backend else contextvars.Context()
        self._outputs = len(program.outputs)
        self._workspace_size = planned.workspace
        self._idle: list[list[Any]] = []

    def run(self, inputs: list[Any], state: list[Any], *loop: Any) -> list[Any]:
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = [None] * self._workspace_size
        if loop:
            self._context.copy().run(self._code, workspace, *loop, state, *inputs)
            results: list[Any] = loop[1]
        else:
            results = self._context.copy().run(self._code, workspace, *inputs)
            state += results[self._outputs :]
            del results[self._outputs :]
        self._idle.append(workspace)
        return results
