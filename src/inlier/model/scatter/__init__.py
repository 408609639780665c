"""How far good rows lie from the relation, beyond what their error bars say."""

from __future__ import annotations

from collections.abc import Callable

from inlier.data.names import unknown
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.model.scatter.base import Scatter
from inlier.model.scatter.even import EvenScatter, NoScatter
from inlier.model.scatter.formula import FormulaScatter
from inlier.model.scatter.orthogonal import OrthogonalScatter
from inlier.model.scatter.relative import RelativeScatter
from inlier.model.scatter.rescale import rescaled_errors
from inlier.model.scatter.uneven import UnevenScatter

__all__ = ["EvenScatter", "NoScatter", "Scatter", "UnevenScatter", "scatter_for"]

_FORMS: dict[str, Callable[[Observations], Scatter]] = {
    "relative": RelativeScatter.of,
    "rescale": rescaled_errors,
    "orthogonal": lambda observations: OrthogonalScatter(),
}


def scatter_for(spec: Spec, observations: Observations) -> Scatter:
    if not isinstance(spec.scatter, str):
        return EvenScatter() if spec.scatter else NoScatter.of(spec, observations)
    if spec.scatter_terms is not None:
        return FormulaScatter.of(observations)
    if spec.scatter not in _FORMS:
        raise InputError(unknown("form of scatter", spec.scatter, [*_FORMS, "~ terms"]))
    return _FORMS[spec.scatter](observations)
