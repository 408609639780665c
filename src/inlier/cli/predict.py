"""`inlier predict`"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from inlier.cli import common
from inlier.cli.frames import echo_frame, records
from inlier.cli.options import file_options, threshold_option
from inlier.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from inlier.data.table import Table
    from inlier.fits import Fit


@click.command(short_help="Predict at new rows from a saved fit.")
@click.argument("saved")
@click.argument("file")
@click.option("--yerr", metavar="COL", help="The new rows' error bars, if not the fit's column.")
@file_options
@threshold_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of CSV.")
def predict(
    saved: str, file: str, yerr: str | None, threshold: float, as_json: bool, **given: Any
) -> None:
    """Predict, from the fit in SAVED, at the rows of FILE (- for standard input).

    Prints the relation with its 95% interval, and the interval of a new inlier. Where FILE has
    the response too, each row also gets its probability of being an outlier, and a verdict.
    """
    from inlier.fits import load, result_of

    fit = load(saved)
    frame = _predictions(fit, common.read_data(file, given), yerr, threshold)
    if as_json:
        common.echo_json({"formula": result_of(fit).spec.formula, "points": records(frame)})
    else:
        echo_frame(frame)
    common.echo_warnings(f"In the saved fit: {message}" for message in fit.warnings)


def _predictions(fit: Fit, table: Table, yerr: str | None, threshold: float) -> pd.DataFrame:
    from inlier.data.expression import names_in
    from inlier.data.names import matches
    from inlier.fits import result_of

    frame = fit.predict(table, yerr=yerr).reset_index(drop=True)
    frame.insert(0, "row", range(1, len(frame) + 1))
    if isinstance(label := result_of(fit).spec.label, str) and matches(label, table.names):
        frame.insert(1, "label", table.raw(label))
    response = names_in(result_of(fit).observations.formula.response)
    if all(matches(name, table.names) and table.present(name).any() for name in response):
        options: Any = {"label": None} | ({"yerr": yerr} if yerr else {})
        for name in ("upper_limit", "lower_limit"):  # a file without the flags has no limits
            column = getattr(result_of(fit).spec, name)
            if isinstance(column, str) and not matches(column, table.names):
                options[name] = None
        try:
            points = fit.classify(table, threshold, **options)
        except InputError as error:
            raise InputError(
                f"The file has the response, but its rows cannot be judged. {error}"
            ) from error
        for name in ("p_outlier", "verdict"):
            frame[name] = points[name].to_numpy()
    return frame
