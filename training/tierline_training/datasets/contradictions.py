"""Keep from the learner any factor whose effect could only go against a direction.

A constraint alone would leave such a factor whatever noise happens to agree with it, which would then be given as a
reason. The evidence is of two kinds: the factor's own trend, and its trend with the other numbers held level.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from tierline.inputs.schema import Derived, Field
from tierline.runtime.arrays import Floats
from tierline_training.datasets.dataset import Dataset
from tierline_training.datasets.follow_up import comparable_rows
from tierline_training.recipes.directions import resolve_directions
from tierline_training.recipes.document import BadRecipe

# In standard errors. One kind of evidence must be clearly against the direction, and the other not for it.
_CLEARLY_AGAINST, _FOR = -3.0, 1.0
_MOST_CELLS, _FEWEST_ROWS = 5_000_000, 5000
_RIDGE = 0.01


def without_contradictions(dataset: Dataset) -> Dataset:
    recipe = dataset.recipe
    reasons = resolve_directions(recipe.columns, recipe.derived).conflicts | _contradicted(dataset)
    reasons = {name: reason for name, reason in reasons.items() if name in dataset.factors}
    factors = tuple(name for name in dataset.factors if name not in reasons)
    if not factors:
        raise BadRecipe(
            "The book contradicts the direction of every feature. Check that the [target] has good and bad the right "
            "way round, and then each column's monotone."
        )
    return replace(dataset, factors=factors, without_effect=reasons)


def _contradicted(dataset: Dataset) -> dict[str, str]:
    schema, training = dataset.schema, dataset.training
    factors = [schema.factors[schema.columns[name]] for name in dataset.factors]
    factors = [it for it in factors if not isinstance(it, Field) or it.kind != "category" or it.order]
    if not any(factor.direction for factor in factors):
        return {}
    alike = len(training) if training.exposures is None else comparable_rows(training.labels, training.exposures)
    rows = np.random.default_rng(0).permutation(alike)[: max(_FEWEST_ROWS, _MOST_CELLS // len(factors))]
    ranks = np.column_stack([_ranks(it, training.values[rows, schema.columns[it.name]]) for it in factors])
    labels = training.labels[rows].astype(np.float64)
    alone, together = _trends(ranks, labels)
    # A field cannot change while a ratio that it feeds is held level.
    is_part = np.array([not isinstance(it, Derived) or it.operation == "months_between" for it in factors])
    if is_part.any() and not is_part.all():
        together[is_part] = _trends(ranks[:, is_part], labels)[1]
    found = {}
    for factor, *trends in zip(factors, alone, together, strict=True):
        least, most = sorted(factor.direction * trend for trend in trends)
        if least < _CLEARLY_AGAINST and most < _FOR:
            said, shown = ("rises", "falls") if factor.direction > 0 else ("falls", "rises")
            found[factor.name] = f"the recipe says that risk {said} with it, and in the training rows risk {shown}"
            if factor.direction * trends[0] > _CLEARLY_AGAINST:
                found[factor.name] += " when the other numbers are held level"
    return found


def _ranks(factor: Field | Derived, cells: Floats) -> Floats:
    """Return standardised ranks, and 0 where the value is not on the scale."""
    if isinstance(factor, Field) and factor.order:
        cells = np.select([cells == position for position in factor.ranks], list(factor.ranks.values()), np.nan)
    on_scale = ~np.isnan(cells) & ~np.isin(cells, factor.special_codes if isinstance(factor, Field) else ())
    ranks = np.zeros(len(cells))
    ranks[on_scale] = rankdata(cells[on_scale]) - (on_scale.sum() + 1) / 2
    return ranks / (ranks.std() or 1.0)


def _trends(ranks: Floats, labels: Floats) -> tuple[Floats, Floats]:
    """Return each column's slope in standard errors: by itself, and in a ridge regression on all the columns."""
    labels = (labels - labels.mean()) / labels.std() if labels.std() else labels * 0
    moments, gram = ranks.T @ labels, ranks.T @ ranks
    inverse = np.linalg.inv(gram + _RIDGE * len(labels) * np.eye(len(gram)))
    errors = np.sqrt(((inverse @ gram) * inverse).sum(axis=1))
    return moments / np.sqrt(len(labels)), inverse @ moments / np.maximum(errors, 1e-12)
