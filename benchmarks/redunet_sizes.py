"""Vector ReduNet beside the plain reference, on made-up rows: small, of many classes, and long."""

import argparse
import time
from functools import partial

import numpy as np
import torch
from redunet import ours, reference
from redunet_data import near_subspaces
from timing import duration, print_table

from djlpy import NDManager
from djlpy.redunet import Vector

# Rows, columns, classes, layers, and the share of the rows that is moved to the first class.
SIZES = {
    "small": [(100, 10, 2, 1, 0), (200, 50, 2, 20, 0), (1000, 100, 2, 20, 0), (5000, 30, 3, 5, 0)],
    "classes": [(500, 64, 100, 5, 0), (10_000, 64, 100, 2, 0), (5000, 256, 100, 2, 0)],
    "unbalanced": [(10_000, 256, 10, 2, 0.99)],
    "long": [(100_000, 784, 10, 1, 0)],
}


def best(run, rounds):
    time.sleep(0.2)  # The last library's threads spin for a while.
    return np.min([run() for _ in range(rounds)], axis=0)


def row(managers, rounds, count, columns, classes, layers, share):
    x, labels = near_subspaces(count, (columns,), classes)
    labels[: int(share * count)] = 0
    work = Vector(layers), x, labels, x
    runs = [partial(reference, torch, torch.as_tensor), *(partial(ours, m) for m in managers)]
    baseline, *own = (best(partial(run, *work), rounds) for run in runs)
    title = f"{count:,} × {columns}, {classes} classes" + f", {share:.0%} in one" * bool(share)
    ratios = [", ".join(f"{ratio:.1f}×" for ratio in baseline / seconds) for seconds in own]
    return title, layers, ", ".join(map(duration, baseline)), *ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SIZES, action="append")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    managers = [NDManager.new_base_manager(name, "cpu") for name in ("numpy", "torch")]
    sizes = [size for name in args.only or SIZES for size in SIZES[name]]
    header = ["Construct, apply", "Layers", "Plain reference, a layer", "NumPy", "Torch"]
    print_table(header, (row(managers, args.rounds, *size) for size in sizes))


if __name__ == "__main__":
    main()
