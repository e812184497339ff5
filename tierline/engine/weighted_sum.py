"""A weighted sum of exact models: a blend in log-odds, a bag, or one model for each cumulative split.

Shapley values are linear in the model, so the sum's are exact too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tierline.engine.additive import Additive
from tierline.engine.checks import MAX_FEATURES, MAX_OUTPUTS, count, numbers, positions
from tierline.engine.compiled_model import Arrays, CompiledModel
from tierline.engine.crossed import Crossed
from tierline.engine.naive_bayes import NaiveBayes
from tierline.engine.recoded import Recoded
from tierline.engine.trees import Trees
from tierline.runtime.arrays import Features, Floats, Integers, kernel

MAX_PARTS = 64
EXACT_MODELS: dict[str, type[CompiledModel]] = {
    compiled.kind: compiled for compiled in (Trees, Recoded, Crossed, Additive, NaiveBayes)
}


@dataclass(frozen=True)
class Part:
    """Adds `compiled.outputs @ mixing`. The model reads the features at the given positions, or all of them."""

    compiled: CompiledModel
    mixing: ArrayLike
    features: ArrayLike | None = None


class WeightedSum(CompiledModel):
    kind = "weighted_sum"

    def __init__(self, parts: Sequence[Part], n_features: int) -> None:
        count("parts", len(parts), MAX_PARTS)
        self.n_features = count("features", n_features, MAX_FEATURES)
        self.n_outputs = count("outputs", numbers("weights", parts[0].mixing, (None, None)).shape[1], MAX_OUTPUTS)
        self._parts: list[tuple[CompiledModel, Floats, Integers]] = []
        for part in parts:
            compiled = part.compiled
            mixing = numbers("weights", part.mixing, (compiled.n_outputs, self.n_outputs))
            read = np.arange(n_features) if part.features is None else part.features
            read = positions("parts' features", read, (compiled.n_features,), n_features)
            if isinstance(compiled, WeightedSum):
                self._parts += [(inner, times(weights, mixing), read[own]) for inner, weights, own in compiled._parts]
            elif compiled.kind in EXACT_MODELS:
                self._parts.append((compiled, mixing, read))
            else:
                raise ValueError(
                    f"a blend cannot hold a model of the kind {compiled.kind!r}, whose reasons are sampled"
                )
        count("parts", len(self._parts), MAX_PARTS)

    def outputs(self, features: Features) -> Floats:
        features = self._checked(features)
        outputs = np.zeros((len(features), self.n_outputs))
        for compiled, mixing, read in self._parts:
            outputs += times(compiled.outputs(features.take(read, axis=1)), mixing)
        return outputs

    def contributions(self, features: Features, weights: Floats) -> Floats:
        features, column = self._checked(features), self._checked_weights(weights).reshape(-1, 1)
        contributions = np.zeros(features.shape)
        for compiled, mixing, read in self._parts:
            own_weights = times(mixing, column).ravel()
            if any(own_weights.tolist()):
                add_columns(contributions, read, compiled.contributions(features.take(read, axis=1), own_weights))
        return contributions

    @property
    def explaining_cost(self) -> float:
        return sum(compiled.explaining_cost for compiled, _, _ in self._parts)

    def parts(self) -> tuple[dict[str, Any], Arrays]:
        described, arrays = store_parts(self._parts)
        return {"n_features": self.n_features, "parts": described}, arrays

    @classmethod
    def from_parts(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        return cls(restore_parts(settings["parts"], arrays, EXACT_MODELS), settings["n_features"])


def store_parts(parts: Sequence[tuple[CompiledModel, Floats, Integers]]) -> tuple[list[dict[str, Any]], Arrays]:
    """Return each part's kind and settings, and all their arrays under names that start with its number."""
    described = []
    arrays: dict[str, NDArray[Any]] = {}
    for index, (compiled, mixing, read) in enumerate(parts):
        settings, own = compiled.parts()
        described.append({"kind": compiled.kind, "settings": settings})
        arrays |= {f"{index}.{name}": array for name, array in {**own, "mixing": mixing, "read": read}.items()}
    return described, arrays


def restore_parts(
    stored: Sequence[Mapping[str, Any]], arrays: Arrays, kinds: Mapping[str, type[CompiledModel]]
) -> list[Part]:
    count("parts", len(stored), MAX_PARTS)
    parts = []
    for index, described in enumerate(stored):
        if described["kind"] not in kinds:
            raise ValueError(f"a blend cannot hold a model of the kind {described['kind']!r}")
        prefix = f"{index}."
        own = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
        parts.append(Part(kinds[described["kind"]].from_parts(described["settings"], own), own["mixing"], own["read"]))
    return parts


@kernel
def times(left: Floats, right: Floats) -> Floats:
    """The matrix product, always summed in the same order."""
    product = np.zeros((len(left), right.shape[1]))
    for row in range(len(left)):
        for inner in range(len(right)):
            for column in range(right.shape[1]):
                product[row, column] += left[row, inner] * right[inner, column]
    return product


@kernel
def add_columns(totals: Floats, columns: Integers, amounts: Floats) -> None:
    for row in range(len(totals)):
        for index, column in enumerate(columns):
            totals[row, column] += amounts[row, index]
