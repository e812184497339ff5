"""What each field does, and a scorecard's points."""

from collections.abc import Iterator

from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import Effect
from tierline.charts import Axis, signed_bar_chart
from tierline.inputs.schema import Derived
from tierline.report.page import Block, Cell, Charts, Figure, Grid, Heading, figure
from tierline.report.wording import TargetTerms, contribution_unit, percent, psi, studied_rows, title_of

MOST_CHARTED = 60


def effects(bundle: Bundle) -> Iterator[Block]:
    found, words, unit = bundle.evidence.effects, TargetTerms.measured(bundle), contribution_unit(bundle)
    if not found:
        return
    towards = "default" if bundle.predictor.target == "outcome" else "the high tier"
    yield (
        f"These are the contributions that reasons are made of, to the {unit} of {towards}, measured on "
        f"{bundle.evidence.explained_rows:,} {studied_rows(bundle)}. "
        "A field’s importance is the mean size of its contribution."
    )
    drift = {"training": ["PSI, training to test"], "validation": ["PSI, from its own book"]}.get(
        bundle.evidence.basis, []
    )
    total = sum(effect.importance for effect in found) or 1
    yield Grid(
        "Importance",
        ["Field", "Kind", "Importance", "Share", f"{words.bad_rate}, across its bins", *drift],
        [
            [
                title_of(bundle, effect.factor),
                _kind(bundle, effect),
                effect.importance,
                percent(effect.importance / total),
                _range(effect),
                *[psi(effect.drift)] * len(drift),
            ]
            for effect in found
        ],
    )
    used = [effect for effect in found if effect.importance > 0]
    yield Heading("Mean contribution by value")
    yield (
        "Hatched bars, to the right, raise risk above the average applicant’s. Each chart has its own scale. "
        f"Beside each value is its share of the {studied_rows(bundle)}."
        + (f" The {MOST_CHARTED} most important fields are drawn." if len(used) > MOST_CHARTED else "")
    )
    yield Charts(
        [
            signed_bar_chart(
                title_of(bundle, effect.factor),
                [f"{each.name} · {each.share:.1%}" for each in effect.bins],
                [each.contribution for each in effect.bins],
                Axis(spec="+z.2f" if effect.importance >= 0.02 else "+z.3f"),
                sides=None,
            )
            for effect in used[:MOST_CHARTED]
        ]
    )


def _kind(bundle: Bundle, effect: Effect) -> str:
    if (column := bundle.schema.columns.get(effect.factor)) is None:
        return ""
    factor = bundle.schema.factors[column]
    if isinstance(factor, Derived):
        return f"{factor.operation.replace('_', ' ')} of {', '.join(factor.sources)}"
    return factor.kind + ", protected" * factor.protected


def _range(effect: Effect) -> Cell:
    rates = [each.bad_rate for each in effect.bins if each.bad_rate is not None]
    return Figure(f"{min(rates):.1%} to {max(rates):.1%}") if rates else None


def points(bundle: Bundle) -> Iterator[Block]:
    table = bundle.evidence.points_table
    if table is None:
        return
    whose = "An applicant’s score" if bundle.learner == "scorecard" else "The scorecard candidate’s score"
    yield f"{whose} is {table.base_points:,} base points plus the points of one bin of each field. Higher is safer."
    if bundle.evidence.timing:
        yield "In these bad rates, a loan that has not gone bad counts by how long it was watched."
    rows: list[list[Cell]] = []
    for field in table.characteristics:
        heading: list[Cell] = [title_of(bundle, field.factor), field.information_value]
        for each in field.bins if field.coefficient else ():
            rows.append(
                [
                    *heading,
                    each.label,
                    percent(each.share),
                    figure(each.bad_rate, ".1%"),
                    figure(each.woe, "+.3f"),
                    figure(each.points, "+d"),
                ]
            )
            heading = ["", ""]
    yield Grid(
        "Points", ["Field", "Information value", "Bin", "Share", "Bad rate", "Weight of evidence", "Points"], rows
    )
    if unused := [title_of(bundle, field.factor) for field in table.characteristics if not field.coefficient]:
        yield f"These fields score no points: {', '.join(unused)}."
