import csv
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import inlier
from inlier.cli import main
from inlier.sampling import tuning
from inlier.views.numbers import plus_minus


@pytest.fixture
def run(hogg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hogg.to_csv("data.csv")
    return lambda *arguments, file="data.csv", **options: CliRunner().invoke(
        main, ["fit", file, *arguments], catch_exceptions=False, **options
    )


def test_the_main_job(run, tmp_path):
    done = run(
        "y ~ x", "--yerr", "sigma_y", "--label", "id", "--plot", "fit.png", "--points", "p.csv"
    )
    lines = done.stdout.splitlines()
    assert (done.exit_code, done.stderr) == (0, "")
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert any(line.split()[::2] == ["p2", "p3", "p4"] for line in lines)
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    rows = list(csv.DictReader((tmp_path / "p.csv").read_text().splitlines()))
    flagged = [(row["row"], row["label"]) for row in rows if row["verdict"] == "outlier"]
    assert flagged == [("2", "p2"), ("3", "p3"), ("4", "p4")]


def test_json_from_standard_input_is_pythons_result(run, hogg):
    options = ["--yerr", "sigma_y", "--xerr", "x=sigma_x", "--rho", "rho_xy", "--label", "id"]
    done = run("y ~ x", *options, "--seed", "4", "--json", file="-", input=hogg.to_csv())
    fit = inlier.fit("y ~ x", hogg, yerr="sigma_y", xerr="sigma_x", rho="rho_xy", seed=4)
    assert json.loads(done.stdout) == fit.to_dict()


def test_a_curve_with_bounds_and_asymmetric_errors(run):
    options = ["--start", "a=1", "--start", "b=1", "--bounds", "b=0:", "--json"]
    done = run("y ~ a * x^b", *options, "--yerr-lower", "sigma_y", "--yerr-upper", "sigma_y")
    assert json.loads(done.stdout)["parameters"]["b"]["median"] == pytest.approx(0.93, abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["y ~ xx"], "'x'"),
        (["y ~ x", "--yerr-lower", "sigma_y"], "both --yerr-lower and --yerr-upper"),
        (["y ~ a * x", "--start", "a"], "NAME=NUMBER"),
        (["y ~ x", "--points", "data.csv"], "overwrite the input"),
        (["y ~ x", "--plot", "nowhere/fit.png"], "no folder"),
        (["y ~ x", "--plot", "fit.doc"], ".png"),
        (["y ~ __import__('os').getcwd()"], "formula"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(run, arguments, message):
    done = run(*arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_no_convergence_gives_status_3_and_still_the_result(run, monkeypatch):
    monkeypatch.setattr(tuning, "MAX_RHAT", 0.5)
    monkeypatch.setattr(tuning, "MAX_ROUNDS", 1)
    done = run("y ~ x", "--json")
    assert (done.exit_code, json.loads(done.stdout)["converged"]) == (3, False)
    assert "did not converge" in done.stderr


def test_labels_stay_text(run, hogg, tmp_path):
    hogg.rename(index={"p2": "=cmd()", "p3": "\x1b[31mred"}).to_csv("data.csv")
    done = run("y ~ x", "--yerr", "sigma_y", "--label", "id", "--points", "p.csv", color=True)
    written = (tmp_path / "p.csv").read_text()
    assert "\x1b" not in done.stdout + written
    assert ",'=cmd()," in written


def test_python_does_not_overwrite_the_input_either(run):
    with pytest.raises(inlier.InputError, match="overwrite the input"):
        inlier.fit("y ~ x", "data.csv").save("data.csv")


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "inlier", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "pandas", "numba", "scipy", "matplotlib", "rich"}


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (2.2552, 0.1197, "2.26 ± 0.12"),
        (213.3, 14.4, "213 ± 14"),
        (12345.6, 996.0, "12300 ± 1000"),
        (-0.0004, 0.0996, "0.00 ± 0.10"),
        (3.761e-11, 7.2e-13, "(3.761 ± 0.072)e-11"),
        (2459000.51234, 0.0031, "2459000.5123 ± 0.0031"),
        (-3.48e6, 8.9e5, "(-3.48 ± 0.89)e6"),
    ],
)
def test_values_are_rounded_to_their_errors(value, error, text):
    assert plus_minus(value, error) == text
