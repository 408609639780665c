"""Finished groups on disk, so that an interrupted run can resume."""

from __future__ import annotations

import hashlib
import io
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from inlier._version import __version__
from inlier.data.extracts import Extract
from inlier.errors import InputError
from inlier.family import Family
from inlier.groups.chunks import Job, Outcome
from inlier.groups.keys import Grouping
from inlier.outputs import PathName, is_stream
from inlier.storage import archive
from inlier.text import printable

_APPLICATION = int.from_bytes(b"inlr")  # marks an SQLite file as ours
_SECONDS_TO_WAIT = 30  # for another run to finish a write
_RETRIES = 20  # another run may remove the file just as this one opens it
_BLOCK = 100_000  # rows or groups hashed at a time


class Checkpoint(os.PathLike[str]):
    """One run's outcomes. Those of other runs in the same file are neither used nor lost.

    The file is open only for each read or write, so another run may remove it in between.
    """

    def __init__(self, path: PathName) -> None:
        if is_stream(path):
            raise InputError(printable(f"Cannot use '{path}' as a checkpoint: it is a stream."))
        self.path = Path(path)
        self.run: str | None = None  # its fingerprint, known once the file has been opened

    def __fspath__(self) -> str:
        return str(self.path)

    def outcomes(self) -> Iterator[Outcome]:
        for (blob,) in self._execute("SELECT outcome FROM chunks WHERE run = ?", self.run):
            try:
                outcome = archive.unpack(io.BytesIO(blob))
            except Exception:  # its groups are simply fitted again
                continue
            yield outcome

    def add(self, outcome: Outcome) -> None:
        self._execute("INSERT INTO chunks VALUES (?, ?)", self.run, archive.packed(outcome))

    def holds_fits(self) -> bool:
        """Whether any group of this run was fitted, and so would be missed."""
        return any(outcome["groups"]["n"].any() for outcome in self.outcomes())

    def discard(self) -> None:
        """Forget this run, and remove the file unless it holds another."""
        self._execute("DELETE FROM chunks WHERE run = ?", self.run)
        if not self._execute("SELECT 1 FROM chunks LIMIT 1"):
            with suppress(OSError):  # another run has removed it, or has it open on Windows
                self.path.unlink()

    def _execute(self, statement: str, *values: object) -> list[Any]:
        try:
            for _ in range(_RETRIES):
                try:
                    return self._transact(statement, values)
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:  # it has waited already
                        raise
            return self._transact(statement, values)
        except sqlite3.Error as error:
            message = f"Cannot use '{self.path}' as a checkpoint: {error}."
            raise InputError(printable(message)) from error

    def _transact(self, statement: str, values: tuple[object, ...]) -> list[Any]:
        with closing(sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT)) as database, database:
            database.execute("BEGIN IMMEDIATE")
            application = database.execute("PRAGMA application_id").fetchone()[0]
            if not application and not database.execute("SELECT 1 FROM sqlite_master").fetchall():
                database.execute(f"PRAGMA application_id = {_APPLICATION}")
            elif application != _APPLICATION:
                raise sqlite3.DatabaseError("it is another program's database")
            database.execute("CREATE TABLE IF NOT EXISTS chunks (run TEXT, outcome BLOB)")
            return database.execute(statement, values).fetchall()


@contextmanager
def open_checkpoint(path: PathName, run: str) -> Iterator[Checkpoint]:
    """A caller who gives a `Checkpoint` as the path can discard the run afterwards."""
    checkpoint = path if isinstance(path, Checkpoint) else Checkpoint(path)
    checkpoint.run = run
    yield checkpoint


def fingerprint(job: Job, grouping: Grouping, extract: Extract) -> str:
    """Of everything that an outcome depends on."""
    if job.spec.function or isinstance(job.spec.family, Family):
        raise InputError("A checkpoint cannot tell if a function has changed. Leave it out.")
    options = vars(replace(job.spec, threads=None, progress=None))
    asked = vars(job) | {"spec": options, "wanted": vars(job.wanted)}
    digest = hashlib.sha256(archive.packed([__version__, asked]))
    rows, groups = np.arange(len(grouping.of_row)), np.arange(len(grouping))
    for first in range(0, len(rows), _BLOCK):
        block = slice(first, first + _BLOCK)
        part = extract.take(rows[block])
        columns = {name: vars(cells) for name, cells in part.columns.items()}
        keys = grouping.texts(groups[block])
        digest.update(
            archive.packed([columns, np.asarray(part.index), grouping.of_row[block], keys])
        )
    return digest.hexdigest()
