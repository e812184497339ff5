import polars as pl
import pytest

from tests.support.training import BOOK, with_statuses
from tierline_training.datasets.loading import load_dataset
from tierline_training.drafting.target import TargetValues
from tierline_training.recipes.document import BadRecipe


def test_only_loans_that_read_as_good_are_good(draft):
    outside = "Does not meet the credit policy. Status:"
    statuses = ["Fully Paid", "Charged Off", f"{outside}Charged Off", f"{outside}Fully Paid", "Current"]
    statuses += ["Late (31-120 days)", "Default", "Not fully paid", "Q7"]
    drafted = draft(with_statuses(*statuses), TargetValues(bad=("charged off",), unknown=tuple(statuses[4:6])))
    target = drafted.recipe_file.recipe.target
    assert set(target.bad) == {"Charged Off", f"{outside}Charged Off"}
    assert set(target.good) == {"Fully Paid", f"{outside}Fully Paid"}
    assert all(any(repr(it) in warning for warning in drafted.warnings) for it in ("Default", "Q7", statuses[2]))


@pytest.mark.parametrize(("bad", "good"), [("2", "1"), ("0", "1"), ("Default", "No default"), ("schlecht", "gut")])
def test_of_two_values_the_other_is_good(draft, bad, good):
    assert draft(with_statuses(bad, good), TargetValues(bad=(bad,))).recipe_file.recipe.target.good == (good,)


@pytest.mark.parametrize("others", [["Current"], ["A", "B"]])
def test_no_value_becomes_good_by_being_left_over(draft, others):
    with pytest.raises(BadRecipe, match="--good"):
        draft(with_statuses("default", *others))


def test_empty_cells_are_good_only_when_the_modeller_says_so(draft):
    flagged = BOOK.drop("borrower").with_columns(status=pl.when(pl.col("status") == "default").then(pl.lit("Y")))
    with pytest.raises(BadRecipe, match='--good ""'):
        draft(flagged, TargetValues(bad=("Y",)))
    dataset = load_dataset(draft(flagged, TargetValues(bad=("Y",), good=("",))).recipe_file)
    assert dataset.training.labels.sum() + dataset.test.labels.sum() == flagged["status"].count()
    assert "their outcome is not known" not in dataset.provenance.set_aside


def test_tiers_may_each_take_several_values(draft):
    target = draft(with_statuses(*"ABCDE"), TargetValues(tiers=(("a", "b"), ("C",), ("D",)))).recipe_file.recipe.target
    assert (set(target.low), target.medium, target.high, target.unknown) == ({"A", "B"}, ("C",), ("D",), ("E",))


def test_a_target_value_spelt_na_is_not_taken_for_the_empty_cells(draft):
    book = BOOK.with_columns(status=pl.Series(["default", "NA", "NA", None] * (BOOK.height // 4)))

    source = load_dataset(draft(book, TargetValues(bad=("default",), good=("NA",))).recipe_file).provenance

    assert source.set_aside["their outcome is not known"] == BOOK.height // 4
