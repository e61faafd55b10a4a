"""Attention and recurrent layers on the CPU.

A gradient reads what its forward kernel saved, so the two must be chosen under one condition.
"""

import math
from typing import Any

import torch
from torch import Tensor

from djlpy.backend import Kernel, Kernels, Specialized
from djlpy.dtypes import float32
from djlpy.ops.spec import Spec
from djlpy_numpy.recurrent import kernels_with
from djlpy_torch.small_layers import through_numpy

_aten, _onednn = torch.ops.aten, torch.ops.mkldnn
_PACKED_FROM = 2_000_000
"""Multiplications in a step, from which oneDNN with a prepared matrix beats the plain product."""
_LSTM = 2
"""oneDNN's number for this kind of cell."""
_FEW_KEYS = 16
"""With fewer than fill a register, the fused attention gives zeros for a query that holds NaN."""


def _rows(*arrays: Tensor) -> list[Tensor]:
    """The fused attention takes for granted that the last axis is contiguous."""
    return [x if x.stride(-1) == 1 else x.contiguous() for x in arrays]


def _attend(query: Tensor, key: Tensor, value: Tensor, offset: Tensor | None = None) -> Any:
    out, totals = _aten._scaled_dot_product_flash_attention_for_cpu.default(
        *_rows(query, key, value), attn_mask=offset
    )
    if key.shape[2] < _FEW_KEYS and not math.isfinite(query.sum().item()):
        out.masked_fill_(~query.isfinite().all(-1, keepdim=True), math.nan)
    return out, totals


def _attend_gradients(g: Tensor, out: Tensor, totals: Tensor, *operands: Tensor) -> Any:
    offset = operands[3] if len(operands) > 3 else None
    return _aten._scaled_dot_product_flash_attention_for_cpu_backward.default(
        *_rows(g, *operands[:3], out), totals, 0.0, False, attn_mask=offset
    )


def _lstm(*operands: Tensor) -> Any:
    size = operands[2].shape[1]
    # Without this Torch would keep no workspace. No operand requires a gradient.
    with torch.enable_grad():
        *results, workspace = _aten.mkldnn_rnn_layer.default(
            *map(Tensor.contiguous, operands), False, (), _LSTM, size, 1, True, False, False, True
        )
    return *results, workspace.view(torch.float32)


def _lstm_gradients(*arrays: Tensor) -> Any:
    *operands, workspace, of_outputs, of_hidden, of_memory = map(Tensor.contiguous, arrays)
    settings = (False, _LSTM, operands[2].shape[1], 1, True, True, False, (), False)
    gradients = _aten.mkldnn_rnn_layer_backward.default(
        *operands, of_outputs, of_hidden, of_memory, *settings, workspace.view(torch.uint8)
    )
    # Some releases return one tensor for both biases.
    return *gradients[:4], gradients[4].clone(), *gradients[5:]


def _has_onednn(x: Any) -> bool:
    return bool(x.dtype == float32 and torch.backends.mkldnn.is_available())  # type: ignore[no-untyped-call]


def _if_lstm(kernel: Kernel) -> Specialized:
    def choose(x: Spec, *rest: Any) -> Kernel | None:
        return kernel if rest[-1] == "lstm" and x.size and _has_onednn(x) else None

    return Specialized(choose)


def _unless_empty(kernel: Kernel) -> Specialized:
    return Specialized(lambda *specs: kernel if all(spec.size for spec in specs) else None)


def _multiplier(operands: Any, matrix: Any) -> Kernel:
    matrix = torch.from_numpy(matrix)
    steps, rows = operands.shape[:2]
    if steps > 8 and rows * matrix.numel() >= _PACKED_FROM and _has_onednn(operands):
        packed = _onednn._reorder_linear_weight.default(matrix.t().contiguous(), rows)
        linear = _onednn._linear_pointwise.default
        return lambda x: linear(torch.from_numpy(x), packed, None, "none", [], "").numpy()
    return lambda x: torch.mm(torch.from_numpy(x), matrix).numpy()


KERNELS: Kernels = {
    # The steps of a loop are so small that NumPy's elementwise kernels beat Torch's.
    **{name: through_numpy(kernel, 1) for name, kernel in kernels_with(_multiplier).items()},
    "attend": _unless_empty(_attend),
    "attend_gradients": _unless_empty(_attend_gradients),
    "recur": _if_lstm(_lstm),
    "recur_gradients": _if_lstm(_lstm_gradients),
}
