"""Loans that have been followed for different lengths of time.

An export has one date, so it is known for every loan, closed or not, how long it could have been watched. A figure at a
horizon is therefore taken from the loans that have had that long, whatever became of them, and needs no weights.
Months on book are whole calendar months after the month of booking.
"""

import numpy as np

from tierline.runtime.arrays import Floats, Integers

NEVER = 10_000
MOST_UNRESOLVED = 0.02
"""The share of a cohort that may be open, with the cohort still counting as closed."""
_HORIZONS = np.array([1, 2, 3, 6, 9, 12, 18, *range(24, 601, 12)])


def months_of(days: Integers) -> Integers:
    """Return each day's month, with both counted from 1970."""
    if not len(days):
        return np.zeros(0, np.int64)
    # Looked up, since NumPy's calendar is slow on many rows.
    first = days.min()
    span = np.arange(first, days.max() + 1).astype("datetime64[D]")
    return span.astype("datetime64[M]").astype(np.int64)[days - first]


def last_whole_month(days: Integers) -> Integers:
    return months_of(days + 1) - 1


def best_horizon(seen: Integers, lag: int, longest: int) -> int:
    """Choose the horizon with the most evidence: the loans that have had so long, times the months that count.

    >>> best_horizon(np.arange(48), lag=0, longest=60)
    24
    """
    horizons = np.unique(np.minimum(_HORIZONS, longest))
    loans = len(seen) - np.searchsorted(np.sort(seen), horizons)
    return int(horizons[np.argmax(loans * (horizons - lag))])


def cumulative_rate(months: Integers, seen: Integers, n_months: int, weights: Floats | None = None) -> Floats:
    """Return the share of loans that have had an event by each month from the first. `months` is when each did.

    Each month's step is taken from the loans that have had that month. For one cohort this is Aalen and Johansen's
    estimate, and for several it needs no date for the event that competes.
    """
    had = np.bincount(seen.clip(0, n_months), weights, n_months + 1)[::-1].cumsum()[::-1]
    months = np.where(months <= seen, months.clip(1, n_months + 1), n_months + 1)
    events = np.bincount(months, weights, n_months + 2)[:-1]
    return np.cumsum(events[1:] / np.maximum(had[1:], 1e-300))
