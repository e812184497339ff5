"""Training on open loans, whose true hazards are known."""

import re
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from tests.support.open_books import drafted, hazard_training, open_loans, trained
from tierline.bundle.archive import pack_bundle, unpack_bundle
from tierline.bundle.at_policy import evidence_at
from tierline.policy.document import Cutoffs, parse_policy
from tierline.report.findings import list_findings
from tierline.report.validation import render_report
from tierline.scoring.model import Model
from tierline.stats.metrics import auc
from tierline_training.drafting.timing import TimingOptions
from tierline_training.train import train
from tierline_training.train.summary import predictions, summarise

LATER = open_loans(4000, seed=1)


def scored(training, loans=LATER):
    return Model(unpack_bundle(pack_bundle(training.bundle))).score_frame(loans.applications)


@pytest.fixture(scope="module")
def error_with_hindsight(tmp_path_factory):
    matured = trained(open_loans(12_000).export(date(2031, 1, 1)), tmp_path_factory.mktemp("matured"))
    return np.abs(scored(matured)["p_bad"].to_numpy() - LATER.pds()).mean()


@pytest.mark.parametrize("lag", [0, 4])
def test_the_pds_are_recovered_although_half_the_loans_are_open(lag, error_with_hindsight):
    book = open_loans(12_000).export(lag=lag)
    found = scored(hazard_training(lag))

    assert (book.filter(pl.col("status") != "current")["status"] == "default").mean() > LATER.pds().mean() + 0.04
    assert found["p_bad"].mean() == pytest.approx(LATER.pds().mean(), abs=0.012)
    assert np.abs(found["p_bad"].to_numpy() - LATER.pds()).mean() < error_with_hindsight + 0.006
    assert found["pd_12m"].mean() == pytest.approx(LATER.pds(12 - lag).mean(), abs=0.008)
    assert found["lifetime"].all() and found["horizon_months"].equals(LATER.applications["term_months"])


@pytest.mark.parametrize(
    ("shape", "horizon", "months"),
    [
        ({"terms": ()}, None, 12),
        ({"terms": ()}, 6, 6),
        ({"terms": (36,)}, None, None),
        ({"terms": (24, 48)}, 30, 30),
        ({"terms": (1, 2, 3, 6), "months": 12, "base": -2.5}, None, None),
    ],
)
def test_other_kinds_of_credit(tmp_path, shape, horizon, months):
    training = trained(open_loans(**shape).export(), tmp_path, timing=TimingOptions(horizon=horizon))
    later = open_loans(2000, seed=1, **shape)
    found = scored(training, later)

    assert found["p_bad"].mean() == pytest.approx(later.pds(months).mean(), abs=0.02)
    assert found["pd_12m"].mean() == pytest.approx(later.pds(12).mean(), abs=0.02)
    assert found["horizon_months"].max() == (months or max(shape["terms"]))
    assert "Open loans" in render_report(training.bundle, "0" * 64)


@pytest.mark.parametrize(("terms", "months", "delay"), [((1,), 8, 3), ((3, 6, 12), 20, 12)])
def test_write_offs_that_come_after_the_term_are_waited_for(tmp_path, terms, months, delay):
    loans = open_loans(terms=terms, months=months, base=-1.2 - len(terms) // 3 * 2.5)
    book = replace(loans, ended=loans.ended + delay * loans.bad).export()

    assert scored(trained(book, tmp_path), loans)["p_bad"].mean() == pytest.approx(loans.pds().mean(), abs=0.03)


def test_a_lag_that_varies_is_made_up_for(tmp_path):
    loans = open_loans(12_000, terms=(24,), months=30)
    lags = 3 + np.random.default_rng(0).geometric(1 / 6, 12_000)

    found = scored(trained(loans.export(lag=lags), tmp_path), loans)

    assert found["p_bad"].mean() == pytest.approx(loans.pds().mean(), abs=0.03)


def test_a_worse_value_or_a_longer_term_never_lowers_either_pd():
    model, some = Model(hazard_training(4).bundle), LATER.applications.head(200)
    assert model.schema.scored[model.schema.columns["term_months"]].direction == 1
    for name, steps in {"term_months": range(1, 70, 3), "income": range(150_000, 5000, -20_000)}.items():
        found = [model.score_frame(some.with_columns(pl.lit(step).alias(name)))["p_bad", "pd_12m"] for step in steps]

        assert (np.diff(found, axis=0) >= -1e-12).all()


def test_the_term_is_a_reason_even_where_each_month_is_no_riskier():
    model = Model(hazard_training().bundle)
    applicant = {"income": 44000, "debt_ratio": 0.36, "delinquencies": 0, "housing": "rent", "amount": 9000}

    assert model.score(applicant | {"term_months": 24}).action == "approve"
    assert "term_months" in [it.field for it in model.score(applicant | {"term_months": 48}).reasons]


def test_a_scorecards_points_still_add_up_to_the_score(tmp_path):
    bundle = trained(open_loans(3000).export(), tmp_path, "scorecard").bundle
    model, table = Model(bundle), bundle.evidence.points_table
    [housing] = (it for it in table.characteristics if it.factor == "housing")
    points = {name: next(it.points for it in housing.bins if name in it.label) for name in ("own", "rent")}
    own, rent = (model.score(LATER.applications.row(0, named=True) | {"housing": it}) for it in points)

    assert own.score - rent.score == points["own"] - points["rent"] > 0
    linked = model.assess_applicants(list(map(model.records.read, LATER.applications.head(50).to_dicts()))).linked
    exact = bundle.scale.offset + bundle.scale.factor * np.log(linked[:, 0] / linked[:, 1])
    assert np.abs(exact - exact.round()).max() < 1e-3


@pytest.mark.parametrize("lag", [0, 4])
def test_the_evidence_is_true_at_the_month_that_it_states(lag):
    training, loans = hazard_training(lag), open_loans(12_000)
    evidence, rows = training.bundle.evidence, training.dataset.test.positions
    months = evidence.timing.judged_at - lag
    bad = (loans.bad & (loans.ended <= months))[rows]

    assert evidence.timing.judged_rows < len(rows)
    assert evidence.metrics["bad_rate"].low < bad.mean() < evidence.metrics["bad_rate"].high
    assert evidence.metrics["auc"].low < auc(bad.astype(int), loans.pds(months)[rows]) < evidence.metrics["auc"].high
    assert sum(evidence.cutoffs.bad) == pytest.approx(loans.bad.mean(), abs=0.012)
    for curve in (*evidence.timing.tiers, *evidence.timing.vintages, evidence.timing.repayment):
        assert curve.observed and np.abs(np.subtract(curve.observed, curve.predicted)[:24]).max() < 0.05
    for group in evidence.fairness[0].groups:
        assert group.bad_rate.value == pytest.approx(group.mean_pd, abs=0.02)
    assert f"Bad by month {evidence.timing.judged_at}" in summarise(training)
    assert set(predictions(training)["actual"]) == {"good", "bad", "open"}


def test_figures_at_another_policy_stay_at_that_month():
    bundle = hazard_training().bundle
    draft = parse_policy(bundle.policy)
    moved = draft.model_copy(update={"cutoffs": Cutoffs(medium=0.1, high=draft.cutoffs.high)})

    evidence = evidence_at(bundle, moved)

    before, after = (it.performance.tiers[2].calibration for it in (bundle.evidence, evidence))
    assert (after.rows, after.observed) == (before.rows, before.observed)
    assert after.predicted == pytest.approx(before.predicted, abs=1e-3)
    assert evidence.metrics["type_i_error"].value == pytest.approx(bundle.evidence.metrics["type_i_error"].value)
    assert evidence.fairness[0].groups[0].good_declined == bundle.evidence.fairness[0].groups[0].good_declined


def test_a_young_book_says_that_most_of_the_pd_is_extrapolated(tmp_path):
    [finding] = (it for it in list_findings(trained(open_loans(months=10).export(), tmp_path).bundle) if it.grave)

    assert re.search(r"\d\d% for terms of 48 months, which are seen for 9 of 48 months", finding.text)
    assert "extrapolated" not in [it.code for it in list_findings(hazard_training().bundle)]


@pytest.mark.parametrize("lists", [{"unknown": ["XQ"]}, {"good": ["repaid", "XQ"]}])
def test_a_recipe_that_sets_open_loans_aside_or_takes_them_for_good_gets_a_grave_finding(tmp_path, lists):
    book = open_loans(2500).export().with_columns(pl.col("status").replace("current", "XQ"))
    recipe = drafted(book, tmp_path).recipe_file.with_learner("logistic")
    older = recipe.edited({"timing": None, "target": {"open": None, **lists}})

    assert "open_loans" in [it.code for it in list_findings(train(older, threads=1).bundle) if it.grave]


def test_the_default_learner_and_its_challenger_give_the_same_kind_of_pd(tmp_path):
    evidence = trained(open_loans(2000).export(), tmp_path, "auto").bundle.evidence

    assert evidence.rivals[0].metrics["mean_pd"].value == pytest.approx(evidence.metrics["mean_pd"].value, abs=0.01)
    assert not evidence.behaviour.reversals
