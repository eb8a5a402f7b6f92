"""The console's cookies behind a reverse proxy that terminates TLS."""

import ssl
from contextlib import contextmanager

import httpx
import pytest

from scalebank.console import cookies
from tests.accounts import create_person
from tests.console.browsing import PASSWORD
from tests.console.visitor import Visitor
from tests.loopback import create_certificate, serve_http


@contextmanager
def open_through_proxy(server, certificate_path):
    """Yield a visitor who connects over TLS, through a proxy that sets the documented headers."""

    def forward_request(method, path, headers, body):
        headers |= {"X-Forwarded-For": "127.0.0.1", "X-Forwarded-Proto": "https"}
        response = transport.handle_request(
            httpx.Request(method, server.url + path, headers=headers, content=body)
        )
        return response.status_code, response.headers.multi_items(), b"".join(response.iter_raw())

    context = ssl.create_default_context(cafile=certificate_path)
    with httpx.HTTPTransport() as transport, serve_http(forward_request, certificate_path) as port:
        visitor = Visitor(server)
        options = {"verify": context, "trust_env": False, "follow_redirects": True}
        with httpx.Client(base_url=f"https://127.0.0.1:{port}", **options) as visitor.client:
            yield visitor


@pytest.fixture(scope="module")
def person(server, api):
    return create_person(server, api)


def test_every_cookie_is_secure_behind_a_tls_proxy(server, person, tmp_path):
    cookie_headers = []
    with open_through_proxy(server, create_certificate(tmp_path, "IP:127.0.0.1")) as visitor:
        visitor.client.event_hooks["response"] = [
            lambda response: cookie_headers.extend(response.headers.get_list("Set-Cookie"))
        ]
        page = visitor.press("/account", "Sign in", name=person.name, password=PASSWORD)
        assert (page.url.scheme, page.url.path) == ("https", "/account")
        # The same client and host without TLS: the cookie is withheld, so the request is not signed in.
        assert visitor.client.get(f"{server.url}/account", follow_redirects=False).status_code == 303
        visitor.press(page, "Sign out")
        assert cookies.SESSION not in visitor.client.cookies
    names = {header.partition("=")[0] for header in cookie_headers}
    assert names == {cookies.SESSION, cookies.VISIT, cookies.NOTICE}
    for header in cookie_headers:
        assert {"Secure", "HttpOnly", "SameSite=lax"} <= set(header.split("; ")), header


def test_session_cookie_is_not_secure_over_plain_http(server, person):
    visitor = Visitor(server)
    visitor.press("/sign-in", "Sign in", name=person.name, password=PASSWORD)
    assert [cookie.secure for cookie in visitor.client.cookies.jar if cookie.name == cookies.SESSION] == [
        False
    ]
