"""Rebuild Lending Club's 2007–2011 loans as an export of an earlier date would have shown them."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

BOOK = "lending_club_2007_2011.csv.gz"
MONTHS_TO_CHARGE_OFF = 5
_OUTSIDE_POLICY = "Does not meet the credit policy. Status:"
# These moved after the export in ways that the book does not record.
_NOT_REBUILT = (
    r"^(last_fico|last_credit_pull|debt_settlement|settlement|hardship|total_rec_late|collection_recovery).*$"
)


def read_loans(data: Path) -> pl.DataFrame:
    loans = pl.read_csv(data / BOOK, infer_schema=False)
    return loans.with_columns(pl.col("loan_status").str.strip_prefix(_OUTSIDE_POLICY)).drop(pl.col(_NOT_REBUILT))


def held_out(loans: pl.DataFrame, seed: int = 0) -> pl.Series:
    """Choose a fifth of the loans, which no export then holds."""
    return pl.Series(np.random.default_rng(seed).random(loans.height) < 0.2)


def month(column: str) -> pl.Expr:
    day = pl.concat_str(pl.lit("01-"), pl.col(column)).str.to_date("%d-%b-%Y")
    return day.dt.year().cast(pl.Int32) * 12 + day.dt.month() - 1


def ended() -> pl.Expr:
    """The month in which a loan was repaid or charged off."""
    is_bad = pl.col("loan_status") == "Charged Off"
    return month("last_pymnt_d").fill_null(month("issue_d")) + MONTHS_TO_CHARGE_OFF * is_bad


def export(loans: pl.DataFrame, as_of: date) -> pl.DataFrame:
    now = as_of.year * 12 + as_of.month - 1
    is_open, last_paid = ended() > now, pl.min_horizontal(month("last_pymnt_d").fill_null(month("issue_d")), now)
    payments, amount = last_paid - month("issue_d"), pl.col("funded_amnt").cast(pl.Float64)
    rate, instalment = pl.col("int_rate").cast(pl.Float64) / 1200, pl.col("installment").cast(pl.Float64)
    owed = (amount * (1 + rate) ** payments - instalment * ((1 + rate) ** payments - 1) / rate).clip(0)
    behind = now - last_paid
    status = pl.when(behind == 0).then(pl.lit("Current")).when(behind == 1).then(pl.lit("Late (16-30 days)"))
    while_open = {
        "loan_status": status.otherwise(pl.lit("Late (31-120 days)")),
        "last_pymnt_d": pl.when(payments > 0).then(_written(last_paid)),
        "next_pymnt_d": _written(pl.lit(now + 1)),
        "last_pymnt_amnt": instalment * (payments > 0),
        "recoveries": pl.lit(0.0),
        "total_rec_prncp": amount - owed,
        "total_rec_int": instalment * payments - amount + owed,
        **dict.fromkeys(("out_prncp", "out_prncp_inv"), owed),
        **dict.fromkeys(("total_pymnt", "total_pymnt_inv"), instalment * payments),
    }
    shown = {name: value if name.endswith(("_d", "status")) else value.round(2) for name, value in while_open.items()}
    return loans.filter(month("issue_d") <= now).with_columns(
        pl.when(is_open).then(value.cast(pl.String)).otherwise(name).alias(name) for name, value in shown.items()
    )


def _written(months: pl.Expr) -> pl.Expr:
    return pl.date(months // 12, months % 12 + 1, 1).dt.strftime("%b-%Y")
