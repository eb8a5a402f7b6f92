"""What a bank's admin sees and revokes of a token, and the status that it reports."""

import pytest

from tests.accounts import create_person, create_token, get_error
from tests.programme import Bank


@pytest.fixture
def other_bank(api):
    return Bank(api)


def get_token(api, key):
    return next(token for token in api.get("/v1/tokens").json()["results"] if token["key"] == key)


def get_roles(account):
    return account.api.get("/v1/me").json()["roles"]


def test_admin_sees_and_revokes_only_the_grant_in_their_bank(server, api, bank, other_bank):
    shared = create_token(server, api, {bank.key: "admin", other_bank.key: "admin"})
    derived = create_token(server, shared.api, {bank.key: "reader", other_bank.key: "reader"})
    derived_here = create_token(server, shared.api, {bank.key: "reader"})
    admin = create_person(server, api, {bank.key: "admin", other_bank.key: "reader"})
    other_admin = create_token(server, api, {other_bank.key: "admin"})
    other_state = other_bank.get("")["head"], get_token(other_admin.api, shared.name)
    assert other_bank.key not in admin.api.get("/v1/tokens").text

    revoked = admin.api.delete(f"/v1/tokens/{shared.name}").json()
    assert (revoked["status"], revoked["roles"]) == ("revoked", {bank.key: "admin"})
    assert admin.api.delete(f"/v1/tokens/{shared.name}").json() == revoked
    assert (get_roles(shared), get_roles(derived)) == ({other_bank.key: "admin"}, {other_bank.key: "reader"})
    assert get_error(derived_here.api.get("/v1/me")) == (401, "invalid_token")
    assert (other_bank.get("")["head"], get_token(other_admin.api, shared.name)) == other_state
    assert len(bank.events(kind="token.revoked")) == 3
    assert get_token(api, shared.name)["roles"] == {other_bank.key: "admin"}

    other_admin.api.delete(f"/v1/tokens/{shared.name}").raise_for_status()
    assert [token.api.get("/v1/me").status_code for token in (shared, derived)] == [401, 401]
    assert get_token(admin.api, shared.name) == revoked


def test_owner_revokes_every_grant(server, api, bank, other_bank):
    roles = {bank.key: "reader", other_bank.key: "reader"}
    owner = create_person(server, api, roles)
    token = create_token(server, owner.api, roles)
    assert owner.api.delete(f"/v1/tokens/{token.name}").json()["roles"] == roles
    assert token.api.get("/v1/me").status_code == 401


def test_token_status_follows_the_owners_role_and_account(server, api, bank):
    owner = create_person(server, api, {bank.key: "admin"})
    token = create_token(server, owner.api, {bank.key: "admin"})

    def get_status():
        token_response = get_token(api, token.name)
        return token_response["status"], token_response["effective_roles"]

    bank.send("PUT", f"/members/{owner.name}", json={"role": "reader"})
    assert get_status() == ("active", {bank.key: "reader"})
    api.patch(f"/v1/people/{owner.name}", json={"disabled": True})
    assert get_status() == ("owner_disabled", {})
    assert bank.get("/members")["results"] == [{"person": owner.name, "role": "reader", "disabled": True}]
    api.patch(f"/v1/people/{owner.name}", json={"disabled": False})
    bank.send("DELETE", f"/members/{owner.name}")
    assert get_status() == ("owner_lost_role", {})
