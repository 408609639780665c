"""The law of a good row about the relation. A new one is a file here and an entry in `FAMILIES`."""

from __future__ import annotations

from collections.abc import Callable

from inlier.data.names import unknown
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.errors import InputError
from inlier.family import Family
from inlier.model.distributions.base import Distribution
from inlier.model.distributions.binomial import Binomial
from inlier.model.distributions.custom import CustomDistribution
from inlier.model.distributions.gamma import Gamma
from inlier.model.distributions.gaussian import Gaussian
from inlier.model.distributions.poisson import Poisson
from inlier.model.distributions.skewed import Skewed
from inlier.model.distributions.student import Student
from inlier.model.links import LINKS, Link
from inlier.options import MODELS
from inlier.text import listing, quoted

__all__ = ["FAMILIES", "Distribution", "Skewed", "distribution_for", "link_for", "models_for"]

FAMILIES: dict[str, Callable[[Spec, Observations], Distribution]] = {
    "gaussian": Gaussian.asked_for,
    "poisson": Poisson.asked_for,
    "binomial": Binomial.asked_for,
    "gamma": Gamma.asked_for,
}


def distribution_for(spec: Spec, observations: Observations) -> Distribution:
    family, response = _family(spec, observations), observations.response
    if isinstance(family, str) and family not in FAMILIES:
        raise InputError(unknown("family", family, FAMILIES))
    if response.outcomes and family != "binomial":
        raise InputError(
            f"{quoted(response.name)} holds two words, {listing(response.outcomes)}, so its family "
            "is binomial. Leave family out, or give numbers."
        )
    if spec.model not in (models := models_for(spec, observations)):
        raise InputError(
            f"The {spec.model} model replaces the Gaussian law, so it cannot go with another "
            f"family. Use {' or '.join(map(repr, models))}."
        )
    distribution: Distribution
    if spec.model == "student":
        distribution = Student()
    elif isinstance(family, Family):
        distribution = CustomDistribution.asked_for(spec, observations)
    else:
        distribution = FAMILIES[family](spec, observations)
    if spec.size_option not in (None, distribution.size_option):
        wanted = "binomial" if spec.size_option == Binomial.size_option else "poisson"
        raise InputError(f"{spec.size_option} has a meaning only with family={wanted!r}.")
    return distribution


def link_for(spec: Spec, observations: Observations, distribution: Distribution) -> Link:
    name = spec.link or ("identity" if observations.is_curve else distribution.links[0])
    if name not in LINKS:
        raise InputError(unknown("link", name, LINKS))
    if name not in distribution.links:
        raise InputError(
            f"The {name} link has no meaning with the {spec.family} family. Use "
            f"{' or '.join(map(repr, distribution.links))}."
        )
    link = Link(name, distribution.natural)
    unusable = {
        "xerr": observations.x_errors,
        "error bars under a logarithm": observations.response.flux,
        "the 'gelman' priors": spec.gelman,
    }
    for what in (what for what, given in unusable.items() if given and not link.is_plain):
        own = distribution.natural != "identity"
        subject = f"The {_family(spec, observations)} family" if own else f"The {name} link"
        raise InputError(f"{subject} cannot go with {what}.")
    return link


def models_for(spec: Spec, observations: Observations | None = None) -> list[str]:
    """The values of `model` that have a meaning with the family."""
    gaussian = _family(spec, observations) == "gaussian"
    gaussian &= not spec.serial_columns and spec.ycov is None  # whose rows are jointly Gaussian
    return [name for name in MODELS if name != "student" or gaussian]


def _family(spec: Spec, observations: Observations | None) -> str | Family:
    words = observations is not None and observations.response.outcomes
    return spec.family or ("binomial" if words else "gaussian")
