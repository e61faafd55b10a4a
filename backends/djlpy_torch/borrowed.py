"""NumPy's kernels on the memory of CPU tensors, where one core of theirs beats all of Torch's.

Torch does not vectorise what makes or reads bools, nor its sorts.
"""

from typing import Any

import numpy as np
import torch

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.backend.protocol import bound
from djlpy.dtypes import DType, bool_
from djlpy.ops.spec import Spec
from djlpy_numpy import elementwise as numpy_elementwise
from djlpy_numpy import extremes, sorting
from djlpy_numpy import indexing as numpy_indexing
from djlpy_numpy import shapes as numpy_shapes
from djlpy_numpy.table import kernels_of
from djlpy_torch import elementwise, indexing, reductions, shapes

_ONE_THREAD = 1 << 15
"""Elements, below which Torch uses one thread too."""

_NUMPY = {
    **kernels_of(np, "scipy"),
    **numpy_elementwise.KERNELS,
    **numpy_indexing.KERNELS,
    **numpy_shapes.KERNELS,
    **extremes.KERNELS,
    **sorting.KERNELS,
}
_TORCH = {**elementwise.KERNELS, **indexing.KERNELS, **reductions.KERNELS, **shapes.KERNELS}


def _on_tensors(kernel: Kernel) -> Kernel:
    def bridged(*tensors: Any) -> Any:
        return torch.from_numpy(np.asarray(kernel(*[tensor.numpy() for tensor in tensors])))

    return bridged


def _borrowed(name: str, least: int, gain: int) -> Specialized:
    """NumPy's kernel from `least` elements on, unless Torch has more than `gain` threads."""

    def choose(*args: Any) -> Kernel | None:
        size = max(arg.size for arg in args if isinstance(arg, Spec))
        pays = size >= least and (size < _ONE_THREAD or torch.get_num_threads() <= gain)
        theirs = bound(_NUMPY[name], args) if pays else None
        return _on_tensors(theirs) if theirs else bound(_TORCH.get(name), args)

    return Specialized(choose)


def _comparison(name: str) -> Specialized:
    own: Any = _TORCH[name]

    def choose(*specs: Spec) -> Kernel | None:
        # On doubles, or a broadcast over short rows, NumPy gains too little to beat more threads.
        a, b = specs[0].shape, specs[-1].shape
        short = a and b and a != b and max(a[-1], b[-1]) < 32
        gain = 1 if short or specs[0].dtype.itemsize > 4 else 4
        theirs: Any = bound(_borrowed(name, 8192, gain), specs)

        def compare(*tensors: Any) -> Any:
            # Across gaps NumPy is not vectorised either, and the slower.
            gaps = any(min(tensor.stride(), default=0) > 1 for tensor in tensors)
            return (own if gaps else theirs)(*tensors)

        return own if theirs is own else compare

    return Specialized(choose)


def _where(*specs: Spec) -> Kernel | None:
    theirs: Any = bound(_borrowed("where", 2048, 8), specs)
    if specs[0].size < _ONE_THREAD:
        return theirs  # type: ignore[no-any-return]

    def where(*tensors: Any) -> Any:
        # Torch branches on each element, which is the faster where a mask has long runs.
        start = tensors[0].numpy().flat[:1024]
        in_runs = np.count_nonzero(start[1:] != start[:-1]) < 16
        # Both ways must give one layout, on which compiled code relies.
        strides = [list(tensor.stride()) for tensor in tensors[1:]]
        in_order = all(steps == sorted(steps, reverse=True) for steps in strides)
        plain = in_runs and in_order and tensors[0].is_contiguous()
        return (torch.where if plain else theirs)(*tensors)

    return where


def _astype(x: Spec, dtype: DType) -> Kernel | None:
    from_bool = x.dtype == bool_ and dtype.itemsize >= 4
    return bound(_borrowed("astype", 8192, 4) if from_bool else _TORCH["astype"], (x, dtype))


def _position(name: str) -> Specialized:
    def choose(x: Spec, axis: int, keepdims: bool) -> Kernel | None:
        long_rows = axis == x.ndim - 1 and x.shape[axis] >= 64
        return bound(_borrowed(name, 2048, 8) if long_rows else _TORCH[name], (x, axis, keepdims))

    return Specialized(choose)


def _argsort(x: Spec, axis: int) -> Kernel | None:
    long_rows = x.shape[axis] >= 32
    return bound(_borrowed("argsort", 512, 8) if long_rows else _TORCH["argsort"], (x, axis))


def _searchsorted(ordered: Spec, values: Spec, side: str) -> Kernel | None:
    # Torch's needs several more passes for NaN, one of them over the whole sorted array.
    few = values.size < _ONE_THREAD
    kernel = _borrowed("searchsorted", 0, 1 << 16) if few else _TORCH["searchsorted"]
    return bound(kernel, (ordered, values, side))


_COMPARISONS = "equal not_equal less less_equal greater greater_equal isnan"

KERNELS: Kernels = {
    **{name: _comparison(name) for name in _COMPARISONS.split()},
    **{name: _borrowed(name, 0, 16) for name in ("all_finite", "isfinite", "isinf", "arg_top_k")},
    **{name: _borrowed(name, 2048, 8) for name in ("all", "any", "flatnonzero")},
    "sort": _borrowed("sort", 512, 8),
    "argsort": Specialized(_argsort),
    "argmax": _position("argmax"),
    "argmin": _position("argmin"),
    "searchsorted": Specialized(_searchsorted),
    "where": Specialized(_where),
    "astype": Specialized(_astype),
}
