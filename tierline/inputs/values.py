"""What one value means, whether it came in JSON, in a frame or in a file.

A value that can be read only one way is read that way. `Notation` settles the rest, and without it they are refused.

>>> parse_number("$1,234.50", Notation()), parse_number("1.234", Notation(decimal=","))
(1234.5, 1234.0)
"""

import calendar
import re
import unicodedata
from collections.abc import Container
from datetime import date
from typing import Literal

from pydantic import field_validator

from tierline.errors import BadValue
from tierline.files.documents import Document

LARGEST_NUMBER = 1e30
MAX_TEXT_LENGTH = 1000
NULL_WORDS = frozenset({"", "n/a", "#n/a", "n.a.", "na", "<na>", "null", "(null)", "\\n", "nat", "?", "."})
DECIMAL_HINT = 'set `decimal` to "." or "," in the recipe (--decimal)'
DAY_FIRST_HINT = "set `day_first` to true or false in the recipe (--day-first or --month-first)"
# Two-digit years run from 1940 to 2039. The pivot is fixed, so that a replay never depends on the clock.
_CENTURY_PIVOT = 40

_CURRENCY_CODES = "usd|eur|gbp|chf|jpy|cny|inr|aud|cad|nzd|sek|nok|dkk|pln|czk|huf|brl|mxn|zar|twd|sgd|hkd|dm|kr|zł|rs"
_CURRENCY = re.compile(rf"[a-z]{{0,2}}\$|[€£¥₹₩₽₺₪₦₱]|{_CURRENCY_CODES}")
_UNIT_SPELLINGS = {
    "%": "pct percent",
    "years": "year yr yrs",
    "months": "month mo mos mth mths",
    "weeks": "week wk wks",
    "days": "day",
    "$": "usd us$",
    "€": "eur",
    "£": "gbp",
    "₹": "inr rs",
}
UNITS = {word: unit for unit, words in _UNIT_SPELLINGS.items() for word in (unit, *words.split())}

_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
_IN_DOUBT = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_AMOUNT = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<before>{_CURRENCY.pattern})? ?(?P<inner_sign>[+-]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?P<exponent>e[+-]?[0-9]+)?(?P<last_sign>-?)"
    rf" ?(?P<after>{_CURRENCY.pattern}|{'|'.join(map(re.escape, UNITS))})?"
)
# Thousands come in threes, or in twos before the last three in India.
_GROUPED = r"(\d*|[1-9]\d{0,2}(?P<mark>[GROUPS])(\d{3}(?P=mark))*\d{3}|[1-9]\d?([GROUPS]\d\d)+[GROUPS]\d{3})"
_BY_DECIMAL = {
    ".": re.compile(_GROUPED.replace("GROUPS", ",' ") + r"(\.\d+)?"),
    ",": re.compile(_GROUPED.replace("GROUPS", ".' ") + r"(,\d+)?"),
}

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:length]: at + 1 for at, name in enumerate(_MONTHS.split()) for length in (3, 4, 9)}
_TIME = re.compile(r"[t :]\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d(:?\d\d)?)?$")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?|((?:19|20)\d\d)(\d\d)(\d\d)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_MONTH_YEAR = re.compile(r"(\d\d?)[-/](\d{4})")
_PERIOD = re.compile(r"(?P<year>\d{4})[-/ ]?(?:m(?P<month>\d\d?)|q(?P<quarter>[1-4]))")
_QUARTER_FIRST = re.compile(r"q(?P<quarter>[1-4])[-/ ]?(?P<year>\d{4})")
_NAMED_MONTH = [
    re.compile(pattern.replace("_", "[-/., ]"))
    for pattern in (
        r"(?P<month>[a-z]+)_*(?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?)(st|nd|rd|th)?_*(?P<month>[a-z]+)_*(?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]+)_*(?P<day>\d\d?)(st|nd|rd|th)?_+(?P<year>\d{4})",
        r"(?P<year>\d{4})_*(?P<month>[a-z]+)(_*(?P<day>\d\d?))?",
    )
]


class Notation(Document):
    """Settles what text alone cannot: whether `1,234` is over a thousand, and which month `01/02/2024` is in."""

    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    missing: tuple[str, ...] = ()
    """Further words that stand for no value in a number or a date, such as "unknown"."""

    @field_validator("missing")
    @classmethod
    def _check_missing(cls, words: tuple[str, ...]) -> tuple[str, ...]:
        if len(words) > 50 or any(_PLAIN.fullmatch(_fold(word).replace(",", ".")) for word in words):
            raise ValueError("list up to 50 words; a number that stands for no value goes in a column's special_codes")
        return words

    def means_missing(self, text: str) -> bool:
        text = _fold(text)
        return text in NULL_WORDS or text in map(_fold, self.missing)


class DoubtfulValue(BadValue):
    """A value has two readings, and the notation does not choose between them."""


def is_null_word(text: str) -> bool:
    """Whether a cell of a file or a frame is missing. There, unlike in a JSON record, NaN is."""
    return is_nan_word(text) or _fold(text) in NULL_WORDS


def is_nan_word(text: str) -> bool:
    return text.strip().lower() == "nan"


def parse_number(text: str, notation: Notation, unit: str | None = None) -> float | None:
    """Read a number that is bare or in `unit`. Where there is no unit, any currency sign is allowed."""
    if notation.means_missing(text):
        return None
    number, written = split_number(text, notation)
    if written is None or (unit is None and _CURRENCY.fullmatch(written)):
        return number
    if unit is None:
        raise BadValue("must be a bare number, since the field has no unit")
    if written != UNITS.get(_fold(unit), _fold(unit)):
        raise BadValue(f"must be in {unit}, and is in another unit")
    return number


def period_in_name(name: str) -> str | None:
    """The unit of time that a field's name ends in, as `term_months` does."""
    last_word = name.lower().replace(" ", "_").rpartition("_")[2].strip("()")
    return last_word if last_word in ("years", "months", "weeks", "days") else None


def split_number(text: str, notation: Notation) -> tuple[float, str | None]:
    """A number and the unit written beside it. `13.56%` is 13.56, and `(500)` is an accountant's -500."""
    text = _fold(text)
    if _PLAIN.fullmatch(text) and not (notation.decimal == "," and _IN_DOUBT.fullmatch(text)):
        return float(text), None
    bracketed = text.startswith("(") and text.endswith(")")
    match = _AMOUNT.fullmatch(text[1:-1].strip() if bracketed else text)
    signs = "" if match is None else match["sign"] + match["inner_sign"] + match["last_sign"] + "-" * bracketed
    marks = [] if match is None else _decimal_marks(match["digits"])
    if match is None or not marks or len(signs) > 1 or (match["before"] and match["after"]):
        raise BadValue("must be a number, or null if it is not known")
    if len(marks) > 1 and notation.decimal is None and "," in match["digits"]:
        raise DoubtfulValue(f"has a comma that could mark decimals or thousands: write it plainly, or {DECIMAL_HINT}")
    scientific = match["exponent"] and "," not in match["digits"]
    mark = notation.decimal if notation.decimal in marks and not scientific else marks[0]
    digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
    unit = match["before"] or match["after"]
    return float(signs + digits + (match["exponent"] or "")), UNITS.get(unit, unit)


def beyond_doubt(number: str) -> str:
    """Respell a number that a program wrote, so that no notation can take its point for a thousands mark."""
    return number + "e0" if _IN_DOUBT.fullmatch(number) else number


def parse_date(text: str, notation: Notation) -> date | None:
    """Read a date, dropping any time of day. A month or a quarter, such as `Dec-2011`, is its first day."""
    if notation.means_missing(text):
        return None
    year, month, day = _date_parts(_TIME.sub("", _fold(text)), notation)
    if not (year >= 1 and 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]):
        raise BadValue("must be a date that exists, such as 2024-03-31")
    return date(year, month, day)


def notation_shown(text: str) -> str | None:
    """Return what a value shows of its file: point, comma, day or month; or, in doubt, point?, comma? or order?."""
    text = _fold(text[:MAX_TEXT_LENGTH])
    if match := _YEAR_LAST.fullmatch(_TIME.sub("", text)):
        first, second = int(match[1]), int(match[3])
        return "day" if second <= 12 < first <= 31 else "month" if first <= 12 < second <= 31 else "order?"
    match = _AMOUNT.fullmatch(text.strip("()"))
    if match is None or match["exponent"] or not {".", ","} & set(match["digits"]):
        return None
    marks = _decimal_marks(match["digits"])
    if len(marks) > 1:
        return "comma?" if "," in match["digits"] else "point?"
    return {".": "point", ",": "comma"}[marks[0]] if marks else None


def category_key(value: str | float | bool, declared: Container[str] = ()) -> str | None:
    """Return the value's `text_key`, or None for a word that means no value and is not among the `declared` keys."""
    key = text_key(value)
    return None if (key in NULL_WORDS or key == "nan") and key not in declared else key


def text_key(value: str | float | bool) -> str:
    """The form in which categories are compared: `3`, `3.0` and `" 3"` are one, as are `Rent` and `RENT`."""
    key = _fold(str(value))
    plain = key.replace(",", ".") if "," in key and not _IN_DOUBT.fullmatch(key) else key
    if len(key) > 40 or not _PLAIN.fullmatch(plain):
        return key
    whole, _, fraction = plain.partition(".")
    if whole.lstrip("+-").isdigit() and not fraction.strip("0"):
        return str(int(whole))  # Long codes differ in digits that a float would lose.
    number = float(plain)
    if abs(number) > LARGEST_NUMBER:
        return key
    return str(int(number)) if number.is_integer() else repr(number)


def cased_key(value: str | float | bool) -> str:
    """Return `text_key` with the letter case kept, for an imported model that tells `Rent` from `RENT`."""
    key, cased = text_key(value), _tidy(str(value))
    return cased if cased.casefold() == key and key not in ("true", "false") else key


def _fold(text: str) -> str:
    return _tidy(text).casefold()


def _tidy(text: str) -> str:
    """Normalise spacing, composed accents and full-width forms."""
    if not text.isascii():
        # Superscripts would fold into digits, and 10² would read as 102.
        text = re.sub("[²³¹⁰-⁹]", r"^\g<0>", text)
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'").replace("\u200b", "")
    # An exported book has an apostrophe before text that a spreadsheet would take for a formula.
    if text[:1] == "'" and text[1:].lstrip().startswith(("=", "+", "-", "@")):
        text = text[1:]
    return " ".join(text.split())


def _decimal_marks(digits: str) -> list[str]:
    """The decimal marks under which `digits` is well formed."""
    return [mark for mark, pattern in _BY_DECIMAL.items() if pattern.fullmatch(digits)]


def _date_parts(text: str, notation: Notation) -> tuple[int, int, int]:
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = match.groups()[:3] if match[1] else match.groups()[3:]
        return int(year), int(month), int(day or 1)
    if match := _YEAR_LAST.fullmatch(text):
        first, second = int(match[1]), int(match[3])
        day_first = first > 12 if max(first, second) > 12 else notation.day_first
        if day_first is None and first != second:
            raise DoubtfulValue(f"could have the day or the month first: write it like 2024-03-31, or {DAY_FIRST_HINT}")
        if notation.day_first not in (None, day_first):
            stated = "day" if notation.day_first else "month"
            raise BadValue(f"must have the {stated} first, as `day_first` says, or be written like 2024-03-31")
        return (full_year(match[4]), second, first) if day_first else (full_year(match[4]), first, second)
    if match := _MONTH_YEAR.fullmatch(text):
        return int(match[2]), int(match[1]), 1
    if match := _PERIOD.fullmatch(text) or _QUARTER_FIRST.fullmatch(text):
        return int(match["year"]), 3 * int(match["quarter"]) - 2 if match["quarter"] else int(match["month"]), 1
    for pattern in _NAMED_MONTH:
        if (match := pattern.fullmatch(text)) and match["month"] in _MONTH_NUMBERS:
            return full_year(match["year"]), _MONTH_NUMBERS[match["month"]], int(match.groupdict().get("day") or 1)
    if re.fullmatch(r"\d{5}(\.\d+)?", text):
        remedy = "format the column as dates, or set its `date_format` in the recipe"
        raise BadValue(f"must be a date, and looks like a spreadsheet's serial number: {remedy}")
    raise BadValue("must be a date, such as 2024-03-31")


def full_year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (2000 if year < _CENTURY_PIVOT else 1900)
