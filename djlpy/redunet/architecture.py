"""The model: blocks in sequence, constructed forwards from labelled samples."""

from __future__ import annotations

import os
import platform
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from djlpy.distributed import ALONE, Group
from djlpy.errors import IndexingError, InvalidArgumentError, StateError
from djlpy.formats import StrPath, atomic_write, check_writable, file_errors
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.manager import NDManager
from djlpy.redunet import inputs, passes, saving
from djlpy.redunet.budget import Job, check_disk
from djlpy.redunet.inputs import Labels, Samples
from djlpy.redunet.moments import Partition
from djlpy.redunet.operators import Operators
from djlpy.redunet.passes import History
from djlpy.redunet.plan import BLOCK_TYPES, Block, Plan
from djlpy.redunet.rows import PackedRows, Rows, Scratch, SpilledRows
from djlpy.redunet.store import FolderStore, NoStore, Store


class Evaluation(NamedTuple):
    """What `Architecture.evaluate` measures."""

    features: NDArray
    loss_dict: dict[str, list[float]]
    """The coding rates after each layer, by the true labels."""
    accuracy: list[float]
    """How often each layer's likeliest class is right. The first needs no step: zero layers."""


class Architecture:
    """A ReduNet: `model(x, labels)` constructs its layers, and `model(x)` applies them.

    With `model_dir`, layers are written there as they are built and read back one at a time, and
    repeating an interrupted construction resumes it; `overwrite` lets it replace another model.
    The weights belong to `manager`, by default the base manager of the training samples. In a
    `group`, each process passes its own rows. A job that needs more than the free memory, or than
    `memory_limit` bytes, is refused before it starts.
    """

    def __init__(
        self,
        blocks: Sequence[Block],
        model_dir: StrPath | None = None,
        num_classes: int | None = None,
        *,
        manager: NDManager | None = None,
        group: Group | None = None,
        memory_limit: int | None = None,
        overwrite: bool = False,
        progress: bool = True,
    ) -> None:
        is_list = isinstance(blocks, list | tuple) and len(blocks) > 0
        if not is_list or not all(isinstance(block, BLOCK_TYPES) for block in blocks):
            names = ", ".join(kind.__name__ for kind in BLOCK_TYPES)
            raise InvalidArgumentError(f"Expected a list of {names} blocks; received {blocks!r}.")
        inputs.optional(model_dir, "model_dir", str, os.PathLike)
        self.blocks = tuple(blocks)
        self.model_dir = None if model_dir is None else Path(model_dir).expanduser()
        self.num_classes = None if num_classes is None else inputs.whole(num_classes, "num_classes")
        self.manager = inputs.optional(manager, "manager", NDManager)
        self.group = inputs.optional(group, "group", Group) or ALONE
        self.memory_limit = memory_limit
        if memory_limit is not None:
            self.memory_limit = int(inputs.positive(memory_limit, "memory_limit"))
        self.overwrite = overwrite
        self.progress = progress
        self.loss_dict = History().loss_dict()
        """The coding rates after each layer, of the last pass that recorded them."""
        self._store: Store | None = None

    def __getitem__(self, index: int) -> Block:
        if index not in range(-len(self), len(self)):
            raise IndexingError(f"The model has {len(self)} blocks; received index {index}.")
        return self.blocks[index]

    def __len__(self) -> int:
        return len(self.blocks)

    def __repr__(self) -> str:
        status = f"{self.depth} layers constructed" if self.is_constructed else "not constructed"
        return f"Architecture({list(self.blocks)}, {status})"

    @property
    def is_constructed(self) -> bool:
        """Whether the model has its layers."""
        return self._store is not None

    @property
    def depth(self) -> int:
        """The layers constructed, which `tol` may have made fewer than were asked for."""
        return sum(len(entry.rates) for entry in self._constructed().entries)

    def __call__(self, x: object, labels: object = None, *, record_loss: bool = False) -> NDArray:
        """Return the features of `x`, an NDArray or a NumPy array.

        With `labels`, construct the layers first. Without, `record_loss` fills `loss_dict` by the
        labels that each layer estimates.
        """
        if labels is None:
            return self._apply(x, record_loss).joined()
        return self._construct(x, labels)[0].joined()

    def carry(self, x: object, labels: object, x_test: object) -> tuple[NDArray, NDArray]:
        """Return the features of `x` and `x_test`, dropping each layer once both have passed it.

        This fills `loss_dict`, and leaves the model unconstructed.
        """
        with self.group.agreement():
            own, carried = self._construct(x, labels, Samples(x_test))
        return own.joined(), carried.joined()

    def stream(self, x: object, labels: object = None, *, out: StrPath) -> np.memmap[Any, Any]:
        """`model(x, labels)` for samples that do not fit in memory, such as a memory-mapped file.

        The features wait on disk between layers, and end in the `.npy` file `out`, which is
        returned memory-mapped. An existing file is replaced only if the model has `overwrite`.
        """
        with self.group.agreement():
            check_writable(out, overwrite=self.overwrite)
            places = self.group.all_gather(f"{platform.node()}:{Path(out).resolve()}")
            if len(set(places)) < len(places):
                raise InvalidArgumentError(f"Each rank needs its own `out`; received {places}.")
        folder = Path(out).resolve().parent
        with file_errors("write", out), tempfile.TemporaryFile(dir=folder) as spill:
            scratch = Scratch(spill, folder)
            if labels is None:
                rows = self._apply(x, False, scratch)
            else:
                rows = self._construct(x, labels, scratch=scratch)[0]
            with atomic_write(out, overwrite=self.overwrite) as file:
                rows.write(file)
        return np.load(out, mmap_mode="r")  # type: ignore[no-any-return]

    def evaluate(self, x: object, labels: object) -> Evaluation:
        """Apply the layers, and measure the rates and the accuracy at each. Nothing is changed."""
        store = self._constructed()
        with self.group.agreement(), self._progress("Evaluating", self.depth) as tick:
            rows = self._read(Samples(x), store.plan)
            known = inputs.checked_labels(labels, sum(rows.sizes), len(store.plan.counts))
            history = passes.observe(store, rows, known, self.group, tick)
        return Evaluation(rows.joined(), history.loss_dict(), history.accuracy)

    def operators(self, layer: int) -> Operators:
        """The operators of a layer, counted over all blocks. Negative counts from the end."""
        store, depth = self._constructed(), self.depth
        if not isinstance(layer, int | np.integer) or not -depth <= layer < depth:
            raise IndexingError(f"The model has {depth} layers; received index {layer}.")
        ends = np.cumsum([len(entry.rates) for entry in store.entries])
        number = int(np.searchsorted(ends, layer % depth, side="right"))
        run = store.read(number, store.manager)
        return run.layer(int(layer % depth - ends[number] + run.depth))

    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Settings that JSON can hold, and NumPy arrays by name."""
        metadata, arrays = saving.state(self._constructed(), self.loss_dict)
        return metadata, {name: array.read() for name, array in arrays.items()}

    @classmethod
    def from_state(
        cls, metadata: Mapping[str, Any], arrays: Mapping[str, Any], manager: NDManager
    ) -> Architecture:
        """Undo `state`."""

        def read(name: str) -> NDArray:
            return manager.create(arrays[name])

        return cls._holding(*saving.from_state(metadata, read, manager, "A ReduNet's state"))

    def save(self, path: StrPath) -> None:
        """Write the model to one file, atomically. In a group, the first process does."""
        with self.group.agreement():
            if self.group.rank == 0:
                saving.save(path, self._constructed(), self.loss_dict)

    @classmethod
    def load(cls, path: StrPath, manager: NDManager | None = None) -> Architecture:
        """Read a file that `save` wrote, or open a `model_dir`, on any backend."""
        manager = inputs.optional(manager, "manager", NDManager) or NDManager.new_base_manager()
        return cls._holding(*saving.load(Path(path).expanduser(), manager))

    @classmethod
    def _holding(cls, store: Store, loss_dict: dict[str, list[float]]) -> Architecture:
        folder = store.folder if isinstance(store, FolderStore) else None
        model = cls(store.plan.blocks, folder, len(store.plan.counts), manager=store.manager)
        model._store, model.loss_dict = store, loss_dict
        return model

    def _constructed(self) -> Store:
        if self._store is None:
            raise StateError(
                "The model is not constructed yet. Call model(x, labels) first, or read a saved "
                "model with Architecture.load(path)."
            )
        return self._store

    def _construct(
        self,
        x: object,
        labels: object,
        carried: Samples | None = None,
        scratch: Scratch | None = None,
    ) -> list[Rows]:
        with self.group.agreement():
            samples, known, plan = self._planned(x, labels)
            is_kept, sets = carried is None, [samples, *filter(None, [carried])]
            manager = self.manager or samples.base_manager()
            in_memory = is_kept and self.model_dir is None
            job = Job(plan, sum(each.count for each in sets), in_memory, scratch is not None)
            rows, *others = (self._read(each, plan, scratch, job, manager) for each in sets)
            store = (
                self._new_store(plan, manager, rows, known) if is_kept else NoStore(plan, manager)
            )
            with self._progress("Constructing", sum(plan.depths.values())) as tick:
                partition = Partition(known, rows, self.group)
                loss_dict = passes.construct(store, rows, partition, others, tick).loss_dict()
            if isinstance(store, FolderStore):
                store.finish(saving.description(store, loss_dict))
        self._store, self.loss_dict = store if is_kept else None, loss_dict
        return [rows, *others]

    def _planned(self, x: object, labels: object) -> tuple[Samples, Labels, Plan]:
        if self.is_constructed:
            raise StateError(
                "The model is already constructed, and labels would rebuild it. Call model(x) to "
                "apply it or model.evaluate(x, labels) to score it, or make a new Architecture."
            )
        samples = Samples(x)
        known = inputs.checked_labels(labels, samples.count, self.num_classes)
        counts = inputs.class_counts(known, self.num_classes, self.group)
        plan = Plan(self.blocks, samples.shape, counts, samples.dtype)
        plan.check_same(self.group)
        return samples, known, plan

    def _new_store(self, plan: Plan, manager: NDManager, rows: Rows, labels: Labels) -> Store:
        if self.model_dir is None:
            return Store(plan, manager)
        fingerprint = saving.fingerprint(plan, rows, labels, self.group)
        store = FolderStore(plan, manager, self.model_dir, fingerprint, self.group)
        store.begin(self.overwrite)
        return store

    def _apply(self, x: object, record_loss: bool, scratch: Scratch | None = None) -> Rows:
        store = self._constructed()
        group = self.group if record_loss else ALONE
        with group.agreement(), self._progress("Applying", self.depth) as tick:
            rows = self._read(Samples(x), store.plan, scratch)
            if record_loss:
                self.loss_dict = passes.observe(store, rows, None, group, tick).loss_dict()
            else:
                passes.apply(store, rows, tick)
        return rows

    def _read(
        self,
        samples: Samples,
        plan: Plan,
        scratch: Scratch | None = None,
        job: Job | None = None,
        home: NDManager | None = None,
    ) -> Rows:
        inputs.expect_shape(samples.shape, plan.shapes[0])
        job = job or Job(plan, samples.count, keeps_weights=False, is_streamed=scratch is not None)
        manager = samples.manager_beside(home or self._constructed().manager)
        block_rows = job.block_rows(manager, self.memory_limit)
        kind = manager, plan.dtype, plan.shapes[-1]
        if scratch is not None:
            needed = 2 * samples.count * plan.row_bytes
            check_disk(scratch.folder, needed, "put `out` on a larger disk")
            return samples.read_into(SpilledRows(*kind, scratch.file, plan.row_bytes), block_rows)
        is_packed = plan.has_vectors_only and samples.count > block_rows
        rows = PackedRows(*kind, samples.count) if is_packed else Rows(*kind)
        return samples.read_into(rows, block_rows)

    def _progress(self, title: str, layers: int) -> Any:
        return passes.progress(title, layers, self.progress and self.group.rank == 0)
