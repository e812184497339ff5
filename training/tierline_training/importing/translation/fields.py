"""Work out the fields that a translated model takes: their kinds, their categories, and what it cannot score."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tierline.inputs.schema import MAX_DEAD_ENDS, MAX_UNSCORABLE_RANGES, UNSEEN, Cells, Derived, Kind, Unscorable
from tierline.inputs.values import LARGEST_NUMBER, text_key
from tierline_training.datasets.labels import abridged
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.scores import Opaque, Translation
from tierline_training.importing.translation.signals import (
    INVALID,
    BadModel,
    Chain,
    Signal,
    above,
    cells_like,
    key_of,
    to_number,
    unsupported,
)


@dataclass(frozen=True)
class WholeNumber(Signal):
    """A guard that says that the model takes no fractions."""


@dataclass(frozen=True)
class InputField:
    name: str
    kind: Kind
    unscorable: Unscorable
    categories: dict[str, Any] = field(default_factory=dict)
    """For each category's spelling in the bundle, the value that the model itself is given."""
    unlisted: tuple[str, ...] = ()
    """The book's categories that the model does not name."""
    is_boolean: bool = False
    """Whether it is true or false in the book, and 1 or 0 to the model."""
    blank: str | None = None
    """A category of the model's that is empty or only spaces. Tierline reads one as null, which then stands for it."""

    def cells_of(self, signal: Signal) -> list[Any]:
        """Return a category signal's cell for each category, for an unseen one and for null."""
        return _category_cells(signal, list(self.categories), self.is_boolean, self.blank)


def describe_inputs(translation: Translation, book: BookColumns) -> tuple[dict[str, InputField], tuple[Derived, ...]]:
    """Return the fields in the book's order, and what the model derives from them."""
    by_field = defaultdict(list)
    paths, everywhere = _kept_paths(translation, book)
    # These only add their categories and edges to each field's.
    harmless = (replace(it, cells=(0,) * len(it.cells)) for path in paths for it in path)
    for signal in (*_signals(translation), *everywhere, *harmless):
        by_field[signal.field].append(signal)
    derived = tuple(it for name, it in book.derived.items() if name in by_field)
    for it in derived:
        ranges = _unscorable_numbers(by_field[it.name])
        if ranges.ranges:
            raise unsupported(f"a function that is undefined for some values of the {it.name}")
        for source in it.sources:
            by_field[source].append(Signal(source, (), cells=(Chain(), INVALID if ranges.null else None)))
    book.require(name for name in by_field if name not in book.derived)
    fields = {}
    for name in book.table.frame.columns:
        if signals := by_field.get(name):
            fields[name] = _describe(name, signals, book, translation.match_case)
    if not fields:
        raise BadModel("The model reads no field, so it gives every applicant the same score. Check the file.")
    for path in paths:
        own = fields[path[0].field]
        dead_end = tuple(_cells(signal, fields[signal.field]) for signal in path)
        if all(it.null or it.ranges for it in dead_end) and dead_end not in own.unscorable.dead_ends:
            fields[own.name] = replace(
                own, unscorable=own.unscorable.changed(dead_ends=(*own.unscorable.dead_ends, dead_end))
            )
    return fields, derived


def _kept_paths(translation: Translation, book: BookColumns) -> tuple[list[Sequence[Signal]], list[Signal]]:
    """Return the dead ends that are worth a rule each, and the values of the rest, which are refused on any path."""
    by_value = defaultdict(list)
    for path in translation.dead_ends:
        by_value[path[0]].append(path)
    paths, everywhere, counts = list[Sequence[Signal]](), [], Counter[str]()
    for value, own in by_value.items():
        is_simple = all(len(path) > 1 and not any(it.field in book.derived for it in path) for path in own)
        if is_simple and counts[value.field] + len(own) <= MAX_DEAD_ENDS:
            counts[value.field] += len(own)
            paths += own
        else:
            everywhere.append(value)
    return paths, everywhere


def _cells(signal: Signal, described: InputField) -> Cells:
    """Return where the signal has no result."""
    if described.kind == "number":
        found = _unscorable_numbers([signal])
        return Cells(field=signal.field, null=found.null, ranges=found.ranges)
    *cells, null = described.cells_of(signal)
    places = [at for at, cell in zip([*range(len(cells) - 1), UNSEEN], cells, strict=True) if cell is INVALID]
    return Cells(field=signal.field, null=null is INVALID, ranges=[(at, at) for at in places])


def _signals(translation: Translation) -> Iterator[Signal]:
    yield from translation.guards
    for score in translation.scores():
        yield from score.signals()
        for _, term in score.terms:
            if isinstance(term, Signal | Opaque):
                yield from (it.filled(INVALID) for it in ([term] if isinstance(term, Signal) else term.signals))


def _describe(name: str, signals: Sequence[Signal], book: BookColumns, match_case: bool) -> InputField:
    # A signal that nothing has been done to is a number only if no other signal says otherwise.
    is_number = any(it.edges is not None for it in signals) or not (
        any(it.keys for it in signals) or book.is_text(name)
    )
    if is_number and not book.is_boolean(name):
        if book.is_text(name):
            raise BadModel(
                f"The model takes {name} as a number, and the book holds text or dates there. Put the numbers that "
                "the model is given in the book, or import the whole pipeline that encodes them."
            )
        return InputField(name, "number", _unscorable_numbers(signals))
    own = {key_of(key): key for signal in signals for key in signal.keys}
    if is_number:
        own = {"false": False, "true": True}
    blank = own.pop("", None)
    if blank and book.has_empty_cells(name) and book.has_spaces(name):
        raise unsupported(f"a category of {name} that is only spaces, beside nulls", "Give it a name, and fit again")
    # A book whose gaps are truly empty does not use the spaces that the model knows.
    blank = None if blank and book.has_empty_cells(name) else blank
    known = set(own) if match_case else set(map(text_key, own))
    unlisted = [it for it in book.categories(name) if (it if match_case else text_key(it)) not in known]
    unlisted = list({(it if match_case else text_key(it)): it for it in unlisted}.values())
    if own and all(not isinstance(it, str) for it in own.values()):
        own |= {it: number if isinstance(number := to_number(it), float) else it for it in unlisted}
    categories = {it: it for it in unlisted} | own
    names = sorted(categories)
    columns = zip(*(_category_cells(signal, names, is_number, blank) for signal in signals), strict=True)
    *refused, unseen, null = [INVALID in cells for cells in columns]
    if all(refused):
        raise BadModel(f"The model can score none of the book's values of {name}: {abridged(names)}. Check the column.")
    kept = {it: categories[it] for it, is_refused in zip(names, refused, strict=True) if not is_refused}
    unscorable = Unscorable(null=null, unseen=unseen or any(refused))
    return InputField(name, "category", unscorable, kept, tuple(unlisted), is_number, blank)


def _category_cells(signal: Signal, categories: Sequence[str], is_boolean: bool, blank: str | None) -> list[Any]:
    if not is_boolean or signal.keys:
        *cells, for_blank, unseen, null = cells_like(signal, Signal(signal.field, keys=(*categories, "")))
        return [*cells, unseen, null if blank is None else for_blank]
    cells = []
    for number in map(to_number, categories):
        cell = signal.cells[sum(edge < number for edge in signal.edges or ())]
        cells.append(float(cell(number)) if isinstance(cell, Chain) else cell)
    return [*cells, INVALID, signal.cells[-1]]


def _unscorable_numbers(signals: Sequence[Signal]) -> Unscorable:
    spans = set()
    for signal in signals:
        if INVALID in signal.cells[:-1]:
            number = signal.as_number()
            spans |= {span for span, cell in zip(number.spans(), number.cells, strict=False) if cell is INVALID}
    ranges: list[tuple[float, float]] = []
    for first, last in sorted(spans):
        if ranges and first <= above(ranges[-1][1]):
            ranges[-1] = ranges[-1][0], max(last, ranges[-1][1])
        else:
            ranges.append((first, last))
    if len(ranges) > MAX_UNSCORABLE_RANGES or ranges == [(-LARGEST_NUMBER, LARGEST_NUMBER)]:
        raise BadModel(f"The model has no score for most values of {signals[0].field}. Check the file.")
    return Unscorable(
        null=any(signal.cells[-1] is INVALID for signal in signals),
        fractions=any(isinstance(signal, WholeNumber) for signal in signals),
        ranges=ranges,
    )
