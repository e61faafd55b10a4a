"""Values and gradients of the layers, with torch.nn as the reference."""

import numpy as np
import pytest

from djlpy import nn

torch = pytest.importorskip("torch")
ref = torch.nn

CASES = {
    "linear": lambda: (nn.Linear(3), ref.Linear(5, 3), (4, 5)),
    "linear, 3 axes": lambda: (nn.Linear(3, bias=False), ref.Linear(5, 3, bias=False), (2, 4, 5)),
    "linear, vector": lambda: (nn.Linear(3), ref.Linear(5, 3), (5,)),
    "linear, large": lambda: (nn.Linear(160), ref.Linear(200, 160), (170, 200)),
    "conv1d": lambda: (nn.Conv1d(4, 3, stride=2, padding=1), ref.Conv1d(2, 4, 3, 2, 1), (3, 2, 10)),
    "conv2d": lambda: (nn.Conv2d(6, 5, padding=2), ref.Conv2d(1, 6, 5, padding=2), (40, 1, 9, 8)),
    "conv2d, 16×16": lambda: (nn.Conv2d(2, 3), ref.Conv2d(3, 2, 3), (40, 3, 16, 16)),
    "max1d": lambda: (nn.MaxPool1d(3, 2, 1), ref.MaxPool1d(3, 2, 1), (2, 3, 9)),
    "avg1d": lambda: (nn.AvgPool1d(2), ref.AvgPool1d(2), (2, 3, 9)),
    "max2d": lambda: (nn.MaxPool2d(2), ref.MaxPool2d(2), (2, 3, 6, 4)),
    "avg2d": lambda: (nn.AvgPool2d(2), ref.AvgPool2d(2), (2, 3, 6, 4)),
    "avg2d, large": lambda: (nn.AvgPool2d(2), ref.AvgPool2d(2), (90, 3, 12, 14)),
    "conv2d, thin": lambda: (
        nn.Conv2d(4, 3, stride=2, groups=2),
        ref.Conv2d(2, 4, 3, 2, groups=2),
        (130, 2, 5, 7),
    ),
    "global avg1d": lambda: (nn.GlobalAvgPool1d(), _flat(ref.AdaptiveAvgPool1d(1)), (2, 3, 5)),
    "global max1d": lambda: (nn.GlobalMaxPool1d(), _flat(ref.AdaptiveMaxPool1d(1)), (2, 3, 5)),
    "global avg2d": lambda: (nn.GlobalAvgPool2d(), _flat(ref.AdaptiveAvgPool2d(1)), (2, 3, 5, 4)),
    "global max2d": lambda: (nn.GlobalMaxPool2d(), _flat(ref.AdaptiveMaxPool2d(1)), (2, 3, 5, 4)),
    "batch norm, rows": lambda: (nn.BatchNorm(), ref.BatchNorm1d(3), (6, 3)),
    "batch norm, images": lambda: (nn.BatchNorm(), ref.BatchNorm2d(3), (4, 3, 5, 2)),
    "batch norm, eval": lambda: (nn.BatchNorm(), ref.BatchNorm2d(3).eval(), (4, 3, 5, 2)),
    "layer norm": lambda: (nn.LayerNorm(), ref.LayerNorm(5), (2, 3, 5)),
    "layer norm, vector": lambda: (nn.LayerNorm(), ref.LayerNorm(5), (5,)),
    "layer norm, 2 axes": lambda: (nn.LayerNorm(axes=2), ref.LayerNorm((3, 5)), (2, 3, 5)),
    "embedding": lambda: (
        nn.Embedding(5, 3),
        ref.Embedding(5, 3),
        np.array([[0, 4, 4], [2, 0, 4]]),
    ),
    "softmax": lambda: (nn.Softmax(0), ref.Softmax(0), (4, 3)),
}


def _flat(module):
    return ref.Sequential(module, ref.Flatten())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("case", CASES)
def test_layer(agrees_with_torch, case, dtype):
    agrees_with_torch(*CASES[case](), dtype=dtype)


@pytest.mark.parametrize(
    "name", "ReLU Sigmoid Tanh LeakyReLU ELU SELU GELU SiLU Softplus Softsign Mish".split()
)
def test_activation(agrees_with_torch, name):
    x = np.array([-1e4, -90, -30, -1e-3, 1e-3, 30, 90, 1e4, *np.linspace(-6, 6, 40)], "float32")
    agrees_with_torch(getattr(nn, name)(), getattr(ref, name)(), x)
    agrees_with_torch(getattr(nn, name)(), getattr(ref, name)(), (7, 5), dtype="float64")


def test_prelu(agrees_with_torch):
    agrees_with_torch(nn.PReLU(), ref.PReLU(), (4, 5), pair=lambda p: [p["weight"].reshape(())])


def _pair(rng, low, high):
    return tuple(rng.integers(low, high + 1, 2).tolist())


@pytest.mark.parametrize("seed", range(25))
def test_convolutions_of_any_geometry(agrees_with_torch, seed):
    rng = np.random.default_rng(seed)
    kernel, stride, padding, dilation = (_pair(rng, *r) for r in [(1, 4), (1, 3), (0, 3), (1, 2)])
    groups, bias = int(rng.integers(1, 4)), bool(seed % 3)
    channels, filters = (groups * n for n in _pair(rng, 1, 3))
    shape = (int(rng.integers(1, 4)), channels, *_pair(rng, 7, 10))
    options = {
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "groups": groups,
        "bias": bias,
    }
    sizes = (filters, kernel)
    agrees_with_torch(nn.Conv2d(*sizes, **options), ref.Conv2d(channels, *sizes, **options), shape)
    options["output_padding"] = tuple(int(rng.integers(step)) for step in stride)
    transposed = ref.ConvTranspose2d(channels, *sizes, **options)
    agrees_with_torch(nn.Conv2dTranspose(*sizes, **options), transposed, shape)


@pytest.mark.parametrize(
    ("shape", "filters", "kernel", "options"),
    [
        ((260, 2, 40, 13), 3, 5, {"padding": 2}),
        ((130, 4, 50, 23), 2, 3, {"padding": 3, "stride": 2, "dilation": 2}),
        ((20, 7, 40, 41), 7, 3, {"padding": 1, "groups": 7}),
        ((20, 7, 40, 41), 14, 3, {"stride": 2, "groups": 7}),
        ((2, 30, 6, 5), 20, 3, {"padding": (3, 0), "dilation": (1, 2)}),
        ((16, 130, 7, 3), 140, 3, {"padding": 1}),
        ((3, 40, 40, 2), 2, 2, {"stride": 3}),
        ((64, 4, 33, 14), 5, (3, 4), {"padding": (1, 2), "stride": (2, 1), "dilation": (2, 1)}),
        ((64, 3, 40, 14), 4, 3, {"padding": (0, 1)}),
    ],
    ids="tiles strided-tiles depthwise doubling narrowing heavy slim runs pairs".split(),
)
def test_convolutions_that_go_in_parts(agrees_with_torch, shape, filters, kernel, options):
    theirs = ref.Conv2d(shape[1], filters, kernel, **options)
    agrees_with_torch(nn.Conv2d(filters, kernel, **options), theirs, shape)


@pytest.mark.parametrize("batch", [1, 3])
def test_strides_over_a_few_large_images(agrees_with_torch, batch):
    shape = (batch, 3, 41, 40)
    agrees_with_torch(nn.Conv2d(2, 3, stride=2, padding=1), ref.Conv2d(3, 2, 3, 2, 1), shape)
    for name in ("MaxPool2d", "AvgPool2d"):
        for sizes in [(2,), (3, 2, 1)]:
            agrees_with_torch(getattr(nn, name)(*sizes), getattr(ref, name)(*sizes), shape)


def test_a_kernel_larger_than_the_image(agrees_with_torch):
    agrees_with_torch(nn.Conv2d(2, 7, padding=3), ref.Conv2d(3, 2, 7, padding=3), (2, 3, 1, 2))


def test_a_window_that_sees_only_padding(manager):
    block = nn.Conv2d(8, 1, stride=(1, 2), padding=5, dilation=2)
    out = block(manager.ones((2, 6, 2, 1))).to_numpy()
    np.testing.assert_array_equal(out, np.zeros((2, 8, 12, 6), "float32"), strict=True)


def test_one_strided_step_across_one_channel(agrees_with_torch):
    ours, theirs = nn.Conv2d(8, (3, 5), stride=(1, 2)), ref.Conv2d(1, 8, (3, 5), (1, 2))
    agrees_with_torch(ours, theirs, (33, 1, 5, 5))


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("name", ["MaxPool2d", "AvgPool2d"])
def test_pooling_of_any_geometry_with_ties(agrees_with_torch, name, seed):
    rng = np.random.default_rng(seed)
    kernel, stride = _pair(rng, 1, 4), _pair(rng, 1, 4)
    padding = tuple(int(rng.integers(size // 2 + 1)) for size in kernel)
    x = rng.integers(-2, 1, (2, 3, *_pair(rng, 4, 9))).astype("float32")
    sizes = (kernel, stride, padding)
    agrees_with_torch(getattr(nn, name)(*sizes), getattr(ref, name)(*sizes), x)


def test_a_network_whose_layers_hand_on_their_memory_order(agrees_with_torch):
    ours = nn.Sequential(
        *(nn.Conv2d(4, 3, padding=1), nn.BatchNorm(), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(5, 2), nn.Sigmoid(), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(3)),
    )
    theirs = ref.Sequential(
        *(ref.Conv2d(1, 4, 3, padding=1), ref.BatchNorm2d(4), ref.ReLU(), ref.MaxPool2d(2)),
        *(ref.Conv2d(4, 5, 2), ref.Sigmoid(), ref.AvgPool2d(2), ref.Flatten(), ref.Linear(20, 3)),
    )
    agrees_with_torch(ours, theirs, (6, 1, 10, 10))


def test_batch_norm_keeps_torchs_running_statistics(manager):
    ours, theirs, rng = nn.BatchNorm(), ref.BatchNorm2d(3), np.random.default_rng(0)
    for _ in range(3):
        x = rng.normal(5, 3, (4, 3, 2, 2)).astype("float32")
        ours(manager.create(x), training=True)
        theirs(torch.tensor(x))
    np.testing.assert_allclose(ours.state()["running_mean"], theirs.running_mean, rtol=1e-5)
    np.testing.assert_allclose(ours.state()["running_var"], theirs.running_var, rtol=1e-5)
    expected = theirs.eval()(torch.tensor(x)).detach()
    np.testing.assert_allclose(ours(manager.create(x)).to_numpy(), expected, atol=1e-5)


def test_batch_norm_on_the_last_axis(agrees_with_torch):
    module = ref.BatchNorm1d(4)
    agrees_with_torch(nn.BatchNorm(axis=-1), module, (2, 3, 4), call=lambda x: module(x.mT).mT)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("layers", "bidirectional"), [(1, False), (2, True)])
@pytest.mark.parametrize("name", ["RNN", "relu", "GRU", "LSTM"])
def test_recurrent_layers_from_a_given_state(agrees_with_torch, name, layers, bidirectional, dtype):
    relu, name = name == "relu", name.replace("relu", "RNN")
    options = {"bidirectional": bidirectional}
    ours = getattr(nn, name)(
        4, layers=layers, return_state=True, **options, **({"activation": "relu"} if relu else {})
    )
    theirs = getattr(ref, name)(
        3, 4, layers, batch_first=True, **options, **({"nonlinearity": "relu"} if relu else {})
    )
    state = [(layers * (1 + bidirectional), 2, 4)] * (2 if name == "LSTM" else 1)

    def call(x, *state):
        return theirs(x, state if name == "LSTM" else state[0])

    agrees_with_torch(ours, theirs, (2, 5, 3), *state, call=call, dtype=dtype)


@pytest.mark.parametrize("shape", [(3, 6, 2), (1, 1, 2)])
@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers_from_zeros(agrees_with_torch, name, shape):
    theirs = getattr(ref, name)(2, 5, 2, batch_first=True)
    agrees_with_torch(getattr(nn, name)(5, layers=2), theirs, shape, call=lambda x: theirs(x)[0])


def test_a_recurrent_layer_large_enough_for_prepared_weights(agrees_with_torch, monkeypatch):
    monkeypatch.setattr("djlpy_numpy.recurrent.has_unpacked_kernel", lambda: True)
    theirs, x = ref.GRU(2, 128, batch_first=True), (46, 9, 2)
    agrees_with_torch(nn.GRU(128), theirs, x, call=lambda x: theirs(x)[0], spread=0.1)


def _attention(named, prefix=""):
    weights, biases = (np.split(named[f"{prefix}in_proj_{kind}"], 3) for kind in ("weight", "bias"))
    projections = [array for pair in zip(weights, biases, strict=True) for array in pair]
    return [*projections, named[f"{prefix}out_proj.weight"], named[f"{prefix}out_proj.bias"]]


@pytest.mark.parametrize(
    "kind", ["none", "plane", "batch", "heads", "lengths", "by query", "causal"]
)
def test_attention_with_each_kind_of_mask(agrees_with_torch, manager, kind):
    seen = np.random.default_rng(1).random((3, 2, 4, 5)) < 0.6
    seen[..., 0] = True
    lengths = np.array([[5, 1, 2, 3], [2, 2, 4, 1], [1, 5, 5, 3]])
    options, visible = {
        "none": ({}, True),
        "plane": ({"mask": seen[0, 0]}, seen[0, 0]),
        "batch": ({"mask": seen[:, 0]}, seen[:, :1]),
        "heads": ({"mask": seen}, seen),
        "lengths": ({"lengths": lengths[:, 0]}, np.arange(5) < lengths[:, None, :1, None]),
        "by query": ({"lengths": lengths}, np.arange(5) < lengths[:, None, :, None]),
        "causal": ({"mask": seen}, seen & np.tri(4, 5, 1, bool)),
    }[kind]
    hidden = torch.tensor(~np.broadcast_to(visible, seen.shape).reshape(6, 4, 5))
    theirs = ref.MultiheadAttention(6, 2, batch_first=True)
    agrees_with_torch(
        nn.MultiHeadAttention(6, 2, causal=kind == "causal"),
        theirs,
        *[(3, 4, 6), (3, 5, 6), (3, 5, 6)],
        pair=_attention,
        call=lambda *inputs: theirs(*inputs, attn_mask=hidden)[0],
        **{name: manager.create(array) for name, array in options.items()},
    )


@pytest.mark.parametrize("masked", [False, True])
def test_attention_over_long_sequences(agrees_with_torch, manager, masked, monkeypatch):
    monkeypatch.setattr("djlpy_numpy.attention._MANY", 0)
    monkeypatch.setattr("djlpy_numpy.attention._SCORES", 1000)
    theirs = ref.MultiheadAttention(6, 2, batch_first=True)
    lengths = torch.tensor([400, 7 if masked else 400])
    options = {"key_padding_mask": torch.arange(400) >= lengths[:, None]}
    options["attn_mask"] = torch.ones(200, 400, dtype=bool).triu(201 if masked else 400)
    agrees_with_torch(
        nn.MultiHeadAttention(6, 2, causal=masked),
        theirs,
        *[(2, 200, 6), (2, 400, 6), (2, 400, 6)],
        pair=_attention,
        call=lambda *inputs: theirs(*inputs, **options)[0],
        lengths=manager.create(lengths.numpy()) if masked else None,
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("norm_first", [False, True])
def test_transformer_encoder(agrees_with_torch, manager, norm_first, dtype):
    def pair(named):
        layers = ["norm1", "linear1", "linear2", "norm2"]
        rest = [named[f"{layer}.{kind}"] for layer in layers for kind in ("weight", "bias")]
        return _attention(named, "self_attn.") + rest

    theirs = ref.TransformerEncoderLayer(8, 2, 12, 0, batch_first=True, norm_first=norm_first)
    padding = torch.arange(5) >= torch.tensor([[5], [2]])
    agrees_with_torch(
        nn.TransformerEncoder(8, 2, 12, norm_first=norm_first),
        theirs,
        (2, 5, 8),
        pair=pair,
        call=lambda x: theirs(x, src_key_padding_mask=padding),
        dtype=dtype,
        lengths=manager.create([5, 2]),
    )
