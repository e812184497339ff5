"""Find the columns that may give the target away, because they were written after the decision.

The tests work from the data, so they hold for opaque names too; a name only adds suspicion. Their limits sit well
above what legitimate application data reaches, where one column seldom passes an AUC of 0.8.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from tierline.bundle.evidence import Leak
from tierline.inputs.schema import Field
from tierline.runtime.arrays import Floats, Integers
from tierline.stats.survival import NEVER
from tierline_training.datasets.dataset import Dataset
from tierline_training.datasets.labels import NOT_KNOWN, OPEN
from tierline_training.datasets.leakage.amounts import Amounts
from tierline_training.datasets.leakage.combined import check_groups, check_pairs, check_parts, check_remeasured
from tierline_training.datasets.leakage.instalments import check_instalments, find_instalments
from tierline_training.datasets.leakage.measures import BinaryTarget, ScreenedColumn, Suspect
from tierline_training.datasets.leakage.open_loans import check_open
from tierline_training.datasets.leakage.repayments import check_account
from tierline_training.datasets.leakage.single import check_alone, check_cliff, check_date, has_post_decision_name
from tierline_training.recipes.columns import LEAK_REASON, Column, Derivation

_FEWEST_OF_A_SIDE = 10
_OUTCOME_THRESHOLD = 0.9
# Tiers are often assigned from the application itself, so legitimate columns predict them better than defaults.
_TIERS_THRESHOLD = 0.95
_RARE_TIER = 0.1
_MOST_GROUPS = 10
_SUPPORTING_AUC = 0.55
_WARNING_AUC = 0.78
_REMEDY = "If it is known before the decision, say how in let_in_because."


def screen(
    columns: Sequence[ScreenedColumn],
    labels: Integers,
    dates: Floats | None = None,
    unscored: Sequence[ScreenedColumn] = (),
) -> list[Suspect]:
    """Run the tests, the surest first, and return the suspects in the columns' order.

    `labels` count from 0, safest first, and `dates` are those of origination. The `unscored` columns are not
    screened, but may complete a sum that gives another away.
    """
    found: dict[str, Suspect] = {}
    if dates is not None:
        _add(found, (check_date(column, dates) for column in columns))
    cuts = [(labels > 0, ("good", "bad"), _OUTCOME_THRESHOLD)]
    if labels.max(initial=0) > 1:
        sides = [(labels > 0, ("low", "medium or high")), (labels > 1, ("lower", "high"))]
        cuts = [(worse, words, _tiers_threshold(float(worse.mean()))) for worse, words in sides]
    targets = [
        BinaryTarget(columns, worse, words, threshold)
        for worse, words, threshold in cuts
        if np.bincount(worse, minlength=2).min() >= _FEWEST_OF_A_SIDE
    ]
    for target in targets:
        _from_data(columns, target, found)
    _from_names(columns, targets, found)
    amounts = Amounts([*columns, *unscored], labels, dates)
    instalments = find_instalments(amounts)
    _add(found, check_account(amounts, instalments, found.keys()))
    if any(suspect.test == "account" for suspect in found.values()):
        _from_names(columns, targets, found)
    # Last, since the lender's price is no sign that the book holds columns from later on.
    _add(found, check_instalments(instalments))
    return [found[column.name] for column in columns if column.name in found]


def screen_open_book(
    columns: Sequence[ScreenedColumn],
    labels: Integers,
    dates: Floats,
    terms: Integers,
    unscored: Sequence[ScreenedColumn] = (),
) -> list[Suspect]:
    """Screen a book whose `labels` include `OPEN`: the closed loans as usual, and then the open against the repaid."""
    # Revolving accounts seldom close well, so there the open ones stand for the good.
    rows = np.flatnonzero(labels >= 0 if (labels == 0).sum() > (labels == 1).sum() / 2 else labels != NOT_KNOWN)
    own, others = ([replace(it, cells=it.cells[rows]) for it in each] for each in (columns, unscored))
    found = {it.column: it for it in screen(own, labels[rows].clip(0), dates[rows], others)}
    _add(found, (check_date(column, dates) for column in columns))
    _add(found, check_open(_others(columns, found), labels, dates, terms))
    return [found[column.name] for column in columns if column.name in found]


def _from_names(columns: Sequence[ScreenedColumn], targets: Sequence[BinaryTarget], found: dict[str, Suspect]) -> None:
    """A name counts only if its column predicts the target, or the book is known to have other leaks."""
    has_leaks = bool(found)
    for column in _others(columns, found):
        supported = any(target.reaches(target.aucs[column.name], _SUPPORTING_AUC) for target in targets)
        # A derived feature is known whenever its parts are, whatever it is called.
        if (has_leaks or supported) and not column.derived and has_post_decision_name(column.name):
            support = "it predicts the target" if supported else "the book holds other columns from that time"
            finding = f"Its name speaks of the time after the decision, and {support}."
            found[column.name] = Suspect(column.name, "name", finding)


def unusually_strong(columns: Sequence[ScreenedColumn], labels: Integers) -> dict[str, float]:
    """Return the AUC of each column that passes the screen, yet is strong enough for a person to check."""
    if labels.max(initial=0) > 1 or np.bincount(labels, minlength=2).min() < _FEWEST_OF_A_SIDE:
        return {}
    target = BinaryTarget(columns, labels > 0, ("good", "bad"), _OUTCOME_THRESHOLD)
    return {name: area for name, area in target.aucs.items() if target.reaches(area, _WARNING_AUC)}


def _tiers_threshold(share: float) -> float:
    """Raise the threshold for a rare tier: it is the tail of the lender's own score, which is easy to predict."""
    return 1 - (1 - _TIERS_THRESHOLD) * min(1, min(share, 1 - share) / _RARE_TIER) ** 0.5


def _from_data(columns: Sequence[ScreenedColumn], target: BinaryTarget, found: dict[str, Suspect]) -> None:
    _add(found, (check_alone(column, target) for column in _others(columns, found)))
    suspects, cleared = check_pairs(_others(columns, found), target)
    _add(found, suspects)
    # These weaker signs count only once a leak is known, and not for tiers, where a lender's cut-offs cause them.
    if found and target.threshold == _OUTCOME_THRESHOLD:
        others = _others(columns, found)
        _add(found, [check_remeasured(column, others, target) for column in others])
        _add(found, [check_cliff(column, target) for column in _others(columns, found)])
    for total in [column for column in columns if column.name in found]:
        _add(found, check_parts(total, columns, cleared, target))
    for _ in range(_MOST_GROUPS):
        if not (group := check_groups(_others(columns, found), target)):
            break
        _add(found, group)


def _others(columns: Sequence[ScreenedColumn], found: dict[str, Suspect]) -> list[ScreenedColumn]:
    return [column for column in columns if column.name not in found]


def _add(found: dict[str, Suspect], suspects: Iterable[Suspect | None]) -> None:
    for suspect in suspects:
        if suspect is not None:
            found.setdefault(suspect.column, suspect)


def find_suspects(dataset: Dataset) -> list[Suspect]:
    """Screen every factor, on the training rows only."""
    rows, date = dataset.training, dataset.recipe.column_for("date")
    columns = [
        ScreenedColumn(factor.name, factor.kind, rows.values[:, column])
        if isinstance(factor, Field)
        else ScreenedColumn(factor.name, "number", rows.values[:, column], derived=True)
        for column, factor in enumerate(dataset.schema.factors)
        if factor.name != date
    ]
    if rows.ended is None or rows.dates is None or rows.terms is None:
        return screen(columns, rows.labels, rows.dates)
    term = [column for column in columns if column.name == dataset.recipe.term_column]
    others = [column for column in columns if column.name != dataset.recipe.term_column]
    return screen_open_book(others, np.where(rows.ended == NEVER, OPEN, rows.labels), rows.dates, rows.terms, term)


def without_suspects(dataset: Dataset) -> tuple[Dataset, tuple[Leak, ...]]:
    """Exclude the suspects that the recipe has not let in. Also return every finding, the recipe's own included."""
    recipe = dataset.recipe
    found = {} if recipe.experiment.score_target_columns else {it.column: it.finding for it in find_suspects(dataset)}
    leaks, excluded = [], {}
    entries: dict[str, Column | Derivation] = {**recipe.columns, **recipe.derived}
    for name, entry in entries.items():
        reason = recipe.columns[name].reason if name in recipe.columns else None
        if reason and reason.startswith(LEAK_REASON):
            leaks.append(Leak(column=name, finding=reason.removeprefix(LEAK_REASON)))
        elif entry.let_in_because and name in dataset.schema.columns:
            finding = found.get(name, "The screen finds nothing against it among the present features.")
            leaks.append(Leak(column=name, finding=finding, let_in_because=entry.let_in_because))
        elif name in found:
            leaks.append(Leak(column=name, finding=found[name]))
            excluded[name] = f"{LEAK_REASON}{found[name]} {_REMEDY}"
    return dataset.without(excluded), tuple(leaks)
