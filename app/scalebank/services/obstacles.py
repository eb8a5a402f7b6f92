"""What stands between a proposed link and its approval."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from scalebank.contract.link import Link as Evidence
from scalebank.contract.review import Obstacle
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.links import Link
from scalebank.errors import Conflict, listing
from scalebank.services import banks, connections, link_inputs, link_records, shared_items, trust
from scalebank.services.connections import Placement
from scalebank.services.publishing import Plan


@dataclass(frozen=True)
class Assessment:
    """`placement` is None where the link is out of date, so that nothing can be said of its effect."""

    obstacles: list[Obstacle]
    placement: Placement | None = None
    plan: Plan | None = None


def assess(session: Session, bank: Bank, link: Link, evidence: Evidence) -> Assessment:
    try:
        now = link_inputs.situation(session, bank, link)
    except Conflict as conflict:
        return Assessment([Obstacle(code=conflict.code, message=conflict.message)])
    changed = link_inputs.describe_changes(link.latest.basis, link_inputs.basis(session, bank, now))
    if changed := changed or (["a link that it rested on"] if link_records.was_returned(link) else []):
        message = (
            f"Since it was estimated, this has changed: {'; '.join(changed)}. Refresh it, and look again."
        )
        return Assessment([Obstacle(code="stale_link", message=message)])
    plan = connections.plan(now.placement, link)
    used = [anchor.item for anchor in evidence.anchors if anchor.used]
    found = [
        *_undecided(link),
        *trust.obstacles(trust.recorded(link), plan.values if plan else {}, used),
        *(_find_shared_items(link, now.placement, plan) if plan else ()),
        *_misplaced(now.placement, link),
        *_refit_too_late(now.placement, link, plan),
        *_of_the_anchors(bank, evidence),
        *(over_budget(plan) if plan else ()),
    ]
    return Assessment(found, now.placement, plan)


def clear(found: Sequence[Obstacle], what: str, *, override: bool | None) -> list[str]:
    """Return the codes of the obstacles that `override` passes.

    Raises:
        Conflict: An obstacle is not overridable, or `override` is not True.
    """
    if standing := [obstacle for obstacle in found if not (override and obstacle.overridable)]:
        first = min(standing, key=lambda obstacle: obstacle.overridable)
        advice = " An admin may pass this with `override` and a `reason`." if first.overridable else ""
        messages = " ".join(obstacle.message for obstacle in standing)
        raise Conflict(first.code, f"{what} cannot go ahead. {messages}{advice}")
    return [obstacle.code for obstacle in found]


def undecided(link: Link) -> list[str]:
    decided = connections.decided(link)
    return [name for name in link.latest.flagged if decided.get(name) in (None, "merge")]


def over_budget(plan: Plan) -> Iterator[Obstacle]:
    tree, budget = plan.tree, banks.policy_of(plan.tree.bank).error_budget
    for scale in tree.changes:
        error = tree.error_in_reference_sds(scale)
        if error is None:
            why = tree.between(scale, tree.active.scale).error.reason
            message = (
                f"The error of the route of '{scale}' is unknown, and so not within the error budget. {why}"
            )
            yield Obstacle(code="error_budget_exceeded", message=message, overridable=True)
        elif error > budget:
            message = (
                f"The total error of B along the route of '{scale}' is {error:.3f} reference SDs, over the "
                f"error budget of {budget:g}. More anchors, more persons or a shorter chain would lower it."
            )
            yield Obstacle(code="error_budget_exceeded", message=message, overridable=True)


def _undecided(link: Link) -> Iterator[Obstacle]:
    if names := undecided(link):
        message = (
            f"The flagged anchors {listing(names)} have no decision. "
            "Keep, exclude or update each, with a reason."
        )
        yield Obstacle(code="undecided_flags", message=message, items=names)


def _find_shared_items(link: Link, placement: Placement, plan: Plan) -> Iterator[Obstacle]:
    """The items of further scales are not checked: the plan has only those that their own links kept."""
    names = [name for name, value in plan.values.items() if value and value.calibration == placement.joining]
    remedy = "Exclude them, or keep them if they measure both."
    return shared_items.find_obstacles(plan.tree, names, connections.decided(link), remedy)


def _misplaced(placement: Placement, link: Link) -> Iterator[Obstacle]:
    if fault := connections.reanchoring_fault(placement, link):
        yield Obstacle(code="not_shorter", message=f"{fault} Propose it as a cross-check instead.")
    updated = [name for name, decision in connections.decided(link).items() if decision == "update"]
    if updated and placement.tree and placement.joining != link.source:
        message = (
            f"It publishes nothing from '{link.source}', so it cannot update {listing(updated)}. "
            "Exclude them."
        )
        yield Obstacle(code="nothing_to_update", message=message, items=updated)


def _refit_too_late(placement: Placement, link: Link, plan: Plan | None) -> Iterator[Obstacle]:
    """A refit moves the source's parameters, so nothing may rest on the first fit when it takes effect."""
    if link.design != "joint_calibration" or placement.purpose == "cross_check":
        return
    if placement.joining != link.source or plan is None:
        message = f"'{link.target}' is not connected to a metric. Connect it first, then refresh this link."
        yield Obstacle(code="refit_too_late", message=message)
    elif others := [scale for scale in plan.tree.changes if scale != link.source]:
        message = (
            f"{listing(others)} is linked to '{link.source}' as it was first fitted. Withdraw that link, "
            "approve this one, and then propose it again."
        )
        yield Obstacle(code="refit_too_late", message=message)


def _of_the_anchors(bank: Bank, evidence: Evidence) -> Iterator[Obstacle]:
    used, fewest = sum(anchor.used for anchor in evidence.anchors), banks.policy_of(bank).min_anchors
    if evidence.anchors and used < fewest:
        message = f"It rests on {used} anchors, and the bank asks for {fewest}. Keep more, or collect more."
        yield Obstacle(code="too_few_anchors", message=message, overridable=True)
    if recoded := [
        each.item for each in evidence.anchors if each.source.first_code != each.target.first_code
    ]:
        message = (
            f"The response codes of {listing(recoded)} start at different values on the two scales. If the "
            "bank's were imported, import them again with the responses' `first_code`, and found a metric on "
            "that. Otherwise declare the items' `first_code`, and calibrate again."
        )
        yield Obstacle(code="coding_differs", message=message, items=recoded)
    for advice in evidence.advice:
        if advice.code in ("stated_link_disagrees", "free_run_differs"):
            yield Obstacle(code=advice.code, message=advice.message, overridable=True)
