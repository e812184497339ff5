"""Fit the monthly hazards of default and of repayment to out-of-fold risk scores.

Each is a logistic regression on the months that loans were watched, summed into cells of one term, age and band of the
score. Its curves are sums of ramps with a normal prior, so they are level wherever the book has no loans.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

from tierline.prediction.hazards import LARGEST_SLOPE, Hazard, HazardModel, Hazards
from tierline.prediction.link import Link
from tierline.runtime.arrays import Floats, Integers
from tierline.runtime.tuning import one_blas_thread
from tierline_training.datasets.cells import Mask
from tierline_training.datasets.dataset import Dataset

_AGES = np.array([1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, 60, 84, 120, 180, 240, 360, 600])
_SHARES = np.array([0, 0.25, 0.5, 0.7, 0.85, 1])
# What an application says of a borrower fades. The score's weight moves evenly until this month, and then stays.
_FADED_AT = 24
# The priors' standard deviations, in log-odds.
_AGE_STEP, _FIRST_AGE_STEP, _SHARE_STEP, _TERM, _LAST_MONTH, _FADING, _FLAT = 0.3, 1.0, 0.3, 0.3, 2.0, 0.3, 30.0
_MOST_CELLS, _FEWEST_BANDS, _MOST_BANDS = 2_000_000, 6, 64
_MOST_STEPS = 40
_LEAST_SLOPE = 1e-3


@dataclass(frozen=True)
class _Cells:
    """A row for each term and age that occurs, and in the last three a column for each band of the score."""

    terms: Integers
    ages: Integers
    scores: Floats
    """Each band's mean."""
    at_risk: Floats
    defaults: Floats
    repayments: Floats


def fit_hazards(dataset: Dataset, link: Link, outputs: Floats) -> tuple[Link, Hazards]:
    """Return the hazards, and the link scaled so that its log-odds are those of default in the average month."""
    rows, follow_up = dataset.training, dataset.follow_up
    assert follow_up and rows.ended is not None and rows.watched is not None and rows.terms is not None
    linked = link.probabilities(outputs).clip(1e-12)
    log_odds = np.log(linked[:, 1] / linked[:, 0])
    centre = float(np.average(log_odds, weights=rows.weights))
    cells = _cells(rows.labels, rows.watched, rows.ended, rows.terms, log_odds - centre, rows.weights)
    directed = dataset.recipe.monotone.get(dataset.recipe.term_column or "", 0) > 0
    has_term = follow_up.term is not None
    # A loan that reaches the end of its term is repaid then, which is no early repayment.
    paying = (cells.at_risk - cells.defaults) * (cells.ages < cells.terms)[:, None]
    with one_blas_thread():
        default = _fit(cells, cells.at_risk, cells.defaults, 1, has_term=has_term, directed=directed)
        repayment = _fit(cells, paying, np.minimum(cells.repayments, paying), -1, has_term=has_term, directed=directed)
    usual = float(np.average(default.slopes(cells.ages), weights=cells.defaults.sum(axis=1)))
    steepest = max(abs(each) for it in (default, repayment) for _, each in it.slope)
    slope = min(max(usual, steepest / LARGEST_SLOPE, _LEAST_SLOPE), 1e3 / link.scale)
    default, repayment = (
        it.model_copy(update={"slope": tuple((age, each / slope) for age, each in it.slope)})
        for it in (default, repayment)
    )
    hazards = Hazards(
        default=default,
        repayment=repayment,
        centre=0.0,
        term=follow_up.term,
        horizon=follow_up.horizon,
        lag=follow_up.lag,
        defaults_seen=np.bincount(rows.ended[rows.labels == 1])[1:].cumsum().tolist(),
    )
    # The link's odds are set to those of the average loan's PD, which gives the points their usual meaning.
    model = HazardModel(hazards, dataset.schema)
    level = float(special.logit(model.pds(np.zeros(1), np.array([model.terms.typical]))[0].clip(1e-6, 1 - 1e-6)))
    offset = slope * (link.offsets[1] - link.offsets[0] - centre) + level
    scaled = link.model_copy(update={"scale": link.scale * slope, "offsets": (0.0, offset)})
    return scaled, hazards.model_copy(update={"centre": level})


def _cells(
    labels: Integers, watched: Integers, ended: Integers, terms: Integers, scores: Floats, weights: Floats | None
) -> _Cells:
    months = np.minimum(watched, ended)
    distinct, places = np.unique(terms, return_inverse=True)
    longest = np.zeros(len(distinct), np.int64)
    np.maximum.at(longest, places, months)
    n_bands = int(np.clip(_MOST_CELLS // max(longest.sum(), 1), _FEWEST_BANDS, _MOST_BANDS))
    # Equal steps of a normal score, since most of the defaults are in its tail.
    edges = np.quantile(scores, special.ndtr(np.linspace(-2.5, 2.8, n_bands - 1)))
    bands = np.unique(np.searchsorted(edges, scores), return_inverse=True)[1]
    weights = np.ones(len(labels)) if weights is None else weights
    starts, width = np.r_[0, longest.cumsum()], int(bands.max()) + 1
    last_cells = (starts[places] + months - 1) * width + bands

    def summed(chosen: Mask) -> Floats:
        chosen = chosen & (months > 0)
        return np.bincount(last_cells[chosen], weights[chosen], starts[-1] * width).astype(float).reshape(-1, width)

    leaving = np.split(summed(months > 0), starts[1:-1])
    return _Cells(
        terms=np.repeat(distinct, longest),
        ages=np.concatenate([np.arange(1, each + 1) for each in longest]),
        scores=np.bincount(bands, weights * scores) / np.bincount(bands, weights),
        at_risk=np.concatenate([part[::-1].cumsum(axis=0)[::-1] for part in leaving]),
        defaults=summed(labels == 1),
        repayments=summed((labels == 0) & (ended <= watched)),
    )


def _fit(cells: _Cells, at_risk: Floats, events: Floats, sign: int, *, has_term: bool, directed: bool) -> Hazard:
    """`sign` is 1 for default and -1 for repayment: the way in which a higher score, or a longer term, may move it."""
    ages, shares = cells.ages, cells.ages / cells.terms
    knots = _AGES[: np.searchsorted(_AGES, ages.max()) + 1]
    usual_term = float(np.average(np.log(cells.terms), weights=cells.at_risk.sum(axis=1)))
    # Each column comes with its prior and the sign that it must keep.
    columns = [(np.ones(len(ages)), _FLAT, 0)]
    columns += [(ramp, _FIRST_AGE_STEP if end <= 9 else _AGE_STEP, 0) for ramp, end in _ramps(ages, knots)]
    if has_term:
        columns += [(ramp, _SHARE_STEP, -sign * directed) for ramp, _ in _ramps(shares, _SHARES)]
        columns.append((np.log(cells.terms) - usual_term, _TERM, sign * directed))
        columns.append(((ages == cells.terms) * 1.0, _LAST_MONTH, -sign * directed))
    design, deviations, signs = (np.array(part) for part in zip(*columns, strict=True))
    faded = (np.minimum(ages, _FADED_AT) - 1) / (_FADED_AT - 1)
    precision = linalg.block_diag(np.diag(deviations**-2), np.array([[1, -1], [-1, 1]]) / _FADING**2 + np.eye(2) / 100)
    fitted = _newton(
        design.T,
        np.column_stack([1 - faded, faded]),
        cells.scores,
        at_risk,
        events,
        precision,
        np.r_[signs, sign, sign],
    )
    by_age, by_share, rest = np.split(fitted[:-2], [len(knots), len(knots) + len(_SHARES) - 1])
    slope = [(1, fitted[-2]), (_FADED_AT, fitted[-1])]
    if not has_term:
        return Hazard(by_age=np.column_stack([knots, by_age.cumsum()]).tolist(), slope=slope)
    return Hazard(
        by_age=np.column_stack([knots, by_age.cumsum() - rest[0] * usual_term]).tolist(),
        by_share=np.column_stack([_SHARES, np.r_[0, by_share.cumsum()]]).tolist(),
        by_log_term=rest[0],
        in_last_month=rest[1],
        slope=slope,
    )


def _ramps(places: Floats | Integers, knots: Floats | Integers) -> list[tuple[Floats, float]]:
    return [(np.interp(places, knots[at : at + 2], [0, 1]), knots[at + 1]) for at in range(len(knots) - 1)]


def _newton(
    design: Floats,
    by_score: Floats,
    scores: Floats,
    at_risk: Floats,
    events: Floats,
    precision: Floats,
    signs: Integers,
) -> Floats:
    """Maximise the posterior within the signs. The last coefficients are those of `by_score` times the score."""
    n_plain = design.shape[1]
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)

    def log_odds(coefficients: Floats) -> Floats:
        return (design @ coefficients[:n_plain])[:, None] + np.outer(by_score @ coefficients[n_plain:], scores)

    def loss(coefficients: Floats) -> float:
        found = log_odds(coefficients)
        misfit = (at_risk * np.logaddexp(0, found) - events * found).sum()
        return float(misfit + coefficients @ precision @ coefficients / 2)

    coefficients = np.zeros(len(signs))
    coefficients[0] = special.logit((events.sum() + 0.5) / (at_risk.sum() + 1))
    least, parts = loss(coefficients), list(enumerate((design, by_score)))
    for _ in range(_MOST_STEPS):
        chances = special.expit(log_odds(coefficients))
        errors, spread = events - at_risk * chances, at_risk * chances * (1 - chances)
        gradient = np.concatenate([errors @ scores**power @ part for power, part in parts]) - precision @ coefficients
        hessian = np.block([[(a.T * (spread @ scores ** (i + j))) @ b for j, b in parts] for i, a in parts])
        root = linalg.cholesky(hessian + precision)
        target = root @ coefficients + linalg.solve_triangular(root, gradient, trans="T")
        step = optimize.lsq_linear(root, target, bounds, method="bvls").x.clip(*bounds) - coefficients
        tried = (coefficients + step / 2**halvings for halvings in range(20))
        better = next((it for it in tried if loss(it) < least - 1e-7), None)
        if better is None:
            break
        coefficients, least = better, loss(better)
    return coefficients.clip(*bounds)
