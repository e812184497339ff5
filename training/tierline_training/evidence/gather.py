"""Gather every measurement of a trained bundle into the evidence that it will carry."""

from typing import NamedTuple

import numpy as np

from tierline.bundle.at_policy import judged_classes
from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import Evidence, Part, TrainingData
from tierline.bundle.fairness_evidence import Fairness
from tierline.policy.document import Policy, parse_policy
from tierline.prediction.predictor import risk
from tierline.runtime.arrays import Floats
from tierline.runtime.progress import Progress, silent
from tierline.stats.cutoffs import CutoffTable, approved
from tierline.stats.metrics import measure
from tierline.stats.prediction_counts import PredictionCounts
from tierline.stats.predictions import Predictions
from tierline.stats.survival import NEVER
from tierline_training.datasets.dataset import Dataset, Rows
from tierline_training.evidence import performance
from tierline_training.evidence.alternatives import propose_alternatives
from tierline_training.evidence.effects import ContributionSample, measure_effects
from tierline_training.evidence.fairness import ProxyScreen, measure_fairness
from tierline_training.evidence.timing import measure_timing

# With fewer test rows than this, most groups would be "too few".
ENOUGH_TEST_ROWS_FOR_GROUPS = 5000


class Challenger(NamedTuple):
    name: str
    test_probabilities: Floats
    """Calibrated."""


def gather_evidence(
    dataset: Dataset,
    bundle: Bundle,
    out_of_fold: Floats,
    test_probabilities: Floats,
    challenger: Challenger | None = None,
    progress: Progress = silent,
) -> Evidence:
    """Add every measurement to what `bundle.evidence` already says, such as its disclosures and leaderboard.

    `out_of_fold` has calibrated probabilities for each training row, and `test_probabilities` are the bundle's own.
    """
    policy = parse_policy(bundle.policy)
    cutoffs = policy.cutoffs
    training = performance.predictions_of(dataset, bundle, dataset.training, out_of_fold)
    test = performance.predictions_of(dataset, bundle, dataset.test, test_probabilities)
    progress("Measuring the test rows")
    rivals = []
    if challenger:
        rival = performance.predictions_of(dataset, bundle, dataset.test, challenger.test_probabilities)
        rivals.append(performance.compare_challenger(test, challenger.name, rival, cutoffs))
    if (present := dataset.recipe.present_score) and dataset.test.present_score is not None:
        rivals.append(performance.compare_present_score(test, present.column, dataset.test.present_score))
    judged, outcomes, timing = training.judged, training.labels.astype(np.float64), None
    if model := bundle.predictor.hazard_model:
        progress("Following the loans month by month")
        outcomes, timing = measure_timing(dataset, model, out_of_fold, test_probabilities, cutoffs)
    found = {
        "data": _describe(dataset),
        "metrics": performance.measure_metrics(test, cutoffs),
        "out_of_fold_metrics": measure(
            judged.labels, judged.probabilities, judged.weights, judged_classes(training, cutoffs)
        ),
        "performance": performance.measure_performance(test, dataset.classes, cutoffs),
        "test_counts": PredictionCounts.measure(test),
        "rivals": tuple(rivals),
        "periods": performance.measure_periods(
            training if dataset.is_split else training.take(np.arange(0)), test, bundle.profile.risk
        ),
        "risk_drift": performance.measure_drift(bundle.profile.risk, risk(test_probabilities)),
        "cutoffs": CutoffTable.measure(outcomes, out_of_fold, training.weights),
        "timing": timing,
    }
    if not dataset.is_split:
        # A profile that was measured on these very rows shows no drift.
        found |= {"out_of_fold_metrics": {}} | ({} if bundle.evidence.basis == "validation" else {"risk_drift": None})
    progress("Measuring each field's effect")
    explained = ContributionSample.measure(bundle, dataset.training.values)
    effects = measure_effects(dataset, bundle, training, explained)
    found |= {"effects": effects, "explained_rows": len(explained.rows)}
    if dataset.schema.protected:
        progress("Comparing protected groups")
        screen = ProxyScreen.of(dataset, bundle, explained)
        found["fairness"] = fairness = _fairness(dataset, training, test, policy, screen)
        if dataset.is_split:
            found["alternatives"] = propose_alternatives(dataset, bundle, training, screen, effects, fairness)
    return Evidence.model_validate(dict(bundle.evidence) | found)


def _fairness(
    dataset: Dataset, training: Predictions, test: Predictions, policy: Policy, screen: ProxyScreen
) -> tuple[Fairness, ...]:
    if len(test.judged_rows) >= ENOUGH_TEST_ROWS_FOR_GROUPS or not dataset.is_split:
        rows, basis = test, f"the {len(test):,} test rows"
    else:
        rows = training.followed_by(test)
        basis = f"the {len(test):,} test rows and the out-of-fold predictions of {len(training):,} training rows"
    decisions = approved(training.probabilities, policy.cutoffs)
    return tuple(
        measure_fairness(field, rows, policy, basis).model_copy(update=screen.screen(field, training, decisions))
        for field in dataset.schema.protected
    )


def _describe(dataset: Dataset) -> TrainingData:
    sides = {"training": dataset.training, "test": dataset.test} if dataset.is_split else {"test": dataset.test}
    return TrainingData(
        **vars(dataset.provenance),
        training_rows=len(dataset.training) * dataset.is_split,
        test_rows=len(dataset.test),
        weighted=dataset.training.weights is not None,
        parts={name: _part(rows, len(dataset.classes)) for name, rows in sides.items()},
    )


def _part(rows: Rows, n_classes: int) -> Part:
    class_rows = np.bincount(rows.labels, minlength=n_classes).tolist()
    if rows.dates is None or np.isnan(rows.dates).all():
        return Part(class_rows=class_rows)
    first, last = (str(np.datetime64(int(extreme(rows.dates)), "D")) for extreme in (np.nanmin, np.nanmax))
    open_rows = 0 if rows.ended is None else int((rows.ended == NEVER).sum())
    return Part(class_rows=class_rows, open_rows=open_rows, first_date=first, last_date=last)
