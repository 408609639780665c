"""Heavy tails about the relation, which a background that ignores it would read as a steeper one.

Such a background takes the rows that lie towards the middle of y, and leaves the others.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from inlier.arrays import Floats, Mask
from inlier.defaults.noise.candidate import Candidate
from inlier.defaults.noise.kind import Base, Departure
from inlier.defaults.noise.screening import RoughResiduals
from inlier.model.robust import median, median_and_spread, ranks

_TAIL, _REACH = 3.0, 10.0  # in standard deviations; rows further out are outliers wherever they lie
_LEAST_EXCESS = 8  # rows in the tails; with fewer, the bias is under a third of the error
_WIDEST_RELATION = 20.0  # its sd over the noise's; the background is then far from most rows
_LEAST_ROWS, _MOST_ROWS = 100, 30_000
_LEAST_SIDE = 0.2  # of the rows in the tails; one tail alone is skew, or a second population
_STEPS = 4
_USUAL_LEAN = 3.0  # at which the quick estimate gives even odds


def heavy_tails(base: Base) -> Departure | None:
    candidate, initial = base.candidate, base.initial
    if candidate.skew or not candidate.questions.tails or len(initial.y) < _LEAST_ROWS:
        return None
    if candidate.choices.relation.hidden_levels:  # whose rough curves give the residuals long tails
        return None
    sample, response = base.sample, initial.observations.response
    if len(sample.rows) < len(initial.y) / 2:
        sample = RoughResiduals.of(initial, candidate.choices.relation, _MOST_ROWS)
    sd, fitted = sample.sd(initial), initial.fitted[sample.rows]
    z = sample.residuals / sd
    near = (np.abs(z) < _REACH) & ~base.gross[sample.rows]
    if not _are_many(_in_the_tails(z) & near):
        return None
    if not np.ptp(fitted) > 0 or fitted.std() > _WIDEST_RELATION * median(sd):
        return None
    lean = 0.0
    if not (response.side.any() or response.window):  # which can hide a tail, or part of one
        z = _refitted(z, np.column_stack([1 / sd, (fitted - fitted.mean()) / sd]))
        tails = _in_the_tails(z)
        if min(np.sum(z[tails] > 0), np.sum(z[tails] < 0)) <= _LEAST_SIDE * tails.sum():
            return None
        lean = _lean_to_the_middle(np.sign(z[tails]), fitted[tails])

    def following() -> Candidate:
        rival = candidate.choices.contamination.following(initial)
        return replace(candidate, choices=replace(candidate.choices, contamination=rival))

    return Departure("heavy tails", following, (_USUAL_LEAN**2 - lean**2) / 2)


def _in_the_tails(z: Floats) -> Mask:
    centre, spread = median_and_spread(z)
    return np.asarray(np.abs(z - centre) > _TAIL * spread)


def _are_many(tails: Mask) -> bool:
    expected = 2 * float(ndtr(-_TAIL)) * len(tails)
    return bool(tails.sum() - expected >= max(_LEAST_EXCESS, 3 * math.sqrt(expected)))


def _refitted(z: Floats, tangent: Floats) -> Floats:
    """The rough fit saw few of the rows, and its error would tilt the tails of many."""
    for _ in range(_STEPS):
        weighted = tangent.T / (4 + z**2)  # as under Student's t with 4 degrees
        z = z - tangent @ np.linalg.lstsq(weighted @ tangent, weighted @ z)[0]
    return z


def _lean_to_the_middle(sides: Floats, fitted: Floats) -> float:
    """How far the tails lie above a low relation and below a high one, in standard errors."""
    places = ranks(fitted) - (len(fitted) - 1) / 2
    return max(float(-sides @ places / (np.linalg.norm(places) + 1e-9)), 0.0)
