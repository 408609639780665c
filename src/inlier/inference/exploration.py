"""Finding a model's modes, weighing rival models by them, and sampling."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace

import numpy as np

from inlier.arrays import Floats
from inlier.defaults.noise.candidate import Candidate
from inlier.inference.first_climb import nearer_starts
from inlier.inference.hidden.coefficients import CoefficientPosterior, can_hide_coefficients
from inlier.inference.hidden.exploration import HiddenExploration
from inlier.inference.outlier_probabilities import outlier_probabilities, overlap
from inlier.inference.posterior import Posterior
from inlier.inference.record import Record
from inlier.inference.selection import corrected_predictors, is_selected
from inlier.inference.solutions import label_solutions, with_strays_apart
from inlier.inference.starts import NoStartError, has_ridges, open_directions, plateaus, starts
from inlier.inference.straightening import is_bent, straightened
from inlier.model.constants import EVIDENCE_TOLERANCE, OVERLAP_CHARGE
from inlier.model.layout import Values
from inlier.model.model import Model
from inlier.progress import Progress
from inlier.sampling import tuning
from inlier.sampling.adaptation import PoorProposalError
from inlier.sampling.diagnostics import diagnose
from inlier.sampling.initial_proposal import with_open_ends
from inlier.sampling.modes import find_modes, with_plateau_widths
from inlier.sampling.sampler import sample
from inlier.sampling.skew import Unskewed
from inlier.sampling.target import Evaluator

_APART = 3.0  # standard deviations, between modes that are distinct relations
_NEARLY_NORMAL = 0.25  # the sd of log weights, less their linear trend
_LOG_SQRT_2PI = np.log(2 * np.pi) / 2


def explore(candidates: Sequence[Candidate], progress: Progress) -> list[Explored]:
    """The candidates and their modes, likeliest first. A rival that cannot start is left out."""
    tolerance = EVIDENCE_TOLERANCE if len(candidates) > 1 else None
    explored = [_explored(candidates[0], progress, tolerance)]
    if isinstance(first := explored[0], Exploration) and is_selected(first.model):
        predictors = corrected_predictors(first.model, first.mode)
        candidates = [
            replace(each, choices=replace(each.choices, predictors=predictors))
            for each in candidates
        ]
        explored = [_explored(candidates[0], progress, tolerance)]
    for rival in candidates[1:]:
        with suppress(NoStartError):
            best = max(each.log_odds for each in explored)
            explored.append(_explored(rival, progress, tolerance, best))
    return sorted(explored, key=lambda each: -each.log_odds)


def _explored(
    candidate: Candidate, progress: Progress, tolerance: float | None, to_beat: float = -np.inf
) -> Explored:
    model = Model(candidate.initial.spec, candidate.initial.observations, candidate.choices)
    if model.relation.hidden_levels:
        from inlier.inference.hidden.curve_levels import CurveLevelPosterior

        return HiddenExploration(candidate, CurveLevelPosterior(model, candidate), progress)
    if model.dependence.populations:
        from inlier.inference.hidden.levels import PooledPosterior

        return HiddenExploration(candidate, PooledPosterior(model, candidate), progress)
    if model.dependence.correlates_noise:
        from inlier.inference.hidden.flags import FlagPosterior

        return HiddenExploration(candidate, FlagPosterior(model, candidate), progress)
    if _is_crowded(model) and can_hide_coefficients(model):
        return HiddenExploration(candidate, CoefficientPosterior(model, candidate), progress)
    return Exploration(candidate, model, progress, tolerance, to_beat)


def _is_crowded(model: Model) -> bool:
    size = len(model.relation.names)
    return size > tuning.MANY_COEFFICIENTS or size**2 > tuning.CROWDING * max(
        len(model.observations), 100
    )


class Exploration:
    """A model whose modes have been found, ready to be sampled."""

    def __init__(
        self,
        candidate: Candidate,
        model: Model,
        progress: Progress,
        tolerance: float | None,
        to_beat: float,
    ) -> None:
        """Its climb ends early if its log odds cannot come near `to_beat`."""
        self.candidate, self.model, initial = candidate, model, candidate.initial
        self._posterior = posterior = Posterior(model, initial.typical_error)
        first = starts(posterior, initial)
        self._bent = is_bent(posterior, first.centres[0], first.roots[0])
        if self._bent:  # straightening costs evaluations
            first = straightened(posterior, initial, first)
        self._evaluate = Evaluator(posterior, progress)
        posterior.precision.choose(self._evaluate, first)
        first = nearer_starts(self._evaluate, posterior, initial, first)
        # Laplace's approximation gives the log odds as the modes' log mass and this.
        offset = model.layout.size * _LOG_SQRT_2PI + candidate.log_prior
        blur = posterior.precision.blur
        modes = find_modes(self._evaluate, first, tolerance, blur, to_beat - offset)
        if not model.relation.linear:
            modes = with_plateau_widths(self._evaluate, modes)
        if not model.relation.linear and len(modes.masses) > 1:
            fits = self._values_at(modes.centres.T).relation.T
            with np.errstate(all="ignore"):
                modes = modes[~initial.fitter.relabellings(fits, initial.precisions)]
        self._modes, self.log_odds = modes, float(np.logaddexp.reduce(modes.masses)) + offset
        if candidate.pays_for_overlap:
            charge = OVERLAP_CHARGE * overlap(model, self.mode)
            self.candidate = replace(candidate, log_prior=candidate.log_prior - charge)
            self.log_odds -= charge

    @property
    def mode(self) -> Values:
        return self._values_at(self._modes.centres[:1].T)._replace(narrow=False)

    def sample(self, draws: int) -> Record:
        """With so many draws in each chain."""
        model, initial, rows = self.model, self.candidate.initial, self.model.layout.relation
        posterior = copy(self._posterior)
        evaluate = Evaluator(posterior, self._evaluate.progress)
        modes = with_open_ends(evaluate, self._modes, open_directions(model))
        dear = model.spec.chains * draws * posterior.cost > tuning.WORTH_UNSKEWING_NS
        if unskewed := dear and Unskewed.about(evaluate, modes):
            posterior.take_up(unskewed)
            modes = unskewed.straighten_modes(modes)
        wide = plateaus(posterior, initial)
        try:
            found = sample(
                evaluate,
                modes,
                (model.spec.chains, draws),
                np.random.Generator(np.random.SFC64(model.spec.seed)),
                plateaus=wide and posterior.straighten(wide),
                ridges=self._bent or has_ridges(model, initial),
                may_give_up=self._suits_gradients(),
            )
        except PoorProposalError:
            target = CoefficientPosterior(model, self.candidate)
            return HiddenExploration(self.candidate, target, evaluate.progress).sample(draws)
        if not posterior.precision.held(evaluate, found.points):
            return self.sample(draws)
        points = unskewed.bend(found.points)[0] if unskewed else found.points
        values, points = self._values_at(points), points[rows]
        solution = label_solutions(points, self._modes.centres[:, rows], self._modes.roots[:, rows])
        if model.relation.linear:
            solution = with_strays_apart(points, solution)
        return Record(
            draws=found.reported,
            unreported=model.unreported(values),
            diagnostics=found.diagnostics,
            converged=found.converged,
            joint_log_evidence=found.log_evidence,
            p_outlier=outlier_probabilities(model, model.likelihood, values, evaluate.progress),
            solution=solution,
            evaluations=found.evaluations,
        )

    def approximate(self) -> Record | None:
        """Draws of Laplace's approximation, if the density at some of them bears it out."""
        model, spec, modes = self.model, self.model.spec, self._modes
        if len(modes.masses) > 1 or self._bent:
            return None
        rng, size = np.random.default_rng(spec.seed), model.layout.size
        z = rng.standard_normal((size, max(spec.chains * spec.draws, count := 3 * size + 32)))
        points = modes.centres[0, :, None] + modes.roots[0] @ z
        log_weights = self._evaluate(points[:, :count]) + (z[:, :count] ** 2).sum(axis=0) / 2
        if not np.isfinite(log_weights).all():
            return None
        design = np.vstack([np.ones(count), z[:, :count]]).T
        trend = np.linalg.lstsq(design, log_weights - log_weights.mean())[0]
        if np.std(log_weights - design @ trend) > _NEARLY_NORMAL:
            return None
        points += modes.roots[0] @ trend[1:, None]  # the climb stopped a little short of the mode
        values = self._values_at(points[:, : spec.chains * spec.draws])
        draws = model.draws_of(values).reshape(-1, spec.chains, spec.draws)
        return Record(
            draws=draws,
            unreported=model.unreported(values),
            diagnostics=diagnose(draws),
            converged=True,
            joint_log_evidence=self.log_odds - self.candidate.log_prior,
            p_outlier=outlier_probabilities(model, model.likelihood, values, Progress()),
            solution=np.zeros(values.size, dtype=np.int64),
            evaluations=count,
        )

    def _suits_gradients(self) -> bool:
        """They follow one relation, so where there may be several they take more coefficients."""
        model, modes, rows = self.model, self._modes, self.model.layout.relation
        if (size := len(model.relation.names)) < min(tuning.SEVERAL_COEFFICIENTS):
            return False
        widths = np.linalg.norm(modes.roots[0, rows], axis=1)
        apart = (np.ptp(modes.centres[:, rows], axis=0) > _APART * widths).any()
        least = tuning.SEVERAL_COEFFICIENTS[
            bool(apart or has_ridges(model, self.candidate.initial))
        ]
        return size >= least and can_hide_coefficients(model)

    def _values_at(self, points: Floats) -> Values:
        return self._posterior.values_at(points)[0]


Explored = Exploration | HiddenExploration
