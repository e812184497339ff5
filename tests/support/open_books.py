"""Made-up books of loans that end by known monthly hazards, as an export of any day would show them."""

from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.special import expit

from tierline.decision import TIERS
from tierline_app.monitoring.early_warning import early_warning
from tierline_app.outcomes.maturity import age_loans
from tierline_app.outcomes.stored import BAD, GOOD, OPEN, StoredOutcome, as_loans
from tierline_training.drafting.draft import InitOptions, draft_recipe
from tierline_training.drafting.target import TargetValues
from tierline_training.train import train

AS_OF = date(2025, 12, 31)
FIELDS = ["income", "debt_ratio", "delinquencies", "housing", "amount", "term_months", "sex"]
_FOREVER = 240


@dataclass(frozen=True)
class Loans:
    """`defaults` has each loan's true chance of having stopped paying, by each month from the first."""

    applications: pl.DataFrame
    defaults: np.ndarray
    booked: np.ndarray
    ended: np.ndarray
    bad: np.ndarray

    def pds(self, months=None):
        return self.defaults[:, -1 if months is None else min(months, self.defaults.shape[1]) - 1]

    def export(self, as_of=AS_OF, lag=0):
        """With a lag, a bad loan is dated by its last payment, and shows as bad so many months later."""
        months, in_month = self.booked.astype("datetime64[M]") + self.ended, np.arange(len(self.bad)) % 28
        days, shown = (it.astype("datetime64[D]") + in_month for it in (months, months + lag * self.bad))
        closed = shown <= np.datetime64(as_of)
        return self.applications.with_columns(
            booked_on=self.booked,
            closed_on=pl.Series(days).set(pl.Series(~closed), None),
            status=np.where(closed, np.where(self.bad, "default", "repaid"), "current"),
        ).filter(pl.col("booked_on") <= as_of)


def open_loans(rows=6000, seed=0, terms=(24, 48), months=48, until=AS_OF, odds=1.0, base=-4.9):
    """Book loans evenly over the months before `until`. With no terms they are revolving. `odds` scales the hazard."""
    random = np.random.default_rng(seed)
    income, debt = random.lognormal(10.7, 0.45, rows).round(-2), random.beta(2.5, 5, rows).round(3)
    late, housing = random.poisson(0.35, rows), random.choice(["own", "mortgage", "rent"], rows, p=[0.2, 0.4, 0.4])
    amount, term = random.integers(20, 300, rows) * 100, random.choice(terms or [_FOREVER], rows)
    risk = -0.9 * (np.log(income) - 10.7) + 3 * (debt - 0.33) + 0.45 * late + 0.3 * (housing == "rent") - 0.25
    ages = np.arange(1, term.max() + 1)
    default = expit(base + np.log(odds) + risk[:, None] + np.log(0.4 + ages / 8 * np.exp(1 - ages / 8)))
    repayment = expit(-4.3 + 1.2 * ages / term[:, None] + (0.4 * (np.log(income) - 10.7) - amount / 1e5)[:, None])
    repayment[ages >= term[:, None]] = 1
    still_open = np.cumprod(np.c_[np.ones(rows), (1 - default) * (1 - repayment)], axis=1)[:, :-1]
    defaults, draws = np.cumsum(still_open * default, axis=1), random.random(default.shape)
    ended = np.argmax(draws < default + (1 - default) * repayment, axis=1)
    last = np.datetime64(until, "D")
    first = (np.datetime64(until, "M") - months + 1).astype("datetime64[D]")
    values = income, debt, late, housing, amount, term, random.choice(["female", "male"], rows)
    columns = {"loan_id": [f"L{seed}-{row}" for row in range(rows)], **dict(zip(FIELDS, values, strict=True))}
    return Loans(
        pl.DataFrame(columns).drop([] if terms else ["term_months"]),
        defaults,
        first + random.integers(0, (last - first).astype(int) + 1, rows),
        ended + 1,
        (draws < default)[np.arange(rows), ended],
    )


def drafted(book, folder, name="loans", **options):
    book.write_csv(path := folder / f"{name}.csv")
    return draft_recipe(InitOptions(path, "status", TargetValues(bad=("default",)), **options), folder)


def trained(book, folder, learner="logistic", **options):
    return train(drafted(book, folder, **options).recipe_file.with_learner(learner), threads=1)


@cache
def hazard_training(lag=0):
    with TemporaryDirectory() as folder:
        return trained(open_loans(12_000).export(lag=lag), Path(folder))


def first_warning(model, monthly, seed, true_months, doubled_months):
    """Book loans at their true risk and then at twice the odds, and look at each month's end.

    Return the month of the first alert, counting from the start of any doubling, or None.
    """
    last = np.datetime64(AS_OF, "M")
    month_ends = (last - np.arange(true_months + doubled_months)[::-1] + 1).astype("datetime64[D]") - 1
    spells = [(true_months, month_ends[true_months - 1], 1), (doubled_months, month_ends[-1], 2)]
    parts = [
        open_loans(monthly * months, seed + 10**6 * odds, months=months, until=until.item(), odds=odds)
        for months, until, odds in spells
        if months
    ]
    applications = pl.concat(it.applications for it in parts)
    scored = model.score_frame(applications)
    booked, ages, bad = (np.concatenate([getattr(it, name) for it in parts]) for name in ("booked", "ended", "bad"))
    ended = (booked.astype("datetime64[M]") + ages).astype("datetime64[D]")
    loans = np.zeros(len(booked), as_loans(StoredOutcome(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, (0,)).pack(), 1).dtype)
    loans["risk"], loans["tier"] = scored["p_bad"], scored["tier"].replace_strict(TIERS, [0, 1, 2])
    loans["booked"], loans["groups"][:, 0] = booked.astype(int), applications["term_months"]
    for month, day in enumerate(month_ends, 1 - true_months * bool(doubled_months)):
        loans["as_of"], loans["ended"] = day.astype(int), np.minimum(ended, day).astype(int)
        loans["status"] = np.where(ended <= day, np.where(bad, BAD, GOOD), OPEN)
        if month > 0 and early_warning(model, age_loans(loans[booked <= day], None))[1]:
            return month
    return None
