import numpy as np
import pytest

import inlier
from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.data.table import as_table

DATA = {
    "y": np.tile([0.0, 5.0, 9.0], 12) + np.random.default_rng(0).normal(0, 0.1, 36),
    "g": ["a", "low dose", "z"] * 12,
    "k": [-1, 2.5, 10] * 12,
    "x": np.arange(36.0),
}


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ('C(g, reference="low dose")', ("g[a]", "g[z]")),
        ("C(G, ref=Z)", ("g[a]", "g[low dose]")),
        ("C(g, 'z') + x:g - x:g", ("g[a]", "g[low dose]")),
        ("C(k, reference=2.50)", ("k[-1]", "k[10]")),
        ("C(k, -1)", ("k[2.5]", "k[10]")),
    ],
)
def test_spellings(right, names):
    assert observe(Spec(f"y ~ {right}"), as_table(DATA)).design.names[1:] == names


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("C(g, reference=b)", "no level 'b'. The levels are 'a', 'low dose', 'z'"),
        ("C(g, a) + x:C(g, z)", "two reference levels"),
        ("C(g, reference=)", "needs a level"),
        ("'g'", "needs a name or a number"),
    ],
)
def test_faults(right, message):
    with pytest.raises(inlier.InputError, match=message):
        inlier.fit(f"y ~ {right}", DATA)


def test_a_saved_fit_keeps_its_reference_in_the_scatter_too(tmp_path):
    fit = inlier.fit("y ~ C(g, reference=z)", DATA, scatter="~ g", draws=200)
    assert fit.summary().loc["g[a]", "median"] == pytest.approx(-9, abs=0.2)
    fit.save(tmp_path / "fit.inlier")
    assert inlier.load(tmp_path / "fit.inlier").predict(DATA).equals(fit.predict(DATA))
