"""The posterior density of a specification and its observations: the sampler's target."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.data.names import unknown
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.models.curves import CurveMean
from inlier.models.families import FAMILIES, Family
from inlier.models.leverage import find_cloud, predictor_columns
from inlier.models.likelihood import Likelihood, Values
from inlier.models.linear import LinearMean
from inlier.models.mean import Mean
from inlier.models.noise import noise_parameters
from inlier.models.parameters import ParameterSet
from inlier.models.population import Population
from inlier.models.robust import median
from inlier.models.row_kinds import Kind, row_kinds
from inlier.models.scaling import response_unit
from inlier.models.scatter import UnevenScatter
from inlier.models.survey import survey
from inlier.models.suspicion import Suspicion
from inlier.parallel import available_cores
from inlier.text import counted, unused_name


def family_named(name: str) -> Family:
    if name not in FAMILIES:
        raise InputError(unknown("model", name, FAMILIES))
    return FAMILIES[name]


class Posterior:
    """Coordinates and values run: scatter and the family's parameters, population, relation."""

    def __init__(
        self, spec: Spec, observations: Observations, uneven: UnevenScatter | None = None
    ) -> None:
        self.spec, self.observations, self.uneven = spec, observations, uneven
        self.family = family = family_named(spec.model)
        _require_enough_rows(spec, observations)
        self.rows = len(observations)
        robust = family.robust and not spec.gelman
        centred = observations.design.intercept or bool(spec.start)
        self.y_unit = response_unit(observations.response, centred=centred, robust=robust)

        wants_cloud = (robust or family.guarded) and not spec.start
        positions = [uses[0] for uses in predictor_columns(observations.design) if wants_cloud]
        self.cloud = find_cloud(observations.x, np.array(positions, dtype=np.int64))
        self.far = self.cloud.is_far(observations.x)
        self.kinds = np.zeros(self.rows, dtype=np.int64)
        self.mean: Mean
        if spec.start:
            self.mean = CurveMean(observations, spec, self.y_unit)
        else:
            self.mean = LinearMean(observations, spec, self.y_unit, self.far, robust=robust)
            if family.guarded:
                references = (
                    observations.table.categories(name).values[observations.kept] == levels[0]
                    for name, levels in observations.design.categories.items()
                )
                self.kinds = row_kinds(observations.x, self.mean.whitened, self.far, references)
        self.population = Population(observations) if observations.x_errors else None
        self.likelihood = self.likelihood_of(observations, self.kinds)

        relative = self.scatter_weights(observations.x) @ uneven.ratios if uneven else None
        sparse = self.kinds == Kind.SPARSE
        self.survey = survey(
            spec, observations, self.mean, self.far, sparse, relative, robust=family.robust
        )
        best = self.survey.fits[0]
        self.noise = noise_parameters(self)
        self.relation = self.mean.parameters(best.fit, best.root * self.survey.shrinkage)
        latent = self.population.parameters() if self.population else []
        self.parameters = ParameterSet([*self.noise, *latent, *self.relation])

        ordinary = int((self.kinds != Kind.FAR).sum())
        spare = max(ordinary - len(self.mean.names), 0)
        self.max_clear_outliers = min(ordinary / 2, 0.6 * spare) if family.guarded else np.inf
        self.cost = self.likelihood.cost + 5.0 * self.parameters.size
        self.loose = self.parameters.size - (0 if spec.start else len(self.mean.names))
        self.threads = (spec.threads or available_cores()) if self.mean.thread_safe else 1

    def log_density(self, points: Floats) -> Floats:
        values, log_prior = self.parameters.values_at(points)
        log_likelihood, clear_outliers = self.likelihood.totals(self.split(values), self.threads)
        density = log_likelihood + log_prior + self._log_jacobian
        allowed = (density < np.inf) & (clear_outliers <= self.max_clear_outliers)
        return np.where(allowed, density, -np.inf)

    def log_volume(self, points: Floats) -> Floats | float:
        """The coefficients' errors grow with the scatter; its highest point lies down a funnel."""
        size = len(self.mean.names)
        if not self.spec.scatter or size < 0.11 * self.rows:
            return 0.0
        scatter = self._scatter_alone.values_at(points[:1])[0][0]
        volume: Floats = size / 2 * np.log(np.minimum(scatter**2, 1.0) + self.typical_variance)
        return volume

    def report(self, points: Floats) -> tuple[Floats, int]:
        """The named parameters in the data's units, the relation's first."""
        values = self.split(self.parameters.values_at(points)[0])
        noise = [each.unit.to_data(values.noise[each.name]) for each in self.noise]
        return np.vstack([self.mean.to_data(values.relation), *noise]), len(self.mean.names)

    def values_of(self, reported: Floats, latent: Floats) -> Floats:
        """The inverse of `report`, given the population's values too."""
        size = len(self.mean.names)
        noise = [
            each.unit.from_data(row) for each, row in zip(self.noise, reported[size:], strict=True)
        ]
        return np.vstack([*noise, latent, self.mean.from_data(reported[:size])])

    def split(self, values: Floats) -> Values:
        noise = {each.name: values[row] for row, each in enumerate(self.noise)}
        first = len(values) - len(self.mean.names)
        return Values(noise, values[len(noise) : first], values[first:])

    def likelihood_of(self, observations: Observations, kinds: Ints) -> Likelihood:
        return Likelihood(
            observations,
            self.mean,
            self.family,
            self.population,
            kinds,
            self.uneven,
            scatter=self.spec.scatter,
        )

    @cached_property
    def suspicion(self) -> Suspicion | None:
        """Of uneven scatter; None where that is not for us to seek."""
        spec, rough = self.spec, self.survey.fits[0]
        chosen = spec.even_scatter or spec.gelman or self.public_name("scatter") in spec.user_priors
        # These shape the residuals of a rough fit, however even the scatter.
        shaped = self.population or self.observations.response.flux
        floor = self.survey.scatter_floor
        exact = rough.scatter < 2 * floor if self.survey.rounded else rough.is_exact(floor)
        if self.uneven or not (self.family.guarded and spec.scatter) or chosen or shaped or exact:
            return None
        return Suspicion(self.observations, self.mean, rough)

    def scatter_weights(self, x: Floats) -> Floats:
        """(row, parameter): the weight of each scatter parameter at rows of the design."""
        return self.uneven.weights(x, self.mean) if self.uneven else np.ones((len(x), 1))

    def public_name(self, name: str) -> str:
        """Of one of our own parameters."""
        return unused_name(name, self.mean.names)

    @property
    def title(self) -> str:
        """The formula, or for a Python function its call."""
        if self.spec.function is None:
            return self.spec.formula
        arguments = ", ".join([*self.observations.design.variables, *self.mean.names])
        name = getattr(self.spec.function, "__name__", "f").replace("<lambda>", "f")
        return f"{self.observations.response.name} ~ {name}({arguments})"

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.mean.names, *(self.public_name(each.name) for each in self.noise))

    @cached_property
    def _scatter_alone(self) -> ParameterSet:
        return ParameterSet(self.noise[:1])

    @cached_property
    def typical_variance(self) -> float:
        return float(median(self.observations.response.sd) / self.y_unit.scale) ** 2

    @cached_property
    def _log_jacobian(self) -> float:
        return float(self.likelihood.log_jacobians.sum())


def _require_enough_rows(spec: Spec, observations: Observations) -> None:
    size = len(spec.start or observations.design.columns)
    values = int((observations.response.side == 0).sum())
    if not values:
        raise InputError("Every row is a limit. A fit needs some measured values as well.")
    if values < size + spec.scatter:
        limits = " that are not limits" if values < len(observations) else ""
        wanted = counted(size, "coefficient") + " and the scatter" * spec.scatter
        raise InputError(
            f"Too few rows: fitting {wanted} takes at least {size + spec.scatter} rows{limits}, "
            f"and there {'is' if values == 1 else 'are'} {values}."
        )
