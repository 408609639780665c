"""Rate and odds ratios: the exponentials of coefficients under a log or logit link."""

from __future__ import annotations

import math

from inlier.results.result import Result
from inlier.views.estimates import Estimate


def ratio_column(result: Result, values: list[Estimate], *, contrasts: bool = False) -> list[str]:
    """A heading and a cell for each of `values`. Empty where the coefficients give no ratios."""
    model = result.model
    name = model.distribution.ratios.get(model.link.name)
    terms = set(model.relation.names[bool(result.observations.design.intercept) :])
    terms = {each.name for each in values} if contrasts else terms
    if not (name and model.relation.linear and terms):
        return []
    return [f"{name} (95%)", *(_ratio(each) if each.name in terms else "" for each in values)]


def _ratio(estimate: Estimate) -> str:
    ends = estimate.median, estimate.lower, estimate.upper
    # A ratio near one needs more digits to show its error.
    digits = max(3, 2 - math.floor(math.log10(estimate.error or 1.0)))
    middle, lower, upper = (_exponential(each, digits) for each in ends)
    if estimate.unbounded:
        return {"from above": f"above {lower}", "from below": f"below {upper}"}.get(
            estimate.unbounded, ""
        )
    return f"{middle} ({lower} to {upper})"


def _exponential(value: float, digits: int) -> str:
    if abs(value) > 700:
        return f"exp({value:.{digits}g})"
    return f"{math.exp(value):#.{digits}g}".rstrip(".")
