"""A version's evidence: its bundle's held-out figures and findings, at the version's own policy."""

from dataclasses import replace
from typing import Self

from pydantic import BaseModel, Field

from tierline.bundle.at_policy import evidence_at
from tierline.bundle.evidence import Finding
from tierline.bundle.fairness_evidence import Fairness, Group
from tierline.scoring.model import Model
from tierline.stats.estimate import Estimate
from tierline_app.access.visibility import Redactor


class LowestRatio(BaseModel):
    field: str
    group: str
    reference: str | None
    ratio: Estimate | None = Field(
        description="The group's approval rate over the reference group's. Null if no other group is large enough."
    )

    @classmethod
    def of(cls, field: Fairness, group: Group) -> Self:
        compared = sum(it.approval_ratio is not None for it in field.groups) > 1
        ratio = group.approval_ratio if compared else None
        return cls(field=field.field, group=group.name, reference=field.reference, ratio=ratio)


class VersionEvidence(BaseModel):
    metrics: dict[str, Estimate] = Field(description="On the held-out rows, at this version's cut-offs.")
    measured_at_policy: bool = Field(False, description="If false, figures that depend on the policy are left out.")
    basis: str | None = Field(None, description="Which cut-offs and rows the figures are of.")
    judged_at: int | None = Field(None, description="For a hazard model, the month on book at which they are measured.")
    lowest_ratios: list[LowestRatio] = Field([], description="The least approved group of each protected field.")
    findings: list[Finding] | None = Field(None, description="Grave ones first. Null if the bundle was not read.")

    @classmethod
    def measure(cls, model: Model) -> Self:
        # The report's code loads only in a worker that needs it.
        from tierline.report.findings import findings_in
        from tierline.report.sections.summary import policy_basis

        evidence = evidence_at(model.bundle, model.policy)
        bundle = replace(model.bundle, evidence=evidence)
        return cls(
            metrics=evidence.metrics,
            measured_at_policy=evidence.measured_at_policy,
            basis=policy_basis(bundle, model.policy) if evidence.metrics else None,
            judged_at=evidence.timing.judged_at if evidence.timing else None,
            lowest_ratios=[LowestRatio.of(it, group) for it in evidence.fairness if (group := it.least_approved)],
            findings=findings_in(bundle, model.policy),
        )

    def seen_through(self, redactor: Redactor) -> Self:
        findings = self.findings and [it for it in self.findings if redactor.shows_finding(it.code)]
        ratios = self.lowest_ratios if redactor.shows_fairness else []
        return self.model_copy(update={"lowest_ratios": ratios, "findings": findings})
