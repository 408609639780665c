import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from inlier import parallel


def test_overlapping_fits_give_blas_its_threads_back():
    def counts():
        return {each["num_threads"] for each in parallel._blas().info()}

    def set_threads(count):
        return parallel._on_new_thread(lambda: parallel._blas().limit(limits=count))

    entered, may_leave = threading.Event(), threading.Event()

    def first():
        with parallel.serial_blas():
            entered.set()
            may_leave.wait()

    limiter = set_threads(2)
    before = counts()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(first)
        entered.wait()
        with parallel.serial_blas():
            may_leave.set()
            running.result()
            during = counts()
        after = counts()
    parallel._on_new_thread(limiter.restore_original_limits)
    if before <= {1}:
        pytest.skip("BLAS has no threads to set")
    assert (during, after) == ({1}, before)


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/job/step", {"job/cpu.max": "300000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ("2:cpu,cpuacct:/box", {"cpu/cpu.cfs_quota_us": "50", "cpu/cpu.cfs_period_us": "100"}, 1),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64),
        ("", {}, 64),
    ],
)
def test_a_cpu_quota_limits_the_cores(tmp_path, monkeypatch, membership, files, cores):
    for name, text in (files | {"own": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(parallel, "_CGROUPS", tmp_path)
    monkeypatch.setattr(parallel, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert parallel.available_cores() == cores


def test_threads_keep_the_callers_handling_of_overflow():
    both = threading.Barrier(2, timeout=30)

    def handling(_):
        both.wait()
        return np.geterr()["over"]

    with np.errstate(over="ignore"):
        assert parallel.thread_map(handling, range(2), 2) == ["ignore"] * 2
