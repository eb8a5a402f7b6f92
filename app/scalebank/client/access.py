"""People, roles, tokens and webhooks."""

from collections.abc import Iterator

from scalebank.client.address import Resource, build, read
from scalebank.contract import access, webhooks
from scalebank.contract.base import Page


class People(Resource):
    def create(self, name: str, *, operator: bool = False) -> access.Person:
        """Create a person. Raises `Conflict` if `name` exists, in any letter case."""
        return self._at.post(access.Person, build(access.NewPerson, name=name, operator=operator), once=True)

    def list(self) -> Iterator[access.Person]:
        return self._at.pages(Page[access.Person])

    def change(
        self, name: str, request: access.PersonChange | None = None, **fields: object
    ) -> access.Person:
        return read(
            access.Person, self._at(name).send("PATCH", build(access.PersonChange, request, **fields))
        )

    def issue_link(self, name: str, *, purpose: access.SignInLinkPurpose | None = None) -> access.SignInLink:
        """A link with which the person sets a password, once. It voids their earlier links.

        `purpose="invitation"` requires that they have no password, and `"password_reset"` that they have one.
        """
        request = build(access.NewSignInLink, purpose=purpose)
        return self._at(name, "sign-in-link").post(access.SignInLink, request, once=True)


class Tokens(Resource):
    def create(self, request: access.NewToken | None = None, **fields: object) -> access.IssuedToken:
        """The secret is shown this once. If the answer is lost, revoke the token and make another."""
        return self._at.post(access.IssuedToken, build(access.NewToken, request, **fields), once=True)

    def list(self) -> Iterator[access.Token]:
        return self._at.pages(Page[access.Token])

    def revoke(self, key: str) -> access.Token:
        """Also revokes every token that was made with this one.

        A bank's admin who does not own the token revokes only its roles in their own banks.
        """
        return read(access.Token, self._at(key).send("DELETE"))


class Members(Resource):
    def list(self) -> Iterator[access.Member]:
        return self._at.pages(Page[access.Member])

    def set(self, person: str, role: str) -> access.Member:
        return read(access.Member, self._at(person).send("PUT", build(access.NewRole, role=role)))

    def remove(self, person: str) -> None:
        self._at(person).send("DELETE")


class Webhooks(Resource):
    def create(
        self, request: webhooks.NewWebhook | None = None, **fields: object
    ) -> webhooks.WebhookWithSecret:
        return self._at.post(webhooks.WebhookWithSecret, build(webhooks.NewWebhook, request, **fields))

    def list(self) -> Iterator[webhooks.Webhook]:
        return self._at.pages(Page[webhooks.Webhook])

    def get(self, key: str) -> webhooks.Webhook:
        return self._at(key).get(webhooks.Webhook)

    def set_enabled(self, key: str, enabled: bool) -> webhooks.Webhook:
        """Enable or disable a webhook. After enabling it, `redeliver` sends the changes that it missed."""
        request = build(webhooks.WebhookChange, enabled=enabled)
        return read(webhooks.Webhook, self._at(key).send("PATCH", request))

    def rotate_secret(
        self, key: str, request: webhooks.SecretRotation | None = None, **fields: object
    ) -> webhooks.WebhookWithSecret:
        """Replace the signing secret. The old one also signs for `overlap_hours`."""
        rotation = build(webhooks.SecretRotation, request, **fields)
        return self._at(key, "rotate-secret").post(webhooks.WebhookWithSecret, rotation, once=True)

    def redeliver(self, key: str, sequence: int | None = None) -> webhooks.Redelivery:
        """Send the change `sequence` again or, by default, every change whose last attempt failed."""
        request = build(webhooks.NewRedelivery, sequence=sequence)
        return self._at(key, "redeliver").post(webhooks.Redelivery, request, once=True)

    def remove(self, key: str) -> None:
        self._at(key).send("DELETE")

    def deliveries(self, key: str) -> Iterator[webhooks.Delivery]:
        """Each attempt, newest first."""
        return self._at(key, "deliveries").pages(Page[webhooks.Delivery])
