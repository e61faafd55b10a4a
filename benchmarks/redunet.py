"""ReduNet beside the plain reference. Name rows to run only those: python redunet.py iris"""

import argparse
import time
from functools import partial

import numpy as np
import torch
from redunet_data import images, near_subspaces, plain
from timing import duration, print_table

from djlpy import NDManager, list_backends
from djlpy.redunet import Architecture, Fourier1D, Fourier2D, Lift2D, Vector


def vector(args):
    count = 600 if args.quick else 10_000 if args.device == "cpu" else 60_000
    x, labels = images(count, args.synthetic)
    new = images(min(count, 10_000), args.synthetic, "t10k")[0]
    return f"Vector, {count:,} × 784", Vector(10), x, labels, new


def iris(args):
    from sklearn.datasets import load_iris
    from sklearn.model_selection import train_test_split

    x, new, labels, _ = train_test_split(
        *load_iris(return_X_y=True), test_size=0.3, random_state=42
    )
    return "Iris, float64", Vector(4000, eta=0.1), x, labels, new


def translation(args):
    x, labels = images(1000, args.synthetic)
    rows = np.concatenate([np.flatnonzero(labels == j)[:10] for j in range(10)])
    with NDManager.new_base_manager("numpy", "cpu") as manager:
        lift = Lift2D(8 if args.quick else 75, 9)
        lifted = lift(manager.create(x[rows].reshape(-1, 1, 28, 28))).to_numpy()
    # The published run has 25 layers, for which the reference takes minutes on a CPU.
    block = Fourier2D(3 if args.device == "cpu" else 25)
    return f"Fourier2D, {sizes(lifted)}", block, lifted, labels[rows], None


def signals(args):
    x, labels = near_subspaces(100 if args.quick else 1000, (7, 150), 2)
    return f"Fourier1D, {sizes(x)}", Fourier1D(10), x, labels, None


def pictures(args):
    x, labels = near_subspaces(100 if args.quick else 1000, (5, 28, 28), 10)
    return f"Fourier2D, {sizes(x)}", Fourier2D(3), x, labels, None


def wide(args):
    x, labels = near_subspaces(100, (400 if args.quick else 4000,), 2)
    if args.arcene:
        x = np.loadtxt(f"{args.arcene}.data", np.float32)[:, : x.shape[1]].copy()
        labels = (np.loadtxt(f"{args.arcene}.labels") > 0).astype(np.int64)
    return f"{'Arcene' if args.arcene else 'Vector'}, {sizes(x)}", Vector(20), x, labels, None


WORK = {work.__name__: work for work in (vector, iris, translation, signals, pictures, wide)}


def sizes(x):
    return " × ".join(f"{size:,}" for size in x.shape)


def timed(run):
    """The result and the seconds. Every contender ends by reading a number, so a GPU is done."""
    start = time.perf_counter()
    result = run()
    return result, time.perf_counter() - start


def ours(manager, block, x, labels, new):
    model, x = Architecture([block], progress=False), manager.create(x)
    seconds = [timed(lambda: model(x, labels)[0].sum().item())[1]]
    if new is not None:
        new = manager.create(new)
        seconds.append(timed(lambda: model(new)[0].sum().item())[1])
    return np.array(seconds) / block.layers


def reference(xp, convert, block, x, labels, new):
    x, labels = convert(x), convert(labels)
    (_, network, _), elapsed = timed(
        lambda: plain.construct(xp, x, labels, block.layers, block.eta)
    )
    seconds = [elapsed]
    if new is not None:
        new = convert(new)
        seconds.append(timed(lambda: float(plain.apply(xp, new, network)[0].sum()))[1])
    return np.array(seconds) / block.layers


def rows(name, args, managers):
    title, block, *data = WORK[name](args)
    block = type(block)(min(block.layers, 2), block.eta) if args.quick else block
    on_torch = partial(torch.as_tensor, device=args.device.replace("gpu", "cuda"))
    library = (np, np.asarray) if name == "iris" else (torch, on_torch)
    # The reference takes seconds a layer on 4,000 columns, and each of its layers costs the same.
    own = Vector(2) if name == "wide" else block
    # A reference that takes many seconds is timed once.
    is_slow = args.device == "cpu" and name not in ("iris", "signals")
    theirs, found = [], {manager: [] for manager in managers}
    for round_ in range(args.rounds):
        if not (is_slow and round_):
            theirs.append(reference(*library, own, *data))
        for manager in managers:
            found[manager].append(ours(manager, block, *data))
    columns = np.array([np.min(times, axis=0) for times in (theirs, *found.values())])
    stages = {"construct": columns[:, 0]}
    if columns.shape[1] == 2:
        stages["apply"] = columns[:, 1]
    if name == "iris":
        stages = {"construct and apply": columns.sum(1)}
    for stage, (baseline, *times) in stages.items():
        cells = [f"{duration(seconds)} ({baseline / seconds:.1f}×)" for seconds in times]
        yield f"{title}, {block.layers} layers: {stage}", duration(baseline), *cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(WORK)}")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--backend", action="append", help="default: all that have the device")
    parser.add_argument("--synthetic", action="store_true", help="read no data set")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, as a rehearsal")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--arcene", help="the path of Arcene's arcene_train, without its suffix")
    args = parser.parse_args()
    if unknown := set(args.work) - set(WORK):
        parser.error(f"unknown work {', '.join(unknown)}; choose from {', '.join(WORK)}")
    has_device = [b.name for b in list_backends() if any(args.device in str(d) for d in b.devices)]
    managers = [
        NDManager.new_base_manager(name, args.device) for name in args.backend or has_device
    ]
    has_no_data = args.device != "cpu" or args.synthetic
    names = args.work or [name for name in WORK if not (has_no_data and name == "iris")]
    header = ["Time a layer", "Plain reference", *(manager.backend for manager in managers)]
    print_table(header, (row for name in names for row in rows(name, args, managers)))


if __name__ == "__main__":
    main()
