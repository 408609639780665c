"""The whole `inlier fit` process on 20 rows, for each family, beside NumPyro's process.

python -m benchmarks.processes [--only FAMILY ...] [--runs N]

The peer always fits Hogg's mixture to his 20 points, which is its cheapest robust model. Each
side starts with an empty compile cache. Runs are taken in turn, and a share is that of a pair.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import problems

import inlier
from benchmarks.families import KINDS
from benchmarks.family_speed import table
from benchmarks.tables import print_table

FAMILIES = ["default", *KINDS]


def arguments(family, folder):
    path = Path(folder, "table.csv")
    if family == "default":
        inlier.datasets.hogg2010().to_csv(path)
        return [path, "y ~ x", "--yerr", "sigma_y"]
    formula, columns = table(family, 20)
    pd.DataFrame(columns).to_csv(path, index=False)
    return [path, formula, *(f"--{name}={value}" for name, value in KINDS[family].items())]


def ours(arguments, cache):
    command = [sys.executable, "-m", "inlier", "fit", *arguments]
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    began = time.perf_counter()
    subprocess.run(command, env=environment, capture_output=True, check=True)
    return time.perf_counter() - began


def theirs(cache):
    command = [sys.executable, Path(problems.__file__).with_name("run.py"), "numpyro_nuts"]
    command += ["hogg", "mixture", "--cache", cache]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["process_s"]


def race(family, runs):
    with tempfile.TemporaryDirectory() as folder:
        given = arguments(family, folder)
        first, *warm = np.array([(ours(given, folder), theirs(folder)) for _ in range(1 + runs)])
    shares = [a / b for a, b in warm]
    return (
        family,
        *(f"{each:.2f}" for each in (*first, first[0] / first[1], *np.median(warm, axis=0))),
        f"{np.median(shares):.2f} ({min(shares):.2f} to {max(shares):.2f})",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=FAMILIES, nargs="+", default=FAMILIES)
    parser.add_argument("--runs", type=int, default=5, help="with warm caches")
    given = parser.parse_args()
    # pip has done this for the peer, but does not for an editable install.
    compileall.compile_dir(Path(inlier.__file__).parent, quiet=1)
    header = "Family", "First run, s", "NumPyro, s", "Share", "Warm, s", "NumPyro, s", "Share"
    print_table(header, (race(family, given.runs) for family in given.only))


if __name__ == "__main__":
    main()
