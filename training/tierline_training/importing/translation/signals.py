"""A signal is whatever a foreign model computes from one field: a scaled number, an indicator, a bin's points.

It is kept as an exact function of the field's own value, in pieces. So a test on it, after any scaling and rounding to
float32, becomes a test on the float64 that the applicant sent.

>>> scaled = Signal("income").then("add", -100).then("divide", 8)
>>> scaled.ranks([2.0]).edges
(116.0,)
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache
from typing import Any

import numpy as np

from tierline.errors import TierlineError
from tierline.inputs.values import LARGEST_NUMBER, cased_key
from tierline.runtime.arrays import Floats

# Each only rises or only falls, wherever it is defined.
_OPERATIONS: dict[str, Callable[[Any, float], Any]] = {
    "add": np.add,
    "multiply": np.multiply,
    "divide": np.divide,
    "power": np.power,
    "float32": lambda x, _: np.float32(x).astype(np.float64),
    "log": lambda x, _: np.log(x),
    "log1p": lambda x, _: np.log1p(x),
    "exp": lambda x, _: np.exp(x),
    "floor": lambda x, _: np.floor(x),
}
INEXACT_OPERATIONS = frozenset({"power", "log", "log1p", "exp"})
"""Libraries may differ in the last bit of these."""
key_of = lru_cache(maxsize=100_000, typed=True)(cased_key)


class BadModel(TierlineError):
    """A foreign model cannot be read, or cannot be imported exactly."""


def unsupported(what: str, remedy: str = "Export the model without it") -> BadModel:
    return BadModel(f"Cannot import {what}: Tierline has no exact equivalent, and approximates nothing. {remedy}.")


class Mark(Enum):
    INVALID = "the model gives no result"
    KEEP = "the cell stays as it is"


INVALID, KEEP = Mark


@dataclass(frozen=True)
class Chain:
    """The field's own value, after these operations in order."""

    steps: tuple[tuple[str, float], ...] = ()

    def __call__(self, x: Any) -> Any:
        with np.errstate(all="ignore"):
            for operation, constant in self.steps:
                x = _OPERATIONS[operation](x, constant)
        return x


Cell = Any
"""A `Chain`, a constant, None for missing, or `INVALID`."""


@dataclass(frozen=True)
class Signal:
    """With `edges`, the field is a number, and there is a cell for each piece; a number on an edge is in the lower.

    Without, there is a cell for each of `keys` and one for any other value. The last cell is for null.
    """

    field: str
    edges: tuple[float, ...] | None = None
    keys: tuple[Any, ...] = ()
    """Categories, as the model itself holds them."""
    cells: tuple[Cell, ...] = (Chain(), None)

    @property
    def is_finite(self) -> bool:
        """Whether every cell is a constant."""
        return not any(isinstance(cell, Chain) for cell in self.cells)

    def map(self, change: Callable[[Cell], Cell]) -> "Signal":
        return self._with_cells(cell if cell is INVALID else change(cell) for cell in self.cells)

    def filled(self, fill: Cell) -> "Signal":
        return self.map(lambda cell: fill if cell is None else cell)

    def as_number(self) -> "Signal":
        """Take the field as a number. Any key that is no number is dropped, since it can no longer arrive."""
        if self.edges is not None:
            return self
        number = Signal(self.field, ()).lookup(dict(zip(self.keys, self.cells, strict=False)), self.cells[-2])
        return replace(number, cells=(*number.cells[:-1], self.cells[-1]))

    def then(self, operation: str, constant: float = 0.0) -> "Signal":
        """Apply an operation, with no result where it is undefined."""
        if not math.isfinite(constant):
            raise ValueError("a transformation has a number that is not finite")
        signal = self if self.is_finite else self.as_number()
        if operation == "power":
            return signal._raised(constant)
        if operation in ("log", "log1p"):
            signal = signal.choose([-float(operation == "log1p")], [INVALID, KEEP])
        return signal._extended(operation, constant)

    def absolute(self) -> "Signal":
        return where(self.ranks([0.0]), self, self.then("multiply", -1))

    def clipped(self, low: float = -math.inf, high: float = math.inf) -> "Signal":
        return self.choose([below(low), high], [low, KEEP, high])

    def ranks(self, thresholds: Sequence[float] | Floats) -> "Signal":
        """Count the rising thresholds that the value is above."""
        return self.choose(thresholds, range(len(thresholds) + 1))

    def choose(self, thresholds: Sequence[float] | Floats, outcomes: Sequence[Cell]) -> "Signal":
        """Replace the value with the outcome at its rank among the thresholds. A missing value stays missing."""
        limits = np.asarray(thresholds, np.float64)

        def chosen(cell: Cell, rank: int) -> Cell:
            return cell if outcomes[rank] is KEEP else outcomes[rank]

        def constant(cell: Cell) -> Cell:
            number = to_number(cell)
            return chosen(cell, int(limits.searchsorted(number))) if isinstance(number, float) else number

        if self.is_finite:
            return self.map(constant)
        signal = self.as_number()
        edges, cells = list[float](), list[Cell]()
        for (first, last), cell in zip(signal.spans(), signal.cells, strict=False):
            ends = np.append(_crossings(cell, first, last, limits) if isinstance(cell, Chain) else [], last)
            edges += ends.tolist()
            if isinstance(cell, Chain):
                cells += [chosen(cell, rank) for rank in limits.searchsorted(cell(ends)).tolist()]
            else:
                cells.append(constant(cell))
        return Signal(self.field, tuple(edges[:-1]))._with_cells([*cells, constant(signal.cells[-1])])

    def lookup(self, table: Mapping[Any, Cell], default: Cell = KEEP) -> "Signal":
        """Replace each value that the table lists, and any other with the default. A missing value stays missing."""
        if self.edges is not None and not self.is_finite:
            by_number = {it: cell for key, cell in table.items() if isinstance(it := to_number(key), float)}
            points = sorted(by_number)
            thresholds = [edge for point in points for edge in (below(point), point)]
            return self.choose(thresholds, [*(it for point in points for it in (default, by_number[point])), default])
        by_key = {key_of(key): cell for key, cell in table.items()}
        if len(by_key) < len(table) and len(set(map(repr, table.values()))) > 1:
            _refuse_alike(self.field, table)

        def found(cell: Cell) -> Cell:
            outcome = default if isinstance(cell, Chain) else by_key.get(key_of(cell), default)
            return cell if outcome is KEEP else outcome

        signal = self
        if not self.is_finite:
            signal = self.with_keys(table)
            own = (
                key if isinstance(cell, Chain) else cell for key, cell in zip(signal.keys, signal.cells, strict=False)
            )
            signal = replace(signal, cells=(*own, *signal.cells[-2:]))
        return signal.map(lambda cell: None if cell is None else found(cell))

    def with_keys(self, keys: Iterable[Any]) -> "Signal":
        """List these categories too, each with the cell for any other value."""
        listed = set(map(key_of, self.keys))
        added = tuple({key_of(key): key for key in keys if key_of(key) not in listed}.values())
        cells = (*self.cells[:-2], *[self.cells[-2]] * (len(added) + 1), self.cells[-1])
        return replace(self, keys=self.keys + added, cells=cells)

    def spans(self) -> list[tuple[float, float]]:
        """Return each piece's first and last number."""
        edges = self.edges or ()
        return list(zip([-LARGEST_NUMBER, *map(above, edges)], [*edges, LARGEST_NUMBER], strict=True))

    def _raised(self, power: float) -> "Signal":
        if power == 1:
            return self
        if power == 0:
            return self.map(lambda cell: None if cell is None else 1.0)
        positive = self.choose([below(0.0) if power > 0 else 0.0], [INVALID, KEEP])._extended("power", power)
        if not float(power).is_integer():
            return positive
        mirrored = self._extended("multiply", -1).choose([0.0], [INVALID, KEEP])._extended("power", power)
        return where(self.ranks([below(0.0)]), positive, mirrored._extended("multiply", -1 if power % 2 else 1))

    def _extended(self, operation: str, constant: float) -> "Signal":
        def extended(cell: Cell) -> Cell:
            if isinstance(cell, Chain) and (constant or operation not in ("multiply", "divide")):
                repeats = operation == "float32" and cell.steps[-1:] == ((operation, constant),)
                return cell if repeats else Chain((*cell.steps, (operation, constant)))
            if not isinstance(number := 1.0 if isinstance(cell, Chain) else to_number(cell), float):
                return number
            result = float(Chain(((operation, constant),))(number))
            return result if math.isfinite(result) else INVALID

        return self.map(extended)

    def _with_cells(self, given: Iterable[Cell]) -> "Signal":
        """Also join neighbouring pieces that have become alike."""
        cells = tuple(given)
        if self.edges is None:
            return replace(self, cells=cells)
        kept = [at for at in range(len(self.edges)) if cells[at] != cells[at + 1]]
        return replace(
            self, edges=tuple(self.edges[at] for at in kept), cells=(*(cells[at] for at in kept), *cells[-2:])
        )


def below(number: float) -> float:
    return math.nextafter(number, -math.inf)


def above(number: float) -> float:
    return math.nextafter(number, math.inf)


def to_number(cell: Cell) -> Cell:
    """Return a constant as a float. Missing stays missing, and text that is no number has no result."""
    if cell is None or cell is INVALID:
        return cell
    try:
        number = float({"true": 1, "false": 0}.get(cell.lower(), cell) if isinstance(cell, str) else cell)
    except (TypeError, ValueError):
        return INVALID
    return None if math.isnan(number) else number


def combine(function: Callable[..., Cell], *operands: Signal | Cell) -> Signal | Cell:
    """Apply a function to constants and to the cells of signals of one field, side by side."""
    signals = [it for it in operands if isinstance(it, Signal)]
    if not signals:
        return function(*operands)
    if len(fields := sorted({it.field for it in signals})) > 1:
        raise unsupported(f"a value that is worked out from {' and '.join(fields)} together")
    columns: list[Any] = []
    if any(it.edges is not None for it in signals):
        operands = tuple(it.as_number() if isinstance(it, Signal) else it for it in operands)
        edges = sorted({edge for it in operands if isinstance(it, Signal) for edge in it.edges or ()})
        frame = Signal(fields[0], tuple(edges), cells=(None,) * (len(edges) + 2))
    else:
        frame = Signal(fields[0]).with_keys(key for it in signals for key in it.keys)
    for it in operands:
        columns.append(cells_like(it, frame) if isinstance(it, Signal) else [it] * len(frame.cells))
    return frame._with_cells(map(function, *columns))


def cells_like(signal: Signal, frame: Signal) -> list[Cell]:
    """Return the signal's cell for each of the frame's, whose edges or keys include its own."""
    if frame.edges is not None:
        pieces = np.searchsorted(signal.edges or (), [*frame.edges, math.inf]).tolist()
        return [*(signal.cells[piece] for piece in pieces), signal.cells[-1]]
    own = dict(zip(map(key_of, signal.keys), signal.cells, strict=False))
    cells = [own.get(key_of(key), signal.cells[-2]) for key in frame.keys]
    cells = [key if isinstance(cell, Chain) else cell for key, cell in zip(frame.keys, cells, strict=True)]
    return [*cells, *signal.cells[-2:]]


def where(condition: Signal | Cell, chosen: Signal | Cell, otherwise: Signal | Cell) -> Any:
    """A condition that is missing or has no result passes that on."""
    return combine(lambda it, a, b: it if it is None or it is INVALID else a if it else b, condition, chosen, otherwise)


def _refuse_alike(field: str, table: Mapping[Any, Cell]) -> None:
    first: dict[str, Any] = {}
    for key in table:
        if table[other := first.setdefault(key_of(key), key)] != table[key]:
            raise unsupported(
                f"the categories {other!r} and {key!r} of {field} as two",
                "They differ only in spacing or in how a number is written. Merge them, and fit the model again",
            )


def _crossings(chain: Chain, first: float, last: float, thresholds: Floats) -> Floats:
    """Find the last number before the chain crosses each threshold, by halving over the floats themselves."""
    start, end = chain(np.array([first, last]))
    limits = thresholds[(min(start, end) <= thresholds) & (thresholds < max(start, end))]
    if not chain.steps or not len(limits):
        return np.unique(limits)
    low, high = (np.repeat(_mirrored(np.array([it]).view(np.int64)), len(limits)) for it in (first, last))
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        before = (chain(_mirrored(middle).view(np.float64)) <= limits) == (start < end)
        low, high = np.where(before, middle, low), np.where(before, high, middle)
    return np.unique(_mirrored(low).view(np.float64))


def _mirrored(bits: Any) -> Any:
    """Turn a float's bits into an integer that sorts as the float does, or back."""
    return np.where(bits < 0, np.int64(-(2**63)) - bits, bits)
