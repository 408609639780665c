"""A rank test of whether the size of the noise follows the relation, a predictor or a level."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import stdtr

from inlier.arrays import Floats, Ints
from inlier.data.observations import Observations
from inlier.model.leverage import predictor_columns
from inlier.model.robust import even_sample, median, ranks

TESTED_ROWS = 600
_LEAST_RATIO = 1.4  # between the noisier rows and the rest; less does a fit no harm
_FITTED = None, None, None
_WILD = 3.0  # standard deviations
_TELLING_ROWS = 200  # so many that are not wild would show any gradual trend
_ROWS_FOR_A_BEND = 40  # with fewer, only a steady trend is sought
_OVERLAP = 1.4  # neighbouring differences share a row, which adds to the test's variance


@dataclass(frozen=True)
class NoiseTrend:
    """Some rows' noise, beside what its size may follow: a column, a level or the fitted value."""

    rows: Ints
    noise: Floats  # in the standard deviations that the model expects
    along: Floats
    column: int | None = None
    category: str | None = None
    level: str | None = None
    abrupt: bool = False  # only wild rows show it, so it may be a stretch of outliers

    @property
    def driver(self) -> tuple[int | None, str | None, str | None]:
        return self.column, self.category, self.level

    def chance(self) -> float:
        """Of so strong a correlation, were the noise even."""
        count = len(self.rows)
        sizes, along = ranks(np.abs(self.noise)) - (count - 1) / 2, self._centred()
        square = float(sizes @ along) ** 2 / float((sizes @ sizes) * (along @ along) + 1e-9)
        freedom = (count - 2) / (1 if self.category else _OVERLAP)
        return 2 * float(stdtr(freedom, -((freedom * square / (1 + 1e-9 - square)) ** 0.5)))

    def matters(self) -> bool:
        upper = self._centred() > 0
        low, high = sorted(float(median(np.abs(self.noise[half]))) for half in (upper, ~upper))
        return high > _LEAST_RATIO * low

    def is_hinted(self) -> bool:
        return self.chance() < 3 / max(len(self.rows), 20) and self.matters()

    def _centred(self) -> Floats:
        return self.along - float(self.along.sum()) / len(self.rows)


def heteroscedasticity_test(
    observations: Observations, rows: Ints, z: Floats, fitted: Floats, false_alarm: float
) -> list[NoiseTrend]:
    """Those that the test finds in the standardised residuals `z`, the clearest first."""
    if len(rows) > TESTED_ROWS:
        rows = rows[even_sample(fitted[rows], TESTED_ROWS)]
    rows = rows[_shuffle(len(rows))]
    tame = rows[np.abs(z[rows]) < _WILD]
    gradual = list(_trends(observations, tame, z, fitted)) if len(tame) > 4 else []
    clear = {each.driver: False for each in _clearest(gradual, false_alarm)}
    telling = len(tame) > _TELLING_ROWS and not observations.design.categories
    if not clear and (telling or len(rows) - len(tame) < 3):
        return []
    trends = list(_trends(observations, rows, z, fitted))
    # Noise that grows fast makes many rows wild. So does a stretch of outliers, but then the
    # other rows show nothing.
    for each in [] if clear else _clearest(trends, false_alarm):
        hinted = any(other.driver == each.driver and other.is_hinted() for other in gradual)
        clear.setdefault(each.driver, not (hinted or each.category))
    whole = {each.driver: each for each in trends}
    return [replace(whole[driver], abrupt=abrupt) for driver, abrupt in clear.items()]


def _clearest(trends: list[NoiseTrend], false_alarm: float) -> list[NoiseTrend]:
    chances = [(trend.chance() * len(trends), trend) for trend in trends]
    clear = [pair for pair in chances if pair[0] < false_alarm and pair[1].matters()]
    # Noise most often follows the signal, so the fitted value wins a near tie.
    clear.sort(key=lambda pair: pair[0] ** (1.1 if pair[1].driver == _FITTED else 1.0))
    return [trend for _, trend in clear]


def _trends(
    observations: Observations, rows: Ints, z: Floats, fitted: Floats
) -> Iterator[NoiseTrend]:
    design = observations.design
    for name, levels in design.categories.items():
        values = observations.table.categories(name).values[observations.kept[rows]]
        yield from (
            NoiseTrend(rows, z[rows], 1.0 * (values == each), None, name, each) for each in levels
        )
    columns: list[int | None] = [first for first, *_ in predictor_columns(design)]
    if len(design.columns) > 1 + design.intercept or observations.is_curve:
        columns.append(None)
    for column in columns:
        along = fitted[rows] if column is None else observations.x[rows, column]
        ordered = rows[along.argsort(kind="stable")]
        # Noisy rows pull the fit off the quiet ones. Differences between neighbours are free of it.
        noise = (z[ordered[1:]] - z[ordered[:-1]]) * 0.5**0.5
        places = np.arange(len(noise), dtype=float) - (len(noise) - 1) / 2
        yield NoiseTrend(ordered[1:], noise, places, column)
        if len(rows) >= _ROWS_FOR_A_BEND:
            yield NoiseTrend(ordered[1:], noise, np.abs(places), column)


@lru_cache(maxsize=TESTED_ROWS)
def _shuffle(count: int) -> Ints:
    """Replicates that are sorted by y would be closer to their neighbours than noise is."""
    return np.random.default_rng(0).permutation(count)
