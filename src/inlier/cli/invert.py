"""`inlier invert`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from inlier.cli import common
from inlier.cli.frames import echo_frame, echo_table, is_terminal, records, write_frame
from inlier.cli.options import file_options
from inlier.errors import InputError
from inlier.outputs import check_destination
from inlier.text import counted, listing, printable, quoted, unused_name

if TYPE_CHECKING:
    import pandas as pd

    from inlier.data.table import Table
    from inlier.fits import Fit

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
_MOST_STANDARDS = 1000  # rows; with more, limits and recoveries are worked out only on request


@click.command(short_help="Read unknowns from a saved standard curve.")
@click.argument("saved")
@click.argument("file", required=False)
@click.option(
    "--by",
    metavar="COL",
    multiple=True,
    help="Rows with the same value in this column are replicates of one unknown.",
)
@click.option("--dilution", metavar="COL", help="A factor on each unknown's result.")
@click.option("--x", metavar="COL", help="The predictor to read, where several could be.")
@click.option("--within", metavar="LOW:HIGH", help="The range of x, if not that of the standards.")
@click.option("--exact", is_flag=True, help="The values are levels of the curve, with no noise.")
@click.option("--yerr", metavar="COL", help="The readings' error bars, if not the fit's column.")
@click.option(
    "--cv",
    metavar="SHARE",
    default=0.1,
    type=_SHARE,
    help="The relative precision that defines the limits of quantification (0.1).",
)
@click.option("--recoveries", metavar="FILE", help="Write each standard's recovery.")
@file_options
@click.option("--table", is_flag=True, help="Print a table to read, even into a pipe.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with limits and recoveries.")
def invert(saved: str, file: str | None, as_json: bool, table: bool, **given: Any) -> None:
    """Read x from the responses in FILE (- for standard input), on the fit in SAVED.

    Prints each unknown's median, 95% interval and status. With no FILE, prints the limits of
    detection and quantification, and each standard's recovery.
    """
    from inlier.fits import load

    if path := given.pop("recoveries"):
        for source in filter(None, (saved, file and common.source_of(file))):
            path = check_destination(path, source)
    fit, frames, x = load(saved), {}, given["x"]
    if file is not None:
        frames["unknowns"], x = _unknowns(fit, common.read_data(file, given), given)
    if file is None or path:
        frames["recoveries"] = _flat(fit.recoveries(x=x))
    if file is None or (fit.n <= _MOST_STANDARDS and not given["exact"]):
        try:
            if as_json and "recoveries" not in frames:
                frames["recoveries"] = _flat(fit.recoveries(x=x))
            frames["limits"] = _flat(fit.detection_limits(cv=given["cv"], x=x))
        except InputError as error:  # as for an x that is no amount
            if file is None:
                common.echo_warnings([str(error)])
    _print(frames, as_json=as_json, as_table=table or is_terminal())
    common.echo_warnings(f"In the saved fit: {message}" for message in fit.warnings)
    if path:
        write_frame(frames["recoveries"], path)


def _unknowns(fit: Fit, table: Table, given: dict[str, Any]) -> tuple[pd.DataFrame, str]:
    """Also the predictor that was read."""
    from inlier.fits import result_of
    from inlier.results.inversion import invert

    by = [*map(table.resolve, given["by"])] or None
    options = {name: given[name] for name in ("x", "dilution", "exact", "yerr")}
    frame, x, warnings = invert(
        result_of(fit), table, by, within=_range(given["within"]), **options
    )
    if "left_out" in frame and (wild := frame["left_out"]).any():
        names = listing([str(each) for each in frame.index[wild > 0].tolist()])
        warnings.append(f"Left out {counted(int(wild.sum()), 'wild replicate')}, of {names}.")
    common.echo_warnings(warnings)
    return _flat(frame if by else frame.rename_axis("row")), x


def _range(text: str | None) -> list[float | str | None] | None:
    """An end that is no number may be a date."""
    from inlier.data.numerals import read_number

    if text is None:
        return None
    if len(ends := [end.strip() for end in text.split(":")]) != 2:
        raise InputError(f"--within takes LOW:HIGH, not {quoted(text)}.")
    return [(end or None) if (x := read_number(end)) is None else x for end in ends]


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """With its index as columns."""
    return frame.reset_index(names=[unused_name(str(n), frame.columns) for n in frame.index.names])


def _print(frames: dict[str, pd.DataFrame], *, as_json: bool, as_table: bool) -> None:
    from inlier.views.calibration import limit_lines, reading_rows

    if as_json:
        common.echo_json({name: records(frame) for name, frame in frames.items()})
        return
    shown = frames.get("unknowns", frames.get("recoveries"))
    assert shown is not None
    as_table |= "unknowns" not in frames
    if as_table:
        echo_table(reading_rows(shown))
    else:
        echo_frame(shown)
    if "limits" in frames:
        lines = ["", *limit_lines(frames["limits"])] if as_table else limit_lines(frames["limits"])
        click.echo("\n".join(map(printable, lines)), err=not as_table)
