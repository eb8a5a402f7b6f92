"""An administrator's year through the console's forms, in a bank whose every name and reason is markup."""

import base64
import re
import secrets
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from tests.console.visitor import Visitor
from tests.programme import Bank, drifted, parameters, pool, responses
from tests.servers import serving

MARKUP = "<x-evil a='1'>$5_$ & {{7*7}}"
ITEMS = [replace(item, item=f"<x-evil>${n}_$") for n, item in enumerate(pool(24))]
NAMES = [item.item for item in ITEMS]
SHIFT = {NAMES[8]: 0.9}


def file(items, seed, **options):
    return {"file": ("wave.csv", responses(items, seed, persons=1500, **options))}


@pytest.fixture(scope="module")
def admin(server, api):
    return Visitor.signed_in(server, api)


@pytest.fixture(scope="module")
def bank(admin, api):
    """A metric; `one` approved, with an exclusion; `two` approved through it; and `three` proposed."""
    bank = Bank(api, f"year-{secrets.token_hex(4)}")
    at = bank.at = f"/banks/{bank.key}"
    assert "no metric yet" in admin.press("/", "Create the bank", key=bank.key, title=MARKUP).text
    assert list(admin.crawl(at))
    admin.press(f"{at}/upload", "Store the responses", file(ITEMS[:12], 1), key="base", group=MARKUP)
    admin.press(f"{at}/new-calibration?dataset=base", "Start the calibration", priors="weak")
    admin.press(f"{at}/new-metric?base=base", "Found the metric", key="math")
    cuts = {"level": [MARKUP, ""], "score": ["45", ""]}
    admin.press(
        f"{at}/new-reporting-scale",
        "Define the scale",
        key="T",
        intercept=50,
        slope=10,
        reason=MARKUP,
        **cuts,
    )
    for seed, (key, items) in enumerate(
        {"one": ITEMS[:16], "two": ITEMS[4:20], "three": ITEMS[4:]}.items(), 2
    ):
        content = file(drifted(items, **SHIFT), seed, mean=0.2)
        review = admin.press(f"{at}/upload", "Store the responses", content, key=key, occasion=MARKUP)
        assert NAMES[8] in bank.get(f"/links/{key}")["undecided"]
        if key != "three":
            for row in range(len(bank.get(f"/links/{key}")["flagged"])):
                review = admin.press(
                    review, "Record the decisions", decision_0="exclude", reason_0=f"{MARKUP} {row}"
                )
            assert "is published" in admin.press(review, "Approve and publish", reason=MARKUP).text
    return bank


def test_names_and_reasons_stay_text_on_every_page_plot_and_report(admin, bank):
    admin.press(f"{bank.at}/findings", "Run the audit now")
    pages = [*admin.crawl(bank.at, most_alike=2), admin.get(f"{bank.at}/links/one/report")]
    for page in pages:
        assert not [tag for tag, _ in page.tags if tag == "x-evil"], page.url
        assert not [tag for tag, at in page.tags if "style" in at], (
            "the content security policy forbids these"
        )
    for ending in ("/links/one", "/links/one/report", "/links/three"):
        text = next(page for page in pages if page.url.path.endswith(ending)).text
        assert NAMES[8] in text
        assert MARKUP in text
    shown = [
        page for page in pages if re.search(r"/(links/one(/report)?|calibrations/one|item)$", page.url.path)
    ]
    plots = [
        base64.b64decode(image.partition(",")[2])
        if image.startswith("data:")
        else admin.client.get(image).content
        for image in {image for page in shown for image in page.images}
    ]
    drawn = [ElementTree.fromstring(plot) for plot in plots]
    assert not [each for plot in drawn for each in plot.iter() if "evil" in each.tag]
    assert sum(NAMES[8] in "".join(plot.itertext()) for plot in drawn) >= 6


def test_a_trial_stores_nothing_and_can_be_recorded_and_undone(admin, bank):
    here, before = f"{bank.at}/links/three", bank.get("/links/three")
    tried = bank.post("/links/three/trial", exclude=NAMES[4:6])
    assert f"{tried['A']:.4f}" in admin.press(here, "Try it", exclude=NAMES[4:6]).text
    assert "needs a reason" in admin.send(here, "Record this choice", exclude=NAMES[4:6]).text
    assert bank.get("/links/three")["revision"] == before["revision"]
    admin.press(here, "Record this choice", exclude=NAMES[4:6], reason="Tried.")
    assert bank.get("/links/three")["A"] == pytest.approx(tried["A"])
    admin.press(here, "Record this choice", exclude=[], reason="Undone.")
    assert bank.get("/links/three")["A"] == pytest.approx(before["A"])


def test_a_page_acts_only_on_what_it_showed(admin, bank):
    bank.link("three", key="twin")
    here = f"{bank.at}/links/twin"
    seen = admin.get(here)
    bank.decide("twin", bank.get("/links/twin")["flagged"], "exclude")
    assert admin.send(seen, "Record the decisions", decision_0="keep", reason_0="Too late.").status == 409
    assert admin.send(seen, "Run the bootstrap").status == 409
    assert "has changed" in admin.send(seen, "Try it", exclude=NAMES[4:6]).text

    before = bank.get("")["policy"]
    bank.policy(error_budget=0.001)
    seen = admin.get(here)
    bank.policy(min_anchors=99)
    assert "another limit" in admin.send(seen, "Approve and publish", override="true", reason="Seen.").text
    bank.policy(**before)
    assert bank.post("/links/twin/reject", revision=2)["status"] == "rejected"


def test_fixed_concurrent_imported_and_stated_ways_to_a_link(admin, bank):
    at, start = bank.at, "Start the calibration"
    admin.press(f"{at}/new-calibration?dataset=three", start, key="held", fixed="math")
    assert "joint calibration" in admin.press(f"{at}/new-link?source=held", "Estimate the link").text
    assert "recorded identity" in admin.get(f"{at}/links/held/report").text
    assert "is rejected" in admin.press(f"{at}/links/held", "Reject the link", reason="Not needed.").text
    together = admin.press(f"{at}/new-calibration", start, key="both", datasets=["one", "base"])
    assert "Differential item functioning" in together.text
    assert bank.get("/calibrations/both")["datasets"] == ["one", "base"]

    admin.press(f"{at}/import-calibration", "Import", {"file": ("old.csv", parameters(pool(5)))}, key="old")
    review = admin.press(f"{at}/new-link?source=old", "Propose the stated link", A=1.1, B=-0.2)
    refused = admin.send(review, "Approve and publish", reason="A comment, and no override.")
    assert (refused.status, bank.get("/links/old")["status"]) == (409, "proposed")
    assert admin.send(review, "Approve and publish", override="true").status == 422
    admin.press(review, "Approve and publish", override="true", reason="Its error was never published.")
    assert bank.get("/links/old")["actions"][-1]["overridden"] == ["error_budget_exceeded"]
    assert "Overrode: error budget exceeded" in admin.get(f"{at}/links/old/report").text

    groups = admin.press(
        f"{at}/new-link?source=three",
        "Estimate the link",
        key="groups",
        target="two",
        design="equivalent_groups",
    )
    assert "assigned at random" in groups.text
    assert "assigned at random" in admin.get(f"{at}/links/groups/report").text

    check = admin.press(f"{at}/new-link?source=two", "Estimate the link", key="check", target="one")
    admin.press(check, "Approve")
    assert "Out and back" in admin.get(f"{at}/graph").text


def test_a_form_does_not_undo_what_changed_after_it_was_shown(admin, bank):
    before, name = bank.get("")["policy"], NAMES[1]
    policy, item = admin.get(f"{bank.at}/policy"), admin.get(f"{bank.at}/item?item={name}")
    bank.policy(second_person=True)
    bank.post("/items", items=[{"item": name, "content": "geometry"}])
    assert admin.send(policy, "Save the policy", min_anchors=4).status == 409
    assert admin.send(item, "Save the item", testlet="passage").status == 409
    assert bank.get("")["policy"] == before | {"second_person": True}
    assert bank.get(f"/items/{name}")["content"] == "geometry"
    bank.policy(**before)
    assert "1 created" in admin.press(f"{bank.at}/edit-items", "Add the item", item="another").text


def test_items_policy_findings_and_access(admin, bank):
    at, item = bank.at, f"{bank.at}/item?item={NAMES[0]}"
    admin.press(item, "Save the item", content=MARKUP, text="Two\r\nlines", revision=1)
    assert "1 unchanged" in admin.press(item, "Save the item").text
    assert "It was barred" in admin.press(item, "Record", reason=MARKUP).text
    admin.press(f"{at}/edit-items", "Import the items", {"file": ("items.csv", b"item,content\n..,dots\n")})
    assert (
        "dots"
        in admin.get(next(link for link in admin.get(f"{at}/items").links if link.endswith("=.."))).text
    )

    before = bank.get("")["policy"]
    admin.press(f"{at}/policy", "Save the policy", max_exposure=2000, audit_every_days="")
    assert bank.get("")["policy"] == before | {"max_exposure": 2000, "audit_every_days": None}
    bank.finish(bank.post("/audits", key="now"))
    admin.press(f"{at}/findings", "Close the finding", reason=MARKUP)
    assert MARKUP in admin.get(f"{at}/findings?status=closed").text
    admin.press(f"{at}/policy", "Save the policy", max_exposure="")

    assert "/sign-in?link=" in admin.press("/people", "Add, and show a sign-in link", name=bank.key).html
    admin.press(f"{at}/members", "Give the role", person=bank.key, role="analyst")
    assert bank.get("/members")["results"] == [{"person": bank.key, "role": "analyst", "disabled": False}]
    made = admin.press("/tokens", "Make the token", key=bank.key, days=2, **{f"role-{bank.key}": "reader"})
    with admin.server.client(re.search(r"sbt_[\w-]+", made.html)[0]) as platform:
        assert platform.get("/v1/me").json()["roles"] == {bank.key: "reader"}
        admin.press("/tokens", "Revoke for good")
        assert platform.get("/v1/me").status_code == 401


def test_erasing_no_one_is_not_erasing_everyone(admin, bank):
    here = f"{bank.at}/datasets/base"
    assert admin.send(here, "Erase for good", reason="Asked.").status == 422
    admin.press(here, "Erase for good", persons="1\r\n2", reason="Asked.")
    assert bank.get("/datasets/base")["erased_persons"] == 2


def test_tables_conversions_and_exports(admin, bank):
    at = bank.at
    assert MARKUP in admin.press(f"{at}/forms/one", "Show the table", reporting_scale="T").text
    assert "Equivalent on base" in admin.press(f"{at}/forms/one", "Equate").text
    assert (
        ">60<" in admin.press(f"{at}/convert", "Convert", source="math@1", target="T@1", values="1 -1").html
    )
    assert admin.send(f"{at}/convert", "Convert", source="math@1", values="0,5").status == 422
    exported = admin.client.get(f"{at}/metrics/math/releases/1/export", params={"format": "csv"})
    assert exported.content == bank.api.get(bank.url("/metrics/math/releases/1/export")).content


def test_renorming_refreshing_and_withdrawing(admin, bank):
    at, metric = bank.at, f"{bank.at}/metrics/math"
    seen = admin.get(f"{at}/links/three")
    admin.press(seen, "Record the decisions", decision_0="keep", reason_0="No cause was found.")
    admin.press(metric, "Draft the version", standard="two", reason=MARKUP)
    assert "No item differs" in admin.press(f"{metric}/versions/2/activate", "Activate math@2").text
    assert "math@2" in admin.press(f"{at}/links/three", "Refresh the link").text
    admin.press(metric, "Retire math@1", reason="Superseded.")

    page = admin.get(f"{at}/links/one/withdraw")
    assert "Also return two" in page.text
    admin.press(page, "Withdraw the link", reason=MARKUP)
    assert [bank.get(f"/links/{key}")["status"] for key in ("one", "two")] == ["withdrawn", "proposed"]
    assert "since withdrawn" in admin.get(f"{metric}/releases/2").text
    assert "math@2" in admin.get(f"{at}/graph").text
    assert "It was withdrawn" in admin.get(f"{at}/links/one/report").text
    assert "Taken out" in admin.get(f"{at}/item?item={NAMES[14]}").text


def test_cancelling_a_job_and_managing_webhooks(database_url, tmp_path):
    """With no worker, the job waits and nothing is delivered."""
    idle = serving(tmp_path, "--workers", "0", database_url=database_url, allow_private_webhooks=1)
    with idle as server, server.client() as api:
        admin, bank = Visitor.signed_in(server, api), Bank(api)
        at = f"/banks/{bank.key}"
        admin.press(f"{at}/upload", "Store the responses", file(ITEMS[:5], 1), key="base")
        job = admin.send(f"{at}/new-calibration?dataset=base", "Start the calibration")
        assert "Waiting for a worker" in job.text
        assert "was cancelled" in admin.send(job, "Cancel the job").text

        wanted = {"key": "platform", "url": f"{server.url}/hook", "kinds": ["link.approved"]}
        assert "whsec_" in admin.press(f"{at}/webhooks", "Add the webhook", **wanted).html
        assert bank.get("/webhooks")["results"][0].items() >= wanted.items()
        assert "Nothing has been sent" in admin.get(f"{at}/webhooks/platform").text
        admin.press(f"{at}/webhooks", "Remove for good")
        assert bank.get("/webhooks")["results"] == []
