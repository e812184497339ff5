"""From a risk score and a term to the monthly chances of default and of repayment, and so to a PD over any horizon.

In each month a loan that is still open defaults, or else is repaid, or else stays open. The log-odds of each event are
a baseline by age and term, plus a multiple of the risk score. That multiple is never negative for default nor positive
for repayment, so a higher score raises the PD at every horizon.

Hazards run on the month in which a loan stopped paying. The book records it as bad `lag` months later, and every PD
here is of being *recorded* bad by a month on book.
"""

from typing import Annotated, Self

import numpy as np
import pydantic
from numpy.typing import NDArray

from tierline.files.documents import Document
from tierline.inputs.schema import Field, Name, Schema
from tierline.runtime.arrays import Floats, Integers, kernel

MOST_MONTHS = 600
MOST_LAG = 24
YEAR = 12
NO_TERM = MOST_MONTHS + 1
"""The term of revolving credit, which no horizon reaches."""

Month = Annotated[int, pydantic.Field(ge=1, le=MOST_MONTHS)]
_LogOdds = Annotated[float, pydantic.Field(ge=-100, le=100)]
_Points = Annotated[tuple[tuple[float, _LogOdds], ...], pydantic.Field(min_length=1, max_length=100)]
_LONGEST_USUAL = 120
# With these, no odds overflow.
LARGEST_SLOPE, _LARGEST_SCORE, _LARGEST_BASELINE = 20.0, 30.0, 50.0
_SCORE_GRID = np.linspace(-12, 12, 481)


class Hazard(Document):
    """The monthly log-odds of one event. A curve is straight between its points, and level beyond them."""

    by_age: _Points
    by_share: _Points = ((0.0, 0.0),)
    """By the share of the term that has run."""
    by_log_term: _LogOdds = 0.0
    in_last_month: _LogOdds = 0.0
    slope: _Points = ((1.0, 0.0),)
    """The multiple of the risk score, by age."""

    def baseline(self, ages: Integers, terms: Integers) -> Floats:
        of_term = self.by_log_term * np.log(terms) + self.in_last_month * (ages == terms)
        log_odds = _along(self.by_age, ages) + _along(self.by_share, ages / terms) + of_term
        return log_odds.clip(-_LARGEST_BASELINE, _LARGEST_BASELINE)

    def slopes(self, ages: Integers) -> Floats:
        return _along(self.slope, ages).clip(-LARGEST_SLOPE, LARGEST_SLOPE)


class Term(Document):
    """The scored field that gives a loan's term. Without one, every loan runs for one unit."""

    field: Name | None = None
    months_per_unit: Annotated[float, pydantic.Field(gt=0, le=MOST_MONTHS)]


class Hazards(Document):
    default: Hazard
    repayment: Hazard
    centre: _LogOdds
    """The log-odds of the link at which the risk score is 0."""
    term: Term | None = None
    horizon: Month | None = None
    """The months on book that the PD covers. Without one it covers the loan's life."""
    lag: Annotated[int, pydantic.Field(ge=0, le=MOST_LAG)] = 0
    defaults_seen: Annotated[tuple[pydantic.NonNegativeInt, ...], pydantic.Field(min_length=1, max_length=MOST_MONTHS)]
    """How many training loans had defaulted by each month, which says how sure the hazards are."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.term is None and self.horizon is None:
            raise ValueError("hazards need a term or a horizon")
        if any(it < 0 for _, it in self.default.slope) or any(it > 0 for _, it in self.repayment.slope):
            raise ValueError("a higher risk score would lower the PD")
        return self


class TermReader:
    """Reads terms as whole months. One that is not known counts as the typical one."""

    def __init__(self, term: Term | None, schema: Schema) -> None:
        field = next((it for it in schema.scored if term and it.name == term.field), None)
        if term and term.field and (field is None or field.kind != "number" or field.seen.typical is None):
            raise ValueError(f"the term {term.field} must be a scored number")
        self.field: Field | None = field
        self.column = schema.columns[field.name] if field else 0
        self._months_per_unit = term.months_per_unit if term else float(NO_TERM)
        self._codes = np.array(field.special_codes if field else (), np.float64)
        self._typical = (field and field.seen.typical) or 0.0
        # A term this far beyond the book's is flagged, so counting it as shorter decides no loan.
        highest = (field.seen.high or 0.0) if field else 1.0
        self.longest = int(min(max(2 * highest * self._months_per_unit, _LONGEST_USUAL), MOST_MONTHS))

    def months(self, values: Floats) -> Integers:
        if self.field is None:
            return np.full(len(values), max(round(self._months_per_unit), 1))
        return _months(values, self.column, self._months_per_unit, self._codes, self._typical, self.longest)

    @property
    def typical(self) -> int:
        return int(self.months(np.full((1, self.column + 1), np.nan))[0])


class HazardModel:
    """Works out PDs and curves. `scores` are risk scores, and `terms` whole months."""

    def __init__(self, hazards: Hazards, schema: Schema) -> None:
        self.hazards = hazards
        self.terms = TermReader(hazards.term, schema)
        self.lag = hazards.lag
        self.last_month = hazards.horizon or NO_TERM + MOST_LAG
        """The month on book up to which `probabilities.bad` runs."""
        self.last_known_month = max(self.last_month, YEAR)
        """The last month for which it has a PD, since even a shorter horizon comes with the 12-month PD."""
        ages = np.arange(1, min(self.last_known_month, self.terms.longest) + 1)
        # Without a term the baseline is the same in every row, so one is enough.
        terms = np.arange(1, self.terms.longest + 1 if hazards.term else 2)[:, None]
        events = hazards.default, hazards.repayment
        self._odds = np.exp(np.stack([it.baseline(ages, terms) for it in events], axis=2))
        self._slopes = np.column_stack([it.slopes(ages) for it in events])
        by_term = _log_odds(self.pds(np.zeros(len(terms)), terms.ravel()))
        self._term_effects = np.r_[0.0, by_term - by_term[min(self.terms.typical, len(terms)) - 1]]

    def scores(self, linked: Floats) -> Floats:
        """Return the risk scores, from the class probabilities that the link gives."""
        return _scores(linked, self.hazards.centre)

    def pds(self, scores: Floats, terms: Integers, months: Integers | int | None = None) -> Floats:
        """Return the chance of being recorded bad by these months on book, or else by the model's horizon."""
        return self._ended(scores, terms, self.last_month if months is None else months)[:, 1]

    def probabilities(self, scores: Floats, terms: Integers) -> Floats:
        found = self._ended(scores, terms, self.last_month)
        found[:, 0] = 1 - found[:, 1]
        return found

    def pds_if_open(self, scores: Floats, terms: Integers, months: Integers) -> Floats:
        """Return the PD that is left to a loan which was still open after these months on book."""
        repaid, bad = self._ended(scores, terms, np.minimum(months, self.last_month)).T
        return ((self.pds(scores, terms) - bad) / np.maximum(1 - repaid - bad, 1e-12)).clip(0, 1)

    def curves(self, scores: Floats, terms: Integers, n_months: int) -> tuple[Floats, Floats]:
        """Return the chances of having been recorded bad, and repaid, by each month on book from the first."""
        steps = np.zeros((len(scores), n_months, 2))
        _follow(scores, terms, np.full(len(scores), n_months), self._odds, self._slopes, steps)
        bad = np.pad(steps[:, :, 1], [(0, 0), (self.lag, 0)])[:, :n_months]
        return bad.cumsum(axis=1), steps[:, :, 0].cumsum(axis=1)

    def horizons(self, terms: Integers) -> tuple[Integers, NDArray[np.bool_]]:
        """Return the months that each PD covers, and whether that is the loan's whole life."""
        whole = terms + self.lag <= self.last_month
        return np.where(whole, terms, self.last_month), whole

    def term_effects(self, terms: Integers) -> Floats:
        """Return what each term adds to the average applicant's log-odds, by leaving more months to default in."""
        return self._term_effects[terms]

    def scores_for(self, pds: Floats, terms: Integers) -> Floats:
        """Return the risk scores that give these PDs over the model's horizon."""
        scores, log_odds = np.empty(len(pds)), _log_odds(pds)
        order = np.argsort(terms, kind="stable")
        distinct, starts = np.unique(terms[order], return_index=True)
        for term, rows in zip(distinct, np.split(order, starts[1:]), strict=False):
            known = self.pds(_SCORE_GRID, np.full(len(_SCORE_GRID), term))
            scores[rows] = np.interp(log_odds[rows], _log_odds(known), _SCORE_GRID)
        return scores

    def _ended(self, scores: Floats, terms: Integers, months: Integers | int) -> Floats:
        """Return the chances of repayment and of default, in the months whose defaults are recorded by `months`."""
        limits = np.full(len(scores), months - self.lag, np.int64)
        return _follow(scores, terms, limits, self._odds, self._slopes, _NO_STEPS)


_NO_STEPS = np.zeros((0, 0, 2))


def _log_odds(pds: Floats) -> Floats:
    pds = pds.clip(1e-12, 1 - 1e-12)
    return np.log(pds / (1 - pds))


def _along(points: tuple[tuple[float, float], ...], places: Floats | Integers) -> Floats:
    return np.interp(places, *np.array(points).T)


@kernel
def _months(
    values: Floats, column: int, months_per_unit: float, codes: Floats, typical: float, longest: int
) -> Integers:
    months = np.empty(len(values), np.int64)
    for row in range(len(values)):
        cell = values[row, column]
        unknown = np.isnan(cell)
        for code in codes:
            unknown |= cell == code
        months[row] = min(max(np.rint((typical if unknown else cell) * months_per_unit), 1), longest)
    return months


@kernel
def _scores(linked: Floats, centre: float) -> Floats:
    scores = np.empty(len(linked))
    for row in range(len(linked)):
        scores[row] = min(max(np.log(linked[row, 1] / linked[row, 0]) - centre, -_LARGEST_SCORE), _LARGEST_SCORE)
    return scores


@kernel
def _follow(scores: Floats, terms: Integers, limits: Integers, odds: Floats, slopes: Floats, steps: Floats) -> Floats:
    """Return the chances of repayment and of default by each row's limit. Also fill `steps`, if it has rows."""
    ended = np.zeros((len(scores), 2))
    for row, score in enumerate(scores):
        term, still_open, repaid, bad, for_default, for_repayment = terms[row], 1.0, 0.0, 0.0, 1.0, 1.0
        own = odds[min(term, len(odds)) - 1]
        for month in range(min(term, limits[row], len(slopes))):
            if not month or slopes[month, 0] != slopes[month - 1, 0]:
                for_default = np.exp(slopes[month, 0] * score)
            if not month or slopes[month, 1] != slopes[month - 1, 1]:
                for_repayment = np.exp(slopes[month, 1] * score)
            defaults = still_open / (1 + 1 / (own[month, 0] * for_default))
            paying = still_open - defaults
            still_open = 0.0 if month + 1 == term else paying / (1 + own[month, 1] * for_repayment)
            repaid, bad = repaid + paying - still_open, bad + defaults
            if len(steps):
                steps[row, month, 0], steps[row, month, 1] = paying - still_open, defaults
        ended[row, 0], ended[row, 1] = min(repaid, 1.0), min(bad, 1.0)
    return ended
