"""Signing in and out, and passwords.

Signing in makes its own transactions, because a failed attempt must be counted although it is refused.
"""

import threading
import unicodedata
from datetime import timedelta

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from pydantic import SecretStr
from sqlalchemy import case, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from scalebank import limits
from scalebank.contract import access as contract
from scalebank.db.engine import Sessions
from scalebank.db.tables.access import Pass, Person, SignInCount
from scalebank.errors import Busy, Forbidden, Unauthenticated
from scalebank.services import credentials, people
from scalebank.services.context import Actor, Call

_SESSION_LIFETIME = timedelta(hours=12)
_WINDOW_MINUTES = 15
_hasher = PasswordHasher()
_hashing = threading.Semaphore(2)  # each hash takes 64 MiB


def with_password(sessions: Sessions, request: contract.SignIn, client: str) -> contract.SignedIn:
    """`client` is the network address that the attempt comes from."""
    with sessions.begin() as session:
        return _start_session(session, _verify(sessions, session, request.name, request.password, client))


def link_holder(sessions: Sessions, secret: str) -> str:
    """Whose link this is, without using it up."""
    with sessions.begin() as session:
        return _link(session, secret).person.name


def with_link(sessions: Sessions, request: contract.SignInByLink, client: str) -> contract.SignedIn:
    with sessions.begin() as session:
        secret = request.secret.get_secret_value()
        person = _link(session, secret).person
        session.refresh(person, with_for_update={"key_share": True})
        _link(session, secret)  # a concurrent request may have used or voided it before the lock was granted
        purpose = people.get_link_purpose(person)
        signed_in = _set_password(session, person, request.password)
        call = Call(session, credentials.person_actor(person))
        people.record_person_event(call, person, "person.link_used", {"purpose": purpose})
        # Whoever forgot their password has probably just used up their attempts.
        session.execute(delete(SignInCount).where(SignInCount.digest.in_(_counters(person.name, client))))
        return signed_in


def change_password(
    sessions: Sessions, actor: Actor, request: contract.PasswordChange, client: str
) -> contract.SignedIn:
    """Ends all of the person's sessions, and starts a new one."""
    if actor.person is None or actor.token_key is not None:
        raise Forbidden("forbidden", "A token has no password. Sign in as a person.")
    with sessions.begin() as session:
        person = _verify(sessions, session, actor.person, request.current, client)
        return _set_password(session, person, request.password)


def sign_out(session: Session, secret: str) -> None:
    session.execute(delete(Pass).where(Pass.digest == credentials.digest(secret)))
    credentials.outlast_leases(session)


def _link(session: Session, secret: str) -> Pass:
    link = credentials.find_pass(session, credentials.LINK, secret)
    if link is None:
        raise Unauthenticated(
            "invalid_link", "This link is used up or too old. Ask an operator for a new one."
        )
    return link


def _verify(sessions: Sessions, session: Session, name: str, password: SecretStr, client: str) -> Person:
    allowed = _counters(name, client) | {credentials.digest(f"* from {client}"): 20 * limits.SIGN_IN_ATTEMPTS}
    with sessions.begin() as counting:
        for counter, most in allowed.items():
            if _count(counting, counter) > most:
                raise Busy("too_many_attempts", f"Too many failed attempts. Wait {_WINDOW_MINUTES} minutes.")
    # The lock keeps an old password from starting a session while it is being replaced.
    enabled = select(Person).where(Person.name == name, ~Person.disabled)
    person = session.scalar(enabled.with_for_update(key_share=True))
    if not _matches(person.password_hash if person else None, password) or person is None:
        raise Unauthenticated("wrong_password", "The name or the password is wrong.")
    for counter in allowed:
        uncount = update(SignInCount).where(SignInCount.digest == counter)
        session.execute(uncount.values(attempts=SignInCount.attempts - 1))
    return person


def _counters(name: str, client: str) -> dict[str, int]:
    """Someone who guesses from one address is stopped long before they can lock the person out elsewhere."""
    return {
        credentials.digest(f"{name} from {client}"): limits.SIGN_IN_ATTEMPTS,
        credentials.digest(f"{name} from anywhere"): 10 * limits.SIGN_IN_ATTEMPTS,
    }


def _count(session: Session, counter: str) -> int:
    """Counted before the password is tried, so that simultaneous guesses gain nothing."""
    expiry = func.now() + timedelta(minutes=_WINDOW_MINUTES)
    current = SignInCount.expires_at > func.now()
    again = {
        "attempts": case((current, SignInCount.attempts + 1), else_=1),
        "expires_at": case((current, SignInCount.expires_at), else_=expiry),
    }
    first = insert(SignInCount).values(digest=counter, attempts=1, expires_at=expiry)
    counted = first.on_conflict_do_update(index_elements=[SignInCount.digest], set_=again)
    return session.scalars(counted.returning(SignInCount.attempts)).one()


def _normal(password: SecretStr) -> str:
    """Keyboards differ in how they compose accented letters."""
    return unicodedata.normalize("NFKC", password.get_secret_value())


def _hash(password: SecretStr) -> str:
    with _hashing:
        return _hasher.hash(_normal(password))


def _matches(stored: str | None, password: SecretStr) -> bool:
    if stored is None:
        _hash(password)  # takes as long as a real check, so that time does not tell which names exist
        return False
    try:
        with _hashing:
            return _hasher.verify(stored, _normal(password))
    except VerifyMismatchError:
        return False


def _set_password(session: Session, person: Person, password: SecretStr) -> contract.SignedIn:
    person.password_hash = _hash(password)
    credentials.drop_passes(session, person)
    return _start_session(session, person)


def _start_session(session: Session, person: Person) -> contract.SignedIn:
    secret, expiry = credentials.issue_pass(session, credentials.SESSION, person, _SESSION_LIFETIME)
    return contract.SignedIn(person=person.name, token=secret, expires_at=expiry)
