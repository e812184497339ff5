"""Shared parts of the tree learners."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from tierline.engine.compiled_model import CompiledModel
from tierline.engine.trees import Tree, Trees
from tierline.prediction.link import Link
from tierline.runtime.arrays import Features, Floats
from tierline_training.learners.cumulative import join_splits, splits_of
from tierline_training.learners.estimators import FittedEstimator, LibraryLearner
from tierline_training.learners.interface import RAW_NUMBERS, FitOptions, FittedModel, Sample, link_to, logit_link

_LARGEST_THRESHOLD = 1e30


def split_thresholds(trees: Sequence[Tree]) -> dict[int, Floats]:
    splits = np.concatenate([tree.left for tree in trees]) >= 0
    features = np.concatenate([tree.feature for tree in trees])[splits]
    thresholds = np.concatenate([tree.threshold for tree in trees])[splits].astype(np.float64)
    finite = np.abs(thresholds) < _LARGEST_THRESHOLD
    return {int(feature): np.unique(thresholds[finite & (features == feature)]) for feature in np.unique(features)}


def shares(figures: Any) -> Floats:
    figures = np.asarray(figures, np.float64)
    return figures / (figures.sum() or 1.0)


class FittedTrees(FittedEstimator):
    @abstractmethod
    def read_trees(self) -> tuple[list[Tree], Floats]:
        """Read the trees and intercepts from the library's own dump."""

    @cached_property
    def _dump(self) -> tuple[list[Tree], Floats]:
        return self.read_trees()

    def prepared(self, features: Features) -> Features:
        return features

    def link(self) -> Link:
        return logit_link(self.n_classes)

    def export(self) -> tuple[CompiledModel, Link]:
        return Trees(*self._dump, self.n_features), self.link()

    def thresholds(self) -> Mapping[int, Floats]:
        return split_thresholds(self._dump[0])


def read_nodes(nodes: Any, values: Floats) -> Tree:
    """Read a scikit-learn estimator's `tree_`, with these values for its nodes."""
    children = nodes.children_left, nodes.children_right
    return Tree(
        nodes.feature, nodes.threshold, *children, nodes.missing_go_to_left, nodes.weighted_n_node_samples, values
    )


def voting_constraints(sample: Sample) -> list[int] | None:
    """scikit-learn takes none beside missing values. What then reverses is measured and reported."""
    return sample.monotone if any(sample.monotone) and not np.isnan(sample.features).any() else None


class VotingTrees(FittedTrees):
    """Wraps a scikit-learn tree or forest, whose leaves hold class shares."""

    def __init__(self, estimator: Any, sample: Sample) -> None:
        super().__init__(estimator.set_params(monotonic_cst=voting_constraints(sample)), sample)

    @property
    def _members(self) -> list[Any]:
        return getattr(self.estimator, "estimators_", [self.estimator])

    def probabilities(self, features: Features) -> Floats:
        # A forest's own method adds up its trees in the order that its threads finish.
        return self.staged(features, [len(self._members)])[0]

    def staged(self, features: Features, sizes: Sequence[int]) -> list[Floats]:
        features = np.ascontiguousarray(features)
        votes, stages = np.zeros((len(features), self.n_classes)), {}
        for size, member in enumerate(self._members[: max(sizes)], 1):
            votes += member.predict_proba(features, check_input=False)
            if size in sizes:
                stages[size] = votes / size
        return [stages[size] for size in sizes]

    def read_trees(self) -> tuple[list[Tree], Floats]:
        trees = [read_nodes(it.tree_, it.tree_.value[:, 0] / len(self._members)) for it in self._members]
        return trees, np.zeros(self.n_classes)

    def link(self) -> Link:
        return link_to(self.n_classes, "probability")

    def importances(self) -> Mapping[str, Floats]:
        return {"impurity": self.estimator.feature_importances_}


class Boosting(LibraryLearner):
    preprocessing = RAW_NUMBERS
    staged_setting = "trees"
    most_directed_classes = 3
    always_cumulative: ClassVar[bool] = False

    def _fit(self, sample: Sample, options: FitOptions) -> FittedModel:
        # A constraint on each class's logit says nothing about risk; one on each cumulative split does.
        problems = splits_of(sample) if self.always_cumulative or any(sample.monotone) else [sample]
        seed, threads = options.seed, options.threads
        return join_splits([self._boost(self.estimator(it.n_classes, seed, threads), it) for it in problems])

    @abstractmethod
    def _boost(self, estimator: Any, sample: Sample) -> FittedModel:
        """Give the estimator the sample's monotone constraints, in the type that its library takes, and fit it."""
