"""Composites on small arrays, where dispatching each op would cost more than its kernel.

The first call with a signature is recorded, and later ones call the same kernels directly.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from djlpy.ndarray.listeners import current, in_any_thread, listening
from djlpy.ndarray.planning import frozen, not_an_array, remember
from djlpy.ndarray.recorder import Recipe, Recorder
from djlpy.ndarray.sharing import alias

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray
    from djlpy.ndarray.manager import NDManager

T = TypeVar("T")

_recipes: dict[Hashable, Recipe | None] = {}
_UNSEEN: Any = object()
_spec_of = attrgetter("_spec")


def composite(
    function: Callable[..., T], arrays: tuple[NDArray, ...], *params: Any, spread: bool = True
) -> T:
    """`function(*arrays, *params)`, which does nothing but run ops chosen by specs and `params`.

    Equal parameters count as the same, so a number whose type matters must come as an array.
    Without `spread`, the function gets the arrays as one tuple.
    """
    first = arrays[0]
    try:
        specs = first._spec if len(arrays) == 1 else (*map(_spec_of, arrays),)
    except AttributeError:
        stranger = next(array for array in arrays if not hasattr(array, "_spec"))
        raise not_an_array(function.__name__.strip("_"), stranger) from None
    return repeated((function, specs, params), first._manager, function, arrays, params, spread)


def repeated(
    key: Hashable,
    manager: NDManager,
    function: Callable[..., T],
    arrays: Sequence[NDArray],
    args: Sequence[Any],
    spread: bool = False,
) -> T:
    """`function(arrays, *args)`, whose ops `key` decides and whose results are of `manager`."""
    if not in_any_thread or not _is_heard(arrays):
        try:
            recipe = _recipes.get(key, _UNSEEN)
        except TypeError:
            key = frozen(key)
            recipe = _look_up(key)
        if recipe is _UNSEEN:
            recipe = None
            if _is_plain(key) and all(a._spec.backend is manager._backend for a in arrays):
                result, recipe = _record(manager, function, arrays, args, spread)
                # A recipe gives this first result too, as that may be one of its constants.
                if remember(_recipes, key, recipe) is None:
                    return result
        if recipe is not None:
            try:
                return manager._backend.context.copy().run(recipe, arrays, manager)  # type: ignore[no-any-return]
            except Exception:
                pass  # Nothing outside has changed, and op by op it is raised with the op's name.
    return function(*arrays, *args) if spread else function(arrays, *args)


def _is_heard(arrays: Sequence[NDArray]) -> bool:
    """Whether the tracer or the tape needs to see each op."""
    tape = current.tape
    return bool(current.tracer or (tape and any(map(tape.tracks, arrays))))


def _look_up(key: Hashable) -> Recipe | None:
    try:
        return _recipes.get(key, _UNSEEN)
    except TypeError:
        return None


def _record(
    manager: NDManager,
    function: Callable[..., T],
    arrays: Sequence[NDArray],
    args: Sequence[Any],
    spread: bool,
) -> tuple[T, Recipe | None]:
    # Stand-ins tell an operand from another, or from a constant, that is the same array this time.
    stand_ins = tuple([alias(array, manager) for array in arrays])
    recorder = Recorder(stand_ins)
    with listening("tracer", recorder):
        result = function(*stand_ins, *args) if spread else function(stand_ins, *args)
        return result, recorder.recipe(result)


def _is_plain(key: object) -> bool:
    """Whether a key can be kept: it is hashable, and has no array whose value could change."""
    if type(key) is tuple:
        return all(map(_is_plain, key))
    return isinstance(key, Hashable) and not hasattr(key, "_raw")
