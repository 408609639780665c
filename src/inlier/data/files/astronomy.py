"""FITS, VOTable, ECSV, MRT and IPAC tables, through astropy, with their units and nulls."""

from __future__ import annotations

import io
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from inlier.arrays import Mask
from inlier.data.cells import Cells
from inlier.data.files.reading import check_shape, choose, notify, unreadable
from inlier.data.sources import to_cells
from inlier.errors import InputError, import_extra
from inlier.text import listing

if TYPE_CHECKING:
    import pandas as pd

_START = 200_000
_TEXT_FORMATS = {
    "ECSV": re.compile(r"\A\s*# %ECSV"),
    "MRT": re.compile(r"^Byte-by-byte Description of file", re.MULTILINE | re.IGNORECASE),
    # Keywords, a header between bars, and then rows without bars.
    "IPAC": re.compile(r"\A(?:(?:\\.*)?\n)*(?:\|.*\| *\n){1,4} [^|\n]*$", re.MULTILINE),
}


def is_fits(content: bytes) -> bool:
    return content.startswith(b"SIMPLE  =")


def is_votable(content: bytes) -> bool:
    return b"<" in content[:16] and re.search(rb"<(\w+:)?VOTABLE", content[:_START]) is not None


def text_format(text: str) -> str | None:
    """The name of the text's format, if it is one of astronomy's."""
    start = text[:_START]
    return next((name for name, pattern in _TEXT_FORMATS.items() if pattern.search(start)), None)


def read_text(text: str, layout: str) -> pd.DataFrame:
    check_shape(text.count("\n"), 1)
    reader = _astropy("io.ascii", layout)
    with unreadable(layout):
        return _frame(
            reader.read(text.rstrip("\n").split("\n"), format=layout.lower(), guess=False)
        )


def read_fits(content: bytes, wanted: str | None) -> pd.DataFrame:
    fits, tables = _astropy("io.fits", "FITS"), _astropy("table", "FITS")
    with unreadable("FITS"), fits.open(io.BytesIO(content)) as parts:
        found = [
            (part.name or str(number), part)
            for number, part in enumerate(parts)
            if isinstance(part, fits.BinTableHDU | fits.TableHDU)
        ]
        _, part = found[choose([name for name, _ in found], wanted, "table")]
        check_shape(part.header["NAXIS2"], part.header["TFIELDS"])
        nulls = _take_nulls(part, is_text=isinstance(part, fits.TableHDU))
        table = tables.Table.read(part, unit_parse_strict="silent")
        for name in nulls.keys() & table.columns.keys():
            masked = nulls[name] | getattr(table[name], "mask", False)
            table[name] = tables.MaskedColumn(table[name], mask=masked, unit=table[name].unit)
        frame = _frame(table)
        # astropy drops a unit that it does not know, such as uM.
        stated = {each.name: each.unit for each in part.columns if each.unit and each.name in frame}
        frame.attrs["units"] = stated | frame.attrs["units"]
        return frame


def _take_nulls(part: Any, is_text: bool) -> dict[str, Mask]:
    """Where columns hold their TNULL, which is removed lest astropy seek it after scaling."""
    nulls = {}
    stored = part.data.view(np.ndarray)
    for column, field in zip(part.columns, stored.dtype.names, strict=True):
        cells, null = stored[field], column.null
        scaled = part.data[column.name]  # astropy converts it once, and needs TNULL for that
        if is_text:
            nulls[column.name] = np.isin(np.strings.strip(cells), [b"", str(null).strip().encode()])
        elif null is not None and cells.dtype.kind in "iu":
            nulls[column.name] = cells == null
            if _has_scaled_null(cells, scaled, null):
                nulls[column.name] = scaled == null
        column.null = None
    return {name: mask for name, mask in nulls.items() if mask.any()}


def _has_scaled_null(stored: Any, scaled: Any, null: int) -> bool:
    """Whether astropy wrote the column: against the standard, it gives an unsigned TNULL as is."""
    if scaled.dtype.kind not in "iu" or scaled.dtype.kind == stored.dtype.kind:
        return False
    limits = np.iinfo(stored.dtype)
    its_default = null == 999999 % 2**limits.bits
    return its_default or not (null in (limits.min, limits.max) or (stored == null).any())


def read_votable(content: bytes, wanted: str | None) -> pd.DataFrame:
    if re.search(rb"<(\w+:)?STREAM\b[^>]*\bhref\s*=", content):
        raise InputError("Its data are kept at another address. Save it with the data inside.")
    for rows in re.findall(rb"\bnrows\s*=\s*[\"'](\d{1,30})", content):
        check_shape(int(rows), 1)
    votable = _astropy("io.votable", "VOTable")
    with unreadable("VOTable"):
        document = votable.parse(io.BytesIO(content), verify="ignore")
        found = [table for table in document.iter_tables() if len(table.array)]
        names = [table.name or table.ID or str(at) for at, table in enumerate(found, start=1)]
        return _frame(found[choose(names, wanted, "table")].to_table(use_names_over_ids=True))


def _astropy(module: str, layout: str) -> Any:
    return import_extra(f"astropy.{module}", "astropy", f"Reading {layout} files")


def _frame(table: Any) -> pd.DataFrame:
    import pandas as pd

    stored = {name: to_cells(column) for name, column in table.columns.items()}
    flat = {name: cells for name, cells in stored.items() if cells.values.ndim == 1}
    if arrays := [name for name in stored if name not in flat]:
        notify(f"Columns that do not hold one value a row were left out: {listing(arrays)}.")
    frame = pd.DataFrame({name: _series(cells) for name, cells in flat.items()}, copy=False)
    frame.attrs["units"] = {name: cells.unit for name, cells in flat.items() if cells.unit}
    return frame


def _series(cells: Cells) -> pd.Series[Any]:
    import pandas as pd

    values = cells.native()
    if cells.masked is None:
        return pd.Series(values)
    # pd.array makes integers and booleans nullable, so that they need not become floats.
    series: pd.Series[Any] = pd.Series(pd.array(values) if values.dtype.kind in "biu" else values)
    return series.mask(np.asarray(cells.masked))
