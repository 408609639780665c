"""Finding the table among headers, other tables and summaries, and the options that settle it."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from inlier.data.files import read_table
from inlier.data.table import as_table
from inlier.errors import FitWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::inlier.errors.FitWarning")

X, Y = [1, 2, 4, 7, 8, 12], [10.5, 21.25, 39.5, 72.75, 80.5, 119.25]
ROWS = [f"s{at},{x},{y}\n" for at, (x, y) in enumerate(zip(X, Y, strict=True), 1)]
BODY = "".join(ROWS)
TABLE = "id,x,y\n" + BODY
NUMBERS = "x,y\n" + "".join(row.split(",", 1)[1] for row in ROWS)
OTHER = "u,v,w\n1,5,9\n2,6,8\n3,7,4\n4,1,1\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "data").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "data", **options)

    return read


def assert_table(frame, times=1):
    assert (frame["x"].tolist(), frame["y"].tolist()) == (X * times, Y * times)


HEADERS = {
    "catalogue": "#Column,x,(F8.5),Period\nid,x,y\n ,d,mag\n--,-----,--\n",
    "catalogue with strange units": 'id,x,y\n,"h:m:s",e-\n----,-----,--\n',
    "logger": '"TOA5","st","CR1000","1","v"\n"id","x","y"\n"TS","s","m"\n"","Smp","Avg"\n',
    "logger with a title as wide": "TOA5,st,CR1000\nid,x,y\nTS,Deg C,W/m^2\n,Smp,Smp\n",
    "processing row": "id,x,y\n,Smp,Smp\n",
    "oscilloscope": "Model,MSO4104\nFirmware,2.48\n\nSample Interval,4e-10,\nGating,off,\n"
    "Probe Attenuation,1,1\nVertical Units,V,V\nVertical Offset,0,0\nVertical Scale,1,1\n"
    "Label,,\nid,x,y\n",
    "settings": "[Settings]\nGain,5\nRate,100\nPoints,6\n\n[Data]\nid,x,y\n",
}


@pytest.mark.parametrize("kind", HEADERS)
@pytest.mark.parametrize("separator", ",\t;")
def test_instrument_headers(read, kind, separator):
    assert_table(read((HEADERS[kind] + BODY).replace(",", separator)))


def test_a_time_base_beside_the_names(read):
    text = "x,y,Start,Increment,\nSequence,Volt,-6e-3,1e-6\n" + NUMBERS[4:].replace("\n", ",\n")
    assert_table(read(text))


@pytest.mark.parametrize(
    "names", [["2019", "2020"], ["2020", "2015", "2000"], ["1", "2", "3"], ["1/22/20", "1/23/20"]]
)
@pytest.mark.parametrize("title", ["", "Source,Indicators\n\nUpdated,2024-06-28\n\n"])
@pytest.mark.parametrize("first", ["country", ""])
def test_numbers_as_names(read, names, title, first):
    values = np.random.default_rng(0).integers(1, 9000, (6, len(names)))
    frame = pd.DataFrame(values, pd.Index(list("ABCDEF"), name=first), names)
    assert read(title + frame.to_csv())[names].to_numpy().tolist() == values.tolist()


def test_rows_of_years_are_data(read):
    rows = "A,1990,1995\nB,1991,2003\nC,2000,2001\n"
    with pytest.warns(FitWarning, match="no header"):
        assert len(read(rows)) == 3
    assert len(read("who,start,end\nA,1990,1995\nB,5,3\nC,7,2\n")) == 3


@pytest.mark.parametrize("separator", ",\t ")
@pytest.mark.parametrize("prefix", ["s", ""])
def test_row_names_of_r(read, separator, prefix):
    with pytest.warns(FitWarning, match="rows' names"):
        assert_table(read(("x,y\n" + BODY.replace("s", prefix)).replace(",", separator)))


@pytest.mark.parametrize(
    "text", ["id,x\n" + BODY, "x,y\n" + BODY.replace("s2", "s1"), NUMBERS.replace(".", ",")]
)
def test_a_name_too_few_is_otherwise_refused(read, text):
    with pytest.raises(InputError, match=r"2 names.*--header N \(header=N"):
        read(text)
    assert list(read(text, header=1))[2] == "col3"


@pytest.mark.parametrize("separator", ",\t ")
@pytest.mark.parametrize("noted", [[0], [5], [1, 3], [0, 1, 2], [1, 2, 3, 4], [0, 1, 2, 3, 4]])
def test_optional_last_column(read, separator, noted):
    rows = [row.replace("\n", ",redo\n") if at in noted else row for at, row in enumerate(ROWS)]
    frame = read(("id,x,y,note\n" + "".join(rows)).replace(",", separator))
    assert_table(frame)
    assert np.flatnonzero(frame["note"].notna()).tolist() == noted


def test_optional_last_column_of_numbers(read):
    frame = read("id,x,y,flag\n" + BODY.replace(".75", ".75,1"))
    assert_table(frame)
    assert frame["flag"].count() == 1


def test_header_settles_short_rows(read):
    for text in "id,x,y,note\n" + BODY, TABLE.replace(",39.5", ""):
        with pytest.raises(InputError, match=r"--header N \(header=N"):
            read(text)
        assert read(text, header=1)["x"].tolist() == X


def test_header_option(read):
    frame = read("a;b;c;d\n1;2;3;4\n\nid,x,y\nwho,furlong,stone\n" + BODY, header=4)
    assert_table(frame)
    assert frame.attrs["units"]["y"] == "stone"
    assert read("5,3\n1,2\n", header=np.int64(1)).to_dict("list") == {"5": [1], "3": [2]}
    assert read("# a b c d\n1 2 3\n4 5 6\n", header=None)["col3"].tolist() == [3, 6]
    assert read("a,b\nc,d\n", header=None)["col1"].tolist() == ["a", "c"]
    for header, message in (0, "from 1 up"), (True, "from 1 up"), (2, "line 2"), (99, "line 99"):
        with pytest.raises(InputError, match=message):
            read("Title\n\n" + TABLE, header=header)


def test_missing_option(read):
    text = "g,x,y\na,1,n.d.\nnone given,2,n.d.\nb,-999.0,n.d.\nb,4,2.5\n"
    frame = read(text, missing=["n.d.", "none given", -999])
    assert frame.isna().sum().tolist() == [1, 1, 3]
    assert frame["y"].dtype == float
    assert read("x;y\n1,5;-9,9\n2;3\n", missing="-9,9")["y"].count() == 1
    with pytest.raises(InputError, match=r"--missing TEXT \(missing="):
        as_table(read(TABLE.replace("39.5", "n.d."))).numbers("y")


@pytest.mark.parametrize("between", ["\n", "\nSecond run\n", "\n\nRun 2\n\n", ",,\n"])
@pytest.mark.parametrize("first", [TABLE, NUMBERS])
@pytest.mark.parametrize("separator", ", ")
def test_two_tables(read, first, between, separator):
    text = (first + between + OTHER).replace(",", separator)
    with pytest.raises(InputError, match=r"2 tables, from line 1, .*--block N \(block=N"):
        read(text)
    assert_table(read(text, block=1))
    assert_table(read(text, header=1))
    assert read(text, block=2).to_dict("list")["w"] == [9, 8, 4, 1]
    with pytest.raises(InputError, match="no block 3"):
        read(text, block=3)


def test_other_pairs_of_tables(read):
    for text in (
        NUMBERS + OTHER,
        NUMBERS + NUMBERS.replace("x,y", "u,v"),
        TABLE + "\n" + TABLE,
        NUMBERS + "\n" + OTHER[6:],
        f"# {NUMBERS}\n# {NUMBERS.replace('x,y', 'u,v')}",
        NUMBERS.replace(",", ";") + "\n" + OTHER + OTHER[6:],
    ):
        with pytest.raises(InputError, match="2 tables"):
            read(text)
        assert_table(read(text, block=1))
    assert_table(read(TABLE + TABLE), times=2)  # files joined end to end
    with pytest.warns(FitWarning, match="table on line 1 was left out"):
        assert_table(read("u,v\n1,2\n3,4\n\n" + TABLE))


@pytest.mark.parametrize("rows", [(5, 3000), (3000, 5), (2000, 2000)])
def test_two_long_tables(read, rows):
    first, second = ("".join(f"{at},{at}.5\n" for at in range(count)) for count in rows)
    text = f"a,b\n{first}\nc,d\n{second}"
    with pytest.raises(InputError, match="2 tables"):
        read(text)
    assert read(text, block=1)["a"].tolist() == list(range(rows[0]))
    assert read(text, block=2)["c"].tolist() == list(range(rows[1]))
    assert len(read(text, header=rows[0] + 3)) == rows[1]


def test_aligned_columns_keep_their_names(read):
    rng = np.random.default_rng(0)
    for _ in range(150):
        columns = {
            rng.choice(["Sample", "Sample name"]): [
                rng.choice(["Std {}", "NGC {} b", "s{}"][: rng.integers(1, 4)]).format(at)
                for at in range(8)
            ],
            rng.choice(["conc", "net conc"]): rng.integers(1, 500, 8).tolist(),
            "signal": rng.uniform(1, 900, 8).round(1).tolist(),
            rng.choice(["sd", "Std Dev", "error of mean"]): rng.uniform(1, 2, 8).round(2).tolist(),
        }
        side, gap = rng.choice(["<", ">"]), " " * rng.integers(2, 5)
        cells = [[name, *map(str, values)] for name, values in columns.items()]
        padded = [[f"{cell:{side}{max(map(len, each))}}" for cell in each] for each in cells]
        text = "\n".join(map(gap.join, zip(*padded, strict=True)))
        assert read(text).to_dict("list") == columns, text


def test_aligned_columns_with_blanks_or_single_spaces(read):
    text = "Sample conc signal  Std Dev\nStd 1     1    2.6      0.3\nStd 2    20   16.4      0.4\n"
    assert read(text)["signal"].tolist() == [2.6, 16.4]
    frame = read(text + "Std 3          8.5      0.5\n")
    np.testing.assert_equal(frame["conc"].to_numpy(), [1, 20, np.nan])
    ragged = "Sample  conc  Std Dev\nStd 1.5  7  0.25\nStd 20  140  0.5\n"
    assert read(ragged)["conc"].tolist() == [7, 140]
    assert_table(read(pd.DataFrame({"x": X, "y": Y}, range(5, 11)).to_string()))


def summary(label, statistic, rows=slice(None)):
    return f"{label},{statistic(X[rows]):.2f},{statistic(Y[rows]):.2f}\n"


HALVES = slice(3), slice(3, 6)
SUMMARIES = {
    **{
        label or "unlabelled": "".join(
            "".join(ROWS[rows]) + summary(label, statistic, rows) for rows in HALVES
        )
        for label, statistic in [("Subtotal", sum), ("A total", sum), ("Mean", np.mean), ("", sum)]
    },
    "above their rows": "".join(summary("Total", sum, r) + "".join(ROWS[r]) for r in HALVES),
    "first": summary("Total", sum) + BODY,
    "below a gap": BODY + "\n" + summary("", np.mean) + summary("", np.std),
    "spread first": BODY + "\n" + summary("", np.std) + summary("", np.mean),
    "under any name": BODY + "\n" + summary("Overall", np.mean) + summary("Range", np.ptp),
    "straight below": BODY + summary("", np.mean) + summary("", np.std),
    "mean and spread": "".join(
        "".join(ROWS[r]) + summary("Mean", np.mean, r) + summary("SD", np.std, r) for r in HALVES
    ),
}


@pytest.mark.parametrize("kind", SUMMARIES)
def test_summaries_are_left_out(read, kind):
    with pytest.warns(FitWarning, match="summary"):
        assert_table(read("id,x,y\n" + SUMMARIES[kind]))


def test_summaries_without_a_column_of_labels(read):
    below = summary("", np.mean)[1:] + summary("", np.std)[1:]
    lines = NUMBERS.splitlines(keepends=True)
    for text in NUMBERS + "\n" + below, "".join([*lines[:4], "Total,71.25\n", *lines[4:]]):
        with pytest.warns(FitWarning, match="summary"):
            assert_table(read(text))


def test_a_subtotal_deep_in_a_long_file(read):
    rows = [f"s{at},{at},2.5\n" for at in range(3000)]
    with pytest.warns(FitWarning, match="line 1502"):
        frame = read("".join(["id,x,y\n", *rows[:1500], "Total,,3750\n", *rows[1500:]]))
    assert frame["x"].tolist() == list(range(3000))


def test_data_that_stand_out_are_kept(read):
    rng = np.random.default_rng(0)
    for _ in range(150):
        labels = rng.choice(["total protein", "average", "SD", "n", "", "good"], 16)
        rows = [f"{label},{rng.uniform(1, 99):.1f},{rng.integers(1, 9)}\n" for label in labels]
        rows.insert(rng.integers(1, 16), "\n")
        assert len(read("".join(["id,x,y\n", *rows, "good,1.5,2\n"]))) == 17


def test_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    rows = [
        ["Results"],
        ["site", "dose", "Control", None, "Treated", None],
        [None, None, "mean", "sd", "mean", "sd"],
        ["A", 1, 1.5, 0.1, 2.5, 0.2],
        [None, None, 1.6, 0.1, 2.7, 0.2],
        ["B", 2, 1.8, 0.1, 3.5, 0.2],
        [None, 3, 1.9, 0.1, 3.9, 0.2],
    ]
    for row in rows:
        book.active.append(row)
    for cells in "A1:F1", "A2:A3", "B2:B3", "C2:D2", "E2:F2", "A4:A5", "B4:B5", "A6:A7":
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    frame = read_table(tmp_path / "a.xlsx")
    assert list(frame) == [
        "site",
        "dose",
        "Control mean",
        "Control sd",
        "Treated mean",
        "Treated sd",
    ]
    assert (frame["site"].tolist(), frame["dose"].tolist()) == (list("AABB"), [1, 1, 2, 3])


def test_merged_cells_saved_as_text(read):
    frame = read("id,Before,,After,\n,x,y,x,y\ns1,1,2,3,4\ns2,5,6,7,9\n")
    assert list(frame) == ["id", "Before x", "Before y", "After x", "After y"]
    assert list(read("dose,signal,,\n1,2,3,5\n5,6,7,9\n")) == ["dose", "signal", "col3", "col4"]
