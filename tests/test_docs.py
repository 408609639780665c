"""The Python blocks of each page run as they stand, and its links lead somewhere."""

import re
from pathlib import Path

import matplotlib
import pytest
from fit_warnings import BARS_TOO_SMALL, MINOR_SOLUTION, UNRELIABLE_LOO, may_warn
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES.remove(ROOT / "docs/gallery.md")  # which has tests of its own
# Some examples show poor fits on purpose.
WARNINGS = {
    "comparing.md": [BARS_TOO_SMALL, UNRELIABLE_LOO],
    "sklearn.md": [MINOR_SOLUTION],
    "first-fit.md": [BARS_TOO_SMALL, UNRELIABLE_LOO],
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    links = re.findall(r"\]\((?!https?:)([^)#\s]+\.\w+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []

    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    with may_warn(*WARNINGS.get(page.name, [])):
        exec(compile(code, page.name, "exec"), {"__name__": "__page__"})
    pyplot.close("all")
