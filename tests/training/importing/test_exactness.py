"""What an import keeps of the original, and what it tells the approver."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from optbinning import BinningProcess, Scorecard
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import tierline
from tests.support.imports import CATEGORIES, NUMBERS, imported, loans, served_pds
from tierline_training.importing.parity import Mismatch
from tierline_training.importing.translation.signals import BadModel, Signal, above

SMALL = {"n_estimators": 10, "min_child_samples": 5, "min_data_per_group": 5, "n_jobs": 1, "verbose": -1}
AMOUNTS = st.floats(-1e6, 1e6).filter(lambda it: abs(it) > 1e-6)


@given(AMOUNTS, AMOUNTS, AMOUNTS)
def test_a_threshold_is_carried_back_to_the_very_float_at_which_the_scaled_value_crosses_it(mean, scale, threshold):
    def is_above(x):
        return float(np.float32((x - mean) / scale)) > threshold

    ranks = Signal("x").then("add", -mean).then("divide", scale).then("float32").ranks([threshold])

    (edge,) = ranks.edges
    assert (is_above(edge), is_above(above(edge))) == ranks.cells[:2]


def test_values_that_float32_cannot_tell_apart_get_their_own_pds():
    book = loans().assign(amount=2.0**25 + loans()["bad"])
    model = lightgbm.LGBMClassifier(**SMALL).fit(book[["amount"]], book["bad"])

    pds = served_pds(imported(model, book), book)

    assert np.ptp(pds) > 0.4
    assert_allclose(pds, model.predict_proba(book[["amount"]])[:, 1], atol=1e-6)


def test_categories_keep_their_letter_case():
    book = loans().assign(housing=loans()["housing"].mask((loans()["income"] < 30_000), "RENT"))
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()).fit(
        book[["housing"]], book["bad"]
    )
    result, rows = imported(model, book), pd.DataFrame({"housing": ["rent", "RENT", "Rent"]})

    decisions = [result.model.score(row) for row in rows.to_dict("records")]

    assert_allclose([it.probabilities["bad"] for it in decisions], model.predict_proba(rows)[:, 1], atol=1e-6)
    assert_allclose(served_pds(result, rows), model.predict_proba(rows)[:, 1], atol=1e-6)
    assert [[flag.code for flag in it.flags] for it in decisions] == [[], [], ["unseen_category"]]


def test_a_blank_category_is_what_null_means():
    book = loans().assign(housing=loans()["housing"].fillna("own").replace({"rent": " "}))
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(book[["housing"]], book["bad"])

    assert_allclose(served_pds(imported(model, book), book), model.predict_proba(book[["housing"]])[:, 1], atol=1e-6)


def test_contributions_are_the_librarys_own_shapley_values_also_for_sets_of_categories():
    book = loans().assign(purpose=(loans()["amount"] // 3000).astype(str) + loans()["housing"])
    rows = book[NUMBERS + CATEGORIES].astype(dict.fromkeys(CATEGORIES, "category"))
    model = lightgbm.LGBMClassifier(**SMALL, cat_smooth=1).fit(rows, book["bad"])
    ours, theirs = imported(model, book).model, model.predict(rows, pred_contrib=True)[:, :-1]

    found = pd.DataFrame(map(ours.contributions, book.head(40).to_dict("records")))

    assert_allclose(found[list(rows)], (theirs - theirs.mean(axis=0))[:40], atol=1e-5)


def test_an_optbinning_scorecard_keeps_its_pds_and_its_scale():
    rows, scale = loans().drop(columns="bad"), {"pdo": 30, "odds": 10, "scorecard_points": 500}
    process = BinningProcess(list(rows), categorical_variables=CATEGORIES, special_codes=[-9], max_n_prebins=5)
    card = Scorecard(process, LogisticRegression(), "pdo_odds", scale).fit(
        rows, loans()["bad"], None, "empirical", "empirical"
    )
    result, others = imported(card), loans(200, 1)

    assert_allclose(served_pds(result, others), card.predict_proba(others)[:, 1], atol=1e-6)
    assert_allclose(result.model.score_frame(others)["score"].astype(float), card.score(others), atol=0.5001)


def test_what_training_would_have_prevented_is_reported_and_left_in():
    random = np.random.default_rng(0)
    book = loans().assign(age=random.integers(19, 75, 400), recoveries=loans()["bad"] * random.uniform(1, 9, 400))
    model = LogisticRegression().fit(book[["age", "recoveries", "debt_ratio"]], book["bad"])
    model.coef_[0, 2], model.intercept_[0] = -3.0, 0.5

    result = imported(model, book)

    grave = set(result.findings.query("grave")["code"])
    assert grave >= {"protected_scored", "leak", "reversal", "mean_pd", "fitted_on_book"}
    assert_allclose(served_pds(result, book), model.predict_proba(book[list(model.feature_names_in_)])[:, 1], atol=1e-6)
    declined = result.model.score({"age": 40, "recoveries": 1.0, "debt_ratio": 0.01})
    assert "debt_ratio" in [reason.code for reason in declined.reasons]


def test_a_model_of_good_loans_is_turned_round_or_refused():
    rows = loans()[["debt_ratio", "amount"]]
    model = LogisticRegression().fit(rows, 1 - loans()["bad"])
    with pytest.raises(BadModel, match=r"ranks the book backwards.*--bad-class 0"):
        imported(model)

    assert_allclose(served_pds(imported(model, bad_class=0), rows), model.predict_proba(rows)[:, 0], atol=1e-6)


def test_a_difference_on_a_threshold_alone_refuses_the_import():
    class Rounding(lightgbm.LGBMClassifier):
        __module__ = "lightgbm"

        def predict_proba(self, rows):
            return super().predict_proba(rows.astype(np.float32))

    model = Rounding(**SMALL).fit(loans()[["debt_ratio"]], loans()["bad"])

    with pytest.raises(Mismatch, match=r"row \d+, with debt_ratio made 0\.\d+: "):
        imported(model)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda rows: make_pipeline(PCA(), LogisticRegression()).fit(rows, loans()["bad"]), "the pipeline's PCA"),
        (lambda rows: LogisticRegression().fit(rows, loans()["housing"]), "more than two classes"),
        (lambda rows: LogisticRegression(), "has not been fitted"),
        (lambda rows: LogisticRegression().fit(rows.set_axis(["dept_ratio"], axis=1), loans()["bad"]), "debt_ratio"),
        (lambda rows: LogisticRegression().fit(rows.set_axis(["housing"], axis=1), loans()["bad"]), "holds text"),
        (lambda rows: rows, "gives no probabilities"),
    ],
)
def test_an_object_that_cannot_be_imported_is_refused_by_name(make, message):
    with pytest.raises(tierline.TierlineError, match=message):
        imported(make(loans()[["debt_ratio"]]))


def test_a_one_hot_column_that_matches_no_category_is_named():
    dummies = pd.get_dummies(loans()["purpose"], prefix="purpose").rename(columns={"purpose_car": "purpose_auto"})

    result = imported(LogisticRegression().fit(dummies, loans()["bad"]), bad_class=1)

    assert "No loan has 'auto' of purpose" in repr(result)


@pytest.mark.parametrize("in_two_steps", [False, True])
def test_a_recalibrated_optbinning_scorecard_keeps_its_points(in_two_steps):
    scale = {"pdo": 20, "odds": 30, "scorecard_points": 600}
    card = Scorecard(BinningProcess(NUMBERS), LogisticRegression(class_weight="balanced"), "pdo_odds", scale)
    card.fit(loans()[NUMBERS], loans()["bad"])

    result = imported(imported(card) if in_two_steps else card, recalibrate=True)

    assert_allclose(result.model.score_frame(loans())["score"], card.score(loans()[NUMBERS]), atol=0.501)
