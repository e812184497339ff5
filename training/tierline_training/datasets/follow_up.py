"""Make open loans fit to learn from: the months for which each was watched, and how much it counts.

A learner sees one row for each loan, labelled by whether it has gone bad. One that has not counts by the odds that an
average loan would have, in the time for which it was watched. Young and old loans then give the same odds, so the
learner's log-odds measure risk and not age.
"""

from typing import NamedTuple

import numpy as np

from tierline.prediction.hazards import MOST_LAG, MOST_MONTHS, YEAR
from tierline.runtime.arrays import Floats, Integers
from tierline.stats.survival import MOST_UNRESOLVED, NEVER, cumulative_rate
from tierline_training.datasets.end_dates import UNDATED
from tierline_training.recipes.document import BadRecipe

# A loan that is too young to say anything stays, as its values describe today's applicants.
_LEAST_EXPOSURE = 1e-3
_MOST_GRACE = 12
_MOST_AFTER_TERM = 0.1


class Watched(NamedTuple):
    """Each member is as in `Rows`."""

    labels: Integers
    watched: Integers
    ended: Integers


def with_delay(labels: Integers, ended: Integers, terms: Integers, lag: int) -> int:
    """Lengthen the lag where the dates are of write-offs, which come after many a loan's term.

    No loan is written off sooner than some months after it stops paying, so the earliest show how many.
    """
    dated = (labels == 1) & (ended != UNDATED)
    if not dated.any() or (ended - lag > terms)[dated].mean() <= _MOST_AFTER_TERM:
        return lag
    return int(np.clip(np.quantile(ended[dated], MOST_UNRESOLVED, method="lower") - 1, lag, MOST_LAG))


def watch(labels: Integers, seen: Integers, ended: Integers, terms: Integers, lag: int, horizon: int | None) -> Watched:
    """Turn months on book into the months of each loan's term. A loan that ended after its term ended in its last."""
    bad = labels == 1
    ended = _with_dates(bad, seen, ended, terms + lag) - lag * bad
    # Where defaults come to light after the term, its last month is not known until they have had time to.
    grace = int(np.quantile((ended - terms)[bad], 1 - MOST_UNRESOLVED).clip(0, _MOST_GRACE)) if bad.any() else 0
    watched = np.where(seen - lag >= terms + grace, terms, np.minimum(seen - lag, terms - 1))
    watched = watched.clip(0, max(horizon, YEAR) - lag if horizon else MOST_MONTHS).clip(0)
    months = np.minimum(np.maximum(ended, 1), terms)
    has_ended = (ended < NEVER - lag) & (months <= watched)
    return Watched((bad & has_ended).astype(np.int8), watched, np.where(has_ended, months, NEVER))


def _with_dates(bad: Integers, seen: Integers, ended: Integers, lives: Integers) -> Integers:
    """Give an undated default the month of another, and leave an undated repayment open until its term.

    The second changes no PD, since a repaid loan cannot default either way.
    """
    undated, known = bad & (ended == UNDATED), np.sort(ended[bad & (ended != UNDATED)])
    ended = np.where(ended == UNDATED, NEVER, ended)
    if undated.any():
        if not len(known):
            raise BadRecipe("No bad loan has an end date. Under [timing], name a column that dates them in `closed`.")
        latest = np.minimum(seen, lives)[undated]
        draws = np.random.default_rng(0).random(len(latest)) * np.searchsorted(known, latest, "right")
        ended[undated] = np.minimum(known[draws.astype(np.int64)], latest)
    return ended


def exposures(loans: Watched, fitting: Integers, weights: Floats | None = None) -> Floats:
    """Return how much each loan counts, by what the `fitting` rows show of an average loan."""
    labels, watched, ended = (part[fitting] for part in loans)
    n_months = max(int(loans.watched.max()), 1)
    # A few loans of the oldest cohort must not set the weight of the last months.
    reliable = int(np.clip(np.quantile(watched, 0.99), 1, n_months))
    shares = None if weights is None else weights[fitting]
    rates = cumulative_rate(np.where(labels == 1, ended, NEVER), watched, reliable, shares).clip(max=0.9)
    odds = np.r_[0.0, rates / (1 - rates)][loans.watched.clip(max=reliable)]
    usual = odds[fitting][labels == 0]
    return np.where(loans.labels == 1, 1.0, np.maximum(odds / (usual.mean() if usual.any() else 1.0), _LEAST_EXPOSURE))


def comparable_rows(labels: Integers, exposure: Floats) -> Integers:
    """Draw rows in which the bad loans are of the same ages as the rest, for the checks that take no weights."""
    most = np.quantile(exposure[labels == 0], 0.8) if (labels == 0).any() else 1.0
    return np.flatnonzero((labels == 1) | (np.random.default_rng(0).random(len(labels)) * most < exposure))
