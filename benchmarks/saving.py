"""Saving and loading lists, networks, checkpoints and estimators, beside what users would pick.

Every save of a file includes a flush to disk, the peer's too.
"""

import io
import os
import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.numpy
from table_cases import Table

from djlpy import NDList, NDManager, nn, training
from djlpy.data import ArrayDataset
from djlpy.redunet import Architecture, Vector
from djlpy.sklearn import ReduNetClassifier

TARGET = 1.25
# How many square matrices, and their side.
SIZES = {"small": (4, 16), "many": (2000, 16), "large": (5, 1000), "tenfold": (50, 1000)}


def matrices(count, side):
    rng = np.random.default_rng(0)
    return {f"w{at}": rng.random((side, side), np.float32) for at in range(count)}


def savez(arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def in_memory(peer, encode, decode):
    def runs(arrays, path):
        return partial(encode, arrays), partial(decode, encode(arrays))

    return peer, runs


def save_durably(arrays, path):
    safetensors.numpy.save_file(arrays, path)
    with open(path, "rb") as file:
        os.fsync(file.fileno())


def in_a_file(arrays, path):
    return partial(save_durably, arrays, path), partial(safetensors.numpy.load_file, path)


NPZ = in_memory("NumPy", savez, lambda data: dict(np.load(io.BytesIO(data))))
BYTES = in_memory("safetensors", safetensors.numpy.save, safetensors.numpy.load)
PICKLE = in_memory("pickle of its arrays", pickle.dumps, pickle.loads)
FILE = "safetensors", in_a_file


# Each of these makes something, and returns how to save it, how to load it, and its arrays.
def encoded(format, manager, size, path):
    arrays = matrices(*size)
    encode = partial(NDList(map(manager.create, arrays.values())).encode, format)
    return encode, partial(NDList.decode, encode(), manager), arrays


def array_list(manager, size, path):
    arrays = matrices(*size)
    save = NDList(map(manager.create, arrays.values())).save
    return partial(save, path), partial(NDList.load, path, manager), arrays


def layers(manager, count, side):
    net = nn.Sequential(*(nn.Linear(side) for _ in range(count)))
    return net.initialize(manager, manager.ones((1, side)))


def network(manager, size, path):
    net = layers(manager, *size)
    return partial(net.save, path), partial(net.load, path, manager), net.state()


def checkpoint(manager, size, path):
    count, side = size
    net, x = layers(manager, min(count // 3, 100), side), np.zeros((1, side), np.float32)
    trainer = training.Trainer(net, training.L2Loss(), training.Adam(), manager=manager)
    trainer.fit(ArrayDataset(x, x, batch_size=1), epochs=1)
    trainer.save(path)
    arrays = safetensors.numpy.load_file(path)
    return partial(trainer.save, path), partial(trainer.load, path), arrays


def redunet(manager, size, path):
    count, side = size
    x = manager.random_normal((2 * side + 2, side))
    model = Architecture([Vector(count // 3)], manager=manager, progress=False)
    model(x, np.arange(len(x)) % 2)
    return partial(model.save, path), partial(Architecture.load, path, manager), model.state()[1]


def estimator(manager, size, path):
    rows = max(size[1], 60)
    model = ReduNetClassifier(backend=manager.backend, device=str(manager.device))
    model.fit(*Table(rows).arrays(quick=False))
    dump = partial(pickle.dumps, model)
    return dump, partial(pickle.loads, dump()), model.state()[1]


THINGS = {
    "list as ndlist bytes": (partial(encoded, "ndlist"), BYTES, SIZES),
    "list as safetensors bytes": (partial(encoded, "safetensors"), BYTES, SIZES),
    "list as npz bytes": (partial(encoded, "npz"), NPZ, SIZES),
    "list": (array_list, FILE, SIZES),
    "network": (network, FILE, SIZES),
    "checkpoint": (checkpoint, FILE, SIZES),
    "ReduNet": (redunet, FILE, ["small", "many", "large"]),
    "pickled estimator": (estimator, PICKLE, ["small", "large"]),
}


def save_and_load(plan, thing, case, folder):
    make, (peer, peer_runs), _ = THINGS[thing]
    size, ours = SIZES["small" if plan.quick else case], ({}, {})
    for backend in plan.chosen_backends():
        manager = NDManager.new_base_manager(backend, plan.device)
        path = folder / f"{backend}.safetensors"
        ours[0][backend], ours[1][backend], arrays = make(manager, size, path)
    theirs = peer_runs(arrays, folder / "peer")
    for verb, runs, peer_run in zip(("save", "load"), ours, theirs, strict=True):
        yield from plan.compare(
            runs, peer_run, rounds=3, name=f"{verb} {thing}", case=case, peer=peer, target=TARGET,
            grown_from="large" * (case == "tenfold"),
        )  # fmt: skip


def saving(plan):
    for thing, (_, _, cases) in THINGS.items():
        for case in cases:
            if any(plan.wants(f"{verb} {thing}", case) for verb in ("save", "load")):
                with tempfile.TemporaryDirectory() as folder:
                    yield from save_and_load(plan, thing, case, Path(folder))
