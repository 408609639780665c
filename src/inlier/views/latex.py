"""Text and the parameter table as LaTeX, which needs no package."""

from __future__ import annotations

import math

from inlier.results.derived import NOTHING, Derivations
from inlier.results.result import Result
from inlier.text import printable
from inlier.views.estimates import Estimate, derived_estimates, quoted_estimates
from inlier.views.numbers import lopsided

_COMMANDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}
_MATH = {"σ": r"\sigma", "≥": r"\geq", "±": r"\pm", "−": "-", "²": "^2", "√": r"\surd"}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"\\{command}{{}}" for character, command in _COMMANDS.items()}
    | {character: f"${math}$" for character, math in _MATH.items()}
    # At the start of a row, these would be read as an option of the line break before.
    | {character: f"{{{character}}}" for character in "[]*"}
)


def latex_text(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def latex_table(result: Result, wanted: Derivations = NOTHING) -> str:
    lines = [
        r"\begin{tabular}{llll}",
        r"\hline",
        r"Parameter & Median $\pm\,1\sigma$ & 95\% interval & Unit \\",
        r"\hline",
    ]
    for number, solution in enumerate(result.solutions):
        if len(result.solutions) > 1:
            title = f"Solution {number + 1}, probability {solution.probability:.2f}"
            lines.append(rf"\multicolumn{{4}}{{l}}{{{title}}} \\")
        derived = derived_estimates(result, number, wanted).values()
        for values in quoted_estimates(result, number), *derived:
            lines += [*map(_row, values), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}"])


def _row(estimate: Estimate) -> str:
    value, interval = estimate.text, estimate.interval
    if estimate.limit is not None:
        limit = _number(f"{estimate.limit:.2g}")
        value, interval = f"$< {limit}$", f"$[0, {limit}]$"
    elif not (estimate.unbounded or math.isnan(estimate.median)):
        digits, times = estimate.precision.digits, _times(estimate.precision.power)
        value = rf"{digits(estimate.median)} \pm {digits(estimate.error)}"
        value = f"$({value}){times}$" if times else f"${value}$"
        interval = f"$[{digits(estimate.lower)}, {digits(estimate.upper)}]{times}$"
        if estimate.is_lopsided:
            *parts, power = lopsided(estimate.median, estimate.below, estimate.above)
            middle, above, below = (_number(str(each)) for each in parts)
            value = f"${{{middle}}}^{{+{above}}}_{{-{below}}}{_times(power)}$"
        if estimate.spans_decades:
            lower, upper = (_number(f"{end:.2g}") for end in (estimate.lower, estimate.upper))
            interval = f"$[{lower}, {upper}]$"
    return rf"{latex_text(estimate.name)} & {value} & {interval} & {latex_text(estimate.unit)} \\"


def _number(text: str) -> str:
    digits, _, power = text.partition("e")
    return digits + _times(int(power or 0))


def _times(power: int) -> str:
    return rf" \times 10^{{{power}}}" if power else ""
