"""Values to try for a curve's parameters. The data set their scales, and a start only adds one."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from inlier.arrays import Floats
from inlier.model.relations.curves.least_squares import inner_limits

LOCATION, LENGTH, RATE, OTHER = range(4)  # how a parameter is compared with x

# How often each kind of value is tried, for each role. The kinds: a place in x; a length; a rate; a
# pure number; a rarer unit, such as a squared length; any of forty decades.
_SHARES = np.array(
    [
        [1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        [0.1, 0.8, 0.02, 0.03, 0.03, 0.02],
        [0.0, 0.03, 0.9, 0.03, 0.02, 0.02],
        [0.08, 0.16, 0.1, 0.38, 0.23, 0.05],
    ]
).cumsum(axis=1)
_NEGATIVE = np.array([0.0, 0.12, 0.3, 0.35, 0.3, 0.3])
_DECADES = 10.0 ** np.concatenate([np.arange(-36, -12), np.arange(-12, 12, 0.5), np.arange(12, 37)])
_NEARBY = 2.0 ** np.array([-30, -20, -10, -6, -3, -2, -1, 0, 1, 2, 3, 6, 10, 20, 30])
_JITTERS = np.array([0.02, 0.1, 0.3, 0.6, 1.0, 2.0])  # of the logarithm


@dataclass(frozen=True)
class Trials:
    """Arrays of values are (parameter, vector)."""

    x: Floats  # (predictor, row)
    y: Floats
    start: Floats  # NaN where there is none
    limits: Floats
    rng: np.random.Generator
    linear: tuple[int, ...] = ()
    roles: dict[int, int] = field(default_factory=dict)
    # Ranges that probing found: evenly in the value, and evenly in its logarithm.
    even: dict[int, tuple[float, float]] = field(default_factory=dict)
    logarithmic: dict[int, tuple[float, float]] = field(default_factory=dict)

    @cached_property
    def _axes(self) -> Floats:
        return self.x if len(self.x) else np.arange(1.0, len(self.y) + 1)[None]

    @cached_property
    def spans(self) -> Floats:
        spans = np.ptp(self._axes, axis=1)
        return np.where(spans > 0, spans, 1.0)

    @cached_property
    def _least_gaps(self) -> Floats:
        gaps = np.diff(np.sort(self._axes, axis=1), axis=1)
        # Where x is spaced by factors, the gaps near its least value count.
        early = np.where(gaps > 0, gaps, np.inf)[:, : max(gaps.shape[1] // 8, 2)]
        usual = np.where(np.isfinite(early), early, 0.0).max(axis=1, initial=0.0)
        even = self.spans / len(self.y)
        return np.where(usual > 0, np.minimum(usual, even), even)

    def draw(self, count: int, interest: Floats | None = None) -> Floats:
        """`interest` is the chance of each row to serve as a place."""
        rng, shape = self.rng, (len(self.start), count)
        axis = rng.integers(len(self._axes), size=shape)
        row = rng.choice(len(self.y), shape, p=interest)
        at, span, gap = self._axes[axis, row], self.spans[axis], self._least_gaps[axis]
        uniform, normal = rng.random(shape), rng.standard_normal(shape)
        length = gap * (2 * span / gap) ** np.sqrt(uniform)
        length = np.where(rng.random(shape) < 0.4, gap * (2 * span / gap) ** uniform, length)
        place = at + normal * np.where(uniform < 0.85, gap, span)
        factor, y = np.exp(1.2 * normal), self.y[row]
        inverse_span = np.ptp(1 / np.where(self._axes == 0, np.inf, self._axes), axis=1)[axis]
        rarer = [
            *(np.log(np.abs(at)), np.log10(np.abs(at)), length**2, length**-2),
            *(y * factor, factor / y, y * factor / at, at * factor / y),
            *(3 * factor / inverse_span, at / length, at**2 * factor, factor**3),
        ]
        kinds = [place, length, 1 / length, factor, np.choose(rng.integers(12, size=shape), rarer)]
        kinds.append(10.0 ** (40 * uniform - 20))
        roles = [self.roles.get(j, OTHER) for j in range(shape[0])]
        kind = (rng.random(shape)[:, :, None] > _SHARES[roles, None, :-1]).sum(axis=2)
        values = np.choose(kind, kinds) * np.where(rng.random(shape) < _NEGATIVE[kind], -1, 1)
        # Some are another's effect at a place in x, as the intercept of exp(a − b x) is.
        donors = np.setdiff1d(np.arange(shape[0]), self.linear)
        others = values[rng.choice(donors if len(donors) else 1, shape), np.arange(count)]
        effect = others * at * np.where(rng.random(shape) < 0.3, -1, 1)
        effects = [effect, effect, np.exp(effect), at / others, np.abs(at) ** others]
        tied = (rng.random(shape) < 0.25) & (np.array(roles) == OTHER)[:, None]
        values = np.where(tied, np.choose(rng.integers(5, size=shape), effects), values)
        for j, (low, high) in self.even.items():
            values[j] = low + (high - low) * uniform[j]
        for j, (low, high) in self.logarithmic.items():
            values[j] = low * (high / low) ** uniform[j]
        return self.inside(values)

    def near_start(self, count: int) -> Floats:
        """The start itself, and then others about it. One that is missing counts as 1."""
        start = np.nan_to_num(self.start, nan=1.0)[:, None]
        noise = np.resize(_JITTERS, count) * self.rng.standard_normal((len(start), count))
        values = np.where(start == 0, noise, start * np.exp(noise))
        for j in self.even.keys() | {j for j, role in self.roles.items() if role == LOCATION}:
            width = np.ptp(self.even[j]) if j in self.even else self.spans[0]
            values[j] = start[j] + 0.2 * width * noise[j]
        values[:, 0] = start[:, 0].clip(*inner_limits(self.limits))
        return self.inside(values)

    def inside(self, values: Floats) -> Floats:
        """A value beyond its bounds is reflected, or failing that is put anywhere between them."""
        low, high = self.limits[:, :, None]
        values = np.where(np.isfinite(values), values, 1.0)
        if ((values > low) & (values < high)).all():
            return values
        between = low + (high - low) * self.rng.random(values.shape)
        beside = np.where(np.isfinite(low), low + np.abs(values), high - np.abs(values))
        other = np.where(np.isfinite(high - low), between, beside)
        other = np.where((-values > low) & (-values < high), -values, other)
        return np.where((values > low) & (values < high), values, other)

    def grid(self, index: int, value: float) -> Floats:
        """Sorted values of one parameter, in every decade and throughout x."""
        low, high = self.limits[:, index]
        places = np.quantile(self._axes, np.linspace(0, 1, 17), axis=1).ravel()
        logs = np.log(np.abs(places[places != 0]))[::2]
        sizes = np.concatenate([_DECADES, logs, logs / math.log(10), value * _NEARBY])
        points = [sizes, -sizes, places]
        if math.isfinite(high - low):
            points.append(np.linspace(low, high, 18))
        grid = np.unique(np.concatenate(points))
        return np.asarray(grid[(grid > low) & (grid < high)])

    def between_grid_points(self, grid: Floats, chances: Floats, count: int) -> Floats:
        """Draws from the intervals of a grid, evenly in the logarithm where they keep a sign."""
        which = self.rng.choice(len(chances), count, p=chances / chances.sum())
        low, high, share = grid[which], grid[which + 1], self.rng.random(count)
        return np.where(low * high > 0, low * (high / low) ** share, low + (high - low) * share)
