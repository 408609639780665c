"""The report as text, and as a browser shows it."""

import html
import json
import os
import re
import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest
from fit_warnings import LEFT_OUT, any_warning, warns

import inlier
from inlier.fits import result_of
from inlier.results.derived import Derivations
from inlier.views.latex import latex_table, latex_text
from inlier.views.report import report_html
from inlier.views.report.methods import methods

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

# Runs beside one frame for each width, since a headless window cannot be as narrow as a phone.
PROBE = """
addEventListener("load", () => {
  const seen = [...document.querySelectorAll("iframe")].map(({ contentWindow: view }) => {
    const page = view.document, table = page.querySelector(".sortable");
    const sorted = (column) => {
      table.querySelectorAll("button")[column].click();
      return [...table.tBodies[0].rows].map((row) => row.cells[column].textContent);
    };
    return {
      overflow: page.documentElement.scrollWidth - view.innerWidth,
      pictures: [...page.images].map((image) => image.naturalWidth),
      ran: "ran" in view,
      up: sorted(5), down: sorted(5), labels: sorted(1),
    };
  });
  document.body.textContent = JSON.stringify(seen);
});
"""


@pytest.fixture(scope="module")
def page(hostile_fit):
    return report_html(result_of(hostile_fit), wanted=Derivations({"<b>half": "Intercept/2"}))


def test_names_stay_text(page, hostile_fit):
    for text in page, hostile_fit._repr_html_():
        assert "&lt;script&gt;ran=1" in text
        assert "{{ 7*7 }}\\x1b[31m" in text
        assert not re.search("<script>ran|<b>|<i>|\x1b", text)


def test_the_answer_has_no_background_and_the_rows_have_the_predictor(page):
    answer, rows = page.split('id="data"')[0], page.split('id="rows"')[1]
    assert ("outlier_fraction" in answer, "outlier_sd" in answer) == (True, False)
    assert "<button>$x_1^$ &lt;b&gt;</button>" in rows
    assert '<td data-number="201.0">201</td>' in rows


def test_derived_values_are_in_the_answer_the_diagnostics_and_the_latex(page):
    assert len(re.findall('<th scope="row">&lt;b&gt;half', page)) == 2
    assert r"\textless{}b\textgreater{}half &amp; $" in page


def test_nothing_is_fetched(page):
    assert all(url.startswith(("data:", "#")) for url in re.findall(r'(?:src|href)="([^"]*)', page))
    assert not re.search(r"url\(|@import|https?://", page)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
def test_in_a_browser_wide_and_narrow(page, tmp_path):
    frames = "".join(
        f'<iframe width="{width}" height="800" srcdoc="{html.escape(page)}"></iframe>'
        for width in (1280, 360)
    )
    file = tmp_path / "frames.html"
    file.write_text(f'<meta charset="utf-8"><script>{PROBE}</script>{frames}', encoding="utf-8")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --dump-dom"
    )
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", file.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    wide, narrow = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))
    for seen in wide, narrow:
        assert seen["overflow"] <= 0
        assert len(seen["pictures"]) == 6
        assert min(seen["pictures"]) > 1000
        assert not seen["ran"]
        residuals = list(map(float, seen["up"]))
        assert residuals == sorted(residuals) == list(map(float, seen["down"]))[::-1]
        assert seen["labels"].index("p9") + 1 == seen["labels"].index("p10")


def test_many_rows_make_a_small_page_in_little_memory():
    x, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    noise[::20] *= 20
    noise[-1] = 1e5
    fit = inlier.fit_line(x, 2 * x + noise)
    tracemalloc.start()
    page = report_html(result_of(fit))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(page.encode()) < 2_500_000
    assert peak < 200e6  # draws × rows would be 3200e6
    assert "1,000 most suspect of 100,000" in page
    assert "index 99999" in page


@warns(LEFT_OUT)
def test_a_model_without_flags_and_a_dropped_row(tmp_path):
    data = inlier.datasets.hogg2010()
    data.loc["p9", "x"] = np.nan
    inlier.fit("y ~ x", data, yerr="sigma_y", model="student").report(tmp_path / "report.html")
    text = re.sub('src="[^"]*"', "", (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert text.count('<tr class="dropped">') == 1
    assert "Lange, K. L." in text
    assert not re.search(r"\bnan\b|To investigate", text)


def test_methods_describe_this_fit():
    options = {"model": "hogg", "scatter": False, "priors": "gelman", "seed": 7, "chains": 2}
    fit = inlier.fit("y ~ x", inlier.datasets.hogg2010(), yerr="sigma_y", **options)
    paragraph, references = methods(result_of(fit), 0.95)
    for fact in "20 rows", inlier.__version__, "Uniform(0, 0.5)", "2 Markov", "seed 7", "3 rows":
        assert fact in paragraph
    assert "scatter" not in paragraph
    assert [each.split(",")[0] for each in references] == ["Gelman", "Hogg", "Vehtari"]


def test_latex_keeps_names_as_text(hostile_fit):
    assert latex_text(r"\a_1 & 5% #{$}") == r"\textbackslash{}a\_1 \& 5\% \#\{\$\}"
    rows = [
        line for line in latex_table(result_of(hostile_fit)).splitlines() if line.endswith(r"\\")
    ]
    assert [len(re.findall(r"(?<!\\)&", row)) for row in rows] == [3] * 5
    assert [row.split(" &")[0] for row in rows[3:]] == ["scatter", r"outlier\_fraction"]
    assert rows[2].startswith(r"\$x\_1\textasciicircum{}\$ \textless{}b\textgreater{} & $2.2")


def test_latex_has_powers_of_ten():
    data = inlier.datasets.hogg2010()[4:]
    fit = inlier.fit_line(data.x, data.y * 1e-18, yerr=data.sigma_y * 1e-18, scatter=False)
    assert re.search(
        r"x & \$\(2\.2\d \\pm 0\.1\d\) \\times 10\^\{-18\}\$", latex_table(result_of(fit))
    )


def test_the_answer_tells_of_failed_checks_and_of_sensitivity():
    def answer(fit):
        return report_html(result_of(fit)).split('id="answer"')[1].split("</section>")[0]

    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    with any_warning():
        skewed = inlier.fit("y ~ x", {"x": x, "y": rng.lognormal(size=400)}, model="student")
    assert re.search(r"(?s)Failed checks.*mixture model \(", answer(skewed))
    assert 'class="warning"' not in answer(inlier.fit_line(x, x + rng.normal(size=400)))


def test_the_methods_tell_of_widening():
    t = np.arange(100.0)
    with any_warning():
        fit = inlier.fit_line(t, np.random.default_rng(0).normal(size=100).cumsum())
    paragraph, _ = methods(result_of(fit), 0.95)
    assert "correlated along x" in paragraph
    assert f"up to {fit.to_dict()['widening']:.2f}" in paragraph
