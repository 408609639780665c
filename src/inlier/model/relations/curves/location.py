"""From a curve and its rows to its best fits, in the values that will be sampled."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.errors import InputError
from inlier.model.relations.curves.angles import epochs_near_data, in_one_turn
from inlier.model.relations.curves.form import CurveForm, probe
from inlier.model.relations.curves.function import Curve
from inlier.model.relations.curves.labellings import Labeller, in_order
from inlier.model.relations.curves.least_squares import descend, slopes_at, standard_errors
from inlier.model.relations.curves.moderation import moderated
from inlier.model.relations.curves.origins import origin_shears, ridge_shears
from inlier.model.relations.curves.parametrisation import Parametrisation, in_values
from inlier.model.relations.curves.projection import Projected, Projection
from inlier.model.relations.curves.ridges import off_open_ridges
from inlier.model.relations.curves.search import MOST_KEPT, CurveSearch
from inlier.model.relations.curves.trials import LENGTH, RATE, Trials
from inlier.model.robust import median

NOT_FINITE = (
    "The curve is not finite on every row at the start values, nor at others that were tried. "
    "Check for a logarithm or a power of a negative number, or a division by zero."
)
_FLOAT_LIMIT = 1e290


@dataclass(frozen=True)
class CurveOptima:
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
) -> CurveOptima:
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
    is_curved = bool(len(projection.x)) and len(form.linear) < len(start)
    no_better = is_curved and not search.explains(fits)
    if is_curved:
        fits = moderated(projection, form, allowed, fits, detected=not no_better)
    in_doubt = search.agreeing < 2 and search.leaves_pattern(fits)
    missed_run = search.missed_run(fits)
    projection, fits = _under_likeliest_noise(projection, fits, sd, ascending)
    fits = epochs_near_data(fits, form)
    slopes, errors = _slopes_and_errors(projection, fits)
    excluded = {*with_priors, *form.phases.tolist(), *(each.index for each in form.frequencies)}
    # One that refers to a far origin has a large error, yet lies on no open ridge.
    tied = [
        each.target
        for each in origin_shears(projection, fits.values[:, 0], slopes, errors, excluded, form)
        if errors[each.source] < abs(fits.values[each.source, 0])
    ]
    errors[tied] = np.minimum(errors[tied], np.abs(fits.values[tied, 0]) / 2)
    best, held = off_open_ridges(projection, form, fits.take(slice(1)), errors, ascending)
    if len(held):
        fits = Projected.joined(best, fits.take(slice(1, None)))
    unlabelled = fits.values[:, 0]
    fits, labelling = Labeller(projection, form, ascending).relabelled(fits, errors, with_priors)
    if not len(fits.loss):
        raise InputError(NOT_FINITE)
    fits = _without_diverged(_unrepeated(projection, epochs_near_data(fits, form), held), form)
    if len(held) or (fits.values[:, 0] != unlabelled).any():
        slopes, errors = _slopes_and_errors(projection, fits)

    limits = projection.limits.copy()
    for j, sign in labelling.signs.items():
        limits[:, j] = limits[:, j].clip(*((0, None) if sign > 0 else (None, 0)))
    ordered = {j for pair in labelling.ascending for j in pair}
    best_values, narrowed = fits.values[:, 0], replace(projection, limits=limits)
    shears = tuple(
        each
        for each in origin_shears(narrowed, best_values, slopes, errors, excluded, form)
        if each.target not in (*held, *ordered)
        and not _is_loose(each.source, form, held, best_values, errors)
    )
    lengths = [j for j in held if form.trials.roles.get(j) == LENGTH and best_values[j] > 0]
    shears += (*ridge_shears(projection, best_values, slopes, lengths, excluded | ordered),)
    limits[0, lengths] = limits[0, lengths].clip(0)
    values = Parametrisation(shears).values(fits.values)
    parametrisation = Parametrisation(form.shears + shears)
    parametrisation, values, limits = in_one_turn(form, parametrisation, values, limits, bounds)
    _check_range(curve, projection.x, parametrisation.parameters(values[:, :1]), form.linear)
    return CurveOptima(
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


def _is_loose(j: int, form: CurveForm, held: Ints, values: Floats, errors: Floats) -> bool:
    """Such a parameter would take one that is tied to it through hundreds of decades."""
    return form.trials.roles.get(j) != RATE and bool(j in held or errors[j] > abs(values[j]))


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


def _without_diverged(fits: Projected, form: CurveForm) -> Projected:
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
