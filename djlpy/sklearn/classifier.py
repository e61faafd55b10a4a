"""Classify a table's rows by ReduNet's memberships."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight

from djlpy.errors import InvalidArgumentError
from djlpy.sklearn.base import ReduNetEstimator
from djlpy.tabular import CLASSIFYING, Pipeline
from djlpy.tabular.columns import Floats, Integers


class ReduNetClassifier(ClassifierMixin, ReduNetEstimator):  # type: ignore[misc]
    """Gives a row the class whose compression operator C_j leaves least of its features.

    Columns need no scaling, and NaN marks a missing value. A setting left at "auto" is chosen
    inside `fit`, by validation on the training rows.

    Parameters:
        n_layers: The number of ReduNet layers. With 0 the lifted rows are classified as they are.
        n_components: The most features that a row is lifted to; never more than there are rows.
        bandwidth: The lifting kernel's width, where 1 is the usual distance between two rows.
        eps: ReduNet's precision ε².
        eta: Each layer's step, for operators scaled to eigenvalues of at most 1.
        lmbda: The sharpness of the memberships inside the layers, on the same scale.
        class_weight: "balanced", or a dict by label, to multiply the odds of each class.
        dtype: "float64", or "float32" for half the memory and time.
        random_state: Seeds the landmarks and the validation splits.
        backend, device: As for `NDManager.new_base_manager`.

    Attributes after `fit`: `classes_`, `n_features_in_`, `feature_names_in_`, `n_features_out_`,
    `bandwidth_`, `eps_` and `loss_curve_`, the training rows' coding rates after each layer.
    """

    def __init__(
        self,
        n_layers: int = CLASSIFYING.layers,
        *,
        n_components: int | str = "auto",
        bandwidth: float | str = "auto",
        eps: float | str = "auto",
        eta: float = CLASSIFYING.eta,
        lmbda: float = CLASSIFYING.lmbda,
        class_weight: dict[Any, float] | str | None = None,
        dtype: str = "float64",
        random_state: int | np.random.RandomState | None = 0,
        backend: str | None = None,
        device: str | None = None,
    ) -> None:
        super().__init__(
            n_layers,
            n_components=n_components,
            bandwidth=bandwidth,
            eps=eps,
            eta=eta,
            lmbda=lmbda,
            dtype=dtype,
            random_state=random_state,
            backend=backend,
            device=device,
        )
        self.class_weight = class_weight

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each of `classes_`: softmax(−λ‖C_j z‖ + offset_j)."""
        x = self._checked(X)
        return self._pipeline.probabilities(x)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likeliest label of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        labels: np.ndarray = self.classes_[likeliest]
        return labels

    def _build(self, x: Floats, labels: Integers, groups: Integers | None) -> Pipeline:
        y = self.classes_[labels]
        weights = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        if not (np.isfinite(weights) & (weights > 0)).all():
            raise InvalidArgumentError(f"Expected positive class weights, not {self.class_weight}.")
        pipeline = self._search(x, labels, groups).classifier(self._depth())
        offsets = pipeline.calibration.offsets + np.log(weights)
        return replace(pipeline, calibration=replace(pipeline.calibration, offsets=offsets))
