"""Score settings on training rows that are held out of every step but the column code."""

from dataclasses import dataclass, replace

import numpy as np

from djlpy.ndarray.array import NDArray
from djlpy.tabular.calibration import Calibration
from djlpy.tabular.columns import Floats, Integers
from djlpy.tabular.lifting import Lifting
from djlpy.tabular.settings import Depth, Settings
from djlpy.tabular.training_set import TrainingSet

ONE_FOLD_ROWS = 900
_MOST_HELD_OUT = 3000


@dataclass(frozen=True)
class Score:
    """How settings did on the held-out rows."""

    settings: Settings
    calibration: Calibration
    errors: Floats
    """Each row's Brier score."""


class Fold:
    """Rows to build on, and rows to score."""

    def __init__(self, kept: TrainingSet, x: NDArray, labels: Integers) -> None:
        self.kept, self._x, self.labels = kept, x, labels
        self._lifted: tuple[Settings, NDArray, NDArray] | None = None

    def lengths(self, settings: Settings, classes: int, depth: Depth | None) -> Floats:
        """‖C_j z‖ of the rows to score. A class with no rows has C_j = I, and so length 1."""
        kept, held = self._lift(settings)
        if depth:
            network, kept = self.kept.network(kept, settings, depth)
            held = network(held)
        lengths = np.ones((len(held), classes))
        lengths[:, self.kept.classes] = self.kept.operators(kept, settings).lengths(held).to_numpy()
        return lengths

    def _lift(self, settings: Settings) -> tuple[NDArray, NDArray]:
        key = replace(settings, ridge=0)
        if self._lifted is None or self._lifted[0] != key:
            lifting: Lifting = self.kept.lifting(settings)
            self._lifted = key, lifting(self.kept.x), lifting(self._x)
        return self._lifted[1:]


class Validation:
    """Cross-validation for a small table, and one held-out part for a large one."""

    def __init__(self, rows: TrainingSet, groups: Integers | None, most_kept: int) -> None:
        self._priors = np.bincount(rows.labels) / len(rows.labels)
        self.folds = []
        for is_held in _held_out(rows.labels, groups):
            kept = np.flatnonzero(~is_held)[:most_kept]
            # A row whose class the fold has never seen says nothing about any setting.
            held = np.flatnonzero(is_held & np.isin(rows.labels, rows.labels[kept]))
            held = held[:_MOST_HELD_OUT]
            if len(held):
                self.folds.append(Fold(rows.subset(kept), rows.take(held), rows.labels[held]))

    def score(self, settings: Settings, depth: Depth | None = None) -> Score:
        """Calibrate the memberships of the held-out rows, and measure their error."""
        classes = len(self._priors)
        lengths = [fold.lengths(settings, classes, depth) for fold in self.folds]
        joined = np.concatenate([np.empty((0, classes)), *lengths])
        labels = np.concatenate([np.empty(0, np.intp), *(fold.labels for fold in self.folds)])
        calibration = Calibration.fit(joined, labels, self._priors)
        errors = calibration(joined) - (labels[:, None] == np.arange(classes))
        return Score(settings, calibration, (errors**2).sum(axis=1))


def _held_out(labels: Integers, groups: Integers | None) -> list[np.ndarray]:
    """For each fold, which rows it holds out."""
    rows = len(labels)
    parts = 5 if rows < 300 else max(3, rows // _MOST_HELD_OUT)
    units = np.arange(rows) if groups is None else groups
    _, first, unit_of_row = np.unique(units, return_index=True, return_inverse=True)
    # Dealing the units out class by class gives every part its share of each class.
    dealt = np.lexsort((first, np.unique(labels, return_index=True)[1][labels[first]]))
    part_of_row = (np.argsort(dealt) % parts)[unit_of_row]
    return [part_of_row == part for part in range(parts if rows < ONE_FOLD_ROWS else 1)]
