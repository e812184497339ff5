"""Turn a PMML tree into a binary one.

A PMML node has any number of children, each with its own predicate, and a strategy for when those are unknown. So at
each node the first field that the choice depends on is divided into the groups of values that lead the same way. What
the path has shown of each field is carried down, so that no branch is made that no row can reach.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from tierline.engine.trees import Tree
from tierline_training.importing.formats.pmml.document import child
from tierline_training.importing.formats.pmml.predicates import Predicate, Test, predicate_of, tests_in, truth
from tierline_training.importing.formats.pmml.scope import Scope
from tierline_training.importing.translation.scores import Forest
from tierline_training.importing.translation.signals import INVALID, Signal, below, key_of, to_number, unsupported

_OTHER = "\0"
"""Stands for every category that no test names."""
_NO_RESULT, _STOP = -2, -1
_MOST_GROWTH, _SPARE_NODES = 20, 100_000
_STRATEGIES = {
    "lastPrediction": _STOP,
    "nullPrediction": _NO_RESULT,
    "weightedConfidence": _NO_RESULT,
    "aggregateNodes": _NO_RESULT,
}


@dataclass(frozen=True)
class _Possible:
    """The values that a signal can still have: null, and a range of numbers or else `listed` or all but those."""

    null: bool
    low: float = -math.inf
    high: float = math.inf
    listed: frozenset[Any] = frozenset()
    all_but: bool = True


class _Undecided(Exception):
    def __init__(self, signal: Signal) -> None:
        self.signal = signal


Known = dict[int, _Possible]
"""By the signal's identity, which is quicker than its hash."""


class TreeReader:
    def __init__(self, model: Element, scope: Scope, leaf: Callable[[Element], float | None]) -> None:
        self._scope, self._leaf, self._root = scope, leaf, child(model, "Node")
        self._strategy = model.get("missingValueStrategy", "none")
        if self._strategy not in ("none", "defaultChild", *_STRATEGIES):
            raise unsupported(f"PMML's missingValueStrategy {self._strategy[:40]}")
        self._otherwise = _STOP if model.get("noTrueChildStrategy") == "returnLastPrediction" else _NO_RESULT
        self._most_nodes = _MOST_GROWTH * sum(1 for _ in self._root.iter("Node")) + _SPARE_NODES
        self._nodes: list[list[Any]] = []
        self._signals: dict[Any, tuple[int, Signal]] = {}
        self._tested: dict[int, Signal] = {}
        self._branches: dict[Element, list[tuple[Element, Predicate]]] = {}

    def read(self) -> Forest:
        if predicate_of(self._root, self._scope) is not True:
            raise unsupported("a tree whose root has a condition")
        self._grow(self._root, {}, {})
        feature, threshold, left, right, missing_left, value = map(np.array, zip(*self._nodes, strict=True))
        tree = Tree(feature, threshold, left, right, missing_left, np.zeros(len(left)), value)
        return Forest([tree], [signal for _, signal in self._signals.values()], has_covers=False)

    def _choose(self, node: Element, fixed: dict[int, Any]) -> int | Signal:
        """Return the child that these values lead to, or the next signal that must be known."""

        def answer(test: Test) -> bool | None:
            if id(test.signal) not in fixed:
                raise _Undecided(test.signal)
            return test.holds(fixed[id(test.signal)])

        if node not in self._branches:
            self._branches[node] = [(it, predicate_of(it, self._scope)) for it in node.findall("Node")]
        branches = self._branches[node]
        choice = self._otherwise if branches else _STOP
        for at, (_, predicate) in enumerate(branches):
            try:
                holds = truth(predicate, answer)
            except _Undecided as undecided:
                return undecided.signal
            if holds:
                return at
            if holds is None and self._strategy == "defaultChild":
                default = node.get("defaultChild")
                return next(
                    (at for at, (it, _) in enumerate(branches) if default and it.get("id") == default), _NO_RESULT
                )
            if holds is None and self._strategy != "none":
                choice = _STRATEGIES[self._strategy]
                break
        return _NO_RESULT if choice == _STOP and self._leaf(node) is None else choice

    def _grow(self, node: Element, known: Known, fixed: dict[int, Any]) -> int:
        """Add the subtree, and return where it starts."""
        choice = self._choose(node, fixed)
        while isinstance(choice, int) and choice >= 0:
            node, fixed = self._branches[node][choice][0], {}
            choice = self._choose(node, fixed)
        if isinstance(choice, Signal):
            return self._divide(node, choice, known, fixed)
        if choice == _NO_RESULT:
            raise unsupported("a tree with a leaf that gives no prediction")
        return self._add([0, 0.0, -1, -1, False, self._leaf(node)])

    def _add(self, row: list[Any]) -> int:
        if len(self._nodes) > self._most_nodes:
            raise unsupported(
                "a tree with so many surrogate splits on fields that have nulls", "Export it without them"
            )
        self._nodes.append(row)
        return len(self._nodes) - 1

    def _divide(self, node: Element, signal: Signal, known: Known, fixed: dict[int, Any]) -> int:
        tests = [it for _, predicate in self._branches[node] for it in tests_in(predicate) if it.signal is signal]
        self._tested[id(signal)] = signal
        possible = known.get(id(signal)) or _at_first(signal)
        ordered = any(it.threshold is not None for it in tests) or (signal.edges is not None and possible.all_but)
        groups = defaultdict(list)
        for value, part in _parts(possible, tests, ordered):
            choice = self._choose(node, fixed | {id(signal): value})
            # Surrogates multiply the tree, so they are followed only for the nulls that the book shows.
            spared = (
                value is None and isinstance(choice, Signal) and not self._scope.document.book.has_nulls(signal.field)
            )
            document = self._scope.document
            if spared and any(it.holds(None) is None for it in tests):
                document.guards.append(signal.filled(INVALID))
            elif choice == _NO_RESULT:
                path = [(signal, part), *((self._tested[key], it) for key, it in known.items() if key != id(signal))]
                document.dead_ends.append([_refusing(*it) for it in path])
            else:
                way = choice if isinstance(choice, int) else tuple(it.holds(value) for it in tests)
                groups[way].append((value, part))
        branches = _in_order(list(groups.values())) if ordered else [_merged(group) for group in groups.values()]
        if not branches:
            return self._add([0, 0.0, -1, -1, False, 0.0])
        first, splits = len(self._nodes), list[int]()
        for at, (value, part) in enumerate(branches):
            is_last = at == len(branches) - 1
            if splits:
                self._nodes[splits[-1]][3] = len(self._nodes)
            if not is_last:
                splits.append(
                    self._add([*self._split(signal, part, ordered), len(self._nodes) + 1, -1, part.null, 0.0])
                )
            self._grow(node, known | {id(signal): part}, fixed | {id(signal): value})
        return first

    def _split(self, signal: Signal, part: _Possible, ordered: bool) -> tuple[int, float]:
        """Return the feature and the threshold that send this part left."""
        key = id(signal) if ordered else (id(signal), part.listed, part.all_but)
        if key not in self._signals:
            own = (
                signal
                if ordered
                else signal.lookup(dict.fromkeys(part.listed, float(part.all_but)), 1.0 - part.all_but)
            )
            self._signals[key] = len(self._signals), own
        return self._signals[key][0], part.high if ordered else 0.5


def _at_first(signal: Signal) -> _Possible:
    values = frozenset(cell for cell in signal.cells if cell is not None and cell is not INVALID)
    return (
        _Possible(None in signal.cells, listed=values, all_but=False)
        if signal.is_finite
        else _Possible(None in signal.cells)
    )


def _parts(possible: _Possible, tests: list[Test], ordered: bool) -> Iterator[tuple[Any, _Possible]]:
    """Divide what is possible into parts that no test tells apart, each with a value that stands for it."""
    named = [value for test in tests for value in (test.among or {}).values()]
    nothing = _Possible(False, math.inf, -math.inf, all_but=False)
    if not possible.all_but:
        for value in sorted(possible.listed, key=to_number if ordered else key_of):
            yield value, replace(nothing, high=to_number(value) if ordered else math.inf, listed=frozenset([value]))
    elif ordered:
        cuts = {it.threshold for it in tests if it.threshold is not None} | {*named, *map(below, named)}
        low = possible.low
        for high in [*sorted(cut for cut in cuts if low < cut < possible.high), possible.high]:
            yield high, _Possible(False, low, high)
            low = high
    else:
        for value in sorted(set(named) - possible.listed, key=key_of):
            yield value, replace(nothing, listed=frozenset([value]))
        yield _OTHER, _Possible(False, listed=possible.listed.union(named))
    if possible.null:
        yield None, replace(nothing, null=True)


def _merged(group: list[tuple[Any, _Possible]]) -> tuple[Any, _Possible]:
    parts = [part for _, part in group]
    listed = frozenset().union(*(part.listed for part in parts if not part.all_but))
    rest = next((part for part in parts if part.all_but), None)
    ends = min(part.low for part in parts), max(part.high for part in parts)
    null = any(part.null for part in parts)
    return group[0][0], _Possible(null, *ends, rest.listed - listed if rest else listed, rest is not None)


def _in_order(groups: list[list[tuple[Any, _Possible]]]) -> list[tuple[Any, _Possible]]:
    """Join the neighbouring parts of each group. Null joins the first part of its own, or else comes last."""
    parts = [(way, item) for way, group in enumerate(groups) for item in group]
    runs: list[tuple[int, list[tuple[Any, _Possible]]]] = []
    for way, item in sorted(parts, key=lambda it: (it[1][0] is None, it[1][1].high)):
        alike = runs if item[0] is None else runs[-1:]
        if (run := next((own for other, own in alike if other == way), None)) is None:
            runs.append((way, run := []))
        run.append(item)
    return [_merged(run) for _, run in runs]


def _refusing(signal: Signal, part: _Possible) -> Signal:
    """Return a signal that has no result on this part alone."""
    if not part.all_but:
        marked = signal.lookup(dict.fromkeys(part.listed, INVALID), 0)
    elif signal.edges is not None or math.isfinite(part.low) or math.isfinite(part.high):
        marked = signal.choose([part.low, part.high], [0, INVALID, 0])
    else:
        marked = signal.lookup(dict.fromkeys(part.listed, 0), INVALID)
    return marked.filled(INVALID if part.null else 0)
