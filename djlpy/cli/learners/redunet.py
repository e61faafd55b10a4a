"""`--model redunet`: the model of `ReduNetClassifier` at its defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from djlpy.cli.learners.base import Array, Learner, Placement, Settings, State
from djlpy.redunet import plots
from djlpy.tabular import CLASSIFYING, Depth, Fitting, Given, Pipeline

# float32 halves the time and the file. A short table is quick anyway.
_MOST_DOUBLE_ROWS = 2000
# From here on more rows add nothing to the metric, and from twice as many nothing to the search.
_ROWS_TO_SETTLE = 6000
_ROWS_A_CLASS_TO_SETTLE = 500


@dataclass
class ReduNet(Learner):
    """A fitted pipeline and, unless it came from a file, the search that chose it."""

    pipeline: Pipeline
    seen: Array
    """The classes that it knows: holding out whole groups can leave one out."""
    fitting: Fitting | None = None
    independent_rows: int = 0
    """A group counts as one: a few sites, however long, do not stand for the others."""

    @classmethod
    def fit(cls, rows: Array, labels: Array, groups: Array | None, settings: Settings) -> Self:
        seen, labels = np.unique(labels, return_inverse=True)
        given = Given(dtype="float32" if len(rows) > _MOST_DOUBLE_ROWS else "float64")
        rng, manager = np.random.RandomState(settings.seed), settings.placement.new_manager()
        fitting = Fitting(rows, labels, groups, given, rng, manager)
        independent_rows = len(rows if groups is None else np.unique(groups))
        return cls(fitting.classifier(_depth(settings)), seen, fitting, independent_rows)

    def refit(self, rows: Array, labels: Array, groups: Array | None, settings: Settings) -> Self:
        classes = len(np.unique(labels))
        enough = np.clip(classes * _ROWS_A_CLASS_TO_SETTLE, _ROWS_TO_SETTLE, 2 * _ROWS_TO_SETTLE)
        if not self.fitting or self.independent_rows < enough or len(self.seen) < classes:
            return super().refit(rows, labels, groups, settings)
        pipeline = self.fitting.rebuilt(self.pipeline, _depth(settings), rows, labels)
        return type(self)(pipeline, self.seen)

    def rivals(self, settings: Settings) -> dict[str, Learner]:
        if not self.fitting or settings.layers == 0:
            return {}
        shallow = self.fitting.classifier(replace(CLASSIFYING, layers=0))
        return {"redunet with no layers": ReduNet(shallow, self.seen)}

    @classmethod
    def from_state(
        cls, metadata: dict[str, Any], arrays: Mapping[str, Array], placement: Placement
    ) -> Self:
        pipeline = Pipeline.from_state(metadata["pipeline"], arrays, placement.new_manager())
        return cls(pipeline, np.array(metadata["classes"]["values"], np.intp))

    def state(self) -> State:
        # The keys are those of `ReduNetClassifier.state`, all of which some files hold.
        pipeline, arrays = self.pipeline.state()
        return {"pipeline": pipeline, "classes": {"values": self.seen.tolist()}}, arrays

    def outputs(self, rows: Array) -> Array:
        probabilities = np.zeros((len(rows), self.seen.max() + 1))
        probabilities[:, self.seen] = self.pipeline.probabilities(rows)
        return probabilities

    def features(self, rows: Array) -> Array:
        return self.pipeline.features(rows)

    def curve(self) -> Any:
        rates = self.pipeline.network.loss_dict
        return plots.loss_curves(rates) if rates.get("loss_total") else None


def _depth(settings: Settings) -> Depth:
    return CLASSIFYING if settings.layers is None else replace(CLASSIFYING, layers=settings.layers)
