"""A random forest."""

from typing import Any, Literal

from sklearn.ensemble import RandomForestClassifier

from training.learners.interface import RAW_NUMBERS, Fitted, Run
from training.learners.library import LibraryLearner
from training.learners.sample import Sample
from training.learners.settings import Count, DepthOrUnlimited, Share, TreeCount
from training.learners.trees import VotingTrees


class Forest(LibraryLearner):
    wants = RAW_NUMBERS
    staged_setting = "trees"

    trees: TreeCount = 500
    depth: DepthOrUnlimited = 0
    criterion: Literal["gini", "entropy"] = "gini"
    min_leaf: Count = 1
    max_features: Literal["sqrt"] | Share = "sqrt"

    def estimator(self, n_classes: int, seed: int, threads: int = 1) -> Any:
        return RandomForestClassifier(
            self.trees,
            max_depth=self.depth or None,
            criterion=self.criterion,
            min_samples_leaf=self.min_leaf,
            max_features=self.max_features,
            random_state=seed,
            n_jobs=threads,
        )

    def _fit(self, sample: Sample, run: Run) -> Fitted:
        return VotingTrees(self.estimator(sample.n_classes, run.seed, run.threads), sample)


LEARNER = Forest
