"""`inlier fit`"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inlier.cli import common, groups
from inlier.cli.frames import numbered, write_frame
from inlier.cli.options import file_options, fit_options, model_options, threshold_option
from inlier.errors import InputError
from inlier.outputs import check_destination, replacing
from inlier.text import quoted

if TYPE_CHECKING:
    from inlier.data.table import Table
    from inlier.fits import Fit

_FOR_ONE_FIT = ("describe", "save", "levels")
_FOR_GROUPS = ("parameters", "groups", "wide", "table", "sort", "checkpoint", "scheduler")
_OUTPUTS = (
    "save",
    "points",
    "levels",
    "plot",
    "report",
    "parameters",
    "groups",
    "wide",
    "checkpoint",
)


@click.command(short_help="Fit a formula to a table, and find its outliers.")
@click.argument("file")
@click.argument("formula")
@model_options
@file_options
@threshold_option
@click.option(
    "--derive",
    metavar="NAME=EXPRESSION",
    multiple=True,
    help="A function of the parameters to report. It may be repeated.",
)
@click.option(
    "--contrasts",
    metavar="COL[=LEVEL]",
    multiple=True,
    help="Compare each pair of a category's levels, or each level with one.",
)
@click.option("--describe", is_flag=True, help="Print the likelihood and the priors too.")
@click.option("--json", "as_json", is_flag=True, help="Print the fit as JSON.")
@click.option("--points", metavar="FILE", help="Write each row's verdict: .csv or .parquet.")
@click.option(
    "--levels",
    metavar="FILE",
    help="Write the effects of pooled groups, or the values of a curve's levels.",
)
@click.option("--plot", metavar="FILE", help="Draw the fit: .png, .pdf, .svg, .jpg, .tif or .webp.")
@click.option("--report", metavar="FILE", help="Write a self-contained HTML report.")
@click.option("--save", metavar="FILE", help="Save the fit, for predict, invert or inlier.load.")
@click.option("--by", metavar="COL", multiple=True, help="Fit each group of rows on its own.")
@click.option(
    "--parameters",
    metavar="FILE",
    help="With --by: write every group's parameters, as .csv or .parquet.",
)
@click.option("--groups", metavar="FILE", help="With --by: write each group's size and warnings.")
@click.option("--wide", metavar="FILE", help="With --by: write a row of values for each group.")
@click.option("--table", is_flag=True, help="With --by: print a table to read, even into a pipe.")
@click.option("--sort", metavar="[-]NAME", help="With --by: order the groups by this value.")
@click.option("--checkpoint", metavar="FILE", help="With --by: where finished groups are kept.")
@click.option("--scheduler", metavar="ADDRESS", help="With --by: fit on this Dask cluster.")
def fit(file: str, formula: str, threshold: float, as_json: bool, **given: Any) -> None:
    """Fit FORMULA, such as "y ~ x", to the table in FILE (- for standard input).

    An option of the form NAME=VALUE may be repeated.
    The exit status is 2 for bad input, and 3 where the sampler did not converge.
    """
    by = given.pop("by")
    for name in _FOR_ONE_FIT if by else _FOR_GROUPS:
        if given[name]:
            raise InputError(f"--{name} {'is for a single fit, not for' if by else 'needs'} --by.")
    describe, scheduler = given.pop("describe"), given.pop("scheduler")
    view = groups.View(as_json, given.pop("table"), given.pop("sort"))
    wanted = _wanted(given.pop("derive"), given.pop("contrasts"))
    outputs = {name: path for name in _OUTPUTS if (path := given.pop(name))}
    may_resume = "checkpoint" in outputs
    if by and (checkpoint := groups.default_checkpoint(outputs)):
        outputs.setdefault("checkpoint", checkpoint)
    source = common.source_of(file)
    for path in outputs.values() if given["ycov"] else ():
        check_destination(path, given["ycov"])
    outputs = {name: str(check_destination(path, source)) for name, path in outputs.items()}
    if len({os.path.realpath(path) for path in outputs.values()}) < len(outputs):
        raise InputError("Two outputs have the same file name.")
    if "plot" in outputs:
        from inlier.views.plots import check_plot_suffix

        check_plot_suffix(Path(outputs["plot"]))
    table = None if may_resume else groups.for_workers(scheduler, file, formula, given)
    if table is None:
        table = common.read_data(file, given)
    else:
        outputs.pop("checkpoint", None)
    options = fit_options(given)

    if by:
        converged = groups.fit_by(
            formula,
            table,
            by,
            options | wanted,
            outputs,
            scheduler=scheduler,
            threshold=threshold,
            view=view,
        )
    else:
        fitted = _fit(formula, table, options)
        wanted, fault = _if_derivable(fitted, wanted)
        _print(fitted, threshold, wanted, as_json=as_json, describe=describe)
        writers = _WRITERS | {"report": lambda fit, path, p: fit.report(path, p, **wanted)}
        common.write_each(
            partial(writers[name], fitted, Path(path), threshold) for name, path in outputs.items()
        )
        if fault:
            raise fault
        converged = fitted.converged
    if not converged:
        raise SystemExit(common.NOT_CONVERGED)


def _wanted(derive: tuple[str, ...], contrasts: tuple[str, ...]) -> dict[str, Any]:
    """The keywords `derive` and `contrasts`."""
    formulas: dict[str, str] = {}
    for text in derive:
        name, _, expression = (each.strip() for each in text.partition("="))
        if not (name and expression):
            raise InputError(f"--derive takes NAME=EXPRESSION, not {quoted(text)}.")
        if name in formulas:
            raise InputError(f"--derive is given twice for {quoted(name)}.")
        formulas[name] = expression
    pairs = (text.partition("=") for text in contrasts)
    return {"derive": formulas, "contrasts": {name: level or None for name, _, level in pairs}}


def _if_derivable(fitted: Fit, wanted: dict[str, Any]) -> tuple[dict[str, Any], InputError | None]:
    """The parameters' names are known only now. A mistyped one must not cost the fit."""
    from inlier.fits import result_of
    from inlier.results.derived import Derivations

    try:
        Derivations.asked_for(**wanted).of(result_of(fitted))
    except InputError as error:
        return _wanted((), ()), error
    return wanted, None


def _fit(formula: str, table: Table, options: dict[str, Any]) -> Fit:
    from inlier.data.spec import Spec
    from inlier.fits import run

    return run(Spec(formula).with_options(options), table)


def _print(
    fitted: Fit, threshold: float, wanted: dict[str, Any], *, as_json: bool, describe: bool
) -> None:
    from inlier.fits import result_of
    from inlier.results.derived import Derivations
    from inlier.views.terminal import fit_text

    result, derivations = result_of(fitted), Derivations.asked_for(**wanted)
    if as_json:
        common.echo_json(fitted.to_dict(threshold, **wanted))
    else:
        click.echo(fit_text(result, threshold, derivations, warnings=False))
    if describe:
        click.echo(f"\n{fitted.describe()}", err=as_json)
    common.echo_warnings([*fitted.warnings, *derivations.of(result).warnings])


def _write_plot(fitted: Fit, path: Path, threshold: float) -> None:
    from inlier.fits import result_of
    from inlier.views.plots import save_fit_plot

    with replacing(path) as unfinished:
        save_fit_plot(result_of(fitted), unfinished, threshold=threshold)


def _write_levels(fitted: Fit, path: Path, threshold: float) -> None:
    import pandas as pd

    from inlier.fits import result_of
    from inlier.results.curve_levels import all_levels

    groups: list[Any] = [each.group for each in all_levels(result_of(fitted))] or [None]
    frames = {group: fitted.levels(group).reset_index() for group in groups}
    write_frame(pd.concat(frames, names=["group"]).reset_index("group"), path)


_WRITERS: dict[str, Callable[[Fit, Path, float], None]] = {
    "save": lambda fitted, path, _: fitted.save(path),
    "points": lambda fitted, path, threshold: write_frame(numbered(fitted.points(threshold)), path),
    "levels": _write_levels,
    "plot": _write_plot,
}
