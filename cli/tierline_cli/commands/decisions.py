from typing import Annotated, Literal

import typer

from tierline.decision import Action, Tier
from tierline.errors import TierlineError
from tierline.runtime.progress_display import showing_progress
from tierline_cli import client
from tierline_cli.options.common import Cursor, Holder, Limit, ModelName, Output, Reason, Since, Until, Version, given

app = typer.Typer(name="decisions", help="Look up, review, replay and explain decisions.", no_args_is_help=True)

DecisionId = Annotated[str, typer.Argument(metavar="ID", help="The decision_id in the answer.")]
After = Annotated[int, typer.Option(metavar="NEXT", help="The previous page's `next`.")]


@app.command("list")
def list_decisions(
    application_id: Annotated[str | None, typer.Option(metavar="ID")] = None,
    model: ModelName = None,
    version: Version = None,
    tier: Annotated[Tier | None, typer.Option(case_sensitive=False)] = None,
    action: Annotated[Action | None, typer.Option(case_sensitive=False, help="The model's action.")] = None,
    final_action: Annotated[
        Action | None, typer.Option(case_sensitive=False, help="The latest review's action, or else the model's.")
    ] = None,
    holder: Holder = None,
    since: Since = None,
    until: Until = None,
    what_if: Annotated[bool, typer.Option("--what-if", help="List what-ifs in place of real decisions.")] = False,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> None:
    """List decisions, newest first."""
    filters = given(model=model, version=version, tier=tier, action=action, holder=holder, since=since, until=until)
    page = given(application_id=application_id, final_action=final_action, what_if=what_if, limit=limit, cursor=cursor)
    client.show(client.call("GET", "/decisions", params=filters | page))


@app.command()
def show(decision_id: DecisionId) -> None:
    """Show a decision with its inputs, its reviews and its final action."""
    client.show(client.call("GET", _path(decision_id)))


@app.command()
def statement(decision_id: DecisionId) -> None:
    """Print the statement of reasons for the applicant."""
    typer.echo(client.call("GET", f"{_path(decision_id)}/statement")["text"], nl=False)


@app.command()
def reasons(decision_id: DecisionId) -> None:
    """List the reasons that a letter can give, with the numbers that `review --keep` takes."""
    client.show(client.call("GET", f"{_path(decision_id)}/reasons"))


@app.command()
def referrals(model: ModelName = None, limit: Limit = 50, after: After = 0) -> None:
    """List the referrals that wait for an underwriter, oldest first. Role: any but scorer."""
    client.show(client.call("GET", "/referrals", params=given(model=model, limit=limit, after=after)))


@app.command()
def review(
    decision_id: DecisionId,
    action: Annotated[Literal["approve", "conditional", "decline"], typer.Option(case_sensitive=False)],
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why, for the lender's own record. Needed unless previewing.")
    ] = None,
    reasons: Annotated[
        list[str] | None, typer.Option("--reason", metavar="TEXT", help="For the applicant, in your words; up to four.")
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar="1,3|none", help="Which of `tierline decisions reasons` the letter gives too."),
    ] = None,
    max_amount: Annotated[float | None, typer.Option(metavar="AMOUNT")] = None,
    max_term: Annotated[int | None, typer.Option(metavar="MONTHS")] = None,
    rate_add_on: Annotated[float | None, typer.Option(metavar="POINTS")] = None,
    conditions: Annotated[
        list[str] | None, typer.Option("--condition", metavar="TEXT", help="May be repeated.")
    ] = None,
    new_terms: Annotated[bool, typer.Option("--new-terms", help="Drop the terms that are not given here.")] = False,
    counteroffer: Annotated[bool | None, typer.Option(help="Whether the counteroffer stands.")] = None,
    supersedes: Annotated[str | None, typer.Option(metavar="ID", help="The earlier review that this replaces.")] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Print the letter, and record nothing.")] = False,
) -> None:
    """Decide a referral, or uphold or override an automatic decision. Role: underwriter."""
    if note is None and not preview:
        raise typer.BadParameter("give --note, to say why for the lender's own record")
    terms = {"max_amount": max_amount, "max_term": max_term, "rate_add_on": rate_add_on, "conditions": conditions}
    terms = {**terms, "conditions": conditions or []} if new_terms else given(**terms)
    body = given(action=action, note=note, reasons=reasons, terms=terms or None, supersedes=supersedes)
    body |= given(keep_reasons=_numbers(keep), keep_counteroffer=counteroffer)
    if not preview:
        return client.show(client.call("POST", f"{_path(decision_id)}/reviews", json=body))
    found = client.call("POST", f"{_path(decision_id)}/reviews/preview", json=body)
    for line in found["notes"]:
        typer.echo(line, err=True)
    return typer.echo(found["statement"]["text"], nl=False)


@app.command()
def reviews(limit: Limit = 50, after: After = 0) -> None:
    """List underwriters' decisions in the order that they were made."""
    client.show(client.call("GET", "/reviews", params=given(limit=limit, after=after)))


@app.command()
def overrides(model: ModelName = None, version: Version = None, since: Since = None, until: Until = None) -> None:
    """Report how often underwriters departed from each version. Role: any but scorer."""
    client.show(client.call("GET", "/overrides", params=given(model=model, version=version, since=since, until=until)))


@app.command()
def replay(
    reason: Reason,
    decision_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Without one, a whole period.")] = None,
    model: ModelName = None,
    version: Version = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", help="How many differences to list; 100 if left out.")
    ] = None,
) -> None:
    """Score recorded decisions again with their own versions. Exit status 1 if any differs.

    Role: auditor, approver, modeller or admin.
    """
    period = given(model=model, version=version, since=since, until=until, limit=limit)
    if decision_id is not None and period:
        raise typer.BadParameter("give one decision's ID or the options for a period, not both")
    with showing_progress() as progress:
        progress("Replaying")
        path = "/replays" if decision_id is None else f"{_path(decision_id)}/replay"
        result = client.call("POST", path, json={"reason": reason, **period})
    client.show(result)
    if not result["identical"]:
        raise TierlineError(
            "The replay differs from the record. Run `tierline audit verify` to see if it was altered. "
            "If it is intact, see the changelog for a fault that an earlier release had."
        )


@app.command()
def export(decision_id: DecisionId, output: Output, reason: Reason) -> None:
    """Write everything about one decision as JSON, for a regulator. Role: auditor or admin."""
    client.download(f"{_path(decision_id)}/export", output, method="POST", personal=True, json={"reason": reason})
    typer.echo(f"Wrote {output}.")


def _numbers(text: str | None) -> list[int] | None:
    if text is None:
        return None
    try:
        return [] if text.strip().lower() == "none" else [int(part) for part in text.split(",")]
    except ValueError:
        raise typer.BadParameter("--keep takes numbers such as 1,3, or the word none") from None


def _path(decision_id: str) -> str:
    if not decision_id.strip():
        raise typer.BadParameter("the decision's id is empty")
    return f"/decisions/{client.segment(decision_id)}"
