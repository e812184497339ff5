"""What a validator reads first, and what the evidence cannot show."""

from collections.abc import Callable, Iterator

from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import REFUSED
from tierline.policy.document import Policy, parse_policy
from tierline.report.findings import findings_in
from tierline.report.import_findings import is_recalibrated
from tierline.report.page import Block, Facts, Notes, Tiles
from tierline.report.wording import TargetTerms, horizon_note, is_split, metric, parity_lines
from tierline.stats.prediction_counts import DIGITS, is_exact
from tierline.stats.rates import FEWEST_ROWS

_HEADLINES = {
    "outcome": ("auc", "gini", "ks", "brier", "mean_pd", "bad_rate"),
    "tiers": ("accuracy", "qwk", "macro_f1", "auc", "high_auc"),
}
_FEW_OF_A_CLASS = 100


def summary(
    bundle: Bundle, sha256: str, policy: Policy, shows_finding: Callable[[str], bool] | None = None
) -> Iterator[Block]:
    evidence, words = bundle.evidence, TargetTerms.measured(bundle)
    if evidence.blockers:
        yield Notes(evidence.blockers, "This bundle cannot be registered", "stop")
    if headlines := [key for key in _HEADLINES[bundle.predictor.target] if key in evidence.metrics]:
        yield f"On {_rows_tested(bundle)}, with 95% intervals:"
        yield Tiles({words.metrics[key]: metric(key, evidence.metrics[key]) for key in headlines})
    else:
        yield "This bundle carries no test results. Train it with Tierline to get them."
    if headlines:
        yield policy_basis(bundle, policy)
    if findings := [it for it in findings_in(bundle, policy) if shows_finding is None or shows_finding(it.code)]:
        if grave := [finding.text for finding in findings if finding.grave]:
            yield Notes(grave, "Grave findings, which the approver must acknowledge", "stop")
        if others := [finding.text for finding in findings if not finding.grave]:
            yield Notes(others, "Findings that need attention", "warning")
    # To a reader from whom findings are kept, the absence of this sentence would give one away.
    elif headlines and shows_finding is None:
        yield "The automatic checks of ranking, calibration, drift and approval ratios raised no finding."
    if evidence.disclosures:
        yield Notes(evidence.disclosures, "Disclosures for the approver", "warning")
    exact = (
        "Exact Shapley contributions" if bundle.predictor.compiled.exact else "Seeded, sampled Shapley contributions"
    )
    facts = {"Bundle SHA-256": sha256, "Reasons": f"{exact}, against the average training applicant"}
    if evidence.imported or evidence.basis == "recalibration":
        facts["Reasons"] = (
            f"{exact}, against the average applicant of the book that it was imported or recalibrated with"
        )
    if imported := evidence.imported:
        moved = is_recalibrated(bundle)
        facts["Reasons"] += f". They add up to {imported.reasons}"
        facts["Reasons"] += ", as it was before recalibration" * (moved and bundle.predictor.link.kind != "logit")
        facts["Imported from"] = imported.file + (f", SHA-256 {imported.sha256}" if imported.sha256 else ", in Python")
        facts["Parity"] = " ".join(parity_lines(bundle)) or "Unproved"
        facts["Parity"] += " That was before its PDs were recalibrated." * bool(moved and imported.checks)
    if bundle.predictor.target == "outcome":
        scale = bundle.scale
        facts["Score"] = (
            f"{scale.base_score:g} points at odds of {scale.base_odds:g} to 1; {scale.pdo:g} more double them"
        )
    if model := bundle.predictor.hazard_model:
        facts["Score"] += ", in the average month. With the term, the score gives the PD"
        facts["Reasons"] += ". They explain the score"
        facts["Reasons"] += ", and the term’s also counts the months that it adds" * bool(model.terms.field)
    yield Facts(facts)


def _rows_tested(bundle: Bundle) -> str:
    evidence = bundle.evidence
    if evidence.basis == "training" or evidence.data is None:
        return (
            "the test rows" if evidence.blockers else "test rows that played no part in fitting or choosing the model"
        )
    rows = f"the {evidence.data.test_rows:,} loans of {evidence.data.file} that can be judged, which are all test rows"
    if evidence.basis == "recalibration":
        return f"{rows}. The PDs were moved to these very rows, so their calibration is hopeful. Here they are"
    unseen = evidence.basis == "import" and evidence.imported and not evidence.imported.fitted_on_book
    return rows + " and which the modeller says it was not fitted on" * bool(unseen)


def policy_basis(bundle: Bundle, policy: Policy) -> str:
    cutoffs, evidence = policy.cutoffs, bundle.evidence
    draft = parse_policy(bundle.policy)
    is_draft = (cutoffs, policy.actions) == (draft.cutoffs, draft.actions)
    text = (
        f"Figures that depend on the cut-offs are at {'the draft' if is_draft else 'this'} policy’s: "
        f"medium from {cutoffs.medium:g}, and high from {cutoffs.high:g}."
    )
    text = " ".join(filter(None, (horizon_note(bundle), text)))
    if is_draft or not evidence.measured_at_policy:
        return text
    if not (is_exact(cutoffs.medium) and is_exact(cutoffs.high)):
        text += f" They take each cut-off to {DIGITS} significant digits."
    tables = [evidence.test_counts, *(field.counts for field in evidence.fairness)]
    if samples := [table.rows for table in tables if table and table.rows < table.of_rows]:
        text += f" Some are of a random sample, of at least {min(samples):,} rows."
    return text


def limitations(bundle: Bundle) -> Iterator[Block]:
    yield Notes(list(_limitations(bundle)))


def _limitations(bundle: Bundle) -> Iterator[str]:
    evidence = bundle.evidence
    if bundle.predictor.target == "outcome":
        book = "this book" if evidence.basis in ("training", "recalibration") else "the model’s own book"
        unseen = "The model has not seen applicants whom the lender declined and no reject inference was made"
        if evidence.imported:
            unseen = "The model was not tested on applicants whom the lender declined"
            book = book if evidence.basis == "recalibration" else "the book that it was fitted or last recalibrated to"
        yield (
            f"An outcome is known only for a loan that was granted. {unseen}, so these figures may not hold for all "
            "who apply, least of all under cut-offs looser than the lender’s past ones."
        )
        yield (
            f"The PDs are those of {book}: "
            "its definition of bad, its horizon, its period and its mix of good and "
            "bad loans. If bad loans were over-sampled and not weighted back, the PDs are too high."
        )
        if evidence.timing:
            yield (
                "Old loans stand for the later months of young ones, so a change in the economy or in lending is "
                "taken for an effect of age. Early repayment depends on the score and the term alone."
            )
    else:
        yield (
            "The tiers are labels from the book or from a rule, not observed defaults. The figures show how well the "
            "model reproduces those labels, with any bias in them, and only for the applicants whom the book holds."
        )
    if data := evidence.data:
        training, test = data.parts.get("training"), data.parts.get("test")
        if not is_split(bundle):
            yield "These figures show how the model ages only if this book is later than the loans that it learnt from."
        elif not (
            training and test and training.last_date and test.first_date and training.last_date <= test.first_date
        ):
            yield "The test rows are not later than the training rows, so nothing here shows how the model ages."
        if test and (fewest := min(test.class_rows, default=0)) < _FEW_OF_A_CLASS:
            yield f"The rarest class has only {fewest:,} test rows. Read the intervals and not the central figures."
        if not evidence.timing and (aside := sum(rows for why, rows in data.set_aside.items() if REFUSED not in why)):
            yield (
                f"{aside:,} rows were set aside. If they are loans still open, the recent loans "
                "that remain are those that ended early, which can distort their bad rate."
            )
    yield (
        "Intervals cover the chance in which rows were tested. They leave out the chance in training, and any change "
        "in the economy or in who applies. "
        + (
            "A borrower’s loans count as one draw."
            if evidence.test_counts and evidence.test_counts.borrowers
            else "They treat rows as independent, so they are too narrow if a borrower has many."
        )
    )
    yield "Contributions describe the model and not causes. Fields that carry the same information share the credit."
    yield "Approval rates count cut-offs alone. Rules, flags and underwriters’ decisions will change them."
    if evidence.fairness:
        yield (
            f"Fairness was measured one recorded field at a time, for groups of {FEWEST_ROWS} rows or more. It says "
            "nothing of other attributes or of their combinations, and it is not a legal opinion."
        )
    else:
        yield "No protected field was recorded, so fairness was not measured."
