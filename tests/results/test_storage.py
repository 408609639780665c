"""A saved fit opens as the same fit, and a file that is anything else is refused."""

import datetime as dt
import importlib
import io
import json
import pickle
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fit_warnings import LEFT_OUT, SOLUTIONS, may_warn
from pandas.testing import assert_frame_equal
from scipy import stats

import inlier
from inlier import InputError
from inlier.defaults.search import Search
from inlier.fits import result_of
from inlier.model.schema import SCHEMA
from inlier.storage import fits as storage

HOGG = inlier.datasets.hogg2010()
RELEASED = sorted(Path(__file__).parent.glob("saved/v*/*.inlier"))
FEW = {"draws": 100}


def power(x, a, b):
    return a * (x / 170) ** b


def plane(x, a, b):
    return a * x[:, 0] + b * x[:, 1]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "line.inlier"
    inlier.fit("y ~ x", HOGG, yerr="sigma_y", **FEW).save(path)
    return path


def reopened(fit, folder, **options):
    fit.save(folder / "fit.inlier")
    return inlier.load(folder / "fit.inlier", **options)


def rewritten(path, folder, change=lambda document: None, compression=zipfile.ZIP_STORED, **files):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(folder / "new", "w", compression) as new:
        members = {name: old.read(name) for name in old.namelist()}
        change(document := json.loads(members["contents.json"]))
        for name, content in (members | {"contents.json": json.dumps(document)} | files).items():
            new.writestr(name, content)
    return folder / "new"


def assert_same_results(fit, other):
    assert str(other) == str(fit)
    assert other.describe() == fit.describe()
    assert other.to_dict() == fit.to_dict()
    assert_frame_equal(other.points(), fit.points(), check_exact=True)
    for name, draws in fit.draws.items():
        assert np.array_equal(other.draws[name], draws)


def assert_same(fit, other, new, **options):
    assert_same_results(fit, other)
    assert_frame_equal(other.predict(new), fit.predict(new))
    assert_frame_equal(other.classify(new, **options), fit.classify(new, **options))


def cells(column, **changes):
    return pd.Series(HOGG[column].to_dict() | changes, dtype=object)


DAYS = pd.Timestamp("2024-01-01 06:30") + pd.to_timedelta(HOGG.x, "D")
CASES = {
    "category order": ("y ~ x + k", {"k": pd.Categorical([*"bc"] * 10, [*"cab"])}, {}),
    "text categories": ("y ~ x * k", {"k": [*"ba"] * 9 + ["a", "NA"]}, {}),
    "coded categories": ("y ~ x + C(k) + C(j)", {"k": ["01", "1"] * 10, "j": HOGG.x > 170}, {}),
    "limit marks": ("y ~ x", {"y": cells("y", p6="<200", p1=">500", p9="n/a")}, {}),
    "limit flags": ("y ~ x", {"f": ["<"] + [""] * 19}, {"upper_limit": "F"}),
    "masked": ("y ~ x", {"x": HOGG.x.astype("Int64").mask(HOGG.x == 58)}, {}),
    "dates": ("y ~ t", {"t": DAYS}, {"label": "t"}),
    "duration": ("y ~ t", {"t": DAYS}, {"xerr": dt.timedelta(days=2), "yerr": Decimal("20.5")}),
    "dates as text": ("y ~ t", {"t": DAYS.dt.strftime("%d %b %Y")}, {}),
    "far row": ("y ~ x", {"x": cells("x", p5=20300.0).astype(float)}, {}),
    "x errors": ("y ~ x", {}, {"xerr": {"x": "sigma_x"}, "rho": "rho_xy"}),
    "scalar": ("y ~ x", {}, {"yerr": np.float32(20), "scatter": False, "priors": "gelman"}),
    "priors": ("y ~ x", {}, {"priors": {"x": stats.t(3, loc=2), "scatter": stats.expon(0, 9)}}),
    "curve": ("y ~ a * x^b", {}, {"start": {"a": 2, "b": 1}, "bounds": {"a": (0, np.inf)}}),
}


@pytest.mark.parametrize(("formula", "columns", "options"), CASES.values(), ids=CASES)
def test_a_fit_opens_as_it_was_saved(formula, columns, options, tmp_path):
    data = HOGG.assign(**columns)
    with may_warn(LEFT_OUT, SOLUTIONS):  # these are saved with the rest
        fit = inlier.fit(formula, data, **{"yerr": "sigma_y"} | options, **FEW)
    loaded = reopened(fit, tmp_path)
    assert_same(fit, loaded, data)
    assert_same_results(fit, reopened(loaded, tmp_path))
    assert_same_results(fit, pickle.loads(pickle.dumps(fit)))


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(100, 0, -5),
        pd.MultiIndex.from_product([["a", "$b"], range(10)]),
        pd.date_range("2024-01-01", periods=20),
        pd.date_range("2024-01-01", periods=20, tz="UTC"),
        pd.Index([None, 1.5, "β\x1b", *range(17)]),
    ],
)
def test_labels_keep_their_types(index, tmp_path):
    fit = inlier.fit("y ~ x", HOGG.set_axis(index), yerr="sigma_y", **FEW)
    assert reopened(fit, tmp_path).outliers(0.0) == fit.outliers(0.0)


def test_array_options_stay_with_their_rows(tmp_path):
    shuffled = HOGG.sigma_y.sample(frac=1, random_state=0)
    options = {"yerr": shuffled, "label": [f"star {i}" for i in range(20)]}
    fit = inlier.fit("y ~ x", HOGG, upper_limit=list(HOGG.x == 58), **options, **FEW)
    loaded = reopened(fit, tmp_path)
    assert_same(fit, loaded, HOGG, yerr="sigma_y", upper_limit=False)
    with pytest.raises(InputError, match="took yerr as an array"):
        loaded.refit(HOGG)


@pytest.mark.parametrize("error", [HOGG.sigma_y.to_numpy(), 20.0])
def test_units_are_kept(error, tmp_path):
    units = pytest.importorskip("astropy.units")
    data = {"x": HOGG.x.to_numpy() * units.s, "y": HOGG.y.to_numpy() * units.km}
    fit = inlier.fit("y ~ x", data, yerr=1000 * error * units.m, **FEW)
    loaded = reopened(reopened(fit, tmp_path), tmp_path)
    assert "km per s" in str(loaded)
    assert_same(fit, loaded, data, yerr=error)
    assert_frame_equal(loaded.predict(data), fit.predict(data))
    assert np.array_equal(*(result_of(each).observations.response.sd for each in (loaded, fit)))


def test_a_loaded_fit_reports_the_same(tmp_path):
    data = HOGG.assign(k=[*"ba"] * 10)
    fit = inlier.fit("y ~ x + k", data, yerr="sigma_y", **FEW)
    loaded = reopened(fit, tmp_path)
    assert_frame_equal(loaded.sensitivity(), fit.sensitivity())
    assert loaded._repr_html_() == fit._repr_html_()


def test_other_columns_do_not_leak(tmp_path):
    data = HOGG.assign(patient="Ann Secret", code=range(20)).set_axis(["Bo Secret"] * 20)
    fit = inlier.fit("y ~ x", data, yerr="sigma_y", label="code", **FEW)
    table = result_of(reopened(fit, tmp_path)).observations.table
    assert set(table.names) == {"x", "y", "sigma_y", "code"}
    for content in (tmp_path / "fit.inlier").read_bytes(), pickle.dumps(fit):
        assert b"Secret" not in content
        assert b"patient" not in content


def test_a_function_is_given_again(tmp_path):
    fit = inlier.fit_curve(power, HOGG.x, HOGG.y, [400, 1], yerr=20.0, **FEW)
    assert_same(fit, reopened(fit, tmp_path, function=power), HOGG)
    with pytest.raises(InputError, match="not the one that was fitted"):
        reopened(fit, tmp_path, function=lambda x, a, b: a + b * x)


def test_a_function_of_rows_is_given_again(tmp_path):
    x = HOGG[["x", "sigma_x"]].to_numpy()
    fit = inlier.fit_curve(plane, x, HOGG.y, yerr=20.0, **FEW)
    new = {"x1": x[:, 0], "x2": x[:, 1], "y": HOGG.y}
    assert_same(fit, reopened(fit, tmp_path, function=plane), new)


def test_results_need_no_function(tmp_path):
    options = {"yerr": 20.0, "xerr": 5.0, "bounds": {"b": (0, 3)}}
    fit = inlier.fit_curve(power, HOGG.x, HOGG.y, [400, 1], **options, **FEW)
    loaded = reopened(fit, tmp_path)
    assert_same_results(fit, loaded)
    for needs_it in loaded.predict, loaded.classify, loaded.refit:
        with pytest.raises(InputError, match=r"function 'power'.*function=\.\.\.\)\.$"):
            needs_it(HOGG)
    assert_same(fit, reopened(loaded, tmp_path, function=power), HOGG)


def test_a_formula_takes_no_function(saved):
    with pytest.raises(InputError, match="takes no function"):
        inlier.load(saved, function=power)


def test_a_prior_that_is_code_is_refused(tmp_path):
    prior = stats.rv_histogram(([1, 2], [0, 2, 4]), density=True)()
    fit = inlier.fit("y ~ x", HOGG, yerr="sigma_y", priors={"x": prior}, **FEW)
    with pytest.raises(InputError, match="'rv_histogram' cannot be stored"):
        fit.save(tmp_path / "fit")
    assert not list(tmp_path.iterdir())
    assert_same_results(fit, pickle.loads(pickle.dumps(fit)))


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_of_every_version_open(path):
    fit, expected = inlier.load(path), json.loads(path.with_suffix(".json").read_text())
    summary = pd.DataFrame(**expected["summary"]).filter(regex=r"^(?!new\()", axis=0)
    assert_frame_equal(fit.summary().rename_axis(None), summary)
    assert_frame_equal(fit.points().reset_index(drop=True), pd.DataFrame(expected["points"]))
    assert fit.outliers() == expected["outliers"]
    assert fit.log_evidence == expected["log_evidence"]
    assert fit.warnings == expected["warnings"]
    predicted = fit.predict({"x": [100, 200], "kind": ["a", "b"]})
    assert predicted["mean"].tolist() == pytest.approx(expected["predicted"])
    result = result_of(fit)
    stated = result.observations.stated_covariance
    yerr = result.spec.yerr if stated is None else stated.diagonal() ** 0.5
    again = fit.classify(result.observations.table, yerr=yerr)
    assert again.p_outlier.to_numpy() == pytest.approx(fit.p_outlier, abs=0.05, nan_ok=True)
    assert result.spec.formula in str(fit)


def test_the_current_version_has_files():
    assert f"v{storage.VERSION}" in {path.parent.name for path in RELEASED}


def test_the_keys_of_the_current_version_have_not_changed():
    path = Path(__file__).with_name("saved") / f"v{storage.VERSION}" / "schema.json"
    for tag, keys in json.loads(path.read_text()).items():
        assert sorted(SCHEMA[tag][1]) == keys, tag


def test_opening_a_fit_searches_nothing(monkeypatch):
    def refuse(*arguments, **keywords):
        raise AssertionError("it searched")

    monkeypatch.setattr(Search, "run", refuse)
    with pytest.raises(AssertionError, match="it searched"):
        inlier.fit("y ~ x", HOGG)
    assert all(inlier.load(path).n for path in RELEASED)


def test_saved_choices_outlast_a_release_that_chooses_otherwise(tmp_path, monkeypatch):
    from inlier.model.predictors import population

    choices = importlib.import_module("inlier.defaults.outline")

    rng = np.random.default_rng(0)
    x = np.append(rng.normal(np.repeat([0, 8], 30)), 500)
    data = {"x": x, "y": 2 * x.clip(max=12) + rng.normal(size=61)}
    fit = inlier.fit("y ~ x", data, yerr=1.0, xerr=0.2, **FEW)
    assert "2 Gaussians" in fit.describe()
    assert "far_outlier_fraction" in fit.draws

    choose, find = population.choose_mixture, choices.find_ellipsoid
    monkeypatch.setattr(population, "choose_mixture", lambda x, errors: choose(x[:9], errors[:9]))
    monkeypatch.setattr(choices, "find_ellipsoid", lambda x, columns: find(x, columns[:0]))
    fit.save(tmp_path / "fit")
    monkeypatch.setattr(storage, "__version__", "99.0")
    assert_same(fit, inlier.load(tmp_path / "fit"), data)


def test_a_changed_model_is_noticed(saved, tmp_path):
    def change(document):
        document["checks"] |= {"release": "0.0.1", "log_likelihood": -1.0}

    fit = inlier.load(rewritten(saved, tmp_path, change))
    assert "differs from that of inlier 0.0.1" in fit.warnings[-1]
    assert_frame_equal(fit.summary(), inlier.load(saved).summary())


def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path):
    newer = rewritten(saved, tmp_path, lambda d: d.update(version=99, novel={"$novel": 1}))
    with pytest.raises(InputError, match=r"format version 99.*upgrade"):
        inlier.load(newer)


def test_a_cut_or_changed_file_is_refused(saved, tmp_path):
    content = saved.read_bytes()
    half = len(content) // 2
    flipped = (
        content[:half] + bytes(255 - byte for byte in content[half:][:400]) + content[half + 400 :]
    )
    for damaged in content[:10], content[:half], content[:-1], flipped:
        (tmp_path / "fit").write_bytes(damaged)
        with pytest.raises(InputError, match="cut short, damaged"):
            inlier.load(tmp_path / "fit")


def test_a_foreign_file_is_refused(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps({"a": 1}))
    (tmp_path / "empty").touch()
    np.savez(tmp_path / "arrays.npz", x=[1.0])
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="not a saved fit"):
            inlier.load(path)
    with pytest.raises(InputError, match="No such file"):
        inlier.load(tmp_path / "absent")


def test_a_file_cannot_expand(saved, tmp_path):
    with pytest.raises(InputError, match="compressed"):
        inlier.load(rewritten(saved, tmp_path, compression=zipfile.ZIP_DEFLATED))
    for kind, shape in ("<f8", (10**12,)), ("<f8", (10**12, 0)), ("<U0", (9,)), ("|O", (1,)):
        header = {"descr": kind, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
        with pytest.raises(InputError, match="array of the wrong kind"):
            inlier.load(rewritten(saved, tmp_path, **{"0.npy": stream.getvalue()}))


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.update(p_outlier=d["kept"]),  # one member twice
        lambda d: d.update(p_outlier=[0.5]),
        lambda d: d["draws"].pop("x"),
        lambda d: d["choices"].pop("contamination"),
        lambda d: d["options"].update(draws=10**6),
        lambda d: d["options"].update(priors={"x": {"$scipy": ["describe", [], {}]}}),
    ],
)
def test_inconsistent_contents_are_refused(change, saved, tmp_path):
    with pytest.raises(InputError, match="damaged"):
        inlier.load(rewritten(saved, tmp_path, change))
