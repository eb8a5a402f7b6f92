"""Items that were withheld from a metric, and proposals to publish them after all."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import select

from scalebank.contract import amendments as contract
from scalebank.contract.base import Role
from scalebank.contract.metrics import ReleasedItem
from scalebank.db.conditions import among
from scalebank.db.tables.calibrations import Calibration, CalibrationItem
from scalebank.db.tables.items import Item
from scalebank.db.tables.metrics import Metric, PendingInclusion
from scalebank.errors import Conflict, NotFound, Refusal, listing
from scalebank.services import audit, items, keys, obstacles, publishing, shared_items, trust, values
from scalebank.services.context import Call, open_bank
from scalebank.services.routes import Tree


def open_metric(call: Call, bank_key: str, metric_key: str, role: Role, *, write: bool = False) -> Tree:
    """Return the metric at its latest release, if the caller has `role`."""
    bank = open_bank(call, bank_key, role, write=write)
    return Tree.of(call.session, bank, keys.get(call.session, Metric, bank, metric_key))


def list_withheld_items(call: Call, bank_key: str, metric_key: str) -> contract.WithheldItems:
    tree = open_metric(call, bank_key, metric_key, Role.ANALYST)
    return contract.WithheldItems(results=find_withheld_items(tree))


def change_inclusions(call: Call, bank_key: str, metric_key: str, request: contract.InclusionRequest) -> None:
    """Add withheld items to the metric's amendment or, with `request.cancel`, take them out of it."""
    tree = open_metric(call, bank_key, metric_key, Role.ANALYST, write=True)
    registered_items = items.require(call.session, tree.bank, request.items)
    (_cancel_inclusions if request.cancel else _propose_inclusions)(call, tree, registered_items, request)


def find_withheld_items(tree: Tree, names: Collection[str] | None = None) -> list[contract.WithheldItem]:
    """Return an entry for each withheld item, or each among `names`, and each calibration that has it."""
    query = select(Item.key, Item.status, Calibration.key).select_from(CalibrationItem).join(Item)
    query = query.join(Calibration, Calibration.id == CalibrationItem.calibration_id).where(
        Calibration.bank_id == tree.bank.id, among(Calibration.key, tree.routes())
    )
    if names is not None:
        query = query.where(among(Item.key, names))
    released = values.held(tree, names)
    rows = [
        row
        for row in tree.session.execute(query.order_by(Item.key, Calibration.id))
        if row[0] not in released
    ]
    misfits = {scale: trust.find_effective_misfits(tree, scale) for scale in {row[2] for row in rows}}
    other_metrics = shared_items.find_other_metrics(tree, {row[0] for row in rows})
    return [
        contract.WithheldItem(
            item=name,
            calibration=scale,
            status=status,
            misfit=name in misfits[scale],
            other_metric=other_metrics.get(name),
        )
        for name, status, scale in rows
    ]


def find_pending(tree: Tree) -> dict[str, tuple[PendingInclusion, contract.WithheldItem]]:
    """Return the proposals whose item is still withheld and no draft, and whose calibration has a route."""
    proposals = _load_proposals(tree)
    return {
        withheld.item: (proposals[withheld.item], withheld)
        for withheld in (find_withheld_items(tree, proposals) if proposals else ())
        if withheld.calibration == proposals[withheld.item].calibration and withheld.status != "draft"
    }


def plan_inclusions(tree: Tree, proposals: Mapping[str, PendingInclusion]) -> dict[str, ReleasedItem]:
    names_by_scale = defaultdict(list)
    for name, proposal in proposals.items():
        names_by_scale[proposal.calibration].append(name)
    merged_items = {name for name, proposal in proposals.items() if proposal.merge}
    planned: dict[str, ReleasedItem] = {}
    for scale, names in names_by_scale.items():
        planned |= publishing.drawn_from(tree, scale, names, merge=merged_items)
    return planned


def _load_proposals(tree: Tree) -> dict[str, PendingInclusion]:
    query = select(Item.key, PendingInclusion).join(PendingInclusion)
    return dict(tree.session.execute(query.where(PendingInclusion.metric_id == tree.metric.id)).all())


def _propose_inclusions(
    call: Call, tree: Tree, registered_items: Mapping[str, Item], request: contract.InclusionRequest
) -> None:
    if drafts := [name for name, item in registered_items.items() if item.status == "draft"]:
        raise Conflict("item_is_draft", f"The status of {listing(drafts)} is draft. Make it active first.")
    calibrations = _select_calibrations(tree, request.items, request.calibration)
    proposals = {
        name: PendingInclusion(
            metric_id=tree.metric.id,
            item_id=item.id,
            calibration=calibrations[name],
            merge=request.merge,
            reason=request.reason,
            author=call.actor.identity,
        )
        for name, item in registered_items.items()
    }
    diagnostics = [
        diagnostic
        for scale in set(calibrations.values())
        for diagnostic in trust.find_effective_diagnostics(tree, scale)
    ]
    blockers = list(trust.obstacles(diagnostics, plan_inclusions(tree, proposals), ()))
    obstacles.clear(blockers, f"The inclusion of {listing(proposals)}", override=False)
    for proposal in proposals.values():
        call.session.merge(proposal)
    details = {"calibrations": calibrations, "merge": request.merge, "reason": request.reason}
    audit.record(call, tree.bank, "inclusion.proposed", tree.metric.key, details)


def _cancel_inclusions(
    call: Call, tree: Tree, registered_items: Mapping[str, Item], request: contract.InclusionRequest
) -> None:
    proposals = _load_proposals(tree)
    if missing_names := [name for name in registered_items if name not in proposals]:
        raise NotFound("no_pending_change", f"No inclusion of {listing(missing_names)} is pending.")
    for name in registered_items:
        call.session.delete(proposals[name])
    details = {"items": sorted(registered_items), "reason": request.reason}
    audit.record(call, tree.bank, "inclusion.cancelled", tree.metric.key, details)


def _select_calibrations(tree: Tree, names: Sequence[str], calibration: str | None) -> dict[str, str]:
    """Return the one calibration from which each of the items `names` can be published."""
    candidates = defaultdict(list)
    for withheld in find_withheld_items(tree, names):
        if calibration in (None, withheld.calibration):
            candidates[withheld.item].append(withheld.calibration)
    for name in names:
        if not candidates[name]:
            source = f"'{calibration}'" if calibration else "a calibration"
            raise Refusal(
                "not_withheld",
                f"'{name}' cannot be added to '{tree.metric.key}'. The latest release must lack it, and "
                f"{source} must have its parameters and a route to the metric.",
            )
        if len(candidates[name]) > 1:
            raise Refusal(
                "calibration_needed",
                f"'{name}' has parameters in {listing(candidates[name])}. Name one as `calibration`.",
            )
    return {name: candidates[name][0] for name in names}
