"""Every kind of save on a full disk: the old file stays, nothing is left, the cause is named.

DJLPY_SMALL_DISK names a folder on a file system of a few MB, which is really filled. Without it, a
limit on the size of files stands in.
"""

import errno
import os
import shutil
import tempfile
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from djlpy import NDList, NDManager, errors, nn, training
from djlpy.cli.commands import main
from djlpy.data import ArrayDataset
from djlpy.redunet import Architecture, Vector, architecture, store

resource = pytest.importorskip("resource")

SMALL_DISK = os.environ.get("DJLPY_SMALL_DISK")
CAUSE = os.strerror(errno.ENOSPC if SMALL_DISK else errno.EFBIG)
LABELS = np.arange(120) % 2
X = np.random.default_rng(0).standard_normal((120, 70)) + LABELS[:, None]


@pytest.fixture
def folder(tmp_path):
    if SMALL_DISK:
        assert shutil.disk_usage(SMALL_DISK).total <= 64 << 20, "too large a disk to fill"
    with tempfile.TemporaryDirectory(dir=SMALL_DISK or tmp_path) as name:
        yield Path(name)


@pytest.fixture
def manager():
    with NDManager.new_base_manager("numpy", "cpu") as base:
        yield base


@contextmanager
def room_for(size):
    if SMALL_DISK:
        with tempfile.TemporaryFile(dir=SMALL_DISK, buffering=0) as ballast:
            with suppress(OSError):
                while True:
                    ballast.write(bytes(1 << 16))
            ballast.truncate(ballast.tell() - size // 4096 * 4096)
            yield
    else:
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def check_refusals(path, refusal):
    """`refusal` saves to `path`, which has been saved once, and gives the message."""
    before, size = contents(path.parent), path.stat().st_size
    for room in (0, size // 2, max(size - 4096, 0)):
        with room_for(room):
            message = refusal()
        assert CAUSE in message or "free" in message
        assert str(path.parent) in message
        assert contents(path.parent) == before


def a_list(manager, _):
    return NDList([manager.create(X), manager.create(LABELS)]).save


def a_trainer(manager):
    net = nn.Sequential(nn.Linear(64), nn.ReLU(), nn.Linear(2))
    net.initialize(manager, (1, 70))
    loss = training.SoftmaxCrossEntropyLoss()
    return net, training.Trainer(net, loss, training.Adam(), manager=manager)


def a_checkpoint(manager, _):
    data, epochs = ArrayDataset(X.astype("float32"), LABELS), count(1)
    return lambda path: a_trainer(manager)[1].fit(data, next(epochs), checkpoint=path, resume=True)


def a_redunet(manager, model_dir=None):
    model = Architecture([Vector(3)], model_dir, manager=manager, overwrite=True)
    model(X, LABELS)
    return model


SAVES = {
    "list.safetensors": a_list,
    "list.npz": a_list,
    "list.ndlist": a_list,
    "block": lambda manager, _: a_trainer(manager)[0].save,
    "trainer": lambda manager, _: a_trainer(manager)[1].save,
    "checkpoint": a_checkpoint,
    "redunet": lambda manager, _: a_redunet(manager).save,
    "redunet from a model_dir": lambda manager, elsewhere: a_redunet(manager, elsewhere).save,
    "features.npy": lambda manager, _: lambda path: a_redunet(manager).stream(X, out=path),
}


@pytest.mark.parametrize("name", SAVES)
def test_a_save(manager, folder, tmp_path, name):
    save = partial(SAVES[name](manager, tmp_path / "elsewhere"), folder / name)

    def refusal():
        with pytest.raises(errors.FileError) as raised:
            save()
        return str(raised.value)

    save()
    check_refusals(folder / name, refusal)


@pytest.mark.parametrize("output", ["model", "estimator", "report", "predict", "transform"])
def test_the_commands_outputs(folder, tmp_path, output):
    table, model, path = tmp_path / "table.csv", tmp_path / "model", folder / output
    np.savetxt(table, np.c_[X[:, :4], LABELS], "%g", ",", header="a,b,c,d,y", comments="")
    fit = ["fit", table, "--label=y", "--model=softmax", "--out"]
    arguments = {
        "model": fit,
        "estimator": ["fit", table, "--label=y", "--model=redunet", "--layers=0", "--out"],
        "report": [*fit, os.devnull, "--report"],
    }

    def run(*words):
        return CliRunner().invoke(main, [*map(str, words), "--force"])

    def refusal():
        result = run(*words, path)
        assert result.exit_code == 1
        return result.stderr

    words = arguments.get(output, [output, model, table, "--out"])
    assert run(*fit, model).exit_code == run(*words, path).exit_code == 0
    check_refusals(path, refusal)


def test_a_stream_whose_disk_fills_after_the_check(manager, folder, monkeypatch):
    monkeypatch.setattr(architecture, "check_disk", lambda *_: None)
    with room_for(X.nbytes // 2), pytest.raises(errors.FileError, match=CAUSE):
        a_redunet(manager).stream(X, out=folder / "features.npy")
    assert not contents(folder)


def test_a_construction_whose_disk_fills_resumes(manager, folder, monkeypatch):
    def keep(self, entry, run, real=store.FolderStore._keep):
        with room_for(8192 if len(self.entries) == 2 else 1 << 20):
            real(self, entry, run)

    model = Architecture([Vector(3)], folder, manager=manager)
    with monkeypatch.context() as patch:
        patch.setattr(store.FolderStore, "_keep", keep)
        with pytest.raises(errors.FileError, match=f"layers-000002.*{CAUSE}"):
            model(X, LABELS)
    assert len(contents(folder)) == 3
    np.testing.assert_allclose(model(X, LABELS).to_numpy(), a_redunet(manager)(X).to_numpy())
