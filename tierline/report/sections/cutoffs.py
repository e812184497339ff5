"""What other cut-offs would do. `tierline cutoffs` prints the same tables."""

from collections.abc import Iterator

from tierline.bundle.contents import Bundle
from tierline.charts import Axis, Series, line_chart
from tierline.policy.document import Policy
from tierline.report.page import Block, Cell, Charts, Grid, figure
from tierline.report.wording import TargetTerms, is_split, pd_horizon, studied_rows
from tierline.stats.cutoff_goals import rounding_note
from tierline.stats.cutoffs import DEFAULT_LOSS, Cutoff, CutoffTable, TradeOff, approval_cutoff


def trade_offs(bundle: Bundle, draft: Policy, policy: Policy | None) -> Iterator[Block]:
    table, words = bundle.evidence.cutoffs, TargetTerms.of(bundle)
    if table is None:
        return
    yield basis(bundle, table)
    policies = {"The draft policy": draft}
    if policy and (policy.cutoffs, policy.actions) != (draft.cutoffs, draft.actions):
        policies["This policy"] = policy
    for title, each in policies.items():
        yield _tier_grid(bundle, title, each, table.trade_off(each.cutoffs, each.actions))
    policy = policy or draft
    moving, now = approval_cutoff(policy.actions), table.trade_off(policy.cutoffs, policy.actions)
    curve = table.curve(policy.cutoffs, moving, steps=50)
    shares = [point.approval_rate for point in curve]
    approved = Axis("Approval rate", percent=True, low=0, marks={"policy": now.approval_rate})
    lines = [Series(words.bad_rate, [point.bad_rate for point in curve], shares)]
    if table.n_classes == 2:
        lines.append(Series("Expected loss", [point.expected_loss for point in curve], shares))
    thresholds = Series("Cut-off", [getattr(point.cutoffs, moving) for point in curve], shares)
    yield Charts(
        [
            line_chart(
                "Risk among the approved",
                lines,
                approved,
                Axis(lines[0].name if len(lines) == 1 else "", percent=True, low=0),
            ),
            line_chart(
                f"The {moving} cut-off that gives each rate",
                [thresholds],
                approved,
                Axis("Cut-off", percent=True, low=0),
            ),
        ]
    )
    yield _curve_grid(bundle, table.curve(policy.cutoffs, moving, steps=10), moving, DEFAULT_LOSS)


def _tier_grid(bundle: Bundle, title: str, policy: Policy, trade_off: TradeOff) -> Grid:
    words = TargetTerms.of(bundle)
    totals = {
        "Approval rate": trade_off.approval_rate,
        f"{words.bad_rate.lower()} among the approved": trade_off.bad_rate,
        "expected loss": trade_off.expected_loss,
        "profit": trade_off.profit,
    }
    starts = {"low": None, "medium": trade_off.cutoffs.medium, "high": trade_off.cutoffs.high}
    summary = "; ".join(f"{name} {value:.2%}" for name, value in totals.items() if value is not None) + "."
    return Grid(
        title,
        ["Tier", "Action", "Starts at", "Share", words.mean_pd, words.bad_rate],
        [
            [
                tier.capitalize(),
                getattr(policy.actions, tier),
                figure(starts[tier], ".10g"),
                *(figure(value, ".1%") for value in (part.share, part.mean_pd, part.bad_rate)),
            ]
            for tier, part in trade_off.tiers.items()
        ],
        f"{summary} {rounding_note(trade_off) or ''}".strip(),
    )


def _curve_grid(bundle: Bundle, curve: list[TradeOff], moving: Cutoff, loss: float) -> Grid:
    columns: dict[str, list[Cell]] = {
        f"{moving.capitalize()} cut-off": [figure(getattr(point.cutoffs, moving), ".10g") for point in curve],
        "Approval rate": [figure(point.approval_rate, ".1%") for point in curve],
        TargetTerms.of(bundle).bad_rate: [figure(point.bad_rate, ".2%") for point in curve],
    }
    notes = []
    if any(point.expected_loss is not None for point in curve):
        columns["Expected loss"] = [figure(point.expected_loss, ".2%") for point in curve]
        notes.append(
            f"Expected loss is a share of the amount lent, if a bad loan loses {loss:.0%} and loans are equal in size."
        )
    if any(point.profit is not None for point in curve):
        columns["Profit"] = [figure(point.profit, "+.2%") for point in curve]
        notes.append("Profit is a share of the amount applied for.")
    return Grid(
        "Approving all below a cut-off", list(columns), list(zip(*columns.values(), strict=True)), " ".join(notes)
    )


def trade_off_text(
    bundle: Bundle, table: CutoffTable, before: Policy, after: Policy, moving: Cutoff, loss: float, margin: float | None
) -> str:
    """What `tierline cutoffs` prints."""
    parts = [
        basis(bundle, table),
        _curve_grid(bundle, table.curve(after.cutoffs, moving, loss, margin, 10), moving, loss).as_text(),
    ]
    policies = {"The policy": before} if before == after else {"Before": before, "After": after}
    for title, policy in policies.items():
        found = table.trade_off(policy.cutoffs, policy.actions, loss, margin)
        parts.append(_tier_grid(bundle, title, policy, found).as_text())
    return "\n\n".join(parts)


def basis(bundle: Bundle, table: CutoffTable) -> str:
    text = (
        f"From the {'out-of-fold ' * is_split(bundle)}predictions of {table.rows:,} {studied_rows(bundle)}. "
        "Approved means offered a loan, outright or on conditions."
    )
    if timing := bundle.evidence.timing:
        text += (
            f" Bad rates are over {pd_horizon(bundle)}: each open loan counts by the PD that is left to it, which "
            f"makes {timing.still_to_come:.0%} of them a projection."
        )
    return text
