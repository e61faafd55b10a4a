"""What only a real GPU can show. Without one, these are skipped."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import djlpy
from djlpy import nn, training
from djlpy.data import ArrayDataset
from djlpy.errors import DataError, OutOfMemoryError


@pytest.fixture
def gpu(manager):
    if not manager.device.is_gpu:
        pytest.skip("needs a GPU")
    return manager


@pytest.fixture
def captures(gpu, monkeypatch):
    """What each capture returned."""
    found, capture = [], gpu._backend.capture
    monkeypatch.setattr(
        gpu._backend, "capture", lambda run: found.append(capture(run)) or found[-1]
    )
    return found


MODELS = {
    "dropout": ((20,), lambda: [nn.Linear(32), nn.BatchNorm(), nn.GELU(), nn.Dropout(0.3)]),
    "images": ((2, 8, 8), lambda: [nn.Conv2d(4, 3), nn.Tanh(), nn.MaxPool2d(2), nn.Flatten()]),
    "recurrent": ((5, 8), lambda: [nn.LSTM(8), nn.LayerNorm(), nn.Flatten()]),
    "attention": ((5, 8), lambda: [nn.MultiHeadAttention(8, 2), nn.Flatten()]),
}


def fitted(manager, name, compiled):
    manager.seed(0)
    shape, layers = MODELS[name]
    x, labels = manager.random_normal((1203, *shape), dtype="float64"), manager.arange(1203) % 3
    net = nn.Sequential(*layers(), nn.Linear(3))
    net.compilable = compiled
    trainer = training.Trainer(net, training.SoftmaxCrossEntropyLoss(), training.Adam(0.001))
    trainer.fit(ArrayDataset(x, labels, 8, shuffle=True), 2, progress=False)
    labels[700] = 3
    with pytest.raises(DataError, match="label"):
        trainer.fit(ArrayDataset(x, labels, 8), 1, progress=False)
    # Not the predictions: in eager code the failed batch has already moved BatchNorm's averages.
    return np.concatenate([w.to_numpy().ravel() for w in net.trainable_arrays().values()])


@pytest.mark.parametrize("name", MODELS)
def test_training_in_graphs_equals_eager_up_to_a_bad_label(gpu, captures, monkeypatch, name):
    with monkeypatch.context() as patch:
        # Or the optimizer would replay its own small updates.
        patch.setenv("DJLPY_COMPILE", "0")
        expected = fitted(gpu, name, compiled=False)
    assert not captures
    assert_allclose(fitted(gpu, name, compiled=True), expected, atol=1e-6)
    assert captures
    assert all(captures)


def test_threads_capture_replay_and_work_eagerly_at_once(gpu):
    weight = gpu.random_normal((16, 16))
    compiled = djlpy.compile(lambda x: ((x @ weight).tanh() * 2 + 1).sum(0))

    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(30):
            x = rng.standard_normal((seed % 4 + 1, 16), "float32")
            expected = (np.tanh(x @ weight.to_numpy()) * 2 + 1).sum(0)
            assert_allclose(compiled(gpu.create(x)).to_numpy(), expected, atol=1e-4)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def bytes_in_use(manager):
    if manager.backend == "torch":
        return sys.modules["torch"].cuda.memory_allocated()
    return sys.modules["cupy"].get_default_memory_pool().used_bytes()


def test_closing_gives_memory_back_even_after_running_out(gpu):
    kept = gpu.arange(1000) + 1
    gc.collect()
    before = bytes_in_use(gpu)
    with gpu.new_sub_manager() as sub:
        large = sub.ones(1 << 26)
        assert bytes_in_use(gpu) >= before + large.nbytes
        with pytest.raises(OutOfMemoryError):
            large.broadcast(1 << 14, 1 << 26) + 1
    gc.collect()
    assert bytes_in_use(gpu) < before + (1 << 20)
    assert kept.sum().item() == 500_500


def test_float32_products_and_convolutions_are_not_tf32(gpu):
    x = gpu.random_normal((8, 64, 16, 16))
    convolution = nn.Conv2d(64, 1, bias=False)
    found = convolution(x).to_numpy()
    (weight,) = convolution.trainable_arrays().values()
    wide, rows = x.to_numpy().astype("float64"), x.reshape(512, 256)
    expected = np.einsum("oc,bchw->bohw", weight.to_numpy()[..., 0, 0], wide)
    assert_allclose(found, expected, atol=2e-5)
    wide = wide.reshape(512, 256)
    assert_allclose((rows @ rows.mT).to_numpy(), wide @ wide.T, rtol=1e-5, atol=2e-4)


def test_layer_norm_over_two_axes_of_many_rows(gpu):
    x, norm = gpu.random_normal((70_000, 4, 8), dtype="float64"), nn.LayerNorm(axes=2)
    with djlpy.GradientCollector() as collector:
        total = norm(x).sum()
        of_gamma, of_beta = collector.gradients(total, list(norm.trainable_arrays().values()))
    centred = x.to_numpy() - x.to_numpy().mean((1, 2), keepdims=True)
    expected = centred / np.sqrt(centred.var((1, 2), keepdims=True) + 1e-5)
    assert_allclose(of_gamma.to_numpy(), expected.sum(0), atol=1e-2)
    assert_allclose(of_beta.to_numpy(), np.full((4, 8), 70_000))


def test_nccl_takes_the_arrays_of_a_lone_rank(gpu, tmp_path):
    pytest.importorskip("torch")
    program = f"""
import torch.distributed, djlpy
from djlpy.distributed.processes import ProcessGroup
torch.distributed.init_process_group(
    "gloo", "{(tmp_path / "store").as_uri()}", rank=0, world_size=1
)
manager = djlpy.NDManager.new_base_manager("{gpu.backend}", "{gpu.device}")
arrays = [manager.arange(3), manager.create([1 + 2j]), manager.ones((1, 2))]
print(*(total.tolist() for total in ProcessGroup(60).all_reduce(arrays)))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert b"[0, 1, 2] [(1+2j)] [[1.0, 1.0]]" in done.stdout, done.stderr
