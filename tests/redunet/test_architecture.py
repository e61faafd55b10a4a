"""The model's interface: its errors, its records and who owns what."""

import io
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from djlpy import NDManager, errors
from djlpy.redunet import Architecture, Fourier1D, Vector, tiny


@pytest.fixture
def data(classes):
    return classes((12, 8, 10), (5,))


def spoiled(array, index, value):
    array = array.astype(float)
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            lambda x, y: (spoiled(x, (7, 2), np.nan), y),
            errors.DataError,
            r"Sample 7 .* index \[2\]",
        ),
        (lambda x, y: (spoiled(x, 3, np.inf), y), errors.DataError, "Sample 3 .* infinite"),
        (lambda x, y: (x[:, 0], y), errors.ShapeError, r"received shape \(30,\)"),
        (lambda x, y: (x[:, :0], y), errors.ShapeError, r"received shape \(30, 0\)"),
        (lambda x, y: (x[:, None], y), errors.ShapeError, r"\(m, d\), received \(m, 1, 5\)"),
        (lambda x, y: (x * 1j, y), errors.DTypeError, "real numbers"),
        (lambda x, y: (x, y[1:]), errors.ShapeError, "Expected 30 labels"),
        (lambda x, y: (x, y.astype(str)), errors.DTypeError, "labels"),
        (lambda x, y: (x, y + 1), errors.DataError, "Class 0 is empty"),
        (lambda x, y: (x, y * 10**8), errors.DataError, "Class 1 is empty"),
        (lambda x, y: (x, spoiled(y, 4, -1)), errors.DataError, "sample 4 has -1"),
        (lambda x, y: (x, spoiled(y, 4, 0.5)), errors.DataError, "sample 4 has 0.5"),
        (lambda x, y: (x, spoiled(y, 4, np.nan)), errors.DataError, "sample 4 has nan"),
        (lambda x, y: (x[:0], y[:0]), errors.DataError, "Class 0 is empty"),
    ],
)
def test_bad_training_data_is_named_and_leaves_the_model_usable(
    numpy_manager, data, change, error, message
):
    model = Architecture([Vector(2)], manager=numpy_manager)
    with pytest.raises(error, match=message):
        model(*change(*data[:2]))
    assert model(*data[:2]).shape == (30, 5)


@pytest.mark.parametrize(("num_classes", "message"), [(4, "Class 3 is empty"), (2, "from 0 to 1")])
def test_num_classes_is_held_to(numpy_manager, data, num_classes, message):
    with pytest.raises(errors.DataError, match=message):
        Architecture([Vector(2)], None, num_classes, manager=numpy_manager)(*data[:2])


@pytest.mark.parametrize(
    "make",
    [
        lambda: Vector(-1),
        lambda: Vector(2.5),
        lambda: Vector(2, eps=0),
        lambda: Vector(2, eta=float("nan")),
        lambda: Vector(2, lmbda="500"),
        lambda: Vector(2, lmbda=1e30),
        lambda: Architecture([Vector(1)], manager="torch"),
        lambda: Vector(2, relative="no"),
        lambda: Architecture([Vector(1)], 3),
        lambda: Architecture([Vector(1)], group=2),
        lambda: Architecture.load("model", "torch"),
        lambda: Architecture([]),
        lambda: Architecture(Vector(2)),
        lambda: Architecture([Vector]),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises((errors.InvalidArgumentError, errors.LimitError), match="received"):
        make()


def test_a_model_is_constructed_once_and_before_use(manager, data):
    x, labels, new = data
    model = Architecture([Vector(2)], manager=manager)
    with pytest.raises(errors.StateError, match="not constructed"):
        model(x)
    features = model(x, labels).to_numpy()
    with pytest.raises(errors.StateError, match="already constructed"):
        model(x, labels)
    with pytest.raises(errors.ShapeError, match=r"\(m, 5\), as in training; received \(m, 4\)"):
        model(new[:, :4])
    with pytest.raises(errors.DataError, match="Sample 1 "):
        model(spoiled(new, 1, np.nan))
    assert_allclose(model(x).to_numpy(), features, atol=1e-12)
    assert model(new[:0]).shape == (0, 5)
    assert (model[0], model.depth) == (Vector(2), 2)


@pytest.mark.parametrize("columns", [6, 70])
def test_too_small_an_eps_is_named(manager, columns):
    rng = np.random.default_rng(0)
    x = (rng.standard_normal((200, 2)) @ rng.standard_normal((2, columns))).astype("float32")
    with pytest.raises(errors.LinAlgError, match="Raise eps, or pass float64"):
        Architecture([Vector(2, eps=1e-12)], manager=manager)(x, np.arange(200) % 2)


@pytest.mark.parametrize("shape", [(5,), (2, 4)])
def test_weights_outlive_the_batch_and_features_do_not(manager, classes, shape):
    x, labels, new = classes((12, 8), shape)
    model = Architecture([Vector(2) if len(shape) == 1 else Fourier1D(12)])
    with manager.new_sub_manager() as batch:
        features = model(batch.create(x), batch.create(labels))
        expected = model(batch.create(new)).to_numpy()
    assert features.is_closed
    manager.cap()
    with manager.new_sub_manager() as batch:
        features = model(batch.create(new))
        assert_allclose(features.to_numpy(), expected)
        assert model.evaluate(batch.create(x), labels).features.manager is features.manager is batch


def test_samples_are_not_changed_and_features_can_be(manager, data):
    x = manager.create(data[0])
    features = Architecture([Vector(1)])(x, data[1])
    features[0] = 0
    assert_allclose(x.to_numpy(), data[0], rtol=0)


def test_samples_of_another_backend_are_refused(numpy_manager, data):
    pytest.importorskip("torch")
    model = Architecture([Vector(1)], manager=numpy_manager)
    with (
        NDManager.new_base_manager("torch", "cpu") as other,
        pytest.raises(errors.BackendMismatchError, match=r"manager\.create"),
    ):
        model(other.create(data[0]), data[1])


def rate(z, eps=0.1):
    m, d = z.shape
    return np.linalg.slogdet(np.eye(d) + d / (m * eps) * z.T @ z)[1] / 2


def reduction(z, labels):
    return rate(z) - sum(np.mean(labels == j) * rate(z[labels == j]) for j in np.unique(labels))


@pytest.mark.parametrize("is_tiny", [True, False])
def test_losses_by_true_and_by_estimated_labels(plain, manager, classes, monkeypatch, is_tiny):
    monkeypatch.setattr(tiny, "is_tiny", lambda _: is_tiny)
    x, labels, _ = classes((12, 8, 10), (5,), noise=2)
    network = plain.construct(np, x, labels, 3)[1]
    model = Architecture([Vector(3)], manager=manager)
    model(x, labels)
    constructed = model.loss_dict
    x, labels = x[labels > 0], labels[labels > 0]
    stages = [plain.apply(np, x, network[:depth]) for depth in range(4)]
    estimates = [
        np.linalg.norm([z @ c[0] for c in layer[0][1:]], axis=2).argmin(0)
        for z, layer in zip(stages, network, strict=False)
    ]
    assert (estimates[0] != labels).any()

    model(x)
    found = model.evaluate(x, labels)
    assert model.loss_dict == constructed
    assert_allclose(found.features.to_numpy(), stages[-1], atol=1e-12)
    assert_allclose(found.loss_dict["loss_total"], [reduction(z, labels) for z in stages[1:]])
    assert_allclose(found.accuracy, [np.mean(each == labels) for each in estimates])
    model(x, record_loss=True)
    assert_allclose(model.loss_dict["loss_total"], list(map(reduction, stages[1:], estimates)))


def test_each_layers_operators_can_be_read(plain, manager, classes):
    x, labels, new = classes((12, 8), (5,))
    features, network, _ = plain.construct(np, x, labels, 3)
    network += plain.construct(np, features, labels, 2, eps=0.3)[1]
    model = Architecture([Vector(3), Vector(2, eps=0.3)], manager=manager)
    model(x, labels)
    for layer in (0, 2, 3, -1):
        found = model.operators(layer).expand(manager.create(new)).to_numpy()
        assert_allclose(found, new @ network[layer][0][0][0], atol=1e-12)
    for layer in (5, 1.0):
        with pytest.raises(errors.IndexingError, match="5 layers"):
            model.operators(layer)


def test_writing_to_a_layers_operators_leaves_the_model(manager, classes):
    x, labels, _ = classes((5, 4), (70,))
    model = Architecture([Vector(1)], manager=manager)
    features = model(x, labels).to_numpy()
    model.operators(0).arrays[0].muli(2)
    assert_allclose(model(x).to_numpy(), features, atol=1e-12)


def test_a_list_of_arrays_keeps_their_dtype(numpy_manager, data):
    x, labels, _ = data
    for given, dtype in [(list(x), "float64"), (x.tolist(), "float32")]:
        assert Architecture([Vector(1)], manager=numpy_manager)(given, labels).dtype == dtype


@pytest.mark.parametrize(("block", "shape"), [(Vector, (3,)), (Fourier1D, (2, 3))])
def test_construction_stops_when_the_rate_reduction_levels_off(
    numpy_manager, classes, block, shape
):
    x, labels, _ = classes((20, 20), shape, rank=1)
    model = Architecture([block(5000, tol=1e-2)], manager=numpy_manager)
    features = model(x, labels).to_numpy()
    total = model.loss_dict["loss_total"]
    assert 20 <= len(total) == model.depth < 1000
    assert total[-2] - total[-12] < 1e-2 * total[-2]
    whole = Architecture([block(model.depth)], manager=numpy_manager)
    assert_allclose(features, whole(x, labels).to_numpy(), atol=1e-12)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(numpy_manager, data, monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    Architecture([Vector(3)], manager=numpy_manager)(*data[:2])
    assert ("Constructing" in stream.getvalue()) == is_terminal
