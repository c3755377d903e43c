"""Headless Chromium for tests. WEBSED_SCREENSHOTS names a folder to keep pictures in."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
# With the first line's, each window starts three more renderers, which cost more than most tests. The list replaces
# Playwright's own, so the other lines repeat those of its features that bear on clicks and requests.
NO_FEATURES = """
    WebUIOmniboxPopup WebUIOmniboxAimPopup SpareRendererForSitePerProcess
    AimEnabled AvoidCorsURLLoaderRestartOnRedirect AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose
    HttpsFirstBalancedModeAutoEnable HttpsUpgrades LensOverlay MediaRouter NetworkTimeServiceQuerying OptimizationHints
    PaintHolding PreconnectToSearch ThirdPartyStoragePartitioning
"""
QUIET = [
    "--disable-features=" + ",".join(NO_FEATURES.split()),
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


@pytest.fixture(scope="module")
def chromium():
    """Not for a whole session, since Playwright keeps an event loop running in this thread."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=[*QUIET, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A page with its own storage and permissions."""
    yield chromium.new_page(viewport={"width": 1000, "height": 700})
    for context in chromium.contexts:
        context.close()


def picture(page, name, is_whole=True):
    if folder := os.environ.get("WEBSED_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=is_whole)
