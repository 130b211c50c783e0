import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from tests.support.audits import HOSTILE, audit_full_of, outcome_of
from tests.support.stored import unpack
from toolwitness.bundle.read import read_bundle
from toolwitness.render.formats import render
from toolwitness.settings import Target

pytestmark = pytest.mark.slow

# The lowest WCAG contrast ratio of any text against what lies behind it.
LOWEST_CONTRAST = """() => {
  const light = colour => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map(v => v / 255)
      .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = node => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === 'rgba(0, 0, 0, 0)' ? behind(node.parentElement) : colour;
  };
  const texts = [...document.querySelectorAll('main *:not(svg *)')]
    .filter(node => [...node.childNodes].some(child => child.nodeType === 3 && child.data.trim()));
  return Math.min(...texts.map(node => {
    const ratio = light(getComputedStyle(node).color) / light(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""
BACKGROUND = "getComputedStyle(document.body).backgroundColor"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need Chromium: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    return read_bundle(unpack(tmp_path_factory.mktemp("sample"), "bundles/notes"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report offline. Afterwards, nothing else was asked for, refused or run."""
    file = tmp_path / "report.html"
    page = browser.new_page(offline=True)
    events = []
    page.on("request", lambda request: request.url == file.as_uri() or events.append(request))
    for event in ("console", "dialog", "pageerror"):
        page.on(event, lambda happened: events.append(happened))

    def show(*audits):
        file.write_text(render(outcome_of(*audits), "html"), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield show
    page.close()
    assert events == []


def test_the_keyboard_leads_from_the_matrix_to_a_findings_evidence(show, audit):
    page = show(audit)
    cell = page.get_by_label("list_notes/read-only: VIOLATES")
    for _ in range(40):
        page.keyboard.press("Tab")
        if cell.evaluate("node => node === document.activeElement"):
            break
    assert cell.evaluate("node => getComputedStyle(node).outlineStyle") == "solid"
    page.keyboard.press("Enter")
    finding = page.locator("article:target")
    assert "deleted /workspace/notes/2019.txt" in finding.locator(".timeline .effect").inner_text()
    assert finding.locator(".diff .before").first.is_visible()


def test_the_keyboard_opens_a_request(show):
    page = show(audit_full_of("word"))
    request = page.locator(".timeline details pre")
    assert request.inner_text().splitlines() == ["word word", "word: word", "", "word"]
    page.locator("article").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert not request.is_visible()


def test_the_picture_joins_a_tool_to_what_it_touches(show, audit):
    tool = show(audit).locator(".touches .tool", has_text="sync_status")
    assert "contacts sync.example.com" in tool.locator("title").text_content()
    tool.focus()
    assert tool.locator("path").first.evaluate("node => getComputedStyle(node).opacity") == "1"


def test_light_and_dark_are_both_legible_and_can_be_chosen(show, audit):
    page = show(audit, audit_full_of("word"))
    backgrounds = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds[scheme] = page.evaluate(BACKGROUND)
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    assert backgrounds["light"] != backgrounds["dark"]
    page.get_by_role("combobox", name="Theme").select_option("light")
    assert page.evaluate(BACKGROUND) == backgrounds["light"]


def test_every_link_has_one_target_among_several_servers(show, audit):
    page = show(audit, replace(audit, target=Target(name="second")))
    ids = page.eval_on_selector_all("[id]", "nodes => nodes.map(node => '#' + node.id)")
    links = page.eval_on_selector_all("a", "nodes => nodes.map(node => node.getAttribute('href'))")
    assert len(ids) == len(set(ids))
    assert set(links) <= set(ids)


def test_hostile_text_is_shown_as_text_and_fits_a_phone(show):
    page = show(audit_full_of(HOSTILE + "x" * 300))
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.locator("script, img").count() == 0
    assert page.locator("h1").inner_text().startswith("<script>alert(1)</script>")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
