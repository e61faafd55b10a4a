"""Discrete Fourier transforms. Kernels get `(x, axes, sizes, norm)` with x already of that size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from djlpy.dtypes import complex_of, real_of
from djlpy.errors import InvalidArgumentError, ShapeError
from djlpy.ops.indexing import along, narrow
from djlpy.ops.op import Decision, Op, Result, each
from djlpy.ops.rules import ORDERED, Axes, axes_in_order, integer, integers, of_kind, resized
from djlpy.ops.samples import sample
from djlpy.ops.spec import Shape, Spec

if TYPE_CHECKING:
    from djlpy.ndarray.array import NDArray

# The scaling that makes the opposite transform this one's adjoint.
_ADJOINT_NORM = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def _complex_rule(x: Spec, *params: Any) -> Decision:
    dtype = complex_of(x.dtype)
    # Libraries transform a real signal in half the work.
    operand = dtype if x.dtype.kind == "c" else real_of(dtype)
    return Decision(Result(dtype, x.shape), params, [operand])


def _from_real_rule(x: Spec, axes: Shape, sizes: Shape, norm: str) -> Decision:
    dtype = complex_of(of_kind(x.dtype, ORDERED))
    shape = resized(x.shape, axes[-1], sizes[-1] // 2 + 1)
    return Decision(Result(dtype, shape), (axes, sizes, norm), [real_of(dtype)])


def _to_real_rule(x: Spec, axes: Shape, sizes: Shape, norm: str) -> Decision:
    dtype = complex_of(x.dtype)
    shape = resized(x.shape, axes[-1], sizes[-1])
    return Decision(Result(real_of(dtype), shape), (axes, sizes, norm), [dtype])


def _by(opposite: Callable[[], Op]) -> Callable[..., NDArray]:
    return lambda g, out, x, axes, sizes, norm: transform(
        g, opposite(), sizes, axes, _ADJOINT_NORM[norm]
    )


def _to_real_gradient(
    g: NDArray, out: Spec, x: Spec, axes: Shape, sizes: Shape, norm: str
) -> NDArray:
    half = RFFTN(g, axes, sizes, _ADJOINT_NORM[norm])
    frequency = along(half, axes[-1])
    mirrored = (frequency > 0) & (frequency * 2 < sizes[-1])
    return half * (mirrored + 1)


FFTN: Op = Op("fftn", 1, _complex_rule, each(_by(lambda: IFFTN)))
IFFTN: Op = Op("ifftn", 1, _complex_rule, each(_by(lambda: FFTN)))
RFFTN = Op("rfftn", 1, _from_real_rule, each(_by(lambda: IFFTN)))
IRFFTN = Op("irfftn", 1, _to_real_rule, each(_to_real_gradient))


def transform(x: NDArray, op: Op, s: Sequence[int] | None, axes: Axes, norm: str | None) -> NDArray:
    """Crop or pad `x` to the sizes `s`, then transform it along `axes`."""
    norm = norm or "backward"
    if not isinstance(norm, str) or norm not in _ADJOINT_NORM:
        raise InvalidArgumentError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
    s = None if s is None else integers(s, "a size")
    axes = axes_in_order(range(-len(s), 0) if axes is None and s is not None else axes, x.ndim)
    if not axes and op in (FFTN, IFFTN):
        return x.to_type(complex_of(x.dtype))
    sizes = _sizes(op, x, s, axes)
    for axis, size in zip(axes, sizes, strict=True):
        x = _fitted(x, axis, size // 2 + 1 if op is IRFFTN and axis == axes[-1] else size)
    return op(x, axes, sizes, norm)


def _sizes(op: Op, x: NDArray, s: Sequence[int] | None, axes: Shape) -> Shape:
    own = [x.shape[axis] for axis in axes]
    if op is IRFFTN and own:
        own[-1] = 2 * (own[-1] - 1)
    asked = own if s is None else s
    sizes = tuple(x.shape[a] if n == -1 else n for a, n in zip(axes, asked, strict=False))
    if len(asked) != len(axes) or min(sizes, default=0) < 1:
        raise ShapeError(f"{op.name} needs a positive size for each of axes {axes}, not {asked}")
    return sizes


def _fitted(x: NDArray, axis: int, size: int) -> NDArray:
    missing = size - x.shape[axis]
    if missing > 0:
        return x.concat(x.manager.zeros(resized(x.shape, axis, missing), x.dtype), axis)
    return narrow(x, axis, 0, size) if missing else x


for _name, _options in [
    ("fft", {}),
    ("ifft", {"n": 4, "axis": 0, "norm": "ortho"}),
    ("rfft", {"norm": "forward"}),
    ("irfft", {}),
    ("fft2", {}),
    ("ifft2", {"norm": "forward"}),
    ("fftn", {"s": (4, 7), "axes": (2, 0)}),
    ("ifftn", {}),
    ("rfftn", {"axes": (1, 2), "norm": "ortho"}),
    ("irfftn", {"s": (3, 7), "axes": (1, 2)}),
]:
    sample(
        _name,
        lambda x, name=_name, options=_options: getattr(x, name)(**options),
        "bm5" if _name == "irfftn" else "bmn",
        reference=lambda x, name=_name, options=_options: getattr(np.fft, name)(x, **options),
        kinds="if" if _name.startswith("r") else "ifc",
        half=not _name.startswith("ir"),
    )


def _frames_rule(x: Spec, size: int, hop: int) -> Decision:
    count = (x.shape[-1] - size) // hop + 1
    return Decision(Result(x.dtype, (*x.shape[:-1], count, size)), (size, hop))


def _frames(x: NDArray, size: int, hop: int) -> NDArray:
    starts = x.manager.arange(0, x.shape[-1] - size + 1, hop)
    return x.take(starts.expand_dims(1) + x.manager.arange(size), -1)


def _overlap_add(g: NDArray, out: Spec, x: Spec, size: int, hop: int) -> NDArray:
    """With the signal in rows of `hop`, each part of a frame lands a row further down."""
    *batch, count, _ = g.shape
    rows = g.manager.zeros((*batch, x.shape[-1] // hop + 1, hop), g.dtype)
    for row, start in enumerate(range(0, size, hop)):
        rows[..., row : row + count, : size - start] += g[..., start : start + hop]
    return narrow(rows.flatten(-2), len(batch), 0, x.shape[-1])


FRAMES = Op(
    "frames",
    1,
    _frames_rule,
    each(_overlap_add),
    portable=_frames,
    memory="read-only view",
)
"""The stretches of the last axis that have this size and start `hop` apart, as rows."""


def stft(arrays: Sequence[NDArray], size: int, hop: int, center: bool) -> NDArray:
    """The spectra of a signal's frames, shaped (..., frequency, frame). A window may follow it."""
    x, window = arrays[0], arrays[1] if arrays[1:] else None
    size, hop = integer(size, "n_fft"), integer(hop, "hop_length")
    length, margin = (x.shape[-1] if x.ndim else 0), size // 2 if center else 0
    if min(size, hop) < 1 or length <= margin or length + 2 * margin < size:
        raise ShapeError(f"stft: no frames of {size}, {hop} apart, fit a signal of length {length}")
    if window is not None and window.shape != (size,):
        raise ShapeError(f"stft: expected a window of shape {(size,)}, received {window.shape}")
    if margin:
        x = x[..., margin:0:-1].concat([x, x[..., -margin - 1 : -1].flip(-1)], -1)
    frames = FRAMES(x, size, min(hop, x.shape[-1]))
    frames = frames if window is None else frames * window
    return (frames.fft() if x.dtype.kind == "c" else frames.rfft()).mT


def _framed_spectra(x: Any, window: Any) -> Any:
    frames = np.lib.stride_tricks.sliding_window_view(x, 4, axis=1)[:, ::2]
    return np.fft.rfft(frames * window).mT


sample(
    "stft",
    lambda x, window: x.stft(4, 2, window, center=False),
    "mn",
    "4",
    reference=_framed_spectra,
    kinds="f",
    half=False,
)
sample(
    "stft, centred",
    lambda x: x.stft(4, 2),
    "m9",
    reference=lambda x: _framed_spectra(np.pad(x, [(0, 0), (2, 2)], mode="reflect"), 1),
    kinds="f",
)
