"""The options that commands share, and their way from the command line to Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

from inlier.errors import InputError
from inlier.options import OPTIONS, Option
from inlier.text import printable

Command = TypeVar("Command", bound=Callable[..., Any])
FILE_OPTIONS = ("decimal", "header", "missing", "block", "sheet")
_FILE_DECORATORS = [
    click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="The decimal mark, if the file leaves it in doubt.",
    ),
    click.option("--header", metavar="N", help="The line that names the columns, or none."),
    click.option(
        "--missing",
        metavar="TEXT",
        multiple=True,
        help="Another spelling of a missing value. It may be repeated.",
    ),
    click.option(
        "--block", metavar="N", type=int, help="Which table of the file to read, counted from 1."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
]


def _declared(name: str, option: Option) -> Callable[[Command], Command]:
    flag = f"--{name.replace('_', '-')}"
    if option.metavar is None:
        return click.option(flag, is_flag=True, default=None, help=option.help)
    kind = str if option.keyed else option.parse
    return click.option(
        flag, metavar=option.metavar, type=kind, multiple=option.keyed, help=option.help
    )


# Values that Python spells in ways that a command line cannot, each after its own option.
_SPELLINGS = {
    "yerr": [
        click.option(
            "--yerr-lower", metavar="COL", help="The response's lower error bars, if asymmetric."
        ),
        click.option("--yerr-upper", metavar="COL", help="The response's upper error bars."),
    ],
    "xerr": [
        click.option(
            "--xerr-lower",
            metavar="[X=]COL",
            multiple=True,
            help="A predictor's lower error bars, if asymmetric.",
        ),
        click.option(
            "--xerr-upper", metavar="[X=]COL", multiple=True, help="A predictor's upper error bars."
        ),
    ],
    "scatter": [click.option("--no-scatter", is_flag=True, help="Trust the error bars alone.")],
}


_MODEL_DECORATORS: list[Callable[[Any], Any]] = [
    each
    for name, option in OPTIONS.items()
    if option.in_command
    for each in (_declared(name, option), *_SPELLINGS.get(name, ()))
]


def _with(options: list[Callable[[Any], Any]], command: Command) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def file_options(command: Command) -> Command:
    """Adds the options that `read_data` takes out of the command's keywords."""
    return _with(_FILE_DECORATORS, command)


def model_options(command: Command) -> Command:
    """Adds the options that `fit_options` takes."""
    return _with(_MODEL_DECORATORS, command)


def threshold_option(command: Command) -> Command:
    text = "Flag rows from this probability of being an outlier (0.95)."
    return click.option(
        "--threshold", metavar="P", type=click.FloatRange(0, 1), default=0.95, help=text
    )(command)


def fit_options(given: dict[str, Any]) -> dict[str, Any]:
    """From the command line's options to Python's."""
    options = dict(given)
    ends = options.pop("yerr_lower"), options.pop("yerr_upper")
    if any(ends):
        if not all(ends) or options["yerr"]:
            raise InputError("Give either --yerr, or both --yerr-lower and --yerr-upper.")
        options["yerr"] = ends
    if options.pop("no_scatter"):
        if options["scatter"]:
            raise InputError("Give either --scatter or --no-scatter.")
        options["scatter"] = False
    x_ends = [_keyed("xerr", options.pop(f"xerr_{end}")) for end in ("lower", "upper")]
    for name in options:
        if OPTIONS[name].keyed:
            options[name] = _keyed(name, options[name])
    if any(x_ends):
        options["xerr"] = _with_pairs(options["xerr"], *x_ends)
    return {name: value for name, value in options.items() if value is not None}


def _with_pairs(symmetric: Any, lower: Any, upper: Any) -> Any:
    """`xerr`, with the asymmetric error bars added."""
    if isinstance(lower, str) and isinstance(upper, str) and not symmetric:
        return lower, upper
    keyed = all(isinstance(each, dict) for each in (symmetric or {}, lower, upper))
    if not keyed or lower.keys() != upper.keys() or lower.keys() & (symmetric or {}).keys():
        raise InputError("Give a predictor either --xerr, or both --xerr-lower and --xerr-upper.")
    return (symmetric or {}) | {name: (lower[name], upper[name]) for name in lower}


def _keyed(name: str, texts: tuple[str, ...]) -> Any:
    """`{key: value}` from each KEY=VALUE. A lone column needs no key."""
    option, flag = OPTIONS[name], f"--{name.replace('_', '-')}"
    if option.per_row and len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    form = "PREDICTOR=COLUMN, when it is given more than once" if option.per_row else option.metavar
    values: dict[Any, Any] = {}
    for text in texts:
        try:
            left, right = text.split("=", 1)
            value = option.parse(right)
        except ValueError:
            raise InputError(printable(f"{flag} takes {form}, not '{text}'.")) from None
        key = tuple(left.strip().split(",", 1)) if name == "rho" and "," in left else left.strip()
        if key in values:
            raise InputError(printable(f"{flag} is given twice for '{left}'."))
        values[key] = value
    return values or None
