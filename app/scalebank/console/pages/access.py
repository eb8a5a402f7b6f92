"""People, roles, tokens and webhooks."""

from datetime import UTC, datetime, timedelta
from typing import get_args

from fastapi import Response
from pydantic import Field

from scalebank.api.dependencies import Calling, Shared
from scalebank.console.routing import admin, operator, signed_in
from scalebank.console.view import View, Viewing, everything
from scalebank.contract.access import (
    NewPerson,
    NewRole,
    NewSignInLink,
    NewToken,
    PersonChange,
    PersonName,
    SignInLink,
)
from scalebank.contract.base import Request
from scalebank.contract.webhooks import ChangeKind, NewRedelivery, NewWebhook, SecretRotation, WebhookChange
from scalebank.errors import Refusal
from scalebank.services import banks, people, tokens, webhooks


class _Membership(NewRole):
    person: PersonName


class _Lifetime(Request):
    days: int | None = Field(default=None, ge=1, le=36_000)


@operator.get("/people")
def people_page(call: Calling, view: Viewing) -> Response:
    return view.page("people.html", people=people.list_people(call, view.paging), NewPerson=NewPerson)


@operator.post("/people")
def add_person(call: Calling, view: Viewing, shared: Shared) -> Response:
    person = people.create(call, view.read(NewPerson, operator=False))
    return _render_link(view, people.issue_link(call, person.name, shared.settings.address, "invitation"))


@operator.get("/people/{person}")
def show_person(call: Calling, view: Viewing, person: str) -> Response:
    return view.page("person.html", person=people.get_person(call, person))


@operator.post("/people/{person}")
def edit_person(call: Calling, view: Viewing, person: str) -> Response:
    request = view.read(PersonChange)
    if request.operator and view.text("confirmation").lower() != person.lower():
        raise Refusal("confirmation_required", f"Type '{person}' to confirm that they become an operator.")
    changed = people.change(call, person, request)
    return view.done("/people", f"The rights of {changed.name} are changed.")


@operator.post("/people/{person}/link")
def issue_sign_in_link(call: Calling, view: Viewing, shared: Shared, person: str) -> Response:
    purpose = view.read(NewSignInLink).purpose or "invitation"
    return _render_link(view, people.issue_link(call, person, shared.settings.address, purpose))


def _render_link(view: View, link: SignInLink) -> Response:
    title = "Invitation" if link.purpose == "invitation" else "Password reset"
    instructions = (
        f"Send {link.person} this {title.lower()} link. "
        f"It works once, until {link.expires_at:%Y-%m-%d %H:%M} UTC."
    )
    return view.fragment("secret.html", title, secret=link.url, about=instructions, back="/people")


@signed_in.get("/tokens")
def tokens_page(call: Calling, view: Viewing) -> Response:
    listed = tokens.list_tokens(call, view.paging)
    return view.page("tokens.html", tokens=listed, banks=everything(banks.listed, call), NewToken=NewToken)


@signed_in.post("/tokens")
def add_token(call: Calling, view: Viewing) -> Response:
    days = view.read(_Lifetime).days
    roles = {
        name.removeprefix("role-"): role for name, role in view.values.items() if name[:5] == "role-" and role
    }
    expiry = datetime.now(UTC) + timedelta(days) if days else None
    token = tokens.create(call, view.read(NewToken, roles=roles, expires_at=expiry))
    about = f"Copy the token {token.key} now. It is shown only this once."
    return view.fragment("secret.html", "New token", secret=token.token, about=about, back="/tokens")


@signed_in.post("/tokens/{key}/revoke")
def end_token(call: Calling, view: Viewing, key: str) -> Response:
    token = tokens.revoke(call, key)
    return view.done("/tokens", f"The token {token.key} is revoked in {', '.join(token.roles)}.")


@admin.get("/members")
def members_page(call: Calling, view: Viewing, bank: str) -> Response:
    known = [person.name for person in everything(people.list_people, call)] if call.actor.operator else []
    members = people.list_members(call, bank, view.paging)
    return view.page("members.html", members=members, known=known, Membership=_Membership)


@admin.post("/members")
def grant_role(call: Calling, view: Viewing, bank: str) -> Response:
    wanted = view.read(_Membership)
    member = people.set_role(call, bank, wanted.person, wanted.role)
    return view.done(f"{view.at}/members", f"{member.person} now has the {member.role} role.")


@admin.post("/members/{person}/remove")
def take_role(call: Calling, view: Viewing, bank: str, person: str) -> Response:
    people.remove_role(call, bank, person)
    return view.done(f"{view.at}/members", f"{person} has no role here now.")


@admin.get("/webhooks")
def webhooks_page(call: Calling, view: Viewing, bank: str) -> Response:
    listed = webhooks.listed(call, bank, view.paging)
    return view.page("webhooks.html", webhooks=listed, kinds=get_args(ChangeKind), NewWebhook=NewWebhook)


@admin.post("/webhooks")
def add_webhook(call: Calling, view: Viewing, bank: str) -> Response:
    webhook = webhooks.create(call, bank, view.read(NewWebhook))
    about = f"Give the receiver of {webhook.key} this secret, with which it verifies signatures."
    back = f"{view.at}/webhooks"
    return view.fragment("secret.html", "New webhook", secret=webhook.secret, about=about, back=back)


@admin.get("/webhooks/{key}")
def deliveries_page(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    return view.page(
        "deliveries.html",
        webhook=webhooks.get_webhook(call, bank, key),
        deliveries=webhooks.deliveries(call, bank, key, view.paging),
        SecretRotation=SecretRotation,
    )


@admin.post("/webhooks/{key}")
def edit_webhook(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    request = view.read(WebhookChange)
    webhooks.change_webhook(call, bank, key, request)
    notice = f"The webhook {key} is {'enabled' if request.enabled else 'disabled'}."
    return view.done(f"{view.at}/webhooks/{key}", notice)


@admin.post("/webhooks/{key}/redeliver")
def request_redelivery(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    redelivery = webhooks.redeliver_events(call, bank, key, view.read(NewRedelivery))
    return view.done(
        f"{view.at}/webhooks/{key}", f"Changes queued for delivery: {len(redelivery.sequences)}."
    )


@admin.post("/webhooks/{key}/rotate-secret")
def replace_webhook_secret(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    webhook = webhooks.rotate_secret(call, bank, key, view.read(SecretRotation))
    overlap_end = webhook.previous_secret_expires_at
    validity = f"also signs until {overlap_end:%Y-%m-%d %H:%M} UTC" if overlap_end else "no longer signs"
    instructions = f"Give the receiver of {key} this secret. The old one {validity}."
    webhook_path = f"{view.at}/webhooks/{key}"
    return view.fragment(
        "secret.html", "New secret", secret=webhook.secret, about=instructions, back=webhook_path
    )


@admin.post("/webhooks/{key}/remove")
def drop_webhook(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    webhooks.remove(call, bank, key)
    return view.done(f"{view.at}/webhooks", f"The webhook {key} is removed.")
