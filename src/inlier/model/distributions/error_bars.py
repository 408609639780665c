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
from inlier.simd.lanes import Lanes, absolute, at_least, at_most, if_less, lane_sum, splat, sqrt
from inlier.simd.special import exp, log

_BRIGHT = 6.0  # error bars; a brighter flux is so nearly Gaussian that it needs no quadrature
_MOST_STEPS, _SETTLED = 9, 5e-3  # of Newton's, and the last one's length
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(11)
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
    Laplace's series about that value then restores the Normal convolution, or for a faint row
    Gauss–Hermite quadrature does.
    """

    y: Floats  # the logarithm, used for rows that have no error bar
    flux: Floats  # in units of the row's error bar
    log_flux: Floats  # of that, or of one if it is less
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
        z, inverse_sd, true, shift, spread, noise = self.linearised(
            row, centre, variance, inflation
        )
        if flux > _BRIGHT:
            correction = _laplace_correction(flux, true, spread, noise)
        else:
            correction = _quadrature_correction(flux, true, spread, noise, shift, z)
        flux_per_y = abs(self.gain) * np.sqrt(flux * flux + 4.0)
        return z * np.sign(self.gain), inverse_sd * correction * flux_per_y

    @method
    def crossing(self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes) -> Crossing:
        """With the second-order term of Breitung (1984), for the bend of the exponential."""
        if self.lower_variance[row] + self.upper_variance[row] == 0:
            return self.residual(row, centre, variance, inflation), splat(1.0)
        z, inverse_sd, true, _, spread, noise = self.linearised(row, centre, variance, inflation)
        added = spread * true * true
        sd = sqrt(noise + added)
        bend = sqrt(added * spread) * noise / (sd * sd * sd)
        z -= 0.5 * bend / sqrt(at_least(1.0 - z * bend, 0.25))
        flux_per_y = abs(self.gain) * np.sqrt(self.flux[row] ** 2 + 4.0)
        return (z * np.sign(self.gain), inverse_sd * flux_per_y), inverse_sd * sd

    @method
    def linearised(
        self, row: int, centre: Lanes, variance: Lanes, inflation: Lanes
    ) -> tuple[Lanes, ...]:
        """The residual; the most probable true flux, and the shift of its logarithm from the
        relation; and the variances of that logarithm and of the measurement."""
        lower, upper = self.lower_variance[row] * inflation, self.upper_variance[row] * inflation
        flux = self.flux[row]
        gap = (self.log_flux[row] - self.offset[row]) - self.gain * centre
        spread = at_least(self.gain * self.gain * variance, 1e-30)
        above = gap if flux > 1 else flux - exp(-gap)
        noise = if_less(above, 0.0, upper, lower)
        shift, true = _most_probable_flux(flux, noise, gap, spread)
        offset, added = flux - true + true * shift, spread * true * true
        if self.lower_variance[row] == self.upper_variance[row]:
            inverse_sd = 1.0 / sqrt(lower + added)
            return offset * inverse_sd, inverse_sd, true, shift, spread, noise
        z, inverse_sd = split(offset, lower, upper, added)
        return z, inverse_sd, true, shift, spread, noise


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
        logarithm, gain = np.log(flux.value.clip(1.0)), flux.gain * scaling.scale
        return Logarithmic(y, flux.value, logarithm, lower, upper, offset, gain, typical**2)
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
def _most_probable_flux(
    flux: float, noise: Lanes, gap: Lanes, spread: Lanes
) -> tuple[Lanes, Lanes]:
    """The d and T = level exp(d − gap) that minimise d² / spread + (flux − T)² / noise."""
    level = max(flux, 1.0)
    pull = spread * level * level
    heed = pull / (pull + noise)
    short = gap * heed - gap  # of the flux, in the logarithm, if the exponential were straight
    shift = gap + short * (1.0 - at_most(at_least(1.5 * heed * short, -0.3), 0.3))
    if lane_sum(if_less(gap, -1.0, 1.0, 0.0)):
        # Newton creeps down an exponential, so start below a bound on the solution.
        ceiling = gap + log(1.0 + sqrt(absolute(gap) * noise / pull))
        shift = if_less(gap, -1.0, at_most(shift, ceiling), shift)
    # Each lane stops by itself, so that its density does not depend on its neighbours.
    for steps in range(_MOST_STEPS):
        true = level * exp(shift - gap)
        slope = shift * noise - spread * true * (flux - true)
        curvature = noise + spread * true * (true + at_least(true - flux, -0.3 * true))
        step = at_least(slope / curvature, -1.0)
        long_step = if_less(_SETTLED, absolute(step), step, 0.0)
        if steps + 1 == _MOST_STEPS or not lane_sum(absolute(long_step)):
            break
        shift -= long_step
    step -= long_step
    return shift - step, true - true * step * (1.0 - 0.5 * step)


@inline
def _laplace_correction(flux: float, true: Lanes, spread: Lanes, noise: Lanes) -> Lanes:
    """The convolution over that of the linearised flux, to second order (Tierney & Kadane 1986)."""
    linear = noise + spread * true * true
    inverse = 1.0 / at_least(linear + spread * true * (true - flux), 0.25 * linear)
    pull, third = spread * true * inverse, 4.0 * true - flux
    series = pull * (5 / 24 * pull * third * third - (true - flux / 8)) * spread * noise * inverse
    return sqrt(linear * inverse) * (1.0 + at_most(at_least(series, -0.5), 0.5))


@inline
def _quadrature_correction(
    flux: float, true: Lanes, spread: Lanes, noise: Lanes, shift: Lanes, z: Lanes
) -> Lanes:
    """The same ratio."""
    width, total = sqrt(spread * noise / (noise + spread * true * true)), splat(0.0)
    per_spread, per_noise = 1.0 / spread, 1.0 / noise
    for node in range(len(_NODES)):
        moved, miss = shift + width * _NODES[node], flux - true * exp(width * _NODES[node])
        excess = moved * moved * per_spread + miss * miss * per_noise - z * z
        total += _WEIGHTS[node] * exp(at_most(0.5 * (_NODES[node] ** 2 - excess), 12.0))
    # Far off, rounding swamps `excess`, and the correction is of no weight beside z².
    return if_less(absolute(z), 30.0, at_least(total, 0.05), 1.0)
