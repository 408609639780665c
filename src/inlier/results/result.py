"""The numbers of a fit. `inlier.Fit` adds the ways to show and store them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from inlier.arrays import Floats, Ints, Mask, evenly
from inlier.data.observations import Observations
from inlier.errors import InputError
from inlier.models.posterior import Posterior
from inlier.results.inference import Record, log_evidence_of_x
from inlier.results.outliers import INVESTIGATE, OUTLIER, checked_threshold, verdicts
from inlier.results.summary import Solution, as_frame, summarise
from inlier.simd import WIDTH

if TYPE_CHECKING:
    import pandas as pd

BLOCK_FLOATS = 2**21  # work over draws × rows goes in blocks of this size
MAX_FLAGS = 2_000_000_000


class Result:
    def __init__(self, posterior: Posterior, record: Record) -> None:
        self.posterior, self.record = posterior, record
        self.spec, self.observations = posterior.spec, posterior.observations
        self.model: str = posterior.family.name
        self.n: int = len(self.observations)
        self.dropped: int = len(self.observations.table) - self.n
        self.converged: bool = record.converged
        self.draws: dict[str, Floats] = dict(zip(posterior.names, record.draws, strict=True))
        self.p_outlier: Floats = self.observations.for_every_input_row(record.p_outlier)
        self.warnings: list[str] = []

    @cached_property
    def log_evidence(self) -> float:
        """The log marginal likelihood of y, in its own units, given x."""
        return self.record.joint_log_evidence - log_evidence_of_x(self.posterior, self.values)

    def summary(self, *, standardised: bool = False) -> pd.DataFrame:
        """Each parameter's mean, sd, median, central 95% interval and diagnostics.

        With `standardised`, in the centred and scaled units that the priors are stated in.
        """
        table = self.summary_table
        if standardised:
            size, noise = len(self.posterior.mean.names), len(self.posterior.noise)
            relation = self.posterior.mean.standardised(self.flat_draws[:size])
            table = summarise(np.vstack([relation, self.values[:noise]]), self.record.diagnostics)
        return as_frame(self.posterior.names, table.copy())

    @cached_property
    def solutions(self) -> list[Solution]:
        """The distinct relations that the data support, likeliest first."""
        labels, names = self.record.solution, self.posterior.names
        if not labels.any():
            return [Solution(1.0, names, self.summary_table, np.arange(len(labels)))]
        members = (np.flatnonzero(labels == label) for label in range(labels.max() + 1))
        return [Solution.among(names, self.flat_draws, positions) for positions in members]

    def points(self, threshold: float = OUTLIER) -> pd.DataFrame:
        """`p_outlier`, `verdict`, `fitted` and `residual` for each input row, indexed by label."""
        return self._points(self.observations, self.record.p_outlier, self.fitted, threshold)

    def outliers(self, threshold: float = OUTLIER) -> list[Any]:
        """The labels of the rows whose `p_outlier` is at least `threshold`."""
        return labels_at(self.observations.labels, self.flagged_rows(threshold))

    def flagged_rows(self, threshold: float = OUTLIER) -> Ints:
        """The positions of `outliers` among the input rows, from 0."""
        return np.flatnonzero(self.p_outlier >= checked_threshold(threshold))

    def doubtful_rows(self, threshold: float = OUTLIER) -> Ints:
        """The positions of the rows to investigate."""
        return np.flatnonzero((self.p_outlier >= INVESTIGATE) & (self.p_outlier < threshold))

    def expected_false_flags(self, threshold: float = OUTLIER) -> float:
        """How many of `outliers` the model expects to be inliers after all."""
        return float((1 - self.p_outlier[self.flagged_rows(threshold)]).sum())

    def flags(self) -> Mask:
        """Posterior draws of the outlier flags, (chain, draw, input row); False if dropped."""
        if not self.posterior.family.has_outliers:
            raise InputError(
                f"The {self.model} model has no outlier flags; 'mixture' and 'hogg' do."
            )
        shape = self.record.draws.shape[1:]
        if shape[0] * shape[1] * len(self.p_outlier) > MAX_FLAGS:
            raise InputError(f"There would be over {MAX_FLAGS:,} flags. Fit with fewer draws.")
        rng = np.random.default_rng([self.spec.seed, 1])
        flags = np.zeros((len(self.p_outlier), shape[0] * shape[1]), dtype=bool)
        for rows, _, responsibility in self.pointwise():
            chances = rng.random(responsibility.shape, np.float32)
            flags[self.observations.kept[rows]] = chances < responsibility
        return flags.T.reshape(*shape, -1)

    def pointwise(self, rows: Ints | None = None) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Blocks of (kept rows, log density, responsibility); arrays are (row, chain × draw)."""
        rows = np.arange(self.n) if rows is None else rows
        count, likelihood = self.values.shape[1], self.posterior.likelihood
        # A curve is evaluated on every row at once, so its blocks are cut along the draws too.
        lanes = max(WIDTH, BLOCK_FLOATS // self.n) if self.spec.start else count
        step = max(1, (8 if self.spec.start else 1) * BLOCK_FLOATS // count)
        for first in range(0, len(rows), step):
            block = rows[first : first + step]
            with np.errstate(all="ignore"):
                parts = [
                    likelihood.pointwise(
                        self.posterior.split(self.values[:, at : at + lanes]), block
                    )
                    for at in range(0, count, lanes)
                ]
            log_density, responsibility = (
                np.hstack(each) if len(each) > 1 else each[0] for each in zip(*parts, strict=True)
            )
            yield block, log_density, responsibility

    @cached_property
    def summary_table(self) -> Floats:
        return summarise(self.record.draws, self.record.diagnostics)

    @property
    def flat_draws(self) -> Floats:
        """(parameter, chain × draw)"""
        return self.record.draws.reshape(len(self.record.draws), -1)

    @cached_property
    def values(self) -> Floats:
        """The draws as the likelihood takes them."""
        return self.posterior.values_of(self.flat_draws, self.record.latent)

    def relation_draws(self, most: int | None = None, solution: int | None = None) -> Floats:
        """(coefficient, draw): at most `most`, evenly spread, of all draws or of one solution's."""
        draws = self.flat_draws[: len(self.posterior.mean.names)]
        if solution is not None and self.record.solution.any():
            draws = draws[:, self.record.solution == solution]
        count = draws.shape[1]
        return draws if most is None or most >= count else draws[:, evenly(most, count)]

    def noise_draws(self, name: str) -> Floats | None:
        """All draws of one of our parameters, under whatever name it has here; None if absent."""
        draws = self.draws.get(self.posterior.public_name(name))
        return None if draws is None else draws.ravel()

    @cached_property
    def scatters(self) -> Floats:
        """(parameter, chain × draw), standardised, for `Posterior.scatter_weights` to weigh."""
        names = self.posterior.uneven.names if self.posterior.uneven else ["scatter"]
        if not self.spec.scatter:
            return np.zeros((1, self.flat_draws.shape[1]))
        draws: Floats = np.array([self.noise_draws(name) for name in names])
        return draws / self.posterior.y_unit.scale

    @cached_property
    def fitted(self) -> Floats:
        """The likeliest solution's relation at the kept rows."""
        return self.relation_at(self.observations.x)

    def relation_at(self, x: Floats) -> Floats:
        """The posterior mean of the likeliest solution's relation at rows of the design."""
        predict = self.posterior.mean.predict
        if not self.spec.start:
            return predict(self.relation_draws(solution=0).mean(axis=1, keepdims=True), x)[:, 0]
        draws = self.relation_draws(int(np.clip(1e6 / self.posterior.cost, 64, 1000)), solution=0)
        step = max(1, BLOCK_FLOATS // len(x))
        blocks = (predict(draws[:, at : at + step], x) for at in range(0, draws.shape[1], step))
        total: Floats = sum((block.sum(axis=1) for block in blocks), np.zeros(len(x)))
        return total / int(draws.shape[1])

    @staticmethod
    def _points(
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
        return pd.DataFrame(
            columns, pd.Index(observations.labels, name="label", tupleize_cols=False)
        )


def labels_at(labels: Sequence[Any], rows: Ints) -> list[Any]:
    """As plain Python values."""
    if isinstance(labels, range):
        return [labels[row] for row in rows.tolist()]
    chosen = np.asarray(labels)[rows]
    return list(chosen) if chosen.dtype.kind in "mM" else chosen.tolist()
