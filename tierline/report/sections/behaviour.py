"""The model's directions, what a missing value does, and every reason that can be sent."""

from collections import defaultdict
from collections.abc import Iterator

from tierline.bundle.behaviour_evidence import Behaviour
from tierline.bundle.contents import Bundle
from tierline.inputs.schema import Derived, Field
from tierline.policy.document import Policy
from tierline.report.page import Block, Cell, Figure, Grid, figure
from tierline.report.wording import TargetTerms, outage_name, percent, title_of
from tierline.scoring.adverse import LEAST_ODDS_RATIO
from tierline.scoring.flags import Flagger
from tierline.scoring.reasons import OVERALL
from tierline.scoring.sentences import Sentence, sendable_sentences

_DIRECTIONS = {1: "never falls", -1: "never rises", 0: "is free"}


def directions(bundle: Bundle) -> Iterator[Block]:
    if (found := bundle.evidence.behaviour) is None:
        return
    factors, pd = bundle.schema.factors, TargetTerms.of(bundle).pd
    tried = f"On {found.tried_rows:,} test rows, each field with a direction was made a step worse and then the worst"
    tried += ", and each typical value was withheld."
    yield f"{tried} The risk {'fell in the cases below' if found.reversals else 'never fell'}."
    if found.reversals:
        yield Grid(
            "Reversals",
            ["Field", "Change", "Rows whose risk fell", f"Largest fall in the {pd}"],
            [
                [
                    title_of(bundle, it.field),
                    "withheld" if it.withheld else "made worse",
                    percent(it.share),
                    percent(it.largest_fall),
                ]
                for it in found.reversals
            ],
        )
    if found.cost:
        change = found.cost.auc_change
        yield f"Directions and the rule for unknown values change the test AUC by {change:+.4f}. {found.cost.method}"
    dates = bundle.schema.derivation_dates
    yield Grid(
        "What each field does" if bundle.evidence.imported else "What the recipe asks of each field",
        ["Field", "As it rises, the risk", "When it is null"],
        [[it.title, _direction(it, found, dates), _when_null(it)] for it in factors],
        note="" if found.keeps_directions else f"The {bundle.learner} learner cannot keep to directions here.",
        layout="prose",
    )


def _direction(factor: Field | Derived, found: Behaviour, derivation_dates: set[str]) -> str:
    if factor.name in derivation_dates:
        return "counts only through the features derived from it"
    if factor.name in found.without_effect:
        return f"no effect of its own: {found.without_effect[factor.name]}"
    if isinstance(factor, Field) and factor.kind == "category":
        return (
            f"{_DIRECTIONS[factor.direction]}, from {factor.order[0]} to {factor.order[-1]}"
            if factor.order
            else "no order"
        )
    return _DIRECTIONS[factor.direction]


def _when_null(factor: Field | Derived) -> str:
    if isinstance(factor, Derived):
        return "–"
    if factor.unscorable and factor.unscorable.null:
        return "refused"
    if factor.null_is_referred:
        return "referred"
    return "scored as “none”" if factor.null_means_none else "scored as unknown"


def outages(bundle: Bundle) -> Iterator[Block]:
    if (found := bundle.evidence.behaviour) is None or not found.outages:
        return
    declined = found.declined_rows
    yield (
        f"Fields were blanked, as in an outage, for {declined:,} test rows that the draft policy declines. An offer "
        "can follow where the applicant’s own value was worse than the typical one. Set refer_on_null to refer instead."
    )
    shown = sorted((it for it in found.outages if it.offered or len(it.fields) > 1), key=lambda it: -it.offered)
    if shown:
        yield Grid(
            "Declines that become offers",
            ["Blanked", "Offered", "Share", "Referred", "Still declined"],
            [
                [
                    outage_name(bundle, it),
                    it.offered,
                    percent(it.offered / declined),
                    it.referred,
                    declined - it.offered - it.referred,
                ]
                for it in shown
            ],
        )
    if others := len(found.outages) - len(shown):
        yield f"Blanking any one of the {'other ' * bool(shown)}{others:,} fields turned no decline into an offer."
    if not any(field.source == "bureau" for field in bundle.schema.scored):
        yield "The recipe gives no field the source “bureau”, so none were blanked together."


def reasons(bundle: Bundle, policy: Policy) -> Iterator[Block]:
    found = bundle.evidence.behaviour
    counts = {(it.factor, it.case): it.rows for it in found.reasons} if found else {}
    by_text: dict[str, list[Sentence]] = defaultdict(list)
    for sentence in sendable_sentences(bundle, policy):
        by_text[sentence.reason.text].append(sentence)
    sent = {text: sum(counts.get((it.factor, it.case), 0) for it in own) for text, own in by_text.items()}

    def how_often(rows: int) -> Figure:
        return percent(rows / found.explained_rows) if found and found.explained_rows else figure(None)

    if found and bundle.reason_codes:
        yield (
            "The reasons are the scorecard’s own codes, in order of the points that each cost against its baseline. "
            f"The shares are of {found.explained_rows:,} test rows that the draft cut-offs put above the low tier."
        )
    elif found:
        yield (
            "A field is a reason only if the applicant’s value is on its adverse side, and a better value would cut "
            f"their odds by a factor of {LEAST_ODDS_RATIO} or more. The shares are of {found.explained_rows:,} test "
            "rows that the draft cut-offs put above the low tier. Each can get several sentences."
        )
    else:
        yield "This bundle does not check its reasons, or say how often each is given. Train its recipe again for both."
    rows: list[list[Cell]] = [
        [
            text,
            ", ".join(dict.fromkeys(it.factor for it in by_text[text])),
            "bare column name" if any(it.bare for it in by_text[text]) else "",
            how_often(sent[text]),
        ]
        for text in sorted(sent, key=lambda text: -sent[text])
    ]
    rows.append([OVERALL.text, "none", "not specific", how_often(found.without_reason if found else 0)])
    yield Grid("Every sentence that the model can give", ["Sentence", "Fields", "Wording", "Given to"], rows)
    if policy.rules:
        listed: list[list[Cell]] = [[rule.text, rule.code, rule.action] for rule in policy.rules]
        yield Grid("The sentences of the policy’s rules", ["Sentence", "Code", "Action"], listed)
    yield f"A referral can also name an odd or missing value, as in “{Flagger(bundle.schema).wording[0][1].text}”."
