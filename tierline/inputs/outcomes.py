"""What became of a loan, and the words that lenders use for it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Self, get_args

from tierline.errors import TierlineError
from tierline.inputs.names import find_column, name_key
from tierline.inputs.values import category_key

Status = Literal["good", "bad", "open", "not_booked", "retracted"]
STATUSES: tuple[Status, ...] = get_args(Status)

# Only words that leave no doubt. Whether "late" or "settled" is bad is each lender's own definition.
_USUAL: dict[Status, tuple[str, ...]] = {
    "good": ("fully paid", "paid off", "paid in full", "repaid"),
    "bad": ("charged off", "charge off", "written off", "write off", "default", "defaulted"),
    "open": ("current", "issued", "active", "performing", "in grace period"),
    "not_booked": ("not taken up", "declined", "rejected", "cancelled", "canceled", "withdrawn", "expired"),
}
_WORDS_SHOWN = 10

SELECTION_COLUMN = "tierline_selection"
"""Marks a book that the service exported. It says which applicants the book lacks."""


class ExportColumns(NamedTuple):
    """The columns that an exported book has beside the applicants' fields."""

    application_id: str
    booked_on: str
    outcome: str
    closed_on: str
    status_as_of: str

    @classmethod
    def beside(cls, fields: Iterable[str]) -> Self:
        taken = set(map(name_key, fields))
        return cls(*(f"tierline_{name}" if name_key(name) in taken else name for name in cls._fields))

    @classmethod
    def among(cls, headers: Sequence[str]) -> Self:
        return cls(*(find_column(f"tierline_{name}", headers) or name for name in cls._fields))


class UnclearStatus(TierlineError):
    pass


def read_statuses(words: Iterable[str], own: Mapping[Status, Iterable[str]]) -> dict[str, Status]:
    """The status that each distinct word stands for. The lender's `own` words come before the usual ones.

    >>> read_statuses(["CHARGED-OFF", "0"], {"good": ["0"]})
    {'CHARGED-OFF': 'bad', '0': 'good'}
    """
    given: dict[str | None, Status] = {}
    for status, spellings in own.items():
        for word in spellings:
            if (other := given.setdefault(_key(word), status)) != status:
                raise UnclearStatus(f"{word!r} was given as both {other} and {status}. Choose one.")
    known = {_key(word): status for status in STATUSES for word in (status, *_USUAL.get(status, ()))} | given
    distinct = dict.fromkeys(words)
    if unknown := [word for word in distinct if _key(word) not in known]:
        more = f" and {len(unknown) - _WORDS_SHOWN:,} more" if len(unknown) > _WORDS_SHOWN else ""
        raise UnclearStatus(
            f"Nothing was loaded, since these statuses are not known: "
            f"{', '.join(repr(word[:80]) for word in unknown[:_WORDS_SHOWN])}{more}. "
            "Say what each means with --good, --bad, --open or --not-booked (in the API, `words`)."
        )
    return {word: known[_key(word)] for word in distinct}


def _key(word: str) -> str | None:
    key = category_key(word)
    return key and key[0] + key[1:].replace("_", " ").replace("-", " ")
