"""What a reviewer looks at beside a link's record."""

from collections.abc import Collection

from sqlalchemy import select

from scalebank.contract.anchors import Occasion
from scalebank.contract.base import Role
from scalebank.contract.link import Link as Evidence
from scalebank.db.tables.links import LinkRevision
from scalebank.errors import NotFound
from scalebank.services import anchors, items, link_records
from scalebank.services.context import Call, open_bank


def evidence(call: Call, bank_key: str, key: str, revision: int) -> Evidence:
    """One revision as it was estimated, without the cost of assessing it against the bank."""
    link = link_records.estimated(call.session, open_bank(call, bank_key, Role.ANALYST), key)
    stored = call.session.scalar(select(LinkRevision.evidence).filter_by(link_id=link.id, number=revision))
    if stored is None:
        raise NotFound("not_found", f"Link '{key}' has no revision {revision}. It is at {link.revision}.")
    return stored.to_contract(Evidence)


def histories(call: Call, bank_key: str, names: Collection[str]) -> dict[str, list[Occasion]]:
    """The links in which each of these items was a candidate anchor, oldest first."""
    bank = open_bank(call, bank_key, Role.ANALYST)
    found = items.require(call.session, bank, names)
    return {name: anchors.history(call.session, bank, item) for name, item in found.items()}
