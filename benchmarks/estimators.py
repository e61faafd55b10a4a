"""The estimators beside a 3 × 3 grid search of a scaled RBF SVC, and what that search chooses."""

from functools import partial

import numpy as np
from estimators_accuracy import MODELS, load
from sklearn.model_selection import GridSearchCV
from table_cases import AWKWARD, SMALLEST, Table

from djlpy.sklearn import ReduNetClassifier, ReduNetTransformer

TABLES = {
    "small": Table(SMALLEST, 4),
    "medium": Table(1000),
    "digits": None,
    "large": Table(3000),
    **AWKWARD,
    "long": Table(10_000),
    "tenfold": Table(100_000, grown_from="long"),
}
MOST_GRID_ROWS = 3000
"""The SVC's time grows with the square of the rows, so longer tables are timed alone."""


def fit_and_apply(plan, estimator, method, case):
    table = TABLES[case]
    x, y = table.arrays(plan.quick) if table else load(case)
    models = {name: estimator(backend=name, device=plan.device) for name in plan.chosen_backends()}
    grid = {"svc__C": [1, 10, 100], "svc__gamma": np.array([0.1, 1, 10]) / x.shape[1]}
    search = GridSearchCV(MODELS["SVC"], grid)
    # An SVC has no features to give.
    has_peer = estimator is ReduNetClassifier and len(y) <= MOST_GRID_ROWS
    for call, arguments in ("fit", (x, y)), (method, (x,)):
        ours = {name: partial(getattr(model, call), *arguments) for name, model in models.items()}
        yield from plan.compare(
            ours, partial(getattr(search, call), *arguments) if has_peer else None,
            rounds=2 if x.size <= 20_000 else 1,
            name=f"{estimator.__name__}.{call}", case=case, peer="SVC grid", target=1.0,
            grown_from=table.grown_from if table else "",
        )  # fmt: skip


def estimators(plan):
    for estimator, method, cases in [
        (ReduNetClassifier, "predict", ["small", "long", "tenfold"] if plan.quick else TABLES),
        (ReduNetTransformer, "transform", ["small", "large", "100 classes"]),
    ]:
        for case in cases:
            if any(plan.wants(f"{estimator.__name__}.{call}", case) for call in ("fit", method)):
                yield from fit_and_apply(plan, estimator, method, case)
