"""What each of two processes runs: `ranks.py FOLDER crash` or `ranks.py FOLDER work`."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np

from djlpy import DjlpyError, NDManager, nn, training
from djlpy.data import ArrayDataset
from djlpy.distributed import world

rng = np.random.default_rng(0)
LABELS = np.sort(rng.integers(0, 3, 30))
X = rng.standard_normal((30, 4)) + np.eye(3, 4)[LABELS]
# Rank 0 has 3 batches and lacks a class; rank 1 has 4 batches of another size.
SHARDS = {
    "uneven": [(np.arange(11), 4), (np.arange(11, 30), 5)],
    "empty": [(np.arange(0), 4), (np.arange(30), 8)],
}
OPTIMIZERS = {
    "uneven": lambda: training.Adam(training.CosineTracker(0.1, 12), clip_norm=0.5),
    "empty": lambda: training.Sgd(0.1, 0.9),
}


def new_trainer(case, backend="numpy", group=None, layers=(), seed=0):
    manager = NDManager.new_base_manager(backend, "cpu")
    manager.seed(seed)
    net = nn.Sequential(nn.Linear(5), nn.Tanh(), *layers, nn.Linear(3))
    loss, metrics = training.SoftmaxCrossEntropyLoss(), [training.Accuracy()]
    optimizer = OPTIMIZERS[case]()
    return training.Trainer(net, loss, optimizer, metrics=metrics, manager=manager, group=group)


def outcome(trainer):
    state = {name: array.tolist() for name, array in trainer.block.state().items()}
    return {**trainer.history, **state}


def shard(case, group, x=X, labels=LABELS, shuffle=False):
    rows, batch_size = SHARDS[case][group.rank]
    return ArrayDataset(x[rows], labels[rows], batch_size, shuffle)


def trained(case, backend, group):
    # The first rank that has rows draws the parameters, so the other's seed must not matter.
    seed = group.rank if case == "uneven" else 1 - group.rank
    trainer, rows = new_trainer(case, backend, group, seed=seed), shard(case, group)
    trainer.fit(rows, 3, validation=rows)
    return outcome(trainer)


def stateful(group, **options):
    trainer = new_trainer("uneven", "numpy", group, [nn.BatchNorm(), nn.Dropout()], group.rank)
    trainer.fit(shard("uneven", group, shuffle=True), 4, **options)
    return outcome(trainer)


def error_of(run):
    start = time.monotonic()
    try:
        run()
    except DjlpyError as error:
        return f"{type(error).__name__}: {error}", time.monotonic() - start


def exchanges(group):
    manager = NDManager.new_base_manager(["numpy", "torch"][group.rank], "cpu")
    own = manager.create([[1, 2], [3, 4]]).mT * (group.rank + 1)
    arrays = [own.to_type(dtype) for dtype in ("int16", "float32", "complex128")]
    sums = group.all_reduce([*arrays, own.sum(), own[:0]])
    return {
        "sums": [[str(array.dtype), array.real().tolist()] for array in sums],
        "untouched": arrays[1].tolist(),
        "broadcast": group.broadcast([own], root=1)[0].tolist(),
        "gathered": group.all_gather({"é": np.arange(group.rank * 3)}),
        "out of step": error_of(lambda: group.all_reduce([manager.ones(group.rank + 1)])),
    }


def faults(group):
    def fit(x=X, labels=LABELS):
        new_trainer("uneven", group=group).fit(shard("uneven", group, x, labels), 2)

    late = np.arange(30) == 20
    found = {
        "label": error_of(lambda: fit(labels=np.where(late, 7, LABELS))),
        "nan": error_of(lambda: fit(x=np.where(late[:, None], np.nan, X))),
        "width": error_of(lambda: fit(x=X[:, group.rank :])),
    }
    with group.agreement():
        impatient = world(timeout=2)
    with group.agreement():
        # Rank 1 goes straight to the end of the block, and never answers.
        found["silence"] = None if group.rank else error_of(lambda: impatient.all_gather(0))
    return found


def after_a_nan(group):
    """Rank 0 has run out of batches long before rank 1 meets the NaN."""
    x, labels = (np.concatenate([a] * (1 + 9 * group.rank)) for a in (X, LABELS))
    x[290:] = np.nan
    trainer = new_trainer("empty", group=group)
    error_of(lambda: trainer.fit(ArrayDataset(x, labels, 1)))
    slots = {name: array.tolist() for name, array in trainer.optimizer.arrays().items()}
    return trainer.optimizer.updates, outcome(trainer) | slots


class Crash(training.Listener):
    def on_batches(self, trainer, done, loss):
        if trainer.group.rank == 1 and trainer.history.epochs == 2:
            os._exit(9)


class StopOnOneRank(training.Listener):
    def on_epoch(self, trainer):
        if trainer.group.rank == 1:
            trainer.stop()


def main(folder, job):
    group = world(timeout=60)
    # As on machines with no disk in common.
    checkpoint = folder / f"disk{group.rank}" / "run.safetensors"
    checkpoint.parent.mkdir(exist_ok=True)
    if job == "crash":
        found = error_of(lambda: stateful(group, checkpoint=checkpoint, listeners=[Crash()]))
    else:
        found = {f"{c} {b}": trained(c, b, group) for c in SHARDS for b in ("numpy", "torch")}
        found |= {**exchanges(group), **faults(group)}
        found["after a nan"] = after_a_nan(group)
        found["whole"] = stateful(group)
        found["resumed"] = stateful(group, checkpoint=checkpoint, resume=True)
        found["stopped"] = stateful(group, listeners=[StopOnOneRank()])
    (folder / f"{job}{group.rank}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
