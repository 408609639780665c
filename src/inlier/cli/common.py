"""What the commands share: the model's options, reading the file, and reporting."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from inlier.errors import FitWarning, InputError
from inlier.text import printable

if TYPE_CHECKING:
    import pandas as pd

    from inlier.data.spec import Options

Command = TypeVar("Command", bound=Callable[..., Any])

BAD_INPUT = 2
NOT_CONVERGED = 3
CLOSED_PIPE = 141  # what a shell reports for any program that a closed pipe has stopped

_option = click.option
_FILE_OPTIONS = [
    _option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where in doubt."),
    _option("--sheet", metavar="NAME", help="The sheet of a workbook."),
]
_MODEL_OPTIONS = [
    _option("--yerr", metavar="COL", help="The response's error bars, one standard deviation."),
    _option("--yerr-lower", metavar="COL", help="With --yerr-upper: asymmetric error bars."),
    _option("--yerr-upper", metavar="COL"),
    _option("--xerr", metavar="[X=]COL", multiple=True, help="A predictor's error bars."),
    _option(
        "--rho", metavar="[X=]COL", multiple=True, help="Their correlation with y's (or X1,X2=COL)."
    ),
    _option("--upper-limit", metavar="COL", help="True where the response is an upper limit."),
    _option("--lower-limit", metavar="COL", help="True where it is a lower limit."),
    _option(
        "--model",
        metavar="M",
        default="mixture",
        help="mixture (default), hogg, student or normal.",
    ),
    _option("--no-scatter", is_flag=True, help="Trust the error bars alone."),
    _option("--even-scatter", is_flag=True, help="Fit one scatter even if the noise is uneven."),
    _option("--priors", type=click.Choice(["gelman"]), help="The classic fixed priors."),
    _option("--start", metavar="NAME=VALUE", multiple=True, help="A curve's parameter, roughly."),
    _option("--bounds", metavar="NAME=LOW:HIGH", multiple=True, help="Either end may be empty."),
    _option("--label", metavar="COL", help="The column that names the rows."),
    _option("--seed", type=int, default=0, help="One seed gives one result."),
    _option("--chains", type=int, help="Markov chains (4)."),
    _option("--draws", type=int, help="Draws in each chain (1000)."),
    _option("--threads", type=int, help="Cores to use (all)."),
]


def _with(options: list[Callable[[Command], Command]]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def file_options(command: Command) -> Command:
    """Adds the options that `read_data` takes out of the command's keywords."""
    return _with(_FILE_OPTIONS)(command)


def model_options(command: Command) -> Command:
    """Adds the options that `fit_options` takes."""
    return _with(_MODEL_OPTIONS)(command)


def threshold_option(command: Command) -> Command:
    text = "Flag rows from this probability of being an outlier (0.95)."
    return _option(
        "--threshold", metavar="P", type=click.FloatRange(0, 1), default=0.95, help=text
    )(command)


def read_data(file: str, given: dict[str, Any]) -> pd.DataFrame:
    """The file's table, with its rows numbered from 1."""
    from inlier.data.files import read_table

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FitWarning)
        frame = read_table(file, sheet=given.pop("sheet"), decimal=given.pop("decimal"))
    echo_warnings(str(each.message) for each in caught if each.category is FitWarning)
    frame.index += 1
    return frame


def fit_options(given: dict[str, Any]) -> Options:
    """From the command line's options to Python's."""
    options: Any = dict(given)
    ends = options.pop("yerr_lower"), options.pop("yerr_upper")
    if any(ends):
        if not all(ends) or options["yerr"]:
            raise InputError("Give either --yerr, or both --yerr-lower and --yerr-upper.")
        options["yerr"] = ends
    options["scatter"] = not options.pop("no_scatter")
    options["xerr"], options["rho"] = (_by_predictor(name, given[name]) for name in ("xerr", "rho"))
    options["start"] = _assignments("start", given["start"], float, "NAME=NUMBER")
    options["bounds"] = _assignments("bounds", given["bounds"], _interval, "NAME=LOW:HIGH")
    return {name: value for name, value in options.items() if value is not None}  # type: ignore[return-value]


def _by_predictor(option: str, texts: tuple[str, ...]) -> Any:
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    columns = _assignments(option, texts, str, "PREDICTOR=COLUMN, when it is given more than once")
    pairs = option == "rho"
    if not columns:
        return None
    return {
        tuple(name.split(",", 1)) if pairs and "," in name else name: column
        for name, column in columns.items()
    }


def _assignments(
    option: str, texts: tuple[str, ...], convert: Callable[[str], Any], form: str
) -> dict[str, Any] | None:
    values: dict[str, Any] = {}
    for text in texts:
        try:
            name, value = text.split("=", 1)
            converted = convert(value)
        except ValueError:
            raise InputError(printable(f"--{option} takes {form}, not '{text}'.")) from None
        if name.strip() in values:
            raise InputError(printable(f"--{option} is given twice for '{name}'."))
        values[name.strip()] = converted
    return values or None


def _interval(text: str) -> tuple[float | None, float | None]:
    low, high = (float(end) if end.strip() else None for end in text.split(":"))
    return low, high


def source_of(file: str) -> str:
    """The path that no output may replace."""
    return "/dev/stdin" if file == "-" else file


def write_each(writers: Iterable[Callable[[], object]]) -> None:
    """An output that cannot be written does not cost the others."""
    failures = []
    for write in writers:
        try:
            write()
        except InputError as error:
            failures.append(str(error))
    if failures:
        raise InputError(" ".join(failures))


def echo_json(document: Any) -> None:
    click.echo(json.dumps(document, allow_nan=False))


def echo_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        click.echo(f"Warning: {printable(message)}", err=True)
