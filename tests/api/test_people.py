"""Creating people, resetting passwords and making operators."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from sqlalchemy import select

from scalebank.contract.access import NewPerson
from scalebank.db.tables.access import Person
from scalebank.errors import NotFound
from scalebank.services import people
from scalebank.services.context import OPERATOR, Call
from tests.accounts import create_person, create_token, generate_name, get_error, sign_in_with_new_link
from tests.console.browsing import PASSWORD
from tests.programme import Bank
from tests.servers import SCALEBANK, environment


def list_person_events(bank, name):
    return [(event["kind"], event["actor"], event["details"]) for event in bank.events(subject=name)]


def run_invite(database_url, *arguments):
    command = [SCALEBANK, "invite", *arguments]
    return subprocess.run(command, env=environment(database_url=database_url), capture_output=True, text=True)


def test_creating_an_existing_name_is_a_conflict(server, api):
    person = create_person(server, api)
    for name in (person.name, person.name.upper()):
        assert get_error(api.post("/v1/people", json={"name": name})) == (409, "person_exists")
    assert person.api.get("/v1/me").status_code == 200


def test_link_purpose_must_match_the_account_and_is_audited(api, bank):
    name = api.post("/v1/people", json={"name": generate_name("person")}).json()["name"]
    bank.send("PUT", f"/members/{name}", json={"role": "reader"})
    path = f"/v1/people/{name}/sign-in-link"
    for purpose, other_purpose, code in (
        ("invitation", "password_reset", "password_not_set"),
        ("password_reset", "invitation", "password_already_set"),
    ):
        assert get_error(api.post(path, json={"purpose": other_purpose})) == (409, code)
        link = api.post(path, json={"purpose": purpose}).json()
        api.post("/v1/sign-in/link", json={"secret": link["secret"], "password": PASSWORD}).raise_for_status()
        assert list_person_events(bank, name)[-2:] == [
            ("person.link_issued", "operator", {"purpose": purpose}),
            ("person.link_used", name, {"purpose": purpose}),
        ]
    assert api.post(path).json()["purpose"] == "password_reset"


def test_concurrent_requests_use_a_link_once(server, api):
    name = api.post("/v1/people", json={"name": generate_name("person")}).json()["name"]
    body = {"secret": api.post(f"/v1/people/{name}/sign-in-link").json()["secret"], "password": PASSWORD}
    with ThreadPoolExecutor() as executor:
        responses = executor.map(lambda _: api.post("/v1/sign-in/link", json=body), range(3))
    assert sorted(response.status_code for response in responses) == [200, 401, 401]


def test_operator_changes_are_recorded_in_banks_without_a_membership(server, api, bank):
    name = create_person(server, api).name
    assert list_person_events(bank, name) == []
    api.patch(f"/v1/people/{name}", json={"operator": True}).raise_for_status()
    sign_in_with_new_link(server, api, name)
    api.patch(f"/v1/people/{name}", json={"operator": False}).raise_for_status()
    assert list_person_events(bank, name) == [
        ("person.changed", "operator", {"operator": True, "sign_in_link_issued_by": "operator"}),
        ("person.link_issued", "operator", {"purpose": "password_reset"}),
        ("person.link_used", name, {"purpose": "password_reset"}),
        ("person.changed", "operator", {"operator": False}),
    ]
    created = api.post("/v1/people", json={"name": generate_name("person"), "operator": True}).json()
    assert list_person_events(bank, created["name"]) == [("person.created", "operator", {"operator": True})]


def test_role_event_names_the_issuer_of_the_last_sign_in_link(server, api, bank):
    operator = create_person(server, api, operator=True)
    member = create_person(server, operator.api, {bank.key: "admin"})
    (event,) = bank.events(subject=member.name)
    assert event["details"]["sign_in_link_issued_by"] == operator.name


@pytest.mark.parametrize("name", ["policy", "Policy.", "p0l1cy", "scale-bank", "scalebank.demo", "token.ci"])
def test_name_that_resembles_a_built_in_actor_is_reserved(api, name):
    assert get_error(api.post("/v1/people", json={"name": name})) == (409, "name_reserved")


@pytest.mark.parametrize("name", ["policy@example.org", "operator2", "token.team@example.org"])
def test_name_that_only_contains_a_reserved_word_is_accepted(api, name):
    assert api.post("/v1/people", json={"name": name}).status_code == 201


def test_existing_account_with_a_reserved_name_works_under_a_distinct_actor_name(server, api):
    with psycopg.connect(server.database_url) as connection:
        connection.execute("INSERT INTO person (name, operator, disabled) VALUES ('policy', false, false)")
    bank = Bank(api)
    bank.send("PUT", "/members/policy", json={"role": "admin"})
    person = sign_in_with_new_link(server, api, "policy")
    Bank(person.api, bank.key).policy(min_anchors=4)
    assert bank.events()[-1]["actor"] == "person:policy"
    token = create_token(server, person.api, {bank.key: "reader"})
    assert token.api.get("/v1/me").json()["behind"] == "policy"
    change = {"current": PASSWORD, "password": "another long passphrase"}
    assert get_error(token.api.post("/v1/me/password", json=change)) == (403, "forbidden")
    assert person.api.post("/v1/me/password", json=change).json()["person"] == "policy"


def test_invite_command_creates_an_operator_only_with_the_option(server, api):
    name = generate_name("person")
    result = run_invite(server.database_url, name)
    assert (result.returncode, result.stdout, "person_not_found" in result.stderr) == (1, "", True)
    assert "/sign-in?link=" in run_invite(server.database_url, name, "--new-operator").stdout
    assert api.patch(f"/v1/people/{name}", json={}).json()["operator"] is True
    assert "person_exists" in run_invite(server.database_url, name, "--new-operator").stderr


def test_invite_admin_creates_the_first_operator_and_can_be_repeated(sessions):
    with sessions.begin() as session:
        for _ in range(2):
            link = people.invite_from_host(Call(session, OPERATOR), NewPerson(name="admin"), "")
        assert (link.person, link.purpose) == ("admin", "invitation")
        assert session.execute(select(Person.name, Person.operator)).all() == [("admin", True)]


def test_invite_admin_creates_no_second_operator(sessions):
    with sessions.begin() as session:
        people.create(Call(session, OPERATOR), NewPerson(name="lead", operator=True))
        with pytest.raises(NotFound):
            people.invite_from_host(Call(session, OPERATOR), NewPerson(name="admin"), "")
