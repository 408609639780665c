"""Very large fits, the kernel and many small fits, beside tuned NumPyro.

python -m benchmarks.scale
"""

import subprocess
import sys
import time
import warnings

import numpy as np
import problems

import inlier
from benchmarks.speed import line_fit, numpyro_classic
from benchmarks.tables import print_table
from inlier.fits import result_of


def many_groups(groups=10_000, rows=20):
    rng, size = np.random.default_rng(0), groups * rows
    x, sd, slopes = rng.normal(size=size), rng.uniform(0.3, 1, size), rng.normal(2, 1, groups)
    y = slopes.repeat(rows) * x + rng.normal(0, np.hypot(sd, 0.5))
    y += (rng.random(size) < 0.1) * rng.normal(0, 12, size)
    data = {"star": np.arange(groups).repeat(rows), "x": x, "y": y, "sd": sd}
    began = time.perf_counter()
    fits = inlier.fit_groups("y ~ x", data, "star", yerr="sd")
    ours = (time.perf_counter() - began) / groups

    peer = numpyro_classic(problems.load("hogg"), "hogg")
    theirs = np.median([peer(seed)[1] for seed in range(31)])  # single runs vary by half
    coefficients = fits.parameters[fits.parameters.parameter.isin(["Intercept", "x"])]
    figures = f"{1e3 * ours:.2f}", f"{1e3 * theirs:.1f}", f"{theirs / ours:.1f}×"
    health = f"{coefficients.ess_bulk.min():.0f}", f"{coefficients.converged.mean():.2%}"
    header = ["Groups", "ms a group", "NumPyro, ms a fit", "Ratio", "Least ESS", "Converged"]
    print_table(header, [(f"{groups:,}", *figures, *health)])


LARGE_FIT = """
import resource, sys, time, numpy as np, inlier
rng, n = np.random.default_rng(0), int(sys.argv[1])
x, sd = rng.normal(size=(n, 5)), rng.uniform(0.1, 0.5, n)
y = np.where(rng.random(n) < 0.15, rng.normal(3, 6, n), x.sum(axis=1))
y += rng.normal(0, np.hypot(sd, 0.3))
inlier.fit_line(x[:99], y[:99], yerr=sd[:99])
began = time.perf_counter()
fit = inlier.fit_line(x, y, yerr=sd)
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024
print(f"{n:,}", f"{time.perf_counter() - began:.2f}", peak, fit.converged)
"""


def large_fits():
    def run(rows):
        command = [sys.executable, "-c", LARGE_FIT, str(rows)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    print_table(["Rows", "Seconds", "Peak MB", "Converged"], map(run, (10**5, 10**6)))


def kernels():
    def rows():
        for name in "n1k", "n10k":
            for model in "hogg", "student", "mixture":
                fit = result_of(line_fit(problems.load(name), model)(0))
                values, times = fit.values.take(slice(1024)), []
                for _ in range(9):
                    began = time.perf_counter()
                    fit.model.likelihood.totals(values)
                    times.append((time.perf_counter() - began) / 1024 / fit.n)
                yield (
                    name,
                    model,
                    f"{1e9 * min(times):.2f}",
                    f"{fit.record.diagnostics.ess_bulk.min() / fit.record.evaluations:.2f}",
                )

    print_table(["Problem", "Model", "ns for a row and a proposal", "ESS for a pass"], rows())


if __name__ == "__main__":
    warnings.simplefilter("ignore", inlier.FitWarning)
    for part in large_fits, kernels, many_groups:
        part()
