"""The law of a good row about the relation. A new one is a file here and an entry in `FAMILIES`."""

from __future__ import annotations

from collections.abc import Callable

from inlier.data.names import unknown
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.family import Family
from inlier.model.distributions.base import Distribution
from inlier.model.distributions.custom import CustomDistribution
from inlier.model.distributions.gaussian import Gaussian
from inlier.model.distributions.student import Student
from inlier.options import MODELS

__all__ = ["FAMILIES", "Distribution", "distribution_for", "models_for"]

FAMILIES: dict[str, Callable[[Spec, Observations], Distribution]] = {
    "gaussian": Gaussian.asked_for,
}


def distribution_for(spec: Spec, observations: Observations) -> Distribution:
    if spec.model not in models_for(spec):
        raise InputError(
            f"The {spec.model} model replaces the Gaussian law, so it cannot go with another "
            f"family. Use {' or '.join(map(repr, models_for(spec)))}."
        )
    if spec.model == "student":
        return Student()
    if isinstance(spec.family, Family):
        return CustomDistribution.asked_for(spec, observations)
    if (family := spec.family or "gaussian") not in FAMILIES:
        raise InputError(unknown("family", family, FAMILIES))
    return FAMILIES[family](spec, observations)


def models_for(spec: Spec) -> list[str]:
    """The values of `model` that have a meaning with the family."""
    return [name for name in MODELS if name != "student" or spec.family in (None, "gaussian")]
