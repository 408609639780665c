"""The gallery's examples run, and its pictures were drawn by the lines that the page shows."""

import pytest
from fit_warnings import may_warn

from docs.draw_gallery import PICTURES, code_of, draw, examples

# The screen has an inactive compound.
WARNINGS = {"screen": ["do not bound", "better than a constant"]}


def test_every_picture_is_of_the_lines_above_it():
    """If this fails, run `python docs/draw_gallery.py`."""
    assert {path.stem: code_of(path) for path in PICTURES.glob("*.png")} == examples()


@pytest.mark.parametrize("name", examples())
def test_an_example_draws_one_picture(name, tmp_path):
    with may_warn(*WARNINGS.get(name, [])):
        draw(examples()[name], tmp_path / "picture.png")
    assert (tmp_path / "picture.png").stat().st_size < 40_000
