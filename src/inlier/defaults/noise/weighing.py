"""Weighing kinds of noise: each may depart from the plain model, and from the kinds before it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import logit

from inlier.defaults.noise.candidate import Candidate
from inlier.defaults.noise.kind import Base, Departure, Kind
from inlier.defaults.noise.misfit import smooth_misfit
from inlier.defaults.noise.replicates import shared_errors
from inlier.defaults.noise.skew import skewed
from inlier.defaults.noise.tails import heavy_tails
from inlier.defaults.noise.uneven import uneven
from inlier.model.constants import SAMPLED_PROBABILITY, SCREENED_PROBABILITY

KINDS: tuple[Kind, ...] = (smooth_misfit, uneven, shared_errors, skewed, heavy_tails)
_LEAST_SPARE_ROWS = 4
_WORTH_FITTING, _WORTH_SAMPLING = logit(SCREENED_PROBABILITY), logit(SAMPLED_PROBABILITY)


def candidates(plain: Base) -> list[Candidate]:
    """The plain model, and those with other kinds of noise that are worth fitting."""
    if not _can_show_its_noise(plain.candidate):
        return [plain.candidate]
    bases, kinds = [plain], KINDS
    of_plain: dict[Kind, Departure] = {}
    for kind in KINDS:
        if departure := kind(plain):
            if departure.leaves is not None:
                bases, kinds, of_plain = [_departed(plain, departure)], departure.leaves, {}
                break
            of_plain[kind] = departure
    for kind in kinds:
        departure = of_plain.pop(kind, None)
        # Limits can hide a kind, as can one that is still to come. It then needs less to go on.
        hidden = any(each.log_odds >= _WORTH_FITTING for each in of_plain.values())
        least = _WORTH_SAMPLING if hidden or plain.censored else _WORTH_FITTING
        bases = [
            each
            for base in bases
            for each in _weighed(base, departure if base is plain else kind(base), least)
        ]
    skew_is_a_rival = any(each.candidate.skew for each in bases)
    # Outliers that are centred on the relation cannot imitate one long tail.
    return [
        replace(each, pays_for_overlap=skew_is_a_rival and not each.choices.contamination.follows)
        for each in (base.candidate for base in bases)
    ]


def _can_show_its_noise(plain: Candidate) -> bool:
    initial, size = plain.initial, plain.choices.relation.free_count
    exact = initial.floor_cause == "arithmetic" and initial.best.is_exact(initial.scatter_floor)
    exact |= initial.floor_cause == "rounding" and initial.best.scatter < 2 * initial.scatter_floor
    exact &= bool(initial.spec.scatter)  # or the rough scatter is zero by request
    measured = np.count_nonzero(initial.observations.response.side == 0)
    enough = measured >= max(2 * size, size + _LEAST_SPARE_ROWS)
    return bool((plain.questions.spread or plain.questions.tails) and enough and not exact)


def _weighed(base: Base, departure: Departure | None, least_odds: float) -> Iterator[Base]:
    if departure is None:
        yield base
    elif not departure.log_odds >= least_odds:
        ruled_out = (*base.candidate.ruled_out, (departure.label, departure.log_odds))
        base.candidate = replace(base.candidate, ruled_out=ruled_out)
        yield base
    else:
        if departure.log_odds < math.inf:
            yield base
        yield _departed(base, departure)


def _departed(base: Base, departure: Departure) -> Base:
    rival = replace(
        departure.fitted(),
        kinds=(*base.candidate.kinds, *filter(None, [departure.label])),
        log_prior=base.candidate.log_prior + departure.log_prior_odds,
    )
    return replace(base, candidate=rival, parent=base)
