"""How outliers arise, and so which rows are judged to be outliers."""

from __future__ import annotations

from inlier.data.spec import Spec
from inlier.model.contamination.base import Contamination, NoOutliers
from inlier.model.contamination.guarded import GuardedMixture
from inlier.model.contamination.hogg import HoggMixture
from inlier.model.contamination.mislabelling import Mislabelling

__all__ = ["Contamination", "contamination_for"]

_MIXTURES: dict[str, type[Contamination]] = {"mixture": GuardedMixture, "hogg": HoggMixture}


def contamination_for(spec: Spec, *, two_valued: bool = False) -> Contamination:
    if two_valued and spec.model in _MIXTURES:
        return Mislabelling()
    return _MIXTURES.get(spec.model, NoOutliers)()
