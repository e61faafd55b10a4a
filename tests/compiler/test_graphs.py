"""The backend-neutral half of device graphs, over a stand-in. This says nothing about a GPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import djlpy
from djlpy import GradientCollector, NDManager
from djlpy.errors import DataError
from djlpy.ops.checks import require


@pytest.fixture
def host(monkeypatch):
    """NumPy, with a `capture` whose launch refills the buffers that it first returned."""
    with NDManager.new_base_manager("numpy", "cpu") as manager:
        manager.launches, manager.fused = 0, []

        def capture(run):
            buffers = [np.array(raw) for raw in run()]

            def launch():
                manager.launches += 1
                for buffer, raw in zip(buffers, run(), strict=True):
                    buffer[...] = raw

            return launch, buffers

        def fuse(steps, operands, result):
            def kernel(*values):
                for name, places in steps:
                    values += (getattr(np, name)(*[values[place] for place in places]),)
                return values[-1]

            if not all(hasattr(np, name) for name, _ in steps):
                return None
            manager.fused.append([name for name, _ in steps])
            return kernel

        monkeypatch.setattr(manager._backend, "can_capture", lambda name: True)
        monkeypatch.setattr(manager._backend, "capture", capture)
        monkeypatch.setattr(manager._backend, "fuse", fuse)
        yield manager


def training(manager, noisy=True, steps=5):
    manager.seed(0)
    weight = manager.ones(3).set_requires_gradient(True)

    def step(x):
        require(x < 100, DataError, "too large")
        with GradientCollector() as collector:
            noise = manager.random_normal((4, 3)) if noisy else 0
            loss = ((x + noise) @ weight).square().mean()
            (gradient,) = collector.gradients(loss, [weight])
        weight.subi(gradient * 0.01)
        return loss

    return weight, step, manager.random_normal((steps, 4, 3))


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("looped", [False, True])
def test_a_graph_trains_like_eager(host, looped, noisy):
    eager_weight, step, batches = training(host, noisy)
    expected = [step(batch).item() for batch in batches]
    weight, step, batches = training(host, noisy)
    compiled = djlpy.compile(step)
    losses = compiled.each(batches) if looped else djlpy.stack([compiled(x) for x in batches])
    assert_allclose(losses, expected, rtol=1e-6)
    assert_allclose(weight, eager_weight, rtol=1e-6)
    assert host.launches == 4


def test_a_long_loop_takes_several_steps_a_launch(host):
    eager_weight, step, batches = training(host, False, 100)
    expected = [step(batch).item() for batch in batches]
    weight, step, batches = training(host, False, 100)
    assert_allclose(djlpy.compile(step).each(batches), expected, rtol=1e-5)
    assert_allclose(weight, eager_weight, rtol=1e-5)
    assert host.launches == 99 // 8 + 99 % 8


def test_large_kernels_are_not_captured(host):
    compiled, x = djlpy.compile(lambda x: x + 1), host.zeros(1 << 22)
    assert [compiled(x)[0].item() for _ in range(3)] == [1, 1, 1]
    assert host.launches == 0


@pytest.mark.parametrize("noisy", [False, True])
def test_a_failed_check_keeps_the_steps_before_it_as_eager_does(host, noisy):
    eager_weight, step, batches = training(host, noisy)
    for row in (0, 1, 2):
        step(batches[row])
    weight, step, batches = training(host, noisy)
    compiled = djlpy.compile(step)
    batches[3, 0, 0] = 1000
    with pytest.raises(DataError, match="too large"):
        compiled.each(batches)
    assert_allclose(weight, eager_weight, rtol=1e-6)
    before = weight.tolist()
    with pytest.raises(DataError, match="too large"):
        compiled(batches[3])
    assert weight.tolist() == before
    compiled(batches[0])
    assert weight.tolist() != before


def test_only_values_with_one_use_are_fused_away(host):
    def function(x):
        shared = (x + 1).exp()
        return (shared * 3 - x).tanh(), shared.sum()

    compiled, x = djlpy.compile(function), host.random_normal(5)
    compiled(x)
    for replayed, eager in zip(compiled(x), function(x), strict=True):
        assert_allclose(replayed, eager)
    assert host.fused == [["add", "exp"], ["multiply", "subtract", "tanh"]]
