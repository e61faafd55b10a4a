"""Open files for reading, and write them all or nothing, with errors that name the file."""

import contextlib
import io
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from djlpy.errors import DjlpyError, FileError, MissingFileError, OverwriteError

StrPath = str | os.PathLike[str]


def open_file(path: StrPath) -> BinaryIO:
    """Open `path` to read bytes."""
    with file_errors("read", path):
        return open(path, "rb")


def open_seekable(path: StrPath) -> BinaryIO:
    """Open `path` to read bytes in any order. A pipe is read into memory."""
    file = open_file(path)
    if file.seekable():
        return file
    with file, file_errors("read", path):
        return io.BytesIO(file.read())


def check_writable(path: StrPath, *, overwrite: bool = True) -> None:
    """Raise now what `atomic_write` would raise, before a long job makes the content."""
    with file_errors("write", path):
        target = Path(os.path.realpath(path))
        if target.is_dir():
            raise FileError(f"Cannot write {path}: it is a folder.")
        if _is_stream(path):
            return
        if not target.parent.is_dir():
            raise MissingFileError(f"Cannot write {path}: there is no folder {target.parent}.")
        if target.exists() and not overwrite:
            raise OverwriteError(f"{path} already exists.")
        for place in (target.parent, target):
            if place.exists() and not os.access(place, os.W_OK):
                raise FileError(f"Cannot write {path}: {place} is read-only.")


@contextlib.contextmanager
def atomic_write(path: StrPath, *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Yield a binary file that becomes `path` when the block ends without an error.

    Until then `path` is as it was, whatever happens to the process or the disk. A replaced file
    keeps its permissions and a symbolic link is followed. A device or pipe is written directly.
    """
    check_writable(path, overwrite=overwrite)
    if _is_stream(path):
        with file_errors("write", path), open(path, "wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.partial")
    with file_errors("write", path):
        try:
            with open(partial, "xb") as file:
                if target.exists():
                    partial.chmod(stat.S_IMODE(target.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            check_writable(path, overwrite=overwrite)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def _is_stream(path: StrPath) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


@contextlib.contextmanager
def file_errors(verb: str, path: StrPath) -> Iterator[None]:
    """Turn an OSError into a FileError that says "Cannot `verb` `path`"."""
    try:
        yield
    except (DjlpyError, BrokenPipeError):
        raise
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        failure = kind(f"Cannot {verb} {path}: {error.strerror or error}.")
        failure.errno = error.errno
        raise failure from error
