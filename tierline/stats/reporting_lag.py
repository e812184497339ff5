"""Estimate how long after its date a default shows in a book, from the defaults that its last months lack.

The defaults of each age and each month before the export are Poisson counts: the loans at hand, times a rate for the
age, times the share reported by then. The delay is a fixed wait and then a spread. What matters is its mean: leaving
out that many months of every loan makes up for the defaults that are not yet shown.
"""

from functools import cache

import numpy as np
from scipy import special

from tierline.runtime.arrays import Floats, Integers

LONGEST_LAG = 24
_SPAN, _OLDEST = 42, 600
_SPREADS = [(mean, shape) for mean in (1, 2, 3, 4, 5, 6, 8, 10) for shape in (1, 4)]
# The gains in log-likelihood that any lag needs, and that a spread needs over a fixed wait.
_FOR_A_LAG, _FOR_A_SPREAD = 4.0, 4.0
_SHOWN_TOO_SOON = 0.005


def reporting_lag(ages: Integers, seen: Integers) -> int:
    """`ages` are the months on book at each default's date, and beyond `seen` for the other loans."""
    return int(lag_support(ages, seen).argmax())


def lag_support(ages: Integers, seen: Integers) -> Floats:
    """Return the log-likelihood of each mean lag from 0, less what its added freedom must earn."""
    oldest = int(seen.max(initial=0).clip(1, _OLDEST))
    shown = (ages <= seen) & (seen >= 0) & (seen <= oldest) & (seen - ages < _SPAN)
    by_age, by_wait = np.bincount(ages[shown], minlength=oldest + 1), np.bincount((seen - ages)[shown], minlength=_SPAN)
    cohorts = np.bincount(seen[(seen >= 0) & (seen <= oldest)], minlength=oldest + _SPAN)
    at_hand = np.lib.stride_tricks.sliding_window_view(cohorts, _SPAN)[: oldest + 1]
    lags, costs, reported = _delays()
    # Each age's rate has a closed form, given the shares reported.
    fits = np.log(reported) @ by_wait - by_age @ np.log((at_hand @ reported.T).clip(1e-300)) - costs
    support = np.full(LONGEST_LAG + 1, -np.inf)
    np.maximum.at(support, lags, fits)
    return support


@cache
def _delays() -> tuple[Integers, Floats, Floats]:
    """Return each delay that is tried: its mean, its cost, and the share reported after each month."""
    found = []
    for wait in range(LONGEST_LAG + 1):
        months = np.arange(_SPAN) - wait
        found.append((wait, _FOR_A_LAG * bool(wait), (months >= 0) * 1.0))
        for mean, shape in _SPREADS:
            if wait + mean <= LONGEST_LAG:
                reported = special.nbdtr(months.clip(0), shape, shape / (shape + mean)) * (months >= 0)
                found.append((wait + mean, _FOR_A_LAG + _FOR_A_SPREAD, reported))
    lags, costs, reported = map(np.array, zip(*found, strict=True))
    return lags, costs, reported.clip(_SHOWN_TOO_SOON)
