"""Pooling several books."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from tests.support.open_books import drafted, open_loans
from tierline.errors import BadTable
from tierline_training.datasets.loading import load_dataset
from tierline_training.recipes.document import BadRecipe

LOANS = open_loans(2000)
BOOK = LOANS.export()


@pytest.fixture
def pooled(tmp_path):
    def load(first, second, write={}, **settings):  # noqa: B006
        second.write_csv(tmp_path / "second.csv", **write)
        return load_dataset(drafted(first, tmp_path).recipe_file.edited({"pool": [{"path": "second.csv", **settings}]}))

    return load


def in_order(dataset, part):
    sides = dataset.training, dataset.test
    return np.concatenate([getattr(it, part) for it in sides])[
        np.argsort(np.concatenate([it.positions for it in sides]))
    ]


def test_a_book_in_two_parts_and_notations_is_the_same_book(pooled, tmp_path):
    whole = load_dataset(drafted(BOOK, tmp_path).recipe_file)
    second = BOOK[1200:].rename({"income": "Einkommen", "closed_on": "Ende"}).drop("sex")
    second = second.with_columns(pl.col("status").replace("default", "Ausfall"), pl.col("housing").str.to_uppercase())
    target = {"column": "status", "bad": ["Ausfall"], "good": ["repaid"], "open": ["current"]}
    german = {"separator": ";", "decimal_comma": True, "date_format": "%d.%m.%Y"}

    parts = pooled(
        BOOK[:1200],
        second,
        german,
        names={"income": "Einkommen"},
        closed="Ende",
        target=target,
        as_of=date(2025, 12, 31),
    )

    for part in ("labels", "terms", "dates"):
        assert_array_equal(in_order(parts, part)[1200:], in_order(whole, part)[1200:])
    assert_array_equal(in_order(parts, "values")[:, :6], in_order(whole, "values")[:, :6])
    assert [(it.file, it.rows) for it in parts.provenance.pooled] == [("loans.csv", 1200), ("second.csv", 800)]


def test_each_book_has_its_own_date_and_a_later_one_replaces_the_same_loan(pooled):
    earlier = LOANS.export(date(2024, 12, 31))

    dataset = pooled(earlier, BOOK[:500])

    assert dataset.provenance.set_aside == {"a later book has the same loan": len(earlier.join(BOOK[:500], "loan_id"))}
    watched = in_order(dataset, "watched")
    assert watched[:-500].max() == 35 and watched[-500:].max() > 40


@pytest.mark.parametrize(
    ("second", "error", "message"),
    [
        (BOOK[1000:].drop("income"), BadRecipe, "second.csv lacks income.*`names`"),
        (BOOK[:1000], BadRecipe, "in the recipe twice"),
        (BOOK[1000:].with_columns(status=pl.lit("odd")), BadRecipe, "In .*second.csv: status has values"),
        (BOOK[1000:].with_columns(income=pl.lit("lots")), BadTable, "In line 2 of .*second.csv, income"),
    ],
)
def test_a_fault_names_its_book(pooled, second, error, message):
    with pytest.raises(error, match=message):
        pooled(BOOK[:1000], second)
