"""Writing files so that nothing is lost."""

from __future__ import annotations

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from inlier.errors import InputError
from inlier.text import printable

PathName = str | os.PathLike[str]

_MOST_LINKS = 40  # as many as Linux follows


def check_destination(path: PathName, *inputs: PathName | None) -> Path:
    """Refuse a path that cannot be written, or that is one of the `inputs`."""
    path = Path(os.path.expanduser(path))
    if os.path.isdir(path):
        raise InputError(printable(f"Cannot write '{path}': it is a folder."))
    if not os.path.isdir(path.parent):
        raise InputError(printable(f"Cannot write '{path}': there is no folder '{path.parent}'."))
    read = [os.path.expanduser(each) for each in inputs if each]
    if os.path.isfile(path) and any(os.path.exists(each) and path.samefile(each) for each in read):
        raise InputError(
            printable(f"Writing '{path}' would overwrite the input. Choose another name.")
        )
    return path


def is_stream(path: PathName) -> bool:
    """Whether it is a pipe, a device, or a file that was handed to this process already open."""
    special = os.path.exists(path) and not os.path.isfile(path)
    return special or _descriptor(path) is not None or _standard_stream(path) is not None


@contextmanager
def replacing(path: PathName, *inputs: PathName | None) -> Iterator[Path]:
    """A path to write to, with the same suffix, that takes the place of `path` once complete.

    A stream, such as /dev/stdout, is added to and never replaced.
    """
    path = check_destination(path, *inputs)
    try:
        with (_appending if is_stream(path) else _renaming)(path) as partial:
            yield partial
    except OSError as error:
        raise InputError(printable(f"Cannot write '{path}': {error.strerror or error}.")) from error


@contextmanager
def _renaming(path: Path) -> Iterator[Path]:
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{secrets.token_hex(6)}{path.suffix}")
    try:
        if target.exists():  # a private file stays private
            partial.touch(0o600)
        yield partial
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _appending(path: Path) -> Iterator[Path]:
    """Writers empty the file that they open, and some seek in it, so they get one of their own."""
    with tempfile.TemporaryDirectory() as folder:
        partial = Path(folder, f"output{path.suffix}")
        yield partial
        with partial.open("rb") as source, ExitStack() as stack:
            if stream := _standard_stream(path):
                stream.flush()
                sink = stream.buffer
            elif (descriptor := _descriptor(path)) is not None:
                sink = stack.enter_context(open(descriptor, "wb", closefd=False))
            else:
                sink = stack.enter_context(path.open("wb"))
            shutil.copyfileobj(source, sink)
            sink.flush()


def _standard_stream(path: PathName) -> TextIO | None:
    for stream in sys.stdout, sys.stderr:
        with suppress(AttributeError, OSError, ValueError):  # closed, or no file, as in a notebook
            if os.path.samestat(os.stat(path), os.fstat(stream.buffer.fileno())):
                return stream
    return None


def _descriptor(path: PathName) -> int | None:
    """N, where the path is /dev/fd/N under any name."""
    path = Path(path)
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not os.path.islink(path):
            break
        path = path.parent / path.readlink()
    return None
