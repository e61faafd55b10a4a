"""Size a job before it starts, and refuse one that cannot fit."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from djlpy.errors import FileError, OutOfMemoryError
from djlpy.ndarray.manager import NDManager
from djlpy.redunet.moments import POOLED_BLOCKS
from djlpy.redunet.plan import Plan
from djlpy.redunet.rows import block_bytes, block_rows

# A job this small is not worth asking the system about.
_SURELY_FITS = 64 << 20
_LEAST_BLOCK_BYTES = 256 << 10
# Gram matrices, their regularised copies, the factors and the inverses.
_COPIES_OF_A_LAYER = 5
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Job:
    """One pass of `count` samples through a plan."""

    plan: Plan
    count: int
    keeps_weights: bool
    """Whether it adds every layer's weights to memory."""
    is_streamed: bool

    def block_rows(self, manager: NDManager, memory_limit: int | None) -> int:
        """The rows to work on at a time. Raises if no number would make the job fit."""
        size = block_bytes(manager)
        rows = block_rows(self.plan.working_row_bytes, size)
        if memory_limit is None and sum(self._needs(rows).values()) < _SURELY_FITS:
            return rows
        allowed = min(_free_memory(manager), memory_limit or 2**63)
        while sum(self._needs(rows).values()) > allowed:
            if (size := size // 2) < _LEAST_BLOCK_BYTES:
                raise OutOfMemoryError(self._refusal(self._needs(rows), allowed))
            rows = block_rows(self.plan.working_row_bytes, size)
        return rows

    def _needs(self, rows: int) -> dict[str, int]:
        plan = self.plan
        block = min(rows, self.count) * plan.working_row_bytes
        layer = max(map(plan.layer_bytes, plan.recipes), default=0)
        copies = 0 if self.is_streamed else 1 if plan.has_vectors_only else 2
        return {
            "weights": weight_bytes(plan) if self.keeps_weights else 0,
            "features": copies * self.count * plan.row_bytes,
            "working space": _COPIES_OF_A_LAYER * layer
            + (len(plan.counts) + 2 * POOLED_BLOCKS) * block,
        }

    def _refusal(self, needs: dict[str, int], allowed: int) -> str:
        ways_out = {
            "weights": "give the Architecture a model_dir, or use carry(), which keeps no weights",
            "features": "use stream(), which keeps the features on disk",
            "working space": "use fewer columns, channels or classes, or float32",
        }
        parts = ", ".join(f"{size_text(size)} of {name}" for name, size in needs.items() if size)
        is_hopeless = needs["working space"] > allowed
        names = ["working space"] if is_hopeless else [n for n in list(needs)[:2] if needs[n]]
        return (
            f"This job needs {size_text(sum(needs.values()))} of memory ({parts}), and "
            f"{size_text(allowed)} is available. To make it fit, "
            + "; or ".join(ways_out[name] for name in sorted(names, key=lambda n: -needs[n]))
            + "."
        )


def weight_bytes(plan: Plan) -> int:
    """The size of all layers."""
    return sum(plan.layer_bytes(index) * depth for index, depth in plan.depths.items())


def check_disk(folder: Path, needed: int, way_out: str) -> None:
    """Refuse to start filling a disk that is too small."""
    if needed > (free := shutil.disk_usage(folder).free):
        raise FileError(
            f"This job needs {size_text(needed)} in {folder}, which has {size_text(free)} free. "
            f"To make it fit, {way_out}."
        )


def size_text(size: int) -> str:
    """A number of bytes in MB or GB."""
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def _free_memory(manager: NDManager) -> int:
    if (on_device := manager._backend.free_memory()) is not None:
        return on_device
    import psutil

    used = psutil.Process().memory_info().rss
    texts = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.is_file()]
    limits = [int(text) - used for text in texts if text.isdigit()]
    return min([int(psutil.virtual_memory().available), *limits])
