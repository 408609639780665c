"""A known covariance and serial noise, as users meet them."""

import csv

import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.io import fits
from click.testing import CliRunner
from conftest import SHARED_DATA
from fit_warnings import LEFT_OUT, UNRELIABLE_LOO, any_warning, may_warn, warns
from monte_carlo import assert_near
from scipy.integrate import cumulative_trapezoid

import inlier
from benchmarks import dependent_tables as tables
from inlier.cli import main
from inlier.data.files.formats import read_matrix
from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.data.table import as_table

ROWS, COVARIANCE = tables.with_covariance(np.random.default_rng(0), 30, outliers=0)


def _layouts():
    frame = pd.DataFrame(COVARIANCE)
    named = frame.rename(index="sn {}".format, columns="sn {}".format)
    yield "spaces", lambda path: np.savetxt(path, COVARIANCE, header="of y")
    yield "commas", lambda path: np.savetxt(path, COVARIANCE, delimiter=",", newline="\r\n")
    yield "counted", lambda path: np.savetxt(path, COVARIANCE.ravel(), header="30", comments="")
    yield "frame", frame.to_csv
    yield "names", lambda path: named.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig")
    yield "header", lambda path: named.to_csv(path, index=False, sep="\t")
    yield "quoted", lambda path: named.to_csv(path, quoting=csv.QUOTE_ALL, decimal=",")
    yield "numbered", lambda path: frame.to_csv(path, index=False)
    yield (
        "typeset",
        lambda path: path.write_text(
            "Covariance of y\n\n" + named.to_csv().replace("-", "−"), encoding="utf-8"
        ),
    )
    yield "x.npy", lambda path: np.save(path, COVARIANCE)
    yield "x.fits", fits.PrimaryHDU(COVARIANCE).writeto
    yield "x.gz", lambda path: np.savetxt(path, COVARIANCE)


@pytest.mark.parametrize(("name", "write"), list(_layouts()))
def test_a_matrix_is_read_as_it_was_saved(name, write, tmp_path):
    write(tmp_path / name)
    np.testing.assert_allclose(read_matrix(tmp_path / name), COVARIANCE, rtol=1e-12, atol=1e-18)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4,000\t1,500\n1,500\t9,000", "'4,000' could have a decimal comma"),
        ("4,1\n1,about 9", "On line 2, 'about 9' is not a number"),
        ("4 1 0\n1 9\n0 0 1", "Line 2 has 2 entries"),
    ],
)
def test_a_matrix_that_is_in_doubt_is_refused(text, message, tmp_path):
    (tmp_path / "matrix").write_text(text)
    with pytest.raises(inlier.InputError, match=message):
        read_matrix(tmp_path / "matrix")


def test_a_matrix_keeps_its_shape_where_entries_are_missing(tmp_path):
    (tmp_path / "matrix").write_text("4,1,#N/A\n1,9,\nNA,,1\n")
    expected = [[4, 1, np.nan], [1, 9, np.nan], [np.nan, np.nan, 1]]
    np.testing.assert_array_equal(read_matrix(tmp_path / "matrix"), expected)


def changed(row, column, value, *, both=True):
    matrix = COVARIANCE.copy()
    matrix[row, column] = value
    matrix[column, row] = value if both else matrix[column, row]
    return matrix


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ycov": COVARIANCE[1:, 1:]}, "29 by 29, but the data have 30 rows"),
        ({"ycov": COVARIANCE[0]}, "Give error bars as yerr"),
        ({"ycov": changed(2, 5, 0.02, both=False)}, "not symmetric: for row 3 and row 6"),
        ({"ycov": changed(2, 5, np.nan)}, "lacks a number: for row 3 and row 6"),
        ({"ycov": changed(2, 5, 0.5)}, "not positive definite: the rows before row 6"),
        ({"ycov": changed(4, 4, -1.0)}, "the variance of row 5 is -1"),
        ({"ycov": "absent.txt"}, "Cannot read a matrix from 'absent.txt'"),
        ({"ycov": COVARIANCE, "yerr": 0.1}, "Give it or yerr"),
        ({"ycov": COVARIANCE, "serial": "x"}, "cannot go with ycov"),
        ({"serial": "x", "model": "student"}, "cannot go with the student model"),
        ({"serial": "x", "truncated_below": -9}, "cannot go with truncation"),
        ({"serial": True}, "serial must be a column"),
        ({"serial": ("x", "x")}, "does not vary within any level"),
    ],
)
def test_what_cannot_be_used_is_refused(options, message):
    with pytest.raises(inlier.InputError, match=message):
        inlier.fit("y ~ x", ROWS, **options)


def test_too_many_rows_are_refused_before_the_matrix_is_read():
    with pytest.raises(inlier.InputError, match="the limit is 6,000"):
        inlier.fit_line(np.arange(6001), np.arange(6001), ycov="absent.txt")


def test_the_covariance_follows_units_and_transforms():
    table = as_table({"x": ROWS["x"], "y": (ROWS["y"] + 50) * units.m})
    found = observe(Spec("log(y) ~ x", ycov=1e4 * COVARIANCE * units.cm**2), table).covariance
    np.testing.assert_allclose(
        found.matrix * np.outer(*[ROWS["y"] + 50] * 2), COVARIANCE, rtol=1e-3
    )


def test_a_dropped_row_drops_its_entries_in_single_fits_and_in_groups(tmp_path):
    table, kept = pd.DataFrame(ROWS), np.arange(30) != 4
    ycov = changed(4, 9, np.nan)
    with warns(LEFT_OUT):
        fit = inlier.fit("y ~ x", table.assign(y=table.y.where(kept)), ycov=ycov)
    clean = inlier.fit("y ~ x", table[kept], ycov=COVARIANCE[kept][:, kept])
    np.testing.assert_array_equal(fit.draws["x"], clean.draws["x"])
    fit.save(tmp_path / "fit.inlier")
    assert str(inlier.load(tmp_path / "fit.inlier")) == str(fit)
    with pytest.raises(inlier.InputError, match="Give yerr or ycov again"):
        fit.classify(table)
    assert fit.classify(
        {"x": [0.5, 0.5], "y": [2.0, 9.0]}, yerr=0.2
    ).p_outlier.round().tolist() == [0, 1]

    with any_warning():
        groups = inlier.fit_groups("y ~ x", table.assign(kept=kept), "kept", ycov=COVARIANCE)
    slope = groups.parameters.query("group and parameter == 'x'").iloc[0]
    assert_near(clean, {"x": (slope["median"], slope["sd"])}, shift=0.25)


def test_a_row_is_judged_given_the_others():
    x = np.linspace(0, 1, 40)
    ycov = np.exp(-0.5 * ((x[:, None] - x) / 0.2) ** 2) + 0.0025 * np.eye(40)
    y = np.linalg.cholesky(ycov) @ np.random.default_rng(0).normal(size=40)
    y[17] += 0.6  # well within its own error bar
    assert inlier.fit_line(x, y, ycov=ycov).outliers() == [17]


def test_spikes_in_red_noise_are_found_in_any_order(tmp_path):
    table = pd.DataFrame(tables.red_noise(np.random.default_rng(1), 200, spikes=0))
    table.loc[[30, 90, 91, 92], "y"] += 4
    fit = inlier.fit("y ~ x", table, serial="t")
    assert fit.outliers() == [30, 90, 91, 92]
    shuffled = table.sample(frac=1, random_state=0)
    other = inlier.fit_line(shuffled.x, shuffled.y, serial=shuffled.t)
    assert sorted(shuffled.index[other.flagged_rows()]) == fit.outliers()
    other.save(tmp_path / "fit.inlier")
    assert str(inlier.load(tmp_path / "fit.inlier")) == str(other)

    # A new row has the whole variance, and is no better known for its neighbours.
    new = fit.predict({"x": [0.5]}).iloc[0]
    assert new.predictive_upper - new.predictive_lower > 3.9 * np.median(fit.draws["serial_sd"])
    with any_warning():
        plain = inlier.fit("y ~ x", table, serial=False)
    with may_warn(UNRELIABLE_LOO):
        assert inlier.compare({"plain": plain, "serial": fit}).index[0] == "serial"


def test_the_command_takes_both_and_spares_the_matrix(tmp_path):
    rows, matrix = str(tmp_path / "rows.csv"), str(tmp_path / "cov.csv")
    pd.DataFrame(ROWS).assign(night=np.arange(30) % 2).to_csv(rows, index=False)
    np.savetxt(matrix, COVARIANCE)

    def run(*options):
        return CliRunner().invoke(main, ["fit", rows, "y ~ x", *options])

    assert "in one level of 'night'" in " ".join(
        run("--serial", "x,night", "--describe").stdout.split()
    )
    assert run("--ycov", matrix, "--report", str(tmp_path / "report.html")).exit_code == 0
    assert run("--ycov", matrix, "--points", matrix).exit_code == 2
    np.testing.assert_allclose(np.loadtxt(matrix), COVARIANCE)


def test_pantheon_with_its_systematics(public_data):
    table, grid = public_data("pantheon_binned"), np.linspace(0, 1.7, 400)

    def magnitude(z, offset, matter):
        distances = cumulative_trapezoid(
            (matter * (1 + grid) ** 3 + 1 - matter) ** -0.5, grid, initial=0
        )
        return offset + 5 * np.log10((1 + z) * np.interp(z, grid, distances))

    ycov, bounds = SHARED_DATA / "pantheon_binned_cov.txt", {"matter": (0, 1)}
    fit = inlier.fit_curve(magnitude, table.z, table.mb, ycov=ycov, bounds=bounds)
    assert_near(fit, {"matter": (0.296, 0.022)}, shift=0.3, widths=(0.9, 1.15))


def test_lake_huron_and_resex(public_data):
    lake = inlier.fit("level ~ t", public_data("lake_huron"), serial="year")
    assert_near(lake, {"t": (-0.0194, 0.0127)}, widths=(0.7, 1.6))
    assert inlier.fit("change ~ 1", public_data("resex"), serial="month").outliers() == [70, 71]
