"""Running the sampler on a posterior, and keeping what it found."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inlier.arrays import Floats, Ints
from inlier.models.curves import CurveMean
from inlier.models.marginal_x import PopulationPosterior
from inlier.models.posterior import Posterior
from inlier.models.starts import has_ridges, open_directions, plateaus, starts
from inlier.models.straightening import Straightened, is_bent
from inlier.progress import Progress
from inlier.results.outliers import outlier_probabilities
from inlier.results.solutions import label_solutions
from inlier.sampling.diagnostics import Diagnostics
from inlier.sampling.modes import Ellipsoids, find_modes
from inlier.sampling.outline import Outline, with_open_ends
from inlier.sampling.sampler import sample
from inlier.sampling.target import Evaluator


@dataclass(frozen=True)
class Record:
    """All that a run adds to its specification and data."""

    draws: Floats  # (parameter, chain, draw), in the data's units
    latent: Floats  # (parameter, chain × draw): the population of true x, standardised
    diagnostics: Diagnostics
    converged: bool
    joint_log_evidence: float  # of y, and of any x that has errors
    p_outlier: Floats  # of the kept rows; NaN where the family has no outliers
    solution: Ints  # of each draw; 0 is the likeliest
    evaluations: int  # passes over the data that the chains made


def infer(posterior: Posterior, progress: Progress) -> tuple[Posterior, Record]:
    """The posterior that was sampled, which may be a rival of the one given, and its record."""
    inference = explore(posterior, progress)
    return inference.posterior, inference.record(posterior.spec.draws)


def explore(posterior: Posterior, progress: Progress) -> Inference:
    """Find the modes; with uneven scatter, if that explains the data better than outliers do."""
    even = Inference(posterior, progress)
    if not (posterior.suspicion and (rival := posterior.suspicion.rival())):
        return even
    scatter, least_gain = rival
    uneven = Inference(Posterior(posterior.spec, posterior.observations, scatter), progress)
    return uneven if uneven.log_mass > even.log_mass + least_gain else even


class Inference:
    """A posterior whose modes have been found, ready to be sampled."""

    def __init__(self, posterior: Posterior, progress: Progress) -> None:
        self.posterior = posterior
        (centres, roots), wide = starts(posterior), plateaus(posterior)
        bent = is_bent(posterior, centres[0], roots[0])
        self._straight = Straightened.of(posterior) if bent else None  # it costs evaluations
        if self._straight:
            centres, roots = self._straight.straighten(centres, roots)
            wide = wide and self._straight.straighten(*wide)
        self._evaluate = Evaluator(self._straight or posterior, progress)

        modes = find_modes(self._evaluate, Ellipsoids(centres, roots))
        if isinstance(posterior.mean, CurveMean) and len(modes.masses) > 1:
            fits = posterior.split(self._values_at(modes.centres.T)).relation.T
            modes = modes[~posterior.mean.relabellings(fits, posterior.survey.precisions)]
        self._modes, self.log_mass = modes, float(np.logaddexp.reduce(modes.masses))
        self._outline = Outline.about(
            self._evaluate,
            with_open_ends(self._evaluate, modes, open_directions(posterior)),
            wide and Ellipsoids(*wide),
            ridges=bent or has_ridges(posterior),
        )

    def record(self, draws: int) -> Record:
        """Sample, with so many draws in each chain."""
        posterior, evaluate, size = self.posterior, self._evaluate, len(self.posterior.mean.names)
        rng = np.random.Generator(np.random.SFC64(posterior.spec.seed))
        found = sample(evaluate, self._outline, (posterior.spec.chains, draws), rng)
        values = self._values_at(found.points)
        return Record(
            draws=found.reported,
            latent=posterior.split(values).population.copy(),
            diagnostics=found.diagnostics,
            converged=found.converged,
            joint_log_evidence=found.log_evidence,
            p_outlier=outlier_probabilities(
                posterior, posterior.likelihood, values, evaluate.progress
            ),
            solution=label_solutions(
                found.points[-size:], self._modes.centres[:, -size:], self._modes.roots[:, -size:]
            ),
            evaluations=found.evaluations,
        )

    def _values_at(self, points: Floats) -> Floats:
        coordinates = self._straight.bend(points)[0] if self._straight else points
        return self.posterior.parameters.values_at(coordinates)[0]


def log_evidence_of_x(posterior: Posterior, values: Floats) -> float:
    """The part of the joint evidence that is due to predictors with errors."""
    if not posterior.population:
        return 0.0
    target = PopulationPosterior(posterior, posterior.population, posterior.split(values[:, :1]))
    start = Ellipsoids(*target.start_from(posterior.split(values[:, :256]).population))
    evaluate = Evaluator(target, Progress())
    outline = Outline.about(evaluate, find_modes(evaluate, start))
    rng = np.random.default_rng(posterior.spec.seed)
    return sample(evaluate, outline, (4, 500), rng).log_evidence
