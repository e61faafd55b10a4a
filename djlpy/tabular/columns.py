"""Put a table's columns on one footing, whatever their units, skew and gaps."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from numpy.typing import NDArray as Numbers

Floats: TypeAlias = Numbers[np.float64]
Integers: TypeAlias = Numbers[np.intp]

_KNOTS = 65
_BLOCK_ROWS = 256
# The gap between any two numbers up to this is finite.
_LARGEST = np.finfo(np.float64).max / 2
_MOST_RAMPS_A_COLUMN = 12
_MOST_RAMPS = 256
# The distance between the two values of a flag, beside columns of variance one.
_FLAG_GAP = 1.6


@dataclass(frozen=True)
class ColumnCode:
    """Turns rows into bounded coordinates that do not depend on any column's units.

    Each column becomes a level, a blend of its rank and its damped standard score. A column with
    gaps also gives a flag. The level is then cut into ramps, one for each range of quantiles, so
    that a weight for each coordinate can single out a threshold.
    """

    gapped: Integers
    """The columns that have missing values."""
    varying: Integers
    """Of the columns and then the flags of their gaps, those that are not constant."""
    knots: Floats
    """Quantiles, shaped (varying column, knot)."""
    levels: Floats
    """The level at each knot."""
    ramp_columns: Integers
    ramp_edges: Floats
    """The levels at which each ramp starts and ends, shaped (2, ramp)."""

    @classmethod
    def fit(cls, x: Floats) -> Self:
        """Learn the code from training rows, in which NaN marks a missing value."""
        gapped = np.flatnonzero(np.isnan(x).any(axis=0))
        knots = _quantiles(_with_flags(x, gapped))
        varying = np.flatnonzero(knots[:, -1] > knots[:, 0])
        knots = knots[varying]
        # One quantile may fall between a flag's two values.
        is_flag = ((knots > knots[:, :1]) & (knots < knots[:, -1:])).sum(axis=1) <= 1
        levels = _levels(knots)
        ramp_columns, ramp_edges = _ramps(levels, np.flatnonzero(~is_flag))
        # Ramps double a column's weight, and flags have none.
        gap = _FLAG_GAP * np.sqrt(2 if len(ramp_columns) else 1)
        levels[is_flag] *= gap / np.ptp(levels[is_flag], axis=1, keepdims=True)
        return cls(gapped, varying, knots, levels, ramp_columns, ramp_edges)

    def __call__(self, x: Floats, dtype: DTypeLike) -> Floats:
        """Code rows. A value past the training range counts as the nearest end of it."""
        if not len(self.varying):
            return np.zeros((len(x), 1), dtype)
        levels = self._level_of_each(x).T
        coded: Floats = np.empty((len(x), len(self.varying) + len(self.ramp_columns)), dtype)
        coded[:, : len(self.varying)] = levels
        start, end = self.ramp_edges
        # So scaled, the squared distance over a column's ramps is about twice the gap in level.
        middle, scale = np.clip(0, start, end), np.sqrt(2 / (end - start))
        for rows in (slice(at, at + _BLOCK_ROWS) for at in range(0, len(x), _BLOCK_ROWS)):
            ramps = np.minimum(np.maximum(levels[rows, self.ramp_columns], start), end)
            coded[rows, len(self.varying) :] = (ramps - middle) * scale
        return coded

    def _level_of_each(self, x: Floats) -> Floats:
        """Shaped (varying column, row)."""
        levels: Floats = np.ascontiguousarray(_with_flags(x, self.gapped)[self.varying])
        # An exact change of units keeps the slopes finite even between subnormal numbers.
        shifts = 500 - np.frexp(np.abs(self.knots).max(axis=1, keepdims=True))[1]
        with np.errstate(over="ignore"):
            np.ldexp(levels, shifts, out=levels)
        shifted = np.ldexp(self.knots, shifts)
        for column, knots, at_knots in zip(levels, shifted, self.levels, strict=True):
            column[:] = np.interp(column, knots, at_knots)
        levels[np.isnan(levels)] = 0
        return levels


def _with_flags(x: Floats, gapped: Integers) -> Floats:
    """The columns as rows, followed by a flag for each column with gaps."""
    return np.concatenate([x.T, np.isnan(x.T[gapped])])


def _quantiles(columns: Floats) -> Floats:
    """Evenly spaced quantiles of the known values; `np.nanquantile` takes a column at a time."""
    ordered = np.sort(columns, axis=1).clip(-_LARGEST, _LARGEST)
    last = np.maximum((~np.isnan(ordered)).sum(axis=1, keepdims=True) - 1, 0)
    places = last * np.linspace(0, 1, _KNOTS)
    below, above = (
        np.take_along_axis(ordered, side(places).astype(np.intp), axis=1)
        for side in (np.floor, np.ceil)
    )
    quantiles: Floats = below + (above - below) * (places % 1)
    return quantiles


def _levels(knots: Floats) -> Floats:
    lower = (knots[:, :, None] > knots[:, None, :]).sum(axis=2)
    higher = (knots[:, :, None] < knots[:, None, :]).sum(axis=2)
    ranks = (lower - higher) * np.sqrt(3) / _KNOTS
    # Dividing first keeps the squares of very large or small numbers in range.
    scores = _standardised(knots / np.abs(knots).max(axis=1, keepdims=True))
    return _standardised(ranks + np.arcsinh(scores))


def _standardised(rows: Floats) -> Floats:
    scores: Floats = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)
    return scores


def _ramps(levels: Floats, columns: Integers) -> tuple[Integers, Floats]:
    count = min(_MOST_RAMPS_A_COLUMN, _MOST_RAMPS // max(len(columns), 1))
    cuts = np.linspace(0, _KNOTS - 1, count + 1 if count > 1 else 1).round().astype(np.intp)
    edges = levels[columns][:, cuts]
    column, ramp = np.nonzero(np.diff(edges) > 1e-6)
    return columns[column], np.stack([edges[column, ramp], edges[column, ramp + 1]])
