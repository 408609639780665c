"""Widening the direction of a plane whose rows are scattered nearly as far across it as along it.

The likelihood takes each row's measured place along the plane for its true one, and so is too sure
of the direction. A sandwich of the rows' own scores shows by how much.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from inlier.arrays import Floats
from inlier.inference.record import Record
from inlier.model.layout import Values
from inlier.model.model import SAMPLED_RELATION
from inlier.results.result import Result

_STEP = 0.5  # of the difference quotients, in the posterior's sd
_MOST_WIDENING = 4.0
_MOST_LEVERAGE = 0.6


def with_wider_tilts(result: Result) -> Record:
    model, record = result.model, result.record
    size = sum(bool(each.numeric) for each in result.observations.design.columns)
    own, tilts = record.solution == 0, result.values.relation[-size:]
    centre, root = (
        tilts[:, own].mean(axis=1),
        np.linalg.cholesky(np.atleast_2d(np.cov(tilts[:, own]))),
    )
    with np.errstate(all="ignore"):
        curvature, variance = _curvature_and_score_variance(result, centre, root)
    strengths, axes = np.linalg.eigh(curvature)
    if not strengths[0] > 0:
        return record
    whitening = axes / np.sqrt(strengths)
    ratios, directions = np.linalg.eigh(whitening.T @ variance @ whitening)
    factors, directions = np.sqrt(ratios.clip(1, _MOST_WIDENING**2)), root @ whitening @ directions
    stretch = directions * factors @ np.linalg.inv(directions)
    values = Values(model.layout, result.values.table.copy())
    values.relation[-size:, own] = centre[:, None] + stretch @ (tilts[:, own] - centre[:, None])
    return replace(
        record,
        draws=model.draws_of(values).reshape(record.draws.shape),
        unreported=model.unreported(values) | {SAMPLED_RELATION: result.values.relation.copy()},
        widening=float(factors.max()),
    )


def _curvature_and_score_variance(
    result: Result, centre: Floats, root: Floats
) -> tuple[Floats, Floats]:
    """Of the log likelihood, along the columns of `root`."""
    size, unit = len(centre), np.eye(len(centre))
    pairs = (unit[:, :, None] + unit[:, None, :]).reshape(size, -1) / 2  # the diagonal is `unit`
    steps = _STEP * np.c_[np.zeros(size), pairs, -pairs]
    typical = result.typical_values
    values = Values(typical.layout, np.repeat(typical.table, steps.shape[1], axis=1))
    values.relation[-size:] = centre[:, None] + root @ steps
    scores, falls = [], []
    for rows in np.array_split(np.arange(result.n), 1 + result.n * values.size // 2**21):
        heights = result.model.likelihood.pointwise(values, rows)[0]
        ahead, behind = np.moveaxis(heights[:, 1:].reshape(-1, 2, size, size), 1, 0)
        scores.append(np.einsum("nii->ni", ahead - behind) / (2 * _STEP))
        falls.append((2 * heights[:, :1, None] - ahead - behind) / _STEP**2)
    fall = np.nan_to_num(np.concatenate(falls))
    along = np.einsum("nii->ni", fall)
    curvatures = 2 * fall - (along[:, None] + along[:, :, None]) / 2
    curvature = curvatures.sum(axis=0)
    # A row far along the plane has turned it towards itself, which hides its score (HC3).
    leverage = np.einsum("nij,ij->n", curvatures, np.linalg.pinv(curvature)).clip(0, _MOST_LEVERAGE)
    score = np.nan_to_num(np.concatenate(scores)) / (1 - leverage)[:, None]
    return curvature, score.T @ score
