"""When loans go bad, as predicted and as observed, and how much of the PD lies beyond what the book shows."""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from tierline.bundle.contents import Bundle
from tierline.bundle.timing_evidence import CurvePair
from tierline.charts import SMALL, Axis, Series, line_chart
from tierline.prediction.hazards import NO_TERM, YEAR, HazardModel
from tierline.report.page import Block, Cell, Charts, Grid, Heading, figure
from tierline.report.wording import is_split, pd_horizon, percent

_SCORES_SHOWN = np.arange(-3, 3)


def curves(bundle: Bundle) -> Iterator[Block]:
    found, model = bundle.evidence.timing, bundle.predictor.hazard_model
    if found is None or model is None:
        return
    yield (
        f"Each loan counts for the months that it had been on book by {found.as_of}. In each month it may default or "
        f"be repaid early, and the PD adds up the defaults over {pd_horizon(bundle)}."
        + (
            f" The book shows a loan as bad {model.lag} months after it stops paying, so none is bad sooner."
            if model.lag > 1
            else ""
        )
    )
    yield Grid(
        f"On average, {found.extrapolated:.0%} of a loan’s PD is extrapolated",
        [
            "Term",
            "Training loans" if is_split(bundle) else "Loans",
            "Months that the PD covers",
            "Months seen",
            "Mean PD",
            "Share extrapolated",
        ],
        [
            [it.name, it.loans, it.months, it.months_seen, percent(it.mean_pd), figure(it.extrapolated, ".0%")]
            for it in found.coverage
        ],
        "A month is seen if 30 of these loans, and 2% of them, have had it. Later months are taken from loans of other "
        "terms, at the same age and share of the term. Beyond the oldest loan, the effect of age stays level.",
    )
    yield Heading("Defaults by tier")
    yield f"On {found.basis}, at the draft cut-offs. Each month’s step is of the loans that have had that month."
    yield Charts([_chart(f"{it.name.capitalize()} tier", it) for it in found.tiers])
    yield Heading("Defaults by vintage")
    scored = ", with training rows scored out of fold" * is_split(bundle)
    yield f"On all the loans{scored}. The model knows nothing of the economy."
    yield Charts([_chart(it.name, it) for it in found.vintages])
    yield Heading("Repayment")
    yield Charts([_chart("Early or at term", found.repayment, "Repaid")])
    yield _score_grid(bundle, model, [it.longest for it in found.coverage])


def _chart(title: str, pair: CurvePair, ended: str = "Bad") -> Markup:
    lines = [Series("Observed", [0, *pair.observed]), Series("Predicted", [0, *pair.predicted])]
    axes = Axis("Months on book"), Axis(ended, percent=True, low=0)
    return line_chart(f"{title}, {pair.loans:,} loans", lines if pair.observed else [], *axes, size=SMALL)


def _score_grid(bundle: Bundle, model: HazardModel, terms: list[int]) -> Grid:
    scale = bundle.scale
    points = np.rint(scale.offset - scale.factor * model.hazards.centre) - scale.pdo * _SCORES_SHOWN
    scores = (scale.offset - points) / scale.factor - model.hazards.centre
    columns: dict[str, list[Cell]] = {"Score": [figure(it, ",.0f") for it in points]}
    for term in terms:
        own = np.full(len(scores), term)
        of_term = "" if term == NO_TERM else f", {term}-month term"
        columns[f"PD{of_term}"] = list(map(percent, model.pds(scores, own)))
    if model.last_month != YEAR:
        columns[f"12-month PD{of_term}"] = list(map(percent, model.pds(scores, own, YEAR)))
    return Grid("From score to PD", list(columns), list(zip(*columns.values(), strict=True)))
