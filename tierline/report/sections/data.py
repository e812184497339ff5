"""Where the rows came from, what was left out, and what might have leaked."""

from collections import defaultdict
from collections.abc import Iterator

from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import Part
from tierline.report.page import Block, Cell, Facts, Figure, Grid, Notes


def data(bundle: Bundle) -> Iterator[Block]:
    source = bundle.evidence.data
    if source is None:
        return
    watched = [field.name for field in bundle.schema.protected if not field.scored]
    facts = {
        "Book": f"{source.file}, {source.rows:,} rows",
        "Book SHA-256": "" if source.pooled else source.sha256,
        "Test rows": source.split[:1].upper() + source.split[1:],
        "Weights": "Rates and metrics are weighted; counts are of rows" if source.weighted else "",
        "Watched, not scored": ", ".join(watched),
    }
    yield Facts({name: text for name, text in facts.items() if text})
    classes = [name.capitalize() for name in bundle.predictor.classes]
    dated = any(part.first_date for part in source.parts.values())
    has_open = any(part.open_rows for part in source.parts.values())
    classes += ["Open"] * has_open
    rows = [
        [name.capitalize(), *_counts(part, has_open), *([_dates(part)] if dated else [])]
        for name, part in source.parts.items()
    ]
    if rows:
        yield Grid("Rows used", ["Part", "Rows", *classes, *(["Dates"] if dated else [])], rows)
    if source.pooled:
        yield Grid("Books pooled", ["Book", "Rows", "SHA-256"], [[it.file, it.rows, it.sha256] for it in source.pooled])
    if source.selections:
        yield Notes(source.selections, "Applicants whom an export lacks", "warning")
    if source.set_aside:
        yield Grid("Rows set aside", ["Because", "Rows"], list(source.set_aside.items()))
    if source.notes:
        yield Notes(source.notes)
    by_reason = defaultdict(list)
    suspects = {leak.column for leak in bundle.evidence.leakage if not leak.let_in_because}
    for column, reason in source.excluded.items():
        by_reason["It is a leakage suspect; see the next section." if column in suspects else reason].append(column)
    if by_reason:
        excluded = [[reason, ", ".join(columns)] for reason, columns in by_reason.items()]
        yield Grid(f"Columns excluded ({len(source.excluded):,})", ["Reason", "Columns"], excluded, layout="prose")


def _counts(part: Part, has_open: bool) -> list[Cell]:
    total, counts = sum(part.class_rows), part.class_rows
    if has_open:
        counts = (counts[0] - part.open_rows, *counts[1:], part.open_rows)
    return [total, *(Figure(f"{rows:,}", f"{rows / (total or 1):.1%}") for rows in counts)]


def _dates(part: Part) -> str:
    return f"{part.first_date} to {part.last_date}" if part.first_date else ""


def leakage(bundle: Bundle) -> Iterator[Block]:
    evidence = bundle.evidence
    if evidence.data is None:
        return
    yield (
        "A leak is a column that was not known when the loan was applied for, or that gives the target away. "
        + (
            "Suspects stay out of the model unless the modeller lets them in with a written reason."
            if evidence.basis == "training"
            else "The model’s own fields were screened on this book, and the model was left as it is."
        )
    )
    if not evidence.leakage:
        yield "No column offered to the model was a suspect. Those that the recipe excludes are listed under Data."
        return
    leaks = sorted(evidence.leakage, key=lambda leak: not leak.let_in_because)
    yield Grid(
        "Suspects",
        ["Column", "Finding", "Treatment"],
        [
            [leak.column, leak.finding, f"Let in: {leak.let_in_because}" if leak.let_in_because else "Excluded"]
            for leak in leaks
        ],
    )
