"""A stand-in for CuPy over NumPy, so that the plugin's own code runs without a GPU.

It repeats the departures from NumPy that CuPy 14's source shows, and refuses host arrays and other
devices' arrays. It is no evidence about a GPU.
"""

import functools
import types

import numpy as np

from cupy import cuda

__version__ = "14.0.0"


class ndarray(np.ndarray):
    def __array_finalize__(self, source):
        self.gpu = getattr(source, "gpu", cuda.state.device)

    def __array_ufunc__(self, function, method, *args, **options):
        return lifted(getattr(function, method))(*args, **options)

    def __getitem__(self, key):
        return lifted(lambda x, key: x[key])(self, key)

    def __matmul__(self, other):
        return matmul(self, other)

    @property
    def data(self):
        return types.SimpleNamespace(ptr=self.ctypes.data)

    def get(self):
        cuda.refuse_in_capture()
        return np.array(self, order="C")

    def copy(self, order="C"):
        return lifted(np.copy)(self, order)

    def argmax(self, axis, keepdims=False):
        return lifted(_last_nan(np.argmax))(self, axis, keepdims)

    def argmin(self, axis, keepdims=False):
        return lifted(_last_nan(np.argmin))(self, axis, keepdims)


def _on_host(value):
    if type(value) in (tuple, list):
        return type(value)(map(_on_host, value))
    if type(value) is np.ndarray:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(value, ndarray) and value.gpu != cuda.state.device:
        raise ValueError("The device where the array resides is different from the current device")
    return np.asarray(value) if isinstance(value, ndarray) else value


def _on_device(value):
    if isinstance(value, tuple):
        return tuple(map(_on_device, value))
    return np.asarray(value).view(ndarray) if isinstance(value, np.ndarray | np.generic) else value


def lifted(function):
    """A NumPy function that takes and gives device arrays, 0-d ones too."""

    def call(*args, **options):
        result = function(*_on_host(args), **{k: _on_host(v) for k, v in options.items()})
        out = options.get("out")
        return _on_device(result) if out is None else out[0] if type(out) is tuple else out

    return call


class ufunc:
    def __init__(self, function):
        self._function = lifted(function)

    def __call__(self, *args, out=None):
        return self._function(*args) if out is None else self._function(*args, out=out)

    def at(self, x, key, values):
        if x.dtype.name not in ("int32", "uint32", "uint64", "float16", "float32", "float64"):
            raise TypeError(f"cupy.add.at does not support {x.dtype}")
        lifted(np.add.at)(x, key, values)


class ElementwiseKernel:
    def __init__(self, *source):
        self.source = source

    def __call__(self, *operands):
        return lifted({"complex_divide": np.divide}[self.source[-1]])(*operands)


def ReductionKernel(*source, reduce_type):
    return lifted({"length": np.linalg.vector_norm}[source[-1]])


def _last_nan(position):
    def find(x, axis, keepdims):
        nans = np.isnan(x)
        last = x.shape[axis] - 1 - np.flip(nans, axis).argmax(axis, keepdims=keepdims)
        plain = position(x, axis, keepdims=keepdims)
        return np.where(nans.any(axis, keepdims=keepdims), last, plain)

    return find


def _floor_divide(a, b, out=None):
    return np.floor(a / b, out=out) if a.dtype.kind == "f" else np.floor_divide(a, b, out=out)


def _sign(x, out=None):
    return np.divide(x, abs(x), out=out) if x.dtype.kind == "c" else np.sign(np.nan_to_num(x), out)


def asarray(host):
    cuda.refuse_in_capture()
    return _on_device(np.array(host + 0 if host.ndim == 0 and host.dtype.kind == "f" else host))


def matmul(a, b):
    if a.dtype.kind in "fc":
        cuda.refuse_in_capture()
    return lifted(np.matmul)(a, b)


def concatenate(parts, axis=0):
    if len(parts) > 8:
        cuda.refuse_in_capture()
    return lifted(np.concatenate)(parts, axis)


def _quiet_failure(function):
    def factor(a, *args, **options):
        try:
            return function(a, *args, **options)
        except np.linalg.LinAlgError:
            if cuda.state.linalg == "raise":
                raise
            return np.array(args[0] if args else a)

    return lifted(factor)


floor_divide = ufunc(_floor_divide)
remainder = ufunc(lambda a, b, out=None: np.multiply(a - _floor_divide(a, b) * b, b != 0, out=out))
sign = ufunc(_sign)
get_default_memory_pool = cuda.MemoryPool
random = types.SimpleNamespace(
    Philox4x3210=np.random.Philox,
    default_rng=lambda bits: types.SimpleNamespace(random=lifted(np.random.Generator(bits).random)),
)
linalg = types.SimpleNamespace(
    **{
        name: _quiet_failure(getattr(np.linalg, name))
        for name in "cholesky eigh eigvalsh inv qr slogdet solve svd".split()
    }
)


@functools.cache
def __getattr__(name):
    own = getattr(np, name)
    if isinstance(own, np.ufunc):
        return ufunc(own)
    return lifted(own) if callable(own) and (name == "broadcast" or type(own) is not type) else own
