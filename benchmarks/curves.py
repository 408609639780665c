"""Whether curves find their best fit unaided: python -m benchmarks.curves [--sets N] [FORM]...

The reference is a long search that is told what the fit is not: it runs SciPy's least squares on
the good rows alone, from the true parameters and from many starts about them. A fit reaches it if
its best draw is within `SLACK` of that χ², for each parameter.
"""

import argparse
import time
import warnings

import numpy as np
from scipy.optimize import least_squares

import inlier
from benchmarks.curve_forms import FORMS, NAMED, TAU, case, function_of

STARTS = 12
SLACK = 1.5


def best_chi2(function, x, y, truth, sd):
    true, rng = np.array(list(truth.values())), np.random.default_rng(0)
    curve = function(x, *true)
    # Steps that move the curve by about its noise, whatever a parameter's units and origin.
    slopes = [(function(x, *(true + 1e-9 * each)) - curve) / 1e-9 for each in np.diag(true)]
    steps = true * sd / np.abs(slopes).max(axis=1)

    def residuals(moves):
        return np.nan_to_num((function(x, *(true + steps * moves)) - y) / sd, nan=1e9).clip(
            -1e9, 1e9
        )

    starts = np.linspace(0, 20, STARTS)[:, None] * rng.standard_normal((STARTS, len(true)))
    return min(
        2 * least_squares(residuals, each, method="lm", max_nfev=200).cost for each in starts
    )


def covered(fit, name, value):
    draws = fit.draws[name].ravel()
    if name == "phase":
        value = draws.min() + (value - draws.min()) % TAU
    return np.quantile(draws, 0.025) <= value <= np.quantile(draws, 0.975)


def trial(name, seed, *, as_function):
    """Whether it reached the reference, warned of its search, converged, and covered each truth."""
    x, y, truth, sd, bad = case(name, seed)
    function, options = function_of(FORMS[name], truth), {"threads": 1, "progress": False}
    began = time.process_time()
    if as_function:
        fit = inlier.fit_curve(function, x, y, dict.fromkeys(truth), **options)
    else:
        fit = inlier.fit(f"y ~ {FORMS[name].curve}", {"x": x, "y": y}, **options)
    seconds = time.process_time() - began
    draws = np.array([fit.draws[each].ravel() for each in truth])
    chi2 = (((function(x[~bad], *draws[:, :, None]) - y[~bad]) / sd) ** 2).sum(axis=1)
    reference = best_chi2(function, x[~bad], y[~bad], truth, sd)
    reached = np.quantile(chi2, 0.05) < reference + SLACK * (len(truth) + 1)
    said = any("search" in each or "not converge" in each for each in fit.warnings)
    return reached, said, fit.converged, seconds, [covered(fit, *each) for each in truth.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", default=list(FORMS))
    parser.add_argument("--sets", type=int, default=6, help="of each form; thrice as many if named")
    parser.add_argument("--first", type=int, default=0, help="seed")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Form | Sets | Reached | Missed, and said so | Converged | Median ms | Seeds missed |")
    print("|---|---|---|---|---|---|---|")
    totals = {True: [], False: []}
    for name in arguments.forms:
        named = name in NAMED
        seeds = arguments.first + np.arange(arguments.sets * (3 if named else 1))
        results = [trial(name, seed, as_function=seed % 2 and not named) for seed in seeds]
        totals[named] += results
        reached, said, converged, seconds = map(np.array, list(zip(*results, strict=True))[:4])
        cells = name, len(seeds), reached.sum(), (said & ~reached).sum(), converged.sum()
        cells += f"{1e3 * np.median(seconds):.0f}", seeds[~reached].tolist() or ""
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    for named, results in totals.items():
        if results:
            reached, said, converged, _, coverage = zip(*results, strict=True)
            reached, said = np.array(reached), np.array(said)
            text = f"{'Named curves' if named else 'Other forms'}: {len(results)} sets, "
            text += f"{reached.mean():.1%} reached, {(~reached & ~said).sum()} missed in silence, "
            text += (
                f"{(reached & said).sum()} doubted though right, {np.mean(converged):.1%} converged"
            )
            print(text + f", coverage {np.concatenate(coverage).mean():.1%}" * named)


if __name__ == "__main__":
    main()
