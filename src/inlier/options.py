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


@dataclass(frozen=True)
class Option:
    default: Any
    help: str  # a sentence that suits every interface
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
    return _option(None, help, **{"metavar": "COL", "per_row": True} | details)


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
        "How outliers are treated: mixture (the default), hogg, student or normal.",
        metavar="NAME",
    )
    family: Any = _option(
        None,
        "The law of the good rows: gaussian, poisson, binomial or gamma.",
        python="An `inlier.Family` holds a log density of your own.",
        metavar="NAME",
        in_estimator=True,
    )
    link: str | None = _option(
        None,
        "What the formula gives of the mean: identity, log, logit or probit. By default it is the "
        "family's usual link, and the identity for a curve.",
        metavar="NAME",
        in_estimator=True,
    )
    trials: Any = _column("How many trials each row's successes are out of, for the binomial.")
    exposure: Any = _column("A factor on each row's mean count, such as a time, for the Poisson.")
    yerr: Any = _column(
        'The response\'s error bars, one standard deviation; or a share of it, as "5%".',
        python="`(lower, upper)` gives asymmetric ones.",
    )
    xerr: Any = _column(
        "A predictor's error bars, or a share of it.",
        python="`(lower, upper)` gives asymmetric ones. With several, `{predictor: ...}`.",
        metavar="[X=]COL",
        keyed=True,
    )
    rho: Any = _column(
        "The correlation of those errors with the response's, or of two predictors' errors.",
        python="With several predictors, `{predictor: ...}` or `{(one, other): ...}`.",
        metavar="[X[,X2]=]COL",
        keyed=True,
    )
    upper_limit: Any = _column("True where the response is an upper limit.")
    lower_limit: Any = _column("True where the response is a lower limit.")
    truncated_below: Any = _column(
        "A row whose response lay below this would not be in the table.", parse=_number_or_column
    )
    truncated_above: Any = _column(
        "A row whose response lay above this would not be in the table.", parse=_number_or_column
    )
    scatter: bool | str = _option(
        True,
        'The form of the scatter beyond the error bars: "relative" to the relation, "rescale" for '
        'one factor on the error bars, "orthogonal" to a line or plane, or terms for its '
        'logarithm, such as "~ instrument".',
        python="`True` fits scatter in y's units, and `False` trusts the error bars alone.",
        metavar="FORM",
        in_estimator=True,
    )
    even_scatter: bool = _option(
        False, "Fit one scatter even if the noise is uneven.", in_estimator=True
    )
    ycov: Any = _option(
        None,
        "The covariance matrix of the response, in place of yerr: a text, .npy or FITS file.",
        python="It may be the matrix itself.",
        metavar="FILE",
    )
    serial: Any = _column(
        "What the noise is correlated along, such as time, and any groups that it is correlated "
        "within. False rules out correlated noise, which the default weighs.",
        python="With groups, `(column, group)`.",
        metavar="COL[,GROUP]",
        parse=_columns_or_false,
        in_estimator=True,
    )
    priors: str | Mapping[str, Any] | None = _option(
        None,
        '"gelman" takes the classic fixed priors.',
        python="`{parameter: frozen SciPy distribution}` sets your own, in the data's units.",
        metavar="gelman",
        in_estimator=True,
    )
    prior_scale: float = _option(
        1.0,
        "A factor on the width of the built-in priors (1).",
        metavar="FACTOR",
        parse=float,
        in_estimator=True,
    )
    start: Mapping[str, float] | None = _option(
        None,
        "A hint of a curve's parameter. The fit needs none.",
        python="It is `{parameter: value}`.",
        metavar="NAME=NUMBER",
        parse=float,
        keyed=True,
    )
    bounds: Mapping[str, tuple[float | None, float | None]] | None = _option(
        None,
        "The range of a curve's parameter. Either end may be left open.",
        python="It is `{parameter: (low, high)}`, with `None` for an open end.",
        metavar="NAME=LOW:HIGH",
        parse=_interval,
        keyed=True,
    )
    fixed: Mapping[str, float] | None = _option(
        None,
        "The value at which to hold a curve's parameter.",
        python="It is `{parameter: value}`.",
        metavar="NAME=NUMBER",
        parse=float,
        keyed=True,
    )
    per: Mapping[str, str] | None = _option(
        None,
        "A curve's parameter that has a value of its own in each level of a column.",
        python="It is `{parameter: column}`.",
        metavar="NAME=COL",
        keyed=True,
    )
    pool: Mapping[str, str] | None = _option(
        None,
        "The same, with the levels' values drawn from one population.",
        python="It is `{parameter: column}`.",
        metavar="NAME=COL",
        keyed=True,
    )
    decision_levels: Any = _option(
        None,
        "Where two methods are compared, the values of x at which to give the bias of y.",
        metavar="X1,X2",
        parse=_numbers,
    )
    label: Any = _column("The column that names the rows.")
    seed: int = _option(
        0, "One seed gives one result, whatever the number of threads (0).", metavar="N", parse=int
    )
    chains: int = _option(4, "Markov chains (4).", metavar="N", parse=int, in_estimator=True)
    draws: int = _option(
        1000, "Draws in each chain (1000).", metavar="N", parse=int, in_estimator=True
    )
    threads: int | None = _option(None, "Cores to use (all).", metavar="N", parse=int, saved=False)
    progress: bool | None = _option(
        None,
        "Whether to show a progress bar. By default a terminal or a notebook gets one.",
        in_command=False,
        saved=False,
    )


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Options)}
PER_ROW_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.per_row)


def takes_options(function: Function) -> Function:
    """Spell out a function's `**options` in its signature and at the end of its docstring."""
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
    function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\n{documented(options)}"
    return function


def documented(options: Mapping[str, Option]) -> str:
    """A section of a docstring."""
    lines = ["Other Parameters", "----------------"]
    for name, option in options.items():
        per_row = "It is a column's name, an array or a scalar." * option.per_row
        text = " ".join(filter(None, [option.help, per_row, option.python]))
        lines += [name, *textwrap.wrap(text, 88, initial_indent="    ", subsequent_indent="    ")]
    return "\n".join(lines)
