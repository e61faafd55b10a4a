"""The manager of arrays that are made without one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

from djlpy.backend import Backend, BackendDevice, get_backend
from djlpy.device import Device
from djlpy.errors import InvalidArgumentError
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.manager import NDManager
from djlpy.ndarray.planning import not_an_array

DeviceLike: TypeAlias = Device | str | None

_chosen: ContextVar[NDManager | None] = ContextVar("manager", default=None)
_defaults: dict[Backend, NDManager] = {}
_lock = threading.Lock()


def default_manager(device: DeviceLike = None) -> NDManager:
    """The manager that creation functions use, given their `device` argument.

    An array's `device` selects that array's backend too. Otherwise the backend is that of
    `use_manager`, or else of `DJLPY_BACKEND`. Closing a default manager starts a new one.
    """
    chosen = _chosen.get()
    backend = _backend_for(chosen, device)
    if chosen is not None and chosen._backend is backend:
        return chosen
    with _lock:
        if backend not in _defaults or not _defaults[backend].is_open:
            _defaults[backend] = NDManager.new_base_manager(backend.name, backend.device, "default")
        return _defaults[backend]


@contextmanager
def use_manager(manager: NDManager) -> Iterator[NDManager]:
    """Make `manager` the default one within a block, in this thread."""
    if not isinstance(manager, NDManager):
        raise InvalidArgumentError(f"use_manager needs an NDManager, not {manager!r}")
    token = _chosen.set(manager)
    try:
        yield manager
    finally:
        _chosen.reset(token)


def manager_like(x: NDArray, device: DeviceLike) -> NDManager:
    """The manager of `x`, unless `device` is somewhere else."""
    own = checked(x).manager
    backend = _backend_for(own, device)
    return own if backend is own._backend else default_manager(backend.device)


def checked(x: object) -> NDArray:
    """Return `x`, or say that it is not an NDArray."""
    if not isinstance(x, NDArray):
        raise not_an_array("djlpy.array_api", x)
    return x


def _backend_for(near: NDManager | None, device: DeviceLike) -> Backend:
    if near is not None and (device is None or device is near.device):
        return near._backend
    if isinstance(device, BackendDevice):
        return get_backend(device.backend, device)
    return get_backend(near.backend if near else None, device)
