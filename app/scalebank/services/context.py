"""Who is calling, in which transaction, and whether they may."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, bindparam, select
from sqlalchemy.orm import Session

from scalebank.contract.base import Role
from scalebank.db.tables.banks import Bank
from scalebank.errors import Forbidden, NotFound

_RANKS = {role: rank for rank, role in enumerate(Role)}
# Built once: nearly every request runs one of them.
_BANK = select(Bank).where(Bank.key == bindparam("key"))
_BANK_LOCKED = _BANK.with_for_update(key_share=True).execution_options(populate_existing=True)


@dataclass(frozen=True)
class Actor:
    """`name` goes into the audit trail. An operator is an admin of every bank, and may create banks."""

    name: str
    roles: Mapping[str, Role] = field(default_factory=dict)
    operator: bool = False
    behind: str | None = None
    """For a token, the person or the first token that it comes from."""
    person: str | None = None
    """The person who owns the credential. None for the admin token and every token derived from it."""
    token_key: str | None = None
    """The key of the token, if the credential is one from the `token` table."""

    @property
    def identity(self) -> str:
        """The same for a person and all of their tokens: compare this to tell two people apart."""
        return self.behind or self.name

    def may(self, bank: str, role: Role) -> bool:
        return self.operator or (bank in self.roles and _RANKS[self.roles[bank]] >= _RANKS[role])

    def require(self, bank: str, role: Role) -> None:
        if not self.may(bank, role):
            raise Forbidden(
                "forbidden", f"This needs the {role} role in bank '{bank}'. Ask one of its admins."
            )

    def require_operator(self) -> None:
        if not self.operator:
            raise Forbidden("forbidden", "Only an operator of this server may do this.")


OPERATOR = Actor("operator", operator=True)
"""Whoever holds the server's admin token."""

SYSTEM = Actor("scalebank", operator=True)
"""The server itself, in scheduled work."""

POLICY = Actor("policy")
"""A bank's policy, in automatic approval."""

_RESERVED_PREFIX = re.compile(rf"(token|{SYSTEM.name})[._+-][^@]*")
_CONFUSABLE_CHARACTERS = str.maketrans("01i", "oll", "._@+-")


def is_reserved_name(name: str) -> bool:
    """Return True if the lowercase `name` could be mistaken for a built-in actor or a token."""
    reserved_names = {actor.name.translate(_CONFUSABLE_CHARACTERS) for actor in (OPERATOR, SYSTEM, POLICY)}
    return name.translate(_CONFUSABLE_CHARACTERS) in reserved_names or bool(_RESERVED_PREFIX.fullmatch(name))


@dataclass(frozen=True)
class Call:
    """One transaction on an actor's behalf. Services never commit: whoever made the call does."""

    session: Session
    actor: Actor


def open_bank(call: Call, key: str, role: Role, *, write: bool = False) -> Bank:
    """The bank, if the actor holds the role. With `write`, other writers wait until the commit."""
    call.actor.require(key, role)
    bank = call.session.scalar(_BANK_LOCKED if write else _BANK, {"key": key})
    if bank is None:
        raise NotFound("bank_not_found", f"There is no bank '{key}'. Create it first.")
    return bank


def lock_banks(session: Session, *conditions: ColumnElement[bool]) -> Sequence[Bank]:
    """Lock the matching banks for writing, without a permission check, in key order to avoid deadlocks."""
    query = select(Bank).where(*conditions).order_by(Bank.key.collate("C")).with_for_update(key_share=True)
    return session.scalars(query.execution_options(populate_existing=True)).all()
