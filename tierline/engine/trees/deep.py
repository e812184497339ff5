"""Explain trees of any shape, one split at a time, with a quadrature point in each lane."""

import numpy as np

from tierline.arrays import Features, Floats, Integers, kernel
from tierline.engine.lanes import LANES, aligned, load, store, where, widen
from tierline.engine.trees.nodes import write_keys
from tierline.engine.trees.shapley import NEGLIGIBLE, Splits, branching, quadrature

_COLUMN, _KEY, _LEFT, _RIGHT, _EARLIER = range(5)
_SHARE, _COVER, _LEFT_LEAF, _RIGHT_LEAF = range(4)


class DeepTrees:
    def __init__(self, splits: Splits, trees: Integers) -> None:
        own = splits.of_trees(trees)
        # A tree's splits are renumbered from 1. Then 0 stands for any leaf, and edge 1 for "no earlier split".
        links = [splits.columns[own], splits.keys[own], splits.children[own] + 1, splits.earlier[own] + 2]
        amounts = [splits.shares[own], splits.covers[own], splits.leaves[own]]
        n_passes = -(-int(splits.n_points[trees].max()) // LANES)
        self._model = (
            splits.counts[trees],
            np.concatenate([link.reshape(len(own), -1) for link in links], axis=1, dtype=np.uint32, casting="unsafe"),
            np.column_stack(amounts),
            quadrature(n_passes * LANES).ravel(),
        )

    def add_contributions(self, features: Features, contributions: Floats) -> None:
        _explain(features, contributions, *self._model)


@kernel
def _explain(
    features: Features, contributions: Floats, counts: Integers, links: Integers, amounts: Features, rule: Features
) -> None:
    n_features, n_points, n_slots = features.shape[1], len(rule) // 3, counts.max() + 1
    keys = np.empty(2 * n_features, np.uint32)
    followed = np.ones(2 * n_slots, np.uint8)
    # Going down, a split's chance of being reached gives way to that chance times its slope. Going up, its chance
    # of going left gives way to its mean.
    reach, mean = aligned(n_slots * LANES, np.float32), aligned(n_slots * LANES, np.float32)
    mean[:LANES] = 0
    totals = aligned(n_features * LANES, np.float64)
    for row in range(len(features)):
        write_keys(features, row, keys, 0, 1)
        totals[:] = 0
        for point in range(0, n_points, LANES):
            known, unknown = load(rule, point), load(rule, n_points + point)
            first = 0
            for count in counts:
                store(reach, LANES, load(rule, 2 * n_points + point))
                for slot in range(1, count + 1):
                    at = np.uint32(first + slot - 1)
                    right = np.uint8(keys[links[at, _COLUMN]] > links[at, _KEY])
                    live = followed[links[at, _EARLIER]]
                    followed[2 * slot], followed[2 * slot + 1] = live & (right ^ 1), live & right
                    share, cover = amounts[at, _SHARE], amounts[at, _COVER]
                    pull = np.float32(live) * (np.float32(right ^ 1) - share)
                    chance, slope = branching(share, pull, cover, known, unknown)
                    here = load(reach, slot * LANES)
                    here = where(here > NEGLIGIBLE, here, 0)
                    left = here * chance
                    store(reach, links[at, _LEFT] * LANES, left)
                    store(reach, links[at, _RIGHT] * LANES, here - left)
                    store(reach, slot * LANES, here * (slope * cover))
                    store(mean, slot * LANES, chance)
                for slot in range(count, 0, -1):
                    at = np.uint32(first + slot - 1)
                    on_right = load(mean, links[at, _RIGHT] * LANES) + amounts[at, _RIGHT_LEAF]
                    gap = load(mean, links[at, _LEFT] * LANES) + amounts[at, _LEFT_LEAF] - on_right
                    store(mean, slot * LANES, on_right + load(mean, slot * LANES) * gap)
                    total = (links[at, _COLUMN] >> 1) * LANES
                    store(totals, total, load(totals, total) + widen(load(reach, slot * LANES) * gap))
                first += count
        for feature in range(n_features):
            for lane in range(LANES):
                contributions[row, feature] += totals[feature * LANES + lane]
