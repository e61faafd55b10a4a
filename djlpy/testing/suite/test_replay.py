"""Every sample and its gradient, replayed by `djlpy.compile` on inputs it was not traced on."""

import numpy as np
import pytest

import djlpy
from djlpy import GradientCollector
from djlpy.errors import CompileError, IndexingError
from djlpy.ops.dropout import dropout
from djlpy.testing import all_samples, as_list, assert_close, dtypes_of, make_inputs

NOT_TRACEABLE = {"eig", "index by a mask", "nonzero", "unique", "unique with extras"}


def with_gradients(sample):
    def function(*arrays):
        leaves = [array for array in arrays if array.requires_gradient]
        with GradientCollector() as collector:
            results = as_list(sample.call(*arrays))
            recorded = [result for result in results if result._node is not None]
            if not recorded:
                return results
            target = sum(result.real().square().sum() for result in recorded)
            gradients = collector.gradients(target, leaves)
        return results + [gradient for gradient in gradients if gradient is not None]

    return function


def operands(sample, manager, dtype, seed):
    arrays = map(manager.create, make_inputs(sample, dtype, seed=seed))
    return [x.set_requires_gradient(sample.differentiable and x.dtype.kind in "fc") for x in arrays]


@pytest.mark.parametrize("sample", all_samples(), ids=lambda sample: sample.name)
def test_replay_equals_eager(manager, sample):
    one_of_each_kind = {
        dtype.kind: dtype for dtype in reversed(dtypes_of(sample)) if dtype != "float16"
    }
    for dtype in one_of_each_kind.values():
        function = with_gradients(sample)
        compiled = djlpy.compile(function, watch=())
        if sample.name in NOT_TRACEABLE:
            with pytest.raises(CompileError, match="on data"):
                compiled(*operands(sample, manager, dtype, 0))
            continue
        runs = []
        for run in (function, compiled):
            manager.seed(0)
            runs.append([run(*operands(sample, manager, dtype, seed)) for seed in range(3)])
        for eager_results, replayed_results in zip(*runs, strict=True):
            for eager, replayed in zip(eager_results, replayed_results, strict=True):
                assert (replayed.dtype, replayed.shape) == (eager.dtype, eager.shape)
                if manager.device.is_gpu:
                    assert_close(replayed, eager.to_numpy(), sample.slack)
                else:
                    assert replayed.all_close(eager, rtol=0, atol=0, equal_nan=True)
        assert compiled.traces == 1


def descent(manager, rate):
    """A weight, and a step that trains it on a row of a table, of which it drops `rate`."""
    manager.seed(0)
    table, weight = manager.random_normal((9, 4, 50)), manager.ones(50).set_requires_gradient()

    def step(row):
        with GradientCollector() as collector:
            loss = (dropout(table[row], rate) @ weight).square().mean()
            (gradient,) = collector.gradients(loss, [weight])
        weight.subi(gradient * 0.001)
        return loss

    return weight, step


@pytest.mark.parametrize("rate", [0, 0.5])
def test_a_loop_equals_eager_and_keeps_the_steps_before_a_failed_check(manager, rate):
    rows = np.arange(150) % 9
    eager_weight, step = descent(manager, rate)
    losses = [step(row).item() for row in manager.create(rows)]
    for row in manager.create(rows[:77]):
        step(row)
    weight, step = descent(manager, rate)
    compiled = djlpy.compile(step)
    np.testing.assert_allclose(compiled.each(manager.create(rows)).to_numpy(), losses, rtol=1e-4)
    rows[77] = 9
    with pytest.raises(IndexingError):
        compiled.each(manager.create(rows))
    np.testing.assert_allclose(weight.to_numpy(), eager_weight.to_numpy(), atol=1e-5)
