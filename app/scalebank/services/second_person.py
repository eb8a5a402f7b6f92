"""The second-person rule: whether the caller may approve a proposal that others wrote."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from scalebank.db.tables.access import IssuedSignInLink, Person
from scalebank.db.tables.banks import Bank
from scalebank.services import banks
from scalebank.services.context import OPERATOR, Call


def find_violation(call: Call, bank: Bank, authors: Collection[str], proposed_at: datetime) -> str | None:
    """Return why the caller does not count as a second person, or None if they may approve.

    Args:
        call: The transaction and the approver.
        bank: The bank, whose policy says whether the rule applies.
        authors: The `Actor.identity` of everyone who made the proposal or decided on its items.
        proposed_at: When the proposal was created.
    """
    if not banks.policy_of(bank).second_person:
        return None
    approver = call.actor.person
    if approver is None:
        return (
            "The server's admin token, and tokens derived from it, identify no person. An admin must approve "
            "with their own session, or with a token that they created."
        )
    if approver in authors:
        return "You proposed this or decided on its items. Another admin must approve it."
    if OPERATOR.name in authors and _is_operator(call.session, approver):
        return (
            "This was proposed or decided on with the server's admin token, which any operator may hold. "
            "An admin who is not an operator must approve it."
        )
    if approver in _find_accessible_accounts(call.session, set(authors) - {OPERATOR.name}, proposed_at):
        return (
            f"The account '{approver}' received a sign-in link from an author of this proposal, directly or "
            "through another account, after it was proposed. Another admin must approve it."
        )
    return None


def _is_operator(session: Session, name: str) -> bool:
    """Read the person's row, because `Actor.operator` is False for an operator's token."""
    return session.scalars(select(Person.operator).where(Person.name == name)).one()


def _find_accessible_accounts(session: Session, issuers: set[str], since: datetime) -> set[str]:
    """Return `issuers` and every account that they could have entered through links issued after `since`."""
    accounts = set(issuers)
    query = select(IssuedSignInLink.issued_by, Person.name).join(Person)
    query = query.where(IssuedSignInLink.created_at >= since).order_by(IssuedSignInLink.id)
    for issued_by, name in session.execute(query):
        if issued_by in accounts:
            accounts.add(name)
    return accounts
