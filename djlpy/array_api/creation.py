"""Making arrays."""

from typing import Any, Literal

import numpy as np

from djlpy import dtypes
from djlpy.array_api.managers import DeviceLike, checked, default_manager, manager_like
from djlpy.dtypes import DTypeLike, Scalar, as_dtype
from djlpy.errors import InvalidArgumentError
from djlpy.ndarray import dlpack, functions
from djlpy.ndarray.array import NDArray
from djlpy.ops.rules import ShapeLike


def asarray(
    obj: Any,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> NDArray:
    """Convert to an array. Outside memory is copied unless `copy` is False."""
    arrays = [obj] if isinstance(obj, NDArray) else _arrays_in(obj)
    if not arrays or (copy is False and arrays[0] is not obj):
        return default_manager(device).create(obj, dtype, copy=copy is not False)
    x = obj if arrays[0] is obj else _stacked(obj, arrays, dtype)
    manager = manager_like(x, device)
    if manager is x.manager and (dtype is None or as_dtype(dtype) == x.dtype):
        return x.to_type(x.dtype) if copy else x
    if copy is False:
        raise InvalidArgumentError("copy=False cannot change an array's dtype, device or backend")
    return manager.create(x, dtype)


def _arrays_in(obj: Any) -> list[NDArray]:
    """The arrays in nested lists. A row of plain numbers is passed over at once."""
    if isinstance(obj, list | tuple) and not dtypes.DEFAULTS.keys() >= set(map(type, obj)):
        return [array for item in obj for array in _arrays_in(item)]
    return [obj] if isinstance(obj, NDArray) else []


def _stacked(obj: Any, arrays: list[NDArray], dtype: DTypeLike | None) -> NDArray:
    """Nested lists that hold `arrays` as one, on their backend and with their gradients."""
    common = dtypes.promote(*{array.dtype for array in arrays})

    def stacked(item: Any) -> NDArray:
        if isinstance(item, list | tuple):
            return functions.stack(list(map(stacked, item)))
        if isinstance(item, NDArray):
            return item if dtype is None else item.to_type(dtype)
        # A Python number takes the arrays' precision, as it does in arithmetic.
        own = dtypes.with_scalar(common, item) if isinstance(item, dtypes.Scalar) else None
        return arrays[0].manager.create(item, own if dtype is None else dtype)

    return stacked(obj)


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> NDArray:
    """Take another library's array. Its memory is copied unless `copy` is False."""
    if isinstance(x, NDArray):
        return asarray(x, device=device, copy=copy is not False)
    return default_manager(device or dlpack.device_of(x)).from_dlpack(x, copy=copy is not False)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> NDArray:
    """Count from `start` up to but not including `stop`."""
    return default_manager(device).arange(start, stop, step, dtype)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    endpoint: bool = True,
) -> NDArray:
    """Make `num` evenly spaced values."""
    manager = default_manager(device)
    if not any(isinstance(end, complex | np.complexfloating) for end in (start, stop)):
        return manager.linspace(start, stop, num, endpoint, _float_unless(dtype))  # type: ignore[arg-type]
    real = manager.linspace(start.real, stop.real, num, endpoint, dtypes.float64)
    imag = manager.linspace(start.imag, stop.imag, num, endpoint, dtypes.float64)
    return real.complex(imag).to_type(complex if dtype is None else dtype)


def _float_unless(dtype: DTypeLike | None) -> DTypeLike:
    return float if dtype is None else dtype


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> NDArray:
    """Make a matrix with ones on the `k`-th diagonal."""
    return default_manager(device).eye(n_rows, n_cols, k, _float_unless(dtype))


def full(
    shape: ShapeLike,
    fill_value: Scalar,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> NDArray:
    """Make an array with one value everywhere."""
    return default_manager(device).full(shape, fill_value, dtype)


def ones(shape: ShapeLike, *, dtype: DTypeLike | None = None, device: DeviceLike = None) -> NDArray:
    """Make an array of ones."""
    return default_manager(device).ones(shape, _float_unless(dtype))


def zeros(
    shape: ShapeLike, *, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> NDArray:
    """Make an array of zeros. So does `empty`."""
    return default_manager(device).zeros(shape, _float_unless(dtype))


def full_like(
    x: NDArray, /, fill_value: Scalar, *, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> NDArray:
    """Make an array like `x` with one value everywhere."""
    return manager_like(x, device).full(x.shape, fill_value, x.dtype if dtype is None else dtype)


def ones_like(
    x: NDArray, /, *, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> NDArray:
    """Make an array of ones like `x`."""
    return full_like(x, 1, dtype=dtype, device=device)


def zeros_like(
    x: NDArray, /, *, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> NDArray:
    """Make an array of zeros like `x`. So does `empty_like`."""
    return manager_like(x, device).zeros(x.shape, x.dtype if dtype is None else dtype)


empty = zeros
empty_like = zeros_like


def meshgrid(*arrays: NDArray, indexing: Literal["xy", "ij"] = "xy") -> tuple[NDArray, ...]:
    """Make coordinate arrays of vectors. With "xy" the first two axes are swapped."""
    if indexing not in ("xy", "ij"):
        raise InvalidArgumentError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape = [checked(arrays[axis]).size for axis in axes]
    return tuple(
        x.reshape(x.size, *[1] * (len(axes) - 1 - axis)).broadcast(shape)
        for x, axis in zip(arrays, axes, strict=True)
    )


def tril(x: NDArray, /, *, k: int = 0) -> NDArray:
    """With zeros above the `k`-th diagonal."""
    return checked(x).tril(k)


def triu(x: NDArray, /, *, k: int = 0) -> NDArray:
    """With zeros below the `k`-th diagonal."""
    return checked(x).triu(k)
