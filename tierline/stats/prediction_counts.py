"""Predictions as counts that a bundle can keep, so that their figures can be worked out at any cut-offs."""

from typing import Annotated, Self

import numpy as np
import pydantic

from tierline.files.documents import Document
from tierline.runtime.arrays import Floats, Integers
from tierline.stats.predictions import Predictions

DIGITS = 3
"""A cell holds the probabilities that share this many significant digits, so cut-offs with no more are exact."""
MOST_KINDS, MOST_ROWS = 40_000, 1_000_000
"""A larger table is of a sample, which bounds the bundle's size and the memory that reading it takes."""
_SMALLEST_EXPONENT = -9
_NO_OTHER_LOAN = 0

# The quotients of whole numbers are the very floats that a policy's decimals are read as.
_EDGES = np.concatenate(
    [[0.0], *(np.arange(100, 1000) / 10 ** (DIGITS - power) for power in range(_SMALLEST_EXPONENT, 1)), [1.0]]
)
_Cell = Annotated[int, pydantic.Field(ge=0, lt=len(_EDGES))]
_Number = Annotated[int, pydantic.Field(ge=0, le=MOST_ROWS)]


class PredictionCounts(Document):
    """Each tuple has an entry for each kind of row that occurs. One that would say nothing is empty."""

    of_rows: int
    """How many rows were predicted. If it is more than the counts add up to, they are of a random sample."""
    counts: Annotated[tuple[_Number, ...], pydantic.Field(min_length=1)]
    labels: tuple[Annotated[int, pydantic.Field(ge=0, le=2)], ...]
    worst: tuple[_Cell, ...]
    """The cell of the worst class's probability."""
    not_safest: tuple[_Cell, ...] = ()
    """The cell of the two worst classes' probability, for three classes."""
    by_horizon: tuple[Annotated[int, pydantic.Field(ge=-1, lt=len(_EDGES))], ...] = ()
    """The cell of `Predictions.by_horizon`, or -1 where that is NaN."""
    groups: tuple[_Number, ...] = ()
    weights: tuple[Annotated[float, pydantic.Field(gt=0, le=1e12)], ...] = ()
    borrowers: tuple[_Number, ...] = ()
    """A running number for each borrower with several rows, and otherwise 0."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        optional = (self.not_safest, self.by_horizon, self.groups, self.weights, self.borrowers)
        if {len(self.labels), len(self.worst), *(len(column) for column in optional if column)} != {len(self.counts)}:
            raise ValueError("the columns of the prediction counts differ in length")
        if not 0 < self.rows <= MOST_ROWS or (2 in self.labels and not self.not_safest):
            raise ValueError("the prediction counts do not add up")
        return self

    @property
    def rows(self) -> int:
        return sum(self.counts)

    @classmethod
    def measure(cls, rows: Predictions, field: str | None = None, most_kinds: int = MOST_KINDS) -> Self:
        """Count the rows, by their group in a protected field if one is named."""
        columns: dict[str, Floats | Integers] = {"labels": rows.labels, "worst": _cells(rows.pds)}
        if rows.probabilities.shape[1] == 3:
            columns["not_safest"] = _cells(rows.probabilities[:, 1] + rows.pds)
        if rows.by_horizon is not None:
            columns["by_horizon"] = np.where(np.isnan(rows.by_horizon), -1, _cells(rows.by_horizon))
        if field is not None:
            columns["groups"] = rows.groups[field]
        if rows.weights is not None:
            columns["weights"] = _rounded(rows.weights)
        units = np.arange(len(rows))
        if rows.borrowers is not None:
            _, units, loans = np.unique(rows.borrowers, return_inverse=True, return_counts=True)
            # Shuffled, so that a number says nothing of where the borrower stands in the book.
            numbers = np.zeros(len(loans), np.int64)
            numbers[loans > 1] = 1 + np.random.default_rng(0).permutation(int((loans > 1).sum()))
            columns["borrowers"] = numbers[units]
        table = np.column_stack(list(columns.values())).astype(np.float64)
        kinds, counts = _distinct(table)
        if len(kinds) > most_kinds or len(rows) > MOST_ROWS:
            # Whole borrowers are drawn, but for the last.
            order = np.argsort(np.random.default_rng(0).permutation(len(rows))[units], kind="stable")
            kinds, counts = _distinct(table[order[: most_kinds if len(kinds) > most_kinds else MOST_ROWS]])
        found = {name: column.tolist() for name, column in zip(columns, kinds.T, strict=True)}
        return cls.model_validate({"of_rows": len(rows), "counts": counts.tolist(), **found})

    def predictions(self, field: str | None = None) -> Predictions:
        """Return a row for each that was counted, with the probabilities at the middle of its cells."""
        middles = np.append((_EDGES[:-1] + _EDGES[1:]) / 2, 1.0)
        worst = middles[np.repeat(self.worst, self.counts)]
        probabilities = np.column_stack([1 - worst, worst])
        if self.not_safest:
            either = middles[np.repeat(self.not_safest, self.counts)]
            probabilities = np.column_stack([1 - either, either - worst, worst])
        borrowers = None
        if self.borrowers:
            numbers = np.repeat(self.borrowers, self.counts)
            borrowers = np.where(numbers == _NO_OTHER_LOAN, -1 - np.arange(len(numbers)), numbers)
        return Predictions(
            labels=np.repeat(self.labels, self.counts),
            probabilities=probabilities,
            weights=np.repeat(self.weights, self.counts) if self.weights else None,
            groups={field: np.repeat(self.groups, self.counts)} if field and self.groups else {},
            borrowers=borrowers,
            by_horizon=np.append(middles, np.nan)[np.repeat(self.by_horizon, self.counts)] if self.by_horizon else None,
        )


def is_exact(cutoff: float) -> bool:
    """Tell whether a cut-off lies between two cells. Any other counts as the nearest that does."""
    return cutoff in _EDGES


def _cells(probabilities: Floats) -> Integers:
    return np.searchsorted(_EDGES, probabilities, "right") - 1


def _rounded(weights: Floats) -> Floats:
    distinct, positions = np.unique(weights, return_inverse=True)
    return np.array([float(f"{weight:.{2 * DIGITS}g}") for weight in distinct])[positions]


def _distinct(table: Floats) -> tuple[Floats, Integers]:
    """Return the distinct rows and their counts. `np.unique(axis=0)` is far slower."""
    table = table[np.lexsort(table.T[::-1])]
    starts = np.flatnonzero(np.r_[True, (table[1:] != table[:-1]).any(axis=1)])
    return table[starts], np.diff(np.r_[starts, len(table)])
