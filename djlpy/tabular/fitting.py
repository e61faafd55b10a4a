"""From labelled rows to pipelines: search once, and build as often as needed."""

from dataclasses import replace

import numpy as np

from djlpy.ndarray.array import NDArray
from djlpy.ndarray.manager import NDManager
from djlpy.tabular.calibration import Calibration
from djlpy.tabular.columns import ColumnCode, Floats, Integers
from djlpy.tabular.pipeline import Pipeline
from djlpy.tabular.search import Search, first_components
from djlpy.tabular.settings import Depth, Given, Settings
from djlpy.tabular.training_set import TrainingSet, mixed_order
from djlpy.tabular.validation import ONE_FOLD_ROWS, Score, Validation

_MOST_SEARCH_ROWS = 8000
# Layers whose steps add up to more than this change the lengths enough to need calibrating.
_SHORT_WAY = 0.5


class Fitting:
    """Chooses the settings that are not `given`. `labels` numbers the classes from 0."""

    def __init__(
        self,
        x: Floats,
        labels: Integers,
        groups: Integers | None,
        given: Given,
        rng: np.random.RandomState,
        manager: NDManager,
    ) -> None:
        self._manager, self._dtype, self._code = manager, given.dtype, ColumnCode.fit(x)
        order = mixed_order(labels, rng)
        self._rows = TrainingSet(self._coded(x[order]), labels[order], rng.randint(1 << 30))
        self._groups = None if groups is None else groups[order]
        self._validation = Validation(self._rows, self._groups, _MOST_SEARCH_ROWS)
        if len(x) >= ONE_FOLD_ROWS and self._validation.folds:
            # The one fold has rows enough for the metric, which is most of the work.
            self._rows.learner = self._validation.folds[0].kept.learner
        self._best = self._search(given)
        self.settings = self._best.settings
        self.eps = self._rows.eps(self.settings)
        self._lifting = self._rows.lifting(self.settings)

    def transformer(self, depth: Depth) -> Pipeline:
        """A pipeline that gives features."""
        return self._build(self._rows, depth, self._best.calibration, classifies=False)

    def classifier(self, depth: Depth) -> Pipeline:
        """A pipeline that gives probabilities too."""
        calibration, count = self._best.calibration, len(self._rows.x)
        is_deep, is_long = depth.layers * depth.eta > _SHORT_WAY, count > 2 * _MOST_SEARCH_ROWS
        if is_deep or is_long:
            validation = self._long_validation() if is_long else self._validation
            calibration = validation.score(self.settings, depth if is_deep else None).calibration
        return self._build(self._rows, depth, calibration, classifies=True)

    def rebuilt(self, classifier: Pipeline, depth: Depth, x: Floats, labels: Integers) -> Pipeline:
        """`classifier` with its layers constructed anew from more rows of the same classes."""
        rows = TrainingSet(self._coded(x), labels, 0)
        return self._build(rows, depth, classifier.calibration, classifies=True)

    def _coded(self, x: Floats) -> NDArray:
        return self._manager.create(self._code(x, self._dtype), copy=False)

    def _long_validation(self) -> Validation:
        """The search's one fold, with no limit on the rows that it builds on."""
        validation = Validation(self._rows, self._groups, len(self._rows.x))
        for fold in validation.folds:
            fold.kept.learner = self._rows.learner
        return validation

    def _search(self, given: Given) -> Score:
        """Search with no layers, which changes the order of the candidates little."""
        count = len(self._rows.x)
        start = Settings(
            given.components or first_components(count),
            bandwidth=given.bandwidth or 1.0,
            fixed_eps=given.eps,
        )
        return Search(self._validation.score, start).run(
            count, components=given.components is None, bandwidth=given.bandwidth is None
        )

    def _build(
        self, rows: TrainingSet, depth: Depth, calibration: Calibration, *, classifies: bool
    ) -> Pipeline:
        # At one ε² the lengths, and so the calibration, hardly depend on the number of rows.
        settings = replace(self.settings, fixed_eps=self.eps)
        network, features = rows.network(self._lifting(rows.x), settings, depth)
        operators = rows.operators(features, settings) if classifies else None
        return Pipeline(self._manager, self._code, self._lifting, network, operators, calibration)
