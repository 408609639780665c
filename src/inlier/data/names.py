"""Finding the name that a user means."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Collection, Sequence

from inlier.errors import InputError
from inlier.text import listing, printable, quoted


def fold(name: str) -> str:
    """The name without differences of case, spacing or Unicode form (µ has two code points)."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def matches(name: str, names: Sequence[str]) -> list[str]:
    """The names that fit best: exactly, else but for stray spaces, else but for case too."""
    return (
        [other for other in names if other == name]
        or [other for other in names if other.split() == name.split()]
        or [other for other in names if fold(other) == fold(name)]
    )


def resolve(name: str, names: Sequence[str], advice: str = "", noun: str = "column") -> str:
    """The one stored name that `name` means. `advice` ends the message if there is none."""
    found = matches(name, names)
    if len(found) == 1:
        return found[0]
    if len(set(found)) == 1:
        raise InputError(f"{len(found)} {noun}s are named {quoted(found[0])}. Rename all but one.")
    if found:
        raise InputError(f"{quoted(name)} could be any of {listing(found)}. Spell it exactly.")
    nearest = _nearest(name, names)
    offer = "" if nearest is None else f" Did you mean {quoted(nearest)}?"
    raise InputError(
        f"There is no {noun} {quoted(name)}.{offer} The {noun}s are {listing(list(names))}.{advice}"
    )


def _nearest(name: str, names: Sequence[str]) -> str | None:
    folded = {fold(other)[:100]: other for other in names}
    wanted = fold(name)[:100]
    with_unit = [other for other in folded if other.startswith((f"{wanted} ", f"{wanted}("))]
    close = with_unit or difflib.get_close_matches(wanted, folded, n=1, cutoff=0.5)
    return folded[close[0]] if close else None


def unknown(what: str, name: object, choices: Collection[str]) -> str:
    """A message for a name that is not among `choices`."""
    nearest = _nearest(str(name), list(choices))
    hint = f"Did you mean '{nearest}'?" if nearest else f"Choose from: {', '.join(choices)}."
    return printable(f"There is no {what} '{name}'. {hint}")
