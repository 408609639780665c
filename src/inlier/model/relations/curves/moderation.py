"""The best fit to noisy rows is often a spike on one of them, or the far tail of a huge curve.

The priors would be centred there, and no sampler could find its way back.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from inlier.arrays import Floats, Mask
from inlier.model.relations.curves.form import CurveForm
from inlier.model.relations.curves.projection import Projected, Projection
from inlier.model.relations.curves.search import CurveSearch
from inlier.model.relations.curves.trials import LOCATION, RATE

_MOST_AMPLITUDE = 10.0  # times the largest response
_FURTHEST, _NEAR = 10.0, 1.0  # of a position beyond the data, in their spans
_STEEPEST = 10.0  # a rate, times the span of x
_AS_GOOD = 4.0  # in χ²


def moderated(
    projection: Projection,
    form: CurveForm,
    allowed: Callable[[Floats], Mask],
    fits: Projected,
    *,
    detected: bool,
) -> Projected:
    """The best fits with moderate values, unless the rows show a curve that needs others."""
    extreme, moderate = _ranges(projection, form, detected=detected)
    within = ((extreme[0] <= fits.values.T) & (extreme[1] >= fits.values.T)).all(axis=1)
    if within[0]:
        return fits.take(within)
    limits = moderate.clip(*projection.limits)
    limits = np.where(limits[0] < limits[1], limits, projection.limits)
    bounded = CurveSearch(replace(projection, limits=limits), form, allowed).run()
    loss = len(projection) * (bounded.loss.min(initial=np.inf) - fits.loss[0])
    return bounded if loss < (_AS_GOOD if detected else np.inf) else fits


def _ranges(projection: Projection, form: CurveForm, *, detected: bool) -> Floats:
    """(2, 2, parameter): beyond which a value is extreme, and within which it is moderate."""
    sides, x = np.array([-1.0, 1.0]), projection.x
    ranges = np.full((2, 2, len(form.trials.start)), np.inf) * sides[:, None]
    if not detected:
        ranges[:, :, form.linear] = _MOST_AMPLITUDE * np.abs(projection.y).max() * sides[:, None]
    periodic = {*form.phases.tolist(), *(each.index for each in form.frequencies)}
    for j, role in form.trials.roles.items() if len(x) == 1 else ():
        span = form.trials.spans[0]
        if role == LOCATION and j not in periodic:
            ranges[:, :, j] = [x.min(), x.max()] + np.outer([_FURTHEST, _NEAR], sides) * span
        elif role == RATE and j not in periodic and not detected:
            ranges[:, :, j] = _STEEPEST / span * sides
    return np.asarray(ranges)
