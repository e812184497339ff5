"""Small random compiled models of every kind, and Shapley values worked out the slow way, from their definition."""

import itertools
import math

import numpy as np

from tierline.engine.additive import Additive, Pair, Step
from tierline.engine.averaged import Averaged, Curve
from tierline.engine.crossed import Cross, Crossed, hashed
from tierline.engine.knn import Knn
from tierline.engine.mlp import Mlp
from tierline.engine.naive_bayes import Density, NaiveBayes
from tierline.engine.recoded import Recoded
from tierline.engine.sampled import Background
from tierline.engine.svm import Kernel, Svm
from tierline.engine.trees import Tree, Trees
from tierline.engine.weighted_sum import Part, WeightedSum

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


def random_blend(random):
    recoded = Recoded(random_trees(random, 3), {0: [2, -1, 0.5], 2: [1]})
    inner = WeightedSum([Part(recoded, random.normal(size=(3, 2)), [2, 0, 1])], 3)
    return WeightedSum(
        [Part(inner, np.eye(2), [4, 1, 1]), Part(random_additive(random), random.normal(size=(3, 2)))], 5
    )


def random_background(random, n_features=5):
    return Background.draw(random.normal(size=(50, n_features)), [0, 1, 1, 2, 3][:n_features], seed=1)


def random_mlp(random):
    weights = [random.normal(size=shape) for shape in ((5, 19), (19, 3))]
    return Mlp(weights, [random.normal(size=19), [1, 2, 3]], "tanh", random_background(random))


def random_svm(random):
    machines = random.normal(size=(21, 5)), random.normal(size=(21, 3)), [0.1, 0, -0.1]
    return Svm(*machines, Kernel("poly", 0.2, 3, 1), [-1, -2, -1], [1, 2, 3], random_background(random))


def random_knn(random):
    return Knn(random.normal(size=(600, 5)), random.integers(3, size=600), 3, 7, math.inf, random_background(random))


def random_naive_bayes(random):
    densities = [[Density(random.normal(size=size), 0.7) for size in (1, 1, 2, 5, 9)] for _ in range(3)]
    return NaiveBayes([0.2, 0.3, 0.5], densities)


def random_crossed(random):
    """The features are rounded down to positions, so rows of small numbers meet both known and unknown keys."""
    codes = [random.integers(-(2**31), 2**31, 2) for _ in range(2)]
    keys = np.sort(hashed(hashed(0, codes[0]), codes[1]))
    crosses = [Cross([0, 3], codes, keys, random.normal(size=3)), Cross([1], codes[:1], keys[:0], [0.5])]
    return Crossed(random_trees(random, n_features=7), crosses)


def random_averaged(random):
    members = [
        Part(it, random.normal(size=(it.n_outputs, 1))) for it in (random_trees(random), random_additive(random))
    ]
    return Averaged(members, [Curve(0.7, -1.0, squash=True), Curve(knots=[(-1, 0.1), (0, 0.2), (2, 0.9)], share=2)], 5)


MAKERS = {
    "boosted": random_trees,
    "forest": random_forest,
    "additive": random_additive,
    "blend": random_blend,
    "crossed": random_crossed,
    "averaged": random_averaged,
    "mlp": random_mlp,
    "svm": random_svm,
    "knn": random_knn,
    "naive_bayes": random_naive_bayes,
}
