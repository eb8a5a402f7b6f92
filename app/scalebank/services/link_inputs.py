"""What a link is estimated from: both sides' parameters, and the state of the bank that they were read in."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.db.formats.links import StoredDependencySnapshot
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.items import Item
from scalebank.db.tables.links import Link
from scalebank.errors import Refusal, listing
from scalebank.services import connections, eligibility, item_statuses, items, scales, values
from scalebank.services.connections import Placement
from scalebank.services.routes import Tree, in_force
from scalebank.services.values import Value


@dataclass(frozen=True)
class Situation:
    """All that a link's estimate and its release depend on, other than records that never change."""

    link: Link
    placement: Placement
    target: str
    """Spelt out, where it is a metric."""
    found: Mapping[str, Item]
    held: Mapping[str, Value]
    """The bank's values of the items at either end."""
    common: list[str]
    ineligible: Mapping[str, str]

    @property
    def bank_tree(self) -> Tree | None:
        """The tree, if the link's target is the bank itself."""
        tree = self.placement.tree
        return tree if tree and self.target in tree.versions else None

    def anchor_values(self) -> dict[str, Value]:
        return {name: self.held[name] for name in self.common} if self.bank_tree else {}


def situation(session: Session, bank: Bank, link: Link) -> Situation:
    placement = connections.place(session, bank, link)
    tree, ours = placement.tree, scales.revisions(session, bank, link.source)
    to_bank = tree is not None and scales.key_of(link.target) == tree.metric.key
    theirs = {} if to_bank else scales.revisions(session, bank, link.target)
    held = values.held(tree, ours | theirs) if tree else {}
    found = items.find(session, bank, ours)
    if to_bank:
        theirs = {name: value.revision for name, value in held.items()}
    common = [name for name in sorted(ours) if name in theirs]
    ineligible = eligibility.between(session, bank, [found[name] for name in common], held, ours, theirs)
    for name in common if to_bank else ():
        if reason := _circular(placement, link, held[name]):
            ineligible[name] = reason
    target = tree.version(link.target).scale if tree and to_bank else link.target
    return Situation(link, placement, target, found, held, common, ineligible)


def _circular(placement: Placement, link: Link, value: Value) -> str | None:
    """Why a bank value cannot judge, or replace, the route of a scale that already has one."""
    tree = placement.tree
    if tree is None or placement.purpose == "route":
        return None
    if value.scale == link.source:
        return f"Its bank value comes from '{link.source}' itself."
    no_shorter = tree.chain_length(value.scale) + 1 >= tree.chain_length(link.source)
    if placement.purpose == "reanchoring" and no_shorter:
        return "Its bank value is too far along a chain to make this one shorter."
    return None


def basis(session: Session, bank: Bank, now: Situation) -> StoredDependencySnapshot:
    """The situation in a form to store, and to compare at approval."""
    tree, joining = now.placement.tree, now.placement.joining
    waiting = (
        connections.waiting(session, bank, joining) if joining and now.placement.purpose == "route" else {}
    )
    ends = (now.link.source, now.target)
    lineages = (
        [
            [edge.revision.id if edge.revision else None for s in tree.lineage(end) if (edge := tree.edge(s))]
            for end in ends
        ]
        if tree
        else []
    )
    offered_scales = [joining, *waiting] if joining else []
    new_items = {
        name
        for scale in offered_scales
        for name, revision in scales.revisions(session, bank, scale).items()
        if name not in now.held or revision > now.held[name].revision
    }
    return StoredDependencySnapshot(
        active_version=tree.active.scale if tree else None,
        purpose=now.placement.purpose,
        route_revision_ids=lineages,
        attached_scales={scale: link.key for scale, link in waiting.items()},
        value_ids={name: value.id for name, value in now.held.items()},
        ineligible_items=sorted(now.ineligible),
        new_item_statuses=item_statuses.get_inactive_statuses(session, bank, new_items),
    )


def describe_changes(stored: StoredDependencySnapshot, current: StoredDependencySnapshot) -> list[str]:
    """Return a phrase for each part in which the two snapshots differ."""
    changed_values = sorted({name for name, _ in stored.value_ids.items() ^ current.value_ids.items()})
    changed_eligibility = sorted(set(stored.ineligible_items) ^ set(current.ineligible_items))
    changed_statuses = sorted(
        {name for name, _ in stored.new_item_statuses.items() ^ current.new_item_statuses.items()}
    )
    differs = {
        "the active metric version": stored.active_version != current.active_version,
        "the route of one of its ends": stored.purpose != current.purpose
        or stored.route_revision_ids != current.route_revision_ids,
        "the set of scales that it would connect": stored.attached_scales != current.attached_scales,
        f"the bank's value of {listing(changed_values)}": bool(changed_values),
        f"the eligibility of {listing(changed_eligibility)}": bool(changed_eligibility),
        f"the status of {listing(changed_statuses)}": bool(changed_statuses),
    }
    return [phrase for phrase, is_changed in differs.items() if is_changed]


def sides(session: Session, bank: Bank, now: Situation) -> tuple[irt.Parameters, irt.Parameters]:
    """The source's parameters and the target's. Of a bank, only the common items."""
    source = in_force(session, bank, now.link.source)
    if now.bank_tree is None:
        return source, in_force(session, bank, now.target)
    return source, values.with_error(now.bank_tree, now.anchor_values().values(), now.target)


def check_keep_decision(session: Session, bank: Bank, now: Situation, name: str) -> None:
    """Require that the item `name` can be kept: as an anchor, or as a new item or revision to publish."""
    item, released = now.found.get(name), now.held.get(name)
    is_new_revision = False
    if item and released and name in now.ineligible:
        revision = scales.revisions(session, bank, now.link.source)[name]
        is_new_revision = revision > released.revision and not items.comparable(
            item, revision, released.revision
        )
    if name in now.ineligible and not is_new_revision:
        raise Refusal("not_an_anchor", f"'{name}' is not eligible as an anchor. {now.ineligible[name]}")
    if item and item.status == "draft":
        raise Refusal("item_is_draft", f"The status of '{name}' is draft. Make it active first.")


def require_common_items(now: Situation) -> None:
    if not now.common:
        raise Refusal(
            "no_common_items",
            f"'{now.link.source}' and '{now.target}' have no item in common. Check the items' identifiers, "
            "or link through common persons or equivalent groups.",
        )
