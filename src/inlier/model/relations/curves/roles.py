"""Finding how each parameter enters a curve, by evaluating it. A function shows nothing else.

A *context* is a vector of values for all parameters, within which one of them is moved.
"""

from __future__ import annotations

from itertools import product

import numpy as np

from inlier.arrays import Floats, Ints, evenly
from inlier.model.relations.curves.function import Curve
from inlier.model.relations.curves.trials import LENGTH, LOCATION, RATE, Trials

_ROWS = 12


def linear_parameters(curve: Curve, x: Floats, contexts: Floats, limits: Floats) -> Ints:
    """A set in which the curve is jointly linear, between any two of `contexts`."""
    if curve.row_by_row:
        x = x[:, evenly(min(_ROWS, x.shape[1]), x.shape[1])]
    size, count = contexts.shape
    linear, others = np.zeros(size, dtype=bool), np.roll(contexts, 1, axis=1)
    origins = np.clip(0.0, *limits)[:, None]
    for j in range(size):
        alone = np.arange(size) == j
        ends = contexts, 0.37 * contexts + 0.63 * others, others, origins
        moved = alone, linear | alone
        points = np.hstack(
            [np.where(which[:, None], end, contexts) for which in moved for end in ends]
        )
        # The last is the origin, at which a solution for them starts.
        first, middle, last, origin = curve(points, x).reshape(2, 4, count, -1).swapaxes(0, 1)
        sizes = np.abs(first).max(axis=2) + np.abs(last).max(axis=2)
        # Terms may cancel, as in low + (high − low).
        terms = (np.abs(contexts) + np.abs(others))[linear | alone].max(axis=0)
        rounding = 1e-9 * sizes + 1e-14 * terms + 1e-250
        bends, finite = np.abs(0.37 * first + 0.63 * last - middle).max(axis=2), np.isfinite(sizes)
        has_effect = (finite & (np.abs(last - first).max(axis=2) > 1e6 * rounding))[0]
        # A factor overflows only by rare chance, and an exponent often.
        overflows = np.isfinite(first[0]).all(axis=1) & ~finite[0]
        straight = (bends <= rounding)[finite].all() and overflows.sum() <= count // 16
        linear[j] = straight and has_effect.any() and np.isfinite(origin[1, has_effect]).all()
    return np.flatnonzero(linear)


def roles_along_x(
    curve: Curve, trials: Trials, contexts: Floats, nonlinear: Ints
) -> dict[int, int]:
    """Which parameters shift with x, which scale with it, and which scale against it."""
    if len(trials.x) != 1 or not curve.row_by_row or not len(nonlinear):
        return {}
    x = np.sort(trials.x)[:, evenly(min(_ROWS, len(trials.y)), len(trials.y))]
    span, (size, count) = trials.spans[0], contexts.shape

    def effects(of: Ints, ends: tuple[float, float], contexts: Floats, x: Floats) -> Floats:
        """(parameter, context, row): what moving each parameter between `ends` does."""
        points = np.tile(contexts[:, None, None, :], (1, 2, len(of), 1))
        points[of, :, np.arange(len(of))] = np.array(ends)[:, None]
        before, after = curve(points.reshape(size, -1), x).reshape(2, len(of), count, -1)
        change = after - before
        has_effect = np.abs(change).max(axis=2) > 1e-6 * np.abs(before).max(axis=2) + 1e-250
        return np.where(has_effect[:, :, None], change, np.nan)

    # On rows, so that even a narrow feature has an effect.
    places, shift = (x[0, x.shape[1] // 3], x[0, 2 * x.shape[1] // 3]), 0.23 * span
    here = effects(nonlinear, places, contexts, x)
    shifted = effects(nonlinear, (places[0] + shift, places[1] + shift), contexts, x + shift)
    keeps, fails = _tally(here, shifted, effects(nonlinear, places, contexts, x + shift))
    located = keeps > fails
    # Rounding spoils some contexts. A few that agree will do, unless another role fits better.
    roles = dict.fromkeys(nonlinear[located | (keeps > 1 + fails / 4)].tolist(), LOCATION)
    rest, stretch = nonlinear[~located], 1.7
    if not len(rest):
        return roles
    contexts = contexts.copy()
    contexts[nonlinear[located]] = x[0, 0] + span * trials.rng.random((located.sum(), count))
    stretched = contexts.copy()
    stretched[nonlinear[located]] *= stretch
    # With a far origin, a decay must be slow if any of it is to reach the data.
    usual_lengths = sorted({span, max(span, 0.02 * np.abs(x).max())})
    for (role, power), usual in product(((LENGTH, 1), (RATE, -1)), usual_lengths):
        ends = (0.3 * usual) ** power, (0.8 * usual) ** power
        scaled = ends[0] * stretch**power, ends[1] * stretch**power
        here = effects(rest, ends, contexts, x)
        moved, left = (effects(rest, each, stretched, x * stretch) for each in (scaled, ends))
        roles |= dict.fromkeys(rest[np.greater(*_tally(here, moved, left))].tolist(), role)
    return roles


def _tally(here: Floats, moved: Floats, left: Floats) -> tuple[Ints, Ints]:
    """In how many contexts an effect keeps its shape only if the parameter moves with x.

    Also in how many it loses its shape even so.
    """
    here, moved, left = (
        each / np.abs(each).max(axis=2, keepdims=True) for each in (here, moved, left)
    )
    with_x, without = np.abs(moved - here).max(axis=2), np.abs(left - here).max(axis=2)
    keeps = (with_x < 1e-5) & ~(without < 1e3 * with_x + 1e-6)
    return keeps.sum(axis=1), (with_x > 1e-5).sum(axis=1)
