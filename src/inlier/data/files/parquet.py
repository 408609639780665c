"""A Parquet file or a folder of parts, with the masks and units that astropy keeps in it."""

from __future__ import annotations

import json
import os
import re
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from inlier.data.files.header import units_in_names
from inlier.data.files.reading import check_shape, unreadable
from inlier.errors import InputError
from inlier.text import quoted

_JULIAN_DATE_OF_1970 = 2440587.5


def read_file(content: bytes) -> pd.DataFrame:
    import pyarrow.parquet as pq

    with unreadable("Parquet"):
        file = pq.ParquetFile(pa.BufferReader(content))
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        return _frame(file.read(), [file.schema_arrow])


def read_folder(folder: str) -> pd.DataFrame:
    with unreadable("Parquet"):
        dataset, schemas = _dataset(folder)
        check_shape(dataset.count_rows(), len(dataset.schema))
        return _frame(dataset.to_table(), schemas)


def holds_parquet(path: str) -> bool:
    """Whether it is a folder, which could be nothing else, or an ordinary file of Parquet."""
    return os.path.isdir(path) or (os.path.isfile(path) and _is_parquet(path))


def read_lazily(path: str) -> Any:
    """A Dask DataFrame with a partition for each row group, and rows numbered from 1."""
    import dask.dataframe as dd
    from dask.dataframe.utils import clear_known_categories

    with unreadable("Parquet"):
        dataset, schemas = _dataset(os.path.abspath(path))
        pieces = [each for part in dataset.get_fragments() for each in part.split_by_row_group()]
        starts = [*accumulate((each.row_groups[0].num_rows for each in pieces), initial=1)]
        blank = clear_known_categories(_frame(dataset.schema.empty_table(), schemas))
    if not pieces:
        raise InputError("It has no rows of data.")
    blank.attrs["units"] = units_in_names(list(map(str, blank))) | blank.attrs["units"]
    read = partial(_read_piece, schema=dataset.schema)
    return dd.from_map(read, pieces, starts[:-1], meta=blank, enforce_metadata=False)


def _read_piece(piece: Any, start: int, schema: Any, columns: Any = None) -> pd.DataFrame:
    """Dask asks for only the `columns` that are used."""
    stored = [n for n in schema.names if columns is None or {n, n.rpartition(".")[0]} & {*columns}]
    try:
        frame = _frame(piece.to_table(schema, stored), [])
    except OSError as error:
        raise InputError(
            f"A worker cannot read {quoted(piece.path, 200)}: {quoted(error, 200)}. Every worker "
            "must find the file at that path. Otherwise give it on standard input, as -."
        ) from None
    frame.index = pd.RangeIndex(start, start + piece.row_groups[0].num_rows)
    return frame if columns is None else frame[list(columns)]


def _dataset(path: str) -> tuple[Any, list[Any]]:
    """The parts in the order of their numbers, and their schemas. ``site=A/`` gives a column."""
    import pyarrow.dataset as ds

    found = ds.dataset(path, pa.schema([]), format="parquet").files  # skips _SUCCESS
    parts = sorted(found, key=lambda part: re.sub(r"\d+", lambda n: n[0].zfill(20), part))
    others = [part for part in parts if not _is_parquet(part)]
    if others or not parts:
        held = f"holds {quoted(Path(others[0]).name)}" if others else "is empty"
        raise InputError(f"A folder must hold only Parquet parts, and this one {held}.")
    options = {"format": "parquet", "partitioning": "hive", "partition_base_dir": path}
    dataset = ds.dataset(parts, **options)
    schemas = [part.physical_schema for part in dataset.get_fragments()]
    schema = pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
    return ds.dataset(parts, schema, **options), schemas


def _is_parquet(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1"


def _frame(table: Any, schemas: list[Any]) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas()
    counts_rows = frame.index.names in ([None], ["__null_dask_index__"])
    frame = frame.reset_index(
        drop=counts_rows and frame.index.dtype.kind == "i", allow_duplicates=True
    )
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count and name in frame:
            exact = pd.UInt64Dtype() if pa.types.is_uint64(column.type) else pd.Int64Dtype()
            frame[name] = column.to_pandas(types_mapper={column.type: exact}.get)  # not floats
    if b"table_meta_yaml" in (table.schema.metadata or {}):
        _join_astropy_columns(frame)
    units: dict[str, str] = {}
    for schema in schemas:
        for name, unit in _units(schema).items():
            if units.setdefault(name, unit) != unit:
                both = f"{quoted(units[name])} and {quoted(unit)}"
                raise InputError(f"Its parts give {quoted(name)} in both {both}. Convert them.")
    frame.attrs["units"] = {name: unit for name, unit in units.items() if name in frame}
    return frame


def _units(schema: Any) -> dict[str, str]:
    """Units as pandas, astropy or a field's own metadata give them."""
    metadata = schema.metadata or {}
    units = json.loads(metadata.get(b"PANDAS_ATTRS", "{}")).get("units")
    units = units if isinstance(units, dict) else {}
    for field in schema:
        for key in {b"unit", b"units"} & {*(field.metadata or ())}:
            units[field.name] = field.metadata[key].decode()
    if b"table_meta_yaml" in metadata:
        import yaml

        # This loader builds only strings, lists and dicts, whatever tags the text has.
        described = yaml.load(metadata[b"table_meta_yaml"], yaml.BaseLoader)["datatype"]
        units |= {column["name"]: column.get("unit") for column in described}
    return {name: unit for name, unit in units.items() if unit and isinstance(unit, str)}


def _join_astropy_columns(frame: pd.DataFrame) -> None:
    """astropy writes a masked column as ``y`` and ``y.mask``, and a time as two Julian dates."""
    for name in list(frame.columns):
        stem, _, part = name.rpartition(".")
        if part == "mask" and stem in frame:
            column = frame[stem]
            column = column.convert_dtypes() if column.dtype.kind in "biu" else column
            frame[stem] = column.mask(frame.pop(name))
    for name in list(frame.columns):
        stem, _, part = name.rpartition(".")
        if part == "jd1" and f"{stem}.jd2" in frame:
            days = frame[name] - _JULIAN_DATE_OF_1970 + frame[f"{stem}.jd2"]
            frame[stem] = (days * 86400e6).round().to_numpy().astype("M8[us]")
