"""Both flows in a real browser, by keyboard alone."""

import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from ckbc.review.decisions import DecisionStore
from ckbc.review.store import RatingStore

pytestmark = pytest.mark.slow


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


def chosen(page):
    return "".join(page.locator(":checked").evaluate_all("all => all.map(one => one.value)"))


def test_the_guidelines_scroll_and_a_digit_follows_a_click(page, serve, tasks_file):
    page.goto(f"{serve('rate', tasks_file)[1]}rate?name=ann")
    page.set_viewport_size({"width": 900, "height": 400})
    page.keyboard.type("3g")
    expect(page.get_by_text("Each task shows")).to_be_in_viewport()
    for key in ("ArrowDown", "Space"):
        before = page.evaluate("scrollY")
        page.keyboard.press(key)
        page.wait_for_function("before => scrollY > before", arg=before)
    expect(page.get_by_text("plainly false gets validness 1")).to_be_visible()
    assert chosen(page) == "3"
    page.keyboard.type("g")
    for name in ("validness_b", "informativeness_a"):
        page.locator(f"[name={name}][value='5']").click()
    page.keyboard.type("21")
    assert chosen(page) == "3552a"


def test_no_answer_is_lost_or_replaced_unseen(page, serve, tasks_file):
    def saved():
        ratings = RatingStore(tasks_file.with_suffix(".sqlite")).ratings()
        return ["".join(map(str, dict(answers).values())) for answers in ratings.values()]

    address = f"{serve('rate', tasks_file)[1]}rate?name=ann"
    stale = page.context.new_page()
    for tab in (stale, page):
        tab.goto(address)
    page.keyboard.type("11111")
    turn(page, "Enter")
    page.keyboard.type("23")
    turn(page, "u")
    expect(page.get_by_role("status")).to_contain_text("You have rated this task")
    page.keyboard.type("5")
    turn(page, "Escape")
    page.keyboard.type("4")
    assert (chosen(page), saved()) == ("234", ["1111a"])
    turn(page, "u")
    assert chosen(page) == "1111a"

    stale.keyboard.type("55553")
    turn(stale, "Enter")
    expect(stale.get_by_role("alert").filter(visible=True)).to_contain_text("another tab")
    assert (chosen(stale), saved()) == ("5555b", ["1111a"])
    turn(stale, "Enter")
    assert saved() == ["5555b"]


def test_a_tie_takes_two_digits(page, serve, tasks_file):
    tasks_file.write_text(tasks_file.read_text().replace("<b>stirring</b> soup", "cooking"))
    page.goto(f"{serve('rate', tasks_file)[1]}rate?name=ann")
    expect(page.locator(".sentence")).to_have_count(1)
    page.keyboard.type("42")
    turn(page, "Enter")
    [answers] = RatingStore(tasks_file.with_suffix(".sqlite")).ratings().values()
    assert list(dict(answers).values()) == [4, 2, 4, 2, "same"]
