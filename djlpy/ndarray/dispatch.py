"""The one function through which every op passes."""

from __future__ import annotations

from operator import attrgetter
from typing import TYPE_CHECKING, Any, NoReturn

from djlpy.errors import DjlpyError
from djlpy.ndarray.listeners import current, in_any_thread
from djlpy.ndarray.planning import Plan, describe, plan_for
from djlpy.ndarray.recipes import repeated
from djlpy.ndarray.sharing import BORROWED, link, wrap
from djlpy.ops.op import Op, Params, Result
from djlpy.ops.shapes import ASTYPE, IDENTITY
from djlpy.ops.spec import spec_of

if TYPE_CHECKING:
    from djlpy.backend import Backend
    from djlpy.ndarray.array import NDArray
    from djlpy.ndarray.manager import NDManager

_raw_of = attrgetter("_raw")


def apply(
    op: Op,
    arrays: tuple[NDArray, ...],
    params: Params = (),
    unkeyed: Params = (),
    manager: NDManager | None = None,
) -> NDArray:
    """Run an op. The result belongs to `manager`, by default the first operand's.

    An op with several results returns them as a tuple; `Op.many` has the type for that.
    """
    # Up to three operands are spelled out: a loop would cost as much as a small kernel.
    first, count = arrays[0], len(arrays)
    plan: Plan | None
    try:
        if count == 1:
            plan = op.plans[first._spec, params]
        elif count == 2:
            plan = op.plans[first._spec, arrays[1]._spec, params]
        elif count == 3:
            plan = op.plans[first._spec, arrays[1]._spec, arrays[2]._spec, params]
        else:
            plan = None
    except (KeyError, TypeError, AttributeError):
        plan = None
    if plan is None:
        plan = plan_for(op, arrays, params)
    if manager is None:
        manager = first._manager
    kernel = plan.kernel
    if kernel is None:
        return _expand(plan, arrays, params, unkeyed, manager)  # type: ignore[no-any-return]

    # Holding the raw value until a view of it is linked warns off a writer in another thread.
    context, source, rest = plan.backend.context.copy(), first._raw, plan.arguments + unkeyed
    try:
        if count == 2 and not rest:
            raw = context.run(kernel, source, arrays[1]._raw)
        elif count == 1:
            raw = context.run(kernel, source, *rest) if rest else context.run(kernel, source)
        else:
            raw = context.run(kernel, *map(_raw_of, arrays), *rest)
    except Exception as error:
        raise_translated(error, plan, arrays)

    if plan.spec is None:
        out = _wrap_each(plan.results, raw, plan.backend, type(first), manager)
    else:
        out = wrap(type(first), raw, plan.spec, manager)
        if plan.views:
            link(out, first)
            if op.memory != "view":
                out._flags |= BORROWED
    if in_any_thread:
        if tracer := current.tracer:
            tracer.ran(plan, arrays, unkeyed, out)
        if tape := current.tape:
            tape.record(plan, arrays, unkeyed, out)
    return out  # type: ignore[no-any-return]


def raise_translated(error: Exception, plan: Plan, arrays: tuple[NDArray, ...]) -> NoReturn:
    """Raise a kernel's error as djlpy's own, where it has one."""
    if tracer := current.tracer:
        tracer.failed()
    # Another thread may have closed an operand after the plan was found.
    specs = [array._spec.checked() for array in arrays]
    own = None if isinstance(error, DjlpyError) else plan.backend.translate(error)
    if own is None:
        raise error
    raise own(f"{describe(plan.op, specs)}: {error}") from error


def _wrap_each(
    results: Any, raw: Any, backend: Backend, cls: type[NDArray], manager: NDManager
) -> Any:
    """Wrap several results, or one whose shape only the kernel knows."""
    if type(results) is list:
        pairs = zip(results, raw, strict=True)
        return tuple([_wrap_each(result, part, backend, cls, manager) for result, part in pairs])
    dtype, shape = results
    spec = spec_of(backend, dtype, backend.shape_of(raw) if shape is None else shape)
    return wrap(cls, raw, spec, manager)


def _expand(
    plan: Plan, arrays: tuple[NDArray, ...], params: Params, unkeyed: Params, manager: NDManager
) -> Any:
    """Run an op as other ops. One with a gradient of its own is still one step on the tape."""
    tape = current.tape if in_any_thread and plan.op.gradient and not plan.casts else None
    if tape:
        current.tape = None
    try:
        if unkeyed:
            out = _by_other_ops(arrays, plan, params, unkeyed, manager)
        else:
            out = repeated(plan, manager, _by_other_ops, arrays, (plan, params, (), manager))
    finally:
        if tape:
            current.tape = tape
    if tape:
        tape.record(plan, arrays, unkeyed, out)
    return out


def _by_other_ops(
    arrays: tuple[NDArray, ...], plan: Plan, params: Params, unkeyed: Params, manager: NDManager
) -> Any:
    """Casts and then the op itself, or its portable definition."""
    if plan.casts:
        pairs = zip(arrays, plan.casts, strict=True)
        cast = [
            a if a._spec.dtype == to else apply(ASTYPE, (a,), (to,), (), manager) for a, to in pairs
        ]
        out = apply(plan.op, tuple(cast), params, unkeyed, manager)
    else:
        assert plan.op.portable
        out = plan.op.portable(*arrays, *plan.params, *unkeyed)
    return _as_declared(plan.results, out, arrays, manager)


def _as_declared(
    results: Result | list[Result], out: Any, arrays: tuple[NDArray, ...], manager: NDManager
) -> Any:
    """Make what other ops returned a fresh, writable array of the declared dtype and owner."""
    if not isinstance(results, Result):
        return tuple(
            [_as_declared(r, o, arrays, manager) for r, o in zip(results, out, strict=True)]
        )
    if out._spec.dtype != results.dtype:
        return apply(ASTYPE, (out,), (results.dtype,), (), manager)
    if out._manager is manager and not out._flags and id(out) not in map(id, arrays):
        return out
    return apply(IDENTITY, (out,), (), (), manager)
