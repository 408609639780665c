"""What the posteriors with hidden values share."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.defaults.noise.candidate import Candidate
from inlier.inference.hidden.funnel import Funnel, Unfunnelled
from inlier.inference.posterior import Posterior
from inlier.inference.starts import starts
from inlier.model.layout import Values
from inlier.model.model import Model
from inlier.sampling.conditional import ConditionalSample
from inlier.sampling.hidden_target import Walkers
from inlier.sampling.modes import Ellipsoids
from inlier.simd import WIDTH


class HiddenPosterior(Posterior, ABC):
    """A `ConditionalTarget`. Hidden values are lane tables, with a column for each chain."""

    flags = slice(0)  # of the hidden values
    straightens = True  # whether its points hold a whole curve, whose ridges can be straightened

    def __init__(self, model: Model, candidate: Candidate) -> None:
        super().__init__(model, candidate.initial.typical_error)
        self.initial = candidate.initial
        self.loose = model.layout.size  # few levels, or a long memory, leave the relation loose too
        self._held = np.empty(0)

    def hold(self, hidden: Floats) -> None:
        self._held = hidden.copy()

    def held(self, chains: int) -> Floats:
        return np.repeat(self._held[:, None], chains, axis=1)

    @property
    def move_cost(self) -> float:
        return 2.5 * self.cost

    def log_density(self, points: Floats) -> Floats:
        return self.log_density_given(self.prepared(points), self.held(WIDTH), 0)

    def prepared(self, points: Floats) -> Floats:
        """The points, their values, their log prior density, and then the rows of `derived`."""
        values, log_prior = self.values_at(points)
        return np.vstack(
            [points, values.table, log_prior, *self.derived(points, self.whole(values))]
        )

    def derived(self, points: Floats, values: Values) -> list[Floats]:
        """Whatever else follows from the points alone."""
        return []

    def unpacked(self, prepared: Floats) -> tuple[Values, Floats, Floats]:
        """The model's values, the log prior density of the points, and what was `derived`."""
        d = self.layout.size
        values = Values(self.layout, prepared[d : 2 * d], narrow=self.precision.narrow)
        return self.whole(values), prepared[2 * d], prepared[2 * d + 1 :]

    def whole(self, values: Values) -> Values:
        """In the model's layout, with zeros for what is hidden."""
        if self.layout is self.model.layout:
            return values
        table = np.zeros((self.model.layout.size, values.size))
        table[: self.layout.size] = values.table
        return values._replace(layout=self.model.layout, table=table)

    def log_volume(self, points: Floats) -> float:
        return 0.0

    def entropy(self, hidden: Floats) -> Floats:
        return -self.log_guess(hidden)

    def report_given(self, points: Floats, hidden: Floats) -> tuple[Floats, int]:
        return self.report(points)

    def starts(self) -> Ellipsoids:
        return starts(self, self.initial)

    def funnel(self, centre: Floats, root: Floats) -> Funnel | None:
        """How the relation widens with the noise, about a start."""
        return None

    def without_funnel(self, found: Ellipsoids) -> Ellipsoids:
        """Take up coordinates that have none, and give these starts in them."""
        best = self.log_density(found.centres.T).argmax()
        if (funnel := self.funnel(found.centres[best], found.roots[best])) is None:
            return found
        self.take_up(change := Unfunnelled(self.layout, funnel, found.centres[best]))
        return change.straighten(found)

    @property
    def kept_size(self) -> int:
        """How many of the hidden values, from the first, are worth keeping."""
        return len(self._held)

    def kept_draws(self, draws: int) -> int:
        """How many of each chain's draws keep their hidden values."""
        return 0

    def values_of(self, sample: ConditionalSample, kept: Ints) -> tuple[Values, Values]:
        """Of all the draws, and of those that the rows can be judged by."""
        values = self.values_at(sample.points)[0]
        return values, values

    def switched(self, hidden: Floats, rng: np.random.Generator) -> Floats | None:
        return None

    @abstractmethod
    def log_density_given(self, prepared: Floats, hidden: Floats, first: int) -> Floats: ...

    @abstractmethod
    def moved(
        self, prepared: Floats, hidden: Floats, turn: int, rng: np.random.Generator
    ) -> Walkers: ...

    @abstractmethod
    def recentred(self, walkers: Walkers, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def guessed(self, chains: int, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def log_guess(self, hidden: Floats) -> Floats: ...
