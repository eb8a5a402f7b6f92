"""The console shows how far scores move before a change, and reports success only for a change."""

import pytest

from tests.console.visitor import Visitor
from tests.programme import Bank, parameters, pool

MOVES_SCORES = 'data-moves-scores="true"'


@pytest.fixture(scope="module")
def admin(server, api):
    return Visitor.signed_in(server, api)


@pytest.fixture
def bank(api):
    """A bank with the reporting scale `points`, and a draft `math@2` whose prior is another population."""
    bank = Bank(api)
    bank.base_path = f"/banks/{bank.key}"
    for key, items in (("base", pool(8)), ("new", pool(10))):
        bank.form("/calibrations/import", parameters(items), key=key, exact="true")
    bank.post("/metrics", key="math", base="base")
    cuts = [{"level": "basic", "score": 400}, {"level": "proficient", "score": 510}]
    bank.post("/reporting-scales", key="points", metric="math", intercept=500, slope=100, cuts=cuts)
    bank.post("/scales", key="norms")
    bank.post("/links/import", key="norms", source="norms", target="math", A=1.25, B=0.22, exact=True)
    bank.approve("norms")
    draft = {"source": "math@1", "target": "math@2", "standard": "norms", "adopt_population": True}
    bank.post("/metrics/math/versions", **draft, reason="New norms.")
    return bank


def test_activation_page_and_release_page_show_that_scores_move(admin, bank):
    path = f"{bank.base_path}/metrics/math"
    assert admin.get(path).form("Activate math@2") is None
    page = admin.get(f"{path}/versions/2/activate")
    assert MOVES_SCORES in page.html
    assert MOVES_SCORES in admin.press(page, "Activate math@2").html


def test_new_version_after_renorming_keeps_scores_unless_a_change_is_confirmed(admin, bank):
    bank.post("/metrics/math/versions/2/activate")
    page = admin.get(f"{bank.base_path}/new-reporting-scale?after=points")
    assert MOVES_SCORES in admin.press(page, "Preview the change", intercept=500, slope=100).html
    preview = admin.press(page, "Preview the change")
    assert MOVES_SCORES not in preview.html
    assert bank.get("/reporting-scales/points")["version"] == 1
    admin.press(preview, "Define version 2")
    rule = bank.get("/reporting-scales/points@2")["rule"]
    assert (rule["metric"], rule["intercept"], rule["slope"], len(rule["cuts"])) == ("math@2", 522, 125, 2)


def test_rejected_link_is_proposed_again_only_under_another_key(admin, bank):
    path = f"{bank.base_path}/new-link?source=new"
    review_page = admin.press(path, "Estimate the link")
    admin.press(review_page, "Reject the link", reason="Wrong sample.")
    assert admin.send(path, "Estimate the link", key="new").status == 409
    assert admin.press(path, "Estimate the link").url.path.endswith("/links/new-2")


def test_reason_of_only_whitespace_is_rejected(admin, bank):
    bank.link("new")
    for path, button in (("new", "Reject the link"), ("norms/withdraw", "Withdraw the link")):
        assert admin.send(f"{bank.base_path}/links/{path}", button, reason=" \r\n ").status == 422
    assert {link["status"] for link in bank.get("/links")["results"]} == {"proposed", "approved"}
