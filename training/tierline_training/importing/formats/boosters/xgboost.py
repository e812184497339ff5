"""Translate XGBoost's JSON dump."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from tierline_training.importing.formats.boosters.splits import Boosted, BoosterDump, SplitSignals, coded, untouched
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.scores import Forest, Probability, Score
from tierline_training.importing.translation.signals import BadModel, Signal, key_of, unsupported
from tierline_training.learners.catalogue.xgboost import read_intercepts, read_tree

_LOGISTIC, _SOFTMAX = ("binary:logistic", "reg:logistic"), "multi:softprob"


class XGBoostDump(BoosterDump):
    library = "XGBoost"

    def __init__(self, dump: bytes, all_trees: bool = False) -> None:
        learner = orjson.loads(dump)["learner"]
        booster, self._sizes = learner["gradient_booster"], learner["learner_model_param"]
        objective, self._n_outputs = learner["objective"]["name"], max(1, int(self._sizes["num_class"]))
        if booster["name"] not in ("gbtree", "dart"):
            raise unsupported(f"XGBoost's {booster['name']} booster", "Import one of trees")
        if objective not in (*_LOGISTIC, _SOFTMAX):
            raise unsupported(f"XGBoost's objective {objective}", "Import a model with binary:logistic")
        if self._n_outputs > 2 or int(self._sizes.get("num_target", 1)) > 1:
            raise unsupported("a model of more than two classes", "Import a model of good and bad loans")
        self._model = booster.get("gbtree", booster)["model"]
        self._weights = booster.get("weight_drop") or [1.0] * len(self._model["trees"])
        self.n_features = int(self._sizes["num_feature"])
        self.names = learner.get("feature_names") or []
        self.is_category = [kind == "c" for kind in learner.get("feature_types") or [""] * self.n_features]
        listed = self._model.get("cats", {}).get("enc") or [{}] * self.n_features
        self.categories = [_categories(it) for it in listed]
        """None for a number, and for a category whose names the model does not hold."""
        self.rounds = n_rounds = len(self._model["iteration_indptr"]) - 1
        if (best := int(learner["attributes"].get("best_iteration", n_rounds)) + 1) < n_rounds and not all_trees:
            self.rounds = best
            self.notes = [
                f"It stopped early, so the best {best:,} of its {n_rounds:,} rounds are used, as XGBClassifier does. "
                "Booster.predict uses them all, as does --all-trees."
            ]

    def translate(self, inputs: Sequence[Signal], book: BookColumns) -> Boosted:
        for signal, is_category, listed in zip(inputs, self.is_category, self.categories, strict=True):
            if is_category and book.holds_text(signal):
                _check_names(signal.field, listed, book)
        prepared = [
            coded(signal, categories) if is_category else signal.then("float32")
            for signal, categories, is_category in zip(inputs, self.categories, self.is_category, strict=True)
        ]
        splits, trees = SplitSignals(prepared), []
        signs = [1.0] if self._n_outputs == 1 else [-1.0, 1.0]
        n_trees = self._model["iteration_indptr"][self.rounds]
        for nodes, output, weight in zip(
            self._model["trees"][:n_trees], self._model["tree_info"], self._weights, strict=False
        ):
            if int(nodes["tree_param"].get("size_leaf_vector", 1)) > 1:
                raise unsupported("XGBoost's multi_output_tree strategy")
            tree = read_tree(nodes, 0)
            features, thresholds = np.array(tree.feature), np.array(tree.threshold)
            if not ((features >= 0) & (features < self.n_features))[np.asarray(tree.left) >= 0].all():
                raise ValueError("a split is on a feature that the model does not have")
            sets = (nodes.get(f"categories_{part}", ()) for part in ("nodes", "segments", "sizes"))
            for node, start, size in zip(*sets, strict=True):
                feature, listed = int(features[node]), nodes["categories"][start : start + size]
                features[node], thresholds[node] = splits.of_set(feature, prepared[feature], listed, 1), 0.5
            value = signs[output] * weight * np.asarray(tree.value, np.float64)
            trees.append(replace(tree, feature=features, threshold=thresholds, value=value))
        intercept = float(np.broadcast_to(read_intercepts(self._sizes), len(signs)) @ signs)
        probability = Probability.of_log_odds(Score.of(Forest(trees, splits.signals), intercept))
        return Boosted(probability, prepared, untouched(inputs, self.categories))


def _check_names(field: str, listed: list[Any] | None, book: BookColumns) -> None:
    if listed is None:
        raise BadModel(
            f"The model splits on the categories of {field} and does not hold their names, as before XGBoost 3.1. "
            "Put each category's code in the book in place of its name, or fit the model again."
        )
    # XGBoost 3.2 counts such a name's characters and stores its bytes, which shifts every name after it.
    if not all(str(it).isascii() for it in listed) and not set(map(key_of, listed)) <= set(book.categories(field)):
        raise BadModel(
            f"XGBoost stored the categories of {field} garbled, as it can where they are not plain ASCII. "
            "Encode them in a scikit-learn pipeline, and import that."
        )


def _categories(listed: dict[str, Any]) -> list[Any] | None:
    if not listed.get("values"):
        return None
    if "offsets" not in listed:
        return listed["values"]
    text = bytes(byte % 256 for byte in listed["values"])
    return [text[start:end].decode(errors="replace") for start, end in pairwise(listed["offsets"])]
