"""The report of the published results, as a visitor finds it: from a server, and as a file."""

import re

import pytest
from playwright.sync_api import expect

from ckbc.config.overlays import WORKFLOW_DIR
from ckbc.report.page import Setup, write_report
from ckbc.report.publishing import Published
from servers import serving

pytestmark = pytest.mark.slow
PUBLISHED = Published(WORKFLOW_DIR / "results/published")


@pytest.fixture(scope="module")
def setups(tmp_path_factory):
    return [
        Setup(
            one.plan,
            one.redraw(tmp_path_factory.mktemp("redrawn")),
            name=one.folder.relative_to(PUBLISHED.folder).name,
        )
        for one in PUBLISHED.setups()
    ]


@pytest.fixture(scope="module")
def file(setups, tmp_path_factory):
    write_report(setups, path := tmp_path_factory.mktemp("report") / "report.html")
    return path


@pytest.fixture(params=["file", "served"])
def address(request, file):
    if request.param == "file":
        yield file.as_uri()
    else:
        with serving({"/report.html": file.read_bytes()}) as (server, _):
            yield f"{server}/report.html"


def test_the_first_screen_says_what_holds_and_each_claim_leads_to_its_table(page, address, setups):
    page.goto(address)
    in_short = page.locator("#in-short")
    expect(in_short).to_be_in_viewport(ratio=1)
    for words in ("our perplexity is from", "true” is not reached", "34.5% are true", "Not rerun"):
        expect(in_short).to_contain_text(words)
    in_short.get_by_text("What the verdicts mean").click()
    for word in set(page.locator(".findings .verdict").all_inner_texts()) - {"not run"}:
        expect(in_short).to_contain_text(f"{word.capitalize()}: ")
    for finding in setups[-1].outputs["claims"].table.findings:
        in_short.get_by_role("link", name=finding.text, exact=True).last.click()
        expect(page.locator("h3:target")).to_contain_text(f"{finding.text} (")
        expect(page.locator("h3:target")).to_be_in_viewport()
    text = page.locator("body").inner_text()
    assert not re.search(r"-0\.00\b|– \(|not published", text)
    assert text.index("do not compare") < text.index("374.32")


def test_a_number_opens_its_metric_and_seeds_and_there_is_always_a_way_back(page, address):
    page.goto(address)
    assert not page.locator("td a", has_text=re.compile("^(not run|n/a|)$")).count()
    number = page.locator("#output-table2 a", has_text="8.74").first
    number.scroll_into_view_if_needed()
    place, record = page.evaluate("scrollY"), page.get_by_role("dialog")
    number.click()
    expect(record).to_contain_text(re.compile(r"Perplexity.*Seed 1\s*8\.74.*it is 8\.57", re.S))
    pasted = page.url

    def to_the_whole_record_and_back():
        record.get_by_text("whole record").click()
        expect(record).to_contain_text("The record of seed 3")
        record.get_by_text("Back").click()
        expect(record.get_by_text("Over all 3 seeds")).to_be_in_viewport()
        record.get_by_text("Back").click()
        expect(record).to_have_count(0)

    to_the_whole_record_and_back()
    assert page.evaluate("scrollY") == place

    for before in ("about:blank", f"{address}#contents"):
        page.goto(before)
        page.goto(pasted)
        to_the_whole_record_and_back()
        expect(page.locator("a:target", has_text="8.74")).to_be_in_viewport()
    page.goto(pasted)
    page.keyboard.press("Escape")
    expect(record).to_have_count(0)


def test_a_difference_an_interval_and_a_critics_figure_are_in_their_panels(page, address):
    page.goto(address)
    record = page.get_by_role("dialog")
    for output, column in (
        ("claims", "Difference"),
        ("claims", "95% interval"),
        ("harvest", "Difference"),
        ("harvest", "Per cent"),
    ):
        number = page.locator(f"#output-{output} [data-label='{column}'] a").last
        number.click()
        expect(record).to_contain_text(number.inner_text())
        page.keyboard.press("Escape")
        expect(record).to_have_count(0)
    page.locator("#output-harvest a", has_text="34.5 (").click()
    expect(record).to_contain_text(re.compile(r"95% interval\s*28\.2\d to 41\.3\d"))


def test_the_search_has_a_list_of_relations_and_its_counts_follow(page, address):
    page.goto(address)
    conceptnet, relation = page.locator(".searched").first, page.get_by_role("combobox")
    rows = conceptnet.locator("tbody tr:visible")
    expect(page.locator("#examples")).to_contain_text("own text, and are published only")
    expect(rows.first.locator("[data-label=Cases]")).not_to_be_empty()
    relation.select_option("CapableOf")
    assert {text.rpartition(", ")[2] for text in rows.locator("th").all_inner_texts()} == {
        "CapableOf"
    }
    relation.focus()
    page.keyboard.type("used for")
    expect(relation).to_have_value("UsedFor")
    page.get_by_label("Subject").fill("Baseball")
    count = rows.count()
    expect(conceptnet.locator("h3")).to_contain_text(f": {count} of 951 queries")
    expect(relation.locator(":checked")).to_have_text(f"used for · UsedFor ({count})")
    assert count


def test_the_search_puts_whole_words_first_takes_shown_text_and_survives_back(page, address):
    page.goto(address)
    conceptnet, subject = page.locator(".searched").first, page.get_by_label("Subject")
    queries = conceptnet.locator("tbody tr:visible th")
    subject.fill("man")
    found = queries.all_inner_texts()
    whole = [bool(re.search(r"\bman\b", text)) for text in found]
    assert (whole, set(whole)) == (sorted(whole, reverse=True), {True, False})
    subject.fill(f" {found[-1].replace(' ', '  ')} ")
    expect(queries.first).to_have_text(found[-1])

    subject.fill("a")
    page.get_by_role("combobox").select_option("IsA")
    conceptnet.get_by_text("Show more").click()
    found = queries.all_inner_texts()
    page.goto("about:blank")
    page.go_back()
    expect(subject).to_have_value("a")
    expect(queries).to_have_text(found)


def test_on_a_phone_the_page_is_short_and_nothing_overflows(page, address):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(address)
    assert page.locator("#contents").bounding_box()["y"] < 2 * 844
    assert page.evaluate("document.documentElement.scrollHeight") < 5 * 844
    page.locator("#contents").get_by_text("The number of cases").click()
    expect(page.locator("#output-figure2 img").first).to_be_in_viewport()
    expect(page.locator("#output-figure2 figcaption")).to_contain_text("Generator: facebook/bart")
    page.goto("about:blank")
    page.goto(f"{address}#output-claims/retrieval_helps")
    expect(page.locator("h3:target")).to_be_in_viewport()
    page.locator(".section").evaluate_all("all => all.forEach(one => one.open = true)")
    boxes = page.locator("html, .wide:visible")
    assert boxes.evaluate_all("all => all.filter(e => e.scrollWidth > e.clientWidth).length") == 0


def test_in_dark_mode_the_text_is_light_and_no_surface_is(page, address):
    page.emulate_media(color_scheme="dark")
    page.goto(address)

    def brightness(selector, key):
        colour = page.locator(selector).first.evaluate(f"one => getComputedStyle(one).{key}")
        return max(map(int, re.findall(r"\d+", colour)[:3]))

    for surface in ("body", "pre", ".wide th", ".record article"):
        assert brightness(surface, "backgroundColor") < 60 < 150 < brightness(surface, "color")
    expect(page.locator("img").first).to_have_css("filter", re.compile("invert"))


def test_references_are_filled_in_from_the_very_same_raw_files(page, setups, raw_dir, tmp_path):
    (tmp_path / "conceptnet").mkdir()
    (tmp_path / "conceptnet/test.txt.gz").write_bytes(
        (raw_dir / "conceptnet/dev1.txt.gz").read_bytes()
    )
    assert PUBLISHED.references(str(tmp_path)) == {}
    setup = Setup(PUBLISHED.plan, setups[-1].outputs, PUBLISHED.references(str(raw_dir)))
    write_report([setup], tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    references = page.locator(".searched [data-label=References]")
    assert references.evaluate_all("all => all.filter(one => one.textContent).length") == 1951
