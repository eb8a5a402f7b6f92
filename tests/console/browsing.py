"""A real Chromium on the console, for tests, benchmarks and screenshots."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

PASSWORD = "a long test passphrase"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET) as browser,
    ):
        yield browser


def invitation(api, name, *, operator=True):
    """The one-time link of a person, who is added if new."""
    response = api.post("/v1/people", json={"name": name, "operator": operator})
    assert response.is_success or response.json()["code"] == "person_exists", response.text
    return api.post(f"/v1/people/{name}/sign-in-link").raise_for_status().json()["url"]


def accept(page, link):
    page.goto(link)
    page.get_by_label("New password").fill(PASSWORD)
    page.get_by_label("The same again").fill(PASSWORD)
    page.get_by_role("button", name="Set the password").click()
    page.get_by_role("heading", name="Banks").wait_for()


def load_images(page):
    """Those too that would wait until they are scrolled to."""
    page.evaluate(
        """() => Promise.all([...document.images].map((image) => {
            image.loading = "eager";
            return image.decode();
        }))"""
    )


def addresses(bank, waiting, approved):
    """A name and an address for each page of a bank that has these two links and a metric `math`."""
    link, release = bank.get(f"/links/{waiting}"), bank.release()["release"]
    item = (link["flagged"] or [link["anchors"][0]["item"]])[0]
    plain = "graph upload datasets calibrations new-calibration import-calibration links new-link jobs"
    plain += " metrics new-metric reporting-scales new-reporting-scale convert items edit-items"
    plain += " anchor-suggestion forms findings audit policy members webhooks erasure"
    within = {name: f"/{name}" for name in plain.split()} | {
        "overview": "",
        "review": f"/links/{waiting}",
        "approved-link": f"/links/{approved}",
        "withdraw": f"/links/{approved}/withdraw",
        "report": f"/links/{waiting}/report",
        "approved-report": f"/links/{approved}/report",
        "dataset": f"/datasets/{waiting}",
        "calibration": f"/calibrations/{waiting}",
        "form": f"/forms/{approved}",
        "item": f"/item?{urlencode({'item': item})}",
        "job": f"/jobs/{bank.get('/jobs')['results'][0]['id']}",
        "release": f"/metrics/math/releases/{release}",
        "release-items": f"/metrics/math/releases/{release}?show=items",
    }
    pages = {"banks": "/", "people": "/people", "tokens": "/tokens", "account": "/account"}
    return pages | {name: f"/banks/{bank.key}{path}" for name, path in within.items()}
