"""A metric's amendment: the pending changes of status and inclusions, their impact, and their approval."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from scalebank.contract import amendments as contract
from scalebank.contract.audit import digest
from scalebank.contract.base import Role
from scalebank.contract.items import ItemChanges, ItemsChanged, PublishedAmendment
from scalebank.contract.metrics import ReleasedItem, ReleaseSummary
from scalebank.db.tables.metrics import PendingInclusion
from scalebank.errors import Conflict, Forbidden, listing
from scalebank.services import (
    audit,
    banks,
    inclusions,
    item_statuses,
    items,
    publishing,
    releases,
    routes,
    score_impact,
    second_person,
    values,
)
from scalebank.services.context import Call, open_bank
from scalebank.services.publishing import Plan
from scalebank.services.routes import Tree

_FINGERPRINT_LENGTH = 16


@dataclass(frozen=True)
class _Proposal:
    """`proposed_at` is the time of the earliest of `changes`."""

    plan: Plan
    changes: list[contract.PendingChange]
    inclusion_rows: list[PendingInclusion]
    proposed_at: datetime

    @property
    def fingerprint(self) -> str:
        tree = self.plan.tree
        changes = [change.model_dump(mode="json") for change in self.changes]
        content = {"metric": tree.metric.key, "release": tree.number, "changes": changes}
        return digest(content)[:_FINGERPRINT_LENGTH]

    @property
    def required_role(self) -> Role:
        """An analyst may stop the scoring of a compromised item, which should not wait for an admin."""
        needs_admin = self.inclusion_rows or any(change.after != "compromised" for change in self.changes)
        return Role.ADMIN if needs_admin else Role.ANALYST

    def find_second_person_violation(self, call: Call) -> str | None:
        authors = {change.proposed_by for change in self.changes if change.proposed_by}
        return second_person.find_violation(call, self.plan.tree.bank, authors, self.proposed_at)


def change_items(call: Call, bank_key: str, request: ItemChanges) -> ItemsChanged:
    """Apply `request`, and publish its `compromised` statuses on each metric that scores those items.

    They stay pending if `request.defer_publication` is set, or if the bank requires a second person.
    """
    changed = items.upsert(call, bank_key, request)
    compromised_names = {change.item for change in request.items if change.status == "compromised"}
    bank = open_bank(call, bank_key, Role.ANALYST)
    if request.defer_publication or not compromised_names or banks.policy_of(bank).second_person:
        return changed
    published = []
    for tree in routes.trees(call.session, bank):
        if names := sorted(compromised_names.intersection(item_statuses.plan_status_changes(tree))):
            proposal = _build_proposal(tree, names)
            impact = score_impact.compute_release_impact(tree, proposal.plan.values)
            release = _publish_proposal(call, proposal, None)
            published.append(
                PublishedAmendment(metric=release.metric, release=release.release, score_impact=impact)
            )
    names_with_status = [change.item for change in request.items if change.status]
    pending_metrics = item_statuses.list_outdated_metrics(call.session, bank, names_with_status)
    return changed.model_copy(update={"releases": published, "pending_amendments": pending_metrics})


def get_amendment(
    call: Call, bank_key: str, metric_key: str, selection: contract.AmendmentSelection
) -> contract.Amendment:
    """Return the pending changes of the metric, and how far publishing them would move scores."""
    tree = inclusions.open_metric(call, bank_key, metric_key, Role.ANALYST)
    proposal = _build_proposal(tree, selection.items)
    return contract.Amendment(
        metric=tree.active.scale,
        release=tree.number + 1 if proposal.changes else None,
        changes=proposal.changes,
        score_impact=score_impact.compute_release_impact(tree, proposal.plan.values),
        fingerprint=proposal.fingerprint,
        required_role=proposal.required_role,
        second_person_violation=proposal.find_second_person_violation(call),
    )


def list_pending_items(call: Call, bank_key: str, metric_key: str) -> list[str]:
    """Return the items that the metric's amendment would change."""
    tree = inclusions.open_metric(call, bank_key, metric_key, Role.ANALYST)
    return sorted({*item_statuses.plan_status_changes(tree), *inclusions.find_pending(tree)})


def approve_amendment(
    call: Call, bank_key: str, metric_key: str, request: contract.AmendmentApproval
) -> ReleaseSummary:
    """Publish the pending changes as the metric's next release.

    Raises:
        Conflict: No change is pending, or the changes or the release differ from `request.fingerprint`.
        Forbidden: The changes require an admin, or the bank's policy requires another person's approval.
    """
    tree = inclusions.open_metric(call, bank_key, metric_key, Role.ANALYST, write=True)
    proposal = _build_proposal(tree, request.items)
    call.actor.require(bank_key, proposal.required_role)
    if not proposal.changes:
        raise Conflict("no_pending_change", f"Release {tree.number} of '{metric_key}' has no pending change.")
    if request.fingerprint != proposal.fingerprint:
        raise Conflict(
            "stale_amendment",
            f"The pending changes or the latest release of '{metric_key}' differ from those of fingerprint "
            f"{request.fingerprint}. Review the amendment again.",
        )
    if violation := proposal.find_second_person_violation(call):
        raise Forbidden("second_person_required", f"This amendment requires a second person. {violation}")
    return _publish_proposal(call, proposal, request.reason)


def _publish_proposal(call: Call, proposal: _Proposal, reason: str | None) -> ReleaseSummary:
    tree = proposal.plan.tree
    changes = [
        {
            "item": change.item,
            "before": change.before,
            "after": change.after,
            "proposed_by": change.proposed_by,
        }
        for change in proposal.changes
    ]
    details = {"release": tree.number + 1, "changes": changes, "reason": reason}
    audit.record(call, tree.bank, "amendment.approved", tree.metric.key, details)
    for row in proposal.inclusion_rows:
        call.session.delete(row)
    publishing.publish(call, proposal.plan, "amendment")
    return releases.summary_of(Tree.of(call.session, tree.bank, tree.metric))


def _build_proposal(tree: Tree, names: Collection[str]) -> _Proposal:
    """Return the pending changes of the items `names`, or of all items if `names` is empty."""
    status_changes, pending = item_statuses.plan_status_changes(tree), inclusions.find_pending(tree)
    if names:
        if unchanged := [name for name in names if name not in status_changes and name not in pending]:
            raise Conflict("no_pending_change", f"No change of {listing(unchanged)} is pending.")
        status_changes = {name: status_changes[name] for name in names if name in status_changes}
        pending = {name: pending[name] for name in names if name in pending}
    rows = {name: row for name, (row, _) in pending.items()}
    additions = inclusions.plan_inclusions(tree, rows)
    changed_items = items.find(tree.session, tree.bank, status_changes)
    changes = [
        contract.PendingChange(
            item=name,
            before=_get_release_state(values.released(value)),
            after=_get_release_state(status_changes[name]),
            parameters=status_changes[name],
            proposed_by=changed_items[name].status_author,
        )
        for name, value in values.held(tree, status_changes).items()
    ]
    changes += [
        contract.PendingChange(
            item=name,
            before="absent",
            after=_get_release_state(additions[name]),
            parameters=additions[name],
            proposed_by=row.author,
            reason=row.reason,
            source=withheld,
        )
        for name, (row, withheld) in sorted(pending.items())
    ]
    times = [item.status_changed_at for item in changed_items.values()] + [
        r.created_at for r in rows.values()
    ]
    proposed_at = min(filter(None, times), default=datetime.now(UTC))
    return _Proposal(Plan(tree, {**status_changes, **additions}), changes, list(rows.values()), proposed_at)


def _get_release_state(value: ReleasedItem | None) -> contract.ReleaseState:
    return "absent" if value is None else value.status or "active"
