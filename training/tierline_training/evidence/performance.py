"""Measure how predictions rank and calibrate: overall, against other scores, and over time."""

import numpy as np

from tierline.bundle.at_policy import judged_classes, tier_figures
from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import Comparator, Performance, Period
from tierline.bundle.profile import Bins
from tierline.inputs.schema import Field
from tierline.policy.document import Cutoffs
from tierline.prediction.predictor import risk
from tierline.runtime.arrays import Floats, Integers
from tierline.stats.bootstrap import estimate_auc, estimate_auc_gain, estimate_metrics
from tierline.stats.curves import calibration, reliability_curve, roc_curve
from tierline.stats.drift import drift
from tierline.stats.estimate import Drift, Estimate
from tierline.stats.groups import group_names, group_positions
from tierline.stats.predictions import Predictions
from tierline.stats.rates import FEWEST_ROWS
from tierline_training.datasets.dataset import Dataset, Rows
from tierline_training.evidence.periods import by_period
from tierline_training.evidence.timing import FollowedLoans, judging_month

MOST_GROUPS = 30
MOST_PERIODS = 20
FEWEST_OF_A_CLASS = 5
_RISK_BARS = 25


def predictions_of(dataset: Dataset, bundle: Bundle, rows: Rows, probabilities: Floats) -> Predictions:
    """Join the dataset's training or test rows with their out-of-sample probabilities."""
    groups = {field.name: _groups(field, rows, dataset.training) for field in dataset.schema.protected}
    labels, by_horizon = rows.labels, None
    if model := bundle.predictor.hazard_model:
        labels, by_horizon = FollowedLoans.of(model, rows, probabilities).at(judging_month(model, dataset.test))
    return Predictions(labels, probabilities, rows.weights, rows.dates, groups, rows.groups, by_horizon)


def _groups(field: Field, rows: Rows, training: Rows) -> Integers:
    """A field with very many values, such as a postcode, keeps its largest groups and pools the rest."""
    positions, other = group_positions(field, rows.protected[field.name]), len(group_names(field)) - 2
    if other > MOST_GROUPS:
        sizes = np.bincount(group_positions(field, training.protected[field.name]), minlength=other)[:other]
        positions[np.isin(positions, np.argsort(-sizes, kind="stable")[MOST_GROUPS:])] = other
    return positions


def measure_metrics(rows: Predictions, cutoffs: Cutoffs) -> dict[str, Estimate]:
    predicted, rows = judged_classes(rows, cutoffs), rows.judged
    return estimate_metrics(rows.labels, rows.probabilities, rows.weights, predicted, borrowers=rows.borrowers)


def measure_performance(test: Predictions, classes: tuple[str, ...], cutoffs: Cutoffs) -> Performance:
    judged, risks = test.judged, risk(test.probabilities)[test.judged_rows]
    top = max(float(np.quantile(risks, 0.995)), 1e-4)
    edges = np.linspace(0, top, _RISK_BARS + 1)
    spreads = {
        name: np.histogram(np.minimum(risks, top), edges, weights=judged.row_weights * (judged.labels == label))[0]
        for label, name in enumerate(classes)
    }
    return Performance(
        roc=roc_curve(judged.bad, judged.pds, judged.weights),
        reliability={name: reliability_curve(test, label) for label, name in enumerate(classes) if name != "good"},
        risk_edges=edges.tolist(),
        risk_shares={name: (spread / spread.sum()).tolist() for name, spread in spreads.items() if spread.any()},
        **tier_figures(test, cutoffs),
    )


def compare_challenger(test: Predictions, name: str, rival: Predictions, cutoffs: Cutoffs) -> Comparator:
    metrics = measure_metrics(rival, cutoffs)
    test, probabilities = test.judged, rival.judged.probabilities
    return Comparator(
        name=f"Challenger ({name})",
        rows=len(test),
        auc=metrics.get("auc"),
        auc_gain=_auc_gain(test, probabilities),
        roc=roc_curve(test.bad, probabilities[:, -1], test.weights),
        metrics=metrics,
    )


def compare_present_score(test: Predictions, column: str, scores: Floats) -> Comparator:
    test, scores = test.judged, scores[test.judged_rows]
    known = np.flatnonzero(~np.isnan(scores))
    test, scores = test.take(known), scores[known]
    enough = len(known) >= FEWEST_ROWS
    return Comparator(
        name=f"Present score ({column})",
        rows=len(known),
        auc=estimate_auc(test.labels, scores, test.weights, borrowers=test.borrowers) if enough else None,
        auc_gain=_auc_gain(test, scores) if enough else None,
        roc=roc_curve(test.bad, scores, test.weights) if enough else (),
    )


def _auc_gain(test: Predictions, rival: Floats) -> Estimate | None:
    return estimate_auc_gain(test.labels, test.probabilities, rival, test.weights, borrowers=test.borrowers)


def subset_auc(rows: Predictions) -> Estimate | None:
    """Estimate the AUC, or return None if there are too few rows, or too few of the rarest class that occurs."""
    rows = rows.judged
    counts = np.bincount(rows.labels)
    if len(rows) < FEWEST_ROWS or counts[counts > 0].min() < FEWEST_OF_A_CLASS:
        return None
    return estimate_auc(rows.labels, rows.probabilities, rows.weights, borrowers=rows.borrowers)


def measure_drift(bins: Bins, cells: Floats, comparisons: int = 1) -> Drift:
    return drift(bins.counts, np.bincount(bins.locate(cells), minlength=len(bins.counts)), comparisons)


def measure_periods(training: Predictions, test: Predictions, risk_bins: Bins) -> tuple[Period, ...]:
    """Measure the loans of each period of origination."""
    rows = training.followed_by(test)
    if rows.dates is None or np.isnan(rows.dates).all():
        return ()
    dated = np.flatnonzero(~np.isnan(rows.dates))
    periods, spans = [], by_period(rows.dates[dated], MOST_PERIODS)
    for name, members in spans.items():
        chosen = dated[members]
        period = rows.take(chosen)
        if band := calibration(period):
            periods.append(
                Period(
                    name=name,
                    held_out=bool(chosen[0] >= len(training)),
                    calibration=band,
                    auc=subset_auc(period),
                    drift=measure_drift(risk_bins, risk(period.probabilities), len(spans)),
                )
            )
    return tuple(periods)
