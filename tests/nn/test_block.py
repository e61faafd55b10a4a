"""What every block can do: find its parts, get its values, train or not, and be copied."""

import copy
import math
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import djlpy
from djlpy import GradientCollector, NDList, NDManager, nn
from djlpy.errors import DTypeError, InvalidArgumentError, ShapeError, StateError


class Scaled(nn.Block):
    def __init__(self):
        self.scale = nn.Parameter(("features",), nn.ConstantInitializer(2))
        self.branches = {"left": [nn.Linear(2)], "right": nn.Linear(2, bias=False)}

    def forward(self, x):
        x = x * self.scale.array
        return self.branches["left"][0](x) + self.branches["right"](x)


def mlp():
    return nn.Sequential(nn.Linear(4), nn.BatchNorm(), nn.ReLU(), nn.Linear(2))


def test_a_users_block_finds_its_parts_and_infers_sizes(manager):
    net = nn.Sequential(Scaled())
    assert not net.is_initialized
    assert net(manager.ones((5, 3))).shape == (5, 2)
    assert {name: p.shape for name, p in net.parameters().items()} == {
        "0.scale": (3,),
        "0.branches.left.0.weight": (2, 3),
        "0.branches.left.0.bias": (2,),
        "0.branches.right.weight": (2, 3),
    }


def test_a_shared_block_is_listed_once_and_gets_both_gradients(manager):
    layer = nn.Linear(1, bias=False).set_initializer(nn.ConstantInitializer(3))
    net = nn.Sequential(layer, layer)
    with GradientCollector() as collector:
        collector.backward(net(manager.ones((1, 1))))
    assert list(net.parameters()) == ["0.weight"]
    assert layer.weight.array.gradient.item() == 6


@pytest.mark.parametrize("block", [mlp, lambda: nn.Embedding(3, 2)])
def test_parameters_outlive_the_batch_and_outputs_do_not(manager, block):
    net = block()
    with manager.new_sub_manager() as batch:
        out = net(batch.ones((2, 3), "int64"))
    assert out.is_closed
    assert {p.array.manager for p in net.parameters().values()} == {manager}


def test_parameters_belong_to_the_manager_that_was_given(manager):
    owner = manager.new_sub_manager()
    net = mlp().initialize(owner)
    net(manager.ones((2, 3)))
    assert {p.array.manager for p in net.parameters().values()} == {owner}
    assert mlp().initialize(manager, (1, 7))[0].weight.shape == (4, 7)


def test_a_seed_gives_the_same_values_and_masks_on_every_cpu_backend(manager):
    if manager.device.is_gpu:
        pytest.skip("a GPU draws its own masks")
    outputs = []
    for owner in (manager, NDManager.new_base_manager("numpy", "cpu")):
        owner.seed(3)
        net = nn.Sequential(nn.Linear(9), nn.Dropout())
        outputs.append(net(owner.ones((5, 3)), training=True).to_numpy())
    np.testing.assert_allclose(*outputs, rtol=1e-5)


@pytest.mark.parametrize(
    ("initializer", "deviation"),
    [
        (None, math.sqrt(2 / 360)),
        (nn.XavierInitializer(), math.sqrt(12 / (360 + 540) / 3)),
        (nn.XavierInitializer("normal", "out", 1), math.sqrt(1 / 540)),
        (nn.NormalInitializer(), 0.01),
        (nn.TruncatedNormalInitializer(), 0.008796),
        (nn.UniformInitializer(), 0.07 / math.sqrt(3)),
    ],
)
def test_initializers_have_djls_spread(manager, initializer, deviation):
    layer = nn.Conv2d(60, 3).set_initializer(initializer) if initializer else nn.Conv2d(60, 3)
    state = layer.initialize(manager, (1, 40, 3, 3)).state()
    assert state["weight"].std() == pytest.approx(deviation, rel=0.02)
    assert not state["bias"].any()


def test_an_initializer_that_would_have_no_effect_is_refused(manager):
    with pytest.raises(InvalidArgumentError, match="wieght"):
        mlp().set_initializer(nn.NormalInitializer(), "wieght")
    with pytest.raises(StateError, match=r"0\.weight"):
        mlp().initialize(manager, (2, 3)).set_initializer(nn.NormalInitializer())


def test_freezing_holds_parameters_and_statistics_still(manager):
    net = mlp()
    net[:2].freeze()
    x = manager.random_normal((6, 3))
    before = net.initialize(manager, x).state()
    np.testing.assert_array_equal(net(x, training=True).to_numpy(), net(x).to_numpy())
    np.testing.assert_equal(net.state(), before)
    assert list(net.trainable_arrays()) == ["3.weight", "3.bias"]
    assert not net[0].weight.array.requires_gradient
    assert len(net.freeze(False).trainable_arrays()) == 6


def test_training_holds_for_one_call_of_one_thread(manager):
    both_inside = threading.Barrier(2, timeout=10)
    net = nn.Sequential(lambda x: (both_inside.wait(), x)[1], nn.Dropout())
    x = manager.ones((100,))
    with ThreadPoolExecutor(2) as pool:
        trained, plain = pool.map(lambda mode: net(x, training=mode), [True, None])
    assert set(trained.tolist()) == {0, 2}
    assert set(plain.tolist()) == {1}


def test_an_error_does_not_leave_training_on(manager):
    net = mlp()
    with pytest.raises(ShapeError, match="needs axis 1"):
        net(manager.ones(3), training=True)
    assert not net.training


def test_threads_that_make_the_first_call_together_share_one_set_of_values(manager):
    net, x = mlp(), manager.ones((2, 300))
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda _: net(x).tolist(), range(8)))
    assert outputs == [net(x).tolist()] * 8


def test_only_blocks_that_say_so_themselves_are_compilable():
    class Quiet(nn.Linear):
        pass

    class Declared(nn.Linear):
        compilable = True

    safe = [
        Declared(1),
        nn.Lambda(abs, compilable=True),
        nn.TransformerEncoder(2, 1, 2),
        nn.LSTM(1),
    ]
    assert nn.Sequential(*safe).is_compilable
    for unknown in (Quiet(1), Scaled(), abs):
        assert not nn.Sequential(nn.Parallel(nn.ReLU(), unknown)).is_compilable


def test_parallel_joins_its_outputs(manager):
    x, blocks = manager.create([[1.0, -2.0]]), (nn.Identity(), nn.ReLU())
    assert nn.Parallel(*blocks)(x).tolist() == [[2, -2]]
    assert nn.Parallel(*blocks, join="concat")(x).tolist() == [[1, -2, 1, 0]]
    assert nn.Sequential(nn.Parallel(*blocks, join=None), lambda a, b: a * b)(x).tolist() == [
        [1, 0]
    ]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_is_equal_independent_and_as_trainable(manager, duplicate):
    net, x = mlp(), manager.ones((2, 3))
    assert not duplicate(net.initialize(manager)).is_initialized
    net[0].freeze()
    expected = net(x).tolist()
    other = duplicate(net)
    net[3].bias.array.addi(1)
    assert other(other[3].bias.array.manager.create(x)).tolist() == expected
    assert [a.requires_gradient for a in other.trainable_arrays().values()] == [True] * 4


def test_a_model_moves_to_another_backend_and_dtype(manager):
    with NDManager.new_base_manager("numpy", "cpu") as first:
        net = mlp()
        expected = net(first.ones((2, 3))).to_numpy()
        net.to(manager, "float64")
    out = net(manager.ones((2, 3)))
    assert out.dtype == "float64"
    np.testing.assert_allclose(out.to_numpy(), expected, rtol=1e-5)


def test_the_summary_shows_shapes_and_counts(manager):
    net = mlp()
    assert "weight (4, 'features')" in str(net)
    lines = net.summary(manager.ones((5, 3))).splitlines()
    assert lines[2].split() == "0 Linear (5, 4) weight (4, 3), bias (4,)".split()
    assert lines[-1] == "42 values, of which 34 are trained"


def test_a_block_that_its_model_does_not_hold_is_refused(manager):
    x, hidden = manager.ones((2, 4)), nn.Linear(4)
    net = nn.Sequential(lambda x: x + hidden(x), nn.Linear(2))
    for _ in range(2):
        with pytest.raises(StateError, match="Sequential calls a Linear that it does not hold"):
            net(x)
    hidden.initialize(manager, x)
    assert net(x).shape == (2, 2)


def test_a_block_may_make_its_parts_in_its_first_call(manager):
    class Late(nn.Block):
        def forward(self, x):
            self.inner = getattr(self, "inner", None) or nn.Linear(x.shape[1])
            return self.inner(x)

    net = nn.Sequential(nn.Linear(3, bias=False), Late()).initialize(manager, (1, 2))
    assert list(net.parameters()) == ["0.weight", "1.inner.weight", "1.inner.bias"]


def test_a_bare_array_is_no_parameter_until_it_is_wrapped(manager):
    net, array = Scaled(), manager.create([1.0, 3.0]).set_requires_gradient(True)
    net.scale = array
    with pytest.raises(StateError, match=r"Scaled\.scale requires a gradient"):
        net(manager.ones((1, 2)))
    net.scale = nn.Parameter(array)
    net(manager.ones((1, 2)))
    assert net.trainable_arrays()["scale"].tolist() == [1, 3]


def test_forward_cannot_expect_the_training_argument():
    with pytest.raises(DTypeError, match=r"read self\.training"):
        type("Noisy", (nn.Block,), {"forward": lambda self, x, training=False: x})


def test_the_first_input_may_be_a_list_or_a_keyword(manager):
    class Head(Scaled):
        def forward(self, x):
            return super().forward(x.head())

    x = manager.ones((3, 5))
    assert Head()(NDList([x])).shape == Scaled()(x=x).shape == (3, 2)


def test_mistakes_in_a_parameter_are_named(manager):
    net = Scaled()
    net.scale = nn.Parameter("width")
    with pytest.raises(ShapeError, match=r"size 'width', but .* only \['features'\]"):
        net(manager.ones((1, 2)))
    with pytest.raises(DTypeError, match="expected an initializer"):
        nn.Parameter(3, 0.0)
    with pytest.raises(DTypeError, match="expected integers, received float32"):
        nn.Embedding(5, 2).initialize(manager, (1, 3))


def test_containers_hand_a_keyword_to_each_block_that_takes_it(manager):
    encoder, attention = nn.TransformerEncoder(4, 2, 8), nn.MultiHeadAttention(4, 1)
    inner = nn.Parallel(attention, nn.Sequential(nn.ReLU(), abs))
    net = nn.Sequential(encoder, inner, lambda x, *, lengths: x * lengths.reshape(2, 1, 1))
    x, lengths = manager.random_normal((2, 3, 4)), manager.create([3, 2])
    found = net(x, lengths=lengths)
    hidden = encoder(x, lengths=lengths)
    expected = (attention(hidden, lengths=lengths) + hidden.relu()) * lengths.reshape(2, 1, 1)
    assert found.equals(expected)
    with pytest.raises(InvalidArgumentError, match="takes the keyword 'length'"):
        net(x, length=lengths)


def test_a_container_with_a_forward_of_its_own_gets_only_its_keywords(manager):
    class Unmasked(nn.Sequential):
        def forward(self, x):
            return super().forward(x)

    first, second = Unmasked(nn.MultiHeadAttention(4, 1)), nn.MultiHeadAttention(4, 1)
    x, lengths = manager.random_normal((2, 3, 4)), manager.create([3, 2])
    found = nn.Sequential(first, second)(x, lengths=lengths)
    assert found.equals(second(first(x), lengths=lengths))


def test_a_compiled_block_in_a_container_gets_only_its_keywords(manager):
    attention = nn.MultiHeadAttention(4, 1)
    x, lengths = manager.random_normal((2, 3, 4)), manager.create([3, 2])
    found = nn.Sequential(attention, djlpy.compile(nn.ReLU()))(x, lengths=lengths)
    assert found.equals(attention(x, lengths=lengths).relu())
