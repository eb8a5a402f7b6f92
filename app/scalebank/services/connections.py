"""What approving a link would connect, and the release that it would publish."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from scalebank.contract.metrics import ReleasedItem
from scalebank.contract.review import Purpose
from scalebank.db.conditions import among
from scalebank.db.formats.links import StoredLinkRequest
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.links import Link, LinkAction
from scalebank.errors import Conflict
from scalebank.services import items, publishing, scales, shared_items, trust, values
from scalebank.services.publishing import Plan
from scalebank.services.routes import Edge, Tree

Decided = Mapping[str, str]


@dataclass(frozen=True)
class Placement:
    """Where a link stands: `tree` is the metric that it touches, and `joining` the end that it routes."""

    purpose: Purpose
    tree: Tree | None = None
    joining: str | None = None


def decided(link: Link) -> dict[str, str]:
    """The decision that stands on each item."""
    return {decision.item: decision.decision for decision in link.decisions}


def place(session: Session, bank: Bank, link: Link) -> Placement:
    of_source, of_target = (scales.metric_reached(session, bank, end) for end in (link.source, link.target))
    if of_source and of_target and of_source is not of_target:
        raise Conflict(
            "different_metrics",
            f"'{link.source}' belongs to metric '{of_source.key}' and '{link.target}' to '{of_target.key}'. "
            "A scale has one route of record; calibrate its data under another key to link them to both.",
        )
    metric = of_target or of_source
    if metric is None:
        return Placement("evidence")
    tree = Tree.of(session, bank, metric)
    if not (of_source and of_target):
        return Placement("route", tree, link.source if of_target else link.target)
    return (
        Placement("reanchoring", tree, link.source)
        if isinstance(link.request, StoredLinkRequest) and link.request.reanchor
        else Placement("cross_check", tree)
    )


def reanchoring_fault(placement: Placement, link: Link) -> str | None:
    """Why the link cannot replace its source's route."""
    tree = placement.tree
    if placement.purpose != "reanchoring" or tree is None:
        return None
    if link.source in tree.lineage(link.latest.target):
        return (
            f"'{link.target}' reaches the metric through '{link.source}', so it cannot be that scale's route."
        )
    before, after = tree.chain_length(link.source), tree.chain_length(link.latest.target) + link.latest.steps
    if after >= before:
        return (
            f"The chain of '{link.source}' has length {before}, and this link would give it {after}: "
            "no shorter."
        )
    return None


def plan(placement: Placement, link: Link) -> Plan | None:
    """None where approval would publish nothing."""
    if placement.tree is None or placement.joining is None or reanchoring_fault(placement, link):
        return None
    tree = placement.tree.changed({placement.joining: Edge.of(placement.tree.session, link, link.latest)})
    if placement.purpose == "reanchoring":
        return _reanchored(tree, placement.joining, decided(link))
    shared_anchors = shared_items.find_flagged_anchors(tree, link.latest.flagged, decided(link))
    return joined(tree, placement.joining, decided(link) | dict.fromkeys(shared_anchors, "exclude"))


def joined(tree: Tree, scale: str, decisions: Decided) -> Plan:
    """The plan for a scale that `tree` newly connects, and for those that approved links have tied to it."""
    planned = _contribution(tree, scale, decisions, {})
    excluded = set(_with(decisions, "exclude"))
    for other, link in waiting(tree.session, tree.bank, scale).items():
        tree = tree.changed({other: Edge.of(tree.session, link, link.latest)})
        own = {
            name: choice
            for name, choice in decided(link).items()
            if choice != "update" or other == link.source
        }
        excluded |= set(_with(own, "exclude"))
        # No one can decide on these items any more, so those that would need a decision stay out.
        withheld = [*excluded, *trust.unsettled(trust.recorded(link), other, own)]
        offered = scales.revisions(tree.session, tree.bank, other)
        withheld += shared_items.find_undecided(tree, offered, own)
        withheld += shared_items.find_flagged_anchors(tree, link.latest.flagged, own)
        planned |= _contribution(tree, other, own | dict.fromkeys(withheld, "exclude"), planned)
    return Plan(tree, planned)


def waiting(session: Session, bank: Bank, scale: str) -> dict[str, Link]:
    """The scales that approved links tie to an unconnected one, each with the first such link to reach it."""
    approved_at = select(func.max(LinkAction.id)).where(LinkAction.link_id == Link.id).scalar_subquery()
    reached: dict[str, Link] = {}
    while True:
        inside = [scale, *reached]
        crossing = among(Link.source, inside) != among(Link.target, inside)
        query = select(Link).where(Link.bank_id == bank.id, Link.status == "approved", crossing)
        link = session.scalar(query.order_by(approved_at).limit(1))
        if link is None:
            return reached
        reached[link.target if link.source in inside else link.source] = link


def _contribution(
    tree: Tree, scale: str, decisions: Decided, planned: Mapping[str, ReleasedItem]
) -> dict[str, ReleasedItem]:
    """The values that a calibration gives the bank: new items, new revisions, and those to `update`.

    A new item or revision is withheld while the item is a draft.
    """
    revisions = scales.revisions(tree.session, tree.bank, scale)
    found = items.find(tree.session, tree.bank, revisions)
    standing = {name: value.revision for name, value in values.held(tree, revisions).items()}
    standing |= {name: value.revision for name, value in planned.items()}

    def taken(name: str) -> bool:
        mine, theirs = revisions[name], standing.get(name)
        if decisions.get(name) == "exclude":
            return False
        if theirs is not None and items.comparable(found[name], mine, theirs):
            return decisions.get(name) == "update"
        return found[name].status != "draft" and mine > (theirs or 0)

    return publishing.drawn_from(tree, scale, list(filter(taken, revisions)), merge=_with(decisions, "merge"))


def _reanchored(tree: Tree, scale: str, decisions: Decided) -> Plan:
    """Every value that came through the scale follows its new route."""
    moved, held = tree.subtree(scale), values.held(tree)
    tree = tree.changed({name: tree.edge(name) for name in moved})
    planned: dict[str, ReleasedItem] = {}
    for name in moved:
        names = [item for item, value in held.items() if value.scale == name]
        planned |= publishing.drawn_from(tree, name, names, merge=names)
    updated = _with(decisions, "update")
    return Plan(
        tree, planned | {n: v for n, v in _contribution(tree, scale, decisions, {}).items() if n in updated}
    )


def _with(decisions: Decided, wanted: str) -> Collection[str]:
    return {name for name, decision in decisions.items() if decision == wanted}
