"""What a relation supplies."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from inlier.arrays import Floats, Ints, Mask
from inlier.data.measurements import Response
from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.model.curve_levels import CurveLevels
from inlier.model.dependence import Dependence
from inlier.model.initial_fits import Fitter, InitialFits
from inlier.model.layout import Values
from inlier.model.part import Part
from inlier.model.scaling import Scaling


class LinearPart(NamedTuple):
    positions: Ints
    # From values to their least-squares values, and the upper root of the information about them,
    # which is (row, column, vector).
    solve: Callable[[Floats], tuple[Floats, Floats]]


class LevelBlock(NamedTuple):
    """The parameters that have a value in each level of one column."""

    category: str
    column: int  # of the design, which holds each row's level
    levels: tuple[str, ...]
    terms: tuple[str, ...]
    positions: Ints  # (term, level) among the relation's names


class Chords(NamedTuple):
    """From each row to other places along one predictor that has errors."""

    axis: int  # among those predictors
    offsets: Floats  # (chord, row), in the units of its column


class Derived(NamedTuple):
    """A reported quantity that follows from the parameters."""

    name: str
    draws: Callable[[Values], Floats]  # in the data's units


def back_substituted(root: Floats, offsets: Floats) -> Floats:
    """The inverse of each vector's upper root, times its offsets. One can fail alone."""
    solved = offsets.copy()
    for j in reversed(range(len(solved))):
        solved[j] -= (root[j, j + 1 :] * solved[j + 1 :]).sum(axis=0)
        solved[j] /= root[j, j]
    return solved


@dataclass(frozen=True)
class Relation(Part, ABC):
    """Its *values* are the numbers under its priors, and its *draws* are in the data's units.

    Batches of both are (parameter, count).
    """

    names: tuple[str, ...]
    scaling: Scaling  # of y

    # Whether it is linear in its parameters, so that least squares and its algebra are exact.
    linear: ClassVar[bool]
    # Whether the response is one axis among the others, and rows are measured across the relation.
    symmetric: ClassVar[bool] = False

    @property
    @abstractmethod
    def cost(self) -> float:
        """Rough nanoseconds for a row and a parameter vector."""

    @property
    def thread_safe(self) -> bool:
        return True

    @property
    def row_by_row(self) -> bool:
        """Whether it can be evaluated on some of the rows alone."""
        return True

    @property
    def unreported_names(self) -> tuple[str, ...]:
        """Those of `names` that serve only to predict, and stand in no table."""
        return ()

    @property
    def common_names(self) -> tuple[str, ...]:
        """Those that each stand for several of `names` in the user's priors."""
        return ()

    @property
    def level_blocks(self) -> tuple[LevelBlock, ...]:
        return ()

    @property
    def is_steep(self) -> bool:
        """Whether it may be too near the vertical to be read as y given x."""
        return False

    @property
    def hidden_levels(self) -> CurveLevels | None:
        """Where the sampler moves the levels one by one. The `Fitter` then fits only an offset."""
        return None

    @property
    def free_count(self) -> int:
        """How many of its values the rows alone must settle."""
        return len(self.names)

    # Evaluating

    @abstractmethod
    def kernel_for(
        self, observations: Observations, x_scale: Floats, chords: Chords | None = None
    ) -> Callable[[Floats], Any]:
        """From values to a kernel with `centre(row, at)` and `slope(predictor, row, at)`.

        The slopes are along the predictors that have errors, per `x_scale`, and then along any
        `chords`.
        """

    @abstractmethod
    def predict(self, values: Floats, x: Floats) -> Floats:
        """The relation (row, vector) in the data's units, at rows of the design."""

    def allows(self, values: Floats) -> Mask:
        """Which vectors meet any conditions that their priors' ranges do not state."""
        return np.ones(values.shape[1], dtype=bool)

    def to_data(self, values: Floats) -> Floats:
        return values

    def from_data(self, draws: Floats) -> Floats:
        return draws

    def standardised(self, values: Floats) -> Floats:
        """The parameters as they would be on centred and scaled data."""
        return values

    # Searching

    def located(
        self, observations: Observations, response: Response, sd: Floats, *, robust: bool
    ) -> Self:
        """After any global search, which the rough fits under every kind of noise then share."""
        return self

    def dependence(self, spec: Spec) -> Dependence | None:
        """The populations of any pooled parameters, once it is `located`."""
        return None

    def with_full_noise(self, observations: Observations, response: Response) -> Response:
        """With the noise put back that any hidden levels took up, once it is `located`."""
        return response

    @property
    def telling_rows(self) -> Ints:
        """Rows that a sample must include, as those on a narrow peak."""
        return np.empty(0, dtype=np.int64)

    @property
    @abstractmethod
    def resolution(self) -> float:
        """Its rounding error, in standardised y."""

    @abstractmethod
    def fitter(self, x: Floats, y: Floats, *, robust: bool) -> Fitter: ...

    def values_of_fits(self, fits: Floats) -> Floats:
        """From the `Fitter`'s coordinates; a linear map."""
        return fits

    def basis(self, x: Floats) -> Floats:
        """Well-conditioned columns whose span it fits exactly, at rows of the design."""
        return np.ones((len(x), 1))

    def linear_part(self, initial: InitialFits) -> LinearPart | None:
        """The parameters that least squares can give from the others, where that helps."""
        return None

    def open_directions(self, observations: Observations) -> Floats:
        """(count, value): steps of the prior's scale that only limits can feel."""
        return np.empty((0, len(self.names)))

    # Describing

    @abstractmethod
    def open_ends(self, draws: Floats, observations: Observations) -> Iterator[OpenEnds]:
        """Whether each parameter reaches far into its default prior, below and above."""

    def vague(self, draws: Floats) -> list[str]:
        """The parameters whose interval is as wide as the scale of their default prior."""
        return []

    @abstractmethod
    def equation(self, observations: Observations, values: Sequence[str]) -> str | None:
        """The right side, given the text of each parameter's value; None if it is too long."""

    def derived(self, observations: Observations) -> list[Derived]:
        return []

    def normals(self, values: Floats) -> Floats:
        """(axis, vector): the unit direction in which scatter lies. The last axis is y."""
        return np.ones((1, values.shape[1]))

    def doubts(self, flagged: Mask) -> Iterator[str]:
        """Warnings that its search may not have found the best fit, given the likely outliers."""
        return iter(())

    def cycle_lengths(self, draws: Floats) -> list[float]:
        """Roughly, in the units of x, for each period or frequency that was fitted."""
        return []

    def prior_rows(self) -> list[list[str]]:
        """[parameter, prior] for each."""
        return [[each.name, each.describe()] for each in self.parameters]

    def units(self, observations: Observations, y_unit: str) -> dict[str, str]:
        """Of the parameters whose unit is known."""
        return {}


OpenEnds = tuple[str, bool, bool]
