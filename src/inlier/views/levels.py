"""The outlying levels of pooled groups, in words."""

from __future__ import annotations

import numpy as np

from inlier.results.curve_levels import all_levels
from inlier.results.levels import GroupLevels
from inlier.results.result import Result
from inlier.text import shortened
from inlier.views.numbers import probability

_MOST_NAMED = 10
_NAME_WIDTH = 30


def level_sentences(result: Result, threshold: float) -> list[str]:
    """One for each group."""
    judged = (each for each in all_levels(result) if not np.isnan(each.p_outlier).all())
    return [_sentence(each, threshold) for each in judged if result.model.robust]


def level_name(levels: GroupLevels, position: int) -> str:
    return shortened(str(levels.labels[position]), _NAME_WIDTH)


def _sentence(levels: GroupLevels, threshold: float) -> str:
    suspects = levels.suspects
    clear = int((levels.p_outlier >= threshold).sum())
    heading = (
        f"Outliers among the {len(levels.labels):,} levels of {levels.group} (p ≥ {threshold:g})"
    )
    listed = _listed(levels, suspects[:clear].tolist()) or "none"
    doubtful = _listed(levels, suspects[clear:].tolist())
    return f"{heading}: {listed}." + (f" To investigate: {doubtful}." if doubtful else "")


def _listed(levels: GroupLevels, positions: list[int]) -> str:
    shown = (
        f"{level_name(levels, at)} ({probability(levels.p_outlier[at])})"
        for at in positions[:_MOST_NAMED]
    )
    more = len(positions) - _MOST_NAMED
    return ", ".join(shown) + (f" and {more:,} more" if more > 0 else "")
