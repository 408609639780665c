"""A relation that is linear in its coefficients.

It is computed on an orthogonalised design, whose coefficients are called `gamma` here. The default
prior sits on those, so that it neither shrinks collinear terms nor depends on their units.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from inlier.arrays import Floats, Mask, upper_root
from inlier.data.design import DesignColumn
from inlier.data.expression import Call, operand_text
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.constants import COEFFICIENT_SCALE
from inlier.model.parameters import Parameter
from inlier.model.part import Naming, saved_part
from inlier.model.priors import Normal, Prior, Student4
from inlier.model.relations.base import Chords, OpenEnds, Relation
from inlier.model.relations.linear_fitter import LinearFitter
from inlier.model.relations.powers import CentredPowers
from inlier.model.relations.separation import separating_direction
from inlier.model.robust import INTERVAL, median, quantiles, spread_about
from inlier.model.scaling import Scaling, root_mean_square
from inlier.model.schema import floats, from_data, matrix, tuple_of
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, as_lanes, load, splat
from inlier.text import printable

_EPSILON = float(np.finfo(float).eps)
_MOST_TERMS = 4  # in a printed equation
_BLOCK = "coefficients"


class LinearKernel(NamedTuple):
    matrix: Floats  # (row, coefficient)
    coefficients: Floats  # lane table: the coefficients, then the slopes

    @method
    def centre(self, row: int, at: int) -> Lanes:
        total = splat(0.0)
        for column in range(self.matrix.shape[1]):
            total += self.matrix[row, column] * load(self.coefficients, column, at)
        return total

    @method
    def slope(self, predictor: int, row: int, at: int) -> Lanes:
        return load(self.coefficients, self.matrix.shape[1] + predictor, at)


@saved_part(
    "linear relation",
    names=tuple_of(str),
    scaling=from_data,
    powers=from_data,
    centre=floats,
    scale=floats,
    root=matrix,
    width=float,
    orthogonal_prior=bool,
)
@dataclass(frozen=True)
class LinearRelation(Relation):
    powers: CentredPowers
    centre: Floats  # of each column
    scale: Floats
    root: Floats  # gamma = root @ the coefficients of the standardised columns
    width: float  # of the default prior
    orthogonal_prior: bool  # whether that is on gamma, or on those coefficients
    rotation: Floats | None = None  # gamma = rotation @ values, under priors of the user's
    in_y_units: bool = True  # or in those of a link
    of_counts: bool = False
    of_trials: bool = True
    # The design that it was made for and its basis, which every stage and rival model needs.
    own_rows: tuple[Floats, Floats] | None = field(default=None, repr=False)

    linear = True

    @staticmethod
    def on_design(
        spec: Spec, observations: Observations, scaling: Scaling, far: Mask, *, robust: bool
    ) -> LinearRelation:
        design = observations.design
        powers = CentredPowers.of(design, observations.x)
        x = powers.centred(observations.x)
        centre, scale = _column_units(x, intercept=design.intercept, robust=robust)
        root = _triangular_root((x - centre) / scale, far, centre / scale, design.names)
        root[0] /= 2 if design.intercept else 1  # so that the intercept's column stays all ones
        width = COEFFICIENT_SCALE * spec.prior_scale
        block = Parameter(_BLOCK, (Normal if spec.gelman else Student4)(width), size=len(root))
        relation = LinearRelation(
            design.names,
            scaling,
            powers,
            centre,
            scale,
            root,
            width,
            not spec.gelman,
            parameters=(block,),
        )
        return replace(relation, own_rows=(observations.x, relation.basis(observations.x)))

    def bound_to(self, spec: Spec, observations: Observations) -> Self:
        of_counts = spec.of_counts or observations.response.outcomes is not None
        plain = not (of_counts or spec.family == "gamma") if spec.link is None else False
        in_y_units, of_trials = plain or spec.link == "identity", spec.family != "poisson"
        # Under the identity, the ends of the mean's range are bounds that a fit can reach.
        of_counts &= spec.link != "identity"
        if (in_y_units, of_counts, of_trials) == (self.in_y_units, self.of_counts, self.of_trials):
            return self  # with the inverses that it has worked out
        return replace(self, in_y_units=in_y_units, of_counts=of_counts, of_trials=of_trials)

    def with_priors(self, priors: Mapping[str, Any], name: Naming) -> Self:
        """Give each named coefficient a coordinate; the default covers the directions left."""
        named = [j for j, each in enumerate(self.names) if each in priors]
        if not named:
            return self
        origin, steps = self._origin_and_steps()
        scales = np.linalg.norm(steps[named], axis=1)
        directions = steps[named] / scales[:, None]
        others = np.linalg.svd(directions)[2][len(named) :]
        parameters = [
            Parameter(self.names[j], Prior(), Scaling(origin[j], scale)).with_prior(
                priors[self.names[j]]
            )
            for j, scale in zip(named, scales.tolist(), strict=True)
        ]
        if len(others):
            parameters.append(replace(self.parameters[0], size=len(others)))
        rotation = np.linalg.inv(np.vstack([directions, others]))
        return replace(self, parameters=tuple(parameters), rotation=rotation)

    @property
    def cost(self) -> float:
        return 0.04 * len(self.names)

    def kernel_for(
        self, observations: Observations, x_scale: Floats, chords: Chords | None = None
    ) -> Callable[[Floats], LinearKernel]:
        basis, mix = self.basis(observations.x), self._mix
        if observations.x_errors:
            columns = observations.x_errors.columns
            slopes = self._whitening[columns] * (x_scale / self.scale[columns])[:, None]
            if chords:
                slopes = np.vstack([slopes, *[slopes[chords.axis]] * len(chords.offsets)])
            mix = np.vstack([mix, slopes @ mix])
        return lambda values: LinearKernel(basis, as_lanes(mix @ values))

    def predict(self, values: Floats, x: Floats) -> Floats:
        relation: Floats = self.basis(x) @ (self.scaling.scale * (self._mix @ values))
        relation += self.scaling.centre
        return relation

    def to_data(self, values: Floats) -> Floats:
        draws = self.standardised(values) * (self.scaling.scale / self.scale)[:, None]
        draws[0] += self.scaling.centre - self.centre @ draws
        return self.powers.expanded(draws)

    def from_data(self, draws: Floats) -> Floats:
        centred = self.powers.expanded(draws, inverse=True).copy()
        centred[0] += self.centre @ centred - self.scaling.centre
        return self._unmix @ (self.root @ (centred * (self.scale / self.scaling.scale)[:, None]))

    def standardised(self, values: Floats) -> Floats:
        return self._whitening @ self._mix @ values

    @property
    def resolution(self) -> float:
        offsets = np.abs(self.centre / self.scale) @ np.abs(self._whitening)
        return 16 * _EPSILON * float(abs(self.scaling.centre) / self.scaling.scale + offsets.max())

    def fitter(self, x: Floats, y: Floats, *, robust: bool) -> LinearFitter:
        return LinearFitter(self.basis, x, y, robust=robust)

    def values_of_fits(self, fits: Floats) -> Floats:
        return self._unmix @ fits

    def basis(self, x: Floats) -> Floats:
        if self.own_rows and x is self.own_rows[0]:
            return self.own_rows[1]
        basis: Floats = (self.powers.centred(x) - self.centre) / self.scale @ self._whitening
        return basis

    def open_directions(self, observations: Observations) -> Floats:
        measured = observations.response.side == 0
        if self.of_counts:  # a count of zero only bounds its mean
            measured &= observations.response.y > 0
        if measured.all() or self.rotation is not None:
            return super().open_directions(observations)
        basis = self.basis(observations.x[measured])
        strengths, axes = np.linalg.eigh(basis.T @ basis)
        free = self.values_of_fits(axes[:, strengths < 1e-10 * strengths[-1]]).T
        steps: Floats = free * self.width / np.linalg.norm(free, axis=1, keepdims=True)
        return steps

    def open_ends(self, draws: Floats, observations: Observations) -> Iterator[OpenEnds]:
        """Only limits, truncation, errors in x or separated counts can leave one open."""
        if self.of_counts and self.rotation is None:
            yield from self._separated(draws, observations)
            return
        response = observations.response
        indirect = observations.x_errors or response.side.any() or response.window
        if not indirect or self.rotation is not None:
            return
        scales = self.width * np.abs(self._origin_and_steps()[1]).max(axis=1)
        levels = quantiles(draws, (0.5, *INTERVAL)).T
        for name, scale, (middle, lower, upper) in zip(self.names, scales, levels, strict=True):
            if upper - lower > scale:
                down, up = middle - lower, upper - middle
                yield name, bool(2 * down > up), bool(2 * up > down)

    def _separated(self, draws: Floats, observations: Observations) -> Iterator[OpenEnds]:
        response, steps = observations.response, self._origin_and_steps()[1]
        intervals = quantiles(draws, INTERVAL).T
        # Where the prior alone ends a coefficient, its interval is a good part of the prior's.
        if (np.ptp(intervals, axis=1) < 0.1 * self.width * np.abs(steps).max(axis=1)).all():
            return
        full = (response.y == response.sizes) & self.of_trials
        ends = np.where(response.side, -response.side, full - 1.0 * (response.y == 0))
        found = separating_direction(self.basis(observations.x), ends) if ends.any() else None
        if found is None:
            return
        moves = steps @ self.values_of_fits(found[0]) / np.linalg.norm(steps, axis=1)
        described = zip(self.names, moves.tolist(), intervals.tolist(), strict=True)
        for name, move, (lower, upper) in described:
            if found[1] and len(moves) > 1:  # then a whole cone of directions parts the rows
                yield name, lower < 0, upper > 0
            elif abs(move) > 1e-3 * np.abs(moves).max():
                yield name, move < 0, move > 0

    def equation(self, observations: Observations, values: Sequence[str]) -> str | None:
        return sum_of_terms(observations, values)

    def prior_rows(self) -> list[list[str]]:
        rows = [[each.name, each.describe()] for each in self.parameters if each.size is None]
        if names := [name for name in self.names if name not in (row[0] for row in rows)]:
            prior = f"Normal(0, {self.width:g}), with x and y centred and divided by two sd"
            if self.orthogonal_prior:
                width = self.width * self.scaling.scale
                prior = f"StudentT(4, 0, {width:.4g}) on the centred, orthogonalised terms"
            subject = ", ".join(names) if len(names) <= 3 else f"{len(names)} coefficients"
            rows.append([subject, prior])
        return rows

    def units(self, observations: Observations, y_unit: str) -> dict[str, str]:
        return coefficient_units(observations, y_unit if self.in_y_units else "")

    def _origin_and_steps(self) -> tuple[Floats, Floats]:
        """The coefficients where all values are zero, and what a unit of each value adds."""
        origin = self.to_data(np.zeros((len(self.names), 1)))
        return origin[:, 0], self.to_data(np.eye(len(self.names))) - origin

    @cached_property
    def _whitening(self) -> Floats:
        return np.asarray(np.linalg.inv(self.root), float)

    @cached_property
    def _mix(self) -> Floats:
        """gamma = mix @ values"""
        if self.rotation is not None:
            return self.rotation
        return np.eye(len(self.root)) if self.orthogonal_prior else self.root

    @cached_property
    def _unmix(self) -> Floats:
        if self.rotation is None:
            return self._mix if self.orthogonal_prior else self._whitening
        return np.asarray(np.linalg.inv(self.rotation), float)


def sum_of_terms(observations: Observations, values: Sequence[str]) -> str | None:
    """Each coefficient's text beside its term; None if there are too many."""
    if len(values) > _MOST_TERMS:
        return None
    numbers = [text if text[0] == "(" else f"({text})" for text in values]
    factors = map(_as_factor, observations.design.columns)
    return " + ".join(f"{n} {f}".strip() for n, f in zip(numbers, factors, strict=True))


def coefficient_units(observations: Observations, y_unit: str) -> dict[str, str]:
    table, design, units = observations.table, observations.design, {}
    for column in design.columns:
        if not column.numeric:
            units[column.name] = y_unit
        elif column.name in design.variables:
            is_date = table.column(column.name).kind == "date"
            x_unit = "day" if is_date else table.unit(column.name)
            if is_date and design.intercept:
                units["Intercept"] = f"{y_unit} at 1970-01-01".strip()
            per = x_unit and (x_unit if x_unit.isalnum() else f"({x_unit})")
            units[column.name] = f"{y_unit} per {per}".strip() if per else y_unit
    return units


def _as_factor(column: DesignColumn) -> str:
    """A column's name as it stands beside its coefficient: a sum keeps its brackets."""
    if len(column.numeric) == 1 and not column.levels and isinstance(column.numeric[0], Call):
        return operand_text(column.numeric[0], ":")
    return column.name if column.numeric or column.levels else ""


def _column_units(x: Floats, *, intercept: bool, robust: bool) -> tuple[Floats, Floats]:
    """Each column's centre, and two of its standard deviations."""
    centre, scale = np.zeros(x.shape[1]), np.ones(x.shape[1])
    for j in range(intercept, x.shape[1]):
        column = x[:, j]
        if intercept:
            centre[j] = median(column) if robust else column.mean()
        if robust:
            scale[j] = 2 * spread_about(column, centre[j]) or 1.0
        else:
            scale[j] = 2 * root_mean_square(column - centre[j], ddof=intercept) or 1.0
    return centre, scale


def _triangular_root(
    standard: Floats, far: Mask, offsets: Floats, names: tuple[str, ...]
) -> Floats:
    """R, such that `standard` R⁻¹ has orthogonal columns of root mean square ½.

    Rows that are far out are left aside if the others have full rank.
    """
    for rows in [standard[~far], standard] if far.any() else [standard]:
        if len(rows) < len(names):
            continue
        root = upper_root(rows) / math.sqrt(len(rows))
        sizes = np.linalg.norm(root, axis=0)
        # A column that is explained to within the rounding of its stored values adds nothing.
        dependent = np.abs(root.diagonal()) <= 1e-12 * sizes + 64 * _EPSILON * np.abs(offsets)
        if not dependent.any():
            scaled: Floats = 2 * root * np.sign(root.diagonal())[:, None]
            return scaled
    raise InputError(printable(_dependence(root, int(dependent.argmax()), names)))


def _dependence(root: Floats, column: int, names: tuple[str, ...]) -> str:
    weights = np.linalg.solve(root[:column, :column], root[:column, column])
    partners = [names[j] for j in np.flatnonzero(np.abs(weights) > 1e-6)]
    if set(partners) <= {"Intercept"}:
        return f"'{names[column]}' is constant, so its coefficient cannot be found. Leave it out."
    return (
        f"The columns are linearly dependent: '{names[column]}' follows from "
        f"{', '.join(repr(name) for name in partners)}. Leave one out, or, in a product of "
        "large numbers such as dates, subtract a reference first: (x - 2460000)."
    )
