"""Trees that also split on numbers that are looked up by several features at once, as CatBoost's categories are.

A cross is one player in Shapley's game, and its features take equal parts of its contribution.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba.extending import register_jitable
from numpy.typing import ArrayLike, NDArray

from tierline.engine.checks import MAX_FEATURES, count, join, numbers, positions, shaped, split_up
from tierline.engine.compiled_model import Arrays, CompiledModel
from tierline.engine.trees import Trees
from tierline.runtime.arrays import Features, Floats, Integers, kernel

_MULTIPLIER = np.int64(0x4906BA494954CB65)


@dataclass(frozen=True)
class Cross:
    """Each feature picks a code by its position. The codes are hashed to a key, whose value is the cross's.

    `keys` rise. `values` has one more, for any other key, such as that of a missing feature.
    """

    features: ArrayLike
    codes: Sequence[ArrayLike]
    keys: ArrayLike
    values: ArrayLike


class Crossed(CompiledModel):
    """The trees read the given features and then the crosses."""

    kind = "crossed_trees"

    def __init__(self, trees: Trees, crosses: Sequence[Cross]) -> None:
        self._trees, self.n_outputs = trees, trees.n_outputs
        self.n_features = count("features", trees.n_features - len(crosses), MAX_FEATURES)
        read, codes, keys, values = [], [], [], []
        for cross in crosses:
            n_read = count("crossed features", len(cross.codes), MAX_FEATURES)
            read.append(positions("crossed features", cross.features, (n_read,), self.n_features))
            codes += [shaped("codes", each, (None,), "i") for each in cross.codes]
            keys.append(shaped("keys", cross.keys, (None,), "i"))
            values.append(numbers("crosses' values", cross.values, (len(keys[-1]) + 1,)))
        read_ends, code_ends, key_ends = (
            np.cumsum([0, *map(len, pieces)], dtype=np.int64) for pieces in (read, codes, keys)
        )
        self._read = read_ends, join(read, np.int64)
        self._tables = code_ends, join(codes, np.int64), key_ends, join(keys, np.int64), join(values, np.float32)

    def outputs(self, features: Features) -> Floats:
        return self._trees.outputs(self._with_crosses(features))

    def contributions(self, features: Features, weights: Floats) -> Floats:
        return _share_out(self._trees.contributions(self._with_crosses(features), weights), *self._read)

    def _with_crosses(self, features: Features) -> Features:
        return _with_crosses(self._checked(features), *self._read, *self._tables)

    @property
    def explaining_cost(self) -> float:
        return self._trees.explaining_cost + 0.03 * len(self._read[1])

    def parts(self) -> tuple[dict[str, Any], Arrays]:
        settings, arrays = self._trees.parts()
        code_ends, codes, key_ends, keys, values = self._tables
        own: dict[str, NDArray[Any]] = {"crossed": self._read[1], "codes": codes, "keys": keys, "values": values}
        ends = {"n_crossed": self._read[0], "n_codes": code_ends, "n_keys": key_ends}
        return settings, {**arrays, **own, **{name: np.diff(each) for name, each in ends.items()}}

    @classmethod
    def from_parts(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        read, keys = (split_up(name, arrays[name], arrays[f"n_{name}"]) for name in ("crossed", "keys"))
        n_codes = shaped("counts of codes", arrays["n_codes"], arrays["crossed"].shape)
        codes = iter(split_up("codes", arrays["codes"], n_codes))
        values = split_up("crosses' values", arrays["values"], [len(each) + 1 for each in keys])
        crosses = [
            Cross(features, [next(codes) for _ in features], *table)
            for features, *table in zip(read, keys, values, strict=True)
        ]
        return cls(Trees.from_parts(settings, arrays), crosses)


@register_jitable
def hashed(key: Any, code: Any) -> Any:
    """Take one more code into a 64-bit key, which starts at 0."""
    return _MULTIPLIER * (key + _MULTIPLIER * code)


@kernel
def _with_crosses(
    features: Features,
    read_ends: Integers,
    read: Integers,
    code_ends: Integers,
    codes: Integers,
    key_ends: Integers,
    keys: Integers,
    values: Features,
) -> Features:
    n_given, n_crosses = features.shape[1], len(read_ends) - 1
    result = np.empty((len(features), n_given + n_crosses), np.float32)
    for row in range(len(features)):
        for feature in range(n_given):
            result[row, feature] = features[row, feature]
        for cross in range(n_crosses):
            key, known = np.int64(0), True
            for at in range(read_ends[cross], read_ends[cross + 1]):
                position = features[row, read[at]]
                if 0 <= position < code_ends[at + 1] - code_ends[at]:
                    key = hashed(key, codes[code_ends[at] + int(position)])
                else:
                    known = False
            place, end = key_ends[cross], key_ends[cross + 1]
            span = end - place
            while span > 0:
                half = span // 2
                place += (span - half) * (keys[place + half] < key)
                span = half
            found = known and place < end and keys[place] == key
            result[row, n_given + cross] = values[cross + (place if found else end)]
    return result


@kernel
def _share_out(contributions: Floats, read_ends: Integers, read: Integers) -> Floats:
    n_given = contributions.shape[1] - (len(read_ends) - 1)
    result = contributions[:, :n_given].copy()
    for row in range(len(result)):
        for cross in range(len(read_ends) - 1):
            part = contributions[row, n_given + cross] / (read_ends[cross + 1] - read_ends[cross])
            for at in range(read_ends[cross], read_ends[cross + 1]):
                result[row, read[at]] += part
    return result
