"""Finding the modes of a posterior with hidden values, and sampling it."""

from __future__ import annotations

import numpy as np

from inlier.arrays import evenly
from inlier.defaults.noise.candidate import Candidate
from inlier.inference.hidden.base import HiddenPosterior
from inlier.inference.outlier_probabilities import outlier_probabilities
from inlier.inference.record import Record
from inlier.inference.solutions import label_solutions
from inlier.inference.straightening import is_bent, straightened
from inlier.progress import Progress
from inlier.sampling.conditional import sample_conditional, settle, with_missed_modes
from inlier.sampling.modes import find_modes
from inlier.sampling.target import Evaluator


class HiddenExploration:
    """As `Exploration`."""

    def __init__(self, candidate: Candidate, target: HiddenPosterior, progress: Progress) -> None:
        self.candidate, self.model, self._target = candidate, target.model, target
        first = target.starts()
        if target.straightens and is_bent(target, first.centres[0], first.roots[0]):
            first = straightened(target, candidate.initial, first)
        with np.errstate(all="ignore"):
            first = target.without_funnel(first)
        self._evaluate = evaluate = Evaluator(target, progress)
        self._rng = np.random.Generator(np.random.SFC64(self.model.spec.seed))
        self._settled = settle(evaluate, target, find_modes(evaluate, first), self._rng)
        if not self.model.dependence.correlates_noise:  # whose kernels have only one precision
            target.precision.choose(evaluate, self._settled.modes)
        self.log_odds = self._settled.log_mass + candidate.log_prior
        self._has_run = False

    def sample(self, draws: int) -> Record:
        """With so many draws in each chain."""
        model, target, evaluate = self.model, self._target, self._evaluate
        modes, chains = self._settled.modes, model.spec.chains
        kept = (
            np.arange(chains)[:, None] * draws + evenly(target.kept_draws(draws), draws)
        ).ravel()
        if self._has_run:  # an earlier run has changed the form of the hidden values
            self._settled = settle(evaluate, target, modes, self._rng)
        modes = with_missed_modes(evaluate, self._settled.modes, self._rng)
        self._has_run = True
        found = sample_conditional(
            evaluate, target, modes, self._settled.walkers, (chains, draws), kept, self._rng
        )
        if not target.precision.held(evaluate, found.points):
            return self.sample(draws)
        with np.errstate(all="ignore"):
            values, joint = target.values_of(found, kept)
        p_outlier = found.tally
        if p_outlier is None:
            p_outlier = outlier_probabilities(model, model.likelihood, joint, evaluate.progress)
        rows, solution = model.layout.relation, np.zeros(values.size, dtype=np.int64)
        if len(found.points[rows]):
            solution = label_solutions(
                found.points[rows], modes.centres[:, rows], modes.roots[:, rows]
            )
        return Record(
            draws=found.reported,
            unreported=model.unreported(values),
            diagnostics=found.diagnostics,
            converged=found.converged,
            joint_log_evidence=found.log_evidence,
            p_outlier=p_outlier,
            solution=solution,
            evaluations=found.evaluations,
            effects=joint.effects,
        )
