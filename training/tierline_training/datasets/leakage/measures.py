"""The leakage screen's inputs and findings, and how it measures a column's AUC."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tierline.inputs.schema import Kind
from tierline.runtime.arrays import Floats
from tierline.stats.metrics import auc
from tierline_training.datasets.cells import Mask

Test = Literal[
    "single",
    "missingness",
    "value",
    "date",
    "group",
    "remeasured",
    "part",
    "cliff",
    "name",
    "account",
    "instalment",
    "open",
]

_ROWS_PER_CLASS = 8000
_BINS = 24
_PAIR_MARGIN = 0.03


@dataclass(frozen=True, slots=True)
class ScreenedColumn:
    name: str
    kind: Kind
    cells: Floats
    """Its column of a values matrix."""
    derived: bool = False


@dataclass(frozen=True, slots=True)
class Suspect:
    column: str
    test: Test
    finding: str
    """One sentence, which holds no applicant's value."""


class BinaryTarget:
    """Divides the loans into worse and better, and holds a seeded sample of each side to measure columns on."""

    def __init__(
        self, columns: Sequence[ScreenedColumn], worse: Mask, words: tuple[str, str], threshold: float
    ) -> None:
        self.worse = worse
        self.better_word, self.worse_word = words
        self.threshold = threshold
        """The AUC from which one column alone is a suspect."""
        self.pair_threshold = threshold + min(_PAIR_MARGIN, 0.6 * (1 - threshold))
        random = np.random.default_rng(0)
        sides = [random.permutation(np.flatnonzero(side))[:_ROWS_PER_CLASS] for side in (~worse, worse)]
        rows = np.concatenate(sides)
        self.n_better = len(sides[0])
        self.events = worse[rows]
        self.halves = np.arange(len(rows)) % 2 == 0
        self.samples = {column.name: column.cells[rows] for column in columns}
        self.aucs = {c.name: self.measure(self.samples[c.name], ordered=c.kind != "category") for c in columns}

    def measure(self, cells: Floats, *, ordered: bool = True) -> float:
        """Return the AUC of a sample's cells, in their own order or by bins whose rates come from the other half."""
        missing = np.isnan(cells)
        levels, bins = np.unique(cells, return_inverse=True)
        if ordered and len(levels) > _BINS:
            edges = np.unique(np.quantile(cells[~missing], np.linspace(0, 1, _BINS + 1), method="lower"))
            # An edge is a bin of its own, so that a mass of zeros is told from small amounts.
            bins = np.searchsorted(edges, cells, "left") + np.searchsorted(edges, cells, "right")
        rates = np.empty(len(cells))
        for half in (self.halves, ~self.halves):
            events, rows = (np.bincount(bins[~half], w, bins.max() + 1) for w in (self.events[~half], None))
            rates[half] = ((events + self.events.mean()) / (rows + 1))[bins[half]]
        area = self.area(rates)
        if ordered and not missing.all():
            area = max(area, 0.5 + abs(self.area(np.where(missing, np.nanmedian(cells), cells)) - 0.5))
        return area

    def area(self, scores: Floats) -> float:
        return auc(self.events.astype(np.int8), scores.astype(np.float64))

    def reaches(self, area: float, threshold: float) -> bool:
        """Tell whether an AUC is at least one standard error above the threshold."""
        rarer = min(self.n_better, len(self.events) - self.n_better)
        return area - float(np.sqrt(area * (1 - area) / rarer)) >= threshold
