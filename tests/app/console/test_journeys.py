"""Each role's journey in a real Chromium.

Every page on the way is checked by axe-core, and the browser may ask no other host and break no security policy.
"""

import json
import re
import shutil
from contextlib import contextmanager

import polars as pl
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.loan_books import FEATURES, PROTECTED, loan_book
from tests.support.monitored import load_book, packed, record
from tests.support.programs import require_program
from tests.support.serving import serving, succeeded

pytestmark = pytest.mark.stress

POLICY = """
[cutoffs]
medium = 0.15
high = {high}

[[rules]]
code = "large"
when = "amount > 29000"
action = "refer"
text = "Large loans go to an underwriter"

[counteroffer.amount]
step = 500
minimum = 500
"""
HOSTILE = "<img src=x onerror=alert(1)>"
WAIT_MS = 60_000
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium")
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@pytest.fixture(scope="module")
def lender(migrated_sqlite, tmp_path_factory):
    """Version 1 is live, with three months of decisions and outcomes. Version 2 awaits approval in the shadow."""
    with serving(f"sqlite:///{shutil.copy(migrated_sqlite, tmp_path_factory.mktemp('lender'))}", banner="Tests") as api:
        api.go_live(packed(), POLICY.format(high=0.4))
        succeeded(api.register(packed(), POLICY.format(high=0.3)))
        succeeded(api.post("modeller", "/models/loans/versions/2/shadow", reason="To compare"))
        book = loan_book(600, seed=3).with_columns(pl.col("amount").clip(upper_bound=29_000))
        for month, part in enumerate(book.iter_slices(200)):
            record(api, part, days_ago=90 - 31 * month)
        load_book(api, book)
        applicant = book.select(FEATURES + PROTECTED).row(0, named=True) | {"sex": "female"}
        referred = [applicant | {"amount": 29_500}, applicant | {"housing": HOSTILE}]
        succeeded(api.score_batch(referred, ids=["A-large", "A-hostile"]))
        yield api


@contextmanager
def signed_in(browser, lender, role, **options):
    with browser.new_context(base_url=lender.url, viewport={"width": 1280, "height": 800}, **options) as context:
        requests, faults = [], []
        context.set_default_timeout(WAIT_MS)
        context.on("request", lambda request: requests.append(request.url))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        context.on("weberror", lambda fault: faults.append(fault.error.message))
        page = context.new_page()
        page.goto("/")
        # The key's field has the focus, so the keyboard is enough.
        expect(page.get_by_label("Your key")).to_be_focused()
        page.keyboard.insert_text(lender.key(role))
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        yield page
    assert faults == []
    assert [url for url in requests if not url.startswith(lender.url)] == []
    assert [url for url in requests if "A-large" in url or "A-hostile" in url or "tl_" in url] == []


def check(page):
    """No serious finding, with every folded part open, and nothing wider than a phone."""
    page.wait_for_load_state()
    page.evaluate(
        "window.folded = document.querySelectorAll('details:not([open])'); folded.forEach(d => d.open = true)"
    )
    found = Axe().run(page).response["violations"]
    serious = [(it["id"], it["nodes"][0]["html"]) for it in found if it["impact"] in ("serious", "critical")]
    page.set_viewport_size(PHONE)
    overflow = page.evaluate("document.documentElement.scrollWidth - innerWidth")
    page.set_viewport_size({"width": 1280, "height": 800})
    page.evaluate("folded.forEach(d => d.open = false)")
    assert (serious, overflow) == ([], 0), page.url


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def send_folded(page, title, button, reason="Because"):
    fold = page.locator("details", has=page.locator("summary", has_text=title))
    fold.locator("summary").click()
    fold.get_by_label("Reason").fill(reason)
    fold.get_by_role("button", name=button).click()


def test_an_approver_compares_approves_promotes_and_rolls_back(browser, lender):
    def live_version():
        return succeeded(lender.get("auditor", "/models/loans"))["live_version"]

    with signed_in(browser, lender, "approver") as page:
        check(page)
        follow(page, "Monitoring")
        for chart in (
            "Observed against predicted",
            "The score: drift by",
            "Sex: approval ratio",
            "with version 2 in the shadow",
        ):
            expect(page.get_by_role("img", name=chart)).to_be_visible()
        check(page)
        follow(page, "Models")
        check(page)
        follow(page, "Overview")
        follow(page, "Review: loans version 2 awaits approval")
        check(page)
        with page.expect_popup() as report:
            follow(page, "Validation report")
        expect(report.value.get_by_role("heading", name="Ranking power")).to_be_visible()
        check(report.value)
        report.value.close()
        follow(page, "Comparison")
        expect(page.get_by_role("row", name="cutoffs.high 0.4 0.3")).to_be_visible()
        assert page.evaluate("[...document.querySelectorAll('.scroll')].every(it => it.scrollWidth <= it.clientWidth)")
        lost = succeeded(lender.get("approver", "/models/loans/versions/2/preview"))["swapped_out"]
        expect(page.locator(".tiles div", has_text="No longer approved")).to_contain_text(f"{lost}Outcomes")
        check(page)

        follow(page, "Approve or reject")
        page.get_by_label("Reason for approving").fill("The tighter cut-off is justified")
        press(page, "Approve version 2")
        expect(page.get_by_role("status")).to_contain_text("approved")
        assert live_version() == 1
        page.get_by_label("Reason").first.fill("Agreed in committee")
        press(page, "Promote version 2")
        expect(page.get_by_role("status")).to_contain_text("is live")
        assert live_version() == 2

        follow(page, "the model’s page")
        expect(page.get_by_text("The tighter cut-off is justified")).to_be_visible()
        check(page)
        send_folded(page, "Roll back", "Roll back to version 1")
        expect(page.get_by_role("status")).to_contain_text("live again")
        assert live_version() == 1


def test_an_underwriter_clears_the_queue_and_tries_other_terms(browser, lender):
    with signed_in(browser, lender, "underwriter") as page:
        follow(page, "2 referrals wait")
        check(page)
        page.set_viewport_size(PHONE)
        expect(page.get_by_role("link", name="Decide").first).to_be_in_viewport(ratio=1)
        expect(page.get_by_text("Large loans go to an underwriter")).to_be_in_viewport(ratio=1)
        follow(page, "A-large")
        expect(page.get_by_text("amount > 29000")).to_be_visible()
        expect(page.get_by_role("img", name="Against the average applicant")).to_be_visible()
        assert "female" not in page.content()

        page.get_by_label("Decline").check()
        expect(page.get_by_label("Months up to")).to_be_hidden()
        for reason in page.get_by_role("checkbox").all():
            reason.uncheck()
        page.get_by_label("Note for the file").fill("Too much for this income")
        press(page, "Preview the letter")
        expect(page.get_by_role("alert")).to_contain_text("at least one reason")
        expect(page.get_by_label("Note for the file")).to_have_value("Too much for this income")
        check(page)
        page.get_by_label("Reasons in your own words").fill("The amount is too large\nThe income is too low")
        press(page, "Preview the letter")
        expect(page.locator(".letter")).to_contain_text("2. The income is too low")
        check(page)
        press(page, "Record my decision")
        expect(page.get_by_role("status")).to_contain_text("on record")
        follow(page, "Statement")
        expect(page.get_by_role("button", name="Print")).to_be_visible()
        check(page)
        page.emulate_media(media="print")
        assert page.locator("body").inner_text().strip() == page.locator(".letter").inner_text().strip()
        page.emulate_media(media="screen")

        page.go_back()
        follow(page, "Next referral")
        expect(page.locator(".inputs")).to_contain_text(HOSTILE)
        page.get_by_label("Conditional").check()
        page.get_by_label("Reasons in your own words").fill("Housing could not be confirmed")
        page.get_by_label("Months up to").fill("36")
        press(page, "Preview the letter")
        page.get_by_label("Months up to").fill("24")
        page.get_by_label("Months up to").press("Enter")
        expect(page.locator(".letter")).to_contain_text("up to 24 months")
        page.get_by_label("Note for the file").fill("Spoke to the applicant")
        press(page, "Record my decision")
        expect(page.get_by_text("Terms: up to 24 months")).to_be_visible()

        follow(page, "Try with changes")
        for label, value in {"Income": "30000", "Amount": "28000", "Debt ratio": "0.2", "Delinquencies": "0"}.items():
            page.get_by_label(label).fill(value)
        page.get_by_label("Housing").select_option("own")
        press(page, "Score this applicant")
        expect(page.get_by_text("It would be approved with")).to_contain_text("Amount")
        check(page)
        follow(page, "Referrals")
        expect(page.get_by_text("Nothing is waiting here")).to_be_visible()
        page.goto("/console/audit")
        expect(page.get_by_role("alert")).to_contain_text("auditor or admin")
        check(page)

    reviews = succeeded(lender.get("auditor", "/reviews"))["reviews"]
    assert [(it["application_id"], it["action"]) for it in reviews] == [
        ("A-large", "decline"),
        ("A-hostile", "conditional"),
    ]


def test_an_auditor_finds_replays_and_exports_a_decision_and_verifies_the_chain(browser, lender, tmp_path):
    with signed_in(browser, lender, "auditor") as page:
        follow(page, "Decisions")
        page.get_by_label("Model’s action").select_option("refer")
        press(page, "Filter")
        expect(page.get_by_role("link", name="A-hostile")).to_be_visible()
        expect(page.locator("tbody tr", has_not_text="Refer")).to_have_count(0)
        check(page)
        page.get_by_label("Application id or decision id").fill("A-large")
        press(page, "Find")
        expect(page.locator(".inputs")).to_contain_text("female")
        page.go_back()
        expect(page.get_by_role("heading", name="Decisions")).to_be_visible()
        page.go_forward()
        press(page, "Replay")
        expect(page.get_by_role("status")).to_contain_text("The replay is identical")
        check(page)
        with page.expect_download() as dossier:
            send_folded(page, "Export for a regulator", "Download", "The regulator asked")
        assert json.loads(dossier.value.path().read_text())["decision"]["application_id"] == "A-large"

        follow(page, "Audit")
        expect(page.get_by_role("row", name="Decision exported")).to_contain_text("The regulator asked")
        with page.expect_download() as checkpoint:
            send_folded(page, "Take a checkpoint", "Download a checkpoint")
        checkpoint.value.save_as(tmp_path / "checkpoint.json")
        page.get_by_label("Checkpoint files").set_input_files(tmp_path / "checkpoint.json")
        send_folded(page, "Verify the chain", "Verify")
        expect(page.get_by_role("status")).to_contain_text("The chain is intact")
        expect(page.get_by_role("status")).to_contain_text("against 1 checkpoint")
        check(page)

        assert "tierline_session" not in page.evaluate("document.cookie")
        press(page, "Sign out")
        expect(page.get_by_role("status")).to_contain_text("signed out")
        check(page)


def test_a_modeller_moves_a_cut_off_by_keyboard_and_submits_it(browser, lender):
    table = lender.service.versions.load("loans", 1).bundle.evidence.cutoffs
    with signed_in(browser, lender, "modeller") as page:
        page.goto("/console/cutoffs?of=loans:1")
        page.get_by_label("Reason").fill("Less risk")
        page.get_by_label("High tier starts at, slider").press("PageDown")
        stricter = lender.service.versions.load("loans", 2).policy.cutoffs
        expect(page.locator("#totals")).to_contain_text(f"{table.trade_off(stricter).approval_rate:.1%}")
        check(page)
        page.get_by_text("Solve for a target").click()
        page.get_by_label("Target, in percent").fill("70")
        page.get_by_label("Target, in percent").press("Enter")
        expect(page.locator("#totals dd").first).to_contain_text(re.compile(r"^(69\.[5-9]|70\.[0-5])%"))
        expect(page.get_by_label("Reason")).to_have_value("Less risk")
        # The figures never arrive, and what is registered is still what the boxes hold.
        page.route("**/console/cutoffs?*", lambda route: None)
        page.get_by_label("Medium tier starts at", exact=True).fill("15")
        page.get_by_label("High tier starts at", exact=True).fill("35")
        page.get_by_role("button", name="Submit").click()
        expect(page.get_by_role("status")).to_contain_text("needs an approver")
        follow(page, "Models")
        follow(page, "Register a bundle")
        check(page)

    newest = succeeded(lender.get("auditor", "/models/loans"))["versions"][-1]
    assert (newest["status"], newest["policy_text"]) == ("registered", POLICY.format(high=0.35))


def test_an_admin_makes_a_key_and_revokes_it(browser, lender):
    with signed_in(browser, lender, "admin") as page:
        follow(page, "Keys")
        page.get_by_label("Holder").fill("branch-office")
        page.get_by_label("Role").select_option("underwriter")
        page.get_by_label("Reason").fill("A new branch")
        press(page, "Create the key")
        key = page.locator("#new-key").inner_text()
        page.reload()
        expect(page.get_by_role("link", name="of branch-office")).to_have_count(1)
        assert lender.get(key, "/referrals").status_code == 200
        follow(page, "of branch-office")
        expect(page.locator("#new-key")).to_have_count(0)
        check(page)
        send_folded(page, "Revoke", "Revoke the key")
        expect(page.get_by_role("status")).to_contain_text("revoked")
        assert lender.get(key, "/referrals").status_code == 401


def test_cut_offs_work_without_javascript(browser, lender):
    with signed_in(browser, lender, "modeller", java_script_enabled=False) as page:
        page.goto("/console/cutoffs?of=loans:1")
        page.get_by_label("High tier starts at", exact=True).fill("10")
        press(page, "Update")
        expect(page.get_by_role("alert")).to_contain_text("medium cut-off is above its high one")
        page.get_by_label("High tier starts at", exact=True).fill("40")
        page.get_by_text("Solve for a target").click()
        page.get_by_label("Target, in percent").fill("70")
        press(page, "Solve")
        expect(page.locator("#totals dd").first).to_contain_text(re.compile(r"^(69\.[5-9]|70\.[0-5])%"))
