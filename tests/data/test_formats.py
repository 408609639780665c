"""Workbooks, Parquet, JSON and astronomy's formats."""

import datetime as dt
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time
from astropy.utils.masked import Masked

from inlier.data.files import read_table
from inlier.data.table import as_table
from inlier.errors import FitWarning, InputError


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_sheet_with_title_dates_and_numbers_as_text(tmp_path):
    rows = [
        ["Results"],
        [],
        ["id", "day", "x", "y"],
        ["007", dt.date(1970, 1, 2), 1.234, "2,5"],
        ["008", dt.datetime(1970, 1, 3, 12), 2, "3,5"],
        [],
        ["Measured by Ann"],
    ]
    path = save_workbook(tmp_path / "a.xlsx", data=rows)
    for decimal in (None, ","):
        table = as_table(read_table(path, decimal=decimal))
        assert table.raw("id").tolist() == ["007", "008"]
        assert [table.numbers(name).tolist() for name in ("day", "x", "y")] == [
            [1, 2.5],
            [1.234, 2],
            [2.5, 3.5],
        ]


def test_several_sheets(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", one=[["x"], [1]], two=[["x"], [2]])
    with pytest.warns(FitWarning, match="'one' was read.*'two'"):
        assert read_table(path)["x"].tolist() == [1]
    assert read_table(path, sheet="Two")["x"].tolist() == [2]
    with pytest.raises(InputError, match="no sheet 'three'"):
        read_table(path, sheet="three")


def test_cover_sheet_and_thousands_typed_as_text(tmp_path):
    rows = [["x", "y"], ["1,5", "2.500"], ["2,5", "650"]]
    path = save_workbook(tmp_path / "a.xlsx", cover=[["About"]], data=rows)
    with pytest.warns(FitWarning, match="'data' was read"):
        assert read_table(path, decimal=",")["y"].tolist() == [2500, 650]
    with pytest.raises(InputError, match="could be"):
        read_table(path, sheet="data")


def test_one_far_cell_is_refused_before_the_sheet_is_built(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ100000"] = "x", 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="70,200,000 cells"):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize("start", [b"PK\x03\x04", b"PAR1\0", b"SIMPLE  =", b"<VOTABLE>"])
def test_damaged_files(tmp_path, start):
    (tmp_path / "a").write_bytes(start + b"<broken")
    with pytest.raises(InputError, match="not a readable"):
        read_table(tmp_path / "a")


def test_parquet_keeps_its_labels_as_a_column(tmp_path):
    pd.DataFrame({"x": [0.1, 0.2]}, pd.Index(["a", "b"], name="id")).to_parquet(tmp_path / "a")
    assert read_table(tmp_path / "a").to_dict("list") == {"id": ["a", "b"], "x": [0.1, 0.2]}


@pytest.mark.parametrize("kind", ["fits", "votable", "ascii.ecsv", "ascii.mrt", "ascii.ipac"])
def test_astronomy_formats_keep_units_and_nulls(tmp_path, kind):
    stored = Table({"name": ["NGC 1", "M31", "M33"]})
    stored["v"] = MaskedColumn([1.5, 2.5, 3.5], mask=[0, 1, 0], unit="km / s")
    stored["count"] = MaskedColumn([4, 5, 6], mask=[0, 0, 1])
    stored.write(tmp_path / "a", format=kind)
    table = as_table(tmp_path / "a")
    assert table.raw("name").tolist() == ["NGC 1", "M31", "M33"]
    np.testing.assert_equal(table.numbers("v"), [1.5, np.nan, 3.5])
    np.testing.assert_equal(table.numbers("count"), [4, 5, np.nan])
    assert table.unit("v") == "km / s"


def read_fits(path, kind, column, **cards):
    part = kind.from_columns([column])
    part.writeto(path)
    with fits.open(path, mode="update") as parts:  # afterwards, so that the stored values stand
        parts[1].header.update(cards)
    return as_table(path)


@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        ({"TNULL1": -32768, "TSCAL1": 0.5, "TZERO1": 100}, [np.nan, 100, 105, 110]),
        ({"TNULL1": 10, "TSCAL1": 0.5}, [-16384, 0, np.nan, 10]),
        ({"TNULL1": -32768, "TZERO1": 32768}, [np.nan, 32768, 32778, 32788]),
        ({"TNULL1": 0, "TZERO1": 32768}, [0, np.nan, 32778, 32788]),
    ],
)
def test_a_fits_null_is_the_stored_value(tmp_path, cards, expected):
    column = fits.Column("y", "I", "uM", array=[-32768, 0, 10, 20])
    table = read_fits(tmp_path / "a", fits.BinTableHDU, column, **cards)
    np.testing.assert_equal(table.numbers("y"), expected)
    assert table.unit("y") == "uM"


@pytest.mark.parametrize(("form", "null"), [("I5", "-99"), ("F8.2", "-99.00"), ("A4", "-99")])
def test_nulls_of_a_fits_text_table(tmp_path, form, null):
    column = fits.Column("y", form, array=[1, -99, 0])
    table = read_fits(tmp_path / "a", fits.TableHDU, column, TNULL1=null)
    np.testing.assert_equal(table.numbers("y"), [1, np.nan, 0])


@pytest.mark.parametrize("kind", ["fits", "parquet"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "i8", "f4"])
def test_masks_and_units_that_astropy_writes(tmp_path, kind, dtype):
    stored = Table({"y": MaskedColumn([1, 2, 3], mask=[0, 1, 0], dtype=dtype, unit="mJy")})
    stored.write(tmp_path / "a", format=kind)
    table = as_table(tmp_path / "a")
    np.testing.assert_equal(table.numbers("y"), [1, np.nan, 3])
    assert (table.names, table.unit("y")) == (("y",), "mJy")


def test_quantities_and_times_in_parquet(tmp_path):
    stored = QTable(
        {"y": Masked([1, 2] * units.m, [0, 1]), "t": Time([40587, 40588.5], format="mjd")}
    )
    stored.write(tmp_path / "a", format="parquet")
    table = as_table(tmp_path / "a")
    np.testing.assert_equal([table.numbers("y"), table.numbers("t")], [[1, np.nan], [0, 1.5]])
    assert table.unit("y") == "m"


KEYS = [2**62 + 1, 2**62 + 2, None]


def test_long_keys_beside_a_null(tmp_path):
    pq.write_table(pa.table({"id": KEYS}), tmp_path / "a")
    (tmp_path / "b").write_text("\n".join(json.dumps({"id": key}) for key in KEYS))
    pq.write_table(pa.table({"id": [*KEYS[:2], -1]}), tmp_path / "c")
    for name in "abc":
        assert as_table(read_table(tmp_path / name, missing=-1)).raw("id").tolist() == KEYS


def test_folder_of_parquet_parts(tmp_path):
    for at in range(12):
        (folder := tmp_path / f"site={'AB'[at // 11]}").mkdir(exist_ok=True)
        part = pd.DataFrame({"x": [at]} | ({"late": [1.5]} if at == 5 else {}))
        part.attrs["units"] = {"x": "s"}
        part.to_parquet(folder / f"part.{at}.parquet")
    (tmp_path / "_SUCCESS").touch()
    frame = read_table(tmp_path)
    assert frame["x"].tolist() == list(range(12))
    assert (frame["site"].tolist(), frame["late"].count()) == (["A"] * 11 + ["B"], 1)
    assert frame.attrs["units"] == {"x": "s"}
    part.attrs["units"] = {"x": "ms"}
    part.to_parquet(folder / "more.parquet")
    with pytest.raises(InputError, match="both 's' and 'ms'"):
        read_table(tmp_path)
    (tmp_path / "notes.txt").write_text("Hello")
    with pytest.raises(InputError, match=r"holds 'notes\.txt'"):
        read_table(tmp_path)


RECORDS = [{"x": 1, "y": "<2", "at": {"site": "A"}}, {"x": 2.5, "y": 3}]


@pytest.mark.parametrize(
    "text", ["\n\n".join(map(json.dumps, RECORDS)), json.dumps(RECORDS, indent=2)]
)
def test_json_records(tmp_path, text):
    (tmp_path / "a").write_text(text)
    table = as_table(tmp_path / "a")
    assert (table.names, table.numbers("x").tolist()) == (("x", "y", "at.site"), [1, 2.5])
    np.testing.assert_equal(table.censored("y"), ([2, 3], [1, 0]))
    with pytest.raises(InputError, match="leave out header"):
        read_table(tmp_path / "a", header=1)
    (tmp_path / "a").write_text(text[:-2])
    with pytest.raises(InputError, match=r"not readable JSON.*line"):
        read_table(tmp_path / "a")
