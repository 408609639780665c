"""A parameter: its name, its prior, and the shape of its coordinate."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from inlier.errors import InputError
from inlier.model.priors import Prior, UserPrior
from inlier.model.scaling import Scaling
from inlier.model.schema import from_data, optional, saved_as, tuple_of

UNBOUNDED = (-math.inf, math.inf)


Estimate = tuple[Any, Any]  # a standardised value and its rough uncertainty; arrays for a block


@saved_as(
    "parameter",
    name=str,
    prior=from_data,
    scaling=from_data,
    size=optional(int),
    in_y_units=bool,
    latent=bool,
    domain=optional(tuple_of(float)),
    knee=float,
    log_beyond=optional(float),
    spreads_with=optional(str),
    anchor=float,
    prior_spreads=bool,
)
@dataclass(frozen=True)
class Parameter:
    """One standardised value, or a block of `size` values under one prior."""

    name: str
    prior: Prior
    scaling: Scaling = field(default_factory=Scaling)
    size: int | None = None
    in_y_units: bool = False
    latent: bool = False  # sampled and saved, but not reported
    domain: tuple[float, float] | None = None  # for a user's prior, if wider than our own
    knee: float = 0.0  # how far from its lower bound a value must be for the data to feel it
    # An unbounded value gets a logarithmic coordinate beyond this, which straightens ridges.
    # For a value with one bound, it is the usual distance from that.
    log_beyond: float | None = None
    # The coordinate is asinh((value − anchor) / √(1 + other²)), which undoes a funnel.
    spreads_with: str | None = None
    anchor: float = 0.0
    prior_spreads: bool = False  # whether the prior's scale has that factor too
    start: Estimate | None = None  # a hint for the sampler, which is not saved

    def with_prior(self, distribution: Any) -> Parameter:
        """This parameter under the user's SciPy distribution, cut to where it may lie."""
        frozen = hasattr(distribution, "logpdf") and hasattr(distribution, "dist")
        if not frozen or np.ndim(distribution.support()[0]):
            raise InputError(
                f"The prior of '{self.name}' must be one frozen continuous SciPy distribution, "
                "such as scipy.stats.norm(0, 1)."
            )
        least, most = map(self.scaling.to_data, self.domain or self.prior.support)
        start, end = distribution.support()
        low, high = max(float(start), least), min(float(end), most)
        mass = float(distribution.cdf(high) - distribution.cdf(low))
        if not mass > 0:
            raise InputError(
                f"The prior of '{self.name}' has no probability between {least:g} and "
                f"{most:g}, where the parameter must lie."
            )
        prior = UserPrior(distribution, self.scaling, low, high, mass)
        return replace(self, prior=prior, prior_spreads=False)

    def describe(self) -> str:
        text = self.prior.describe(self.scaling)
        if self.prior_spreads:
            text += f", its scale times √(1 + ({self.spreads_with} / {self.scaling.scale:.4g})²)"
        return text
