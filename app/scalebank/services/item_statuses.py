"""An item's status in the bank, compared with the status that a release gives it.

The bank's status decides at once whether the item is an anchor. Scores follow the release's status, which
only an approved amendment changes.
"""

from collections.abc import Collection, Mapping

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from scalebank.contract.metrics import ReleasedItem, ReleasedStatus
from scalebank.contract.scoring import CompromisedItems
from scalebank.db.conditions import among
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.items import Item
from scalebank.services import routes, values
from scalebank.services.routes import Tree

_RELEASED_STATUSES: Mapping[str, ReleasedStatus] = {"retired": "retired", "compromised": "compromised"}


def get_inactive_statuses(session: Session, bank: Bank, names: Collection[str]) -> dict[str, str]:
    """Return the status of each of the items `names` that is not active."""
    query = select(Item.key, Item.status).where(Item.bank_id == bank.id, Item.status != "active")
    return dict(session.execute(query.where(among(Item.key, names))).all())


def find_compromised_items(session: Session, bank: Bank) -> frozenset[str]:
    return frozenset(session.scalars(select(Item.key).filter_by(bank_id=bank.id, status="compromised")))


def classify_compromised(
    names: Collection[str], unscored_items: Collection[str], compromised_items: Collection[str]
) -> CompromisedItems:
    """Return which of `names` a release does not score, and which it scores although they are compromised."""
    return CompromisedItems(
        unscored_items=[name for name in names if name in unscored_items],
        scored_compromised_items=[n for n in names if n in compromised_items and n not in unscored_items],
    )


def get_planned_statuses(tree: Tree, names: Collection[str]) -> dict[str, ReleasedStatus | None]:
    """Return the status with which new values of the items `names` are published.

    A released item keeps its status, so that no link, withdrawal or re-anchoring changes which items are
    scored. Any other item enters with its status in the bank.
    """
    bank_statuses = get_inactive_statuses(tree.session, tree.bank, names)
    statuses = {name: _RELEASED_STATUSES.get(bank_statuses.get(name, "active")) for name in names}
    return statuses | {
        name: values.released(value).status for name, value in values.held(tree, names).items()
    }


def plan_status_changes(tree: Tree) -> dict[str, ReleasedItem | None]:
    """Return the new value of each released item whose status in the bank differs. None removes a draft."""
    query = select(Item.key, Item.status).where(
        Item.bank_id == tree.bank.id, or_(Item.status != "active", Item.status_changed_at.is_not(None))
    )
    bank_statuses = dict(tree.session.execute(query).all())
    planned: dict[str, ReleasedItem | None] = {}
    for name, value in values.held(tree, bank_statuses).items():
        released, status = values.released(value), _RELEASED_STATUSES.get(bank_statuses[name])
        if bank_statuses[name] == "draft":
            planned[name] = None
        elif released.status != status:
            planned[name] = released.model_copy(update={"status": status})
    return planned


def list_outdated_metrics(session: Session, bank: Bank, names: Collection[str]) -> list[str]:
    """Return the keys of the metrics whose latest release lacks the status of one of the items `names`."""
    trees = routes.trees(session, bank) if names else []
    return [tree.metric.key for tree in trees if not plan_status_changes(tree).keys().isdisjoint(names)]
