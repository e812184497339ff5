import json
import re
import shlex
from types import SimpleNamespace

import httpx
import pytest

from scripts.screenshots import IMAGES, take_pictures
from tests.support.console_client import Console
from tests.support.manual_demo import console_url, key_of, running_demo
from tests.support.manual_pages import blocks
from tests.support.postgresql import free_port
from tests.support.programs import require_program
from tierline_cli.demo.german import german_book


def curl_in(text):
    """The URL, headers and body of the curl command in the text."""
    command = re.search(r"^curl .*?}'$", text, re.MULTILINE | re.DOTALL).group()
    _, url, *options = shlex.split(command.replace("\\\n", ""))
    return url, dict(option.split(": ") for option in options[1:4:2]), json.loads(options[-1])


def paste(printed):
    url, headers, body = curl_in(printed)
    return httpx.post(url, headers=headers, json=body, timeout=120, trust_env=False).json()


def look_around(printed):
    """What the approver sees, having signed in as the demo says."""
    with httpx.Client(base_url=console_url(printed), timeout=120, trust_env=False) as client:
        session = Console(client)
        session.sign_in(key_of("approver", printed))
        paths = ("/", "/console/models/german-demo/versions/2/comparison", "/console/monitoring", "/console/referrals")
        return [" ".join(session.get(path).raise_for_status().text.split()) for path in paths]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's first run, and what a visitor saw of it."""
    folder, port = tmp_path_factory.mktemp("demo"), free_port()
    with running_demo(folder, port) as printed:
        pages = look_around(printed)
        return SimpleNamespace(folder=folder, port=port, printed=printed, pages=pages, answer=paste(printed))


def test_the_demo_opens_on_work_and_keeps_its_state(demo):
    overview, comparison, monitoring, referrals = demo.pages
    with running_demo(demo.folder, demo.port) as printed:
        again = paste(printed)

    assert "german-demo version 2 awaits approval" in overview and "Demo data" in overview
    assert "on 300 applications" in comparison and re.search(r"Outcomes: [1-9]\d* good, [1-9]\d* bad", comparison)
    assert "On 300 mature loans" in monitoring
    assert "DEMO-" in referrals
    assert (printed, again["probabilities"]) == (demo.printed, demo.answer["probabilities"])
    assert [path.name for path in demo.folder.iterdir()] == [".tierline-demo"]


def test_the_readme_shows_the_request_that_the_demo_prints(demo):
    [shown] = [code for _, code in blocks("README.md", "sh") if "german-demo" in code]
    key = curl_in(demo.printed)[1]["Authorization"].removeprefix("Bearer ")

    assert curl_in(shown.replace(":8000/", f":{demo.port}/").replace("KEY", key)) == curl_in(demo.printed)


def test_the_readme_shows_the_answer_that_the_demo_gives(demo):
    [(_, code)] = blocks("README.md", "json")
    shown = json.loads(code)
    # The demo trains on the reader's machine, where a bin may round to another point. A point is up to 0.009 of PD.
    for offer in (shown, shown["counteroffer"]):
        offer["probabilities"] = pytest.approx(offer["probabilities"], abs=0.02)
        offer["score"] = pytest.approx(offer["score"], abs=2)
    for name in ("decision_id", "decided_at"):
        assert len(shown[name]) == len(demo.answer[name])
        shown[name] = demo.answer[name]

    assert demo.answer == shown


@pytest.mark.stress
def test_the_screenshot_command_takes_every_picture_of_the_manual(demo, tmp_path):
    chromium = require_program("chromium")
    with running_demo(demo.folder, demo.port) as printed:
        take_pictures(printed, chromium, tmp_path)

    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in IMAGES.iterdir()}


def test_the_german_codes_have_their_corrected_meanings():
    book = german_book()
    bad_rate = {name: (rows["outcome"] == "bad").mean() for (name,), rows in book.group_by("credit_history")}

    assert book.shape == (1000, 22)
    assert bad_rate["past delays"] == 0.625
    assert round(bad_rate["all repaid at this bank"], 3) == 0.171
