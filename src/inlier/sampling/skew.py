"""Coordinates in which the main mode is not skewed.

A scatter that may be zero, or a share that few rows bear on, has one long tail however much data
there is. A mixture needs a component for each combination of such tails, and one bend in each
coordinate does better. The map is one to one, with its Jacobian, so the posterior is the same.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, lower_root
from inlier.sampling.modes import Ellipsoids, Modes
from inlier.sampling.target import Evaluator
from inlier.sampling.tuning import VAGUE

_HALF_PROFILE = np.array([0.6, 1.2, 1.9, 2.7, 3.7, 5.0, 7.0])  # in standard deviations
_PROFILE = np.r_[-_HALF_PROFILE[::-1], 0.0, _HALF_PROFILE]
_FINE = np.linspace(_PROFILE[0], _PROFILE[-1], 113)
_TO_FINE = np.array([np.interp(_FINE, _PROFILE, each) for each in np.eye(len(_PROFILE))])
_SCORE, _LEVELS = 1.645, (0.05, 0.5, 0.95)  # the Normal score of the outer two
_KNEE = 1.5  # the width of the bend
_MOST_BEND, _WIDTHS, _MOST_SHIFT = 0.6, (0.7, 1.7), 1.5


@dataclass(frozen=True)
class Unskewed:
    """A change of coordinates. A few Normal scores w of the mode stand for the target's scores

    shift + width (w + bend (√(w² + knee²) − knee)),

    and the other coordinates follow them as they do in the mode.
    """

    to_scores: Floats  # (k, d)
    origin: Floats  # this and the next three are (k, 1)
    shifts: Floats
    widths: Floats
    bends: Floats
    rays: Floats  # (d, k): a step in each score

    cost = 0.0  # beside that of a density which is worth unskewing

    @staticmethod
    def about(evaluate: Evaluator, modes: Modes) -> Unskewed | None:
        """From the density's profile along each loose coordinate that is vague; None if none is."""
        target, centre, root = evaluate.target, modes.centres[0], modes.roots[0]
        vague = np.flatnonzero(np.linalg.norm(root[: target.loose], axis=1) > VAGUE)
        if not len(vague):
            return None
        to_scores = np.zeros((len(vague), len(centre)))
        to_scores[:, vague] = np.linalg.inv(lower_root(root[vague]))
        rays = root @ (to_scores @ root).T
        points = centre[:, None, None] + rays[:, :, None] * _PROFILE
        heights = evaluate(points.reshape(len(centre), -1))
        low, middle, high = _quantiles(heights.reshape(-1, len(_PROFILE)))
        widths = (high - low) / (2 * _SCORE)
        bends = (high + low - 2 * middle) / (2 * widths * (np.hypot(_SCORE, _KNEE) - _KNEE))
        return Unskewed(
            to_scores,
            to_scores @ centre[:, None],
            middle.clip(-_MOST_SHIFT, _MOST_SHIFT),
            widths.clip(*_WIDTHS),
            bends.clip(-_MOST_BEND, _MOST_BEND),
            rays,
        )

    def bend(self, points: Floats) -> tuple[Floats, Floats]:
        skewed, slopes = self._skew(points)
        return skewed, np.log(slopes.prod(axis=0))

    def _skew(self, points: Floats) -> tuple[Floats, Floats]:
        """The target's coordinates, and the slope of each of its scores."""
        scores = self.to_scores @ points - self.origin
        radii, gains = np.sqrt(scores * scores + _KNEE**2), self.widths * self.bends
        moves = (self.widths - 1) * scores + gains * radii + (self.shifts - gains * _KNEE)
        return points + self.rays @ moves, self.widths + gains * scores / radii

    def straighten(self, found: Ellipsoids) -> Ellipsoids:
        skewed = self.to_scores @ found.centres.T - self.origin
        plain, room = (skewed - self.shifts) / self.widths + self.bends * _KNEE, 1 - self.bends**2
        scores = (plain - self.bends * np.sqrt(plain**2 + room * _KNEE**2)) / room
        centres = found.centres + (self.rays @ (scores - skewed)).T
        changes = (1 / self._skew(centres.T)[1] - 1).T[:, :, None]
        return Ellipsoids(
            centres, found.roots + self.rays @ (changes * (self.to_scores @ found.roots))
        )

    def straighten_modes(self, modes: Modes) -> Modes:
        """The main one keeps its place, since the map was made to fit it to the profiles."""
        if len(modes.masses) == 1:
            return modes
        others = self.straighten(modes)
        others.centres[0], others.roots[0] = modes.centres[0], modes.roots[0]
        return Modes(others.centres, others.roots, modes.masses)


def _quantiles(heights: Floats) -> Floats:
    """(level, profile, 1). What a Gaussian would not give is interpolated."""
    falls = (heights - heights.max(axis=1, keepdims=True)).clip(-50.0)
    densities = np.exp((falls + _PROFILE**2 / 2) @ _TO_FINE - _FINE**2 / 2)
    below = densities.cumsum(axis=1)
    shares = (below - densities / 2) / below[:, -1:]
    found = [np.interp(_LEVELS, each, _FINE) for each in shares]
    return np.transpose(found)[:, :, None]
