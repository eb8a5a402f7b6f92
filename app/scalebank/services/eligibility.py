"""Whether an item may be an anchor now."""

from collections import Counter
from collections.abc import Collection, Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from scalebank.contract import anchors as contract
from scalebank.contract.base import Role
from scalebank.contract.items import ItemsChanged
from scalebank.db.conditions import among
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.items import Item
from scalebank.db.tables.links import IS_LATEST, Link, LinkAnchor, LinkRevision
from scalebank.db.tables.metrics import BankValue
from scalebank.services import audit, banks, exposure, items
from scalebank.services.context import Call, open_bank
from scalebank.services.values import Value


def decide(call: Call, bank_key: str, request: contract.Eligibility) -> ItemsChanged:
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    found = items.require(call.session, bank, request.items)
    barred = None if request.eligible else request.reason
    changed = [name for name, item in found.items() if item.barred != barred]
    for name in changed:
        found[name].barred = barred
    if changed:
        details = {"items": changed, "eligible": request.eligible, "reason": request.reason}
        audit.record(call, bank, "eligibility.decided", bank.key, details)
    return ItemsChanged(created=[], revised=[], updated=changed, unchanged=len(found) - len(changed))


def exclusions(session: Session, held: Collection[Value]) -> Counter[str]:
    """How many approved links have left out each item, since its value came from its present calibration."""
    origins = {value.item: value.scale for value in held}
    query = (
        select(BankValue.item, BankValue.scale)
        .select_from(LinkAnchor)
        .join(BankValue, BankValue.id == LinkAnchor.value_id)
        .join(LinkRevision, LinkRevision.id == LinkAnchor.revision_id)
        .join(Link, IS_LATEST)
        .where(among(LinkAnchor.item_id, (value.item_id for value in held)))
        .where(Link.status == "approved", ~LinkAnchor.used)
    )
    return Counter(item for item, scale in session.execute(query) if origins[item] == scale)


def bars(session: Session, bank: Bank, listed: Collection[Item], held: Mapping[str, Value]) -> dict[str, str]:
    """Why each of these items may not be an anchor in any link. The eligible ones are left out."""
    policy = banks.policy_of(bank)
    reasons = {}
    if policy.max_exclusions:
        for name, count in exclusions(session, held.values()).items():
            if count >= policy.max_exclusions:
                reasons[name] = (
                    f"{count} approved links have excluded it; the bank's limit is {policy.max_exclusions}."
                )
    if policy.max_exposure:
        for name, seen in exposure.of(session, listed).items():
            if seen.total > policy.max_exposure:
                reasons[name] = f"More than the bank's limit of {policy.max_exposure:,} persons have seen it."
    for item in listed:
        if item.status != "active":
            reasons[item.key] = f"Its status is {item.status}."
        elif item.barred:
            reasons[item.key] = f"It was barred: {item.barred}"
    return {item.key: reasons[item.key] for item in listed if item.key in reasons}


def revised(item: Item, one: int, other: int) -> str | None:
    """Why one revision of the item is no anchor to another."""
    if items.comparable(item, one, other):
        return None
    return f"Revision {one} is not recorded as comparable with revision {other}."


def between(
    session: Session,
    bank: Bank,
    common: Collection[Item],
    held: Mapping[str, Value],
    ours: Mapping[str, int],
    theirs: Mapping[str, int],
) -> dict[str, str]:
    """Why each of the items that two sides have in common, at those revisions, may not be an anchor."""
    reasons = {item.key: revised(item, ours[item.key], theirs[item.key]) for item in common}
    return bars(session, bank, common, held) | {name: reason for name, reason in reasons.items() if reason}


def at_present(
    session: Session, bank: Bank, listed: Collection[Item], held: Mapping[str, Value]
) -> dict[str, str]:
    """Why each of these items, as it is now, could not anchor a new form to the bank."""
    reasons = bars(session, bank, listed, held)
    for item in listed:
        value = held.get(item.key)
        if value is None:
            reasons[item.key] = "It has no value in the latest release."
        elif reason := revised(item, item.current.number, value.revision):
            reasons[item.key] = reason
    return reasons
