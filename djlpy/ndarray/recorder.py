"""Write down the kernel calls of a composite on small arrays, for `recipes` to repeat."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import getitem
from typing import TYPE_CHECKING, Any, TypeAlias

from djlpy.ndarray.listeners import current
from djlpy.ndarray.planning import Plan
from djlpy.ndarray.sharing import BORROWED, CONSTANT, INDEXED, link, wrap
from djlpy.ops.op import Params

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray
    from djlpy.ndarray.manager import NDManager

Recipe: TypeAlias = "Callable[[Sequence[NDArray], NDManager], Any]"
"""Takes the operands, calls raw kernels, and returns the results as arrays of the manager."""

SMALL = 8192
"""Elements. Beyond this, dispatch costs less than keeping temporaries and copying on writes."""
_LARGEST_CONSTANT = 1024
_MOST_CALLS = 512
_MOST_OPERANDS = 64


@lru_cache(maxsize=512)
def _maker(source: str) -> Any:
    """The source holds only names, so signatures that run alike share one compilation."""
    namespace: dict[str, Any] = {"wrap": wrap, "link": link}
    exec(compile(source, "<djlpy recipe>", "exec"), namespace)
    return namespace["make"]


@dataclass(eq=False, slots=True)
class _Value:
    name: str | None
    """Of its raw value in the source. None for a constant that no call has needed so far."""
    buffer: _Value | None = None
    """The value that this one is a view of."""
    constant: NDArray | None = None
    read_only: bool = False
    shared: bool = False


class Recorder:
    """Takes the tracer's seat for one call, and leaves it at what a recipe could not repeat."""

    def __init__(self, operands: Sequence[NDArray]) -> None:
        numbers = range(len(operands))
        self._operands = [_Value(f"v{n}", shared=True) for n in numbers]
        self._lines = [f"v{n} = a{n}._raw" for n in numbers]
        self._bound: list[Any] = []
        # Holding the arrays keeps their ids apart.
        self._values = {id(a): (v, a) for a, v in zip(operands, self._operands, strict=True)}
        self._is_whole = len(operands) <= _MOST_OPERANDS

    def recipe(self, result: Any) -> Recipe | None:
        """The way to `result`, if everything on it can be repeated."""
        several, buffers = type(result) in (tuple, list), list(self._operands)
        outputs = [self._output(array, buffers) for array in (result if several else [result])]
        if not self._is_whole:
            return None
        listed = "".join(f"{output}, " for output in outputs)
        returned = (
            f"[{listed}]" if type(result) is list else f"({listed})" if several else outputs[0]
        )
        operands = ", ".join(f"a{n}" for n in range(len(self._operands)))
        body = "\n  ".join([f"[{operands}] = arrays", *self._lines, f"return {returned}"])
        bound = ", ".join(f"c{n}" for n in range(len(self._bound)))
        source = f"def make({bound}):\n def recipe(arrays, manager):\n  {body}\n return recipe"
        return _maker(source)(*self._bound)  # type: ignore[no-any-return]

    def ran(self, plan: Plan, arrays: tuple[NDArray, ...], unkeyed: Params, out: Any) -> None:
        op, results = plan.op, out if type(out) is tuple else (out,)
        largest = 0 if plan.views else max([result.size for result in results], default=0)
        inputs = [self._value(array) for array in arrays]
        too_much = largest > SMALL or len(self._lines) > _MOST_CALLS
        if op.data_dependent or op.draws or too_much or not self._is_whole:
            self.give_up()
        elif largest <= _LARGEST_CONSTANT and all(value.constant is not None for value in inputs):
            for result in results:
                self._keep(result)
        else:
            self._add(plan, inputs, unkeyed, results)

    def created(self, array: NDArray) -> None:
        if array._flags or array.size > _LARGEST_CONSTANT:
            self.give_up()
        else:
            self._keep(array)

    def took_value(self, array: NDArray, source: NDArray, new: bool) -> None:
        value = self._value(source)
        value.shared |= new
        self._values[id(array)] = value, array

    def give_up(self, *_: object) -> None:
        """Let the rest of the call run as it would unwatched."""
        self._is_whole = False
        self._values.clear()
        current.tracer = None

    reading = refuse = failed = closing = gradient_read = gradient_written = give_up

    def _add(
        self, plan: Plan, inputs: list[_Value], unkeyed: Params, results: tuple[NDArray, ...]
    ) -> None:
        assert plan.kernel
        first, names = inputs[0], [self._name_of(value) for value in inputs]
        if plan.op.memory == "overwrites" and (first.shared or first.buffer or first in inputs[1:]):
            names[0] = self._call(plan.backend.kernels["copy"], names[:1])
        name = self._call(plan.kernel, names, plan.arguments + unkeyed)
        for place, result in enumerate(results):
            several = isinstance(plan.results, list)
            value = _Value(self._call(getitem, [name], (place,)) if several else name)
            if plan.views:
                first.shared = True
                value.buffer = first.buffer or first
                value.read_only = first.read_only or plan.op.memory != "view"
            self._values[id(result)] = value, result

    def _keep(self, array: NDArray) -> _Value:
        """Make a constant of an array. Sharing its buffer keeps later writes away from it."""
        kept = wrap(type(array), array._raw, array._spec, array._manager._unowned)
        link(kept, array)
        value = _Value(None, constant=kept, shared=True)
        self._values[id(array)] = value, array
        return value

    def _value(self, array: Any) -> _Value:
        if id(array) in self._values:
            return self._values[id(array)][0]
        if getattr(array, "_flags", 0) & CONSTANT:
            return self._keep(array)
        self.give_up()
        return _Value("None")

    def _name_of(self, value: _Value) -> str:
        if value.name is None:
            assert value.constant is not None
            value.name = self._bind(value.constant._raw)
        return value.name

    def _bind(self, thing: Any) -> str:
        self._bound.append(thing)
        return f"c{len(self._bound) - 1}"

    def _call(self, kernel: Any, names: list[str], params: Params = ()) -> str:
        name, arguments = f"v{len(self._lines)}", ", ".join([*names, *map(self._bind, params)])
        self._lines.append(f"{name} = {self._bind(kernel)}({arguments})")
        return name

    def _output(self, array: NDArray | None, buffers: list[_Value]) -> str:
        """Wrap a result. `buffers` are those of the operands and earlier results, by number."""
        value = None if array is None else self._value(array)
        if array is None or value is None or not self._is_whole:
            return "None"
        if (value.buffer or value).constant is not None:
            value = _Value(self._call(array._spec.backend.kernels["copy"], [self._name_of(value)]))
        name, buffer = f"a{len(buffers)}", value.buffer or value
        kind, raw, spec = self._bind(type(array)), self._name_of(value), self._bind(array._spec)
        self._lines.append(f"{name} = wrap({kind}, {raw}, {spec}, manager)")
        if flags := array._flags & INDEXED | BORROWED * value.read_only:
            self._lines.append(f"{name}._flags = {flags}")
        if buffer in buffers:
            self._lines.append(f"link({name}, a{buffers.index(buffer)})")
        buffers.append(buffer)
        return name
