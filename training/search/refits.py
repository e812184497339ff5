"""Fit a learner again and again on one fold's rows, with other columns each time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from training.learners.interface import Fitted, Learner, Run
from training.learners.sample import Sample

_MOST_COUNTS_KEPT = 10_000_000


class Refitter:
    """Each fit is the one that `Learner.fit` makes, but holds good only until the next."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self._sample = sample
        self._run = Run(seed)
        self._forest: _Forest | None = None

    def fit(self, learner: Learner, columns: Sequence[int]) -> Fitted:
        sample = self._sample.columns(columns)
        if self._forest and self._forest.learner == learner:
            return self._forest.replant(sample)
        fitted = learner.fit(sample, self._run)
        if learner.name == "forest" and learner.model_dump()["trees"] * len(sample.labels) <= _MOST_COUNTS_KEPT:
            self._forest = _Forest(learner, fitted)
        return fitted


class _Forest:
    """On a small book, scikit-learn spends longer setting a tree up than growing it.

    The trees' seeds and bootstrap samples depend on the rows alone, so the first forest's serve for all the others.
    """

    def __init__(self, learner: Learner, fitted: Any) -> None:
        self.learner = learner
        self._fitted = fitted
        self._random = np.random.RandomState()
        self._trees: list[tuple[Any, int, Any]] = []

    def replant(self, sample: Sample) -> Fitted:
        forest = self._fitted.estimator
        self._trees = self._trees or [
            (tree, tree.random_state, np.bincount(rows, minlength=len(sample.labels)).astype(np.float64))
            for tree, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True)
        ]
        # Only a tree that checks its input finds the missing values in it.
        has_gaps = bool(np.isnan(sample.features).any())
        for tree, seed, counts in self._trees:
            self._random.seed(seed)
            tree.random_state = self._random
            tree.fit(sample.features, sample.labels, sample_weight=counts, check_input=has_gaps)
        return self._fitted
