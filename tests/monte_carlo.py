"""Checks whose tolerances are in Monte Carlo standard errors.

Each refuses a sample that is too small to show the fault that it is there to find.
"""

import numpy as np
from scipy import special, stats

MOST_ERRORS = 4.5
# A Normal that is 5% too narrow lowers the mean square of the scores by 6.9 standard errors here.
LEAST_ESS = 10_000
# For each of four chains: enough for one fit that mixes well. `enough_draws` serves any fit.
DRAWS = 50_000
BATCHES = 200
MOST_RUNS = 64
_EVEN_RANKS = (np.arange(40_000) + 0.5) / 40_000


class TooFewDrawsError(Exception):
    """Not an `AssertionError`, so that no negative control passes for want of draws."""


def assert_mean(estimates, exact, *, detects, allowance=0.0):
    """The mean of independent estimates is `exact`, give or take its error and the allowance.

    The estimates must be enough to reject a mean that is off by `detects`.
    """
    mean, error = np.mean(estimates), stats.sem(estimates)
    tolerance = allowance + MOST_ERRORS * error
    assert abs(mean - exact) <= tolerance, f"{mean:.5g} ± {error:.2g} should be {exact:.5g}"
    if tolerance > detects:
        raise TooFewDrawsError(f"The tolerance is {tolerance:.3g}, which is over {detects:.3g}.")


def assert_covers(lower, upper, ideal, error):
    """The 95% intervals of many simulated sets hold the truth 95% of the time, to half a point.

    `ideal` is each set's best estimate, Normal about the truth with the known `error`. An
    equivariant interval from the same rows has an offset from it that is independent of it, so each
    set's chance of covering is known. Averaging these takes far fewer sets than counting hits.
    """
    chances = special.ndtr((upper - ideal) / error) - special.ndtr((lower - ideal) / error)
    assert_mean(chances, 0.95, allowance=0.005, detects=0.025)


def _statistics(ranks):
    """Functions of a draw's rank in (0, 1) that show its place, its width and its tails."""
    scores = special.ndtri(ranks)
    shares = {f"share below {p}": ranks < p for p in (0.005, 0.025, 0.16, 0.5, 0.84, 0.975, 0.995)}
    far = (ranks < 0.0025) | (ranks > 0.9975)
    return {"mean score": scores, "mean square score": scores**2, "far tails": far} | shares


def effective_size(values):
    """Of (chain, draw), by batch means, so that no diagnostic of the product is trusted."""
    parts = -(-BATCHES // len(values))
    length = values.shape[1] // parts
    means = values[:, : parts * length].reshape(-1, length).mean(axis=1)
    spread = means.var(ddof=1)
    return min(values.size, len(means) * values.var() / spread) if spread else values.size


def _ranks(values):
    return (stats.rankdata(values).reshape(values.shape) - 0.5) / values.size


def enough_draws(run, names, first_seed=0, ess=2.5 * LEAST_ESS):
    """{name: (chain, draw)} from `run(seed=, draws=)`, by default enough to compare with another.

    `run` gives a fit, or draws by name. Seeds are pooled, since one run's rare long stay in a tail
    can keep its ESS low at any length.
    """
    runs = []
    for seed in range(first_seed, first_seed + MOST_RUNS):
        found = run(seed=seed, draws=5000)
        runs.append(getattr(found, "draws", found))
        if len(runs) in (4, 8, 16, 32, MOST_RUNS):
            pooled = {name: np.vstack([each[name] for each in runs]) for name in names}
            series = (
                each for draws in pooled.values() for each in _statistics(_ranks(draws)).values()
            )
            if all(effective_size(each) > ess for each in series):
                break
    return pooled


def assert_same_distribution(draws, other, tail_ess=LEAST_ESS):
    """`draws` are (chain, draw). `other` is such draws too, or a frozen SciPy distribution.

    `tail_ess` is what the outermost percent needs, where an oracle's walkers may linger.
    """
    draws, exact = np.atleast_2d(draws), hasattr(other, "ppf")
    if exact:
        ranks = np.r_[other.cdf(draws.ravel()).clip(1e-9, 1 - 1e-9), _EVEN_RANKS]
    else:
        other = np.atleast_2d(other)
        ranks = _ranks(np.r_[draws.ravel(), other.ravel()])
    found = {}
    for name, values in _statistics(ranks).items():
        ours, theirs = np.split(values, [draws.size])
        inverse = 1 / effective_size(ours.reshape(draws.shape))
        inverse += 0 if exact else 1 / effective_size(theirs.reshape(other.shape))
        least = tail_ess if values.dtype == bool and values.var() < 0.01 else LEAST_ESS
        if 1 / inverse < least:
            raise TooFewDrawsError(f"The ESS of the {name} is {1 / inverse:.0f}, not {least}.")
        found[name] = float((ours.mean() - theirs.mean()) / (values.std() * np.sqrt(inverse)))
    wrong = {name: errors for name, errors in found.items() if not abs(errors) < MOST_ERRORS}
    assert not wrong, f"Standard errors off: {wrong}"


def assert_same_posterior(fit, other, names):
    """`names` are those of `fit`, or pairs (of `fit`, of `other`)."""
    for name in names:
        own, theirs = (name, name) if isinstance(name, str) else name
        assert_same_distribution(fit.draws[own], other.draws[theirs])


def assert_runs_agree(run, other_run, names, factors=None, tail_ess=LEAST_ESS):
    """`names` maps those of `run` to those of `other_run`, whose draws are larger by `factors`."""
    ours, theirs = enough_draws(run, names), enough_draws(other_run, names.values(), MOST_RUNS)
    for name, other_name in names.items():
        other = theirs[other_name] / (factors or {}).get(name, 1)
        assert_same_distribution(ours[name], other, tail_ess)


def assert_near(fit, ideal, *, shift=0.5, widths=(0.85, 1.2)):
    """The fit's medians and printed σ are close to `ideal`, which is {name: (estimate, error)}.

    `shift` and `widths` are in the ideal's errors, so a wider posterior gains nothing.
    """
    assert fit.converged
    for name, (estimate, error) in ideal.items():
        low, median, high = np.quantile(fit.draws[name], special.ndtr([-1, 0, 1]))
        moved, width = (median - estimate) / error, (high - low) / 2 / error
        assert abs(moved) < shift, f"{name} is {moved:.2f} errors from {estimate:.6g}"
        assert widths[0] < width < widths[1], f"{name} has {width:.2f} times the ideal error"


def ensemble_sampler(log_density, start, steps, rng):
    """Differential-evolution Metropolis: slow, simple, and sharing nothing with the product.

    `start` is (walker, parameter). Returns every tenth step of the last two thirds, as
    (parameter, walker, step).
    """
    walkers, size = start.shape
    state, height, half = start.copy(), log_density(start), walkers // 2
    kept = []
    for step in range(steps):
        for moving, fixed in (np.s_[:half], np.s_[half:]), (np.s_[half:], np.s_[:half]):
            first, second = state[fixed][rng.integers(half, size=(2, half))]
            length = 1.7 / np.sqrt(size) * np.exp(0.7 * rng.normal(size=(half, 1)))
            trial = state[moving] + length * (first - second)
            with np.errstate(all="ignore"):
                trial_height = log_density(trial)
            accepted = np.log(rng.random(half)) < trial_height - height[moving]
            state[moving][accepted], height[moving][accepted] = (
                trial[accepted],
                trial_height[accepted],
            )
        if step == steps // 6:  # a few walkers get lost on the way from the start
            order, lost = height.argsort(), walkers // 20
            state[order[:lost]], height[order[:lost]] = state[order[-lost:]], height[order[-lost:]]
        if step >= steps // 3 and step % 10 == 0:
            kept.append(state.copy())
    return np.transpose(kept)
