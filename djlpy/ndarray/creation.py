# mypy: disable-error-code="misc"
"""The methods of NDManager that make arrays from data or from a rule."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray as HostArray

from djlpy import dtypes
from djlpy.dtypes import DType, DTypeLike, Scalar, as_dtype
from djlpy.errors import DTypeError, GradientError, InvalidArgumentError, OutOfMemoryError
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.dispatch import apply
from djlpy.ndarray.importing import host_array
from djlpy.ndarray.listeners import current, in_any_thread, is_tracked
from djlpy.ndarray.ndlist import NDList
from djlpy.ndarray.scalars import as_scalar, constant
from djlpy.ndarray.sharing import BORROWED, wrap
from djlpy.ops.creation import ARANGE, EYE, FROM_HOST, FULL, LINSPACE, PROGRESSION, ZEROS
from djlpy.ops.rules import ShapeLike, integer, real
from djlpy.ops.shapes import ASTYPE, COPY
from djlpy.ops.spec import Shape, spec_of

if TYPE_CHECKING:
    from djlpy.ndarray.manager import NDManager


def _holds_tracked(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return any(map(_holds_tracked, data))
    return isinstance(data, NDArray) and is_tracked(data)


class CreationMethods:
    """Making arrays."""

    def create(
        self: NDManager, data: Any, dtype: DTypeLike | None = None, *, copy: bool = True
    ) -> NDArray:
        """Make an array of numbers, nested lists, a NumPy array or an NDArray of any backend.

        Python floats give float32 and arrays keep their dtype. With `copy=False` the array reads
        the NumPy array's memory, such as a memory-mapped file, and never writes to it.
        """
        dtype = None if dtype is None else as_dtype(dtype)
        if isinstance(data, NDArray):
            if data._spec.backend is self._backend:
                if dtype is None or dtype == data.dtype:
                    return apply(COPY, (data,), (), (), self)
                return apply(ASTYPE, (data,), (dtype,), (), self)
            if is_tracked(data):
                raise GradientError(
                    "no gradient flows to another backend or device; call stop_gradient() first"
                )
            data = data._on_host()
        elif in_any_thread and current.tape and _holds_tracked(data):
            raise GradientError("no gradient flows through a list; join its arrays with stack")
        self._check_open()
        try:
            host = host_array(data, dtype, None if self.device.is_gpu else bool(copy))
            raw = self._backend.from_numpy(host)
        except Exception as error:
            if self._backend.translate(error) is OutOfMemoryError:
                raise OutOfMemoryError(f"create: {error}") from error
            raise
        array = wrap(NDArray, raw, spec_of(self._backend, host.dtype, host.shape), self)
        if not copy:
            array._flags = BORROWED
        if in_any_thread and (tracer := current.tracer):
            tracer.created(array)
        return array

    def _adopt(self: NDManager, host: HostArray[Any]) -> NDArray:
        """`create` for a fresh NumPy array that nobody else holds, and so needs no copy."""
        array = self.create(host_array(host, None, None), copy=False)
        array._flags &= ~BORROWED
        return array

    def decode(self: NDManager, data: bytes) -> NDArray:
        """Read the bytes of `NDArray.encode`."""
        return NDList.decode(data, self).singleton_or_throw()

    def _from_host(
        self: NDManager, make: Callable[[], HostArray[Any]], shape: Shape, dtype: DType
    ) -> NDArray:
        """The fresh NumPy array that `make` returns. Compiled code calls it in every replay."""
        return apply(FROM_HOST, (constant(self, 0, dtype),), (shape,), (make, self._random), self)

    def full(
        self: NDManager, shape: ShapeLike, value: Scalar, dtype: DTypeLike | None = None
    ) -> NDArray:
        """Make an array with `value` everywhere."""
        value = as_scalar(value, "full", or_array=False)
        dtype = as_dtype(type(value) if dtype is None else dtype)
        return apply(FULL, (constant(self, value, dtype),), (shape,), (), self)

    def zeros(self: NDManager, shape: ShapeLike, dtype: DTypeLike = "float32") -> NDArray:
        """Make an array of zeros."""
        return apply(ZEROS, (constant(self, 0, as_dtype(dtype)),), (shape,), (), self)

    def ones(self: NDManager, shape: ShapeLike, dtype: DTypeLike = "float32") -> NDArray:
        """Make an array of ones."""
        return apply(FULL, (constant(self, 1, as_dtype(dtype)),), (shape,), (), self)

    def eye(
        self: NDManager,
        rows: int,
        columns: int | None = None,
        k: int = 0,
        dtype: DTypeLike = "float32",
    ) -> NDArray:
        """Make a matrix with ones on the `k`-th diagonal."""
        params = (rows, rows if columns is None else columns, k)
        return apply(EYE, (constant(self, 0, as_dtype(dtype)),), params, (), self)

    def arange(
        self: NDManager,
        start: float,
        stop: float | None = None,
        step: float = 1,
        dtype: DTypeLike | None = None,
    ) -> NDArray:
        """Count from `start` up to but not including `stop`; int64 if all three are integers."""
        if stop is None and dtype is None and type(start) is type(step) is int and step == 1:
            return apply(ARANGE, (constant(self, 0, dtypes.int64),), (max(start, 0),), (), self)
        bounds: list[Any] = [0, start, step] if stop is None else [start, stop, step]
        start, stop, step = bounds = [real(bound, "a bound of arange") for bound in bounds]
        whole = all(isinstance(bound, int) for bound in bounds)
        if step == 0 or not (whole or all(map(math.isfinite, bounds))):
            raise InvalidArgumentError(f"arange cannot count from {start} to {stop} by {step}")
        count = max(
            int(-((start - stop) // step)) if whole else math.ceil((stop - start) / step), 0
        )
        dtype = as_dtype((int if whole else float) if dtype is None else dtype)
        if count and dtype.kind in "ui":
            for end in (start, start + step * (count - 1)):
                constant(self, end, dtype)  # Refuses what the dtype cannot hold.
        return self._progression(start, step if count > 1 else 0, count, dtype)

    def _progression(
        self: NDManager, start: float, step: float, count: int, dtype: DType
    ) -> NDArray:
        whole = dtype.kind in "ui" and isinstance(start, int) and isinstance(step, int)
        wide = dtypes.int64 if whole else dtypes.float64
        operands = (constant(self, start if count else 0, wide), constant(self, step, wide))
        return apply(PROGRESSION, operands, (count, dtype), (), self)

    def linspace(
        self: NDManager,
        start: float,
        stop: float,
        num: int,
        endpoint: bool = True,
        dtype: DTypeLike = "float32",
    ) -> NDArray:
        """Make `num` evenly spaced values."""
        num, dtype = integer(num, "num"), as_dtype(dtype)
        if not dtypes.is_inexact(dtype):
            raise DTypeError(f"linspace makes floating-point arrays, not {dtype} ones")
        start, stop = real(start, "start"), real(stop, "stop")
        step = (stop - start) / max(num - bool(endpoint), 1)
        if not (endpoint and num > 1):
            return self._progression(start, step, num, dtype)
        bounds = tuple([constant(self, bound, dtypes.float64) for bound in (start, step, stop)])
        return apply(LINSPACE, bounds, (num, dtype), (), self)

    def hanning_window(self: NDManager, size: int, dtype: DTypeLike = "float32") -> NDArray:
        """Make the periodic Hann window, for `stft`."""
        angles = self.linspace(0, math.pi, size, endpoint=False, dtype=dtypes.float64)
        return angles.sin().square().to_type(dtype)
