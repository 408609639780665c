"""A line or plane in which no variable is the response.

Its axes are the formula's numeric terms and y, each centred and scaled. Its values are offsets
along a rough normal, and tilts away from that, so a vertical relation is as easy as any other.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.constants import COEFFICIENT_SCALE
from inlier.model.initial_fits import InitialFits
from inlier.model.layout import Values
from inlier.model.parameters import Parameter
from inlier.model.part import Naming, saved_part
from inlier.model.priors import Cauchy, Student4
from inlier.model.relations.base import Chords, Derived, OpenEnds, Relation
from inlier.model.relations.linear import LinearKernel, coefficient_units, sum_of_terms
from inlier.model.relations.linear_fitter import LinearFitter
from inlier.model.robust import INTERVAL
from inlier.model.schema import floats, from_data, ints, matrix, optional, tuple_of
from inlier.simd.lanes import as_lanes
from inlier.text import quoted

# A relation within so many rough errors of vertical is also given solved for a predictor.
_NEARLY_VERTICAL = 6.0
_MOST_UNLIKE = 1e6  # spreads of x and y; beyond, a line's angle is 0° or 90° to all its digits


@saved_part(
    "plane",
    names=tuple_of(str),
    scaling=from_data,
    axes=ints,
    centre=floats,
    spread=floats,
    frame=matrix,
    solved_for=optional(int),
)
@dataclass(frozen=True)
class Plane(Relation):
    """Its `scaling` is that of distances across it."""

    axes: Ints  # the numeric columns of the design; the others move it without turning it
    centre: Floats  # of each of those, and of y
    spread: Floats
    frame: Floats  # orthonormal rows, in those units: the rough normal, then directions within
    solved_for: int | None = None  # the axis that it is nearly perpendicular to, if not y

    linear, symmetric = True, True

    def suited_to(self, initial: InitialFits) -> Self:
        width, k = COEFFICIENT_SCALE * initial.spec.prior_scale, len(self.axes)
        parameters = (
            Parameter("offsets", Student4(width), size=len(self.names) - k),
            Parameter("tilts", Cauchy(), size=k, log_beyond=1.0),
        )
        best, towards_y = initial.best, self.frame[1:, -1]
        normal = self.frame[0] - best.fit[-k:] @ self.frame[1:]
        error = np.linalg.norm(towards_y @ best.root[-k:]) * initial.shrinkage
        steep = abs(normal[-1]) < min(_NEARLY_VERTICAL * error + 1e-9, np.abs(normal[:-1]).max())
        solved_for = int(np.abs(normal[:-1]).argmax()) if steep else None
        return replace(self, parameters=parameters, solved_for=solved_for)

    def with_priors(self, priors: Mapping[str, Any], name: Naming) -> Self:
        for term in (each for each in self.names if each in priors):
            raise InputError(
                f"A prior on {quoted(term)} would single out the response, so it cannot go with "
                "scatter='orthogonal'."
            )
        return self

    @property
    def cost(self) -> float:
        return 0.04 * (len(self.names) + 1)

    @property
    def is_steep(self) -> bool:
        return self.solved_for is not None

    @property
    def resolution(self) -> float:
        return 1e-14 * float(1 + np.abs(self.centre / self.spread) @ np.abs(self.frame[0]))

    def points(self, observations: Observations) -> Floats:
        """(row, axis), centred and scaled."""
        points: Floats = np.c_[observations.x[:, self.axes], observations.response.y]
        return (points - self.centre) / self.spread

    def basis(self, x: Floats) -> Floats:
        return np.delete(x, self.axes, axis=1)

    def fitter(self, x: Floats, y: Floats, *, robust: bool) -> LinearFitter:
        """`x` holds the `basis` and the places within the rough plane, and `y` the distances."""
        return LinearFitter(np.asarray, x, y, robust=robust)

    def kernel_for(
        self, observations: Observations, x_scale: Floats, chords: Chords | None = None
    ) -> Callable[[Floats], LinearKernel]:
        """Its `centre` is the way from the row to the plane, and its last slope is along y."""
        columns = np.column_stack([self.basis(observations.x), self.points(observations)])
        with_errors = observations.x_errors.columns if observations.x_errors else self.axes[:0]
        uncertain = np.r_[self.axes.searchsorted(with_errors), len(self.axes)]

        def kernel(values: Floats) -> LinearKernel:
            offsets, normal = self._parts(values)
            in_units = normal * (self.scaling.scale / self.spread)[:, None]
            table = np.vstack([offsets, -normal, -in_units[uncertain]])
            return LinearKernel(columns, as_lanes(table / np.linalg.norm(in_units, axis=0)))

        return kernel

    def _parts(self, values: Floats) -> tuple[Floats, Floats]:
        """The offsets and the unit normal, on the scaled axes."""
        offsets, tilts = np.split(values, [len(values) - len(self.axes)])
        normal = self.frame[0, :, None] - self.frame[1:].T @ tilts
        return offsets, normal / np.sqrt(1 + (tilts**2).sum(axis=0))

    def normals(self, values: Floats) -> Floats:
        normal = self._parts(values)[1] * (self.scaling.scale / self.spread)[:, None]
        return np.asarray(normal / np.linalg.norm(normal, axis=0))

    def predict(self, values: Floats, x: Floats) -> Floats:
        offsets, normal = self._parts(values)
        along = (x[:, self.axes] - self.centre[:-1]) / self.spread[:-1]
        height = (self.basis(x) @ offsets - along @ normal[:-1]) / _not_zero(normal[-1])
        return np.asarray(self.centre[-1] + self.spread[-1] * height)

    def to_data(self, values: Floats) -> Floats:
        return self._solved(values, len(self.axes))

    def _solved(self, values: Floats, axis: int) -> Floats:
        """The coefficients that give one axis from the others, with y in that one's place."""
        offsets, normal = self._parts(values)
        factor = self.spread[axis] / _not_zero(normal[axis])
        slopes = -factor * normal / self.spread[:, None]
        draws = np.empty_like(values)
        draws[self._others] = factor * offsets
        draws[self.axes] = slopes[[-1 if j == axis else j for j in range(len(self.axes))]]
        draws[0] -= self.centre @ slopes  # which is zero without an intercept
        return draws

    def from_data(self, draws: Floats) -> Floats:
        slopes = np.vstack([draws[self.axes], -np.ones(draws.shape[1])])
        offsets, normal = draws[self._others].copy(), -slopes * self.spread[:, None]
        offsets[:1] += self.centre @ slopes
        turned = self.frame @ normal
        length = np.linalg.norm(turned, axis=0) * np.sign(turned[0])
        return np.vstack([offsets / length, -turned[1:] / turned[0]])

    @property
    def _others(self) -> Ints:
        return np.delete(np.arange(len(self.names)), self.axes)

    def derived(self, observations: Observations) -> list[Derived]:
        def vertical_scatter(values: Values) -> Floats:
            upright = np.abs(_not_zero(self.normals(values.relation)[-1]))
            return np.asarray(self.scaling.scale * values.of("scatter") / upright)

        def angle(values: Values) -> Floats:
            """Within a quarter turn of the rough one, so that it is continuous at the vertical."""
            (across, up), rough = self.normals(values.relation), self.normals(0 * values.relation)
            usual = np.degrees(np.arctan(-rough[0] / _not_zero(rough[1])))
            usual += 180 * ((usual < -45) & self.is_steep)
            turn = np.arctan2(rough[0] * up - rough[1] * across, rough[0] * across + rough[1] * up)
            return np.asarray(usual + (np.degrees(turn) + 90) % 180 - 90)

        found = [Derived("vertical_scatter", vertical_scatter)]
        if len(self.axes) == 1 and self.spread.max() < _MOST_UNLIKE * self.spread.min():
            found.append(Derived("angle", angle))
        if (axis := self.solved_for) is not None:
            names = list(self.names)
            subject, names[self.axes[axis]] = names[self.axes[axis]], observations.response.name

            def coefficient(j: int) -> Callable[[Values], Floats]:
                return lambda values: self._solved(values.relation, axis)[j]

            found += [Derived(f"{subject}[{name}]", coefficient(j)) for j, name in enumerate(names)]
        return found

    def open_ends(self, draws: Floats, observations: Observations) -> Iterator[OpenEnds]:
        """A slope passes through infinity where the relation passes through the vertical."""
        upright = self._parts(self.from_data(draws))[1][-1]
        if INTERVAL[0] < np.mean(upright > 0) < INTERVAL[1]:
            yield from ((name, True, True) for name in self.names)

    def equation(self, observations: Observations, values: Sequence[str]) -> str | None:
        return None if self.is_steep else sum_of_terms(observations, values)

    def remark(self, spec: Spec, name: Naming) -> str | None:
        if self.solved_for is None:
            return None
        subject = self.names[self.axes[self.solved_for]]
        return (
            f"The relation is close to vertical, so it is also solved for {subject}, with the "
            f"coefficients {subject}[…]."
        )

    def prior_rows(self) -> list[list[str]]:
        offsets = self.parameters[0].prior.describe(self.scaling)
        rows = [["offset", f"{offsets} from the data's centre"]] * bool(len(self._others))
        return [*rows, ["direction", "uniform angles, with each term divided by its spread"]]

    def units(self, observations: Observations, y_unit: str) -> dict[str, str]:
        return coefficient_units(observations, y_unit) | {
            "vertical_scatter": y_unit,
            "angle": "degrees",
        }


def _not_zero(values: Floats) -> Floats:
    return np.where(values == 0, 1e-100, values)
