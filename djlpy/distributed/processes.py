"""A group of several processes, on `torch.distributed`: gloo for CPUs and NCCL for GPUs.

Each exchange starts with the ranks swapping two numbers: what they are about to do, and a length.
A rank that has failed says so there, and so the others learn of it whatever they were waiting for.
"""

import atexit
import json
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import accumulate
from typing import Any

import numpy as np

from djlpy.distributed.group import Group
from djlpy.dtypes import DType, int64
from djlpy.errors import DistributedError
from djlpy.extras import require
from djlpy.ndarray.array import NDArray
from djlpy.ndarray.functions import concat

_FAILED = -1


class ProcessGroup(Group):
    """Use `world`."""

    def __init__(self, timeout: float) -> None:
        self._torch = require("torch", "torch")
        self._dist = dist = self._torch.distributed
        self._timeout = timeout
        self._shared: BaseException | None = None
        """The latest error that the other ranks know of, or cannot be told."""
        has_nccl = self._torch.cuda.is_available() and dist.is_nccl_available()
        options = {
            "backend": "cpu:gloo,cuda:nccl" if has_nccl else "gloo",
            "timeout": timedelta(seconds=timeout),
        }
        self._handle = None
        try:
            if dist.is_initialized():
                self._handle = dist.new_group(**options)
            else:
                dist.init_process_group(**options)
                atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
        except (RuntimeError, ValueError) as error:
            raise DistributedError(
                f"cannot join the other processes; were they started by torchrun? {error}"
            ) from error
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.local_rank = int(os.environ.get("LOCAL_RANK", 0))

    def all_reduce(self, arrays: Sequence[NDArray]) -> list[NDArray]:
        kinds = [f"{a.dtype}{list(a.shape)}{' on a GPU' * a.device.is_gpu}" for a in arrays]
        self._announce(f"sum {kinds}")
        buckets: dict[tuple[DType, bool], list[int]] = {}
        for place, array in enumerate(arrays):
            # gloo lacks some of the narrow integers.
            dtype = array.dtype if array.dtype.kind in "fc" else int64
            buckets.setdefault((dtype, array.device.is_gpu), []).append(place)
        sums = list(arrays)
        for (dtype, _), places in buckets.items():
            total = self._summed([arrays[place] for place in places], dtype)
            ends = accumulate(arrays[place].size for place in places)
            for place, end in zip(places, ends, strict=True):
                array = arrays[place]
                part = total[end - array.size : end].reshape(array.shape).to_type(array.dtype)
                sums[place] = array.manager.attach(part)
        return sums

    def all_gather(self, value: Any) -> list[Any]:
        text = json.dumps(value, default=lambda numpy_value: numpy_value.tolist()).encode()
        return list(map(json.loads, self._texts(text, self._announce("gather", len(text)))))

    @contextmanager
    def agreement(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if error is not self._shared:
                self._report(error)
            raise
        self._announce("finish a block")

    def _summed(self, arrays: list[NDArray], dtype: DType) -> NDArray:
        """The sum over the ranks of the arrays laid end to end."""
        manager = arrays[0].manager
        if not manager.device.is_gpu:
            flat = np.concatenate([a._on_host().ravel() for a in arrays], dtype=dtype)
            self._call(self._dist.all_reduce, self._torch.from_numpy(flat))
            return manager.create(flat, copy=False)
        total = concat([array.flatten().to_type(dtype) for array in arrays]).duplicate()
        # Torch exports a tensor only from the current device.
        with self._torch.cuda.device(manager.device.number):
            self._call(self._dist.all_reduce, self._torch.from_dlpack(total._raw))
            self._torch.cuda.synchronize()
        return total

    def _announce(self, action: str, length: int = 0) -> list[int]:
        """Check that every rank is about to do `action`, and give each one's `length`."""
        codes, lengths = self._headers(zlib.crc32(action.encode()), length)
        if _FAILED in codes:
            reasons = self._texts(b"", _of_failed(codes, lengths))
            failures = [f"rank {r} failed: {why.decode()}" for r, why in enumerate(reasons) if why]
            raise self._known("; ".join(failures))
        if others := [rank for rank, code in enumerate(codes) if code != codes[self.rank]]:
            raise self._known(
                f"the ranks are out of step: rank {self.rank} is about to {action[:300]}, and rank "
                f"{others[0]} is not. All must make the same calls, on the same shapes and dtypes"
            )
        return lengths

    def _report(self, error: BaseException) -> None:
        reason = f"{type(error).__name__}: {error}".encode(errors="replace")
        try:
            self._texts(reason, _of_failed(*self._headers(_FAILED, len(reason))))
        except DistributedError as lost:
            error.add_note(f"The other ranks could not be told: {lost}")
        self._shared = error

    def _headers(self, code: int, length: int) -> tuple[list[int], list[int]]:
        codes, lengths = self._rows(np.array([code, length], np.int64)).T.tolist()
        return codes, lengths

    def _texts(self, text: bytes, lengths: list[int]) -> list[bytes]:
        rows = self._rows(np.frombuffer(bytearray(text.ljust(max(lengths))), np.uint8))
        return [row[:length].tobytes() for row, length in zip(rows, lengths, strict=True)]

    def _rows(self, row: Any) -> Any:
        """Every rank's NumPy vector, as the rows of a matrix."""
        rows = np.empty((self.size, len(row)), row.dtype)
        tensors = list(self._torch.from_numpy(rows))
        self._call(self._dist.all_gather, tensors, self._torch.from_numpy(row))
        return rows

    def _call(self, collective: Any, *tensors: Any) -> None:
        try:
            collective(*tensors, group=self._handle)
        except RuntimeError as error:
            raise self._known(
                f"rank {self.rank} lost contact with another rank, which has ended or has not "
                f"answered for {self._timeout:g} seconds. Torch says: {error}"
            ) from error

    def _known(self, message: str) -> DistributedError:
        self._shared = error = DistributedError(message)
        return error


def _of_failed(codes: list[int], lengths: list[int]) -> list[int]:
    return [length * (code == _FAILED) for code, length in zip(codes, lengths, strict=True)]
