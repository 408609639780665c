"""Weighted least squares of a linear relation, for many starts at once."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.model.leverage import shortest_halves
from inlier.model.robust import median

_LEAST_KEPT = 0.2  # of the information; with less, a difference would lose digits


class LinearFitter:
    def __init__(
        self, basis: Callable[[Floats], Floats], x: Floats, y: Floats, *, robust: bool
    ) -> None:
        self._basis, matrix = basis, basis(x)
        self.matrix, self.y, self._robust = matrix, y, robust
        rows, self.size = matrix.shape
        # With few columns, one product with these gives every start's normal equations.
        few = rows * self.size**2 < 50_000
        self._outer = (matrix[:, :, None] * matrix[:, None, :]).reshape(rows, -1) if few else None

    def first_fits(self, weights: Floats, ordinary: Mask) -> Floats:
        rows = len(self.y)
        if not self._robust:
            return self.refit(np.zeros((1, self.size)), weights[None])
        middle = np.abs(self.y - median(self.y))
        planned = [np.ones(rows), ordinary, ordinary, ordinary & (middle <= median(middle))]
        if self.size > 3:  # too many for luck alone to find a subset free of a large cluster
            halves = shortest_halves(np.column_stack([self.matrix[:, 1:], self.y]))
            planned += [*halves, *~halves]
        chosen = np.vstack([*planned, _subsets(rows, self.size)])
        return self.refit(np.zeros((len(chosen), self.size)), chosen * weights)

    def residuals(self, fits: Floats) -> Floats:
        return self.y - fits @ self.matrix.T

    def slopes(self, fit: Floats) -> Floats:
        return self.matrix

    def information(self, fits: Floats, weights: Floats) -> Floats:
        if self._outer is not None:
            return (weights @ self._outer).reshape(-1, self.size, self.size)
        # Starts differ from the fullest weights in some rows, so take those away.
        fullest = weights.max(axis=0)
        whole, lengths = _gram(self.matrix, fullest), np.vecdot(self.matrix, self.matrix)
        found = np.empty((len(weights), self.size, self.size))
        for own, out in zip(weights, found, strict=True):
            if own @ lengths > _LEAST_KEPT * (fullest @ lengths):
                less = np.flatnonzero(own < fullest)
                np.subtract(whole, _gram(self.matrix[less], fullest[less] - own[less]), out=out)
            else:
                out[:] = _gram(self.matrix, own)
        return found

    def refit(self, fits: Floats, weights: Floats) -> Floats:
        information = self.information(fits, weights)
        diagonal = information.reshape(len(fits), -1)[:, :: self.size + 1]
        diagonal += 1e-12 * diagonal.max(axis=1, keepdims=True) + 1e-300  # a subset may be singular
        pull = (weights * self.residuals(fits)) @ self.matrix
        return fits + np.linalg.solve(information, pull[:, :, None])[:, :, 0]

    def penalty(self, fits: Floats) -> Floats:
        return np.zeros(len(fits))

    def relabelled(self, fit: Floats, like: Floats, weights: Floats) -> Floats:
        return fit

    def relabellings(self, fits: Floats, weights: Floats) -> Mask:
        return np.zeros(len(fits), dtype=bool)

    def relation_at(self, fit: Floats, x: Floats) -> Floats:
        return self._basis(x) @ fit

    def same_relation(self, fit: Floats, others: Floats, weights: Floats) -> Mask:
        same: Mask = ((others - fit) @ self.matrix.T) ** 2 @ weights < self.size + 8
        return same


@lru_cache(maxsize=32)
def _subsets(rows: int, size: int) -> Mask:
    """Of as many rows as coefficients: enough that one is clean, where that is feasible.

    They do not depend on the user's seed, as the priors follow from the fits.
    """
    count = min(max(28, 3 * 2**size), 112) if size <= 10 else 8 * (size <= 40)
    shuffles = np.tile(np.arange(rows), (math.ceil(count / (rows // size)), 1))
    picks = np.random.default_rng(0).permuted(shuffles, axis=1)[:, : rows - rows % size]
    subsets = np.zeros((count, rows), dtype=bool)
    subsets[np.arange(count)[:, None], picks.reshape(-1, size)[:count]] = True
    return subsets


def _gram(matrix: Floats, weights: Floats) -> Floats:
    scaled = matrix * np.sqrt(weights)[:, None]
    return scaled.T @ scaled  # a matrix times its own transpose takes half the work
