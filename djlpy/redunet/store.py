"""Where constructed layers are kept: in memory, or in a folder with a file for each run of them."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from djlpy.distributed import Group
from djlpy.dtypes import DType, complex_of
from djlpy.errors import DistributedError, FileError, FormatError, OverwriteError, ShapeError
from djlpy.formats import Deferred, ModelFile, save_model
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.manager import NDManager
from djlpy.ndarray.sharing import alias
from djlpy.redunet import inputs
from djlpy.redunet.budget import check_disk, weight_bytes
from djlpy.redunet.operators import Operators
from djlpy.redunet.plan import Plan
from djlpy.redunet.recipe import Rates
from djlpy.redunet.tiny import TinyRun

Run: TypeAlias = Operators | TinyRun
"""One layer, or several consecutive ones."""

KIND, LAYER_KIND, VERSION = "ReduNet model", "ReduNet layer", 1
MANIFEST = "model.safetensors"


class Entry(NamedTuple):
    """What is known of a run without reading it."""

    block: int
    rates: Rates
    """The training samples' coding rates before each of its layers."""


class Store:
    """Keeps runs in memory, as arrays of `manager`."""

    def __init__(self, plan: Plan, manager: NDManager) -> None:
        self.plan, self.manager = plan, manager
        self.entries: list[Entry] = []
        self._runs: list[Run] = []

    def append(self, entry: Entry, run: Run) -> None:
        """Add the next run."""
        self._keep(entry, run)
        self.entries.append(entry)

    def _keep(self, entry: Entry, run: Run) -> None:
        arrays = self.manager.attach([array.stop_gradient() for array in run.arrays])
        self._runs.append(type(run)(run.recipe, arrays))

    def read(self, number: int, manager: NDManager) -> Run:
        """A run in `manager`, so that what is computed from it belongs there too."""
        return beside(self._runs[number], manager)

    def deferred(self, number: int) -> list[Deferred]:
        """A run's arrays, for a file."""
        arrays = self._runs[number].arrays
        return [Deferred(a.shape, a.dtype, partial(a.to_numpy, copy=False)) for a in arrays]

    def numbers(self, block: int) -> Iterator[int]:
        """The places of one block's runs."""
        return (number for number, entry in enumerate(self.entries) if entry.block == block)

    def restored(self, entry: Entry, arrays: list[NDArray]) -> Run:
        """Make a run from stored arrays, checking that they fit the plan."""
        recipe, dtype = self.plan.recipes[entry.block], self._dtype(entry)
        if any(array.dtype != dtype for array in arrays):
            raise ShapeError(f"expected operators of {dtype}")
        d, shapes = recipe.channels, [array.shape for array in arrays]
        if shapes == [(len(entry.rates), len(recipe.sizes), d, d)] and not recipe.signal:
            return TinyRun(recipe, arrays)
        recipe.check(shapes)
        return Operators(recipe, arrays)

    def _dtype(self, entry: Entry) -> DType:
        real = self.plan.dtype
        return complex_of(real) if self.plan.recipes[entry.block].signal else real


class NoStore(Store):
    """Keeps nothing."""

    def _keep(self, entry: Entry, run: Run) -> None:
        pass


class FolderStore(Store):
    """Keeps each run in a file, which is read whenever the run is needed.

    Every file carries the fingerprint of the plan and the training data, so that a construction
    resumes only its own layers, and a model notices when its folder has been given to another.
    """

    def __init__(
        self, plan: Plan, manager: NDManager, folder: Path, fingerprint: str, group: Group
    ) -> None:
        super().__init__(plan, manager)
        self.folder, self.fingerprint, self._group = folder.absolute(), fingerprint, group

    def begin(self, overwrite: bool) -> None:
        """Claim the folder, and list the runs that an interrupted construction left in it."""
        with self._group.agreement():
            if self._group.rank == 0:
                self._claim(overwrite)
        with self._group.agreement():
            self._check_shared()
            while self._path(len(self.entries)).exists():
                with self._opened(len(self.entries)) as file, inputs.reading(self.folder):
                    self.entries.append(entry_from(file.metadata["entry"]))

    def finish(self, description: Mapping[str, Any]) -> None:
        """Mark the model as complete."""
        with self._group.agreement():
            if self._group.rank == 0:
                self._write_manifest(description)

    def _claim(self, overwrite: bool) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(f"Cannot use {self.folder} as model_dir: {error}") from error
        files = [path for path in self.folder.iterdir() if _IS_OURS.fullmatch(path.name)]
        if files and not overwrite:
            self._check_resumable()
        for left_by_a_kill in self.folder.glob(".layers-*.safetensors.*.partial"):
            left_by_a_kill.unlink()
        needed = weight_bytes(self.plan) - sum(path.stat().st_size for path in files)
        check_disk(self.folder, needed, "use fewer layers, or carry(), which keeps no weights")
        if overwrite:
            # The manifest goes last, so that files never outlive the record of whose they are.
            for path in sorted(files):
                path.unlink()
        self._write_manifest({})

    def _check_resumable(self) -> None:
        found: dict[str, Any] = {}
        if (self.folder / MANIFEST).exists():
            with ModelFile(self.folder / MANIFEST, KIND, VERSION) as file:
                found = file.metadata
        way_out = "choose another model_dir, or pass overwrite=True"
        if "runs" in found:
            raise OverwriteError(
                f"{self.folder} holds a finished model. Load it with Architecture.load, {way_out}."
            )
        if found.get("fingerprint") != self.fingerprint:
            raise OverwriteError(
                f"{self.folder} holds an unfinished model with other blocks or training data. "
                f"Repeat that call to resume it, {way_out}."
            )

    def _check_shared(self) -> None:
        if not (self.folder / MANIFEST).exists():
            raise DistributedError(f"model_dir must be shared by all ranks; {self.folder} is not.")

    def _write_manifest(self, description: Mapping[str, Any]) -> None:
        metadata = {**description, "fingerprint": self.fingerprint}
        save_model(self.folder / MANIFEST, KIND, VERSION, {}, metadata)

    def _keep(self, entry: Entry, run: Run) -> None:
        with self._group.agreement():
            if self._group.rank == 0:
                arrays = {str(i): array.to_numpy(copy=False) for i, array in enumerate(run.arrays)}
                metadata = {"fingerprint": self.fingerprint, "entry": entry}
                save_model(self._path(len(self.entries)), LAYER_KIND, VERSION, arrays, metadata)

    def read(self, number: int, manager: NDManager) -> Run:
        with self._opened(number) as file:
            arrays = [manager._adopt(file.read(str(i))) for i in range(len(file.shapes))]
        with inputs.reading(self._path(number)):
            return self.restored(self.entries[number], arrays)

    def deferred(self, number: int) -> list[Deferred]:
        def read(name: str) -> Any:
            with self._opened(number) as file:
                return file.read(name)

        with self._opened(number) as file:
            dtype = self._dtype(self.entries[number])
            return [Deferred(shape, dtype, partial(read, n)) for n, shape in file.shapes.items()]

    def _opened(self, number: int) -> ModelFile:
        file = ModelFile(self._path(number), LAYER_KIND, VERSION)
        if file.metadata.get("fingerprint") != self.fingerprint:
            file.close()
            raise FormatError(f"{self._path(number)} belongs to another model.")
        return file

    def _path(self, number: int) -> Path:
        return self.folder / f"layers-{number:06}.safetensors"


_IS_OURS = re.compile(rf"layers-\d+\.safetensors|{re.escape(MANIFEST)}")


def beside(run: Run, manager: NDManager) -> Run:
    """The same run in `manager`, without a copy."""
    if run.arrays[0].manager is manager:
        return run
    return type(run)(run.recipe, [alias(array, manager) for array in run.arrays])


def entry_from(stored: Any) -> Entry:
    """An entry, from the list that JSON made of it."""
    block, rates = stored
    return Entry(block, np.array(rates, np.float64).reshape(-1, 2))
