"""Scatter that differs from row to row: a weighted sum of a few parameters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.models.mean import Mean

LEAST_RATIO = 1e-3  # to `scatter`. Tied values, such as blanks, would take one down to zero.


@dataclass(frozen=True)
class UnevenScatter:
    """Linear between knots along one predictor or the relation, or one for each of some levels."""

    names: tuple[str, ...]  # of the parameters, "scatter" first
    driver: str  # its name; empty for the relation
    columns: Ints  # of the design: the predictor, or the levels' indicators
    relation: Floats  # the parameters of the rough fit, if that is the driver
    knots: Floats  # where each parameter applies; empty for levels
    ratios: Floats  # a first estimate of each parameter over `scatter`

    def weights(self, x: Floats, mean: Mean) -> Floats:
        """(row, parameter), at rows of the design."""
        if not len(self.knots):
            indicators = x[:, self.columns]
            return np.column_stack([1 - indicators.sum(axis=1), indicators])
        along = x[:, self.columns[0]] if self.driver else relation_at(x, mean, self.relation)
        order = self.knots.argsort()
        hats = np.eye(len(order))[:, order]
        weights = np.column_stack([np.interp(along, self.knots[order], hat) for hat in hats])
        # Beyond the last knot it goes on rising, but does not go on falling.
        for end, inner in order[[[0, 1], [-1, -2]]]:
            beyond = (along - self.knots[end]) / (self.knots[end] - self.knots[inner])
            weights[:, end] += beyond.clip(0) * max(1 - self.ratios[inner] / self.ratios[end], 0)
        return weights

    def describe(self, name: Callable[[str], str]) -> str:
        """A sentence, with each parameter under its public `name`."""
        if not len(self.knots):
            return (
                f"The scatter differs between levels of {self.driver}: {name('scatter')} is that "
                "of the levels with none of their own."
            )
        places = [f"{name(self.names[k])} at {self.knots[k]:.5g}" for k in self.knots.argsort()]
        return (
            f"The scatter varies with {self.driver or 'the fitted value'}, linearly between "
            f"{', '.join(places[:-1])} and {places[-1]}."
        )


def relation_at(x: Floats, mean: Mean, relation: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return mean.predict(relation[:, None], x)[:, 0]
