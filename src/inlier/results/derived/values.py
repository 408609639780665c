"""Summarising a function of the parameters, and finding whether the data bound it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats
from inlier.model.robust import INTERVAL, ONE_SIGMA, quantiles
from inlier.results.checks import unbounded
from inlier.results.result import Result
from inlier.results.summary import COLUMNS, OPEN_SIDES, summarise, without_open_ends
from inlier.sampling.diagnostics import diagnose
from inlier.text import quoted

# A value follows a parameter out if this is the chance that it is further that way in the
# parameter's last tenth than in the rest of that half. One that has settled there gives a half.
_FOLLOWS = 0.7
# It has settled all the same if it moves by less than this share of its size and of its interval.
_SETTLED = 0.15


@dataclass(frozen=True)
class DerivedValue:
    name: str
    posterior: Floats  # of `COLUMNS`
    one_sigma: tuple[float, float]  # the central 68% interval
    unbounded: str | None = None  # a key of `OPEN_SIDES`
    warning: str | None = None

    @property
    def row(self) -> Floats:
        """Of `COLUMNS`, with only what the data tell."""
        return without_open_ends(self.posterior, self.unbounded)


class ParameterDraws:
    """All of a fit's draws or one solution's, from which values are derived."""

    def __init__(self, result: Result, solution: int | None) -> None:
        labels = result.record.solution
        whole = solution is None or not labels.any()
        self.table = result.flat_draws if whole else result.flat_draws[:, labels == solution]
        self.by_name = dict(zip(result.model.names, self.table, strict=True))
        self._chains = result.record.draws.shape[1] if whole else 1
        self._solutions = labels if whole and labels.any() else None
        self._unbounded = unbounded(result)

    def summarised(
        self, name: str, draws: Floats, uses: Collection[str], *, has_pole: bool = False
    ) -> DerivedValue:
        """`uses` are the parameters that it depends on."""
        finite = np.isfinite(draws)
        if finite.mean() < INTERVAL[1]:
            warning = (
                f"{quoted(name)} has no value in {1 - finite.mean():.0%} of the draws, where its "
                "arithmetic is undefined. Derive a value that is defined for all of them."
            )
            nothing = np.full(len(COLUMNS), np.nan)
            return DerivedValue(name, nothing, (np.nan, np.nan), warning=warning)
        draws = np.where(finite, draws, np.median(draws[finite]))
        below = above = has_pole
        for parameter in (each for each in uses if each in self._unbounded):
            signs = np.array([-1, 1])[list(OPEN_SIDES[self._unbounded[parameter]])]
            for sign in signs:
                down, up = _moves_with(sign * self.by_name[parameter], draws)
                if len(signs) == 2:  # a parameter that has no limit can give none
                    down = up = down or up
                below, above = below or down, above or up
        side = next((key for key, sides in OPEN_SIDES.items() if sides == (below, above)), None)
        chains = draws.reshape(1, self._chains, -1)
        with np.errstate(over="ignore", invalid="ignore"):
            row = summarise(chains, diagnose(chains))[0]
        low, high = quantiles(draws[None], ONE_SIGMA)[:, 0].tolist()
        return DerivedValue(name, row, (low, high), side, self._disagreement(name, draws))

    def _disagreement(self, name: str, draws: Floats) -> str | None:
        if (labels := self._solutions) is None:
            return None
        low, high = np.quantile(draws[labels == 0], INTERVAL)
        medians = [np.median(draws[labels == label]) for label in np.unique(labels)]
        if all(low <= each <= high for each in medians):
            return None
        values = ", ".join(f"{each:.3g}" for each in medians)
        return (
            f"The fit's distinct relations disagree on {quoted(name)} ({values}), and this summary "
            "mixes them. Ask each of `solutions` for its own."
        )


def _moves_with(parameter: Floats, draws: Floats) -> tuple[bool, bool]:
    """Whether the draws go on falling, and rising, in the upper tail of a parameter.

    They need not: the data can fix vmax/km and leave both of those open.
    """
    ordered, count = draws[parameter.argsort()], len(draws)
    inner, outer = ordered[count // 2 : count * 9 // 10], ordered[count * 9 // 10 :]

    def chance_of_more(outer: Floats, inner: Floats) -> float:
        inner = np.sort(inner)
        places = inner.searchsorted(outer) + inner.searchsorted(outer, "right")
        return float(places.mean() / 2 / len(inner))

    rising, centre = chance_of_more(outer, inner), np.median(inner)
    drift, width = abs(np.median(outer) - centre), np.ptp(np.quantile(draws, INTERVAL))
    if max(rising, 1 - rising) > _FOLLOWS and drift > _SETTLED * min(width, abs(centre)):
        return rising < 0.5, rising > 0.5
    distances = np.abs(outer - centre), np.abs(inner - centre)
    spreading = bool(
        chance_of_more(*distances) > _FOLLOWS and np.median(distances[0]) > _SETTLED * width
    )
    return spreading, spreading
