"""The rows as a Gaussian working model sees them, from differences of their own densities."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, evenly
from inlier.inference.hidden.skewed_noise import centre_information
from inlier.model.initial_fits import InitialFits
from inlier.model.layout import Values
from inlier.model.model import Model
from inlier.model.robust import median
from inlier.parallel import thread_map

_ROWS_AT_ONCE = 2048  # whose tables stay in cache
_STEP = 0.02  # of a difference quotient, in a quiet row's standard deviations
_SHORTEST_STEP = 1e-13  # that rounding leaves any meaning
_ROWS_FOR_NOISE = 12
_NEARLY_GAUSSIAN = -0.7
_POWER_DOUBT = 4.0  # the precision of the power's prior


def columns_of(model: Model) -> Floats:
    """(row, value): what a linear relation's values multiply."""
    relation = model.relation
    to_fits = np.linalg.inv(relation.values_of_fits(np.eye(len(relation.names))))
    return np.asarray(relation.basis(model.observations.x) @ to_fits)


def difference_step(weights: Floats) -> float:
    """For rows of these rough precisions, on the relation's standardised scale."""
    return _STEP / float(np.sqrt(np.quantile(weights, 0.95)))


def over_rows(
    function: Callable[[Ints], Any], rows: int, threads: int, step: int = _ROWS_AT_ONCE
) -> list[Any]:
    """Of each block of rows."""

    def quietly(first: int) -> Any:
        with np.errstate(all="ignore"):
            return function(np.arange(first, min(first + step, rows)))

    return thread_map(quietly, range(0, rows, step), threads)


class Derivatives(NamedTuple):
    """Each row's log density as pull × centre − weight × centre² / 2, about the chains' values."""

    pulls: Floats
    weights: Floats
    information: Floats  # of each chain: minus the curvature, summed over the rows

    @staticmethod
    def at(
        model: Model,
        values: Values,
        step: float,
        threads: int,
        states: Callable[[Ints], tuple[Floats, Floats]],
    ) -> Derivatives:
        """`states` gives (row, chain) twice: the standardised relation, and each chain's share."""

        def of(rows: Ints) -> tuple[Floats, Floats]:
            slopes, curvatures = model.likelihood.derivatives(values, rows, step, 2)
            if not np.isfinite(curvatures.sum()):
                slopes, curvatures = np.nan_to_num([slopes, curvatures], posinf=0.0, neginf=0.0)
            centres, shares = states(rows)
            slope, curvature, centre = (
                np.vecdot(each, shares) for each in (slopes, curvatures, centres)
            )
            weights = np.maximum(-curvature, 0.0)
            return np.array([slope + weights * centre, weights]), -curvatures.sum(axis=0)

        means, sums = zip(*over_rows(of, len(model.observations), threads), strict=True)
        pulls, weights = np.hstack(means)
        return Derivatives(pulls, weights, np.sum(sums, axis=0))


class NoiseLevel:
    """How the rows' precision follows the scatter: as a power of a usual row's variance.

    The power is −1 for Gaussian rows. Outliers and counting noise bring it nearer to zero.
    """

    def __init__(self, model: Model, initial: InitialFits) -> None:
        count = len(model.observations)
        alike = model.scatter.even_variance() and not np.ptp(model.observations.response.sd)
        rows = evenly(1 if alike else min(_ROWS_FOR_NOISE, count), count)
        covariates, response = model.observations.covariates.take(rows), model.observations.response
        self._kernel = model.scatter.kernel_for(covariates, model.choices.natural_relation)
        self._rows, self._centre = np.arange(len(rows))[:, None], np.zeros((len(rows), 1))
        self._errors = (response.sd[rows, None] / model.scaling.scale) ** 2 + 1e-300
        self._model, self._counting = model, 0.0
        usual = np.log(initial.scatter_at(rows) ** 2 + initial.sd[rows] ** 2 + 1e-300).mean()
        gaussian = bool(model.scatter.parameters) and model.link.is_plain
        self._usual, self._power = float(usual), -1.0 * gaussian

    def learn(self, values: Values, found: Derivatives) -> None:
        """The ratio is then one at the `weights` that were found."""
        if not self._model.scatter.parameters:
            return
        if self._model.distribution.discrete:
            self._counting = 0.0
            scatter = math.exp(median(self._log_variance(values)))
            self._counting = max(1 / (found.weights.mean() + 1e-300) - scatter, 0.1 * scatter)
        offsets = self._log_variance(values)
        self._usual = float(offsets.mean())
        offsets -= self._usual
        changes = np.log(found.information.clip(1e-3 * found.weights.sum() + 1e-300))
        changes -= changes.mean()
        # Where the chains' scatter hardly varies, the power stays near that of Gaussian rows.
        doubt = _POWER_DOUBT * float(np.var(changes + offsets)) + 1e-12
        power = float((offsets @ changes - doubt) / (offsets @ offsets + doubt))
        # A near miss of −1 would choke the funnel where the scatter goes to zero.
        # The curvatures of skewed rows vary too much between chains to show anything else.
        gaussian = power < _NEARLY_GAUSSIAN or not self._model.distribution.symmetric
        self._power = -1.0 if gaussian else min(power, 0.0)

    def step_within(self, step: float, values: Values) -> float:
        """A difference step, shortened if the chains' rows are quieter than a rough fit had it."""
        if not self._model.link.is_plain or self._model.distribution.discrete:
            return step
        quiet = _STEP * math.exp(median(self._log_variance(values)) / 2)
        return min(step, quiet) if quiet > _SHORTEST_STEP else step

    def ignore(self) -> None:
        """Keep the ratio at one, until it next learns."""
        self._power = 0.0

    def _log_variance(self, values: Values) -> Floats:
        at = np.arange(values.size)
        added, inflation = self._kernel(values).variance_at(self._centre, self._rows, at)
        variances = added + inflation * self._errors + self._counting
        if not self._model.distribution.symmetric:  # the Gaussian one that says as much
            variances = variances / centre_information(self._model, values)[0]
        return np.asarray(np.log(variances).sum(axis=0) / len(self._rows))

    def ratios(self, values: Values) -> Floats:
        """The factor on the weights, for each vector."""
        if not self._power:
            return np.ones(values.size)
        return np.asarray(np.exp(self._power * (self._log_variance(values) - self._usual)))
