"""The standard's Fourier transform extension."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from djlpy import dtypes
from djlpy.array_api.managers import DeviceLike, checked, default_manager
from djlpy.dtypes import DTypeLike
from djlpy.errors import DTypeError, InvalidArgumentError
from djlpy.ndarray.array import NDArray
from djlpy.ops.rules import Axes, axes_in_order, integer

Norm: TypeAlias = Literal["backward", "ortho", "forward"]
Sizes: TypeAlias = Sequence[int] | None

_OPPOSITE = {"backward": "forward", "forward": "backward"}


def fft(x: NDArray, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> NDArray:
    """The discrete Fourier transform, along one axis."""
    return checked(x).fft(n, axis, norm)


def ifft(
    x: NDArray, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> NDArray:
    """The inverse of `fft`."""
    return checked(x).ifft(n, axis, norm)


def rfft(
    x: NDArray, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> NDArray:
    """The non-negative frequencies of a real signal."""
    return checked(x).rfft(n, axis, norm)


def irfft(
    x: NDArray, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> NDArray:
    """The inverse of `rfft`."""
    return checked(x).irfft(n, axis, norm)


def hfft(
    x: NDArray, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> NDArray:
    """The real spectrum of a Hermitian signal, given its first half."""
    return checked(x).conj().irfft(n, axis, _OPPOSITE.get(norm or "backward", norm))


def ihfft(
    x: NDArray, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward"
) -> NDArray:
    """The inverse of `hfft`."""
    return checked(x).rfft(n, axis, _OPPOSITE.get(norm or "backward", norm)).conj()


def fftn(x: NDArray, /, *, s: Sizes = None, axes: Axes = None, norm: Norm = "backward") -> NDArray:
    """`fft` along several axes; by default all."""
    return checked(x).fftn(s, axes, norm)


def ifftn(x: NDArray, /, *, s: Sizes = None, axes: Axes = None, norm: Norm = "backward") -> NDArray:
    """The inverse of `fftn`."""
    return checked(x).ifftn(s, axes, norm)


def rfftn(x: NDArray, /, *, s: Sizes = None, axes: Axes = None, norm: Norm = "backward") -> NDArray:
    """`fftn` of a real signal, halved along the last of the axes."""
    return checked(x).rfftn(s, axes, norm)


def irfftn(
    x: NDArray, /, *, s: Sizes = None, axes: Axes = None, norm: Norm = "backward"
) -> NDArray:
    """The inverse of `rfftn`."""
    return checked(x).irfftn(s, axes, norm)


def _samples(n: int) -> int:
    if (n := integer(n, "n")) < 1:
        raise InvalidArgumentError(f"n must be at least 1, not {n}")
    return n


def _frequencies(counts: NDArray, period: float, dtype: DTypeLike | None) -> NDArray:
    if (dtype := dtypes.as_dtype(float if dtype is None else dtype)).kind != "f":
        raise DTypeError(f"frequencies need a real floating-point dtype, not {dtype}")
    return (counts.to_type(dtypes.float64) / period).to_type(dtype)


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> NDArray:
    """The frequencies of `fft`, for `n` samples that are `d` apart."""
    centred = default_manager(device).arange(-(_samples(n) // 2), n - n // 2)
    return _frequencies(ifftshift(centred), n * d, dtype)


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: DeviceLike = None
) -> NDArray:
    """The frequencies of `rfft`."""
    return _frequencies(default_manager(device).arange(_samples(n) // 2 + 1), n * d, dtype)


def _half_turn(x: NDArray, axes: Axes, direction: int) -> NDArray:
    axes = axes_in_order(axes, checked(x).ndim)
    return x.roll([direction * (x.shape[axis] // 2) for axis in axes], axes)


def fftshift(x: NDArray, /, *, axes: Axes = None) -> NDArray:
    """With the zero frequency moved to the centre."""
    return _half_turn(x, axes, 1)


def ifftshift(x: NDArray, /, *, axes: Axes = None) -> NDArray:
    """The inverse of `fftshift`."""
    return _half_turn(x, axes, -1)
