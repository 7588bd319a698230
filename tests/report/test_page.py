"""The report of the published results, as a visitor finds it."""

import re

import pytest
from playwright.sync_api import expect

from ckbc.config.overlays import WORKFLOW_DIR
from ckbc.report.page import Setup, write_report
from ckbc.report.publishing import Published

pytestmark = pytest.mark.slow
PUBLISHED = Published(WORKFLOW_DIR / "results/published")


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    return PUBLISHED.redraw(tmp_path_factory.mktemp("redrawn"))


@pytest.fixture(scope="module")
def address(outputs, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report([Setup(PUBLISHED.plan, outputs)], path)
    return path.as_uri()


def test_the_first_screen_says_what_holds_and_the_paper_comes_next(page, address):
    page.goto(address)
    expect(page.locator("header")).to_contain_text("similar known triples")
    findings = page.locator(".findings li")
    expect(findings).to_have_count(len(PUBLISHED.plan.config.claims["claims"].findings))
    expect(findings.last).to_be_in_viewport(ratio=1)
    expect(findings.first).to_contain_text(re.compile(r"holds.*8\.57 against 9\.55.*3 seeds", re.S))
    assert page.locator("#paper").bounding_box()["y"] < 800
    expect(page.locator(".dots").first).to_contain_text(re.compile(r"ECBRF\s+8\.74\s+8\.70"))
    text = page.locator("body").inner_text()
    assert not re.search(r"-0\.00\b|– \(|not published", text)
    assert text.index("do not compare") < text.index("374.32")


def test_a_number_opens_its_metric_and_seeds_and_there_is_a_way_back(page, address):
    page.goto(address)
    assert not page.locator("td a", has_text=re.compile("^(not run|n/a|)$")).count()
    number = page.locator("#output-table2 a", has_text="8.74").first
    number.scroll_into_view_if_needed()
    place, record = page.evaluate("scrollY"), page.get_by_role("dialog")
    number.click()
    expect(record).to_contain_text(re.compile(r"Perplexity.*Seed 1\s*8\.74.*it is 8\.57", re.S))
    pasted = page.url
    record.get_by_text("whole record").click()
    expect(record).to_contain_text("Seed 3")
    for _ in range(2):
        before = page.url
        record.get_by_text("Back").click()
        expect(page).not_to_have_url(before)
    expect(record).to_have_count(0)
    assert page.evaluate("scrollY") == place

    page.goto("about:blank")
    page.goto(pasted)
    expect(record.get_by_text("Over all 3 seeds")).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(page.locator("a:target", has_text="8.74")).to_be_in_viewport()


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


def test_on_a_phone_nothing_overflows_and_captions_are_text(page, address):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(address)
    expect(page.locator(".verdict").first).to_be_in_viewport()
    boxes = page.locator("html, .wide:visible")
    assert boxes.evaluate_all("all => all.filter(e => e.scrollWidth > e.clientWidth).length") == 0
    expect(page.locator("#output-figure2 figcaption")).to_contain_text(
        "Generator: facebook/bart-base"
    )


def test_references_are_filled_in_from_the_very_same_raw_files(page, outputs, raw_dir, tmp_path):
    (tmp_path / "conceptnet").mkdir()
    (tmp_path / "conceptnet/test.txt.gz").write_bytes(
        (raw_dir / "conceptnet/dev1.txt.gz").read_bytes()
    )
    assert PUBLISHED.references(str(tmp_path)) == {}
    setup = Setup(PUBLISHED.plan, outputs, PUBLISHED.references(str(raw_dir)))
    write_report([setup], tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    references = page.locator(".searched [data-label=References]")
    assert references.evaluate_all("all => all.filter(one => one.textContent).length") == 1951
