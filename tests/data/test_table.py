"""Tables of every kind, and what their cells mean."""

import datetime as dt
import pickle

import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from astropy.table import MaskedColumn, QTable
from astropy.time import Time
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose, assert_equal

from inlier.data.table import as_table
from inlier.errors import InputError

GAPPED = [1, None, 3]
MASK = [False, True, False]


def column(cells):
    return as_table({"x": cells}).column("x")


@pytest.mark.parametrize(
    "data",
    [
        {"x": GAPPED},
        {"x": ["1", "n/a", " 3.0 "]},
        {"x": [1, pd.NA, "3"]},
        {"x": np.array([1, np.nan, 3], ">f4")},
        {"x": np.ma.array([1, 2, 3], mask=MASK)},
        {"x": np.ma.array(["1", "oops", "3"], mask=MASK)},
        {"x": Masked([1, np.inf, 3] * u.m, mask=MASK)},
        {"x": pl.Series(GAPPED)},
        np.array([(1,), (np.nan,), (3,)], [("x", "f8")]),
        pd.DataFrame({"x": GAPPED}, index=[5, 5, 1]),
        pd.DataFrame({"x": GAPPED}, dtype="Int64"),
        pd.DataFrame({"x": GAPPED}, dtype="int64[pyarrow]"),
        pl.DataFrame({"x": GAPPED}),
        pl.LazyFrame({"x": GAPPED}),
        pa.table({"x": GAPPED}),
        QTable({"x": MaskedColumn([1, 2, 3], mask=MASK, unit="m")}),
    ],
)
def test_every_container_gives_floats_with_nan_for_missing(data):
    table = as_table(data)
    assert (table.names, len(table), table.column("x").kind) == (("x",), 3, "number")
    assert table.numbers("x").dtype == np.float64
    assert_equal(table.numbers("x"), [1, np.nan, 3])
    assert table.present("x").tolist() == [True, False, True]


def test_floats_are_copied_and_integers_stay_raw():
    x = np.arange(3.0)
    table = as_table({"x": x, "id": [2**60 + 1, 2, 3]})
    assert not np.shares_memory(table.take(np.arange(3)).numbers("x"), x)
    assert table.raw("id")[0] == 2**60 + 1


def test_booleans_are_numbers():
    assert_equal(column(pd.array([True, None, False])).values, [1, np.nan, 0])
    assert_equal(column([True, None, False]).values, [1, np.nan, 0])


def test_names():
    table = as_table(pd.DataFrame([[1, 2, 3, 4]], columns=["Mass ", "a", "a", "sigma_y"]))
    assert table.resolve("mass") == "Mass "
    with pytest.raises(InputError, match="Did you mean 'sigma_y'"):
        table.resolve("sigmay")
    with pytest.raises(InputError, match="2 columns are named 'a'"):
        table.column("a")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, np.inf, 3], "'inf' is infinite"),
        (["1", "-inf", "3"], "'-inf' is infinite"),
        ([1, "two", 3], "'two' is not a number"),
        (["1", "1_0", "3"], "'1_0' is not a number"),
        (["", "5 kg", "6 kg"], "'5 kg' is not a number"),
        (["1", "<2", "3"], "'<2' is a limit"),
        (["1.5", "1,234", "3"], "'1,234' could be"),
        (["1", "\x1b[2J", "3"], r"'\\x1b\[2J' is not"),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "'2024-02-30' is not a date"),
        (["01/01/2024", "01/02/2024", "03/04/2024"], "'01/02/2024' is ambiguous"),
    ],
)
def test_a_bad_cell_is_named_only_when_used(cells, message):
    table = as_table(pd.DataFrame({"x": cells, "y": 1}, index=["p1", "p2", "p3"]))
    assert table.numbers("y").sum() == 3
    assert table.present("x")[1]
    with pytest.raises(InputError, match=rf"row 2 \(p2\) of column 'x', {message}"):
        table.take(np.array([2, 1])).column("x")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["None", "Low", "NA", "", None], ["None", "Low", None, None, None]),
        (["EU", "NA", "n/a"], ["EU", "NA", None]),
        (["Na", "K", np.nan], ["Na", "K", None]),
        (["+", "-"], ["+", "-"]),
        (["18-25", "26-40"], ["18-25", "26-40"]),
        (pd.Categorical(["NA", "b", None]), ["NA", "b", None]),
        (pd.Categorical([1, 2, None]), ["1", "2", None]),
    ],
)
def test_levels_and_missing(cells, expected):
    assert (column(cells).kind, column(cells).values.tolist()) == ("category", expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-01-02", "1970-01-14T12:00"],
        ["1970-01-02T01:00+01:00", "1970-01-14 12:00:00Z"],
        ["02/01/1970", "14/01/1970 12:00"],
        ["1/2/70", "1/14/70 12:00 PM"],
        ["2 Jan 1970", "January 14, 1970 12:00"],
        [dt.date(1970, 1, 2), dt.datetime(1970, 1, 14, 12)],
        np.array(["1970-01-02", "1970-01-14T12"], "M8[ns]"),
        pd.to_datetime(["1970-01-02 01:00+01:00", "1970-01-14 13:00+01:00"]),
        Time([40588, 40600.5], format="mjd"),
    ],
)
def test_dates_are_days(cells):
    assert (column(cells).kind, column(cells).values.tolist()) == ("date", [1, 13.5])


def test_take_keeps_row_numbers_and_survives_pickling():
    table = as_table(pd.DataFrame({"x": [1, 2, 3, 4]})).take(np.array([1, 3])).take(np.array([1]))
    table = pickle.loads(pickle.dumps(table))
    assert (table.numbers("x").tolist(), list(table.index)) == ([4], [3])
    assert table.row_name(0) == "row 4"


def test_per_row():
    table = as_table(pd.DataFrame({"e": [1, 2, 3]}, index=["a", "b", "c"]))
    assert table.per_row("E", "yerr").tolist() == [1, 2, 3]
    assert table.per_row(2, "yerr").tolist() == [2, 2, 2]
    assert table.per_row(pd.Series([3, 1, 2], ["c", "a", "b"]), "yerr").tolist() == [1, 2, 3]
    assert table.per_row(pd.Series([3, 1, 2]), "yerr").tolist() == [3, 1, 2]
    assert_allclose(table.per_row([1, 2, 3] * u.cm, "yerr", "m"), [0.01, 0.02, 0.03])
    assert_allclose(table.per_row(5 * u.mmag, "yerr", "mag(AB)"), 0.005)
    with pytest.raises(InputError, match="yerr is in s, which cannot be converted to m"):
        table.per_row(1 * u.s, "yerr", "m")
    with pytest.raises(InputError, match="yerr has 2 values, but the data have 3 rows"):
        table.per_row([1, 2], "yerr")


def test_limits():
    table = as_table({"y": ["<0.5", "> 3", "≤2", "1", ""], "flag": ["<", ">", "yes", "=", None]})
    values, sides = table.censored("y")
    assert_equal(values, [0.5, 3, 2, 1, np.nan])
    assert sides.tolist() == [1, -1, 1, 0, 0]
    assert table.limit_flags("flag", "upper").tolist() == [1, 0, 1, 0, 0]
    assert table.limit_flags("flag", "lower").tolist() == [0, 1, 1, 0, 0]
    assert table.limit_flags([0, 1, np.nan, 0, 0], "upper").tolist() == [0, 1, 0, 0, 0]
    assert table.limit_flags(True, "upper").all()
    with pytest.raises(InputError, match="row 2 of upper_limit, '2' is not a flag"):
        table.limit_flags([0, 2, 0, 0, 0], "upper")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2], "must be a table"),
        ({"x": [1, 2], "y": [1]}, "'y' has 1 values"),
        ({"x": 1}, "must be an array"),
        ({"x": np.ones((2, 2))}, "not one value a row"),
        ({"x": range(10**9)}, "the limit is 20,000,000"),
    ],
)
def test_what_is_no_table(data, message):
    with pytest.raises(InputError, match=message):
        as_table(data).column("x")
