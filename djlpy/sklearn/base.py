"""What the two estimators share: parameters, fitting, features and state."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from djlpy.errors import DataError, FormatError
from djlpy.ndarray.manager import NDManager
from djlpy.sklearn.parameters import check_params
from djlpy.tabular import Depth, Fitting, Given, Pipeline
from djlpy.tabular.columns import Floats, Integers
from djlpy.tabular.pipeline import Arrays, State

_STATE_VERSION = 1
_TABLE = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class ReduNetEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The base of `ReduNetClassifier` and `ReduNetTransformer`."""

    def __init__(
        self,
        n_layers: int = 4,
        *,
        n_components: int | str = "auto",
        bandwidth: float | str = "auto",
        eps: float | str = "auto",
        eta: float = 1.0,
        lmbda: float = 50.0,
        dtype: str = "float64",
        random_state: int | np.random.RandomState | None = 0,
        backend: str | None = None,
        device: str | None = None,
    ) -> None:
        self.n_layers = n_layers
        self.n_components = n_components
        self.bandwidth = bandwidth
        self.eps = eps
        self.eta = eta
        self.lmbda = lmbda
        self.dtype = dtype
        self.random_state = random_state
        self.backend = backend
        self.device = device

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the settings and construct the layers, from these rows alone.

        NaN marks a missing value. Rows with the same value in `groups`, such as repeated
        measurements of one subject, stay on one side of every internal validation split.
        """
        check_params(self.get_params())
        # A fit that fails must not leave an older model behind the new column names.
        self.__dict__.pop("_pipeline", None)
        x, y = validate_data(self, X, y, **_TABLE)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError(
                f"Expected two or more classes, received one class: {self.classes_[0]}."
            )
        self._pipeline = self._build(x, labels, _group_numbers(groups, len(x)))
        rates = self._pipeline.network.loss_dict
        self.loss_curve_ = {name: list(map(float, values)) for name, values in rates.items()}
        return self

    def _build(self, x: Floats, labels: Integers, groups: Integers | None) -> Pipeline:
        return self._search(x, labels, groups).transformer(self._depth())

    def _search(self, x: Floats, labels: Integers, groups: Integers | None) -> Fitting:
        components = None if self.n_components == "auto" else int(self.n_components)
        given = Given(components, _unless_auto(self.bandwidth), _unless_auto(self.eps), self.dtype)
        rng = check_random_state(self.random_state)
        fitting = Fitting(x, labels, groups, given, rng, self._new_manager())
        self.eps_, self.bandwidth_ = fitting.eps, fitting.settings.bandwidth
        return fitting

    def _depth(self) -> Depth:
        return Depth(int(self.n_layers), float(self.eta), float(self.lmbda))

    def _new_manager(self) -> NDManager:
        return NDManager.new_base_manager(backend=self.backend, device=self.device)

    def transform(self, X: ArrayLike) -> Floats:
        """The features after the last layer: `n_features_out_` a row, of unit length."""
        x = self._checked(X)
        return self._pipeline.features(x)

    def _checked(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        x: Floats = validate_data(self, X, reset=False, **_TABLE)
        return x

    @property
    def n_features_out_(self) -> int:
        """The number of features that `transform` gives."""
        return len(self._pipeline.lifting.centre)

    # The name under which scikit-learn's `get_feature_names_out` looks for it.
    _n_features_out = n_features_out_

    def state(self) -> State:
        """The fitted model without pickle: what JSON can hold, and NumPy arrays by name."""
        check_is_fitted(self)
        pipeline, arrays = self._pipeline.state()
        names = getattr(self, "feature_names_in_", None)
        return {
            "estimator": type(self).__name__,
            "version": _STATE_VERSION,
            "params": {name: _to_json(value) for name, value in self.get_params().items()},
            "attributes": {name: getattr(self, name) for name in _PLAIN_ATTRIBUTES},
            "classes": _array_to_json(self.classes_),
            "feature_names": None if names is None else names.tolist(),
            "pipeline": pipeline,
        }, arrays

    @classmethod
    def from_state(
        cls,
        metadata: Mapping[str, Any],
        arrays: Arrays,
        backend: str | None = None,
        device: str | None = None,
    ) -> Self:
        """Undo `state`, on any backend and device."""
        expected = cls.__name__, _STATE_VERSION
        found = metadata.get("estimator"), metadata.get("version")
        if found != expected:
            raise FormatError(
                f"Expected the state of (estimator, version) {expected}, not {found}."
            )
        manager = NDManager.new_base_manager(backend=backend, device=device)
        try:
            params: dict[str, Any] = {
                k: dict(v) if isinstance(v, list) else v for k, v in metadata["params"].items()
            }
            self = cls(**params)
            self.backend, self.device = backend, device
            for name in _PLAIN_ATTRIBUTES:
                setattr(self, name, metadata["attributes"][name])
            self.classes_ = np.array(metadata["classes"]["values"], metadata["classes"]["dtype"])
            if metadata["feature_names"] is not None:
                self.feature_names_in_ = np.array(metadata["feature_names"], object)
            self._pipeline = Pipeline.from_state(metadata["pipeline"], arrays, manager)
        except (AttributeError, KeyError, TypeError) as error:
            raise FormatError(f"The state of a {cls.__name__} is incomplete: {error!r}.") from error
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_pipeline" in state:
            state["_pipeline"] = self._pipeline.state()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_pipeline" in state:
            metadata, arrays = state["_pipeline"]
            self._pipeline = Pipeline.from_state(metadata, arrays, self._new_manager())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_pipeline")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = [self.dtype]
        return tags


_PLAIN_ATTRIBUTES = ("n_features_in_", "eps_", "bandwidth_", "loss_curve_")


def _unless_auto(setting: float | str) -> float | None:
    return None if setting == "auto" else float(setting)


def _group_numbers(groups: ArrayLike | None, rows: int) -> Integers | None:
    if groups is None:
        return None
    if np.shape(groups) != (rows,):
        raise DataError(f"Expected groups of shape ({rows},), received {np.shape(groups)}.")
    return np.unique(np.asarray(groups).astype(str), return_inverse=True)[1]


def _to_json(value: Any) -> Any:
    """A parameter's value. A dict becomes pairs, whose keys JSON does not turn into text."""
    if isinstance(value, dict):
        return [[_to_json(key), _to_json(item)] for key, item in value.items()]
    if isinstance(value, np.random.RandomState):
        return None
    return value.item() if isinstance(value, np.generic) else value


def _array_to_json(array: np.ndarray) -> dict[str, Any]:
    values = array.astype(str) if array.dtype.kind in "mM" else array
    return {"dtype": array.dtype.str, "values": [_to_json(value) for value in values.tolist()]}
