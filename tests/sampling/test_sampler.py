"""The sampler on awkward densities whose quantiles and integral are known."""

from dataclasses import dataclass

import numpy as np
import pytest
from monte_carlo import (
    LEAST_ESS,
    MOST_ERRORS,
    assert_same_distribution,
    effective_size,
    enough_draws,
)
from scipy import stats

from inlier.progress import Progress
from inlier.sampling.chains import held_in_turn, local_moves, weigh
from inlier.sampling.modes import Ellipsoids, find_modes
from inlier.sampling.proposal import StudentMixture
from inlier.sampling.refitting import refit
from inlier.sampling.sampler import sample
from inlier.sampling.skew import Unskewed
from inlier.sampling.target import Evaluator


@dataclass
class Warped:
    """A density that `to_normal` maps to independent standard Normals."""

    to_normal: object
    log_jacobian: object
    loose: int
    cost: float = 200.0
    rows: int = 1
    threads: int = 1

    def log_density(self, points):
        density = stats.norm.logpdf(self.to_normal(points)).sum(axis=0) + self.log_jacobian(points)
        return np.nan_to_num(density, nan=-np.inf, neginf=-np.inf)

    def log_volume(self, points):
        return 0.0

    def report(self, points):
        return self.to_normal(points), len(points)


TARGETS = {
    "banana": Warped(lambda p: np.array([p[0], (p[1] - p[0] ** 2) * 5]), lambda p: np.log(5), 2),
    "funnel": Warped(
        lambda p: np.vstack([p[0], p[1:] * np.exp(-p[0])]), lambda p: -3 * p[0], loose=4
    ),
    "heavy tails": Warped(np.arcsinh, lambda p: -np.log(np.hypot(1, p)).sum(axis=0), 3),
}


def run(target, centres, seed=0, draws=5000):
    evaluate = Evaluator(target, Progress())
    roots = np.tile(np.eye(centres.shape[1]), (len(centres), 1, 1))
    modes = find_modes(evaluate, Ellipsoids(centres, roots))
    return sample(evaluate, modes, (4, draws), np.random.default_rng(seed), ridges=True)


@pytest.mark.parametrize("name", TARGETS)
def test_curved_and_heavy_densities_converge(name):
    found = run(TARGETS[name], np.ones((1, TARGETS[name].loose)), draws=1000)
    assert found.converged
    assert found.log_evidence == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("name", TARGETS)
def test_curved_and_heavy_densities_are_right_over_many_seeds(name):
    target = TARGETS[name]

    def checked_run(seed, draws):
        found = run(target, np.ones((1, target.loose)), seed, draws)
        assert found.converged
        assert found.log_evidence == pytest.approx(0, abs=0.05)
        return found.reported

    for draws in enough_draws(checked_run, range(target.loose), ess=1.3 * LEAST_ESS).values():
        assert_same_distribution(draws, stats.norm())


def test_modes_of_unlike_width_get_their_own_mass():
    class TwoModes(Warped):
        def log_density(self, points):
            wide = np.log(0.8) + stats.norm.logpdf(points).sum(axis=0)
            return np.logaddexp(wide, np.log(0.2) + stats.norm.logpdf(points, 50, 0.01).sum(axis=0))

    found = run(TwoModes(lambda p: p, None, 3), np.array([[1.0, 0, 2], [50, 50.02, 50]]))
    narrow = found.reported[0] > 25
    assert effective_size(narrow) > LEAST_ESS
    assert narrow.mean() == pytest.approx(0.2, abs=MOST_ERRORS * np.sqrt(0.16 / LEAST_ESS))
    assert found.log_evidence == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("count", [1, 7, 50, 400])
def test_each_proposal_is_held_for_its_weight(count):
    rng = np.random.default_rng(count)
    weights = np.r_[0.0, rng.lognormal(0, 2, 47), 0.0, 0.0]
    with np.errstate(divide="ignore"):
        chains = [held_in_turn(np.log(weights), count, rng) for _ in range(2000)]
    assert all(len(each) == count and (np.diff(each) >= 0).all() for each in chains)
    stays = np.array([np.bincount(each, minlength=50) for each in chains])
    expected = count * weights / weights.sum()
    assert (np.abs(stays - expected) < 1).all()
    assert not stays[:, weights == 0].any()
    np.testing.assert_allclose(stays.mean(axis=0), expected, atol=MOST_ERRORS * 0.5 / 2000**0.5)


def test_unskewing_keeps_the_integral_and_brings_the_density_nearer_to_its_mode():
    mix = np.array([[1.0, 0, 0], [0.8, 0.6, 0], [0.5, -2, 0.1]])

    class Skewed(Warped):
        def log_density(self, points):
            first, second, third = np.linalg.solve(mix, points)
            density = stats.gumbel_l.logpdf(first) + stats.gumbel_r.logpdf(second)
            return density + stats.norm.logpdf(third) - np.log(0.06)

    target = Skewed(None, None, loose=2)
    evaluate = Evaluator(target, Progress())
    modes = find_modes(evaluate, Ellipsoids(np.zeros((1, 3)), mix[None]))
    unskewed = Unskewed.about(evaluate, modes)
    proposal = StudentMixture.of(np.ones(1), modes.centres, modes.roots, 10.0)
    points = proposal.draw(np.random.default_rng(0), 200_000)
    skewed, log_jacobian = unskewed.bend(points)
    with np.errstate(over="ignore"):
        before, after = (
            np.exp(density - proposal.log_density(points))
            for density in (target.log_density(points), target.log_density(skewed) + log_jacobian)
        )
    assert after.mean() == pytest.approx(1, abs=MOST_ERRORS * stats.sem(after))
    assert after.var() < before.var() / 3
    there = Ellipsoids(skewed[:, :5].T, np.tile(mix, (5, 1, 1)))
    np.testing.assert_allclose(unskewed.straighten(there).centres, points[:, :5].T, atol=1e-9)


@pytest.mark.parametrize("d", [1, 2, 5])
def test_a_proposal_draws_from_the_density_that_it_reports(d):
    rng = np.random.default_rng(d)
    weights, centres = np.array([0.3, 0.7]), rng.normal(size=(2, d))
    roots, dofs = np.tril(rng.normal(size=(2, d, d)), -1) + np.eye(d), np.array([3.0, 40.5])
    mixture = StudentMixture(weights, centres, roots, dofs)
    points = mixture.draw(rng, 50_001)
    parts = zip(centres, roots @ roots.transpose(0, 2, 1), dofs, strict=True)
    densities = [stats.multivariate_t(*part).pdf(points.T) for part in parts]
    np.testing.assert_allclose(mixture.log_density(points), np.log(weights @ densities), atol=1e-7)
    for axis in [*np.eye(d), *rng.normal(size=(3, d))]:
        along = stats.t(dofs, centres @ axis, np.linalg.norm(axis @ roots, axis=1))
        normal = stats.norm.ppf(along.cdf((axis @ points)[:, None]) @ weights)
        assert_same_distribution(normal, stats.norm())


def test_refitting_survives_a_component_far_thinner_than_its_rounding():
    rng = np.random.default_rng(0)
    thin = np.array([[[1.0, 0, 0], [1, 1e-9, 0], [1, 1e-9, 1e-9]]])
    mixture = StudentMixture(np.ones(1), np.zeros((1, 3)), thin, np.array([6.0]))
    for _ in range(20):
        refitted = refit(mixture, mixture.draw(rng, 500), np.full(500, 1 / 500), 0, rng)
        assert (refitted.roots.diagonal(axis1=1, axis2=2) > 0).all()


def test_local_moves_keep_exact_draws_exact_under_a_poor_proposal():
    rng, target = np.random.default_rng(0), TARGETS["banana"]
    normal = rng.normal(size=(2, 40_000))
    points = np.array([normal[0], normal[1] / 5 + normal[0] ** 2])
    roots = np.array([[[0.5, 0], [0.3, 1]], [[2, 0], [0, 0.4]]])
    poor = StudentMixture(
        np.array([0.3, 0.7]), np.array([[1.0, 2], [-1, 0]]), roots, np.array([3.0, 9])
    )
    evaluate = Evaluator(target, Progress())
    moved = local_moves(evaluate, poor, weigh(evaluate, poor, points), 30, rng).points
    assert (moved != points).all(axis=0).mean() > 0.95
    for draws in target.to_normal(moved):
        assert_same_distribution(draws, stats.norm())
