"""Seeded 95% intervals on every metric.

This is the Bayesian bootstrap: a draw gives each row a random weight instead of picking rows, so no draw loses a
small class. A borrower's rows share a weight. Beyond 1,000 borrowers, they are dealt at random into 1,000 buckets that
share one. Buckets are independent as borrowers are, and a draw then costs the same whatever the number of rows.
"""

import numpy as np
from numpy.typing import ArrayLike

from tierline.runtime.arrays import Floats, Integers
from tierline.runtime.tuning import one_blas_thread
from tierline.stats.estimate import TAILS, Estimate
from tierline.stats.metrics import (
    CUTOFF_FREE_METRICS,
    ExactTallies,
    auc,
    auc_from_tallies,
    cross_tabulate,
    from_confusion,
    from_tallies,
    measure,
)
from tierline.stats.predictions import Predictions

_DRAWS = 1000
_BUCKETS = 1000
_MOST_CLASSES = 3
_SCORE_BINS_PER_CLASS = 100


class _Resampled:
    """Tallies with a leading axis of draws."""

    def __init__(self, n_rows: int, weights: Floats | None, seed: int, borrowers: Integers | None) -> None:
        self._random = np.random.default_rng(seed)
        units = np.arange(n_rows) if borrowers is None else np.unique(borrowers, return_inverse=True)[1]
        n_units = int(units.max()) + 1
        self._n_buckets = min(n_units, _BUCKETS)
        self._buckets = self._random.permutation(n_units)[units] % self._n_buckets
        self._weights = np.ones(n_rows) if weights is None else weights
        self._draws = self._random.standard_exponential((_DRAWS, self._n_buckets))
        self._stray_rows = self._random.integers(n_rows, size=(_DRAWS, _MOST_CLASSES))
        self._stray_weights = self._random.standard_gamma(0.5, (_DRAWS, _MOST_CLASSES))

    def confusion(self, labels: Integers, predicted: Integers, n_classes: int) -> Floats:
        drawn = self._tally(labels, predicted, n_classes, n_classes)
        # One made-up row for each class that occurs, spread over the predictions (Jeffreys' prior for two
        # classes). Without it, 5 right out of 5 would be a recall of 1 with no uncertainty.
        row_weight = self._row_weight(labels, n_classes)
        return drawn + self._random.standard_gamma(1 / n_classes, drawn.shape) * row_weight[:, None]

    def mean(self, amounts: Floats) -> Floats:
        sums = [np.bincount(self._buckets, weights) for weights in (self._weights * amounts, self._weights)]
        return self._drawn(sums[0]) / self._drawn(sums[1])

    def histograms(self, labels: Integers, scores: Floats, n_classes: int) -> Floats:
        # Edges come from each class's own scores, so that a rare class is resolved as finely as a common one.
        ordered = [np.sort(scores[labels == label]) for label in range(n_classes)]
        edges = np.unique(np.concatenate([own[:: len(own) // _SCORE_BINS_PER_CLASS + 1] for own in ordered]))
        # A score on an edge has a bin to itself, which keeps heavy ties apart from their neighbours.
        bins = np.searchsorted(edges, scores, "left") + np.searchsorted(edges, scores, "right")
        drawn = self._tally(labels, bins, n_classes, 2 * len(edges) + 1)
        # Half a made-up row for each class, scored like any row. Without it, one bad loan would give a precise AUC.
        strays = np.arange(_DRAWS)[:, None], np.arange(n_classes), bins[self._stray_rows[:, :n_classes]]
        drawn[strays] += self._stray_weights[:, :n_classes] * self._row_weight(labels, n_classes)
        return drawn

    def _row_weight(self, labels: Integers, n_classes: int) -> Floats:
        """The mean weight of each class's rows, or 0 if it has none."""
        return np.bincount(labels, self._weights, n_classes) / np.maximum(np.bincount(labels, minlength=n_classes), 1)

    def _tally(self, labels: Integers, columns: Integers, n_classes: int, n_columns: int) -> Floats:
        cells = np.asarray(labels, np.int64) * n_columns + columns
        by_bucket = cross_tabulate(self._buckets, cells, (self._n_buckets, n_classes * n_columns), self._weights)
        return self._drawn(by_bucket).reshape(_DRAWS, n_classes, n_columns)

    def _drawn(self, by_bucket: ArrayLike) -> Floats:
        with one_blas_thread():
            return np.matmul(self._draws, by_bucket)


def estimate_metrics(
    labels: Integers,
    probabilities: Floats,
    weights: Floats | None = None,
    predicted: Integers | None = None,
    seed: int = 0,
    borrowers: Integers | None = None,
) -> dict[str, Estimate]:
    """What `measure` gives, each with its interval."""
    draws = from_tallies(_Resampled(len(labels), weights, seed, borrowers), labels, probabilities, predicted)
    values = measure(labels, probabilities, weights, predicted)
    return {name: _interval(value, draws[name]) for name, value in values.items()}


def estimate_confusion_metrics(rows: Predictions, predicted: Integers) -> dict[str, Estimate]:
    """Return those of `estimate_metrics` that change with the cut-offs."""
    values, draws = (
        from_confusion(tallies.confusion(rows.labels, predicted, rows.probabilities.shape[1]))
        for tallies in (ExactTallies(rows.weights), _Resampled(len(rows), rows.weights, 0, rows.borrowers))
    )
    return {name: _interval(float(value), draws[name]) for name, value in values.items() if np.isfinite(value)}


def estimate_auc(
    labels: Integers, scores: Floats, weights: Floats | None = None, seed: int = 0, borrowers: Integers | None = None
) -> Estimate | None:
    """Return the AUC with its interval, or None unless two classes occur."""
    value = auc(labels, scores, weights)
    if np.isnan(value):
        return None
    return _interval(value, auc_from_tallies(_Resampled(len(labels), weights, seed, borrowers), labels, scores))


def estimate_auc_gain(
    labels: Integers,
    scores: Floats,
    rival: Floats,
    weights: Floats | None = None,
    seed: int = 0,
    borrowers: Integers | None = None,
) -> Estimate | None:
    """Return one AUC less a rival's on the same rows. Paired draws give a far narrower interval than separate ones."""
    value, draws = (
        auc_from_tallies(tallies, labels, scores) - auc_from_tallies(tallies, labels, rival)
        for tallies in (ExactTallies(weights), _Resampled(len(labels), weights, seed, borrowers))
    )
    return None if np.isnan(value) else _interval(float(value), draws)


def estimate_gains(rows: Predictions, rival: Floats) -> dict[str, Estimate]:
    """Return each metric that needs no cut-off less a rival's on the same rows, from paired draws."""
    (own, own_draws), (other, other_draws) = (
        (
            measure(rows.labels, probabilities, rows.weights),
            from_tallies(_Resampled(len(rows), rows.weights, 0, rows.borrowers), rows.labels, probabilities, None),
        )
        for probabilities in (rows.probabilities, rival)
    )
    names = [name for name in own if name in other and name in CUTOFF_FREE_METRICS and name != "bad_rate"]
    return {name: _interval(own[name] - other[name], own_draws[name] - other_draws[name]) for name in names}


def _interval(value: float, draws: Floats) -> Estimate:
    low, high = np.quantile(draws, TAILS)
    if np.isnan(low):
        return Estimate(value=value)
    return Estimate(value=value, low=min(low, value), high=max(high, value))
