"""`invert`, `detection_limits` and `recoveries`"""

import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fit_warnings import any_warning, warns
from scipy import stats

import inlier
from benchmarks import unknowns
from inlier.cli import main
from inlier.results.inversion.calibration import Calibration

X = np.repeat(np.linspace(0, 10, 6), 5)
Y = 3 + 2 * X + np.random.default_rng(0).normal(0, 0.2, 30)
DOSES = np.geomspace(1, 1000, 8).repeat(3)
ENDS = ["median", "lower", "upper"]


def noise(sd, count=24):
    return np.random.default_rng(1).normal(0, sd, count)


@pytest.fixture(scope="module")
def line():
    return inlier.fit_line(X, Y, model="normal")


def classical():
    """The least-squares line and its residual sd."""
    slope, intercept = np.polyfit(X, Y, 1)
    return intercept, slope, np.sqrt(np.sum((Y - intercept - slope * X) ** 2) / 28)


@pytest.mark.parametrize("readings", [[13.0], [20.1, 20.3, 19.9]])
def test_a_line_gives_fieller_s_interval(line, readings):
    intercept, slope, sd = classical()
    ends = line.invert([readings]).loc[0, ENDS].to_numpy(float)
    variance = 1 / len(readings) + 1 / 30 + (ends - X.mean()) ** 2 / np.sum((X - X.mean()) ** 2)
    t = (np.mean(readings) - intercept - slope * ends) / (sd * variance**0.5)
    assert t == pytest.approx(stats.t.ppf([0.5, 0.975, 0.025], 28), abs=0.08)


def test_nasturtium(public_data, catalog):
    entry = catalog["nasturtium"]
    fit = inlier.fit(entry["formula"], public_data("nasturtium"), start=entry["start"])
    found = fit.invert(entry["new_readings"], by=["sample"] * 3).loc["sample"]
    assert found[ENDS].tolist() == pytest.approx([2.264, 1.772, 2.969], rel=0.02)


def test_readings_off_the_range_get_limits_and_no_number(line):
    found = line.invert(["-5", "3.0", "13", "40", "", "<5", ">20"])
    assert " ".join(found.status) == "below below ok above missing below above"
    assert found["median"].notna().tolist() == (found.status == "ok").tolist()
    assert found.upper[0] == pytest.approx(0.2, abs=0.05)  # as for a blank, and never negative
    assert found.loc[3, ["lower", "upper"]].tolist() == [10, np.inf]
    assert (found.upper[5], found.lower[6]) == pytest.approx((1.2, 8.3), abs=0.08)
    assert line.invert(40, within=(0, 30))["median"][0] == pytest.approx(18.5, abs=0.2)


def test_a_wild_replicate_is_left_out_and_a_split_pair_is_ambiguous(line):
    table = {"y": [13.1, 5, 12.9, 19, 99, 13.1, 12.9, 7], "id": [*"ababacc", None]}
    with warns("Left out 1 reading with a missing value in by: row 8"):
        found = line.invert(table, by="id")
    assert line.invert([[13.1, 12.9, 99], [5, 19]]).equals(found[:2].reset_index(drop=True))
    assert found.index.tolist() == ["a", "b", "c"]
    assert found.loc["a", ENDS].tolist() == found.loc["c", ENDS].tolist()
    assert (found.n.tolist(), found.left_out.tolist()) == ([2, 2, 2], [1, 0, 0])
    assert found.loc["b", ["status", "lower", "upper"]].tolist() == pytest.approx(
        ["ambiguous", 0.8, 8.2], abs=0.1
    )


def test_a_series_of_labels_is_matched_by_its_index(line):
    found = line.invert(pd.Series([13, 5, 13]), by=pd.Series(["low", "high", "high"], [1, 0, 2]))
    assert found["median"].to_dict() == pytest.approx({"high": 5, "low": 1}, abs=0.1)


def test_dates_are_read_as_dates():
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta(X, "D")
    fit = inlier.fit("y ~ day", {"day": days, "y": Y}, model="normal")
    found = fit.invert(44, within=(None, "2024-04-01"))["median"][0]
    assert abs(found - pd.Timestamp("2024-03-21 12:00")) < pd.Timedelta(hours=6)
    back = fit.recoveries()
    assert back.index[1] == pd.Timestamp("2024-03-03")
    assert back.recovery.isna().all()


def test_a_lone_split_pair_is_ambiguous(line):
    assert line.invert([[5, 19]]).status.tolist() == ["ambiguous"]


@pytest.mark.parametrize("replicates", [2, 3])
def test_skewed_noise_makes_no_good_replicate_wild(replicates):
    rng, x = np.random.default_rng(0), np.linspace(1, 100, 300)
    fit = inlier.fit_line(x, 3 * x + rng.lognormal(0, 0.6, 300), draws=100)
    assert "skewed" in fit.noise.index[0]
    readings = 3 * rng.uniform(20, 80, (200, 1)) + rng.lognormal(0, 0.6, (200, replicates))
    readings[0, 0] += 200
    found = fit.invert(readings)
    doubted = (found.left_out > 0) | (found.status != "ok")
    assert doubted[0]
    assert doubted[1:].sum() <= 4  # where one in 200 is expected


def test_many_standards_are_read_back_at_little_cost(monkeypatch):
    rng, x = np.random.default_rng(0), np.linspace(1, 100, 3000).repeat(2)
    plate = np.tile(["a", "a", "b", "b"], 1500)
    y = 2 + 3 * x + 5 * (plate == "b") + rng.normal(size=6000)
    fit = inlier.fit("y ~ x + plate", {"x": x, "y": y, "plate": plate}, model="normal")
    law, sizes = Calibration.law, []

    def counted(self, readings, x, values, *more):
        sizes.append(len(readings.y) * values.size)
        return law(self, readings, x, values, *more)

    monkeypatch.setattr(Calibration, "law", counted)
    found = fit.recoveries().query("status == 'ok'").sort_index(level="x")
    assert sum(sizes) < 500 * len(y)  # solving for each standard would take 20,000 for a reading
    own = pd.Series((y - 2 - 5 * (plate == "b")) / 3).groupby(x).mean()
    assert len(found) > 2980
    assert found["median"].to_numpy() == pytest.approx(
        own[found.index.get_level_values("x")], abs=0.03
    )
    assert (found.upper - found.lower).to_numpy() == pytest.approx(2 * 1.96 / 3 / 2**0.5, rel=0.04)


def test_a_line_with_no_slope_places_nothing():
    fit = inlier.fit_line(X, np.tile([0.1, -0.1, 0.2, 0.0, -0.2], 6), model="normal")
    assert fit.invert([0, 5]).status.tolist() == ["ambiguous"] * 2


def test_a_dilution_scales_the_result(line):
    found = line.invert({"y": [13, 13], "d": [1, 50]}, dilution="d")
    assert found.loc[1, ENDS].tolist() == pytest.approx(50 * found.loc[0, ENDS].to_numpy(float))
    with pytest.raises(inlier.InputError, match="In row 2, the dilution is not that of the other"):
        line.invert([13, 13, 13], by=[0, 0, 0], dilution=[1, 50, 1])


def test_a_peak_is_ambiguous_until_a_branch_is_chosen():
    x = np.linspace(-5, 5, 40)
    fit = inlier.fit(
        "y ~ gaussian_peak(x)", {"x": x, "y": 10 * np.exp(-x * x / 4) + noise(0.2, 40)}
    )
    found = fit.invert([5, 15])
    assert found.status.tolist() == ["ambiguous", "above"]
    assert found.loc[0, ["lower", "upper"]].tolist() == pytest.approx([-1.8, 1.8], abs=0.15)
    assert fit.invert(5, within=(0, None))["median"][0] == pytest.approx(1.665, abs=0.06)


def test_readings_are_given_as_measured_and_not_transformed():
    fit = inlier.fit("log10(y) ~ log10(x)", {"x": DOSES, "y": 500 / DOSES * np.exp(noise(0.05))})
    found = fit.invert([50, -1, 1e4])
    assert found.status.tolist() == ["ok", "above", "below"]  # which speak of x
    assert found["median"][0] == pytest.approx(10, rel=0.04)
    assert np.isnan(fit.detection_limits().value["lod"])  # it has no blank


def test_error_bars_are_the_reading_s_own_or_else_like_the_standards(line):
    data = {"x": X, "y": 3 + 2 * X + noise(1, 30) * 0.05 * (1 + X), "e": 0.05 * (1 + X)}
    fit = inlier.fit("y ~ x", data, yerr="e", scatter=False, model="normal")

    def widths(*arguments, **options):
        return fit.invert(*arguments, **options).eval("upper - lower").tolist()

    assert widths([7, 19]) == pytest.approx(1.96 * np.array([0.15, 0.45]), rel=0.12)
    assert widths({"y": [13], "e": [1]}) == widths([13], yerr=1) == pytest.approx([1.96], rel=0.02)


def test_other_predictors_come_with_the_readings():
    plate, z = np.tile(["p", "q"], 15), noise(1, 30)
    fit = inlier.fit("y ~ x + z + g", {"x": X, "z": z, "g": plate, "y": Y + z + 4 * (plate == "q")})
    found = fit.invert({"y": [15, 15, 15], "z": [0, 2, 0], "g": ["p", "p", "q"]})
    assert found["median"].tolist() == pytest.approx([6, 5, 4], abs=0.1)
    assert fit.detection_limits(x="x").g.tolist() == ["p"] * 3 + ["q"] * 3
    with pytest.raises(inlier.InputError, match="Any of 'x', 'z' could be the one"):
        fit.invert([15])


def test_a_proportion_and_the_dose_that_kills_a_half():
    dead = np.random.default_rng(0).binomial(40, DOSES / (DOSES + 30))
    fit = inlier.fit("y ~ log(x)", {"x": DOSES, "y": dead}, family="binomial", trials=40)
    exact, counted = fit.invert(0.5, exact=True).loc[0], fit.invert(20).loc[0]
    ld50 = fit.derive(ld50="exp(-Intercept/`log(x)`)").loc["ld50"]
    assert exact[ENDS].tolist() == pytest.approx(ld50[ENDS].tolist(), rel=0.02)
    assert counted.lower < 0.8 * exact.lower < exact.upper < 0.8 * counted.upper
    with pytest.raises(inlier.InputError, match="In row 1, the reading is 41, which is not a"):
        fit.invert([41])


def test_the_limits_of_a_line_are_the_textbook_s(line):
    _, slope, sd = classical()
    limits = line.detection_limits().value
    assert limits.tolist() == pytest.approx([3.6 * sd / slope, 10.6 * sd / slope, 10], rel=0.06)
    assert line.detection_limits(replicates=3).value["lod"] < 0.7 * limits["lod"]


@any_warning()
def test_a_standard_that_was_made_up_wrongly_shows_in_its_recovery():
    y = 3 + 2 * X * np.where(X == 4, 1.5, 1) + noise(0.1, 30) + 9 * (np.arange(30) == 15)
    found = inlier.fit_line(X, y, serial=False).recoveries()
    assert found.recovery.tolist() == pytest.approx(
        [np.nan, 100, 150, 100, 100, 100], abs=3, nan_ok=True
    )
    assert found.left_out.tolist() == [0, 0, 0, 1, 0, 0]


@any_warning()
@pytest.mark.parametrize("kind", unknowns.NOISES)
def test_coverage_with_a_wild_replicate(kind):
    rng, levels = np.random.default_rng(0), np.linspace(1, 22, 60)
    y, _ = unknowns.measured(2 + 5 * levels, kind, 2.0, rng)
    fit = inlier.fit_line(levels.repeat(3), y.ravel(), draws=100)
    x = rng.uniform(3, 20, 200)
    readings, sd = unknowns.measured(2 + 5 * x, kind, 2.0, rng)
    readings[:, 2] += unknowns.gross(sd, rng)
    found = fit.invert(readings)
    assert 0.89 < np.mean((found.lower < x) & (x < found.upper)) < 0.995
    assert np.mean(found.status == "ok") > 0.95


def test_the_command(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line.save("line.inlier")
    pd.DataFrame({"status": ["=a", "=a", "b"], "y": [12.9, 13.1, 50]}).to_csv(
        "new.csv", index=False
    )

    def run(*more):
        return CliRunner().invoke(main, ["invert", "line.inlier", *more], catch_exceptions=False)

    result = run("new.csv", "--by", "status", "--recoveries", "back.csv")
    found = pd.read_csv(io.StringIO(result.stdout))
    assert (found.status_.tolist(), found.status.tolist()) == (["'=a", "b"], ["ok", "above"])
    assert found["median"][0] == pytest.approx(line.invert([[12.9, 13.1]])["median"][0])
    assert "Limit of detection: 0.3" in result.stderr
    assert len(pd.read_csv("back.csv")) == 6
    document = json.loads(run("new.csv", "--json").stdout, parse_constant=pytest.fail)
    assert document["unknowns"][2] == {
        "row": 3,
        "median": None,
        "lower": 10,
        "upper": None,
        "status": "above",
    }
    assert [each["limit"] for each in document["limits"]] == ["lod", "loq", "upper_loq"]
    assert "recovery" in run().stdout
    assert run("new.csv", "--recoveries", "line.inlier").exit_code == 2
