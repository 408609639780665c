"""Two different units are converted or refused, and a unit does not outlive its values."""

import pickle
import subprocess
import sys

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import inlier
from inlier.data.conversion import known_factor
from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.errors import InputError


@pytest.mark.parametrize(
    ("given", "wanted", "factor"),
    [
        ("µM", "mM", 1e-3),
        ("uM", "mmol/L", 1e-3),
        ("μg/ml", "mg/dL", 0.1),
        ("ppb", "ppm", 1e-3),
        ("minutes", "h", 1 / 60),
        ("Seconds", "ms", 1e3),
        ("km s-1", "m/s", 1e3),
        ("km.s-1", "m / s", 1e3),
        ("10**-3 Jy", "Jy", 1e-3),
        ("1e-17 erg / (Angstrom s cm2)", "W m-2 nm-1", 1e-19),
        ("m²", "cm^2", 1e4),
        ("°C/min", "K/s", 1 / 60),
        ("°F", "Deg C", 5 / 9),
        ("kOhm", "Ω", 1e3),
        ("mmag", "mag(AB)", 1e-3),
        ("widgets", "widgets", 1),
        ("kwidgets", "widgets", None),
        ("dBm", "mW", None),
        ("%", "deg", None),
        ("$", "€", None),
        ("m**9**9**9", "m", None),
    ],
)
def test_factors(given, wanted, factor):
    assert known_factor(given, wanted) == (factor and pytest.approx(factor, rel=1e-9, abs=0))


def test_values_with_another_zero_point_are_not_converted():
    assert known_factor("°C", "K", as_value=True) is None
    assert known_factor("mag(AB)", "mag", as_value=True) is None


def test_no_unit_of_astropy_is_converted_otherwise():
    named = {unit for unit in vars(u).values() if isinstance(unit, u.NamedUnit)}
    factors = {unit.name: known_factor(unit.name, str(unit.decompose())) for unit in named}
    assert all(factors[name] for name in ("mJy", "solMass", "mas", "Gyr", "uG", "GHz", "AU"))
    assert {name for name, factor in factors.items() if abs((factor or 1) - 1) > 1e-3} == set()


def save(path, header="x,y,e\ns,Jy,mJy\n", rows=20):
    rng = np.random.default_rng(rows)
    y, e = 2 * np.arange(rows) + rng.uniform(5, 6, rows), rng.uniform(200, 400, rows)
    path.write_text(header + "".join(f"{x},{y[x]},{e[x]}\n" for x in range(rows)), "utf-8")
    return path


def error_bars(data, yerr="e", formula="y ~ x"):
    return observe(Spec(formula, yerr=yerr), as_table(data)).response.sd


def test_conversion_needs_no_astropy_and_equal_units_need_no_pint(tmp_path):
    code = """if True:
        import sys
        sys.modules["astropy"] = None
        from inlier.data.table import as_table
        table = as_table(sys.argv[1])
        table.error_bars("y", "yerr", "y")
        assert "pint" not in sys.modules
        assert table.error_bars("e", "yerr", "y").max() < 0.4
    """
    subprocess.run([sys.executable, "-c", code, save(tmp_path / "a")], check=True)


def test_units_in_names(tmp_path):
    path = save(tmp_path / "a", "x,y (mM),e [µM]\n")
    assert error_bars(path, "e [µM]", "`y (mM)` ~ x").max() < 0.4
    path = save(tmp_path / "a", "x,mag (g),mag (V)\n")
    assert len(error_bars(path, None, "x ~ I(`mag (g)` - `mag (V)`)")) == 20


@pytest.mark.parametrize("units", ["[OD],[mOD]", "Jy,s", "ppm,%", "-,%"])
def test_error_bars_that_cannot_be_converted(tmp_path, units):
    with pytest.raises(InputError, match="Give both in one unit"):
        error_bars(save(tmp_path / "a", f"x,y,e\ns,{units}\n"))


@pytest.fixture(params=[20, 12_000])
def frame(request, tmp_path):
    return inlier.read_table(save(tmp_path / "a", rows=request.param))


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f[f.x > 14].reset_index(drop=True),
        lambda f: f.sort_values("e"),
        lambda f: f.astype("float32"),
        lambda f: f.assign(e=f.e.mask(f.x == 3, 250)),
        lambda f: pd.concat([f, f]),
        lambda f: pickle.loads(pickle.dumps(f)),
    ],
)
def test_units_hold_for_the_same_values(frame, change):
    frame = change(frame)
    assert_allclose(error_bars(frame), frame.e / 1000, rtol=1e-6)
    assert_allclose(error_bars(frame, frame.e), frame.e / 1000, rtol=1e-6)


@pytest.mark.parametrize(("y", "e"), [(1, 1e-3), (1e3, 1), (1e6, 1e3)])
def test_a_converted_column_is_not_converted_again(frame, y, e):
    frame = frame.assign(y=frame.y * y, e=frame.e * e).iloc[2:]
    assert_allclose(error_bars(frame), frame.e)
    assert as_table(frame).unit("y") == ("Jy" if y == 1 else None)


@pytest.mark.parametrize("name", ["y", "e"])
def test_another_change_needs_the_users_word(frame, name):
    unit = str(frame.attrs["units"][name])
    frame[name] = 2 * frame[name] + 1
    with pytest.raises(InputError, match="changed since they were read"):
        error_bars(frame)
    frame.attrs["units"][name] = unit
    assert_allclose(error_bars(frame), frame.e / 1000)


def test_changes_in_one_unit_are_free(tmp_path):
    frame = inlier.read_table(save(tmp_path / "a", "x,y,e\ns,Jy,Jy\n"))
    frame["e"] *= 3
    assert_allclose(error_bars(frame), frame.e)


def test_groups_see_the_same_units(tmp_path):
    frame = inlier.read_table(save(tmp_path / "a"))
    frame = frame.assign(g=frame.x % 2, e=2 * frame.e)
    with pytest.raises(InputError, match="changed since they were read"):
        inlier.fit_groups("y ~ x", frame, "g", yerr="e")


def test_a_fit_saved_with_units_that_are_now_refused_opens(tmp_path, monkeypatch):
    frame = inlier.read_table(save(tmp_path / "a", "x,y,e\ns,[ADU],[DN]\n"))
    with monkeypatch.context() as patch:
        patch.setattr("inlier.data.table.conversion_factor", lambda *_: 1.0)
        fit = inlier.fit("y ~ x", frame, yerr="e", model="normal", draws=100)
        fit.save(tmp_path / "fit")
    assert str(inlier.load(tmp_path / "fit")) == str(fit)
