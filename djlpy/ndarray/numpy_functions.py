"""NumPy's ufuncs and reductions, called on an NDArray. They run djlpy's op of the same meaning."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.errors import DTypeError

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray

_REDUCTIONS: dict[Callable[..., Any], str] = {
    **{getattr(np, name): name for name in "all any max mean min prod std sum var".split()},
    np.amax: "max",
    np.amin: "min",
}
_PLAIN = np.empty(0)


@cache
def _by_ufunc(namespace: ModuleType) -> dict[np.ufunc, Any]:
    """NumPy knows its ufuncs by the Array API's names too."""
    names = [name for name in namespace.__all__ if isinstance(vars(np).get(name), np.ufunc)]
    return {getattr(np, name): getattr(namespace, name) for name in names}


def _unsupported(call: str) -> DTypeError:
    return DTypeError(
        f"NumPy's {call} takes no NDArray; use the array's methods, convert it with to_numpy(), "
        "or bring NumPy's arrays across with manager.create"
    )


def run_ufunc(x: NDArray, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
    """`np.exp(x)`, and also `numpy_value + x`."""
    own = _by_ufunc(x.__array_namespace__()).get(ufunc)
    if own is None or method != "__call__" or options:
        call = f"{ufunc.__name__}.{method}".removesuffix(".__call__")
        raise _unsupported(f"{call} with {', '.join(options)}" if options else call)
    # In a comparison, NumPy has turned its scalar into a 0-d array.
    return own(*[a[()] if type(a) is np.ndarray and not a.ndim else a for a in operands])


def run_function(x: NDArray, function: Any, types: Any, args: Any, options: Any) -> Any:
    """`np.mean(x)`. Any function but a reduction is left to NumPy, which reads a copy."""
    if function not in _REDUCTIONS:
        return _PLAIN.__array_function__(function, (), args, options)
    given = inspect.signature(function).bind(*args, **options).arguments
    given = {name: value for name, value in given.items() if value is not None}
    if "correction" in given and "ddof" not in given:
        given["ddof"] = given.pop("correction")
    if others := sorted(given.keys() - {"a", "axis", "keepdims", "ddof"}):
        raise _unsupported(f"{function.__name__} with {', '.join(others)}")
    return getattr(given.pop("a"), _REDUCTIONS[function])(**given)
