"""The tree of managers, which decides when arrays' memory is freed."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, Self, TypeVar

from djlpy.backend import Backend, get_backend
from djlpy.device import Device
from djlpy.errors import BackendMismatchError, ClosedError, OwnershipError
from djlpy.ndarray.array import ClosedSpec, NDArray
from djlpy.ndarray.creation import CreationMethods
from djlpy.ndarray.dump import ManagerDump, buffer_bytes
from djlpy.ndarray.leaf import Leaf
from djlpy.ndarray.manager_exchange import ManagerExchangeMethods
from djlpy.ndarray.ndlist import NDList
from djlpy.ndarray.planning import not_an_array
from djlpy.ndarray.random import RandomMethods, RandomStream

Resource = TypeVar("Resource", bound=NDArray | Iterable[NDArray])

# Changes to the tree are rare and short, so one lock serves them all. Ops take none.
_lock = threading.RLock()
_numbers = itertools.count(1)


class NDManager(CreationMethods, RandomMethods, ManagerExchangeMethods):
    """Makes arrays on one backend and device, and frees them all when it closes.

    It holds arrays and sub-managers weakly, so whatever is dropped earlier is freed earlier.
    """

    _array_type = NDArray

    def __init__(
        self,
        backend: Backend,
        parent: NDManager | None,
        name: str | None,
        random: RandomStream,
        unowned: NDManager | None,
    ) -> None:
        """Use `new_base_manager` or `new_sub_manager`."""
        self._number = next(_numbers)
        self.name = name or f"{'sub' if parent else 'base'}-{self._number}"
        self._backend = backend
        self._parent = parent
        self._random = random
        self._unowned: NDManager = unowned or self
        """Beside the tree: never closes, and holds detached arrays and djlpy's own temporaries."""
        self._children: set[weakref.ref[NDManager]] = set()
        self._arrays: set[weakref.ref[NDArray]] = set()
        self._forget = self._arrays.discard
        # Capping or closing swaps this for a function that raises, so ops need no check.
        self._remember: Callable[[Any], None] = self._arrays.add
        self._refusal: Callable[[Any], NoReturn] | None = None
        self._is_open = True
        self._has_loans = False

    @classmethod
    def new_base_manager(
        cls, backend: str | None = None, device: Device | str | None = None, name: str | None = None
    ) -> NDManager:
        """Start a tree. Arguments win over `DJLPY_BACKEND` and `DJLPY_DEVICE`."""
        return new_manager(get_backend(backend, device), None, name)

    def new_sub_manager(
        self, device: Device | str | None = None, name: str | None = None
    ) -> NDManager:
        """Make a manager that closes with this one, or earlier."""
        backend = self._backend if device is None else get_backend(self.backend, device)
        with _lock:
            self._check_open()
            child = new_manager(backend, self, name)
            child._place = weakref.ref(child, self._children.discard)
            self._children.add(child._place)
        return child

    _place: weakref.ref[NDManager]
    """How the parent holds it."""

    @property
    def backend(self) -> str:
        """The name of the backend."""
        return self._backend.name

    @property
    def device(self) -> Device:
        """Where this manager's arrays are."""
        return self._backend.device

    @property
    def parent(self) -> NDManager | None:
        """The manager above this one, if any."""
        return self._parent

    @property
    def base(self) -> NDManager:
        """The topmost manager above this one on the same device."""
        manager = self
        while manager._parent and manager._parent._backend is self._backend:
            manager = manager._parent
        return manager

    @property
    def is_open(self) -> bool:
        """False once this manager, or one above it, has been closed."""
        return self._is_open

    def synchronize(self) -> None:
        """Wait until the device has finished its work, as a timing must."""
        self._backend.synchronize()

    def attach(self, resource: Resource) -> Resource:
        """Move an array, or all of a list of them, to this manager."""
        with _lock:
            for array in self._acceptable(resource):
                self._take(array)
                array._lenders = ()
        return resource

    def temp_attach(self, resource: Resource) -> Resource:
        """Move arrays here until this manager closes, when they go back."""
        with _lock:
            for array in self._acceptable(resource):
                if array._manager is not self:
                    array._lenders = (*getattr(array, "_lenders", ()), array._manager)
                    self._has_loans = True
                    self._take(array)
        return resource

    def ret(self, resource: Resource) -> Resource:
        """Move arrays to the parent, so that they outlive this manager."""
        self._check_open()
        if self._parent is None:
            raise OwnershipError(f"manager {self.name!r} has no parent to return arrays to")
        return self._parent.attach(resource)

    def cap(self) -> None:
        """Refuse further arrays, results of ops included, to find what would leak into here."""
        if self._unowned is self:
            raise OwnershipError("detached arrays have no manager to cap")
        with _lock:
            self._check_open()
            self._refuse(
                OwnershipError,
                f"manager {self.name!r} is capped; use a sub-manager, and make one of its arrays "
                "the first operand",
            )

    def close(self) -> None:
        """Free every array of this manager and of those below it. A second call does nothing."""
        if self._unowned is self:
            raise OwnershipError("detached arrays have no manager to close; close them one by one")
        with _lock:
            below = [self] if self._is_open else []
            for manager in below:
                if manager._children:
                    below += manager._live_children()
            for manager in reversed(below):
                manager._close_own()

    def debug_dump(self) -> ManagerDump:
        """This manager and those below it, with their arrays' counts and bytes."""
        with _lock:
            arrays = self._live_arrays()
            children = tuple(child.debug_dump() for child in self._live_children())
            return ManagerDump(self.name, len(arrays), buffer_bytes(arrays), children)

    def __enter__(self) -> Self:
        self._check_open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"NDManager({self.name!r}, {self._backend}{', closed' * (not self._is_open)})"

    @staticmethod
    def _list(arrays: Iterable[NDArray]) -> NDList:
        """For the methods of NDArray, which cannot import the list that imports them."""
        listed = list.__new__(NDList)  # They are known to be arrays.
        listed += arrays
        return listed

    def _check_open(self) -> None:
        if not self._is_open:
            raise ClosedError(f"manager {self.name!r} has been closed")

    def _refuse(self, error: type[Exception], message: str) -> None:
        def refusal(reference: object) -> NoReturn:
            hash(reference)  # A weak reference cannot be hashed for `_forget` once it is dead.
            raise error(message)

        self._remember = self._refusal = refusal

    def _live_children(self) -> list[NDManager]:
        children = [child for ref in self._children.copy() if (child := ref()) is not None]
        return sorted(children, key=lambda child: child._number)

    def _live_arrays(self) -> list[NDArray]:
        return [array for ref in self._arrays.copy() if (array := ref()) is not None]

    def _acceptable(self, resource: NDArray | Iterable[NDArray]) -> list[NDArray]:
        """Check a whole move before any of it is made."""
        self._check_open()
        arrays = list(resource) if isinstance(resource, list | tuple) else [resource]
        for array in arrays:
            if not isinstance(array, NDArray):
                raise not_an_array("attach", array)
            if array._spec.backend is not self._backend:
                raise BackendMismatchError(
                    f"manager {self.name!r} is for {self._backend}, but the array is of "
                    f"{array._spec.backend}; copy it across with manager.create(array)"
                )
            if self._refusal and array._manager is not self:
                self._refusal(array)
        return arrays  # type: ignore[return-value]

    def _take(self, array: NDArray) -> None:
        """Move an array here, with its gradient, whatever the cap."""
        if array._manager is not self:
            array._manager._forget(array._ref)
            array._manager = self
            array._ref = weakref.ref(array, self._forget)
            self._arrays.add(array._ref)
        gradient = array._node.gradient if type(array._node) is Leaf else None
        if gradient is not None and not gradient.is_closed:
            self._take(gradient)

    def _close_own(self) -> None:
        self._is_open = False
        self._refuse(ClosedError, f"manager {self.name!r} has been closed")
        if self._has_loans:
            for array in self._live_arrays():
                _give_back(array)
        spec = ClosedSpec(
            f"this array was freed when manager {self.name!r} closed; to keep an array, "
            "move it out first with ret or attach"
        )
        for array in self._live_arrays():
            array._close(spec)
        if self._parent:
            self._parent._children.discard(self._place)


def _give_back(array: NDArray) -> None:
    """Return a temporarily attached array to the latest of its earlier managers that is open."""
    lenders = [lender for lender in getattr(array, "_lenders", ()) if lender._is_open]
    if lenders:
        lenders.pop()._take(array)
        array._lenders = tuple(lenders)


def new_manager(
    backend: Backend, parent: NDManager | None = None, name: str | None = None
) -> NDManager:
    """A manager on an open backend."""
    random = parent._random if parent else RandomStream()
    if parent and parent._backend is backend:
        return NDManager(backend, parent, name, random, parent._unowned)
    unowned = NDManager(backend, None, "detached", random, None)
    return NDManager(backend, parent, name, random, unowned)
