from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from tierline.errors import BadBundle, BadPolicy, TierlineError
from tierline.report.text import printable
from tierline.runtime.progress_display import showing_progress
from tierline_cli import client
from tierline_cli.client import model_path, version_path
from tierline_cli.display.tables import print_columns, print_comparison, print_fairness
from tierline_cli.options.common import AsJson, Name, Number, Reason, Since, Until, given

app = typer.Typer(name="models", help="Register, approve and release versions, through the API.", no_args_is_help=True)

Replaces = Annotated[
    int | None, typer.Option(min=0, metavar="VERSION", help="Fail unless this version is live now; 0 is none.")
]
Acknowledge = Annotated[
    list[str] | None, typer.Option(metavar="FIELD", help="A needed field that callers do not send today. Repeatable.")
]
CallersNameModel = Annotated[
    bool, typer.Option("--callers-name-model", help="Confirm that every caller sends `model`, as two live models need.")
]
Hash = Annotated[str | None, typer.Option(metavar="HASH", help="Fail unless it is the one that you reviewed.")]
Request = Annotated[typer.FileBinaryRead, typer.Argument(help="JSON: a request, or only its applicant. - is stdin.")]
Offer = Annotated[bool, typer.Option("--counteroffer", help="Look for the nearest terms that would be approved.")]
_DAY = ["%Y-%m-%d"]


@app.command("list")
def list_models(as_json: AsJson = False) -> None:
    """Show every version's status."""
    answer = client.call("GET", "/models")
    if as_json:
        return client.show(answer)
    rows = []
    for model in answer["models"]:
        for version in model["versions"]:
            notes = [alert["code"] for alert in model["alerts"] if alert["version"] == version["version"]]
            notes += [note for note in ("shadow", "stopped", "withdrawn") if version[note]]
            notes += ["grave findings"] * any(finding["grave"] for finding in version["findings"] or ())
            auc = version["metrics"].get("auc")
            columns = [version[name] for name in ("model", "version", "status", "learner")]
            signed = [version[name] for name in ("registered_by", "approved_by", "review_by")]
            rows.append((*columns, auc and f"{auc['value']:.3f}", *signed, ", ".join(dict.fromkeys(notes))))
    titles = ("model", "version", "status", "learner", "AUC", "registered by", "approved by", "review by", "notes")
    return print_columns(titles, rows)


@app.command()
def show(name: Name, version: Number) -> None:
    """Show all that a reviewer needs of a version."""
    client.show(client.call("GET", version_path(name, version)))


@app.command()
def findings(name: Name, version: Number) -> None:
    """List what needs attention in a version's evidence, at its own policy."""
    lines = _must_know(client.call("GET", version_path(name, version)))
    typer.echo("\n".join(map(printable, lines)) or f"There is no finding to show for {name} version {version}.")


@app.command()
def policy(name: Name, version: Number) -> None:
    """Print a version's policy, to edit and give to `revise`."""
    typer.echo(client.call("GET", version_path(name, version))["policy_text"], nl=False)


@app.command()
def schema(name: Name, version: Number) -> None:
    """Print the JSON Schema of a version's applicant."""
    client.show(client.call("GET", f"{version_path(name, version)}/schema"))


@app.command()
def example(name: Name, version: Number) -> None:
    """Print a made-up request for a version."""
    client.show(client.call("GET", f"{version_path(name, version)}/example"))


@app.command()
def report(name: Name, version: Number, output: Annotated[Path, typer.Option("--output", "-o")]) -> None:
    """Save a version's validation report, as HTML."""
    client.download(f"{version_path(name, version)}/report", output)
    typer.echo(f"Wrote {output}.")


@app.command()
def register(
    bundle: Path,
    policy: Annotated[Path | None, typer.Option(help="Without one, the bundle's draft policy applies.")] = None,
    name: Annotated[str | None, typer.Option(help="Without one, the bundle's name applies.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT")] = None,
) -> None:
    """Register a bundle as its model's next version (modeller)."""
    files: dict[str, Any] = {} if policy is None else {"policy": ("policy.toml", _policy_text(policy).encode())}
    try:
        file = bundle.open("rb")
    except OSError as problem:
        raise BadBundle(f"Cannot open the bundle {bundle}: {problem.strerror}. Check the path.") from None
    with file:
        files["bundle"] = ("bundle.tierline", file)
        _announce("Registered", client.call("POST", "/models", files=files, data=given(name=name, reason=reason)))


@app.command()
def revise(name: Name, version: Number, policy: Annotated[Path, typer.Option()], reason: Reason) -> None:
    """Register a version's bundle with another policy, as a new version (modeller)."""
    body = {"from_version": version, "policy": _policy_text(policy), "reason": reason}
    _announce("Registered", client.call("POST", f"{model_path(name)}/versions", json=body))


@app.command()
def approve(
    name: Name,
    version: Number,
    reason: Reason,
    review_by: Annotated[datetime | None, typer.Option(formats=_DAY, help="A year from today, unless given.")] = None,
    bundle_sha256: Hash = None,
    policy_sha256: Hash = None,
    acknowledge: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="A grave finding that you approve it despite. Repeatable.")
    ] = None,
) -> None:
    """Approve a version that someone else registered (approver)."""
    stored = client.call("GET", version_path(name, version))
    body = {
        "reason": reason,
        "bundle_sha256": bundle_sha256 or stored["bundle_sha256"],
        "policy_sha256": policy_sha256 or stored["policy_sha256"],
        "review_by": review_by and review_by.date().isoformat(),
        "acknowledge": acknowledge or [],
    }
    _announce("Approved", client.call("POST", f"{version_path(name, version)}/approval", json=body))


@app.command()
def reject(name: Name, version: Number, reason: Reason) -> None:
    """Turn down a registered version (approver)."""
    client.call("POST", f"{version_path(name, version)}/rejection", json={"reason": reason})
    typer.echo(f"Rejected {name} version {version}.")


@app.command()
def promote(
    name: Name,
    version: Number,
    reason: Reason,
    replaces: Replaces = None,
    acknowledge: Acknowledge = None,
    callers_name_model: CallersNameModel = False,
) -> None:
    """Make an approved version live (approver)."""
    body = given(reason=reason, acknowledge=acknowledge, callers_name_model=callers_name_model)
    _release(f"{version_path(name, version)}/promotion", name, replaces, body)


@app.command()
def rollback(
    name: Name,
    reason: Reason,
    replaces: Replaces = None,
    to: Annotated[int | None, typer.Option(min=1, metavar="VERSION", help="Fail unless it leads to this one.")] = None,
    acknowledge: Acknowledge = None,
    callers_name_model: CallersNameModel = False,
) -> None:
    """Return to the version that was live before (approver)."""
    body = given(reason=reason, to=to, acknowledge=acknowledge, callers_name_model=callers_name_model)
    _release(f"{model_path(name)}/rollback", name, replaces, body)


@app.command()
def retire(
    name: Name,
    version: Number,
    reason: Reason,
    take_offline: Annotated[bool, typer.Option("--take-offline", help="Needed to retire the live version.")] = False,
) -> None:
    """Withdraw a version for good (approver)."""
    body = {"reason": reason, "take_offline": take_offline}
    client.call("POST", f"{version_path(name, version)}/retirement", json=body)
    typer.echo(f"Retired {name} version {version}.")


@app.command()
def review_by(
    name: Name, version: Number, day: Annotated[datetime, typer.Argument(formats=_DAY)], reason: Reason
) -> None:
    """Set the date of a version's next review (approver)."""
    body = {"reason": reason, "review_by": day.date().isoformat()}
    client.call("POST", f"{version_path(name, version)}/review-date", json=body)
    typer.echo(f"{name} version {version} is due for review by {day.date()}.")


@app.command()
def stop(name: Name, reason: Reason) -> None:
    """Refer every application to a person (approver or admin)."""
    client.call("POST", f"{model_path(name)}/stop", json={"reason": reason})
    typer.echo(f"Stopped {name}: every application is referred until `tierline models resume`.")


@app.command()
def resume(name: Name, reason: Reason) -> None:
    """Turn the stop switch off (approver)."""
    client.call("POST", f"{model_path(name)}/resumption", json={"reason": reason})
    typer.echo(f"{name} decides automatically again.")


@app.command()
def shadow(
    name: Name, version: Number, reason: Reason, end: Annotated[bool, typer.Option("--end", help="End it.")] = False
) -> None:
    """Have a version score live traffic without answering (modeller or approver)."""
    client.call("POST", f"{version_path(name, version)}/shadow{'/end' if end else ''}", json={"reason": reason})
    typer.echo(f"{name} version {version} is {'no longer ' if end else ''}a shadow. See `tierline models compare`.")


@app.command()
def compare(name: Name, version: Number, as_json: AsJson = False) -> None:
    """Compare a shadow's results with the champion's answers."""
    answer = client.call("GET", f"{version_path(name, version)}/shadow")
    if as_json:
        return client.show(answer)
    print_comparison(answer)
    state = f"is running, {answer['rows_behind']:,} rows behind" if answer["running"] else "is not running"
    return typer.echo(f"The shadow {state}. It would have refused {answer['refused']:,} applications.")


@app.command()
def preview(
    name: Name,
    version: Number,
    against: Annotated[int | None, typer.Option(metavar="VERSION", help="The live one, unless given.")] = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="The latest N decisions; usually 100,000.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what a version would change, over the recorded applications."""
    query = {"against": against, "since": since, "until": until, "limit": limit}
    with showing_progress() as progress:
        progress("Scoring the recorded applications with both versions")
        answer = client.call("GET", f"{version_path(name, version)}/preview", params=query)
    if as_json:
        return client.show(answer)
    typer.echo(f"{name}: version {answer['against']} -> version {version}")
    print_comparison(answer)
    if answer["not_compared"]:
        fields = printable(", ".join(answer["refused_fields"]))
        typer.echo(f"Not compared: {answer['not_compared']:,}, which a version refuses over {fields}.")
    for change in answer["fairness"]:
        print_fairness(change)
    return None


@app.command()
def what_if(name: Name, version: Number, request: Request, counteroffer: Offer = False) -> None:
    """Try an applicant on any version. It is no decision (staff)."""
    _send(f"{version_path(name, version)}/what-if", name, request, counteroffer)


@app.command()
def decide(name: Name, request: Request, counteroffer: Offer = False) -> None:
    """Get a real, recorded decision from the live version (scorer)."""
    _send("/score", name, request, counteroffer)


def _send(path: str, name: str, request: typer.FileBinaryRead, counteroffer: bool) -> None:
    import json

    from tierline_app.web.bodies import SMALL_BODY_BYTES, parse_json

    document, _ = parse_json(request.read(SMALL_BODY_BYTES))
    if not isinstance(document, dict):
        raise TierlineError("The file must hold a JSON object. `tierline models example` prints one.")
    body = document if "applicant" in document else {"applicant": document}
    body |= {"model": name, "counteroffer": counteroffer or body.get("counteroffer", False)}
    content = json.dumps(body, default=float)
    client.show(client.call("POST", path, content=content, headers={"Content-Type": "application/json"}))


def _policy_text(path: Path) -> str:
    from tierline.files.documents import read_toml_text

    text = read_toml_text(path, BadPolicy)
    if not text.strip():
        raise BadPolicy(f"The policy {path} is empty. `tierline models policy` prints one to start from.")
    return text


def _release(path: str, name: str, replaces: int | None, body: dict[str, Any]) -> None:
    if replaces is None:
        replaces = client.call("GET", model_path(name))["live_version"]
    live = client.call("POST", path, json=body | {"replaces": replaces or None})
    typer.echo(f"{name} version {live['version']} is live{f', in place of version {replaces}' if replaces else ''}.")
    if live["stopped"]:
        typer.echo("Its stop switch is still on: every application is referred until `tierline models resume`.")


def _announce(what: str, version: dict[str, Any]) -> None:
    lines = [f"bundle {version['bundle_sha256']}", f"policy {version['policy_sha256']}", *_must_know(version)]
    typer.echo("\n  ".join(map(printable, [f"{what} {version['model']} version {version['version']}.", *lines])))


def _must_know(version: dict[str, Any]) -> list[str]:
    found = version["findings"]
    return [
        *(["Its findings are not known, because its stored bundle or policy cannot be read."] if found is None else []),
        *(f"{'Grave finding' if it['grave'] else 'Finding'} [{it['code']}]: {it['text']}" for it in found or ()),
        *(f"Disclosure: {text}" for text in version["disclosures"]),
        *(f"Suspected leak {leak['column']} is scored: {leak['let_in_because']}" for leak in version["leaks_let_in"]),
        *(f"Rules read the protected field {it}: {why}" for it, why in version["protected_fields_in_rules"].items()),
    ]
