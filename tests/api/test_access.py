import secrets
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from scalebank import limits

PASSWORD = "correct horse é"


def unique(stem):
    return f"{stem}-{secrets.token_hex(4)}"


def code(response):
    return response.status_code, response.json()["code"]


def bearing(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def bank(api):
    return api.post("/v1/banks", json={"key": unique("access")}).json()["key"]


def add_person(api, bank, role):
    """Their name, and the headers of their session."""
    name = api.post("/v1/people", json={"name": unique("Person")}).json()["name"]
    api.put(f"/v1/banks/{bank}/members/{name}", json={"role": role}).raise_for_status()
    link = api.post(f"/v1/people/{name}/sign-in-link").json()
    signed_in = api.post("/v1/sign-in/link", json={"secret": link["secret"], "password": PASSWORD})
    return name, bearing(signed_in.json()["token"])


def make_token(api, roles, headers=None, **fields):
    return api.post("/v1/tokens", json={"key": unique("token"), "roles": roles, **fields}, headers=headers)


def test_a_token_is_shown_once_and_works_until_revoked(api, server, bank):
    made = make_token(api, {bank: "reader"}).json()
    holder = bearing(made["token"])
    assert api.get("/v1/me", headers=holder).json()["roles"] == {bank: "reader"}
    assert code(api.get(f"/v1/banks/{bank}/jobs", headers=holder)) == (403, "forbidden")
    assert code(api.post("/v1/banks/other/calibrations", headers=holder)) == (403, "forbidden")
    assert code(make_token(api, {bank: "reader"}, holder)) == (403, "forbidden")
    assert code(make_token(api, {bank: "reader"}, key=made["key"])) == (409, "token_exists")
    assert api.get("/v1/tokens", headers=holder).json()["results"] == []

    assert api.delete(f"/v1/tokens/{made['key']}").json()["revoked_at"]
    assert code(refused := api.get("/v1/me", headers=holder)) == (401, "invalid_token")
    assert refused.headers["www-authenticate"] == "Bearer"

    audit = api.get(f"/v1/banks/{bank}/audit")
    assert {"token.created", "token.revoked"} <= {event["kind"] for event in audit.json()["results"]}
    with psycopg.connect(server.database_url) as connection:
        stored = str(connection.execute("SELECT * FROM token").fetchall())
    assert made["token"] not in stored + audit.text + api.get("/v1/tokens").text + server.log()


def test_expiry(api, server, bank):
    assert code(make_token(api, {bank: "reader"}, expires_at="2001-01-01T00:00Z")) == (422, "invalid_expiry")
    made = make_token(api, {bank: "reader"}).json()
    with psycopg.connect(server.database_url) as connection:
        connection.execute("UPDATE token SET expires_at = now() WHERE key = %s", [made["key"]])
    assert code(api.get("/v1/me", headers=bearing(made["token"]))) == (401, "token_expired")


def test_a_token_made_with_a_token_shares_its_identity_and_does_not_outlive_it(api, bank):
    soon = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    first = make_token(api, {bank: "admin"}, expires_at=soon).json()
    second = make_token(api, {bank: "admin"}, bearing(first["token"])).json()
    third = make_token(api, {bank: "reader"}, bearing(second["token"])).json()
    assert (first["behind"], third["behind"]) == (None, f"token:{first['key']}")
    assert third["expires_at"] == first["expires_at"]
    api.delete(f"/v1/tokens/{first['key']}")
    assert api.get("/v1/me", headers=bearing(third["token"])).status_code == 401


def test_a_persons_token_never_does_more_than_the_person(api, bank):
    name, person = add_person(api, bank, "analyst")
    assert code(make_token(api, {bank: "admin"}, person)) == (403, "forbidden")
    token = bearing(make_token(api, {bank: "analyst"}, person).json()["token"])
    assert api.get("/v1/me", headers=token).json()["behind"] == name

    api.put(f"/v1/banks/{bank}/members/{name}", json={"role": "reader"})
    assert api.get("/v1/me", headers=token).json()["roles"] == {bank: "reader"}
    api.delete(f"/v1/banks/{bank}/members/{name}")
    assert api.get("/v1/me", headers=token).json()["roles"] == {}
    api.patch(f"/v1/people/{name}", json={"disabled": True})
    assert [api.get("/v1/me", headers=each).status_code for each in (token, person)] == [401, 401]
    assert api.post("/v1/sign-in", json={"name": name, "password": PASSWORD}).status_code == 401


def test_a_banks_admin_manages_that_bank_and_nothing_else(api, bank):
    name, admin = add_person(api, bank, "admin")
    other = api.post("/v1/banks", json={"key": unique("other")}).json()["key"]
    ours, theirs = (make_token(api, {key: "reader"}).json()["key"] for key in (bank, other))
    assert [token["key"] for token in api.get("/v1/tokens", headers=admin).json()["results"]] == [ours]
    assert code(api.delete(f"/v1/tokens/{theirs}", headers=admin)) == (404, "token_not_found")
    members = api.get(f"/v1/banks/{bank}/members", headers=admin).json()["results"]
    assert members == [{"person": name, "role": "admin", "disabled": False}]
    refused = [
        api.put(f"/v1/banks/{other}/members/{name}", json={"role": "admin"}, headers=admin),
        api.post("/v1/people", json={"name": "second"}, headers=admin),
        api.patch(f"/v1/people/{name}", json={"operator": True}, headers=admin),
        api.post("/v1/people/admin/sign-in-link", headers=admin),
    ]
    assert {code(response) for response in refused} == {(403, "forbidden")}


def test_links_passwords_and_sessions(api):
    name = api.post("/v1/people", json={"name": unique("person")}).json()["name"]
    old, link = (api.post(f"/v1/people/{name}/sign-in-link").json()["secret"] for _ in range(2))

    def redeem(secret, password=PASSWORD):
        return api.post("/v1/sign-in/link", json={"secret": secret, "password": password})

    assert api.get("/v1/me", headers=bearing(link)).status_code == 401
    assert code(redeem(old)) == (401, "invalid_link")
    assert code(short := redeem(link, "tiny")) == (422, "invalid_request")
    assert "tiny" not in short.text
    first = bearing(redeem(link).json()["token"])
    assert code(redeem(link)) == (401, "invalid_link")

    typed = {"name": f" {name.upper()}", "password": PASSWORD.replace("é", "e\u0301")}
    second = bearing(api.post("/v1/sign-in", json=typed).json()["token"])
    change = {"current": PASSWORD, "password": "another long one"}
    third = bearing(api.post("/v1/me/password", json=change, headers=second).json()["token"])
    assert [api.get("/v1/me", headers=each).status_code for each in (first, second, third)] == [401, 401, 200]
    api.post("/v1/sign-out", headers=third)
    assert api.get("/v1/me", headers=third).status_code == 401


def test_guessing_is_throttled_for_a_while(api, server, bank):
    name, _ = add_person(api, bank, "reader")
    for _ in range(limits.SIGN_IN_ATTEMPTS):
        assert code(api.post("/v1/sign-in", json={"name": name, "password": "x"})) == (401, "wrong_password")
    right = {"name": name, "password": PASSWORD}
    assert code(api.post("/v1/sign-in", json=right)) == (429, "too_many_attempts")
    with psycopg.connect(server.database_url) as connection:
        connection.execute("UPDATE sign_in_count SET expires_at = now()")
    assert api.post("/v1/sign-in", json=right).status_code == 200


def test_a_new_password_lifts_the_throttle(api, bank):
    name, _ = add_person(api, bank, "reader")
    for _ in range(limits.SIGN_IN_ATTEMPTS):
        api.post("/v1/sign-in", json={"name": name, "password": "forgotten"})
    link = api.post(f"/v1/people/{name}/sign-in-link").json()
    api.post("/v1/sign-in/link", json={"secret": link["secret"], "password": PASSWORD}).raise_for_status()
    assert api.post("/v1/sign-in", json={"name": name, "password": PASSWORD}).status_code == 200


def test_no_person_can_take_the_servers_own_names(api):
    assert code(api.post("/v1/people", json={"name": "Operator"})) == (409, "name_reserved")
    assert code(api.post("/v1/people", json={"name": "token:ci"})) == (422, "invalid_request")
