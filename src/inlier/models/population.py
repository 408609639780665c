"""The population of true x, for predictors with errors: a mixture of Gaussians (Kelly 2007).

Its mean follows the predictors that have no errors, linearly. Its parameters are sampled with the
rest, and its size is chosen beforehand from x alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.data.observations import Observations
from inlier.models.deconvolution import choose_mixture
from inlier.models.kernels.predictors import Uncertain
from inlier.models.kernels.scatters import Even, Uneven
from inlier.models.parameters import Parameter
from inlier.models.priors import LogNormal, Normal
from inlier.models.robust import MAD_TO_SD, median, spread_about
from inlier.simd.lanes import as_lanes, lane_table

STRAY = 8.0  # robust standard deviations; a row beyond this in x is no member of the population


@dataclass(frozen=True)
class Measured:
    """The predictors of some rows, in the population's units."""

    x: Floats
    covariance: Floats
    exact: Floats
    stray: Mask


class Population:
    def __init__(self, observations: Observations) -> None:
        errors, x = observations.x_errors, observations.x
        assert errors is not None
        self._columns, self.axes = errors.columns, len(errors.columns)
        self._others = np.setdiff1d(np.flatnonzero(np.ptp(x, axis=0)), errors.columns)
        self._centre = median(x)
        self._spread = MAD_TO_SD * median(np.abs(x - self._centre))
        spreads = [spread_about(x[:, j], self._centre[j]) for j in errors.columns]
        self.scale = np.maximum(spreads, median(errors.sd))
        self.scale[self.scale == 0] = errors.sd.max(axis=0)[self.scale == 0]

        members = ~self._is_stray(observations)
        others = x[members][:, self._others]
        self._origin = others.mean(axis=0)
        lengths = np.linalg.norm(others - self._origin, axis=0)
        lengths[lengths == 0] = np.inf
        _, sizes, axes = np.linalg.svd((others - self._origin) / lengths, full_matrices=False)
        self._whitening = (axes.T / sizes.clip(1e-8))[:, sizes > 1e-8] / lengths[:, None]
        self._whitening *= math.sqrt(len(others))

        measured = self._measured(observations)
        self._members = int(members.sum())
        true_x, exact = measured.x[members], measured.exact[members]
        self._trends = true_x.T @ exact / self._members
        self._mixture = choose_mixture(
            true_x - exact @ self._trends.T, measured.covariance[members]
        )
        self.size = len(self._mixture.weights)
        self._below = np.tril_indices(self.axes, -1)

    def _is_stray(self, observations: Observations) -> Mask:
        assert observations.x_errors is not None
        reach = np.tile(np.where(self._spread > 0, self._spread, np.inf), (len(observations), 1))
        reach[:, self._columns] = np.hypot(self.scale, observations.x_errors.sd)
        stray: Mask = (np.abs(observations.x - self._centre) > STRAY * reach).any(axis=1)
        return stray if stray.mean() < 0.5 or len(stray) < 3 else np.zeros_like(stray)

    def _measured(self, observations: Observations) -> Measured:
        errors, x = observations.x_errors, observations.x
        assert errors is not None
        sd = errors.sd / self.scale
        return Measured(
            np.ascontiguousarray((x - self._centre)[:, self._columns] / self.scale),
            errors.correlation[:, :-1, :-1] * sd[:, :, None] * sd[:, None, :],
            np.ascontiguousarray((x[:, self._others] - self._origin) @ self._whitening),
            self._is_stray(observations),
        )

    def parameters(self) -> list[Parameter]:
        k, m = self.size, self.axes
        parameters = [
            Parameter("population logits", Normal(2.0), size=k - 1),
            Parameter("population means", Normal(3.0), size=k * m),
            Parameter("population sds", LogNormal(0.6, 1.0), size=k * m),
            Parameter("population shears", Normal(1.5), size=k * len(self._below[0])),
            Parameter("population trends", Normal(2.0), size=self._trends.size),
        ]
        return [parameter for parameter in parameters if parameter.size]

    def guess(self) -> tuple[Floats, Floats]:
        """Starting values in the order of `parameters`, and their rough uncertainties."""
        weights, roots = self._mixture.weights, np.linalg.cholesky(self._mixture.covariances)
        sds = roots.diagonal(axis1=1, axis2=2)
        shears = roots[:, *self._below]
        precision = 1 / np.sqrt(self._members * weights + 2)[:, None]
        parts = [
            (np.log(weights[1:] / weights[0]), precision[1:]),
            (self._mixture.means, sds * precision),
            (sds, sds * precision),
            (shears, sds[:, self._below[0]] * precision),
            (self._trends, np.full(self._trends.size, 1 / math.sqrt(self._members + 2))),
        ]
        values, errors = (np.concatenate([part[i].ravel() for part in parts]) for i in (0, 1))
        return values.astype(float), errors.astype(float)

    def kernel_for(
        self, observations: Observations, y_sd: Floats
    ) -> tuple[Callable[[Floats, Even | Uneven, bool], Uncertain], Floats]:
        """From (values, scatter, with_response) to the compiled part.

        Also the share of each row's y variance that is independent of its errors in x.
        """
        errors, measured = observations.x_errors, self._measured(observations)
        assert errors is not None
        with_y = errors.correlation[:, :-1, -1:]
        explains = np.linalg.solve(errors.correlation[:, :-1, :-1], with_y)[:, :, 0]
        tilt = explains * y_sd[:, None] * self.scale / np.where(errors.sd > 0, errors.sd, np.inf)
        tilt, axes = np.ascontiguousarray(tilt), tuple(range(self.axes))
        rows = (measured.x, measured.covariance, tilt, measured.exact, measured.stray)

        def kernel(values: Floats, scatter: Even | Uneven, with_response: bool) -> Uncertain:
            work = lane_table(self.axes * (self.axes + 2), values.shape[1])
            return Uncertain(scatter, axes, *rows, *self._tables(values), work, with_response)

        return kernel, 1 - (explains * with_y[:, :, 0]).sum(axis=1)

    def _tables(self, values: Floats) -> tuple[Floats, Floats]:
        k, m, count = self.size, self.axes, values.shape[1]
        cuts = np.cumsum([k - 1, k * m, k * m, k * len(self._below[0])])
        logits, means, sds, shears, trends = np.split(values, cuts)
        weights = np.exp(np.vstack([np.zeros(count), logits]))
        roots = np.zeros((k, m, m, count))
        roots[:, range(m), range(m)] = sds.reshape(k, m, count)
        roots[:, *self._below] = shears.reshape(k, -1, count)
        components = [
            (weights / weights.sum(axis=0))[:, None],
            means.reshape(k, m, count),
            np.einsum("kilb,kjlb->kijb", roots, roots).reshape(k, m * m, count),
        ]
        return as_lanes(trends), as_lanes(np.concatenate(components, axis=1).reshape(-1, count))
