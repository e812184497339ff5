"""Build the output of `tierline train`: a summary in words, and the test rows' predictions."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from tierline.bundle.at_policy import evidence_at
from tierline.bundle.contents import Bundle
from tierline.decision import TIERS
from tierline.policy.document import Policy, parse_policy
from tierline.policy.tiers import assign_tiers
from tierline.report.findings import list_findings
from tierline.report.import_findings import is_recalibrated
from tierline.report.wording import TargetTerms, horizon_note, parity_lines
from tierline.scoring.columns import PROBABILITY_COLUMNS
from tierline.stats.survival import NEVER
from tierline_training.datasets.dataset import Dataset, Rows
from tierline_training.datasets.labels import abridged
from tierline_training.train.frozen import Measured

_METRICS = {
    "outcome": ("auc", "gini", "ks", "brier", "mean_pd", "bad_rate"),
    "tiers": ("accuracy", "macro_f1", "qwk", "auc", "high_auc", "brier"),
}


def summarise(training: Measured, policy: Policy | None = None) -> str:
    bundle = training.bundle
    evidence = evidence_at(bundle, policy)
    titles = TargetTerms.measured(bundle).metrics
    metrics = {titles[key]: evidence.metrics.get(key) for key in _METRICS[bundle.predictor.target]}
    metrics_shown = _METRICS[bundle.predictor.target]
    width, findings = max(map(len, metrics)), list_findings(bundle, policy)
    sections = {
        "Rows": list(_rows(training)),
        "Columns": list(_columns(training)),
        "On the test rows, with 95% intervals": [
            *(f"{title:<{width}}  {estimate:.3f}" for title, estimate in metrics.items() if estimate),
            *filter(None, [horizon_note(bundle)]),
        ],
        "Parity with the original" + ", before recalibration" * is_recalibrated(bundle): parity_lines(bundle),
        **{
            f"Less those of {rival.name}, with paired intervals": [
                f"{titles[key]:<{width}}  {gain:+.4f}"
                for key, gain in rival.differences.items()
                if key in metrics_shown
            ]
            for rival in (evidence.rivals if evidence.basis == "validation" else ())
        },
        "Grave findings, which the approver must acknowledge": [it.text for it in findings if it.grave],
        "Findings that need attention": [it.text for it in findings if not it.grave],
        "Draft cut-offs": [_cutoffs(bundle)] * (evidence.basis != "validation"),
        "The approver will be told": evidence.disclosures,
        "This bundle cannot be registered": evidence.blockers,
    }
    blocks = ["\n  ".join([title, *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join([_heading(bundle), *blocks])


def _heading(bundle: Bundle) -> str:
    if imported := bundle.evidence.basis == "import" and bundle.evidence.imported:
        return f"Imported {bundle.name} from {imported.file} ({imported.kind})."
    done = {
        "training": "Trained {} with {}.",
        "recalibration": "Recalibrated {} ({}).",
        "validation": "Validated {} ({}).",
    }
    return done[bundle.evidence.basis].format(bundle.name, bundle.learner)


def _rows(training: Measured) -> Iterator[str]:
    dataset = training.dataset
    provenance = dataset.provenance
    yield f"{provenance.rows:,} in {provenance.file}"
    sides = (dataset.training, "training"), (dataset.test, f"testing: {provenance.split}")
    for rows, purpose in sides if dataset.is_split else sides[1:]:
        counts = ", ".join(
            f"{n:,} {name}" for name, n in _statuses(dataset, rows).value_counts().sort("actual").iter_rows()
        )
        yield f"{len(rows):,} ({counts}) for {purpose}"
    yield from (f"{rows:,} set aside because {reason}" for reason, rows in provenance.set_aside.items())
    yield from provenance.notes
    yield from provenance.selections


def _statuses(dataset: Dataset, rows: Rows) -> pl.Series:
    names = [*dataset.classes, "open"]
    places = rows.labels if rows.ended is None else np.where(rows.ended == NEVER, len(names) - 1, rows.labels)
    return pl.Series("actual", names, pl.Enum(names)).gather(places)


def _columns(training: Measured) -> Iterator[str]:
    dataset = training.dataset
    schema = dataset.schema
    yield f"{len(schema.scored):,} scored" + (f", and {len(schema.derived):,} derived" if schema.derived else "")
    if watched := [field.name for field in schema.protected if not field.scored]:
        yield f"Watched for fairness, not scored: {abridged(watched)}"
    # The modeller knows the recipe's own reasons, so only the others are spelt out.
    stated = {column.reason for column in dataset.recipe.columns.values()}
    by_reason = defaultdict(list)
    for name, reason in dataset.provenance.excluded.items():
        by_reason["As the recipe says." if reason in stated else reason].append(name)
    yield from (f"Excluded: {abridged(names)}. {reason}" for reason, names in by_reason.items())


def _cutoffs(bundle: Bundle) -> str:
    cutoffs = parse_policy(bundle.policy).cutoffs
    if bundle.predictor.target == "tiers":
        return "The median tier. `tierline cutoffs` shows what others would do."
    return (
        f"Medium from a PD of {cutoffs.medium:.2%}, high from {cutoffs.high:.2%}. Change them with `tierline cutoffs`."
    )


def predictions(training: Measured, policy: Policy | None = None) -> pl.DataFrame:
    """Tabulate the test rows' predictions in the book's order. `row` counts the book's data rows from 1."""
    test, classes, probabilities = training.dataset.test, training.dataset.classes, training.test_probabilities
    tiers = assign_tiers(probabilities, (policy or parse_policy(training.bundle.policy)).cutoffs)
    columns = {
        "row": pl.Series(test.positions + 1).replace(0, None),
        "id": test.ids,
        "actual": _statuses(training.dataset, test).cast(pl.String),
        "tier": pl.Series(TIERS).gather(tiers),
        **{PROBABILITY_COLUMNS[name]: probabilities[:, label] for label, name in enumerate(classes)},
        "weight": test.weights,
    }
    return pl.DataFrame({name: column for name, column in columns.items() if column is not None})
