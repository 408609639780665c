"""The population that the levels of one group are drawn from."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.grouping import PooledGroup
from inlier.model import constants
from inlier.model.layout import Values
from inlier.model.parameters import Parameter
from inlier.model.part import Naming
from inlier.model.priors import Beta, Correlation, HalfCauchy, HalfNormal
from inlier.model.scaling import Scaling, root_mean_square
from inlier.model.schema import floats, saved_as, tuple_of
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, load, splat
from inlier.simd.special import log


class LevelPrior(NamedTuple):
    """A Normal for ordinary levels, and a Cauchy for outlying ones."""

    axes: tuple[int, ...]  # 0..k−1, as a tuple so that loops over it unroll
    # Lane table: the Normal's precision matrix, its log peak, the log share of ordinary levels,
    # and the log of the Cauchy's peak times its share.
    table: Floats
    outlying_precision: Floats

    @method
    def log_terms(
        self, effects: Floats, first: Any, place: Any, at: Any, may_stray: float
    ) -> tuple[Lanes, Lanes]:
        """Of a level as an ordinary one and as an outlying one, if it `may_stray`.

        Its effects begin at row `first` and column `place`.
        """
        k, distance, far = len(self.axes), splat(0.0), splat(1.0)
        for i in range(k):
            effect = load(effects, first + i, place)
            far = far + effect * effect * self.outlying_precision[i]
            for j in range(k):
                other = load(effects, first + j, place)
                distance = distance + effect * other * load(self.table, i * k + j, at)
        peak = load(self.table, k * k, at) + may_stray * load(self.table, k * k + 1, at)
        return peak - 0.5 * distance, load(self.table, k * k + 2, at) - 0.5 * (k + 1) * log(far)


@saved_as(
    "level population",
    group=str,
    terms=tuple_of(str),
    blocks=tuple_of(int),
    size=int,
    centre=floats,
    scale=floats,
    outlying_width=floats,
)
@dataclass(frozen=True)
class LevelPopulation:
    """Effects multiply standardised terms, so that their priors do not depend on units or origins.

    Correlated effects have a standard deviation each, and partial correlations.
    """

    group: str
    terms: tuple[str, ...]
    blocks: tuple[int, ...]  # terms that share one are correlated
    size: int  # how many levels it has
    centre: Floats  # of each term
    scale: Floats
    outlying_width: Floats  # for each term; empty where no level can be outlying

    @staticmethod
    def of(grouping: PooledGroup, z: Floats, *, centred: bool) -> LevelPopulation:
        terms, blocks = grouping.terms, grouping.blocks
        constant = np.array([name == "Intercept" for name in terms]) & (z == 1).all(axis=0)
        # Beside a correlated intercept, a term's origin does not change the model.
        free = np.isin(blocks, np.compress(constant, blocks)) & ~constant & centred
        centre = np.where(free, z.mean(axis=0), 0.0)
        scale = np.array([2 * root_mean_square(each) or 1.0 for each in (z - centre).T])
        scale[constant] = 1.0
        size = len(grouping.cells)
        return LevelPopulation(grouping.name, terms, blocks, size, centre, scale, np.empty(0))

    def with_outlying_levels(self, spreads: Floats, scatter: float) -> LevelPopulation:
        """Their width is fixed, so that they say nothing of the ordinary levels' spread."""
        return replace(self, outlying_width=constants.CAUCHY_WIDTH * np.hypot(spreads, scatter))

    @property
    def has_outliers(self) -> bool:
        return bool(len(self.outlying_width))

    @cached_property
    def sd_names(self) -> tuple[str, ...]:
        return tuple(f"sd({term} | {self.group})" for term in self.terms)

    @cached_property
    def correlations(self) -> dict[tuple[int, int], str]:
        terms, pairs = self.terms, combinations(range(len(self.terms)), 2)
        return {
            (i, j): f"cor({terms[i]}, {terms[j]} | {self.group})"
            for i, j in pairs
            if self.blocks[i] == self.blocks[j]
        }

    @property
    def fraction_name(self) -> str:
        return f"outlier_fraction({self.group})"

    def parameters(
        self, spreads: Floats, noise: float, unit: float, prior: HalfCauchy | HalfNormal
    ) -> list[Parameter]:
        """`noise` is the error of a level's own estimate, and `unit` that of the effects."""
        hidden = noise * self.size**-0.25 / 2
        errors = np.minimum((1 + (noise / spreads) ** 2) / math.sqrt(2 * self.size), 0.7) * spreads
        found = [
            Parameter(name, prior, Scaling(0.0, unit / scale), knee=hidden, start=(spread, error))
            for name, scale, spread, error in zip(
                self.sd_names, self.scale.tolist(), spreads, errors, strict=True
            )
        ]
        for (i, _), name in self.correlations.items():
            later = self.blocks[i + 1 :].count(self.blocks[i])
            law = Correlation(constants.LKJ_SHAPE + (later - 1) / 2)
            found.append(Parameter(name, law, start=(0.0, min(2 / math.sqrt(self.size), 0.4))))
        if self.has_outliers:
            most = constants.MAX_OUTLIER_FRACTION
            share = min(2 / self.size, most / 5)
            found.append(
                Parameter(
                    self.fraction_name,
                    Beta(1.0, constants.OUTLYING_LEVEL_SHAPE, most),
                    domain=(0.0, 1.0),
                    knee=min(most, 2 / self.size),
                    start=(share, share / 2),
                )
            )
        return found

    def outlying_sentence(self, unit: float, name: Naming) -> str:
        """To follow one on the ordinary levels."""
        if not self.has_outliers:
            return ""
        widths = ", ".join(f"{each:.3g}" for each in unit * self.outlying_width / self.scale)
        return (
            f" A share {name(self.fraction_name)} of the levels is outlying, and comes from a "
            f"Cauchy of width {widths}."
        )

    def standardised(self, z: Floats) -> Floats:
        return (z - self.centre) / self.scale

    @cached_property
    def to_terms(self) -> Floats:
        """From effects to the coefficients of the terms as they were written."""
        matrix = np.diag(1 / self.scale)
        for j in np.flatnonzero(self.centre):
            matrix[self.blocks[j], j] = -self.centre[j] / self.scale[j]
        return matrix

    def root(self, values: Values) -> Floats:
        """(term, term, vector): the lower Cholesky factor of the ordinary levels' covariance."""
        k = len(self.terms)
        root, left = np.zeros((k, k, values.size)), [values.of(name) for name in self.sd_names]
        for (i, j), name in self.correlations.items():
            partial = values.of(name)
            root[j, i], left[j] = partial * left[j], np.sqrt(1 - partial**2) * left[j]
        for j in range(k):
            root[j, j] = left[j]
        return root

    def reported(self, values: Values, unit: float) -> dict[str, Floats]:
        if not self.correlations:
            return {}
        root = np.einsum("ij,jkv->ikv", self.to_terms, self.root(values))
        sds = np.linalg.norm(root, axis=1)
        found = dict(zip(self.sd_names, unit * sds, strict=True))
        for (i, j), name in self.correlations.items():
            found[name] = (root[i] / sds[i] * (root[j] / sds[j])).sum(axis=0)
        return found

    def prior_table(self, values: Values) -> Floats:
        """The rows of a `LevelPrior`'s table."""
        k, count, root = len(self.terms), values.size, self.root(values)
        inverse = np.zeros_like(root)
        for i in range(k):
            inverse[i, i] = 1 / root[i, i]
            for j in range(i):
                inverse[i, j] = -(root[i, j:i] * inverse[j:i, j]).sum(axis=0) * inverse[i, i]
        table = np.empty((self.prior_rows, count))
        table[: k * k] = np.einsum("aiv,ajv->ijv", inverse, inverse).reshape(k * k, count)
        table[-3] = (
            np.log(np.einsum("iiv->iv", inverse)).sum(axis=0) - k * math.log(2 * math.pi) / 2
        )
        table[-2], table[-1] = 0.0, -np.inf
        if self.has_outliers:
            fraction = values.of(self.fraction_name)
            table[-2], table[-1] = np.log1p(-fraction), np.log(fraction) + self.cauchy_log_peak
        return table

    @property
    def prior_rows(self) -> int:
        return len(self.terms) ** 2 + 3

    def prior(self, table: Floats) -> LevelPrior:
        return LevelPrior(tuple(range(len(self.terms))), table, self._outlying_precision)

    @cached_property
    def _outlying_precision(self) -> Floats:
        return self.outlying_width**-2.0 if self.has_outliers else np.ones(len(self.terms))

    @cached_property
    def cauchy_log_peak(self) -> float:
        power = (len(self.terms) + 1) / 2
        return (
            math.lgamma(power)
            - power * math.log(math.pi)
            - float(np.log(self.outlying_width).sum())
        )

    def may_stray(self, codes: Ints, *, two_valued: bool) -> Mask:
        """Which levels can be outlying. Where a level has one row, the row takes the blame."""
        least = constants.LEAST_OUTLYING_ROWS[two_valued]
        return np.asarray((np.bincount(codes, minlength=self.size) >= least) & self.has_outliers)

    def log_terms(self, values: Values, effects: Floats) -> tuple[Floats, Floats]:
        """The prior's two terms (level, vector), for effects (level × term, vector)."""
        firsts, vectors = np.arange(0, len(effects), len(self.terms)), np.arange(values.size)
        prior = self.prior(self.prior_table(values))
        return prior.log_terms(effects, firsts[:, None], vectors, vectors, 1.0)
