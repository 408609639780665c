"""All that was chosen by looking at the data. It is what a saved fit holds of its model."""

from __future__ import annotations

from dataclasses import dataclass, replace

from inlier.model.contamination import Contamination
from inlier.model.dependence import Dependence, IndependentRows
from inlier.model.distributions import Distribution
from inlier.model.links import Link
from inlier.model.predictors import Predictors
from inlier.model.predictors.base import ExactPredictors
from inlier.model.relations import Relation
from inlier.model.scaling import Scaling
from inlier.model.scatter import Scatter
from inlier.model.schema import from_data, saved_as


@saved_as(
    "choices",
    relation=from_data,
    distribution=from_data,
    scatter=from_data,
    contamination=from_data,
    predictors=from_data,
    dependence=from_data,
    link=from_data,
)
@dataclass(frozen=True)
class Choices:
    """The parts, under the default priors."""

    relation: Relation
    distribution: Distribution
    scatter: Scatter
    contamination: Contamination
    predictors: Predictors = ExactPredictors()  # noqa: RUF009 (it is frozen)
    dependence: Dependence = IndependentRows()  # noqa: RUF009
    link: Link = Link()  # noqa: RUF009

    @property
    def scaling(self) -> Scaling:
        """Of the natural scale, on which scatter and outliers are measured."""
        return self.link.scaling or self.relation.scaling

    @property
    def natural_relation(self) -> Relation:
        """The relation as a scatter sees it, whose `centre` is on the natural scale."""
        return replace(self.relation, scaling=self.scaling) if self.link.scaling else self.relation
