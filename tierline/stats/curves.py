"""ROC and reliability curves, small enough to keep in a bundle."""

import numpy as np

from tierline.runtime.arrays import Floats, Integers
from tierline.stats.estimate import Band
from tierline.stats.metrics import ExactTallies
from tierline.stats.predictions import Predictions
from tierline.stats.rates import effective_counts, jeffreys_test, rate

_ROC_POINTS = 101
_ROWS_PER_BAND = 30


def roc_curve(events: Integers, scores: Floats, weights: Floats | None = None) -> tuple[tuple[float, float], ...]:
    """Up to 101 points (false positive rate, true positive rate), or none unless both kinds of row occur."""
    counts = ExactTallies(weights).histograms(events, scores, 2)
    if not counts.sum(axis=1).all():
        return ()
    points = np.vstack([np.zeros(2), counts[:, ::-1].cumsum(axis=1).T])
    points /= points[-1]
    kept = np.unique(np.searchsorted(points.sum(axis=1), np.linspace(0, 2, _ROC_POINTS)))
    return tuple((x, y) for x, y in points[kept].round(5).tolist())


def calibration(rows: Predictions, label: int = -1) -> Band | None:
    """Compare a class's mean probability, by default the worst's, with how often it occurs. None if there is no row."""
    rows = rows.judged
    if not rows.row_weights.any():
        return None
    events = (rows.labels == label % rows.probabilities.shape[1]).astype(np.int8)
    predicted = float(np.average(rows.probabilities[:, label], weights=rows.weights))
    hits, size = effective_counts(events, rows.weights, rows.borrowers)
    return Band(
        rows=len(rows), predicted=predicted, observed=rate(hits, size), p_value=jeffreys_test(predicted, size, hits)
    )


def reliability_curve(rows: Predictions, label: int = -1, bands: int = 10) -> tuple[Band, ...]:
    """Bands of equal size by rising probability: fewer for few rows, and equal probabilities stay together."""
    rows = rows.judged
    probabilities = rows.probabilities[:, label]
    bands = int(np.clip(len(rows) // _ROWS_PER_BAND, 1, bands))
    edges = np.quantile(probabilities, np.linspace(0, 1, bands + 1)[1:-1], method="higher")
    positions = np.searchsorted(edges, probabilities, "right")
    chosen = (rows.take(np.flatnonzero(positions == position)) for position in np.unique(positions))
    return tuple(band for each in chosen if (band := calibration(each, label)))
