"""Where a prior or a bound, and not the data, has made a number."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtri, fdtri

from inlier.model.initial_fits import InitialFits
from inlier.model.priors import UserPrior
from inlier.model.robust import INTERVAL, ONE_SIGMA, quantiles, spread_about
from inlier.results.residuals import standardised_residuals
from inlier.results.result import Result
from inlier.text import listing, quoted

_SIGNAL_BY_CHANCE = 0.01
_MOST_WARNED_LEVELS = 2
_SIDES = {(True, True): "on either side", (True, False): "from below", (False, True): "from above"}


def concerns_of_priors(result: Result, initial: InitialFits) -> Iterator[str]:
    stated = result.spec.user_priors or result.spec.bounds
    overruled = list(_overruled(result, initial)) if stated else []
    if not overruled:  # which would explain a curve that misses its rows
        yield from result.model.relation.doubts(result.record.p_outlier > 0.5)
    # A plane's slopes are unbounded where it may be vertical, which the answer itself says.
    loose = {} if result.model.relation.symmetric else unbounded(result)
    for name in result.model.relation.unreported_names:
        loose.pop(name, None)
    yield from _unbounded_levels(result, loose)
    for sides in dict.fromkeys(loose.values()):
        names = [name for name in loose if loose[name] == sides]
        yield (
            f"The data do not bound {listing(names)} {sides}, so the tables give no median. Quote "
            "any finite end of the interval as a limit, or give a prior of your own."
        )
    yield from overruled


def _unbounded_levels(result: Result, loose: dict[str, str]) -> Iterator[str]:
    """One warning serves the many levels of a parameter, which it takes out of `loose`."""
    names = result.model.relation.names
    for block in result.model.relation.level_blocks:
        for term, positions in zip(block.terms, block.positions, strict=True):
            pairs = zip(block.levels, positions, strict=True)
            found = {
                level: names[position] for level, position in pairs if names[position] in loose
            }
            if len(found) > _MOST_WARNED_LEVELS:
                for name in found.values():
                    del loose[name]
                yield (
                    f"The data do not bound {quoted(term)} in {len(found):,} of the "
                    f"{len(block.levels):,} levels of {quoted(block.category)}: "
                    f"{listing(list(found))}. Their values come from the prior. Quote limits."
                )


def unbounded(result: Result) -> dict[str, str]:
    """The parameters that reach far into their default prior, and in which direction."""
    return {name: _SIDES[sides] for name, sides in open_sides(result).items()}


def open_sides(result: Result) -> dict[str, tuple[bool, bool]]:
    """The same, as whether each is open below and above."""
    model = result.model
    ends = _open_coefficients(result)
    for each in model.distribution.parameters:
        lower, upper = quantiles(result.values.of(each.name)[None], INTERVAL)[:, 0]
        ends.append((model.public_name(each.name), *each.prior.open_ends(lower, upper)))
    if not model.relation.linear and _is_flat(result):
        # The prior is then centred on a chance feature, so no interval need reach its tails.
        vague = model.relation.vague(result.relation_draws(solution=0))
        ends += [(name, True, True) for name in vague]
    elif flat := set(_of_flat_levels(result)):
        vague = model.relation.vague(result.relation_draws(solution=0))
        ends = [(name, True, True) for name in vague if name in flat] + ends
    sides = {name: (below, above) for name, below, above in ends if below or above}
    sides |= _limits_among_levels(result, sides)
    return {name: sides[name] for name in model.names if name in sides}


def _open_coefficients(result: Result) -> list[tuple[str, bool, bool]]:
    """An end that only the widening took far into the prior owes nothing to that prior."""
    open_ends, observations = result.model.relation.open_ends, result.observations
    ends = [each for each in open_ends(result.relation_draws(0), observations) if any(each[1:])]
    if not ends:
        return ends
    sampled = open_ends(result.sampled_relation_draws, observations)
    loose = {name for name, *sides in sampled if any(sides)}
    return [each for each in ends if each[0] in loose]


def _limits_among_levels(
    result: Result, sides: dict[str, tuple[bool, bool]]
) -> dict[str, tuple[bool, bool]]:
    """An end that shuts out the other levels' usual value is the data's doing, and so a limit."""
    relation, found = result.model.relation, {}
    for positions in (own for block in relation.level_blocks for own in block.positions):
        names = [relation.names[position] for position in positions]
        loose = np.array([name in sides for name in names])
        if loose.any() and not loose.all():
            middle, lower, upper = quantiles(result.flat_draws[positions], (0.5, *INTERVAL))
            usual = np.median(middle[~loose])
            for at in (at for at in np.flatnonzero(loose) if all(sides[names[at]])):
                found[names[at]] = not lower[at] > usual, not upper[at] < usual
    return found


def _is_flat(result: Result) -> bool:
    """Whether the fitted curve varies no more than one that was fitted to noise might."""
    response, size = result.observations.response, result.model.relation.free_count
    good = ~(result.record.p_outlier > 0.5) & (response.side == 0)
    fitted, spare = result.fitted / response.sizes, int(good.sum()) - size
    if size < 2 or spare < 1:
        return False
    residuals = response.per_unit - fitted
    # A few rows that agree by chance can make the others look like outliers.
    noise = max(np.sum(residuals[good] ** 2) / spare, spread_about(residuals, 0.0) ** 2)
    explained = np.sum((fitted[good] - fitted[good].mean()) ** 2) / (size - 1)
    return bool(explained < noise * fdtri(size - 1, spare, 1 - _SIGNAL_BY_CHANCE))


def _of_flat_levels(result: Result) -> Iterator[str]:
    """The parameters of the levels that are flat in that sense, beside the noise of all rows."""
    relation, response = result.model.relation, result.observations.response
    for block in relation.level_blocks:
        codes, size = result.observations.x[:, block.column].astype(int), len(block.terms)
        good = ~(result.record.p_outlier > 0.5) & (response.side == 0)
        weights = good / standardised_residuals(result)[1] ** 2
        fitted = result.model.link.to_natural(result.fitted / response.sizes)
        means = np.bincount(codes, weights * fitted) / np.bincount(codes, weights).clip(1e-300)
        explained = np.bincount(codes, weights * (fitted - means[codes]) ** 2)
        flat = explained < chdtri(size, _SIGNAL_BY_CHANCE)
        yield from (relation.names[position] for position in block.positions[:, flat].ravel())


def _overruled(result: Result, initial: InitialFits) -> Iterator[str]:
    relation, observations, rough = result.model.relation, result.observations, initial.best
    # As they were sampled, since widening spreads the draws away from a bound.
    draws = relation.to_data(result.sampled_values.relation[:, result.record.solution == 0])
    levels = quantiles(draws, (0.5, *ONE_SIGMA)).T.tolist()
    described = dict(zip(relation.names, levels, strict=True))
    # The search ignores a linear relation's priors, so it shows what the data alone would say.
    fits = rough.fit[:, None] + np.c_[0 * rough.fit, rough.root]
    alone = relation.to_data(relation.values_of_fits(fits))
    errors = np.linalg.norm(alone[:, 1:] - alone[:, :1], axis=1)
    response = observations.response
    indirect = observations.x_errors or response.side.any() or response.window
    comparable = relation.linear and not indirect
    for parameter in (each for each in relation.parameters if each.size is None):
        name, (middle, low, high) = parameter.name, described[parameter.name]
        position, own = relation.names.index(name), isinstance(parameter.prior, UserPrior)
        # A default prior may be cut to one labelling too, which is no bound of the user's.
        support = parameter.prior.support if own else parameter.domain or parameter.prior.support
        ends = map(parameter.scaling.to_data, support)
        bound = min(ends, key=lambda end: abs(end - middle))
        # The ratio is 0.55 for a peak that sits on the bound, and 0.42 for one far beyond it.
        pressed = abs(middle - bound) < 0.47 * (high - low)
        # One that is known only by its logarithm crowds towards zero, and wants no further.
        nearer, further = sorted([abs(low - bound), abs(high - bound)])
        if pressed and further < 30 * nearer and name not in unbounded(result):
            yield f"'{name}' presses on its bound of {bound:g}: the data would take it further."
        elif comparable and abs(middle - alone[position, 0]) > 6 * errors[position]:
            yield (
                f"The prior of '{name}' conflicts with the data, which alone would put it near "
                f"{alone[position, 0]:.3g}."
            )
