"""How well the model ranks, whether its probabilities hold, whether both last, and what else was tried."""

from collections.abc import Iterator, Sequence

from tierline.bundle.at_policy import NOT_MEASURED
from tierline.bundle.contents import Bundle
from tierline.charts import Axis, Point, Series, Size, heat_map, histogram, line_chart, scatter_chart
from tierline.policy.document import Cutoffs
from tierline.report.page import TOO_FEW, Block, Cell, Charts, Figure, Grid, figure
from tierline.report.wording import TargetTerms, is_split, metric, p_value, percent, psi, reference_rows
from tierline.stats.estimate import Band

_JEFFREYS = "A Jeffreys p-value near 0 means more were observed than predicted, and near 1 fewer."
_PER_CLASS = ("precision", "recall", "f1")


def ranking(bundle: Bundle, cutoffs: Cutoffs) -> Iterator[Block]:
    evidence, words, classes = bundle.evidence, TargetTerms.measured(bundle), bundle.predictor.classes
    is_outcome = bundle.predictor.target == "outcome"
    if found := evidence.performance:
        curves = [Series.through("This model", found.roc)]
        curves += [Series.through(rival.name, rival.roc) for rival in evidence.rivals if rival.roc]
        caught, mistaken = ("Bad loans", "Good loans") if is_outcome else ("High tier", "Other tiers")
        marks = {"medium": cutoffs.medium, "high": cutoffs.high} if is_outcome else {}
        yield Charts(
            [
                line_chart(
                    "ROC curve" if is_outcome else "ROC curve of the high tier",
                    curves,
                    Axis(f"{mistaken} above the threshold", percent=True),
                    Axis(f"{caught} above the threshold", percent=True),
                    diagonal=True,
                ),
                histogram(
                    "Predicted risk of each true class",
                    found.risk_edges,
                    found.risk_shares,
                    Axis(words.risk, percent=True, marks=marks),
                    Axis("Share of the class", percent=True),
                ),
            ]
        )
    challengers = [rival for rival in evidence.rivals if rival.metrics]
    rows: list[list[Cell]] = [
        [
            title,
            metric(key, evidence.metrics[key]),
            *[metric(key, evidence.out_of_fold_metrics.get(key))] * is_split(bundle),
            *(metric(key, rival.metrics.get(key)) for rival in challengers),
        ]
        for key, title in words.metrics.items()
        if key in evidence.metrics and not (is_outcome and key.startswith("macro_"))
    ]
    if rows:
        called = "call a loan bad from the high cut-off" if is_outcome else "use the tier that the cut-offs give"
        if "accuracy" in evidence.metrics:
            by_cutoffs = f"Accuracy and the metrics below it {called}."
        else:
            by_cutoffs = f"Accuracy and the error rates are {NOT_MEASURED}."
        yield Grid(
            "Metrics, with 95% intervals",
            [
                "Metric",
                "Test rows",
                *["Training rows, out of fold"] * is_split(bundle),
                *(rival.name for rival in challengers),
            ],
            rows,
            f"{by_cutoffs} Intervals are from a seeded Bayesian bootstrap."
            + " Calibration and any choice of model used the out-of-fold rows, so their figures are a little hopeful."
            * is_split(bundle),
        )
    if found and not is_outcome and len(found.confusion) == len(classes):
        yield heat_map(
            "Confusion matrix",
            classes,
            classes,
            found.confusion,
            row_title="True tier",
            column_title="Assigned tier",
            size=Size(460, 120),
        )
        yield Grid(
            "Each tier",
            ["Tier", "Precision", "Recall", "F1"],
            [[name.capitalize(), *(evidence.metrics.get(f"{kind}_{name}") for kind in _PER_CLASS)] for name in classes],
        )


def calibration(bundle: Bundle) -> Iterator[Block]:
    found, words = bundle.evidence.performance, TargetTerms.measured(bundle)
    if found is None:
        return
    points = [
        Point(band.predicted, band.observed, series=name) for name, bands in found.reliability.items() for band in bands
    ]
    shares = Axis("Predicted", percent=True, low=0), Axis("Observed", percent=True, low=0)
    charts = [scatter_chart("Reliability on the test rows", points, *shares, diagonal=True)]
    headings = ["Rows", words.mean_pd, words.bad_rate, "Jeffreys p"]
    if found.tiers:
        tiers = Axis("Tier", categories=[result.tier for result in found.tiers])
        lines = _beside([result.calibration for result in found.tiers])
        yield Charts([*charts, line_chart("By tier", lines, tiers, Axis(words.bad_rate, percent=True, low=0))])
        yield Grid(
            "Tiers on the test rows",
            ["Tier", "Share", *headings],
            [[result.tier.capitalize(), percent(result.share), *_band(result.calibration)] for result in found.tiers],
            _JEFFREYS,
        )
    else:
        yield Charts(charts)
        yield f"The tiers are {NOT_MEASURED}."
    if worst := found.reliability.get(bundle.predictor.classes[-1]):
        rows: list[list[Cell]] = [[str(order), *_band(band)] for order, band in enumerate(worst, 1)]
        yield Grid(f"Bands of equal size, by rising {words.pd}", ["Band", *headings], rows)


def stability(bundle: Bundle) -> Iterator[Block]:
    evidence, words = bundle.evidence, TargetTerms.measured(bundle)
    if drift := evidence.risk_drift:
        yield (
            f"From {reference_rows(bundle)} to the test rows, the population stability index (PSI) of predicted risk "
            f"is {psi(drift)}. A PSI counts as “watch” from 0.10 and “alert” from 0.25, but only if it is more than "
            "chance would give on so many rows. Each field’s PSI is listed with its effect."
        )
        if not evidence.periods:
            yield "The book has no column with the role “date”, so stability over time could not be measured."
    if not (periods := evidence.periods):
        return
    first_test = next((at for at, period in enumerate(periods) if period.held_out), None)
    time = Axis(categories=[period.name for period in periods], marks={"test": first_test - 0.5} if first_test else {})
    auc, bands = words.metrics["auc"], [period.calibration for period in periods]
    yield Charts(
        [
            line_chart(f"{auc} over time", [Series(auc, [period.auc for period in periods])], time, Axis(auc, low=0.5)),
            line_chart("Calibration over time", _beside(bands), time, Axis(words.bad_rate, percent=True, low=0)),
        ]
    )
    yield Grid(
        "By period",
        ["Period", "Rows", words.mean_pd, words.bad_rate, "Jeffreys p", auc, "PSI of risk"],
        [
            [
                period.name + " (test)" * (period.held_out and is_split(bundle)),
                *_band(period.calibration),
                figure(period.auc, absent=TOO_FEW),
                psi(period.drift),
            ]
            for period in periods
        ],
        "Training rows count by their out-of-fold predictions, whose models have seen other loans of the same period."
        * is_split(bundle),
    )


def choice(bundle: Bundle) -> Iterator[Block]:
    evidence = bundle.evidence
    if evidence.rivals:
        rows: list[list[Cell]] = [
            [rival.name, rival.rows, figure(rival.auc, absent=TOO_FEW), figure(rival.auc_gain, "+.3f", TOO_FEW)]
            for rival in evidence.rivals
        ]
        yield Grid(
            "Against its rivals, on the test rows",
            ["Rival", "Rows", "Its AUC", "This model’s gain in AUC"],
            rows,
            "The gain is measured on the same rows, in pairs. An interval that includes 0 shows no difference.",
        )
    titles = TargetTerms.of(bundle).metrics
    for rival in (it for it in evidence.rivals if it.gains):
        rows = [
            [
                title,
                metric(key, evidence.metrics.get(key)),
                metric(key, rival.metrics.get(key)),
                figure(rival.gains[key], "+.4f"),
            ]
            for key, title in titles.items()
            if key in rival.gains
        ]
        note = "Each difference has a paired interval. For the Brier score and the log loss, lower is better."
        yield Grid(f"Beside {rival.name}", ["Metric", "This model", "The other", "Difference"], rows, note)
    if evidence.leaderboard:
        rows = [
            [
                candidate.name,
                candidate.description,
                "Chosen" if candidate.winner else "Challenger" if candidate.challenger else "",
                figure(candidate.log_loss, ".4f"),
                figure(candidate.auc, ".4f"),
                figure(candidate.weight or None, ".0%"),
            ]
            for candidate in evidence.leaderboard
        ]
        columns = ["Candidate", "What it is", "Role", "Log loss", "AUC", "Share of the model"]
        note = "Out of fold on the training rows. The test rows had no say."
        note += " A loan that has not gone bad counts by how long it was watched." * bool(evidence.timing)
        yield Grid("Leaderboard", columns, rows, note)
    for table in evidence.searches:
        # A setting such as 0.00032 must not be shown as 0.000.
        cells = [[figure(cell, ".4g") if isinstance(cell, float) else cell for cell in row] for row in table.rows]
        yield Grid(table.title, table.columns, cells, table.note)


def _band(band: Band | None) -> list[Cell]:
    if band is None:
        return [0, None, None, None]
    test = p_value(band.p_value) if band.observed else Figure(TOO_FEW)
    return [band.rows, percent(band.predicted), percent(band.observed), test]


def _beside(bands: Sequence[Band | None]) -> list[Series]:
    return [
        Series("Observed", [band.observed if band else None for band in bands]),
        Series("Predicted", [band.predicted if band else None for band in bands]),
    ]
