"""What skewed noise says of a row's centre.

The relation is the noise's mean, but the rows pin down its steep side, like the edge of a
lognormal. So a wider scatter carries the relation along a thin ridge.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from inlier.arrays import Floats, Ints
from inlier.model.layout import Values
from inlier.model.model import Model

_LEVELS = ndtr(np.linspace(-3.0, 3.0, 9))[:, None]
_STEP = 1e-3  # of a scatter, relative


def centre_information(model: Model, values: Values) -> tuple[Floats, Floats]:
    """For each vector, at unit variance: a good row's Fisher information about its centre, and the
    mean residual if each is weighted by its share of that."""
    zero, row = np.zeros((1, 1)), model.observations.covariates.take(slice(1))
    z = model.distribution.law(values, row, zero, zero + 1).quantiles(_LEVELS)
    gaps, masses = np.diff(z, axis=0), np.diff(_LEVELS, axis=0)
    slopes = 2 * np.diff(np.log(masses / gaps), axis=0) / (gaps[1:] + gaps[:-1])
    shares = slopes**2 * (masses[1:] + masses[:-1]) / 2
    return shares.sum(axis=0), (shares * z[1:-1]).sum(axis=0) / shares.sum(axis=0)


class SkewOffset:
    def __init__(self, model: Model, x: Floats, weights: Floats, usual: Values) -> None:
        """`x` (row, value) is what the relation's values multiply. It is zero at `usual`."""
        self._model = model
        self._scatters: Ints = np.array(
            [usual.layout.rows[each.name] for each in model.scatter.parameters], dtype=np.int64
        )
        self._usual, count = usual.table[self._scatters], len(self._scatters)
        steps, nudged = (
            _STEP * np.abs(self._usual[:, 0]) + 1e-12,
            usual.take(np.zeros(count + 1, int)),
        )
        nudged.table[self._scatters, np.arange(1, count + 1)] += steps
        errors = (model.observations.response.sd / model.scaling.scale) ** 2
        relation = model.relation.predict(usual.relation, model.observations.x)
        sds = np.sqrt(
            np.add(*model.widths(nudged, model.observations.covariates, relation, errors))
        )
        sds = np.column_stack([sds[:, 0], (sds[:, 1:] - sds[:, :1]) / steps])
        # The rows' sd and its slope along each scatter, as the relation can best mimic them.
        self._mimics = np.linalg.lstsq((x.T * weights) @ x, (x.T * weights) @ sds)[0]
        self._origin = np.zeros((1, 1))
        self._origin = self(usual)

    def __call__(self, values: Values) -> Floats:
        """(value, vector): what the relation's values gain over those at the usual noise."""
        changes = values.table[self._scatters] - self._usual
        sds = self._mimics[:, :1] + self._mimics[:, 1:] @ changes
        return np.asarray(-sds * centre_information(self._model, values)[1] - self._origin)
