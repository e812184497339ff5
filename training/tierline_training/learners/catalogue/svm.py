"""A support vector machine, with Platt's sigmoid on cross-validated margins."""

from collections.abc import Sequence
from itertools import combinations
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC

from tierline.engine.compiled_model import CompiledModel
from tierline.engine.sampled import Background
from tierline.engine.svm import MAX_DEGREE, Kernel, Svm
from tierline.prediction.link import Link
from tierline_training.learners.estimators import (
    MOST_ROWS,
    SAMPLED_REASONS,
    BackgroundSampler,
    FittedEstimator,
    LibraryLearner,
)
from tierline_training.learners.interface import (
    BadLearner,
    Count,
    FitOptions,
    FittedModel,
    Positive,
    Sample,
    logit_link,
)

_PLATT_FOLDS = 3


class SupportVectors(LibraryLearner):
    kernel: Literal["rbf", "linear", "sigmoid", "poly"] = "rbf"
    cost: Positive = 1.0
    gamma: Literal["scale", "auto"] | Positive = "scale"
    degree: Annotated[int, Field(ge=1, le=MAX_DEGREE)] = 3
    iterations: Count = 100_000

    def estimator(self, n_classes: int, seed: int, threads: int = 1) -> Any:
        return CalibratedClassifierCV(self.machine(), cv=_PLATT_FOLDS, ensemble=False)

    def machine(self) -> Any:
        """Return the uncalibrated SVM, which is enough for a search that only ranks and classifies."""
        return SVC(kernel=self.kernel, C=self.cost, gamma=self.gamma, degree=self.degree, max_iter=self.iterations)

    def _fit(self, sample: Sample, options: FitOptions) -> FittedModel:
        if len(sample.labels) > MOST_ROWS:
            raise BadLearner(f"The svm learner takes at most {MOST_ROWS:,} training rows. Choose another learner.")
        if np.bincount(sample.labels).min() < _PLATT_FOLDS:
            raise BadLearner(f"The svm learner needs {_PLATT_FOLDS} rows of each class in every fold. Add more rows.")
        try:
            return FittedSupportVectors(self.estimator(sample.n_classes, options.seed), sample, options.seed)
        except ValueError as failure:
            if "not finite" not in str(failure):
                raise
            raise BadLearner("The svm learner's kernel overflowed. Scale the features, or lower gamma.") from None


class FittedSupportVectors(FittedEstimator):
    def __init__(self, estimator: Any, sample: Sample, seed: int) -> None:
        super().__init__(estimator, sample)
        self._background = BackgroundSampler(sample, seed)
        (self._calibrated,) = estimator.calibrated_classifiers_
        machine = self._calibrated.estimator
        self.converged = machine.fit_status_ == 0
        held = f"The bundle holds {len(machine.support_):,} training rows as support vectors. They are personal data."
        self.disclosures = (held, SAMPLED_REASONS)

    def export(self) -> tuple[CompiledModel, Link]:
        machine, sigmoids = self._calibrated.estimator, self._calibrated.calibrators
        slopes, offsets = [sigmoid.a_ for sigmoid in sigmoids], [sigmoid.b_ for sigmoid in sigmoids]
        return read_machine(machine, slopes, offsets, self._background.draw()), logit_link(self.n_classes)


def read_machine(machine: Any, slopes: Sequence[float], offsets: Sequence[float], background: Background) -> Svm:
    owners = np.repeat(np.arange(len(machine.classes_)), machine.n_support_)
    # A vector has a coefficient against each other class in turn, skipping its own.
    coefficients = [
        np.select([owners == first, owners == second], [machine.dual_coef_[second - 1], machine.dual_coef_[first]])
        for first, second in combinations(range(len(machine.classes_)), 2)
    ]
    # Only this attribute holds the number that "scale" or "auto" stood for.
    kernel = Kernel(machine.kernel, float(machine._gamma), machine.degree, machine.coef0)
    vectors, intercepts = machine.support_vectors_, machine.intercept_
    return Svm(vectors, np.column_stack(coefficients), intercepts, kernel, slopes, offsets, background)


LEARNER = SupportVectors
