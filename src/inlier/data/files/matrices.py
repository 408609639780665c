"""A file that holds one matrix: text, NumPy's own format, or a FITS image."""

from __future__ import annotations

import io
import re

import numpy as np

from inlier.arrays import Floats
from inlier.data.numerals import read_number
from inlier.errors import InputError, import_extra


def from_fits(content: bytes) -> Floats:
    fits = import_extra("astropy.io.fits", "astropy", "Reading a FITS file")
    with fits.open(io.BytesIO(content)) as parts:
        images = [part.data for part in parts if part.is_image and np.ndim(part.data) == 2]
        if len(images) != 1:
            raise InputError(f"It must hold one image, and has {len(images)}.")
        return np.array(images[0], dtype=float)


def from_text(text: str) -> Floats:
    """Rows of numbers, with or without names beside them; or a count and then the entries."""
    text = re.sub(r"#.*", "", text)
    delimiter = next((each for each in ";\t," if each in text), None)
    if delimiter in (";", "\t"):  # beside which a comma is a decimal mark
        text = text.replace(",", ".")
    lines = [line.rstrip(f" {delimiter or ''}") for line in text.split("\n")]
    if not (lines := [line for line in lines if line]):
        raise InputError("It holds no numbers.")
    if lines[0].strip().isdecimal() and len(lines) > 1:
        size = int(lines[0])
        entries = np.fromstring(" ".join(lines[1:]).replace(delimiter or " ", " "), sep=" ")
        if len(entries) != size**2:
            raise InputError(
                f"Its first line promises {size:,}² entries, and {len(entries):,} follow."
            )
        return entries.reshape(size, size)
    first, last = lines[0].split(delimiter), lines[-1].split(delimiter)
    has_header = read_number(first[0].strip()) is None and first[0].strip().lower() != "nan"
    has_header &= not first[0].strip() or read_number(first[-1].strip()) is None
    has_names = len(last) == len(lines) - has_header + 1 and (
        has_header or read_number(last[0].strip()) is None
    )
    columns = range(1, len(last)) if has_names else None
    return np.loadtxt(lines[has_header:], delimiter=delimiter, usecols=columns, ndmin=2)
