"""People and tokens, created through the REST API."""

import secrets
from dataclasses import dataclass

import httpx

from tests.console.browsing import PASSWORD


@dataclass
class Account:
    """A person's name or a token's key, and a client that authenticates as it."""

    name: str
    api: httpx.Client


def generate_name(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"


def get_error(response):
    return response.status_code, response.json().get("code")


def sign_in_with_new_link(server, issuer_api, name):
    link = issuer_api.post(f"/v1/people/{name}/sign-in-link").raise_for_status().json()
    response = issuer_api.post("/v1/sign-in/link", json={"secret": link["secret"], "password": PASSWORD})
    return Account(name, server.client(response.raise_for_status().json()["token"]))


def create_person(server, operator_api, roles=None, *, operator=False):
    """Create a person with `roles` (bank key to role), and sign them in."""
    name = generate_name("person")
    operator_api.post("/v1/people", json={"name": name, "operator": operator}).raise_for_status()
    account = sign_in_with_new_link(server, operator_api, name)
    for bank_key, role in (roles or {}).items():
        operator_api.put(f"/v1/banks/{bank_key}/members/{name}", json={"role": role}).raise_for_status()
    return account


def create_token(server, creator_api, roles):
    key = generate_name("token")
    response = creator_api.post("/v1/tokens", json={"key": key, "roles": roles}).raise_for_status()
    return Account(key, server.client(response.json()["token"]))
