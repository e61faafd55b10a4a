import contextlib
import os
import random
import tracemalloc

import numpy as np
import pytest

from djlpy.errors import FormatError

DTYPES = "bool uint8 int8 int16 int32 int64 float16 float32 float64 complex64 complex128"


@pytest.fixture
def awkward_arrays():
    """Every dtype, and every memory layout that a writer could get wrong."""
    values = np.arange(24).reshape(2, 3, 4)
    arrays = {dtype: (values % 5).astype(dtype) for dtype in DTYPES.split()}
    arrays["complex64"] *= 1 + 2j
    arrays["complex128"] *= 1 / 3 - 2j
    return arrays | {
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 3), "float32"),
        "transposed": values.T,
        "reversed": values[::-1, :, ::2],
        "broadcast": np.broadcast_to(np.float32(7), (2, 2)),
        "big-endian": values.astype(">f8"),
        "special": np.array([np.nan, np.inf, -0.0]),
    }


@pytest.fixture
def piped():
    """The path of a pipe that holds a few bytes, as a shell's <(...) gives."""
    reading, writing = os.pipe()

    def piped(data):
        with open(writing, "wb") as file:
            file.write(data)
        return f"/dev/fd/{reading}"

    yield piped
    os.close(reading)


@pytest.fixture
def assert_same():
    def check(actual, expected):
        native = expected.astype(expected.dtype.newbyteorder("="))
        np.testing.assert_array_equal(actual, native, strict=True)
        assert actual.flags.writeable

    return check


@pytest.fixture
def assert_survives_damage():
    """Check that seeded damage to `data` is read or refused, and never allocates much."""

    def mutate(data, rng):
        damaged = bytearray(data)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(damaged))
            patch = rng.choice(
                [rng.randbytes(1), b"\x7f\xff\xff\xff", b"\xff" * 8, b"\0" * 4, b"9" * 12, b""]
            )
            damaged[at : at + rng.choice([len(patch), len(patch), 1])] = patch
        return bytes(damaged)

    def check(read, data, rounds=600):
        rng, refused = random.Random(0), 0
        read(data)
        tracemalloc.start()
        with contextlib.ExitStack() as stack:
            stack.callback(tracemalloc.stop)
            for _ in range(rounds):
                try:
                    read(mutate(data, rng))
                except FormatError:
                    refused += 1
            assert tracemalloc.get_traced_memory()[1] < 5_000_000
        assert refused > rounds / 3

    return check
