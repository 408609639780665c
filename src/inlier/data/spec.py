"""What the user asked for: the relation and the options."""

from __future__ import annotations

import numbers
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inlier.data.names import unknown
from inlier.errors import InputError
from inlier.family import Family
from inlier.options import MODELS, OPTIONS, PER_ROW_OPTIONS, Options

MAX_DRAWS = 10_000_000  # chains × draws


@dataclass(frozen=True)
class Spec(Options):
    formula: str
    function: Callable[..., Any] | None = None  # a curve, in place of the formula's right side
    axis_titles: Mapping[str, str] | None = None  # by column, for arrays that had names

    def __post_init__(self) -> None:
        if not isinstance(self.formula, str):
            raise InputError("The formula comes first, as text such as 'y ~ x'; then the data.")
        whole = {
            "seed": 0,
            "chains": 1,
            "draws": 20,
            **({} if self.threads is None else {"threads": 1}),
        }
        for name, least in whole.items():
            value = getattr(self, name)
            if not isinstance(value, numbers.Integral) or value < least:
                raise InputError(
                    f"{name} must be a whole number of at least {least}, not {value!r}."
                )
        if self.chains * self.draws > MAX_DRAWS:
            raise InputError(f"chains × draws is past the limit of {MAX_DRAWS:,}.")
        if self.model not in MODELS:
            raise InputError(unknown("model", self.model, MODELS))
        if not isinstance(self.family, str | Family | None):
            raise InputError(f"family must be a name or an inlier.Family, not {self.family!r}.")
        if not isinstance(self.link, str | None):
            raise InputError(f"link must be a name, not {self.link!r}.")
        if self.trials is not None and self.exposure is not None:
            raise InputError("trials is for the binomial, and exposure for the Poisson. Give one.")
        if not isinstance(self.scatter, bool | np.bool_ | str) or self.scatter == "":
            raise InputError(
                f"scatter must be True or False, or text for its form, not {self.scatter!r}."
            )
        if not isinstance(self.even_scatter, bool | np.bool_):
            raise InputError(f"even_scatter must be True or False, not {self.even_scatter!r}.")
        if not (self.serial_columns or self.serial is None or self.serial is False):
            raise InputError(
                f"serial must be a column, (column, group) or False, not {self.serial!r}."
            )
        if self.ycov is not None and self.yerr is not None:
            raise InputError("ycov holds the error bars on its diagonal. Give it or yerr.")
        if self.even_scatter and isinstance(self.scatter, str):
            raise InputError(f"even_scatter contradicts scatter={self.scatter!r}. Give one.")
        if not (self.priors is None or isinstance(self.priors, Mapping) or self.gelman):
            raise InputError(
                f"priors must be 'gelman' or {{name: SciPy distribution}}, not {self.priors!r}."
            )
        if not (isinstance(self.prior_scale, numbers.Real) and 1e-3 <= self.prior_scale <= 1e3):
            raise InputError("prior_scale must be a number between 0.001 and 1000.")
        if self.decision_levels is not None:
            object.__setattr__(self, "decision_levels", checked_levels(self.decision_levels))

    @property
    def gelman(self) -> bool:
        return isinstance(self.priors, str) and self.priors == "gelman"

    @property
    def orthogonal(self) -> bool:
        return isinstance(self.scatter, str) and self.scatter == "orthogonal"

    @property
    def rescaled(self) -> bool:
        return isinstance(self.scatter, str) and self.scatter == "rescale"

    @property
    def size_option(self) -> str | None:
        """Which of `trials` and `exposure` was given."""
        given = (name for name in ("trials", "exposure") if getattr(self, name) is not None)
        return next(given, None)

    @property
    def of_counts(self) -> bool:
        """Whether the family is one of whole numbers."""
        return self.family in ("poisson", "binomial")

    @property
    def scatter_terms(self) -> str | None:
        """The right side of a formula for the scatter's logarithm, if `scatter` is one."""
        is_formula = isinstance(self.scatter, str) and self.scatter.lstrip().startswith("~")
        return str(self.scatter).lstrip()[1:] if is_formula else None

    @property
    def serial_columns(self) -> tuple[Any, ...]:
        """What the noise is correlated along, and any groups: names or arrays."""
        parts = as_pair(self.serial) or (self.serial,)
        return (
            parts
            if not any(isinstance(each, numbers.Number | np.bool_ | None) for each in parts)
            else ()
        )

    @property
    def user_priors(self) -> Mapping[str, Any]:
        return self.priors if isinstance(self.priors, Mapping) else {}

    def with_options(self, options: Mapping[str, Any]) -> Spec:
        for name in options:
            if name not in OPTIONS:
                raise TypeError(unknown("option", name, sorted(OPTIONS)))
        return replace(self, **options)

    def map_arrays(self, change: Callable[[str, Any], Any]) -> Spec:
        """Replace each option that was given as an array by `change(option's name, array)`."""

        def visit(name: str, value: Any) -> Any:
            if isinstance(value, Mapping):
                return {key: visit(name, each) for key, each in value.items()}
            if name in PAIRED and (pair := as_pair(value)):
                return tuple(visit(f"{name}_{end}", pair[i]) for i, end in enumerate(PAIRED[name]))
            return change(name, value) if np.ndim(value) else value

        given = {name: getattr(self, name) for name in PER_ROW_OPTIONS}
        changed = {name: visit(name, each) for name, each in given.items() if each is not None}
        return replace(self, **changed)


ENDS = ("lower", "upper")
# The options that may be a pair.
PAIRED = {"yerr": ENDS, "xerr": ENDS, "serial": ("column", "group")}
_PERCENTAGE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*")


def checked_levels(levels: Any) -> tuple[float, ...]:
    with suppress(TypeError, ValueError):
        values = np.array(levels, dtype=float, ndmin=1)
        if values.ndim == 1 and len(values) and np.isfinite(values).all():
            return tuple(values.tolist())
    raise InputError(f"Decision levels must be one or more numbers, not {levels!r}.")


def as_share(errors: Any, columns: Collection[str]) -> float | None:
    """0.05 for error bars that are given as "5%", unless a column has that name."""
    found = isinstance(errors, str) and errors not in columns and _PERCENTAGE.fullmatch(errors)
    return float(found[1]) / 100 if found else None


def as_pair(bars: Any) -> tuple[Any, Any] | None:
    """(lower, upper), if the error bars are a pair and not one for each row."""
    if isinstance(bars, tuple | list) and len(bars) == 2:
        two_rows = isinstance(bars, list) and all(isinstance(each, numbers.Real) for each in bars)
        return None if two_rows else (bars[0], bars[1])
    if isinstance(bars, np.ndarray) and bars.ndim == 2 and len(bars) == 2:
        return bars[0], bars[1]
    return None
