"""A user's file as a DataFrame."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from inlier.data.cells import as_text
from inlier.data.files.columns import TypedColumns
from inlier.data.files.formats import read_any_format
from inlier.data.files.header import units_in_names
from inlier.data.files.reading import ReadOptions, check_shape
from inlier.data.frame_units import note_units
from inlier.data.numerals import read_number
from inlier.data.sources import Source, open_source
from inlier.errors import InputError
from inlier.text import printable

if TYPE_CHECKING:
    import pandas as pd


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    header: int | Literal["auto"] | None = "auto",
    missing: str | float | Iterable[str | float] | None = None,
    block: int | None = None,
) -> pd.DataFrame:
    """Read a table from a file, in the same way as `inlier.fit` and the command do.

    The file may be delimited text, a workbook, JSON records or Parquet. With the `astropy` extra it
    may also be FITS, ECSV, VOTable, MRT or IPAC. The format is recognised from the content. Titles,
    notes and rows of totals around the table are skipped.

    Parameters
    ----------
    path : str or path
        The file, which may be gzipped. It may also be a folder of Parquet parts, or `"-"` for
        standard input.
    sheet : str, optional
        The name of a sheet in a workbook, or of a table in a FITS or VOTable file. By default the
        first that has data is read, with a warning if there are more.
    decimal : {".", ","}, optional
        The decimal mark, for a file that leaves the meaning of `1,234` or `1.234` in doubt.
    header : int, None or "auto", default "auto"
        The line of a text file, or the row of a sheet, that names the columns, counted from 1. With
        `None` the columns are named `col1`, `col2` and so on.
    missing : str, number or list, optional
        More spellings of a missing value, such as `["n.d.", -999]`. A number matches however it is
        written.
    block : int, optional
        Which table to read, counted from 1, when a text file or a sheet holds several.

    Returns
    -------
    pandas.DataFrame
        One row for each row of data. The columns' units are in `frame.attrs["units"]`.

    Raises
    ------
    InputError
        If the file cannot be read, or can be read in two ways. The message names the place and the
        remedy.
    """
    options = ReadOptions.of(sheet, decimal, header, missing, block)
    return _as_frame(_checked(os.fspath(path), options), options)


def read_source(path: str | os.PathLike[str], **layout: Any) -> Source:
    """As `read_table`, but with no need to import pandas for a short file of text."""
    options = ReadOptions.of(**layout)
    found = _checked(os.fspath(path), options)
    if not isinstance(found, TypedColumns) or options.missing:
        return open_source(_as_frame(found, options))
    names, columns, units = found
    rows = range(len(columns[0]))
    return Source(tuple(names), rows, columns.__getitem__, units_in_names(names) | units)


def _checked(name: str, options: ReadOptions) -> pd.DataFrame | TypedColumns:
    try:
        found = read_any_format(name, options)
        check_shape(*found.shape)
        if 0 in found.shape:
            raise InputError("It has no rows of data.")
    except InputError as error:
        source = "standard input" if name == "-" else f"'{printable(name)}'"
        raise InputError(f"Cannot read {source}. {error}") from None
    return found


def _as_frame(found: pd.DataFrame | TypedColumns, options: ReadOptions) -> pd.DataFrame:
    frame = found.frame() if isinstance(found, TypedColumns) else found
    _blank_missing(frame, options)
    frame.attrs["units"] = units_in_names(list(map(str, frame))) | frame.attrs.get("units", {})
    note_units(frame)
    return frame


def _blank_missing(frame: pd.DataFrame, options: ReadOptions) -> None:
    """A number stands for a missing value however the file spells or stores it."""
    read = (read_number(text, options.decimal or ".") for text in options.missing)
    numbers = [number for number in read if number is not None]
    for position in range(frame.shape[1] if options.missing else 0):
        column = frame.iloc[:, position]
        if column.dtype.kind in "iuf":
            with np.errstate(over="ignore"):
                single = column.dtype == np.float32
                absent = column.isin(np.array(numbers, np.float32 if single else np.float64))
        else:
            absent = column.isin([*options.missing, *map(as_text, numbers)])
        if absent.any():  # as floats, long integers would be rounded
            column = column.convert_dtypes() if column.dtype.kind in "iu" else column
            frame.isetitem(position, column.mask(absent).array)
