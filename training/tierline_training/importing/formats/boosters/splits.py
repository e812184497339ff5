"""What the boosters' translations share: their interface, and the signals that their splits test."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.scores import CrossedSignal, Probability
from tierline_training.importing.translation.signals import INVALID, Signal


@dataclass(frozen=True)
class Boosted:
    probability: Probability
    inputs: Sequence[Signal]
    """As the trees take them."""
    categories: Mapping[str, Sequence[Any]]
    """Of each field that reaches the library as it is, and as a category."""


class BoosterDump(ABC):
    library: ClassVar[str]
    names: Sequence[str]
    """Empty if the model does not name its features."""
    n_features: int
    classes: tuple[Any, Any] | None = None
    notes: Sequence[str] = ()

    @abstractmethod
    def translate(self, inputs: Sequence[Signal], book: BookColumns) -> Boosted: ...


class SplitSignals:
    """Numbers each distinct signal once. A split on a set of categories is one at 0.5 on a signal of its own."""

    def __init__(self, inputs: Sequence[Signal] = ()) -> None:
        """The inputs come first."""
        self.signals: list[Signal | CrossedSignal] = list(inputs)
        self._places: dict[Hashable, int] = {}

    def place(self, key: Hashable, make: Callable[[], Signal | CrossedSignal]) -> int:
        if key not in self._places:
            self._places[key] = len(self.signals)
            self.signals.append(make())
        return self._places[key]

    def of_set(self, feature: int, codes: Signal, listed: Collection[int], side: int) -> int:
        """The listed codes go to this side, where 0 is left, and any other to the other."""
        key = feature, frozenset(listed), side
        return self.place(key, lambda: codes.lookup(dict.fromkeys(listed, float(side)), 1.0 - side))


def coded(signal: Signal, categories: Sequence[Any] | None, unseen: Any = INVALID) -> Signal:
    """Turn categories into their positions. Without a list of them, the column holds those already."""
    if categories is None:
        return signal
    return signal.lookup({category: float(at) for at, category in enumerate(categories)}, unseen)


def untouched(inputs: Sequence[Signal], categories: Sequence[Sequence[Any] | None]) -> dict[str, Sequence[Any]]:
    pairs = zip(inputs, categories, strict=True)
    return {signal.field: own for signal, own in pairs if own is not None and signal == Signal(signal.field)}
