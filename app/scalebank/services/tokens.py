"""Tokens for programs."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from pydantic_core import to_jsonable_python
from sqlalchemy import ColumnElement, or_, select, true
from sqlalchemy.dialects.postgresql import insert

from scalebank.contract import access as contract
from scalebank.contract.base import Page, Paging, Role
from scalebank.db.tables.access import Grant, Person, Token
from scalebank.db.tables.banks import Bank
from scalebank.errors import Conflict, NotFound, Refusal, Unauthenticated
from scalebank.services import audit, credentials
from scalebank.services.context import OPERATOR, Actor, Call, lock_banks, open_bank
from scalebank.services.paging import page


def create(call: Call, request: contract.NewToken) -> contract.IssuedToken:
    """A person may hand on any role they have. A token may do so only where it is an admin."""
    actor, session = call.actor, call.session
    by_token = actor.token_key is not None
    banks = [
        open_bank(call, key, Role.ADMIN if by_token else role, write=True)
        for key, role in sorted(request.roles.items())
    ]
    secret = credentials.new_secret(credentials.TOKEN)
    new = insert(Token).values(
        key=request.key,
        digest=credentials.digest(secret),
        person_id=session.scalar(select(Person.id).where(Person.name == actor.person)),
        behind=None if actor == OPERATOR else actor.identity,
        created_by=actor.name,
        expires_at=_expiry(request.expires_at, _get_actor_token(call, request.roles) if by_token else None),
    )
    token_id = session.scalar(new.on_conflict_do_nothing().returning(Token.id))
    if token_id is None:
        raise Conflict(
            "token_exists",
            f"A token '{request.key}' exists, and its secret is shown only once. Choose another key.",
        )
    session.add_all(Grant(token_id=token_id, bank_id=bank.id, role=request.roles[bank.key]) for bank in banks)
    shown = _build_token_response(session.get_one(Token, token_id), actor)
    for bank in banks:
        expires_at = to_jsonable_python(shown.expires_at)
        details = {"role": request.roles[bank.key], "behind": shown.behind, "expires_at": expires_at}
        audit.record(call, bank, "token.created", request.key, details)
    return contract.IssuedToken(**dict(shown), token=secret)


def _get_actor_token(call: Call, bank_keys: Collection[str]) -> Token:
    """Read under the banks' locks, so that a token being revoked cannot leave a successor."""
    token = call.session.scalars(select(Token).where(Token.key == call.actor.token_key)).one()
    if token.revoked_at or any(grant.revoked_at for grant in token.grants if grant.bank.key in bank_keys):
        raise Unauthenticated("invalid_token", "This token has been revoked. Get a new one.")
    return token


def _expiry(asked: datetime | None, maker: Token | None) -> datetime | None:
    now = datetime.now(UTC)
    if asked is not None and not now < asked < now + timedelta(days=36525):
        raise Refusal("invalid_expiry", "expires_at must lie in the next 100 years. Omit it for no expiry.")
    return min(filter(None, (asked, maker.expires_at if maker else None)), default=None)


def list_tokens(call: Call, paging: Paging) -> Page[contract.Token]:
    query = select(Token).where(_managed_by(call.actor))
    return page(
        call.session,
        query,
        Token.id,
        paging,
        lambda token: _build_token_response(token, call.actor),
        newest_first=True,
    )


def revoke(call: Call, key: str) -> contract.Token:
    """Revoke the grants that the caller manages, in a token and in every token derived from it.

    An operator and the token's owner manage all of its grants, and anyone else those of the banks where they
    are an admin. A token whose last grant is revoked no longer authenticates.
    """
    token = call.session.scalar(select(Token).where(Token.key == key, _managed_by(call.actor)))
    if token is None:
        raise NotFound("token_not_found", f"There is no token '{key}' among yours or those of your banks.")
    managed_bank_ids = {grant.bank_id for grant in _get_managed_grants(token, call.actor)}
    # All of the token's banks are locked, so that of two concurrent revocations one sees the last grant go.
    lock_banks(call.session, Bank.id.in_([grant.bank_id for grant in token.grants]))
    call.session.expire_all()
    now, pending_tokens = datetime.now(UTC), [] if token.revoked_at else [token]
    while pending_tokens:
        current_token = pending_tokens.pop()
        for grant in current_token.grants:
            if grant.bank_id in managed_bank_ids and grant.revoked_at is None:
                grant.revoked_at = now
                audit.record(call, grant.bank, "token.revoked", current_token.key, {})
        if all(grant.revoked_at for grant in current_token.grants):
            current_token.revoked_at = now
        successors = select(Token).where(Token.created_by == credentials.token_name(current_token.key))
        pending_tokens.extend(call.session.scalars(successors.where(Token.revoked_at.is_(None))))
    credentials.outlast_leases(call.session)
    return _build_token_response(token, call.actor)


def _get_owner_name(actor: Actor) -> str:
    """Return the `Token.behind` of the tokens that `actor` owns. A person's token owns none of theirs."""
    return actor.identity if actor.token_key is None else actor.name


def _managed_by(actor: Actor) -> ColumnElement[bool]:
    """An actor's own tokens, and those that reach a bank where it is an admin."""
    if actor.operator:
        return true()
    banks = [bank for bank in actor.roles if actor.may(bank, Role.ADMIN)]
    is_owner = Token.behind == _get_owner_name(actor)
    return or_(is_owner, Token.grants.any(Grant.bank.has(Bank.key.in_(banks))))


def _get_managed_grants(token: Token, actor: Actor) -> list[Grant]:
    is_owner = token.behind == _get_owner_name(actor) or token.key == actor.token_key
    return [grant for grant in token.grants if is_owner or actor.may(grant.bank.key, Role.ADMIN)]


def _build_token_response(token: Token, actor: Actor) -> contract.Token:
    """Describe `token` from the grants that `actor` manages, so that no field depends on another bank."""
    grants = _get_managed_grants(token, actor)
    revocation_times = [
        revoked_at for grant in grants if (revoked_at := grant.revoked_at or token.revoked_at)
    ]
    revoked_at = max(revocation_times) if len(revocation_times) == len(grants) else None
    roles = {grant.bank.key: Role(grant.role) for grant in grants if revoked_at or not grant.revoked_at}
    effective_roles = {
        bank_key: role
        for bank_key, role in credentials.get_effective_roles(token).items()
        if bank_key in roles
    }
    status: contract.TokenStatus
    if revoked_at:
        status = "revoked"
    elif token.expires_at and token.expires_at <= datetime.now(UTC):
        status = "expired"
    elif token.person and token.person.disabled:
        status = "owner_disabled"
    else:
        status = "active" if effective_roles else "owner_lost_role"
    return contract.Token(
        key=token.key,
        status=status,
        roles=roles,
        effective_roles=effective_roles if status == "active" else {},
        behind=token.behind,
        created_by=token.created_by,
        created_at=token.created_at,
        expires_at=token.expires_at,
        revoked_at=revoked_at,
    )
