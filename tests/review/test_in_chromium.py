"""Both flows in a real browser, by keyboard alone."""

import json
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from ckbc.review.decisions import DecisionStore
from ckbc.review.store import RatingStore

CHROMIUM = shutil.which("chromium")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="there is no `chromium` on PATH"),
]


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_page()
        page.set_default_timeout(120_000)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        yield page
        browser.close()
    assert not faults


def turn(page, key):
    """Press a key that leads to another page."""
    page.evaluate("document.body.id = 'left'")
    page.keyboard.press(key)
    page.locator("body:not(#left)").wait_for()
    page.wait_for_load_state()


def test_revising_and_retaining(page, serve, candidates, model):
    _, address = serve("revise", candidates, "--model", model, "--device", "cpu")
    page.goto(address)
    sentence = page.locator("h1")
    turn(page, "r")
    turn(page, "u")
    expect(sentence).to_have_text("whisk is used for beating eggs")
    turn(page, "s")
    expect(sentence).to_have_text("ladle is used for soup")
    page.keyboard.type("eserving soup")
    turn(page, "Enter")
    expect(page.locator(".decisions li")).to_contain_text("ladle is used for serving soup")
    page.keyboard.type("fAt")
    turn(page, "Enter")
    expect(sentence).to_contain_text("moon")
    turn(page, "r")
    expect(sentence).to_contain_text("sieve")
    turn(page, "a")
    expect(sentence).to_have_text("No candidate is waiting under this filter.")
    assert len(DecisionStore(candidates.with_suffix(".sqlite")).accepted()) == 2

    def ask():
        turn(page, "m")
        page.keyboard.type("spoon")
        page.keyboard.press("Tab")
        page.keyboard.type("Us")
        turn(page, "Enter")
        return page.locator(".cases")

    expect(ask()).not_to_contain_text("ladle")
    turn(page, "d")
    turn(page, "t")
    expect(ask()).to_contain_text("ladle is used for serving soup")
    turn(page, "v")
    expect(sentence).to_contain_text("spoon is used for")
    command = [sys.executable, "-m", "ckbc", "complete", model, "fork", "UsedFor", "--json"]
    [completion] = json.loads(subprocess.check_output(command))
    assert "serving soup" in [case["object"] for case in completion["cases"]]
    turn(page, "d")
    turn(page, "z")
    expect(ask()).not_to_contain_text("ladle")


def test_rating(page, serve, tasks_file):
    def arrive(address):
        page.goto(address)
        expect(page.locator("[name=name]")).to_be_focused()
        expect(page.get_by_text("Plainly true.")).to_be_visible()
        page.keyboard.type("Ann")
        turn(page, "Enter")

    server, address = serve("rate", tasks_file)
    arrive(address)
    expect(page.locator(".sentence").filter(has_text="<b>stirring</b> soup")).to_have_count(1)
    page.keyboard.type("54")
    page.keyboard.press("Backspace")
    page.keyboard.type("3211")
    turn(page, "Enter")
    server.kill()
    server.wait()
    page.keyboard.type("22222\n")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")

    arrive(serve("rate", tasks_file)[1])
    expect(page.locator("header")).to_contain_text("1 of 20 saved")
    turn(page, "u")
    page.keyboard.type("4")
    turn(page, "Enter")
    page.keyboard.type("g11553")
    expect(page.get_by_text("Plainly true.")).to_be_visible()
    turn(page, "Enter")
    ratings = RatingStore(tasks_file.with_suffix(".sqlite")).ratings()
    assert [list(dict(answers).values()) for answers in ratings.values()] == [
        [4, 3, 2, 1, "a"],
        [1, 1, 5, 5, "b"],
    ]
