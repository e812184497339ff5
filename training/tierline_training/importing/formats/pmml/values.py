"""The values that PMML's fields hold while a document is translated, and arithmetic on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tierline_training.importing.translation.scores import Probability, Score
from tierline_training.importing.translation.signals import (
    INVALID,
    Cell,
    Chain,
    Signal,
    above,
    below,
    combine,
    to_number,
    unsupported,
)

NUMBER_TYPES = ("integer", "float", "double")
COMPARISONS = ("lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual")


@dataclass(frozen=True)
class Value:
    content: Any
    """A constant, a `Signal`, a `Score` or a `Probability`."""
    type: str = "double"

    def literal(self, written: str) -> Cell:
        """Read a constant that this value is compared with, in this value's type."""
        if self.type == "boolean":
            return bool(to_number(written))
        if self.type not in NUMBER_TYPES:
            return written
        if not isinstance(parsed := to_number(written), float):
            raise ValueError(f"a number is compared with the text {written[:40]!r}")
        with np.errstate(over="ignore"):
            return float(np.float32(parsed)) if self.type == "float" else parsed

    @property
    def signal(self) -> Signal:
        """A constant becomes a signal of no field, so that one set of operations serves both."""
        if isinstance(self.content, Score | Probability):
            raise unsupported("a test or a function of a sum of several fields")
        return self.content if isinstance(self.content, Signal) else Signal("", cells=(self.content,) * 2)

    @property
    def score(self) -> Score:
        if isinstance(self.content, Signal):
            return Score.of(self.content)
        if isinstance(self.content, Probability):
            return self.content.share or Score.of(self.content)
        if isinstance(self.content, Score):
            return self.content
        return Score(float(self.content))


def of_signal(signal: Signal | Cell, kind: str = "double") -> Value:
    is_constant = isinstance(signal, Signal) and not signal.field
    return Value(signal.cells[0] if is_constant else signal, kind)


def cast(value: Value, kind: str | None) -> Value:
    if kind is None or kind == value.type or isinstance(value.content, Score | Probability):
        return Value(value.content, kind or value.type)
    if kind not in (*NUMBER_TYPES, "string", "boolean"):
        raise unsupported(f"a field of the PMML type {kind}", "Give the model a number in its place")
    if kind == "integer" and not value.signal.is_finite:
        raise unsupported("a number that is cast to an integer")
    if kind == "float" or (kind == "double" and value.type == "string"):
        return of_signal(value.signal.then("float32" if kind == "float" else "add"), kind)
    return Value(value.content, kind)


def threshold_of(comparison: str, limit: float) -> tuple[float, bool]:
    """Return a threshold, and whether the comparison holds above it or else up to it."""
    return below(limit) if comparison in ("lessThan", "greaterOrEqual") else limit, comparison.startswith("greater")


def within(signal: Signal, closure: str, low: float, high: float) -> Signal:
    first = low if closure.startswith("closed") else above(low)
    last = high if closure.endswith("Closed") else below(high)
    return signal.choose([below(first), max(last, below(first))], [False, True, False])


def arithmetic(operator: str, left: Signal, right: Signal) -> Signal:
    """Apply + - * or / to signals of one field."""

    def cell(first: Cell, second: Cell) -> Cell:
        if INVALID in (first, second) or None in (first, second):
            return INVALID if INVALID in (first, second) else None
        if not isinstance(second, Chain):
            name, sign = {"+": ("add", 1), "-": ("add", -1), "*": ("multiply", 1), "/": ("divide", 1)}[operator]
            return _then(first, name, sign * float(second))
        if isinstance(first, Chain):
            lines = [_as_line(first), _as_line(second)]
            if operator not in "+-" or None in lines:
                raise unsupported(f"{left.field} used twice in one formula")
            slope, level = np.array([1, float(f"{operator}1")]) @ np.array(lines)
            return _then(_then(Chain(), "multiply", slope), "add", level)
        return cell(second, first) if operator != "-" else _then(_then(second, "multiply", -1), "add", float(first))

    if operator == "*" and left == right:
        return left.then("power", 2)
    if operator == "/" and not right.is_finite:
        return arithmetic("*", right.then("power", -1), left)
    left, right = (it.map(to_number) if it.is_finite else it.as_number() for it in (left, right))
    return combine(cell, *(it if it.field else it.cells[0] for it in (left, right)))


def _as_line(chain: Chain) -> tuple[float, float] | None:
    """Return the slope and the level of a chain that is a straight line."""
    if any(operation not in ("add", "multiply", "divide") for operation, _ in chain.steps):
        return None
    return Chain(tuple(step for step in chain.steps if step[0] != "add"))(1.0), chain(0.0)


def _then(cell: Cell, operation: str, constant: float) -> Cell:
    return Signal("", (), cells=(cell, None)).then(operation, constant).cells[0]


def linear(terms: Sequence[tuple[float, Value]], intercept: float) -> Score | Probability:
    """A sum of models' probabilities is one only where it is their mean, or the complement of one."""
    chances = [(weight, it.content) for weight, it in terms if isinstance(it.content, Probability)]
    if chances and len(chances) == len(terms):
        weights = [weight for weight, _ in chances]
        if (weights, intercept) == ([-1], 1):
            return chances[0][1].complement()
        if min(weights) > 0 and math.isclose(sum(weights), 1) and not intercept:
            return Probability.mean(chances)
    return Score.total([(weight, it.score) for weight, it in terms], intercept)
