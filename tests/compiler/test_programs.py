"""Programs as users write them give what they give uncompiled, and are traced only a few times."""

import array
import contextvars
import copy
import dataclasses
import datetime
import functools
import gc
import itertools
import pickle
import sys
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import djlpy
from djlpy import GradientCollector, NDList, nn
from djlpy.compiler.cache import MOST_TRACES
from djlpy.data import ArrayDataset
from djlpy.errors import CompileError


def agrees(manager, program, traces):
    """`program(compile)` returns its function and what it saw."""
    manager.seed(0)
    _, expected = program(lambda function: function)
    manager.seed(0)
    compiled, seen = program(djlpy.compile)
    assert seen == expected
    assert compiled.traces == traces


def descend(weights, loss_of):
    with GradientCollector() as collector:
        loss = loss_of().square().mean()
        collector.backward(loss)
    for weight in weights:
        weight.subi(weight.gradient * 0.1)
    return loss


NOTEBOOK = """
w = manager.ones(2).set_requires_gradient(True)

@compile
def step():
    return {"loss": descend([w], lambda: x @ w + x.manager.random_normal(3))}

seen = []
for _ in range(6):
    with manager.new_sub_manager() as sub:
        x = sub.random_normal((3, 2))
        loss = step()["loss"].item()
        seen.append(loss)
"""


def test_a_notebook_that_keeps_its_batch_in_a_global(manager):
    def program(compile):
        cells = {"__name__": "__main__", "manager": manager, "descend": descend, "compile": compile}
        exec(NOTEBOOK, cells)
        return cells["step"], cells["seen"]

    agrees(manager, program, 2)


def test_a_batch_as_the_argument(manager):
    def program(compile):
        net = nn.Sequential(nn.Linear(3), nn.Dropout(), nn.Linear(1)).initialize(manager, (1, 2))
        weights, seen = net.trainable_arrays().values(), []
        step = compile(
            lambda b: descend(weights, lambda: net(*b.data, training=True) - b.labels[0])
        )
        x = manager.random_normal((24, 2))
        for batch in ArrayDataset(x, x[:, :1], batch_size=4).get_data(manager):
            with batch:
                seen.append(step(batch).item())
        return step, seen

    agrees(manager, program, 2)


def test_a_replaced_array_is_not_confused_with_one_that_stays(manager):
    def program(compile):
        first, second, third = (manager.create([value]) for value in (2.0, 3.0, 5.0))
        state, seen = {"kept": second}, []
        f = compile(lambda: state["now"].addi(1) * state["kept"])
        for state["now"] in (first, second, third, first, second, third):
            seen.append(f().item())
        return f, seen

    agrees(manager, program, 3)


def test_a_class_that_keeps_its_history_beside_its_weights(manager):
    def program(compile):
        class Learner:
            ids = itertools.count()

            def __init__(self):
                self.id, self.epoch, self.losses = next(self.ids), 0, []
                self.weight = manager.ones(2).set_requires_gradient(True)

            @compile
            def step(self, x):
                return descend([self.weight], lambda: x @ self.weight)

            def fit(self):
                for self.epoch in range(5):
                    self.losses.append(self.step(manager.random_normal((3, 2))).item())
                return self.losses

        return Learner.step, Learner().fit()

    agrees(manager, program, 1)


def test_freezing_one_model_while_training_another(manager):
    def program(compile):
        maker, critic = (nn.Linear(2).initialize(manager, (1, 2)) for _ in range(2))

        @compile
        def step(x):
            descend(critic.trainable_arrays().values(), lambda: critic(x))
            critic.freeze()
            loss = descend(maker.trainable_arrays().values(), lambda: critic(maker(x)))
            critic.freeze(False)
            return loss

        losses = [step(manager.random_normal((3, 2))).item() for _ in range(4)]
        return step, (losses, critic.weight.array.gradient.tolist())

    agrees(manager, program, 1)


@pytest.mark.parametrize("in_place", [True, False])
def test_returned_weights_still_require_a_gradient(manager, in_place):
    def program(compile):
        @compile
        def step(weight, x):
            with GradientCollector() as collector:
                collector.backward((x * weight).square())
            if in_place:
                return weight.subi(weight.gradient * 0.1)
            return (weight - weight.gradient * 0.1).set_requires_gradient(True)

        weight, seen = manager.ones(2).set_requires_gradient(True), []
        for _ in range(4):
            before, weight = weight, step(weight, manager.random_normal(2))
            seen.append((weight is before, weight.requires_gradient, weight.tolist()))
        return step, seen

    agrees(manager, program, 1)


def test_a_returned_gradient_is_the_one_that_is_stored(manager):
    weight = manager.ones(1).set_requires_gradient(True)

    @djlpy.compile
    def gradient(x):
        with GradientCollector() as collector:
            collector.backward(weight * x)
        return weight.gradient

    for value in (2.0, 4.0):
        gradient(manager.create([value])).muli(0.5)
        assert weight.gradient.item() == value / 2


def test_each_stacks_a_returned_state_as_it_was(manager):
    class Counter:
        def __init__(self):
            self.total = manager.zeros(1)

        @djlpy.compile
        def add(self, x):
            return self.total.addi(x)

    counter = Counter()
    assert counter.add.each(manager.ones((3, 1))).tolist() == [[1], [2], [3]]
    assert counter.add.traces == 1


@dataclasses.dataclass(frozen=True)
class Scores:
    loss: object
    label: str


def test_a_dataclass_result_and_named_arrays(manager):
    f = djlpy.compile(lambda arrays: Scores(arrays.get("a") * 2, "double"))
    for names, expected in [("ab", 2), ("ab", 2), ("ba", 4), ("ba", 4)]:
        arrays = NDList(manager.create(1.0), manager.create(2.0))
        arrays[0].name, arrays[1].name = names
        result = f(arrays)
        assert (type(result), result.loss.item(), result.label) == (Scores, expected, "double")
    assert f.traces == 2


class Slotted:
    __slots__ = ("__rate",)

    def put(self, rate):
        self.__rate = rate

    def get(self):
        return self.__rate


class Options(dict):
    rate = 1.0


class Scaled:
    def __init__(self, function):
        functools.update_wrapper(self, function)

    def __call__(self):
        return self.__wrapped__() * self.rate


def rate_holders():
    """Ways to keep a number: how to set it, and how to get it."""
    slotted, options, scaled, table = Slotted(), Options(), Scaled(lambda: 1), {}
    numbers, variable = array.array("d", [0]), contextvars.ContextVar("rate")
    plain, name, heir = types.SimpleNamespace(), "rate", type("Heir", (Options,), {})
    look_up, proxy = table.get, types.MappingProxyType(table)

    def on(owner):
        return functools.partial(setattr, owner, "rate")

    yield slotted.put, slotted.get
    yield on(options), lambda: options.rate
    yield on(scaled), scaled
    yield on(plain), lambda: getattr(plain, name)
    yield (lambda rate: rate == 1 or on(heir)(rate)), lambda: heir.rate
    yield lambda rate: table.update(rate=rate), lambda: look_up("rate")
    yield lambda rate: table.update(rate=rate), lambda: proxy["rate"]
    yield functools.partial(numbers.__setitem__, 0), lambda: numbers[0]
    yield variable.set, variable.get


@pytest.mark.parametrize("place", range(len(list(rate_holders()))))
def test_a_number_is_noticed_wherever_it_is_kept(manager, place):
    put, get = list(rate_holders())[place]
    f = djlpy.compile(lambda x: x * get())
    for rate in (1.0, 2.0):
        put(rate)
        assert [f(manager.ones(1)).item() for _ in range(2)] == [rate] * 2
    assert f.traces == 2


def test_a_number_in_a_tensor_or_in_a_module_imported_inside(manager, monkeypatch):
    tensor, module = pytest.importorskip("torch").ones(()), types.ModuleType("my_settings")
    monkeypatch.setitem(sys.modules, "my_settings", module)

    @djlpy.compile
    def f(x):
        from my_settings import rate

        return x * rate * float(tensor)

    for module.rate, factor in [(1, 1), (2, 1), (2, 3)]:
        tensor.fill_(factor)
        assert f(manager.ones(1)).item() == module.rate * factor


def test_each_thread_has_its_own_locals(manager):
    local = threading.local()
    f = djlpy.compile(lambda x: x * local.rate)

    def work(rate):
        local.rate = rate
        return f(manager.ones(1)).item()

    with ThreadPoolExecutor(1) as pool:
        assert [work(2), pool.submit(work, 3).result(), work(2)] == [2, 3, 2]


def test_weights_that_a_cache_keeps_are_drawn_once(manager):
    def program(compile):
        weights = functools.cache(lambda: manager.random_normal(2))
        f = compile(lambda x: x * weights())
        return f, [f(manager.ones(2)).tolist() for _ in range(4)]

    agrees(manager, program, 2)


def test_each_shape_may_set_state_up(manager):
    masks = {}

    @djlpy.compile
    def f(x):
        if len(x) not in masks:
            masks[len(x)] = manager.arange(len(x))
        return (x * masks[len(x)]).sum()

    assert [f(manager.ones(size)).item() for size in (2, 3, 4) * 3] == [1, 3, 6] * 3


def test_other_sources_of_values_are_refused(manager):
    batches, total = iter([1, 2, 3]), manager.zeros(1)

    def looping(x):
        return x * sum(itertools.islice(batches, 1))

    def threaded(x):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(total.addi, x)

    def dated(x):
        return x * datetime.datetime.now().second

    for function, cause in [(looping, "iterator"), (threaded, "thread"), (dated, "clock")]:
        with pytest.raises(CompileError, match=cause):
            djlpy.compile(function)(manager.ones(1))


def test_only_the_size_of_a_dataset_is_watched_if_only_that_is_asked(manager):
    rows, data = list(range(100_000)), types.SimpleNamespace(images=np.zeros((2, 1_000_000)))
    f = djlpy.compile(lambda x: x * len(rows) + data.images.shape[0] + len(data.images))
    for extra in (0, 1):
        rows[0] = data.images[0, 0] = extra
        assert f(manager.ones(1)).item() == 100_004
    rows.pop()
    assert (f(manager.ones(1)).item(), f.traces) == (100_003, 2)


@pytest.mark.parametrize("make", [np.ones, lambda size: [1.0] * size])
def test_reading_a_large_dataset_runs_uncompiled(manager, make):
    table = make(1_000_000)
    f = djlpy.compile(lambda x: x * float(table[0]))
    with pytest.warns(UserWarning, match="can reach table"):
        f(manager.ones(1))
    table[0] = 2
    assert (f(manager.ones(1)).item(), f.traces) == (2, 0)


def test_a_number_that_never_repeats_stops_being_traced(manager):
    f = djlpy.compile(lambda x, rate: x * rate)
    rates = [*range(100), 500, 500, 500]
    assert [f(manager.ones(1), rate).item() for rate in rates] == rates
    assert f.traces == MOST_TRACES + 1


@djlpy.compile
def apply_to(model, x):
    return model(x)


def test_a_model_that_was_passed_is_not_kept_alive(manager):
    net = nn.Linear(1).initialize(manager, (1, 2))
    for _ in range(3):
        apply_to(net, manager.ones((1, 2)))
    weight = weakref.ref(net.weight.array)
    del net
    gc.collect()
    assert weight() is None


def test_a_decorated_function_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(apply_to)) is copy.deepcopy(apply_to) is apply_to
