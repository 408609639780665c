"""On a real cluster of processes, the result is the local one."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from groups.surveys import assert_same, survey
from pandas.testing import assert_frame_equal

import inlier
from inlier import InputError
from inlier.cli import main
from inlier.data.files import parquet

distributed = pytest.importorskip("distributed")
dd = pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.filterwarnings("ignore::inlier.FitWarning")


def fit(data, executor=None, by="star", **options):
    return inlier.fit_groups("y ~ x", data, by, executor, **{"yerr": "e", "threads": 1} | options)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("numba")


@pytest.fixture(scope="module")
def client(cache):
    """Its workers share a Numba cache that starts empty."""
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(cache.parent),
        env={"NUMBA_CACHE_DIR": str(cache)},
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def assert_same_by_partition(local, found):
    assert_frame_equal(found.parameters, local.parameters, check_exact=True, check_dtype=False)
    assert found.warnings == local.warnings
    assert isinstance(found.points, dd.DataFrame)


def test_workers_share_a_cold_cache(client, cache):
    assert_same(fit(survey()), fit(survey(), client))
    assert list(cache.rglob("*.nbc"))


def test_groups_that_span_partitions(client):
    data = survey().sample(frac=1, random_state=0).rename(index="r{}".format).rename_axis("id")
    data.loc["r3", "star"], data.loc["r25", "e"], data.loc["r45", "y"] = None, -1.0, np.nan
    local = fit(data)
    frame = dd.from_pandas(data, npartitions=3, sort=False)
    for executor in client, None:
        found = fit(frame, executor)
        assert_same_by_partition(local, found)
        points = found.points.compute(scheduler=executor)
        assert_frame_equal(points, local.points, check_dtype=False, check_index_type=False)
        assert found.points.npartitions == 3


def test_several_keys_with_one_in_the_index_and_an_empty_partition():
    data = survey(2).assign(night=[1, 2] * 20, name=range(100, 140)).set_index("star")
    parts = [data[:7], data[:0], data[7:]]
    frame = dd.from_map(lambda i: parts[i], range(3), meta=data[:0])
    options = {"by": ["star", "night"], "label": "name"}
    local, found = fit(data, **options), fit(frame, **options)
    assert_same_by_partition(local, found)
    assert_frame_equal(found.points.compute(), local.points, check_dtype=False)


def test_faults_with_a_dask_frame(client):
    frame = dd.from_pandas(survey(40), npartitions=2)
    with pytest.raises(InputError, match="no column 'sigma'"):
        fit(frame, client, yerr="sigma")
    with pytest.raises(InputError, match="column's name or a scalar"):
        fit(frame, client, yerr=np.ones(800))
    with pytest.raises(InputError, match=r"^rho correlates"):
        fit(frame, client, rho=0.5)


def test_the_command_runs_on_a_scheduler(client, tmp_path):
    survey().to_parquet(tmp_path / "in.parquet")
    arguments = ["fit", str(tmp_path / "in.parquet"), "y ~ x", "--yerr", "e", "--by", "star"]
    arguments += ["--parameters", str(tmp_path / "out.parquet")]
    with distributed.get_task_stream(client) as tasks:
        result = CliRunner().invoke(main, [*arguments, "--scheduler", client.scheduler.address])
    assert result.exit_code == 0, result.output
    assert tasks.data
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert_frame_equal(written, fit(survey()).parameters, check_dtype=False)  # text, in pandas 2


@pytest.mark.parametrize("layout", [{"row_group_size": 50}, {"partition_cols": ["star"]}])
def test_the_workers_read_parquet(layout, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = survey().assign(unused=1, kind=pd.Categorical(["b", "a"] * 60))
    data.to_parquet("in", **layout)

    def run(name, *more):
        arguments = ["fit", "in", "y ~ x + kind", "--yerr=e", "--by=star", f"--points={name}.csv"]
        result = CliRunner().invoke(main, [*arguments, f"--plot={name}.png", *more])
        assert result.exit_code == 0, result.output
        return result.stdout, (tmp_path / f"{name}.csv").read_text()

    here, frame = run("here"), parquet._frame

    def only_names(table, schemas):
        assert len(table) == 0
        return frame(table, schemas)

    monkeypatch.setattr(parquet, "_frame", only_names)  # in this process alone
    assert run("there", "--scheduler", client.scheduler.address) == here
    assert "1,1,s000," in here[1]


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_worker_may_die_midway(partitioned, client):
    data = survey(100)
    client.wait_for_workers(2)
    address, victim = next(iter(client.run(os.getpid).items()))

    def executed():
        return client.run(lambda dask_worker: dask_worker.state.executed_count)[address]

    before = executed()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(fit, dd.from_pandas(data, 3) if partitioned else data, client)
        while executed() < before + (12 if partitioned else 1) and not running.done():
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        local, found = fit(data), running.result()
    assert_frame_equal(found.parameters, local.parameters, check_exact=True, check_dtype=False)
    points = found.points.compute(scheduler=client) if partitioned else found.points
    assert_frame_equal(points, local.points, check_exact=True, check_dtype=False)
    assert victim not in client.run(os.getpid).values()


@pytest.mark.parametrize("converted", [False, True])
def test_units_reach_the_partitions(tmp_path, converted):
    plain = survey()
    stored = plain.assign(e=plain.e * 1000)
    stored.attrs["units"] = {"y": "Jy", "e": "mJy"}
    stored.to_parquet(tmp_path / "survey")
    parts = dd.from_pandas(inlier.read_table(tmp_path / "survey"), 3)
    found = fit(parts.assign(e=parts.e / 1000) if converted else parts)
    expected = fit(stored).parameters
    np.testing.assert_allclose(found.parameters["sd"], expected["sd"], rtol=0.3)


def test_a_dask_frame_s_groups_can_be_fitted_again():
    data = survey(3).sample(frac=1, random_state=0)
    local, found = fit(data), fit(dd.from_pandas(data, npartitions=2), derive={"k": "2*x"})
    assert_frame_equal(found.fit("s001").points(), local.fit("s001").points())
    assert found.derive(k="2*x")["median"].tolist() == local.derive(k="2*x")["median"].tolist()
    assert found.wide().k.tolist() == pytest.approx([0, 2, 4], abs=0.2)
