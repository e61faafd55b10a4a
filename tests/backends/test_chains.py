"""The C of fused chains, built by the host's compiler and compared with the ops' own kernels."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

from djlpy import NDManager
from djlpy.backend.chains import EXPRESSIONS, parameters, statements
from djlpy.ops import declared

VALUES = [0, 1, -1, 0.5, -2.5, 3, 60, np.inf, -np.inf, np.nan]


@pytest.mark.skipif(not shutil.which("g++"), reason="there is no C++ compiler")
def test_each_expression_computes_its_op(tmp_path):
    ops = declared()[0]
    source = "#include <math.h>\ntypedef double T;\n"
    source += "".join(f"T __{kind}mul_rn(T a, T b) {{ return a * b; }}\n" for kind in "fd")
    for name in EXPRESSIONS:
        # Negating first and last shows that the steps' numbers line up.
        steps = [("negative", (0,)), (name, (2, 1)[: ops[name].arity]), ("negative", (3,))]
        source += (
            f'extern "C" T of_{name}({parameters(2)}) {{ {statements(steps, 2, "return")} }}\n'
        )
    (tmp_path / "chains.cc").write_text(source)
    subprocess.run(["g++", "-shared", "-fPIC", "chains.cc"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "a.out"))
    a, b = (x.ravel() for x in np.meshgrid(VALUES, VALUES))
    with NDManager.new_base_manager("numpy", "cpu") as manager:
        for name in EXPRESSIONS:
            chain = ctypes.CFUNCTYPE(*[ctypes.c_double] * 3)((f"of_{name}", library))
            expected = -ops[name](*[manager.create(-a), manager.create(b)][: ops[name].arity])
            found = list(map(chain, a, b))
            np.testing.assert_allclose(found, expected.to_numpy(), 1e-12, err_msg=name)
