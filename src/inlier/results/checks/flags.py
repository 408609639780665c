"""Flags that are too many, or too much alike, to be accidents."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from inlier.arrays import Floats, Mask
from inlier.model.initial_fits import InitialFits
from inlier.model.leverage import predictor_columns
from inlier.model.relations import Relation
from inlier.results.outliers import OUTLIER
from inlier.results.result import Result
from inlier.text import quoted

_MANY, _MANY_SHARE = 8, 0.1
_RUN, _RUN_BY_CHANCE = 4, 1e-3  # so many in a row are told of, if they are this unlikely
_MOST = 0.8  # of the flagged rows, to have something in common
_MOST_TERMS = 3


def concerns_of_flags(result: Result, initial: InitialFits) -> Iterator[str]:
    flagged = result.record.p_outlier >= OUTLIER
    count = int(flagged.sum())
    run = _run(result, flagged) if count >= _RUN and not result.model.relation.symmetric else None
    if count >= max(_MANY, _MANY_SHARE * result.n):
        common = "; ".join(filter(None, [*_in_common(result, flagged), run]))
        yield (
            f"Many rows are flagged: {count:,} of {result.n:,}. "
            f"{f'Most of them {common}' if common else 'They have nothing plain in common'}. "
            f"If they are good rows, the fit is wrong. {_least_squares(result, initial)}"
        )
    elif run:
        yield (
            f"The flagged rows are neighbours: they {run}. The relation may have another form "
            f"there. {_least_squares(result, initial)}"
        )


def _in_common(result: Result, flagged: Mask) -> Iterator[str]:
    observations, y = result.observations, result.observations.response.y[flagged]
    values, counts = np.unique(y, return_counts=True)
    above = np.mean(y > result.fitted[flagged])
    if counts.max() >= _MOST * len(y):
        yield f"have the value {values[counts.argmax()]:g}"
    elif max(above, 1 - above) >= _MOST:
        yield f"lie {'above' if above > 0.5 else 'below'} the relation"
    for name in observations.design.categories:
        levels = observations.table.categories(name).values[observations.kept].astype(str)
        names, counts = np.unique(levels[flagged], return_counts=True)
        level = names[counts.argmax()]
        if counts.max() >= _MOST * len(y) and np.mean(levels == level) < _MOST - 0.2:
            yield f"are in level {quoted(level)} of {quoted(name)}"


def _run(result: Result, flagged: Mask) -> str | None:
    """Where most of the flagged rows lie, if that is a stretch that holds few others."""
    design, x = result.observations.design, result.observations.x
    far, count = result.model.contamination.far_cluster(result.observations), int(flagged.sum())
    if far[flagged].mean() >= _MOST:
        return None  # a cluster far out in x is neighbours by its nature
    held = int(np.ceil(_MOST * count))
    for column, *_ in predictor_columns(design):
        along, own = np.sort(x[:, column]), np.sort(x[flagged, column])
        ends = own[: count - held + 1], own[held - 1 :]
        rows = along.searchsorted(ends[1], "right") - along.searchsorted(ends[0])
        best = int(rows.argmin())
        chance = (
            _log_choose(rows[best], held) - _log_choose(len(x), held) + _log_choose(count, held)
        )
        if rows[best] <= 2 * held and chance + np.log(len(x)) < np.log(_RUN_BY_CHANCE):
            low, high = ends[0][best], ends[1][best]
            return f"lie between {low:.5g} and {high:.5g} in {quoted(design.names[column])}"
    return None


def _log_choose(count: int, chosen: int) -> float:
    return float(gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1))


def _least_squares(result: Result, initial: InitialFits) -> str:
    relation, observations = result.model.relation, result.observations
    if (
        not result.model.link.is_plain
        or relation.symmetric
        or observations.response.window
        or relation.hidden_levels
    ):
        return 'model="normal" keeps them all.'
    rows = observations.response.side == 0
    if not relation.row_by_row:
        rows[:] = True
    fitter = relation.fitter(observations.x[rows], initial.y[rows], robust=False)
    fit: Floats = initial.best.fit[None]
    with np.errstate(all="ignore"):
        for _ in range(1 if relation.linear else 10):
            fit = fitter.refit(fit, 1 / (initial.sd[rows] ** 2 + initial.best.scatter**2)[None])
        return f"Least squares on all rows gives {coefficients_of(relation, fit[0])}."


def coefficients_of(relation: Relation, fit: Floats) -> str:
    """The first few of a rough fit, in the data's units."""
    values = relation.to_data(relation.values_of_fits(fit[:, None]))[:, 0].tolist()
    pairs = list(zip(relation.names, values, strict=True))
    shown = pairs[len(pairs) > _MOST_TERMS and relation.linear :][:_MOST_TERMS]
    return ", ".join(f"{name} = {value:.4g}" for name, value in shown)
