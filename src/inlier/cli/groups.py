"""`inlier fit --by`"""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from inlier.cli import common, streams
from inlier.cli.frames import echo_frame, is_terminal, numbered, records, write_frame
from inlier.cli.options import FILE_OPTIONS
from inlier.errors import FitWarning, InputError, import_extra
from inlier.outputs import is_stream, replacing
from inlier.text import printable, quoted

if TYPE_CHECKING:
    import pandas as pd

    from inlier.groups.checkpoint import Checkpoint
    from inlier.groups.results import GroupFits

TABLES = ("parameters", "groups", "points", "wide")
_SECONDS_TO_CONNECT = 10


class View(NamedTuple):
    """How the groups are to be shown."""

    as_json: bool
    as_table: bool
    sort: str | None


def default_checkpoint(outputs: Mapping[str, str]) -> str | None:
    """Beside the first output that is an ordinary file."""
    paths = (os.path.expanduser(outputs[name]) for name in TABLES if name in outputs)
    return next((f"{path}.checkpoint" for path in paths if not is_stream(path)), None)


def for_workers(scheduler: str | None, file: str, formula: str, given: dict[str, Any]) -> Any:
    """Parquet as a Dask DataFrame that the workers read, unless the job needs the whole table."""
    if scheduler is None or given["ycov"] or any(given[name] for name in FILE_OPTIONS):
        return None
    from inlier.data.files import parquet
    from inlier.data.replicates import Replicates

    if not parquet.holds_parquet(path := os.path.expanduser(file)):
        return None
    import_extra("dask.dataframe", "dask", "--scheduler")
    try:
        frame = parquet.read_lazily(path)
    except InputError as error:
        raise InputError(f"Cannot read {quoted(file, 200)}. {error}") from None
    if Replicates.named_in(formula, list(frame.columns)):
        return None
    for name in FILE_OPTIONS:
        del given[name]
    return frame


def fit_by(
    formula: str,
    table: Any,
    by: Sequence[str],
    options: dict[str, Any],
    outputs: Mapping[str, str],
    *,
    scheduler: str | None,
    threshold: float,
    view: View,
) -> bool:
    """Fit, write and print. Returns whether every fitted group converged."""
    from inlier.groups.api import fit_groups
    from inlier.groups.checkpoint import Checkpoint

    checkpoint = Checkpoint(outputs["checkpoint"]) if "checkpoint" in outputs else None
    with _client(scheduler) as client, _resumable(checkpoint), warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # they are echoed below
        fits = fit_groups(
            formula, table, by, client, threshold=threshold, checkpoint=checkpoint, **options
        )
        _deliver(fits, outputs, view)
    common.echo_warnings(fits.warnings)
    return fits.converged


def _deliver(fits: GroupFits, outputs: Mapping[str, str], view: View) -> None:
    tables = {"parameters": fits.parameters, "groups": fits.groups}
    if view.as_json or "points" in outputs:
        on_workers = hasattr(fits.points, "compute")
        tables["points"] = numbered(fits.points.compute() if on_workers else fits.points)
    writers: dict[str, Callable[[str], None]] = {
        **{name: partial(write_frame, table) for name, table in tables.items()},
        "wide": lambda path: write_frame(fits.wide(view.sort), path),
        "plot": partial(_write_grid, fits, view.sort),
        "report": partial(fits.report, sort=view.sort),
    }
    writing = [partial(write, outputs[name]) for name, write in writers.items() if name in outputs]
    common.write_each([*writing, partial(_print, fits, tables, outputs, view)])


def _print(
    fits: GroupFits, tables: Mapping[str, pd.DataFrame], outputs: Mapping[str, str], view: View
) -> None:
    if view.as_json:
        document = {name: records(table) for name, table in tables.items()}
        common.echo_json({"converged": fits.converged, **document, "warnings": fits.warnings})
    elif view.as_table:
        click.echo(fits.table(view.sort))
    elif "parameters" in outputs or "wide" in outputs:
        click.echo(fits.headline)
    elif is_terminal() or view.sort:
        click.echo(fits.table(view.sort))
    else:
        echo_frame(fits.parameters)


def _write_grid(fits: GroupFits, sort: str | None, path: str) -> None:
    from inlier.groups.results import MOST_PANELS
    from inlier.views.plots import blank_figure, save_figure

    figure = fits.plot(sort=sort, figure=blank_figure())
    with replacing(path) as unfinished:
        save_figure(figure, unfinished)
    if len(fits.groups) > MOST_PANELS:
        common.echo_warnings([f"The picture has the first {MOST_PANELS} groups."])


@contextmanager
def _resumable(checkpoint: Checkpoint | None) -> Iterator[None]:
    """This job's part of the checkpoint goes only once the results are safely written."""
    if checkpoint is None:
        yield
        return
    path = checkpoint.path
    if os.path.exists(path):
        click.echo(printable(f"Resuming from '{path}', if it is of this same job."), err=True)
    try:
        yield
    except KeyboardInterrupt:
        if os.path.exists(path):
            click.echo(
                printable(f"Finished groups are in '{path}'. Run again to resume."), err=True
            )
        raise
    except InputError:
        if checkpoint.run and not checkpoint.holds_fits():
            checkpoint.discard()
        raise
    if isinstance(streams.output_error(), BrokenPipeError | None):
        checkpoint.discard()
        if os.path.exists(path):
            click.echo(printable(f"'{path}' is kept: it holds another job's groups."), err=True)


@contextmanager
def _client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        message = f"Cannot reach a Dask scheduler at {quoted(address)}: {printable(error)}"
        raise InputError(message) from error
    with client:
        yield client
