"""Delimited text as people and their programs save it."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from inlier.data import limits
from inlier.data.files import read_table
from inlier.data.table import as_table
from inlier.errors import FitWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::inlier.errors.FitWarning")

CLEAN = "id,x,y\np1,1.5,1200\np2,-2.25,30.5\np3,3,0.125\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = CLEAN.replace(",", "  ")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def assert_clean(frame):
    assert frame.to_dict("list") == {
        "id": ["p1", "p2", "p3"],
        "x": [1.5, -2.25, 3.0],
        "y": [1200.0, 30.5, 0.125],
    }
    assert isinstance(frame.index, pd.RangeIndex)


SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal commas": 'id,x,y\np1,"1,5",1200\np2,"-2,25","30,5"\np3,3,"0,125"\n',
    "thousands commas": CLEAN.replace("1200", '"1,200.0"'),
    "thousands points": EUROPEAN.replace("1200", "1.200,0"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "real minus": CLEAN.replace("-", "−"),
    "fortran": CLEAN.replace("1200", "1.2D+03"),
    "spaces": SPACED,
    "tabs to align": CLEAN.replace(",", "\t").replace("p1\t", "p1\t\t"),
    "hash header": "# From the log book, page 2\n# " + SPACED,
    "hash header, then a remark": "# " + SPACED.replace("\n", "\n# all in SI units\n", 1),
    "comment under a plain header": SPACED.replace("\n", "\n# the first run\n", 1),
    "ampersands": "# " + CLEAN.replace(",", " & "),
    "latex": "\\hline\n" + CLEAN.replace(",", " & ").replace("\n", " \\\\\n") + "\\hline\n",
    "markdown": "|id|x|y|\n|---|--:|--:|\n|p1|1.5|1200|\n|p2|-2.25|30.5|\n|p3|3|0.125|\n",
    "title": "Calibration of 3 May\n\n" + CLEAN,
    "title as wide as the table": "Smith, Jones, and Lee\n" + CLEAN,
    "export details": "Operator,Ann,\nSamples,3,\nDate,2024-05-03,\n,,\n" + CLEAN,
    "group names": ",Readings,\n" + CLEAN,
    "notes": CLEAN + "\nSource: the log book, page 2\nn = 3\n",
    "padded notes": CLEAN + "Checked by Ann,,\n",
    "notes among spaces": SPACED + "\nend of file\n",
    "empty rows": CLEAN.replace("\np2", "\n\n,,\n  \np2") + ",,\n",
    "stray spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows only": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "excel hint": "sep=;\n" + EUROPEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", SAME)
def test_same_table_however_it_is_saved(read, way):
    assert_clean(read(SAME[way]))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_accents_survive(read, encoding):
    frame = read("site,T (°C)\nGábor,1.5\nMühle,2\n".encode(encoding))
    assert frame.to_dict("list") == {"site": ["Gábor", "Mühle"], "T (°C)": [1.5, 2]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_file_may_start_with_a_symbol(read, encoding):
    assert list(read("±,y\n1,2\n".encode(encoding))) == ["±", "y"]


def test_cells_that_look_alike_are_one_level(read):
    frame = read("site,y\nLa Fée,1\nLa\xa0Fée,2\nLa Fe\u0301e,3\n")
    assert frame["site"].tolist() == ["La Fée"] * 3


def test_units_row_of_dashes(read):
    assert_clean(read(CLEAN.replace("\n", "\n,-,-\n", 1)))


@pytest.mark.parametrize("units", [",s,km/s", "-,(s),[km/s]", "# ,s,km/s"])
def test_units_row(read, units):
    frame = read(CLEAN.replace("\n", f"\n{units}\n", 1))
    assert_clean(frame)
    assert frame.attrs["units"] == {"x": "s", "y": "km/s"}
    assert as_table(frame).unit("y") == "km/s"


def test_names_that_look_like_units_are_names(read):
    assert list(read("Run one\n\nm,V\n1,2\n3,4\n")) == ["m", "V"]


@pytest.mark.parametrize("below", ["Total,2.25,1230.625", "\nMean,0.75,410\nSD,2,3", "Rows:,3,"])
def test_summaries_are_left_out_with_a_warning(read, below):
    with pytest.warns(FitWarning, match="summary"):
        assert_clean(read(CLEAN + below))


def test_full_rows_of_words_are_told_of(read):
    with pytest.warns(FitWarning, match="'p4' on line 5 was left out as a note"):
        assert_clean(read(CLEAN + "p4,lost,lost\n"))
    with pytest.warns(FitWarning, match="header was taken from line 2"):
        assert_clean(read("sample,input,output\n" + CLEAN))


def test_sums_without_a_label(read):
    with pytest.warns(FitWarning, match="sums"):
        assert len(read("x,y\n1,3\n2,5\n3,8\n4,9\n10,25\n")) == 4


def test_levels_that_look_like_summaries_are_data(read):
    assert len(read("rating,y\naverage,1\ngood,2\naverage,3\n")) == 3
    assert len(read("state,y\nND,1\nNE,2\nSD,3\n")) == 3


def test_commented_data_are_told_of_and_hash_labels_are_kept(read):
    with pytest.warns(FitWarning, match="line 3"):
        assert len(read(CLEAN.replace("p2", "#p2"))) == 2
    assert read(CLEAN.replace("p", "#"))["id"].tolist() == ["#1", "#2", "#3"]
    assert len(read("x,y\n1,2\n#N/A,3\n4,5\n")) == 3


def test_no_header(read):
    with pytest.warns(FitWarning, match="no header"):
        assert read("1 2\n3 4\n").to_dict("list") == {"col1": [1, 3], "col2": [2, 4]}


def test_odd_headers(read):
    assert list(read("t,400,500\n1,2,3\n4,5,6\n")) == ["t", "400", "500"]
    assert list(read(",x,y\n0,1,2\n1,3,4\n")) == ["col1", "x", "y"]
    assert list(read('"x" "y"\n"1" 5 6\n"2" 7 8\n')) == ["col1", "x", "y"]
    assert list(read("t (s) v [m/s]\n1 2\n3 4\n")) == ["t (s)", "v [m/s]"]
    assert list(read("star name   B mag\nNGC 1   2.5\nM 31   3.5\n")) == ["star name", "B mag"]
    assert list(read("a,b\nu,v\nw,z\n")) == ["a", "b"]


def test_one_column(read):
    assert read("y\n1,5\n2,25\n")["y"].tolist() == [1.5, 2.25]
    assert read("body mass\n1.5\n2\n")["body mass"].tolist() == [1.5, 2]
    assert read("x,y\n1,5\n2,25\n")["y"].tolist() == [5, 25]


def test_labels_keep_their_digits(read):
    frame = read("id,big,y\n007,12345678901234567891,1\n010,12345678901234567892,2\n")
    assert frame["id"].tolist() == ["007", "010"]
    assert frame["big"].nunique() == 2
    assert as_table(frame).numbers("id").tolist() == [7, 10]


def test_missing_spellings_and_limits(read):
    table = as_table(read("x;y\nNA;<0,5\nn/a;1,25\n-;2\n;3\n1,5;>4\n"))
    assert table.present("x").tolist() == [False] * 4 + [True]
    values, sides = table.censored("y")
    assert (values.tolist(), sides.tolist()) == ([0.5, 1.25, 2, 3, 4], [1, 0, 0, 0, -1])


@pytest.mark.parametrize("row", [1, 2, 3])
@pytest.mark.parametrize("header", ["id,y", "x,y", "y"])
def test_a_stray_cell_is_named_wherever_it_is(read, header, row):
    firsts = {"id,y": ["a,", "b,", "c,"], "x,y": ["1,", "2,", "3,"], "y": [""] * 3}[header]
    lines = [first + ("oops" if at == row else "2.5") for at, first in enumerate(firsts, 1)]
    table = as_table(read("\n".join([header, *lines])))
    with pytest.raises(InputError, match=f"row {row} of column 'y', 'oops'"):
        table.column("y")


def test_thousands_or_decimals(read):
    commas, points = 'x,y\n1,"1,234"\n2,"2,500"\n', "x;y\n1;1.234\n2;2.500\n"
    with pytest.raises(InputError, match=r"'1,234' could be 1234 or 1\.234"):
        as_table(read(commas)).numbers("y")
    with pytest.raises(InputError, match="--decimal"):
        read(points)
    assert read(commas, decimal=".")["y"].tolist() == [1234, 2500]
    assert read(commas, decimal=",")["y"].tolist() == [1.234, 2.5]
    assert read(points, decimal=",")["y"].tolist() == [1234, 2500]
    # Another column settles it.
    assert read(points.replace("\n1;", "\n1,5;"))["y"].tolist() == [1234, 2500]
    assert read(points.replace("\n1;", "\n1.5;"))["y"].tolist() == [1.234, 2.5]
    with pytest.raises(InputError, match="could be"):
        as_table(read('y,z\n1.234,1\n2.345,1\n"2,5",1\n')).numbers("y")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        (CLEAN.replace(",30.5", ""), "line 3 has 2"),
        (CLEAN.replace("30.5", "30,5"), "line 3 has 4"),
        (CLEAN.replace(",0.125", ""), "line 4 has 2"),
        (CLEAN.replace(",1200", ""), "line 2 has 2"),
        ("# a b c d\n1 2 3\n4 5 6\n", "4 names, but the rows have 3"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "2 names, but the rows have 4"),
        (CLEAN.replace("p2", '"p2'), "quotation mark on line 3"),
        ('{"x": [1, 2]}', "not a table"),
        (bytes(range(256)), "not a table"),
        (gzip.compress(CLEAN.encode())[:-9], "Compressed file ended"),
        ("a," * 20_000 + "\n", "columns; the limit is 10,000"),
    ],
    ids=range(13),
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_absent_file_and_size_limit(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.csv")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="limit is 1,000"):
        read(gzip.compress(CLEAN.encode() * 100))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_clean(read_table("-"))


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ","), (" ", "."), ("\t", ".")])
@pytest.mark.parametrize("middle", ["", "\n", "# a remark\n"])
def test_long_files_are_exact(read, sep, decimal, middle):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": [f"p{i}" for i in range(2000)], "x": rng.normal(size=2000) * 1e-9})
    lines = frame.to_csv(sep=sep, decimal=decimal, index=False).splitlines(keepends=True)
    text = "".join(["Title\n\n", *lines[:900], middle, *lines[900:], "\nChecked by Ann\n"])
    pd.testing.assert_frame_equal(read(text), frame, check_exact=True)


def test_faults_deep_in_a_long_file(read):
    lines = ["x,y", *(f"{i},{i}.5" for i in range(1, 2000))]
    with pytest.raises(InputError, match="line 1001 has 1"):
        read("\n".join([*lines[:1000], "7", *lines[1000:]]))
    with pytest.raises(InputError, match="row 1000 of column 'y', 'oops'"):
        as_table(read("\n".join([*lines[:1000], "7,oops", *lines[1000:]]))).numbers("y")


def test_a_small_fit_loads_no_library_that_it_can_do_without(tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n" + "".join(f"{k},{k + k % 3}\n" for k in range(12)))
    command = [sys.executable, "-X", "importtime", "-m", "inlier", "fit", "data.csv", "y ~ x"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numba" in loaded
    slow = "astropy matplotlib narwhals pandas pyarrow python_calamine scipy.ndimage scipy.stats"
    assert not loaded & {*slow.split(), "inlier.model.relations.curves"}


@pytest.mark.parametrize(
    "cells",
    [
        "1 -2 30",
        "1 NA 2.5 1e3 +4 inf .5",
        "007 12",
        "1_000 2 3",
        "١٢ 2 3",
        "99999999999999999999 1",
        "TRUE false",
        "true NA",
        "2024-03-01 NA 2024-03-01T10:30:00.25",
        "2024-02-30 2024-03-01",
        "1:30:00 - 0:00:05",
        "<0.5 2 3",
        "$1,200.50 $3",
        "Åsa b NA",
    ],
)
def test_a_short_column_is_read_as_a_long_one_is(read, cells):
    lines = [f"{row}.5\t{cell}" for row, cell in enumerate(cells.split() * 700)]
    short, long = (read("\n".join(["x\ty", *lines[:count]])) for count in (42, None))
    pd.testing.assert_frame_equal(short, long.iloc[:42])
    assert short.attrs == long.attrs
