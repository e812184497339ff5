import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tierline
from tests.support.imports import imported, loans, reference_scores, served_pds
from tests.support.loan_books import trained_bundle
from tierline.scoring.model import Model
from tierline_training.exporting.files import export_scorecard


def odd_loans(seed):
    frame = loans(600, seed).assign(debt_ratio=lambda it: it["debt_ratio"] / 3)
    return frame.replace({"housing": {"rent": '=rent, <or> "let"', "own": "other"}})


@pytest.mark.parametrize("name", ["card.csv", pytest.param("card.pmml", marks=pytest.mark.stress)])
def test_an_exported_scorecard_imports_as_the_same_model(tmp_path, name):
    draft, rows = tierline.draft(odd_loans(0), "bad", 1, progress=False), pd.concat([odd_loans(0), odd_loans(1)])
    trained = draft.edit(derived=None).train("scorecard", progress=False)
    rows.iloc[:5, rows.columns.get_loc("housing")] = "boat"

    trained.export(tmp_path / name)

    again = imported(tmp_path / name, odd_loans(0))
    assert_array_equal(again.model.score_frame(rows)["score"], trained.model.score_frame(rows)["score"])
    assert_allclose(served_pds(again, rows), served_pds(trained, rows), atol=1e-6)


@pytest.mark.stress
def test_the_reference_evaluator_gives_the_scorecards_points_and_pds_with_its_derived_features(tmp_path):
    opened = pd.Timestamp("2020-01-01") - pd.to_timedelta(np.where(loans(600)["bad"], 300, 900) + np.arange(600), "D")
    book = loans(600).assign(issued="2020-01-01", first_account_date=opened.strftime("%Y-%m-%d"))
    derived = {
        "load": {"operation": "ratio", "of": ["amount", "income"], "monotone": "increasing"},
        "each": {"operation": "ratio", "of": ["months_employed", "delinquencies"]},
        "worst": {"operation": "max", "of": ["debt_ratio", "delinquencies"]},
        "history": {"operation": "months_between", "of": ["first_account_date", "issued"]},
    }
    dates = {name: {"type": "date", "role": None, "reason": None} for name in ("issued", "first_account_date")}
    draft = tierline.draft(book, "bad", 1, progress=False).edit(derived=None, columns=dates, split={"by": "random"})
    result = draft.edit(derived=derived).train("scorecard", progress=False)
    rows = book.assign(income=book["income"].mask(book.index < 9, 0).mask(book.index > 590))
    rows.loc[20:24, "first_account_date"] = None

    result.export(tmp_path / "card.pmml")

    theirs = reference_scores(tmp_path / "card.pmml", rows)
    assert_array_equal(theirs["score"], result.model.score_frame(rows)["score"])
    assert_allclose(theirs["pd"], served_pds(result, rows), atol=1e-9)


def test_only_a_scorecard_is_exported(tmp_path):
    with pytest.raises(tierline.TierlineError, match="this model is of xgboost"):
        export_scorecard(Model(trained_bundle()), tmp_path / "card.csv")
