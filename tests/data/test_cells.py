"""Numbers with symbols and error bars, times, months, flags and levels, in files and in frames."""

import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal

import inlier
from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.errors import InputError


@pytest.fixture(params=["frame", "file"])
def table_of(request, tmp_path):
    def table_of(**columns):
        frame = pd.DataFrame(columns)
        frame.insert(0, "row", range(len(frame)))
        frame.to_csv(tmp_path / "a.csv", index=False)
        return as_table(frame if request.param == "frame" else tmp_path / "a.csv")

    return table_of


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["12%", "-0.5 %", "0"], [12, -0.5, 0], "%"),
        (["$1,012.50", "-$3", "$-4", "($5.25)", "$ (6)"], [1012.5, -3, -4, -5.25, -6], "$"),
        (["$1,012", "$950"], [1012, 950], "$"),
        (["USD 12", "USD 1,300.5"], [12, 1300.5], "USD"),
        (["1.012,50 €", "3,5 €"], [1012.5, 3.5], "€"),
        (["R$ 12,50", "R$ 3"], [12.5, 3], "R$"),
        (["12 CHF", "1'300 CHF"], [12, 1300], "CHF"),
        (["0:00:00", "06:00:00", "36:00:43.2", "6:00 PM"], [0, 0.25, 1.5005, 0.75], "d"),
        (["1", "***", "#DIV/0!", "#VALUE!", "*****", "2"], [1, *[np.nan] * 4, 2], None),
        (["Jan-70", "Feb-70", "Mar 70"], [0, 31, 59], None),
        (["Jan-24", "Feb-24"], [19723, 19754], None),
        (["1970Q1", "Q2 1970"], [0, 90], None),
    ],
)
def test_numbers(table_of, cells, values, unit):
    table = table_of(y=cells)
    assert table.column("y").kind != "category"
    assert_allclose(table.numbers("y"), values)
    assert table.unit("y") == unit


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$1", "€2", "$3"], r"'€2' is not in \$"),
        (["12%", "0.13", "14%"], "'0.13' is not in %"),
        (["12:30", "13:45"], "hours and minutes, or minutes and seconds"),
        (["1:00:00", "2:00:00", "soon"], "'soon' is not a time"),
        (["Jan-01", "Jan-02", "Jan-03"], "a month or a day"),
        ([f"{day:%b %d}" for day in pd.date_range("2023", periods=52, freq="W")], "month or a day"),
        (["12 ± 3%", "14 ± 3%"], "in points or in percent"),
        (["5 kg", "600 g"], "not a number"),
    ],
)
def test_doubtful_cells_are_refused(table_of, cells, message):
    with pytest.raises(InputError, match=message):
        table_of(y=cells).column("y")


@pytest.mark.parametrize("levels", [["8 pregnant", "1 virgin", "none"], ["69Yes", "69No"]])
def test_repeated_cells_that_differ_in_their_words_are_levels(table_of, levels):
    assert table_of(g=3 * levels).column("g").values.tolist() == 3 * levels


@pytest.mark.parametrize("cells", [["5 kg", "10 kg"], ["1", "2", "3a", "3b"], ["1e3", "2x"]])
def test_repeated_cells_that_may_be_numbers_are_refused(table_of, cells):
    with pytest.raises(InputError, match="is not a number"):
        table_of(g=3 * cells).column("g")


@pytest.mark.parametrize(
    "levels",
    [
        ["1. < HS Grad", "2. HS Grad", "3. Some College"],
        ["1) poor", "2) fair"],
        ["1 - Poor", "2 - Fair"],
        ["1st class", "2nd class"],
        ["<18", "18-25", ">65"],
        ["<40", ">=40"],
        ["(0, 10]", "(10, 20]"],
        ["0-9g/day", "10-19", "30+"],
        ["$10,000-$20,000", "$20,000 or more"],
        ["NGC 12", "NGC 13"],
        ["*", "**", "***"],
    ],
)
def test_levels(table_of, levels):
    column = table_of(g=levels).column("g")
    assert (column.kind, column.values.tolist()) == ("category", levels)


def test_times_in_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in ["t", "y"], [dt.time(6), 1], [dt.timedelta(hours=36), 2]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert as_table(tmp_path / "a.xlsx").numbers("t").tolist() == [0.25, 1.5]


@pytest.mark.parametrize("form", ["{} ± {}", "{}±{}", "{}+/-{}", "{} +- {}", "{}% ± {}%"])
def test_written_error_bars(table_of, form):
    table = table_of(y=[form.format(1.5, 0.25), form.format(-3, 0.5), "<2"])
    response = observe(Spec("y ~ row"), table).response
    assert_equal(
        [response.y, response.sd, response.side], [[1.5, -3, 2], [0.25, 0.5, 0], [0, 0, 1]]
    )
    assert_equal(observe(Spec("y ~ row", yerr=7), table).response.sd, [7, 7, 7])


@pytest.mark.parametrize("text", ["x;y\n1;1,5 ± 0,25\n2;3 ± 1\n", "x y\n1 1.5 ± 0.25\n2 3 ± 1\n"])
def test_written_error_bars_in_other_files(tmp_path, text):
    (tmp_path / "a").write_text(text, encoding="utf-8")
    assert_equal(observe(Spec("y ~ x"), as_table(tmp_path / "a")).response.sd, [0.25, 1])


def test_written_error_bars_are_fitted_saved_and_grouped(tmp_path):
    rng = np.random.default_rng(0)
    plain = pd.DataFrame({"x": np.arange(12.0), "e": rng.uniform(1, 2, 12).round(2), "g": "a"})
    plain["y"] = (2 * plain.x + plain.e * rng.normal(size=12)).round(2)
    written = plain.assign(y=[f"{y} ± {e}" for y, e in zip(plain.y, plain.e, strict=True)])
    options = {"model": "normal", "scatter": False, "draws": 100}
    fit = inlier.fit("y ~ x", written, **options)
    assert_equal(fit.draws["x"], inlier.fit("y ~ x", plain, yerr="e", **options).draws["x"])
    fit.save(tmp_path / "fit")
    pd.testing.assert_frame_equal(inlier.load(tmp_path / "fit").points(), fit.points())
    pd.testing.assert_frame_equal(
        inlier.fit_groups("y ~ x", written, "g", **options).parameters,
        inlier.fit_groups("y ~ x", plain, "g", yerr="e", **options).parameters,
    )


def test_written_error_bars_of_a_predictor(table_of):
    fitted = observe(Spec("row ~ x"), table_of(x=["1 ± 0.5", "2 ± 0.25"]))
    assert fitted.x_errors.sd.tolist() == [[0.5], [0.25]]
    assert not observe(Spec("row ~ x"), table_of(x=[1, 2]), fitted).x_errors.sd.any()


@pytest.mark.parametrize(
    ("flags", "options", "sides"),
    [
        ([1, 0, -1], ["upper_limit"], [1, 0, -1]),
        ([1, 0, -1], ["lower_limit"], [-1, 0, 1]),
        ([1, 0, -1], ["upper_limit", "lower_limit"], [1, 0, -1]),
        (["<", "=", ">"], ["lower_limit"], [1, 0, -1]),
    ],
)
def test_a_flag_for_the_opposite_limit(table_of, flags, options, sides):
    spec = Spec("y ~ row", **dict.fromkeys(options, "flag"))
    assert observe(spec, table_of(y=[1, 2, 3], flag=flags)).response.side.tolist() == sides
