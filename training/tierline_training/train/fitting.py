"""Fit a learner on a dataset's training rows, cross-validate it, calibrate it and check its export."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from tierline.prediction.hazards import Hazards
from tierline.prediction.link import Link
from tierline.prediction.predictor import Predictor
from tierline.runtime.arrays import Floats, Integers
from tierline_training.datasets.dataset import Dataset
from tierline_training.datasets.splitting import assign_folds
from tierline_training.learners.interface import FitOptions, FittedModel, Learner
from tierline_training.preparation.folds import prepare, prepare_folds
from tierline_training.train.export_check import check_export
from tierline_training.train.hazards import fit_hazards

# A positive scale keeps the order of applicants and of their reasons, even for a model with no signal.
_SCALE_RANGE = (1e-3, 100.0)
# A vote of exactly 0 has no useful log. How much to add to it is fitted too.
_SMOOTHINGS = (1e-9, 1e-4, 1e-3, 1e-2, 1e-1)


@dataclass(frozen=True)
class OutOfFold:
    """Holds, for each training row, the outputs of a model that was not fitted on it."""

    outputs: Floats
    link: Link
    """Uncalibrated."""

    def calibrated_link(self, dataset: Dataset) -> Link:
        by_split = self.link.kind == "cumulative" and dataset.recipe.is_constrained and not dataset.follow_up
        fit = calibrate_splits if by_split else calibrate
        return fit(self.link, self.outputs, dataset.training.labels, dataset.training.fitting_weights)

    def calibration(self, dataset: Dataset) -> tuple[Link, Hazards | None]:
        """Return what takes the outputs to the probabilities that the recipe asks for."""
        link = self.calibrated_link(dataset) if dataset.recipe.learner.calibrate else self.link
        return fit_hazards(dataset, link, self.outputs) if dataset.follow_up else (link, None)


@dataclass(frozen=True)
class ModelFit:
    fitted: FittedModel
    predictor: Predictor
    out_of_fold: OutOfFold


def cross_validate(dataset: Dataset, learner: Learner, options: FitOptions) -> OutOfFold:
    """Fit the preprocessing and the learner afresh without each fold, and score the fold."""
    outputs, rows = [], []
    for done, fold in enumerate(prepare_folds(dataset, learner)):
        options.progress(f"Cross-validating {learner.name}", done, dataset.recipe.split.folds)
        compiled, link = learner.fit(fold.sample, FitOptions(options.seed, options.threads)).export()
        outputs.append(compiled.outputs(fold.held.features))
        rows.append(fold.held_rows)
    return OutOfFold(np.concatenate(outputs)[np.argsort(np.concatenate(rows))], link)


def fit_uncalibrated(dataset: Dataset, learner: Learner, options: FitOptions) -> tuple[FittedModel, Predictor]:
    """Fit once on all the training rows and export the model, without checking the export."""
    options.progress(f"Fitting {learner.name}")
    prepared = prepare(dataset, learner)
    sample = replace(prepared.sample, folds=assign_folds(dataset)) if learner.validates_itself else prepared.sample
    fitted = learner.fit(sample, options)
    return fitted, Predictor(prepared.plan, *fitted.export())


def fit_model(dataset: Dataset, learner: Learner, options: FitOptions) -> ModelFit:
    rows = dataset.training
    # The folds come first, so that no fold's model is in memory beside the final one.
    out_of_fold = None if learner.validates_itself else cross_validate(dataset, learner, options)
    fitted, predictor = fit_uncalibrated(dataset, learner, options)
    if out_of_fold is None:
        assert fitted.out_of_fold is not None
        out_of_fold = OutOfFold(fitted.out_of_fold, predictor.link)
    link, hazards = out_of_fold.calibration(dataset)
    final = fitted.round_to_points(link, dataset.recipe.scale)
    predictor = Predictor(predictor.plan, predictor.compiled if final is fitted else final.export()[0], link, hazards)
    options.progress("Checking the export")
    check_export(final, predictor, rows.values, rows.labels)
    return ModelFit(final, predictor, out_of_fold)


def calibrate(link: Link, outputs: Floats, labels: Integers, weights: Floats | None = None) -> Link:
    """Fit the link's scale and offsets to out-of-fold outputs, on the book's natural mix of classes.

    At the optimum each class's mean probability equals its share of the rows, whatever SMOTE or a learner's bias did.
    """
    shares = np.ones(len(labels)) if weights is None else weights
    shares = shares / shares.sum()
    counts = np.bincount(labels, minlength=link.n_classes)
    # Platt's targets stop just short of 0 and 1, so that rows which separate perfectly do not give certainty.
    slack = (1 / (counts + 2))[labels, None] / (link.n_classes - 1)
    targets = np.where(np.arange(link.n_classes) == labels[:, None], 1 - slack * (link.n_classes - 1), slack)
    smoothings = _SMOOTHINGS if link.kind in ("probability", "cumulative") else (link.smoothing,)
    fits = [
        _fit_link(Link(kind=link.kind, n_classes=link.n_classes, smoothing=smoothing), outputs, targets, shares)
        for smoothing in smoothings
    ]
    return min(fits, key=lambda fit: fit[0])[1]


def calibrate_splits(link: Link, outputs: Floats, labels: Integers, weights: Floats | None = None) -> Link:
    """Fit one scale, and an offset for each cumulative split.

    `calibrate` mixes the splits, so that a rise in one can lower the other's probability against a direction.
    """
    shares = np.full(len(labels), 1 / len(labels)) if weights is None else weights / weights.sum()
    events = labels[:, None] > np.arange(link.n_outputs)
    targets = np.where(events, 1 - 1 / (events.sum(axis=0) + 2), 1 / ((~events).sum(axis=0) + 2))

    def loss(parameters: Floats) -> tuple[float, Floats]:
        log_odds = parameters[0] * outputs + parameters[1:]
        errors = (special.expit(log_odds) - targets) * shares[:, None]
        misfit = shares @ (np.logaddexp(0, log_odds) - targets * log_odds)
        return misfit.sum(), np.r_[(errors * outputs).sum(), errors.sum(axis=0)]

    _, scale, offsets = _minimise(loss, link.n_outputs)
    return Link(kind=link.kind, n_classes=link.n_classes, split_scale=scale, split_offsets=offsets)


def _minimise(loss: Callable[[Floats], tuple[float, Floats]], n_offsets: int) -> tuple[float, float, list[float]]:
    """Return the least loss, with its scale and offsets."""
    best = optimize.minimize(
        loss,
        np.r_[1.0, np.zeros(n_offsets)],
        jac=True,
        method="L-BFGS-B",
        bounds=[_SCALE_RANGE, *[(-1e3, 1e3)] * n_offsets],
        options={"ftol": 1e-13, "gtol": 1e-8},
    )
    scale, *offsets = best.x.tolist()
    return best.fun, scale, offsets


def _fit_link(link: Link, outputs: Floats, targets: Floats, shares: Floats) -> tuple[float, Link]:
    # Classes by rows, so that each sum runs along memory.
    logits = np.ascontiguousarray(link.logits(outputs).T)
    logits -= logits[0].copy()
    weighted_targets = np.ascontiguousarray(targets.T) * shares

    def loss(parameters: Floats) -> tuple[float, Floats]:
        log_probabilities = special.log_softmax(parameters[0] * logits + np.r_[0, parameters[1:]][:, None], axis=0)
        errors = np.exp(log_probabilities) * shares - weighted_targets
        gradient = np.r_[(errors * logits).sum(), errors[1:].sum(axis=1)]
        return -(weighted_targets * log_probabilities).sum(), gradient

    least, scale, offsets = _minimise(loss, link.n_classes - 1)
    fitted = Link(
        kind=link.kind, n_classes=link.n_classes, smoothing=link.smoothing, scale=scale, offsets=(0.0, *offsets)
    )
    return least, fitted
