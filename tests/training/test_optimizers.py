import numpy as np
import pytest

import djlpy
from djlpy import GradientCollector, training
from djlpy.errors import CompileError, InvalidArgumentError, ShapeError

torch = pytest.importorskip("torch")
optim = torch.optim

START = np.random.default_rng(0).standard_normal((2, 3))
# Where the two put epsilon in different places, it is too small to matter.
TINY = 1e-30
PAIRS = {
    "sgd": (lambda: training.Sgd(0.1), lambda w: optim.SGD(w, 0.1)),
    "momentum": (
        lambda: training.Sgd(0.1, 0.8, weight_decay=0.05),
        lambda w: optim.SGD(w, 0.1, 0.8, weight_decay=0.05),
    ),
    "nag": (lambda: training.Nag(0.1, 0.8), lambda w: optim.SGD(w, 0.1, 0.8, nesterov=True)),
    "adam": (
        lambda: training.Adam(0.1, epsilon=TINY, weight_decay=0.05),
        lambda w: optim.Adam(w, 0.1, eps=TINY, weight_decay=0.05),
    ),
    "adamw": (lambda: training.AdamW(0.1, epsilon=TINY), lambda w: optim.AdamW(w, 0.1, eps=TINY)),
    "rmsprop": (
        lambda: training.RmsProp(0.1, epsilon=TINY),
        lambda w: optim.RMSprop(w, 0.1, alpha=0.9, eps=TINY),
    ),
    "adagrad": (lambda: training.Adagrad(0.1, TINY), lambda w: optim.Adagrad(w, 0.1, eps=TINY)),
    "adadelta": (lambda: training.Adadelta(epsilon=1e-3), lambda w: optim.Adadelta(w, eps=1e-3)),
}


def descend(optimizer, weights, loss, steps=1):
    for _ in range(steps):
        with GradientCollector() as collector:
            collector.backward(loss())
        optimizer.update(weights)


def leaves(manager, rows=START):
    return [manager.create(row, "float64").set_requires_gradient(True) for row in rows]


@pytest.mark.parametrize("name", PAIRS)
def test_updates_equal_torchs(manager, name):
    a, b = own = leaves(manager)
    descend(PAIRS[name][0](), own, lambda: (a * b).sin().sum(), steps=6)
    theirs = [torch.tensor(row, requires_grad=True) for row in START]
    optimizer = PAIRS[name][1](theirs)
    for _ in range(6):
        optimizer.zero_grad()
        (theirs[0] * theirs[1]).sin().sum().backward()
        optimizer.step()
    np.testing.assert_allclose([w.tolist() for w in own], [w.tolist() for w in theirs], rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"clip_value": 1}, [[1], [-1]]),
        ({"clip_norm": 1}, [[0.6], [-0.8]]),
        ({"clip_norm": 6}, [[3], [-4]]),
    ],
)
def test_clipping_works_both_ways_and_over_all_weights(manager, options, expected):
    a, b = weights = leaves(manager, [[0], [0]])
    descend(training.Sgd(1, **options), weights, lambda: 4 * b - 3 * a)
    np.testing.assert_allclose([w.tolist() for w in weights], expected)


def test_momentum_keeps_the_rate_of_each_gradient(manager):
    (w,) = leaves(manager, [[0]])
    descend(training.Sgd(lambda update: 10.0**-update, 0.5), [w], lambda: -w, steps=2)
    assert w.item() == pytest.approx(0.1 + (0.05 + 0.01))


def test_adam_adds_epsilon_to_the_uncorrected_root(manager):
    (w,) = leaves(manager, [[0]])
    descend(training.Adam(1, beta2=0.99, epsilon=0.3), [w], lambda: -w)
    assert w.item() == pytest.approx(0.1 / (0.1 + 0.3))


def test_adam_corrects_a_weight_that_joins_late_from_its_own_first_step(manager):
    a, b = leaves(manager, [[0], [0]])
    adam = training.Adam(0.1, epsilon=TINY)
    descend(adam, {"a": a}, lambda: -a, steps=20)
    descend(adam, {"a": a, "b": b}, lambda: -a - b)
    assert (a.item(), b.item()) == pytest.approx((2.1, 0.1))


@pytest.mark.parametrize("dtype", ["float16", "complex64"])
def test_adam_on_other_dtypes(manager, dtype):
    w = manager.ones(2, dtype).set_requires_gradient(True)
    descend(training.Adam(0.125), [w], lambda: w[0].abs() / 1024, steps=2)
    assert w.dtype == dtype
    np.testing.assert_allclose(w.to_numpy(), [0.75, 1], atol=2e-3)


@pytest.mark.parametrize(
    ("tracker", "expected"),
    [
        (training.FactorTracker(1, 0.5, minimum=0.1), [0.5, 0.25, 0.125, 0.1, 0.1]),
        (training.MultiFactorTracker(1, [2], 0.1), [1, 1, 0.1, 0.1, 0.1]),
        (training.MultiFactorTracker(1, [3, 1], 0.5), [1, 0.5, 0.5, 0.25, 0.25]),
        (training.CosineTracker(1, 3, final=0.2), [0.8, 0.4, 0.2, 0.2, 0.2]),
        (training.PolynomialDecayTracker(1, 4), [9 / 16, 1 / 4, 1 / 16, 0, 0]),
        (training.WarmUpTracker(training.FactorTracker(1, 0.5), 2), [0.5, 1, 0.5, 0.25, 0.125]),
        (training.WarmUpTracker(1, 4), [0.25, 0.5, 0.75, 1, 1]),
    ],
)
def test_trackers(tracker, expected):
    assert list(map(tracker, range(1, 6))) == pytest.approx(expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda: training.Sgd(-0.1),
        lambda: training.Sgd("0.1"),
        lambda: training.Sgd(0.1, momentum=1),
        lambda: training.Adam(float("nan")),
        lambda: training.Adam(clip_norm=0),
        lambda: training.CosineTracker(1, 0),
    ],
)
def test_bad_settings(make):
    with pytest.raises(InvalidArgumentError):
        make()


def test_misuse_is_named(manager):
    w, adam = leaves(manager)[0], training.Adam()
    with pytest.raises(InvalidArgumentError, match="tracker"):
        training.Sgd(lambda update: float("nan")).update([w])
    adam.update([w])
    with pytest.raises(ShapeError, match="optimizer of its own"):
        adam.update(leaves(manager, [[0]]))
    with pytest.raises(CompileError, match="Trainer"):
        djlpy.compile(lambda: adam.update([w]))()


def test_replayed_updates_equal_eager_ones_while_the_settings_change(manager):
    def weight_after(compilable):
        optimizer, weight = training.Adam(0.1), manager.create([1.0, -2.0, 3.0])
        optimizer.compilable = compilable
        weight.set_requires_gradient(True)
        for update in range(9):
            with GradientCollector() as collector:
                collector.backward(weight**4)
            optimizer.beta1, optimizer.rate = 0.9 if update < 5 else 0.5, 0.1 / (update + 1)
            optimizer.update([weight])
        return weight

    assert weight_after(True).equals(weight_after(False))


@pytest.mark.parametrize("kind", [training.Adam, training.RmsProp, training.Adadelta])
def test_a_gradient_whose_square_overflows_leaves_the_weight_finite(manager, kind):
    optimizer, w = kind(), manager.ones(2).set_requires_gradient(True)
    descend(optimizer, [w], lambda: w * 1e25)
    descend(optimizer, [w], lambda: w * 1, steps=2)
    assert w.tolist() == [1, 1]


@pytest.mark.parametrize("kind", [training.Adam, training.Nag])
def test_weights_of_several_dtypes_with_a_clipped_norm(manager, kind):
    def trained(*dtypes):
        weights = [manager.ones(2, dtype).set_requires_gradient(True) for dtype in dtypes]
        optimizer = kind(0.1, clip_norm=1)
        descend(optimizer, weights, lambda: (weights[0] + weights[1] - 9) ** 2, steps=4)
        return [w.to_numpy() for w in weights]

    expected = trained("float64", "float64")
    np.testing.assert_allclose(trained("float32", "float64"), expected, rtol=1e-6)
