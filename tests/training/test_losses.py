import numpy as np
import pytest

from djlpy import GradientCollector, NDList, training
from djlpy.errors import DataError, DTypeError, ShapeError

torch = pytest.importorskip("torch")
F = torch.nn.functional

rng = np.random.default_rng(0)
SCORES, TARGETS = rng.standard_normal((2, 6, 4))
SCORES[0, 0] = 0
CLASSES, BITS = rng.integers(0, 4, 6), rng.integers(0, 2, (6, 4)).astype(float)
SOFT = np.exp(TARGETS) / np.exp(TARGETS).sum(1, keepdims=True)
CUBE, GRID = rng.standard_normal((2, 4, 3)), rng.integers(0, 3, (2, 4))
Softmax, Sigmoid = training.SoftmaxCrossEntropyLoss, training.SigmoidBinaryCrossEntropyLoss

CASES = {
    "l1": (training.L1Loss(3), TARGETS, SCORES, lambda p, y: 3 * F.l1_loss(p, y)),
    "l2": (training.L2Loss(), TARGETS, SCORES, lambda p, y: F.mse_loss(p, y) / 2),
    "hinge": (training.HingeLoss(), 2 * BITS - 1, SCORES, lambda p, y: F.relu(1 - p * y).mean()),
    "sigmoid": (Sigmoid(), BITS, SCORES, F.binary_cross_entropy_with_logits),
    "extreme sigmoid": (Sigmoid(), BITS, SCORES * 1e4, F.binary_cross_entropy_with_logits),
    "from sigmoid": (Sigmoid(from_sigmoid=True), BITS, SOFT, F.binary_cross_entropy),
    "softmax": (Softmax(), CLASSES, SCORES, F.cross_entropy),
    "extreme softmax": (Softmax(), CLASSES, SCORES * 1e4, F.cross_entropy),
    "many classes": (Softmax(), CLASSES * 30, rng.standard_normal((6, 99)), F.cross_entropy),
    "many rows": (Softmax(), np.tile(CLASSES, 20), np.tile(SCORES, (20, 1)), F.cross_entropy),
    "weighted": (Softmax(0.3), CLASSES, SCORES, lambda p, y: 0.3 * F.cross_entropy(p, y)),
    "dense": (Softmax(sparse_label=False), SOFT, SCORES, F.cross_entropy),
    "from logs": (Softmax(from_logit=False), CLASSES, np.log(SOFT), F.nll_loss),
    "sequences": (Softmax(), GRID, CUBE, lambda p, y: F.cross_entropy(p.mT, y)),
    "class axis": (Softmax(class_axis=1), GRID[:, :3], CUBE, F.cross_entropy),
}


def check(manager, loss, labels, predictions, reference):
    own = manager.create(predictions).set_requires_gradient(True)
    with GradientCollector() as collector:
        value = loss(labels, own)
        collector.backward(value)
    theirs = torch.tensor(predictions, requires_grad=True)
    expected = reference(theirs)
    expected.backward()
    assert value.shape == ()
    np.testing.assert_allclose(value.item(), expected.item(), rtol=1e-9)
    np.testing.assert_allclose(own.gradient.to_numpy(), theirs.grad, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("case", CASES)
def test_value_and_gradient_equal_torchs(manager, case):
    loss, labels, predictions, reference = CASES[case]
    y = torch.tensor(labels)
    check(manager, loss, manager.create(labels), predictions, lambda p: reference(p, y))


def test_masked_loss_ignores_padding(manager):
    tokens = np.where(np.arange(4) < [[3], [1]], GRID, -100)
    labels = NDList(manager.create(tokens), manager.create([3, 1]))
    loss = training.MaskedSoftmaxCrossEntropyLoss()

    def reference(logits):
        return F.cross_entropy(logits.mT, torch.tensor(tokens), reduction="none").mean()

    check(manager, loss, labels, CUBE, reference)
    with pytest.raises(DataError, match="length to be from 0 to 4"):
        loss((labels[0], manager.create([5, 1])), manager.create(CUBE))
    with pytest.raises(ShapeError, match=r"\(tokens, lengths\)"):
        loss(labels[0], manager.create(CUBE))


def test_a_class_ruled_out_by_minus_infinity_costs_nothing(manager):
    logits = manager.create([[0, 0, -np.inf]])
    assert Softmax()(manager.create([1]), logits).item() == pytest.approx(np.log(2))
    dense = Softmax(sparse_label=False)(manager.create([[0.0, 1, 0]]), logits)
    assert dense.item() == pytest.approx(np.log(2))


@pytest.mark.parametrize("shapes", [((3,), (3, 1)), ((3, 1), (3,))])
@pytest.mark.parametrize(
    ("evaluator", "expected"),
    [
        (training.L1Loss(), 1 / 3),
        (training.L2Loss(), 1 / 6),
        (training.HingeLoss(), 1 / 3),
        (training.BinaryAccuracy(), 2 / 3),
    ],
)
def test_a_column_pairs_with_a_vector_and_never_broadcasts(manager, evaluator, expected, shapes):
    labels, predictions = manager.create([1, -1, 1]), manager.create([1.0, -1, 0])
    value = evaluator(labels.reshape(shapes[0]), predictions.reshape(shapes[1]))
    assert value.item() == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(3,), (2,), (3, 1), (2, 3), (6,), ()])
def test_other_shapes_are_refused(manager, shape):
    with pytest.raises(ShapeError, match=r"expected labels of shape \(3, 2\)"):
        training.L2Loss()(manager.zeros(shape), manager.zeros((3, 2)))


BY_CLASS = [Softmax(), Softmax(from_logit=False), training.Accuracy(), training.TopKAccuracy(2)]


@pytest.mark.parametrize("evaluator", BY_CLASS)
@pytest.mark.parametrize("label", [-1, -100, 3, 0.5, np.nan])
def test_a_label_that_is_no_class_is_an_error(manager, evaluator, label):
    with pytest.raises(DataError, match="whole number from 0 to 2"):
        evaluator(manager.create([0, label]), manager.zeros((2, 3)))


@pytest.mark.parametrize("evaluator", BY_CLASS)
def test_class_labels_of_any_dtype_and_as_a_column(manager, evaluator):
    scores = manager.create(SCORES)
    expected = evaluator(manager.create(CLASSES), scores).item()
    for dtype in "float32", "uint8", "int32":
        assert evaluator(manager.create(CLASSES[:, None], dtype), scores).item() == expected
    with pytest.raises(ShapeError, match="two or more classes"):
        evaluator(manager.zeros((6, 1)), scores[:, :1])
    with pytest.raises(ShapeError, match="labels are the first argument"):
        evaluator(scores, manager.create(CLASSES))


@pytest.mark.parametrize("evaluator", [training.HingeLoss(), Sigmoid(), training.BinaryAccuracy()])
def test_binary_labels_are_checked(manager, evaluator):
    with pytest.raises(DataError, match=type(evaluator).__name__):
        evaluator(manager.create([1, 2]), manager.zeros(2))


def test_numpy_arguments_are_named(manager):
    with pytest.raises(DTypeError, match=r"manager\.create"):
        training.L2Loss()(np.zeros(2), manager.zeros(2))


def test_accuracies(manager):
    scores, labels = manager.create([[3.0, 2, 1], [1, 3, 2], [1, 2, 3]]), manager.create([0, 2, 0])
    assert training.Accuracy()(labels, scores).item() == 1 / 3
    assert training.Accuracy()(labels.one_hot(3), scores).item() == 1 / 3
    assert training.TopKAccuracy(2)(labels, scores).item() == 2 / 3
    assert training.TopKAccuracy(1)(labels, scores * 0).item() < 1
    assert training.BinaryAccuracy().name == "binary_accuracy"


@pytest.mark.parametrize("gap", [20, 60, 500])
def test_a_label_far_below_the_largest_logit(manager, gap):
    logits = manager.create([[0.0, gap, gap], [3, 3, 3]]).set_requires_gradient(True)
    with GradientCollector() as collector:
        loss = training.SoftmaxCrossEntropyLoss()(manager.create([0, 1]), logits)
        collector.backward(loss)
    assert loss.item() == pytest.approx((gap + np.log(2) + np.log(3)) / 2)
    expected = np.array([[-1, 1 / 2, 1 / 2], [1 / 3, -2 / 3, 1 / 3]]) / 2
    np.testing.assert_allclose(logits.gradient.to_numpy(), expected, atol=1e-6)
