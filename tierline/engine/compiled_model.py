"""The interface of a compiled model: a fitted learner, reduced to data and a kernel."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from tierline.runtime.arrays import Features, Floats, Integers

Arrays = Mapping[str, NDArray[Any]]


class CompiledModel(ABC):
    """The constructor checks all of its data and raises `ValueError`, because kernels check no indices.

    A row's results never depend on the rest of its batch, to the last bit.
    """

    kind: ClassVar[str]
    exact: bool = True
    """Whether contributions are exact Shapley values, or a seeded sample."""
    n_features: int
    n_outputs: int

    @abstractmethod
    def outputs(self, features: Features) -> Floats:
        """Return rows by outputs. A `Link` says what they mean."""

    @abstractmethod
    def contributions(self, features: Features, weights: Floats) -> Floats:
        """Rows by features: each feature's Shapley share of `outputs @ weights`, a weight for each output."""

    def contributions_along(self, features: Features, directions: Floats, chosen: Integers) -> Floats:
        """Return contributions where each row's weights are at its `chosen` position in `directions`."""
        if len(features) == 1 or len(directions) == 1:
            return self.contributions(features, directions[chosen[0] if len(chosen) else 0])
        contributions = np.empty(features.shape)
        for position, weights in enumerate(directions):
            if len(rows := (chosen == position).nonzero()[0]):
                contributions[rows] = self.contributions(features[rows], weights)
        return contributions

    @property
    def explaining_cost(self) -> float:
        """Roughly the microseconds that one row's contributions take, worked out from the model's size."""
        return 1.0

    @abstractmethod
    def parts(self) -> tuple[dict[str, Any], Arrays]:
        """JSON settings and plain arrays, from which `from_parts` makes an equal model."""

    @classmethod
    @abstractmethod
    def from_parts(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self: ...

    def _checked(self, features: Features) -> Features:
        if features.ndim != 2 or features.shape[1] != self.n_features:
            raise ValueError(f"Expected rows of {self.n_features} features, but found the shape {features.shape}.")
        features = np.ascontiguousarray(features, np.float32)
        # Numba would compile each kernel a second time for a read-only array.
        return features if features.flags.writeable else features.copy()

    def _checked_weights(self, weights: Floats) -> Floats:
        weights = np.array(weights, np.float64)
        if weights.shape != (self.n_outputs,):
            raise ValueError(f"Expected a weight for each of {self.n_outputs} outputs.")
        return weights
