"""Which kinds of noise the default weighs, and with what prior."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.defaults.noise.gaps import beyond_a_gap
from inlier.defaults.noise.misfit import with_drifting_rows
from inlier.defaults.noise.screening import RoughResiduals
from inlier.defaults.noise.skew import screen_skew
from inlier.defaults.noise.uneven import screen_uneven
from inlier.model.choices import Choices
from inlier.model.constants import SAMPLED_PROBABILITY, SCREENED_PROBABILITY
from inlier.model.dependence.base import RoughLevels
from inlier.model.distributions import Distribution
from inlier.model.initial_fits import InitialFits
from inlier.model.scatter import Scatter, UnevenScatter
from inlier.options import OPTIONS
from inlier.text import unused_name

MISFIT = "a smooth misfit"
_LEAST_SPARE_ROWS = 4
_WORTH_FITTING = logit(SCREENED_PROBABILITY)


class OpenQuestions(NamedTuple):
    """What the options leave to the default to find out about the noise."""

    spread: bool = False
    shape: bool = False
    correlation: bool = False

    @staticmethod
    def of(spec: Spec, observations: Observations, names: tuple[str, ...]) -> OpenQuestions:
        """`names` are the relation's. Other models, laws and links stay as they are stated."""
        is_default = spec.model == OPTIONS["model"].default and spec.scatter and not spec.gelman
        gaussian = spec.family in (None, "gaussian") and not observations.response.outcomes
        is_default = is_default and not (observations.series or observations.covariance)
        if not (is_default and gaussian and spec.link in (None, "identity")):
            return OpenQuestions()
        own_prior = unused_name("scatter", names) in spec.user_priors
        stated = spec.even_scatter or isinstance(spec.scatter, str) or own_prior
        # Error bars under a logarithm are convolved with a Gaussian, and with no other shape.
        shape = spec.family is None and not observations.response.flux
        return OpenQuestions(not stated, shape, spec.serial is None and not observations.groupings)


@dataclass(frozen=True)
class Candidate:
    choices: Choices
    initial: InitialFits  # hints for the sampler and the checks; never saved
    questions: OpenQuestions
    kinds: tuple[str, ...] = ()  # how its noise departs from even, symmetric and continuous
    log_prior: float = 0.0  # against the first candidate
    skew: float = 0.0  # the side of any long tail
    # Kinds that the quick estimate ruled out, with their log odds against this candidate.
    ruled_out: tuple[tuple[str, float], ...] = ()
    levels: RoughLevels | None = None  # of any pooled groups


def candidates(
    plain: Candidate,
    with_scatter: Callable[[Scatter], Candidate],
    with_law: Callable[[Candidate, Distribution, InitialFits], Candidate],
) -> Iterator[Candidate]:
    """The plain model, and those with uneven or skewed noise that are worth fitting."""
    initial, relation = plain.initial, plain.choices.relation
    questions, size = plain.questions, relation.free_count
    exact = initial.floor_cause == "arithmetic" and initial.best.is_exact(initial.scatter_floor)
    exact |= initial.floor_cause == "rounding" and initial.best.scatter < 2 * initial.scatter_floor
    measured = np.count_nonzero(initial.observations.response.side == 0)
    if (
        not (questions.spread or questions.shape)
        or exact
        or measured < max(2 * size, size + _LEAST_SPARE_ROWS)
    ):
        yield plain
        return
    may_drift = questions.spread and questions.correlation and not plain.kinds
    if may_drift and (held := with_drifting_rows(initial)):
        # Other kinds of noise would only describe the misfit, and rest the fit on the quiet rows.
        yield replace(with_law(plain, plain.choices.distribution, held), kinds=(MISFIT,))
        return
    sample = RoughResiduals.of(initial, relation)
    spreads, of_plain, gross = [(plain, sample)], None, np.zeros(len(initial.y), dtype=bool)
    if questions.shape:
        gross = beyond_a_gap(initial)
        of_plain = screen_skew(sample, initial, gross)
    # A long tail hides uneven scatter from the quick estimate, which then needs less to go on.
    lopsided = of_plain and of_plain.log_odds >= _WORTH_FITTING
    if questions.spread and (noise := screen_uneven(initial, plain.choices, sample)):
        label = _label(noise.scatter)
        if noise.log_odds < (logit(SAMPLED_PROBABILITY) if lopsided else _WORTH_FITTING):
            spreads = [(replace(plain, ruled_out=((label, noise.log_odds),)), sample)]
        else:
            rival = with_scatter(noise.scatter)
            rival = replace(rival, kinds=(*plain.kinds, label), log_prior=noise.log_prior_odds)
            spreads.append((rival, RoughResiduals.of(rival.initial, relation)))
    for base, residuals in spreads:
        if not (skew := of_plain):
            yield base
            continue
        if residuals is not sample:
            # Uneven scatter can blur a gap that the plain fit shows, or show one of its own.
            gross = gross if gross.any() else beyond_a_gap(base.initial)
            skew = screen_skew(residuals, base.initial, gross)
        label = "skewed upwards" if skew.distribution.side > 0 else "skewed downwards"
        if skew.log_odds < _WORTH_FITTING:
            yield replace(base, ruled_out=(*base.ruled_out, (label, skew.log_odds)))
            continue
        yield base
        rival = with_law(base, skew.distribution, skew.restarted(base.initial))
        prior = base.log_prior + skew.log_prior_odds
        yield replace(
            rival, kinds=(*base.kinds, label), log_prior=prior, skew=skew.distribution.side
        )


def _label(scatter: UnevenScatter) -> str:
    if not len(scatter.knots):
        return f"uneven by {scatter.driver}"
    return f"uneven along {scatter.driver or 'the fitted value'}"
