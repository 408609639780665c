"""Standard output and error. A failure of either waits until the command has written its files."""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from inlier.text import SPELLED_OUT


class _DeferringOutput(io.RawIOBase):
    """Keeps the first error, and discards whatever is written after it."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self.error: OSError | None = None

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._raw.fileno())

    def isatty(self) -> bool:
        return bool(self._raw.isatty())

    def write(self, data: Any) -> int:
        if self.error is None:
            try:
                if (written := self._raw.write(data)) is None:
                    raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
                return int(written)
            except OSError as error:
                self.error = error
        return len(data)


@contextmanager
def deferring_errors() -> Iterator[None]:
    with redirect_stdout(_deferring(sys.stdout)), redirect_stderr(_deferring(sys.stderr)):
        try:
            yield
        finally:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()


def _deferring(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.flush()
    # The buffer finishes a short write, which unbuffered text would drop without a word.
    buffer = io.BufferedWriter(_DeferringOutput(getattr(stream.buffer, "raw", stream.buffer)))
    return io.TextIOWrapper(buffer, stream.encoding, SPELLED_OUT, line_buffering=stream.isatty())


def output_error() -> OSError | None:
    """Why standard output did not take all that has been printed, if it did not."""
    raw = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    if not isinstance(raw, _DeferringOutput):
        return None
    sys.stdout.flush()
    return raw.error
