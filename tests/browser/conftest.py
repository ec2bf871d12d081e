import json
import os
import re
import shutil
import threading
from functools import partial
from http.server import ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from filelock import FileLock
from playwright.sync_api import sync_playwright

from nwlib.publish._chromium import find_chromium
from nwlib.publish.site import _Handler
from tests.books import ROOT, run


@pytest.fixture(scope="session")
def chromium():
    # The whole browser spends a second on the toolbar of each window, though nobody sees it.
    if (path := shutil.which("chromium-headless-shell") or find_chromium()) is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("The browser tests need Chromium, Chrome or Edge.")
    return path


@pytest.fixture(scope="module")
def browser(chromium):
    # Playwright runs an event loop in this thread. It must be gone before a notebook's test starts.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open a page with outside requests blocked. The test fails if any is tried, or on an error."""
    faults, contexts = [], []

    def open_page(url, *, width=1280, not_ours=None, **options):
        def note(error):
            if not (not_ours and not_ours in (error.stack or "")):
                faults.append(f"script error: {error.stack or error}")

        def guard(route):
            faults.append(f"outside request: {route.request.url}")
            route.abort()

        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, **options))
        # Playwright matches the pattern itself, so the site's own requests need not wait for us.
        origin = "{}://{}/".format(*urlsplit(url))
        contexts[-1].route(re.compile(f"^(?!{re.escape(origin)})"), guard)
        page = contexts[-1].new_page()
        page.on("pageerror", note)
        page.messages = []
        page.on(
            "console", lambda m: m.type in ("error", "warning") and page.messages.append(m.text)
        )
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="session")
def built_book(chromium, tmp_path_factory):
    """The real book, freshly built. With several workers, the first builds and the others wait."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    result = shared / "build.json"
    with FileLock(shared / "build.lock"):
        if not result.exists():
            result.write_text(json.dumps(run("-m", "nwlib", "build", ROOT)))
    status, output = json.loads(result.read_text())
    assert status == 0, output
    return ROOT


@pytest.fixture(scope="session")
def site(built_book):
    """The site's address. It has a sub-path, as on GitHub Pages, so a link from the root fails."""
    handler = partial(_Handler, directory=built_book / "_build")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/html"
        server.shutdown()
