"""The People, Tokens and Roles pages."""

import pytest

from tests.accounts import create_person, create_token
from tests.console.visitor import Visitor
from tests.programme import Bank, parameters, pool


@pytest.fixture(scope="module")
def operator(server, api):
    return Visitor.signed_in(server, api)


def test_adding_an_existing_name_shows_no_sign_in_link(server, api, operator):
    person = create_person(server, api)
    page = operator.send("/people", "Add, and show a sign-in link", name=person.name.upper())
    assert (page.status, "link=sbl_" in page.html) == (409, False)
    assert "link=sbl_" in operator.press(f"/people/{person.name}", "Show a password reset link").html


def test_making_an_operator_needs_the_typed_name(server, api, operator):
    name = create_person(server, api).name
    assert operator.get("/people").form("Make operator") is None
    assert operator.send(f"/people/{name}", "Make operator", confirmation="yes").status == 422
    assert api.patch(f"/v1/people/{name}", json={}).json()["operator"] is False
    operator.press(f"/people/{name}", "Make operator", confirmation=name)
    assert api.patch(f"/v1/people/{name}", json={}).json()["operator"] is True


def test_tokens_and_roles_mark_a_disabled_person(server, api):
    bank = Bank(api)
    admin = Visitor.signed_in(server, api, bank, "admin")
    owner = create_person(server, api, {bank.key: "reader"})
    create_token(server, owner.api, {bank.key: "reader"})
    api.patch(f"/v1/people/{owner.name}", json={"disabled": True})
    assert "Owner disabled" in admin.get("/tokens").text
    assert f"{owner.name} Disabled" in admin.get(f"/banks/{bank.key}/members").text


def test_review_page_offers_approval_only_to_a_second_person(server, api, operator):
    bank = Bank(api)
    bank.policy(second_person=True)
    for key in ("base", "wave"):
        bank.form("/calibrations/import", parameters(pool(8)), key=key, exact="true")
    bank.link("wave", target="base")
    path = f"/banks/{bank.key}/links/wave"
    page = operator.get(path)
    assert (page.status, page.form("Approve")) == (200, None)
    Visitor.signed_in(server, api, bank, "admin").press(path, "Approve")
    assert bank.get("/links/wave")["status"] == "approved"
