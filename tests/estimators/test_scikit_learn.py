"""The estimators keep scikit-learn's conventions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from djlpy.errors import DataError, InvalidArgumentError
from djlpy.sklearn import ReduNetClassifier, ReduNetTransformer

X, Y = load_iris(return_X_y=True)


@parametrize_with_checks([ReduNetClassifier(), ReduNetTransformer()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_transformer_feeds_a_linear_model():
    pipeline = make_pipeline(ReduNetTransformer(), LogisticRegression())
    assert cross_val_score(pipeline, X, Y, cv=3).mean() > 0.92


def test_grid_search_over_depth():
    search = GridSearchCV(ReduNetClassifier(), {"n_layers": [0, 5]}, cv=2).fit(X, Y)
    assert min(search.cv_results_["mean_test_score"]) > 0.9


def test_data_frames_with_nullable_columns_and_text_labels():
    frame = pd.DataFrame(X, columns=list("abcd")).astype({"a": "Float64"}).assign(e=Y > 0)
    frame.loc[3, "a"] = pd.NA
    labels = pd.Series(np.array(["setosa", "versicolor", "virginica"])[Y], dtype="category")
    model = ReduNetClassifier().set_output(transform="pandas").fit(frame, labels)
    assert model.score(frame, labels) > 0.95
    assert list(model.transform(frame).columns) == list(model.get_feature_names_out())
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("edcba")])


def test_pickle_is_exact_and_leaves_the_original_working(manager):
    model = ReduNetClassifier(backend=manager.backend, device=str(manager.device)).fit(X, Y)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(copy.predict_proba(X), model.predict_proba(X), atol=1e-12)


def test_given_settings_are_kept():
    model = ReduNetClassifier(3, n_components=20, bandwidth=0.7, eps=0.3).fit(X, Y)
    assert (model.n_features_out_, model.bandwidth_, model.eps_) == (20, 0.7, 0.3)
    assert len(model.loss_curve_["loss_total"]) == 3


def test_a_failed_fit_leaves_no_stale_model():
    model = ReduNetClassifier().fit(X, Y)
    with pytest.raises(DataError, match="one class"):
        model.fit(X[:50, :2], Y[:50])
    with pytest.raises(NotFittedError):
        model.predict(X[:, :2])


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="infinity"):
        ReduNetClassifier().fit(np.where(X > 7, np.inf, X), Y)
    with pytest.raises(DataError, match=r"\(150,\), received \(2,\)"):
        ReduNetClassifier().fit(X, Y, groups=[1, 2])


@pytest.mark.parametrize("weights", [{0: -1}, {0: np.nan}, {7: 2}, "even"])
def test_bad_class_weights_are_refused_before_the_search(weights, monkeypatch):
    monkeypatch.delattr("djlpy.sklearn.base.Fitting")
    with pytest.raises(ValueError, match=r"class.weight"):
        ReduNetClassifier(class_weight=weights).fit(X, Y)


@pytest.mark.parametrize(
    ("name", "value"),
    [("eps", 0), ("eta", "auto"), ("n_layers", 1.5), ("n_components", 0), ("dtype", "int64")],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(InvalidArgumentError, match=f"'{name}' parameter .* received {value!r}"):
        ReduNetClassifier(**{name: value}).fit(X, Y)
