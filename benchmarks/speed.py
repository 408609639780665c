"""Effective draws a second, beside tuned peers, in one run.

    python -m benchmarks.speed [classic] [default_model] [measurements] [curves] [--seeds N]

Ours is the least bulk ESS over all parameters, by ArviZ, over the whole call in a warm process.
A peer's is the same over its sampling alone, from a good start. Figures are medians over seeds.
"""

import argparse
import time
import warnings

import numpy as np
import problems
from arviz_stats.base import array_stats

import inlier
from benchmarks import extended, extended_peers
from benchmarks.tables import print_table
from inlier.fits import result_of

HEADER = ["inlier, ms", "inlier, ESS/s", "Peer, ms", "Peer, ESS/s", "Ratio"]


def least_ess(draws):
    return float(np.min(array_stats.ess(np.asarray(draws), method="bulk")))


def time_ours(fit, seed):
    """(seconds, ESS a second) of one call, after a pause for the peer's threads to go to sleep."""
    time.sleep(0.1)
    fit(seed + 100)
    began = time.perf_counter()
    result = fit(seed)
    seconds = time.perf_counter() - began
    assert result.converged
    record, latent = result_of(result).record, extended.latent_draws(result)
    draws = [*record.draws, *np.reshape(latent, (-1, *record.draws.shape[1:]))]
    return seconds, least_ess(draws) / seconds


def race(fit, peer, seeds):
    ours, theirs = [], []
    for seed in range(1, seeds + 1):
        draws, seconds = peer(seed)
        theirs.append((seconds, least_ess(draws) / seconds))
        ours += [time_ours(fit, 3 * seed + repeat) for repeat in range(3)]
    (our_time, our_rate), (their_time, their_rate) = (
        np.median(ours, axis=0),
        np.median(theirs, axis=0),
    )
    figures = 1e3 * our_time, our_rate, 1e3 * their_time, their_rate
    return [
        f"{figures[0]:,.1f}",
        *(f"{each:,.0f}" for each in figures[1:]),
        f"{our_rate / their_rate:.1f}×",
    ]


def line_fit(problem, model, **options):
    x = problem.X[:, 1:]
    classic = {"priors": "gelman", "scatter": False} if model != "mixture" else {}
    return lambda seed: inlier.fit_line(
        x, problem.y, yerr=problem.sigma, model=model, seed=seed, **classic, **options
    )


def numpyro_classic(problem, model):
    import numpyro_nuts

    name = "mixture" if model == "hogg" else model

    def peer(seed):
        found = numpyro_nuts.sample(problem, name, seed)
        draws = np.concatenate(
            [np.atleast_3d(found[each]) for each in problems.PARAMETERS[name]], axis=2
        )
        return draws.transpose(2, 0, 1), float(found["sampling_s"])

    return peer


def classic(seeds):
    def rows():
        for name in ["hogg", *problems.SYNTHETIC]:
            problem = problems.load(name)
            for model in ["hogg"] if name == "p50" else ["hogg", "student"]:
                yield (
                    name,
                    model,
                    *race(line_fit(problem, model), numpyro_classic(problem, model), seeds),
                )

    print_table(["Problem", "Model", *HEADER], rows())


def default_model(seeds):
    def rows():
        for name in ["hogg", *problems.SYNTHETIC]:
            problem = problems.load(name)
            fits = (
                line_fit(problem, "hogg"),
                line_fit(problem, "mixture"),
                line_fit(problem, "hogg", threads=1),
            )
            times = [[time_ours(fit, seed)[0] for fit in fits] for seed in range(5 * seeds)]
            hogg, mixture, single = np.median(times, axis=0)
            yield name, f"{1e3 * mixture:,.1f}", f"{mixture / hogg:.1f}×", f"{single / hogg:.2f}×"

    print_table(["Problem", "`mixture`, ms", "Over `hogg`", "`hogg`, two threads over one"], rows())


def race_cases(cases, seeds):
    def rows():
        for name, make, peer in cases:
            for size in make[1]:
                case, shifts = make[0](size), []

                def checked(seed, case=case, peer=peer, shifts=shifts):
                    draws, seconds = peer(case, seed)
                    gaps = np.median(draws, axis=(1, 2)) - np.median(case.reference, axis=1)
                    shifts.append(np.abs(gaps / case.reference.std(axis=1)).max())
                    return draws, seconds

                figures = race(case.fit, checked, seeds)
                yield name, f"{size:,}", peer.__name__, *figures, f"{max(shifts):.2f}"

    print_table(["Problem", "Rows", "Peer", *HEADER, "Medians differ by, sd"], rows())


def measurements(seeds):
    sizes, peer = (50, 10_000), extended_peers.numpyro
    race_cases(
        [
            ("x errors", (extended.x_errors, sizes), peer),
            ("40% limits", (extended.limits, sizes), peer),
        ],
        seeds,
    )


def curves(seeds):
    sizes = 100, 10_000
    cases = [
        (
            "Python function",
            (lambda n: extended.curve(n, expression=False), sizes),
            extended_peers.emcee,
        ),
        (
            "Expression",
            (lambda n: extended.curve(n, expression=True), sizes),
            extended_peers.numpyro,
        ),
    ]
    race_cases(cases, seeds)


def main():
    suites = {each.__name__: each for each in (classic, default_model, measurements, curves)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suites", nargs="*", default=list(suites), help=", ".join(suites))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", inlier.FitWarning)
    for name in arguments.suites:
        suites[name](arguments.seeds)


if __name__ == "__main__":
    main()
