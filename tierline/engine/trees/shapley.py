"""Path-dependent TreeSHAP as an integral, in time proportional to the number of splits.

Suppose that each feature is known with probability t. A split then sends a row left with some chance, between the
left child's share of the cover (t = 0) and the row's own answer (t = 1). A feature's Shapley value is the integral,
over t from 0 to 1, of the sum over its splits of

    chance of reaching the split × slope of its chance of going left × (left child's mean − right child's mean).

That sum is a polynomial whose degree is below the number of features on a path, so Gauss-Legendre quadrature with
half as many points is exact. One pass down a tree finds the chances, and one pass up finds the means.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba.extending import register_jitable

from tierline.engine.trees.nodes import Nodes
from tierline.engine.trees.tree import ALL_OUTPUTS, LEAF
from tierline.runtime.arrays import Features, Floats, Integers, kernel

NEGLIGIBLE = 1e-20
"""Chances are kept from falling below this, because some CPUs take a hundred times longer over subnormal floats."""


@dataclass(frozen=True)
class Splits:
    """What explaining needs of each split. Within a tree, split k has the edges 2k (left) and 2k + 1 (right)."""

    firsts: Integers
    """By tree, like `counts` and `n_points`."""
    counts: Integers
    n_points: Integers
    columns: Integers
    keys: Integers
    children: Integers
    """Splits by sides: the child's number among its tree's splits, or `LEAF`."""
    leaves: Features
    """Directions by splits by sides: the weighted value of a child that is a leaf, or 0."""
    earlier: Integers
    """The edge by which the path left the last split on the same feature, or -1."""
    shares: Features
    """The left child's share of the cover."""
    covers: Features
    """The share of the cover that the path's earlier splits on the same feature let through."""

    @classmethod
    def of(cls, nodes: Nodes, directions: Floats, players: Integers | None = None) -> Self:
        """Each direction has a weight for each output. Features that share a player count as the same feature."""
        if nodes.outputs[0] == ALL_OUTPUTS:
            values = sum(weights[:, None] * nodes.leaves[:, output] for output, weights in enumerate(directions.T))
        else:
            values = np.repeat(directions[:, nodes.outputs], nodes.n_splits + 1, axis=1) * nodes.leaves[:, 0]
        is_split = nodes.features != LEAF
        is_child = np.ones(len(is_split), bool)
        is_child[nodes.roots] = False
        by_node = np.zeros((len(directions), len(is_split)), np.float32)
        by_node[:, ~is_split] = values
        numbered = is_split.cumsum(dtype=np.int32) - 1 - np.repeat(nodes.first_splits.astype(np.int32), nodes.sizes)
        children = np.where(is_split, numbered, LEAF)[is_child].reshape(-1, 2)
        left, right = nodes.covers[is_child].reshape(-1, 2).T
        shares = np.divide(left, left + right, out=np.full_like(left, 0.5), where=left + right > 0)
        columns, keys = nodes.tests()
        features = columns // 2 if players is None else players[columns // 2].astype(columns.dtype)
        earlier, covers, distinct = _trace(
            nodes.first_splits, nodes.n_splits, features, children, shares, nodes.n_features
        )
        leaves = by_node.compress(is_child, axis=1).reshape(len(directions), -1, 2)
        n_points = (distinct + 1) // 2
        return cls(
            nodes.first_splits, nodes.n_splits, n_points, columns, keys, children, leaves, earlier, shares, covers
        )

    def of_trees(self, trees: Integers) -> Integers:
        """The positions of these trees' splits, in order."""
        counts = self.counts[trees]
        return np.repeat(self.firsts[trees] - (counts.cumsum() - counts), counts) + np.arange(counts.sum())


def quadrature(n_points: int) -> Features:
    """Two rows: the odds (1 − t) / t against a feature being known at each point, and the point's weight over t²."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return np.array([(1 - points) / (1 + points), 2 * weights / (1 + points) ** 2], np.float32)


@register_jitable
def certainty(cover: Any, odds: Any) -> Any:
    """The chance that a split's feature is known, given that the row has kept to the earlier splits on it.

    The chance of going left is then share + pull × certainty, and its slope is pull × cover × certainty² / t².
    *Pull* is the row's own answer (1 for left, or 0) less the share. It is 0 if the row failed an earlier split on
    the feature, since reaching this one then shows that the feature is unknown.
    """
    return 1 / (cover * odds + 1)


@kernel
def _trace(
    firsts: Integers, counts: Integers, features: Integers, children: Integers, shares: Features, n_features: int
) -> tuple[Integers, Features, Integers]:
    """Depth first: each split's `earlier` and `covers`, and the most features on any of each tree's paths."""
    earlier = np.empty(len(features), np.int32)
    covers = np.empty(len(features), np.float32)
    distinct = np.zeros(len(firsts), np.int64)
    last_edge = np.full(n_features, -1, np.int32)
    path = np.empty(len(features) + 1, np.int32)
    for tree in range(len(firsts)):
        first, depth, n_distinct = firsts[tree], 0, 0
        path[0] = 0
        while counts[tree] and depth >= 0:
            # An entry is three times a split's number, plus how many of its sides are done.
            split, side = path[depth] // 3, path[depth] % 3
            at = first + split
            feature = features[at]
            if side == 0:
                edge = earlier[at] = last_edge[feature]
                cover = 1.0
                if edge >= 0:
                    share = shares[first + edge // 2]
                    cover = covers[first + edge // 2] * (1.0 - share if edge % 2 else share)
                covers[at] = cover if cover > NEGLIGIBLE else 0.0
                n_distinct += edge < 0
                distinct[tree] = max(distinct[tree], n_distinct)
            if side == 2:
                last_edge[feature] = earlier[at]
                n_distinct -= earlier[at] < 0
                depth -= 1
            else:
                last_edge[feature] = 2 * split + side
                path[depth] += 1
                if children[at, side] != LEAF:
                    depth += 1
                    path[depth] = 3 * children[at, side]
    return earlier, covers, distinct
