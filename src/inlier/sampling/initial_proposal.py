"""A first proposal, from the modes and any heavy tails and open ends beside them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats
from inlier.sampling.modes import Ellipsoids, Modes
from inlier.sampling.proposal import StudentMixture
from inlier.sampling.target import Evaluator
from inlier.sampling.tuning import NEGLIGIBLE, VAGUE
from inlier.sampling.weights import normalised

_REACHES = np.array([2.2, 3.2, 4.5, 6.5, 9.0, 13.0, 19.0, 28.0])
_GAUSSIAN, _SPACINGS = np.exp(-(_REACHES**2) / 2), np.gradient(_REACHES)


@dataclass(frozen=True)
class InitialProposal:
    body: StudentMixture  # which adaptation will fit to the target
    safeguard: StudentMixture  # wider, and left as it is
    ridges: bool  # whether to take the further care that thin, curved ones need

    @staticmethod
    def about(
        evaluate: Evaluator,
        modes: Modes,
        plateaus: Ellipsoids | None = None,
        *,
        ridges: bool = False,
    ) -> InitialProposal:
        """`plateaus` are wide, low regions to propose from beside the `modes`."""
        count, d = modes.centres.shape
        dof = max(6.0 if d <= 8 else 2.0 * d - 4, math.sqrt(evaluate.target.rows))
        tailed = _with_heavy_tails(evaluate, modes)
        body = StudentMixture.of(normalised(tailed.masses / 2), tailed.centres, tailed.roots, dof)
        # Heavy tails on every mode keep the weights bounded, and keep light modes from being lost.
        wide = body.roots[:count] * (1 + 3 / d)
        safeguard = StudentMixture(
            normalised(modes.masses / 8), modes.centres, wide, np.full(count, 3.0)
        )
        if plateaus is not None:
            even = normalised(np.zeros(len(plateaus.centres)))
            flat = StudentMixture.of(even, plateaus.centres, plateaus.roots, 5.0)
            safeguard = StudentMixture.join((0.6, safeguard), (0.4, flat))
        return InitialProposal(body, safeguard, ridges)


def _with_heavy_tails(evaluate: Evaluator, modes: Modes) -> Modes:
    """Add an ellipsoid wherever the heaviest mode falls off much more slowly than a Gaussian.

    A scatter that is barely detected has a sharp peak beside a long, low tail down to zero.
    """
    centre, root, loose = modes.centres[0], modes.roots[0], evaluate.target.loose
    sds = np.linalg.norm(root[:loose], axis=1)
    if not (vague := np.flatnonzero(sds > VAGUE)).size:
        return modes
    along = root[vague] @ root.T / sds[vague, None]
    rays = np.vstack([along, -along])  # one standard deviation, with the others following
    points = centre + rays[:, None, :] * _REACHES[:, None]
    heights = evaluate(np.vstack([centre, *points]).T)
    peak = max(heights[0], -1e300)  # the centre may lie just beyond a wall
    excess = np.exp(np.minimum(heights[1:] - peak, 0.0)).reshape(len(rays), -1)
    excess = np.maximum(excess - _GAUSSIAN, 0.0) * _SPACINGS / 2.5
    masses = excess.sum(axis=1)
    chosen = np.argsort(-masses)[: min(int((masses > 1e-3).sum()), 3)]
    if not len(chosen):
        return modes
    rays, shares = rays[chosen], excess[chosen] / masses[chosen, None]
    middles = shares @ _REACHES
    widths = np.sqrt(shares @ _REACHES**2 - middles**2 + (middles / 3) ** 2).clip(1.0)
    axes = np.linalg.solve(root, rays.T).T  # unit vectors
    roots = root + (widths - 1)[:, None, None] * rays[:, :, None] * axes[:, None, :]
    masses = modes.masses[0] + 1.5 * np.log(masses[chosen])
    return modes.joined(Modes(centre + middles[:, None] * rays, roots, masses))


def with_open_ends(evaluate: Evaluator, modes: Modes, rays: Floats) -> Modes:
    """Add an ellipsoid along each of `rays` (count, d), either way, where the density lasts."""
    if not len(rays):
        return modes
    rays = np.vstack([rays, -rays])
    centres = modes.centres[0] + rays
    stacked = np.concatenate([modes.roots[[0] * len(rays)], 0.7 * rays[:, :, None]], axis=2)
    axes, lengths, _ = np.linalg.svd(stacked)
    masses = evaluate(centres.T) + np.log(lengths).sum(axis=1)
    lasts = masses > modes.masses[0] - NEGLIGIBLE
    return modes.joined(Modes(centres, axes * lengths[:, None, :], masses)[lasts])
