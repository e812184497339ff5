"""Small random models of every form, and Shapley values worked out the slow way, from their definition."""

import itertools
import math

import numpy as np

from tierline.engine.additive import Additive, Pair, Step
from tierline.engine.trees import Tree, Trees

GRID = np.array([-np.inf, -2, -1, -0.0, 0.0, 0.5, 1, 2, np.inf], np.float32)


def awkward_rows(random, n_rows, n_features):
    """Values on the thresholds, one float to either side of them, and missing."""
    pool = np.concatenate([GRID, np.nextafter(GRID, np.inf), np.nextafter(GRID, -np.inf), [np.nan] * 4])
    return random.choice(pool, (n_rows, n_features)).astype(np.float32)


def random_tree(random, n_features, n_splits, depth, output=None, n_outputs=1):
    left, right, levels, cover = [-1], [-1], [0], [100.0]
    for _ in range(n_splits):
        open_leaves = [node for node, child in enumerate(left) if child < 0 and levels[node] < depth]
        if not open_leaves:
            break
        node = open_leaves[-1] if random.random() < 0.3 else random.choice(open_leaves)
        share = random.choice([0, 1, random.random()], p=[0.04, 0.04, 0.92])
        right[node], left[node] = len(left), len(left) + 1
        left += [-1, -1]
        right += [-1, -1]
        levels += [levels[node] + 1] * 2
        cover += [cover[node] * share, cover[node] * (1 - share)]
    n = len(left)
    value = random.normal(size=(n, n_outputs) if output is None else n).astype(np.float32)
    tests = random.integers(n_features, size=n), random.choice(GRID, n)
    return Tree(*tests, left, right, random.random(n) < 0.5, cover, value, output)


def random_trees(random, n_features=5):
    shapes = [(0, 0), (1, 1), (6, 3), (25, 6), (90, 8), (12, 12), (300, 30)]
    trees = [random_tree(random, n_features, *shapes[at % 7], output=at % 3) for at in range(42)]
    return Trees(trees, [0.5, -1, 2], n_features)


def random_forest(random, n_features=5):
    trees = [random_tree(random, n_features, size, 20, n_outputs=3) for size in (0, 3, 40, 300)]
    return Trees(trees, np.zeros(3), n_features)


def random_additive(random, n_features=5):
    steps = [Step(1, [-1, 0.5], random.normal(size=(4, 3))), Step(2, [], random.normal(size=(2, 3)))]
    pairs = [Pair((2, 3), ([0], [-1, 0, 1]), random.normal(size=(3, 5, 3)), random.random((3, 5)))]
    return Additive([1, 2, 3], n_features, random.normal(size=(n_features, 3)), steps, pairs)


def tree_mean(tree, row, known, node=0):
    """The tree's mean over its covers, given only the features in `known`."""
    left, right = tree.left[node], tree.right[node]
    if left < 0:
        return tree.value[node].astype(float)
    if tree.feature[node] in known:
        x = row[tree.feature[node]]
        goes_left = tree.missing_left[node] if np.isnan(x) else x <= tree.threshold[node]
        return tree_mean(tree, row, known, left if goes_left else right)
    share = tree.cover[left] / tree.cover[node] if tree.cover[node] else 0.5
    return share * tree_mean(tree, row, known, left) + (1 - share) * tree_mean(tree, row, known, right)


def shapley_values(worth, n_players):
    players = range(n_players)
    worths = {
        frozenset(c): worth(set(c)) for size in range(n_players + 1) for c in itertools.combinations(players, size)
    }
    return np.array(
        [
            sum(
                (worths[others | {player}] - value) / (n_players * math.comb(n_players - 1, len(others)))
                for others, value in worths.items()
                if player not in others
            )
            for player in players
        ]
    )
