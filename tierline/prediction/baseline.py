"""The average applicant, whom reasons compare with.

A learner's own Shapley baseline is not the average applicant (XGBoost's is weighted by hessians, and SMOTE moves
every learner's), so each factor's contribution is centred on the natural training rows.
"""

from typing import Self

import numpy as np

from tierline.files.documents import Document
from tierline.inputs.schema import Derived, Field
from tierline.inputs.values import LARGEST_NUMBER
from tierline.prediction.predictor import Predictor
from tierline.runtime.arrays import Floats

# A deep forest explains a few hundred rows a second, so it gets a seeded sample. The budget counts work, not the
# clock, so that the same recipe gives the same bundle.
_BUDGET_MICROSECONDS = 3e6
_FEWEST_ROWS, _MOST_ROWS = 200, 50_000
_RANGES = 10
# A rarer category is the safest only by chance, as a rule.
_LEAST_SHARE_OF_A_CATEGORY = 0.01


class Baseline(Document):
    """The contributions of the training rows. Each table is by direction, then by factor."""

    mean: tuple[tuple[float, ...], ...]
    best: tuple[tuple[float, ...], ...]
    """The least adverse contribution that any training row had."""
    safest: tuple[tuple[tuple[float, float], ...], ...]
    """The range of a number that does best. Below it is "low" and above it "high", wherever the median lies."""
    better: tuple[tuple[float | None, ...], ...] = ()
    """A value in that range, or the safest category, with which a reason is checked. Format 1 checks none."""
    rows: int

    @classmethod
    def measure(cls, predictor: Predictor, values: Floats, weights: Floats | None = None) -> Self:
        """Measure on training rows as they were in the book, before any resampling."""
        directions = range(len(predictor.directions))
        affordable = _BUDGET_MICROSECONDS / (predictor.compiled.explaining_cost * len(directions))
        rows = np.random.default_rng(0).permutation(len(values))[: int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS))]
        sample = values[rows]
        features = predictor.plan.apply(sample)
        tables = [predictor.contributions(sample, features, direction) for direction in directions]
        row_weights = None if weights is None else weights[rows]
        safest = [list(map(_safest, predictor.schema.factors, sample.T, table.T)) for table in tables]
        return cls(
            mean=tuple(np.average(table, axis=0, weights=row_weights).tolist() for table in tables),
            best=tuple(table.min(axis=0).tolist() for table in tables),
            safest=tuple(tuple((low, high) for low, _, high in found) for found in safest),
            better=tuple(tuple(middle for _, middle, _ in found) for found in safest),
            rows=len(rows),
        )


def _safest(factor: Field | Derived, cells: Floats, contributions: Floats) -> tuple[float, float | None, float]:
    """The lowest, middle and highest of the tenth of the values, or the category, whose mean contribution is least."""
    ordinary = ~np.isnan(cells) & ~np.isin(cells, factor.special_codes if isinstance(factor, Field) else ())
    cells, contributions = cells[ordinary], contributions[ordinary]
    if not len(cells):
        return -LARGEST_NUMBER, None, LARGEST_NUMBER
    _, ranges, counts = np.unique(cells, return_inverse=True, return_counts=True)
    fewest = 0.0
    if isinstance(factor, Field) and factor.kind == "category":
        fewest = min(_LEAST_SHARE_OF_A_CATEGORY * len(cells), counts.max())
    else:
        # Equal values share their middle rank, which parts a mass of zeros from a rare one or two.
        tenths = (np.cumsum(counts) - counts / 2) * _RANGES // len(cells)
        ranges = np.unique(tenths, return_inverse=True)[1][ranges]
    sizes = np.bincount(ranges)
    means = np.where(sizes >= fewest, np.bincount(ranges, contributions) / sizes, np.inf)
    safest = np.sort(cells[ranges == means.argmin()])
    return float(safest[0]), float(safest[len(safest) // 2]), float(safest[-1])
