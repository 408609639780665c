"""Unbounded scales for the values of a curve's levels, and their priors, for all levels at once.

Arrays of values are (row, vector), and each row has a scale and a prior of its own.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from inlier.arrays import Floats, Ints
from inlier.model.priors import LogNormal, Pearson, Prior
from inlier.model.schema import saved_as

PLAIN, SINH, LOG, LOGIT = "plain", "sinh", "log", "logit"


@saved_as("level scale", form=str, end=float, span=float)
@dataclass(frozen=True)
class LevelScale:
    """A value is end + span × f(coordinate), for f the identity, sinh, exp or the logistic."""

    form: str = PLAIN
    end: float = 0.0
    span: float = 1.0

    @staticmethod
    def within(low: float, high: float) -> LevelScale:
        if math.isfinite(high - low):
            return LevelScale(LOGIT, low, high - low)
        if math.isfinite(low) or math.isfinite(high):
            return LevelScale(LOG, low, 1.0) if math.isfinite(low) else LevelScale(LOG, high, -1.0)
        return LevelScale()

    def text(self, name: str) -> str:
        """What the coordinate of a parameter is called."""
        if self.form != LOG:
            return name if self.form == PLAIN else f"{self.form}({name})"
        if not self.end:
            return f"log({name})" if self.span > 0 else f"log(-{name})"
        if self.span < 0:
            return f"log({self.end:g} - {name})"
        return f"log({name} {'-' if self.end > 0 else '+'} {abs(self.end):g})"


Function = Callable[[Floats], Floats]
# For each form: f, its inverse, and the logarithm of its slope given f's own value.
_FORMS: dict[str, tuple[Function, Function, Function]] = {
    PLAIN: (np.asarray, np.asarray, np.zeros_like),
    SINH: (np.sinh, np.arcsinh, lambda share: np.log1p(share * share) / 2),
    LOG: (np.exp, np.log, np.log),
    LOGIT: (
        expit,
        lambda share: np.log(share / (1 - share)),
        lambda share: np.log(share * (1 - share)),
    ),
}


class LevelScales:
    def __init__(self, scales: Sequence[LevelScale]) -> None:
        self._ends = np.array([each.end for each in scales])[:, None]
        self._spans = np.array([each.span for each in scales])[:, None]
        forms = np.array([each.form for each in scales])
        self._rows = {str(form): np.flatnonzero(forms == form) for form in np.unique(forms)}

    def _applied(self, which: int, array: Floats) -> Floats:
        if len(self._rows) == 1:
            return _FORMS[next(iter(self._rows))][which](array)
        applied = np.empty(array.shape)
        for form, rows in self._rows.items():
            applied[rows] = _FORMS[form][which](array[rows])
        return applied

    def values(self, coordinates: Floats) -> Floats:
        return np.asarray(self._ends + self._spans * self._applied(0, coordinates))

    def coordinates(self, values: Floats) -> Floats:
        return self._applied(1, (values - self._ends) / self._spans)

    def log_slopes(self, values: Floats) -> Floats:
        """Of the values against their coordinates."""
        shares = (values - self._ends) / self._spans
        return np.asarray(self._applied(2, shares) + np.log(np.abs(self._spans)))


class LevelPriors:
    """Priors of one kind are evaluated together."""

    def __init__(self, priors: Sequence[Prior]) -> None:
        kinds: dict[Prior | None, list[int]] = defaultdict(list)
        self._factors = np.ones((len(priors), 1))
        for row, prior in enumerate(priors):
            if isinstance(prior, LogNormal) and prior.support == (0, math.inf):
                self._factors[row], prior = 1 / prior.median, replace(prior, median=1.0)
            kinds[None if prior.pearson() else prior].append(row)
        self._kinds: dict[Prior | None, Ints] = {k: np.array(rows) for k, rows in kinds.items()}
        forms = [priors[row].pearson() for row in kinds.get(None, [])]
        self._pearson = np.array(forms, float).reshape(-1, len(Pearson._fields)).T[:, :, None]

    def log_densities(self, values: Floats) -> Floats:
        """Inside each one's support."""
        densities = np.empty(values.shape)
        for prior, rows in self._kinds.items():
            if prior is None:
                densities[rows] = _pearson(Pearson(*self._pearson), values[rows])
            else:
                factors = self._factors[rows]
                densities[rows] = prior.log_density(values[rows] * factors) + np.log(factors)
        return densities


def _pearson(form: Pearson, values: Floats) -> Floats:
    z = (values - form.centre) / form.scale
    quadratic = form.constant + z * (form.linear + z * form.square)
    return np.asarray(form.log_factor - form.gaussian * z * z + form.exponent * np.log(quadratic))
