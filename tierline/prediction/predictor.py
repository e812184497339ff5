"""A plan, a compiled model, a link and any hazards: the values matrix in, probabilities and contributions out."""

import numpy as np

from tierline.decision import CLASSES, TargetKind
from tierline.engine.compiled_model import CompiledModel
from tierline.prediction.hazards import HazardModel, Hazards
from tierline.prediction.link import Link
from tierline.prediction.plan import Plan
from tierline.runtime.arrays import Features, Floats, Integers, kernel


class Predictor:
    def __init__(self, plan: Plan, compiled: CompiledModel, link: Link, hazards: Hazards | None = None) -> None:
        if compiled.n_features != len(plan.features) or compiled.n_outputs != link.n_outputs:
            raise ValueError("the model does not fit its preprocessing or its classes")
        if hazards and link.n_classes != 2:
            raise ValueError("only an outcome has hazards")
        self.plan = plan
        self.compiled = compiled
        self.link = link
        self.schema = plan.schema
        self.target: TargetKind = "outcome" if link.n_classes == 2 else "tiers"
        self.classes = CLASSES[self.target]
        self.directions = link.directions()
        self.hazard_model = HazardModel(hazards, plan.schema) if hazards else None

    def probabilities(self, values: Floats) -> Floats:
        return self.over_horizon(self.linked(self.plan.apply(values)), values)

    def linked(self, features: Features) -> Floats:
        """Return what the link gives: the class probabilities or, with hazards, the risk score in that form."""
        return self.link.probabilities(self.compiled.outputs(features))

    def over_horizon(self, linked: Floats, values: Floats) -> Floats:
        if (model := self.hazard_model) is None:
            return linked
        return model.probabilities(model.scores(linked), model.terms.months(values))

    def contributions(self, values: Floats, features: Features, direction: int | Integers) -> Floats:
        """Rows by factors, not centred. Direction 0 is towards bad or medium, and 1 high; each row may have its own."""
        chosen = direction if isinstance(direction, np.ndarray) else np.full(len(features), direction)
        by_feature = self.compiled.contributions_along(features, self.directions, chosen)
        by_factor = _sum_by_factor(by_feature, self.plan.columns, len(self.schema.factors))
        if (model := self.hazard_model) and model.terms.field:
            by_factor[:, model.terms.column] += model.term_effects(model.terms.months(values))
        return by_factor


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
