"""From the sampler's unbounded coordinates to values and their prior density.

A bounded value is end + span ((1 + odds)^power − 1) / power. A power of 1 makes log(odds) its
logarithm, and −1 its logit. A power of ¼ suits a scale that the data cannot tell from zero below a
knee, and bound sharply above it. All leave exponential tails, which log(odds) = u √(1 + u² / 8) +
pivot makes Gaussian in the coordinate u. An unbounded value is u, or end + span sinh(u).
"""

from __future__ import annotations

from typing import Any

import numpy as np

from inlier.arrays import Floats
from inlier.model.priors import Pearson
from inlier.simd import WIDTH
from inlier.simd.jit import kernel
from inlier.simd.lanes import absolute, if_less, load, splat, sqrt, store
from inlier.simd.special import EXACT, exp, log

LOGARITHM, LOGIT, KNEE = 1.0, -1.0, 0.25  # the powers
PLAIN, SINH = 2.0, 3.0  # in place of a power

# How one coordinate becomes a value. Where `spreads_with` is a row, the span is √(1 + its value²).
RECIPE = np.dtype(
    [(name, float) for name in ("power", "end", "span", "pivot")]
    + [("spreads_with", np.int64), ("prior_spreads", bool)]
    + [(name, float) for name in Pearson._fields],
    align=True,
)
_FURTHEST = 500.0  # a log(odds) beyond which `exp` would be cut short


@kernel
def to_values(recipes: Any, table: Floats, count: int) -> None:
    """Turn a lane table's coordinates into values, with their log density in the row below."""
    for block in range((count + WIDTH - 1) // WIDTH):
        at, density = block * WIDTH, splat(0.0)
        for row in range(len(recipes)):
            recipe = recipes[row]
            value = under_prior = u = load(table, row, at)
            if recipe.power != PLAIN:
                root = sqrt(1.0 + 0.125 * u * u)
                log_odds = u if recipe.power == SINH else u * root + recipe.pivot
                odds, span = exp(log_odds, EXACT), splat(recipe.span)
                if recipe.spreads_with >= 0:
                    other = load(table, recipe.spreads_with, at)
                    span = sqrt(1.0 + other * other)
                share, slope = odds, odds * (2.0 * root - 1.0 / root)
                if recipe.power == SINH:
                    share, slope = 0.5 * (odds - 1.0 / odds), 0.5 * (odds + 1.0 / odds)
                elif recipe.power == LOGIT:
                    share, slope = odds / (1.0 + odds), slope / (1.0 + odds) / (1.0 + odds)
                elif recipe.power == KNEE:
                    grown = sqrt(sqrt(1.0 + odds))
                    share = 4.0 * odds / ((grown + 1.0) * (grown * grown + 1.0))
                    slope = slope * grown / (1.0 + odds)
                value = recipe.end + span * share
                under_prior = value / span if recipe.prior_spreads else value
                stretch = log(slope if recipe.prior_spreads else slope * absolute(span))
                density += if_less(absolute(log_odds), _FURTHEST, stretch, -np.inf)
                store(table, row, at, value)
            z = (under_prior - recipe.centre) * (1.0 / recipe.scale)
            quadratic = recipe.constant + z * (recipe.linear + z * recipe.square)
            density += recipe.log_factor - recipe.gaussian * z * z
            density += recipe.exponent * log(absolute(quadratic))
        store(table, len(recipes), at, density)
