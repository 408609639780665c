"""Textbook curves, which a formula calls by name, as in ``y ~ logistic4(dose)``."""

from __future__ import annotations

from dataclasses import dataclass, replace

MAX_HARMONICS = 12


@dataclass(frozen=True)
class NamedCurve:
    text: str  # arithmetic in x and the parameters
    parameters: tuple[str, ...]
    positive: tuple[str, ...] = ()
    ascending: tuple[str, str] | None = None  # two parameters, of which the first is the smaller

    def with_harmonics(self, count: int) -> NamedCurve:
        orders = range(2, count + 1)
        terms = (f" + amplitude{k}*sin({2 * k}*pi*x/period + phase{k})" for k in orders)
        added = (f"{name}{k}" for k in orders for name in ("amplitude", "phase"))
        return replace(self, text=self.text + "".join(terms), parameters=(*self.parameters, *added))


_LOGISTIC = ("bottom", "top", "ec50", "hill")
_PEAK = ("height", "centre", "width", "offset")

NAMED_CURVES = {
    "logistic4": NamedCurve(
        "bottom + (top - bottom)/(1 + (ec50/x)^hill)", _LOGISTIC, ("ec50",), ("bottom", "top")
    ),
    "logistic5": NamedCurve(
        "bottom + (top - bottom)/(1 + (2^(1/asymmetry) - 1)*(ec50/x)^hill)^asymmetry",
        (*_LOGISTIC, "asymmetry"),
        ("ec50", "asymmetry"),
        ("bottom", "top"),
    ),
    "michaelis_menten": NamedCurve("vmax*x/(km + x)", ("vmax", "km"), ("km",)),
    "exponential": NamedCurve("amplitude*exp(-rate*x) + offset", ("amplitude", "rate", "offset")),
    "biexponential": NamedCurve(
        "amplitude1*exp(-rate1*x) + amplitude2*exp(-rate2*x) + offset",
        ("amplitude1", "rate1", "amplitude2", "rate2", "offset"),
        ("rate1", "rate2"),
        ("rate2", "rate1"),
    ),
    "power_law": NamedCurve("amplitude*x^index", ("amplitude", "index")),
    "broken_line": NamedCurve(
        "level + slope1*minimum(x - knot, 0) + slope2*maximum(x - knot, 0)",
        ("knot", "level", "slope1", "slope2"),
    ),
    "gaussian_peak": NamedCurve(
        "height*exp(-((x - centre)/width)^2/2) + offset", _PEAK, ("width",)
    ),
    "lorentzian_peak": NamedCurve(
        "height/(1 + ((x - centre)/width)^2) + offset", _PEAK, ("width",)
    ),
    "sinusoid": NamedCurve(
        "offset + amplitude*sin(2*pi*x/period + phase)",
        ("amplitude", "period", "phase", "offset"),
        ("period",),
    ),
}
