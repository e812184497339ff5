"""Choose a blend of candidates by their out-of-fold log-odds, and make one model of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from lightgbm import Booster
from scipy.special import expit

from tierline.arrays import Features, Floats
from tierline.engine.form import Form
from tierline.engine.recoded import Recoded
from tierline.engine.trees import Tree, Trees
from tierline.engine.weighted_sum import Part, WeightedSum
from tierline.scoring.link import Link
from training.auto.boosted import recode
from training.auto.problem import Solution, loss
from training.learners.bins import additive_form, weighted_table
from training.learners.catalogue.lightgbm import read_booster
from training.learners.cumulative import class_probabilities, cumulative_link, merge_thresholds
from training.learners.interface import Fitted
from training.learners.sample import Sample
from training.learners.trees import shares, split_thresholds

_SHARES = 10
# Reasons take time in proportion to leaves, so each ten thousand must take this share off the log loss.
_GAIN_PER_LEAF = 1e-4 / 10_000


@dataclass(frozen=True)
class Entry:
    """A candidate, with a solution for each cumulative split."""

    name: str
    description: str
    solutions: Sequence[Solution]

    @cached_property
    def out_of_fold(self) -> Floats:
        return np.column_stack([solution.out_of_fold for solution in self.solutions])

    @property
    def leaves(self) -> int:
        return sum(solution.leaves for solution in self.solutions)


def mean_loss(log_odds: Floats, splits: Sequence[Sample]) -> float:
    return float(np.mean([loss(column, split) for column, split in zip(log_odds.T, splits, strict=True)]))


def choose_weights(entries: Sequence[Entry], splits: Sequence[Sample]) -> Floats:
    """Hand out tenths greedily, then drop whichever trees do not earn their cost. Coarse shares overfit less."""

    def share_among(allowed: Sequence[int]) -> tuple[float, Floats]:
        total, counts = np.zeros_like(entries[0].out_of_fold), np.zeros(len(entries))
        tried = []
        for given in range(1, _SHARES + 1):
            losses = [mean_loss((total + entries[index].out_of_fold) / given, splits) for index in allowed]
            chosen = allowed[int(np.argmin(losses))]
            total += entries[chosen].out_of_fold
            counts[chosen] += 1
            leaves = sum(entries[index].leaves for index in np.flatnonzero(counts))
            tried.append((min(losses) * (1 + _GAIN_PER_LEAF * leaves), counts / given))
        return min(tried, key=lambda it: it[0])

    cost, weights = share_among(range(len(entries)))
    for costly in sorted(np.flatnonzero(weights), key=lambda index: -entries[index].leaves):
        others = [int(index) for index in np.flatnonzero(weights) if index != costly]
        if others and entries[costly].leaves and (without := share_among(others))[0] <= cost:
            cost, weights = without
    return weights


class Blend(Fitted):
    def __init__(self, members: Sequence[tuple[Entry, float]], risks: Mapping[int, Floats], n_features: int) -> None:
        self.risks = risks
        self.n_features = n_features
        weights = [weight for _, weight in members]
        by_split = list(zip(*(entry.solutions for entry, _ in members), strict=True))
        self.out_of_fold = np.sum([weight * entry.out_of_fold for entry, weight in members], axis=0)
        self.tables = [weighted_table([it.table for it in solutions], weights) for solutions in by_split]
        self.boosters: list[tuple[Booster, float, int]] = [
            (booster, weight / len(solution.boosters), split)
            for split, solutions in enumerate(by_split)
            for solution, weight in zip(solutions, weights, strict=True)
            for booster in solution.boosters
        ]

    def probabilities(self, features: Features) -> Floats:
        log_odds = np.column_stack([table.log_odds(features) for table in self.tables])
        recoded = recode(features, self.risks)
        for booster, weight, split in self.boosters:
            log_odds[:, split] += weight * np.asarray(booster.predict(recoded, raw_score=True, num_threads=1))
        return class_probabilities(expit(log_odds))

    @cached_property
    def _trees(self) -> list[Tree]:
        return [tree for booster, weight, split in self.boosters for tree in read_booster(booster, weight, split)]

    def export(self) -> tuple[Form, Link]:
        n_outputs, link = len(self.tables), cumulative_link(len(self.tables) + 1)
        if not self.boosters:
            return additive_form(self.tables, self.n_features), link
        trees: Form = Trees(self._trees, [table.intercept for table in self.tables], self.n_features)
        if self.risks:
            trees = Recoded(trees, self.risks)
        if not any(table.scores for table in self.tables):
            return trees, link
        shapes = additive_form([replace(table, intercept=0.0) for table in self.tables], self.n_features)
        return WeightedSum([Part(form, np.eye(n_outputs)) for form in (shapes, trees)], self.n_features), link

    def thresholds(self) -> Mapping[int, Floats]:
        splits = split_thresholds(self._trees) if self.boosters else {}
        merged = merge_thresholds([splits, *(table.thresholds() for table in self.tables)])
        # Codes are whole numbers, and nothing between them can occur.
        return {feature: values for feature, values in merged.items() if feature not in self.risks}

    def importances(self) -> Mapping[str, Floats]:
        if any(table.scores for table in self.tables):
            return {}  # Gain would speak for the trees alone.
        gains = [weight * booster.feature_importance("gain") for booster, weight, _ in self.boosters]
        return {"gain": shares(np.sum(gains, axis=0))} if gains else {}
