"""Writes the saved fits of the current format version, and what each must still give.

Run `python tests/results/saved/make.py` for a new version. Once a version has been released, its
files must never be written again: they stand for the files that users have.
"""

import json
from pathlib import Path

import numpy as np

import inlier
from inlier.model.schema import SCHEMA
from inlier.storage.fits import VERSION


def fits():
    from scipy import stats

    hogg = inlier.datasets.hogg2010()
    few = {"chains": 2, "draws": 60}

    kinds = hogg.assign(kind=["b", "a"] * 10)
    kinds.loc["p7", "y"] = np.nan
    kinds.attrs["units"] = {"y": "km / s"}
    priors = {"x": stats.norm(2, scale=1)}
    yield "categories", inlier.fit("y ~ x + kind", kinds, yerr="sigma_y", priors=priors, **few)

    limits = hogg.astype({"y": object})
    limits.loc["p6", "y"] = "<200"
    errors = {"yerr": hogg.sigma_y.to_numpy(), "xerr": "sigma_x", "rho": "rho_xy"}
    yield "x_errors", inlier.fit("y ~ x", limits, **errors, **few)

    curve = {"start": {"a": 400, "b": 1}, "bounds": {"a": (0, None)}}
    yield "curve", inlier.fit("y ~ a * (x / 170)^b", hogg, yerr="sigma_y", **curve, **few)

    x = np.geomspace(1, 300, 40)
    y = 2 * x * (1 + 0.1 * np.random.default_rng(0).normal(size=40))
    yield "uneven", inlier.fit_line(x, y, **few)

    rng = np.random.default_rng(0)
    x = rng.uniform(50, 250, 150)
    yield "skewed", inlier.fit_line(x, x + 30 * rng.lognormal(size=150), **few)
    yield "scores", inlier.fit_line(x, 1 + rng.binomial(4, x / 300), **few)
    yield "counts", inlier.fit_line(x, rng.poisson(x / 20), family="poisson", **few)
    dependent = {"yerr": "sigma_y", **few}
    yield "pooled", inlier.fit("y ~ x + (x | kind)", kinds.assign(kind=[*"abcd"] * 5), **dependent)
    yield "serial", inlier.fit("y ~ x", kinds, serial=("x", "kind"), **dependent)
    yield "covariance", inlier.fit("y ~ x", kinds, ycov=np.diag(hogg.sigma_y**2) + 4.0, **few)
    yield "truncated", inlier.fit("y ~ x", hogg, truncated_below=150, **dependent)
    yield "orthogonal", inlier.fit("y ~ x", hogg, scatter="orthogonal", **few)
    levels = kinds.assign(kind=[*"abcd"] * 5)
    for name in "per", "pool":
        yield name, inlier.fit("y ~ a * (x / 170)^b", levels, **{name: {"a": "kind"}}, **dependent)
    for name, form in {
        "formula": "~ kind + x",
        "relative": "relative",
        "rescale": "rescale",
    }.items():
        yield name, inlier.fit("y ~ x", kinds, yerr="sigma_y", scatter=form, **few)


def main():
    folder = Path(__file__).with_name(f"v{VERSION}")
    folder.mkdir(exist_ok=True)
    keys = {tag: sorted(keys) for tag, (_, keys) in sorted(SCHEMA.items())}
    (folder / "schema.json").write_text(json.dumps(keys, indent=1) + "\n")
    for name, fit in fits():
        fit.save(folder / f"{name}.inlier")
        expected = {
            "summary": fit.summary().to_dict("split"),
            "points": fit.points().to_dict("list"),
            "outliers": fit.outliers(),
            "log_evidence": fit.log_evidence,
            "warnings": fit.warnings,
            "predicted": fit.predict({"x": [100, 200], "kind": ["a", "b"]})["mean"].tolist(),
        }
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
