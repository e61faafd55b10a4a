"""Backpropagation through a constructed network, and the rate reduction as a loss."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from djlpy import GradientCollector, errors, nn, training
from djlpy.data import ArrayDataset
from djlpy.redunet import (
    Architecture,
    Fourier1D,
    Fourier2D,
    Lift1D,
    MCR2Loss,
    ReduNetBlock,
    Vector,
)
from djlpy.testing import check_gradient

NETWORKS = {
    "vector": ([Vector(2, lmbda=2)], (4,)),
    "low-rank": ([Vector(2, eta=0.05, lmbda=0.1)], (70,)),
    "lifted signal": ([Lift1D(5, 2), Fourier1D(2, lmbda=2), Vector(1, 0.1, lmbda=1)], (1, 4)),
    "image": ([Fourier2D(1, lmbda=2)], (2, 2, 3)),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_the_block_is_the_model_with_true_gradients(manager, classes, name):
    blocks, shape = NETWORKS[name]
    x, labels, new = classes((7, 2), shape, new=3)
    model = Architecture(blocks, manager=manager)
    model(x, labels)
    block, new = ReduNetBlock(model), manager.create(new)
    assert_allclose(block(new).to_numpy(), model(new).to_numpy(), atol=1e-12)

    weights = manager.random_normal(block(new).shape, dtype="float64")
    with GradientCollector() as collector:
        collector.backward(block(new) * weights)
    for array in block.trainable_arrays().values():
        nudge, sides = manager.random_normal(array.shape, dtype="float64") * 1e-7, []
        for move in (nudge, -2 * nudge, nudge):
            array.addi(move)
            sides.append((block(new) * weights).sum().item())
        assert_allclose(
            (array.gradient * nudge).sum().item(), (sides[0] - sides[1]) / 2, 1e-4, 1e-14
        )


@pytest.mark.parametrize("name", ["vector", "image"])
def test_the_trainer_fine_tunes_a_copy(manager, classes, tmp_path, name):
    blocks, shape = NETWORKS[name]
    x, labels, new = classes((20, 20), shape)
    model = Architecture(blocks, manager=manager)
    untuned = model(x, labels).to_numpy()
    block = ReduNetBlock(model)
    trainer = training.Trainer(block, MCR2Loss(2), training.Adam(0.01), manager=manager)
    losses = trainer.fit(ArrayDataset(x, labels, batch_size=40), epochs=15)["loss"]
    assert losses[-1] < losses[0] - 0.1
    assert_allclose(model(x).to_numpy(), untuned, atol=1e-12)
    block.architecture().save(tmp_path / "tuned")
    tuned = Architecture.load(tmp_path / "tuned", manager)
    assert_allclose(tuned(new).to_numpy(), block(manager.create(new)).to_numpy(), atol=1e-12)


@pytest.mark.parametrize("columns", [4, 30])
def test_the_loss_is_minus_the_rate_reduction(plain, manager, classes, columns):
    x, labels, _ = classes((7, 1, 4), (columns,))
    expansion, compression = plain.construct(np, x, labels, 1, eta=0, eps=0.5)[2][0]
    loss, labels = MCR2Loss(6, eps=0.5), manager.create(labels * 2)
    assert_allclose(loss.evaluate(labels, manager.create(x)).item(), compression - expansion)
    check_gradient(lambda z: loss.evaluate(labels, z), [x], manager)


@pytest.mark.parametrize("rows", [[[1.0, 2, 3]] * 6, [[0.0, 0, 0]] * 6, [[1.0, 0, 0]]])
def test_the_loss_is_finite_on_collapsed_features(manager, rows):
    z = manager.create(rows).set_requires_gradient(True)
    with GradientCollector() as collector:
        loss = MCR2Loss(3).evaluate(manager.arange(len(rows)) % 2, z)
        collector.backward(loss)
    assert abs(loss.item()) < 1e-4
    assert z.gradient.is_finite().all().item()


def test_the_loss_takes_many_rows_and_only_known_labels(numpy_manager):
    z, labels = numpy_manager.eye(2).tile((100_000, 1)), numpy_manager.arange(200_000) % 2
    expected = np.log(1 + 20) / 2 - np.log(1 + 10)
    assert_allclose(MCR2Loss(2).evaluate(labels, z).item(), expected, rtol=1e-3)
    with pytest.raises(errors.DataError, match="from 0 to 1"):
        MCR2Loss(2).evaluate(labels + 1, z)


def test_the_loss_trains_any_network(manager, classes):
    x, labels, _ = classes((30, 30), (6,))
    net = nn.Sequential(nn.Linear(16), nn.ReLU(), nn.Linear(4))
    trainer = training.Trainer(net, MCR2Loss(2), training.Adam(0.02), manager=manager)
    losses = trainer.fit(ArrayDataset(x, labels, batch_size=30, shuffle=True), epochs=20)["loss"]
    assert losses[-1] < losses[0] - 0.5
