"""`inlier compare`"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import click

from inlier.cli import common
from inlier.cli.options import file_options, fit_options, model_options, threshold_option
from inlier.errors import InputError
from inlier.outputs import check_destination, replacing
from inlier.text import quoted

if TYPE_CHECKING:
    from inlier.data.spec import Spec
    from inlier.data.table import Table

_BY_PARAMETER = ("start", "bounds", "fixed", "per", "pool")


@click.command(short_help="Rank formulas or models by how well they predict.")
@click.argument("file")
@click.argument("formulas", metavar="FORMULA...", nargs=-1, required=True)
@model_options
@file_options
@threshold_option
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON.")
@click.option("--plot", metavar="FILE", help="Draw the relations: .png, .pdf or .svg.")
def compare(
    file: str,
    formulas: tuple[str, ...],
    threshold: float,
    as_json: bool,
    plot: str | None,
    **given: Any,
) -> None:
    """Rank each FORMULA under each --model by how well it predicts the table in FILE.

    One formula and no --model compares the four models. The exit status is as for `inlier fit`.
    """
    from inlier.fits import result_of, run
    from inlier.results.comparison import comparison, require_psis
    from inlier.results.export import to_dict
    from inlier.views.layout import table
    from inlier.views.side_by_side import parameter_rows, ranking_rows

    require_psis()
    if plot:
        from inlier.views import plots

        plots.check_plot_suffix(check_destination(plot, common.source_of(file)))
    data = common.read_data(file, given)
    specs = _specs(formulas, given, data)
    fits = {name: result_of(run(spec, data)) for name, spec in specs.items()}
    frame, messages = comparison(fits, threshold)
    fits = {name: fits[name] for name in frame.index}

    if as_json:
        ranks = json.loads(frame.reset_index().to_json(orient="records", double_precision=15))
        documents = [to_dict(fit, threshold) for fit in fits.values()]
        rows = [
            {key: value for key, value in rank.items() if "(" not in key}
            | {key: document[key] for key in ("parameters", "unbounded", "warnings")}
            for rank, document in zip(ranks, documents, strict=True)
        ]
        common.echo_json({"fits": rows, "warnings": messages})
    else:
        blocks = table(ranking_rows(frame)), table(parameter_rows(fits, threshold))
        click.echo("\n\n".join("\n".join(block) for block in blocks))
    for text in dict.fromkeys(text for fit in fits.values() for text in fit.warnings):
        names = (name for name, fit in fits.items() if text in fit.warnings)
        common.echo_warnings([f"{', '.join(names)}: {text}"])
    common.echo_warnings(messages)
    if plot:
        figure = plots.blank_figure()
        plots.plot_relations(fits, figure.add_subplot(), threshold=threshold)
        with replacing(plot) as partial:
            plots.save_figure(figure, partial)
    if not frame["converged"].all():
        raise SystemExit(common.NOT_CONVERGED)


# Here alone, --model may be repeated.
_MODELS = click.Option(
    ["--model"],
    metavar="NAME",
    multiple=True,
    help="A model to fit: mixture, hogg, student or normal. It may be repeated.",
)
compare.params = [_MODELS if each.name == "model" else each for each in compare.params]


def _specs(formulas: tuple[str, ...], given: dict[str, Any], data: Table) -> dict[str, Spec]:
    """Named by whichever of the formula and the model varies."""
    from inlier.data.expression import IDENTIFIER
    from inlier.data.named_curves import NAMED_CURVES
    from inlier.data.observations import observe
    from inlier.data.replicates import stacked
    from inlier.data.spec import Spec
    from inlier.model.distributions import models_for

    formulas = tuple(dict.fromkeys(formulas))
    asked = [name.strip() for text in given.pop("model") for name in text.split(",")]
    options = fit_options(given)
    by_parameter = {key: options.pop(key, {}) for key in _BY_PARAMETER}
    mentioned = {formula: set(IDENTIFIER.findall(formula)) for formula in formulas}
    for names in mentioned.values():
        names.update(*(NAMED_CURVES[name].parameters for name in names & NAMED_CURVES.keys()))
    for key, values in by_parameter.items():
        if unused := set(values).difference(*mentioned.values()):
            raise InputError(f"--{key} is given for {quoted(min(unused))}, which no formula has.")

    specs = {}
    for formula, names in mentioned.items():
        own = {  # so that a line and a curve can be compared
            key: {name: value for name, value in values.items() if name in names} or None
            for key, values in by_parameter.items()
        }
        usual = Spec(formula).with_options(options | own)
        if not asked and len(formulas) == 1:
            asked = models_for(usual, observe(*stacked(usual, data)))
        models = dict.fromkeys(asked or [usual.model])
        for model in models:
            title = formula if len(models) == 1 else f"{formula} ({model})"
            specs[title if len(formulas) > 1 else model] = Spec(formula).with_options(
                options | own | {"model": model}
            )
    return specs
