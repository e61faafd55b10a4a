"""The base of every layer and model."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray as HostArray

from djlpy.dtypes import DTypeLike, accumulator, inexact
from djlpy.errors import DTypeError, InvalidArgumentError, ShapeError, StateError
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.listeners import Unrecorded, current
from djlpy.ndarray.manager import NDManager
from djlpy.ndarray.planning import not_an_array
from djlpy.nn.arguments import is_compilable, takes_keyword
from djlpy.nn.djl_params import matched
from djlpy.nn.initializers import Initializer
from djlpy.nn.parameter import Parameter
from djlpy.nn.state import arrays_of, assign, read_state, write_state
from djlpy.nn.summary import shapes_in, table

if TYPE_CHECKING:
    from djlpy.formats import StrPath

_forward_takes = functools.lru_cache(maxsize=256)(takes_keyword)
_drawing = threading.RLock()


class _Summary(threading.local):
    outputs: dict[int, str] | None = None
    """While a summary is made, the shapes that each block has returned."""


class _FirstCall(threading.local):
    outermost: Block | None = None
    """The block whose first call this thread is in."""
    held: Collection[Parameter] = ()
    """Its parameters when they were last looked for."""


_summary, _first_call = _Summary(), _FirstCall()


class Block:
    """A function of arrays that has parameters. To write one, define `forward`.

    Attributes that are a `Parameter` or a `Block`, or lists, tuples or dicts of them, are found by
    themselves. A class whose `forward` does nothing but array ops, the same ones whenever the
    shapes are the same, may say `compilable = True`. Subclasses do not inherit that.
    """

    compilable = False
    __unwatched__: tuple[str, ...] = ("_has_run",)
    _has_run = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "training" in inspect.signature(cls.forward).parameters:
            raise DTypeError(f"{cls.__name__}.forward is never given training; read self.training")

    def forward(self, *inputs: Any, **options: Any) -> Any:
        """Compute the output. Call the block itself, not this."""
        raise DTypeError(f"{type(self).__name__} must define forward")

    def input_sizes(self, *inputs: Any) -> Mapping[str, int]:
        """The named sizes in this block's parameter shapes, read from its first inputs."""
        return {"features": size_of(self, _first_array(self, inputs), -1)}

    def __call__(self, *inputs: Any, training: bool | None = None, **options: Any) -> Any:
        """Run the block. `training` holds for this call and the blocks that it calls."""
        if inputs and type(inputs[0]) is np.ndarray:
            raise not_an_array(type(self).__name__, inputs[0])
        if training is not None:
            before, current.training = current.training, bool(training)
            try:
                return self(*inputs, **options)
            finally:
                current.training = before
        if self._has_run:
            output = self.forward(*inputs, **options)
        else:
            output = self._run_first(inputs, options)
        if _summary.outputs is not None:
            _summary.outputs[id(self)] = shapes_in(output)
        return output

    @property
    def training(self) -> bool:
        """Whether this thread is inside a call with `training=True`."""
        return current.training

    def children(self) -> dict[str, Block]:
        """The blocks directly inside this one, by name."""
        return {name: part for name, part in self._parts() if isinstance(part, Block)}

    def blocks(self) -> dict[str, Block]:
        """This block, named "", and all below it, depth first. A shared one appears once."""
        found: dict[int, tuple[str, Block]] = {}
        waiting: list[tuple[str, Block]] = [("", self)]
        while waiting:
            path, block = waiting.pop()
            if id(block) not in found:
                found[id(block)] = path, block
                waiting += [(_joined(path, n), b) for n, b in reversed(block.children().items())]
        return dict(found.values())

    def parameters(self) -> dict[str, Parameter]:
        """All that is saved, by names such as "0.weight". A shared parameter appears once."""
        names: dict[Parameter, str] = {}
        for path, block in self.blocks().items():
            for name, parameter in block._own_parameters().items():
                names.setdefault(parameter, _joined(path, name))
        return {name: parameter for parameter, name in names.items()}

    def trainable_arrays(self) -> dict[str, NDArray]:
        """The arrays that an optimizer should update. Those without a value yet are left out."""
        parameters = self.parameters().items()
        return {name: p.array for name, p in parameters if p.requires_gradient and p.is_initialized}

    @property
    def is_initialized(self) -> bool:
        """Whether every parameter has a value."""
        return all(parameter.is_initialized for parameter in self.parameters().values())

    @property
    def is_compilable(self) -> bool:
        """Whether this block and all below it say for themselves that they are `compilable`."""
        return all(map(is_compilable, self.blocks().values()))

    def initialize(self, manager: NDManager, *inputs: Any) -> Self:
        """Make `manager` the owner of the parameters that have no value yet.

        Given example inputs, as arrays or as shapes, they get their values now.
        """
        waiting = [p for p in self.parameters().values() if not p.is_initialized]
        for parameter in waiting:
            parameter._owner = manager
        if waiting and inputs:
            with Unrecorded():
                self(*[manager.zeros(x) if _is_shape(x) else x for x in inputs], training=False)
        return self

    def set_initializer(self, initializer: Initializer, name: str = "weight") -> Self:
        """Choose how the parameters whose names end in `name` get their first values."""
        chosen = {path: p for path, p in self.parameters().items() if path.endswith(name)}
        if not chosen:
            raise InvalidArgumentError(f"no parameter's name ends in {name!r}")
        for path, parameter in chosen.items():
            if parameter.is_initialized:
                raise StateError(
                    f"{path!r} has its value; set the initializer before the first call"
                )
        for parameter in chosen.values():
            parameter.initializer = initializer
        return self

    def freeze(self, frozen: bool = True) -> Self:
        """Keep training from changing anything in this block, or with False allow it again."""
        for parameter in self.parameters().values():
            parameter.freeze(frozen)
        return self

    def to(self, manager: NDManager, dtype: DTypeLike | None = None) -> Self:
        """Copy the parameters to a manager of any backend or device, and use those from now on."""
        moved = {}
        for parameter in self.parameters().values():
            if parameter.is_initialized:
                array = parameter.array.stop_gradient()
                moved[parameter] = manager.create(array, dtype if array.dtype.kind == "f" else None)
        for parameter, array in moved.items():
            parameter._hold(array)
        return self.initialize(manager)

    def state(self) -> dict[str, HostArray[Any]]:
        """A copy of every parameter, as NumPy arrays by name."""
        return {name: array.to_numpy() for name, array in arrays_of(self.parameters()).items()}

    def load_state(
        self,
        arrays: Mapping[str, HostArray[Any]],
        manager: NDManager | None = None,
        source: str = "the state",
    ) -> Self:
        """Take the values of `state`, all or none. Errors call them `source`."""
        assign(self.parameters(), {n: np.asarray(a) for n, a in arrays.items()}, manager, source)
        return self

    def save(self, path: StrPath) -> None:
        """Write the parameters to a safetensors file, atomically."""
        write_state(path, self.parameters())

    def load(self, path: StrPath, manager: NDManager | None = None) -> Self:
        """Read what `save` wrote, or the parameters in a trainer's checkpoint, on any backend.

        A file that does not fit changes nothing.
        """
        parameters = self.parameters()
        assign(parameters, read_state(path, parameters), manager, str(path), fresh=True)
        return self

    def load_params(self, path: StrPath, manager: NDManager | None = None) -> Self:
        """Read a Deep Java Library `.params` file, or the latest one in a folder."""
        from djlpy.formats import read_params

        params = read_params(path)
        arrays = matched(list(self.parameters()), params.parameters, str(params.path))
        return self.load_state(arrays, manager, str(params.path))

    def summary(self, *inputs: Any) -> str:
        """A table of the blocks, their parameters and, given inputs, their outputs' shapes."""
        outputs: dict[int, str] = {}
        before, _summary.outputs = _summary.outputs, outputs
        try:
            if inputs:
                self(*inputs, training=False)
        finally:
            _summary.outputs = before
        return table(self, outputs)

    def __str__(self) -> str:
        return self.summary()

    def _takes(self, option: str) -> bool:
        """Whether a container should hand it this keyword."""
        return _forward_takes(type(self).forward, option)

    def _parts(self) -> Iterator[tuple[str, Block | Parameter]]:
        for name, value in vars(self).items():
            yield from _parts_of(name, value)

    def _own_parameters(self) -> dict[str, Parameter]:
        return {name: part for name, part in self._parts() if isinstance(part, Parameter)}

    def _run_first(self, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        outer = _first_call.outermost
        _first_call.outermost = model = self if outer is None else outer
        try:
            with _drawing, Unrecorded():
                self._check_arrays_are_held(model)
                self._draw_parameters(inputs or tuple(options.values()), model)
            output = self.forward(*inputs, **options)
        finally:
            if outer is None:
                _first_call.outermost, _first_call.held = None, ()
        self._has_run = True
        return output

    def _check_arrays_are_held(self, model: Block) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, NDArray) or not value.requires_gradient:
                continue
            if not any(value is array for array in model.trainable_arrays().values()):
                raise StateError(
                    f"{type(self).__name__}.{name} requires a gradient, but would be neither "
                    "trained nor saved; make it an nn.Parameter"
                )

    def _draw_parameters(self, inputs: tuple[Any, ...], model: Block) -> None:
        waiting = [p for p in self._own_parameters().values() if not p.is_initialized]
        if not waiting:
            return
        if waiting[0] not in _first_call.held:
            _first_call.held = set(model.parameters().values())
        if any(p.requires_gradient and p not in _first_call.held for p in waiting):
            raise StateError(
                f"{type(model).__name__} calls a {type(self).__name__} that it does not hold, "
                "which would be neither trained nor saved with it. Keep that block in an "
                "attribute, alone or in a list or dict. If it is meant to be apart, run it first"
            )
        first = _first_array(self, inputs)
        named = any(isinstance(size, str) for p in waiting for size in p.shape)
        sizes = self.input_sizes(*inputs) if named else {}
        for parameter in waiting:
            parameter._draw(sizes, first.manager.base, accumulator(inexact(first.dtype)))


def size_of(block: Block, x: NDArray, axis: int) -> int:
    """The size of one axis of a block's input."""
    if not -x.ndim <= axis < x.ndim:
        raise ShapeError(f"{type(block).__name__} needs axis {axis}, but its input is {x.shape}")
    return x.shape[axis]


def _first_array(block: Block, inputs: Sequence[Any]) -> NDArray:
    first = inputs[0] if inputs else None
    if isinstance(first, tuple | list) and first and isinstance(first[0], NDArray):
        return first[0]
    if not isinstance(first, NDArray):
        raise not_an_array(type(block).__name__, first)
    return first


def _is_shape(value: object) -> bool:
    return type(value) is tuple and all(type(size) is int for size in value)


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _parts_of(name: str, value: object) -> Iterator[tuple[str, Block | Parameter]]:
    if isinstance(value, Block | Parameter):
        yield name, value
    elif isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _parts_of(_joined(name, str(key)), item)
