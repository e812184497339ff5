"""Find what training would have prevented, in a model that was fitted elsewhere or is measured on another book."""

from collections.abc import Iterator

from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import MODEL_READS_IT, REFUSED, Finding
from tierline.report.wording import title_of

_NOTABLY_REFUSED = 0.01


def is_recalibrated(bundle: Bundle) -> bool:
    """Also true in a report on another book, where the disclosure is all that is left of it."""
    evidence = bundle.evidence
    return evidence.basis == "recalibration" or any(it.startswith("It was recalibrated") for it in evidence.disclosures)


def import_findings(bundle: Bundle) -> Iterator[Finding]:
    evidence = bundle.evidence
    if imported := evidence.imported:
        if not imported.checks:
            text = (
                "Parity is unproved: nothing was at hand to show that the import gives the original’s answers. "
                "Import it again with a column of the original’s own scores (--scores)."
            )
            yield Finding(code="parity_unproved", text=text, grave=True)
        if imported.fitted_on_book and evidence.basis != "validation":
            text = (
                "The model may have been fitted on these very rows, which would flatter every figure here. "
                "Validate it on later loans, or state that it saw none of these (--unseen)."
            )
            yield Finding(code="fitted_on_book", text=text, grave=True)
        if protected := [it.title for it in bundle.schema.protected if it.scored]:
            text = f"The model scores what seems to be protected: {', '.join(protected)}. Check that the law allows it."
            yield Finding(code="protected_scored", text=text, grave=True)
        for name, why in imported.objections.items():
            yield Finding(
                code="objection", text=f"Training would have excluded {title_of(bundle, name)}. {why}", grave=True
            )
    if evidence.basis == "training":
        return
    for leak in evidence.leakage:
        if leak.let_in_because == MODEL_READS_IT:
            text = f"The model reads {leak.column}, which may give the outcome away. {leak.finding}"
            yield Finding(code="leak", text=text, grave=True)
    if evidence.seen_by:
        who = "both models" if len(evidence.seen_by) > 1 else f"“{evidence.seen_by[0]}”"
        text = f"This is the very book used to train, import or recalibrate {who}, so it may be no independent test."
        yield Finding(code="fitted_on_book", text=text, grave=True)
    data = evidence.data
    refused = sum(rows for reason, rows in data.set_aside.items() if REFUSED in reason) if data else 0
    if data and refused > _NOTABLY_REFUSED * (refused + data.test_rows):
        text = (
            f"{refused:,} loans ({refused / (refused + data.test_rows):.1%}) have a value that cannot be scored, and "
            "are in none of these figures. An application like them is refused as invalid."
        )
        yield Finding(code="refused_rows", text=text)
