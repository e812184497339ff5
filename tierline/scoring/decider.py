"""Turn validated applicants into decisions: the one path behind the API, files, shadowing, what-ifs and replay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tierline.bundle.contents import Bundle
from tierline.decision import ACTIONS, TIERS, Decision
from tierline.inputs.derived import Deriver
from tierline.inputs.records import Applicant, RecordReader
from tierline.policy.binding import bind
from tierline.policy.document import Policy, parse_policy
from tierline.policy.rules import Rules
from tierline.policy.tiers import assign_tiers
from tierline.prediction.hazards import YEAR
from tierline.runtime.arrays import Floats, Integers, kernel
from tierline.scoring.adverse import NO_REASON
from tierline.scoring.flags import Flagger
from tierline.scoring.reasons import ReasonCatalogue

APPROVE, CONDITIONAL, DECLINE, REFER = range(len(ACTIONS))
_MAY_BE_NAN = float, np.floating, np.datetime64


@dataclass(slots=True)
class Assessment:
    """Decisions as arrays, a row for each applicant."""

    values: Floats
    probabilities: Floats
    linked: Floats
    """What `Predictor.linked` gives."""
    tiers: Integers
    """Positions in `TIERS`."""
    actions: Integers
    """Positions in `ACTIONS`."""
    flags: Integers
    fired: Integers
    """A column for each of `Decider.rules.reasons`."""
    reasons: Integers
    """Positions in `Decider.catalogue.reasons`, padded with `NO_REASON`."""


class Decider:
    """Applies a policy to a bundle's predictions. It is safe to share between threads."""

    def __init__(self, bundle: Bundle, policy: Policy | None = None) -> None:
        self.bundle = bundle
        self.policy = policy = policy or parse_policy(bundle.policy)
        self.predictor = bundle.predictor
        self.schema = schema = bundle.schema
        self.classes = self.predictor.classes
        self.fields = bind(policy, schema, self.predictor.target)
        self.rules = Rules(policy, self.fields)
        required = [field.name for field in schema.scored] + list(policy.fields)
        self.records = RecordReader(self.fields, required, schema.notation)
        self._deriver = Deriver(schema)
        self._flagger = Flagger(schema)
        self.catalogue = ReasonCatalogue(bundle, policy, self.rules.reasons, self._flagger.wording)
        self._tier_actions = np.array([ACTIONS.index(getattr(policy.actions, tier)) for tier in TIERS], np.int8)
        # An outcome has one direction. Tiers are explained against low, and low itself by medium.
        self._tier_directions = np.array([0, 0, len(self.predictor.directions) - 1], np.int8)

    def read(self, record: Mapping[str, Any]) -> Applicant:
        """Validate a record from Python, where pandas' missing values are nulls. In JSON, NaN is refused."""
        if isinstance(record, Mapping) and (absent := [name for name, it in record.items() if _is_missing(it)]):
            record = {**record, **dict.fromkeys(absent)}
        return self.records.read(record)

    def score(self, record: Mapping[str, Any]) -> Decision:
        """Decide on one raw record, or raise `InvalidApplicant` naming each field at fault."""
        return self.decide([self.read(record)])[0]

    def decide(self, applicants: Sequence[Applicant], *, stopped: bool = False, explain: bool = True) -> list[Decision]:
        """Decide on validated records together. With `stopped`, every action is `refer`."""
        return self.decisions(self.assess_applicants(applicants, stopped=stopped, explain=explain), applicants)

    def assess_applicants(
        self, applicants: Sequence[Applicant], *, stopped: bool = False, explain: bool = True
    ) -> Assessment:
        cells = np.array([applicant.cells for applicant in applicants], np.float64)
        fired = self.rules.evaluate((applicant.clean for applicant in applicants), len(applicants))
        cells = cells.reshape(len(applicants), len(self.schema.scored))
        return self.assess(cells, fired, stopped=stopped, explain=explain)

    def assess(
        self, cells: Floats, fired: Integers, *, stopped: bool = False, explain: bool = True, flag: bool = True
    ) -> Assessment:
        """Score the scored fields' cells. Without `explain`, reasons stop at the rules and flags."""
        predictor = self.predictor
        values = self._deriver.complete(cells)
        features = predictor.plan.apply(values)
        linked = predictor.linked(features)
        probabilities = predictor.over_horizon(linked, values)
        tiers = assign_tiers(probabilities, self.policy.cutoffs)
        flags = self._flagger.find(values) if flag else np.zeros(values.shape, np.int8)
        reasons = self.catalogue.from_policy(stopped, fired, flags)
        actions, rows, directions = _choose_actions(
            tiers, reasons, fired, self.rules.n_declining, stopped, self._tier_actions, self._tier_directions
        )
        if explain and len(rows):
            contributions = predictor.contributions(values[rows], features[rows], directions)
            self.catalogue.adverse.add(reasons, rows, values, probabilities, contributions, directions)
        return Assessment(values, probabilities, linked, tiers, actions, flags, fired, reasons)

    def decisions(self, assessment: Assessment, applicants: Sequence[Applicant]) -> list[Decision]:
        numbers = {
            name: None if values is None else values.tolist() for name, values in self.numbers(assessment).items()
        }
        tiers, actions = assessment.tiers.tolist(), assessment.actions.tolist()
        probabilities, reasons = assessment.probabilities.tolist(), assessment.reasons.tolist()
        catalogue = self.catalogue.reasons
        decisions = []
        for row, applicant in enumerate(applicants):
            tier, action = TIERS[tiers[row]], actions[row]
            terms = self.policy.terms.get(tier) if action <= CONDITIONAL else None
            decision = Decision(
                tier=tier,
                probabilities=dict(zip(self.classes, probabilities[row], strict=True)),
                action=ACTIONS[action],
                reasons=[catalogue[position] for position in reasons[row] if position != NO_REASON],
                flags=[],
                rules=[],
                terms=None if terms is None else terms.model_dump(mode="json"),
                ignored=applicant.ignored,
                **{name: values and values[row] for name, values in numbers.items()},
            )
            if action >= DECLINE:
                flags, fired = assessment.flags[row].tolist(), assessment.fired[row].tolist()
                decision.flags = [self._flagger.wording[at][flag - 1] for at, flag in enumerate(flags) if flag]
                decision.rules = [self.rules.reasons[at].code for at, hit in enumerate(fired) if hit]
            decisions.append(decision)
        return decisions

    def numbers(self, assessment: Assessment) -> dict[str, Any]:
        """Work out each output that is one number, for all rows, under its name in `Decision`.

        Decisions, frames and scored files all take them from here. A model may lack some of them.
        """
        is_outcome = self.predictor.target == "outcome"
        found = {"score": self.bundle.scale.points(assessment.linked[:, 1]) if is_outcome else None}
        if (model := self.predictor.hazard_model) is None:
            return found
        terms = model.terms.months(assessment.values)
        months, lifetime = model.horizons(terms)
        in_a_year = model.pds(model.scores(assessment.linked), terms, YEAR)
        return found | {"pd_12m": in_a_year, "horizon_months": months, "lifetime": lifetime}

    def contributions(self, record: Mapping[str, Any]) -> dict[str, float]:
        """Each factor's contribution less the average applicant's. Positive is adverse."""
        assessment = self.assess_applicants([self.read(record)], explain=False)
        direction = int(self._tier_directions[assessment.tiers[0]])
        features = self.predictor.plan.apply(assessment.values)
        contributions = self.predictor.contributions(assessment.values, features, direction)
        centred = contributions[0] - self.bundle.baseline.mean[direction]
        return dict(zip(self.schema.columns, centred.tolist(), strict=True))

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that no applicant waits for it."""
        assessment = self.assess_applicants([self.records.read(self.records.example())])
        self.numbers(assessment)
        self.bundle.profile.risk.locate(assessment.probabilities[:, 0])
        features = self.predictor.plan.apply(assessment.values)
        for direction in np.unique(self._tier_directions)[:, None]:
            contributions = self.predictor.contributions(assessment.values, features, direction)
            scored = assessment.values, assessment.probabilities
            no_reasons = np.full_like(assessment.reasons, NO_REASON)
            self.catalogue.adverse.add(no_reasons, np.arange(1), *scored, contributions, direction)


def _is_missing(value: Any) -> bool:
    if (kind := type(value)) is str or kind is int:
        return False
    return value != value if isinstance(value, _MAY_BE_NAN) else kind.__name__ in ("NAType", "NaTType")


@kernel
def _choose_actions(
    tiers: Integers,
    reasons: Integers,
    fired: Integers,
    n_declining: int,
    stopped: bool,
    tier_actions: Integers,
    tier_directions: Integers,
) -> tuple[Integers, Integers, Integers]:
    """Return each row's action, the rows whose factors need explaining, and the direction for each of those."""
    actions = np.empty(len(tiers), np.int8)
    explained, directions, count = np.empty(len(tiers), np.int64), np.empty(len(tiers), np.int8), 0
    for row, tier in enumerate(tiers):
        # So far the reasons hold only the stop switch, rules and flags, and any of those refers.
        actions[row] = tier_actions[tier] if reasons[row, 0] == NO_REASON else REFER
        for index in range(0 if stopped else n_declining):
            if fired[row, index]:
                actions[row] = DECLINE
        # Where the model would approve, its factors are not why the application was held back.
        if tier_actions[tier] != APPROVE and reasons[row, -1] == NO_REASON:
            explained[count], directions[count] = row, tier_directions[tier]
            count += 1
    return actions, explained[:count], directions[:count]
