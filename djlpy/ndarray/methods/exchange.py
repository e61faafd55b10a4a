# mypy: disable-error-code="misc"
"""Getting the elements out: to Python, other libraries, other devices and pickles."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray as HostArray

from djlpy.device import Device
from djlpy.errors import DTypeError, InvalidArgumentError, ShapeError
from djlpy.ndarray import dlpack, numpy_functions
from djlpy.ndarray.listeners import current, in_any_thread
from djlpy.ndarray.sharing import lend

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray
    from djlpy.ndarray.manager import NDManager

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
"""Of the Array API standard. One namespace serves them all."""


def _number(x: NDArray, kinds: str) -> Any:
    if x.ndim or x.dtype.kind not in kinds:
        raise DTypeError(f"an array {x._spec} does not convert to this kind of Python number")
    return x.item()


def _labelled(x: NDArray, name: str | None, requires_gradient: bool) -> NDArray:
    x.name = name
    return x.set_requires_gradient() if requires_gradient else x


def _restore(
    manager: NDManager, values: HostArray[Any], name: str | None, requires_gradient: bool
) -> NDArray:
    return _labelled(manager.create(values), name, requires_gradient)


class ExchangeMethods:
    """Getting the elements out: to Python, other libraries, other devices and pickles."""

    __slots__ = ()

    __array_ufunc__ = numpy_functions.run_ufunc
    __array_function__ = numpy_functions.run_function

    def _on_host(self: NDArray) -> HostArray[Any]:
        """The elements as a NumPy array that may share the buffer: to be read at once."""
        backend = self._spec.backend
        if in_any_thread and (tracer := current.tracer):
            tracer.reading(self)
        host: HostArray[Any] = backend.to_numpy(self._raw)
        return host

    def to_numpy(self: NDArray, copy: bool = True) -> HostArray[Any]:
        """The elements as a NumPy array.

        With `copy=False` on the CPU it is a read-only view, which later writes here do not reach.
        """
        host = self._on_host()
        if self.device.is_gpu:
            return host
        if copy:
            return host.copy(order="K")
        lend(self)
        view = host.view()
        view.flags.writeable = False
        return view

    def __array__(self: NDArray, dtype: Any = None, copy: bool | None = None) -> HostArray[Any]:
        if copy is not False:
            return np.array(self._on_host(), dtype, copy=None if self.device.is_gpu else True)
        if self.device.is_gpu:
            raise InvalidArgumentError("an array on a GPU cannot reach NumPy without a copy")
        return np.asarray(self.to_numpy(copy=False), dtype, copy=False)

    def tolist(self: NDArray) -> Any:
        """The elements as nested lists of Python numbers."""
        return self._on_host().tolist()

    def item(self: NDArray) -> Any:
        """The only element, as a Python number."""
        if self._spec.size != 1:
            raise ShapeError(
                f"only an array of one element is a number, not one of shape {self.shape}"
            )
        if in_any_thread and (tracer := current.tracer):
            tracer.reading(self)
        return self._spec.backend.item(self._raw)

    def __bool__(self: NDArray) -> bool:
        if self._spec.size != 1:
            raise ShapeError(
                f"the truth of an array of shape {self.shape} is ambiguous; use any or all"
            )
        return bool(self.item())

    def __int__(self: NDArray) -> int:
        return int(_number(self, "buif"))

    def __float__(self: NDArray) -> float:
        return float(_number(self, "buif"))

    def __complex__(self: NDArray) -> complex:
        return complex(_number(self, "buifc"))

    def __index__(self: NDArray) -> int:
        return int(_number(self, "ui"))

    def __format__(self: NDArray, spec: str) -> str:
        return format(self.item(), spec) if spec or not self.ndim else str(self)

    def to_device(self: NDArray, device: Device | str, /, *, stream: None = None) -> NDArray:
        """A copy on a device of this backend. It closes with this array's manager.

        `manager.create(array)` copies to another backend.
        """
        if stream is not None:
            raise InvalidArgumentError(f"djlpy chooses its own streams, but was given {stream!r}")
        if Device.parse(device) == self.device:
            return self.to_type(self.dtype)
        return self._manager.new_sub_manager(device).create(self)

    def encode(self: NDArray) -> bytes:
        """The array and its name as the bytes of an NDList of one, in DJL's encoding."""
        return self._manager._list([self]).encode()

    def __array_namespace__(self: NDArray, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise InvalidArgumentError(
                f"expected an Array API version of {', '.join(API_VERSIONS)}, "
                f"received {api_version!r}"
            )
        import djlpy.array_api

        return djlpy.array_api

    def __dlpack_device__(self: NDArray, /) -> tuple[int, int]:
        return dlpack.code_of(self.device)

    def __dlpack__(
        self: NDArray,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return dlpack.export(self, stream, max_version, dl_device, copy)

    def __reduce__(self: NDArray) -> tuple[Any, ...]:
        return _restore, (self.manager, self.to_numpy(), self.name, self.requires_gradient)

    def __copy__(self: NDArray) -> NDArray:
        """An array that requires a gradient gives a new one. Through others, gradients flow."""
        source = self.stop_gradient() if self.requires_gradient else self
        return _labelled(source.duplicate(), self.name, self.requires_gradient)

    def __deepcopy__(self: NDArray, memo: object) -> NDArray:
        return self.__copy__()
