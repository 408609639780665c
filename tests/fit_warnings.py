"""A `FitWarning` fails a test, unless the test names it with one of these."""

import warnings
from contextlib import ExitStack, contextmanager

import pytest

from inlier import FitWarning

BARS_TOO_SMALL = "error bars do not explain the residuals"
CURVED = "residuals curve along"
EXACT = "lie on the relation exactly"
FEW_ROWS = "With only .* rows"
HEAVY_TAILS = "tails are heavier than Cauchy"
LEFT_OUT = "Left out .* with a missing value"
MANY_OUTLIERS = "outlier fraction presses on its bound"
SOLUTIONS = "distinct relations"
UNEVEN = "noise is uneven"
UNRELIABLE_LOO = "LOO score of .* is unreliable"
# Any second relation has under a fifth of the probability.
MINOR_SOLUTION = r"distinct relations \([89]\d%"


@contextmanager
def warns(*patterns):
    """Each of these regular expressions must be found in a warning, and no other may be raised."""
    with ExitStack() as stack:
        for pattern in patterns:
            stack.enter_context(pytest.warns(FitWarning, match=pattern))
        yield


@contextmanager
def may_warn(*patterns):
    """For warnings that are true of the data, but that depend on chance or are beside the point."""
    with warnings.catch_warnings():
        for pattern in patterns:
            warnings.filterwarnings("ignore", f".*(?:{pattern})", FitWarning)
        yield


def any_warning():
    """For simulations, which must count `fit.warnings` themselves: each check has false alarms."""
    return may_warn("")
