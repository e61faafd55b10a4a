"""What is known of an array without looking at its elements."""

from __future__ import annotations

import math
import threading
import weakref
from functools import lru_cache
from typing import Any, TypeAlias

from djlpy.dtypes import DType

Shape: TypeAlias = tuple[int, ...]


class Spec:
    """A backend, dtype and shape. Equal specs are one object, so they hash by identity, quickly."""

    __slots__ = ("__weakref__", "backend", "dtype", "ndim", "shape", "size")

    def __init__(self, backend: Any, dtype: DType, shape: Shape) -> None:
        self.backend = backend
        self.dtype = dtype
        self.shape = shape
        self.ndim = len(shape)
        self.size = math.prod(shape)

    def checked(self) -> Spec:
        """The spec itself. That of a closed array raises instead, as on any other use."""
        return self

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


_specs: weakref.WeakValueDictionary[Any, Spec] = weakref.WeakValueDictionary()
_lock = threading.RLock()


@lru_cache(maxsize=1024)
def spec_of(backend: Any, dtype: DType, shape: Shape) -> Spec:
    """Return the one `Spec` with these fields."""
    key = (backend, dtype, shape)
    with _lock:
        return _specs.setdefault(key, Spec(*key))
