"""The default: Hogg's mixture, guarded against typos, clusters and weak slopes.

docs/explanation/models.md gives the fault that each departure from `hogg` mends.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.model import constants
from inlier.model.constants import CAUCHY_WIDTH
from inlier.model.contamination.background import (
    BACKGROUND,
    background_guesses,
    background_parameters,
    fraction_guess,
)
from inlier.model.contamination.base import Contamination, Widths
from inlier.model.contamination.row_kinds import (
    ALL_ORDINARY,
    RowKind,
    RowSorter,
    pivotal_rows,
)
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Values
from inlier.model.leverage import LeverageEllipsoid
from inlier.model.parameters import Parameter
from inlier.model.part import Guess, Naming, saved_part
from inlier.model.priors import Beta, Lomax, Normal
from inlier.model.readings import Reading
from inlier.model.relations import Relation
from inlier.model.robust import median, spread_about
from inlier.model.scaling import Scaling, distinct_values
from inlier.model.schema import from_data
from inlier.model.terms import Density, Residual, Term
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, lane_table, load
from inlier.simd.special import exp

_MEAN, _VARIANCE, _TREND = 0, 1, 2
_FRACTIONS, _SHARES = 3, 3 + len(RowKind)  # each has a row for every kind
FAR_FRACTION, TREND = "far_outlier_fraction", "outlier_trend"
_TRUSTED, _PASSED = RowKind.TRUSTED.value, RowKind.PASSED.value


class GuardedKernel(NamedTuple):
    table: Floats
    kinds: Ints
    follows: bool  # whether the background has a trend

    @method
    def mix(
        self,
        reading: Reading,
        inlier: Density,
        centre: Lanes,
        residual: Residual,
        scatter: Lanes,
        row: int,
        at: int,
    ) -> Term:
        z, inverse_sd = residual
        fraction = load(self.table, _FRACTIONS + self.kinds[row], at)
        good = exp(inlier[0]) * (inlier[1] - fraction * inlier[1])
        if self.kinds[row] == _TRUSTED:
            return 0.0 * z, good, 0.0 * z
        # No scatter here: a tight cluster of outliers would drag it down.
        offset = reading.y - load(self.table, _MEAN, at)
        if self.follows:
            offset = offset - load(self.table, _TREND, at) * centre
        background = reading.student4(offset, reading.variance + load(self.table, _VARIANCE, at))
        if self.kinds[row] == _PASSED:
            background = 0.0 * background
        near = reading.cauchy(z * (1 / CAUCHY_WIDTH), inverse_sd * (1 / CAUCHY_WIDTH))
        outlier = near + load(self.table, _SHARES + self.kinds[row], at) * (background - near)
        return 0.0 * z, good, fraction * outlier


@saved_part("guarded mixture", sorter=from_data, most_clear=float, far_share=float)
@dataclass(frozen=True)
class GuardedMixture(Contamination):
    sorter: RowSorter = ALL_ORDINARY
    most_clear: float = np.inf  # the majority rule
    far_share: float = constants.FAR_BACKGROUND_SHARE  # of the background, among far outliers
    # The observations that it was chosen on and their kinds, which save sorting them again.
    sorted_rows: tuple[Observations, Ints] | None = field(default=None, repr=False)

    summary = "a mixture of inliers and heavy-tailed outliers, after Hogg, Bovy & Lang (2010)"
    cost = 0.8
    uses_leverage = True
    fractions = ("outlier_fraction", FAR_FRACTION)

    @property
    def max_clear_outliers(self) -> float:
        return self.most_clear

    def on_rows(
        self,
        observations: Observations,
        relation: Relation,
        ellipsoid: LeverageEllipsoid,
        trusted: Floats,
    ) -> Self:
        sorter = ALL_ORDINARY
        if relation.linear:
            pivotal = pivotal_rows(relation.basis(observations.x))
            sorter = RowSorter.learn(observations, ellipsoid, pivotal)
        sorter = replace(sorter, trusted=trusted)
        kinds = sorter.kinds(observations)
        ordinary = int(np.count_nonzero(kinds != RowKind.FAR))
        # Far rows may all be wrong, or may all help to set the coefficients.
        spare = max((ordinary + len(kinds)) / 2 - relation.free_count, 0)
        most = min(ordinary / 2, constants.CLEAR_SHARE_OF_SPARE_ROWS * spare)
        return replace(self, sorter=sorter, most_clear=most, sorted_rows=(observations, kinds))

    def kinds(self, observations: Observations) -> Ints:
        if self.sorted_rows and self.sorted_rows[0] is observations:
            return self.sorted_rows[1]
        return self.sorter.kinds(observations)

    def sparse_rows(self, observations: Observations) -> Mask:
        return np.asarray(self.kinds(observations) == RowKind.SPARSE)

    def pivotal_rows(self, observations: Observations) -> Mask:
        return np.asarray(self.kinds(observations) == RowKind.PIVOTAL)

    def far_rows(self, observations: Observations) -> Mask:
        return np.asarray(self.kinds(observations) == RowKind.FAR)

    def far_cluster(self, observations: Observations) -> Mask:
        far = self.far_rows(observations)
        return far & self.sorter.ellipsoid.stands_apart(observations.x) if far.any() else far

    def counted(self, observations: Observations) -> Floats:
        return np.asarray(self.kinds(observations) != RowKind.FAR, dtype=float)

    def suited_to(self, initial: InitialFits) -> Self:
        sides, stretches, part = initial.passed_sides(), initial.stretches, self
        if len(sides) or len(stretches):
            sorter = replace(self.sorter, stretches=stretches, passed_sides=sides)
            part = replace(self, sorter=sorter, sorted_rows=None)
        if len(sides) and initial.best.inliers.mean() > 0.5:
            # Those limits agree with a relation through the outliers too, so they have no vote.
            measured = np.count_nonzero(initial.observations.response.side == 0)
            part = replace(part, most_clear=min(self.most_clear, measured / 2))
        shape, observations = constants.BACKGROUND_SHARE_SHAPE, initial.observations
        cluster, far_centre = initial.y[self.far_cluster(observations)], 0.0
        floor = initial.least_background
        if len(cluster):
            far_centre = float(median(cluster))
        if (crowding := self.far_crowd(observations).sum() / constants.FAR_CROWD) > 0:
            # The background must suit it as well as the relation can, or its number would decide.
            floor = min(floor, constants.BACKGROUND_RATIO * spread_about(cluster, far_centre))
            part = replace(part, far_share=1 - (1 - constants.FAR_BACKGROUND_SHARE) / crowding)
        floor = max(floor, _least_width(initial.y[initial.rows]))
        parameters = (
            *background_parameters(initial, constants.OUTLIER_FRACTION_SHAPE, floor, far_centre),
            Parameter("background_share", Beta(shape, shape)),
            *self.far_parameters(observations),
        )
        return replace(part, parameters=parameters)

    def following(self, initial: InitialFits) -> Self:
        offset, trend = constants.FOLLOWING_SDS
        centred = Parameter(
            "outlier_mean",
            Normal(offset * float(np.hypot(initial.best.scatter, initial.typical_error))),
            initial.scaling,
            in_y_units=initial.in_y_units,
        )
        others = (centred if each.name == centred.name else each for each in self.parameters)
        return replace(self, parameters=(*others, Parameter(TREND, Normal(trend), Scaling(1.0))))

    @property
    def follows(self) -> bool:
        return any(each.name == TREND for each in self.parameters)

    def neutral(self, name: str, simpler: Values) -> Floats:
        return np.full(simpler.size, -1.0)  # no trend, since it is measured from one

    def far_parameters(self, observations: Observations) -> tuple[Parameter, ...]:
        if not self.far_rows(observations).any():
            return ()
        apart = self.far_cluster(observations).any()
        usual = constants.APART_FRACTION if apart else constants.TAIL_FRACTION
        return (Parameter(FAR_FRACTION, Lomax(usual), knee=usual),)

    def guesses(self, initial: InitialFits, rough: RoughFit) -> list[Guess]:
        guesses = self._guesses(initial, rough)
        if (held := rough.inliers & self.far_crowd(initial.observations)[initial.rows]).any():
            guesses += self._guesses(initial, replace(rough, inliers=rough.inliers & ~held))
        return guesses

    def _guesses(self, initial: InitialFits, rough: RoughFit) -> list[Guess]:
        is_far = self.far_rows(initial.observations)
        far_rows, far, missed = int(is_far.sum()), is_far[initial.rows], ~rough.inliers
        rows = len(is_far) - far_rows
        share, far_share = (
            int(missed[each].sum()) / max(int(each.sum()), 1) for each in (~far, far)
        )
        own = {
            FAR_FRACTION: fraction_guess(far_share, far_rows, 1.0),
            "background_share": (0.5, 0.15),
            TREND: (0.0, constants.FOLLOWING_SDS[1] / 2),
        }
        outliers = initial.outliers(rough)
        if self.follows:
            outliers = outliers - initial.fitted[initial.rows[missed]]
        count, fraction = share * rows + far_share * far_rows, fraction_guess(share, rows)
        guesses = background_guesses(self.parameters, outliers, count, fraction)
        return [each | own for each in guesses]

    def kernel_for(self, observations: Observations) -> Callable[[Values], Any]:
        kinds, follows = self.kinds(observations), self.follows
        return lambda values: GuardedKernel(self._table(values), kinds, follows)

    def fractions_by_kind(self, values: Values) -> Floats:
        """(kind, vector). Pivotal rows keep a fraction of zero."""
        fractions = np.zeros((len(RowKind), values.size))
        fractions[:] = values.of("outlier_fraction")
        fractions[RowKind.PIVOTAL] = 0.0
        if FAR_FRACTION in values.layout.rows:
            fractions[RowKind.FAR] = values.of(FAR_FRACTION)
        return fractions

    def _table(self, values: Values) -> Floats:
        table = lane_table(_SHARES + len(RowKind), values.size, narrow=values.narrow)
        filled = table[:, : values.size]
        filled[_MEAN], filled[_VARIANCE] = values.of("outlier_mean"), values.of("outlier_sd") ** 2
        if TREND in values.layout.rows:
            filled[_TREND] = 1 + values.of(TREND)
        filled[_FRACTIONS:_SHARES] = self.fractions_by_kind(values)
        # Sparse rows keep a share of zero.
        filled[_SHARES + RowKind.ORDINARY] = values.of("background_share")
        filled[_SHARES + RowKind.PASSED] = values.of("background_share")
        filled[_SHARES + RowKind.FAR] = self.far_share
        return table

    def simulate(
        self,
        values: Values,
        observations: Observations,
        centre: Floats,
        widths: Widths,
        rng: np.random.Generator,
    ) -> tuple[Mask, Floats]:
        table, kinds = self._table(values)[:, : values.size], self.kinds(observations)
        shape, sd = centre.shape, np.sqrt(widths.error_bar + widths.scatter)
        near = centre + CAUCHY_WIDTH * sd * rng.standard_cauchy(shape)
        far = table[_MEAN] + np.sqrt(widths.error_bar + table[_VARIANCE]) * rng.standard_t(4, shape)
        if self.follows:
            far += table[_TREND] * centre
        outliers = np.where(rng.random(shape) < table[_SHARES + kinds], far, near)
        flags = rng.random(shape) < table[_FRACTIONS + kinds]
        return flags & (kinds != _TRUSTED)[:, None], outliers

    def formula(self, inlier: str) -> str:
        centre = "outlier_mean" + f" + {TREND} (relation − centre of y)" * self.follows
        return (
            f"(1 − f) {inlier} + f (1 − w) Cauchy(relation, {CAUCHY_WIDTH:g}√v)"
            f" + f w StudentT(4, {centre}, √(yerr² + outlier_sd²))"
        )

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        yield "w = background_share"
        yield from self.guard_sentences(observations, name)

    def guard_sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        yield f"At most {int(self.most_clear):,} ordinary rows may be clear outliers."
        if far := np.count_nonzero(self.far_rows(observations)):
            yield f"The rows far out in x ({far:,}) have their own f, {name(FAR_FRACTION)}."
        ranges = (" to ".join(f"{y:g}" for y in np.unique(ends)) for ends in self.sorter.trusted)
        if trusted := ", ".join(ranges):
            yield f"A row whose response is {trusted} is never an outlier."
        if len(self.sorter.passed_sides):
            yield "Limits that measured outliers lie beyond do not come from the background."
        for column, start, end, low, high in self.sorter.stretches:
            yield (
                f"The form fails where {observations.design.names[int(column)]} is {start:.5g} to "
                f"{end:.5g}, so rows there with a response of {low:.5g} to {high:.5g} are not "
                "outliers."
            )

    def unquoted(self, medians: Mapping[str, float]) -> set[str]:
        return {
            *BACKGROUND,
            "background_share",
            TREND,
            *[FAR_FRACTION] * (medians.get(FAR_FRACTION, 0.0) < 0.2),
        }


def _least_width(y: Floats) -> float:
    """Half the usual gap between values of y. A narrower background would feed on ties."""
    gaps = np.diff(distinct_values(y)[0])
    return float(median(gaps)) / 2 if len(gaps) else 1e-3
