import shutil

import pytest

from sparsemesh.report import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        with driver.chromium.launch(executable_path=CHROMIUM, args=flags) as browser:
            yield browser


@pytest.mark.parametrize("source", ["special_run", "special_findings"])
def test_the_page_has_no_errors_or_requests_and_escapes_names(
    source, request, browser, special_names
):
    url = write_report(request.getfixturevalue(source)).as_uri()
    page, console_errors, requested_urls = browser.new_page(), [], []
    page.on("console", lambda message: console_errors.append(message.text))
    page.on("pageerror", lambda error: console_errors.append(error))
    page.on("request", lambda page_request: requested_urls.append(page_request.url))
    page.goto(url)

    assert console_errors == []
    assert requested_urls == [url]
    assert page.locator("b, i, u, script").count() == 0
    assert set(special_names) <= set(page.locator("td").all_text_contents())
    assert set(special_names) <= set(page.locator("svg text").all_text_contents())
    heights = [image.bounding_box()["height"] for image in page.locator("svg").all()]
    assert len(heights) >= 3 and min(heights) > 100

    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400
