"""Effects that the rows of a level share, drawn from a population of levels."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.covariates import NEW_LEVEL, Covariates, LevelRows
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.dependence.base import Dependence, RoughLevels, shuffled_scores
from inlier.model.dependence.population import LevelPopulation
from inlier.model.layout import Values
from inlier.model.part import Naming, saved_part
from inlier.model.priors import HalfCauchy, HalfNormal
from inlier.model.schema import from_data, tuple_of
from inlier.simd.jit import method
from inlier.simd.lanes import Lanes, in_lanes, load, splat
from inlier.text import quoted


class PooledKernel(NamedTuple):
    places: Ints  # (row, term): rows of `effects`
    z: Floats  # (row, term)
    effects: Floats  # lane table

    @method
    def effect_at(self, row: Any, at: Any) -> Lanes:
        total = splat(0.0)
        for term in range(self.z.shape[1]):
            total = total + self.z[row, term] * load(self.effects, self.places[row, term], at)
        return total


@saved_part("pooled effects", groups=tuple_of(from_data), unit=float)
@dataclass(frozen=True)
class PooledEffects(Dependence):
    groups: tuple[LevelPopulation, ...]
    unit: float = 1.0  # of the relation's standardised scale

    summary = "effects for the levels of each group, drawn from a Normal population"

    @staticmethod
    def of(spec: Spec, observations: Observations) -> PooledEffects:
        if spec.scatter == "orthogonal":
            raise InputError(
                'Pooled terms need a response, so they cannot go with scatter="orthogonal".'
            )
        if observations.response.window and observations.x_errors:
            raise InputError("Pooled terms can go with truncation or with xerr, but not with both.")
        groups = []
        for grouping, rows in zip(observations.groupings, observations.levels, strict=True):
            group = LevelPopulation.of(grouping, rows.z, centred=True)
            # A prior of the user's is on the terms as they were written.
            if spec.user_priors.keys() & {*group.sd_names, *group.correlations.values()}:
                group = LevelPopulation.of(grouping, rows.z, centred=False)
            groups.append(group)
        return PooledEffects(tuple(groups))

    @property
    def populations(self) -> tuple[LevelPopulation, ...]:
        return self.groups

    @property
    def spreads(self) -> tuple[str, ...]:
        return tuple(name for group in self.groups for name in group.sd_names)

    @property
    def cost(self) -> float:
        return 0.1 * len(self.spreads)

    def with_rough_levels(self, rough: RoughLevels, spec: Spec, unit: float) -> Self:
        prior = (HalfNormal if spec.gelman else HalfCauchy)(spec.prior_scale)
        groups, parameters = [], []
        for group, spreads, noise in zip(self.groups, rough.spreads, rough.errors, strict=True):
            if rough.robust:
                group = group.with_outlying_levels(spreads, rough.row_sd)
            groups.append(group)
            parameters += group.parameters(spreads, noise, unit, prior)
        return replace(self, groups=tuple(groups), unit=unit, parameters=tuple(parameters))

    def with_priors(self, priors: Mapping[str, Any], name: Naming) -> Self:
        for group in self.groups:
            for (i, _), own in group.correlations.items():
                if name(own) in priors and i != group.blocks[i]:
                    raise InputError(
                        f"{quoted(own)} takes no prior. Only correlations with the first term do."
                    )
        return super().with_priors(priors, name)

    def reported(self, values: Values) -> dict[str, Floats]:
        found = (group.reported(values, self.unit) for group in self.groups)
        return {name: draws for each in found for name, draws in each.items()}

    def sparse_design(self, levels: tuple[LevelRows, ...]) -> tuple[Ints, Floats]:
        places, columns, first = [], [], 0
        for group, (codes, z) in zip(self.groups, levels, strict=True):
            k = len(group.terms)
            places.append(first + k * np.maximum(codes, 0)[:, None] + np.arange(k))
            columns.append(np.where(codes[:, None] < 0, 0.0, group.standardised(z)))
            first += k * group.size
        return np.hstack(places), np.hstack(columns)

    def kernel_for(self, covariates: Covariates) -> Callable[[Values], PooledKernel]:
        places, z = self.sparse_design(covariates.levels)
        if not any((codes == NEW_LEVEL).any() for codes, _ in covariates.levels):
            return lambda values: PooledKernel(places, z, in_lanes(_effects_of(values)))
        # One more level in each group stands for all the new ones.
        first, term = sum(len(group.terms) * group.size for group in self.groups), 0
        for group, (codes, own) in zip(self.groups, covariates.levels, strict=True):
            new, terms = codes == NEW_LEVEL, term + np.arange(len(group.terms))
            places[np.ix_(new, terms)] = first + terms
            z[np.ix_(new, terms)] = group.standardised(own[new])
            term += len(terms)
        used, places = np.unique(places, return_inverse=True)

        def kernel(values: Values) -> PooledKernel:
            fresh = self._new_levels(values)[used[used >= first] - first]
            table = np.vstack([_effects_of(values)[used[used < first], : values.size], fresh])
            return PooledKernel(places, z, in_lanes(table))

        return kernel

    def _new_levels(self, values: Values) -> Floats:
        """An ordinary level for each vector."""
        counts = [len(group.terms) for group in self.groups]
        scores = np.split(shuffled_scores(sum(counts), values.size), np.cumsum(counts)[:-1])
        pairs = zip(self.groups, scores, strict=True)
        return np.vstack([np.einsum("ijv,jv->iv", group.root(values), own) for group, own in pairs])

    def effects(self, values: Values, covariates: Covariates) -> Floats | None:
        if not covariates.levels:
            return None
        rows, vectors = np.ix_(range(len(covariates)), range(values.size))
        return np.asarray(self.kernel_for(covariates)(values).effect_at(rows, vectors))

    def units(self, observations: Observations, of_relation: dict[str, str]) -> dict[str, str]:
        return {
            name: of_relation.get(term, "")
            for group in self.groups
            for name, term in zip(group.sd_names, group.terms, strict=True)
        }

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        for group in self.groups:
            terms = ", ".join(group.terms)
            text = f"Each of the {group.size:,} levels of {quoted(group.group)} adds its own "
            text += f"{terms} to the relation, from a Normal population about zero."
            text += group.outlying_sentence(self.unit, name)
            if group.centre.any():
                text += " The priors of this population hold at the mean of each term."
            yield text


def _effects_of(values: Values) -> Floats:
    assert values.effects is not None, "only `Result.joint` has the levels' effects"
    return values.effects
