"""A fitted estimator travels as JSON and NumPy arrays."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from djlpy.errors import FormatError
from djlpy.formats import ModelFile, save_model
from djlpy.sklearn import ReduNetClassifier, ReduNetTransformer

X, Y = load_iris(return_X_y=True)
X[::7, 1] = np.nan


@pytest.fixture(scope="module")
def model():
    return ReduNetClassifier(class_weight={0: 2.0}, backend="numpy", device="cpu").fit(X, Y)


def test_a_saved_state_predicts_alike_on_every_backend(model, manager, tmp_path):
    metadata, arrays = model.state()
    save_model(tmp_path / "model", "test", 1, arrays, metadata)
    with ModelFile(tmp_path / "model", "test", 1) as file:
        copy = ReduNetClassifier.from_state(
            file.metadata, file.read_all(), manager.backend, str(manager.device)
        )
    np.testing.assert_allclose(copy.predict_proba(X), model.predict_proba(X), atol=1e-8)
    assert copy.loss_curve_ == model.loss_curve_
    assert copy.class_weight == {0: 2.0}


@pytest.mark.parametrize(
    "names",
    [
        np.array(["a", "bé", "c"]),
        np.array(["a", "b", "c"], object),
        np.array([-5, 70, 3], np.int8),
        np.array([True, False, True]),
    ],
)
def test_labels_and_column_names_survive(names):
    frame = pd.DataFrame(X, columns=list("abcd"))[::5]
    model = ReduNetClassifier(0).fit(frame, names[Y][::5])
    metadata, arrays = model.state()
    copy = ReduNetClassifier.from_state(json.loads(json.dumps(metadata)), arrays)
    np.testing.assert_array_equal(copy.predict(frame), model.predict(frame), strict=True)
    assert list(copy.feature_names_in_) == list("abcd")


def test_transformer_state():
    model = ReduNetTransformer(dtype="float32").fit(X, Y)
    copy = ReduNetTransformer.from_state(*model.state())
    np.testing.assert_allclose(copy.transform(X), model.transform(X), atol=1e-5, strict=True)


def test_the_wrong_state_is_refused(model):
    metadata, arrays = model.state()
    with pytest.raises(FormatError, match=r"ReduNetTransformer.*ReduNetClassifier"):
        ReduNetTransformer.from_state(metadata, arrays)
    with pytest.raises(FormatError, match="version"):
        ReduNetClassifier.from_state({**metadata, "version": 99}, arrays)
    del arrays["lifting.whitening"]
    with pytest.raises(FormatError, match="whitening"):
        ReduNetClassifier.from_state(metadata, arrays)


def test_a_restored_model_draws_no_progress_bar(model):
    assert ReduNetClassifier.from_state(*model.state())._pipeline.network.progress is False
