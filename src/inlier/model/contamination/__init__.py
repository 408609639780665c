"""How outliers arise, and so which rows are judged to be outliers."""

from __future__ import annotations

from inlier.data.spec import Spec
from inlier.model.contamination.base import Contamination, NoOutliers
from inlier.model.contamination.guarded import GuardedMixture
from inlier.model.contamination.hogg import HoggMixture

__all__ = ["Contamination", "contamination_for"]

_MIXTURES: dict[str, type[Contamination]] = {"mixture": GuardedMixture, "hogg": HoggMixture}


def contamination_for(spec: Spec) -> Contamination:
    return _MIXTURES.get(spec.model, NoOutliers)()
