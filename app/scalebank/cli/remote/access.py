"""`scalebank whoami`, `sign-in`, `tokens`, `people` and `webhooks`. A secret is printed alone on its line."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from scalebank.cli import output
from scalebank.cli.arguments import pairs
from scalebank.cli.remote.command import Key, command, group
from scalebank.cli.remote.setup import Person
from scalebank.client import Bank, Client
from scalebank.contract import access
from scalebank.contract import webhooks as hooks


@command()
def whoami(client: Client) -> access.Identity:
    """\b
    Example:
      SCALEBANK_URL=http://127.0.0.1:8000 scalebank whoami
    """
    return client.me()


@command(show=lambda session: output.line(session.token))
def sign_in(client: Client, person: Person) -> access.SignedIn:
    """It asks for the password. The token lasts as long as a session of the console.

    \b
    Example:
      export SCALEBANK_TOKEN="$(scalebank sign-in analyst@example.org)"
    """
    return client.sign_in(person, typer.prompt("Password", hide_input=True, err=True))


@command(show=lambda issued: output.line(issued.token))
def create_token(
    client: Client,
    key: Key,
    role: Annotated[
        list[str], typer.Option(metavar="BANK=ROLE", help="reader, analyst or admin. May be repeated.")
    ],
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, metavar="N", help="Until it expires. By default never.")
    ] = None,
) -> access.IssuedToken:
    """Make a token, and print it this once.

    \b
    Example:
      scalebank tokens create test-platform --role maths=reader --days 365
    """
    expiry = datetime.now(UTC) + timedelta(days=days) if days else None
    return client.tokens.create(key=key, roles=dict(pairs(role, "--role")), expires_at=expiry)


@command()
def list_tokens(client: Client) -> Iterator[access.Token]:
    """List your tokens, and those that reach a bank where you are an admin.

    \b
    Example:
      scalebank tokens list
    """
    return client.tokens.list()


@command()
def revoke_token(client: Client, key: Key) -> access.Token:
    """Revoke a token, and every token that was made with it.

    A bank's admin who does not own the token revokes only its roles in their own banks.

    \b
    Example:
      scalebank tokens revoke test-platform
    """
    return client.tokens.revoke(key)


@command()
def add_person(
    client: Client,
    person: Person,
    operator: Annotated[bool, typer.Option("--operator", help="An admin of every bank.")] = False,
) -> access.Person:
    """Add a person. `scalebank bank grant` gives them a role.

    \b
    Example:
      scalebank people add analyst@example.org
    """
    return client.people.create(person, operator=operator)


@command()
def list_people(client: Client) -> Iterator[access.Person]:
    """List people and their roles.

    \b
    Example:
      scalebank people list
    """
    return client.people.list()


@command()
def change_person(client: Client, person: Person, change: access.PersonChange) -> access.Person:
    """Disable or enable a person, or change whether they are an operator.

    \b
    Example:
      scalebank people change analyst@example.org --disabled
    """
    return client.people.change(person, change)


@command(show=lambda link: output.line(link.url))
def invite_person(client: Client, person: Person) -> access.SignInLink:
    """Print a one-time link with which a new person sets their first password.

    \b
    Example:
      scalebank people invite analyst@example.org
    """
    return client.people.issue_link(person, purpose="invitation")


@command(show=lambda link: output.line(link.url))
def reset_password(client: Client, person: Person) -> access.SignInLink:
    """Print a one-time link with which a person replaces their password.

    \b
    Example:
      scalebank people reset-password analyst@example.org
    """
    return client.people.issue_link(person, purpose="password_reset")


@command(show=lambda webhook: output.line(webhook.secret))
def create_webhook(bank: Bank, request: hooks.NewWebhook) -> hooks.WebhookWithSecret:
    """Send a bank's changes to a URL, and print the secret that signs them.

    \b
    Example:
      scalebank webhooks create platform --url https://platform.example/scalebank --kinds release.published
    """
    return bank.webhooks.create(request)


@command()
def list_webhooks(bank: Bank) -> Iterator[hooks.Webhook]:
    """List a bank's webhooks.

    \b
    Example:
      scalebank webhooks list
    """
    return bank.webhooks.list()


@command()
def deliveries(bank: Bank, key: Key) -> Iterator[hooks.Delivery]:
    """List a webhook's attempts, newest first.

    \b
    Example:
      scalebank webhooks deliveries platform
    """
    return bank.webhooks.deliveries(key)


@command(show=lambda result: output.line(f"Changes queued for delivery: {len(result.sequences)}"))
def redeliver_events(bank: Bank, key: Key, request: hooks.NewRedelivery) -> hooks.Redelivery:
    """Send the failed changes again, or only the one that --sequence names.

    \b
    Examples:
      scalebank webhooks redeliver platform
      scalebank webhooks redeliver platform --sequence 12
    """
    return bank.webhooks.redeliver(key, request.sequence)


@command()
def enable_webhook(bank: Bank, key: Key) -> hooks.Webhook:
    """Enable a disabled webhook. `redeliver` then sends what it missed.

    \b
    Example:
      scalebank webhooks enable platform
    """
    return bank.webhooks.set_enabled(key, True)


@command()
def disable_webhook(bank: Bank, key: Key) -> hooks.Webhook:
    """Stop sending to a webhook, and keep its secret and history.

    \b
    Example:
      scalebank webhooks disable platform
    """
    return bank.webhooks.set_enabled(key, False)


@command(show=lambda webhook: output.line(webhook.secret))
def rotate_secret(bank: Bank, key: Key, request: hooks.SecretRotation) -> hooks.WebhookWithSecret:
    """Replace a webhook's signing secret, and print the new one.

    \b
    Example:
      scalebank webhooks rotate-secret platform --overlap-hours 48
    """
    return bank.webhooks.rotate_secret(key, request)


@command()
def remove_webhook(bank: Bank, key: Key) -> None:
    """Remove a webhook.

    \b
    Example:
      scalebank webhooks remove platform
    """
    bank.webhooks.remove(key)
    output.note(f"Bank '{bank.key}' has no webhook '{key}' now.")


tokens = group({"Commands": {"create": create_token, "list": list_tokens, "revoke": revoke_token}})
people = group(
    {
        "Commands": {
            "add": add_person,
            "list": list_people,
            "change": change_person,
            "invite": invite_person,
            "reset-password": reset_password,
        }
    }
)
webhooks = group(
    {
        "Commands": {
            "create": create_webhook,
            "list": list_webhooks,
            "deliveries": deliveries,
            "redeliver": redeliver_events,
            "enable": enable_webhook,
            "disable": disable_webhook,
            "rotate-secret": rotate_secret,
            "remove": remove_webhook,
        }
    }
)
