"""`Family`: a log density of the user's own."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from inlier.errors import InputError


@dataclass(frozen=True)
class Family:
    """Your own distribution for the inliers, given by its log density. Pass it as `family=`.

    It describes all of an inlier's noise, so it cannot be combined with error bars, limits, a form
    of scatter or `model="student"`.

    Parameters
    ----------
    logpdf : callable
        `logpdf(y, mu, **parameters)` returns the normalised log density, or log probability, of
        each response `y` where the relation is `mu`. It is fastest if it broadcasts, as NumPy's
        functions do.
    start : dict
        A rough value for each of the distribution's own parameters, as `{parameter: value}`. It may
        be empty.
    bounds : dict, optional
        The range of any parameter, as `{parameter: (low, high)}`, with `None` for an open end.

    Examples
    --------
    >>> def laplace(y, mu, width):
    ...     return -abs(y - mu) / width - np.log(2 * width)
    >>> family = Family(laplace, {"width": 1}, {"width": (0, None)})
    """

    logpdf: Callable[..., Any]
    start: Mapping[str, float]
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None

    def __post_init__(self) -> None:
        if not callable(self.logpdf) or not isinstance(self.start, Mapping):
            raise InputError(
                "Family takes a function logpdf(y, mu, **parameters), and then {parameter: start}."
            )

    @property
    def name(self) -> str:
        """The name of `logpdf`, which stands for this family in printed output."""
        return str(getattr(self.logpdf, "__name__", "logpdf")).replace("<lambda>", "logpdf")
