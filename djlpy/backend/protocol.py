"""What a backend supplies: conversion to and from NumPy, and a table of kernels."""

import contextvars
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray as HostArray

from djlpy.device import Device
from djlpy.dtypes import DType
from djlpy.errors import DjlpyError, LinAlgError, OutOfMemoryError
from djlpy.ops.op import OPS
from djlpy.ops.spec import Shape, Spec

Kernel: TypeAlias = Callable[..., Any]
"""`kernel(*raw_operands, *params)`, with operands already cast and parameters already checked."""
KernelT = TypeVar("KernelT", bound=Kernel)
T = TypeVar("T")
Step: TypeAlias = tuple[str, tuple[int, ...]]
"""An op's name and the numbers of its operands: a chain's own come first, then each result."""


@dataclass(frozen=True)
class Specialized:
    """A kernel that is chosen once for each signature.

    `choose(*specs, *params)` returns a kernel that takes only the raw operands and any unkeyed
    parameters, or None to leave a composite to its portable definition.
    """

    choose: Callable[..., Kernel | None]


Kernels: TypeAlias = Mapping[str, Kernel | Specialized]


def bound(kernel: Kernel | Specialized | None, args: Sequence[Any]) -> Kernel | None:
    """An entry of a table as a kernel of the operands alone, given their specs and the params."""
    if isinstance(kernel, Specialized):
        return kernel.choose(*args)
    params = [arg for arg in args if not isinstance(arg, Spec)]
    return (lambda *operands: kernel(*operands, *params)) if kernel and params else kernel


def skipping_empty(name: str, kernel: Kernel | Specialized) -> Specialized:
    """`kernel`, which is spared the calls whose one result has no elements."""

    def choose(*args: Any) -> Kernel | None:
        result: Any = OPS[name].rule(*args).results
        if 0 not in result.shape:
            return bound(kernel, args)
        return lambda *_: args[0].backend.from_numpy(np.empty(result.shape, result.dtype))

    return Specialized(choose)


def takes_out(kernel: KernelT) -> KernelT:
    """Mark a kernel that writes its result into a buffer passed as `out=`, and returns it.

    `out` may be None. An elementwise kernel must be right when `out` is any of its operands.
    """
    kernel.takes_out = True  # type: ignore[attr-defined]
    return kernel


def _keep_freed_memory() -> None:
    """Spare mid-sized temporaries their page faults, at the price of up to 62 MiB of free heap.

    glibc returns freed blocks to the system unless it has seen a larger one freed, up to 32 MiB.
    This block is never touched, so it costs nothing, and other allocators ignore it.
    """
    np.empty(31 << 20, np.uint8)


class BackendDevice(Device):
    """A device that knows its backend's name. It equals and hashes as the plain device."""

    backend: str

    def __repr__(self) -> str:
        return repr(Device(*self))


class Backend(ABC):
    """One library on one device. A "raw" value is that library's own array."""

    ordered_scatter = False
    """Whether the last of several writes to one index wins. If not, the core sees to it."""

    def __init__(self, name: str, device: Device, kernels: Kernels) -> None:
        self.name = name
        self.device = BackendDevice(*device)
        self.device.backend = name
        self.kernels: Kernels = {
            "identity": lambda raw: raw,
            "require": self._require,
            "from_host": lambda zero, make, stream: self.from_numpy(make()),
            **kernels,
        }
        self.context = contextvars.Context()
        """Kernels run in a copy of this, where NumPy's floating-point warnings are off."""
        self.context.run(np.seterr, all="ignore")
        if not device.is_gpu:
            _keep_freed_memory()

    @abstractmethod
    def from_numpy(self, array: HostArray[Any]) -> Any:
        """Wrap a C-ordered array of a djlpy dtype. The result may share its memory."""

    @abstractmethod
    def to_numpy(self, raw: Any) -> HostArray[Any]:
        """Unwrap an array. On the CPU, the result may share its memory."""

    def from_dlpack(self, source: Any) -> tuple[Any, DType]:
        """Share another library's array on this GPU, which has no negative stride."""
        raise BufferError(f"{self} cannot take arrays through DLPack")

    def to_dlpack(self, raw: Any, stream: Any, max_version: tuple[int, int] | None) -> Any:
        """A capsule that shares a raw value on this GPU."""
        return raw.__dlpack__(stream=stream, max_version=max_version)

    def shape_of(self, raw: Any) -> Shape:
        """The shape of a raw value."""
        return tuple(raw.shape)

    def layout_of(self, raw: Any) -> object:
        """A hashable that is equal for buffers of one shape whose elements lie alike, or None."""
        return getattr(raw, "strides", None)

    def item(self, raw: Any) -> Any:
        """The Python number in a raw value of one element."""
        return raw.item()

    def writes_into(self, kernel: Kernel) -> bool:
        """Whether `kernel` takes `out=`."""
        return getattr(kernel, "takes_out", False)

    def synchronize(self) -> None:  # noqa: B027
        """Wait until the device has finished its work."""

    def free_memory(self) -> int | None:
        """The bytes that new arrays could take on a GPU, or None on the CPU."""
        return None

    def capture(self, run: Callable[[], T]) -> tuple[Callable[[], None], T] | None:
        """Record what `run` does as one launch, or return None if the backend cannot.

        `run` calls raw kernels on fixed buffers and has no side effects; it is called more than
        once. Returns the launcher and the recorded result, whose buffers hold nothing until the
        first launch, are refilled by each one and stay valid as long as the launcher lives.
        """
        return None

    def can_capture(self, op_name: str) -> bool:
        """Whether this op's kernel may be among those that `capture` records."""
        return False

    def fuse(self, steps: Sequence[Step], operands: Sequence[Spec], result: Spec) -> Kernel | None:
        """One kernel for a chain of elementwise ops of one dtype, if the backend can make it."""
        return None

    def translate(self, error: Exception) -> type[DjlpyError] | None:
        """The djlpy error that stands for one of the library's, if there is one."""
        if isinstance(error, np.linalg.LinAlgError):
            return LinAlgError
        return OutOfMemoryError if isinstance(error, MemoryError) else None

    def _require(self, flag: Any, error: type[DjlpyError], message: str) -> tuple[()]:
        if not flag:
            raise error(message)
        return ()

    def __str__(self) -> str:
        return f"{self.name} on {self.device}"


@dataclass(frozen=True)
class Provider:
    """What a plugin's `djlpy_provider` hook returns."""

    version: str
    """The version of the library behind it."""
    devices: Sequence[Device]
    """The devices that are present, the default first."""
    open: Callable[[Device], Backend]
