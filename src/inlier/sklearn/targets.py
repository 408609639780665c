"""Whether scikit-learn's wrappers have changed y, and left its error bars and limits as they were.

They tell the estimator nothing, with routing or without. But each clones it inside its own `fit`,
so at that moment they are on the call stack.
"""

from __future__ import annotations

import sys
import traceback
from enum import Enum, auto
from typing import Any

import numpy as np

from inlier.errors import InputError


class TargetChange(Enum):
    MOVED = auto()  # its values have changed, so thresholds no longer apply
    RESCALED = auto()  # differences in y have changed, so error bars no longer apply
    REORDERED = auto()  # an upper limit may have become a lower one
    SPLIT = auto()  # y is one of several outputs


_SPOILT_BY = {
    "yerr": TargetChange.RESCALED,
    "upper_limit": TargetChange.REORDERED,
    "lower_limit": TargetChange.REORDERED,
    "truncated_below": TargetChange.MOVED,
    "truncated_above": TargetChange.MOVED,
}


def target_changes() -> set[TargetChange]:
    """What the wrappers that are now fitting do to y."""
    changes = set()
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module = str(frame.f_globals.get("__name__"))
        if module == "sklearn.multioutput":
            changes.add(TargetChange.SPLIT)
        elif module.startswith("sklearn.compose") and frame.f_code.co_name == "fit":
            wrapper = frame.f_locals["self"]
            if hasattr(wrapper, "transformer_"):  # a TransformedTargetRegressor
                y = frame.f_locals["y"]
                changes |= _changes_by(wrapper.transformer_, np.reshape(y, (len(y), -1)))
    return changes


def _changes_by(transformer: Any, y: Any) -> set[TargetChange]:
    transformed = np.reshape(np.asarray(transformer.transform(y), dtype=float), (len(y), -1))
    if transformed.shape != y.shape:
        return {TargetChange.MOVED, TargetChange.RESCALED, TargetChange.REORDERED}
    order = np.argsort(y, axis=0)
    before, after = (
        np.diff(np.take_along_axis(each, order, axis=0), axis=0)
        for each in (y.astype(float), transformed)
    )
    changes = set() if np.array_equal(transformed, y) else {TargetChange.MOVED}
    if not np.allclose(after, before, rtol=0, atol=1e-9 * before.max(initial=0)):
        changes.add(TargetChange.RESCALED)
    if (after < 0).any():
        changes.add(TargetChange.REORDERED)
    return changes


def check_describes_target(changes: set[TargetChange], given: dict[str, Any]) -> None:
    """Refuse options that were given for another y than the one to be fitted."""
    for name, values in given.items():
        if values is None:
            continue
        if _SPOILT_BY[name] in changes:
            raise InputError(
                f"TransformedTargetRegressor changes y but not {name}, which then no longer "
                f"describes it. Transform y and {name} yourself, and fit without the wrapper."
            )
        columns = np.shape(values)[1:] if not isinstance(values, tuple) else ()
        if TargetChange.SPLIT in changes and columns not in ((), (1,)):
            raise InputError(
                f"MultiOutputRegressor and RegressorChain hand every column of {name} to each "
                f"output. Fit each output with its own InlierRegressor and its own {name}."
            )
