"""The population of true x, for predictors with errors: a mixture of Gaussians (Kelly 2007).

Its mean follows the predictors that have no errors, linearly. Its parameters are sampled with the
rest, and its size is chosen beforehand from x alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.constants import POPULATION_SDS, POPULATION_WIDTH, STRAY_DISTANCE
from inlier.model.initial_fits import InitialFits
from inlier.model.layout import Values
from inlier.model.parameters import Estimate, Parameter
from inlier.model.part import Naming, saved_part
from inlier.model.predictors.base import PredictorKernel, Predictors, errors_of, tied_to_x
from inlier.model.predictors.carrying import BEND_TOLERANCE, bends, bent_names, first_order_warning
from inlier.model.predictors.convolution import ConvolutionKernel
from inlier.model.predictors.deconvolution import GaussianMixture, choose_mixture
from inlier.model.predictors.log_axes import log_axes, on_log_axes
from inlier.model.predictors.nodes import PROBES, NodeKernel, Places, split_normal_quantiles
from inlier.model.predictors.selection import Selection
from inlier.model.priors import LogNormal, Normal
from inlier.model.relations.base import Chords, Relation
from inlier.model.robust import MAD_TO_SD, median, spread_about
from inlier.model.schema import floats, from_data, ints, matrix, optional
from inlier.simd.lanes import as_lanes, lane_table

_MOST_ROWS_WITH_NODES = 200_000  # a curve's table for them then takes 0.7 GB
_NUDGE = 1e-3  # of a difference quotient, in the population's units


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
    logarithmic=ints,
    node_axis=optional(int),
    selection=optional(from_data),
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
    # The axes along which it and the errors are Gaussian in log x.
    logarithmic: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    node_axis: int | None = None
    selection: Selection | None = None  # in a truncated table, the rest describe the kept rows
    first_order: bool = False  # where the errors' size is not known, nodes cannot be placed
    bent: tuple[str, ...] = ()

    @staticmethod
    def of(observations: Observations, *, first_order: bool) -> Population:
        logarithmic = log_axes(observations)
        frame = Population.frame_of(on_log_axes(observations, logarithmic))
        frame = replace(frame, logarithmic=logarithmic, first_order=first_order)
        measured = frame.measured(observations)
        members = ~measured.stray
        x, exact, count = measured.x[members], measured.exact[members], int(members.sum())
        trends = x.T @ exact / count
        # More Gaussians would follow the edge that truncation leaves, which `Selection` undoes.
        single = observations.response.window is not None
        mixture = choose_mixture(x - exact @ trends.T, measured.covariance[members], single=single)
        chosen = frame.with_components(len(mixture.weights))
        starts = _starts(mixture, trends, count)
        parameters = tuple(replace(each, start=starts[each.name]) for each in chosen.parameters)
        return replace(chosen, parameters=parameters)

    @staticmethod
    def frame_of(observations: Observations) -> Population:
        """The units and axes alone, with no parameters."""
        errors, x = errors_of(observations), observations.x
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

    @property
    def meaning(self) -> str:
        return "The relation is that of the response given the true predictors (Kelly 2007)."

    def cost(self, of_response: float) -> float:
        places = 1 if self.node_axis is None else len(PROBES)
        return places * self.components * (of_response + 0.5 * len(self.scale) ** 2)

    def measured(self, observations: Observations) -> MeasuredX:
        observations = on_log_axes(observations, self.logarithmic)
        errors, x = errors_of(observations), observations.x
        sd = errors.sd / self.scale
        return MeasuredX(
            np.ascontiguousarray((x - self.centre)[:, errors.columns] / self.scale),
            errors.correlation[:, :-1, :-1] * sd[:, :, None] * sd[:, None, :],
            np.ascontiguousarray((x[:, self.others] - self.origin) @ self.whitening),
            _is_stray(observations, self.centre, self.spread, self.scale),
        )

    def with_fit(self, initial: InitialFits, relation: Relation) -> Self:
        """Nodes go along the predictor that a first-order fit would serve worst."""
        observations = initial.observations
        seen = errors_of(on_log_axes(observations, self.logarithmic))
        shifts = np.zeros(len(self.scale))
        if not relation.linear or len(self.logarithmic):
            shifts = bends(initial, lambda j, n: self._moved(observations, j, n * seen.sd[:, j]))
        if self.first_order:
            return self
        lopsided = np.abs(seen.upper - seen.lower) / np.where(seen.sd > 0, seen.sd, np.inf)
        need = np.where(shifts > BEND_TOLERANCE, 1 + shifts, lopsided.mean(axis=0) / 2)
        for j in np.flatnonzero(need > 0).tolist() if not relation.linear else ():
            # An interpolating function may refuse any x beyond its table, and then gives nothing.
            for reach in PROBES[0] * seen.lower[:, j], PROBES[-1] * seen.upper[:, j]:
                with np.errstate(all="ignore"):
                    x = self._moved(observations, j, 1.2 * reach)
                    need[j] *= np.isfinite(initial.fitter.relation_at(initial.best.fit, x)).any()
        axis = None
        if need.max() > 1e-3 and len(observations) <= _MOST_ROWS_WITH_NODES:
            axis = int(need.argmax())
            shifts[axis] = 0.0
        return replace(self, node_axis=axis, bent=bent_names(initial, shifts))

    def after_selection(
        self, observations: Observations, log_kept: Callable[[Observations], Floats], errors: float
    ) -> Self:
        measured, stated, gradients = self.measured(observations), errors_of(observations), []
        for axis, step in enumerate(_NUDGE * self.scale):
            heights = []
            for x in (self._moved(observations, axis, each) for each in (step, -step)):
                growth = np.ones_like(stated.lower)
                logs = stated.columns[self.logarithmic]
                growth[:, self.logarithmic] = x[:, logs] / observations.x[:, logs]
                bars = replace(stated, lower=stated.lower * growth, upper=stated.upper * growth)
                heights.append(log_kept(replace(observations, x=x, x_errors=bars)))
            gradients.append(np.nan_to_num((heights[0] - heights[1]) / (2 * _NUDGE)))
        members = ~measured.stray
        return replace(
            self,
            selection=Selection.fitted(
                measured.x[members],
                measured.exact[members],
                np.column_stack(gradients)[members],
                errors * measured.covariance[members].mean(axis=0),
            ),
        )

    def _moved(self, observations: Observations, axis: int, by: Floats | float) -> Floats:
        """The design, with one predictor moved on the scale that the population has it."""
        x, column = observations.x.copy(), errors_of(observations).columns[axis]
        x[:, column] += x[:, column] * np.expm1(by) if axis in self.logarithmic else by
        return x

    def chords(self, observations: Observations) -> Chords | None:
        if (axis := self.node_axis) is None:
            return None
        seen = errors_of(on_log_axes(observations, self.logarithmic))
        offsets = split_normal_quantiles(seen.lower[:, axis], seen.upper[:, axis]).T
        if axis in self.logarithmic:
            offsets = observations.x[:, seen.columns[axis]] * np.expm1(offsets)
        return Chords(axis, offsets)

    def kernel_for(
        self, observations: Observations, relation: Relation, y_scale: float
    ) -> tuple[PredictorKernel, Floats]:
        errors = errors_of(on_log_axes(observations, self.logarithmic))
        measured, m, sd = self.measured(observations), len(self.scale), observations.response.sd
        bars = errors.lower / self.scale, errors.upper / self.scale
        places = Places.of(*bars, errors.correlation, self.node_axis)
        explains, independent = tied_to_x(errors)
        of_y = (sd / y_scale)[:, None, None]
        at_places = (
            measured.x[:, None] + places.offsets,
            places.correlation * places.sd[..., None] * places.sd[..., None, :],
            explains[:, None] * of_y / np.where(places.sd > 0, places.sd, np.inf),
            np.concatenate([places.offsets, places.y_offsets[..., None] * of_y], axis=2),
        )
        x, covariance, tilt, offsets = (
            np.ascontiguousarray(each.reshape(-1, *each.shape[2:])) for each in at_places
        )
        rows = tuple(range(m)), x, covariance, tilt, measured.exact, measured.stray
        stretch, levers = np.ones((len(sd), m)), np.empty((len(sd), 0))
        stretch[:, self.logarithmic] = observations.x[:, errors.columns[self.logarithmic]]
        if chords := self.chords(observations):
            levers = np.ascontiguousarray(chords.offsets.T / self.scale[chords.axis])
        nodes = stretch, offsets, self.node_axis or 0, levers, places.per_span, places.weights
        is_plain = not (chords or len(self.logarithmic) or errors.is_split)

        def kernel(values: Values, scatter: Any, with_response: bool) -> Any:
            tables = self._tables(values, before_selection=with_response)
            work = lane_table(m * (m + 2), values.size)
            convolution = ConvolutionKernel(scatter, *rows, *tables, work, with_response)
            return convolution if is_plain else NodeKernel(convolution, *nodes)

        return kernel, independent

    def _tables(self, values: Values, *, before_selection: bool) -> tuple[Floats, Floats]:
        """The kernel's trends and components."""
        k, m, count = self.components, len(self.scale), values.size
        weights = np.exp(np.vstack([np.zeros(count), values.of("population logits")]))
        roots = np.zeros((k, m, m, count))
        roots[:, range(m), range(m)] = values.of("population sds").reshape(k, m, count)
        roots[:, *_below_diagonal(m)] = values.of("population shears").reshape(k, -1, count)
        means = values.of("population means").reshape(k, m, count)
        covariances = np.einsum("kilb,kjlb->kijb", roots, roots)
        trends = values.of("population trends").reshape(m, self.whitening.shape[1], count)
        if before_selection and self.selection:
            means, covariances, trends = self.selection.undone(means[0], covariances[0], trends)
        components = [
            (weights / weights.sum(axis=0))[:, None],
            means.reshape(k, m, count),
            covariances.reshape(k, m * m, count),
        ]
        return (
            as_lanes(trends.reshape(m * self.whitening.shape[1], count)),
            as_lanes(np.concatenate(components, axis=1).reshape(-1, count)),
        )

    def doubts(self) -> Iterator[str]:
        advice = "If a transform makes the relation straight, fit that as a formula."
        return (first_order_warning(name, advice) for name in self.bent)

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        yield f"True x is drawn from {self.latent_law}, fitted jointly, and is integrated out."
        errors = errors_of(observations)
        for column in errors.columns[self.logarithmic]:
            which = observations.design.names[column]
            yield f"The errors of {which} grow with it, so they and its population are in its log."
        if errors.is_split:
            yield "Asymmetric error bars in x give a split Normal."

    def remark(self, spec: Spec, name: Naming) -> str:
        vertical = "" if spec.scatter in (False, "rescale") else "; scatter is vertical"
        return f"The fit is y given x, with errors in x{vertical}."


@cache
def _below_diagonal(size: int) -> tuple[Ints, Ints]:
    rows, columns = np.tril_indices(size, -1)
    return rows, columns


def _is_stray(observations: Observations, centre: Floats, spread: Floats, scale: Floats) -> Mask:
    """The rows that are no members of the population."""
    errors = errors_of(observations)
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
