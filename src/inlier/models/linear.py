"""A relation that is linear in its coefficients.

It is computed on an orthogonalised design, whose coefficients are called `gamma` here. The default
prior sits on those, so that it neither shrinks collinear terms nor depends on their units.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from inlier.arrays import Floats, Ints, Mask, upper_root
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.models.kernels.means import Linear
from inlier.models.linear_fitter import LinearFitter
from inlier.models.parameters import Parameter
from inlier.models.priors import Normal, Student4, Unit
from inlier.models.robust import median, spread_about
from inlier.models.scaling import root_mean_square
from inlier.simd.lanes import as_lanes
from inlier.text import printable

PRIOR_SCALE = 10.0
_EPSILON = float(np.finfo(float).eps)


class LinearMean:
    thread_safe = row_by_row = True

    def __init__(
        self, observations: Observations, spec: Spec, y_unit: Unit, far: Mask, *, robust: bool
    ) -> None:
        x, intercept = observations.x, observations.design.intercept
        self.names, self.y_unit = observations.design.names, y_unit
        self.cost = 0.04 * x.shape[1]
        self._centre, self._scale = _column_units(x, intercept=intercept, robust=robust)
        standard = (x - self._centre) / self._scale
        root = _triangular_root(standard, far, self._centre / self._scale, self.names)
        root[0] /= 2 if intercept else 1  # so that the intercept's column stays all ones
        self._root, self._basis = root, np.linalg.inv(root)
        self.whitened: Floats = standard @ self._basis
        offsets = np.abs(self._centre / self._scale) @ np.abs(self._basis)
        self.resolution = 16 * _EPSILON * (abs(y_unit.centre) / y_unit.scale + offsets.max())
        self._x = x

        # gamma = _mix @ values
        width = PRIOR_SCALE * spec.prior_scale
        self._mix = np.eye(len(root))
        self._parameters = [Parameter("coefficients", Student4(width), size=len(root))]
        if spec.gelman:
            self._mix = root
            self._parameters = [Parameter("coefficients", Normal(width), size=len(root))]
        elif any(name in spec.user_priors for name in self.names):
            self._use_priors(spec.user_priors, width)
        self._unmix = np.linalg.inv(self._mix)

    def _use_priors(self, priors: Mapping[str, Any], width: float) -> None:
        """Give each named coefficient a coordinate; the default covers the directions left."""
        named = [j for j, name in enumerate(self.names) if name in priors]
        origin = self.to_data(np.zeros((len(self.names), 1)))
        rows = (self.to_data(np.eye(len(self.names))) - origin)[named]
        scales = np.linalg.norm(rows, axis=1)
        directions = rows / scales[:, None]
        others = np.linalg.svd(directions)[2][len(named) :]
        self._mix = np.linalg.inv(np.vstack([directions, others]))
        self._parameters = []
        for j, scale in zip(named, scales.tolist(), strict=True):
            name, unit = self.names[j], Unit(float(origin[j, 0]), scale)
            self._parameters.append(Parameter(name, Normal(width), unit).with_prior(priors[name]))
        if len(others):
            self._parameters.append(Parameter("coefficients", Student4(width), size=len(others)))

    def parameters(self, fit: Floats, root: Floats) -> list[Parameter]:
        return self._parameters

    def fitter(self, rows: Ints, y: Floats, *, robust: bool) -> LinearFitter:
        return LinearFitter(self.whitened[rows], y, robust=robust)

    def values_of_fits(self, fits: Floats) -> Floats:
        return self._unmix @ fits

    def to_data(self, values: Floats) -> Floats:
        draws = self._basis @ self._mix @ values * (self.y_unit.scale / self._scale)[:, None]
        draws[0] += self.y_unit.centre - self._centre @ draws
        return draws

    def standardised(self, draws: Floats) -> Floats:
        centred = draws.copy()
        centred[0] += self._centre @ draws - self.y_unit.centre
        return centred * (self._scale / self.y_unit.scale)[:, None]

    def from_data(self, draws: Floats) -> Floats:
        return self._unmix @ (self._root @ self.standardised(draws))

    def kernel_for(self, observations: Observations, x_scale: Floats) -> Callable[[Floats], Linear]:
        matrix = self.whitened
        if observations.x is not self._x:
            matrix = (observations.x - self._centre) / self._scale @ self._basis
        mix = self._mix
        if observations.x_errors:
            columns = observations.x_errors.columns
            slopes = self._basis[columns] * (x_scale / self._scale[columns])[:, None]
            mix = np.vstack([mix, slopes @ mix])
        return lambda values: Linear(matrix, as_lanes(mix @ values))

    def predict(self, draws: Floats, x: Floats) -> Floats:
        relation: Floats = self.y_unit.to_data(
            (x - self._centre) / self._scale @ self.standardised(draws)
        )
        return relation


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
        f"{', '.join(repr(name) for name in partners)}. Leave one out, or, for powers of a "
        "large number such as a date, subtract a reference first: (x - 2460000)^2."
    )
