"""What a kind of noise is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inlier.arrays import Mask
from inlier.defaults.noise.candidate import Candidate
from inlier.defaults.noise.gaps import beyond_a_gap
from inlier.defaults.noise.screening import RoughResiduals
from inlier.defaults.outline import Outline
from inlier.model.constants import MANY_LIMITS
from inlier.model.initial_fits import InitialFits


@dataclass
class Base:
    """A candidate to depart from, with what all kinds read of it and the means to refit it."""

    candidate: Candidate
    outline: Outline
    parent: Base | None = None

    @property
    def initial(self) -> InitialFits:
        return self.candidate.initial

    @cached_property
    def sample(self) -> RoughResiduals:
        return RoughResiduals.of(self.initial, self.candidate.choices.relation)

    @property
    def censored(self) -> bool:
        """Whether limits have cut much from the sample, which has only the measured rows."""
        return bool(np.mean(self.initial.observations.response.side != 0) > MANY_LIMITS)

    @cached_property
    def gross(self) -> Mask:
        """Uneven scatter can blur a gap that the plain fit shows, or show one of its own."""
        if self.parent and self.parent.gross.any():
            return self.parent.gross
        return beyond_a_gap(self.initial)

    def with_initial(self, initial: InitialFits) -> Candidate:
        return self.outline.with_law(self.candidate, self.candidate.choices.distribution, initial)


class Departure(NamedTuple):
    """A way in which the noise may differ from that of a base."""

    label: str  # for `fit.noise`; empty if the widening names it
    fitted: Callable[[], Candidate]  # called only if it is probable enough
    log_odds: float = float("inf")  # against the base, by a quick estimate; infinity replaces it
    log_prior_odds: float = 0.0
    leaves: tuple[Kind, ...] | None = None  # the only kinds that may join it, if it rules some out


Kind = Callable[[Base], Departure | None]
