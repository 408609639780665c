"""Keeping each phase or epoch of a curve to one turn."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from inlier.arrays import Floats
from inlier.model.relations.curves.form import CurveForm
from inlier.model.relations.curves.parametrisation import Parametrisation, Wrap, turned
from inlier.model.relations.curves.projection import Projected

_CUTS = np.linspace(-0.2, 0.2, 9)  # in turns: how far an angle's range may be off the best fit


def in_one_turn(
    form: CurveForm,
    parametrisation: Parametrisation,
    values: Floats,
    limits: Floats,
    bounds: Floats,
) -> tuple[Parametrisation, Floats, Floats]:
    """Each angle keeps to a turn about the first fit. Other fits beyond the limits are left out."""
    values, limits = values.copy(), limits.copy()
    wraps = _wraps(form, parametrisation, values, bounds)
    for wrap in wraps:
        values[wrap.index] = turned(values[wrap.index], wrap.least_value, wrap.turn)
        limits[:, wrap.index] = wrap.least_value, wrap.least_value + wrap.turn
    for angle in (each for each in form.angles if each.of):
        half = angle.turn(values[:, 0]) / 2
        limits[:, angle.index] = values[angle.index, 0] + np.array([-half, half])
        values[angle.index] = turned(
            values[angle.index], values[angle.index, 0] - angle.turn(values) / 2, angle.turn(values)
        )
    inside = (values >= limits[0, :, None]) & (values <= limits[1, :, None])
    inside[:, 0] = True
    return replace(parametrisation, wraps=wraps), values[:, inside.all(axis=0)], limits


def epochs_near_data(fits: Projected, form: CurveForm) -> Projected:
    """Each epoch is the one nearest to its start if that is near the data, or else to them."""
    values = fits.values.copy()
    for angle in (each for each in form.angles if each.of):
        near, middle = form.trials.start[angle.index], form.trials.x[0].mean()
        near = near if abs(near - middle) < 2 * form.trials.spans[0] else middle
        turn = angle.turn(values)
        values[angle.index] = turned(values[angle.index], near - turn / 2, turn)
    return fits._replace(values=values)


def _wraps(
    form: CurveForm, parametrisation: Parametrisation, values: Floats, bounds: Floats
) -> tuple[Wrap, ...]:
    """A turn about the best fit, which cuts through none of the others."""
    wraps, parameters = [], parametrisation.parameters(values[:, :1])[:, 0]
    for angle in (each for each in form.angles if not each.of):
        j, turn = angle.index, angle.factor
        cuts = values[j, 0] + turn * (_CUTS - 0.5)
        clearances = np.abs(turned(values[j] - cuts[:, None], -turn / 2, turn)).min(axis=1)
        near = np.nan_to_num(form.trials.start[j])
        least = float(turned(parameters[j], near - turn / 2, turn)) - turn / 2
        least = max(min(least, bounds[1, j] - turn), bounds[0, j])
        wraps.append(Wrap(j, turn, float(cuts[clearances.argmax()]), float(least)))
    return tuple(wraps)
