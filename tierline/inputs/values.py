"""What one value means, whether it came in JSON, in a frame or in a file."""

import math
from datetime import date, datetime
from typing import Literal

from tierline.documents import Document
from tierline.errors import BadValue

LARGEST_NUMBER = 1e30
MAX_TEXT_LENGTH = 1000
NULL_WORDS = frozenset({"", "n/a", "#n/a", "na", "null"})


class Notation(Document):
    """Settles what text alone cannot: whether `1,234` is over a thousand, and which month `01/02/2024` is in."""

    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None


def parse_number(text: str, notation: Notation, unit: str | None = None) -> float | None:
    if text.strip().casefold() in NULL_WORDS:
        return None
    try:
        return float(text)
    except ValueError:
        raise BadValue("must be a number") from None


def parse_date(text: str, notation: Notation) -> date | None:
    if text.strip().casefold() in NULL_WORDS:
        return None
    try:
        return datetime.fromisoformat(text.strip()).date()
    except ValueError:
        raise BadValue("must be a date, such as 2024-03-31") from None


def category_key(value: str | float | bool) -> str | None:
    """The form in which categories are compared: `3`, `3.0` and `" 3"` are one, as are `Rent` and `RENT`."""
    key = str(value).strip().casefold()
    if key in NULL_WORDS:
        return None
    try:
        number = float(key)
    except ValueError:
        return key
    return str(int(number)) if math.isfinite(number) and number.is_integer() else key
