"""`derive` and `contrasts`"""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fit_warnings import MANY_OUTLIERS, SOLUTIONS, any_warning, warns
from scipy import stats

import inlier
from inlier.cli import main

STATED = {"family": "gaussian", "even_scatter": True, "serial": False}
CELLS = {"au": 0.0, "av": 1.0, "bu": 2.0, "bv": 7.0, "cu": -1.0, "cv": 0.0}


@pytest.fixture(scope="module")
def trial():
    """Unbalanced, so that an average over rows would differ from one over levels."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.choice(list("abc"), 120), "h": ["u"] * 90 + ["v"] * 30})
    data["x"] = rng.uniform(0, 4, 120)
    data["y"] = (data.g + data.h).map(CELLS) + data.x * (1 + (data.g == "c"))
    return data.assign(y=data.y + rng.normal(0, 0.1, 120))


@pytest.fixture(scope="module")
def fit(trial):
    return inlier.fit("y ~ g*h + g*x", trial, **STATED)


def test_arithmetic_is_that_of_the_draws(fit):
    found = fit.derive(same="x", ratio="g[b] / `g[b]:h[v]`", twice="2*ratio", mixed="G[C]:x + 1")
    assert list(found.columns) == list(fit.summary().columns)
    assert found.loc["same"].tolist() == pytest.approx(fit.summary().loc["x"].tolist())
    ratio = fit.draws["g[b]"] / fit.draws["g[b]:h[v]"]
    expected = np.quantile(ratio, [0.5, 0.025, 0.975])
    assert found.loc["twice", ["median", "lower", "upper"]].tolist() == pytest.approx(2 * expected)
    assert found.loc["mixed", "median"] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g[z] + 1", r"no parameter 'g\[z\]'. Did you mean"),
        ("__import__('os')", "no function '__import__'"),
        ("x +", "does not parse"),
        ("2", "uses no parameter"),
        ("logistic4(x)", "belongs on the right side"),
        (2, "must be given as text"),
    ],
)
def test_bad_arithmetic(fit, text, message):
    with pytest.raises(inlier.InputError, match=message):
        fit.derive(value=text)


def test_a_divisor_that_may_be_zero_and_a_logarithm_that_may_not_exist(fit):
    with warns("'root' has no value in"):
        found = fit.derive(ratio="1/g[b]:x", later="ratio + x", root="sqrt(g[b]:x)")
    assert found["median"].isna().all()
    assert found.unbounded.tolist() == [True, True, False]


def test_contrasts_average_over_levels_and_rows(fit, trial):
    slope = trial.x.mean()
    found = fit.contrasts("g")["median"].to_dict()
    assert found == pytest.approx({"b - a": 4, "c - a": slope - 1, "c - b": slope - 5}, abs=0.1)
    within = fit.contrasts("h", by="g")["median"].to_dict()
    assert within == pytest.approx({"v - u | a": 1, "v - u | b": 5, "v - u | c": 1}, abs=0.15)
    assert fit.contrasts("g", reference="b").index.tolist() == ["a - b", "c - b"]
    with pytest.raises(inlier.InputError, match=r"not a category of this fit\. Its categories"):
        fit.contrasts("x")


@pytest.mark.parametrize("right", ["g", "0 + g", "C(g, reference=c)"])
def test_a_contrast_is_the_t_interval_however_it_is_coded(right):
    data = {"g": list("abc") * 15, "y": np.random.default_rng(1).normal(np.tile([0, 1, 3], 15))}
    found = inlier.fit(f"y ~ {right}", data, model="normal").contrasts("g").loc["b - a"]
    cells = data["y"].reshape(15, 3)
    half = stats.t.ppf(0.975, 42) * (cells.var(axis=0, ddof=1).mean() * 2 / 15) ** 0.5
    expected = np.diff(cells.mean(axis=0))[0] + np.array([-half, half])
    assert [found.lower, found.upper] == pytest.approx(expected, abs=0.08 * half)


def test_only_what_follows_an_open_parameter_is_unbounded():
    s = np.linspace(0.1, 1, 20)
    v = 2 * s + np.random.default_rng(0).normal(0, 0.03, 20)
    with any_warning():
        fit = inlier.fit("v ~ michaelis_menten(s)", {"s": s, "v": v}, **STATED)
    assert fit.summary().unbounded[["vmax", "km"]].all()
    found = fit.derive(efficiency="vmax/km", affinity="1/km", size="log10(km)")
    assert found.unbounded.tolist() == [False, True, True]
    assert found.loc["efficiency", "median"] == pytest.approx(2, abs=0.1)
    limit = fit.summary().loc["km", "lower"]
    assert found.loc["affinity", ["lower", "upper"]].tolist() == pytest.approx(
        [-np.inf, 1 / limit], rel=0.01
    )
    assert found.loc["size", "upper"] == np.inf
    assert found["median"].isna().tolist() == [False, True, True]


def test_each_solution_has_its_own():
    x = np.linspace(1, 3, 30)
    y = x + np.random.default_rng(0).normal(0, 0.1, 30)
    with warns(SOLUTIONS, MANY_OUTLIERS):
        fit = inlier.fit_line(np.r_[x, x], np.r_[y, -y])
    with warns("distinct relations disagree on 'twice'"):
        fit.derive(twice="2*x")
    solutions = pickle.loads(pickle.dumps(fit.solutions))
    own = [each.derive(twice="2*x").loc["twice", "median"] for each in solutions]
    assert sorted(own) == pytest.approx([-2, 2], abs=0.2)
    document = fit.to_dict(derive={"twice": "2*x"})
    assert [each["derived"]["twice"]["median"] for each in document["solutions"]] == own


def test_the_command(trial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trial.to_csv("in.csv", index=False)

    def run(*more):
        return CliRunner().invoke(main, ["fit", "in.csv", "y ~ g*h + g*x", "--draws=200", *more])

    asked = "--derive", "steep<b> = x + g[c]:x", "--contrasts", "g", "--contrasts", "h=v"
    document = json.loads(run(*asked, "--json").stdout)
    assert document["derived"]["steep<b>"]["median"] == pytest.approx(2, abs=0.1)
    assert list(document["contrasts"]["h"]) == ["u - v"]
    assert {"steep<b>", "c - b"} <= {
        line[2:].split("   ")[0] for line in run(*asked).stdout.split("\n")
    }

    mistyped = run("--derive", "k=xx", "--save", "fit.inlier")
    assert (mistyped.exit_code, "Did you mean 'x'?" in mistyped.stderr) == (2, True)
    assert inlier.load("fit.inlier").contrasts("h").loc["v - u", "lower"] > 2
    assert "takes NAME=EXPRESSION" in run("--derive", "x").stderr


def test_a_curve_s_levels_are_contrasted_in_each_of_their_own_parameters():
    x, group = np.tile(np.linspace(0, 4, 12), 2), np.repeat(["a", "b"], 12)
    y = np.where(group == "a", 5, 8) * np.exp(-x) + np.random.default_rng(0).normal(0, 0.02, 24)
    fit = inlier.fit("y ~ h*exp(-k*x)", {"x": x, "y": y, "g": group}, per={"h": "g"})
    assert fit.contrasts("g")["median"].to_dict() == pytest.approx({"h[b] - h[a]": 3}, abs=0.1)
