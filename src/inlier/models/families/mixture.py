"""The default: Hogg's mixture, guarded against typos, clusters and weak slopes.

docs/models.md gives the fault that each departure from `hogg` mends.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.models.families.background import (
    MAX_FRACTION,
    background_guesses,
    background_parameters,
    fraction_guess,
)
from inlier.models.families.base import Context, Family, Guess, Split
from inlier.models.kernels.readings import Reading
from inlier.models.kernels.terms import Residual, Term
from inlier.models.parameters import Parameter
from inlier.models.priors import AboutHalf, Fraction, RarelyLarge
from inlier.models.robust import median
from inlier.models.row_kinds import Kind
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, lane_table, load
from inlier.simd.special import exp

CAUCHY_WIDTH = 3.0
# Far rows that stand apart are suspect; those that only continue a skewed tail are not.
APART, APART_FRACTION, TAIL_FRACTION = 1.6, 0.05, 0.005
FAR_BACKGROUND_SHARE = 0.9

_MEAN, _VARIANCE, _FRACTIONS, _SHARES = 0, 1, 2, 2 + len(Kind)  # the last two: one for each kind


class MixtureKernel(NamedTuple):
    table: Floats
    kinds: Ints

    @method
    def term(self, reading: Reading, residual: Residual, scatter: Lanes, row: int, at: int) -> Term:
        z, inverse_sd = residual
        exponent, inlier = reading.normal(z, inverse_sd)
        # No scatter here: a tight cluster of outliers would drag it down.
        offset = reading.y - load(self.table, _MEAN, at)
        background = reading.student4(offset, reading.variance + load(self.table, _VARIANCE, at))
        near = reading.cauchy(z * (1 / CAUCHY_WIDTH), inverse_sd * (1 / CAUCHY_WIDTH))
        fraction = load(self.table, _FRACTIONS + self.kinds[row], at)
        outlier = near + load(self.table, _SHARES + self.kinds[row], at) * (background - near)
        return 0.0 * z, exp(exponent) * (inlier - fraction * inlier), fraction * outlier


class Mixture(Family):
    name = "mixture"
    formula = (
        "(1 − f) Normal(relation, √v) + f (1 − w) Cauchy(relation, 3√v)"
        " + f w StudentT(4, outlier_mean, √(yerr² + outlier_sd²))"
    )
    has_outliers = True
    guarded = True
    cost = 1.3

    def parameters(self, context: Context) -> list[Parameter]:
        parameters = background_parameters(
            context, Fraction(4, MAX_FRACTION), _least_width(context)
        )
        parameters.append(Parameter("background_share", AboutHalf(4)))
        if context.far_gap is not None:
            usual = APART_FRACTION if context.far_gap > APART else TAIL_FRACTION
            parameters.append(Parameter("far_outlier_fraction", RarelyLarge(usual), knee=usual))
        return parameters

    def guesses(self, split: Split) -> list[Guess]:
        far = {"far_outlier_fraction": fraction_guess(split.far_share, split.far_rows, 1.0)}
        share = {"background_share": (0.5, 0.15)}
        return [guess | far | share for guess in background_guesses(split)]

    def kernel(self, values: Mapping[str, Floats], kinds: Ints) -> MixtureKernel:
        ordinary = values["outlier_fraction"]
        table = lane_table(_SHARES + len(Kind), len(ordinary))
        filled = table[:, : len(ordinary)]
        filled[_MEAN], filled[_VARIANCE] = values["outlier_mean"], values["outlier_sd"] ** 2
        # Pivotal rows keep a fraction of zero, and sparse ones a share of zero.
        filled[_FRACTIONS + Kind.ORDINARY] = filled[_FRACTIONS + Kind.SPARSE] = ordinary
        filled[_FRACTIONS + Kind.FAR] = values.get("far_outlier_fraction", ordinary)
        filled[_SHARES + Kind.ORDINARY] = values["background_share"]
        filled[_SHARES + Kind.FAR] = FAR_BACKGROUND_SHARE
        return MixtureKernel(table, kinds)


def _least_width(context: Context) -> float:
    """Half the usual gap between values of y. A narrower background would feed on ties."""
    gaps = np.diff(np.unique(context.sample))
    return float(median(gaps)) / 2 if len(gaps) else 1e-3
