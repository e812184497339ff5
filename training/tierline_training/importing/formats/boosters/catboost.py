"""Translate CatBoost's JSON dump, with the target statistics that it keeps for categories and their combinations.

The model holds its categories only as hashes, so their names come from the book.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tierline.engine.crossed import hashed
from tierline.engine.trees import Tree
from tierline_training.importing.formats.boosters.splits import Boosted, BoosterDump, SplitSignals, untouched
from tierline_training.importing.formats.inputs import AS_TEXT
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.scores import CrossedSignal, Forest, Probability, Score
from tierline_training.importing.translation.signals import INVALID, Signal, unsupported
from tierline_training.learners.catalogue.lightgbm import read_tree

_EMPTY_KEY = -1


class CatBoostDump(BoosterDump):
    library = "CatBoost"

    def __init__(self, dump: dict[str, Any], hashes: Callable[[list[str]], Mapping[str, int]]) -> None:
        self._hashes = hashes
        self._dump, info, about = dump, dump["features_info"], dump["model_info"]
        loss = about.get("params", {}).get("loss_function", {}).get("type", "unknown")
        if loss not in ("Logloss", "CrossEntropy"):
            raise unsupported(f"CatBoost's loss function {loss}", "Import a model of two classes with Logloss")
        if other := next((kind for kind in ("text", "embedding") if info.get(f"{kind}_features")), None):
            raise unsupported(f"CatBoost's {other} features")
        self._numbers, self._categories = info.get("float_features", []), info.get("categorical_features", [])
        self._statistics = info.get("ctrs", [])
        features = sorted([*self._numbers, *self._categories], key=lambda it: it["flat_feature_index"])
        self.n_features = len(names := [it.get("feature_id", "") for it in features])
        self.names = [] if not all(names) or names == list(map(str, range(len(names)))) else names
        self.is_category = [any(it is other for other in self._categories) for it in features]
        labels = about.get("class_params", {}).get("class_names") or []
        self.classes = (labels[0], labels[1]) if len(labels) == 2 else None

    def translate(self, inputs: Sequence[Signal], book: BookColumns) -> Boosted:
        numbers = [inputs[it["flat_feature_index"]].then("float32") for it in self._numbers]
        named = [inputs[it["flat_feature_index"]] for it in self._categories]
        listed = list(map(book.values_of, named))
        words = [[] if signal.is_finite else book.null_words(signal.field) for signal in named]
        known = self._hashes(sorted({str(value) for own in (*listed, *words) for value in own})) if named else {}
        codes = []
        for at, signal in enumerate(named):
            learnt = self._learnt(at)
            values = [*listed[at], *(it for it in words[at] if learnt and _key(known[it]) in learnt)]
            table = {value: known[str(value)] for value in values}
            # A category that the book lacks may be one that the model knows, unless all of those are accounted for.
            is_whole = learnt is not None and learnt <= set(map(_key, table.values()))
            codes.append(signal.lookup(table, 0 if is_whole else INVALID).filled(INVALID))
        splits = SplitSignals(numbers)
        n_plain = sum(len(it.get("borders") or ()) for it in self._numbers)
        n_plain += sum(len(it.get("values") or ()) for it in self._categories)
        statistics = [at for at, it in enumerate(self._statistics) for _ in it["borders"]]

        def split(test: dict[str, Any]) -> tuple[int, float, bool]:
            if test["split_type"] == "OneHotFeature":
                at = test["cat_feature_index"]
                return splits.of_set(at, codes[at], [test["value"]], 1), 0.5, True
            if test["split_type"] == "OnlineCtr":
                at = statistics[test["split_index"] - n_plain]
                place = splits.place(("statistic", at), lambda: self._statistic(self._statistics[at], numbers, codes))
                return place, float(np.float32(test["border"])), True
            at = test["float_feature_index"]
            return at, float(np.float32(test["border"])), not self._missing_high(at)

        scale, bias = self._dump["scale_and_bias"]
        trees = [read_tree(_nested(root), 0, scale, split) for root in self._dump.get("trees", ())]
        for tree in self._dump.get("oblivious_trees", ()):
            tests = np.reshape([split(test) for test in tree["splits"] or ()], (-1, 3))
            values = scale * np.array(tree["leaf_values"], np.float64)
            features = tests[:, 0].astype(np.int64)
            trees.append(Tree.oblivious(features, tests[:, 1], tests[:, 2], tree["leaf_weights"], values, 0))
        score = Score.of(Forest(trees, splits.signals), float(np.sum(bias)))
        as_text = untouched(inputs, [AS_TEXT if it else None for it in self.is_category])
        return Boosted(Probability.of_log_odds(score), [*numbers, *codes], as_text)

    def _missing_high(self, feature: int) -> bool:
        return self._numbers[feature].get("nan_value_treatment") == "AsTrue"

    def _learnt(self, feature: int) -> set[int] | None:
        """Return the keys of the categories that the model tells apart, or None if they are only in combinations."""
        own = {"cat_feature_index": feature, "combination_element": "cat_feature_value"}
        keys = set(map(_key, self._categories[feature].get("values") or ()))
        if alone := next((it for it in self._statistics if it["elements"] == [own]), None):
            return keys | set(self._counts(alone)[0].tolist())
        return None if any(own in it["elements"] for it in self._statistics) else keys

    def _counts(self, statistic: dict[str, Any]) -> tuple[Any, Any]:
        """Return the rising keys, and their counts with a last row of zeros."""
        table = self._dump["ctr_data"][statistic["identifier"]]
        rows = np.array(table["hash_map"], object).reshape(-1, table["hash_stride"])
        keys = np.array(list(map(int, rows[:, 0])), np.uint64).view(np.int64)
        order = np.argsort(keys)
        order = order[keys[order] != _EMPTY_KEY]
        return keys[order], np.pad(rows[order, 1:].astype(np.float32), ((0, 1), (0, 0)))

    def _statistic(self, statistic: dict[str, Any], numbers: list[Signal], codes: list[Signal]) -> CrossedSignal:
        parts = []
        for element in statistic["elements"]:
            if element["combination_element"] == "float_feature":
                at = element["float_feature_index"]
                parts.append(numbers[at].ranks([np.float32(element["border"])]).filled(int(self._missing_high(at))))
            elif element["combination_element"] == "cat_feature_exact_value":
                parts.append(codes[element["cat_feature_index"]].lookup({element["value"]: 1}, 0))
            else:
                parts.append(codes[element["cat_feature_index"]])
        keys, counts = self._counts(statistic)
        kind, border = statistic["ctr_type"], statistic["target_border_idx"]
        if kind in ("Counter", "FeatureFreq"):
            part, whole = (
                counts[:, 0],
                np.float32(self._dump["ctr_data"][statistic["identifier"]]["counter_denominator"]),
            )
        elif kind in ("Borders", "Buckets"):
            part, whole = (
                counts[:, border] if kind == "Buckets" else counts[:, border + 1 :].sum(axis=1),
                counts.sum(axis=1),
            )
        else:
            raise unsupported(f"CatBoost's category statistic {kind}")
        first, second, shift, scale = (
            np.float32(statistic[name]) for name in ("prior_numerator", "prior_denomerator", "shift", "scale")
        )
        return CrossedSignal(tuple(parts), keys, ((part + first) / (whole + second) + shift) * scale)


def _key(category_hash: int) -> int:
    return int(hashed(0, np.array([category_hash], np.int64))[0])


def _nested(node: dict[str, Any]) -> dict[str, Any]:
    """Give a tree that is not symmetric the layout of LightGBM's dump."""
    if "split" not in node:
        return {"leaf_value": node["value"], "leaf_count": node["weight"]}
    left, right = _nested(node["left"]), _nested(node["right"])
    rows = sum(child["leaf_count" if "leaf_count" in child else "internal_count"] for child in (left, right))
    return {**node["split"], "left_child": left, "right_child": right, "internal_count": rows}
