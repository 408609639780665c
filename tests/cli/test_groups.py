"""`inlier fit --by`"""

import io
import json
import os
import socket
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from groups.surveys import survey
from pandas.testing import assert_frame_equal

from inlier.cli import groups, main
from inlier.groups import chunks


@pytest.fixture(autouse=True)
def _survey(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    survey(4).head(61).replace({"s000": "=cmd()\x1b"}).to_csv("in.csv", index=False)


def run(*arguments, by=("--by", "star")):
    command = ["fit", "in.csv", "y ~ x", "--yerr", "e", "--threads", "1", *by, *arguments]
    return CliRunner().invoke(main, command, catch_exceptions=False)


def test_parameters_go_to_standard_output_as_inert_csv():
    result = run()
    assert result.exit_code == 0
    table = pd.read_csv(io.StringIO(result.stdout))
    assert table.group[0] == "'=cmd()\\x1b"
    assert table.query("parameter == 'x'")["mean"].tolist() == pytest.approx([0, 1, 2], abs=0.1)
    assert table.reason.iloc[-1].startswith("Too few rows")
    assert "1 of 4 groups could not be fitted" in result.stderr


def test_files():
    result = run("--parameters", "p.parquet", "--points", "r.csv", "--groups", "g.parquet")
    assert result.stdout == "Fitted 3 of 4 groups.\n"
    assert sorted(os.listdir()) == ["g.parquet", "in.csv", "p.parquet", "r.csv"]
    assert pd.read_parquet("p.parquet").group[0] == "=cmd()\x1b"
    assert pd.read_parquet("g.parquet").n.tolist() == [20, 20, 20, 0]
    assert pd.read_csv("r.csv").query("verdict == 'outlier'").row.tolist() == [1, 21, 41]


def test_json_is_strict():
    document = json.loads(run("--json").stdout, parse_constant=pytest.fail)
    assert document["converged"] is True
    assert document["parameters"][-1]["mean"] is None
    last = {"row": 61, "group": "s003", "p_outlier": None, "verdict": "failed"}
    assert last.items() <= document["points"][-1].items()


@pytest.fixture
def calls(monkeypatch):
    """Grows with each fit that is run. The third is interrupted."""
    calls = []

    def observe(*arguments, real=chunks.observe):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(chunks, "observe", observe)
    return calls


def test_an_interrupted_command_resumes(calls):
    stopped = run("--parameters", "p.parquet")
    assert stopped.exit_code == 130
    assert "Run again to resume" in stopped.stderr
    assert sorted(os.listdir()) == ["in.csv", "p.parquet.checkpoint"]

    assert run("--parameters", "p.parquet").exit_code == 0
    assert len(calls) == 3 + 2
    assert not Path("p.parquet.checkpoint").exists()
    run("--parameters", "whole.parquet")
    assert_frame_equal(pd.read_parquet("p.parquet"), pd.read_parquet("whole.parquet"))


@pytest.mark.parametrize(("other", "kept"), [(["--seed", "1"], True), ([], False)])
def test_two_commands_with_one_output_both_finish(monkeypatch, other, kept):
    calls = []

    def observe(*arguments, real=chunks.observe):
        calls.append(1)
        if len(calls) == 2:  # one group is in the checkpoint
            assert run("--parameters", "p.csv", *other).exit_code == 0
            assert Path("p.csv.checkpoint").exists() == kept
        return real(*arguments)

    monkeypatch.setattr(chunks, "observe", observe)
    assert run("--parameters", "p.csv").exit_code == 0
    assert sorted(os.listdir()) == ["in.csv", "p.csv"]


def test_another_job_leaves_an_interrupted_one_its_groups(calls):
    assert run("--parameters", "p.csv").exit_code == 130
    assert "holds another job's groups" in run("--parameters", "p.csv", "--seed", "1").stderr
    assert run("--parameters", "p.csv", "--rho", "e").exit_code == 2
    before = len(calls)
    assert run("--parameters", "p.csv").exit_code == 0
    assert len(calls) == before + 2
    assert sorted(os.listdir()) == ["in.csv", "p.csv"]


def test_the_status_is_3_if_a_group_does_not_converge(monkeypatch):
    from dataclasses import replace

    from inlier.inference.exploration import Exploration

    record = Exploration.sample
    monkeypatch.setattr(
        Exploration, "sample", lambda *given: replace(record(*given), converged=False)
    )
    result = run()
    assert result.exit_code == 3
    assert "3 of 4 groups did not converge" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--parameters", "in.csv"], "overwrite the input"),
        (["--checkpoint", "in.csv"], "overwrite the input"),
        (["--points", "a.csv", "--groups", "a.csv"], "same file name"),
        (["--save", "a.inlier"], "--save is for a single fit"),
        (["--sort", "slope"], "no parameter 'slope'"),
        (["--by", "planet"], "no column 'planet'"),
        (["--rho", "e", "--points", "a.csv"], "rho correlates"),
    ],
)
def test_bad_input(arguments, message):
    result = run(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert os.listdir() == ["in.csv"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_stream_is_no_checkpoint():
    os.mkfifo("pipe")
    assert "it is a stream" in run("--checkpoint", "pipe").stderr
    assert Path("pipe").is_fifo()


def test_options_for_groups_need_by():
    assert "--groups needs --by" in run("--groups", "g.csv", by=()).stderr


def test_a_scheduler_that_does_not_answer(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(groups, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = run("--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert result.exit_code == 2
    assert "Cannot reach a Dask scheduler" in result.stderr


def test_a_checkpoint_under_a_tilde_is_removed_too(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(home))
    assert run("--parameters=~/p.csv").exit_code == 0
    assert [path.name for path in home.iterdir()] == ["p.csv"]
