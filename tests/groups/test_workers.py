"""Where the groups are fitted, and in how many runs, does not change the result."""

import pickle
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest
from groups.surveys import ROWS, assert_same, survey

import inlier
from inlier import InputError
from inlier.groups import chunks

pytestmark = pytest.mark.filterwarnings("ignore::inlier.FitWarning")

DATA = survey()

SCRIPT = """
import os, pandas, inlier
from inlier.groups import workers
workers.WORTH_WORKERS, here = 0, os.getpid()
def fit(data, threads, **options):
    return inlier.fit_groups("y ~ x", data, "star", yerr="e", threads=threads, **options)
data = pandas.read_pickle("data")
pandas.to_pickle(fit(data, 2), "fits")
slopes = fit(data, 2, function=lambda x, a, b: a + x * (b + 100 * (os.getpid() != here)))
print(*slopes.parameters.query("parameter == 'b'")["mean"] < -50)
"""


def fit(data=DATA, formula="y ~ x", **options):
    return inlier.fit_groups(formula, data, "star", **{"yerr": "e", "threads": 1} | options)


@pytest.fixture(scope="module")
def fits():
    return fit()


@pytest.fixture
def fitted(monkeypatch):
    """Counts the fits that are run, and interrupts the one whose number is `stop`."""

    class Counter:
        count, stop = 0, None

    def observe(*arguments, real=chunks.observe):
        Counter.count += 1
        if Counter.count == Counter.stop:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(chunks, "observe", observe)
    return Counter


def test_worker_processes_need_no_main_guard_and_take_lambdas(fits, tmp_path):
    DATA.to_pickle(tmp_path / "data")
    (tmp_path / "script.py").write_text(SCRIPT)
    run = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.stdout.split() == ["False"] * 2 + ["True"] * 4, run.stderr
    assert_same(fits, pd.read_pickle(tmp_path / "fits"))


ENDLESS = """
import os, time, pandas, inlier
from inlier.groups import workers
workers.WORTH_WORKERS, here = 0, os.getpid()
def line(x, a, b):
    if os.getpid() != here:
        print("working", flush=True)
        time.sleep(100)
    return a + b * x
inlier.fit_groups("y ~ x", pandas.read_pickle("data"), "star", yerr="e", threads=2, function=line)
"""


def test_workers_end_with_a_killed_parent(tmp_path):
    DATA.to_pickle(tmp_path / "data")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    parent = subprocess.Popen([sys.executable, "-c", ENDLESS], cwd=tmp_path, **pipes)
    assert parent.stdout.readline().startswith(b"working")
    parent.kill()
    parent.communicate(timeout=30)  # the pipe stays open while any worker lives


def test_an_executor_is_sent_only_the_rows_and_columns_in_use(fits):
    sent = []

    class Watched(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            sent.append(pickle.dumps(arguments))
            return super().submit(function, *pickle.loads(sent[-1]))

    with Watched(2) as executor:
        assert_same(fits, fit(DATA.assign(note="private"), executor=executor))
    assert not any(b"private" in message for message in sent)
    jobs, parts = zip(*map(pickle.loads, sent), strict=True)
    assert {job.spec.threads for job in jobs} == {1}
    assert [len(part.extract.columns["x"].values) for part in parts] == [ROWS] * 6


def test_an_interrupted_run_resumes(fitted, tmp_path):
    options = {"checkpoint": tmp_path / "kept", "keep_draws": True}
    fitted.stop = 5
    with pytest.raises(KeyboardInterrupt):
        fit(**options)
    resumed = fit(DATA.assign(unused=1), **options, threads=2)
    assert fitted.count == 5 + 2
    whole = fit(keep_draws=True)
    assert_same(whole, resumed)
    assert (resumed.draws["s000"]["x"] == whole.draws["s000"]["x"]).all()


@pytest.mark.parametrize(
    "change",
    [
        {"data": DATA.head(40).replace({DATA.y[39]: 0.0})},
        {"data": DATA.head(40).replace({"s001": "s009"})},
        {"data": DATA.head(40).assign(star=["s000", "s001"] * 20)},
        {"formula": "y ~ 1"},
        {"yerr": [0.6] * 40},
        {"seed": 1},
    ],
)
def test_a_changed_job_reuses_nothing(change, fitted, tmp_path):
    job = {"data": DATA.head(40), "yerr": [0.5] * 40, "checkpoint": tmp_path / "kept"}
    fit(**job)
    fit(**job | change)
    assert fitted.count == 4
    fit(**job)
    assert fitted.count == 4


def test_a_checkpoint_never_replaces_another_file(tmp_path):
    DATA.to_csv(tmp_path / "data.csv")
    with closing(sqlite3.connect(tmp_path / "data.db")) as database:
        database.execute("CREATE TABLE stars (name)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(InputError, match="as a checkpoint"):
            fit(checkpoint=path)
        assert path.read_bytes() == before
    with pytest.raises(InputError, match="overwrite the input"):
        fit(tmp_path / "data.csv", checkpoint=tmp_path / "data.csv")
    with pytest.raises(InputError, match="function has changed"):
        fit(function=lambda x, a: a * x, checkpoint=tmp_path / "kept")


def test_progress_counts_the_groups(monkeypatch):
    from inlier.views import progress

    steps = []
    monkeypatch.setattr(progress._Bar, "advance", lambda self, units: steps.append(units))
    fit(progress=True)
    assert sum(steps) == 6
