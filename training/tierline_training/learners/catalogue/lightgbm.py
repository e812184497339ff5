"""Gradient-boosted trees by LightGBM."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from lightgbm import Booster, LGBMClassifier
from pydantic import Field

from tierline.engine.trees import Tree
from tierline.runtime.arrays import Features, Floats
from tierline_training.learners.interface import (
    Count,
    DepthOrUnlimited,
    FittedModel,
    Penalty,
    Rate,
    Sample,
    Share,
    TreeCount,
)
from tierline_training.learners.trees import Boosting, FittedTrees, shares

# Left to itself, LightGBM picks its memory layout by timing both.
REPRODUCIBLE: dict[str, Any] = {"deterministic": True, "force_col_wise": True, "verbosity": -1}
# LightGBM reads anything this close to zero as zero.
ZERO = float(np.float32(1e-35))


class LightGBM(Boosting):
    trees: TreeCount = 300
    depth: DepthOrUnlimited = 6
    leaves: Annotated[int, Field(ge=2, le=4096)] = 31
    rate: Rate = 0.05
    subsample: Share = 1.0
    column_sample: Share = 1.0
    min_leaf: Count = 20
    penalty: Penalty = 0.0

    def estimator(self, n_classes: int, seed: int, threads: int = 1) -> Any:
        settings: dict[str, Any] = {
            "n_estimators": self.trees,
            "max_depth": self.depth or -1,
            "num_leaves": self.leaves,
            "learning_rate": self.rate,
            "subsample": self.subsample,
            "subsample_freq": int(self.subsample < 1),
            "colsample_bytree": self.column_sample,
            "min_child_samples": self.min_leaf,
            "reg_lambda": self.penalty,
        }
        return LGBMClassifier(random_state=seed, n_jobs=threads, **settings | REPRODUCIBLE)

    def _boost(self, estimator: Any, sample: Sample) -> FittedModel:
        if any(sample.monotone):
            estimator.set_params(monotone_constraints=sample.monotone)
        return FittedLightGBM(estimator, sample)


class FittedLightGBM(FittedTrees):
    def probabilities(self, features: Features) -> Floats:
        return self.staged(features, [self.estimator.n_estimators])[0]

    def staged(self, features: Features, sizes: Sequence[int]) -> list[Floats]:
        booster, threads = self.estimator.booster_, self.estimator.n_jobs
        stages = [booster.predict(features, num_iteration=size, num_threads=threads) for size in sizes]
        return [np.column_stack([1 - stage, stage]) if stage.ndim == 1 else stage for stage in stages]

    def read_trees(self) -> tuple[list[Tree], Floats]:
        booster = self.estimator.booster_
        return read_booster(booster), np.zeros(booster.num_model_per_iteration())

    def importances(self) -> Mapping[str, Floats]:
        return {"gain": shares(self.estimator.booster_.feature_importance("gain"))}


def read_booster(booster: Booster, weight: float = 1.0, first_output: int = 0) -> list[Tree]:
    """Read the trees, with their leaves times `weight`. The first ones hold the intercepts."""
    n_outputs = booster.num_model_per_iteration()
    dumps = booster.dump_model()["tree_info"]
    return [read_tree(dump["tree_structure"], first_output + dump["tree_index"] % n_outputs, weight) for dump in dumps]


def numeric_split(node: dict[str, Any]) -> tuple[int, float, bool]:
    """Return a split's feature, its threshold, and whether a missing value goes left."""
    threshold = node["threshold"]
    # Where training had no missing value, one is read as zero.
    missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
    return node["split_feature"], math.nextafter(-ZERO, -1) if threshold == -ZERO else threshold, missing_left


def read_tree(
    root: dict[str, Any],
    output: int,
    weight: float,
    split: Callable[[dict[str, Any]], tuple[int, float, bool]] = numeric_split,
) -> Tree:
    nodes = [root]
    rows: list[tuple[int, float, int, int, bool, float, float]] = []
    for node in nodes:  # The list grows as children are found.
        if "leaf_value" in node:
            rows.append((0, 0.0, -1, -1, False, node.get("leaf_count", 1), node["leaf_value"] * weight))
            continue
        (tested, threshold, missing_left), left = split(node), len(nodes)
        rows.append((tested, threshold, left, left + 1, missing_left, node["internal_count"], 0.0))
        nodes += node["left_child"], node["right_child"]
    feature, thresholds, lefts, rights, missing, cover, value = map(np.array, zip(*rows, strict=True))
    return Tree(feature, thresholds, lefts, rights, missing, cover, value, output)


LEARNER = LightGBM
