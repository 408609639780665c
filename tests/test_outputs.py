import os

import pytest

import inlier
from inlier.outputs import replacing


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
