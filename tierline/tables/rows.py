"""What every format's reader is asked for, and what it gives back."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import polars as pl

from tierline.inputs.values import Notation
from tierline.tables.options import Reading
from tierline.tables.source import Source

_PLACES_SHOWN = 10


@dataclass(slots=True)
class Chunk:
    frame: pl.DataFrame
    """Text formats and workbooks give text columns, and Parquet its own types. Nothing is inferred."""
    lines: pl.Series
    """Each row's line in the file, or its row in the sheet, counting from 1."""
    problems: dict[int, str] = field(default_factory=dict)
    """Rows that are there but cannot be trusted, such as one with a cell too many, by position in `frame`."""
    notation: Notation = field(default_factory=Notation)


@dataclass(slots=True)
class Findings:
    """What a reader worked out, and every line that it left out. It holds no cell's value."""

    separator: str | None = None
    sheet: str | None = None
    headerless: bool = False
    columns: list[str] = field(default_factory=list)
    """All of the file's columns, also those that were not kept."""
    skipped: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """Line numbers, by the reason for leaving them out."""
    remarks: list[str] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        skipped = [f"Skipped {list_lines(lines)}: {reason}." for reason, lines in self.skipped.items() if lines]
        return self.remarks + skipped


@dataclass(slots=True)
class Request:
    source: Source
    options: Reading
    expected: Sequence[str]
    only_expected: bool
    required: Collection[str]
    usual: Reading
    chunk_cells: int
    findings: Findings = field(default_factory=Findings)

    def keeps(self, column: str) -> bool:
        return not self.only_expected or column in self.expected

    def chunk_rows(self, n_columns: int) -> int:
        return max(1, self.chunk_cells // max(n_columns, 1))


def list_lines(lines: Sequence[int]) -> str:
    shown = ", ".join(map(str, sorted(lines)[:_PLACES_SHOWN]))
    more = f" and {len(lines) - _PLACES_SHOWN:,} more" if len(lines) > _PLACES_SHOWN else ""
    return f"line{'s' * (len(lines) > 1)} {shown}{more}"
