"""Translate LightGBM's dump. It compares in float64."""

from collections.abc import Sequence
from typing import Any

from tierline_training.importing.formats.boosters.splits import Boosted, BoosterDump, SplitSignals, coded, untouched
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.scores import Forest, Probability, Score
from tierline_training.importing.translation.signals import KEEP, BadModel, Signal, below, unsupported
from tierline_training.learners.catalogue.lightgbm import ZERO, numeric_split, read_tree


class LightGBMDump(BoosterDump):
    library = "LightGBM"

    def __init__(self, dump: dict[str, Any]) -> None:
        self._dump = dump
        objective, *settings = dump.get("objective", "custom").split()
        if objective not in ("binary", "cross_entropy", "multiclass"):
            raise unsupported(f"LightGBM's objective {objective}", "Import a model with the objective binary")
        if dump["num_class"] > 2:
            raise unsupported("a model of more than two classes", "Import a model of good and bad loans")
        slope = float(dict(it.partition(":")[::2] for it in settings).get("sigmoid", 1))
        if dump["average_output"]:
            slope /= len(dump["tree_info"]) / dump["num_class"]
        self._weights = [slope] if dump["num_class"] == 1 else [-slope, slope]
        self.n_features = len(names := dump["feature_names"])
        self.names = [] if names == [f"Column_{at}" for at in range(len(names))] else names
        self.is_category = [bool(dump["feature_infos"].get(name, {}).get("values")) for name in names]
        for listed in dump["categorical"] or ():
            if isinstance(listed, int):
                self.is_category[listed] = True

    def _categories(self, is_text: Sequence[bool]) -> list[list[Any] | None]:
        """The model lists the categories of each pandas column that had them, and not which columns those were."""
        listed = self._dump.get("pandas_categorical") or []
        with_text = [first or second for first, second in zip(self.is_category, is_text, strict=True)]
        for chosen in (with_text, is_text, [False] * len(is_text)):
            if sum(chosen) == len(listed):
                remaining = iter(listed)
                return [next(remaining) if has_list else None for has_list in chosen]
        raise BadModel(
            f"The model lists the categories of {len(listed)} pandas columns, and does not say which of its features "
            "they were. Fit it with every such column, and no other, among its categorical features."
        )

    def translate(self, inputs: Sequence[Signal], book: BookColumns) -> Boosted:
        is_text = list(map(book.holds_text, inputs))
        categories = self._categories(is_text)
        # Without a list, only a column of codes is no number. Text there is refused.
        are_numbers = [
            not (own or signal.is_finite) and (text or not is_category)
            for signal, own, text, is_category in zip(inputs, categories, is_text, self.is_category, strict=True)
        ]
        inputs = [it.as_number() if is_number else it for it, is_number in zip(inputs, are_numbers, strict=True)]
        prepared = [coded(signal, own, None) for signal, own in zip(inputs, categories, strict=True)]
        splits = SplitSignals(prepared)

        def split(node: dict[str, Any]) -> tuple[int, float, bool]:
            feature, signal = node["split_feature"], prepared[node["split_feature"]]
            if node["decision_type"] == "==":
                return splits.of_set(feature, signal, list(map(int, str(node["threshold"]).split("||"))), 0), 0.5, False
            threshold, missing_left = numeric_split(node)[1:]
            if node["missing_type"] != "Zero":
                return feature, threshold, missing_left
            place = splits.place((feature, 0), lambda: signal.choose([below(-ZERO), ZERO], [KEEP, None, KEEP]))
            return place, threshold, node["default_left"]

        trees = []
        for index, tree in enumerate(self._dump["tree_info"]):
            leaf = tree["tree_structure"]
            while "left_child" in leaf:
                leaf = leaf["left_child"]
            if "leaf_coeff" in leaf:
                raise unsupported("LightGBM's linear trees")
            trees.append(read_tree(tree["tree_structure"], 0, self._weights[index % len(self._weights)], split))
        probability = Probability.of_log_odds(Score.of(Forest(trees, splits.signals)))
        return Boosted(probability, prepared, untouched(inputs, categories))
