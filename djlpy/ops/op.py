"""How an op is declared."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from djlpy.dtypes import DType, Scalar, with_scalar
from djlpy.ops.spec import Shape

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray

Params: TypeAlias = tuple[Any, ...]
Backward: TypeAlias = Callable[..., Sequence[Any]]

OPS: dict[str, Op] = {}


class Result(NamedTuple):
    """One output of an op. Without a shape, the shape is read from what the kernel returns."""

    dtype: DType
    shape: Shape | None


class Decision(NamedTuple):
    """What an op's rule makes of its operands' specs and its parameters."""

    results: Result | list[Result]
    params: Params = ()
    """The parameters in the one form that kernels and gradients see."""
    operands: Sequence[DType] | None = None
    """The dtypes to cast the operands to. Results are computed in these, then cast if need be."""


class Partial(NamedTuple):
    """A gradient that is zero outside a small part, so it is added in place instead of built."""

    add_into: Callable[[NDArray, bool], None]
    """Takes the total, and whether that is still all zeros."""


@dataclass(eq=False, slots=True)
class Op:
    """An operation: its rule, its gradient and, for a composite, its portable definition.

    An op takes `arity` arrays and then hashable parameters. A backend's kernel of the same name
    runs it. An op with a `portable` definition needs no kernel; one without is a primitive.
    """

    name: str
    arity: int | None
    rule: Callable[..., Decision]
    """`rule(*specs, *params)` checks the call and decides the results. Its answers are cached."""
    gradient: Backward | None = None
    """`gradient(needed, g, out, *operands, *params)` gives one gradient, or None, an operand."""
    _: KW_ONLY
    saves: Literal["nothing", "indices", "others", "operands", "result", "both"] = "nothing"
    """What the gradient reads; the rest are `Spec`s. "indices" are the integer and bool operands.
    With "others", each operand's gradient reads only the other operands."""
    portable: Callable[..., Any] | None = None
    elementwise: bool = False
    """A result's element depends only on the operands' at its place, so it may overwrite one."""
    memory: Literal["new", "view", "read-only view", "overwrites"] = "new"
    """How the first result may be related to the first operand's buffer."""
    effect: bool = False
    """The op does more than compute, so compiled code runs it every time and in order."""
    check: bool = False
    """Its only effect is to raise an error for some values."""
    data_dependent: bool = False
    """The result's shape depends on the operands' values."""
    scalar: Callable[[DType, Scalar], tuple[DType, Scalar]] = field(
        default=lambda dtype, value: (with_scalar(dtype, value), value)
    )
    """The dtype and value that a Python number takes as an operand beside an array."""
    spelling: str = ""
    """The name that users called, where several calls come down to one op."""
    plans: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    constants: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.spelling = self.spelling or self.name
        OPS.setdefault(self.name, self)

    @property
    def draws(self) -> bool:
        """Whether it advances a random stream, which is then its last unkeyed parameter."""
        return self.effect and not self.check

    def __repr__(self) -> str:
        return f"Op({self.name})"

    def spelled(
        self, spelling: str, rule: Callable[..., Decision], gradient: Backward | None = None
    ) -> Op:
        """The same kernel under another name, whose `rule` turns its parameters into this one's."""
        return replace(self, spelling=spelling, rule=rule, gradient=gradient or self.gradient)

    def __call__(self, *args: Any) -> NDArray:
        """Run an op that has one result, on `arity` arrays followed by its parameters."""
        result: NDArray = args[0]._dispatch(self, args[: self.arity], args[self.arity :])
        return result

    def many(self, *args: Any) -> tuple[NDArray, ...]:
        """Run an op that has several results."""
        results: tuple[NDArray, ...] = args[0]._dispatch(
            self, args[: self.arity], args[self.arity :]
        )
        return results

    def on(self, arrays: Sequence[NDArray], params: Params = (), unkeyed: Params = ()) -> NDArray:
        """Run the op on any number of arrays.

        `unkeyed` parameters follow the others but bypass the rule and its cache, so they may
        be unhashable or new in every call.
        """
        result: NDArray = arrays[0]._dispatch(self, tuple(arrays), params, unkeyed)
        return result


def each(*rules: Callable[..., Any] | None) -> Backward:
    """Make a gradient from one `rule(g, out, *operands, *params)` an operand; None means zero.

    The backward walk sums a rule's answer over broadcast axes and casts it to the operand's dtype.
    """

    def gradient(needed: Sequence[bool], *args: Any) -> list[Any]:
        return [rule(*args) if rule and need else None for rule, need in zip(rules, needed)]  # noqa: B905

    return gradient


def conj(x: NDArray) -> NDArray:
    """The conjugate, with no op spent on a real array."""
    return x.conj() if x.dtype.kind == "c" else x


def adjoint(x: NDArray) -> NDArray:
    """The conjugate transpose of the last two axes."""
    return conj(x).mT
