"""Find each row's leaves and add them up.

A few rows step through all the trees together, a level at a time. A batch takes one tree at a time: a small tree
puts each test to 64 rows at once, and a large one steps the rows together. Sums of leaves are exact, so all three
ways give the same bits.
"""

import numpy as np
from numba.extending import register_jitable

from tierline.arrays import Features, Floats, Integers, kernel
from tierline.engine.lanes import WIDE_LANES, aligned, load_wide, store, where
from tierline.engine.trees.nodes import LOWEST_KEY, Nodes, write_keys
from tierline.engine.trees.tree import LEAF

# A node is eight bytes, so that a boosted ensemble fits a core's own cache. Its link holds the distance to its left
# child above the bits of its column. A leaf leads to itself, and its key is its row of leaf values.
_LINK, _KEY = range(2)
_ROOT, _DEPTH, _OUTPUT, _FIRST_SPLIT, _N_SPLITS = range(5)
_FEWEST_IN_BATCH = 24
_MOST_SPLITS_IN_LANES = 255
_KEYS_IN_BLOCK = 2**17


class Walker:
    def __init__(self, nodes: Nodes, intercepts: Floats) -> None:
        columns, keys = nodes.tests()
        is_leaf = nodes.features == LEAF
        splits = np.flatnonzero(~is_leaf)
        distances = 2 * np.arange(len(splits)) + np.repeat(np.arange(len(nodes.sizes)), nodes.n_splits) + 1 - splits
        leaf_column = 2 * nodes.n_features
        shift = leaf_column.bit_length()
        if distances.max(initial=0) >> (32 - shift):
            raise ValueError(f"with so many features, a tree is limited to {2 ** (31 - shift):,} nodes on a level")
        table = np.empty((len(is_leaf), 2), np.uint32)
        table[splits, _LINK], table[splits, _KEY] = distances << shift | columns, keys
        table[is_leaf, _LINK], table[is_leaf, _KEY] = leaf_column, np.arange(len(nodes.leaves))
        outputs = np.maximum(nodes.outputs, 0)
        trees = np.column_stack([nodes.roots, nodes.depths, outputs, nodes.first_splits, nodes.n_splits])
        trees = trees[np.lexsort((-nodes.depths, outputs))].astype(np.uint32)
        self._model = (trees, table.ravel(), shift, nodes.leaves, intercepts)
        self._splits = splits.astype(np.uint32)

    def outputs(self, features: Features) -> Floats:
        if len(features) < _FEWEST_IN_BATCH:
            return _by_row(features, *self._model)
        return _by_tree(features, self._splits, *self._model)

    def warm_up(self, n_features: int) -> None:
        for n_rows in (1, _FEWEST_IN_BATCH):
            self.outputs(np.zeros((n_rows, n_features), np.float32))


@register_jitable
def _step(table: Integers, shift: int, node: int, keys: Integers, start: int, stride: int) -> int:
    link = table[2 * node + _LINK]
    column = np.uint32(link & ((1 << shift) - 1))
    goes_right = keys[np.uint32(start + column * stride)] > np.int32(table[2 * node + _KEY])
    return np.uint32(node + (link >> shift) + goes_right)


@kernel
def _by_row(
    features: Features, trees: Integers, table: Integers, shift: int, leaves: Features, intercepts: Floats
) -> Floats:
    outputs = np.zeros((len(features), len(intercepts)))
    keys = np.full(2 * features.shape[1] + 1, LOWEST_KEY, np.int32)
    reached = np.empty(len(trees), np.uint32)
    for row in range(len(features)):
        write_keys(features, row, keys, 0, 1)
        first = 0
        while first < len(trees):
            output, n_trees = trees[first, _OUTPUT], 0
            while first + n_trees < len(trees) and trees[first + n_trees, _OUTPUT] == output:
                reached[n_trees] = trees[first + n_trees, _ROOT]
                n_trees += 1
            unfinished = n_trees
            for level in range(np.int64(trees[first, _DEPTH])):
                while trees[first + unfinished - 1, _DEPTH] <= level:
                    unfinished -= 1
                for tree in range(unfinished):
                    reached[tree] = _step(table, shift, reached[tree], keys, 0, 1)
            for column in range(leaves.shape[1]):
                total = 0.0
                for tree in range(n_trees):
                    total += leaves[table[2 * reached[tree] + _KEY], column]
                outputs[row, output + column] = total
            first += n_trees
        for column in range(len(intercepts)):
            outputs[row, column] += intercepts[column]
    return outputs


@kernel
def _by_tree(
    features: Features,
    splits: Integers,
    trees: Integers,
    table: Integers,
    shift: int,
    leaves: Features,
    intercepts: Floats,
) -> Floats:
    n_rows, n_columns = len(features), 2 * features.shape[1] + 1
    # An odd number of vectors keeps the columns out of each other's cache sets.
    block = (min(_KEYS_IN_BLOCK // n_columns, n_rows) // WIDE_LANES | 1) * WIDE_LANES
    outputs = np.empty((n_rows, len(intercepts)))
    keys, reached = aligned(n_columns * block, np.int32), aligned(block, np.int32)
    keys[:] = LOWEST_KEY
    moving = np.empty(block, np.uint32)
    for start in range(0, n_rows, block):
        size = min(block, n_rows - start)
        totals = np.zeros((len(intercepts), size))
        for row in range(size):
            write_keys(features, start + row, keys, row, block)
        for tree in range(len(trees)):
            reached[:] = trees[tree, _ROOT]
            if trees[tree, _N_SPLITS] <= _MOST_SPLITS_IN_LANES:
                own = splits[trees[tree, _FIRST_SPLIT] :][: trees[tree, _N_SPLITS]]
                _test_in_lanes(table, shift, own, keys, block, reached, size)
            else:
                _step_rows(table, shift, keys, block, reached, moving, size)
            for column in range(leaves.shape[1]):
                total = totals[trees[tree, _OUTPUT] + column]
                for row in range(size):
                    total[row] += leaves[table[2 * np.uint32(reached[row]) + _KEY], column]
        for row in range(size):
            for column in range(len(intercepts)):
                outputs[start + row, column] = totals[column, row] + intercepts[column]
    return outputs


@register_jitable
def _test_in_lanes(
    table: Integers, shift: int, splits: Integers, keys: Integers, block: int, reached: Integers, size: int
) -> None:
    for row in range(0, size, WIDE_LANES):
        at = load_wide(reached, row)
        for node in splits:
            link = table[2 * node + _LINK]
            goes_right = load_wide(keys, (link & ((1 << shift) - 1)) * block + row) > table[2 * node + _KEY]
            left = node + (link >> shift)
            at = where(at == node, where(goes_right, left + 1, at * 0 + left), at)
        store(reached, row, at)


@register_jitable
def _step_rows(
    table: Integers, shift: int, keys: Integers, block: int, reached: Integers, moving: Integers, size: int
) -> None:
    for row in range(size):
        moving[row] = row
    while size:
        still_moving = np.uint32(0)
        for index in range(size):
            row = moving[index]
            node = np.uint32(reached[row])
            reached[row] = child = _step(table, shift, node, keys, row, block)
            moving[still_moving] = row
            still_moving = np.uint32(still_moving + (child != node))
        size = still_moving
