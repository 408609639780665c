"""The command in a real process, with the streams that shells give it."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import inlier

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's devices")

FIT = "fit", "data.csv", "y ~ x", "--yerr", "sigma_y"


@pytest.fixture(autouse=True)
def _data(hogg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hogg.assign(g=["α", "é"] * 10).to_csv("data.csv")


def run(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, "-m", "inlier", *arguments], **options)


@pytest.mark.parametrize("name", ["/dev/stdout", "all.csv"])
def test_redirected_output_is_added_to(name):
    Path("all.csv").write_text("earlier\n")
    with open("all.csv", "a") as file:
        assert run(*FIT, "--points", name, stdout=file).returncode == 0
    lines = Path("all.csv").read_text().splitlines()
    assert lines[0] == "earlier"
    assert lines[1].startswith("y ~ x")
    assert lines[-21].startswith("row,label,p_outlier")


def test_redirected_input_is_not_replaced():
    with open("data.csv") as file:
        done = run("fit", "-", "y ~ x", "--points", "data.csv", stdin=file)
    assert done.returncode == 2
    assert b"overwrite the input" in done.stderr


def test_closed_pipes_cost_no_file():
    reader, writer = os.pipe()
    os.close(reader)
    outputs = "--json", "--describe", "--points", "/dev/stdout", "--save", "fit.inlier"
    done = run(*FIT, *outputs, stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 141
    assert inlier.load("fit.inlier").converged


def test_a_full_disk_is_reported_and_keeps_the_checkpoint():
    with open("/dev/full", "w") as full:
        done = run(*FIT, "--by", "g", "--groups", "g.csv", stdout=full)
    assert done.returncode == 2
    assert done.stderr.endswith(b"Cannot write standard output: No space left on device.\n")
    assert sorted(os.listdir()) == ["data.csv", "g.csv", "g.csv.checkpoint"]


def test_one_failed_output_does_not_cost_the_next():
    done = run(*FIT, "--save", "/dev/full", "--points", "p.csv")
    assert done.returncode == 2
    assert done.stderr == b"Error: Cannot write '/dev/full': No space left on device.\n"
    assert len(pd.read_csv("p.csv")) == 20


def test_json_that_is_cut_short_is_an_error(monkeypatch):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    with open("fit.json", "w") as file:
        done = run(*FIT, "--json", stdout=file, preexec_fn=limit)
    assert done.returncode == 2
    assert done.stderr == b"Error: Cannot write standard output: File too large.\n"


def test_a_narrow_encoding_gets_readable_text_and_exact_csv(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    text = run(*FIT, "--describe").stdout.decode("cp1252")
    assert "median ± 1sigma" in text
    assert "\\u" not in text
    lines = run(*FIT, "--by", "g").stdout.decode("utf-8").splitlines()
    assert {line.split(",")[0] for line in lines[1:]} == {"α", "é"}


def test_describe_prints_no_control_characters(hogg):
    hogg.rename(columns={"y": "y\x1b]0;title\x07"}).to_csv("data.csv")
    done = run("fit", "data.csv", "`y\x1b]0;title\x07` ~ x", "--describe")
    assert done.returncode == 0
    assert not {0x1B, 0x07} & set(done.stdout + done.stderr)
