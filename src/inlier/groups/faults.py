"""Telling a fault of the formula or the options from a fault of one group's data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from inlier.data.extracts import made_up_table
from inlier.data.observations import observe
from inlier.data.spec import Spec
from inlier.defaults.choose import choose
from inlier.errors import InputError
from inlier.groups.chunks import Outcome, reason_for
from inlier.model.model import Model

_PATIENCE = 16  # groups that must have failed, with none fitted
_PATIENCE_WITH_NAMES = 100  # that must lack a derived value, with none that has it


class EarlyStop:
    """Stops a run whose first groups all fail, for a reason that made-up data give too."""

    def __init__(self, spec: Spec, columns: Sequence[str], groups: int | None = None) -> None:
        self._spec, self._columns = spec, columns
        self._patience = min(_PATIENCE, groups or _PATIENCE)
        self._reasons: list[str | None] = []
        self._underived: list[str | None] = []

    def see(self, outcome: Outcome) -> None:
        if len(self._underived) < _PATIENCE_WITH_NAMES:
            self._underived += outcome["groups"]["underived"][outcome["groups"]["n"] > 0].tolist()
            if len(self._underived) >= _PATIENCE_WITH_NAMES and None not in self._underived:
                raise InputError(self._underived[0])
        if len(self._reasons) < self._patience:
            self._reasons += outcome["groups"]["reason"].tolist()
            hopeless = len(self._reasons) >= self._patience and None not in self._reasons
            if hopeless and (fault := self._fault_without_data()) in self._reasons:
                raise InputError(fault)

    def _fault_without_data(self) -> str:
        spec = replace(self._spec, upper_limit=None, lower_limit=None)
        try:
            observations = observe(spec, made_up_table(self._columns))
            Model(spec, observations, choose(spec, observations)[0].choices)
        except Exception as error:
            return reason_for(error)
        return ""
