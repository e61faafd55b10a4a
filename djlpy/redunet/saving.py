"""Models as plain data, and as files."""

import hashlib
import json
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from djlpy.distributed import ALONE, Group
from djlpy.errors import StateError
from djlpy.formats import Deferred, ModelFile, StrPath, save_model
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.manager import NDManager
from djlpy.redunet import inputs
from djlpy.redunet.plan import Plan
from djlpy.redunet.rows import Rows
from djlpy.redunet.store import KIND, MANIFEST, VERSION, FolderStore, Store, entry_from

LossDict: TypeAlias = dict[str, list[float]]


def description(store: Store, loss_dict: LossDict) -> dict[str, Any]:
    """Everything about a model but its weights."""
    runs = [[entry.block, entry.rates.tolist()] for entry in store.entries]
    return {"plan": store.plan.described(), "runs": runs, "loss_dict": loss_dict}


def state(store: Store, loss_dict: LossDict) -> tuple[dict[str, Any], dict[str, Deferred]]:
    """A model's description, and its weights by name, to be read when they are wanted."""
    arrays, counts = {}, []
    for number in range(len(store.entries)):
        own = store.deferred(number)
        arrays.update({f"{number}.{i}": array for i, array in enumerate(own)})
        counts.append(len(own))
    return {**description(store, loss_dict), "arrays": counts}, arrays


def from_state(
    metadata: Mapping[str, Any], read: Callable[[str], NDArray], manager: NDManager, source: object
) -> tuple[Store, LossDict]:
    """Undo `state`, with `read` giving the arrays by name."""
    with inputs.reading(source):
        store = Store(Plan.from_description(metadata["plan"]), manager)
        runs = zip(map(entry_from, metadata["runs"]), metadata["arrays"], strict=True)
        for number, (entry, count) in enumerate(runs):
            arrays = [read(f"{number}.{i}") for i in range(count)]
            store.append(entry, store.restored(entry, arrays))
        return store, _loss_dict(metadata)


def save(path: StrPath, store: Store, loss_dict: LossDict) -> None:
    """Write a model to one file, with one array in memory at a time."""
    metadata, arrays = state(store, loss_dict)
    save_model(path, KIND, VERSION, arrays, metadata)


def load(path: Path, manager: NDManager) -> tuple[Store, LossDict]:
    """Read one file whole, or only the manifest of a folder."""
    path = path / MANIFEST if path.is_dir() else path
    with ModelFile(path, KIND, VERSION) as file:
        metadata = file.metadata
        if "fingerprint" not in metadata:
            return from_state(metadata, lambda name: manager._adopt(file.read(name)), manager, path)
    if "runs" not in metadata:
        raise StateError(
            f"The construction in {path.parent} was interrupted. To resume it, repeat the call "
            "with the same blocks, model_dir and training data."
        )
    with inputs.reading(path):
        plan = Plan.from_description(metadata["plan"])
        store = FolderStore(plan, manager, path.parent, metadata["fingerprint"], ALONE)
        store.entries = list(map(entry_from, metadata["runs"]))
        return store, _loss_dict(metadata)


def _loss_dict(metadata: Mapping[str, Any]) -> LossDict:
    return {name: list(map(float, values)) for name, values in dict(metadata["loss_dict"]).items()}


def fingerprint(plan: Plan, rows: Rows, labels: inputs.Labels, group: Group) -> str:
    """Identify a construction. The order of the samples and their split over ranks do not count."""
    samples = (row.tobytes() for block in rows for row in block.to_numpy(copy=False))
    total = sum(map(zlib.crc32, samples, labels.tolist()))
    text = json.dumps([plan.described(), sum(group.all_gather(total))])
    return hashlib.sha256(text.encode()).hexdigest()
