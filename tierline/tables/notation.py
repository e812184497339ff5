"""Work out from a file's own values whether `1,234` is over a thousand, and which month `01/02/2024` is in.

A value that can be read only one way, such as `12,5` or `31/01/2024`, settles it for the whole file. With no such
value, a doubtful one is never guessed.
"""

from collections import Counter
from typing import Literal

import polars as pl

from tierline.errors import BadTable
from tierline.inputs.values import DAY_FIRST_HINT, DECIMAL_HINT, Notation, notation_shown
from tierline.tables.rows import Request

_DISTINCT_LOOKED_AT = 300
_MAY_SHOW_NOTATION = r"\d[.,]\d|^\s*\d{1,2}[/-]\d{1,2}[/-]\d"
_MAY_BE_IN_DOUBT = r"^\D*\d{1,3}[.,]\d{3}\D*$"


class NotationWatch:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._shown: dict[str, str] = {}
        """Each sign from `notation_shown`, with the first column that gave it."""

    def look(self, frame: pl.DataFrame) -> None:
        for series in frame.select(pl.col(pl.String)):
            telling = series.filter(series.str.contains(_MAY_SHOW_NOTATION))
            if telling.is_empty():
                continue
            doubtful = telling.str.contains(_MAY_BE_IN_DOUBT)
            plain = telling.filter(~doubtful).head(20 * _DISTINCT_LOOKED_AT).unique(maintain_order=True)
            values = [*plain.head(_DISTINCT_LOOKED_AT), *telling.filter(doubtful).head(_DISTINCT_LOOKED_AT)]
            signs = Counter(map(notation_shown, values))
            # A stray figure in a column of free text says nothing about the file.
            worded = series.head(1000).str.contains(r"^\s*\p{L}{4}").mean() or 0
            if signs.pop(None, 0) <= signs.total() and float(worded) < 0.5:  # type: ignore[arg-type]
                for sign in signs:
                    self._shown.setdefault(str(sign), series.name)

    def settle(self) -> Notation:
        missing = self._request.options.missing or self._request.usual.missing
        return Notation(decimal=self._decimal(), day_first=self._day_first(), missing=missing)

    def check_unchanged(self, used: Notation, now: Notation, doubts: frozenset[str]) -> None:
        """Stop if later rows show that earlier doubtful values were read the wrong way."""
        if doubts & {"point?", "comma?"} and (used.decimal or ".") != (now.decimal or "."):
            raise self._error("its later rows change what numbers like 1.234 mean", DECIMAL_HINT)
        if "order?" in doubts and used.day_first not in (None, now.day_first):
            raise self._error("its later rows change what dates like 01/02/2024 mean", DAY_FIRST_HINT)

    @property
    def doubts(self) -> frozenset[str]:
        return frozenset(sign for sign in self._shown if sign.endswith("?"))

    def _decimal(self) -> Literal[".", ","] | None:
        request, shown = self._request, self._shown
        doubtful = shown.get("comma?") or shown.get("point?")
        if stated := request.options.decimal:
            own, other = ("point", "comma") if stated == "." else ("comma", "point")
            if doubtful and other in shown and own not in shown:
                cause = f'`decimal` is "{stated}", but {shown[other]} has a decimal {other}'
                raise self._error(cause, "correct the setting")
            return stated
        if ("point" in shown) != ("comma" in shown):
            return "." if "point" in shown else ","
        if "point" in shown:
            if doubtful:
                cause = f"{shown['point']} has decimal points and {shown['comma']} decimal commas"
                raise self._error(f"{cause}, so numbers like 1.234 in {doubtful} are in doubt", DECIMAL_HINT)
            return None
        # Spreadsheets separate by semicolons where they write decimal commas, and by commas where they do not.
        usual, separator = request.usual.decimal, request.findings.separator
        if doubtful and ((separator == ";" and usual != ",") or (separator == "," and usual == ",")):
            example = "1,234" if "comma?" in shown else "1.234"
            raise self._error(f"numbers like {example} in {doubtful} could be decimals or thousands", DECIMAL_HINT)
        return usual

    def _day_first(self) -> bool | None:
        request, shown = self._request, self._shown
        if request.options.day_first is not None:
            return request.options.day_first
        if ("day" in shown) != ("month" in shown):
            return "day" in shown
        return None if "day" in shown else request.usual.day_first

    def _error(self, cause: str, hint: str) -> BadTable:
        return self._request.source.error(cause, hint[0].upper() + hint[1:])
