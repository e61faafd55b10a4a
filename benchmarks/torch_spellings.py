"""Each sample as a Torch user would write it, where that is not the sample's own call."""

import math

import torch
from torch import fft, linalg
from torch.nn import functional


def _inverse_cholesky(a):
    factor = linalg.cholesky(a)
    identity = torch.eye(a.shape[-1], dtype=a.dtype, device=a.device)
    logdet = 2 * factor.diagonal(0, -2, -1).log().sum(-1)
    return linalg.solve_triangular(factor, identity, upper=False), logdet


def _inverse_positive_definite(a):
    factor = linalg.cholesky(a)
    return torch.cholesky_inverse(factor), 2 * factor.diagonal(0, -2, -1).log().sum(-1)


def _eigh(a):
    values, vectors = linalg.eigh(a)
    return values, vectors.abs()


def _svd(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return u.abs(), s, u @ vh


def _qr(a):
    q, r = linalg.qr(a)
    signs = r.diagonal(0, -2, -1).sign()
    return q * signs[..., None, :], r * signs[..., None]


def _steps(x, count):
    return torch.arange(count, device=x.device)


SPELLINGS = {
    "to_type": lambda x: x.to(torch.complex128),
    "duplicate": torch.clone,
    "expand_dims": lambda x: x[None, ..., None],
    "transpose": lambda x: x.permute(1, 2, 0),
    "swap_axes": lambda x: x.swapaxes(0, -1),
    "move_axis": lambda x: x.movedim(0, -1),
    "broadcast": lambda x: x.expand(2, len(x), 3),
    "concat": lambda a, b: torch.cat([a, b, a], 1),
    "clip by arrays": torch.clamp,
    "cbrt": lambda x: x.abs().pow(1 / 3).copysign(x),
    "conj": lambda x: x.conj().resolve_conj(),
    "complex": torch.complex,
    "gammaln": torch.lgamma,
    "to_degrees": torch.rad2deg,
    "to_radians": torch.deg2rad,
    "index backwards": lambda x: x.flip(-1)[..., ::2],
    "take": lambda x, i: x.index_select(1, i),
    "gather": lambda x, i: x.gather(1, i),
    "scatter": lambda x, i, v: x.scatter(1, i, v),
    "scatter_add": lambda x, i, v: x.scatter_add(1, i, v),
    "nonzero": lambda x: x.nonzero(as_tuple=True),
    "one_hot": lambda x, labels: functional.one_hot(labels, len(x)).float(),
    "fft": fft.fft,
    "ifft": lambda x: fft.ifft(x, 4, 0, "ortho"),
    "rfft": lambda x: fft.rfft(x, norm="forward"),
    "irfft": fft.irfft,
    "fft2": fft.fft2,
    "ifft2": lambda x: fft.ifft2(x, norm="forward"),
    "fftn": lambda x: fft.fftn(x, (4, 7), (2, 0)),
    "ifftn": fft.ifftn,
    "rfftn": lambda x: fft.rfftn(x, dim=(1, 2), norm="ortho"),
    "irfftn": lambda x: fft.irfftn(x, (3, 7), (1, 2)),
    "count_nonzero": lambda x: x.count_nonzero(1),
    "prod": lambda x: x.prod(2).prod(0),
    "max": lambda x: x.amax(1),
    "min": lambda x: x.amin((0, 1), keepdim=True),
    "cumsum of all": lambda x: x.flatten().cumsum(0),
    "solve": linalg.solve,
    "solve a vector": linalg.solve,
    "solve_triangular, lower=True": lambda a, b: linalg.solve_triangular(a, b, upper=False),
    "solve_triangular, lower=False": lambda a, b: linalg.solve_triangular(a, b, upper=True),
    "cholesky": linalg.cholesky,
    "eigh": _eigh,
    "eigvalsh": linalg.eigvalsh,
    "svd of bmn": _svd,
    "svd of nm": _svd,
    "svdvals": linalg.svdvals,
    "pinv": linalg.pinv,
    "qr of bmn": _qr,
    "qr of nm": _qr,
    "batch_dot": torch.bmm,
    "dot": torch.mv,
    "dot, three axes": lambda a, b: torch.tensordot(a, b, ([1], [1])),
    "tensordot": lambda a, b: torch.tensordot(a, b, ([0, 2], [2, 0])),
    "gram": lambda x: x.mH @ x,
    "inverse_cholesky": _inverse_cholesky,
    "inverse_positive_definite": _inverse_positive_definite,
    "is_nan": torch.isnan,
    "is_infinite": torch.isinf,
    "is_finite": torch.isfinite,
    "where": torch.where,
    "sort": lambda x: x.sort().values,
    "sort, descending": lambda x: x.sort(0, descending=True).values,
    "argsort": lambda x: x.argsort(stable=True),
    "argsort, descending": lambda x: x.argsort(stable=True, descending=True),
    "top_k": lambda x: x.topk(2),
    "searchsorted": lambda x, v: torch.searchsorted(x, v, side="right"),
    "unique": torch.unique,
    "median": lambda x: x.quantile(0.5, 1),
    "var": lambda x: x.var(0),
    "std": lambda x: x.std(1, correction=0, keepdim=True),
    "normalize": functional.normalize,
    "stack": lambda a, b: torch.stack([a, b], 1),
    "split": lambda x: x.tensor_split([1, 2], 1),
    "repeat": lambda x: x.repeat_interleave(2, 0),
    "repeat unevenly": lambda x: x.repeat_interleave(x.new_tensor([2, 0, 1], dtype=torch.int64), 1),
    "pad": lambda x: functional.pad(x, (2, 3, 1, 0), value=7),
    "roll": lambda x: x.roll(2, 1),
    "rotate90": torch.rot90,
    "rotate90 back": lambda x: x.rot90(3),
    "sequence_mask": lambda x, lengths: x.where(_steps(x, x.shape[1]) < lengths[:, None], 9),
    "zeros_like": torch.zeros_like,
    "ones_like": torch.ones_like,
    "arange": lambda x: torch.arange(3, 2 * x.numel(), 2, device=x.device),
    "linspace": lambda x: torch.linspace(-3, 2, x.numel(), dtype=x.dtype, device=x.device),
    "linear": functional.linear,
    "linear without bias": functional.linear,
    "softmax cross-entropy": lambda x, labels: functional.cross_entropy(
        x, labels, reduction="none"
    ),
    "sum of squares": lambda x: x.square().sum() / 2,
    "real": torch.real,
    "stft": lambda x, w: torch.stft(x, 4, 2, window=w, center=False, return_complex=True),
    "elu": lambda x: functional.elu(x, 0.5),
    "leaky_relu": lambda x: functional.leaky_relu(x, 0.25),
    "attend": functional.scaled_dot_product_attention,
    **{
        f"norm of order {order}": lambda x, order=order: linalg.vector_norm(x, order, 1, True)
        for order in (1, 2, 3, math.inf)
    },
    **{name: getattr(functional, name) for name in ("gelu", "silu", "softplus")},
}


def spelling(sample):
    """How Torch might spell a sample. Many read the same on tensors."""
    if sample.name.startswith("einsum "):
        return lambda *operands: torch.einsum(sample.name.removeprefix("einsum "), *operands)
    return SPELLINGS.get(sample.name, sample.call)
