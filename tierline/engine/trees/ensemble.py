"""The model of decision trees, forests and boosted ensembles."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tierline.engine.checks import MAX_FEATURES, checked_intercepts, count, positions
from tierline.engine.compiled_model import Arrays, CompiledModel
from tierline.engine.trees.deep import DeepTrees
from tierline.engine.trees.nodes import Nodes
from tierline.engine.trees.shallow import ShallowTrees, worth_padding
from tierline.engine.trees.shapley import Splits
from tierline.engine.trees.tree import ALL_OUTPUTS, Tree
from tierline.engine.trees.walker import Walker
from tierline.runtime.arrays import Features, Floats, Integers

_DIRECTIONS_KEPT = 4

_Explainers = tuple[ShallowTrees | None, DeepTrees | None]


class Trees(CompiledModel):
    """The outputs are the intercepts plus the sum of the trees' leaves, which are kept as float32.

    Features with the same number in `players` are known or unknown together, so the sum of their contributions is
    the Shapley value of the field that they all come from. By default each feature is a player by itself.
    """

    kind = "trees"

    def __init__(
        self, trees: Sequence[Tree] | Arrays, intercepts: ArrayLike, n_features: int, players: ArrayLike | None = None
    ) -> None:
        self._intercepts = checked_intercepts(intercepts)
        self.n_features, self.n_outputs = count("features", n_features, MAX_FEATURES), len(self._intercepts)
        if isinstance(trees, Mapping):
            self._nodes = Nodes(trees, self.n_features, self.n_outputs)
        else:
            self._nodes = Nodes.gather(trees, self.n_features, self.n_outputs)
        self._players = None if players is None else positions("players", players, (n_features,), n_features)
        self._walker = Walker(self._nodes, self._intercepts)
        self._explainers: dict[bytes, _Explainers] = {}
        # Every direction needs every tree of a forest, and only the deep trees' kernel takes two at once.
        self._shares_walks = self._nodes.outputs[0] == ALL_OUTPUTS and not self._padded().any()

    def outputs(self, features: Features) -> Floats:
        return self._walker.outputs(self._checked(features))

    def contributions(self, features: Features, weights: Floats) -> Floats:
        return self._explain(features, self._checked_weights(weights)[None], np.zeros(len(features), np.int8))

    def contributions_along(self, features: Features, directions: Floats, chosen: Integers) -> Floats:
        if len(directions) != 2 or not self._shares_walks:
            return super().contributions_along(features, directions, chosen)
        return self._explain(features, np.array([self._checked_weights(it) for it in directions]), chosen)

    @property
    def explaining_cost(self) -> float:
        return 3 + float(np.where(self._padded(), 0.001, 0.005) @ self._nodes.n_splits)

    def parts(self) -> tuple[dict[str, Any], Arrays]:
        players = {} if self._players is None else {"players": self._players}
        return {"n_features": self.n_features}, {**self._nodes.arrays(), "intercepts": self._intercepts, **players}

    @classmethod
    def from_parts(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        return cls(arrays, arrays["intercepts"], settings["n_features"], arrays.get("players"))

    def _padded(self) -> NDArray[np.bool_]:
        return worth_padding(self._nodes.depths, self._nodes.n_splits)

    def _explain(self, features: Features, directions: Floats, chosen: Integers) -> Floats:
        features = self._checked(features)
        explainers = self._explainers.get(key := directions.tobytes())
        if explainers is None:
            explainers = self._lay_out(directions)
            # Replaced whole, never changed, so that other threads need no lock.
            self._explainers = dict([*self._explainers.items(), (key, explainers)][-_DIRECTIONS_KEPT:])
        shallow, deep = explainers
        contributions = np.zeros(features.shape)
        if shallow:
            shallow.add_contributions(features, contributions)
        if deep:
            deep.add_contributions(features, contributions, np.array(chosen, np.int8).reshape(len(features)))
        return contributions

    def _lay_out(self, directions: Floats) -> _Explainers:
        """Prepare the trees that these weights do not cancel, with the weights multiplied into their leaves."""
        nodes = self._nodes
        splits = Splits.of(nodes, directions, self._players)
        wanted = (nodes.n_splits > 0) & ((nodes.outputs == ALL_OUTPUTS) | directions[:, nodes.outputs].any(axis=0))
        shallow, deep = np.flatnonzero(wanted & self._padded()), np.flatnonzero(wanted & ~self._padded())
        return (
            ShallowTrees(splits, shallow, nodes.depths, self.n_features) if len(shallow) else None,
            DeepTrees(splits, deep) if len(deep) else None,
        )
