"""Made-up books of loans that end by known monthly hazards, as an export of any day would show them."""

from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.special import expit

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
        now = np.datetime64(as_of, "M")
        start = self.booked.astype("datetime64[M]")
        closed = start + self.ended + lag * self.bad <= now
        days = np.maximum((start + self.ended).astype("datetime64[D]") + np.arange(len(start)) % 28, self.booked)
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
