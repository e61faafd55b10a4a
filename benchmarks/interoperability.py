"""The Array API namespace and the exchange of arrays, beside the backend's own library."""

import importlib
import itertools
import os
import pickle

os.environ["SCIPY_ARRAY_API"] = "1"

import numpy as np
import sklearn
from rows import Row
from sklearn.decomposition import PCA

import djlpy.array_api
from djlpy import NDManager

TARGETS = {"small": 2.0, "large": 1.25}
CALLS = {
    "small": {
        "add, 16": ((16,), lambda xp, x: xp.add(x, x)),
        "sum over an axis, 4×4": ((4, 4), lambda xp, x: xp.sum(x, axis=0)),
        "zeros, 16": ((16,), lambda xp, x: xp.zeros((16,), dtype=x.dtype, device=x.device)),
        "clip, 16": ((16,), lambda xp, x: xp.clip(x, -1.0, 1.0)),
        "shared DLPack export": ((1000, 1000), lambda xp, x: np.from_dlpack(x, copy=False)),
    },
    "large": {
        "vecdot, 1000×1000": ((1000, 1000), lambda xp, x: xp.vecdot(x, x)),
        "isin, 100,000": ((100_000,), lambda xp, x: xp.isin(x, x[::3])),
        "PCA(10).fit, 5000×200": ((5000, 200), lambda xp, x: PCA(10).fit(x)),
        "pickle both ways, 1000×1000": ((1000, 1000), lambda xp, x: pickle.loads(pickle.dumps(x))),
    },
}


def times(plan, backend, shape, call):
    values = np.random.default_rng(0).standard_normal(shape, "float32")
    compat = importlib.import_module(f"array_api_compat.{backend}")
    with NDManager.new_base_manager(backend, "cpu") as manager:
        ours, theirs = manager.create(values), compat.asarray(values)
        return plan.time(lambda: call(djlpy.array_api, ours), lambda: call(compat, theirs))


def interoperability(plan):
    sklearn.set_config(array_api_dispatch=True)
    for backend, case in itertools.product(plan.chosen_backends(), CALLS):
        for name, call in CALLS[case].items():
            if plan.wants(name, case):
                seconds = times(plan, backend, *call)
                yield Row(name, backend, case, *seconds, "array-api-compat", TARGETS[case])
