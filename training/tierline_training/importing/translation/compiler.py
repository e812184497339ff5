"""Compile a translated model into a plan, a compiled model and a link.

The engine's features are float32. So that no threshold moves, a tree is not given a signal's value but its rank among
the thresholds, which the plan finds in float64. A linear term is centred first, which leaves little to round.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tierline.engine.additive import Additive
from tierline.engine.averaged import Averaged
from tierline.engine.compiled_model import CompiledModel
from tierline.engine.crossed import Cross, Crossed
from tierline.engine.sampled import Background
from tierline.engine.trees import Tree, Trees
from tierline.engine.weighted_sum import Part, WeightedSum
from tierline.inputs.schema import Field, Schema
from tierline.prediction.link import Link
from tierline.prediction.plan import Feature, Mapped, Number, Piecewise, Plan
from tierline.prediction.predictor import Predictor
from tierline.runtime.arrays import Features, Floats, Integers, kernel
from tierline_training.importing.translation.fields import InputField
from tierline_training.importing.translation.scores import CrossedSignal, Forest, Opaque, Probability, Score
from tierline_training.importing.translation.signals import (
    INEXACT_OPERATIONS,
    INVALID,
    Chain,
    Signal,
    combine,
    to_number,
    unsupported,
)

_MOST_COUNTED = 50_000
_FLOAT32 = Chain((("float32", 0.0),))


class Compiler:
    """`values` are the book's rows, which centre the terms and fill in the trees' counts."""

    def __init__(self, schema: Schema, inputs: Mapping[str, InputField], values: Floats) -> None:
        self._schema, self._inputs = schema, inputs
        self._values = values[np.random.default_rng(0).permutation(len(values))[:_MOST_COUNTED]]
        self._features: list[Feature] = []
        self.edges: dict[str, set[float]] = defaultdict(set)
        """By field, the last number before each jump."""
        self.inexact: set[str] = set()
        """The fields whose edges pass through a function that libraries may round differently."""

    def compile(self, probability: Probability) -> Predictor:
        link = Link(kind="logit", n_classes=2)
        plain = probability.log_odds or probability.share
        compiled: CompiledModel
        if plain is None or any(isinstance(term, Opaque) and not term.exact for _, term in plain.terms):
            members = [self._member(score) for score, _ in probability.members]
            compiled = Averaged(members, [curve for _, curve in probability.members], len(self._features))
        elif probability.log_odds:
            part = self._member(plain)
            compiled = part.compiled if np.array_equal(part.mixing, [[1]]) else WeightedSum([part], len(self._features))
        else:
            # The outputs are 1 - p and p.
            part, link = self._member(plain), Link(kind="probability", n_classes=2)
            one = Part(Additive([1.0], 1), [[1.0, 0.0]], [0])
            compiled = WeightedSum(
                [one, replace(part, mixing=np.multiply(part.mixing, [-1.0, 1.0]))], len(self._features)
            )
        return Predictor(Plan(self._schema, tuple(self._features)), compiled, link)

    def feature(self, signal: Signal) -> Mapped | Piecewise:
        """Return the signal as a feature. Where it has no result the value is refused, so any number will do."""
        name, described = signal.field, self._inputs.get(signal.field)
        if described and described.kind == "category":
            return Mapped(factor=name, table=list(map(_level, described.cells_of(signal))))
        signal = signal.as_number()
        edges, (*cells, null) = signal.edges or (), signal.cells
        self.edges[name].update(edges)
        if not signal.is_finite:
            levels, terms = zip(*(_term(name, cell) for cell in cells), strict=True)
            return Piecewise(factor=name, edges=edges, levels=levels, terms=terms, fill=_level(null))
        counts_up = cells == list(range(len(cells)))
        return Piecewise(
            factor=name, edges=edges, levels=() if counts_up else list(map(_level, cells)), fill=_level(null)
        )

    def _member(self, score: Score) -> Part:
        """Compile a score on features of its own, which follow those of any earlier one."""
        first = len(self._features)
        signals = [(weight, term) for weight, term in score.terms if isinstance(term, Signal)]
        forests = [(weight, term) for weight, term in score.terms if isinstance(term, Forest)]
        parts = [self._opaque(weight, term) for weight, term in score.terms if isinstance(term, Opaque)]
        if parts and len(score.terms) == 1 and not score.intercept:
            return parts[0]
        if forests:
            parts.append(self._trees(forests, 0.0 if signals else score.intercept))
        if signals or not forests:
            parts.append(self._linear(signals, score.intercept))
        read = np.arange(first, len(self._features))
        if len(parts) == 1:
            return parts[0]
        own = [replace(part, features=np.asarray(part.features) - first) for part in parts]
        return Part(WeightedSum(own, len(read)), [[1.0]], read)

    def _add(self, features: Sequence[Feature]) -> Integers:
        # A model with no split still needs a feature.
        features = features or [self.feature(Signal(next(iter(self._inputs)), cells=(0.0, 0.0)))]
        self._features += features
        return np.arange(len(self._features) - len(features), len(self._features))

    def _applied(self, features: Sequence[Feature]) -> Features:
        return Plan(self._schema, tuple(features)).apply(self._values)

    def _linear(self, terms: Sequence[tuple[float, Signal]], intercept: float) -> Part:
        steps, others = defaultdict[str, list[Signal]](list), list[Signal]()
        for weight, signal in terms:
            self._note_inexact(signal)
            weighted = signal.filled(INVALID).then("multiply", weight)
            (steps[signal.field] if weighted.is_finite else others).append(weighted)
        sums = [combine(lambda *it: INVALID if INVALID in it else math.fsum(it), *own) for own in steps.values()]
        features = [self.feature(signal) for signal in (*sums, *others)]
        centres = np.median(self._applied(features), axis=0).astype(np.float64).tolist() if features else []
        read = self._add([it.model_copy(update={"centre": at}) for it, at in zip(features, centres, strict=True)])
        slopes = np.full((len(read), 1), float(bool(features)))
        return Part(Additive([intercept + math.fsum(centres)], len(read), slopes), [[1.0]], read)

    def _opaque(self, weight: float, opaque: Opaque) -> Part:
        features = [self.feature(signal.filled(INVALID)) for signal in opaque.signals]
        groups = np.unique([feature.factor for feature in features], return_inverse=True)[1]
        compiled = opaque.build(lambda: Background.draw(self._applied(features), groups, 0))
        return Part(compiled, weight * np.reshape(opaque.mixing, (-1, 1)), self._add(features))

    def _trees(self, forests: Sequence[tuple[float, Forest]], intercept: float) -> Part:
        signals, trees = _joined(forests)
        sizes = np.cumsum([np.size(tree.left) for tree in trees])[:-1]
        reads, limits, lefts = (
            np.concatenate([np.asarray(getattr(tree, part)) for tree in trees])
            for part in ("feature", "threshold", "left")
        )
        splits = np.flatnonzero(lefts >= 0)
        splits = splits[np.argsort(reads[splits], kind="stable")]
        used, starts = np.unique(reads[splits], return_index=True)
        limits, columns = limits.astype(np.float64), np.zeros(len(reads), np.int64)
        features, crossed = list[Feature](), []
        for signal, nodes in zip((signals[at] for at in used), np.split(splits, starts[1:]), strict=False):
            if isinstance(signal, CrossedSignal):
                crossed.append((signal, nodes))
                continue
            columns[nodes] = len(features)
            if self._is_plain_float32(signal):
                features.append(Number(factor=signal.field, fill=_level(signal.cells[-1])))
                self.edges[signal.field].update(signal.ranks(np.unique(limits[nodes])).edges or ())
            else:
                thresholds, limits[nodes] = np.unique(limits[nodes], return_inverse=True)
                self._note_inexact(signal)
                features.append(self.feature(signal.ranks(thresholds)))
        crosses = list(self._crosses([signal for signal, _ in crossed], features))
        read = self._add(features)
        # One field is one player, however many features stand for it.
        sources: list[Any] = [self._features[at].factor for at in read]
        for at, (signal, nodes) in enumerate(crossed):
            columns[nodes] = len(read) + at
            sources.append("\0".join(sorted({part.field for part in signal.parts})))
        trees = [
            replace(tree, feature=feature, threshold=threshold)
            for tree, feature, threshold in zip(trees, np.split(columns, sizes), np.split(limits, sizes), strict=True)
        ]
        if not all(forest.has_covers for _, forest in forests):
            rows = self._applied([self._features[at] for at in read])
            trees = [replace(tree, cover=_count_rows(rows, *_walked(tree))) for tree in trees]
        numbered: dict[str, int] = {}
        compiled = Trees(trees, [intercept], len(sources), [numbered.setdefault(it, len(numbered)) for it in sources])
        return Part(Crossed(compiled, crosses) if crosses else compiled, [[1.0]], read)

    def _crosses(self, signals: Sequence[CrossedSignal], features: list[Feature]) -> Iterator[Cross]:
        """Also add a feature for each part, which gives the position of its code."""
        parts: dict[Signal, tuple[int, list[int]]] = {}
        for part in dict.fromkeys(part for signal in signals for part in signal.parts):
            codes = sorted({int(cell) for cell in part.cells if cell is not None and cell is not INVALID})
            parts[part] = len(features), codes
            features.append(self.feature(part.ranks(codes)))
        for signal in signals:
            read, tables = zip(*(parts[part] for part in signal.parts), strict=True)
            yield Cross(read, [np.array(table, np.int64) for table in tables], signal.keys, signal.values)

    def _is_plain_float32(self, signal: Signal) -> bool:
        """Such a signal needs no list of edges, which for a large forest would not fit in a bundle's manifest."""
        field = self._schema.factors[self._schema.columns[signal.field]]
        is_number = isinstance(field, Field) and field.kind == "number" and not field.special_codes
        return is_number and signal.cells[:-1] == (_FLOAT32,)

    def _note_inexact(self, signal: Signal) -> None:
        chains = (cell for cell in signal.cells if isinstance(cell, Chain))
        if any(operation in INEXACT_OPERATIONS for chain in chains for operation, _ in chain.steps):
            self.inexact.add(signal.field)


def _joined(forests: Sequence[tuple[float, Forest]]) -> tuple[list[Signal | CrossedSignal], list[Tree]]:
    """Return the distinct signals, and every tree with its leaves weighted and its features among those."""
    signals: dict[Signal | CrossedSignal, int] = {}
    trees = []
    for weight, forest in forests:
        places = np.array([*(signals.setdefault(signal, len(signals)) for signal in forest.signals), 0])
        for tree in forest.trees:
            feature = np.where(np.asarray(tree.left) >= 0, tree.feature, -1)
            value = weight * np.asarray(tree.value, np.float64)
            trees.append(replace(tree, feature=places[feature], value=value, output=0))
    return list(signals), trees


def _level(cell: Any) -> float | None:
    number = to_number(cell)
    return 0.0 if number is INVALID else number


def _term(field: str, cell: Any) -> tuple[float | None, tuple[float, float, float]]:
    """Write a chain as `level + slope * |x + shift| ** power`."""
    if not isinstance(cell, Chain):
        return _level(cell), (0.0, 0.0, 1.0)
    level, slope, shift, power = 0.0, 1.0, 0.0, 1.0
    for operation, constant in cell.steps:
        if operation == "add":
            level += constant
        elif operation in ("multiply", "divide"):
            factor = constant if operation == "multiply" else 1 / constant
            level, slope = level * factor, slope * factor
        elif operation in ("log", "log1p") and power == 1:
            shift, power = (level + (operation == "log1p")) / slope, 0.0
            level, slope = math.log(abs(slope)), 1.0
        elif operation == "power" and power == 1:
            level, slope, shift, power = 0.0, abs(slope) ** constant, level / slope, constant
        elif operation != "float32":
            raise unsupported(f"a linear term in {' and then '.join(name for name, _ in cell.steps)} of {field}")
    return level, (slope, shift, power)


def _walked(tree: Tree) -> tuple[Any, ...]:
    whole = (np.asarray(it, np.int64) for it in (tree.feature, tree.left, tree.right, tree.missing_left))
    return *whole, np.asarray(tree.threshold, np.float64)


@kernel
def _count_rows(
    rows: Features, feature: Integers, left: Integers, right: Integers, missing_left: Integers, threshold: Floats
) -> Floats:
    counts = np.zeros(len(left))
    for row in range(len(rows)):
        node = 0
        counts[0] += 1
        while left[node] >= 0:
            x = rows[row, feature[node]]
            node = left[node] if x <= threshold[node] or (np.isnan(x) and missing_left[node]) else right[node]
            counts[node] += 1
    return counts
