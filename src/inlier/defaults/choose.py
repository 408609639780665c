"""From a specification and its observations to the models that are worth weighing."""

from __future__ import annotations

import numpy as np

from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.defaults.noise.candidate import Candidate
from inlier.defaults.noise.heaps import Heaps, find_heaps
from inlier.defaults.noise.kind import Base
from inlier.defaults.noise.piles import find_pile
from inlier.defaults.noise.weighing import candidates
from inlier.defaults.orthogonal import check_orthogonal, orthogonal_candidate
from inlier.defaults.outline import Outline, Stated
from inlier.errors import InputError
from inlier.model.contamination import contamination_for
from inlier.model.dependence import dependence_for
from inlier.model.distributions import distribution_for, link_for
from inlier.model.relations import coefficient_count
from inlier.model.scatter import EvenScatter, NoScatter, Scatter, scatter_for
from inlier.text import counted


def choose(spec: Spec, observations: Observations) -> list[Candidate]:
    """The model that was asked for, and then any rivals that the default adds."""
    if spec.decision_levels:
        observations.require_two_methods()
    if spec.orthogonal:
        check_orthogonal(spec, observations)
    dependence = dependence_for(spec, observations)
    if observations.response.window and dependence.populations and observations.x_errors:
        raise InputError("Truncation can go with pooled terms or with xerr, but not with both.")
    distribution = distribution_for(spec, observations)
    link = link_for(spec, observations, distribution)
    distribution.check(observations)
    contamination = contamination_for(spec, two_valued=distribution.two_valued)
    scatter: Scatter = NoScatter() if distribution.discrete else EvenScatter()
    if distribution.takes_scatter and (spec.scatter or not distribution.discrete):
        scatter = scatter_for(spec, observations)
    fits_scatter = bool(spec.scatter) if distribution.takes_scatter else not distribution.discrete
    size = coefficient_count(spec, observations)
    _require_enough_rows(observations, size, fits_scatter)
    if spec.orthogonal:
        return [orthogonal_candidate(spec, observations, distribution, scatter, contamination)]
    stated = Stated(spec, observations, distribution, scatter, contamination, dependence, link)
    outline = Outline.of(stated, fits_scatter=fits_scatter)
    if heaps := _heaps_or_pile(outline):
        outline = outline.with_heaps(heaps)
    if outline.parts.dependence.populations:
        outline = outline.with_rough_levels()
    plain = Base(outline.plain, outline)
    if heaps and heaps.hold_all:
        return [plain.candidate]
    with np.errstate(all="ignore"):
        return candidates(plain)


def _heaps_or_pile(outline: Outline) -> Heaps | None:
    """Evidence cannot weigh these: ties have a probability, and other values only a density."""
    if not outline.questions.shape:
        return None
    found = (
        find(outline.setting.observations, lambda: outline.searched[1])
        for find in (find_heaps, find_pile)
    )
    return next(filter(None, found), None)


def _require_enough_rows(observations: Observations, size: int, scatter: bool) -> None:
    values = int((observations.response.side == 0).sum())
    if not values:
        raise InputError("Every row is a limit. A fit needs some measured values as well.")
    if values < size + scatter:
        limits = " that are not limits" if values < len(observations) else ""
        wanted = counted(size, "coefficient") + " and the scatter" * scatter
        raise InputError(
            f"Too few rows: fitting {wanted} takes at least {size + scatter} rows{limits}, "
            f"and there {'is' if values == 1 else 'are'} {values}."
        )
