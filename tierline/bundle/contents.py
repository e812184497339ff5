"""What a bundle holds, in memory."""

from dataclasses import dataclass, field
from typing import Annotated

import pydantic

from tierline.bundle.evidence import Evidence
from tierline.bundle.profile import Profile
from tierline.files.documents import Document
from tierline.inputs.schema import Schema
from tierline.policy.document import Text
from tierline.prediction.baseline import Baseline
from tierline.prediction.plan import Mapped, Piecewise, Plan
from tierline.prediction.points import Scale
from tierline.prediction.predictor import Predictor

MODEL_NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"


class ReasonCode(Document):
    """One of an imported scorecard's own codes, with the points that one field loses to it."""

    code: Text
    points_lost: Annotated[Mapped | Piecewise, pydantic.Field(discriminator="kind")]


@dataclass(frozen=True)
class Bundle:
    name: str
    learner: str
    predictor: Predictor
    baseline: Baseline
    profile: Profile
    policy: str
    """The draft policy, as TOML."""
    recipe: str = ""
    scale: Scale = field(default_factory=Scale)
    evidence: Evidence = field(default_factory=Evidence)
    reason_codes: tuple[ReasonCode, ...] = ()
    """If there are any, they give the reasons in place of the contributions."""

    def __post_init__(self) -> None:
        shape = [len(self.schema.factors)] * len(self.predictor.directions)
        baseline = self.baseline
        tables = (baseline.mean, baseline.best, baseline.safest, baseline.better or baseline.mean)
        if any([len(row) for row in table] != shape for table in tables):
            raise ValueError("the baseline does not fit the model")
        if len(self.profile.factors) != len(self.schema.factors):
            raise ValueError("the profile does not fit the model")
        Plan(self.schema, tuple(it.points_lost for it in self.reason_codes))

    @property
    def schema(self) -> Schema:
        return self.predictor.schema
