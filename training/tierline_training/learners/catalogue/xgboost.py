"""Gradient-boosted trees by XGBoost."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import orjson
from pydantic import Field
from scipy.special import logit
from xgboost import XGBClassifier

from tierline.engine.thresholds import just_below
from tierline.engine.trees import Tree
from tierline.runtime.arrays import Features, Floats
from tierline_training.learners.interface import FittedModel, Penalty, Rate, Sample, Share, TreeCount
from tierline_training.learners.trees import Boosting, FittedTrees, shares


class XGBoost(Boosting):
    trees: TreeCount = 300
    depth: Annotated[int, Field(ge=1, le=30)] = 6
    rate: Rate = 0.05
    subsample: Share = 0.8
    column_sample: Share = 1.0
    gamma: Penalty = 0.0
    min_child_weight: Penalty = 1.0
    penalty: Penalty = 1.0

    def estimator(self, n_classes: int, seed: int, threads: int = 1) -> Any:
        return XGBClassifier(
            n_estimators=self.trees,
            max_depth=self.depth,
            learning_rate=self.rate,
            subsample=self.subsample,
            colsample_bytree=self.column_sample,
            gamma=self.gamma,
            min_child_weight=self.min_child_weight,
            reg_lambda=self.penalty,
            random_state=seed,
            n_jobs=threads,
        )

    def _boost(self, estimator: Any, sample: Sample) -> FittedModel:
        if any(sample.monotone):
            estimator.set_params(monotone_constraints=tuple(sample.monotone))
        return FittedXGBoost(estimator, sample)


class FittedXGBoost(FittedTrees):
    def staged(self, features: Features, sizes: Sequence[int]) -> list[Floats]:
        return [self.estimator.predict_proba(features, iteration_range=(0, size)).astype(np.float64) for size in sizes]

    def read_trees(self) -> tuple[list[Tree], Floats]:
        dump = orjson.loads(self.estimator.get_booster().save_raw("json"))["learner"]
        model = dump["gradient_booster"]["model"]
        trees = [read_tree(nodes, output) for nodes, output in zip(model["trees"], model["tree_info"], strict=True)]
        return trees, read_intercepts(dump["learner_model_param"])

    def importances(self) -> Mapping[str, Floats]:
        gains = self.estimator.get_booster().get_score(importance_type="total_gain")
        return {"gain": shares([gains.get(f"f{feature}", 0.0) for feature in range(self.n_features)])}


def read_tree(nodes: Mapping[str, Any], output: int) -> Tree:
    # One array holds a split's threshold and a leaf's value.
    numbers = np.array(nodes["split_conditions"], np.float32)
    children = nodes["left_children"], nodes["right_children"]
    missing_left, cover = nodes["default_left"], nodes["sum_hessian"]
    return Tree(nodes["split_indices"], just_below(numbers), *children, missing_left, cover, numbers, output)


def read_intercepts(parameters: Mapping[str, str]) -> Floats:
    """There is one for each class: a probability for two classes, and logits for more."""
    base = np.array(orjson.loads(parameters["base_score"]), np.float64, ndmin=1)
    return base if int(parameters["num_class"]) else logit(base)


LEARNER = XGBoost
