"""Decide which loans can be judged yet.

Defaults come to light early and repayments late, so judging each loan as it closes would overstate risk, and taking
open loans for good ones would understate it. A month's bookings therefore count together, or not at all.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from tierline.prediction.hazards import YEAR, HazardModel
from tierline.runtime.arrays import Floats, Integers
from tierline.scoring.model import Model
from tierline.stats.reporting_lag import reporting_lag
from tierline.stats.survival import MOST_UNRESOLVED, NEVER, best_horizon, last_whole_month, months_of
from tierline_app.database.connection import Database
from tierline_app.database.tables import outcomes
from tierline_app.errors import Invalid
from tierline_app.ledger.entries import ERASURE
from tierline_app.ledger.search import Search, find_ids
from tierline_app.outcomes.stored import BAD, DATED, NOT_BOOKED, OPEN, UNDATED, Loans, last_load, read_loans

YOUNGEST_MONTHS = 12
"""Without a window. A younger cohort with no open loan is more likely a file that left them out."""
_MOST_UNCLEAR = 0.1
_VERSIONS_KEPT = 4

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class AgedLoans:
    """Each array has an entry per loan. Months on book are whole calendar months after the month of booking."""

    loans: Loans
    cohort: Integers
    """The month of booking, counted from 1970."""
    known_for: Integers
    """The months on book up to which its status is known."""
    bad_after: Integers
    """The months on book at its default, or `NEVER`."""
    age: Integers
    """Its months on book at the latest date of any outcome."""
    mature: Mask
    bad: Mask
    risks: Floats
    """What its outcome is compared with: a hazard model's PD within the window, or else the risk as answered."""

    def where(self, chosen: Mask) -> Self:
        return self if chosen.all() else type(self)(*(member.compress(chosen) for member in vars(self).values()))


def age_loans(loans: Loans, window: int | None, hazards: HazardModel | None = None) -> AgedLoans:
    """Work out which loans are mature and which bad. With a `window`, only a default within it is bad."""
    status, cohort = loans["status"], months_of(loans["booked"])
    reported_for = last_whole_month(loans["as_of"]) - cohort
    age = (reported_for + cohort).max(initial=-NEVER) - cohort
    known_for = np.where(status == OPEN, reported_for, NEVER)
    bad_after = np.where(status == BAD, months_of(loans["ended"]) - cohort, NEVER)
    booked, risks = status != NOT_BOOKED, loans["risk"].astype(np.float64)
    if hazards and window and len(loans):
        terms = terms_of(loans)
        risks = hazards.pds(hazards.scores_for(risks, terms), terms, window)
        # Its PDs are of being recorded bad, which is later than a default that is dated by the last payment.
        dated = (status == BAD) & (loans["dating"] == DATED)
        if hazards.lag and reporting_lag(np.where(dated, bad_after, NEVER)[booked], age[booked]) > hazards.lag / 2:
            bad_after = np.where(dated, bad_after + hazards.lag, bad_after)
    resolved = known_for >= (window or NEVER)
    places = cohort - cohort.min(initial=NEVER)
    # A few stragglers must not hold a cohort back for ever. They are left out themselves.
    settled = np.bincount(places, booked & ~resolved) <= MOST_UNRESOLVED * np.bincount(places, booked)
    old_enough = (age >= (window or YOUNGEST_MONTHS)) | loans["matured"]
    # A default with no date may have come within the window, so it is never taken for a good loan.
    bad = (status == BAD) & ((bad_after <= (window or NEVER)) | (loans["dating"] == UNDATED))
    mature = booked & resolved & settled[places] & old_enough
    if hazards and window:
        mature &= is_clear_at(window, loans, cohort, bad_after)
    return AgedLoans(loans, cohort, known_for, bad_after, age, mature, bad, risks)


def is_clear_at(month: int, loans: Loans, cohort: Integers, bad_after: Integers) -> Mask:
    """Find the loans of the cohorts in which few defaults could lie on either side of a month on book."""
    places, bad = cohort - cohort.min(initial=NEVER), loans["status"] == BAD
    unclear = bad & (loans["dating"] == UNDATED) & (bad_after > month)
    return (np.bincount(places, unclear) <= _MOST_UNCLEAR * np.bincount(places, bad))[places]


def terms_of(loans: Loans) -> Integers:
    """Return the terms of a hazard model's loans, in months."""
    return loans["groups"][:, -1].astype(np.int64)


def usual_window(model: Model, setting: int | None) -> int | None:
    """A hazard model's horizon is its own, whatever the setting."""
    return hazards.hazards.horizon if (hazards := model.predictor.hazard_model) else setting


def judge_loans(
    database: Database, model: Model, name: str, number: int, asked: int | None, setting: int | None
) -> tuple[AgedLoans, int | None]:
    """Return a version's loans and the window that they are judged on.

    Until half of a hazard model's loans have had its horizon, they are judged at the month with the most evidence.
    """
    with database.read() as connection:
        loans = read_loans(connection, name, number)
    hazards, window = model.predictor.hazard_model, asked or usual_window(model, setting)
    if hazards and asked and asked > hazards.last_known_month:
        raise Invalid(f"This version's PD covers {hazards.last_month} months. Choose a window that is no longer.")
    aged = age_loans(loans, window, hazards)
    booked = loans["status"] != NOT_BOOKED
    if hazards and not asked and 2 * aged.mature.sum() < booked.sum():
        seen = np.minimum(aged.known_for, aged.age)[booked]
        window = max(best_horizon(seen, hazards.lag, hazards.last_month), min(YEAR, hazards.last_month))
        aged = age_loans(loans, window, hazards)
    return aged, window


def followed_until(aged: AgedLoans, finished: Mask) -> Integers:
    """Return the day up to which each loan's cohort is known, or -1 where a cohort cannot be followed.

    That is one with no open loan, and none old enough to be `finished`: its file has more likely left them out.
    """
    loans, days = aged.loans, np.full(len(aged.loans), -1)
    booked = np.flatnonzero(loans["status"] != NOT_BOOKED)
    is_open, latest = loans["status"] == OPEN, loans["as_of"].max(initial=0)
    reported, matured = np.where(is_open, loans["as_of"], latest), finished | loans["matured"]
    booked = booked[np.argsort(aged.cohort[booked], kind="stable")]
    for rows in np.split(booked, np.flatnonzero(np.diff(aged.cohort[booked])) + 1):
        if is_open[rows].any() or (matured[rows].any() and (loans["status"][rows] != BAD).any()):
            days[rows] = np.minimum(np.quantile(reported[rows], MOST_UNRESOLVED, method="higher"), reported[rows])
    return days


def read_aged_loans(database: Database, name: str, number: int, window: int | None) -> AgedLoans:
    with database.read() as connection:
        loans = read_loans(connection, name, number)
    return age_loans(loans, window)


def outcomes_revision(connection: Connection) -> Hashable:
    """Return a value that changes whenever an outcome may have: with a load, or with an erasure."""
    return last_load(connection), *find_ids(connection, Search([ERASURE]), 1)


def settled_outcomes(
    database: Database, name: str, window: int | None = None, after: int = 0
) -> dict[int, Literal["good", "bad"]]:
    """Return a model's mature loans, by their decision's sequence number, from those above `after`."""
    # Joined to nothing, or SQLite would walk the model's whole index and not just the rows above `after`.
    concerned = select(outcomes.c.version).where(outcomes.c.model.concat("") == name, outcomes.c.decision_seq > after)
    with database.read() as connection:
        numbers, revision = connection.scalars(concerned.distinct()).all(), outcomes_revision(connection)
    found: dict[int, Literal["good", "bad"]] = {}
    for number in numbers:
        good, bad = _settled(database, name, number, window, revision)
        found |= dict.fromkeys(good[good > after].tolist(), "good")
        found |= dict.fromkeys(bad[bad > after].tolist(), "bad")
    return found


# Even a few loans can only be judged with their whole cohorts, which means reading all of the version's.
@lru_cache(_VERSIONS_KEPT)
def _settled(
    database: Database, name: str, number: int, window: int | None, revision: Hashable
) -> tuple[Integers, Integers]:
    aged = read_aged_loans(database, name, number, window)
    seqs = aged.loans["seq"]
    return seqs[aged.mature & ~aged.bad], seqs[aged.mature & aged.bad]
