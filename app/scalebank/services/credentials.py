"""From a secret to the actor who holds it.

Every secret has 256 random bits, so its SHA-256 is safe to store and quick to look up.
"""

import hashlib
import secrets
import time
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, event, func, select
from sqlalchemy.orm import Session

from scalebank.contract.base import Role
from scalebank.db.engine import Sessions
from scalebank.db.tables.access import Pass, Person, SignInCount, Token
from scalebank.errors import Unauthenticated
from scalebank.services.context import Actor, is_reserved_name

TOKEN, SESSION, LINK = "sbt_", "sbs_", "sbl_"
"""Each kind of secret starts with its own mark, which also lets a scanner find one that has leaked."""

LEASE_SECONDS = 0.25
"""For so long after asking, a process may rely on what `authenticate` said."""


def new_secret(kind: str) -> str:
    return kind + secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def outlast_leases(session: Session) -> None:
    """Make the commit wait, so that a change of access holds in every process by the time it is answered."""
    if not event.contains(session, "after_commit", _wait_for_leases):
        event.listen(session, "after_commit", _wait_for_leases)


def _wait_for_leases(_: Session) -> None:
    time.sleep(LEASE_SECONDS)


def authenticate(session: Session, secret: str) -> Actor:
    """The holder of a token, or of a signed-in session."""
    if signed_in := find_pass(session, SESSION, secret):
        return person_actor(signed_in.person)
    token = session.scalar(select(Token).where(Token.digest == digest(secret)))
    if token is None or token.revoked_at or (token.person and token.person.disabled):
        raise Unauthenticated("invalid_token", "This token is unknown or no longer valid. Get a new one.")
    if token.expires_at and token.expires_at <= datetime.now(UTC):
        raise Unauthenticated(
            "token_expired", f"This token expired on {token.expires_at:%Y-%m-%d at %H:%M} UTC. Get a new one."
        )
    return _token_actor(token)


def person_actor(person: Person) -> Actor:
    roles = {membership.bank.key: Role(membership.role) for membership in person.memberships}
    if is_reserved_name(person.name):
        # An account that predates the reservation must not appear as a built-in actor in the audit trail.
        return Actor(f"person:{person.name}", roles, person.operator, behind=person.name, person=person.name)
    return Actor(person.name, roles, person.operator, person=person.name)


def token_name(key: str) -> str:
    """No person's name has a colon."""
    return f"token:{key}"


def get_effective_roles(token: Token) -> dict[str, Role]:
    """Return the token's unrevoked grants, each capped at the current role of the person who owns it."""
    roles = {grant.bank.key: Role(grant.role) for grant in token.grants if grant.revoked_at is None}
    if token.person is None:
        return roles
    owner = person_actor(token.person)
    return {
        bank_key: role if owner.may(bank_key, role) else owner.roles[bank_key]
        for bank_key, role in roles.items()
        if owner.may(bank_key, Role.READER)
    }


def _token_actor(token: Token) -> Actor:
    return Actor(
        token_name(token.key),
        get_effective_roles(token),
        behind=token.behind,
        person=token.person.name if token.person else None,
        token_key=token.key,
    )


def issue_pass(session: Session, kind: str, person: Person, lifetime: timedelta) -> tuple[str, datetime]:
    secret, expiry = new_secret(kind), datetime.now(UTC) + lifetime
    session.add(Pass(digest=digest(secret), kind=kind, person_id=person.id, expires_at=expiry))
    return secret, expiry


def find_pass(session: Session, kind: str, secret: str) -> Pass | None:
    if not secret.startswith(kind):
        return None
    query = select(Pass).where(Pass.digest == digest(secret), Pass.expires_at > func.now())
    found = session.scalar(query)
    return found if found and not found.person.disabled else None


def drop_passes(session: Session, person: Person) -> None:
    """Sign a person out everywhere, and void their links."""
    session.execute(delete(Pass).where(Pass.person_id == person.id))
    outlast_leases(session)


def prune(sessions: Sessions) -> None:
    with sessions.begin() as session:
        session.execute(delete(Pass).where(Pass.expires_at < func.now()))
        session.execute(delete(SignInCount).where(SignInCount.expires_at < func.now()))
