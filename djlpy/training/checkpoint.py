"""Everything that a run needs to go on as if it had not stopped, in one file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray as HostArray

from djlpy.errors import FormatError
from djlpy.formats import ModelFile, StrPath, save_model
from djlpy.ndarray.manager import NDManager
from djlpy.nn.state import CHECKPOINT, MODEL, arrays_of, assign, check_shapes, deferred
from djlpy.training.listeners import Listener
from djlpy.training.replicas import shared

if TYPE_CHECKING:
    from djlpy.training.trainer import Trainer

Arrays = Mapping[str, HostArray[Any]]


def save(
    trainer: Trainer, manager: NDManager, path: StrPath, listeners: Sequence[Listener]
) -> None:
    """Rank 0 writes, atomically."""
    with trainer.group.agreement():
        streams = trainer.group.all_gather(manager.random_state)
        if trainer.group.rank == 0:
            parts: dict[str, Mapping[str, Any]] = {
                MODEL: deferred(arrays_of(trainer.block.parameters())),
                "optimizer": deferred(trainer.optimizer.arrays()),
            }
            parts |= {name: listener.state() for name, listener in _named(listeners).items()}
            arrays = {f"{part}/{n}": a for part, own in parts.items() for n, a in own.items()}
            record = {
                "history": trainer.history,
                "optimizer": trainer.optimizer.state(),
                "stopped": trainer.is_stopped,
                "streams": streams,
            }
            save_model(path, *CHECKPOINT, arrays, record)


def load(
    trainer: Trainer, manager: NDManager, path: StrPath, listeners: Sequence[Listener]
) -> None:
    """Rank 0 reads, for all. A file that does not fit changes nothing."""
    group, source = trainer.group, str(path)
    with group.agreement():
        state = shared(_read(path) if group.rank == 0 else None, group, manager)
        assert state
        record, arrays = state
        model, slots = _part(arrays, MODEL), _part(arrays, "optimizer")
        shapes = {name: array.shape for name, array in model.items()}
        check_shapes(trainer.block.parameters(), shapes, source)
        try:
            trainer.optimizer.check_state(record["optimizer"], slots, shapes, source)
            history = {name: list(map(float, values)) for name, values in record["history"].items()}
            stopped, streams = bool(record["stopped"]), record["streams"]
            for stream in streams:
                np.random.PCG64(0).state = stream
        except FormatError:
            raise
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise FormatError(f"{source} has damaged metadata ({error!r})") from error
    assign(trainer.block.parameters(), model, manager, source, fresh=True)
    trainer.optimizer.load_state(record["optimizer"], slots, manager)
    trainer.history.clear()
    trainer.history.update(history)
    trainer.is_stopped = stopped
    if group.rank < len(streams):
        manager.random_state = streams[group.rank]
    for name, listener in _named(listeners).items():
        if own := _part(arrays, name):
            listener.load_state(own)


def _read(path: StrPath) -> tuple[dict[str, Any], Arrays]:
    with ModelFile(path, *CHECKPOINT) as file:
        return file.metadata, file.read_all()


def _part(arrays: Arrays, part: str) -> dict[str, HostArray[Any]]:
    start = part + "/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def _named(listeners: Sequence[Listener]) -> dict[str, Listener]:
    """By class and place among that class, so that adding another kind shifts nothing."""
    kinds = [type(listener).__name__ for listener in listeners]
    return {f"{kind}.{kinds[:at].count(kind)}": listeners[at] for at, kind in enumerate(kinds)}
