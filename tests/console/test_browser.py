"""The main job in Chromium, with the console's script."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from scalebank.irt.transformation import format_constant
from tests.console import browsing
from tests.programme import Bank, drifted, pool, responses

pytestmark = pytest.mark.skipif(not browsing.CHROMIUM, reason="Chromium is not on PATH; .ci/run installs it")

DRIFTED = "<b>$5_$</b>"
REASON = "Shown at <script>alert(1)</script> for $9"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with browsing.chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, server):
    with browser.new_context(base_url=server.url) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def upload(page, name, content):
    page.get_by_label("Responses").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})
    page.get_by_role("button", name="Preview").click()


def test_from_sign_in_through_a_drifted_anchor_to_the_new_release(page, server, api):
    items = pool(18)
    items[4] = replace(items[4], item=DRIFTED)
    bank = Bank(api)
    bank.calibrate("base", responses(items[:12], 1, persons=2000))
    bank.post("/metrics", key="math", base="base")
    errors, requests = [], []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))

    browsing.accept(page, browsing.invitation(api, bank.key))
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("You are signed out.")).to_be_visible()
    page.goto(f"/banks/{bank.key}/upload")
    page.get_by_label("Name").fill(bank.key)
    page.get_by_label("Password").fill(browsing.PASSWORD)
    page.keyboard.press("Enter")

    events = len(bank.events())
    upload(page, "spring 2027.csv", responses(drifted(items, **{DRIFTED: 0.9}), 2, mean=0.3, persons=2000))
    expect(page.locator(".figures")).to_contain_text("Anchors recognised12")
    expect(page.locator(".figures")).to_contain_text("New items6")
    assert len(bank.events()) == events
    page.get_by_role("button", name="Store the responses").last.click()

    expect(page.get_by_role("heading", name="1 flagged anchor needs a decision")).to_be_visible()
    expect(page.locator("main > .callout")).to_contain_text(f"{DRIFTED} is harder than in the target")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    browsing.load_images(page)
    link = bank.get("/links/spring-2027")
    page.get_by_label(f"Leave out {DRIFTED}").check()
    expect(page.locator("#trial")).to_contain_text(format_constant(link["without_flagged"]["B"]))
    assert bank.get("/links/spring-2027")["revision"] == 1

    page.get_by_role("combobox", name="Decision").first.select_option("exclude")
    page.get_by_label("Reason", exact=True).fill(REASON)
    page.get_by_role("button", name="Record the decisions").click()
    expect(page.get_by_role("heading", name="Ready for approval")).to_be_visible()
    expect(page.locator("#history")).to_contain_text(REASON)

    page.get_by_label("Comment").fill("Typed while the bootstrap ran.")
    page.locator("#errors form").evaluate(
        "(form, fewer) => form.insertAdjacentHTML('beforeend', fewer)",
        '<input hidden name="replicates" value="100">',
    )
    page.get_by_role("button", name="Run the bootstrap").click()
    expect(page.get_by_text("Sampling of persons, by bootstrap")).to_be_visible()
    page.get_by_role("button", name="Approve and publish").click()

    expect(page.get_by_role("heading", name="Release 2 of math@1")).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(6)
    approved = bank.get("/links/spring-2027")
    assert approved["B"] == pytest.approx(link["without_flagged"]["B"])
    assert approved["actions"][-1]["reason"] == "Typed while the bootstrap ran."

    page.get_by_role("link", name="Linking graph").click()
    page.locator("svg").get_by_text("11 anchors").click()
    page.get_by_role("link", name="View the report").click()
    expect(page.get_by_text(REASON)).to_be_visible()
    browsing.load_images(page)
    assert errors == []
    assert [url for url in requests if not url.startswith((f"{server.url}/", "data:"))] == []


def test_a_refusal_keeps_the_file_and_a_changed_option_voids_the_preview(page, api):
    bank = Bank(api)
    browsing.accept(page, browsing.invitation(api, bank.key))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"/banks/{bank.key}/upload")
    store = page.get_by_role("button", name="Store the responses")

    upload(page, "wave.csv", b"person,A,B\n1,0,1\n2,1,x\n3,1,0\n4,0,1\n")
    expect(page.get_by_role("alert")).to_contain_text("cannot be used yet")
    expect(store).to_have_count(0)
    page.get_by_text("How to read the file").click()
    page.locator("[name=missing]").fill("x")
    page.get_by_role("button", name="Preview").click()
    expect(store).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.locator("[name=missing]").fill("y")
    expect(store).to_have_count(0)
    assert bank.get("/datasets")["results"] == []
