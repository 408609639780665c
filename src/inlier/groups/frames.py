"""From the workers' outcome to the frames of `GroupFits`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from inlier.arrays import Ints
from inlier.errors import InputError
from inlier.groups.chunks import MESSAGE_BREAK, Outcome
from inlier.groups.concerns import summed_up
from inlier.groups.keys import key_texts
from inlier.groups.results import GroupFits, GroupRows, Provenance
from inlier.results.outliers import verdicts
from inlier.text import printable, quoted, unused_name


def assemble(
    keys: pd.DataFrame, outcome: Outcome, points: Any, unkeyed: int, rows: GroupRows
) -> GroupFits:
    """`outcome` numbers its groups by their rows in `keys`."""
    groups, parameters = (_by_group(outcome[table]) for table in ("groups", "parameters"))
    of_parameter, roles, draws = (
        parameters.pop("group"),
        parameters.pop("role"),
        groups.pop("draws"),
    )
    del groups["group"]
    underived = groups.pop("underived")[groups["n"] > 0]
    if len(underived) and all(underived):
        raise InputError(underived[0])
    messages: list[list[str]] = [
        each.split(MESSAGE_BREAK) if each else [] for each in groups["warnings"]
    ]
    groups["warnings"] = np.array([" ".join(each) or None for each in messages], dtype=object)
    loose = parameters.pop("unbounded")
    parameters |= {name: groups[name][of_parameter] for name in ("converged", "reason")}
    overview = _keyed(keys, np.arange(len(keys)), groups)
    if overview["reason"].notna().all():
        name, reason = overview[["group", "reason"]].iloc[0]
        raise InputError(printable(f"No group could be fitted. In group {quoted(name)}: {reason}"))
    values = _keyed(keys, of_parameter, parameters | {"unbounded": loose})
    whole_keys = keys.iloc[:, 0] if keys.shape[1] == 1 else keys.itertuples(index=False, name=None)
    return GroupFits(
        values,
        points,
        overview,
        {key: found for key, found in zip(whole_keys, draws, strict=True) if found},
        list(summed_up(overview, values, messages, unkeyed)),
        Provenance(rows, keys, of_parameter, roles),
    )


def points_frame(
    keys: pd.DataFrame, of_row: Ints, outcome: Outcome, threshold: float
) -> pd.DataFrame:
    """For every row, whose group is in `of_row`."""
    kept, groups = outcome["points"]["row"], outcome["groups"]
    columns: dict[str, Any] = {"p_outlier": None, "verdict": None}
    for name in ("p_outlier", "fitted", "residual"):
        columns[name] = np.full(len(of_row), np.nan)
        columns[name][kept] = outcome["points"][name]
    columns["verdict"] = verdicts(columns["p_outlier"], kept, threshold)
    columns["verdict"][np.isin(of_row, groups["group"][groups["n"] == 0])] = "failed"
    return _keyed(keys, of_row, columns)


def _by_group(columns: dict[str, Any]) -> dict[str, Any]:
    order = np.argsort(columns["group"], kind="stable")
    return {name: values[order] for name, values in columns.items()}


def _keyed(keys: pd.DataFrame, groups: Ints, columns: dict[str, Any]) -> pd.DataFrame:
    """The columns, after the key of each row's group; −1 stands for none."""
    named = {"group": keys.iloc[:, 0]}
    if keys.shape[1] > 1:
        named["group"] = pd.Series([", ".join(key) for key in key_texts(keys)], dtype="string")
        for name, key in keys.items():
            named[unused_name(str(name), {*named, *columns})] = key
    if (groups < 0).any():  # whole numbers must not become floats to make room for NaN
        named = {n: k.convert_dtypes() if k.dtype.kind in "biu" else k for n, k in named.items()}
    frame = {name: key.array.take(groups, allow_fill=True) for name, key in named.items()}
    for name, values in columns.items():
        frame[name] = pd.array(values, dtype=_text_type()) if values.dtype == object else values
    return pd.DataFrame(frame, copy=False)


def _text_type() -> Any:
    """The type that this version of pandas gives to text, even where all of it is missing."""
    return pd.Series([""]).dtype
