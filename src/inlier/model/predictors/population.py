"""The population of true x, for predictors with errors: a mixture of Gaussians (Kelly 2007).

Its mean follows the predictors that have no errors, linearly. Its parameters are sampled with the
rest, and its size is chosen beforehand from x alone.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.data.x_errors import XErrors
from inlier.model.constants import POPULATION_SDS, POPULATION_WIDTH, STRAY_DISTANCE
from inlier.model.layout import Values
from inlier.model.parameters import Estimate, Parameter
from inlier.model.part import Naming, saved_part
from inlier.model.predictors.base import PredictorKernel, Predictors
from inlier.model.predictors.convolution import ConvolutionKernel
from inlier.model.predictors.deconvolution import GaussianMixture, choose_mixture
from inlier.model.priors import LogNormal, Normal
from inlier.model.robust import MAD_TO_SD, median, spread_about
from inlier.model.schema import floats, ints, matrix
from inlier.simd.lanes import as_lanes, lane_table


class MeasuredX(NamedTuple):
    """The predictors of some rows, in the population's units."""

    x: Floats
    covariance: Floats
    exact: Floats
    stray: Mask


@saved_part(
    "population",
    centre=floats,
    spread=floats,
    scale=floats,
    others=ints,
    origin=floats,
    whitening=matrix,
    components=int,
)
@dataclass(frozen=True)
class Population(Predictors):
    centre: Floats  # of each column of the design
    spread: Floats
    scale: Floats  # of each predictor with errors
    others: Ints  # the columns that are exact
    origin: Floats  # of those
    whitening: Floats
    components: int = 1

    @staticmethod
    def of(observations: Observations) -> Population:
        frame = Population.frame_of(observations)
        measured = frame.measured(observations)
        members = ~measured.stray
        x, exact, count = measured.x[members], measured.exact[members], int(members.sum())
        trends = x.T @ exact / count
        mixture = choose_mixture(x - exact @ trends.T, measured.covariance[members])
        chosen = frame.with_components(len(mixture.weights))
        starts = _starts(mixture, trends, count)
        parameters = tuple(replace(each, start=starts[each.name]) for each in chosen.parameters)
        return replace(chosen, parameters=parameters)

    @staticmethod
    def frame_of(observations: Observations) -> Population:
        """The units and axes alone, with no parameters."""
        errors, x = _errors(observations), observations.x
        centre = median(x)
        spread = MAD_TO_SD * median(np.abs(x - centre))
        spreads = [spread_about(x[:, j], centre[j]) for j in errors.columns]
        scale = np.maximum(spreads, median(errors.sd))
        scale[scale == 0] = errors.sd.max(axis=0)[scale == 0]
        others = np.setdiff1d(np.flatnonzero(np.ptp(x, axis=0)), errors.columns)
        exact = x[~_is_stray(observations, centre, spread, scale)][:, others]
        origin = exact.mean(axis=0)
        lengths = np.linalg.norm(exact - origin, axis=0)
        lengths[lengths == 0] = np.inf
        _, sizes, axes = np.linalg.svd((exact - origin) / lengths, full_matrices=False)
        whitening = (axes.T / sizes.clip(1e-8))[:, sizes > 1e-8] / lengths[:, None]
        if not whitening.size:
            others, origin, whitening = others[:0], origin[:0], np.empty((0, 0))
        whitening *= math.sqrt(len(exact))
        return Population(centre, spread, scale, others, origin, whitening)

    def with_components(self, k: int) -> Population:
        m = len(self.scale)
        sizes = {
            "logits": k - 1,
            "means": k * m,
            "sds": k * m,
            "shears": k * m * (m - 1) // 2,
            "trends": m * self.whitening.shape[1],
        }
        priors = {name: Normal(sd) for name, sd in POPULATION_SDS.items()}
        parameters = tuple(
            Parameter(
                f"population {name}",
                priors.get(name, LogNormal(*POPULATION_WIDTH)),
                size=size,
                latent=True,
            )
            for name, size in sizes.items()
        )
        return replace(self, components=k, parameters=parameters)

    @property
    def x_scale(self) -> Floats:
        return self.scale

    @property
    def latent_law(self) -> str:
        return "a Gaussian" if self.components == 1 else f"a mixture of {self.components} Gaussians"

    def cost(self, of_response: float) -> float:
        return self.components * (of_response + 0.5 * len(self.scale) ** 2)

    def measured(self, observations: Observations) -> MeasuredX:
        errors, x = _errors(observations), observations.x
        sd = errors.sd / self.scale
        return MeasuredX(
            np.ascontiguousarray((x - self.centre)[:, errors.columns] / self.scale),
            errors.correlation[:, :-1, :-1] * sd[:, :, None] * sd[:, None, :],
            np.ascontiguousarray((x[:, self.others] - self.origin) @ self.whitening),
            _is_stray(observations, self.centre, self.spread, self.scale),
        )

    def kernel_for(self, observations: Observations, sd: Floats) -> tuple[PredictorKernel, Floats]:
        errors, measured, m = _errors(observations), self.measured(observations), len(self.scale)
        with_y = errors.correlation[:, :-1, -1:]
        explains = np.linalg.solve(errors.correlation[:, :-1, :-1], with_y)[:, :, 0]
        tilt = explains * sd[:, None] * self.scale / np.where(errors.sd > 0, errors.sd, np.inf)
        tilt, axes = np.ascontiguousarray(tilt), tuple(range(m))
        rows = (measured.x, measured.covariance, tilt, measured.exact, measured.stray)

        def kernel(values: Values, scatter: Any, with_response: bool) -> ConvolutionKernel:
            trends = as_lanes(
                values.of("population trends").reshape(m * measured.exact.shape[1], values.size)
            )
            work, components = lane_table(m * (m + 2), values.size), self._components(values)
            return ConvolutionKernel(scatter, axes, *rows, trends, components, work, with_response)

        return kernel, 1 - (explains * with_y[:, :, 0]).sum(axis=1)

    def _components(self, values: Values) -> Floats:
        k, m, count = self.components, len(self.scale), values.size
        weights = np.exp(np.vstack([np.zeros(count), values.of("population logits")]))
        roots = np.zeros((k, m, m, count))
        roots[:, range(m), range(m)] = values.of("population sds").reshape(k, m, count)
        roots[:, *_below_diagonal(m)] = values.of("population shears").reshape(k, -1, count)
        components = [
            (weights / weights.sum(axis=0))[:, None],
            values.of("population means").reshape(k, m, count),
            np.einsum("kilb,kjlb->kijb", roots, roots).reshape(k, m * m, count),
        ]
        return as_lanes(np.concatenate(components, axis=1).reshape(-1, count))

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        yield f"True x is drawn from {self.latent_law}, fitted jointly, and is integrated out."

    def remark(self, spec: Spec, name: Naming) -> str:
        vertical = "; scatter is vertical" * (spec.scatter not in (False, "rescale"))
        return f"The fit is y given x, with errors in x{vertical}."


def _errors(observations: Observations) -> XErrors:
    assert observations.x_errors is not None
    return observations.x_errors


@cache
def _below_diagonal(size: int) -> tuple[Ints, Ints]:
    rows, columns = np.tril_indices(size, -1)
    return rows, columns


def _is_stray(observations: Observations, centre: Floats, spread: Floats, scale: Floats) -> Mask:
    """The rows that are no members of the population."""
    errors = _errors(observations)
    reach = np.tile(np.where(spread > 0, spread, np.inf), (len(observations), 1))
    reach[:, errors.columns] = np.hypot(scale, errors.sd)
    stray: Mask = (np.abs(observations.x - centre) > STRAY_DISTANCE * reach).any(axis=1)
    return stray if stray.mean() < 0.5 or len(stray) < 3 else np.zeros_like(stray)


def _starts(mixture: GaussianMixture, trends: Floats, members: int) -> dict[str, Estimate]:
    weights, roots = mixture.weights, np.linalg.cholesky(mixture.covariances)
    sds, below = roots.diagonal(axis1=1, axis2=2), _below_diagonal(roots.shape[1])
    precision = 1 / np.sqrt(members * weights + 2)[:, None]
    starts = {
        "logits": (np.log(weights[1:] / weights[0]), precision[1:]),
        "means": (mixture.means, sds * precision),
        "sds": (sds, sds * precision),
        "shears": (roots[:, *below], sds[:, below[0]] * precision),
        "trends": (trends, np.full(trends.size, 1 / math.sqrt(members + 2))),
    }
    return {f"population {name}": (at.ravel(), sd.ravel()) for name, (at, sd) in starts.items()}
