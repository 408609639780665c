"""Scatter at right angles to a line or plane."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats
from inlier.data.covariates import Covariates
from inlier.data.spec import Spec
from inlier.model.layout import Values
from inlier.model.part import Naming, saved_part
from inlier.model.relations import Relation
from inlier.model.scatter.even import EvenScatter


@saved_part("orthogonal scatter")
@dataclass(frozen=True)
class OrthogonalScatter(EvenScatter):
    def variances(
        self, values: Values, covariates: Covariates, relation: Relation, centre: Floats
    ) -> tuple[Floats, Floats]:
        """Along y, as predictions and residuals need it."""
        across, inflation = super().variances(values, covariates, relation, centre)
        return across / np.maximum(relation.normals(values.relation)[-1] ** 2, 1e-200), inflation

    def variance_formula(self, of_y: list[str], of_x: list[str]) -> str:
        errors = ["the variance of the errors in that direction"] * bool(of_y or of_x)
        return " + ".join(["scatter²", *errors])

    def remark(self, spec: Spec, name: Naming) -> str:
        return (
            f"{name('scatter')} is at right angles to the relation, in the units of the formula's "
            f"terms, and {name('vertical_scatter')} is the same along the response."
        )
