"""How truncation in y has changed the population of x, and the way back to the whole one.

The kept rows have the whole population's density times their probability of being kept. The log of
that probability is taken as quadratic in x, so that one Gaussian maps to another. For a Gaussian
population the map is exact, by Stein's identity. It is fixed beforehand, so the shape of x has no
say in the relation, and as the errors in x vanish the fit becomes that of exact x.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats
from inlier.model.schema import matrix, saved_as

_LEAST_PRECISION = 0.02  # of the whole population, over that of the kept rows


@saved_as("selection", curvature=matrix, slopes=matrix, errors=matrix)
@dataclass(frozen=True)
class Selection:
    """The gradient of the log probability is `curvature` x + `slopes` (1, exact predictors)."""

    curvature: Floats  # (axis, axis)
    slopes: Floats
    errors: Floats  # the mean covariance of the errors in x

    @staticmethod
    def fitted(x: Floats, exact: Floats, gradients: Floats, errors: Floats) -> Selection:
        """By least squares on the rows. A selection cannot widen the population, or narrow it
        more than a flat one would be."""
        others = np.column_stack([np.ones(len(x)), exact])
        left = x - others @ np.linalg.lstsq(others, x)[0]
        found = np.linalg.lstsq(left, gradients)[0]
        root = np.linalg.cholesky(left.T @ left / len(x) + 1e-9 * np.eye(len(errors)))
        strengths, axes = np.linalg.eigh(root.T @ (found + found.T) @ root / 2)
        axes = np.linalg.solve(root.T, axes)
        curvature = axes * strengths.clip(_LEAST_PRECISION - 1, 0.0) @ axes.T
        return Selection(curvature, np.linalg.lstsq(others, gradients - x @ curvature)[0].T, errors)

    def undone(
        self, mean: Floats, covariance: Floats, trends: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """From those of the kept rows. Each has a last axis for the parameter vectors."""
        kept = np.nan_to_num(covariance.transpose(2, 0, 1)).clip(-1e12, 1e12) + self.errors
        # In axes where the selection's curvature is diagonal and the kept rows are round.
        sizes, axes = np.linalg.eigh(kept)
        root = axes * np.sqrt(sizes.clip(0))[:, None]
        strengths, axes = np.linalg.eigh(root.transpose(0, 2, 1) @ self.curvature @ root)
        axes = root @ axes
        whole = axes / (1 + strengths).clip(_LEAST_PRECISION)[:, None] @ axes.transpose(0, 2, 1)
        centres = np.concatenate([mean[:, None], trends], axis=1).transpose(2, 0, 1)
        centres = (centres - whole @ (self.slopes + self.curvature @ centres)).transpose(1, 2, 0)
        return centres[:, 0], (whole - self.errors).transpose(1, 2, 0), centres[:, 1:]
