"""What every part of a model has."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from inlier.arrays import Floats
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.initial_fits import InitialFits, RoughFit
from inlier.model.layout import Values
from inlier.model.parameters import Estimate, Parameter
from inlier.model.schema import Reader, Saved, from_data, saved_as, tuple_of

Guess = dict[str, Estimate]
Naming = Callable[[str], str]  # from our name of a parameter to the one that the user sees


@dataclass(frozen=True)
class Part:
    """It holds numbers that were chosen from the data, and no rows."""

    parameters: tuple[Parameter, ...] = field(default=(), kw_only=True)

    def suited_to(self, initial: InitialFits) -> Self:
        """With its parameters, under priors that are scaled to the data."""
        return self

    def bound_to(self, spec: Spec, observations: Observations) -> Self:
        """With any code of the user's, which a saved part does not hold."""
        return self

    def with_priors(self, priors: Mapping[str, Any], name: Naming) -> Self:
        """With the user's priors in place of ours."""
        parameters = tuple(
            each.with_prior(priors[name(each.name)]) if name(each.name) in priors else each
            for each in self.parameters
        )
        return replace(self, parameters=parameters)

    def guesses(self, initial: InitialFits, rough: RoughFit) -> list[Guess]:
        """Starting values of the parameters beside a rough fit, the likeliest first."""
        return [{each.name: each.start for each in self.parameters if each.start}]

    def neutral(self, name: str, simpler: Values) -> Floats:
        """The value of a parameter at which this part is the simpler one that lacks it."""
        raise KeyError(name)

    def sentences(self, observations: Observations, name: Naming) -> Iterator[str]:
        """What it adds to the description of the likelihood."""
        return iter(())

    def remark(self, spec: Spec, name: Naming) -> str | None:
        """What a reader of the answer has to know of it."""
        return None


def saved_part(tag: str, /, **keys: Reader) -> Callable[[Saved], Saved]:
    """`saved_as` for a part, whose parameters are always saved."""
    return saved_as(tag, parameters=tuple_of(from_data), **keys)
