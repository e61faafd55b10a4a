"""What all optimizers share: the schedule, clipping, weight decay and the state of each weight."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray as HostArray

from djlpy.compiler import compile
from djlpy.dtypes import DType, accumulator, float16, float32, promote, real_of
from djlpy.errors import FormatError, InvalidArgumentError, ShapeError, StateError
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.listeners import Unrecorded, current
from djlpy.ndarray.manager import NDManager
from djlpy.nn.arguments import is_compilable
from djlpy.nn.parameter import Parameter
from djlpy.ops.spec import Shape
from djlpy.training.arguments import non_negative, positive
from djlpy.training.trackers import Rate

Numbers: TypeAlias = HostArray[Any]

_SMALL = 1 << 15
"""Elements in an average weight, up to which an update is compiled even if the model is not."""


class State(NamedTuple):
    """What an optimizer remembers of one weight."""

    slots: tuple[NDArray, ...]
    joined: int
    """The updates that were made before its first."""


class Optimizer(ABC):
    """Changes weights by their gradients. To write one, name its `slots` and define `change`.

    `rate` is a number, or a function of the update's number such as a tracker. `clip_value` bounds
    each element of a gradient, `clip_norm` the length of all of them together, and then
    `weight_decay` times the weight is added.
    """

    compilable = False
    slots: tuple[str, ...] = ()
    """The names of the arrays kept for each weight. They have its shape and start at zero."""
    __unwatched__ = ("rate", "updates", "_served", "_replay")

    def __init__(
        self,
        rate: Rate = 0.001,
        *,
        weight_decay: float = 0.0,
        clip_value: float | None = None,
        clip_norm: float | None = None,
    ) -> None:
        self.rate = rate if callable(rate) else non_negative(rate, "the learning rate")
        self.weight_decay = non_negative(weight_decay, "weight_decay")
        self.clip_value = None if clip_value is None else positive(clip_value, "clip_value")
        self.clip_norm = None if clip_norm is None else positive(clip_norm, "clip_norm")
        self.updates = 0
        """How many updates it has made."""
        self._states: dict[str, State] = {}
        self._served: set[Parameter] = set()
        self._cohorts: list[int] = []
        self._is_mixed = self._gains_by_replay = False
        self._replay = compile(Optimizer._apply, watch=())
        self.dtype: DType = float32
        """Of the rates: wide enough for every weight."""

    @abstractmethod
    def change(self, weight: NDArray, gradient: NDArray, *arrays: NDArray) -> NDArray:
        """What to subtract from `weight`.

        `arrays` are the 0-d values of `schedule`, and then the slots, to be updated in place.
        """

    def schedule(self, rates: Numbers, ages: Numbers) -> Sequence[Numbers]:
        """The numbers that differ between updates. An age counts one weight's updates from 1."""
        return (rates,)

    @property
    def is_linear(self) -> bool:
        """Whether gradients that hold the rate already will do, with None for the `numbers`.

        Multiplying the loss by the rate then saves a pass over every weight.
        """
        return False

    def update(self, weights: Mapping[str, NDArray] | Sequence[NDArray]) -> None:
        """Update arrays in place by the gradients that the latest `backward` left on them."""
        if tracer := current.tracer:
            tracer.refuse("Optimizer.update counts its calls in Python; a Trainer compiles it")
        if not isinstance(weights, Mapping):
            weights = {str(place): weight for place, weight in enumerate(weights)}
        if not weights:
            raise InvalidArgumentError("there are no weights to update")
        with Unrecorded():
            self.prepare(weights)
            numbers = self.numbers(None, next(iter(weights.values())).manager)
            gradients = [weight.gradient for weight in weights.values()]
            self.apply(weights, gradients, numbers)
        self.updates += 1

    def serve(self, parameters: Collection[Parameter]) -> None:
        """Refuse a second model, which would inherit the first one's averages and schedule."""
        remembers = self.updates and (self.slots or callable(self.rate))
        if remembers and self._served and self._served.isdisjoint(parameters):
            raise StateError(
                f"this {type(self).__name__} has made {self.updates} updates to another model; "
                "each model needs an optimizer of its own"
            )
        self._served = set(parameters)

    def prepare(self, weights: Mapping[str, NDArray]) -> None:
        """Give each weight its state, beside it, before `numbers` and `apply`."""
        for name, weight in weights.items():
            state, dtype = self._states.get(name), accumulator(weight.dtype)
            if state is None:
                zeros = tuple(weight.manager.zeros(weight.shape, dtype) for _ in self.slots)
                self._states[name] = State(zeros, self.updates)
            elif state.slots and state.slots[0].shape != weight.shape:
                raise ShapeError(
                    f"this optimizer knows {name!r} with shape {state.slots[0].shape}, not "
                    f"{weight.shape}; each model needs an optimizer of its own"
                )
            elif any(s.manager is not weight.manager or s.dtype != dtype for s in state.slots):
                moved = tuple(weight.manager.create(slot, dtype) for slot in state.slots)
                self._states[name] = State(moved, state.joined)
        self._cohorts[:] = sorted({self._states[name].joined for name in weights})
        dtypes = {weight.dtype for weight in weights.values()}
        self.dtype, self._is_mixed = real_of(promote(float32, *dtypes)), len(dtypes) > 1
        sizes = {id(weight): weight.size for weight in weights.values()}
        are_distinct = len(sizes) == len(weights)
        are_small = sum(sizes.values()) <= _SMALL * len(sizes)
        self._gains_by_replay = bool(self.slots) and are_distinct and are_small

    def numbers(self, count: int | None, manager: NDManager) -> list[NDArray]:
        """Vectors that hold what `apply` takes in each of the next `count` updates.

        With None, the 0-d arrays of the next one.
        """
        updates = np.arange(self.updates + 1, self.updates + (count or 1) + 1)
        if callable(self.rate):
            name = "the tracker's learning rate"
            rates = np.array([non_negative(self.rate(update), name) for update in updates.tolist()])
        else:
            rates = np.full(len(updates), non_negative(self.rate, "the learning rate"))
        return [
            manager.create(numbers if count else numbers[0, ...], self.dtype)
            for joined in self._cohorts
            for numbers in self.schedule(rates, updates - joined)
        ]

    def apply(
        self,
        weights: Mapping[str, NDArray],
        gradients: Sequence[NDArray | None],
        numbers: Sequence[Any],
    ) -> None:
        """One update, in array ops alone. A weight without a gradient is left as it is."""
        if self._gains_by_replay and is_compilable(self):
            self._replay(self, dict(weights), list(gradients), list(numbers))
        else:
            self._apply(weights, gradients, numbers)

    def _apply(
        self,
        weights: Mapping[str, NDArray],
        gradients: Sequence[NDArray | None],
        numbers: Sequence[Any],
    ) -> None:
        if self.clip_value or self.clip_norm:
            gradients = self._clipped(gradients)
        width = len(numbers) // len(self._cohorts)
        for (name, weight), gradient in zip(weights.items(), gradients, strict=True):
            if gradient is None:
                continue
            slots, joined = self._states[name]
            own = numbers[self._cohorts.index(joined) * width :][:width]
            if converts := self._is_mixed or weight.dtype == float16:
                # The slots have this dtype, whatever another weight has made of the rate or norm.
                dtype = accumulator(weight.dtype)
                gradient = gradient.to_type(dtype)
                own = [n if n is None else n.to_type(real_of(dtype)) for n in own]
            gradient = self._decayed(weight, gradient) if self.weight_decay else gradient
            change = self.change(weight, gradient, *own, *slots)
            weight.subi(change.to_type(weight.dtype) if converts else change)

    def _decayed(self, weight: NDArray, gradient: NDArray) -> NDArray:
        return gradient + weight * self.weight_decay

    def _clipped(self, gradients: Sequence[NDArray | None]) -> Sequence[NDArray | None]:
        if bound := self.clip_value:
            gradients = [g if g is None else g.clip(-bound, bound) for g in gradients]
        if self.clip_norm and (norms := [g.norm() for g in gradients if g is not None]):
            scale = self.clip_norm / norms[0].stack(norms[1:]).norm().maximum(self.clip_norm)
            gradients = [g if g is None else g * scale for g in gradients]
        return gradients

    def arrays(self) -> dict[str, NDArray]:
        """The slots of every weight, by names such as "0.weight/mean"."""
        return {
            f"{name}/{slot}": array
            for name, state in self._states.items()
            for slot, array in zip(self.slots, state.slots, strict=True)
        }

    def state(self) -> dict[str, Any]:
        """What it has learned besides its `arrays`, as data for JSON. Settings are not included."""
        joined = {name: state.joined for name, state in self._states.items()}
        return {"class": type(self).__name__, "updates": self.updates, "joined": joined}

    def check_state(
        self,
        record: Mapping[str, Any],
        arrays: Mapping[str, Numbers],
        shapes: Mapping[str, Shape],
        source: str,
    ) -> None:
        """Refuse a `state` that is not this kind of optimizer's, for weights of these shapes."""
        if record["class"] != type(self).__name__:
            raise FormatError(
                f"{source} holds the state of {record['class']}; expected {type(self).__name__}"
            )
        expected = {f"{n}/{slot}": shapes.get(n) for n in record["joined"] for slot in self.slots}
        for name in [*expected, *arrays]:
            found = arrays[name].shape if name in arrays else None
            if found is None or found != expected.get(name):
                raise FormatError(
                    f"the optimizer's array {name!r} has shape {found} in {source}; "
                    f"expected {expected.get(name)}"
                )

    def load_state(
        self, record: Mapping[str, Any], arrays: Mapping[str, Numbers], manager: NDManager
    ) -> None:
        """Go on from a `state` and its arrays, which it keeps and writes to."""
        self._states = {
            name: State(tuple(manager._adopt(arrays[f"{name}/{s}"]) for s in self.slots), joined)
            for name, joined in record["joined"].items()
        }
        self.updates, self._served = record["updates"], set()
