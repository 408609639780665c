"""How a fit is best shown: on which scales, and whether folded on its period."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from inlier.arrays import Floats, Mask
from inlier.errors import InputError
from inlier.results.residuals import unit_means
from inlier.results.result import Result
from inlier.views.plots.along import typical_curve
from inlier.views.plots.canvas import plain, with_unit
from inlier.views.plots.overlay import code_columns
from inlier.views.plots.predictors import Predictor
from inlier.views.plots.scales import AxisScale

_MOST_UNFOLDED = 6  # cycles
_MOST_HARMONICS = 12


@dataclass(frozen=True)
class Framing:
    """What the user asked for. None leaves the choice to the data."""

    xscale: str | None = None
    yscale: str | None = None
    fold: bool | float | None = None

    def along(self, result: Result, predictor: Predictor) -> Predictor:
        """A straight line would look bent on a logarithmic axis, so only curves get one unasked."""
        if title := (result.spec.axis_titles or {}).get(predictor.variable or ""):
            unit = result.observations.table.column(predictor.variable or "").unit
            predictor = replace(predictor, label=with_unit(title, unit))
        if period := self._period(result, predictor):
            label = plain(f"phase of {predictor.label.strip()}, folded on {period:.7g}", 90)
            return replace(
                predictor,
                label=label,
                x=predictor.x / period % 1,
                column=None,
                is_date=False,
                period=period,
            )
        if predictor.levels or predictor.is_date or predictor.variable is None:
            return predictor
        is_curve = not result.model.relation.linear
        return replace(predictor, scale=AxisScale.of(predictor.x, self.xscale, suits=is_curve))

    def of_response(self, result: Result, heights: Floats, trusted: Mask) -> AxisScale:
        """Rows that are mere noise about zero would fill a logarithmic axis."""
        shown, fitted = heights[trusted], unit_means(result)[trusted]
        resolved = bool(((shown > fitted / 3) & (shown < 3 * fitted)).all())
        return AxisScale.of(shown, self.yscale, suits=resolved and not result.model.relation.linear)

    def _period(self, result: Result, predictor: Predictor) -> float | None:
        fold = self.fold
        if fold is not None and not fold:
            return None
        observations = result.observations
        variables = len(observations.design.variables) - len(code_columns(observations))
        is_plain = variables == 1 and not predictor.levels
        if fold is None or isinstance(fold, bool | np.bool_):
            period = fitted_period(result, predictor) if is_plain else None
            if fold and not period:
                raise InputError(
                    "This fit has no one period with which it repeats. Give fold the period itself."
                )
            crowded = period and np.ptp(predictor.x) > _MOST_UNFOLDED * period and not self.xscale
            return period if fold or crowded else None
        if not (isinstance(fold, numbers.Real) and 0 < float(fold) < math.inf and is_plain):
            raise InputError("fold takes True, False or a period, for a fit with one predictor.")
        return float(fold)


def fitted_period(result: Result, predictor: Predictor) -> float | None:
    """That after which the whole curve repeats, which a damped or drifting one never does."""
    relation = result.model.relation
    lengths = relation.cycle_lengths(result.relation_draws(solution=0))
    if len(lengths) != 1 or not relation.row_by_row:
        return None
    for multiple in range(1, _MOST_HARMONICS + 1):
        rough = multiple * lengths[0]
        x = predictor.x.min() + rough * (np.arange(97) * 0.618034 % 1)
        x = np.c_[x, np.zeros((len(x), len(code_columns(result.observations))))]
        first = typical_curve(result, x)

        def mismatch(
            change: float, rough: float = rough, x: Floats = x, first: Floats = first
        ) -> float:
            later = typical_curve(result, x + rough * (1 + change) * np.eye(1, x.shape[1]))
            return float(np.mean(((later - first) / (np.ptp(first) or 1.0)) ** 2))

        best = minimize_scalar(mismatch, bounds=(-0.04, 0.04), options={"xatol": 1e-12})
        if best.fun < 1e-8 and np.ptp(first):
            return float(rough * (1 + best.x))
    return None
