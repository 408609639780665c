"""Frames on their way out of a command."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inlier.outputs import PathName, replacing
from inlier.text import write_csv

if TYPE_CHECKING:
    import pandas as pd


def write_frame(frame: pd.DataFrame, path: PathName) -> None:
    """As Parquet if the name says so, else as CSV."""
    with replacing(path) as partial:
        if Path(path).suffix.lower() in (".parquet", ".pq"):
            # A column may mix text and numbers, which Parquet cannot.
            mixed = {name: "string" for name, dtype in frame.dtypes.items() if dtype == "object"}
            frame.astype(mixed).to_parquet(partial, index=False)
        else:
            write_csv(frame, partial, index=False)


def echo_frame(frame: pd.DataFrame) -> None:
    """As CSV on standard output: in UTF-8 like any file of ours, unless a person is reading."""
    stream = sys.stdout
    if stream is not None:
        stream.flush()
        sink = stream if stream.isatty() else getattr(stream, "buffer", stream)
        write_csv(frame, sink, index=False)


def is_terminal() -> bool:
    return bool(sys.stdout and sys.stdout.isatty())


def echo_table(rows: list[list[str]]) -> None:
    from inlier.views.layout import table

    click.echo("\n".join(table(rows)))


def numbered(points: pd.DataFrame) -> pd.DataFrame:
    """With the columns `row`, which counts from 1, and `label`, which was the index."""
    points = points.rename(columns={"row": "row_", "label": "label_"})  # keys, named like these
    points = points.rename_axis("label").reset_index()
    points.insert(0, "row", range(1, len(points) + 1))
    return points


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as strict JSON can hold them."""
    from inlier.results.export import plain

    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return [dict(zip(frame.columns, map(plain, row), strict=True)) for row in cells]
