"""A model that the default weighs, and the questions that the options leave open."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.choices import Choices
from inlier.model.dependence.base import RoughLevels
from inlier.model.initial_fits import InitialFits
from inlier.options import OPTIONS
from inlier.text import unused_name


class OpenQuestions(NamedTuple):
    """What the options leave to the default to find out about the noise."""

    spread: bool = False
    shape: bool = False
    correlation: bool = False
    tails: bool = False  # whether outliers follow the relation, which needs no scatter

    @property
    def of_good_rows(self) -> bool:
        return self.spread or self.shape or self.correlation

    @staticmethod
    def of(spec: Spec, observations: Observations, names: tuple[str, ...]) -> OpenQuestions:
        """`names` are the relation's. Other models, laws and links stay as they are stated."""
        is_default = spec.model == OPTIONS["model"].default and not spec.gelman
        gaussian = spec.family in (None, "gaussian") and not observations.response.outcomes
        is_default = is_default and not (observations.series or observations.covariance)
        if not (is_default and gaussian and spec.link in (None, "identity")):
            return OpenQuestions()
        unstated = spec.family is None
        if not spec.scatter:
            return OpenQuestions(tails=unstated)
        own_prior = unused_name("scatter", names) in spec.user_priors
        stated = spec.even_scatter or isinstance(spec.scatter, str) or own_prior
        unrelated = spec.serial is None and not observations.groupings
        return OpenQuestions(not stated, unstated, unrelated, unstated)


@dataclass(frozen=True)
class Candidate:
    choices: Choices
    initial: InitialFits  # hints for the sampler and the checks; never saved
    questions: OpenQuestions
    kinds: tuple[str, ...] = ()  # how its noise departs from even, symmetric and continuous
    log_prior: float = 0.0  # against the first candidate
    skew: float = 0.0  # the side of any long tail
    pays_for_overlap: bool = False  # of outliers with good rows, which can imitate a long tail
    # Kinds that the quick estimate ruled out, with their log odds against this candidate.
    ruled_out: tuple[tuple[str, float], ...] = ()
    levels: RoughLevels | None = None  # of any pooled groups
