"""Where a webhook may be sent, and the one request that sends it."""

import asyncio
import ipaddress
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress

import httpx

from scalebank.errors import Refusal
from scalebank.settings import Settings

TIMEOUT_SECONDS = 15.0
_EMBEDDING_IPV4 = [ipaddress.ip_network(prefix) for prefix in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]


def check(url: httpx.URL) -> None:
    """Refuse what can be seen to be private without looking anything up. `post` checks the rest."""
    if url.userinfo:
        raise Refusal(
            "forbidden_destination", "A webhook's address may not hold a password. Verify its signature."
        )
    if url.host.rstrip(".").split(".")[-1] == "localhost":
        _check_address(url, "127.0.0.1")
    try:
        ipaddress.ip_address(url.host)
    except ValueError:
        return
    _check_address(url, url.host)


def post(url: httpx.URL, headers: Mapping[str, str], body: bytes) -> httpx.Response:
    """Send one request, and return the response without reading its body.

    It connects to an address that it checked, so a name cannot be re-pointed between.

    Raises:
        TimeoutError: The response headers were incomplete after `TIMEOUT_SECONDS`.
    """
    host = url.raw_host.decode()
    addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    for address in addresses:
        _check_address(url, address)
    return asyncio.run(_post_to_addresses(url, addresses, headers, body))


async def _post_to_addresses(
    url: httpx.URL, addresses: Sequence[str], headers: Mapping[str, str], body: bytes
) -> httpx.Response:
    # httpx's own timeout applies per read, so a receiver that sends slowly could exceed it without limit.
    async with (
        httpx.AsyncClient(timeout=None, verify=httpx.create_ssl_context(), trust_env=False) as client,
        asyncio.timeout(TIMEOUT_SECONDS),
    ):

        async def send_request(address: str) -> httpx.Response:
            async with client.stream(
                "POST",
                url.copy_with(host=address),
                headers={**headers, "Host": url.netloc.decode()},
                content=body,
                extensions={"sni_hostname": url.raw_host.decode()},
            ) as response:
                return response

        for address in addresses[:-1][:2]:
            with suppress(httpx.ConnectError):
                return await send_request(address)
        return await send_request(addresses[-1])


def _check_address(url: httpx.URL, text: str) -> None:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        embedded = any(address in network for network in _EMBEDDING_IPV4)
        address = (
            ipaddress.IPv4Address(int(address) & 0xFFFFFFFF) if embedded else address.sixtofour or address
        )
    site_local = isinstance(address, ipaddress.IPv6Address) and address.is_site_local
    if (
        not address.is_global or address.is_multicast or site_local
    ) and not Settings().allow_private_webhooks:
        raise Refusal(
            "forbidden_destination",
            f"'{url.host}' is a private or loopback address. Use a public one, "
            "or have the operator set SCALEBANK_ALLOW_PRIVATE_WEBHOOKS.",
        )
