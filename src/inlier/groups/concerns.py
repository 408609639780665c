"""The warnings of many groups, summed up by kind."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from inlier.text import counted, listing, printable, quoted

_PARTICULARS = re.compile(r"'[^']*'|\([^)]*\)|\S*\d\S*|s\b")  # names, numbers and plurals
_WORDS_OF_A_KIND = 4
_MOST_NAMED = 3
# These two kinds have columns of their own, from which they are summed up.
_TABULATED = ("The data do not bound", "The sampler did not converge")


def summed_up(
    groups: pd.DataFrame, parameters: pd.DataFrame, messages: Sequence[Sequence[str]], unkeyed: int
) -> Iterator[str]:
    """`messages` are each group's own."""
    names, failed = groups["group"].astype(str).tolist(), groups["reason"].notna()

    def share(members: Sequence[int]) -> str:
        return f"{len(members):,} of {len(names):,} groups"

    def example(members: list[int], message: str) -> str:
        others = [names[each] for each in members[1:]]
        rest = f" Likewise in {listing(others, _MOST_NAMED)}." if others else ""
        return printable(f"In group {quoted(names[members[0]])}: {message}{rest}")

    if unkeyed:
        yield f"Left out {counted(unkeyed, 'row')} with a missing key."
    reasons = ([each] if isinstance(each, str) else [] for each in groups["reason"])
    if examples := [example(*kind) for kind in _by_kind(reasons)[:_MOST_NAMED]]:
        yield " ".join([f"{share(groups.index[failed].tolist())} could not be fitted.", *examples])
    if stuck := groups.index[~groups["converged"] & ~failed].tolist():
        yield (
            f"{share(stuck)} did not converge: {listing([names[k] for k in stuck], _MOST_NAMED)}. "
            "Do not publish their numbers; more draws may help."
        )
    if len(loose := parameters.loc[parameters["unbounded"], "parameter"].value_counts(sort=False)):
        counts = ", ".join(
            f"{quoted(n)} ({counted(k, 'group')})" for n, k in loose.iloc[:8].items()
        )
        yield (
            f"The data do not bound {counts}. Such a value has no median "
            "in the tables, and only a finite end of its interval is a limit."
        )
    untabulated = ([each for each in own if not each.startswith(_TABULATED)] for own in messages)
    for members, message in _by_kind(untabulated):
        yield f"There is a warning for {share(members)}. {example(members, message)}"


def _by_kind(messages: Iterable[Sequence[str]]) -> list[tuple[list[int], str]]:
    """The groups that have each kind, the commonest first, and the first one's message.

    Messages are of a kind if they begin with the same words.
    """
    members: dict[tuple[str, ...], dict[int, str]] = defaultdict(dict)
    for group, own in enumerate(messages):
        for message in own:
            kind = tuple(_PARTICULARS.sub("", message).split()[:_WORDS_OF_A_KIND])
            members[kind].setdefault(group, message)
    kinds = sorted(members.values(), key=len, reverse=True)
    return [(list(each), next(iter(each.values()))) for each in kinds]
