"""Every op's samples and their gradients beside the raw library, as families of wide.py.

Large cases run beside the backend's own library: the sample's NumPy reference (on CuPy arrays for
CuPy), or the Torch call that gives the same answer. Small cases and gradients run beside Torch
eager, since NumPy has no gradients and nothing to dispatch.
"""

import functools
import itertools
import os
import subprocess
import sys
import tempfile
import warnings

import numpy as np
import torch
from op_cases import CASES, inputs_for, reason, spaced
from rows import NO_BACKEND, Row
from torch_spellings import spelling

from djlpy import GradientCollector, NDManager
from djlpy.testing import all_samples, as_list

VIEW = 30e-6
"""A large op that is faster than this moves no elements, so its time is that of a small one."""
NO_PEER = {"dropout"}
"""Samples whose reference does not do the work."""
TOO_SLOW = {("dot, three axes", "tenfold")}
"""`numpy.dot` would take minutes: it has no BLAS for three axes."""


def torch_spelling(sample):
    """The Torch call that gives the sample's answer, if one is known."""
    inputs = inputs_for(sample, CASES["small"])
    expected = as_list(sample.reference(*inputs))
    call = spelling(sample)
    try:
        pairs = zip(as_list(call(*map(torch.from_numpy, inputs))), expected, strict=True)
        same = all(np.allclose(a.numpy(force=True), b, 1e-3, 1e-3, True) for a, b in pairs)
    except (AttributeError, TypeError, ValueError, RuntimeError, IndexError):
        return None
    return call if same else None


def placed(convert, inputs, case):
    """The inputs as a library's arrays, in the case's layout."""
    return [convert(spaced(x))[..., ::2] if case.strided else convert(x) for x in inputs]


def peer_of(sample, manager, case, gradients):
    """The peer's name, its call, and how to give it an array."""
    if manager.backend == "torch" or gradients or case.sizes is None:
        device = f"cuda:{manager.device.number}" if manager.device.is_gpu else "cpu"
        return "torch", torch_spelling(sample), lambda x: torch.tensor(x, device=device)
    if manager.backend == "cupy":
        return "cupy", sample.reference, lambda x: manager.create(x)._raw
    return "numpy", sample.reference, np.array


def weighted(results, weights, real):
    """A number to differentiate, which no library can shortcut as it can a plain sum."""
    terms = [
        real(y * w).sum() for y, w in zip(as_list(results), weights, strict=True) if w is not None
    ]
    return sum(terms[1:], terms[0])


def gradient_runs(sample, call, arrays, tensors, manager, convert):
    """The forward and backward pass in djlpy and in Torch."""
    rng = np.random.default_rng(0)
    weights = [
        np.asarray(rng.random(y.shape), y.dtype) if y.dtype.kind in "fc" else None
        for y in as_list(sample.call(*arrays))
    ]
    ours, theirs = (
        [w if w is None else make(w) for w in weights] for make in (manager.create, convert)
    )
    leaves = [x.set_requires_gradient() for x in arrays if x.dtype.kind in "fc"]
    sources = [x.requires_grad_() for x in tensors if x.is_floating_point() or x.is_complex()]

    def in_djlpy():
        with GradientCollector() as collector:
            target = weighted(sample.call(*arrays), ours, lambda y: y.real())
            return collector.gradients(target, leaves)

    def in_torch():
        target = weighted(call(*tensors), theirs, torch.real)
        return torch.autograd.grad(target, sources, allow_unused=True)

    return in_djlpy, in_torch


def waiting(run, manager):
    """`run`, followed on a GPU by a wait for the whole device."""
    return (lambda: (run(), manager.synchronize())) if manager.device.is_gpu else run


def measure(plan, sample, manager, case, inputs, gradients):
    """The seconds of djlpy and of the peer, if there is one, and the peer's name."""
    peer, call, convert = peer_of(sample, manager, case, gradients)
    arrays, raws = placed(manager.create, inputs, case), placed(convert, inputs, case)
    runs = [functools.partial(sample.call, *arrays), lambda: call(*raws)]
    if gradients:
        runs = gradient_runs(sample, call, arrays, raws, manager, convert)
    try:
        runs[1]()
    except Exception:
        return 0.0, None, ""
    runs[0]()
    runs = [waiting(run, manager) for run in runs]
    return *plan.time(*runs, rounds=case.rounds, least=0.002 if case.sizes else 0.0005), peer


def sweep(plan, cases, gradients):
    samples = [s for s in all_samples() if s.name not in NO_PEER and s.differentiable >= gradients]
    managers = [NDManager.new_base_manager(name, plan.device) for name in plan.chosen_backends()]
    # One backend at a time: an idle library's threads spin for a while, and would slow the other.
    for manager, name, sample in itertools.product(managers, cases, samples):
        case, small = CASES[name], name == "small"
        if not plan.wants(sample.name, name) or (sample.name, name) in TOO_SLOW:
            continue
        if not (inputs := inputs_for(sample, case, 256 if plan.quick else 1)):
            continue
        ours, theirs, peer = measure(plan, sample, manager, case, inputs, gradients)
        if theirs and ours < VIEW and not (small or plan.quick):
            continue
        row = Row(sample.name, manager.backend, name, ours, theirs, peer, 2.0 if small else 1.25)
        grown_from = "medium" if theirs and name == "large" else ""
        yield row._replace(reason=reason(row.name, row.backend, gradients), grown_from=grown_from)


def ops(plan):
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield from sweep(plan, CASES, gradients=False)


def gradients(plan):
    """The forward and backward pass. The awkward cases run only when they are asked for."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        usual = ["small", "medium", "large"]
        yield from sweep(plan, CASES if plan.cases else usual, gradients=True)


def overhead(plan):
    """The cost of a tiny op, and of starting up."""
    values = np.arange(16, dtype="float32")
    for backend in plan.chosen_backends() if plan.wants("a + b", "small") else ():
        ours = NDManager.new_base_manager(backend, "cpu").create(values)
        runs = [lambda a=a: a + a for a in (ours, torch.tensor(values))]
        yield Row("a + b", backend, "small", *plan.time(*runs, rounds=15), "torch", 1.5)
    if plan.wants("import and a first op", "small"):
        ours, theirs = start_up(plan)
        allowed = round(1 + 0.15 / theirs, 2)
        yield Row("import and a first op", NO_BACKEND, "small", ours, theirs, "numpy", allowed)


def start_up(plan):
    first_op = "import djlpy\ndjlpy.NDManager.new_base_manager('numpy', 'cpu').ones((2,)) + 1"
    with tempfile.TemporaryDirectory() as folder:
        # The first round compiles the bytecode that an installed package comes with.
        settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        start = functools.partial(subprocess.run, env=settings, check=True)
        programs = (first_op, "import numpy")
        return plan.time(*[functools.partial(start, [sys.executable, "-c", p]) for p in programs])
