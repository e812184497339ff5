"""The mean of several models' calibrated probabilities, as an imported `CalibratedClassifierCV` has it.

The one output is the log-odds of that mean. No sum of contributions can follow it through the members' curves, so
they explain the mean of the members' scores before calibration.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tierline.engine.checks import MAX_FEATURES, count, join, numbers, positions, shaped, split_up
from tierline.engine.compiled_model import Arrays, CompiledModel
from tierline.engine.knn import Knn
from tierline.engine.mlp import Mlp
from tierline.engine.svm import Svm
from tierline.engine.weighted_sum import (
    EXACT_MODELS,
    MAX_PARTS,
    Part,
    WeightedSum,
    add_columns,
    restore_parts,
    store_parts,
    times,
)
from tierline.runtime.arrays import Features, Floats, Integers, kernel

MEMBER_MODELS: dict[str, type[CompiledModel]] = EXACT_MODELS | {it.kind: it for it in (WeightedSum, Mlp, Svm, Knn)}
_SQUASH, _SLOPE, _OFFSET, _SHARE = range(4)
_LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Curve:
    """Takes a member's score to a probability: through the knots if it has any, or else by a logistic function."""

    slope: float = 1.0
    offset: float = 0.0
    knots: ArrayLike = ()
    """Rows of a rising score and its probability. The curve is level beyond them."""
    squash: bool = False
    """Whether the score is log-odds, and the curve takes it as a probability."""
    share: float = 1.0
    """The member's weight in the mean."""


class Averaged(CompiledModel):
    """A member is a part whose mixing gives one score."""

    kind = "averaged"
    n_outputs = 1

    def __init__(self, members: Sequence[Part], curves: Sequence[Curve], n_features: int) -> None:
        self.n_features = count("features", n_features, MAX_FEATURES)
        self._members = []
        for member in members:
            read = np.arange(n_features) if member.features is None else member.features
            read = positions("members' features", read, (member.compiled.n_features,), n_features)
            mixing = numbers("weights", member.mixing, (member.compiled.n_outputs, 1))
            self._members.append((member.compiled, mixing, read))
        self.exact = all(member.compiled.exact for member in members)
        shape = (count("members", len(members), MAX_PARTS), 4)
        self._curves = numbers("curves", [(it.squash, it.slope, it.offset, it.share) for it in curves], shape)
        shares = numbers("shares", self._curves[:, _SHARE], (None,), low=1e-15)
        knots = [numbers("knots", np.reshape(it.knots, (-1, 2)), (None, 2)) for it in curves]
        if any((np.diff(each[:, 0]) <= 0).any() for each in knots):
            raise ValueError("a curve's knots are not in ascending order")
        self._knots = np.cumsum([0, *map(len, knots)], dtype=np.int64), join(knots).reshape(-1, 2)
        rises = [each[-1, 1] - each[0, 1] if len(each) else it.slope for it, each in zip(curves, knots, strict=True)]
        self._pulls = np.sign(rises) * shares / shares.sum()

    def outputs(self, features: Features) -> Floats:
        features = self._checked(features)
        scores = [times(it.outputs(features.take(read, axis=1)), mixing) for it, mixing, read in self._members]
        return _log_odds(np.concatenate(scores, axis=1), self._curves, *self._knots)

    def contributions(self, features: Features, weights: Floats) -> Floats:
        features, (weight,) = self._checked(features), self._checked_weights(weights)
        contributions = np.zeros(features.shape)
        for (compiled, mixing, read), pull in zip(self._members, self._pulls, strict=True):
            own = compiled.contributions(features.take(read, axis=1), weight * pull * mixing.ravel())
            add_columns(contributions, read, own)
        return contributions

    @property
    def explaining_cost(self) -> float:
        return sum(compiled.explaining_cost for compiled, _, _ in self._members)

    def parts(self) -> tuple[dict[str, Any], Arrays]:
        described, arrays = store_parts(self._members)
        own = {"curves": self._curves, "n_knots": np.diff(self._knots[0]), "knots": self._knots[1].ravel()}
        return {"n_features": self.n_features, "parts": described}, {**arrays, **own}

    @classmethod
    def from_parts(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        knots = split_up("knots", arrays["knots"], 2 * shaped("counts of knots", arrays["n_knots"], (None,), "iu"))
        rows = shaped("curves", arrays["curves"], (len(knots), 4))
        curves = [
            Curve(row[_SLOPE], row[_OFFSET], own, bool(row[_SQUASH]), row[_SHARE])
            for row, own in zip(rows, knots, strict=True)
        ]
        return cls(restore_parts(settings["parts"], arrays, MEMBER_MODELS), curves, settings["n_features"])


@kernel
def _log_odds(scores: Floats, curves: Floats, ends: Integers, knots: Floats) -> Floats:
    result = np.empty((len(scores), 1))
    for row in range(len(scores)):
        total = 0.0
        for member in range(len(curves)):
            x = 1 / (1 + np.exp(-scores[row, member])) if curves[member, _SQUASH] else scores[row, member]
            at, last = ends[member], ends[member + 1] - 1
            if at > last:
                probability = 1 / (1 + np.exp(-(curves[member, _SLOPE] * x + curves[member, _OFFSET])))
            else:
                while at < last and knots[at + 1, 0] <= x:
                    at += 1
                probability = knots[at, 1]
                if at < last and x > knots[at, 0]:
                    along = (x - knots[at, 0]) / (knots[at + 1, 0] - knots[at, 0])
                    probability += along * (knots[at + 1, 1] - knots[at, 1])
            total += curves[member, _SHARE] * probability
        mean = min(max(total / curves[:, _SHARE].sum(), _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)
        result[row, 0] = np.log(mean / (1 - mean))
    return result
