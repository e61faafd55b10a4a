"""Decide, once for each signature, how an op runs."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from djlpy.backend.protocol import Backend, Kernel, Specialized
from djlpy.dtypes import DType
from djlpy.errors import (
    BackendError,
    BackendMismatchError,
    DjlpyError,
    DTypeError,
    OutOfMemoryError,
    ShapeError,
)
from djlpy.ops.op import Op, Params, Result
from djlpy.ops.spec import Shape, Spec, spec_of

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray

T = TypeVar("T")

_CACHE_LIMIT = 2048
_MOST_AXES = 64
_IMMUTABLE = frozenset([int, bool, float, str, type(None), FunctionType, Spec])
_spec_of = attrgetter("_spec")


@dataclass(eq=False, slots=True)
class Plan:
    """An op with everything decided that its operands' specs and its parameters can decide."""

    op: Op
    backend: Backend
    params: Params
    """As the rule normalised them."""
    results: Result | list[Result]
    spec: Spec | None
    """Of the result, if there is just one and its shape is known."""
    casts: Sequence[DType] | None = None
    """If set, the op runs again on operands cast to these."""
    kernel: Kernel | None = None
    """None if there are casts, or if the portable definition runs instead."""
    arguments: Params = ()
    """What the kernel takes after the operands."""
    takes_out: bool = False
    views: bool = False
    pullbacks: dict[Any, Any] = field(default_factory=dict)
    """The tape's, by which of the operands need a gradient."""


def remember(cache: dict[Any, T], key: Any, value: T) -> T:
    """Store a value. A full cache starts afresh, so ever new shapes do not make it grow."""
    if len(cache) >= _CACHE_LIMIT:
        cache.clear()
    cache[key] = value
    return value


def plan_for(op: Op, arrays: tuple[NDArray, ...], params: Params) -> Plan:
    """Look a plan up, or make it."""
    try:
        return op.plans[(*map(_spec_of, arrays), params)]  # type: ignore[no-any-return]
    except (KeyError, TypeError, AttributeError):
        pass
    specs = [_spec(op, array) for array in arrays]
    params = frozen(params)
    key = (*specs, params)
    try:
        plan: Plan | None = op.plans.get(key)
    except TypeError:
        raise DTypeError(f"{op.spelling} cannot take the arguments {params}") from None
    return plan or remember(op.plans, key, _plan(op, specs, params))


def _spec(op: Op, array: NDArray) -> Spec:
    if not hasattr(array, "_spec"):
        raise not_an_array(op.spelling, array)
    return array._spec.checked()


def not_an_array(name: str, value: object) -> DTypeError:
    """The error for an operand that is not an NDArray."""
    kind = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
    return DTypeError(f"{name} needs an NDArray, not a {kind}; convert it with manager.create")


def frozen(value: Any) -> Any:
    """A parameter as a cache key: nothing mutable may stay in it."""
    if type(value) in (tuple, list, range):
        return tuple([item if type(item) in _IMMUTABLE else frozen(item) for item in value])
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "_spec"):
        return frozen(value.tolist())
    return value


def _plan(op: Op, specs: list[Spec], params: Params) -> Plan:
    backend = _common_backend(op, specs)
    try:
        results, params, dtypes = op.rule(*specs, *params)
        if isinstance(results, Result) and results.shape is not None:
            _check_possible(results.dtype, results.shape)
    except DjlpyError as error:
        raise type(error)(f"{describe(op, specs)}: {error}") from None
    known = isinstance(results, Result) and results.shape is not None
    spec = spec_of(backend, *results) if known else None
    plan = Plan(op, backend, params, results, spec, views=op.memory.endswith("view"))
    if dtypes and any(spec.dtype != dtype for spec, dtype in zip(specs, dtypes, strict=True)):
        plan.casts = dtypes
    else:
        _choose_kernel(plan, specs)
    return plan


def _check_possible(dtype: DType, shape: Shape) -> None:
    """Refuse what each library would refuse in a way of its own."""
    if len(shape) > _MOST_AXES:
        raise ShapeError(f"an array has at most {_MOST_AXES} axes, not {len(shape)}")
    if math.prod(filter(None, shape)) * dtype.itemsize > sys.maxsize:
        raise OutOfMemoryError(f"no memory can hold a {dtype} array of shape {shape}")


def _choose_kernel(plan: Plan, specs: list[Spec]) -> None:
    kernel = plan.backend.kernels.get(plan.op.name)
    if isinstance(kernel, Specialized):
        plan.kernel = kernel.choose(*specs, *plan.params)
    else:
        plan.kernel, plan.arguments = kernel, plan.params
    if plan.kernel is not None:
        plan.takes_out = plan.backend.writes_into(plan.kernel)
    elif plan.op.portable is None:
        raise BackendError(f"{describe(plan.op, specs)}: {plan.backend} has no kernel for this")


def _common_backend(op: Op, specs: list[Spec]) -> Backend:
    backend: Backend = specs[0].backend
    for spec in specs:
        if spec.backend is not backend:
            raise BackendMismatchError(
                f"{op.spelling} was given an array of {backend} and one of {spec.backend}; "
                "copy one across with manager.create(array), or array.to_device(device)"
            )
    return backend


def describe(op: Op, specs: Sequence[Spec]) -> str:
    """An op's name and operands, for an error."""
    return f"{op.spelling}({', '.join(map(repr, specs[:4]))}{', ...' * (len(specs) > 4)})"
