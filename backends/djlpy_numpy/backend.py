"""NumPy as a `Backend`. A 0-d raw value may be a NumPy scalar, as NumPy's own results are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray as HostArray

from djlpy.backend import Backend, Kernel
from djlpy.device import Device
from djlpy_numpy import (
    attention,
    convolution,
    elementwise,
    extremes,
    indexing,
    layers,
    linalg,
    losses,
    pooling,
    positive_definite,
    recurrent,
    reductions,
    shapes,
    sorting,
)
from djlpy_numpy.table import kernels_of


class NumPyBackend(Backend):
    """The shared table, and over it the kernels that are tuned for the CPU."""

    ordered_scatter = True

    def __init__(self, device: Device) -> None:
        kernels = {
            **kernels_of(np, "scipy"),
            **attention.KERNELS,
            **convolution.KERNELS,
            **layers.KERNELS,
            **pooling.KERNELS,
            **recurrent.KERNELS,
            **elementwise.KERNELS,
            **indexing.KERNELS,
            **linalg.KERNELS,
            **losses.KERNELS,
            **positive_definite.KERNELS,
            **reductions.KERNELS,
            **extremes.KERNELS,
            **shapes.KERNELS,
            **sorting.KERNELS,
        }
        super().__init__("numpy", device, kernels)
        # NumPy copies a broadcast or gapped operand whose runs are shorter than its buffer.
        self.context.run(np.setbufsize, 1024)

    def from_numpy(self, array: HostArray[Any]) -> Any:
        return array

    def to_numpy(self, raw: Any) -> HostArray[Any]:
        return np.asarray(raw)

    def writes_into(self, kernel: Kernel) -> bool:
        native = (isinstance(kernel, np.ufunc) and kernel.nout == 1) or kernel is np.ndarray.dot
        return native or super().writes_into(kernel)
