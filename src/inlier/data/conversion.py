"""Converting between the units that columns come with, by Pint and so alike in every install."""

from __future__ import annotations

import math
import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

from inlier.errors import InputError
from inlier.text import printable

# What Pint lacks, or means otherwise than laboratories and astronomers do.
_DEFINITIONS = """
jansky = 1e-26 * watt / meter ** 2 / hertz = Jy
magnitude = [magnitude] = mag
dex = [dex]
solMass = 1.988409870698051e30 * kilogram = _ = Msun = M_sun
earthMass = 5.972167867791379e24 * kilogram = _ = Mearth = M_earth
jupiterMass = 1.8981245973360505e27 * kilogram = _ = Mjup = M_jup
solRad = 6.957e8 * meter = _ = Rsun = R_sun
earthRad = 6.3781e6 * meter = _ = Rearth = R_earth
jupiterRad = 7.1492e7 * meter = _ = Rjup = R_jup
solLum = 3.828e26 * watt = _ = Lsun = L_sun
hourangle = 15 * degree
gaussSI = 1e-4 * tesla
ppb = 1e-9
photon = [photon]
beam = [beam]
adu = [adu] = ADU
electron = [electron]
"""
_SPELLINGS = {
    "deg_C": "degC",
    "°C": "degC",
    "deg_F": "degF",
    "°F": "degF",
    "°": "deg",
    "AU": "au",
    "lyr": "light_year",
    "uas": "microarcsecond",
    "Å": "angstrom",
    "AA": "angstrom",
    "ct": "count",
    "ph": "photon",
    "pix": "pixel",
    "%": "percent",
    "‰": "permille",
    **{f"{prefix}G": f"{prefix}gaussSI" for prefix in ("", *"numkM")},
}
_SCALE = re.compile(r"10(?:\*\*|\^|(?=[-+]))\(?([-+]?\d{1,3})\)?|\d+\.?\d*(?:e[-+]?\d+)?")
_FACTOR = re.compile(r"((?:°|[^\W\d])[^\W\d]*|[%‰])(?:(?:\*\*|\^)?(?:\(([-+\d./]+)\)|([-+]?\d+)))?")
_LOGARITHM = re.compile(r"(mag|dex)\(.*\)")


def conversion_factor(given: str, wanted: str, what: str, *, as_value: bool = False) -> float:
    """The factor between two units, for a difference such as an error bar unless `as_value`."""
    factor = known_factor(given, wanted, as_value)
    if factor is None:
        raise InputError(
            f"{what} is in {printable(given)}, which cannot be converted to {printable(wanted)}. "
            "Give both in one unit, spelled the same way."
        )
    return factor


@lru_cache(maxsize=1024)
def known_factor(given: str, wanted: str, as_value: bool = False) -> float | None:
    spellings = [unicodedata.normalize("NFKC", unit).strip() for unit in (given, wanted)]
    if not as_value:  # the error of a magnitude in mag(AB) is in plain mag
        spellings = [_LOGARITHM.sub(r"\1", unit) for unit in spellings]
    if spellings[0] == spellings[1]:
        return 1.0
    source, target = map(_in_base_units, spellings)
    if source is None or target is None or source[2] != target[2]:
        return None
    if as_value and source[1] != target[1]:  # such as °C and K
        return None
    return float(f"{source[0] / target[0]:.12g}")


def _in_base_units(text: str) -> tuple[float, float, Any] | None:
    """The size of a step, the zero point, and the base units."""
    if len(text) > 100 or _LOGARITHM.fullmatch(text):
        return None
    text = re.sub(r"(?i)\bdeg(?:rees?)? ?([CF])\b", r"°\1", text).replace("−", "-")
    text = text.replace("μ", "u").replace("Ohm", "ohm")
    try:
        scale = 1.0
        if match := _SCALE.match(text):
            scale = 10.0 ** int(match[1]) if match[1] else float(match[0])
            text = text[match.end() :].lstrip(" *.")
        # FITS and CDS write "km s-1" and "km.s-1". Any other number is no part of a unit.
        if re.search(r"\d", _FACTOR.sub("", text)):
            return None
        spelled = _FACTOR.sub(_respelled, re.sub(r"[.·](?=\D)", " ", text))
        unit = _registry().parse_units(re.sub(r"^/", "1/", spelled), as_delta=True)
        steps = (_registry().Quantity(float(n), unit).to_root_units() for n in range(3))
        zero, one, two = steps
        step = one.magnitude - zero.magnitude
        size = scale * step
    except Exception:  # Pint's parser raises errors of many kinds
        return None
    is_linear = math.isclose(two.magnitude - one.magnitude, step)  # unlike decibels
    return (size, zero.magnitude, one.units) if is_linear and 0 < size < math.inf else None


def _respelled(factor: re.Match[str]) -> str:
    name, power = factor[1], factor[2] or factor[3]
    if len(name) > 3 and name not in _registry() and name[1:].islower():
        name = name.lower()  # as in "Seconds"
    name = _SPELLINGS.get(factor[1], name)
    return f"{name}**({power})" if power else name


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry(on_redefinition="ignore")
    for definition in _DEFINITIONS.strip().split("\n"):
        registry.define(definition)
    return registry
