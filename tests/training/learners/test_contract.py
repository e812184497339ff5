"""The promises that every learner keeps, for outcomes and for tiers. A new module in the catalogue is enrolled."""

import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tierline
from tests.support.learner_samples import quick_learner, small_dataset
from tierline.bundle.archive import write_bundle
from tierline.bundle.contents import Bundle
from tierline.bundle.profile import Profile
from tierline.policy.document import draft_policy
from tierline.prediction.baseline import Baseline
from tierline.prediction.predictor import Predictor, risk
from tierline.stats.cutoffs import CutoffTable
from tierline.stats.metrics import auc
from tierline_training.learners import LEARNER_NAMES
from tierline_training.learners.interface import BadLearner, FitOptions
from tierline_training.preparation.folds import prepare
from tierline_training.train.export_check import check_export
from tierline_training.train.fitting import calibrate

CASES = [(name, target) for name in LEARNER_NAMES for target in ("outcome", "tiers")]


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request):
    name, target = request.param
    dataset, learner = small_dataset(target), quick_learner(name)
    prepared = prepare(dataset, learner)
    fitted = learner.fit(prepared.sample, FitOptions(seed=7))
    compiled, link = fitted.export()
    features = prepared.plan.apply(dataset.test.values)
    link = calibrate(link, compiled.outputs(features), dataset.test.labels)
    predictor = Predictor(prepared.plan, compiled, link)
    sample = prepared.sample
    return SimpleNamespace(**locals())


def test_export_matches_the_library_on_rows_gaps_and_thresholds(case):
    rows = case.dataset.training

    assert check_export(case.fitted, case.predictor, rows.values, rows.labels) <= 1e-5


def test_it_ranks_unseen_rows_in_the_right_order(case):
    assert auc(case.dataset.test.labels, risk(case.fitted.probabilities(case.features))) > 0.65


def test_a_row_scores_to_the_same_bits_alone_and_in_a_batch(case):
    values, features = case.dataset.test.values[:11], case.features[:11]
    probabilities, contributions = (
        case.predictor.probabilities(values),
        case.predictor.contributions(values, features, 0),
    )

    for row in (0, 5, 10):
        assert_array_equal(case.predictor.probabilities(values[[row]])[0], probabilities[row])
        assert_array_equal(case.predictor.contributions(values[[row]], features[[row]], 0)[0], contributions[row])


def test_contributions_add_up_to_the_output_less_a_constant(case):
    features = case.features[:8]
    for direction, weights in enumerate(case.predictor.directions):
        contributions = case.predictor.contributions(case.dataset.test.values[:8], features, direction)
        left_over = case.compiled.outputs(features) @ weights - contributions.sum(1)

        assert np.ptp(left_over) < 1e-4


def test_a_reloaded_bundle_answers_identically_and_gives_reasons(case, tmp_path):
    predictor, rows = case.predictor, case.dataset.test
    probabilities = predictor.probabilities(rows.values)
    policy = draft_policy(predictor.target, CutoffTable.measure(rows.labels, probabilities, None).draft())
    profile = Profile.measure(predictor.schema, rows.values, risk(probabilities))
    bundle = Bundle("loans", case.name, predictor, Baseline.measure(predictor, rows.values[:12]), profile, policy)
    write_bundle(bundle, tmp_path / "loans.tierline")

    model = tierline.load(tmp_path / "loans.tierline")
    risky = {"income": 19000, "amount": 29000, "debt_ratio": 0.7, "months_employed": 3, "delinquencies": 2}
    decision = model.score(risky | {"housing": "rent", "purpose": "car"})

    assert_array_equal(model.predictor.probabilities(rows.values), probabilities)
    assert_array_equal(
        *(it.contributions(rows.values[:3], case.features[:3], 0) for it in (model.predictor, predictor))
    )
    assert decision.action in ("conditional", "decline")
    assert decision.reasons[0].field in [*risky, "housing"]


def test_the_same_seed_gives_the_same_model_on_any_number_of_threads(case):
    again = pickle.loads(pickle.dumps(case.learner)).fit(case.sample, FitOptions(seed=7, threads=3))
    (settings, arrays), (same_settings, same_arrays) = case.compiled.parts(), again.export()[0].parts()

    assert settings == same_settings
    for name, array in arrays.items():
        assert_array_equal(same_arrays[name], array)


def test_importances_are_shares_of_the_features(case):
    for shares in case.fitted.importances().values():
        assert shares.shape == (case.compiled.n_features,)
        assert shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("target", ["outcome", "tiers"])
@pytest.mark.parametrize("name", ["catboost", "forest", "knn", "lightgbm", "ordinal_boosting", "xgboost"])
def test_a_stage_equals_a_smaller_fit(name, target):
    learner = quick_learner(name)
    sample = prepare(small_dataset(target), learner).sample

    stage, _ = learner.fit(sample).staged(sample.features, [4, 9])

    smaller = quick_learner(name, **{learner.staged_setting: 4}).fit(sample)
    assert_allclose(stage, smaller.probabilities(sample.features), atol=1e-7)


@pytest.mark.parametrize("name", LEARNER_NAMES)
def test_weights_count_or_are_refused(name):
    learner = quick_learner(name)
    sample = prepare(small_dataset(), learner).sample
    weighted = replace(sample, weights=np.where(sample.labels == 1, 0.004, 0.001))
    if name == "knn":
        with pytest.raises(BadLearner, match="takes no weights"):
            learner.fit(weighted)
        return

    pds = learner.fit(weighted).probabilities(sample.features)[:, 1]

    assert pds.mean() > sample.labels.mean() + 0.03
