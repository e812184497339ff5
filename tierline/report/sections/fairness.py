"""Protected groups, their proxies, and the recipes that narrow the gap between them."""

from collections.abc import Iterator

from tierline.bundle.at_policy import NOT_MEASURED
from tierline.bundle.contents import Bundle
from tierline.bundle.fairness_evidence import FOUR_FIFTHS, PROXY_ASSOCIATION, Alternatives, Fairness, Group, Proxy
from tierline.charts import WIDE, Axis, Point, Size, interval_chart, scatter_chart
from tierline.decision import TIERS
from tierline.policy.document import Policy
from tierline.report.page import TOO_FEW, Block, Cell, Charts, Code, Figure, Grid, Heading, figure
from tierline.report.wording import TargetTerms, contribution_unit, percent, studied_rows, title_of
from tierline.stats.cutoffs import approving_tiers
from tierline.stats.rates import FEWEST_ROWS

_RATIO = Axis("Approval ratio", high=1, marks={"four fifths": FOUR_FIFTHS}, spec=".2f")


def groups(bundle: Bundle, policy: Policy) -> Iterator[Block]:
    fields = bundle.evidence.fairness
    if not fields:
        if bundle.evidence.data:
            yield "The recipe marks no column as protected, so no groups could be compared."
        return
    if measured := bundle.evidence.measured_at_policy:
        offered = " and the ".join(TIERS[at] for at in approving_tiers(policy.actions))
        yield (
            f"Measured on {fields[0].basis}, at the policy’s cut-offs, which are the same for every group. The "
            "approval ratio is a group’s approval rate over that of the most approved large group. A ratio below four "
            "fifths is a customary sign that a disparity needs explaining. A rate of fewer than "
            f"{FEWEST_ROWS} rows reads “{TOO_FEW}”. Approved means offered a loan "
            f"({f'in the {offered} tier' if offered else 'which no tier is'}); outright means without conditions."
        )
        if timing := bundle.evidence.timing:
            yield f"Error rates and AUCs are at month {timing.judged_at} on book, of the loans that have had so long."
    else:
        yield f"Approval and error rates are {NOT_MEASURED}. The other figures are of {fields[0].basis}."
    for field in fields:
        yield Heading(title_of(bundle, field.field) + (" (scored by the model)" if field.scored else ""))
        if measured:
            yield from _field(bundle, field)
        else:
            rows = [[group.name, group.rows, *_calibration(group)] for group in field.groups]
            words = TargetTerms.measured(bundle)
            yield Grid("", ["Group", "Rows", words.mean_pd, words.bad_rate, "AUC"], rows)
        yield from _proxies(bundle, field)


def _calibration(group: Group) -> list[Cell]:
    return [percent(group.mean_pd), percent(group.bad_rate), figure(group.auc, absent=TOO_FEW)]


def _field(bundle: Bundle, field: Fairness) -> Iterator[Block]:
    words, names = TargetTerms.measured(bundle), [group.name for group in field.groups]
    good, bad = ("Good", "Bad") if bundle.predictor.target == "outcome" else ("Not high,", "High,")
    yield Charts(
        [
            interval_chart(
                f"Approval ratio against “{field.reference}”" if field.reference else "Approval ratio",
                names,
                [group.approval_ratio for group in field.groups],
                _RATIO,
            ),
            interval_chart(
                f"{good} but declined",
                names,
                [group.good_declined for group in field.groups],
                Axis("Error rate", percent=True, low=0),
            ),
        ]
    )
    gap = field.equalised_odds_gap
    yield Grid(
        "",
        [
            "Group",
            "Rows",
            "Approved",
            "Ratio",
            "Outright",
            f"{good} but declined",
            f"{bad} but approved",
            words.mean_pd,
            words.bad_rate,
            "AUC",
        ],
        [
            [
                group.name,
                group.rows,
                percent(group.approval_rate),
                Figure("reference") if group.name == field.reference else figure(group.approval_ratio, ".2f", TOO_FEW),
                *map(percent, (group.outright_rate, group.good_declined, group.bad_approved)),
                *_calibration(group),
            ]
            for group in field.groups
        ],
        "" if gap is None else f"The widest gap in either error rate (equalised odds) is {gap * 100:.1f} points.",
        layout="stacked",
    )


def _proxies(bundle: Bundle, field: Fairness) -> Iterator[Block]:
    if not field.proxies:
        yield "There are not two groups large enough for a proxy screen."
        return
    pair = f"“{field.screened_group}” than for “{field.screened_reference}”"
    note = (
        "Association is Cramér’s V with the groups: 0 is none, and 1 gives the group away. The gap is how much more "
        f"the field adds to the {contribution_unit(bundle)} of risk for {pair}, on {studied_rows(bundle)}."
    )
    if field.predictability is not None:
        note += f" All fields together tell the two apart with an AUC of {field.predictability:.2f}."
    rows: list[list[Cell]] = [
        [
            title_of(bundle, proxy.factor),
            figure(proxy.association, ".2f"),
            figure(proxy.gap, "+.3f"),
            _finding(proxy),
        ]
        for proxy in field.proxies
    ]
    yield Grid("Proxy screen", ["Field", "Association", "Gap", "Finding"], rows, note)


def alternatives(bundle: Bundle) -> Iterator[Block]:
    found = bundle.evidence.alternatives
    if found is None:
        return
    if len(found.tried) < 2:
        yield found.method
        return
    if found.retrained:
        yield found.method
        yield from _retrained(bundle, found)
    else:
        yield (
            f"These recipes drop the fields that most widen the gap by {title_of(bundle, found.focus)} on the training "
            "rows. They have not been trained, so what they gain and cost is not known. The command “tierline "
            "alternatives” trains and compares them."
        )
    for order, each in enumerate(found.tried[1:], 1):
        yield Code(f"Recipe {order}: {each.name}", each.recipe)


def _retrained(bundle: Bundle, found: Alternatives) -> Iterator[Block]:
    points = [
        Point(
            each.ratios.get(found.focus), each.auc, str(order or "as it is"), "Alternative" if order else "This recipe"
        )
        for order, each in enumerate(found.tried)
    ]
    yield scatter_chart(
        "Accuracy against disparity, retrained: up and to the right is better",
        points,
        Axis(f"Approval ratio by {_pair(bundle, found, found.focus)}", marks=_RATIO.marks),
        Axis("AUC, out of fold"),
        size=Size(WIDE.width, 260),
    )
    yield alternatives_grid(bundle, found)


def alternatives_grid(bundle: Bundle, found: Alternatives) -> Grid:
    fields = sorted(found.groups, key=lambda name: name != found.focus)
    return Grid(
        "Recipes, retrained",
        ["Recipe", "AUC", "Change in AUC", *(f"Ratio: {title_of(bundle, name)}" for name in fields)],
        [
            [
                f"{order}. {each.name}" if order else each.name,
                figure(each.auc, ".4f"),
                figure(each.auc_change, "+.4f"),
                *(figure(each.ratios.get(name), ".3f", TOO_FEW) for name in fields),
            ]
            for order, each in enumerate(found.tried)
        ],
        "The change in AUC is measured in pairs. Each ratio follows the field’s clearest gap: "
        f"{'; '.join(_pair(bundle, found, name) for name in fields)}. Train a recipe to see every group.",
        layout="stacked",
    )


def _finding(proxy: Proxy) -> str:
    if proxy.suspect:
        return "Possible proxy"
    return "Follows the groups, but does not widen this gap" if proxy.association >= PROXY_ASSOCIATION else ""


def _pair(bundle: Bundle, found: Alternatives, name: str) -> str:
    return f"{title_of(bundle, name)}, " + " over ".join(f"“{group}”" for group in found.groups.get(name, ()))
