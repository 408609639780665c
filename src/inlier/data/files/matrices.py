"""A file that holds one matrix: text, NumPy's own format, or a FITS image."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from inlier.arrays import Floats
from inlier.data.cells import MISSING
from inlier.data.files.grid import extent, is_word
from inlier.data.numerals import choose_mark, is_number, read_number
from inlier.errors import InputError, import_extra
from inlier.text import quoted

_COMMENT = re.compile(r"(?m)^[ \t]*#(?!N/A|[A-Z/0]+[!?]).*|[ \t]#[ \t].*")
_SWAP_MARKS = str.maketrans(".,", ",.")
_SAMPLE = 20  # rows, which settle the layout and the decimal mark


def from_fits(content: bytes) -> Floats:
    fits = import_extra("astropy.io.fits", "astropy", "Reading a FITS file")
    with fits.open(io.BytesIO(content)) as parts:
        images = [part.data for part in parts if part.is_image and np.ndim(part.data) == 2]
        if len(images) != 1:
            raise InputError(f"It must hold one image, and has {len(images)}.")
        return np.array(images[0], dtype=float)


def from_text(text: str) -> Floats:
    """Rows of numbers, with or without names beside them; or a count and then the entries."""
    text = _COMMENT.sub("", text)
    last = text.rstrip("`\n ").rpartition("\n")[2]
    separator = next((each for each in ";\t," if each in last), " ")
    lines = text.replace("\t", " ") if separator == " " else text
    # Quoted names may hold a separator.
    reader = csv.reader(io.StringIO(lines), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, cells) for cells in reader if any(map(_is_number, cells)))
    first = list(islice(rows, _SAMPLE))
    if not first:
        raise InputError("It holds no numbers.")
    mark, doubtful = choose_mark([c for _, cells in first for c in cells if is_number(c)])
    if doubtful:
        raise InputError(f"{quoted(doubtful)} could have a decimal comma or a thousands separator.")
    if extent(count := first[0][1]) == 1 and count[0].strip().isdecimal() and len(first) > 1:
        size, rest = int(count[0]), chain(first[1:], rows)
        each = chain.from_iterable(_numbers(line, filter(None, c), mark) for line, c in rest)
        if len(entries := np.fromiter(each, float)) != size**2:
            raise InputError(
                f"Its first line promises {size:,}² entries, and {len(entries):,} follow."
            )
        return entries.reshape(size, size)

    # A frame's rows and columns may be named by numbers. Then its corner is blank.
    has_corner = not first[0][1][0].strip() and len(first) > 1
    has_names = has_corner or all(is_word(cells[0].strip()) for _, cells in first)
    width = max(extent(cells) for _, cells in first)
    matrix: list[Floats] = []
    for line, cells in chain(first[has_corner:], rows):
        if not extent(cells) <= width <= len(cells):
            raise InputError(f"Line {line} has {extent(cells)} entries, and others have {width}.")
        matrix.append(np.array(_numbers(line, cells[has_names:width], mark)))
    is_numbered = len(matrix) > width and (np.diff(matrix[0]) == 1).all()
    return np.array(matrix[1:] if is_numbered else matrix)


def _is_number(cell: str) -> bool:
    return is_number(cell := cell.strip()) or cell.lower() == "nan"


def _numbers(line: int, cells: Iterable[str], mark: str) -> list[float]:
    cells = list(cells)
    with suppress(ValueError):  # much the quickest
        return [*map(float, cells if mark == "." else (c.translate(_SWAP_MARKS) for c in cells))]
    texts = [cell.strip() for cell in cells]
    found = [math.nan if text.lower() in MISSING else read_number(text, mark) for text in texts]
    for text in (text for text, value in zip(texts, found, strict=True) if value is None):
        raise InputError(f"On line {line}, {quoted(text)} is not a number.")
    return [value for value in found if value is not None]
