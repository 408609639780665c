"""Does the default cover the slope under each kind of noise, clean and with gross errors?

python -m benchmarks.noise [--sets N] [--rows N ...] [--kind TEXT]
"""

import argparse
import warnings
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from scipy import signal, stats

import inlier
from benchmarks.tables import print_table

GROSS_SHARE, GROSS_SDS = 0.1, (8, 30)


def _line(noise):
    """y = 5 + 2 x on even steps of x. `noise(x, mean, rng)` gives errors and their sd."""

    def simulate(n, rng):
        x = np.sort(rng.uniform(1, 10, n))
        errors, sd = noise(x, 5 + 2 * x, rng)
        return x, 5 + 2 * x + errors, sd, 2.0

    return simulate


def _serial(rho):
    def noise(x, mean, rng):
        shocks = rng.normal(size=len(x) + 50) * (1 - rho**2) ** 0.5
        return signal.lfilter([1], [1, -rho], shocks)[50:], 1.0

    return _line(noise)


def _scaled(law, share=None):
    """Noise of a SciPy law, of unit sd or of a `share` of the mean."""

    def noise(x, mean, rng):
        sd = share * mean if share else 1.0
        return sd * (law.rvs(len(x), random_state=rng) - law.mean()) / law.std(), sd

    return _line(noise)


def _standards(n, rng):
    x = np.geomspace(1, 1000, n)
    return x, x * (1 + 0.05 * rng.normal(size=n)), 0.05 * x, 1.0


def _counts(n, rng):
    x = rng.uniform(0, 10, n)
    return x, rng.poisson(0.5 + 2 * x).astype(float), np.sqrt(0.5 + 2 * x), 2.0


def _two_levels(draw, effect, sds):
    def simulate(n, rng):
        x = np.arange(n) % 2.0
        return x, draw(x, rng).astype(float), np.take(sds, x.astype(int)), effect

    return simulate


def _replicates(n, rng):
    groups = max(n // 8, 4)
    x, sample = rng.normal(size=groups), np.arange(n) % groups
    y = 2 * x[sample] + rng.normal(size=groups)[sample] + 0.5 * rng.normal(size=n)
    return x[sample], y, 1.1, 2.0


KINDS = {
    "even": _scaled(stats.norm()),
    "growing with the signal": _scaled(stats.norm(), 0.1),
    "5% over three decades": _standards,
    "by category": _two_levels(lambda x, rng: rng.normal(x, 1 + 4 * x), 1.0, [1, 5]),
    "skewed upwards": _scaled(stats.expon()),
    "skewed downwards": _scaled(stats.gumbel_l()),
    "lognormal": _scaled(stats.lognorm(0.8), 0.95),
    "counts": _counts,
    "yes or no": _two_levels(lambda x, rng: rng.random(len(x)) < 0.25 + 0.3 * x, 0.3, [0.5, 0.5]),
    "scores": _two_levels(lambda x, rng: 1 + rng.binomial(5, 0.2 + 0.2 * x), 1.0, [1, 1]),
    "heaped at zero": _two_levels(
        lambda x, rng: (rng.random(len(x)) < 0.5) * rng.gamma(3, 1 + x), 1.5, [2, 4]
    ),
    "serial, 0.5": _serial(0.5),
    "serial, 0.8": _serial(0.8),
    "shared among replicates": _replicates,
    "overdispersed counts": _two_levels(
        lambda x, rng: rng.poisson((2 + 2 * x) * rng.gamma(0.7, 1 / 0.7, len(x))), 2.0, [2.8, 5.2]
    ),
    "mostly zero": _two_levels(
        lambda x, rng: (rng.random(len(x)) < 0.3) * rng.gamma(2, 1 + x), 0.6, [1.2, 2.4]
    ),
    "titres": _two_levels(
        lambda x, rng: 2 ** rng.binomial(6, 0.3 + 0.2 * x), 1.5**6 - 1.3**6, [4.9, 10.7]
    ),
    "piled up near zero": _scaled(stats.gamma(0.25), 2.0),
    "heavy tails": _scaled(stats.t(4)),
}


def trial(kind, rows, spoilt, seed):
    """(covered, share of good rows flagged, width over that of least squares, converged)"""
    rng = np.random.default_rng([6, list(KINDS).index(kind), seed])
    x, y, sd, slope = KINDS[kind](rows, rng)
    bad = rng.permutation(rows) < round(GROSS_SHARE * rows) * spoilt
    plain = stats.linregress(x[~bad], y[~bad]).stderr * stats.t.ppf(0.975, (~bad).sum() - 2)
    y = y + bad * sd * rng.uniform(*GROSS_SDS, rows) * rng.choice([-1, 1], rows)
    try:
        with warnings.catch_warnings(action="ignore", category=inlier.FitWarning):
            fit = inlier.fit_line(x, y, threads=1, draws=500, seed=seed)
    except inlier.InputError:  # a few rows of yes or no can all be the same
        return [np.nan] * 4
    low, high = np.quantile(fit.draws["x"], [0.025, 0.975])
    flagged = np.mean(fit.p_outlier[~bad] >= 0.95)
    return low < slope < high, flagged, (high - low) / 2 / (plain or np.nan), fit.converged


def report(kinds, sizes, sets):
    def cell(kind, rows, spoilt):
        found = np.array(Parallel(-1)(delayed(trial)(kind, rows, spoilt, s) for s in range(sets)))
        covered, flagged, _, converged = np.nanmean(found, axis=0)
        return f"{covered:.0%}", f"{flagged:.1%}", f"{np.nanmedian(found[:, 2]):.2f}", converged

    def row(kind, rows):
        clean, spoilt = cell(kind, rows, False), cell(kind, rows, True)
        return kind, rows, *clean[:3], *spoilt[:2], f"{(clean[3] + spoilt[3]) / 2:.1%}"

    header = [f"Noise, {sets} sets each", "Rows", "Coverage", "Good rows flagged", "Width over LS"]
    header += ["Coverage, 10% gross", "Good rows flagged", "Converged"]
    print_table(header, (row(*each) for each in product(kinds, sizes)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="simulated sets of each kind")
    parser.add_argument("--rows", type=int, nargs="+", default=[8, 12, 24, 100])
    parser.add_argument("--kind", default="", help="only the kinds whose name has this text")
    arguments = parser.parse_args()
    report([each for each in KINDS if arguments.kind in each], arguments.rows, arguments.sets)
