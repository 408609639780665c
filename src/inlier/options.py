"""The options of a fit, declared once for Python, the command and scikit-learn.

The command imports this to print its help, so it imports no heavy library.
"""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

MODELS = ("mixture", "hogg", "student", "normal")

Function = TypeVar("Function", bound=Callable[..., Any])

_WRAPPER = textwrap.TextWrapper(96, "    ", "    ", break_on_hyphens=False)


@dataclass(frozen=True)
class Option:
    default: Any
    help: str  # a sentence that suits every interface
    takes: str  # its type in Python, in words
    python: str = ""  # what only Python's callers need to know
    metavar: str | None = None  # of its value on the command line; None for a switch
    parse: Callable[[str], Any] = str  # that value, or the part of it after `=`
    keyed: bool = False  # whether the command takes it as NAME=VALUE, any number of times
    per_row: bool = False  # whether it takes a column's name, an array or a scalar
    in_estimator: bool = False  # whether it is a parameter of the scikit-learn estimator
    in_command: bool = True
    saved: bool = True  # False where it concerns the machine and not the result


def _option(default: Any, help: str, **details: Any) -> Any:
    return field(default=default, metadata={"option": Option(default, help, **details)})


def _column(help: str, **details: Any) -> Any:
    usual = {"takes": "column name, array or scalar", "metavar": "COL", "per_row": True}
    return _option(None, help, **usual | details)


def _by_parameter(help: str, **details: Any) -> Any:
    return _option(None, help, takes="dict", keyed=True, **details)


def _integer(default: int | None, help: str, **details: Any) -> Any:
    return _option(default, help, takes="int", metavar="N", parse=int, **details)


def _columns_or_false(text: str) -> str | tuple[str, ...] | bool:
    return text.lower() != "false" and (tuple(text.split(",")) if "," in text else text)


def _number_or_column(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def _interval(text: str) -> tuple[float | None, float | None]:
    low, high = (float(end) if end.strip() else None for end in text.split(":"))
    return low, high


@dataclass(frozen=True, kw_only=True)
class Options:
    model: str = _option(
        "mixture",
        "How outliers are treated. The default, mixture, gives each row a probability of being an "
        "outlier, as does hogg, the model of Hogg, Bovy & Lang (2010). The student model has "
        "heavy-tailed noise, and normal allows no outliers.",
        takes="str",
        metavar="NAME",
    )
    family: Any = _option(
        None,
        "The distribution of the inliers: gaussian, poisson, binomial or gamma. By default it is "
        "Gaussian, or skewed if the data call for that, and binomial for a response of two words.",
        python="An `inlier.Family` holds a log density of your own.",
        takes="str or Family",
        metavar="NAME",
        in_estimator=True,
    )
    link: str | None = _option(
        None,
        "The function of the mean that the formula describes: identity, log, logit or probit. The "
        "default is the family's usual link, or the identity for a curve.",
        takes="str",
        metavar="NAME",
        in_estimator=True,
    )
    trials: Any = _column("The number of trials in each row, for the binomial family.")
    exposure: Any = _column(
        "A factor on each row's mean count, such as a time or an area, for the Poisson family."
    )
    yerr: Any = _column(
        "The error bars of the response, as one standard deviation of the column as it is stored. "
        'A percentage such as "5%" gives error bars in proportion to the true value.',
        python="A pair `(lower, upper)` gives asymmetric error bars.",
    )
    xerr: Any = _column(
        "The error bars of a predictor, as one standard deviation or a percentage.",
        python="A pair `(lower, upper)` gives asymmetric error bars. With several predictors, "
        "pass `{predictor: error bars}`.",
        metavar="[X=]COL",
        keyed=True,
    )
    rho: Any = _column(
        "The correlation between the errors of a predictor and those of the response, or between "
        "the errors of two predictors.",
        python="With several predictors, pass `{predictor: rho}` or `{(one, other): rho}`.",
        metavar="[X[,X2]=]COL",
        keyed=True,
    )
    upper_limit: Any = _column("True where the response is censored and is only an upper limit.")
    lower_limit: Any = _column("True where the response is censored and is only a lower limit.")
    truncated_below: Any = _column(
        "The lower threshold of a truncated sample: a row whose response fell below it would not "
        "be in the table.",
        parse=_number_or_column,
    )
    truncated_above: Any = _column(
        "The upper threshold of a truncated sample: a row whose response rose above it would not "
        "be in the table.",
        parse=_number_or_column,
    )
    scatter: bool | str = _option(
        True,
        'The form of the intrinsic scatter, which is the noise beyond the error bars. "relative" '
        'is in proportion to the relation, "rescale" is one factor on the error bars, and '
        '"orthogonal" is at right angles to a line or plane. A formula such as "~ instrument" '
        "models its logarithm.",
        python="The default, `True`, fits scatter in the units of the response. `False` trusts "
        "the error bars alone.",
        takes="bool or str",
        metavar="FORM",
        in_estimator=True,
    )
    even_scatter: bool = _option(
        False,
        "Fit one scatter for all rows, even if the noise is uneven (heteroscedastic).",
        takes="bool",
        in_estimator=True,
    )
    ycov: Any = _option(
        None,
        "The covariance matrix of the response, in place of yerr. A file may be text, .npy or "
        "FITS.",
        takes="array of shape (n, n) or path",
        metavar="FILE",
    )
    serial: Any = _column(
        "The column along which the noise is serially correlated, such as time, and optionally a "
        "group within which it is. False assumes independent noise. By default the intervals are "
        "widened if the residuals are correlated.",
        python="With a group, pass `(column, group)`.",
        takes="column name, array, tuple or False",
        metavar="COL[,GROUP]",
        parse=_columns_or_false,
        in_estimator=True,
    )
    priors: str | Mapping[str, Any] | None = _option(
        None,
        'The default priors are weak and heavy-tailed. "gelman" takes Normal priors on data that '
        "are standardised as by Gelman (2008).",
        python="To set your own in the units of the data, pass `{parameter: distribution}` with "
        "frozen SciPy distributions.",
        takes='"gelman" or dict',
        metavar="gelman",
        in_estimator=True,
    )
    prior_scale: float = _option(
        1.0,
        "A factor on the width of the built-in priors. The default is 1.",
        takes="float",
        metavar="FACTOR",
        parse=float,
        in_estimator=True,
    )
    start: Mapping[str, float] | None = _by_parameter(
        "A starting value for a curve's parameter. It is only a hint, and none is needed.",
        python="Pass `{parameter: value}`.",
        metavar="NAME=NUMBER",
        parse=float,
    )
    bounds: Mapping[str, tuple[float | None, float | None]] | None = _by_parameter(
        "The range of a curve's parameter. Either end may be left open.",
        python="Pass `{parameter: (low, high)}`, with `None` for an open end.",
        metavar="NAME=LOW:HIGH",
        parse=_interval,
    )
    fixed: Mapping[str, float] | None = _by_parameter(
        "The value at which to hold a curve's parameter.",
        python="Pass `{parameter: value}`.",
        metavar="NAME=NUMBER",
        parse=float,
    )
    per: Mapping[str, str] | None = _by_parameter(
        "Give a curve's parameter a separate value in each level of a column.",
        python="Pass `{parameter: column}`.",
        metavar="NAME=COL",
    )
    pool: Mapping[str, str] | None = _by_parameter(
        "Give a curve's parameter a value in each level of a column, drawn from one population "
        "(a random effect).",
        python="Pass `{parameter: column}`.",
        metavar="NAME=COL",
    )
    decision_levels: Any = _option(
        None,
        "In a comparison of two methods, the values of x at which to report the bias of y.",
        takes="sequence of float",
        metavar="X1,X2",
        parse=_numbers,
    )
    label: Any = _column(
        "The names of the rows, by which outliers are reported.",
        python="The default is the table's index.",
        takes="column name or array",
    )
    seed: int = _integer(
        0,
        "The random seed. The default is 0. On one machine a seed gives one result, whatever the "
        "number of threads.",
    )
    chains: int = _integer(4, "The number of Markov chains. The default is 4.", in_estimator=True)
    draws: int = _integer(
        1000,
        "The number of draws in each chain. The default is 1000.",
        in_estimator=True,
    )
    threads: int | None = _integer(
        None, "The number of cores to use. The default is all of them.", saved=False
    )
    progress: bool | None = _option(
        None,
        "Whether to show a progress bar. By default a slow fit shows one in a terminal or a "
        "notebook.",
        takes="bool",
        in_command=False,
        saved=False,
    )


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Options)}
PER_ROW_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.per_row)


def takes_options(function: Function) -> Function:
    """Spell out a function's `**options` in its signature and its docstring."""
    return with_options_listed(function, OPTIONS)


def with_options_listed(function: Function, options: Mapping[str, Option]) -> Function:
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
        for name, option in options.items()
        if name not in signature.parameters
    ]
    function.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    before, heading, rest = inspect.cleandoc(function.__doc__ or "").partition("\n\nReturns\n")
    function.__doc__ = f"{before}\n\n{documented(options)}{heading}{rest}"
    return function


def documented(options: Mapping[str, Option]) -> str:
    """A section of a docstring."""
    lines = ["Other Parameters", "----------------"]
    for name, option in options.items():
        lines.append(f"{name} : {option.takes}, optional")
        text = f"{option.help} {option.python}"
        lines += _WRAPPER.wrap(text)
    return "\n".join(lines)
