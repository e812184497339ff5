"""Loans with predictions that were made without their outcomes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from tierline.runtime.arrays import Floats, Integers


@dataclass(frozen=True)
class Predictions:
    """It omits the loans' values, so that subsets of a large book are cheap."""

    labels: Integers
    probabilities: Floats
    weights: Floats | None = None
    dates: Floats | None = None
    groups: dict[str, Integers] = field(default_factory=dict)
    """For each protected field, each row's position in its `group_names`."""
    borrowers: Integers | None = None
    """Rows with the same number are not independent, and intervals treat them as one draw."""
    by_horizon: Floats | None = None
    """For a book with open loans: the PD by the month at which `labels` are taken, or NaN for a younger loan."""

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def bad(self) -> Integers:
        """1 for the worst class."""
        return (self.labels == self.probabilities.shape[1] - 1).astype(np.int8)

    @property
    def pds(self) -> Floats:
        """The probability of the worst class."""
        return self.probabilities[:, -1]

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def judged_rows(self) -> Integers:
        """The rows whose labels can be relied on."""
        return np.arange(len(self)) if self.by_horizon is None else np.flatnonzero(~np.isnan(self.by_horizon))

    @property
    def judged(self) -> Self:
        """Those rows, with the probabilities that their labels bear on. Tiers come from the whole, not from these."""
        if self.by_horizon is None:
            return self
        pds = self.by_horizon[self.judged_rows]
        return replace(self.take(self.judged_rows), probabilities=np.column_stack([1 - pds, pds]), by_horizon=None)

    def take(self, rows: Integers) -> Self:
        return type(self)(
            self.labels[rows],
            self.probabilities[rows],
            None if self.weights is None else self.weights[rows],
            None if self.dates is None else self.dates[rows],
            {name: positions[rows] for name, positions in self.groups.items()},
            None if self.borrowers is None else self.borrowers[rows],
            None if self.by_horizon is None else self.by_horizon[rows],
        )

    def followed_by(self, other: Self) -> Self:
        return type(self)(
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.probabilities, other.probabilities]),
            None if self.weights is None or other.weights is None else np.r_[self.weights, other.weights],
            None if self.dates is None or other.dates is None else np.r_[self.dates, other.dates],
            {name: np.r_[positions, other.groups[name]] for name, positions in self.groups.items()},
            None if self.borrowers is None or other.borrowers is None else np.r_[self.borrowers, other.borrowers],
            None if self.by_horizon is None or other.by_horizon is None else np.r_[self.by_horizon, other.by_horizon],
        )
