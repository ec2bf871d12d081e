"""Every page of the table of contents, as a reader meets it."""

import re

import pytest
from playwright.sync_api import expect

from tests.assignments.leaks import files_in, leaks
from tests.assignments.notebooks import NAMES
from tests.book.to_site import GIVEN
from tests.books import PAGES, ROOT
from tests.browser.pages import drawing, let_it_finish, settle, unfold_solutions

SITE = ROOT / "_build" / "html"

# The page's prose, without code or typeset mathematics. Folded text counts too.
PROSE = """() => {
  const article = document.querySelector("article").cloneNode(true);
  article.querySelectorAll("pre, code, script, style, mjx-container").forEach((e) => e.remove());
  return article.textContent;
}"""

# Whatever reaches past the screen's edge, unless it is inside a box that scrolls and that fits.
SPILLS = """() => {
  const scrolls = (e) => e && e.tagName !== "ARTICLE"
    && (["auto", "scroll"].includes(getComputedStyle(e).overflowX) || scrolls(e.parentElement));
  return [...document.querySelectorAll("article *:not(svg *, mjx-container *)")]
    .filter((e) => e.checkVisibility() && e.getBoundingClientRect().right > innerWidth + 1)
    .filter((e) => !scrolls(e.parentElement))
    .map((e) => e.outerHTML.slice(0, 200));
}"""

# Whatever hides a part of itself at the side, and does not show that it scrolls.
CUT = """() => [...document.querySelectorAll("article *:not(svg *, mjx-container *)")]
  .filter((e) => !e.matches("select, button"))
  .filter((e) => e.checkVisibility() && e.clientWidth > 1 && e.scrollWidth > e.clientWidth + 2)
  .filter((e) => getComputedStyle(e).overflowX !== "visible" && !e.dataset.more)
  .map((e) => e.outerHTML.slice(0, 200))"""

# For each formula with punctuation after it, at many widths of the text: did a line end between?
STRANDED = """(article) => [300, 350, 400, 450, 500, 550, 600, 650].flatMap((width) => {
  article.style.width = `${width}px`;
  return [...article.querySelectorAll("span.math")]
    .filter((formula) => /^[,.;:]/.test(formula.nextSibling?.data ?? ""))
    .map((formula) => {
      const mark = new Range();
      mark.setStart(formula.nextSibling, 0);
      mark.setEnd(formula.nextSibling, 1);
      return mark.getBoundingClientRect().left < formula.getBoundingClientRect().right - 3;
    });
})"""


def move_every_control(page):
    # Handles, because a locator would search the whole page again at each step.
    for figure in page.query_selector_all(".nw-figure"):
        for panel in figure.query_selector_all(".nw-panel"):
            assert panel.query_selector(".role-mark > *")
        for control in figure.query_selector_all("input, select"):
            start, before = control.input_value(), drawing(figure)
            key, back = ("ArrowDown", "ArrowUp")
            if control.get_attribute("type") == "range":
                key, back = ("ArrowRight", "ArrowLeft")
            if start != "0":
                key, back = back, key
            control.press(key)
            assert drawing(figure) != before, control.evaluate("e => e.parentNode.innerText")
            control.press(back)
            assert drawing(figure) == before
            if control.get_attribute("type") == "range":
                control.scroll_into_view_if_needed()
                box = control.bounding_box()
                control.click(position={"x": box["width"] - 2 if start == "0" else 2, "y": 8})
                assert drawing(figure) != before
                control.fill(start)


def fits_a_phone_and_its_contents_open(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert page.evaluate(SPILLS) == []
    let_it_finish(page)
    assert page.evaluate(CUT) == []
    sizes = "(all) => all.map((e) => parseFloat(getComputedStyle(e).fontSize))"
    assert min(page.locator("article .highlight > pre").evaluate_all(sizes), default=12) >= 12
    link = page.locator(".bd-docs-nav").get_by_role("link", name="Notation and prerequisites")
    expect(link).not_to_be_in_viewport()
    page.locator("button.primary-toggle:visible").click()
    expect(link).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(link).not_to_be_in_viewport()


@pytest.mark.parametrize("name", PAGES)
def test_page_renders_fits_a_phone_and_every_control_works(site, visit, name):
    """Typesetting is most of the cost, so one visit starts on a phone and ends on a laptop."""
    page = settle(visit(f"{site}/{name}.html", width=400, color_scheme="dark"))
    assert not re.findall(r".{0,30}(?:\\[a-zA-Z(\[]|\$|:::|\{prf:).{0,30}", page.evaluate(PROSE))
    assert page.locator("mjx-merror, mjx-mtext[style*='red']").count() == 0
    unfold_solutions(page)
    fits_a_phone_and_its_contents_open(page)

    page.emulate_media(color_scheme="light")
    page.set_viewport_size({"width": 1280, "height": 900})
    let_it_finish(page)
    move_every_control(page)
    assert page.url.endswith(f"{name}.html")  # the arrow keys did not turn the page
    assert page.messages == []
    assert (SITE / f"{name}.html").stat().st_size < 1_500_000


def test_code_fits_a_laptop_without_scrolling(site, visit):
    page = settle(visit(f"{site}/book/kernel/02-one-head.html"))
    unfold_solutions(page)
    boxes = page.locator(".cell:not(.tag_hide-input) .cell_input pre:visible")
    excess = boxes.evaluate_all("(all) => all.map((e) => e.scrollWidth - e.clientWidth)")
    assert len(excess) > 10 and max(excess) <= 0


def test_no_line_starts_with_the_comma_after_a_formula(site, visit):
    page = settle(visit(f"{site}/book/transport/13-nearly-sinkhorn.html"))
    stranded = page.locator("article.bd-article").evaluate(STRANDED)
    assert len(stranded) > 500 and not any(stranded)


def test_the_site_and_its_downloads_hold_no_answer_to_an_assignment(built_book):
    files = dict(files_in(SITE))
    for name in NAMES:
        assert f"assignments/{name}.html" in files
        assert f"assignments/{name}.zip/{name}/{name}.ipynb" in files
    assert leaks(files.items()) == []


@pytest.mark.parametrize("name", NAMES)
def test_a_preview_is_typeset_and_fits_a_phone(site, visit, name):
    page = settle(visit(f"{site}/assignments/{name}.html", width=400))
    assert not re.findall(r".{0,30}(?:\\[a-zA-Z(\[]|\$).{0,30}", page.evaluate(PROSE))
    assert page.locator("mjx-container").count() > 0
    assert page.locator("mjx-merror, mjx-mtext[style*='red']").count() == 0
    assert page.evaluate(SPILLS) == []
    assert page.messages == []


def test_the_build_used_the_outputs_of_nbval(built_book, pytestconfig):
    """A build removes each cache that it cannot use, and runs the page: right, but slow."""
    if GIVEN not in pytestconfig.stash:
        pytest.skip("This worker ran no page with --outputs-to-site.")
    assert [cache for cache in pytestconfig.stash[GIVEN] if not cache.is_dir()] == []


def test_the_index_leads_to_where_a_term_is_introduced(site, visit):
    page = visit(f"{site}/book/appendices/subject-index.html")
    entry = page.locator(".nw-index p", has_text=re.compile("^bandwidth,"))
    assert "12" not in entry.get_by_role("link").all_inner_texts()
    entry.locator("strong a").first.click()
    page.wait_for_url(f"{site}/book/kernel/01-nadaraya-watson.html#local-averaging")


def test_figures_work_from_a_file(site, visit):
    page = settle(visit((SITE / "book" / "welcome.html").as_uri()))
    assert page.get_by_role("slider").count() == 2
    move_every_control(page)


@pytest.mark.parametrize("place", ["sub-path", "file"])
def test_the_front_page_and_search_lead_to_a_chapter(site, visit, place):
    root = site if place == "sub-path" else SITE.as_uri()
    page = visit(f"{root}/index.html")
    page.wait_for_url(f"{root}/book/welcome.html")
    settle(page).locator(".search-button__button:visible").first.click()
    page.keyboard.type("Epanechnikov")
    page.keyboard.press("Enter")
    page.wait_for_url(f"{root}/search.html?q=Epanechnikov")
    page.locator("#search-results a[href*='01-nadaraya-watson']").first.click()
    page.wait_for_url(f"{root}/book/kernel/01-nadaraya-watson.html*")
    expect(settle(page).locator("mjx-container").first).to_be_visible()
    assert page.messages == []


def test_the_site_shows_the_numbers_that_python_computed(site, visit):
    page = settle(visit(f"{site}/book/welcome.html"))
    page.get_by_role("slider", name="width").press("Home")
    page.get_by_role("slider", name="query").press("End")
    expect(page.locator(".nw-readout")).to_contain_text("The answer is 2.30.")  # the last value


def test_without_scripts_there_is_a_still_that_says_so(site, visit):
    page = visit(f"{site}/book/welcome.html", java_script_enabled=False)
    expect(page.locator(".nw-panel svg").first).to_be_visible()
    expect(page.locator(".nw-still-note")).to_contain_text("needs JavaScript")


def test_dark_figures_are_light_on_the_page_itself(site, visit):
    page = settle(visit(f"{site}/book/welcome.html", color_scheme="dark"))
    output = page.locator(".text_html:has(.nw-figure)")
    expect(output).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    text_color = page.locator("article p").first.evaluate("e => getComputedStyle(e).color")
    expect(output.locator("svg text").first).to_have_css("fill", text_color)


def test_solution_code_is_folded_with_its_solution(site, visit):
    page = settle(visit(f"{site}/book/kernel/01-nadaraya-watson.html"))
    assert page.locator(".tag_solution").count() == page.locator(".solution .tag_solution").count()
    solution = page.locator(".solution").first
    folded = solution.bounding_box()["height"]
    solution.locator(".toggle-button").click()
    expect(solution.locator(".nw-check")).to_be_visible()
    assert solution.bounding_box()["height"] > 3 * folded
