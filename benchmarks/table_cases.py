"""The labelled tables on which readers, estimators and commands are timed."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

SMALLEST = 150


class Table(NamedTuple):
    """The size of a table whose classes are clusters that overlap."""

    rows: int
    columns: int = 20
    classes: int = 3
    shares: list[float] | None = None
    grown_from: str = ""

    def arrays(self, quick: bool) -> tuple[np.ndarray, np.ndarray]:
        rows, columns, classes, shares, _ = self
        if quick:
            rows, columns, classes = SMALLEST, min(columns, 30), min(classes, 10)
        informative = min(columns - 2, 10)
        return make_classification(
            rows, columns, n_informative=informative, n_classes=classes, weights=shares,
            n_clusters_per_class=2 if columns > 10 else 1, random_state=0,
        )  # fmt: skip

    def frame(self, quick: bool) -> pd.DataFrame:
        """With the classes as text in the column "kind"."""
        x, y = self.arrays(quick)
        numbers = pd.DataFrame(x.round(5), columns=[f"x{at}" for at in range(x.shape[1])])
        return numbers.assign(kind=[f"kind {label}" for label in y])


AWKWARD = {
    "100 classes": Table(3000, classes=100),
    "unbalanced": Table(3000, shares=[0.98, 0.015, 0.005]),
    "wide": Table(300, 5000),
}
