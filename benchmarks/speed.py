"""Effective draws a second, beside tuned peers, in one run. `benchmarks.race` has the method.

python -m benchmarks.speed [classic] [default] [measurements] [curves] [--only PROBLEM ...]
"""

import argparse
import warnings
from functools import partial

import numpy as np
import problems

import inlier
from benchmarks import extended
from benchmarks.default_peer import default_line
from benchmarks.race import HEADER, SHIFT, Peer, race
from benchmarks.tables import print_table
from benchmarks.tuned_peers import emcee, numpyro

LINES = "hogg", "n1k", "n10k", "n100k"


def line_fit(problem, model, **options):
    x = problem.X[:, 1:]
    classic = {"priors": "gelman", "scatter": False} if model != "mixture" else {}
    return lambda seed: inlier.fit_line(
        x, problem.y, yerr=problem.sigma, model=model, seed=seed, **classic, **options
    )


def numpyro_classic(problem, model):
    from numpyro_nuts import compile_sampler

    name = "mixture" if model == "hogg" else model
    sample = compile_sampler(problem, name)

    def run(seed):
        found = sample(seed, problems.Clock())
        draws = np.concatenate(
            [np.atleast_3d(found[each]) for each in problems.PARAMETERS[name]], axis=2
        )
        return draws.transpose(2, 0, 1), float(found["sampling_s"])

    return Peer(run)


def classic(chosen):
    def row(name, model):
        problem = problems.load(name)
        return name, model, *race(line_fit(problem, model), numpyro_classic(problem, model))

    cases = [(name, model) for model in ("hogg", "student") for name in LINES] + [("p50", "hogg")]
    print_table(["Problem", "Model", *HEADER], (row(*each) for each in cases if chosen(each[0])))


def default(chosen):
    def row(name):
        case = default_line(line_fit(problems.load(name), "mixture"))
        return name, *race(case.fit, *numpyro(case))

    print_table(["Problem", *HEADER, SHIFT], map(row, filter(chosen, LINES)))


def _race_cases(cases, sizes, chosen):
    def row(name, make, peer, size):
        case = make(size)
        return name, f"{size:,}", peer.__name__, *race(case.fit, *peer(case))

    rows = (row(*each, size) for each in cases if chosen(each[0]) for size in sizes)
    print_table(["Problem", "Rows", "Peer", *HEADER, SHIFT], rows)


def measurements(chosen):
    makers = {
        "x errors": extended.x_errors,
        "40% limits": extended.limits,
        "Half truncated": extended.truncated,
        "Orthogonal": extended.orthogonal,
    }
    _race_cases([(*each, numpyro) for each in makers.items()], (50, 10_000), chosen)


def curves(chosen):
    cases = [
        ("Expression", partial(extended.curve, expression=True), numpyro),
        ("Python function", partial(extended.curve, expression=False), emcee),
    ]
    _race_cases(cases, (100, 10_000), chosen)


def main():
    suites = {each.__name__: each for each in (classic, default, measurements, curves)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("suites", nargs="*", default=list(suites), help=", ".join(suites))
    parser.add_argument("--only", nargs="+", help="names from the first column")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", inlier.FitWarning)
    for name in arguments.suites:
        suites[name](lambda problem: problem in (arguments.only or [problem]))


if __name__ == "__main__":
    main()
