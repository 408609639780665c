"""`inlier fit --by`"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inlier.cli import common
from inlier.cli.frames import numbered, records, write_frame
from inlier.errors import FitWarning, InputError, import_extra
from inlier.text import printable, quoted, write_csv

if TYPE_CHECKING:
    import pandas as pd

    from inlier.data.spec import Options
    from inlier.groups.frames import GroupFits

TABLES = ("parameters", "groups", "points")
_SECONDS_TO_CONNECT = 10


def default_checkpoint(outputs: Mapping[str, str]) -> str | None:
    """Beside the first output that is an ordinary file."""
    paths = (Path(outputs[name]) for name in TABLES if name in outputs)
    ordinary = (path for path in paths if path.resolve().is_file() or not path.exists())
    return next((f"{path}.checkpoint" for path in ordinary if path.parent != Path("/dev")), None)


def fit_by(
    formula: str,
    frame: pd.DataFrame,
    by: Sequence[str],
    options: Options,
    outputs: Mapping[str, str],
    *,
    scheduler: str | None,
    threshold: float,
    as_json: bool,
) -> bool:
    """Fit, write and print. Returns whether every fitted group converged."""
    from inlier.groups.api import fit_groups

    checkpoint = outputs.get("checkpoint")
    with _client(scheduler) as client, _resumable(checkpoint), warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # they are echoed below
        fits = fit_groups(
            formula, frame, by, client, threshold=threshold, checkpoint=checkpoint, **options
        )
        _deliver(fits, outputs, as_json)
    common.echo_warnings(fits.warnings)
    return fits.converged


def _deliver(fits: GroupFits, outputs: Mapping[str, str], as_json: bool) -> None:
    tables = {"parameters": fits.parameters, "groups": fits.groups, "points": numbered(fits.points)}
    for name in tables.keys() & outputs.keys():
        write_frame(tables[name], outputs[name])
    if as_json:
        document = {name: records(table) for name, table in tables.items()}
        common.echo_json({"converged": fits.converged, **document, "warnings": fits.warnings})
    elif "parameters" in outputs:
        click.echo(fits.headline)
    else:
        write_csv(fits.parameters, sys.stdout, index=False)


@contextmanager
def _resumable(checkpoint: str | None) -> Iterator[None]:
    """The checkpoint goes only once the results are safely written."""
    if checkpoint is None:
        yield
        return
    path = Path(checkpoint)
    is_new = not path.exists()
    if not is_new:
        click.echo(printable(f"Resuming from '{path}', if it is of this same job."), err=True)
    try:
        yield
    except KeyboardInterrupt:
        if path.exists():
            click.echo(
                printable(f"Finished groups are in '{path}'. Run again to resume."), err=True
            )
        raise
    except InputError:
        from inlier.groups.checkpoint import holds_fits

        if is_new and path.exists() and not holds_fits(path):
            path.unlink()
        raise
    path.unlink(missing_ok=True)


@contextmanager
def _client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        message = f"Cannot reach a Dask scheduler at {quoted(address)}: {printable(error)}"
        raise InputError(message) from error
    with client:
        yield client
