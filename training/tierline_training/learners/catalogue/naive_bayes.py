"""Naive Bayes, with a normal or a kernel density for each feature in each class."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB

from tierline.engine.compiled_model import CompiledModel
from tierline.engine.naive_bayes import Density, NaiveBayes
from tierline.prediction.link import Link
from tierline.runtime.arrays import Floats, Integers
from tierline_training.learners.estimators import FittedEstimator, LibraryLearner
from tierline_training.learners.interface import BadLearner, FitOptions, FittedModel, Sample, link_to

_CELLS_PER_BANDWIDTH = 4


class Bayes(LibraryLearner):
    density: Literal["gaussian", "kernel"] = "gaussian"
    smoothing: Annotated[float, Field(ge=1e-15, le=1e3)] = 1e-9
    """The share of the largest feature's variance that is added to every variance."""

    def estimator(self, n_classes: int, seed: int, threads: int = 1) -> Any:
        return (GaussianNB if self.density == "gaussian" else KernelNB)(var_smoothing=self.smoothing)

    def _fit(self, sample: Sample, options: FitOptions) -> FittedModel:
        if not np.ptp(sample.features, axis=0).any():
            raise BadLearner("The naive_bayes learner needs a feature that varies. Check the recipe's features.")
        return FittedBayes(self.estimator(sample.n_classes, options.seed), sample)


class KernelNB(ClassifierMixin, BaseEstimator):
    """Uses normal kernels with Scott's bandwidth. Values are pooled on a grid, so the size does not grow with rows."""

    def __init__(self, var_smoothing: float = 1e-9) -> None:
        self.var_smoothing = var_smoothing

    def fit(self, features: Floats, labels: Integers, sample_weight: Floats | None = None) -> Self:
        weights = np.ones(len(labels)) if sample_weight is None else sample_weight
        self.classes_ = np.unique(labels)
        self.class_prior_ = np.bincount(labels, weights) / weights.sum()
        added = self.var_smoothing * features.var(axis=0).max()
        members = [(labels == label) & (weights > 0) for label in self.classes_]
        self.densities_ = [[_estimate(values, weights[rows], added) for values in features[rows].T] for rows in members]
        return self

    def predict_proba(self, features: Floats) -> Floats:
        joint = np.tile(np.log(self.class_prior_), (len(features), 1))
        for column, values in enumerate(features.T):
            distinct, positions = np.unique(values, return_inverse=True)
            for label, densities in enumerate(self.densities_):
                centres, bandwidth, weights = densities[column]
                exponents = np.log(weights / bandwidth) - ((distinct[:, None] - centres) / bandwidth) ** 2 / 2
                joint[:, label] += logsumexp(exponents, axis=1)[positions]
        return softmax(joint, axis=1)

    def predict(self, features: Floats) -> Integers:
        return self.predict_proba(features).argmax(axis=1)


def _estimate(values: Floats, weights: Floats, added_variance: float) -> tuple[Floats, float, Floats]:
    variance = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights)
    bandwidth = float(np.sqrt(variance * len(values) ** -0.4 + added_variance))
    cell = bandwidth / _CELLS_PER_BANDWIDTH
    cells, positions = np.unique(np.rint(values / cell), return_inverse=True)
    return cells * cell, bandwidth, np.bincount(positions, weights) / weights.sum()


class FittedBayes(FittedEstimator):
    def export(self) -> tuple[CompiledModel, Link]:
        return read_densities(self.estimator), link_to(self.n_classes, "softmax")


def read_densities(model: Any) -> NaiveBayes:
    if isinstance(model, KernelNB):
        densities = [[Density(*density) for density in of_class] for of_class in model.densities_]
    else:
        densities = [
            [Density([mean], deviation) for mean, deviation in zip(means, deviations, strict=True)]
            for means, deviations in zip(model.theta_, np.sqrt(model.var_), strict=True)
        ]
    return NaiveBayes(model.class_prior_, densities)


LEARNER = Bayes
