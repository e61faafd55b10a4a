"""Check what users pass: samples, labels and settings."""

import math
import mmap
import numbers
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray as Numbers

from djlpy.distributed import Group
from djlpy.dtypes import DType, float32, float64
from djlpy.errors import (
    BackendMismatchError,
    DataError,
    DTypeError,
    FormatError,
    InvalidArgumentError,
    LimitError,
    ShapeError,
)
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.manager import NDManager
from djlpy.ops.spec import Shape
from djlpy.redunet.rows import Rows

Labels: TypeAlias = Numbers[np.int64]
Setting = TypeVar("Setting")


class Samples:
    """An NDArray, a NumPy array or a memory map, with one sample along the first axis."""

    def __init__(self, x: object) -> None:
        self.array = x if isinstance(x, NDArray) else as_numbers(x, "samples")
        if self.array.ndim < 2 or 0 in self.array.shape[1:]:
            raise ShapeError(
                "Expected samples shaped (m, d) or (m, channels, ...), "
                f"received shape {self.array.shape}."
            )
        self.count: int = self.array.shape[0]
        self.shape: Shape = self.array.shape[1:]
        is_python = isinstance(x, list | tuple) and not (x and hasattr(x[0], "dtype"))
        self.dtype = float32 if is_python else working_dtype(self.array.dtype)

    def base_manager(self) -> NDManager:
        """Where weights built from these samples belong, unless the user has chosen."""
        if isinstance(self.array, NDArray):
            return self.array.manager.base
        return NDManager.new_base_manager()

    def manager_beside(self, home: NDManager) -> NDManager:
        """Where the features belong, given that the weights are in `home`."""
        own = self.array.manager if isinstance(self.array, NDArray) else home
        if (own.backend, own.device) != (home.backend, home.device):
            raise BackendMismatchError(
                f"The model is on {home.backend} ({home.device}) and the samples are on "
                f"{own.backend} ({own.device}). Convert them with manager.create(x)."
            )
        return own

    def read_into(self, rows: Rows, block_rows: int) -> Rows:
        """Append the samples to `rows` in even blocks of at most this size, checking each."""
        blocks = -(-self.count // block_rows)
        for i in range(blocks):
            start, stop = (self.count * edge // blocks for edge in (i, i + 1))
            block = self._block(start, stop, rows)
            if not block.is_finite().all().item():
                place = np.argwhere(~np.isfinite(block.to_numpy()))[0].tolist()
                raise DataError(
                    f"Sample {start + place[0]} has a value that is NaN or infinite in "
                    f"{rows.dtype}, at index {place[1:]}. Fill it in or drop the sample."
                )
            rows.append(block)
        return rows

    def _block(self, start: int, stop: int, rows: Rows) -> NDArray:
        if isinstance(self.array, NDArray):
            block = self.array[start:stop]
            return block if block.dtype == rows.dtype else block.to_type(rows.dtype)
        block = rows.manager.create(self.array[start:stop], rows.dtype)
        _release_pages(self.array)
        return block


def samples_in(x: NDArray) -> Samples:
    """Samples for a call that has no manager to put a NumPy array in."""
    if not isinstance(x, NDArray):
        raise DTypeError(f"Expected an NDArray, from manager.create; received {type(x).__name__}.")
    return Samples(x)


def _release_pages(array: Any) -> None:
    """Keep what was read of a read-only memory map from counting as this process's memory."""
    is_read_only = False
    while isinstance(array, np.ndarray):
        is_read_only = isinstance(array, np.memmap) and array.mode == "r"
        array = array.base
    if is_read_only and isinstance(array, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        array.madvise(mmap.MADV_DONTNEED)


def expect_shape(found: Shape, expected: Shape) -> None:
    """Refuse samples of another shape than the training samples had."""
    if found != expected:
        raise ShapeError(
            f"Expected samples shaped {described(expected)}, as in training; "
            f"received {described(found)}."
        )


def described(shape: Shape) -> str:
    """The shape of m samples."""
    return f"(m, {', '.join(map(str, shape))})"


def working_dtype(dtype: DType) -> DType:
    """Float64 for float64, and float32 for every other real dtype."""
    if dtype.kind == "c":
        raise DTypeError(f"ReduNet takes real samples; received {dtype}.")
    return float64 if dtype.kind == "f" and dtype.itemsize >= 8 else float32


def as_numbers(values: object, name: str) -> Numbers[Any]:
    """An NDArray, or anything that NumPy reads as real numbers, as a NumPy array."""
    if np.ma.is_masked(values):
        raise DataError(f"The {name} have masked values. Fill them in or drop them.")
    try:
        array = values.to_numpy() if isinstance(values, NDArray) else np.asarray(values)
    except ValueError as error:
        raise ShapeError(f"The {name} do not form an array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise DTypeError(
            f"Expected the {name} to be a dense array of real numbers; "
            f"received a {type(values).__name__} that NumPy reads as dtype {array.dtype}."
        )
    return array


def checked_labels(labels: object, count: int, num_classes: int | None) -> Labels:
    """One whole number from 0 to k − 1 for each sample."""
    array = as_numbers(labels, "labels")
    if array.shape not in ((count,), (count, 1)):
        raise ShapeError(f"Expected {count} labels, one a sample; received shape {array.shape}.")
    array = array.reshape(count)
    is_valid = (array >= 0) & (array < np.int64(num_classes or 2**31)) & (array == np.floor(array))
    if not is_valid.all():
        row, last = int(is_valid.argmin()), "k - 1" if num_classes is None else num_classes - 1
        raise DataError(
            f"Labels must be whole numbers from 0 to {last}; sample {row} has {array[row]}."
        )
    return array.astype(np.int64)


def class_counts(labels: Labels, num_classes: int | None, group: Group) -> tuple[int, ...]:
    """The size of each class over all processes. None may be empty."""
    counts: Counter[int] = Counter()
    for found, sizes in group.all_gather(np.stack(np.unique(labels, return_counts=True)).tolist()):
        counts.update(dict(zip(found, sizes, strict=True)))
    classes = num_classes or max(counts, default=0) + 1
    if len(counts) < classes:
        empty = next(j for j in range(classes) if j not in counts)
        raise DataError(
            f"Class {empty} is empty: each label from 0 to {classes - 1} needs a sample. "
            "numpy.unique(labels, return_inverse=True)[1] numbers any labels that way."
        )
    return tuple(counts[j] for j in range(classes))


def optional(value: Setting, name: str, *kinds: type) -> Setting:
    """A setting that must be None or of one of these types."""
    if value is not None and not isinstance(value, kinds):
        names = " or ".join(kind.__name__ for kind in kinds)
        raise InvalidArgumentError(f"Expected {name} to be of type {names}; received {value!r}.")
    return value


def whole(value: object, name: str, least: int = 1) -> int:
    """A setting that must be an integer."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InvalidArgumentError(f"{name} must be an integer from {least}; received {value!r}.")
    return int(value)


def positive(value: object, name: str, or_zero: bool = False, most: float = math.inf) -> float:
    """A setting that must be a finite number above zero."""
    number = float(value) if isinstance(value, numbers.Real) else math.nan
    if not (0 < number < math.inf or (or_zero and number == 0)):
        bound = "of at least 0" if or_zero else "above 0"
        raise InvalidArgumentError(f"{name} must be a finite number {bound}; received {value!r}.")
    if number > most:
        raise LimitError(f"{name} must be at most {most:g}; received {value!r}.")
    return number


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Report whatever is amiss in a stored description as damage to `source`."""
    try:
        yield
    except FormatError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise FormatError(f"{source} is damaged: {error!r}") from error
