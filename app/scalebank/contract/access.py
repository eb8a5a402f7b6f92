"""People, roles, tokens and signing in."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, SecretStr, StringConstraints

from scalebank.contract.base import Answer, Key, Request, Role, example

PersonName = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, to_lower=True, max_length=200, pattern=r"^[A-Za-z0-9][A-Za-z0-9._@+-]*$"
    ),
]
"""A user name or an e-mail address. Letter case does not matter."""

Secret = Annotated[SecretStr, Field(max_length=1000)]
NewPassword = Annotated[SecretStr, Field(min_length=12, max_length=1000)]

SignInLinkPurpose = Literal["invitation", "password_reset"]
TokenStatus = Literal["active", "revoked", "expired", "owner_disabled", "owner_lost_role"]


class Identity(Answer):
    name: str
    """As the audit trail shows it."""
    behind: str | None
    """For a token, the person or the first token that it comes from."""
    operator: bool
    roles: dict[str, Role]


class NewPerson(Request):
    model_config = example(name="analyst@example.org")

    name: PersonName
    operator: bool = False
    """An operator is an admin of every bank, creates banks and manages people."""


class PersonChange(Request):
    model_config = example(disabled=True)

    operator: bool | None = None
    disabled: bool | None = None
    """A disabled person cannot sign in, and their tokens do not work."""


class Person(Answer):
    name: str
    operator: bool
    disabled: bool
    has_password: bool
    roles: dict[str, Role]
    created_at: datetime


class NewRole(Request):
    model_config = example(role="analyst")

    role: Role


class Member(Answer):
    person: str
    role: Role
    disabled: bool = False
    """A disabled person keeps the role, but cannot use it."""


class NewToken(Request):
    model_config = example(key="test-platform", roles={"maths": "reader"})

    key: Key
    roles: dict[Key, Role] = Field(min_length=1, max_length=100)
    """For each bank, at most the role that the caller has there."""
    expires_at: AwareDatetime | None = None


class Token(Answer):
    """A caller who is neither an operator nor the owner sees it only as it applies to their own banks."""

    key: str
    status: TokenStatus
    roles: dict[str, Role]
    """The roles that were granted."""
    effective_roles: dict[str, Role]
    """The roles that the token has now. Empty unless `status` is `active`."""
    behind: str | None
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class IssuedToken(Token):
    token: str = Field(repr=False)
    """Shown this once."""


class SignIn(Request):
    model_config = example(name="analyst@example.org", password="a long passphrase")

    name: PersonName
    password: Secret


class SignInByLink(Request):
    model_config = example(secret="sbl_...", password="a long passphrase")

    secret: Secret
    password: NewPassword
    """The person's password from now on."""


class PasswordChange(Request):
    model_config = example(current="a long passphrase", password="a longer passphrase")

    current: Secret
    password: NewPassword


class NewSignInLink(Request):
    model_config = example(purpose="invitation")

    purpose: SignInLinkPurpose | None = None
    """`invitation` requires that the person has no password yet, and `password_reset` that they have one."""


class SignInLink(Answer):
    person: str
    purpose: SignInLinkPurpose
    url: str = Field(repr=False)
    secret: str = Field(repr=False)
    expires_at: datetime


class SignedIn(Answer):
    person: str
    token: str = Field(repr=False)
    """The session's secret: a bearer token, or the console's cookie."""
    expires_at: datetime
