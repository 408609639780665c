"""Models whose row loop runs in Python, so that a test of a density compiles no kernel."""

import numpy as np

from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.data.table import as_table
from inlier.defaults.choose import choose
from inlier.model import likelihood
from inlier.model.model import Model
from inlier.model.rows import scan_rows


def built(formula, data, **options):
    spec = Spec(formula).with_options(options)
    observations = observe(spec, as_table(data))
    return Model(spec, observations, choose(spec, observations)[0].choices)


def row_densities(model, values, latent=()):
    """Each row's log density, and its probability of being an outlier."""
    ends = np.cumsum([each.size for each in model.latent], dtype=int)
    blocks = np.split(np.reshape(latent, (-1, 1)), ends[:-1])
    batch = model.values_of(
        np.array([[values.get(name, np.nan)] for name in model.names]),
        {each.name: block for each, block in zip(model.latent, blocks, strict=False)},
    )
    likelihood.scan_rows = scan_rows.py_func
    try:
        with np.errstate(all="ignore"):
            found = model.likelihood.pointwise(batch, np.arange(len(model.observations)))
    finally:
        likelihood.scan_rows = scan_rows
    return found[0][:, 0], found[1][:, 0]
