"""Saving, model_dir, resuming, and the passes that spare memory."""

import os
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from djlpy import errors
from djlpy.formats import save_model
from djlpy.redunet import (
    Architecture,
    Fourier1D,
    Fourier2D,
    Lift1D,
    Polar,
    Vector,
    budget,
    passes,
    rows,
    store,
)


def blocks():
    """Every way of storing a layer: dense and low-rank signal layers, then small vector ones."""
    return [Polar(2, 4), Lift1D(6, 3, in_channels=2), Fourier1D(3), Vector(2, eta=0.1)]


@pytest.fixture
def data(classes):
    return classes((9, 2, 7), (1, 5, 5))


@pytest.fixture
def expected(numpy_manager, data):
    model = Architecture(blocks(), manager=numpy_manager)
    return model(*data[:2]).to_numpy(), model(data[2]).to_numpy(), model.loss_dict


def check(model, features, data, expected):
    assert_allclose(features, expected[0], atol=1e-10)
    assert_allclose(model(data[2]).to_numpy(), expected[1], atol=1e-10)
    assert_allclose(model.loss_dict["loss_total"], expected[2]["loss_total"], atol=1e-10)


@pytest.mark.parametrize("has_folder", [False, True])
def test_a_saved_model_loads_on_another_backend(
    manager, numpy_manager, data, expected, tmp_path, has_folder
):
    for source, target in [(manager, numpy_manager), (numpy_manager, manager)]:
        folder = tmp_path / "a" / "b" if has_folder else None
        model = Architecture(blocks(), folder, manager=source, overwrite=True)
        features = model(*data[:2]).to_numpy()
        model.save(tmp_path / "model")
        for path in filter(None, [tmp_path / "model", folder]):
            check(Architecture.load(path, target), features, data, expected)
        check(Architecture.from_state(*model.state(), target), features, data, expected)


@pytest.mark.parametrize(
    "damage",
    [
        lambda metadata, arrays: arrays.pop("1.2"),
        lambda metadata, arrays: arrays.update({"0.0": arrays["0.0"][:, :, :-1]}),
        lambda metadata, arrays: arrays.update({"0.0": arrays["0.0"].real}),
        lambda metadata, arrays: metadata["plan"].pop("counts"),
        lambda metadata, arrays: metadata["plan"]["blocks"].append(["os.system", {}]),
    ],
)
def test_a_damaged_model_is_refused(numpy_manager, data, tmp_path, damage):
    model = Architecture(blocks(), manager=numpy_manager)
    model(*data[:2])
    metadata, arrays = model.state()
    damage(metadata, arrays)
    save_model(tmp_path / "damaged", store.KIND, store.VERSION, arrays, metadata)
    with pytest.raises(errors.FormatError, match="damaged"):
        Architecture.load(tmp_path / "damaged", numpy_manager)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def interrupt(monkeypatch, model, data, after):
    def build_layer(*arguments, real=passes.build_layer):
        if len(list(model.model_dir.glob("layers-*"))) == after:
            raise KeyboardInterrupt
        return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(passes, "build_layer", build_layer)
        with pytest.raises(KeyboardInterrupt):
            model(*data[:2])


@pytest.mark.parametrize("after", [0, 2, 4])
def test_an_interrupted_construction_resumes(manager, data, expected, tmp_path, monkeypatch, after):
    interrupt(monkeypatch, Architecture(blocks(), tmp_path, manager=manager), data, after)
    with pytest.raises(errors.StateError, match="interrupted"):
        Architecture.load(tmp_path, manager)
    written = {path: path.stat().st_ino for path in tmp_path.glob("layers-*")}
    (tmp_path / ".layers-000009.safetensors.0123456789ab.partial").write_text("cut short")
    model = Architecture(blocks(), tmp_path, manager=manager)
    check(model, model(*data[:2]).to_numpy(), data, expected)
    assert not list(tmp_path.glob(".*"))
    assert all(path.stat().st_ino == inode for path, inode in written.items())


def test_no_model_is_overwritten_unasked(numpy_manager, data, tmp_path, monkeypatch):
    x, labels, _ = data
    (tmp_path / "notes.txt").write_text("mine")
    first = Architecture(blocks(), tmp_path, manager=numpy_manager)
    interrupt(monkeypatch, first, data, 1)
    before = contents(tmp_path)
    for own, *given in [
        (blocks(), x + 1, labels),
        (blocks(), x, labels[::-1]),
        (blocks()[:3], x, labels),
    ]:
        with pytest.raises(errors.OverwriteError, match="unfinished model with other"):
            Architecture(own, tmp_path, manager=numpy_manager)(*given)
    assert contents(tmp_path) == before

    first(x, labels)
    before = contents(tmp_path)
    with pytest.raises(errors.OverwriteError, match="finished model"):
        Architecture(blocks(), tmp_path, manager=numpy_manager)(x, labels)
    with pytest.raises(errors.DataError):
        Architecture(blocks(), tmp_path, manager=numpy_manager, overwrite=True)(x * np.nan, labels)
    assert contents(tmp_path) == before

    Architecture([Fourier2D(1)], tmp_path, manager=numpy_manager, overwrite=True)(x, labels)
    assert set(contents(tmp_path)) == {
        "layers-000000.safetensors",
        "model.safetensors",
        "notes.txt",
    }
    with pytest.raises(errors.FormatError, match="another model"):
        first(x)


def test_carrying_keeps_no_weights(manager, data, expected):
    model = Architecture(blocks(), manager=manager)
    train, test = model.carry(*data)
    assert_allclose(train.to_numpy(), expected[0], atol=1e-10)
    assert_allclose(test.to_numpy(), expected[1], atol=1e-10)
    assert not model.is_constructed
    assert len(model.loss_dict["loss_total"]) == 5


def test_streaming_gives_the_same_features(manager, data, expected, tmp_path):
    np.save(tmp_path / "x.npy", data[0])
    model = Architecture(blocks(), manager=manager)
    x = np.load(tmp_path / "x.npy", mmap_mode="r")
    check(model, model.stream(x, data[1], out=tmp_path / "train.npy"), data, expected)
    assert_allclose(model.stream(data[2], out=tmp_path / "test.npy"), expected[1], atol=1e-10)
    with pytest.raises(errors.OverwriteError):
        model.stream(x, out=tmp_path / "x.npy")
    assert set(contents(tmp_path)) == {"x.npy", "train.npy", "test.npy"}


@pytest.mark.skipif(os.name != "posix", reason="elsewhere an open file has a name")
def test_a_stream_in_blocks_has_no_file_for_a_kill_to_leave(
    manager, data, expected, tmp_path, monkeypatch
):
    def build_layer(*arguments, real=passes.build_layer):
        assert not contents(tmp_path)
        return real(*arguments)

    monkeypatch.setattr(passes, "build_layer", build_layer)
    monkeypatch.setattr(budget, "block_rows", lambda *_: 5)
    model = Architecture(blocks(), manager=manager)
    check(model, model.stream(*data[:2], out=tmp_path / "z.npy"), data, expected)


def peak_bytes(run):
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_streaming_stays_within_a_limit_below_the_data(numpy_manager, classes, tmp_path):
    x, labels, _ = classes((12_000, 8000), (100,))
    model = Architecture([Vector(1)], manager=numpy_manager, memory_limit=x.nbytes // 2)
    with pytest.raises(errors.OutOfMemoryError, match=r"16\.0 MB of features.* stream\(\)"):
        model(x, labels)
    assert peak_bytes(lambda: model.stream(x, labels, out=tmp_path / "z.npy")) < x.nbytes // 2
    whole = Architecture([Vector(1)], manager=numpy_manager)(x, labels)
    assert_allclose(np.load(tmp_path / "z.npy"), whole.to_numpy(), atol=1e-10)


def test_depth_costs_no_memory_with_a_model_dir(numpy_manager, classes, tmp_path):
    x, labels, _ = classes((100, 100), (150,))

    def peak(layers):
        model = Architecture([Vector(layers)], tmp_path / str(layers), manager=numpy_manager)
        return peak_bytes(lambda: (model(x, labels), model(x)))

    assert peak(2) * 1.2 > peak(12)


def test_few_rows_store_no_square_matrix(numpy_manager, classes):
    model = Architecture([Vector(2)], manager=numpy_manager)
    model(*classes((6, 4), (20_000,))[:2])
    assert sum(array.size for array in model.state()[1].values()) == 2 * 2 * 10 * 20_000


def test_a_job_that_cannot_fit_is_refused_with_its_size(numpy_manager, classes, tmp_path):
    x, labels, _ = classes((100, 100), (100,))
    with pytest.raises(errors.OutOfMemoryError, match=r"240,000\.0 GB of weights.*model_dir"):
        Architecture([Vector(10**9)], manager=numpy_manager)(x, labels)
    with pytest.raises(errors.FileError, match=r"needs 240,000\.0 GB in .*carry"):
        Architecture([Vector(10**9)], tmp_path, manager=numpy_manager)(x, labels)


def test_saving_a_model_dir_holds_one_layer_at_a_time(numpy_manager, classes, tmp_path):
    x, labels, _ = classes((100, 100), (150,))
    model = Architecture([Vector(12)], tmp_path / "layers", manager=numpy_manager)
    features = model(x, labels).to_numpy()
    assert peak_bytes(lambda: model.save(tmp_path / "model")) < 3 * 150 * 150 * 8
    loaded = Architecture.load(tmp_path / "model", numpy_manager)
    assert_allclose(loaded(x).to_numpy(), features, atol=1e-12)


def test_a_missing_layer_stops_a_save_and_leaves_the_old_file(numpy_manager, data, tmp_path):
    model = Architecture(blocks(), tmp_path / "layers", manager=numpy_manager)
    model(*data[:2])
    (tmp_path / "layers" / "layers-000002.safetensors").unlink()
    (tmp_path / "model").write_text("old")
    with pytest.raises(errors.MissingFileError, match="layers-000002"):
        model.save(tmp_path / "model")
    assert (tmp_path / "model").read_text() == "old"


def test_a_model_dir_is_read_into_the_samples_manager(manager, data, expected, tmp_path):
    model = Architecture(blocks(), tmp_path, manager=manager)
    model(*data[:2])
    manager.cap()
    with manager.new_sub_manager() as batch:
        assert_allclose(model(batch.create(data[2])).to_numpy(), expected[1], atol=1e-10)


def test_a_model_dir_under_the_home_folder_loads(numpy_manager, data, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Architecture(blocks(), "~/layers", manager=numpy_manager)(*data[:2])
    assert Architecture.load("~/layers", numpy_manager).depth == 5


def test_many_samples_leave_no_working_space_behind(numpy_manager, classes):
    x, labels, new = classes((10,) * 10, (8,), new=40_000)
    model = Architecture([Vector(3)], manager=numpy_manager)
    model(x, labels)
    tracemalloc.start()
    try:
        model(new)
        assert tracemalloc.get_traced_memory()[0] < new.nbytes
    finally:
        tracemalloc.stop()


def test_many_classes_do_not_multiply_the_memory(numpy_manager, classes, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_BYTES", 1 << 20)
    x, labels, new = classes((30,) * 40, (40,), new=3000)
    model = Architecture([Vector(1, lmbda=0.01)], manager=numpy_manager)
    model(x, labels)
    assert peak_bytes(lambda: model(new)) < 10 * new.nbytes


def test_tiny_layers_count_as_dense_and_reach_the_disk_a_few_at_a_time(
    numpy_manager, classes, tmp_path
):
    x, labels, _ = classes((2,) * 7, (64,))
    with pytest.raises(errors.OutOfMemoryError, match=r"26\.2 MB of weights"):
        Architecture([Vector(100)], manager=numpy_manager, memory_limit=10**7)(x, labels)
    Architecture([Vector(100)], tmp_path, manager=numpy_manager)(x, labels)
    assert max(path.stat().st_size for path in tmp_path.iterdir()) < 5e6
