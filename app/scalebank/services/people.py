"""People and their roles.

Only operators add people and issue sign-in links: a bank's admin who could do so could also pose as
the second person that an approval needs.
"""

import logging
from collections.abc import Mapping
from datetime import timedelta

from sqlalchemy import delete, exists, select
from sqlalchemy.dialects.postgresql import insert

from scalebank.contract import access as contract
from scalebank.contract.base import Page, Paging, Role
from scalebank.db.tables.access import IssuedSignInLink, Membership, Pass, Person
from scalebank.db.tables.banks import Bank
from scalebank.errors import Conflict, NotFound
from scalebank.services import audit, credentials
from scalebank.services.context import Call, is_reserved_name, lock_banks, open_bank
from scalebank.services.paging import page

SIGN_IN_PATH = "/sign-in"
"""The console's page, which takes a link's secret as `?link=`."""

_LINK_LIFETIME = timedelta(days=3)
_FIRST_OPERATOR = "admin"
log = logging.getLogger(__name__)


def create(call: Call, request: contract.NewPerson) -> contract.Person:
    """Create a person without a password.

    Raises:
        Conflict: `request.name` is reserved or in use. A repeated request conflicts too, because it cannot
            be told apart from a request for a second person of the same name.
    """
    call.actor.require_operator()
    if is_reserved_name(request.name):
        raise Conflict(
            "name_reserved",
            f"The name '{request.name}' is reserved: it resembles one of the server's own actors in the "
            "audit trail. Choose another name.",
        )
    statement = insert(Person).values(name=request.name, operator=request.operator).on_conflict_do_nothing()
    if call.session.scalar(statement.returning(Person.id)) is None:
        raise Conflict(
            "person_exists",
            f"A person named '{request.name}' already exists (names are case-insensitive). Choose another "
            "name for a new person, or reset the existing person's password.",
        )
    person = _find(call, request.name)
    record_person_event(call, person, "person.created", {"operator": person.operator})
    return _show(person)


def get_person(call: Call, name: str) -> contract.Person:
    call.actor.require_operator()
    return _show(_find(call, name))


def list_people(call: Call, paging: Paging) -> Page[contract.Person]:
    call.actor.require_operator()
    return page(call.session, select(Person), Person.id, paging, _show)


def change(call: Call, name: str, request: contract.PersonChange) -> contract.Person:
    call.actor.require_operator()
    person = _find(call, name, lock=True)
    changes = {
        field: value
        for field, value in (("operator", request.operator), ("disabled", request.disabled))
        if value not in (None, getattr(person, field))
    }
    if changes:
        details: dict[str, object] = dict(changes)
        if changes.get("operator"):
            details["sign_in_link_issued_by"] = _get_last_link_issuer(call, person)
        record_person_event(call, person, "person.changed", details, all_banks="operator" in changes)
        for field, value in changes.items():
            setattr(person, field, value)
        credentials.drop_passes(call.session, person)
    return _show(person)


def issue_link(
    call: Call, name: str, address: str, purpose: contract.SignInLinkPurpose | None = None
) -> contract.SignInLink:
    """Issue a one-time link with which a person sets a password, and void their earlier links.

    Raises:
        Conflict: The person is disabled, or `purpose` does not match whether they have a password.
    """
    call.actor.require_operator()
    person = _find(call, name, lock=True)
    if person.disabled:
        raise Conflict("person_disabled", f"'{person.name}' is disabled. Enable them first.")
    if purpose == "invitation" and person.password_hash is not None:
        raise Conflict(
            "password_already_set",
            f"'{person.name}' already has a password, so an invitation would hand over their account. "
            "Add a new person under another name, or request a password reset.",
        )
    if purpose == "password_reset" and person.password_hash is None:
        raise Conflict("password_not_set", f"'{person.name}' has no password to reset. Invite them instead.")
    link = _replace_link(call, person, address)
    record_person_event(call, person, "person.link_issued", {"purpose": link.purpose})
    return link


def invite_from_host(call: Call, request: contract.NewPerson, address: str) -> contract.SignInLink:
    """Issue a link for `scalebank invite`.

    The person is created only if `request.operator` is set, or as the first operator of a new server.
    """
    is_first_operator = request.name == _FIRST_OPERATOR and not call.session.scalar(
        select(exists().where(Person.operator | (Person.name == _FIRST_OPERATOR)))
    )
    if request.operator or is_first_operator:
        create(call, contract.NewPerson(name=request.name, operator=True))
    return issue_link(call, request.name, address)


def first_link(call: Call, address: str) -> contract.SignInLink | None:
    """A link for the first operator, until someone has set a password."""
    settled = Person.password_hash.is_not(None) | ((Person.name == _FIRST_OPERATOR) & Person.disabled)
    if call.session.scalar(select(Person.id).where(settled).limit(1)):
        return None
    if not call.session.scalar(select(exists().where(Person.name == _FIRST_OPERATOR))):
        create(call, contract.NewPerson(name=_FIRST_OPERATOR, operator=True))
    # Only the use of this link is an audit event, so that a restart does not append to every bank's trail.
    return _replace_link(call, _find(call, _FIRST_OPERATOR, lock=True), address)


def list_members(call: Call, bank_key: str, paging: Paging) -> Page[contract.Member]:
    bank = open_bank(call, bank_key, Role.ADMIN)
    query = select(Membership).where(Membership.bank_id == bank.id)
    return page(
        call.session,
        query,
        Membership.person_id,
        paging,
        lambda membership: _build_member(membership.person, Role(membership.role)),
    )


def set_role(call: Call, bank_key: str, name: str, role: Role) -> contract.Member:
    bank = open_bank(call, bank_key, Role.ADMIN, write=True)
    person = _find(call, name)
    before = credentials.person_actor(person).roles.get(bank.key)
    if before != role:
        call.session.merge(Membership(person_id=person.id, bank_id=bank.id, role=role))
        issuer = _get_last_link_issuer(call, person)
        details = {"role": role, "before": before, "sign_in_link_issued_by": issuer}
        audit.record(call, bank, "role.granted", person.name, details)
        credentials.outlast_leases(call.session)
    return _build_member(person, role)


def remove_role(call: Call, bank_key: str, name: str) -> None:
    bank = open_bank(call, bank_key, Role.ADMIN, write=True)
    person = _find(call, name)
    if membership := call.session.get(Membership, (person.id, bank.id)):
        audit.record(call, bank, "role.removed", person.name, {"before": membership.role})
        call.session.delete(membership)
        credentials.outlast_leases(call.session)


def record_person_event(
    call: Call, person: Person, kind: str, details: Mapping[str, object], *, all_banks: bool = False
) -> None:
    """Record an event in each bank that `person` can access, and in the log, since there may be none.

    A caller that updates `person` must lock that row first: the lock order is person, then banks.
    """
    log.info(kind, extra={"actor": call.actor.name, "person": person.name, **details})
    member_bank_ids = [membership.bank_id for membership in person.memberships]
    conditions = [] if all_banks or person.operator else [Bank.id.in_(member_bank_ids)]
    for bank in lock_banks(call.session, *conditions):
        audit.record(call, bank, kind, person.name, details)


def _find(call: Call, name: str, *, lock: bool = False) -> Person:
    query = select(Person).where(Person.name == name.lower())
    person = call.session.scalar(query.with_for_update(key_share=True) if lock else query)
    if person is None:
        raise NotFound("person_not_found", f"There is no person '{name}'. An operator can add them.")
    return person


def _replace_link(call: Call, person: Person, address: str) -> contract.SignInLink:
    call.session.execute(delete(Pass).where(Pass.person_id == person.id, Pass.kind == credentials.LINK))
    call.session.add(IssuedSignInLink(person_id=person.id, issued_by=call.actor.identity))
    secret, expiry = credentials.issue_pass(call.session, credentials.LINK, person, _LINK_LIFETIME)
    return contract.SignInLink(
        person=person.name,
        purpose=get_link_purpose(person),
        url=f"{address}{SIGN_IN_PATH}?link={secret}",
        secret=secret,
        expires_at=expiry,
    )


def get_link_purpose(person: Person) -> contract.SignInLinkPurpose:
    return "invitation" if person.password_hash is None else "password_reset"


def _get_last_link_issuer(call: Call, person: Person) -> str | None:
    query = select(IssuedSignInLink.issued_by).where(IssuedSignInLink.person_id == person.id)
    return call.session.scalar(query.order_by(IssuedSignInLink.id.desc()).limit(1))


def _build_member(person: Person, role: Role) -> contract.Member:
    return contract.Member(person=person.name, role=role, disabled=person.disabled)


def _show(person: Person) -> contract.Person:
    return contract.Person(
        name=person.name,
        operator=person.operator,
        disabled=person.disabled,
        has_password=person.password_hash is not None,
        roles=dict(credentials.person_actor(person).roles),
        created_at=person.created_at,
    )
