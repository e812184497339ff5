"""`tierline validate`, and `tierline import --recalibrate` on a bundle."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import brier_score_loss, roc_auc_score
from typer.testing import CliRunner

import tierline
from tests.support.loan_books import loan_book, trained_bundle
from tests.support.open_books import hazard_training, open_loans
from tierline.bundle.archive import write_bundle
from tierline.scoring.columns import PROBABILITY_COLUMNS
from tierline.scoring.model import Model
from tierline_cli.main import app

PD = PROBABILITY_COLUMNS["bad"]
LATER = loan_book(900, 7)
BAD = (LATER["status"] == "default").to_numpy()


def validated(bundle, book=LATER, **options):
    return tierline.validate(Model(bundle), book, progress=False, **options)


def figure(frame, metric, column="value"):
    return frame.filter(metric=metric)[column].item()


def test_two_bundles_are_compared_on_the_same_rows_with_paired_intervals():
    first, second = trained_bundle(), Model(trained_bundle("outcome", "logistic"))
    own, other = (it.score_frame(LATER)[PD] for it in (Model(first), second))

    found = validated(first, against=second)

    assert figure(found.metrics, "auc") == pytest.approx(roc_auc_score(BAD, own))
    gains = {
        name: score(BAD, own) - score(BAD, other)
        for name, score in (("auc", roc_auc_score), ("brier", brier_score_loss))
    }
    assert {name: figure(found.comparison, name, "difference") for name in gains} == pytest.approx(gains)
    paired, alone = (figure(it, "auc", "high") - figure(it, "auc", "low") for it in (found.comparison, found.metrics))
    assert paired < 0.6 * alone
    assert "out of fold" not in found.report.html and "out-of-fold" not in found.report.html


def test_another_lenders_book_is_read_by_its_own_names_and_its_drift_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bundle(trained_bundle(), "model.tierline")
    book = LATER.drop("sex", "loan_id", "status").rename({"income": "salary"})
    amounts = pl.when(pl.int_range(pl.len()) < 20).then(-1).otherwise(pl.col("amount") / 2)
    book.with_columns(amount=amounts, written_off=BAD).write_csv("other.csv", separator=";")
    Path("policy.toml").write_text("cutoffs = { medium = 0.05, high = 0.5 }")
    command = ["validate", "model.tierline", "other.csv", "-o", "other.html", "--policy", "policy.toml"]

    assert "lacks income" in str(CliRunner().invoke(app, command).exception)
    command += ["--column", "income=salary"]
    assert "has no column status" in str(CliRunner().invoke(app, command).exception)
    printed = CliRunner().invoke(app, [*command, "--target", "written_off", "--bad", "true"]).stdout

    assert "20 set aside because the model would refuse them: amount must be at least 0" in printed
    assert "differ from the model’s own book, by PSI, in" in printed
    assert "medium from 0.05, and high from 0.5" in Path("other.html").read_text()


def test_a_tier_model_can_be_validated():
    found = validated(trained_bundle("tiers", "logistic"))

    tiers = Model(trained_bundle("tiers", "logistic")).score_frame(LATER)["tier"]
    agree = tiers.replace({"low": "A", "medium": "B", "high": "C"}) == LATER["grade"]
    assert figure(found.metrics, "accuracy") == pytest.approx(agree.mean())
    with pytest.raises(tierline.TierlineError, match="cannot be compared"):
        validated(trained_bundle(), against=Model(trained_bundle("tiers", "logistic")))


def test_the_summary_has_the_accuracy_at_the_given_policy(tmp_path):
    (policy := tmp_path / "policy.toml").write_text("[cutoffs]\nmedium = 0.95\nhigh = 0.95\n")

    found = validated(trained_bundle("tiers", "logistic"), policy=policy)

    [line] = (it for it in repr(found).splitlines() if it.strip().startswith("Accuracy"))
    assert line.split()[1] == f"{figure(found.metrics, 'accuracy'):.3f}"


def test_the_models_own_book_is_no_independent_test():
    result = tierline.train(LATER, "status", "default", learner="logistic", progress=False)

    assert "fitted_on_book" in tierline.validate(result, LATER, progress=False).findings["code"]


@pytest.mark.parametrize("learner", ["xgboost", "scorecard"])
def test_recalibration_moves_the_pds_to_the_book_and_keeps_the_order(learner):
    model, worse = Model(trained_bundle("outcome", learner)), LATER.filter(BAD | (np.arange(900) % 3 == 0))

    moved = tierline.import_model(model, worse, recalibrate=True, progress=False)

    before, after = (it.score_frame(worse) for it in (model, moved.model))
    assert after[PD].mean() == pytest.approx((worse["status"] == "default").mean(), abs=0.005)
    assert_array_equal(after[PD].round(9).rank(), before[PD].round(9).rank())
    assert after["score"].equals(before["score"]) == (learner == "scorecard")
    assert "It was recalibrated to the frame" in moved.report.html


def test_a_hazard_model_is_judged_on_open_loans_and_recalibrated_to_them():
    bundle, riskier = hazard_training().bundle, open_loans(4000, seed=3, odds=2.0).export()

    before = validated(bundle, riskier)
    after = tierline.import_model(Model(bundle), riskier, recalibrate=True, progress=False)

    assert len(before.predictions) == 4000 and "Open loans" in before.report.html
    ratios = [figure(it.metrics, "bad_rate") / figure(it.metrics, "mean_pd") for it in (before, after)]
    assert ratios[0] > 1.4 and ratios[1] == pytest.approx(1, abs=0.1)


def imported_forest(**options):
    fields = ["income", "debt_ratio", "months_employed"]
    forest = RandomForestClassifier(10, max_depth=4, class_weight={0: 1, 1: 50}, random_state=0)
    forest.fit(LATER[fields].to_numpy(), BAD)
    return tierline.import_model(forest, LATER, "status", "default", features=fields, progress=False, **options)


def test_an_imports_reversed_directions_are_all_still_reported_on_validation():
    result = imported_forest()

    found = tierline.validate(result, LATER, against=result, progress=False)

    before, after = (it.findings.filter(code="reversal")["text"][0] for it in (result, found))
    assert before.count("of the rows tried") == after.count("of the rows tried")
    assert "import or recalibrate both models" in repr(found)
    assert "No role in the recipe" not in repr(found)


def test_pds_that_are_too_high_in_every_period_are_no_sign_of_open_loans():
    codes = imported_forest().findings["code"]

    assert "mean_pd" in codes and "open_loans" not in codes


def test_a_recalibrated_imports_report_does_not_claim_the_originals_pds():
    page = imported_forest(recalibrate=True).report.html

    assert "That was before its PDs were recalibrated" in page and "as it was before recalibration" in page
    assert "no reject inference was made" not in page
