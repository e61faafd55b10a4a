"""A block's parameters in files, and giving them values from outside: all of them, or none."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray as HostArray

from djlpy.errors import FormatError, InvalidArgumentError, StateError
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.manager import NDManager
from djlpy.ndarray.mutation import take_value
from djlpy.nn.parameter import Parameter
from djlpy.ops.spec import Shape

if TYPE_CHECKING:
    from djlpy.formats import Deferred, ModelFile, StrPath

_BLOCK = "block", 1
CHECKPOINT = "checkpoint", 1
"""The kind and version of a trainer's file."""
MODEL = "model"
"""The part of a checkpoint that holds the parameters."""


def arrays_of(parameters: Mapping[str, Parameter]) -> dict[str, NDArray]:
    """The value of every parameter."""
    for name, parameter in parameters.items():
        if not parameter.is_initialized:
            raise StateError(f"the parameter {name!r} has no value yet; run its block first")
    return {name: parameter.array for name, parameter in parameters.items()}


def deferred(arrays: Mapping[str, NDArray]) -> dict[str, Deferred]:
    """Arrays that a file reads where they lie, one at a time."""
    from djlpy.formats import Deferred

    return {name: Deferred(a.shape, a.dtype, a._on_host) for name, a in arrays.items()}


def write_state(path: StrPath, parameters: Mapping[str, Parameter]) -> None:
    """Save a block's parameters."""
    from djlpy.formats import save_model

    save_model(path, *_BLOCK, deferred(arrays_of(parameters)))


def read_state(path: StrPath, parameters: Mapping[str, Parameter]) -> dict[str, HostArray[Any]]:
    """The values of the parameters in a file, whose shapes are checked before any is read."""
    opened, start = _opened(path)
    with opened as file:
        shapes = {n.removeprefix(start): s for n, s in file.shapes.items() if n.startswith(start)}
        check_shapes(parameters, shapes, str(path))
        return {name: file.read(start + name) for name in shapes}


def _opened(path: StrPath) -> tuple[ModelFile, str]:
    """A block's file or a checkpoint, and how the names of the parameters start in it."""
    from djlpy.formats import ModelFile

    try:
        return ModelFile(path, *_BLOCK), ""
    except FormatError:
        with suppress(FormatError):
            return ModelFile(path, *CHECKPOINT), MODEL + "/"
        raise


def check_shapes(
    parameters: Mapping[str, Parameter], shapes: Mapping[str, Shape], source: str
) -> None:
    """Refuse arrays that are not exactly the parameters, naming the first that is wrong."""
    # Within one block, a size's name stands for one number.
    sizes: dict[tuple[str, str], int] = {}
    for name, parameter in parameters.items():
        if name not in shapes:
            raise FormatError(f"{source} has no value for the parameter {name!r}")
        block, shape = name.rpartition(".")[0], shapes[name]
        expected = parameter.shape
        if len(expected) == len(shape):
            expected = tuple(
                sizes.setdefault((block, size), found) if isinstance(size, str) else size
                for size, found in zip(expected, shape, strict=True)
            )
        if expected != shape:
            raise FormatError(
                f"the parameter {name!r} has shape {expected} in the model, but {shape} in {source}"
            )
    for name in shapes:
        if name not in parameters:
            raise FormatError(f"{source} has the parameter {name!r}, which the model lacks")


def assign(
    parameters: Mapping[str, Parameter],
    arrays: Mapping[str, HostArray[Any]],
    manager: NDManager | None,
    source: str,
    fresh: bool = False,
) -> None:
    """Check every array and convert it, and only then change the parameters.

    Arrays that are `fresh` have no other holder, and are not copied.
    """
    check_shapes(parameters, {name: array.shape for name, array in arrays.items()}, source)
    ready = []
    for name, parameter in parameters.items():
        array, old = arrays[name], parameter._array
        if array.dtype.kind not in "fc" and parameter.trainable:
            raise FormatError(
                f"the parameter {name!r} is {array.dtype} in {source}; expected floats"
            )
        old = None if old is None or old.is_closed else old
        owner = manager or (parameter._owner if old is None else old.manager)
        if owner is None:
            raise InvalidArgumentError(f"pass a manager: the parameter {name!r} has none yet")
        dtype = None if old is None else old.dtype
        adopts = fresh and (old is None or array.dtype == dtype)
        ready.append(
            (parameter, old, owner._adopt(array) if adopts else owner.create(array, dtype))
        )
    for parameter, old, new in ready:
        if old is not None and old.manager is new.manager:
            # Optimizers and compiled functions go on with the same array.
            take_value(old, new)
        else:
            parameter._hold(new)
