"""Estimate what the final model will give applicants like the training rows.

Drift bins, draft cut-offs and their trade-offs all rest on this. Out-of-fold predictions are the usual answer, since a
model can flatter its own rows. But a model with few distinct scores puts whole blocks of applicants on each, and the
folds' models put them a little to either side, so that its own book would look drifted.
"""

import numpy as np

from tierline.bundle.profile import Bins
from tierline.prediction.predictor import Predictor, risk
from tierline.runtime.arrays import Floats
from tierline_training.datasets.dataset import Rows
from tierline_training.evidence.performance import measure_drift

_MOST_ROWS = 20_000
_NOTABLE_PSI = 0.02


def expected_probabilities(predictor: Predictor, rows: Rows, out_of_fold: Floats, unseen: Floats) -> Floats:
    """Return the out-of-fold probabilities, or the final model's own in their order if those are more like `unseen`.

    `unseen` has the model's probabilities for rows that it was not fitted on. The order comes from the folds either
    way, so no row's own outcome decides its place. All are as the link gives them.
    """
    sample = np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]
    own = predictor.linked(predictor.plan.apply(rows.values[sample]))
    by_folds, by_model = Bins.measure(risk(out_of_fold)), Bins.measure(risk(own))
    alike = measure_drift(by_folds, risk(own)).psi < _NOTABLE_PSI
    if alike or measure_drift(by_folds, risk(unseen)).psi <= measure_drift(by_model, risk(unseen)).psi:
        return out_of_fold
    ranks = np.argsort(np.argsort(risk(out_of_fold), kind="stable"))
    return own[np.argsort(risk(own), kind="stable")][ranks * len(own) // len(ranks)]
