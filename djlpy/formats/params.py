"""The Deep Java Library's `.params` checkpoints."""

import re
from pathlib import Path
from typing import NamedTuple

from djlpy.errors import FormatError, InvalidArgumentError, MissingFileError
from djlpy.formats.djl_stream import DjlStream
from djlpy.formats.files import StrPath, open_seekable
from djlpy.formats.raw import Array

_MAGIC = b"DJL@"
_SET, _UNSET = b"\0P", b"\0N"
_LINEAR, _EMBEDDING = 4, 6  # block versions that only one class uses


class Params(NamedTuple):
    """A checkpoint. `parameters` holds (local name, array), a block's own before its children's.

    A parameter that was saved before it had a value is (None, None).
    """

    path: Path
    model_name: str
    input_shapes: dict[str, tuple[int, ...]]
    properties: dict[str, str]
    parameters: list[tuple[str | None, Array | None]]


def read_params(path: StrPath) -> Params:
    """Read a `.params` file, or the highest epoch in a folder of one model's files.

    The file has no block count, so one cut between two blocks reads as a smaller model: compare
    the number, names and shapes of the parameters with those of the model they go into.
    """
    path = _latest_epoch(Path(path)) if Path(path).is_dir() else Path(path)
    with open_seekable(path) as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise FormatError(
                f"{path} is not a DJL checkpoint: it does not begin with 'DJL@'. "
                "MXNet's own .params files have another format."
            )
        return _read_checkpoint(DjlStream(file, str(path)), path)


def _read_checkpoint(stream: DjlStream, path: Path) -> Params:
    stream.take(len(_MAGIC), "the mark")
    if (version := stream.integer(4, "the version")) != 1:
        raise stream.damaged(f"the checkpoint has version {version}; expected 1")
    name = stream.string("the model's name")
    stream.string("the model's dtype")
    inputs = {
        stream.string("an input's name"): stream.shape("an input")
        for _ in range(stream.count("inputs", 10))
    }
    properties = {
        stream.string("a property's name"): stream.string("a property")
        for _ in range(stream.count("properties", 4))
    }
    return Params(path, name, inputs, properties, _read_blocks(stream))


def _latest_epoch(folder: Path) -> Path:
    matches = (re.fullmatch(r"(.*)-([0-9]{4,})\.params", file.name) for file in folder.iterdir())
    found = [match for match in matches if match]
    if not found:
        raise MissingFileError(f"{folder} has no file named like model-0001.params.")
    if len(models := sorted({match[1] for match in found})) > 1:
        raise InvalidArgumentError(f"{folder} holds the models {models}; name one file.")
    return folder / max(found, key=lambda match: int(match[2]))[0]


def _read_blocks(stream: DjlStream) -> list[tuple[str | None, Array | None]]:
    parameters: list[tuple[str | None, Array | None]] = []
    while True:
        _skip_block_metadata(stream)
        while stream.peek(2) in (_SET, _UNSET):
            parameters.append(_read_parameter(stream, f"parameter {len(parameters)}"))
        if not stream.remaining:
            return parameters


def _skip_block_metadata(stream: DjlStream) -> None:
    """Pass a block's version and metadata, which is all that the file says about its class.

    What follows the input shapes settles the rest: a parameter begins with a zero byte and a
    letter, a block with its version, and a size with two zero bytes.
    """
    version = stream.integer(1, "a block")
    if version == _LINEAR:
        stream.take(16, "a Linear block's sizes")
        stream.shape("a Linear block's input")
        return
    if version not in (1, 2, 3, _EMBEDDING):
        raise stream.damaged(f"a block has version {version}; expected 1, 2, 3, 4 or 6")
    for _ in range(stream.count("input shapes", 8)):
        stream.shape("a block's input")
    following = stream.peek(2)
    if version == _EMBEDDING:
        stream.take(4, "an Embedding block's storage kind")
    elif version == 3 and following not in (_SET, _UNSET):
        stream.take(1, "a Sequential block's flag")
    elif version == 2 and following == b"\0\0":
        stream.take(8, "a BatchNorm block's channels")
    elif version == 1 and following == b"\0\0":
        stream.shape("a LayerNorm block")


def _read_parameter(stream: DjlStream, what: str) -> tuple[str | None, Array | None]:
    if stream.take(2, what) == _UNSET:
        return None, None
    if (version := stream.integer(1, what)) != 1:
        raise stream.damaged(f"{what} has version {version}; expected 1")
    name = stream.string(what)
    return name, stream.array(f"{what} ({name!r})")[1]
