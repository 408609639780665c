"""What a run of the sampler leaves."""

from __future__ import annotations

from dataclasses import dataclass

from inlier.arrays import Floats, Ints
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

    def __post_init__(self) -> None:
        for array in self.draws, self.p_outlier, self.solution, *self.unreported.values():
            array.flags.writeable = False
