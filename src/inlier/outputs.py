"""Writing files so that nothing is lost."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inlier.errors import InputError
from inlier.text import printable

PathName = str | os.PathLike[str]


def check_destination(path: PathName, *inputs: PathName | None) -> Path:
    """Refuse a path that cannot be written, or that is one of the `inputs`."""
    path = Path(os.path.expanduser(path))
    if path.is_dir():
        raise InputError(printable(f"Cannot write '{path}': it is a folder."))
    if not path.parent.is_dir():
        raise InputError(printable(f"Cannot write '{path}': there is no folder '{path.parent}'."))
    read = [os.path.expanduser(each) for each in inputs if each]
    if path.exists() and any(os.path.exists(each) and path.samefile(each) for each in read):
        raise InputError(
            printable(f"Writing '{path}' would overwrite the input. Choose another name.")
        )
    return path


@contextmanager
def replacing(path: PathName, *inputs: PathName | None) -> Iterator[Path]:
    """A path to write to, with the same suffix, that takes the place of `path` once complete."""
    path = check_destination(path, *inputs)
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    target = path.resolve()
    partial = target.with_name(f".{secrets.token_hex(6)}{path.suffix}")
    try:
        if target.exists():  # a private file stays private
            partial.touch(0o600)
        yield partial
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        raise InputError(printable(f"Cannot write '{path}': {error.strerror or error}.")) from error
    finally:
        partial.unlink(missing_ok=True)
