"""A plan, a form and a link, joined: the values matrix in, probabilities and contributions out."""

import numpy as np

from tierline.arrays import Features, Floats, Integers, kernel
from tierline.decision import CLASSES, TargetKind
from tierline.engine.form import Form
from tierline.scoring.link import Link
from tierline.scoring.plan import Plan


class Predictor:
    def __init__(self, plan: Plan, form: Form, link: Link) -> None:
        if form.n_features != len(plan.features) or form.n_outputs != link.n_outputs:
            raise ValueError("the model does not fit its preprocessing or its classes")
        self.plan = plan
        self.form = form
        self.link = link
        self.schema = plan.schema
        self.target: TargetKind = "outcome" if link.n_classes == 2 else "tiers"
        self.classes = CLASSES[self.target]
        self.directions = link.directions()

    def probabilities(self, values: Floats) -> Floats:
        return self.link.probabilities(self.form.outputs(self.plan.apply(values)))

    def contributions(self, features: Features, direction: int | Integers) -> Floats:
        """Rows by factors, not centred. Direction 0 is towards bad or medium, and 1 high; each row may have its own."""
        chosen = direction if isinstance(direction, np.ndarray) else np.full(len(features), direction)
        by_feature = self.form.contributions_along(features, self.directions, chosen)
        return _sum_by_factor(by_feature, self.plan.columns, len(self.schema.factors))


def risk(probabilities: Floats) -> Floats:
    """One number from 0 to 1 that orders applicants: the PD, or half the expected tier."""
    if probabilities.shape[1] == 2:
        return probabilities[:, 1]
    return probabilities[:, 1] / 2 + probabilities[:, 2]


@kernel
def _sum_by_factor(by_feature: Floats, columns: Integers, n_factors: int) -> Floats:
    by_factor = np.zeros((len(by_feature), n_factors))
    for row in range(len(by_feature)):
        for feature, column in enumerate(columns):
            by_factor[row, column] += by_feature[row, feature]
    return by_factor
