import gc
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import inlier

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def pytest_collection_finish():
    """The collector would spend a tenth of the run in searching the libraries' objects again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture
def hogg():
    return inlier.datasets.hogg2010()


@pytest.fixture
def public_data():
    """Reads a public data set by name. These are not ours to ship, so tests skip without them."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs ../shared/data")
    return lambda name: pd.read_csv(SHARED_DATA / f"{name}.csv")


@pytest.fixture
def catalog(public_data):
    entries = json.loads((SHARED_DATA / "catalog.json").read_text(encoding="utf-8"))["datasets"]
    return {entry["name"]: entry for entry in entries}


@pytest.fixture
def certified(catalog):
    """NIST's certified values and standard errors of a problem."""

    def look_up(name):
        values = catalog[name]["estimates"][0]["values"]
        return tuple(np.array(list(values[key].values())) for key in ("coef", "se"))

    return look_up
