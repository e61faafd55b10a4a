"""Run the conformance suite and the benchmarks on a GPU, from a built wheel, in eight minutes.

    python benchmarks/gpu.py dist/djlpy-*.whl
    python benchmarks/gpu.py dist/djlpy-*.whl --rehearse

It needs pip, pytest, Hypothesis, djlpy's dependencies, Torch and CuPy; no network or data set.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from timing import duration, print_table

HERE = Path(__file__).resolve().parent
SECONDS = 450
CONFORMANCE_SHARE = 0.6
MOST_WORKERS = 16
OPS = "^(add|mul|exp|relu|where|sum.*|max|softmax|sort|take|matmul mn by nk|fft2|solve|inverse.*)$"


class Job(NamedTuple):
    name: str
    arguments: list[str]
    shard: str = ""
    graphs: bool = True


class Outcome(NamedTuple):
    name: str
    verdict: str
    seconds: float


def pytest_collection_modifyitems(items):
    """As a pytest plugin, keep one worker's share. Neighbouring tests share compiled kernels."""
    number, count = map(int, os.environ["DJLPY_SHARD"].split("/"))
    items[:] = [item for place, item in enumerate(items) if place // 8 % count == number]


def run(job, site, deadline):
    """Run a job on the installed wheel, print what it says, and stop it at the deadline."""
    paths = [site, str(HERE), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONUNBUFFERED": "1"}
    environment["DJLPY_CUDA_GRAPHS"] = os.getenv("DJLPY_CUDA_GRAPHS", "1") if job.graphs else "0"
    if job.shard:
        environment |= {"DJLPY_SHARD": job.shard, "OMP_NUM_THREADS": "1"}
    start = time.monotonic()
    try:
        done = subprocess.run(
            [sys.executable, *job.arguments],
            cwd=site,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=max(deadline - start, 0),
            check=False,
        )
        output, verdict = done.stdout, "FAILED" if done.returncode else "ok"
    except subprocess.TimeoutExpired as expired:
        output, verdict = expired.stdout or b"", "OUT OF TIME"
    print(f"## {job.name}\n\n{output.decode(errors='replace')}", flush=True)
    return Outcome(job.name, verdict, time.monotonic() - start)


def conformance_jobs(backends, device, workers):
    """The suite in shards, most of them for CuPy, which spends its time compiling."""
    for backend in backends:
        options = ["--backend", backend, "--device", device, "-q", "--tb=short"]
        suite = ["-m", "djlpy.testing", "-p", "gpu", *options]
        shards = max(workers * (5 if backend == "cupy" else 2) // 8, 1)
        for number in range(shards):
            name, shard = f"on {backend}, {number + 1} of {shards}", f"{number}/{shards}"
            yield Job(f"Conformance {name}", suite, shard)
            yield Job(f"Replays without graphs {name}", [*suite, "-k", "replay"], shard, False)
        own = ["-m", "pytest", str(HERE.parent / "tests/backends/test_on_gpu.py"), *options]
        yield Job(f"Training, threads and memory on {backend}", [*own, "-p", "no:cacheprovider"])


def benchmark_jobs(backends, device, rehearse):
    options = [*(f"--backend={b}" for b in backends), "--device", device, *["--quick"] * rehearse]
    for script, arguments in {
        "training.py": ["--synthetic", "--no-jax"],
        "redunet.py": ["--synthetic"],
        "wide.py": ["ops", "-k", OPS, "--case", "small", "--case", "large"],
    }.items():
        yield Job(script, [str(HERE / script), *arguments, *options])


def run_all(backends, device, site, rehearse, start):
    workers = min(os.cpu_count() or 1, MOST_WORKERS)
    checks = list(conformance_jobs(backends, device, workers))
    with ThreadPoolExecutor(2 * workers) as pool:
        deadline = start + SECONDS * CONFORMANCE_SHARE
        outcomes = list(pool.map(lambda job: run(job, site, deadline), checks))
    # Timings run alone. Each may take twice an even share of the time that is left.
    timings = list(benchmark_jobs(backends, device, rehearse))
    for done, job in enumerate(timings):
        now = time.monotonic()
        share = (start + SECONDS - now) * min(2 / (len(timings) - done), 1)
        outcomes.append(run(job, site, now + share))
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--backend", action="append", help="by default torch and cupy")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, with tiny sizes")
    options, start = parser.parse_args(), time.monotonic()
    device = "cpu" if options.rehearse else options.device
    backends = options.backend or ["torch", "numpy" if options.rehearse else "cupy"]
    with tempfile.TemporaryDirectory() as site:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index"]
        if subprocess.run([*pip, "--target", site, options.wheel], check=False).returncode:
            sys.exit(f"pip could not install {options.wheel}")
        for backend in backends:
            opens = f"import djlpy; djlpy.NDManager.new_base_manager({backend!r}, {device!r})"
            job = Job(f"Opening {backend} on {device}", ["-c", f"{opens}; print(djlpy.__file__)"])
            if run(job, site, time.monotonic() + 60).verdict != "ok":
                sys.exit(f"{backend} cannot run on {device}; choose with --backend, or --rehearse")
        outcomes = run_all(backends, device, site, options.rehearse, start)
    print_table(
        ["Job", "Result", "Time"], ([o.name, o.verdict, duration(o.seconds)] for o in outcomes)
    )
    sys.exit(any(outcome.verdict != "ok" for outcome in outcomes))


if __name__ == "__main__":
    main()
