"""What a typical row of a grid looks like."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import takewhile

from inlier.data.files.grid import Row, extent, has_values, is_rule, is_value, is_word, valued_rows

SAMPLE = 1000


@dataclass(frozen=True)
class Profile:
    width: int
    filled: list[int]  # the columns that hold anything
    numeric: list[int]  # those that hold mostly values
    missing: frozenset[str]  # the user's spellings

    @classmethod
    def of(cls, rows: list[Row], missing: frozenset[str]) -> Profile:
        sample = rows[:: len(rows) // SAMPLE + 1]
        typical = valued_rows(sample) or [max(sample, key=lambda row: extent(row.cells))]
        # The later rows, because the earlier ones may be an export's details.
        columns = list(zip(*(row.cells for row in typical[len(typical) // 4 :]), strict=True))
        filled = [at for at, cells in enumerate(columns) if any(cells)]
        numeric = [
            at
            for at in filled
            if sum(map(is_value, columns[at]))
            > sum(is_word(cell) and cell not in missing for cell in columns[at])
        ]
        # A header may name last columns that only a few rows reach.
        names = {extent(row.cells) for row in takewhile(lambda row: not has_values(row), rows)}
        longer = [r for r in rows if len(r.cells) > len(columns) and extent(r.cells) in names]
        width = max((extent(row.cells) for row in longer if has_values(row)), default=0)
        return cls(max(width, len(columns)), filled, numeric, missing)

    def fits(self, row: Row) -> bool:
        """Whether the row has the table's width, give or take separators at its end."""
        return self.filled[-1] < len(row.cells) and extent(row.cells) <= self.width

    def numeric_cells(self, row: Row) -> list[str]:
        return [row.cells[at] for at in self.numeric if at < len(row.cells)]

    def values(self, row: Row) -> int:
        return sum(map(is_value, self.numeric_cells(row)))

    def words(self, row: Row) -> int:
        return sum(is_word(cell) and cell not in self.missing for cell in self.numeric_cells(row))

    def is_full(self, row: Row) -> bool:
        return self.fits(row) and all(row.cells[at] for at in self.filled)

    def is_data(self, row: Row) -> bool:
        return not row.comment and self.fits(row) and self.values(row) > 0 and not self.words(row)

    def could_name(self, row: Row) -> bool:
        """Whether the row has a name for most columns. That of an index is often left out."""
        if self.filled[-1] >= len(row.cells) or self.values(row) or is_rule(row):
            return False
        named = sum(bool(row.cells[at]) or at == 0 for at in self.filled)
        return named > 0.6 * len(self.filled) and (self.words(row) > 0 or not self.numeric)
