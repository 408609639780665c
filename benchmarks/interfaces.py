"""Seconds for each public call, warm, and for each command, on a small and a large table.

python -m benchmarks.interfaces [--only PATTERN] [--rows N ...] [--cpu]
python -m benchmarks.interfaces --shares [--rows N ...]

With --shares it times `predict` and `report` beside the fit of the same rows.
"""

import argparse
import io
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from astropy.table import Table
from matplotlib import pyplot

import inlier
from benchmarks.tables import print_table
from inlier.sklearn import InlierRegressor

SIZES = 60, 60_000
LINE = "y ~ x + z"
CURVE = "signal ~ logistic4(dose)"
MOST_GROUPS = 96


def table(rows):
    rng = np.random.default_rng(rows)
    x, z, sd = rng.gamma(3, size=rows), rng.normal(size=rows), rng.uniform(0.1, 0.4, rows)
    y = 4 + 0.8 * x - z + rng.normal(0, np.hypot(sd, 0.3))
    y += (rng.random(rows) < 0.06) * rng.normal(2, 4, rows)
    columns = {"x": x, "z": z, "y": y, "sd": sd, "site": rng.choice(list("abcdef"), rows)}
    flux = 10 ** (0.2 * y) + rng.normal(size=rows)
    columns |= {"flux": flux, "limit": y < 4.5, "noisy": x + rng.normal(0, 0.3, rows)}
    plate = np.arange(rows) * min(rows // 12, MOST_GROUPS) // rows
    dose = np.resize(np.geomspace(0.3, 3000, 12), rows)
    signal = 0.1 + 2 / (1 + 30 * 1.02**plate / dose) + rng.normal(0, 0.04, rows)
    columns |= {"plate": plate, "dose": dose, "signal": signal, "count": rng.poisson(np.exp(2 + z))}
    return pd.DataFrame(columns | {"again": x + rng.normal(0, 0.3, rows)})


def drawn(picture):
    figure = np.ravel(picture)[0].figure
    figure.savefig(io.BytesIO(), format="png")
    pyplot.close("all")


def fits(data):
    """(name, function) for each way to fit."""

    def fit(formula=LINE, **options):
        return inlier.fit(formula, data, **{"yerr": "sd"} | options)

    def power(x, a, b, c, d):
        return a + b * x[0] ** c + d * x[1]

    for model in "mixture", "hogg", "student", "normal":
        yield f"`fit`, `{model}`", lambda model=model: fit(model=model)
    start, x = dict.fromkeys("abcd", 1), data[["x", "z"]].to_numpy()
    yield "`fit`, with a category", lambda: fit(f"{LINE} + site")
    yield "`fit`, errors in skewed x", lambda: fit("y ~ noisy + z", xerr={"noisy": 0.3})
    yield "`fit`, limits", lambda: fit(upper_limit="limit")
    yield "`fit`, limits, `student`", lambda: fit(upper_limit="limit", model="student")
    yield "`fit`, asymmetric errors", lambda: fit(yerr=(data.sd, 1.3 * data.sd))
    yield "`fit`, logarithmic response", lambda: fit("log10(flux) ~ x + z", yerr=1.0)
    yield "`fit`, expression", lambda: fit("y ~ a + b * x^c + d * z", start=start)
    yield "`fit_curve`", lambda: inlier.fit_curve(power, x.T, data.y, start, yerr=data.sd)
    yield "`InlierRegressor.fit`", lambda: InlierRegressor().fit(x, data.y)

    yield "`fit`, counts", lambda: fit("count ~ z", yerr=None, family="poisson")
    yield "`fit`, pooled levels", lambda: fit(f"{LINE} + (1 | plate)")
    yield "`fit`, named curve", lambda: fit(CURVE, yerr=None)
    yield "`fit`, pooled curve", lambda: fit(CURVE, yerr=None, pool={"ec50": "plate"})
    yield "`fit_groups`", lambda: inlier.fit_groups(CURVE, data, "plate")


def uses(data, folder):
    """(name, what makes a fit, function of that fit) for each use of one."""

    def made(formula, **options):
        return cache(lambda: inlier.fit(formula, data, **options))

    line, student = made(LINE, yerr="sd"), made(LINE, yerr="sd", model="student")
    sites, pooled = made(f"{LINE} + site", yerr="sd"), made(f"{LINE} + (1 | plate)", yerr="sd")
    curve, counts = made(CURVE), made("count ~ z", family="poisson")
    methods = made("again ~ noisy", xerr=1.0, yerr=1.0, scatter="rescale")

    def saved():
        line().save(folder / "line")
        return folder / "line"

    def both():
        return {"mixture": line(), "student": student()}

    def groups():  # afresh, because they keep what they have drawn
        return inlier.fit_groups(CURVE, data, "plate")

    yield "`print`, `summary`, `points`", line, lambda fit: (str(fit), fit.summary(), fit.points())
    for name in "to_dict", "flags", "sensitivity", "to_arviz":
        yield f"`{name}`", line, lambda fit, name=name: getattr(fit, name)()
    for name, make in {"": line, ", curve": curve, ", counts": counts, ", pooled": pooled}.items():
        yield f"`predict`{name}", make, lambda fit: fit.predict(data)
    yield "`classify`", line, lambda fit: fit.classify(data)
    yield "`levels`", pooled, lambda fit: fit.levels()
    yield "`derive`", curve, lambda fit: fit.derive(ec90="ec50 * 9^(1 / hill)")
    yield "`contrasts`", sites, lambda fit: fit.contrasts("site")
    yield "`invert`", curve, lambda fit: fit.invert(data.signal.to_numpy())
    yield "`recoveries`", curve, lambda fit: fit.recoveries()
    yield "`detection_limits`", curve, lambda fit: fit.detection_limits()
    yield "`bias`", methods, lambda fit: fit.bias()
    yield "`compare`, two fits", both, inlier.compare
    yield "`save`", line, lambda fit: fit.save(folder / "fit")
    yield "`load`", saved, inlier.load
    yield "`report`", line, lambda fit: fit.report(folder / "report.html")
    yield "`plot_data`", lambda: data, lambda data: drawn(inlier.plots.plot_data(LINE, data))
    drawing = dict.fromkeys(("fit", "probabilities", "traces", "corner", "model"), line)
    for name, make in (
        drawing | {"relations": both, "levels": pooled, "differences": methods}
    ).items():
        plot = getattr(inlier.plots, f"plot_{name}")
        yield f"`plot_{name}`", make, lambda fit, plot=plot: drawn(plot(fit))
    yield "groups' `wide`, `table`", cache(groups), lambda fits: (fits.wide("ec50"), fits.table())
    yield "groups' `plot`", groups, lambda fits: drawn(fits.plot())
    yield "groups' `report`", groups, lambda fits: fits.report(folder / "groups.html")


def readings(data, folder):
    """(name, what writes a file, `read_table`) for each format."""
    data = data[["x", "z", "y", "sd", "site", "flux", "noisy"]]
    astro = Table.from_pandas(data)
    writers = {
        "CSV": lambda path: data.to_csv(path, index=False),
        "CSV with decimal commas": lambda path: data.to_csv(
            path, index=False, sep=";", decimal=","
        ),
        "xlsx": lambda path: data.to_excel(path, index=False),
        "Parquet": data.to_parquet,
        "FITS": lambda path: astro.write(path, format="fits"),
        "ECSV": lambda path: astro.write(path, format="ascii.ecsv"),
        "VOTable": lambda path: astro.write(path, format="votable"),
        "MRT": lambda path: astro.write(path, format="ascii.mrt"),
        "IPAC": lambda path: astro.write(path, format="ascii.ipac"),
    }

    def written(name):
        writers[name](path := folder / f"{name}.{name[:4].lower()}")
        return path

    for name in writers:
        yield f"`read_table`, {name}", cache(partial(written, name)), inlier.read_table


def commands(data, folder):
    """(name, what writes its input, what runs it as a process) for each command."""

    def run(arguments, _):
        command = [sys.executable, "-m", "inlier", *arguments]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)

    @cache
    def write():
        data.to_csv(folder / "data.csv", index=False)
        inlier.fit(CURVE, data).save(folder / "curve")

    line = "data.csv", LINE, "--yerr", "sd"
    for name, arguments in {
        "--help": [],
        "fit": line,
        "fit --json": line,
        "fit --plot fit.png": line,
        "fit --report fit.html": line,
        "fit --by plate": ["data.csv", CURVE],
        "predict": ["curve", "data.csv"],
        "invert": ["curve", "data.csv"],
        "compare": line,
        "demo": [],
    }.items():
        yield f"`inlier {name}`", write, partial(run, [*name.split(), *arguments])


def calls(data, folder):
    yield from ((name, lambda: None, lambda _, fit=fit: fit()) for name, fit in fits(data))
    for cases in uses, readings, commands:
        yield from cases(data, folder)


def cpu_time():
    """With that of the processes that have ended."""
    return time.process_time() + sum(os.times()[2:4])


def seconds(prepare, call, clock):
    """The least of three runs, or of fewer if they are long."""
    times = []
    while len(times) < 3 and (len(times) < 2 or sum(times) < 2) and sum(times) < 10:
        prepared, began = prepare(), clock()
        call(prepared)
        times.append(clock() - began)
    return min(times)


def timings(sizes, pattern, folder, clock):
    for cases in zip(*(calls(table(rows), folder(rows)) for rows in sizes), strict=True):
        if re.search(pattern, name := cases[0][0]):
            yield name, *(f"{seconds(*case[1:], clock):.3f}" for case in cases)


def shares(sizes, folder, clock):
    for rows in sizes:
        data = table(rows)
        named = {name: case for name, *case in calls(data, folder(rows))}
        fit, *others = (
            seconds(*named[name], clock) for name in ("`fit`, `mixture`", "`predict`", "`report`")
        )
        yield f"{rows:,}", f"{fit:.3f}", *(f"{each:.3f} ({each / fit:.2f}×)" for each in others)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the calls' names")
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--shares", action="store_true")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, as on a busy machine")
    given = parser.parse_args()
    clock = cpu_time if given.cpu else time.perf_counter
    matplotlib.use("agg")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:

        def folder(rows):
            return Path(tempfile.mkdtemp(str(rows), dir=scratch))

        if given.shares:
            rows = shares(given.rows or (60, 1000, 60_000, 10**6), folder, clock)
            print_table(["Rows", "Fit, s", "`predict`, s", "`report`, s"], rows)
        else:
            sizes = given.rows or SIZES
            header = ["Call", *(f"{size:,} rows, s" for size in sizes)]
            print_table(header, timings(sizes, given.only, folder, clock))


if __name__ == "__main__":
    main()
