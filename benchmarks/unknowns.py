"""Do the intervals of unknowns cover their true x? python -m benchmarks.unknowns [--sets N]

Each set is a standard curve of eight levels in triplicate under the default model, which is not
told the kind of noise. Where a set is spoilt, one standard and one of each unknown's three
replicates are 8 to 30 standard deviations off. An interval that is a limit counts like any other.
"""

import argparse
import warnings
from itertools import product

import numpy as np

import inlier
from benchmarks.tables import print_table

UNKNOWNS = 10
# The formula, the truth, the standards, the unknowns' range, and the constant noise.
CURVES = {
    "Line": ("y ~ x", lambda x: 2 + 5 * x, np.linspace(1, 22, 8), (2, 21), 2.0),
    "logistic4": (
        "y ~ logistic4(x)",
        lambda x: 0.1 + 2.4 / (1 + (30 / x) ** 1.1),
        np.geomspace(0.5, 1000, 8),
        (4, 150),
        0.04,
    ),
}
SHARE = 0.05  # of relative noise
NOISES = "constant", "relative", "shared by replicates"


def measured(mean, noise, sd, rng):
    """Three replicates of each mean, and their sd."""
    sd = SHARE * mean[:, None] if noise == "relative" else np.full((len(mean), 1), sd)
    z = rng.standard_normal((len(mean), 3))
    if noise == "shared by replicates":
        z = 0.5 * z + 0.75**0.5 * rng.standard_normal((len(mean), 1))
    return mean[:, None] + sd * z, sd[:, 0]


def gross(sd, rng):
    return sd * rng.choice([-1, 1], np.shape(sd)) * rng.uniform(8, 30, np.shape(sd))


def trial(curve, noise, spoilt, seed):
    """The share of intervals that cover, and that are `ok`, from one reading and from three."""
    formula, truth, standards, span, sd = CURVES[curve]
    rng = np.random.default_rng([seed, spoilt])
    x = np.exp(rng.uniform(*np.log(span), UNKNOWNS))
    (y, of_standards), (readings, of_unknowns) = (
        measured(truth(each), noise, sd, rng) for each in (standards, x)
    )
    if spoilt:
        bad = rng.integers(len(y))
        y[bad, 0] += gross(of_standards[bad], rng)
        readings[:, 2] += gross(of_unknowns, rng)
    data = {"x": standards.repeat(3), "y": y.ravel()}
    fit = inlier.fit(formula, data, draws=250, seed=seed, threads=1, progress=False)
    found = fit.invert(readings[:, 0]), fit.invert(readings)
    covered = [np.mean((each.lower <= x) & (x <= each.upper)) for each in found]
    return *covered, np.mean([each.status == "ok" for each in found])


def row(curve, noise, spoilt, sets):
    results = np.array([trial(curve, noise, spoilt, seed) for seed in range(sets)])
    means, errors = 100 * results.mean(axis=0), 100 * results.std(axis=0) / sets**0.5
    coverage = (
        f"{mean:.1f} ± {error:.1f}%" for mean, error in zip(means[:2], errors, strict=False)
    )
    return curve, noise, "spoilt" if spoilt else "clean", *coverage, f"{means[2]:.0f}%"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=60)
    parser.add_argument("--noise", default="", help="only the kinds with this in their name")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", inlier.FitWarning)
    cases = product(CURVES, [each for each in NOISES if arguments.noise in each], (False, True))
    print_table(
        ["Curve", "Noise", "Set", "One reading covers", "Three cover", "Status ok"],
        (row(*case, arguments.sets) for case in cases),
    )


if __name__ == "__main__":
    main()
