"""Work out, from a book's dates, how long each loan has been on book and in which month it ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from scipy.optimize import isotonic_regression

from tierline.inputs.derived import DAYS_PER_MONTH
from tierline.inputs.readers import EPOCH
from tierline.prediction.hazards import MOST_MONTHS
from tierline.runtime.arrays import Floats, Integers
from tierline.stats.metrics import auc
from tierline.stats.rates import FEWEST_ROWS
from tierline.stats.reporting_lag import lag_support
from tierline.stats.survival import MOST_UNRESOLVED, NEVER, cumulative_rate, last_whole_month, months_of
from tierline_training.datasets.cells import Mask
from tierline_training.datasets.labels import OPEN
from tierline_training.recipes.document import BadRecipe

# The few dates that lie this many months beyond all the others are slips, and do not date the export.
_STRAY_SHARE, _STRAY_MONTHS = 0.005, 3
# So are those of a last month with this share of the usual number.
_DWINDLED = 0.05
_WEEKEND = 3
_CLEARLY_LESS_LIKELY = 8.0
_MOST_NEVER_PAID = 0.2
_FEWEST_MISSING = 20
# The AUC with which the date of booking tells them apart.
_YOUNGER = 0.62
_MOST_LATER = 0.03
_FEWEST_OF_A_TERM = 100


@dataclass(frozen=True)
class LoanAges:
    """Months on book, for each loan."""

    seen: Integers
    """At the last whole month of the export."""
    ended: Integers
    """When it was repaid or recorded bad. It is `NEVER` for an open loan, and `UNDATED` where the book does not say."""
    as_of: date
    lag: int
    purged: Mask | None = None
    """The loans of the early cohorts, if the book has dropped those that ended long ago."""


UNDATED = -1


def open_loans_matter(labels: Integers) -> bool:
    return bool((labels == OPEN).sum() > MOST_UNRESOLVED * ((labels >= 0) | (labels == OPEN)).sum())


def had_their_time(labels: Integers, booked: Floats, terms: Floats | float) -> Mask:
    """Find the closed loans of the cohorts that have run their course. `terms` are in months, or 0 if not known."""
    due = _months(booked) + np.nan_to_num(np.rint(terms), nan=MOST_MONTHS)
    rows = np.flatnonzero(~np.isnan(due) & ((labels >= 0) | (labels == OPEN)))
    kept = np.zeros(len(labels), bool)
    if len(rows):
        cohorts = np.unique(due[rows], return_inverse=True)[1]
        sizes = np.bincount(cohorts)
        # A small cohort that has closed by chance, among later ones that have not, is not mature.
        still_open = isotonic_regression(np.bincount(cohorts, labels[rows] == OPEN) / sizes, weights=sizes).x
        kept[rows] = (still_open <= MOST_UNRESOLVED)[cohorts]
    kept &= labels >= 0
    months = np.broadcast_to(terms, len(labels))
    longer = months > np.sort(months[kept])[-_FEWEST_OF_A_TERM:][:1].sum()
    # A handful of the longest loans would pass for evidence on them. With none, scoring refers such a term.
    return kept & ~longer if longer[rows].sum() > 10 * max((kept & longer).sum(), 1) else kept


def end_dates(labels: Integers, closed: Sequence[Floats]) -> Floats:
    ends = np.full(len(labels), np.nan)
    for label, columns in ((1, closed[::-1]), (0, closed)):
        for cells in columns:
            ends = np.where((labels == label) & ~np.isnan(cells), cells, ends)
    return ends


def are_scheduled(labels: Integers, days: Floats) -> bool:
    """Tell whether these are the dates on which loans were due to end: bad loans then end as late as open ones."""
    still_open = days[labels == OPEN]
    if (~np.isnan(still_open)).sum() <= len(still_open) / 2 or not (labels == 1).any():
        return False
    return bool((days[labels == 1] > np.nanmedian(still_open) + 2 * DAYS_PER_MONTH).mean() > _MOST_LATER)


def age_loans(
    labels: Integers, booked: Floats, ends: Floats, as_of: Floats | float | None, lag: int | None
) -> LoanAges:
    """Age the loans. An export's date or a lag that is not given is worked out from the dates."""
    last = export_date(booked, ends) if as_of is None or np.isnan(as_of).all() else np.nanmax(as_of)
    dated = np.where(np.isnan(as_of), last, as_of) if as_of is not None else last
    starts = _months(booked)
    months = last_whole_month(np.broadcast_to(dated, len(labels)).astype(np.int64))
    seen, spans = np.nan_to_num(months - starts, nan=-1).astype(np.int64), _months(ends) - starts
    ages = np.where(spans >= 0, spans, UNDATED).astype(np.int64)
    bad, loans = labels == 1, (labels >= 0) | (labels == OPEN)
    purged = _purged(np.where(loans, starts, np.nan), seen, [np.where(labels == it, spans, np.nan) for it in (0, 1)])
    counted = loans & ~purged
    support = lag_support(np.where(bad & (ages >= 0), ages, NEVER)[counted], seen[counted])
    if lag is not None and lag > support.argmax() and support.max() - support[lag] > _CLEARLY_LESS_LIKELY:
        raise BadRecipe(
            f"The dates show a lag of about {support.argmax()} months, and one of {lag} would overstate the PDs. "
            "Remove the lag from the recipe, or give the mean delay."
        )
    lag = int(support.argmax()) if lag is None else lag
    if lag and np.isnan(ends[bad]).sum() <= _MOST_NEVER_PAID * bad.sum():
        # With a lag the date is that of the last payment, so a bad loan without one never paid.
        ages = np.where(bad & np.isnan(ends), 0, ages)
    # A default that shows sooner than the mean lag stands for an earlier one that is as much overdue.
    recorded = np.where(ages <= seen, np.minimum(ages + lag, 2 * seen + 1 - ages - lag).clip(0), ages + lag)
    ended = np.where(labels < 0, NEVER, np.where(bad & (ages >= 0), recorded, ages))
    return LoanAges(seen, ended, date.fromordinal(int(last) + EPOCH), lag, purged)


def _purged(starts: Floats, seen: Integers, spans_by_kind: list[Floats]) -> Mask:
    """Find the loans booked before the first repayment or default, if many of them should have ended sooner."""
    purged = np.zeros(len(starts), bool)
    for spans in spans_by_kind:
        if len(ends := (starts + spans)[spans >= 0]) and not np.isnan(ends).all():
            first = np.nanquantile(ends, _STRAY_SHARE, method="lower")
            early, later = starts < first, starts >= first
            months = (first - 1 - starts[early]).astype(np.int64).clip(max=MOST_MONTHS)
            ages = np.where(spans >= 0, spans, NEVER).astype(np.int64)[later]
            expected = np.r_[0, cumulative_rate(ages, seen[later], int(months.max(initial=1)))][months].sum()
            purged |= early & (expected > _FEWEST_MISSING + 5 * (ends < first).sum())
    return purged


def stops_at_closing(labels: Integers, booked: Floats, days: Floats) -> bool:
    """Tell whether closed loans have older dates than the open ones of their cohort, as no date of export has."""
    dated = ~np.isnan(booked + days)
    cohorts = np.unique(_months(booked[dated]), return_inverse=True)[1]
    labels, days, earliest = labels[dated], days[dated], np.full(cohorts.max(initial=0) + 1, np.inf)
    np.minimum.at(earliest, cohorts[labels == OPEN], days[labels == OPEN])
    compared = (labels >= 0) & np.isfinite(earliest[cohorts])
    return bool((days < earliest[cohorts] - 2 * DAYS_PER_MONTH)[compared].sum() > compared.sum() / 4)


def are_younger(rows: Mask, labels: Integers, booked: Floats) -> bool:
    """Tell whether these loans are clearly younger than the closed ones, as open loans are."""
    compared = (rows | (labels >= 0)) & ~np.isnan(booked)
    if rows.sum() < max(FEWEST_ROWS, MOST_UNRESOLVED * compared.sum()):
        return False
    return auc(rows[compared].astype(np.int8), booked[compared]) >= _YOUNGER


def export_date(booked: Floats, ends: Floats) -> float:
    """Return the latest day on which a loan began or ended, or that month's last if it seems to be whole."""
    days = np.r_[booked, ends]
    days = np.sort(days[~np.isnan(days)]).astype(np.int64)
    months = months_of(days)
    tail = int(len(days) * (1 - _STRAY_SHARE))
    if len(gaps := np.flatnonzero(np.diff(months[tail:]) > _STRAY_MONTHS)):
        days, months = days[: tail + gaps[0] + 1], months[: tail + gaps[0] + 1]
    counts = np.bincount(months - months[0])
    while len(counts) > 1 and counts[-1] <= _DWINDLED * np.median(counts[-7:-1]):
        counts = counts[:-1]
    days, months = days[: counts.sum()], months[: counts.sum()]
    dated_ends = ends[~np.isnan(ends)].astype(np.int64)
    shown = dated_ends if len(dated_ends) else days
    month_end = (months[-1] + 1).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64) - 1
    by_month = (months_of(shown - 1) != months_of(shown)).all()
    return float(month_end if by_month or month_end - days[-1] <= _WEEKEND else days[-1])


def _months(days: Floats) -> Floats:
    months, known = np.full(len(days), np.nan), ~np.isnan(days)
    months[known] = months_of(days[known].astype(np.int64))
    return months
