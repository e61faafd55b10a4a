"""Python numbers as operands. Each becomes a cached 0-d array, so kernels see only arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from djlpy import dtypes
from djlpy.dtypes import DType, Scalar
from djlpy.errors import DTypeError, InvalidArgumentError, ScalarOverflowError
from djlpy.ndarray.dispatch import apply
from djlpy.ndarray.planning import not_an_array, remember
from djlpy.ndarray.sharing import CONSTANT, wrap
from djlpy.ops.op import Op
from djlpy.ops.rules import shown
from djlpy.ops.spec import spec_of

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray
    from djlpy.ndarray.manager import NDManager

Operand: TypeAlias = "NDArray | Scalar | np.generic"

_constants: dict[Any, NDArray] = {}


def as_scalar(value: Any, name: str, or_array: bool = True) -> Scalar:
    """A Python or NumPy number as a Python number. `or_array`: the call takes NDArrays too."""
    if type(value) in dtypes.DEFAULTS:
        return value  # type: ignore[no-any-return]
    if isinstance(value, np.generic):
        value = value.item()
    for kind in dtypes.DEFAULTS:
        if isinstance(value, kind):
            return kind(value)  # type: ignore[no-any-return]
    if or_array:
        raise not_an_array(name, value)
    raise DTypeError(f"{name} needs a number, not {shown(value)}")


def constant(manager: NDManager, value: Scalar, dtype: DType) -> NDArray:
    """The 0-d array of a number on the manager's backend. No manager ever closes it."""
    # 0.0 and -0.0 are equal keys, but different operands.
    plain = type(value) is int or (value and type(value) is not complex)
    key = (manager._backend, dtype, value if plain else repr(value))
    array = _constants.get(key)
    if array is None:
        backend = manager._backend
        raw = backend.from_numpy(backend.context.copy().run(_stored, value, dtype))
        array = wrap(manager._array_type, raw, spec_of(backend, dtype, ()), manager._unowned)
        array._flags = CONSTANT
        remember(_constants, key, array)
    return array


def _stored(value: Scalar, dtype: DType) -> Any:
    if isinstance(value, complex) and dtype.kind not in "bc":
        raise DTypeError(f"a {dtype} array cannot hold the complex number {value}")
    try:
        return np.array(int(value) if dtype.kind in "ui" else value, dtype)  # type: ignore[arg-type]
    except OverflowError:
        raise ScalarOverflowError(f"{value} is out of range for {dtype}") from None
    except ValueError:
        raise InvalidArgumentError(f"a {dtype} array cannot hold {value}") from None


def operand(op: Op, array: NDArray, other: Any) -> NDArray:
    """`other` as the operand of `op` that stands beside `array`."""
    kind = type(other)
    if kind is type(array):
        return other  # type: ignore[no-any-return]
    if kind is not float and kind is not int:
        other = as_scalar(other, op.spelling)
        kind = type(other)
    key = (array._spec, kind, other if other and kind is not complex else repr(other))
    found: NDArray | None = op.constants.get(key)
    if found is None:
        dtype, value = op.scalar(array._spec.dtype, other)
        found = constant(array._manager, value, dtype)
        remember(op.constants, key, found)
    return found


def combine(op: Op, array: NDArray, other: Any) -> NDArray:
    """`op(array, other)`, where `other` may be a number."""
    return apply(op, (array, other if type(other) is type(array) else operand(op, array, other)))


def reflected(op: Op, array: NDArray, other: Any) -> NDArray:
    """`op(other, array)`, where `other` is a number."""
    return apply(op, (operand(op, array, other), array), (), (), array._manager)
