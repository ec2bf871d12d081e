"""What the browser tests do with a page of the site."""

import os
import re

WHOLE_BOOK = os.environ.get("NWLIB_WHOLE_BOOK") == "1"
"""Set by `make test-whole-book`, for the tests that otherwise take a sample."""


def settle(page):
    page.evaluate("async () => { await window.MathJax?.startup?.promise; }")
    page.wait_for_function(
        "() => !document.querySelector('.nw-still-note, .nw-figure[aria-busy=true]')"
    )
    return page


def let_it_finish(page):
    """Wait for the fonts, and for what the page's scripts do when a box has changed its size."""
    page.evaluate(
        """async () => {
          await document.fonts.ready;
          for (const wait of [requestAnimationFrame, requestAnimationFrame, requestIdleCallback]) {
            // A browser that has nothing to paint may never call back.
            await new Promise((resume) => [wait(resume), setTimeout(resume, 2000)]);
          }
        }"""
    )


def drawing(figure):
    """What a figure shows, once it has been drawn. It takes a locator or a handle."""
    html = figure.evaluate(
        """async (figure) => {
          const deadline = performance.now() + 5000;
          while (figure.getAttribute("aria-busy") !== "false") {
            if (performance.now() > deadline) throw new Error("The figure is not drawn.");
            await new Promise((resume) => setTimeout(resume, 10));
          }
          return figure.querySelector(".nw-panels").innerHTML;
        }"""
    )
    unseen = r'(clip|gradient_)\d+| role="[\w-]+"'  # Vega's ids and roles depend on earlier frames
    return re.sub(unseen, "", html)


def unfold_solutions(page):
    page.evaluate(
        "document.querySelectorAll('.toggle-hidden > .admonition-title').forEach((e) => e.click())"
    )
