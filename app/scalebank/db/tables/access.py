"""People, tokens and their roles. Of each secret, only a hash is stored."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from scalebank.db.tables.banks import Bank
from scalebank.db.tables.base import APPEND_ONLY, Base, Id, Now


class Person(Base):
    """Disabled but never deleted, so that a name in the audit trail always means one person."""

    __tablename__ = "person"

    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str | None]
    operator: Mapped[bool]
    disabled: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[Now]

    memberships: Mapped[list[Membership]] = relationship(back_populates="person", lazy="selectin")


class Membership(Base):
    __tablename__ = "membership"

    person_id: Mapped[int] = mapped_column(ForeignKey("person.id"), primary_key=True)
    bank_id: Mapped[int] = mapped_column(ForeignKey("bank.id"), primary_key=True, index=True)
    role: Mapped[str]

    person: Mapped[Person] = relationship(back_populates="memberships")
    bank: Mapped[Bank] = relationship(lazy="joined", innerjoin=True)


class Token(Base):
    __tablename__ = "token"

    id: Mapped[Id]
    key: Mapped[str] = mapped_column(unique=True)
    digest: Mapped[str] = mapped_column(unique=True)
    person_id: Mapped[int | None] = mapped_column(ForeignKey("person.id"))
    behind: Mapped[str | None]
    """The person, or else the first of the tokens, that this one comes from."""
    created_by: Mapped[str] = mapped_column(index=True)
    created_at: Mapped[Now]
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]

    person: Mapped[Person | None] = relationship(lazy="joined")
    grants: Mapped[list[Grant]] = relationship(lazy="selectin")


class Grant(Base):
    __tablename__ = "token_grant"

    token_id: Mapped[int] = mapped_column(ForeignKey("token.id"), primary_key=True)
    bank_id: Mapped[int] = mapped_column(ForeignKey("bank.id"), primary_key=True, index=True)
    role: Mapped[str]
    revoked_at: Mapped[datetime | None]
    """Set when an admin of this bank revoked the grant without revoking the token's other grants."""

    bank: Mapped[Bank] = relationship(lazy="joined", innerjoin=True)


class IssuedSignInLink(Base):
    """Who issued each sign-in link. The issuer sees its secret, and so could take over the account."""

    __tablename__ = "issued_sign_in_link"
    __table_args__ = (APPEND_ONLY,)

    id: Mapped[Id]
    person_id: Mapped[int] = mapped_column(ForeignKey("person.id"), index=True)
    issued_by: Mapped[str]
    """The issuer's `Actor.identity`."""
    created_at: Mapped[Now]


class Pass(Base):
    """A short-lived secret of a person's: a one-time sign-in link, or a signed-in session."""

    __tablename__ = "pass"

    digest: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    person_id: Mapped[int] = mapped_column(ForeignKey("person.id"), index=True)
    expires_at: Mapped[datetime]

    person: Mapped[Person] = relationship(lazy="joined", innerjoin=True)


class SignInCount(Base):
    """Recent attempts to sign in under one name, from one address, or both."""

    __tablename__ = "sign_in_count"

    digest: Mapped[str] = mapped_column(primary_key=True)
    attempts: Mapped[int]
    expires_at: Mapped[datetime]
