"""What `tierline.load` returns, and what the service calls a version."""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from tierline.bundle.contents import Bundle
from tierline.decision import Counteroffer, Curves, Reason
from tierline.inputs.schema import ModelInputs, Seen
from tierline.policy.document import Policy
from tierline.scoring.counteroffers import Counteroffers
from tierline.scoring.decider import Decider
from tierline.scoring.reasons import OVERALL


class Model(Decider):
    """A bundle with a policy. It adds frames, counteroffers and curves to the decisions that they are built on."""

    def __init__(self, bundle: Bundle, policy: Policy | None = None) -> None:
        super().__init__(bundle, policy)
        self._counteroffers = Counteroffers(self.policy.counteroffer, self.fields, self.schema.notation)

    def score_frame(self, frame: Any) -> Any:
        """Score a pandas or Polars frame into one of the same kind. A refused row gets only an `error`."""
        from tierline.scoring.frames import score_frame  # Polars loads only for callers that need it.

        return score_frame(self, frame)

    def counteroffer(self, record: Mapping[str, Any]) -> Counteroffer | None:
        """The nearest other terms in the policy's grid that would be approved, if there are any."""
        return self._counteroffers.nearest(self, record)

    def curves(self, record: Mapping[str, Any]) -> Curves | None:
        """The monthly default and repayment curves, over the PD's horizon. Only a hazard model has them."""
        assessment = self.assess_applicants([self.read(record)], explain=False)
        if (model := self.predictor.hazard_model) is None:
            return None
        terms = model.terms.months(assessment.values)
        n_months = min(int(terms[0]) + model.lag, model.last_known_month)
        default, repayment = model.curves(model.scores(assessment.linked), terms, n_months)
        return Curves(default[0].round(10).tolist(), repayment[0].round(10).tolist())

    def principal_reasons(self, record: Mapping[str, Any]) -> list[Reason]:
        """The model's own reasons, worst first, with none of their places taken by a rule or a flag."""
        applicant = self.read(record)
        assessment = self.assess(np.array([applicant.cells], np.float64), self.rules.evaluate((), 1), flag=False)
        return [reason for reason in self.decisions(assessment, [applicant])[0].reasons if reason != OVERALL]

    def inputs(self) -> ModelInputs:
        """Describe the fields for a reader of files. Any key may read this, so it leaves out the training range."""
        columns: tuple[str, ...] = ()
        with suppress(ValueError, KeyError, TypeError):
            columns = tuple(map(str, tomllib.loads(self.bundle.recipe)["book"]["columns"]))
        return ModelInputs(
            fields=[field.model_copy(update={"seen": Seen(typical=field.seen.typical)}) for field in self.fields],
            required=[field.name for field in self.fields if field.name in self.records.required],
            verbatim=[it.name for it in self.fields if it.kind == "category" and it.name in self.rules.reads],
            notation=self.schema.notation,
            book_columns=columns,
        )
