from datetime import date

import polars as pl
import pytest

from tests.support.open_books import AS_OF, drafted, open_loans
from tierline_training.datasets.loading import load_dataset
from tierline_training.drafting.timing import TimingOptions
from tierline_training.recipes.document import BadRecipe
from tierline_training.train import load_screened_dataset

LOANS = open_loans(2500)
BOOK = LOANS.export()
IS_OPEN = pl.col("status") == "current"
DUE = pl.col("booked_on").dt.offset_by(pl.format("{}mo", "term_months"))
AS_SPELT = {
    "by the month": lambda it: it.with_columns(pl.col(pl.Date).dt.strftime("%b-%Y")),
    "as serial numbers": lambda it: it.with_columns(pl.col(pl.Date).cast(pl.Int32) + 25569),
    "with a placeholder": lambda it: it.with_columns(pl.col("closed_on").fill_null(date(9999, 12, 31))),
    "due if open": lambda it: it.with_columns(pl.col("closed_on").fill_null(DUE)).rename({"closed_on": "EndDate"}),
    "last paid": lambda it: it.with_columns(pl.col("closed_on").fill_null(AS_OF)).rename({"closed_on": "LAST_PAY_DT"}),
    "under another name": lambda it: it.rename({"closed_on": "d2"}).with_columns(maturity_date=DUE),
    "in two columns": lambda it: it.with_columns(
        default_date=pl.when(status="default").then("closed_on"), payoff_date=pl.when(status="repaid").then("closed_on")
    ).drop("closed_on"),
    "with a slip of the pen": lambda it: it.with_columns(
        pl.when(IS_OPEN, pl.int_range(pl.len()) < 9).then(date(2052, 1, 4)).otherwise("closed_on").alias("closed_on")
    ),
    "with the export's date": lambda it: it.with_columns(snapshot_date=AS_OF),
    "with a date that stops at closing": lambda it: it.with_columns(report_date=pl.col("closed_on").fill_null(AS_OF)),
    "with a word of its own for open": lambda it: it.with_columns(pl.col("status").replace("current", "XQ")),
    "with no status if open": lambda it: it.with_columns(pl.col("status").replace("current", None)),
    "with the term in weeks": lambda it: it.with_columns(term=pl.col("term_months") * 52 // 12).drop("term_months"),
    "with the term in years": lambda it: it.with_columns(term=pl.col("term_months") // 12).drop("term_months"),
    "with the term in days": lambda it: it.with_columns(term_days=pl.col("term_months") * 365 // 12).drop(
        "term_months"
    ),
}


def followed(book, folder, **options):
    dataset = load_dataset(drafted(book, folder, **options).recipe_file)
    rows = dataset.training
    return dataset.follow_up.as_of, *(it.tolist() for it in (rows.labels, rows.terms, rows.watched, rows.ended))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return followed(BOOK, tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def with_maturity(tmp_path_factory):
    return drafted(
        BOOK.with_columns(maturity_date=DUE, report_date=pl.col("closed_on").fill_null(AS_OF)),
        tmp_path_factory.mktemp("maturity"),
    ).recipe_file


@pytest.mark.parametrize("spelling", AS_SPELT)
def test_the_dates_are_found_however_the_book_has_them(tmp_path, spelling, plain):
    assert followed(AS_SPELT[spelling](BOOK), tmp_path) == plain


def test_the_end_dates_are_never_features_and_the_term_is_one(tmp_path):
    recipe_file = drafted(BOOK.with_columns(snapshot_date=AS_OF), tmp_path).recipe_file
    let_in = recipe_file.edited({"columns": {"closed_on": {"role": None, "reason": None}}})

    assert recipe_file.recipe.timing.as_of == "snapshot_date"
    assert {"closed_on", "snapshot_date", "term_months"} & set(load_dataset(let_in).schema.columns) == {"term_months"}
    assert "term_months" in load_dataset(recipe_file).keeping(["income"]).schema.columns


def test_an_earlier_date_shows_the_book_as_it_was_then(tmp_path):
    then = date(2025, 6, 30)
    book = BOOK.filter(pl.col("booked_on") <= then)
    dataset = load_dataset(drafted(book, tmp_path, timing=TimingOptions(as_of=then)).recipe_file)

    assert (
        dataset.training.labels.sum() + dataset.test.labels.sum() == (LOANS.export(then)["status"] == "default").sum()
    )


def test_a_few_bookings_dated_ahead_move_neither_the_export_nor_the_lag(tmp_path):
    ahead = pl.when(IS_OPEN, pl.int_range(pl.len()) < 8).then(date(2026, 3, 9)).otherwise("booked_on")

    found = load_dataset(drafted(BOOK.with_columns(booked_on=ahead), tmp_path).recipe_file).follow_up

    assert (found.as_of, found.lag) == (AS_OF, 0)


def test_loans_that_are_only_good_so_far_are_known_by_their_age(tmp_path):
    flagged = BOOK.with_columns(
        pl.when(status="default").then("closed_on"), pl.col("status").replace("current", "repaid")
    )

    assert drafted(flagged, tmp_path).recipe_file.recipe.has_hazards


@pytest.mark.parametrize("dropped", [["repaid"], ["repaid", "default"]])
def test_cohorts_that_have_lost_their_old_closed_loans_are_set_aside(tmp_path, dropped):
    kept = BOOK.filter(~pl.col("status").is_in(dropped) | (pl.col("closed_on") >= date(2024, 1, 1)))

    dataset = load_dataset(drafted(kept, tmp_path).recipe_file)

    assert sum(dataset.provenance.set_aside.values()) == (kept["booked_on"] < date(2024, 1, 1)).sum()


def test_a_matured_book_has_no_timing_unless_it_is_asked_for(tmp_path):
    book = LOANS.export(date(2031, 1, 1))

    assert "[timing]" not in drafted(book, tmp_path).recipe_file.text
    assert drafted(book, tmp_path, timing=TimingOptions(closed=("CLOSED ON",))).recipe_file.recipe.has_hazards


@pytest.mark.parametrize("ends", [{}, {"end_date": DUE}])
def test_without_end_dates_only_closed_cohorts_count(tmp_path, ends):
    draft = drafted(BOOK.drop("closed_on").with_columns(**ends), tmp_path)
    dataset = load_dataset(draft.recipe_file)

    assert "cohorts that have closed" in draft.warnings[0]
    assert dataset.follow_up is None and dataset.provenance.set_aside["their cohort still has open loans"] > 1500
    assert dataset.training.dates.max() < (date(2024, 2, 1) - date(1970, 1, 1)).days
    assert dataset.schema.scored[dataset.schema.columns["term_months"]].seen.high == 24


@pytest.mark.parametrize(
    ("book", "timing", "message"),
    [
        (BOOK.drop("closed_on", "booked_on"), {}, "nothing says when each loan began.*--closed"),
        (open_loans(1500, months=15).export().drop("closed_on"), {}, "too few loans are in cohorts that have closed"),
        (BOOK, {"closed": ("income",)}, "income cannot be the date on which loans ended"),
        (BOOK, {"term": "housing"}, "housing cannot be the term"),
        (BOOK.drop("closed_on"), {"horizon": 12}, "A horizon needs the date"),
    ],
)
def test_init_refuses_with_the_remedy(tmp_path, book, timing, message):
    with pytest.raises(BadRecipe, match=message):
        drafted(book, tmp_path, timing=TimingOptions(**timing))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"timing": {"closed": "maturity_date"}}, "due to end"),
        ({"timing": {"term_unit": "weeks"}}, "past their term"),
        ({"timing": {"term": None}}, "give a horizon"),
        ({"timing": {"lag": 6}}, "a lag of about 0 months"),
        ({"timing": {"as_of": "report_date"}}, "stops when a loan closes"),
        ({"timing": {"as_of": date(2020, 1, 1)}}, "check as_of"),
        ({"timing": None, "columns": {"booked_on": None}, "split": None}, "still open"),
        ({"columns": {"term_months": {"monotone": "decreasing"}}}, "cannot be decreasing"),
        ({"learner": {"calibrate": False}}, "always calibrated"),
    ],
)
def test_a_recipe_that_would_give_wrong_pds_is_refused(with_maturity, changes, message):
    with pytest.raises(BadRecipe, match=message):
        load_dataset(with_maturity.edited(changes))


def test_columns_that_show_a_loan_to_be_open_are_leaks_under_any_name(tmp_path):
    leaks = {
        "x1": (pl.lit(AS_OF) - pl.col("booked_on")).dt.total_days() // 30,
        "x2": pl.when(IS_OPEN).then(pl.col("amount") * 0.37).otherwise(0),
        "x3": pl.when(IS_OPEN, pl.col("income") % 700 == 0).then(30).otherwise(0),
    }
    recipe_file = drafted(BOOK.with_columns(**leaks), tmp_path).recipe_file
    let_in = recipe_file.edited({"columns": {name: {"role": None, "reason": None} for name in leaks}})

    assert set(recipe_file.recipe.scored) == {
        "income",
        "debt_ratio",
        "delinquencies",
        "housing",
        "amount",
        "term_months",
    }
    assert {leak.column for leak in load_screened_dataset(let_in)[1]} == set(leaks)
