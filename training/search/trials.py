"""Score candidates on prepared folds, with as few fits as will do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import sklearn

from tierline.arrays import Floats
from tierline.parallel import in_parallel
from tierline.progress import Progress
from tierline.stats.metrics import auc, confusion_matrix, from_confusion, log_loss
from training.learners.interface import Learner, Run
from training.learners.sample import Sample
from training.preparation.folds import Fold
from training.search.spec import Metric

# A job carries its fold with it, so fits on few rows go together.
_ROWS_FITTED_PER_JOB = 30_000


@dataclass(frozen=True)
class Fit:
    """One fit on each fold. It scores one candidate, or one for each of `stages`."""

    learner: Learner
    factors: frozenset[str] | None = None
    stages: tuple[int, ...] = ()
    """Values of the learner's staged setting, none above its own."""


@dataclass
class Judge:
    folds: Sequence[Fold]
    metric: Metric
    seed: int
    progress: Progress
    fits: int = 0
    unconverged: int = 0

    def merits(self, fits: Sequence[Fit], step: str) -> Floats:
        """Each candidate's mean over the folds. Higher is better, so a log loss is negated."""
        size = max(1, _ROWS_FITTED_PER_JOB // len(self.folds[0].sample.labels))
        batches = [fits[start : start + size] for start in range(0, len(fits), size)]
        jobs = [(fold.sample, fold.held, batch) for fold in self.folds for batch in batches]
        results = in_parallel(partial(_run_batch, self.metric, self.seed), jobs)
        merits: list[float] = []
        done, total = 0, len(fits) * len(self.folds)
        self.progress(step, done, total)
        for (_, _, batch), (found, unconverged) in zip(jobs, results, strict=True):
            merits += found
            self.unconverged += unconverged
            done += len(batch)
            self.progress(step, done, total)
        self.fits += total
        # A fold whose held rows are all of one class has no AUC.
        return np.nanmean(np.reshape(merits, (len(self.folds), -1)).T.copy(), axis=1)


def _run_batch(metric: Metric, seed: int, job: tuple[Sample, Sample, Sequence[Fit]]) -> tuple[list[float], int]:
    sample, held, fits = job
    answers: list[Floats] = []
    unconverged = 0
    # Plans make only finite numbers or deliberate gaps, and learners have checked their own settings.
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for fit in fits:
            found, converged = _probabilities(fit, sample, held, seed)
            answers += found
            unconverged += not converged
    merits = zip(answers, _merits(metric, held, answers), strict=True)
    return [merit if np.isfinite(answer).all() else -np.inf for answer, merit in merits], unconverged


def _probabilities(fit: Fit, sample: Sample, held: Sample, seed: int) -> tuple[list[Floats], bool]:
    if fit.factors is not None:
        columns = [column for column, facts in enumerate(sample.facts) if facts.factor in fit.factors]
        sample, held = sample.columns(columns), held.columns(columns)
    if not sample.facts:
        # These factors do not vary in this fold, which leaves the class mix as all that can be learnt.
        mix = np.bincount(sample.labels, sample.row_weights, sample.n_classes)
        return [np.tile(mix / mix.sum(), (len(held.labels), 1))] * max(1, len(fit.stages)), True
    fitted = fit.learner.fit(sample, Run(seed))
    found = fitted.staged(held.features, fit.stages) if fit.stages else [fitted.probabilities(held.features)]
    return found, fitted.converged


def _merits(metric: Metric, held: Sample, answers: Sequence[Floats]) -> Iterator[float]:
    if metric == "auc":
        return (auc(held.labels, answer, held.weights) for answer in answers)
    if metric == "log_loss":
        return (-log_loss(held.labels, answer, held.weights) for answer in answers)
    matrices = [confusion_matrix(held.labels, it.argmax(axis=1), held.n_classes, held.weights) for it in answers]
    return iter(from_confusion(np.array(matrices))[metric].tolist())
