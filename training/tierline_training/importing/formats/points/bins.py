"""Read a bin as an analyst writes one.

>>> read_number_bin("25 to under 35, or missing", Notation())
Bin(ranges=[(25.0, 34.99999999999999)], values=[], missing=True, others=False)
"""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from tierline.errors import BadValue
from tierline.inputs.values import DoubtfulValue, Notation, split_number, text_key
from tierline_training.importing.translation.signals import above, below

MISSING_WORDS = frozenset(
    {"missing", "missing value", "missing values", "null", "n/a", "na", "nan", "blank", "no information", "no data"}
)
OTHER_WORDS = frozenset(
    {"other", "others", "all other", "all others", "all else", "else", "otherwise", "any other", "unseen"}
    | {"any value", "any category", "all other values", "any other category"}
)
_UNBOUNDED = re.compile(r"[+-]?(inf|infinity|∞|low|high|min|max|lowest|highest)|")
_LEADING = {
    "<=": "<=|=<|up to|at most|to",
    "<": "<|under|below|less than|lt",
    ">=": ">=|=>|at least|from",
    ">": ">|over|above|more than|greater than|gt",
}
_TRAILING = {
    "<=": r"(or|and|&) (less|under|below|fewer|lower)",
    ">=": r"\+|plus|(or|and|&) (more|over|above|up|older|higher)",
}
_NAME = r"[^\W\d][\w .]*?"
# optbinning's table holds arrays of categories, which are saved as pandas prints them.
_PANDAS_TRIMMINGS = re.compile(r"^<\w+Array>|\n(Length: \d+(, dtype: .*)?|Categories \(\d+, [\s\S]*)")
_QUOTED = re.compile(r"""(?:^|(?<=[\s,;\[]))(?:"((?:[^"]|"")*)"|'([^']*)')(?=$|[\s,;\]])""")


class UnnamedCodes(BadValue):
    """A bin is for special codes, and names none."""


@dataclass
class Bin:
    ranges: list[tuple[float, float]] = field(default_factory=list)
    """Both ends are included."""
    values: list[Any] = field(default_factory=list)
    """Categories, or single numbers, which come before any range that holds them."""
    missing: bool = False
    others: bool = False
    """Whether it takes whatever no other bin does, apart from null."""


def read_number_bin(label: str, notation: Notation) -> Bin:
    text = " ".join(label.casefold().split()).removeprefix("'")
    for sign, plain in {"≤": "<=", "≥": ">=", "–": "-", "—": "-", "−": "-", "%,%": "|"}.items():
        text = text.replace(sign, plain)
    if re.search(r"\bspecials?\b(?!.*\d)", text):
        raise UnnamedCodes("does not say which values are special")
    found = Bin()
    for part in re.split(r"\s*\|\s*|,? or (?!less|under|below|fewer|lower|more|over|above|up|older|higher)", text):
        for item in [part] if re.match(r"[\[(\]]", part) else re.split(r"\s*;\s*|, ", part):
            item = re.sub(r"^(special )?(codes? )?=? ?", "", item)
            if (word := item.strip("()_")) in MISSING_WORDS or word in OTHER_WORDS:
                found.missing |= word in MISSING_WORDS
                found.others |= word in OTHER_WORDS and word != "unseen"
            elif (span := _range(item, notation)) is None:
                found.values.append(_number(item, notation))
            elif span[0] > span[1]:
                raise BadValue("ends before it starts")
            else:
                found.ranges.append(span)
    return found


def _number(text: str, notation: Notation) -> float:
    return split_number(text, notation)[0]


def _is_number(text: str, notation: Notation) -> bool:
    try:
        _number(text, notation)
    except DoubtfulValue:
        raise
    except BadValue:
        return False
    return True


def bounded(sign: str, text: str, notation: Notation) -> tuple[float, float]:
    """Return the range of the numbers that are below or above this one, which may be left open."""
    if _UNBOUNDED.fullmatch(text.strip().casefold()):
        return -math.inf, math.inf
    limit = _number(text, notation)
    ranges = {"<": (-math.inf, below(limit)), "<=": (-math.inf, limit), ">": (above(limit), math.inf)}
    return ranges.get(sign, (limit, math.inf))


def _one_sided(text: str, notation: Notation) -> tuple[float, float] | None:
    for sign, words in _LEADING.items():
        pattern = rf"(?:{_NAME} ?(?=[<>=]))?(?:{words}) ?(.+)"
        if (match := re.fullmatch(pattern, text)) and _is_number(match[1], notation):
            return bounded(sign, match[1], notation)
    for sign, words in _TRAILING.items():
        if (match := re.fullmatch(rf"(.+?) ?(?:{words})( [a-z]+)?", text)) and _is_number(match[1], notation):
            return bounded(sign, match[1], notation)
    return None


def _range(text: str, notation: Notation) -> tuple[float, float] | None:
    if match := re.fullmatch(r"([\[(\]])(.*)([\])\[])", text):
        ends = next(
            (it for it in (match[2].split(mark) for mark in (";", "~", ", ", ",", " - ")) if len(it) == 2), None
        )
        if ends is None:
            raise BadValue("must have two ends")
        first = bounded(">=" if match[1] == "[" else ">", ends[0], notation)[0]
        return first, bounded("<=" if match[3] == "]" else "<", ends[1], notation)[1]
    # SAS writes "25 -< 35" and "25 <- 35", with the sign beside the end that is left out.
    if match := re.fullmatch(r"(.+?)(?: (<)-(<?) |() ?-(<) ?(?=high))(.+)", text):
        first = bounded(">" if match[2] else ">=", match[1], notation)[0]
        return first, bounded("<" if match[3] or match[5] else "<=", match[6], notation)[1]
    if (match := re.fullmatch(r"(.+?) ?(<=?) ?[^\W\d]\w*(?: [^\W\d]\w*)*", text)) and _is_number(match[1], notation):
        return bounded(match[2].replace("<", ">"), match[1], notation)
    if match := re.fullmatch(rf"(.+?) ?(<=?) ?(?:{_NAME}|-) ?(<=?) ?(.+)", text):
        return bounded(match[2].replace("<", ">"), match[1], notation)[0], bounded(match[3], match[4], notation)[1]
    if _is_number(text, notation):
        return None
    if span := _one_sided(text, notation):
        return span
    for cut in re.finditer(r"(?<=.) ?(?: to | and | & |-|\.\.+) ?", text):
        spans = []
        for sign, side in ((">=", text[: cut.start()]), ("<=", text[cut.end() :])):
            is_bare = side and (_is_number(side, notation) or _UNBOUNDED.fullmatch(side))
            spans.append(bounded(sign, side, notation) if is_bare else _one_sided(side, notation))
        if spans[0] and spans[1] and spans[0][1] == math.inf and spans[1][0] == -math.inf:
            return spans[0][0], spans[1][1]
    raise BadValue("is not a range that can be read")


def read_category_bin(label: str, known: Collection[str]) -> Bin:
    """`known` has the keys of the book's categories, which may hold commas, or be words such as "other"."""
    found, label = Bin(), _PANDAS_TRIMMINGS.sub("", label).strip()
    if text_key(label) not in known:
        found.values += [double.replace('""', '"') or single for double, single in _QUOTED.findall(label)]
        label = _QUOTED.sub(",", label).strip()
        if label[:1] + label[-1:] in ("[]", "{}", "()") and not re.search(r"[\[{(]", label[1:]):
            label = label[1:-1]
    pieces = re.split(r"(%,%|[,;|\n]| or )", label)
    start = 0
    while start < len(pieces):
        joined = ("".join(pieces[start:end]) for end in range(min(len(pieces), start + 21), start, -2))
        item = next((it for it in joined if text_key(it) in known), pieces[start])
        start += len(re.split(r"(%,%|[,;|\n]| or )", item)) + 1
        for each in _joined_categories(item, known):
            word = text_key(each).strip("()_")
            found.missing |= word in MISSING_WORDS
            if word in OTHER_WORDS and text_key(each) not in known:
                found.others = True
            elif word and (word not in MISSING_WORDS or text_key(each) in known):
                found.values.append(each.strip())
    return found


def _joined_categories(item: str, known: Collection[str]) -> list[str]:
    """Split "own/mortgage" only where the book has each part, since one category may be written so too."""
    parts = re.split(r"(?i)[/&+]| and | or ", item)
    are_known = all(key in known or key in MISSING_WORDS | OTHER_WORDS for key in map(text_key, parts))
    return parts if are_known and text_key(item) not in known else [item]
