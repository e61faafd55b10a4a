"""Casting, and questions about dtypes and devices."""

from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from djlpy import dtypes
from djlpy.array_api.creation import asarray
from djlpy.array_api.managers import DeviceLike, checked, default_manager
from djlpy.backend import devices_of, get_backend
from djlpy.device import Device
from djlpy.dtypes import DType, DTypeLike, Scalar, as_dtype
from djlpy.errors import DTypeError, InvalidArgumentError
from djlpy.ndarray.array import NDArray

Kind: TypeAlias = DType | str | tuple[DType | str, ...]

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "ui",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "uifc",
}


class FloatInfo(NamedTuple):
    """The limits of a floating-point dtype, or of the parts of a complex one."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(value: NDArray | DTypeLike) -> DType:
    return value.dtype if isinstance(value, NDArray) else as_dtype(value)


def _of_kind(name: str, value: NDArray | DTypeLike, kinds: str) -> DType:
    if (dtype := _dtype_of(value)).kind not in kinds:
        raise DTypeError(f"{name} is not defined for {dtype}")
    return dtype


def astype(
    x: NDArray, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> NDArray:
    """The elements as another dtype. With `copy=False`, `x` itself if nothing changes."""
    return asarray(checked(x), dtype=dtype, device=device, copy=copy or None)


def can_cast(from_: NDArray | DTypeLike, to: DTypeLike, /) -> bool:
    """Whether `to` is large enough for the values. No float but float64 is for int32 or int64."""
    return bool(np.can_cast(_dtype_of(from_), as_dtype(to)))


def finfo(type: NDArray | DTypeLike, /) -> FloatInfo:
    """The limits of a floating-point dtype, as Python numbers."""
    info = np.finfo(_of_kind("finfo", type, "fc"))
    eps, largest, normal = float(info.eps), float(info.max), float(info.smallest_normal)
    return FloatInfo(info.bits, eps, largest, -largest, normal, info.dtype)


def iinfo(type: NDArray | DTypeLike, /) -> IntegerInfo:
    """The limits of an integer dtype."""
    info = np.iinfo(_of_kind("iinfo", type, "ui"))
    return IntegerInfo(info.bits, info.max, info.min, info.dtype)


def isdtype(dtype: DType, kind: Kind) -> bool:
    """Whether `dtype` is a given dtype or of a named kind, or of any in a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return as_dtype(dtype) == as_dtype(kind)
    if kind not in _KINDS:
        raise InvalidArgumentError(f"unknown kind {kind!r}; the kinds are {', '.join(_KINDS)}")
    return as_dtype(dtype).kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: NDArray | DTypeLike | Scalar) -> DType:
    """The dtype that these arrays, dtypes and numbers promote to."""
    numbers = [value for value in arrays_and_dtypes if isinstance(value, Scalar)]
    typed = [_dtype_of(value) for value in arrays_and_dtypes if not isinstance(value, Scalar)]
    if not typed:
        raise InvalidArgumentError("result_type needs at least one array or dtype")
    return reduce(dtypes.with_scalar, numbers, dtypes.promote(*typed))


class NamespaceInfo:
    """What the default manager's backend offers."""

    def capabilities(self) -> dict[str, Any]:
        """The optional features of the standard."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Device:
        """Where arrays are made if no device is named."""
        return default_manager().device

    def devices(self) -> tuple[Device, ...]:
        """The devices that are present."""
        name = default_manager().backend
        return tuple(get_backend(name, device).device for device in devices_of(name))

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        """The dtypes of Python's numbers and of indices, which are the same everywhere."""
        return {
            "real floating": dtypes.DEFAULTS[float],
            "complex floating": dtypes.DEFAULTS[complex],
            "integral": dtypes.DEFAULTS[int],
            "indexing": dtypes.int64,
        }

    def dtypes(self, *, device: DeviceLike = None, kind: Kind | None = None) -> dict[str, DType]:
        """The standard's dtypes that djlpy has, by name."""
        standard = [dtype for dtype in dtypes.ALL if dtype != dtypes.float16]
        return {dtype.name: dtype for dtype in standard if kind is None or isdtype(dtype, kind)}


def __array_namespace_info__() -> NamespaceInfo:
    """Describe the namespace's capabilities, devices and dtypes."""
    return NamespaceInfo()
