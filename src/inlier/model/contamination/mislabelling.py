"""Outliers among yes/no rows: a row whose label is the wrong one (Copas 1988)."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.constants import LEAST_MISLABELLED, MAX_OUTLIER_FRACTION
from inlier.model.contamination.background import fraction_guess
from inlier.model.contamination.base import Widths
from inlier.model.contamination.guarded import FAR_FRACTION, GuardedMixture
from inlier.model.contamination.row_kinds import RowKind
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Values
from inlier.model.parameters import Parameter
from inlier.model.part import Guess, Naming, saved_part
from inlier.model.priors import LogUniform
from inlier.model.readings import Reading
from inlier.model.schema import from_data
from inlier.model.terms import Density, Residual, Term
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, at_least, load


class MislabellingKernel(NamedTuple):
    fractions: Floats  # lane table, with a row for each kind
    kinds: Ints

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
        """A label's probability is all in its factor."""
        fraction, chance = load(self.fractions, self.kinds[row], at), inlier[1]
        return inlier[0], (1.0 - fraction) * chance, fraction * at_least(1.0 - chance, 0.0)


@saved_part("mislabelling", sorter=from_data, most_clear=float)
@dataclass(frozen=True)
class Mislabelling(GuardedMixture):
    """It has the default's guards, and no background."""

    summary = "a share of mislabelled rows (Copas 1988)"
    cost = 0.1

    def suited_to(self, initial: InitialFits) -> Self:
        prior = LogUniform(LEAST_MISLABELLED, MAX_OUTLIER_FRACTION)
        fraction = Parameter("outlier_fraction", prior, domain=(0.0, 1.0), knee=0.01)
        return replace(self, parameters=(fraction, *self.far_parameters(initial.observations)))

    def guesses(self, initial: InitialFits, rough: RoughFit) -> list[Guess]:
        far, missed = self.kinds(initial.observations)[initial.rows] == RowKind.FAR, ~rough.inliers
        of_far = fraction_guess(missed[far].sum() / max(far.sum(), 1), int(far.sum()), 1.0)
        # Where few rows are certain, many wrong labels look much like a gentler slope.
        shares = max(float(missed.mean()), 0.005), 0.15
        return [{"outlier_fraction": (each, each / 2), FAR_FRACTION: of_far} for each in shares]

    def kernel_for(self, observations: Observations) -> Callable[[Values], Any]:
        kinds = self.kinds(observations)
        return lambda values: MislabellingKernel(
            values.lanes(self.fractions_by_kind(values)), kinds
        )

    def simulate(
        self,
        values: Values,
        observations: Observations,
        centre: Floats,
        widths: Widths,
        rng: np.random.Generator,
    ) -> tuple[Mask, Floats]:
        fractions = self.fractions_by_kind(values)[self.kinds(observations)]
        return rng.random(centre.shape) < fractions, rng.logistic(-centre)

    def formula(self, inlier: str) -> str:
        return f"(1 − f) {inlier} + f Bernoulli(1 − mean)"

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        return self.guard_sentences(observations, name)

    def remark(self, spec: Spec, name: Naming) -> str:
        return (
            "An outlier here is a mislabelled row. A single yes/no row can be judged only where "
            "the other outcome is all but certain, so most wrong labels get no flag."
        )
