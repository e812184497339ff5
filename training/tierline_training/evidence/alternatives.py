"""Search for less discriminatory alternatives: recipes that drop or constrain proxies.

They are compared on the training folds only, and at one approval rate, since approving more people improves any
approval ratio. The search here estimates without retraining, so it only proposes recipes, and gives no figures.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import linalg, special
from sklearn.preprocessing import OneHotEncoder

from tierline.bundle.contents import Bundle
from tierline.bundle.evidence import Effect
from tierline.bundle.fairness_evidence import Alternative, Alternatives, Fairness
from tierline.inputs.schema import Field
from tierline.policy.document import parse_policy
from tierline.runtime.arrays import Floats, Integers
from tierline.runtime.tuning import one_blas_thread
from tierline.stats.bootstrap import estimate_auc_gain
from tierline.stats.cutoffs import approved
from tierline.stats.estimate import Estimate
from tierline.stats.groups import approvals_by_group, group_names
from tierline.stats.metrics import auc
from tierline.stats.predictions import Predictions
from tierline.stats.rates import effective_counts, rate_ratio
from tierline_training.datasets.dataset import Dataset
from tierline_training.evidence.fairness import ProxyScreen
from tierline_training.recipes.columns import Monotone
from tierline_training.recipes.document import RecipeFile

_REASON = "Dropped as a possible proxy for a protected field."
_EXCLUDED = {"role": "excluded", "reason": _REASON, "let_in_because": None, "monotone": None}
_MOST_SINGLES = 4
MOST_DROPPED = 3
_MOST_FACTORS = 30
_SMALLEST_GAIN = 0.002
_NEGLIGIBLE_AUC = 0.002
_SMALLEST_PD = 1e-6


@dataclass(frozen=True)
class RecipeChange:
    dropped: tuple[str, ...] = ()
    monotone: Mapping[str, Monotone] = field(default_factory=dict)

    @property
    def name(self) -> str:
        parts = [f"without {', '.join(self.dropped)}"] if self.dropped else []
        parts += [f"monotone in {', '.join(self.monotone)}"] if self.monotone else []
        name = "; ".join(parts) or "the recipe as it is"
        return name[0].upper() + name[1:]

    def applied(self, recipe_file: RecipeFile) -> RecipeFile:
        recipe = recipe_file.recipe
        gone = recipe.with_dependants(self.dropped)
        changes: dict[str, dict[str, Any]] = {
            "columns": {},
            "derived": dict.fromkeys(gone.intersection(recipe.derived)),
        }
        for name in (name for name in self.dropped if name in recipe.columns):
            if recipe.columns[name].role == "protected":
                changes["columns"][name] = {"scored_because": None, "monotone": None}
            else:
                changes["columns"][name] = _EXCLUDED
        for name, direction in self.monotone.items():
            changes["derived" if name in recipe.derived else "columns"][name] = {"monotone": direction}
        changes = {table: edits for table, edits in changes.items() if edits}
        return recipe_file.edited(changes) if changes else recipe_file


@dataclass(frozen=True)
class AlternativeEvaluator:
    """Compares an alternative's risk scores for the training rows with the model's own."""

    rows: Predictions
    approval_rate: float
    pairs: Mapping[str, tuple[Integers, ...]]
    """For each protected field, the rows of the group with the clearest gap, and those of its reference."""
    groups: dict[str, tuple[str, str]]
    recipe_file: RecipeFile

    @classmethod
    def of(cls, bundle: Bundle, rows: Predictions, recipe_file: RecipeFile) -> Self:
        decisions = approved(rows.probabilities, parse_policy(bundle.policy).cutoffs)
        pairs, groups = {}, {}
        for each in bundle.schema.protected:
            if pair := approvals_by_group(each, rows, decisions).clearest_gap():
                pairs[each.name] = tuple(np.flatnonzero(rows.groups[each.name] == group) for group in pair)
                groups[each.name] = group_names(each)[pair[0]], group_names(each)[pair[1]]
        return cls(rows, float(np.average(decisions, weights=rows.weights)), pairs, groups, recipe_file)

    @property
    def description(self) -> str:
        measure = "" if self.rows.probabilities.shape[1] == 2 else " The AUC is that of the high tier."
        return (
            f"Each is judged on out-of-fold predictions of {len(self.rows):,} training rows, approving the safest "
            f"{self.approval_rate:.0%}. The test rows played no part.{measure}"
        )

    def ratios(self, scores: Floats) -> dict[str, Estimate]:
        weights = self.rows.row_weights
        # Tied scores are approved in equal part, since a book's order may follow a protected field.
        ties = np.unique(scores, return_inverse=True)[1]
        sizes = np.bincount(ties, weights)
        room = self.approval_rate * sizes.sum() - (sizes.cumsum() - sizes)
        decisions = (room.clip(0, sizes) / np.where(sizes > 0, sizes, 1))[ties]
        ratios = {}
        for name, pair in self.pairs.items():
            group, reference = (
                effective_counts(decisions[members], weights[members], self.rows.take(members).borrowers)
                for members in pair
            )
            if ratio := rate_ratio(*group, *reference):
                ratios[name] = ratio
        return ratios

    def auc(self, scores: Floats) -> float:
        judged = self.rows.judged
        return auc(judged.bad, scores[self.rows.judged_rows], judged.weights)

    def proposal(self, change: RecipeChange) -> Alternative:
        recipe = change.applied(self.recipe_file).text
        return Alternative(name=change.name, dropped=change.dropped, monotone=change.monotone, recipe=recipe)

    def alternative(self, change: RecipeChange, scores: Floats) -> Alternative:
        """Measure a retrained recipe by its out-of-fold scores."""
        at, gain = self.rows.judged_rows, None
        rows = self.rows.take(at)
        if change != RecipeChange():
            gain = estimate_auc_gain(rows.bad, scores[at], rows.pds, rows.weights, borrowers=rows.borrowers)
        figures = {"auc": self.auc(scores), "auc_change": gain, "ratios": self.ratios(scores)}
        return self.proposal(change).model_copy(update=figures)


class _Projection:
    """Estimates the model's log-odds as they would be without some factors.

    The out-of-fold log-odds are regressed on the factors' bins, with and without those in question. The difference is
    what only they supply, since the others absorb what they can, as they would in a new fit. No label is used, so
    nothing is overfitted; but interactions are ignored, through which a new fit can recover more of a proxy.
    """

    def __init__(self, factors: Sequence[str], bins: Integers, rows: Predictions) -> None:
        encoder = OneHotEncoder()
        self._design = encoder.fit_transform(bins)
        self._owners = np.repeat(factors, [len(each) for each in encoder.categories_])
        weights = rows.row_weights / rows.row_weights.mean()
        logits = special.logit(rows.pds.clip(_SMALLEST_PD, 1 - _SMALLEST_PD))
        self._logits = logits - np.average(logits, weights=weights)
        weighted = self._design.T.multiply(weights).tocsr()
        # Each factor's bins sum to 1, so the system needs a little ridge to have one solution.
        self._gram = (weighted @ self._design).toarray() + np.eye(len(self._owners))
        self._moments = weighted @ self._logits
        self._whole = self._coefficients(())

    def without(self, factors: Collection[str]) -> Floats:
        return self._logits - self._design @ (self._whole - self._coefficients(factors))

    def _coefficients(self, dropped: Collection[str]) -> Floats:
        kept = np.flatnonzero(~np.isin(self._owners, list(dropped)))
        coefficients = np.zeros(len(self._owners))
        if len(kept):
            factorised = linalg.cho_factor(self._gram[np.ix_(kept, kept)])
            coefficients[kept] = linalg.cho_solve(factorised, self._moments[kept])
        return coefficients


def propose_alternatives(
    dataset: Dataset,
    bundle: Bundle,
    training: Predictions,
    screen: ProxyScreen,
    effects: Sequence[Effect],
    fairness: Sequence[Fairness],
) -> Alternatives:
    rows = training.take(screen.rows)
    evaluator = AlternativeEvaluator.of(bundle, rows, RecipeFile(dataset.recipe, bundle.recipe, Path()))
    ratios = evaluator.ratios(rows.pds)
    clear = {name: ratio.high for name, ratio in ratios.items() if ratio.high is not None and ratio.high < 1}
    if not clear or np.isnan(evaluator.auc(rows.pds)):
        return Alternatives(
            method="On the training folds, no group that is large enough to compare is approved clearly less than "
            "another, so there was no disparity to reduce."
        )
    worst = next(field for field in bundle.schema.protected if field.name == min(clear, key=clear.__getitem__))
    proxies = [
        proxy.factor
        for each in fairness
        for proxy in each.proxies
        if proxy.gap > 0 and (each.field == worst.name or (proxy.suspect and each.field in clear))
    ]
    # The PD is over the term, so a hazard model cannot do without it.
    needed = dataset.recipe.term_column
    pool = [name for name in dict.fromkeys(proxies) if name != needed][: _MOST_FACTORS // 2]
    changes = []
    if pool:
        important = [effect.factor for effect in effects[:_MOST_FACTORS]]
        factors = [name for name in screen.factors if name in dataset.recipe.with_dependants(pool).union(important)]
        with one_blas_thread():
            projection = _Projection(factors, screen.bins[:, [screen.factors.index(name) for name in factors]], rows)
            changes = _search(dataset, evaluator, projection, worst, pool)
    if not changes:
        return Alternatives(
            method=f"No field was found whose removal would narrow the clearest gap, that by {worst.title}."
        )
    return Alternatives(
        method=f"The search picked the fields that most widen the gap by {worst.title}, singly and together, on "
        "the training rows.",
        focus=worst.name,
        groups=evaluator.groups,
        tried=tuple(map(evaluator.proposal, [RecipeChange(), *changes])),
    )


def _search(
    dataset: Dataset, evaluator: AlternativeEvaluator, projection: _Projection, worst: Field, pool: Sequence[str]
) -> list[RecipeChange]:
    """Find the best fields to drop alone, then larger sets greedily. The best gains most ratio per AUC lost."""
    found: list[RecipeChange] = []
    dropped: tuple[str, ...] = ()
    scores = evaluator.rows.pds
    for size in range(1, MOST_DROPPED + 1):
        ratio, area = evaluator.ratios(scores)[worst.name].value, evaluator.auc(scores)
        trials = []
        for name in pool:
            gone = dataset.recipe.with_dependants((*dropped, name))
            if name in dataset.recipe.with_dependants(dropped) or gone.issuperset(dataset.factors):
                continue
            trial = projection.without(gone)
            new = evaluator.ratios(trial).get(worst.name)
            if new and new.value - ratio >= _SMALLEST_GAIN:
                gain_per_auc = (new.value - ratio) / (max(area - evaluator.auc(trial), 0) + _NEGLIGIBLE_AUC)
                trials.append((gain_per_auc, RecipeChange((*dropped, name)), trial))
        if not trials:
            break
        trials.sort(key=lambda each: -each[0])
        found += [change for _, change, _ in trials[: _MOST_SINGLES if size == 1 else 1]]
        dropped, scores = trials[0][1].dropped, trials[0][2]
    return found
