"""PMML's predicates, which are true, false, or unknown (None) where a value is missing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

from tierline_training.importing.formats.pmml.document import array, children, text
from tierline_training.importing.formats.pmml.scope import Scope
from tierline_training.importing.formats.pmml.values import COMPARISONS, NUMBER_TYPES, threshold_of
from tierline_training.importing.translation.signals import INVALID, Signal, combine, key_of, unsupported

_TAGS = ("True", "False", "SimplePredicate", "SimpleSetPredicate", "CompoundPredicate")


@dataclass(frozen=True, eq=False)
class Test:
    """Whether a value is above a threshold, among some values or, with neither, missing. `wanted` may negate that."""

    signal: Signal
    wanted: bool
    threshold: float | None = None
    among: dict[str, Any] | None = None
    """By key."""

    def holds(self, value: Any) -> bool | None:
        if self.threshold is None and self.among is None:
            return (value is None) == self.wanted
        if value is None:
            return None
        found = key_of(value) in self.among if self.among is not None else value > self.threshold
        return found == self.wanted

    def as_signal(self) -> Signal:
        if self.threshold is not None:
            return self.signal.choose([self.threshold], [not self.wanted, self.wanted])
        if self.among is not None:
            return self.signal.lookup(dict.fromkeys(self.among.values(), self.wanted), not self.wanted)
        return self.signal.map(self.holds)


@dataclass(frozen=True)
class Compound:
    operator: str
    parts: tuple["Predicate", ...]


Predicate = bool | Test | Compound


def predicate_of(parent: Element, scope: Scope) -> Predicate:
    if (element := next((it for it in parent if it.tag in _TAGS), None)) is None:
        raise ValueError(f"a {parent.tag} has no predicate")
    return _read(element, scope)


def _read(element: Element, scope: Scope) -> Predicate:
    if element.tag in ("True", "False"):
        return element.tag == "True"
    if element.tag == "CompoundPredicate":
        if (operator := text(element, "booleanOperator")) not in ("and", "or", "xor", "surrogate"):
            raise unsupported(f"PMML's operator {operator[:40]}")
        return Compound(operator, tuple(_read(it, scope) for it in children(element)))
    value = scope[text(element, "field")]
    operator = text(element, "operator" if element.tag == "SimplePredicate" else "booleanOperator")
    if not isinstance(value.content, Signal):
        raise unsupported(f"a test of {text(element, 'field')[:80]}, which is not worked out from one field")
    if operator in ("isMissing", "isNotMissing"):
        return Test(value.content, operator == "isMissing")
    if operator in COMPARISONS and value.type in NUMBER_TYPES:
        threshold, holds_above = threshold_of(operator, value.literal(text(element, "value")))
        return Test(value.content, holds_above, threshold)
    if operator not in ("equal", "notEqual", "isIn", "isNotIn"):
        raise unsupported(f"PMML's operator {operator[:40]} on a field of the type {value.type}")
    listed = map(value.literal, array(element) if operator.endswith("In") else [text(element, "value")])
    return Test(value.content, operator in ("equal", "isIn"), among={key_of(it): it for it in listed})


def tests_in(predicate: Predicate) -> Iterator[Test]:
    if isinstance(predicate, Test):
        yield predicate
    elif isinstance(predicate, Compound):
        for part in predicate.parts:
            yield from tests_in(part)


def truth(predicate: Predicate, answer: Callable[[Test], bool | None]) -> bool | None:
    """No test is asked that cannot change the result."""
    if not isinstance(predicate, Compound):
        return answer(predicate) if isinstance(predicate, Test) else predicate
    found = []
    for part in predicate.parts:
        found.append(last := truth(part, answer))
        if last is not None and predicate.operator in ("surrogate", "or" if last else "and"):
            return last
    if None in found or predicate.operator == "surrogate":
        return None
    return found.count(True) % 2 == 1 if predicate.operator == "xor" else predicate.operator == "and"


def as_signal(predicate: Predicate) -> Any:
    """Return the truth of a predicate on one field as a signal, or as a constant if it reads none."""
    tests = list(tests_in(predicate))

    def cell(*answers: Any) -> Any:
        return INVALID if INVALID in answers else truth(predicate, dict(zip(tests, answers, strict=True)).__getitem__)

    return combine(cell, *(test.as_signal() for test in tests))
