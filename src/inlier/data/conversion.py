"""Converting between the units that columns come with."""

from __future__ import annotations

from inlier.errors import InputError
from inlier.text import printable


def conversion_factor(given: str, wanted: str, what: str, *, as_value: bool = False) -> float:
    """The factor between two units, or 1 if astropy cannot say what they are."""
    try:
        from astropy import units

        parsed = [units.Unit(given), units.Unit(wanted)]
    except (ImportError, ValueError):
        return 1.0
    # The error of a magnitude in mag(AB) is in plain mag, and that of dex(km/s) in plain dex.
    # A difference of a degree Celsius is a kelvin.
    differences = (
        units.K if unit == units.deg_C else getattr(unit, "function_unit", unit) for unit in parsed
    )
    source, target = parsed if as_value else differences
    if not source.is_equivalent(target) or hasattr(source, "function_unit"):
        raise InputError(
            f"{what} is in {printable(given)}, which cannot be converted to {printable(wanted)}."
        )
    return float(source.to(target))
