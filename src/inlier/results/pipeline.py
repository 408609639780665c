"""The one way from observations to a result, for single fits, groups and sensitivity alike.

It has three steps: `choose` the candidates from the data, `explore` their modes, and `conclude`.
"""

from __future__ import annotations

from inlier.data.observations import Observations
from inlier.data.spec import Spec
from inlier.defaults.choose import choose
from inlier.inference.exploration import Exploration, explore
from inlier.parallel import serial_blas
from inlier.progress import Progress
from inlier.results.checks import concerns
from inlier.results.result import Result

__all__ = ["choose", "conclude", "explore", "run"]

_MORE_DRAWS = (1, 2, 4)


def run(spec: Spec, observations: Observations, progress: Progress) -> Result:
    with serial_blas():
        return conclude(explore(choose(spec, observations), progress))


def conclude(exploration: Exploration, least_ess: float = 0) -> Result:
    """Sample and check. A run whose coefficients fall short of `least_ess` gets more draws."""
    model = exploration.model
    for more in _MORE_DRAWS:
        record = exploration.sample(more * model.spec.draws)
        ess = record.diagnostics.ess_bulk[: len(model.relation.names)].min()
        if not (record.converged and ess < least_ess):
            break
    result = Result(model, record)
    result.warnings = concerns(result, exploration.candidate)
    return result
