"""Work out the figures that depend on a policy's cut-offs or actions, at the very policy that a version has."""

from typing import Any

import numpy as np

from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import Evidence, TierResult
from tierline.bundle.fairness_evidence import Fairness, Group
from tierline.decision import TIERS
from tierline.inputs.schema import Field
from tierline.policy.document import Cutoffs, Policy, parse_policy
from tierline.policy.tiers import assign_tiers
from tierline.runtime.arrays import Floats, Integers
from tierline.stats.bootstrap import estimate_confusion_metrics
from tierline.stats.curves import calibration
from tierline.stats.cutoffs import approving_tiers
from tierline.stats.estimate import Estimate
from tierline.stats.groups import approvals_by_group, group_names
from tierline.stats.metrics import CUTOFF_FREE_METRICS, confusion_matrix
from tierline.stats.predictions import Predictions
from tierline.stats.rates import weighted_rate

NOT_MEASURED = "not measured at these cut-offs"
_NO_RATES = dict.fromkeys(("approval_rate", "approval_ratio", "outright_rate", "good_declined", "bad_approved"))


def evidence_at(bundle: Bundle, policy: Policy | None) -> Evidence:
    """Return the bundle's evidence as it is at this policy, or at the draft if there is none.

    A figure that the bundle cannot give at this policy is left out, and never shown as it was at the draft.
    """
    evidence, draft = bundle.evidence, parse_policy(bundle.policy)
    if policy is None or (policy.cutoffs, policy.actions) == (draft.cutoffs, draft.actions):
        return evidence
    fields = {field.name: field for field in bundle.schema.protected}
    changes: dict[str, Any] = {
        "fairness": tuple(_fairness_at(each, fields.get(each.field), policy) for each in evidence.fairness),
        "measured_at_policy": all(each.counts for each in evidence.fairness),
    }
    if policy.cutoffs != draft.cutoffs:
        changes |= _accuracy_at(evidence, policy.cutoffs)
        changes["measured_at_policy"] &= evidence.test_counts is not None
    return evidence.model_copy(update=changes)


def _accuracy_at(evidence: Evidence, cutoffs: Cutoffs) -> dict[str, Any]:
    def kept(metrics: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in metrics.items() if name in CUTOFF_FREE_METRICS}

    metrics, by_tier = kept(evidence.metrics), {"confusion": (), "tiers": ()}
    if evidence.test_counts:
        test = evidence.test_counts.predictions()
        metrics |= estimate_confusion_metrics(test.judged, judged_classes(test, cutoffs))
        by_tier = tier_figures(test, cutoffs)
    return {
        "metrics": metrics,
        "out_of_fold_metrics": kept(evidence.out_of_fold_metrics),
        "performance": evidence.performance and evidence.performance.model_copy(update=by_tier),
        "rivals": tuple(rival.model_copy(update={"metrics": kept(rival.metrics)}) for rival in evidence.rivals),
    }


def _fairness_at(fairness: Fairness, field: Field | None, policy: Policy) -> Fairness:
    if fairness.counts and fairness.counts.groups and field:
        return with_approvals(fairness, field, fairness.counts.predictions(field.name), policy)
    groups = tuple(group.model_copy(update=_NO_RATES) for group in fairness.groups)
    return fairness.model_copy(update={"groups": groups, "reference": None, "equalised_odds_gap": None, "counts": None})


def predicted_classes(probabilities: Floats, cutoffs: Cutoffs) -> Integers:
    """Return the tier that is served. An outcome counts as bad in the high tier, as a PD is seldom above one half."""
    tiers = assign_tiers(probabilities, cutoffs)
    return tiers if probabilities.shape[1] == 3 else tiers // 2


def judged_classes(rows: Predictions, cutoffs: Cutoffs) -> Integers:
    return predicted_classes(rows.probabilities, cutoffs)[rows.judged_rows]


def tier_figures(test: Predictions, cutoffs: Cutoffs) -> dict[str, Any]:
    """Return the values for the fields of `Performance` that depend on the cut-offs."""
    tiers = assign_tiers(test.probabilities, cutoffs)
    shares = np.bincount(tiers, test.weights, len(TIERS)) / test.row_weights.sum()
    judged, n_classes = test.judged, test.probabilities.shape[1]
    confusion = confusion_matrix(judged.labels, judged_classes(test, cutoffs), n_classes, judged.weights)
    return {
        "confusion": tuple(map(tuple, confusion.tolist())),
        "tiers": tuple(
            TierResult(tier=tier, share=shares[at], calibration=calibration(test.take(np.flatnonzero(tiers == at))))
            for at, tier in enumerate(TIERS)
        ),
    }


def with_approvals(fairness: Fairness, field: Field, rows: Predictions, policy: Policy) -> Fairness:
    """Fill in each group's approval and error rates."""
    tiers = assign_tiers(rows.probabilities, policy.cutoffs)
    actions = np.array([getattr(policy.actions, tier) for tier in TIERS])
    approved = np.isin(tiers, approving_tiers(policy.actions)).astype(np.int8)
    outright, declined = ((actions == action).astype(np.int8)[tiers] for action in ("approve", "decline"))
    reference, rates, ratios = approvals_by_group(field, rows, approved)
    names = group_names(field)

    def rate_among(events: Integers, members: Integers) -> Estimate | None:
        chosen = rows.take(members)
        return weighted_rate(events[members], chosen.weights, chosen.borrowers)

    def filled(group: Group) -> Group:
        if group.name not in names:
            return group.model_copy(update=_NO_RATES)
        position = names.index(group.name)
        members = np.flatnonzero(rows.groups[field.name] == position)
        judged = members[rows.take(members).judged_rows]
        figures = {
            "approval_rate": rates[position],
            # The reference's ratio to itself is exact, so the report gives it no interval.
            "approval_ratio": Estimate(value=1.0) if position == reference else ratios[position],
            "outright_rate": rate_among(outright, members),
            "good_declined": rate_among(declined, judged[rows.bad[judged] == 0]),
            "bad_approved": rate_among(approved, judged[rows.bad[judged] == 1]),
        }
        return group.model_copy(update=figures)

    groups = tuple(map(filled, fairness.groups))
    errors = [
        [error.value for group in groups if (error := getattr(group, kind))]
        for kind in ("good_declined", "bad_approved")
    ]
    return fairness.model_copy(
        update={
            "reference": None if reference is None else names[reference],
            "groups": groups,
            "equalised_odds_gap": max((max(each) - min(each) for each in errors if len(each) > 1), default=None),
        }
    )
