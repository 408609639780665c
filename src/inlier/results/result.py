"""The numbers of a fit: a model and what sampling it gave. `inlier.Fit` is its public face."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from inlier.arrays import Floats, Ints, Mask, evenly
from inlier.data.covariates import Covariates
from inlier.data.observations import Observations
from inlier.errors import InputError
from inlier.inference.evidence import log_evidence_of_x
from inlier.inference.record import Record
from inlier.model.layout import Values
from inlier.model.model import SAMPLED_RELATION, Model
from inlier.model.robust import median
from inlier.results.levels import GroupLevels, group_levels
from inlier.results.outliers import INVESTIGATE, OUTLIER, checked_threshold, verdicts
from inlier.results.summary import Solution, summarise
from inlier.simd import WIDTH

if TYPE_CHECKING:
    import pandas as pd

BLOCK_FLOATS = 2**21  # work over draws × rows goes in blocks of this size
MAX_FLAGS = 2_000_000_000
_DRAWS_FOR_A_MEDIAN = 256


class Result:
    def __init__(self, model: Model, record: Record) -> None:
        self.model, self.record = model, record
        self.spec, self.observations = model.spec, model.observations
        self.n: int = len(self.observations)
        self.dropped: int = len(self.observations.table) - self.n
        self.converged, self.has_outliers = record.converged, model.contamination.has_outliers
        self.draws: dict[str, Floats] = dict(zip(model.names, record.draws, strict=True))
        self.p_outlier: Floats = self.observations.for_every_input_row(record.p_outlier)
        self.p_outlier.flags.writeable = False
        self.warnings: list[str] = []

    def with_record(self, record: Record) -> Result:
        """Of the same model. If the draws are the same too, it keeps what was derived from them."""
        if record.draws is not self.record.draws:
            return Result(self.model, record)
        same = copy(self)
        same.record = record
        vars(same).pop("log_evidence", None)
        return same

    @cached_property
    def log_evidence(self) -> float:
        return self.record.joint_log_evidence - log_evidence_of_x(self.model, self.values)

    @cached_property
    def summary_table(self) -> Floats:
        return summarise(self.record.draws, self.record.diagnostics)

    def standardised_summary_table(self) -> Floats:
        return summarise(self.model.standardised_draws(self.values), self.record.diagnostics)

    @cached_property
    def solutions(self) -> list[Solution]:
        labels, names = self.record.solution, self.model.names
        if not labels.any():
            return [Solution(1.0, names, self.summary_table, np.arange(len(labels)))]
        members = (np.flatnonzero(labels == label) for label in range(labels.max() + 1))
        return [Solution.among(names, self.flat_draws, positions) for positions in members]

    @cached_property
    def levels(self) -> list[GroupLevels]:
        """Of each pooled group."""
        positions, p_outlier = range(len(self.model.dependence.populations)), self.record.p_outlier
        return [group_levels(self.model, self.joint.values, at, p_outlier) for at in positions]

    # Rows

    @property
    def has_plain_residuals(self) -> bool:
        """Whether, under a model that is right, they can be made independent and Normal."""
        return self.model.distribution.has_quantiles and not self.model.dependence.correlates_noise

    def points(self, threshold: float = OUTLIER) -> pd.DataFrame:
        return points_frame(self.observations, self.record.p_outlier, self.fitted, threshold)

    def flagged_rows(self, threshold: float = OUTLIER) -> Ints:
        return np.flatnonzero(self.p_outlier >= checked_threshold(threshold))

    def doubtful_rows(self, threshold: float = OUTLIER) -> Ints:
        """The positions of the rows to investigate."""
        return np.flatnonzero((self.p_outlier >= INVESTIGATE) & (self.p_outlier < threshold))

    def expected_false_flags(self, threshold: float = OUTLIER) -> float:
        return float((1 - self.p_outlier[self.flagged_rows(threshold)]).sum())

    def require_outliers(self, what: str) -> None:
        if not self.has_outliers:
            raise InputError(f"The {self.spec.model} model has no {what}; 'mixture' and 'hogg' do.")

    def flags(self) -> Mask:
        self.require_outliers("outlier flags")
        shape = self.joint.record.draws.shape[1:]
        if shape[0] * shape[1] * len(self.p_outlier) > MAX_FLAGS:
            raise InputError(f"There would be over {MAX_FLAGS:,} flags. Fit with fewer draws.")
        rng = np.random.default_rng([self.spec.seed, 1])
        flags = np.zeros((len(self.p_outlier), shape[0] * shape[1]), dtype=bool)
        for rows, _, responsibility in self.joint.pointwise():
            chances = rng.random(responsibility.shape, np.float32)
            flags[self.observations.kept[rows]] = chances < responsibility
        return flags.T.reshape(*shape, -1)

    def pointwise(self, rows: Ints | None = None) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Blocks of (kept rows, log density, responsibility); arrays are (row, chain × draw)."""
        rows = np.arange(self.n) if rows is None else rows
        count, likelihood = self.values.size, self.model.likelihood
        # What is evaluated on every row at once has its blocks cut along the draws too.
        at_once = likelihood.tabulated or self.model.dependence.correlates_noise
        lanes = max(WIDTH, BLOCK_FLOATS // self.n) if at_once else count
        step = max(1, (8 if at_once else 1) * BLOCK_FLOATS // count)
        values = self.sampled_values.in_lanes()
        for first in range(0, len(rows), step):
            block = rows[first : first + step]
            with np.errstate(all="ignore"):
                parts = [
                    self._pointwise(
                        values.take(slice(at, at + lanes)) if at_once else values, block
                    )
                    for at in range(0, count, lanes)
                ]
            log_density, responsibility = (
                np.hstack(each) if len(each) > 1 else each[0] for each in zip(*parts, strict=True)
            )
            yield block, log_density, responsibility

    def _pointwise(self, values: Values, rows: Ints) -> tuple[Floats, Floats]:
        if not self.model.dependence.correlates_noise:
            return self.model.likelihood.pointwise(values, rows)
        from inlier.inference.hidden.correlated import CorrelatedRows

        flagged = self.record.p_outlier > 0.5
        log_density, responsibility = CorrelatedRows.of(self.model).pointwise(values, flagged)
        return log_density[rows], responsibility[rows]

    # Draws

    @property
    def flat_draws(self) -> Floats:
        """(parameter, chain × draw)"""
        return self.record.draws.reshape(len(self.record.draws), -1)

    @cached_property
    def values(self) -> Values:
        """The draws as the model takes them."""
        values, effects = (
            self.model.values_of(self.flat_draws, self.record.unreported),
            self.record.effects,
        )
        whole = effects is not None and effects.shape[1] == values.size
        return values._replace(effects=effects) if whole else values

    @property
    def joint(self) -> Result:
        """With only the draws that have the effects of any pooled groups."""
        return self if self.record.effects is None else self._joint

    @cached_property
    def _joint(self) -> Result:
        return Result(self.model, self.record.thinned(self.flat_draws.shape[1]))

    @cached_property
    def sampled_values(self) -> Values:
        """Those that the likelihood judged the rows by, before any widening."""
        if (relation := self.record.unreported.get(SAMPLED_RELATION)) is None:
            return self.values
        values = self.values._replace(table=self.values.table.copy())
        values.relation[:] = relation
        return values

    @cached_property
    def typical_values(self) -> Values:
        """One vector: each value's median."""
        few = self.values._replace(effects=None).take(evenly(_DRAWS_FOR_A_MEDIAN, self.values.size))
        return Values(few.layout, median(few.table.T)[:, None])

    def relation_draws(self, solution: int | None = None) -> Floats:
        """(coefficient, draw): all draws, or one solution's."""
        return self._of_solution(self.flat_draws[: len(self.model.relation.names)], solution)

    @property
    def sampled_relation_draws(self) -> Floats:
        """The likeliest solution's before any widening."""
        return self._of_solution(self.model.relation.to_data(self.sampled_values.relation), 0)

    def _of_solution(self, table: Floats, solution: int | None) -> Floats:
        labels = self.record.solution
        return table[:, labels == solution] if solution is not None and labels.any() else table

    @cached_property
    def fitted(self) -> Floats:
        """The likeliest solution's mean at the kept rows, in the response's units."""
        return self.fitted_at(self.observations.covariates)

    def fitted_at(self, covariates: Covariates) -> Floats:
        """`fitted` at any rows, with the effects of their levels."""
        if not covariates.levels:
            return self.relation_at(covariates.x) * covariates.sizes
        model, values = self.model, self.joint.values
        assert values.effects is not None
        covariates = covariates.at_known_levels()
        if model.relation.linear and model.link.name in ("identity", "log"):
            means = (each.mean(axis=1, keepdims=True) for each in (values.table, values.effects))
            values = Values(values.layout, next(means), next(means))
        else:
            values = values.take(evenly(min(_DRAWS_FOR_A_MEDIAN, values.size), values.size))
        step = max(1, BLOCK_FLOATS // values.size)
        blocks = (covariates.take(slice(at, at + step)) for at in range(0, len(covariates), step))
        found = [model.link.average(model.relation_at(values, each)) for each in blocks]
        return np.concatenate(found) * covariates.sizes

    def relation_at(self, x: Floats) -> Floats:
        """The likeliest solution's posterior mean at rows of the design, for one trial or unit."""
        relation, draws = self.model.relation, self._of_solution(self.values.relation, 0)
        link = self.model.link
        # As `Link.average` has it, only probabilities are averaged after the link is undone.
        before, after = (np.asarray, link.mean) if link.name == "log" else (link.mean, np.asarray)
        if relation.linear and link.name in ("identity", "log"):
            return link.mean(relation.predict(draws.mean(axis=1, keepdims=True), x))[:, 0]
        affordable = int(np.clip(1e6 / self.model.likelihood.cost, 64, 1000))
        draws = draws[:, evenly(min(affordable, draws.shape[1]), draws.shape[1])]
        step = max(1, BLOCK_FLOATS // len(x))
        blocks = (draws[:, at : at + step] for at in range(0, draws.shape[1], step))
        sums = (before(relation.predict(block, x)).sum(axis=1) for block in blocks)
        total: Floats = sum(sums, np.zeros(len(x)))
        return after(total / int(draws.shape[1]))


def points_frame(
    observations: Observations, p_outlier: Floats, fitted: Floats, threshold: float
) -> pd.DataFrame:
    import pandas as pd

    spread = observations.for_every_input_row
    probabilities = spread(p_outlier)
    columns = {
        "p_outlier": probabilities,
        "verdict": verdicts(probabilities, observations.kept, threshold),
        "fitted": spread(fitted),
        "residual": spread(observations.response.y - fitted),
    }
    return pd.DataFrame(columns, pd.Index(observations.labels, name="label", tupleize_cols=False))


def labels_at(labels: Sequence[Any], rows: Ints) -> list[Any]:
    """As plain Python values."""
    if isinstance(labels, range):
        return [labels[row] for row in rows.tolist()]
    chosen = np.asarray(labels)[rows]
    return list(chosen) if chosen.dtype.kind in "mM" else chosen.tolist()
