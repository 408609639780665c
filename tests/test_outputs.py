import io
import os

import pytest

import inlier
from inlier.outputs import replacing
from inlier.text import encodable


@pytest.mark.skipif(os.name != "posix", reason="checks POSIX permissions")
def test_a_private_file_stays_private_while_and_after_it_is_replaced(tmp_path):
    path = tmp_path / "points.csv"
    path.touch(0o640)
    with replacing(path) as partial:
        partial.write_text("new")
        assert partial.stat().st_mode & 0o007 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)


def test_a_tilde_means_home_and_does_not_hide_the_input(tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    inlier.datasets.hogg2010().to_csv(tmp_path / "data.csv")
    fit = inlier.fit("y ~ x", "~/data.csv", yerr="sigma_y")
    fit.save("~/fit.inlier")
    assert inlier.load("~/fit.inlier").outliers() == fit.outliers()
    for spelling in "~/data.csv", tmp_path / "data.csv":
        with pytest.raises(inlier.InputError, match="overwrite the input"):
            fit.save(spelling)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
@pytest.mark.parametrize("mode", ["a", "w"])
def test_an_open_file_is_added_to_under_any_name(tmp_path, mode):
    with open(tmp_path / "all.csv", mode, buffering=1) as file:
        file.write("before\n")
        (tmp_path / "link.csv").symlink_to(f"/dev/fd/{file.fileno()}")
        for path in f"/dev/fd/{file.fileno()}", tmp_path / "link.csv":
            with replacing(path) as partial:
                partial.write_text("ours\n")
        file.write("after\n")
    assert (tmp_path / "all.csv").read_text().split() == ["before", "ours", "ours", "after"]


def test_a_name_that_the_system_refuses_is_bad_input(tmp_path):
    with pytest.raises(inlier.InputError, match="Cannot write"), replacing(tmp_path / ("n" * 300)):
        pass


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [("utf-8", "± 1σ, 星"), ("cp1252", "± 1sigma, \\u661f"), ("ascii", "+/- 1sigma, \\u661f")],
)
def test_text_suits_the_encoding_of_standard_output(monkeypatch, encoding, expected):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    assert encodable("± 1σ, 星") == expected
