"""Columns that are lined up with spaces, whose cells may hold spaces or be blank."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from itertools import takewhile

from inlier.data.files.grid import Row, is_rule, is_value

_WORD = re.compile(r"\S+")
_WORD_AND_UNIT = re.compile(r"\S+(?: [(\[][^()\[\]]*[)\]])?")  # "t (s)" stays whole at any cut
_SAMPLE = 500


@dataclass(frozen=True)
class Alignment:
    """Where each column starts and ends on a line."""

    starts: list[int]
    ends: list[int]

    def cells(self, line: str) -> list[str] | None:
        """The line's cells, or None if a word of it does not lie in exactly one column."""
        cells = [""] * len(self.starts)
        for word in _WORD.finditer(line):
            at = bisect_right(self.ends, word.start())
            if at != bisect_right(self.starts, word.end() - 1) - 1:
                return None
            cells[at] += f" {word[0]}"
        return [cell.strip() for cell in cells]


def find_alignment(lines: list[str]) -> Alignment | None:
    """The columns that the header and its rows show, if cutting at each space would shift them."""
    lines = [re.sub(r"^ *#", lambda mark: " " * len(mark[0]), line) for line in lines[:_SAMPLE]]
    lines = [line for line in lines if not (line.strip() and is_rule(Row(0, line.split())))]
    valued = [any(map(is_value, line.split())) for line in lines]
    if not any(valued):
        return None
    middle = [at for at, found in enumerate(valued) if found][sum(valued) // 2]
    above = [at for at in range(middle) if not valued[at] and lines[at].strip()]
    if not above:
        return None
    header, first = lines[above[-1]], valued.index(True, above[-1])
    body = [lines[at] for at in takewhile(valued.__getitem__, range(first, len(lines)))]
    if any("\t" in line or '"' in line for line in (header, *body)):
        return None
    alignment = _columns(header, body)
    names, *rows = [alignment.cells(line) or [] for line in (header, *body)]
    return alignment if all(names[1:]) and spaces_would_shift(names, rows) else None


def spaces_would_shift(names: list[str], rows: list[list[str]]) -> bool:
    """Whether these cells make sense, and have more or fewer words than their names have."""
    if len(names) < 2 or any(map(_holds_several_values, {cell for row in rows for cell in row})):
        return False
    counts = [[len(_WORD_AND_UNIT.findall(cell)) for cell in row] for row in (names, *rows)]
    return any(each != counts[0] for each in counts)


def _columns(header: str, body: list[str]) -> Alignment:
    """Columns lie between the positions that are blank on every line."""
    spans = sorted({word.span() for line in (header, *body) for word in _WORD.finditer(line)})
    pieces = [list(spans[0])]
    for start, end in spans:
        if start > pieces[-1][1]:
            pieces.append([start, end])
        pieces[-1][1] = max(pieces[-1][1], end)

    def is_whole(start: int, end: int) -> bool:
        return bool(header[start:end].strip()) and any(line[start:end].strip() for line in body)

    # One space parts two words of a name or of a label, unless each side has both name and cells.
    columns = [pieces[0]]
    for start, end in pieces[1:]:
        if start - columns[-1][1] == 1 and not (is_whole(*columns[-1]) and is_whole(start, end)):
            columns[-1][1] = end
        else:
            columns.append([start, end])
    return Alignment([start for start, _ in columns], [end for _, end in columns])


def _holds_several_values(cell: str) -> bool:
    words = cell.split()
    if len(words) < 2 or (is_value(cell) and not all(word.isdigit() for word in words)):
        return False
    # "Std 1.5" is a label, but "s1 1.5" is a label and a value.
    return sum(map(is_value, words)) > 1 or (
        is_value(words[-1]) and "." in words[-1] and not words[0].isalpha()
    )
