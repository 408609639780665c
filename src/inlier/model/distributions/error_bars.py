"""A measurement's standardised distance from the relation, for each kind of error bar.

`centre` is the relation at the row, `variance` what scatter and errors in x add about it, and
`inflation` the factor on the error bar's own variance. Where the measurement is a threshold,
`crossing` gives the z at which the unit law has the same tail, and a factor on that tail.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from inlier.arrays import Floats
from inlier.data.measurements import Response
from inlier.model.scaling import Scaling
from inlier.model.terms import Residual
from inlier.simd.jit import inline, method
from inlier.simd.lanes import Lanes, absolute, at_least, at_most, if_less, splat, sqrt
from inlier.simd.special import exp, log

# Two quadrature rules, end to end. The short one serves bright rows, which are nearly Gaussian.
_BRIGHT, _SHORT_RULE = 15.0, 5
_NODES, _WEIGHTS = np.hstack([np.polynomial.hermite_e.hermegauss(n) for n in (_SHORT_RULE, 11)])
_WEIGHTS /= np.sqrt(2 * np.pi)
_LEAST_LEVEL = 1e-12  # standardised; a relation that crosses zero keeps some width

Crossing: TypeAlias = tuple[Residual, Lanes]


class Trusted(NamedTuple):
    """Error bars with nothing added, which saves a square root for each lane."""

    y: Floats
    inverse_sd: Floats

    @method
    def residual(self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes) -> Residual:
        return (self.y[row] - centre) * self.inverse_sd[row], splat(self.inverse_sd[row])

    @method
    def crossing(self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes) -> Crossing:
        return self.residual(row, centre, variance, inflation), 1.0


class Symmetric(NamedTuple):
    y: Floats
    variance: Floats

    @method
    def residual(self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes) -> Residual:
        inverse_sd = 1.0 / sqrt(self.variance[row] * inflation + variance)
        return (self.y[row] - centre) * inverse_sd, inverse_sd

    @method
    def crossing(self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes) -> Crossing:
        return self.residual(row, centre, variance, inflation), 1.0


class Proportional(NamedTuple):
    """Error bars that are a share of the true value. A share of the measured one would favour
    the rows that came out low."""

    y: Floats
    squared_share: Floats
    zero: float  # where y = 0 is
    least_variance: float

    @method
    def residual(self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes) -> Residual:
        square = (centre - self.zero) * (centre - self.zero) + self.least_variance
        inverse_sd = 1.0 / sqrt(self.squared_share[row] * square * inflation + variance)
        return (self.y[row] - centre) * inverse_sd, inverse_sd

    @method
    def crossing(self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes) -> Crossing:
        return self.residual(row, centre, variance, inflation), 1.0


class Asymmetric(NamedTuple):
    """A split distribution: the error bar that points at the relation sets the width."""

    y: Floats
    lower_variance: Floats
    upper_variance: Floats

    @method
    def residual(self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes) -> Residual:
        lower, upper = self.lower_variance[row] * inflation, self.upper_variance[row] * inflation
        return split(self.y[row] - centre, lower, upper, variance)

    @method
    def crossing(self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes) -> Crossing:
        lower, upper = self.lower_variance[row] * inflation, self.upper_variance[row] * inflation
        z, inverse_sd = self.residual(row, centre, variance, inflation)
        return (z, inverse_sd), inverse_sd * sqrt(if_less(z, 0.0, upper, lower) + variance)


class Logarithmic(NamedTuple):
    """A relation with scatter in log(flux), and error bars on the flux itself.

    The flux is linearised about its most probable true value, which gives z for any family.
    Gauss–Hermite quadrature about that value then restores the exact Normal convolution.
    """

    y: Floats  # the logarithm, used for rows that have no error bar
    flux: Floats  # in units of the row's error bar
    lower_variance: Floats  # of the flux, in the same units; 0 where there is no error bar
    upper_variance: Floats
    offset: Floats  # log(flux) = gain * relation + offset
    gain: float
    least_variance: float  # of y, for a row with no error bar

    @method
    def residual(self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes) -> Residual:
        if self.lower_variance[row] + self.upper_variance[row] == 0:
            inverse_sd = 1.0 / sqrt(variance + self.least_variance * inflation)
            return (self.y[row] - centre) * inverse_sd, inverse_sd
        flux = self.flux[row]
        z, inverse_sd, expected, shift, spread, noise, added = self.linearised(
            row, centre, variance, inflation
        )
        width = sqrt(spread * noise / (noise + added))
        correction = splat(0.0)
        first, last = (0, _SHORT_RULE) if flux > _BRIGHT else (_SHORT_RULE, len(_NODES))
        for node in range(first, last):
            moved = shift + width * _NODES[node]
            miss = flux - exp(expected + moved)
            excess = moved * moved / spread + miss * miss / noise - z * z
            correction += _WEIGHTS[node] * exp(at_most(0.5 * (_NODES[node] ** 2 - excess), 12.0))
        # Far off, rounding swamps `excess`, and the correction is of no weight beside z².
        correction = if_less(absolute(z), 30.0, at_least(correction, 0.05), 1.0)
        flux_per_y = abs(self.gain) * np.sqrt(flux * flux + 4.0)
        return z * np.sign(self.gain), inverse_sd * correction * flux_per_y

    @method
    def crossing(self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes) -> Crossing:
        """With the second-order term of Breitung (1984), for the bend of the exponential."""
        if self.lower_variance[row] + self.upper_variance[row] == 0:
            return self.residual(row, centre, variance, inflation), splat(1.0)
        z, inverse_sd, _, _, spread, noise, added = self.linearised(
            row, centre, variance, inflation
        )
        sd = sqrt(noise + added)
        bend = sqrt(added * spread) * noise / (sd * sd * sd)
        z -= 0.5 * bend / sqrt(at_least(1.0 - z * bend, 0.25))
        flux_per_y = abs(self.gain) * np.sqrt(self.flux[row] ** 2 + 4.0)
        return (z * np.sign(self.gain), inverse_sd * flux_per_y), inverse_sd * sd

    @method
    def linearised(
        self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes
    ) -> tuple[Lanes, ...]:
        """The residual; the expected log flux, its shift and variance; and two of the flux."""
        lower, upper = self.lower_variance[row] * inflation, self.upper_variance[row] * inflation
        flux = self.flux[row]
        expected = self.gain * centre + self.offset[row]
        spread = at_least(self.gain * self.gain * variance, 1e-30)
        noise = if_less(flux, exp(expected), upper, lower)
        shift = _most_probable_shift(flux, noise, expected, spread)
        true = exp(expected + shift)
        added = spread * true * true
        z, inverse_sd = split(flux - true + true * shift, lower, upper, added)
        return z, inverse_sd, expected, shift, spread, noise, added


def error_bar_kernel(
    response: Response, scaling: Scaling, independent: Floats, typical: float, *, fixed: bool
) -> Trusted | Symmetric | Proportional | Asymmetric | Logarithmic:
    """`independent` is the share of each variance that is not tied to errors in x.

    A limit with no error bar takes the `typical` one. With `fixed`, nothing is ever added.
    """
    y = scaling.from_data(response.y)
    if flux := response.flux:
        lower, upper = (independent * end**2 for end in (flux.lower, flux.upper))
        offset = flux.offset + flux.gain * scaling.centre
        return Logarithmic(
            y, flux.value, lower, upper, offset, flux.gain * scaling.scale, typical**2
        )
    if response.share:
        squares = np.full(len(y), response.share**2) * independent
        return Proportional(y, squares, float(scaling.from_data(0.0)), _LEAST_LEVEL**2)
    lower, upper = (
        np.where(end > 0, independent * (end / scaling.scale) ** 2, (typical * response.side) ** 2)
        for end in (response.lower, response.upper)
    )
    if not np.array_equal(lower, upper):
        return Asymmetric(y, lower, upper)
    return Trusted(y, 1 / np.sqrt(lower)) if fixed else Symmetric(y, lower)


@inline
def split(offset: Lanes, lower: Lanes, upper: Lanes, variance: Lanes) -> Residual:
    """Of a measurement that is `offset` above the relation, given its two error variances."""
    below, above = sqrt(lower + variance), sqrt(upper + variance)
    return offset / if_less(offset, 0.0, above, below), 2.0 / (below + above)


@inline
def _most_probable_shift(flux: float, noise: Lanes, expected: Lanes, spread: Lanes) -> Lanes:
    """The d that minimises d² / spread + (flux − exp(expected + d))² / noise, by Newton steps."""
    bright = max(flux, 0.0) + 1.0
    gap = np.log(bright) - expected
    pull = spread * bright * bright
    # Newton creeps down an exponential, so start below a bound on the solution.
    ceiling = log(bright + sqrt(absolute(gap) * noise / spread)) - expected
    shift = at_most(gap * pull / (pull + noise), ceiling)
    for _ in range(3 if flux > _BRIGHT else 6):
        true = exp(expected + shift)
        slope = shift * noise - spread * true * (flux - true)
        curvature = noise + spread * true * (true + at_least(true - flux, 0.0))
        shift -= at_least(slope / curvature, -1.0)
    return shift
