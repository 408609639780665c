"""Recognising a file's format from its content, and handing it to the reader for that format."""

from __future__ import annotations

import csv
import gzip
import io
import os
import re
import sys
import zlib
from typing import IO, TYPE_CHECKING

import numpy as np

from inlier.arrays import Floats
from inlier.data import limits
from inlier.data.files import astronomy, matrices
from inlier.data.files.columns import TypedColumns, typed_columns
from inlier.data.files.delimited import split_text
from inlier.data.files.reading import UNKNOWN_FORMAT, ReadOptions
from inlier.data.files.workbook import SIGNATURES, read_sheet
from inlier.errors import InputError
from inlier.text import printable, quoted

if TYPE_CHECKING:
    import pandas as pd

_CONTROL = re.compile("[\x01-\x08\x0e-\x19]")
_MARKUP = re.compile(r"\s*(\{\s*\"|\[\s*[\[{]|<[?!a-zA-Z][^\n]*>\s*<|%PDF)")


def read_any_format(name: str, options: ReadOptions) -> pd.DataFrame | TypedColumns:
    if name != "-" and os.path.isdir(folder := os.path.expanduser(name)):
        _refuse_sheet(options)
        _refuse_layout(options)
        from inlier.data.files.parquet import read_folder

        return read_folder(folder)
    content = _load(name)
    if content.startswith(SIGNATURES):
        return typed_columns(read_sheet(content, options.sheet), options)
    if astronomy.is_fits(content) or astronomy.is_votable(content):
        _refuse_layout(options)
        read = astronomy.read_fits if astronomy.is_fits(content) else astronomy.read_votable
        return read(content, options.sheet)
    _refuse_sheet(options)
    if content.startswith(b"PAR1") and b"\0" in content:
        _refuse_layout(options)
        from inlier.data.files.parquet import read_file

        return read_file(content)
    text = _decode(content)
    if layout := astronomy.text_format(text):
        _refuse_layout(options)
        return astronomy.read_text(text, layout)
    if _MARKUP.match(text[:4096]):
        _refuse_layout(options)
        from inlier.data.files.records import read_records

        return read_records(text)
    return typed_columns(split_text(text, options), options)


def _refuse_sheet(options: ReadOptions) -> None:
    if options.sheet is not None:
        raise InputError(f"It is not a workbook, so it has no sheet {quoted(options.sheet)}.")


def _refuse_layout(options: ReadOptions) -> None:
    if options.header != "auto" or options.block not in (None, 1):
        raise InputError("Its format names its columns and tables: leave out header and block.")


def read_matrix(path: str | os.PathLike[str]) -> Floats:
    """From text, a `.npy` file or a FITS image."""
    try:
        content = _load(os.fspath(path))
        if content.startswith(np.lib.format.MAGIC_PREFIX):
            return np.asarray(np.load(io.BytesIO(content), allow_pickle=False))
        if astronomy.is_fits(content):
            return matrices.from_fits(content)
        return matrices.from_text(_decode(content))
    except (ValueError, TypeError, OSError, EOFError, csv.Error) as error:
        raise InputError(printable(f"Cannot read a matrix from '{path}'. {error}")) from None


def _load(name: str) -> bytes:
    try:
        if name == "-":
            content = _read_all(sys.stdin.buffer)
        else:
            with open(os.path.expanduser(name), "rb") as file:
                size = os.fstat(file.fileno()).st_size
                limits.check_limit(size, limits.MAX_FILE_BYTES, "It", "bytes")
                content = _read_all(file)
        if content.startswith(b"\x1f\x8b"):
            return _read_all(gzip.GzipFile(fileobj=io.BytesIO(content)))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{getattr(error, 'strerror', None) or error}.") from None
    return content


def _read_all(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(1 << 27):
        chunks.append(chunk)
        size += len(chunk)
        limits.check_limit(size, limits.MAX_FILE_BYTES, "It", "bytes or more")
    return b"".join(chunks)


def _decode(content: bytes) -> str:
    from charset_normalizer import from_bytes

    # Tables are not prose. Left free, the detector reads °C as Chinese, and given text to judge
    # it finds "âˆ’2" likelier than "−2". With one byte to judge, the first valid encoding wins.
    match = from_bytes(
        content, steps=1, chunk_size=1, threshold=1e9, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    text = str(match)
    if match is None or len(_CONTROL.findall(text, 0, 4096)) > 3:
        raise InputError(UNKNOWN_FORMAT)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\0", "").strip("\ufeff\x1a")  # padding, and marks of start and end
