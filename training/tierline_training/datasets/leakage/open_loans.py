"""Find the columns that show whether a loan is still open. An open loan has not gone bad, so they give that away."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from tierline.runtime.arrays import Floats, Integers
from tierline.stats.survival import months_of
from tierline_training.datasets.labels import OPEN
from tierline_training.datasets.leakage.measures import BinaryTarget, ScreenedColumn, Suspect

# No field of an application tells who will repay early nearly so well.
_THRESHOLD = 0.72
_FEWEST_PAIRS = 20
_FEWEST_UNUSUAL = 10
_FOLLOWS_AGE = 0.98
_MOST_ROWS = 20_000


def check_open(
    columns: Sequence[ScreenedColumn], labels: Integers, dates: Floats, terms: Integers
) -> Iterator[Suspect]:
    """Compare open loans with repaid ones of the same month and term, since the mix of applicants changes."""
    dated = ~np.isnan(dates)
    still_open = np.random.default_rng(0).permutation(np.flatnonzero(dated & (labels == OPEN)))[:_MOST_ROWS]
    for column in columns:
        if column.kind == "number" and not column.derived and _follows(column.cells[still_open], dates[still_open]):
            yield Suspect(
                column.name, "open", "It follows the age of each open loan, which an applicant does not have."
            )
    rows = _paired(labels, np.flatnonzero(dated & np.isin(labels, (0, OPEN))), dates, terms)
    if len(rows) < 2 * _FEWEST_PAIRS:
        return
    paired = [replace(column, cells=column.cells[rows]) for column in columns]
    target = BinaryTarget(paired, labels[rows] == OPEN, ("repaid", "open"), _THRESHOLD)
    for column in columns:
        if target.reaches(area := target.aucs[column.name], _THRESHOLD):
            finding = f"It tells open loans from repaid ones of the same age, with an AUC of {area:.2f}."
            yield Suspect(column.name, "open", finding)
        elif _varies_only_if_open(column.cells[labels >= 0], target.samples[column.name][target.events]):
            yield Suspect(column.name, "open", "It has one value in every closed loan, and others only in open loans.")


def _paired(labels: Integers, rows: Integers, dates: Floats, terms: Integers) -> Integers:
    """Keep as many open loans as repaid ones, of each month and term."""
    rows = np.random.default_rng(0).permutation(rows)
    keys = months_of(dates[rows].astype(np.int64)) * (int(terms.max()) + 1) + terms[rows]
    sides = 2 * np.unique(keys, return_inverse=True)[1] + (labels[rows] == OPEN)
    order = np.argsort(sides, kind="stable")
    rows, sides = rows[order], sides[order]
    sizes = np.bincount(sides, minlength=(sides.max(initial=0) | 1) + 1)
    return rows[np.arange(len(rows)) - np.searchsorted(sides, sides) < sizes[sides ^ 1]]


def _follows(cells: Floats, dates: Floats) -> bool:
    known = ~np.isnan(cells)
    if known.sum() < _FEWEST_PAIRS or len(np.unique(cells[known])) < _FEWEST_UNUSUAL or not np.ptp(dates[known]):
        return False
    return bool(np.corrcoef(rankdata(cells[known]), rankdata(dates[known]))[0, 1] < -_FOLLOWS_AGE)


def _varies_only_if_open(closed: Floats, still_open: Floats) -> bool:
    values = np.unique(closed)
    usual = np.isnan(still_open) if np.isnan(values).all() else still_open == values[0]
    return len(values) == 1 and (~usual).sum() >= _FEWEST_UNUSUAL
