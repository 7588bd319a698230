"""Both flows in a real browser."""

import json
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from ckbc.review.stores.decisions import DecisionStore
from ckbc.review.stores.ratings import RatingStore
from reviewing import animal_files, record_decision, verified_file

pytestmark = pytest.mark.slow


def settle(page):
    """Wait until the page takes a decision."""
    page.locator("body:not([data-settling], [aria-busy])").wait_for()


def turn(page, key):
    """Press a key that leads to another page."""
    settle(page)
    page.evaluate("document.body.id = 'left'")
    page.keyboard.press(key)
    page.locator("body:not(#left)").wait_for()
    settle(page)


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
    turn(page, "r")
    turn(page, "m")
    page.keyboard.type("Spoon")
    turn(page, "Enter")
    expect(page.locator(".completions .tag")).to_have_text("rejected")
    command = [sys.executable, "-m", "ckbc", "complete", model, "fork", "UsedFor", "--json"]
    [completion] = json.loads(subprocess.check_output(command))
    assert "serving soup" in [case["object"] for case in completion["cases"]]
    turn(page, "d")
    turn(page, "z")
    expect(ask()).not_to_contain_text("ladle")


def decided(file):
    rows = DecisionStore(file.with_suffix(".sqlite")).decided(99, 0)
    return [(row["verdict"], row["object"]) for row in reversed(rows)]


def test_a_double_click_or_an_early_key_decides_nothing_unseen(page, serve, candidates):
    page.goto(serve("revise", candidates)[1])
    settle(page)
    box = page.locator("[data-key=a]").bounding_box()
    page.mouse.move(box["x"] + 9, box["y"] + 9)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator("h1")).to_contain_text("soup")
    held = []
    settle(page)
    page.route("**/skip*", lambda route: held.append(route))
    page.keyboard.type("sa")
    page.locator("[data-key=r]").click()
    held.pop().continue_()
    expect(page.locator("h1")).to_contain_text("moon")
    assert decided(candidates) == [("accepted", "beating eggs")]


def test_an_open_edit_is_saved_or_cancelled_by_mouse_and_survives_undoing(page, serve, candidates):
    def click(name, then):
        settle(page)
        page.get_by_role("button", name=name).click()
        expect(page.locator("h1")).to_contain_text(then)

    page.goto(serve("revise", candidates)[1])
    page.keyboard.type("ewhipping")
    click("Accept", then="soup")
    page.keyboard.type("enonsense")
    click("Cancel", then="soup")
    click("Accept", then="moon")
    page.keyboard.type("ehalf typed")
    click("Reject", then="kitchen")
    saved = [("accepted", "whipping"), ("accepted", "soup"), ("rejected", "moon")]
    assert decided(candidates) == saved
    for key in "uuu":
        turn(page, key)
    expect(page.get_by_label("Object")).to_be_visible()
    turn(page, "a")
    assert decided(candidates) == saved[:1]


def test_edits_to_one_text_are_exported_once(page, serve, candidates):
    page.goto(serve("revise", candidates)[1])
    for _ in range(2):
        page.keyboard.type("ecooking")
        page.get_by_label("Subject").first.fill("pot")
        turn(page, "Enter")
    turn(page, "d")
    expect(page.locator("h1")).to_have_text("Accepted triples: 1")
    with page.expect_download() as download:
        page.get_by_role("link", name=".jsonl").click()
    assert len(download.value.path().read_text().splitlines()) == 1


def test_a_tab_of_an_earlier_review_is_refused(page, serve, candidates, tmp_path):
    server, address = serve("revise", candidates)
    page.goto(address)
    server.kill()
    server.wait()
    other = verified_file(tmp_path / "other.tsv", 5)
    candidates.with_suffix(".sqlite").unlink()
    store = ("--store", candidates.with_suffix(".sqlite"))
    assert serve("revise", other, *store, port=str(urlsplit(address).port))[1] == address
    turn(page, "a")
    expect(page.locator("main")).to_contain_text("from another review")
    assert decided(candidates) == []
    turn(page, "Enter")
    expect(page.locator("h1")).to_contain_text("thing 0")


def test_each_tab_has_its_own_candidate_skips_and_undoing(page, serve, candidates):
    address, second = serve("revise", candidates)[1], page.context.new_page()
    page.goto(address)
    second.goto(page.url)
    expect(second.locator("h1")).to_contain_text("soup")
    turn(page, "a")
    second.keyboard.type("estew")
    turn(second, "Enter")
    turn(page, "r")
    page.reload()
    for key in "dcuu":
        turn(page, key)
    assert decided(candidates) == [("accepted", "stew")]

    for key in "ss":
        turn(page, key)
    for key in "aa":
        turn(second, key)
    turn(page, "c")
    expect(page.locator("h1")).to_have_text("Only skipped candidates are left.")
    turn(page, "s")
    page.keyboard.type("edrawer")
    turn(second, "r")
    turn(page, "Enter")
    expect(page.locator("main")).to_contain_text("Not saved")
    turn(page, "y")
    assert decided(candidates)[-1] == ("accepted", "drawer")


def test_a_tab_that_is_left_frees_its_candidate(page, serve, candidates):
    address, left = serve("revise", candidates)[1], page.context.new_page()
    left.goto(address)
    left.goto("about:blank")
    for _ in range(50):  # Until the browser has sent its goodbye.
        page.goto(address)
        if "soup" not in page.locator("h1").inner_text():
            break
    expect(page.locator("h1")).to_contain_text("beating eggs")


def test_finding_a_candidate_and_a_decision(page, serve, tmp_path):
    file = verified_file(tmp_path / "in.tsv", 130)
    address = serve("revise", file)[1]
    store = DecisionStore(file.with_suffix(".sqlite"))
    for number in range(1, 121):
        record_decision(store, str(number), "earlier", number, "accepted", object=f"edit {number}.")
    page.goto(address)
    subject = page.locator("h1 .subject").inner_text()
    shown = page.get_by_title("verifier's estimate").inner_text().split()[1]
    page.locator(".filter [name=subject]").fill(subject.upper()[1:])
    for name in ("min_confidence", "max_confidence"):
        page.locator(f"[name={name}]").fill(shown)
    turn(page, "Enter")
    expect(page.locator("h1 .subject")).to_have_text(subject)

    for key in "doon":
        turn(page, key)
    page.locator(".decisions li", has_text="edit 30.").get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("edit 30.")
    expect(page.get_by_text("edit 29.")).to_be_in_viewport()
    page.keyboard.type("fEDIT 117.")
    turn(page, "Enter")
    expect(page.locator(".decisions .object")).to_have_text(["edit 117."])


def test_accepting_in_bulk_and_taking_it_back(page, serve, tmp_path):
    file = verified_file(tmp_path / "in.tsv", 300, lowest=0.95)
    page.goto(serve("revise", file, "--precision", "0.9")[1])
    places = set()
    while not page.locator("[data-key=b]").count():
        places.add(page.locator("[data-key=a]").bounding_box()["y"])
        turn(page, "a")
    assert places == {page.locator("[data-key=a]").bounding_box()["y"]}
    store = DecisionStore(file.with_suffix(".sqlite"))
    page.keyboard.type("ehalf typed")
    page.locator("[data-key=b]").click()
    expect(page.get_by_text("Save or cancel this edit first")).to_be_visible()
    expect(page.get_by_label("Object")).to_have_value("half typed")
    page.keyboard.press("Escape")
    turn(page, "b")
    assert len(store.labels()) < 60 < len(store.accepted())
    turn(page, "z")
    assert len(store.labels()) == len(store.accepted())


def test_keys_wait_a_moment_for_a_new_candidate(page, serve, candidates):
    page.goto(serve("revise", candidates)[1])
    # In the page itself, since on a busy machine this test could not press so soon.
    page.evaluate("""() => new MutationObserver(() => setTimeout(() => document.body.dispatchEvent(
        new KeyboardEvent("keydown", {key: "a", bubbles: true})), 250
    )).observe(document.documentElement, {childList: true})""")
    for key in "sa":
        turn(page, key)
    assert decided(candidates) == [("accepted", "soup")]


def test_tabs_that_are_reloaded_at_once_or_duplicated_undo_only_their_own(page, serve, candidates):
    page.goto(serve("revise", candidates)[1])
    turn(page, "a")
    with page.expect_popup() as opened:  # Like a duplicate, it gets a copy of sessionStorage.
        page.evaluate("void open(location.href)")
    second = opened.value
    second.wait_for_load_state()
    expect(second.locator("[data-key=u]")).to_be_disabled()
    turn(second, "r")
    for tab in (page, second):
        tab.evaluate("document.body.id = 'old'; setTimeout(() => location.reload())")
    for tab, verdict in ((page, "accepted"), (second, "rejected")):
        expect(tab.locator("body:not(#old) .decisions .tag")).to_have_text([verdict])
    turn(page, "u")
    assert [verdict for verdict, _ in decided(candidates)] == ["rejected"]


def test_a_hebrew_sentence_starts_at_the_right(page, serve, tmp_path):
    file = tmp_path / "in.tsv"
    file.write_text("subject\trelation\tobject\nכלב\teats\tעצם\n", encoding="utf-8")
    page.goto(serve("revise", file, "--phrase", "eats=אוכל")[1])
    for place in ("h1", ".decisions"):
        lion, zebra = (
            page.locator(f"{place} .{role}").bounding_box() for role in ("subject", "object")
        )
        assert lion["x"] > zebra["x"]
        if place == "h1":
            turn(page, "a")


def test_an_export_that_fails_says_why(page, serve, tmp_path):
    file = tmp_path / "in.jsonl"
    file.write_text(json.dumps({"subject": "bell\x07", "relation": "IsA", "object": "sound"}))
    page.goto(serve("revise", file)[1])
    for key in "ad":
        turn(page, key)
    page.get_by_role("link", name=".xlsx").click()
    expect(page.locator("main")).to_contain_text("Cannot write accepted.xlsx")


def test_on_a_phone_undo_is_in_reach_and_an_overruled_decision_is_legible(page, serve, candidates):
    page.set_viewport_size({"width": 390, "height": 660})
    page.goto(serve("revise", candidates)[1])
    page.keyboard.type("emoon")
    page.get_by_label("Subject").first.fill("ladle")
    page.get_by_label("Object").fill("soup")
    for key in ("Enter", "r"):
        turn(page, key)
    expect(page.locator("[data-key=u]")).to_be_in_viewport(ratio=1)
    turn(page, "d")
    line = page.locator(".decisions li", has_text="overruled").locator("span[dir]")
    assert line.bounding_box()["height"] < 50
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_table_by_keyboard_and_mouse_up_to_the_merged_file(page, serve, tmp_path):
    kb, file = animal_files(tmp_path)
    page.goto(serve("revise", file, "--kb", kb)[1])
    turn(page, "w")
    about = page.locator("#about")
    expect(about).to_contain_text("Owls live in woods.")
    for key in ("ArrowDown", "ArrowUp", "ArrowRight"):
        page.keyboard.press(key)
    expect(about).to_contain_text("mice")
    page.keyboard.press("2")
    expect(page.locator("[data-key=a]")).to_contain_text("Accept 2")
    turn(page, "a")
    page.get_by_role("columnheader", name="habitat").click()
    turn(page, "r")
    assert [verdict for verdict, _ in decided(file)] == ["accepted"] * 2 + ["rejected"] * 3
    turn(page, "u")
    page.get_by_role("button", name="sea").dblclick()
    page.keyboard.type("Africa; South America")
    page.get_by_role("button", name="woods").click()
    expect(page.get_by_text("Save or cancel this edit first")).to_be_visible()
    page.get_by_label("Object").focus()
    turn(page, "Enter")
    page.get_by_role("rowheader", name="frog").click()
    turn(page, "a")
    with page.expect_download() as download:
        page.keyboard.press("g")
    assert download.value.suggested_filename == "zoo.merged.csv"
    assert download.value.path().read_text().replace('"', "").splitlines()[2:] == [
        "owl,bird,,mice; voles",
        "zebra,mammal,Africa; South America,grass; bark",
        "hen,bird,farm,n/a",
        "frog,amphibian,ponds,",
    ]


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
    page.keyboard.type("g")
    expect(page.get_by_text("Plainly true.")).to_be_visible()
    page.keyboard.type("g11553")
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
    page.keyboard.type("5g2")
    for key in ("ArrowDown", "Escape"):
        page.keyboard.press(key)
    expect(page.get_by_text("Plainly true.")).to_be_hidden()
    assert chosen(page) == "5111a"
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
