"""What a run of the sampler leaves."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from inlier.arrays import Floats, Ints, evenly
from inlier.sampling.diagnostics import Diagnostics


@dataclass(frozen=True)
class Record:
    """All that a run adds to its model. Its arrays cannot be written to."""

    draws: Floats  # (parameter, chain, draw), in the data's units
    unreported: dict[str, Floats]  # of `Model.unreported`; each (size, chain × draw)
    diagnostics: Diagnostics
    converged: bool
    joint_log_evidence: float  # of y, and of any x that has errors
    p_outlier: Floats  # of the kept rows; NaN where the model has no outliers
    solution: Ints  # of each draw; 0 is the likeliest
    evaluations: int  # passes over the data that the chains made
    noise: tuple[tuple[str, float], ...] = ()  # each kind that was weighed, and its probability
    widening: float = 1.0  # the most that an interval of the relation was widened by
    # (level × term, draw) of any pooled groups. If they are many, only the draws that `thinned`
    # leaves have them.
    effects: Floats | None = None

    def __post_init__(self) -> None:
        for array in self.draws, self.p_outlier, self.solution, *self.unreported.values():
            array.flags.writeable = False

    def positions(self, most: int) -> Ints:
        """Of at most `most` draws, evenly spread, and at least one in each chain."""
        _, chains, length = self.draws.shape
        steps = evenly(min(max(most // chains, 1), length), length)
        return np.asarray(np.arange(chains)[:, None] * length + steps).ravel()

    def thinned(self, most: int) -> Record:
        """With the draws at `positions`, among those that have any effects."""
        effects = self.effects
        if effects is not None and effects.shape[1] < len(self.solution):
            fewer = replace(self, effects=None).thinned(effects.shape[1])
            return replace(fewer, effects=effects).thinned(most)
        if len(flat := self.positions(most)) == len(self.solution):
            return self
        size, chains, _ = self.draws.shape
        return replace(
            self,
            draws=self.draws.reshape(size, -1)[:, flat].reshape(size, chains, -1),
            unreported={name: values[:, flat] for name, values in self.unreported.items()},
            solution=self.solution[flat],
            effects=None if effects is None else effects[:, flat],
        )
