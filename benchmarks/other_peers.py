"""ESS a second of the `hogg` model beside other samplers, in one run. Needs them installed.

python -m benchmarks.other_peers [--python PATH]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import problems

from benchmarks.race import time_ours
from benchmarks.speed import line_fit
from benchmarks.tables import print_table

PEERS = {
    "NumPyro": ["numpyro_nuts"],
    "nutpie": ["pymc_nutpie"],
    "Stan": ["stan_nuts"],
    "emcee": ["emcee_vectorised"],
    "PyMC with explicit flags": ["pymc_notebook", "--start", "default", "--variant", "additive"],
}
TIMEOUT = 60


def peer_rate(python, cache, name, peer, *options):
    """Over sampling alone, on the second of two seeds, when nothing is left to compile."""
    command = [python, Path(problems.__file__).with_name("run.py"), peer, name, "mixture", *options]
    command += ["--cache", cache, "--seeds", "1", "2", "--timeout", str(TIMEOUT)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    row = json.loads(done.stdout.splitlines()[-1])
    if "ess_per_s" not in row:
        return f"over {TIMEOUT} s" if row["status"] == "timeout" else "failed"
    return f"{row['ess_per_s']:,.0f}" + (" (unconverged)" if row["max_rhat"] > 1.05 else "")


def rows(python, cache):
    for name in "hogg", "n1k", "n10k":
        fit = line_fit(problems.load(name), "hogg")
        ours = np.median([time_ours(fit, seed)[1] for seed in range(9)])
        yield (
            name,
            f"{ours:,.0f}",
            *(peer_rate(python, cache, name, *peer) for peer in PEERS.values()),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="of the peers' environment")
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Problem", "inlier", *PEERS], rows(parser.parse_args().python, folder))
