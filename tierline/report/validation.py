"""The validation report. It is drawn from a bundle's evidence each time, so a bundle never carries markup."""

import os
from dataclasses import replace
from typing import Protocol

from tierline.bundle.at_policy import evidence_at
from tierline.bundle.contents import Bundle
from tierline.files.output import replacing
from tierline.policy.document import Policy, parse_policy
from tierline.report.page import Code, Section, render_page
from tierline.report.sections import behaviour, cutoffs, data, fairness, fields, performance, summary, timing
from tierline.report.wording import pd_horizon


class ReportFilter(Protocol):
    """Chooses the parts of the report that a reader may see."""

    def shows_section(self, title: str) -> bool: ...

    def shows_finding(self, code: str) -> bool: ...


def render_report(bundle: Bundle, sha256: str, policy: Policy | None = None, only: ReportFilter | None = None) -> str:
    """Return the report's HTML, with its figures at this policy, or else at the bundle's draft."""
    draft = parse_policy(bundle.policy)
    bundle, shown = replace(bundle, evidence=evidence_at(bundle, policy)), policy or draft
    texts = {"The recipe": bundle.recipe, "The draft policy": bundle.policy}
    sections = {
        "Summary": summary.summary(bundle, sha256, shown, only.shows_finding if only else None),
        "Data": data.data(bundle),
        "Leakage": data.leakage(bundle),
        "Ranking power": performance.ranking(bundle, shown.cutoffs),
        "Calibration and tiers": performance.calibration(bundle),
        "Open loans": timing.curves(bundle),
        "Stability": performance.stability(bundle),
        "Choice of model": performance.choice(bundle),
        "Each field’s effect": fields.effects(bundle),
        "Directions": behaviour.directions(bundle),
        "Missing values": behaviour.outages(bundle),
        "Reasons": behaviour.reasons(bundle, shown),
        "Scorecard points": fields.points(bundle),
        "Cut-offs": cutoffs.trade_offs(bundle, draft, policy),
        "Fairness": fairness.groups(bundle, shown),
        "Less discriminatory alternatives": fairness.alternatives(bundle),
        "Limitations": summary.limitations(bundle),
        "Recipe and policy": (Code(title, text, folded=False) for title, text in texts.items() if text),
    }
    seen = {title: blocks for title, blocks in sections.items() if only is None or only.shows_section(title)}
    withheld = (
        "" if seen == sections else " Parts that could tell of a protected attribute are withheld from your role."
    )
    predicts = "the probability of default" if bundle.predictor.target == "outcome" else "a low, medium or high tier"
    predicts += f" over {horizon}" if (horizon := pd_horizon(bundle)) else ""
    imported = bundle.evidence.imported
    made = f"and was imported ({imported.kind})" if imported else f"with the {bundle.learner} learner"
    source = "The figures come from what training recorded in it."
    if bundle.evidence.basis != "training" and bundle.evidence.data:
        source = f"The figures were measured on {bundle.evidence.data.file}."
    return render_page(
        "Validation report",
        bundle.name,
        f"Predicts {predicts} from {len(bundle.schema.scored):,} fields, {made}.{withheld}",
        [Section(title, list(blocks)) for title, blocks in seen.items()],
        f"Drawn from the bundle {sha256}. {source} "
        "This report supports an independent validation and does not replace one.",
    )


def write_report(bundle: Bundle, sha256: str, path: str | os.PathLike[str], policy: Policy | None = None) -> None:
    page = render_report(bundle, sha256, policy)
    with replacing(path) as file:
        file.write(page.encode())
