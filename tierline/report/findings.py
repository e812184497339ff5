"""Find what needs attention in a bundle's evidence. `train`, the report and the approval all show this list."""

from collections.abc import Iterator
from dataclasses import replace

from tierline.bundle.at_policy import NOT_MEASURED, evidence_at
from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import Finding
from tierline.bundle.fairness_evidence import FOUR_FIFTHS, ratio_format
from tierline.policy.document import Policy, parse_policy
from tierline.prediction.hazards import NO_TERM
from tierline.report.import_findings import import_findings
from tierline.report.wording import TargetTerms, outage_name, reference_rows, title_of
from tierline.scoring.sentences import sendable_sentences
from tierline.stats.survival import MOST_UNRESOLVED

SIGNIFICANT = 0.01
_SUSPICIOUS_AUC = 0.95
_NOTABLE_FALL = 0.03
_FAR_OUT = 1.25
_FEW_OF_A_CLASS = 50
_NOTABLE_SHARE = 0.1
_MOST_LISTED = 5
_NOTABLE_EXTRAPOLATION, _GRAVE_EXTRAPOLATION = 0.25, 0.5


def list_findings(bundle: Bundle, policy: Policy | None = None) -> list[Finding]:
    """List the findings at this policy, or else at the bundle's draft. The grave ones come first."""
    return findings_in(replace(bundle, evidence=evidence_at(bundle, policy)), policy or parse_policy(bundle.policy))


def findings_in(bundle: Bundle, policy: Policy) -> list[Finding]:
    """Do the same for a bundle whose evidence is already at the policy."""
    found = [
        *import_findings(bundle),
        *_data_findings(bundle),
        *_performance_findings(bundle),
        *_rival_findings(bundle),
        *_behaviour_findings(bundle),
        *_wording_findings(bundle, policy),
        *_drift_findings(bundle),
        *_fairness_findings(bundle),
    ]
    return sorted(found, key=lambda finding: not finding.grave)


def _data_findings(bundle: Bundle) -> Iterator[Finding]:
    evidence = bundle.evidence
    training = evidence.data.parts.get("training") if evidence.data else None
    if training and training.class_rows:
        rows, name = min(zip(training.class_rows, bundle.predictor.classes, strict=False))
        if rows < _FEW_OF_A_CLASS:
            text = f"The model learnt from only {rows:,} {name} loans, too few for its probabilities to be relied on."
            yield Finding(code="few_loans", text=text, grave=True)
    yield from _coverage_findings(bundle)
    if not evidence.measured_at_policy:
        text = (
            f"Figures that depend on the policy are {NOT_MEASURED}: this bundle holds them for its draft policy only. "
            "Train its recipe again to get them."
        )
        # Tighter cut-offs can take an approval ratio below four fifths, and nothing here would show it.
        yield Finding(code="not_measured", text=text, grave=bool(evidence.fairness))


def _coverage_findings(bundle: Bundle) -> Iterator[Finding]:
    """Find where the book could not show what the PDs say: later months, open loans and the declined."""
    timing, data = bundle.evidence.timing, bundle.evidence.data
    if timing and (far := [it for it in timing.coverage if it.extrapolated >= _NOTABLE_EXTRAPOLATION]):
        listed = "; ".join(
            f"{it.extrapolated:.0%}{'' if it.longest == NO_TERM else f' for terms of {it.name}'}, "
            f"which are seen for {it.months_seen} of {it.months} months"
            for it in far
        )
        text = f"Much of the PD is extrapolated: {listed}."
        yield Finding(code="extrapolated", text=text, grave=timing.extrapolated > _GRAVE_EXTRAPOLATION)
    if data and data.open_set_aside > MOST_UNRESOLVED * data.rows:
        text = (
            f"{data.open_set_aside:,} loans that seem to be open were set aside as unknown. The closed ones are the "
            "early defaults and early repayers, so the PDs are likely to be wrong. Draft the recipe again with "
            "`tierline init`, and name their status with --open."
        )
        yield Finding(code="open_loans", text=text, grave=True)
    latest = bundle.evidence.periods[-1] if bundle.evidence.periods and bundle.predictor.target == "outcome" else None
    seen = latest and latest.calibration.observed
    if latest and seen and not timing and (seen.high or 1) < latest.calibration.predicted / _overstatement(bundle) / 2:
        text = (
            f"Of the latest loans ({latest.name}), only {seen.value:.1%} went bad, against a PD of "
            f"{latest.calibration.predicted:.1%}. If they are still running and were counted as good, every PD is too "
            "low. Export the date of each default, and name it (init --closed)."
        )
        yield Finding(code="open_loans", text=text, grave=True)
    if data and bundle.evidence.basis == "training" and data.selections and all(book.exported for book in data.pooled):
        text = (
            f"An earlier version chose every loan that the model learnt from. {' '.join(data.selections)} The model "
            "has no evidence on applicants like those who got no loan, and may approve them. Pool the earlier book "
            "with this one ([[pool]] in the recipe)."
        )
        yield Finding(code="selected", text=text, grave=True)


def _overstatement(bundle: Bundle) -> float:
    """A model from another book may overstate every period's PD, which says nothing of the latest loans."""
    predicted, observed = map(bundle.evidence.metrics.get, ("mean_pd", "bad_rate"))
    if bundle.evidence.basis == "training" or not (predicted and observed and observed.value):
        return 1.0
    return max(1.0, predicted.value / observed.value)


def _performance_findings(bundle: Bundle) -> Iterator[Finding]:
    evidence, words = bundle.evidence, TargetTerms.measured(bundle)
    if auc := evidence.metrics.get("auc"):
        expected = evidence.out_of_fold_metrics.get("auc", auc.value)
        if auc.low is not None and auc.low <= 0.5:
            text = f"The test AUC of {auc:.3f} does not show that the model ranks better than chance."
            if auc.high is not None and auc.high < 0.5:
                text = f"The test AUC of {auc:.3f} shows that the model ranks worse than chance."
            yield Finding(code="no_ranking", text=text, grave=True)
        if bundle.predictor.target == "outcome" and auc.value >= _SUSPICIOUS_AUC:
            text = f"An AUC of {auc.value:.3f} is rare for defaults. Check that each field is known at application."
            yield Finding(code="suspicious_auc", text=text, grave=True)
        if auc.high is not None and expected > max(auc.high, auc.value + _NOTABLE_FALL):
            text = f"The AUC falls from {expected:.3f} out of fold to {auc:.3f} on the test rows."
            yield Finding(code="auc_falls", text=text)
    predicted, observed = evidence.metrics.get("mean_pd"), evidence.metrics.get("bad_rate")
    if predicted and observed and not (observed.low or 0) <= predicted.value <= (observed.high or 1):
        text = f"The mean {words.pd} of {predicted.value:.1%} is outside the observed bad rate of {observed:.1%}."
        # Training calibrates, so only a model from elsewhere can be far out on its own book.
        far_out = evidence.basis != "training" and not 1 / _FAR_OUT < predicted.value / observed.value < _FAR_OUT
        remedy = " Recalibrate it (tierline import --recalibrate)." * (far_out and not evidence.timing)
        yield Finding(code="mean_pd", text=text + remedy, grave=far_out)
    for result in evidence.performance.tiers if evidence.performance else ():
        band = result.calibration
        if band and band.observed and min(band.p_value, 1 - band.p_value) < SIGNIFICANT:
            verdict = "understates" if band.p_value < SIGNIFICANT else "overstates"
            text = (
                f"In the {result.tier} tier the model {verdict} the {words.pd}: "
                f"{band.predicted:.1%} predicted, {band.observed:.1%} observed."
            )
            yield Finding(code=f"calibration_{result.tier}", text=text)


def _rival_findings(bundle: Bundle) -> Iterator[Finding]:
    for rival in bundle.evidence.rivals:
        gain = rival.auc_gain
        if gain is None or gain.low is None or gain.high is None or gain.low > 0:
            continue
        if gain.high < 0:
            text = f"{rival.name}: the model ranks worse. Its AUC differs by {gain:+.3f}."
            yield Finding(code="ranks_worse", text=text, grave=True)
        else:
            text = f"{rival.name}: the model is not shown to rank better. Its AUC differs by {gain:+.3f}."
            yield Finding(code="not_shown_better", text=text)


def _behaviour_findings(bundle: Bundle) -> Iterator[Finding]:
    if (found := bundle.evidence.behaviour) is None:
        return
    for name, reason in found.without_effect.items():
        yield Finding(code="no_effect", text=f"{title_of(bundle, name)} was given no effect of its own: {reason}.")
    for withheld, change in ((False, "A worse value"), (True, "Withholding the typical value")):
        reversals = sorted((it for it in found.reversals if it.withheld == withheld), key=lambda it: -it.share)
        if reversals:
            listed = _first_few(
                [f"{title_of(bundle, it.field)} ({it.share:.1%} of the rows tried)" for it in reversals]
            )
            cause = (
                "" if found.keeps_directions or withheld else f" The {bundle.learner} learner cannot keep directions."
            )
            yield Finding(code="reversal", text=f"{change} lowers the risk for {listed}.{cause}", grave=True)
    outages = sorted(found.outages, key=lambda it: -it.offered)
    if notable := [it for it in outages if it.offered >= _NOTABLE_SHARE * found.declined_rows]:
        listed = _first_few([f"{outage_name(bundle, it)} ({it.offered / found.declined_rows:.0%})" for it in notable])
        text = f"At the draft cut-offs, a share of declines become offers when these are left blank: {listed}."
        yield Finding(code="outage", text=text)
    if found.without_reason > _NOTABLE_SHARE * found.explained_rows:
        share = found.without_reason / found.explained_rows
        text = f"At the draft cut-offs, {share:.0%} of the applicants above the low tier get no specific reason."
        yield Finding(code="no_reason", text=text)


def _wording_findings(bundle: Bundle, policy: Policy) -> Iterator[Finding]:
    if bare := list(dict.fromkeys(it.factor for it in sendable_sentences(bundle, policy) if it.bare)):
        text = f"Applicants can be sent a bare column name as a reason: {_first_few(bare)}. Word them under [reasons]."
        yield Finding(code="bare_names", text=text)


def _first_few(items: list[str]) -> str:
    rest = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def _drift_findings(bundle: Bundle) -> Iterator[Finding]:
    evidence = bundle.evidence
    drifts = [("the predicted risk", evidence.risk_drift)] if evidence.risk_drift else []
    drifts += [(title_of(bundle, effect.factor), effect.drift) for effect in evidence.effects]
    if moved := [f"{name} ({drift.psi:.2f})" for name, drift in drifts if drift.level in ("watch", "alert")]:
        text = f"The test rows differ from {reference_rows(bundle)}, by PSI, in {', '.join(moved)}."
        yield Finding(code="drift", text=text)


def _fairness_findings(bundle: Bundle) -> Iterator[Finding]:
    for field in bundle.evidence.fairness:
        group = field.least_approved
        if group and group.approval_ratio and group.approval_ratio.value < FOUR_FIFTHS:
            ratio = format(group.approval_ratio, ratio_format(group.approval_ratio.value))
            text = (
                f"{title_of(bundle, field.field)}: the group “{group.name}” is approved at {ratio} "
                f"times the rate of “{field.reference}”, which is below four fifths."
            )
            # A small group's ratio is often below four fifths by chance alone.
            yield Finding(code="approval_ratio", text=text, grave=(group.approval_ratio.high or 0) < 1)
