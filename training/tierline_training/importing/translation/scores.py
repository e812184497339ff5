"""What a foreign model makes of its signals: a sum of terms and trees, and the curve that turns it into a PD."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tierline.engine.averaged import Curve
from tierline.engine.compiled_model import CompiledModel
from tierline.engine.sampled import Background
from tierline.engine.trees import Tree
from tierline.prediction.points import Scale
from tierline.runtime.arrays import Floats
from tierline_training.importing.translation.signals import Signal, unsupported

_AS_IT_IS = Curve(knots=((0.0, 0.0), (1.0, 1.0)))
"""The curve of a score that is a probability already."""


@dataclass(frozen=True, eq=False)
class CrossedSignal:
    """A number that is looked up by the hash of several signals, whose cells are whole codes. See `engine.crossed`."""

    parts: tuple[Signal, ...]
    keys: NDArray[np.int64]
    values: Floats


@dataclass(frozen=True)
class Forest:
    """Trees whose features are positions in `signals`, with thresholds in float64 and one value in each leaf."""

    trees: Sequence[Tree]
    signals: Sequence[Signal | CrossedSignal]
    has_covers: bool = True
    """Otherwise the book's rows are counted at each node."""


@dataclass(frozen=True)
class Opaque:
    """A model that takes its signals as they are, such as a network. `mixing` makes one score of its outputs."""

    signals: Sequence[Signal]
    build: Callable[[Callable[[], Background]], CompiledModel]
    mixing: tuple[float, ...] = (1.0,)
    exact: bool = False
    """Whether its contributions are."""


@dataclass(frozen=True)
class Score:
    """An intercept plus weighted terms. A signal that is missing leaves the sum with no result."""

    intercept: float = 0.0
    terms: "tuple[tuple[float, Signal | Forest | Opaque | Probability], ...]" = ()
    """A probability is a term only on its way to a calibration."""

    @classmethod
    def of(cls, term: "Signal | Forest | Opaque | Probability", intercept: float = 0.0) -> "Score":
        return cls(intercept, ((1.0, term),))

    @classmethod
    def total(cls, weighted: Iterable[tuple[float, "Score"]], intercept: float = 0.0) -> "Score":
        terms = []
        for weight, score in weighted:
            intercept += weight * score.intercept
            terms += [(weight * own, term) for own, term in score.terms]
        return cls(float(intercept), tuple(terms))

    def scaled(self, slope: float, offset: float = 0.0) -> "Score":
        return Score.total([(slope, self)], offset)

    def signals(self) -> Iterator[Signal]:
        for _, term in self.terms:
            if isinstance(term, Probability):
                raise unsupported("arithmetic on a model's probability")
            for signal in [term] if isinstance(term, Signal) else term.signals:
                yield from signal.parts if isinstance(signal, CrossedSignal) else [signal]


@dataclass(frozen=True)
class Probability:
    """The mean of one or more scores, each through its curve."""

    members: tuple[tuple[Score, Curve], ...]

    @classmethod
    def of_log_odds(cls, score: Score) -> "Probability":
        return cls(((score, Curve()),))

    @classmethod
    def of_share(cls, score: Score) -> "Probability":
        return cls(((score, _AS_IT_IS),))

    @classmethod
    def mean(cls, weighted: Sequence[tuple[float, "Probability"]]) -> "Probability":
        total = sum(weight for weight, _ in weighted)
        shares = [(weight / total, it.share) for weight, it in weighted if it.share]
        if len(shares) == len(weighted):
            return cls.of_share(Score.total(shares))
        members = []
        for weight, probability in weighted:
            own = sum(curve.share for _, curve in probability.members)
            members += [(it, replace(curve, share=weight * curve.share / own)) for it, curve in probability.members]
        return cls(tuple(members))

    @property
    def log_odds(self) -> Score | None:
        (score, curve), *others = self.members
        is_plain = not (others or np.size(curve.knots) or curve.squash)
        return score.scaled(curve.slope, curve.offset) if is_plain else None

    @property
    def share(self) -> Score | None:
        (score, curve), *others = self.members
        knots = [] if others or curve.squash else np.ravel(curve.knots).tolist()
        return score if knots == [0, 0, 1, 1] else score.scaled(-1.0, 1.0) if knots == [0, 1, 1, 0] else None

    def through(self, curve: Curve) -> "Probability | None":
        """Take this probability as the score of another curve, or return None if it has been through one already."""
        if score := self.share or self.log_odds:
            return Probability(((score, replace(curve, squash=self.share is None)),))
        return None

    def complement(self) -> "Probability":
        members = []
        for score, curve in self.members:
            knots = np.reshape(curve.knots, (-1, 2)) * (1, -1) + (0, 1)
            members.append((score, replace(curve, slope=-curve.slope, offset=-curve.offset, knots=knots)))
        return Probability(tuple(members))


@dataclass
class Translation:
    """A foreign model in Tierline's terms."""

    kind: str
    """What it is, such as "XGBoost model"."""
    result: Probability | Score
    """The probability of the second class, or else points."""
    classes: tuple[Any, Any] | None = None
    """The model's own labels, if it has any."""
    scale: Scale | None = None
    guards: Sequence[Signal] = ()
    """Signals that count only for where they have no result. Their fields are inputs in any case."""
    dead_ends: Sequence[Sequence[Signal]] = ()
    """Paths with no result. On one, every signal is `INVALID`, and the first is of the value that has no branch."""
    reason_codes: Sequence[tuple[str, Signal]] = ()
    """The points that are lost to each of a scorecard's own codes."""
    match_case: bool = True
    original: Callable[[Mapping[str, NDArray[Any]]], Floats] | None = None
    """Asks the model's own library for the probability of the second class, given each field's column."""
    library: str = ""
    notes: list[str] = field(default_factory=list)
    """What an approver must be told."""

    def scores(self) -> list[Score]:
        return [self.result] if isinstance(self.result, Score) else [score for score, _ in self.result.members]
