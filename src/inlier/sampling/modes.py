"""From rough starts to modes and their curvature, by Newton steps on batched finite differences."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from inlier.arrays import Floats, Mask, finite
from inlier.sampling import tuning
from inlier.sampling.target import Evaluator, LogDensity
from inlier.sampling.tuning import NEGLIGIBLE

_STEP_LENGTHS = np.array([4.0, 2.0, 1.4, 1.0, 0.6, 0.3, 0.1, 0.02])
_PLATEAU_STEPS = 32.0 * 2.0 ** np.arange(22)  # in standard deviations


@dataclass(frozen=True)
class Ellipsoids:
    """Points, each with a matrix whose columns are steps of about one standard deviation."""

    centres: Floats  # (count, d)
    roots: Floats  # (count, d, d)


@dataclass(frozen=True)
class Modes(Ellipsoids):
    masses: Floats  # logarithms, by Laplace's approximation

    def __getitem__(self, which: Mask) -> Modes:
        return Modes(self.centres[which], self.roots[which], self.masses[which])

    def joined(self, other: Modes) -> Modes:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Modes(*map(np.concatenate, pairs))


def find_modes(
    evaluate: Evaluator,
    starts: Ellipsoids,
    tolerance: float | None = None,
    blur: float = 0.0,
    to_beat: float = -np.inf,
) -> Modes:
    """The distinct modes above `starts`, which need a finite density; the heaviest first.

    A climb ends at a gain below `tolerance`. By default that is only as fine as speed repays.
    It also ends if its log mass is bound to stay negligible beside `to_beat`. `blur` is the range
    of the log density's rounding error.
    """
    evaluate.progress.begin("Finding modes")
    cost, d = evaluate.target.cost, starts.centres.shape[1]
    if tolerance is None:
        dearness = int(cost >= tuning.CHEAP_NS) + int(cost >= tuning.DEAR_NS)
        tolerance = tuning.CLIMB_TOLERANCES[dearness] + tuning.CLIMB_TOLERANCE_FOR_A_DIMENSION * d
    probe = max(tuning.PROBE, (blur / tuning.CURVATURE_BLUR) ** 0.5)
    with np.errstate(all="ignore"):
        return _climb(evaluate, starts, tolerance, probe, to_beat)


def with_plateau_widths(evaluate: Evaluator, modes: Modes) -> Modes:
    """Widen the modes along any coordinate in which the density lasts far longer than they say.

    A curve with a jump gives a density with steps, and finite differences take one for curvature.
    """
    count, d = modes.centres.shape
    sds = 1 / np.linalg.norm(np.linalg.inv(modes.roots), axis=1)  # with all else held
    sides = np.array([-1.0, 1.0])[:, None]

    def lasts(multiples: Floats) -> Mask:
        """(mode, coordinate, side, multiple)"""
        steps = sds[:, :, None, None] * sides * multiples
        points = modes.centres[:, None, None, None] + steps[..., None] * np.eye(d)[:, None, None]
        heights = evaluate(np.vstack([modes.centres, points.reshape(-1, d)]).T)
        return np.asarray(
            heights[count:].reshape(steps.shape) > heights[:count, None, None, None] - 1
        )

    if not lasts(_PLATEAU_STEPS[:1]).any():
        return modes
    reached = np.logical_and.accumulate(lasts(_PLATEAU_STEPS), axis=3)
    widths = sds * (reached * _PLATEAU_STEPS).max(axis=3).mean(axis=2)
    stacked = np.concatenate([modes.roots, widths[:, :, None] * np.eye(d)], axis=2)
    axes, lengths, _ = np.linalg.svd(stacked, full_matrices=False)
    gains = np.log(lengths).sum(axis=1) - np.linalg.slogdet(modes.roots)[1]
    order = np.argsort(-(modes.masses + gains), kind="stable")
    return Modes(
        modes.centres[order], (axes * lengths[:, None])[order], (modes.masses + gains)[order]
    )


def _climb(
    evaluate: Evaluator, starts: Ellipsoids, tolerance: float, probe: float, to_beat: float
) -> Modes:
    volume = evaluate.target.log_volume

    def log_density(points: Floats) -> Floats:
        return evaluate(points) + volume(points)

    centres, roots = starts.centres.copy(), starts.roots.copy()
    heights = np.full(len(centres), -np.inf)
    climbing = np.ones(len(centres), dtype=bool)
    for _ in range(tuning.MAX_NEWTON_STEPS):
        before, centres[climbing], roots[climbing], after, rescaled = _newton_step(
            log_density, centres[climbing], roots[climbing], probe
        )
        heights[climbing] = after
        gains = np.zeros(len(centres))
        gains[climbing] = finite(after - before)
        climbing[climbing] = rescaled | (gains[climbing] > tolerance)

        masses = heights - volume(centres.T) + np.linalg.slogdet(roots)[1]
        credit = tuning.CLIMB_CREDIT + tuning.CLIMB_CREDIT_FOR_A_GAIN * gains
        climbing &= masses + credit >= to_beat - NEGLIGIBLE
        hopeful = masses + climbing * credit >= masses.max() - NEGLIGIBLE
        keep = np.flatnonzero(hopeful & ~_overtaken(centres, roots, heights))
        keep = keep[np.argsort(-masses[keep], kind="stable")]
        centres, roots, heights = centres[keep], roots[keep], heights[keep]
        climbing, masses = climbing[keep], masses[keep]
        if not climbing.any():
            break
    return Modes(centres, roots, masses)


def _newton_step(
    log_density: LogDensity, centres: Floats, roots: Floats, probe: float
) -> tuple[Floats, Floats, Floats, Floats, Mask]:
    """Heights before, new centres, new roots, heights after, and whose scale was far off."""
    count, d = centres.shape

    def heights_at(steps: Floats) -> Floats:
        points = centres[:, :, None] + roots @ steps
        return log_density(points.transpose(1, 0, 2).reshape(d, -1)).reshape(count, -1)

    stencil, first, second = _stencil(d)
    stencil = probe * stencil
    values = heights_at(stencil)
    before = values[:, 0]
    rise = values[:, 1:] - before[:, None]
    up, down, pairs = rise[:, :d], rise[:, d : 2 * d], rise[:, 2 * d :]
    # Beside a region of zero density a difference says nothing; keep the scale that it had.
    gradient = finite((up - down) / (2 * probe))
    curvature = np.zeros((count, d, d))
    curvature[:, second, first] = finite((up[:, first] + up[:, second] - pairs) / probe**2)
    curvature.reshape(count, -1)[:, :: d + 1] = finite(-(up + down) / probe**2, 1.0)

    strengths, axes = np.linalg.eigh(curvature)
    # Along a flat axis, widen by at most a factor of three a step. It may look a little convex.
    strengths = np.abs(strengths).clip(np.where(strengths < -0.1, 1.0, 0.1), 1e8)
    rescale = axes / np.sqrt(strengths)[:, None, :]
    newton = rescale @ (rescale.transpose(0, 2, 1) @ gradient[:, :, None])
    trials = newton * _STEP_LENGTHS
    tried = np.concatenate([values, heights_at(trials)], axis=1)
    best = tried.argmax(axis=1)
    each, on_line = np.arange(count), best - stencil.shape[1]
    step = np.where(
        (on_line >= 0)[:, None],
        trials[each, :, np.maximum(on_line, 0)],
        stencil.T[np.minimum(best, stencil.shape[1] - 1)],
    )
    moved = centres + (roots @ step[:, :, None])[:, :, 0]
    rescaled = ((strengths > 12) | (strengths <= 0.1)).any(axis=1)
    return before, moved, roots @ rescale, tried[each, best], rescaled


@cache
def _stencil(d: int) -> tuple[Floats, np.ndarray, np.ndarray]:
    first, second = np.triu_indices(d, 1)
    unit = np.eye(d)
    steps = np.hstack([np.zeros((d, 1)), unit, -unit, unit[:, first] + unit[:, second]])
    return steps, first, second


def _overtaken(centres: Floats, roots: Floats, heights: Floats) -> Mask:
    """Which points lie within about a standard deviation of a higher one."""
    if len(centres) == 1:
        return np.zeros(1, dtype=bool)
    offsets = np.linalg.solve(roots, centres.T - centres[:, :, None])
    near = (offsets**2).sum(axis=1) < 2.0
    rank = (-heights).argsort(kind="stable").argsort()
    overtaken: Mask = (near & (rank[:, None] < rank)).any(axis=0)
    return overtaken
