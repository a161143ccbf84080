"""Headless Chromium, for tests of pages. A test module imports the `browser` and `page` fixtures from here."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def require_program(*names):
    """The path of the first of these programs. Without one the test is skipped, except in CI."""
    for name in names:
        if path := shutil.which(name):
            return path
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"{names[0]} is not on PATH")


# Not for the whole session: Playwright's event loop would get in the way of asyncio tests.
@pytest.fixture(scope="module")
def browser():
    path = require_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A fresh page. A script error on it fails the test."""
    errors = []
    with browser.new_page(viewport={"width": 1440, "height": 900}) as opened:
        opened.on("pageerror", errors.append)
        yield opened
    assert not errors
