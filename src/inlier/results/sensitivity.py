"""How much of the answer is owed to the choice of outlier model and of priors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from inlier.data.spec import Spec
from inlier.inference.exploration import Exploration
from inlier.model.distributions import models_for
from inlier.model.model import Model
from inlier.model.robust import ONE_SIGMA, quantiles
from inlier.parallel import serial_blas
from inlier.progress import Progress
from inlier.results.comparison import coefficient_columns, outlier_count
from inlier.results.outliers import OUTLIER
from inlier.results.pipeline import choose, explore, run, sample_likely, weigh
from inlier.results.result import Result, labels_at
from inlier.results.widening import widened

if TYPE_CHECKING:
    import pandas as pd

PRIOR_FACTOR = 4
_MANY_ROWS = 5000
_LEAST_DRAWS, _MOST_DRAWS, _ROWS_TIMES_DRAWS = 100, 250, 10**7  # in each chain of a refit to many
_SAME_PRIORS = 0.05  # the sd of their log ratio, which bounds the shift of any mean in its σ


@dataclass(frozen=True)
class Variant:
    """A fit under other assumptions, and how it differs from the first."""

    name: str
    result: Result
    shift: float  # the largest move of a coefficient's median, in the first fit's σ
    gained: np.ndarray  # input rows that only this one flags
    lost: np.ndarray  # and that only the first does


def sensitivity(result: Result, threshold: float = OUTLIER) -> pd.DataFrame:
    """A row for the fit, for each other model, and for wider and narrower priors."""
    import pandas as pd

    rows = {
        each.name: {
            "shift": each.shift,
            "outliers": outlier_count(each.result, threshold),
            "gained": labels_at(result.observations.labels, each.gained),
            "lost": labels_at(result.observations.labels, each.lost),
            "converged": each.result.converged,
            **coefficient_columns(each.result),
        }
        for each in variants(result, threshold)
    }
    return pd.DataFrame(rows.values(), pd.Index(rows, name="variant"))


def variants(result: Result, threshold: float = OUTLIER) -> Iterator[Variant]:
    """One at a time, since each holds its own copies of the data."""
    middle, low, high = quantiles(result.relation_draws(), (0.5, *ONE_SIGMA))
    flagged = result.flagged_rows(threshold)

    def variant(name: str, other: Result) -> Variant:
        moves = np.abs(quantiles(other.relation_draws(), (0.5,))[0] - middle)
        shift = float((moves / np.fmax((high - low) / 2, np.finfo(float).tiny)).max())
        both_flag = all(each.has_outliers for each in (result, other))
        theirs = other.flagged_rows(threshold) if both_flag else flagged
        gained, lost = np.setdiff1d(theirs, flagged), np.setdiff1d(flagged, theirs)
        return Variant(name, other, shift, gained, lost)

    yield variant("as fitted", result)
    for name, spec in _alternatives(result).items():
        yield variant(name, _refit(result, spec))


def _alternatives(result: Result) -> dict[str, Spec]:
    spec, fitted = result.spec, result.model
    # A prior that the user gave to one model's own parameter has no place in another model.
    of_model = [
        *fitted.contamination.parameters,
        *fitted.distribution.parameters * (spec.model == "student"),
    ]
    shared = set(fitted.names) - {fitted.public_name(each.name) for each in of_model}
    kept = {name: prior for name, prior in spec.user_priors.items() if name in shared}
    specs = {
        f"{model} model": replace(spec, model=model, priors=spec.priors if spec.gelman else kept)
        for model in models_for(spec, result.observations)
        if model != spec.model
    }
    for name, factor in ("wider priors", PRIOR_FACTOR), ("narrower priors", 1 / PRIOR_FACTOR):
        specs[name] = replace(spec, prior_scale=min(max(spec.prior_scale * factor, 1e-3), 1e3))
    return specs


def _refit(result: Result, spec: Spec) -> Result:
    if result.n <= _MANY_ROWS:
        return run(spec, result.observations, Progress())
    draws = np.clip(_ROWS_TIMES_DRAWS // result.n, _LEAST_DRAWS, _MOST_DRAWS)
    spec = replace(spec, draws=min(spec.draws, int(draws)))
    with serial_blas():
        candidates = choose(spec, result.observations)
        if spec.model == result.spec.model and any(
            _has_same_posterior(result, Model(spec, result.observations, each.choices))
            for each in candidates
        ):
            return result
        first, *rivals = explored = explore(candidates, Progress())
        if not rivals and isinstance(first, Exploration) and (record := first.approximate()):
            return Result(first.model, widened(Result(first.model, record), first.candidate))
        return weigh(sample_likely(explored)).result


def _has_same_posterior(result: Result, model: Model) -> bool:
    """Whether the model's priors are in a constant ratio to the fit's, over the fit's draws."""
    own, layout = result.model.layout, model.layout
    if (own.rows, own.size) != (layout.rows, layout.size) or model.dependence.populations:
        return False
    coordinates = own.coordinates_of(result.values.table)
    (values, before), (same, after) = (each.values_at(coordinates) for each in (own, layout))
    # Where every coordinate means what it did, the Jacobians cancel.
    return np.allclose(values.table, same.table) and bool(np.std(after - before) < _SAME_PRIORS)
