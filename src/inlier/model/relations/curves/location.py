"""From a curve and its rows to its best fits, in the values that will be sampled."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.errors import InputError
from inlier.model.relations.curves.constants import RIDGE_CHI2
from inlier.model.relations.curves.form import CurveForm, probe
from inlier.model.relations.curves.function import Curve
from inlier.model.relations.curves.labellings import Labeller, in_order
from inlier.model.relations.curves.least_squares import descend, slopes_at, standard_errors
from inlier.model.relations.curves.origins import origin_shears, ridge_shears
from inlier.model.relations.curves.parametrisation import Parametrisation, Wrap, in_values, turned
from inlier.model.relations.curves.projection import Projected, Projection
from inlier.model.relations.curves.search import MOST_KEPT, CurveSearch
from inlier.model.relations.curves.trials import LENGTH, LOCATION, RATE, Trials
from inlier.model.robust import median

_TAME = 10.0  # times the largest response
NOT_FINITE = (
    "The curve is not finite on every row at the start values, nor at others that were tried. "
    "Check for a logarithm or a power of a negative number, or a division by zero."
)
_FLOAT_LIMIT = 1e290
_ABSURD = 1e4
_CUTS = np.linspace(-0.2, 0.2, 9)  # in turns: how far an angle's range may be off the best fit


@dataclass(frozen=True)
class Location:
    """What the search found. None of it is saved but the parametrisation and the order."""

    form: CurveForm
    parametrisation: Parametrisation
    fits: Floats  # (parameter, fit): distinct values, the best first
    limits: Floats  # of the values, narrowed to one labelling and one turn
    ascending: tuple[tuple[int, int], ...]
    held: Ints  # parameters on an open ridge, which refits must not follow
    no_better_than_constant: bool
    unconfirmed: bool  # whether it leaves a pattern, and the search did not reach it again
    missed_run: Ints  # neighbouring rows that it misses, though it has a parameter to spare


def locate(
    projection: Projection,
    start: Floats,
    likely: Floats,
    with_priors: Collection[int],
    ascending: tuple[tuple[int, int], ...],
    sd: Floats,
) -> Location:
    """`sd` has each row's error bar."""
    # The user's seed plays no part, as the priors follow from what is found.
    trials = Trials(projection.x, projection.y, start, projection.limits, np.random.default_rng(0))
    curve, bounds = projection.curve, projection.limits
    form = probe(curve, trials, likely, with_priors)
    projection = replace(
        projection,
        curve=in_values(curve, Parametrisation(form.shears)),
        inverse_sd=inverse_noise(sd, 1.0),
        linear=form.linear,
        limits=form.trials.limits,
    )
    allowed = partial(in_order, ascending=ascending)
    search = CurveSearch(projection, form, allowed)
    fits = search.run()
    if not len(fits.loss):
        raise InputError(NOT_FINITE)
    no_better = (
        bool(len(projection.x)) and len(form.linear) < len(start) and not search.explains(fits)
    )
    if no_better:
        # Its best fit to noise is often the far tail of a huge curve, which no sampler can follow.
        tame, most = projection.limits.copy(), _TAME * np.abs(projection.y).max()
        tame[:, form.linear] = np.clip([[-most], [most]], *tame[:, form.linear])
        if (tame[0] < tame[1]).all() and np.abs(fits.values[form.linear, 0]).max(initial=0) > most:
            tamer = CurveSearch(replace(projection, limits=tame), form, allowed).run()
            fits = tamer if len(tamer.loss) else fits
    in_doubt = search.agreeing < 2 and search.leaves_pattern(fits)
    missed_run = search.missed_run(fits)
    projection, fits = _under_likeliest_noise(projection, fits, sd, ascending)
    fits = _near_data(fits, form)
    slopes, errors = _slopes_and_errors(projection, fits)
    excluded = {*with_priors, *form.phases.tolist(), *(each.index for each in form.frequencies)}
    # One that refers to a far origin has a large error, yet lies on no open ridge.
    tied = [
        each.target
        for each in origin_shears(projection, fits.values[:, 0], slopes, errors, excluded, form)
        if errors[each.source] < abs(fits.values[each.source, 0])
    ]
    errors[tied] = np.minimum(errors[tied], np.abs(fits.values[tied, 0]) / 2)
    best, held = _off_open_ridges(projection, form, fits.take(slice(1)), errors, ascending)
    if len(held):
        fits = Projected.joined(best, fits.take(slice(1, None)))
    unlabelled = fits.values[:, 0]
    fits, labelling = Labeller(projection, form, ascending).relabelled(fits, errors, with_priors)
    if not len(fits.loss):
        raise InputError(NOT_FINITE)
    fits = _without_runaways(_unrepeated(projection, _near_data(fits, form), held), form)
    if len(held) or (fits.values[:, 0] != unlabelled).any():
        slopes, errors = _slopes_and_errors(projection, fits)

    limits = projection.limits.copy()
    for j, sign in labelling.signs.items():
        limits[:, j] = limits[:, j].clip(*((0, None) if sign > 0 else (None, 0)))
    # A source that the data leave open would take its target through hundreds of decades.
    loose = [
        j
        for j in projection.nonlinear.tolist()
        if form.trials.roles.get(j) != RATE and (j in held or errors[j] > abs(fits.values[j, 0]))
    ]
    shears = origin_shears(
        replace(projection, limits=limits), fits.values[:, 0], slopes, errors, excluded, form
    )
    shears = tuple(each for each in shears if each.source not in loose and each.target not in held)
    ordered = {j for pair in labelling.ascending for j in pair}
    shears = tuple(each for each in shears if each.target not in ordered)
    lengths = [j for j in held if form.trials.roles.get(j) == LENGTH and fits.values[j, 0] > 0]
    shears += tuple(
        ridge_shears(projection, fits.values[:, 0], slopes, np.array(lengths), excluded | ordered)
    )
    limits[0, lengths] = limits[0, lengths].clip(0)
    values = Parametrisation(shears).values(fits.values)
    parametrisation = Parametrisation(form.shears + shears)
    parametrisation, values, limits = in_one_turn(form, parametrisation, values, limits, bounds)
    _check_range(curve, projection.x, parametrisation.parameters(values[:, :1]), form.linear)
    return Location(
        form,
        parametrisation,
        values,
        limits,
        labelling.ascending,
        held,
        no_better,
        in_doubt,
        missed_run if len(held) else missed_run[:0],
    )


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


def _check_range(curve: Curve, x: Floats, best: Floats, linear: Ints) -> None:
    """Refuse a fit that only the limits of floating point have stopped, or have made finite."""
    lifted = np.where(np.abs(best) < 1 / _FLOAT_LIMIT, np.copysign(1e-100, best), best)
    lifted[linear] = best[linear]
    if not np.isfinite(curve(lifted, x)).all():
        raise InputError(NOT_FINITE)
    for j in linear.tolist():
        ends = best.repeat(2, axis=1)
        ends[linear], ends[j, 1] = 0.0, 1.0
        term = np.abs(np.diff(curve(ends, x), axis=0)).max()
        if abs(best[j, 0]) > _FLOAT_LIMIT or term > _FLOAT_LIMIT:
            raise InputError(
                "The search failed: the curve needs an amplitude beyond the range of a float. If x "
                "is far from zero, as a date is, subtract an origin from it."
            )


def inverse_noise(sd: Floats, scatter: float) -> Floats:
    """Of each row, relative to a usual one, with scatter of so many median error bars."""
    noise = np.hypot(sd, scatter * (float(median(sd)) or float(sd.max()) or 1.0))
    return float(np.exp(np.log(noise).mean())) / noise


def _under_likeliest_noise(
    projection: Projection, fits: Projected, sd: Floats, ascending: tuple[tuple[int, int], ...]
) -> tuple[Projection, Projected]:
    """The search allows for scatter, which wastes the best rows where error bars span decades."""
    for scatter in 0.1, 1e-2, 1e-3, 1e-5:
        if not 3 * sd.min() < scatter * 10 * median(sd):
            break
        finer = replace(projection, inverse_sd=inverse_noise(sd, scatter))
        refitted = descend(finer, finer(fits.values, fits.weights, 3), 30)
        losses = np.where(in_order(refitted.values, ascending), refitted.loss, np.inf)
        if not losses.min() < fits.loss[0]:
            break
        # The search's own order holds, unless a fit is now clearly the better.
        losses[0] -= 4 / len(projection)
        projection, fits = finer, refitted.take(losses.argsort())
    return projection, fits


def _without_runaways(fits: Projected, form: CurveForm) -> Projected:
    """A fit that has left along an open ridge is no mode, and would be a poor start."""
    free = [j for j in range(len(fits.values)) if j not in (*form.linear, *form.phases)]
    ratios = fits.values[free] / fits.values[free, :1]
    lengths = np.array([form.trials.roles.get(j) == LENGTH for j in free], dtype=bool)[:, None]
    gone = (np.abs(ratios) > 1e5) | (lengths & (ratios < 1e-5))
    return fits.take(~gone.any(axis=0))


def _slopes_and_errors(projection: Projection, fits: Projected) -> tuple[Floats, Floats]:
    """Of the best fit."""
    slopes = slopes_at(projection, fits.values[:, 0])
    return slopes, standard_errors(slopes, _precisions(fits) * projection.inverse_sd**2)


def _precisions(fits: Projected) -> Floats:
    """Of the best fit's residuals."""
    weights = fits.weights[:, 0]
    spare = max(len(weights) - len(fits.values), 1)
    return weights / max(float(weights @ fits.residuals[:, 0] ** 2) / spare, 1e-20)


def _near_data(fits: Projected, form: CurveForm) -> Projected:
    """Each epoch is the one nearest to its start if that is near the data, or else to them."""
    values = fits.values.copy()
    for angle in (each for each in form.angles if each.of):
        near, middle = form.trials.start[angle.index], form.trials.x[0].mean()
        near = near if abs(near - middle) < 2 * form.trials.spans[0] else middle
        turn = angle.turn(values)
        values[angle.index] = turned(values[angle.index], near - turn / 2, turn)
    return fits._replace(values=values)


def _unrepeated(projection: Projection, fits: Projected, held: Ints) -> Projected:
    """Without the fits whose curve is within the noise of a better one's, unless it is an alias."""
    weights, views = _precisions(fits), [fits.residuals]
    if projection.curve.row_by_row and len(fits.loss) > 1:
        between = projection.curve(fits.values, between_rows(projection.x)).T
        views.append(between * (projection.inverse_sd / projection.scaling.scale)[:, None])
    chosen: list[int] = []
    for each in range(len(fits.loss)):
        gaps = [weights @ np.nan_to_num(view[:, chosen] - view[:, [each]]) ** 2 for view in views]
        if not (np.max(gaps, axis=0) < 2 + 4 * len(held)).any():
            chosen.append(each)
    return fits.take(np.array(chosen[:MOST_KEPT]))


def between_rows(x: Floats) -> Floats:
    """Where an alias differs from the curve that it imitates."""
    steps = np.zeros_like(x)
    np.put_along_axis(steps, np.argsort(x, axis=1)[:, :-1], np.diff(np.sort(x, axis=1)), axis=1)
    return x + 0.37 * steps


def _off_open_ridges(
    projection: Projection,
    form: CurveForm,
    best: Projected,
    errors: Floats,
    ascending: tuple[tuple[int, int], ...],
) -> tuple[Projected, Ints]:
    """Bring each parameter that has run off back to where the data begin to feel it."""
    trials, floor = form.trials, best.loss[0]
    held: list[int] = []
    fixed = {*form.phases.tolist(), *(each.index for each in form.frequencies)}
    for j in projection.nonlinear.tolist():
        value, is_location = best.values[j, 0], trials.roles.get(j) == LOCATION
        if j in fixed or errors[j] < (trials.spans[0] if is_location else abs(value)):
            continue
        ladder = trials.ladder(j, value)
        is_length = trials.roles.get(j) == LENGTH
        ladder = np.union1d(ladder[ladder * value > 0] if is_length else ladder, [value])
        if not projection.curve.batched:
            ladder = ladder[np.abs(np.log(np.abs(ladder / value))) < 5][::2]
            ladder = np.union1d(ladder, [value])
        points = best.values.repeat(len(ladder), axis=1)
        points[j] = ladder
        moving = np.setdiff1d(projection.nonlinear, [*held, j])
        profile = projection(points, best.weights, 2)
        profile = descend(projection, profile, 6, moving=moving, least_gain=0.1)
        rises = len(projection) * (profile.loss - floor)
        level = (rises < RIDGE_CHI2 * (1 + len(held))) & in_order(profile.values, ascending)
        amplitudes = np.abs(profile.values[projection.linear]).max(axis=0, initial=0.0)
        amplitudes += np.abs(projection.y).max()
        here = int(np.searchsorted(ladder, value))
        end = _end_of_ridge(ladder, here, level, np.isfinite(rises), amplitudes)
        if end is None and not is_location:  # beyond zero may lie only its mirror image
            own = np.flatnonzero(ladder * value >= 0)
            end = _end_of_ridge(
                ladder[own], here - own[0], level[own], np.isfinite(rises[own]), amplitudes[own]
            )
            end = None if end is None else int(own[end])
        if end is not None:
            held.append(j)
            best = best if end == here else profile.take(np.array([end]))
    return best, np.array(held, dtype=np.int64)


def _end_of_ridge(
    ladder: Floats, here: int, level: Mask, finite: Mask, amplitudes: Floats
) -> int | None:
    """The last level rung on the one side where the data object; None if they do on both."""
    steep = np.flatnonzero(~level)
    first = int(steep[steep < here].max(initial=-1)) + 1
    last = int(steep[steep > here].min(initial=len(ladder))) - 1
    tamest = first + int(np.nan_to_num(amplitudes[first : last + 1], nan=np.inf).argmin())
    # Overflow and rounding end a ridge too, but only at absurd values.
    tame = amplitudes < _ABSURD * amplitudes[tamest]
    ends = [
        end
        for end, beyond in ((first, first - 1), (last, last + 1))
        if 0 <= beyond < len(ladder) and finite[beyond] and tame[end]
    ]
    if len(ends) == 2 and np.abs(ladder[ends]).max() > _ABSURD * np.abs(ladder[ends]).min():
        return min(ends, key=lambda end: abs(float(ladder[end])))
    if len(ends) == 1:
        return ends[0]
    return None if tame[here] else tamest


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
