"""Scatter whose logarithm follows the terms of a formula.

The levels of its first category each have a scatter in y's units, which can go to zero as an
instrument's jitter can. Every other column has a coefficient of the logarithm.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.covariates import Covariates
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.constants import LEAST_SCATTER_RATIO, SCATTER_TERM_SCALE
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Values
from inlier.model.parameters import Parameter
from inlier.model.part import Guess, Naming, saved_part
from inlier.model.priors import Student4
from inlier.model.relations import Relation
from inlier.model.relations.linear import LinearKernel
from inlier.model.robust import median
from inlier.model.scaling import Scaling
from inlier.model.scatter.base import Scatter, hidden_scatter, scatter_parameter
from inlier.model.schema import floats, ints, tuple_of
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, as_lanes
from inlier.simd.special import exp
from inlier.text import printable

_SCORING_STEPS = 25


class FormulaKernel(NamedTuple):
    level: LinearKernel
    log_factor: LinearKernel

    @method
    def variance_at(self, centre: Lanes, row: int, at: int) -> tuple[Lanes, Lanes]:
        scatter = self.level.centre(row, at) * exp(self.log_factor.centre(row, at))
        return scatter * scatter, 1.0


@saved_part(
    "formula scatter",
    category=str,
    level_names=tuple_of(str),
    levels=ints,
    term_names=tuple_of(str),
    terms=ints,
    centre=floats,
    scale=floats,
)
@dataclass(frozen=True)
class FormulaScatter(Scatter):
    category: str  # empty if there is none, and so one level
    level_names: tuple[str, ...]  # of the parameters
    levels: Ints  # the columns of the scatter's design that mark all but the first level
    term_names: tuple[str, ...]
    terms: Ints  # its other columns
    centre: Floats  # of those
    scale: Floats
    # A first estimate of the levels' log scatters and the coefficients, and its errors.
    estimate: tuple[Floats, Floats] | None = None

    def __post_init__(self) -> None:
        sizes = len(self.level_names) - 1, len(self.term_names), len(self.term_names)
        if sizes != (len(self.levels), len(self.terms), len(self.centre)):
            raise ValueError("its scatter's parameters do not match their columns")

    @staticmethod
    def of(observations: Observations) -> FormulaScatter:
        design, x = observations.scatter_design, observations.scatter_x
        plain = {
            position: column.levels[0][0]
            for position, column in enumerate(design.columns)
            if len(column.levels) == 1 and not column.numeric
        }
        category = next(iter(plain.values()), "")
        levels = [position for position, name in plain.items() if name == category]
        terms = [position for position in range(1, x.shape[1]) if position not in levels]
        names = tuple(f"scatter[{level}]" for level in design.categories.get(category, ()))
        numeric = np.array([not design.columns[position].levels for position in terms], dtype=bool)
        centre, spread = median(x[:, terms]) * numeric, x[:, terms].std(axis=0)
        for position in np.array(terms, dtype=int)[np.ptp(x[:, terms], axis=0) == 0]:
            name = design.names[position]
            raise InputError(printable(f"'{name}' is constant, so the scatter cannot follow it."))
        return FormulaScatter(
            category,
            names or ("scatter",),
            np.array(levels, dtype=np.int64),
            tuple(f"log_scatter:{design.names[position]}" for position in terms),
            np.array(terms, dtype=np.int64),
            centre,
            np.where(numeric, 2 * spread, 1.0),
        )

    def _columns(self, scatter_x: Floats) -> tuple[Floats, Floats]:
        """Each row's indicators of the levels, and its standardised terms."""
        marks = scatter_x[:, self.levels]
        indicators = np.column_stack([scatter_x[:, 0] - marks.sum(axis=1), marks])
        terms = (scatter_x[:, self.terms] - self.centre) / self.scale
        return np.ascontiguousarray(indicators), np.ascontiguousarray(terms)

    def profile(self, observations: Observations, relation: Relation) -> Floats | None:
        if self.estimate is None:
            return None
        logarithms = np.hstack(self._columns(observations.scatter_x)) @ self.estimate[0]
        return np.exp(logarithms - median(logarithms))

    def refined(self, initial: InitialFits) -> Self:
        """Fisher scoring on the rough fit's residuals, taken as Student-t of four degrees."""
        observations, rough = initial.observations, initial.best.scatter
        rows = (observations.response.side == 0) & np.isfinite(initial.fitted)
        design = np.hstack(self._columns(observations.scatter_x))[rows]
        squares, errors = (initial.y - initial.fitted)[rows] ** 2, initial.sd[rows] ** 2
        origin = np.r_[[math.log(rough)] * len(self.level_names), np.zeros(len(self.terms))]
        # A weak pull to even scatter holds a level of one row, or one that error bars explain.
        estimate, pull = origin.copy(), 0.1 * np.eye(len(origin))
        for _ in range(_SCORING_STEPS):
            scatter = np.exp(2 * (design @ estimate).clip(-40, 40))
            total = scatter + errors
            score = scatter / total * (5 * squares / (4 * total + squares) - 1)
            information = 8 / 7 * (design.T * (scatter / total) ** 2) @ design + pull
            step = np.linalg.solve(information, design.T @ score - pull @ (estimate - origin))
            estimate += step / max(np.abs(step).max(), 1.0)
            if np.abs(step).max() < 0.02:
                break
        return replace(self, estimate=(estimate, np.sqrt(np.linalg.inv(information).diagonal())))

    def suited_to(self, initial: InitialFits) -> Self:
        prior = Student4(SCATTER_TERM_SCALE * initial.spec.prior_scale)
        floor = initial.scatter_floor
        if floor and len(self.levels):  # a level of tied rows would take its scatter to zero
            assert self.estimate is not None
            least = LEAST_SCATTER_RATIO * math.exp(self.estimate[0][: len(self.level_names)].min())
            initial = replace(initial, scatter_floor=max(floor, least))
        parameters = [scatter_parameter(name, initial) for name in self.level_names]
        for name, scale in zip(self.term_names, self.scale.tolist(), strict=True):
            parameters.append(Parameter(name, prior, Scaling(0.0, 1 / scale)))
        return replace(self, parameters=tuple(parameters))

    def guesses(self, initial: InitialFits, rough: RoughFit) -> list[Guess]:
        assert self.estimate is not None
        (values, errors), count = self.estimate, len(self.level_names)
        scatters = np.exp(values[:count]) * rough.scatter / initial.best.scatter
        scatters = np.maximum(
            scatters, max(hidden_scatter(initial) / 2, 1.2 * initial.scatter_floor)
        )
        values, errors = np.r_[scatters, values[count:]], errors.clip(max=0.7)
        errors[:count] *= scatters
        names = self.level_names + self.term_names
        return [dict(zip(names, zip(values, errors, strict=True), strict=True))]

    def kernel_for(
        self, covariates: Covariates, relation: Relation
    ) -> Callable[[Values], FormulaKernel]:
        indicators, terms = self._columns(covariates.scatter_x)

        def kernel(values: Values) -> FormulaKernel:
            table = as_lanes(*map(values.of, self.level_names + self.term_names))
            coefficients = table[len(self.level_names) :]
            return FormulaKernel(LinearKernel(indicators, table), LinearKernel(terms, coefficients))

        return kernel

    def follows(self, category: str) -> bool:
        return category == self.category

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        yield self._sentence(name)

    def remark(self, spec: Spec, name: Naming) -> str:
        return self._sentence(name)

    def _sentence(self, name: Naming) -> str:
        sentences = [f"Each level of {self.category} has its own scatter."] * bool(self.category)
        if self.term_names:
            terms = (each.partition(":")[2] for each in self.term_names)
            places = (f"{term} = {at:.5g}" for term, at in zip(terms, self.centre, strict=True))
            sentences.append(
                f"The scatter is given at {', '.join(places)}, and its logarithm is linear in "
                "the terms, with the coefficients log_scatter."
            )
        return " ".join(sentences) or "All rows have one scatter."
