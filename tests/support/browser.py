"""Headless Chromium for tests. WEBSED_SCREENSHOTS names a folder to keep pictures in."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
ATTACKS = [
    "<img src=x onerror=window.ran=1>", "<script>window.ran=1</script>", "javascript:window.ran=1",
    '" onfocus="window.ran=1" autofocus="',
    "<svg onload=window.ran=1>", "</pre></textarea><img src=x onerror=window.ran=1>",
]  # fmt: skip

needs_chromium = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium on the PATH")


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=[*QUIET, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )
        yield browser.new_page(viewport={"width": 1000, "height": 700})
        browser.close()


def picture(page, name, is_whole=True):
    if folder := os.environ.get("WEBSED_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=is_whole)
