"""Fashion-MNIST in one single-threaded process against two. Name the work: ranks.py redunet mlp"""

import argparse
import os
import socket
import subprocess
import sys
import time
from functools import partial

from redunet_data import images
from timing import duration, print_table

from djlpy import NDManager, nn, training
from djlpy.data import ArrayDataset
from djlpy.distributed import world
from djlpy.redunet import Architecture, Vector


def redunet(group, manager, x, labels):
    model = Architecture([Vector(5)], group=group, progress=False)
    return partial(model, manager.create(x), labels)


def mlp(batch, group, manager, x, labels):
    net = nn.Sequential(nn.Linear(256), nn.ReLU(), nn.Linear(10))
    loss, sgd = training.SoftmaxCrossEntropyLoss(), training.Sgd(0.1)
    trainer = training.Trainer(net, loss, sgd, manager=manager, group=group)
    data = ArrayDataset(x / 255, labels, batch // group.size, shuffle=True)
    trainer.fit(data, progress=False)
    return partial(trainer.fit, data, progress=False)


def torch_mlp(batch, group, manager, x, labels):
    import torch

    net = torch.nn.Sequential(torch.nn.Linear(784, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10))
    net = torch.nn.parallel.DistributedDataParallel(net) if group.size > 1 else net
    sgd, x, labels = torch.optim.SGD(net.parameters(), 0.1), *map(torch.tensor, (x / 255, labels))

    def epoch():
        for rows in torch.randperm(len(x)).split(batch // group.size):
            sgd.zero_grad()
            torch.nn.functional.cross_entropy(net(x[rows]), labels[rows]).backward()
            sgd.step()

    epoch()
    return epoch


WORK = {
    "redunet": {"Five vector ReduNet layers": redunet},
    "mlp": {
        f"An epoch of an MLP, batch {batch:,}{by}": partial(work, batch)
        for batch in (256, 4096)
        for by, work in [("", mlp), (", Torch's DistributedDataParallel", torch_mlp)]
    },
}


def run_rank(jobs):
    """Do each job on this rank's rows. The first rank prints the seconds."""
    group = world()
    rows = [array[group.rank :: group.size] for array in images(60_000, synthetic=False)]
    for prepare in jobs.values():
        with NDManager.new_base_manager() as manager:
            run = prepare(group, manager, *rows)
            group.all_gather("ready")
            start = time.perf_counter()
            run()
            if group.rank == 0:
                print(time.perf_counter() - start)


def launch(ranks):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    settings = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    settings["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
    output = subprocess.check_output([*command, *sys.argv, "--worker"], env=os.environ | settings)
    return list(map(float, output.split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(WORK)}")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.work) - set(WORK):
        parser.error(f"unknown work {', '.join(unknown)}; choose from {', '.join(WORK)}")
    jobs = {title: job for name in args.work or WORK for title, job in WORK[name].items()}
    if args.worker:
        return run_rank(jobs)
    print_table(
        ["Work", "One rank", "Two ranks", "Speed-up"],
        [
            (title, duration(one), duration(two), f"{one / two:.2f}×")
            for title, one, two in zip(jobs, launch(1), launch(2), strict=True)
        ],
    )


if __name__ == "__main__":
    main()
