"""What a family of the wide benchmark is given, and the rows that it yields.

A family is a function from a `Plan` to `Row`s, in a module that `wide.FAMILIES` names.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from timing import best_times

from djlpy import list_backends
from djlpy.device import Device

NO_BACKEND = "-"
"""The backend of work that uses none, such as reading a table."""

Run = Callable[[], object]


class Row(NamedTuple):
    """One piece of work on one backend and one kind of input, in seconds a call."""

    name: str
    backend: str
    case: str
    ours: float
    theirs: float | None
    """None if no peer does this work."""
    peer: str
    target: float
    """The most that `ours / theirs` should be."""
    reason: str = ""
    """Why the target cannot be met, if djlpy must do work that the peer leaves out."""
    grown_from: str = ""
    """The case of which this one is ten times the size. The growth check compares the two."""


class Plan(NamedTuple):
    """What the command line asked for."""

    pattern: str = ""
    cases: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()
    device: str = "cpu"
    rounds: int | None = None
    quick: bool = False
    """A rehearsal: the family shrinks its inputs, and the times mean nothing."""

    def wants(self, name: str, case: str) -> bool:
        """Whether to time this. Ask before making large inputs."""
        return bool(re.search(self.pattern, name)) and (not self.cases or case in self.cases)

    def chosen_backends(self) -> list[str]:
        """The backends asked for, or else all that have the device."""
        device = Device.parse(self.device)
        return list(self.backends) or [i.name for i in list_backends() if device in i.devices]

    def time(self, *runs: Run, rounds: int = 5, least: float = 0.02) -> list[float]:
        """Each run's best seconds a call, in alternating rounds; `--rounds` overrides `rounds`."""
        rounds, least = (1, 0) if self.quick else (self.rounds or rounds, least)
        return list(best_times(dict(enumerate(runs)), rounds, least).values())

    def compare(
        self, ours: Mapping[str, Run], theirs: Run | None, rounds: int, **fields: Any
    ) -> Iterator[Row]:
        """Time `ours` on each backend beside one peer. `fields` are the rest of each row."""
        times = self.time(*ours.values(), *filter(None, [theirs]), rounds=rounds)
        for backend, seconds in zip(ours, times, strict=False):
            yield Row(backend=backend, ours=seconds, theirs=theirs and times[-1], **fields)
