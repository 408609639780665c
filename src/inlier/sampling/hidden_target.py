"""What the sampler asks of a model that has hidden values, such as effects or flags."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from inlier.arrays import Floats
from inlier.sampling.target import Target


class Walkers(NamedTuple):
    """The state of each chain. Their number is a multiple of `WIDTH`."""

    points: Floats  # (d, chain)
    hidden: Floats  # (value, chain)
    log_density: Floats
    tally: Floats | None = None  # what the last move added up over the chains, to be averaged


class ConditionalTarget(Target, Protocol):
    """As a plain `Target`, it is the density given the hidden values that it holds.

    Several threads may evaluate and move chains at once, but not while it adapts.
    """

    @property
    def move_cost(self) -> float:
        """Rough nanoseconds to move one chain's hidden values."""

    @property
    def kept_size(self) -> int:
        """How many of the hidden values, from the first, a draw keeps."""

    @property
    def flags(self) -> slice:
        """Which of the hidden values are choices, of zero or one."""

    def hold(self, hidden: Floats) -> None:
        """One chain's."""

    def held(self, chains: int) -> Floats:
        """The hidden values that it holds, for each of so many chains."""

    def prepared(self, points: Floats) -> Floats:
        """The points, with further rows for all that follows from them alone.

        So the proposals of many steps can be worked out at once. They hold until it next adapts.
        """

    def log_density_given(self, prepared: Floats, hidden: Floats, first: int) -> Floats:
        """The joint density. Points belong to the chains in turn, from `first`, round and round."""

    def moved(
        self, prepared: Floats, hidden: Floats, turn: int, rng: np.random.Generator
    ) -> Walkers:
        """After a Markov move of the hidden values alone. It may change `hidden` in place.

        `turn` counts the moves, so that some of the values may wait for theirs.
        """

    def switched(self, hidden: Floats, rng: np.random.Generator) -> Floats | None:
        """Hidden values with some choice reversed in each chain, by a symmetric proposal, if any
        choices are worth trying together with new coordinates."""

    def recentred(self, walkers: Walkers, rng: np.random.Generator) -> Floats:
        """Adapt to these chains, and give their hidden values in its new form."""

    def guessed(self, chains: int, rng: np.random.Generator) -> Floats:
        """Hidden values from a simple law that is near their posterior."""

    def log_guess(self, hidden: Floats) -> Floats:
        """That law's density."""

    def entropy(self, hidden: Floats) -> Floats:
        """Roughly the log volume that hidden values fill, judged from each chain's."""

    def report_given(self, points: Floats, hidden: Floats) -> tuple[Floats, int]:
        """`report`, with the hidden values of the draws that keep them."""


def recentred(target: ConditionalTarget, walkers: Walkers, rng: np.random.Generator) -> Walkers:
    """Once the target has adapted to them, and moved them."""
    hidden = target.recentred(walkers, rng)
    return target.moved(target.prepared(walkers.points), hidden, 0, rng)
