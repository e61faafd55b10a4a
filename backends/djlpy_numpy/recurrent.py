"""The loops of recurrent layers on the CPU, with as few calls in each step as can be.

Going back, whatever does not depend on the gradient is computed for all the steps at once.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from djlpy.backend import Kernel, Kernels
from djlpy_numpy.linalg import UNPACKED, has_unpacked_kernel

Multiplier: TypeAlias = Callable[[Any, Any], Kernel]
"""Given the stacked left operands of a loop and a matrix: the product of one with the matrix."""
_PANEL = 64
"""Columns that fill the processor's registers."""
_FEW_ROWS = 64
"""With more, rearranging a matrix costs little beside the product, which threads then share."""


def _by_gate(x: Any, gates: int) -> Any:
    """A view of (..., batch, gates * units) as (..., gates, batch, units)."""
    return x.reshape(*x.shape[:-1], gates, x.shape[-1] // gates).swapaxes(-2, -3)


def _arrays(x: Any, h: Any, notes: int) -> tuple[Any, Any]:
    return np.empty((len(x), *h.shape), x.dtype), np.empty((len(x), notes, *h.shape), x.dtype)


def _sigmoid_slope(y: Any, factor: Any, out: Any) -> None:
    np.multiply((1 - y) * y, factor, out)


def _simple(activation: Kernel) -> Kernel:
    def scan(recall: Kernel, x: Any, h: Any) -> tuple[Any, ...]:
        outputs, notes = _arrays(x, h, 1)
        for given, out in zip(x, outputs, strict=True):
            h = activation(np.add(recall(h), given, out), out)
        notes[:, 0] = outputs
        return outputs, h.copy(), notes

    return scan


def _simple_back(slope: Kernel) -> Kernel:
    def scan(send: Kernel, notes: Any, g: Any, of_h: Any) -> tuple[Any, ...]:
        of_sums = slope(notes[:, 0])
        for of_out, of_sum in zip(g[::-1], of_sums[::-1], strict=True):
            of_h = send(np.multiply(of_h + of_out, of_sum, of_sum))
        return of_sums, of_h

    return scan


def _gru(recall: Kernel, x: Any, h: Any) -> tuple[Any, ...]:
    outputs, notes = _arrays(x, h, 5)
    half = np.array(0.5, x.dtype)
    for given, note, out in zip(_by_gate(x, 3), notes, outputs, strict=True):
        note[:3] = _by_gate(recall(h), 3)
        gates, (reset, update, recalled, candidate, change) = note[:2], note
        gates += given[:2]
        _sigmoid_in_place(gates, half, half)
        np.multiply(reset, recalled, candidate)
        candidate += given[2]
        np.subtract(h, np.tanh(candidate, candidate), change)
        h = np.add(np.multiply(update, change, out), candidate, out)
    return outputs, h.copy(), notes


def _sigmoid_in_place(x: Any, scale: Any, shift: Any) -> None:
    """The sigmoid where both are a half, and the tanh where they are 1 and 0."""
    x *= scale
    np.tanh(x, x)
    x *= scale
    x += shift


def _gru_back(send: Kernel, notes: Any, g: Any, of_h: Any) -> tuple[Any, ...]:
    reset, update, recalled, candidate, change = notes.swapaxes(0, 1)
    of_hiddens = np.empty((*g.shape[:2], 3 * g.shape[2]), g.dtype)
    slopes, totals = _by_gate(of_hiddens, 3), np.empty(g.shape, g.dtype)
    of_candidate = (1 - candidate * candidate) * (1 - update)
    _sigmoid_slope(reset, of_candidate * recalled, slopes[:, 0])
    _sigmoid_slope(update, change, slopes[:, 1])
    np.multiply(of_candidate, reset, slopes[:, 2])
    for time in reversed(range(len(g))):
        total, slope = np.add(of_h, g[time], totals[time]), slopes[time]
        slope *= total
        of_h = send(of_hiddens[time])
        of_h += total * update[time]
    of_inputs = of_hiddens.copy()
    np.multiply(of_candidate, totals, _by_gate(of_inputs, 3)[:, 2])
    return of_inputs, of_hiddens, of_h


def _lstm(recall: Kernel, x: Any, h: Any, memory: Any) -> tuple[Any, ...]:
    outputs, notes = _arrays(x, h, 6)
    scale = np.array([0.5, 0.5, 1, 0.5], x.dtype).repeat(h.size).reshape(4, *h.shape)
    shift = 1 - scale
    for given, note, out in zip(x, notes, outputs, strict=True):
        total = recall(h)
        total += given
        gates, (enter, keep, candidate, show, before, squashed) = note[:4], note
        gates[...], before[...] = _by_gate(total, 4), memory
        _sigmoid_in_place(gates, scale, shift)
        memory = keep * memory
        memory += enter * candidate
        h = np.multiply(show, np.tanh(memory, squashed), out)
    return outputs, h.copy(), memory, notes


def _lstm_back(send: Kernel, notes: Any, g: Any, of_h: Any, of_memory: Any) -> tuple[Any, ...]:
    enter, keep, candidate, show, before, squashed = notes.swapaxes(0, 1)
    of_sums = np.empty((*g.shape[:2], 4 * g.shape[2]), g.dtype)
    slopes = np.empty(notes[:, :4].shape, g.dtype)
    _sigmoid_slope(enter, candidate, slopes[:, 0])
    _sigmoid_slope(keep, before, slopes[:, 1])
    np.multiply(1 - candidate * candidate, enter, slopes[:, 2])
    _sigmoid_slope(show, squashed, slopes[:, 3])
    into_memory, of_gates = (1 - squashed * squashed) * show, _by_gate(of_sums, 4)
    for time in reversed(range(len(g))):
        of_h, slope = of_h + g[time], slopes[time]
        of_memory = of_memory + of_h * into_memory[time]
        slope[:3] *= of_memory
        slope[3] *= of_h
        of_gates[time] = slope
        of_memory *= keep[time]
        of_h = send(of_sums[time])
    return of_sums, of_h, of_memory


_LOOPS: dict[str, tuple[Kernel, Kernel]] = {
    "tanh": (_simple(np.tanh), _simple_back(lambda y: 1 - y * y)),
    "relu": (
        _simple(lambda x, out: np.maximum(x, 0, out=out)),
        _simple_back(lambda y: (y > 0).astype(y.dtype)),
    ),
    "gru": (_gru, _gru_back),
    "lstm": (_lstm, _lstm_back),
}


def kernels_with(multiplier: Multiplier) -> Kernels:
    """The loops on NumPy arrays, with the matrix products of any library."""

    def scan(x: Any, weight: Any, bias: Any, *rest: Any) -> Any:
        *state, cell = rest
        times, bias = multiplier(x, weight.T), np.tile(bias, (x.shape[1], 1))
        return _LOOPS[cell][0](lambda h: np.add(y := times(h), bias, y), x, *state)

    def scan_gradients(weight: Any, notes: Any, g: Any, *rest: Any) -> Any:
        *of_state, cell = rest
        return _LOOPS[cell][1](multiplier(g, weight), notes, g, *of_state)

    return {"scan": scan, "scan_gradients": scan_gradients}


def _by_panels(matrix: Any, rows: int, most: int) -> Kernel:
    """OpenBLAS would rearrange the matrix in every step. Small products need none of that."""
    inner, columns = matrix.shape
    panels = matrix.reshape(inner, -1, 1, _PANEL).transpose(1, 2, 0, 3).copy()
    some = next(n for n in range(most, 0, -1) if rows % n == 0)

    def times(x: Any) -> Any:
        out = np.empty((rows, columns), x.dtype)
        blocks = out.reshape(-1, some, len(panels), _PANEL).transpose(2, 0, 1, 3)
        np.matmul(x.reshape(-1, some, inner), panels, blocks)
        return out

    return times


def _multiplier(operands: Any, matrix: Any) -> Kernel:
    # Only several steps repay a copy of the matrix.
    (steps, rows, _), (inner, columns) = operands.shape, matrix.shape
    most = UNPACKED // (inner * _PANEL)
    suits = rows * matrix.size > UNPACKED and rows <= min(_FEW_ROWS, 8 * most)
    if steps > 8 and suits and columns % _PANEL == 0 and has_unpacked_kernel():
        return _by_panels(matrix, rows, most)
    matrix = np.ascontiguousarray(matrix) if steps > 8 else matrix
    return lambda x: x @ matrix


KERNELS = kernels_with(_multiplier)
