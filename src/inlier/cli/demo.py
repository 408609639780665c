"""`inlier demo`"""

from __future__ import annotations

from pathlib import Path

import click

from inlier.cli import common
from inlier.errors import InputError
from inlier.outputs import check_destination, replacing
from inlier.text import printable

MODELS = ("normal", "student", "hogg")


@click.command(short_help="Run the case study of Hogg, Bovy & Lang (2010).")
@click.option(
    "--out",
    metavar="DIR",
    default="inlier-demo",
    help="The folder for the picture and the report (inlier-demo).",
)
def demo(out: str) -> None:
    """Fit the 20 points of Hogg, Bovy & Lang (2010) in three ways, and show the case study."""
    try:
        Path(out).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(printable(f"Cannot make the folder '{out}': {error.strerror}.")) from error
    picture, report = (check_destination(Path(out, name)) for name in ("demo.png", "report.html"))

    from inlier.data.spec import Spec
    from inlier.data.table import as_table
    from inlier.datasets import hogg2010
    from inlier.fits import result_of, run
    from inlier.views.case_study import case_study_figure, case_study_text
    from inlier.views.plots import save_figure
    from inlier.views.report import case_study_html

    data = as_table(hogg2010())
    spec = Spec("y ~ x", yerr="sigma_y", scatter=False, priors="gelman")
    fits = {name: result_of(run(spec.with_options({"model": name}), data)) for name in MODELS}
    click.echo(case_study_text(fits))
    with replacing(picture) as partial:
        save_figure(case_study_figure(fits), partial)
    click.echo(f"\nPicture: {printable(picture)}")
    with replacing(report) as partial:
        partial.write_text(case_study_html(fits), encoding="utf-8")
    click.echo(f"Report:  {printable(report)}")
    if not all(fit.converged for fit in fits.values()):
        raise SystemExit(common.NOT_CONVERGED)
