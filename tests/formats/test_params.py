import struct

import numpy as np
import pytest

from djlpy.errors import FormatError, InvalidArgumentError, MissingFileError
from djlpy.formats import encode_list, read_params


def text(value):
    return len(value).to_bytes(2) + value.encode()


def parameter(name, value):
    return b"\0P\1" + text(name) + encode_list([(name, np.full(2, value, "float32"))])[4:]


SHAPE = struct.pack(">i2qi", 2, -1, 2, 2) + b"\0?\0?"
SHAPES = b"\0\0\0\1" + SHAPE
OPENING = b"".join(
    [b"DJL@\0\0\0\1", text("net"), text("FLOAT32"), b"\0\0\0\1", text("data0"), SHAPE]
) + b"".join([b"\0\0\0\1", text("Epoch"), text("3")])
BLOCKS = {
    "sequential": b"\3" + SHAPES + b"\0",
    "embedding": b"\6" + SHAPES + bytes(4) + parameter("embedding", 0),
    "lambda": b"\2" + SHAPES,
    "inner sequential": b"\3" + SHAPES + b"\1",
    "convolution": b"\3" + SHAPES + parameter("weight", 1),
    "batch norm": b"\2" + SHAPES + (2).to_bytes(8) + parameter("gamma", 2),
    "custom": b"\1" + SHAPES + parameter("scale", 3) + b"\0N",
    "layer norm": b"\1" + SHAPES + SHAPE + parameter("beta", 4),
    "prelu": b"\2" + SHAPES + parameter("alpha", 5),
    "linear": b"\4" + struct.pack(">qq", 1, 2) + SHAPE + parameter("bias", 6),
}
CHECKPOINT = OPENING + b"".join(BLOCKS.values())


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "net-0003.params").write_bytes(data)
        return read_params(tmp_path / "net-0003.params")

    return read


def test_every_kind_of_block(read):
    params = read(CHECKPOINT)
    assert (params.model_name, params.properties) == ("net", {"Epoch": "3"})
    assert params.input_shapes == {"data0": (-1, 2)}
    names = ["embedding", "weight", "gamma", "scale", None, "beta", "alpha", "bias"]
    assert [name for name, _ in params.parameters] == names
    assert [array[0] for name, array in params.parameters if name] == list(range(7))


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("linreg-0003.params", [("weight", (1, 2)), ("bias", (1,))]),
        (
            "cnn-0000.params",
            [
                ("weight", (2, 1, 3, 3)),
                *((name, (2,)) for name in ("bias", "gamma", "beta", "runningMean", "runningVar")),
                ("weight", (3, 8)),
                ("bias", (3,)),
            ],
        ),
    ],
)
def test_files_written_by_djl(shared_data, file, expected):
    parameters = read_params(shared_data / "djl-files" / file).parameters
    assert [(name, array.shape) for name, array in parameters] == expected
    for _, array in parameters:
        assert array.ravel().tolist() == list(range(1, array.size + 1))


def test_a_folder_gives_its_highest_epoch(tmp_path):
    with pytest.raises(MissingFileError, match="no file named like"):
        read_params(tmp_path)
    for name in ("net-0002", "net-9999", "net-10000"):
        (tmp_path / f"{name}.params").write_bytes(CHECKPOINT)
    assert read_params(tmp_path).path.name == "net-10000.params"
    (tmp_path / "other-0001.params").touch()
    with pytest.raises(InvalidArgumentError, match=r"\['net', 'other'\]"):
        read_params(tmp_path)


def test_mxnets_format_is_named(read):
    with pytest.raises(FormatError, match="MXNet"):
        read((0x112).to_bytes(8, "little"))


def test_a_cut_parameter_is_named(read):
    with pytest.raises(FormatError, match=r"parameter 7 \('bias'\) is cut short"):
        read(CHECKPOINT[:-1])


def test_no_truncation_passes_for_the_whole(read):
    def count(data):
        try:
            return len(read(data).parameters)
        except FormatError:
            return 0

    assert max(count(CHECKPOINT[:length]) for length in range(len(CHECKPOINT))) == 7


def test_seeded_damage(read, assert_survives_damage):
    assert_survives_damage(read, CHECKPOINT)


def test_a_pipe_is_read(piped):
    assert len(read_params(piped(CHECKPOINT)).parameters) == 8
