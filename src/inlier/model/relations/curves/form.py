"""What probing finds of a curve before it is fitted, and the ranges that follow."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.model.relations.curves import periods
from inlier.model.relations.curves.function import Curve
from inlier.model.relations.curves.parametrisation import Shear
from inlier.model.relations.curves.periods import Angle, Frequency
from inlier.model.relations.curves.roles import linear_parameters, roles_along_x
from inlier.model.relations.curves.trials import Trials

_WHOLE_TURN = 0.98  # bounds that span so much of one are no bounds, as with 0 to 6.28


@dataclass(frozen=True)
class CurveForm:
    linear: Ints
    frequencies: dict[Frequency, tuple[float, float]]  # each with the cycles to scan
    angles: list[Angle]  # that are free to take any value
    phases: Ints  # every angle, and so those with narrow bounds or a prior too
    shears: tuple[Shear, ...]
    trials: Trials  # with the roles and ranges; its limits are those of the search


def probe(curve: Curve, trials: Trials, likely: Floats, with_priors: Collection[int]) -> CurveForm:
    """`likely` is (2, parameter): the range that bounds and priors leave worth a scan."""
    if curve.batched:
        contexts = trials.draw(32)
        contexts[:, :4] = trials.near_start(4)
    else:
        started = ~np.isnan(trials.start)[:, None]
        contexts = np.where(started, trials.near_start(6), trials.draw(6))
    linear = linear_parameters(curve, trials.x, contexts, trials.limits)
    nonlinear = np.delete(np.arange(len(contexts)), linear)
    # Amplitudes of one size, so that no part of the curve hides another.
    contexts[linear] = np.ptp(trials.y) * (
        0.5 + trials.rng.random((len(linear), contexts.shape[1]))
    )
    contexts = trials.inside(contexts)
    few = contexts[:, [0, *range(4, 11)]] if curve.batched else contexts[:, :2]
    found = periods.frequencies(curve, trials, few, nonlinear)
    others = np.setdiff1d(nonlinear, [each.index for each in found])
    few, contexts = (periods.with_few_cycles(each, found) for each in (few, contexts))
    angles = list(periods.angles(curve, trials, few, others, found))
    phases = np.array([each.index for each in angles], dtype=np.int64)
    roles = {}
    if curve.batched:
        roles = roles_along_x(curve, trials, contexts, np.setdiff1d(others, phases))

    limits, even, logarithmic, scanned = trials.limits.copy(), {}, {}, {}
    for each in found:
        j = each.index
        scanned[each] = periods.scan_range(each, trials.x[0], trials.start[j], likely[:, j])
        ends = each.value(np.array(scanned[each]))
        logarithmic[j] = ends[0], ends[1]
        limits[:, j] = limits[:, j].clip(*((0, None) if each.per_cycle > 0 else (None, 0)))
    free = []
    for angle in angles:
        j, widest = angle.index, angle.factor
        if angle.of:
            widest *= np.max(np.abs(logarithmic[angle.of.index]) ** float(-angle.of.power))
        if j not in with_priors and np.ptp(limits[:, j]) >= _WHOLE_TURN * widest:
            free.append(angle)
            limits[:, j] = -np.inf, np.inf
            even[j] = (trials.x[0].min(), trials.x[0].max()) if angle.of else (0.0, angle.factor)
    shears: tuple[Shear, ...] = ()
    if not any(each.of for each in angles):
        shears = periods.phase_shears(curve, trials, few, found, free)
    trials = replace(
        trials,
        linear=tuple(linear.tolist()),
        limits=limits,
        roles=roles,
        even=even,
        logarithmic=logarithmic,
    )
    return CurveForm(linear, scanned, free, phases, shears, trials)
