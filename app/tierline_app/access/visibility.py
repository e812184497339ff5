"""What each role may see. Nothing else asks for the `SEE_` permissions: a feature hands what it would show to this.

A scorer sees only its own decisions, and no underwriter's note. An underwriter sees no fairness result, and nothing of
a protected attribute: not its values, drift or effect, nor the rules that read it.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import tomlkit
from sqlalchemy import Connection, exists, select

from tierline.decision import Reason
from tierline.inputs.schema import Derived
from tierline.policy.document import Policy, Rule, Wording
from tierline_app.access.permissions import Actor, Permission
from tierline_app.database.tables import open_referrals
from tierline_app.errors import Gone, NotFound
from tierline_app.ledger.entries import DECISION, DECISION_KINDS
from tierline_app.ledger.events import AuditEvent
from tierline_app.ledger.reading import ChainRow, rows_with_ids
from tierline_app.ledger.records import DecisionRecord
from tierline_app.ledger.search import Search

WITHHELD = Reason("withheld", None, "A reason that rests on a protected attribute")
ACKNOWLEDGED = "acknowledged_findings"
"""The member of an approval's details that lists the grave findings."""
_ID = re.compile(r"[0-9a-f-]{36}")
_POLICY_WITHHELD = "# Rules and wording that rest on a protected attribute are withheld from your role.\n"

_FAIRNESS_FINDINGS = ("approval_ratio",)
# The recipe's comments and the draft policy can say anything of a protected field.
_FAIRNESS_SECTIONS = ("Fairness", "Less discriminatory alternatives", "Recipe and policy")
# Of a model that scores a protected field, only these are shown. So a new kind is hidden until it is listed here.
_WHOLE_MODEL_FINDINGS = (
    *("few_loans", "not_measured", "no_ranking", "suspicious_auc", "auc_falls", "mean_pd", "ranks_worse"),
    *("not_shown_better", "calibration_low", "calibration_medium", "calibration_high", "no_reason"),
    *("extrapolated", "open_loans", "selected", "parity_unproved", "fitted_on_book", "refused_rows"),
)
_WHOLE_MODEL_SECTIONS = (
    *("Summary", "Data", "Ranking power", "Calibration and tiers", "Open loans"),
    *("Stability", "Cut-offs", "Limitations"),
)


class UnknownDecision(NotFound):
    pass


class DecisionErased(Gone):
    pass


def find_decision(connection: Connection, actor: Actor, decision_id: str) -> ChainRow:
    """Return a decision or what-if that is not erased. Another caller's decision looks like none at all."""
    actor.require(Permission.READ_DECISIONS)
    wanted = decision_id.strip().lower()
    row = next(iter(rows_with_ids(connection, [wanted])), None) if _ID.fullmatch(wanted) else None
    visible = visible_part(actor, Search(DECISION_KINDS))
    if row is None or row.kind not in (visible.kinds or ()) or visible.holder not in (None, row.holder):
        raise UnknownDecision("No decision has that id. Use the decision_id from the answer, not the application id.")
    row.require_sound()
    if row.content is None:
        raise DecisionErased("This decision's personal data has been erased. Only its row on the chain remains.")
    return row


def visible_part(actor: Actor, search: Search) -> Search:
    """Narrow a search for decisions or what-ifs to those that the actor may see."""
    if visible_holder(actor) is None:
        return search
    own = search.holder in (None, actor.holder) and DECISION in (search.kinds or ())
    return replace(search, holder=actor.holder, kinds=(DECISION,) if own else ())


def visible_holder(actor: Actor) -> str | None:
    """Return the only caller whose decisions the actor may see, or None if it may see everyone's."""
    return None if actor.may(Permission.SEE_OTHERS_DECISIONS) else actor.holder


def visible_note(actor: Actor, note: str) -> str | None:
    return note if actor.may(Permission.SEE_REVIEW_NOTES) else None


def visible_event(actor: Actor, event: AuditEvent) -> AuditEvent:
    """Take from an approval the findings that it acknowledged, any of which may be about a protected attribute."""
    if actor.may(Permission.SEE_PROTECTED):
        return event
    return event.model_copy(
        update={"details": {name: it for name, it in event.details.items() if name != ACKNOWLEDGED}}
    )


def sees_outcome(connection: Connection, actor: Actor, decision_seq: int) -> bool:
    """A back-test can load an outcome for a referral that still waits. It must not sway whoever decides it."""
    waiting = exists().where(open_referrals.c.seq == decision_seq)
    return not (actor.may(Permission.REVIEW) and connection.scalar(select(waiting)))


@dataclass(frozen=True)
class Redactor:
    """Hides one version's protected attributes, and all that would give one away. Get one from `redactor_for`."""

    policy: Policy | None = None
    """None for a role that sees everything."""
    # Listing what is allowed also hides fields that were kept for another version, which may protect them.
    allowed_fields: frozenset[str] = frozenset()
    protected: frozenset[str] = frozenset()
    scored_protected: frozenset[str] = frozenset()
    load_derived: Callable[[], Sequence[Derived]] = tuple
    """It loads the model, so it is called only if a protected field is scored, and not to list versions."""

    @classmethod
    def of(
        cls, inputs: Sequence[Mapping[str, Any]], policy: Policy, load_derived: Callable[[], Sequence[Derived]] = tuple
    ) -> Self:
        """Work out what to hide from a version's stored inputs."""
        allowed = frozenset(it["name"] for it in inputs if not it["protected"])
        protected = frozenset(it["name"] for it in inputs if it["protected"])
        scored = frozenset(it["name"] for it in inputs if it["protected"] and it["scored"])
        return cls(policy, allowed, protected, scored, load_derived)

    @property
    def shows_fairness(self) -> bool:
        return self.policy is None

    @property
    def withholds(self) -> bool:
        """Whether the version has anything that is hidden."""
        return self.policy is not None and bool(self.protected)

    @property
    def shows_contributions(self) -> bool:
        """If one factor's is hidden then all are, since the others would give its share away."""
        return not self.scored_protected

    def shows_field(self, name: str) -> bool:
        return self.policy is None or name in self.allowed_fields

    def shows_factor(self, name: str | None) -> bool:
        """Say whether its drift, alerts and reasons may be seen. What is about no factor may."""
        return name is None or name not in self._hidden_factors

    def shows_reason(self, code: str, field: str | None) -> bool:
        return self.shows_factor(field) and code not in self._hidden_codes

    def shows_finding(self, code: str) -> bool:
        return self._shows(code, _FAIRNESS_FINDINGS, _WHOLE_MODEL_FINDINGS)

    def shows_section(self, title: str) -> bool:
        """Say whether this section of the validation report may be seen."""
        return self._shows(title, _FAIRNESS_SECTIONS, _WHOLE_MODEL_SECTIONS)

    def reasons(self, reasons: Iterable[Reason]) -> list[Reason]:
        return [it if self.shows_reason(it.code, it.field) else WITHHELD for it in reasons]

    def rule(self, rule: Rule) -> Rule:
        """Return the rule, or a stand-in that keeps only its action."""
        if rule.code not in self._hidden_rules:
            return rule
        return Rule(code=WITHHELD.code, when=WITHHELD.code, action=rule.action, text=WITHHELD.text)

    def outputs(self, reasons: Sequence[Reason], flags: Sequence[Reason], rules: Sequence[str]) -> dict[str, Any]:
        """Return these members of an answer as they may be seen."""
        # A derived factor's flag names only its first source as its field, so it is recognised by its title.
        titles = tuple(f"{it.title} is " for it in self._hidden_derived)
        hidden_flags = [flag for flag in flags if flag.text.startswith(titles)]
        reasons, flags = (
            self.reasons(WITHHELD if it in hidden_flags else it for it in given) for given in (reasons, flags)
        )
        rules = [WITHHELD.code if code in self._hidden_rules else code for code in rules]
        return {"reasons": reasons, "flags": flags, "rules": rules}

    def record(self, row: ChainRow) -> DecisionRecord:
        record = row.record()
        if self.policy is not None:
            record.redact(self.allowed_fields, **self.outputs(record.reasons, record.flags, record.rules))
        return record

    def policy_and_text(self, policy: Policy, text: str) -> tuple[Policy, str]:
        """Return the policy without what rests on a protected field. Its text is written anew, as comments may tell."""
        if self.policy is None or not (policy.protected or self.scored_protected):
            return policy, text
        # Any derived factor may come from a protected field.
        worded = (name for name in policy.reasons if name in self.allowed_fields or not self.scored_protected)
        seen = policy.model_copy(
            update={
                "rules": tuple(rule for rule in policy.rules if rule.code not in self._hidden_rules),
                "protected": {},
                "aliases": {alias: name for alias, name in policy.aliases.items() if name in self.allowed_fields},
                "reasons": {name: policy.reasons[name] for name in worded},
            }
        )
        return seen, _POLICY_WITHHELD + tomlkit.dumps(seen.model_dump(mode="json", exclude_defaults=True))

    def _shows(self, name: str, about_fairness: Sequence[str], about_whole_model: Sequence[str]) -> bool:
        return self.shows_fairness or (
            name in about_whole_model if self.scored_protected else name not in about_fairness
        )

    @cached_property
    def _hidden_derived(self) -> list[Derived]:
        hidden: list[Derived] = []
        for derived in self.load_derived() if self.scored_protected else ():
            if self.scored_protected.union(it.name for it in hidden).intersection(derived.sources):
                hidden.append(derived)
        return hidden

    @cached_property
    def _hidden_factors(self) -> frozenset[str]:
        return self.scored_protected.union(it.name for it in self._hidden_derived)

    @cached_property
    def _hidden_rules(self) -> set[str]:
        policy = self.policy
        return {rule.code for rule in policy.rules if _reads_protected(rule, policy)} if policy else set()

    @cached_property
    def _hidden_codes(self) -> set[str]:
        wordings = self.policy.reasons if self.policy else {}
        return self._hidden_rules | {wordings.get(name, Wording()).code or name for name in self._hidden_factors}


_SHOWS_ALL = Redactor()


def redactor_for(actor: Actor, make: Callable[[], Redactor]) -> Redactor:
    """Return what `make` gives, or one that hides nothing if the actor may see it all."""
    return _SHOWS_ALL if actor.may(Permission.SEE_PROTECTED) else make()


def visible_records(rows: Sequence[ChainRow], redactor: Callable[[str, int], Redactor]) -> dict[int, DecisionRecord]:
    """Return the records by their rows' numbers, as each version's redactor leaves them. Erased ones are left out."""
    cached = cache(redactor)
    return {row.seq: cached(row.model, row.version).record(row) for row in rows if row.content is not None}


def _reads_protected(rule: Rule, policy: Policy) -> bool:
    return any(policy.aliases.get(word, word) in policy.protected for word in re.findall(r"\w+", rule.when))
