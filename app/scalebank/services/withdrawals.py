"""Withdrawing an approved link, with everything that rests on it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session, contains_eager, selectinload

from scalebank.contract import review as contract
from scalebank.contract.base import Role
from scalebank.contract.metrics import ReleasedItem
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.links import Link
from scalebank.db.tables.metrics import Route
from scalebank.errors import Conflict, listing
from scalebank.services import link_records, links, publishing, scales, score_impact, values
from scalebank.services.context import Call, open_bank
from scalebank.services.publishing import Plan
from scalebank.services.routes import Tree


@dataclass(frozen=True)
class _Fall:
    dependants: list[Link]
    plan: Plan | None = None
    first_release: int | None = None


def preview(call: Call, bank_key: str, key: str) -> contract.WithdrawalPreview:
    bank = open_bank(call, bank_key, Role.ANALYST)
    link = link_records.estimated(call.session, bank, key)
    link_records.require_status(link, "approved")
    fall = _fall(call.session, bank, link)
    changed = fall.plan.values if fall.plan else {}
    return contract.WithdrawalPreview(
        link=key,
        revision=link.revision,
        dependants=[dependant.key for dependant in fall.dependants],
        disconnected=list(fall.plan.tree.changes) if fall.plan else [],
        removed=[name for name, value in changed.items() if value is None],
        restored=[name for name, value in changed.items() if value is not None],
        score_impact=score_impact.compute_release_impact(fall.plan.tree, changed) if fall.plan else None,
    )


def withdraw(call: Call, bank_key: str, key: str, request: contract.Withdrawal) -> contract.LinkRecord:
    bank = open_bank(call, bank_key, Role.ADMIN, write=True)
    link = link_records.estimated(call.session, bank, key)
    if link_records.is_transition_retry(call, link, "withdrawn", request, required_status="approved"):
        return links.shown(call.session, bank, link)
    fall = _fall(call.session, bank, link)
    names = [dependant.key for dependant in fall.dependants]
    seen = names if request.dependants is None and request.reason else request.dependants or ()
    if set(names) != set(seen):
        raise Conflict(
            "has_dependants",
            f"Withdrawing '{key}' would return {listing(names, most=len(names)) or 'no links'} to proposed. "
            "To go ahead, name exactly those in `dependants`.",
        )
    release = None
    if fall.plan:
        release = publishing.publish(
            call, fall.plan, "withdrawal", link=key, marks_from=fall.first_release
        ).number
    link_records.act(call, bank, link, "withdrawn", request.reason, release=release)
    for dependant in fall.dependants:
        link_records.act(call, bank, dependant, "returned", f"It rested on '{key}', which was withdrawn.")
    return links.shown(call.session, bank, link)


def _fall(session: Session, bank: Bank, link: Link) -> _Fall:
    routed = select(func.min(Route.release)).where(Route.link_revision_id == link.latest.id)
    first_release, metric = session.scalar(routed), scales.metric_reached(session, bank, link.source)
    if first_release is None or metric is None:
        return _Fall([])
    tree = Tree.of(session, bank, metric)
    routed_by = {route.link_revision_id: scale for scale, route in tree.routes().items()}
    query = (
        select(Link)
        .join(Link.latest)
        .options(contains_eager(Link.latest), selectinload(Link.actions))
        .order_by(Link.id)
    )
    standing = list(session.scalars(query.where(Link.bank_id == bank.id, Link.status == "approved")))
    standing.remove(link)
    fallen, cut = [link], []
    for gone in fallen:
        scale = routed_by.get(gone.latest.id)
        cut += [scale] if scale else []
        falling = [other for other in standing if _rests_on(other, gone, scale)]
        standing = [other for other in standing if other not in falling]
        fallen.extend(falling)
    remaining = tree.changed(dict.fromkeys(cut))
    return _Fall(fallen[1:], Plan(remaining, _values_without(remaining, standing)), first_release)


def _rests_on(link: Link, gone: Link, cut_off: str | None) -> bool:
    """A cross-check of a scale that is cut off falls too: otherwise it would become the route unasked."""
    return gone.key in link.latest.rests_on or cut_off in (link.source, link.target)


def _values_without(tree: Tree, standing: Sequence[Link]) -> dict[str, ReleasedItem | None]:
    """Values from scales that are cut off go. A value that one had updated returns, if it has a route."""
    going = {value.item_id: name for name, value in values.held(tree).items() if value.scale in tree.changes}
    planned: dict[str, ReleasedItem | None] = dict.fromkeys(going.values())
    restored, since = defaultdict(list), {link.key: link.actions[-1].release or 0 for link in standing}
    histories = defaultdict(list)
    for value in reversed(values.history(tree.session, [tree.metric.id], going)):
        histories[value.item].append(value)
    # Making a rewritten item active says nothing about the revision that was compromised.
    compromised_names = set()
    for name, history in histories.items():
        if earlier := _find_replaced_value(tree, history, since):
            restored[earlier.scale].append(name)
            if earlier.revision != history[0].revision and not values.released(earlier).is_scored:
                compromised_names.add(name)
    for scale, names in restored.items():
        for name, item in publishing.drawn_from(tree, scale, names, merge=names).items():
            planned[name] = (
                item.model_copy(update={"status": "compromised"}) if name in compromised_names else item
            )
    return planned


def _find_replaced_value(
    tree: Tree, history: Iterable[values.Value], since: Mapping[str, int]
) -> values.Value | None:
    """Return the last earlier value whose approval stands.

    `history` is newest first, and `since` has each approval's release.
    """
    for earlier in history:
        if earlier.parameters is None:
            break
        stands = earlier.link is None or earlier.release >= since.get(earlier.link, math.inf)
        if stands and tree.lineage(earlier.scale):
            return earlier
    return None
