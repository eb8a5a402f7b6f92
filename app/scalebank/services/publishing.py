"""The one way in which a release comes to be."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.metadata import version as installed_version

from sqlalchemy import insert

from scalebank import irt
from scalebank.contract.audit import canonical
from scalebank.contract.metrics import ReleasedItem
from scalebank.contract.parameters import Error, Item
from scalebank.db.formats.metrics import RELEASED_ITEM, StoredReleasedItem
from scalebank.db.formats.parameters import StoredError
from scalebank.db.tables.metrics import BankValue, MetricVersion, Release, Route
from scalebank.irt.bank import merged
from scalebank.services import audit, codings, item_statuses, items, scales, values
from scalebank.services.context import Call
from scalebank.services.routes import Edge, Tree
from scalebank.services.values import Value

SOFTWARE = f"scalebank {installed_version('scalebank')}"


@dataclass(frozen=True)
class Plan:
    """A release before it is made: the routes in `tree.changes`, and the values that change.

    None removes one.
    """

    tree: Tree
    values: Mapping[str, ReleasedItem | None] = field(default_factory=dict)


def drawn_from(
    tree: Tree, scale: str, names: Sequence[str], merge: Collection[str] = ()
) -> dict[str, ReleasedItem]:
    """These items of a calibration, taken along its route to the active version."""
    if not names:
        return {}
    own = tree.parameters(scale).select(names)
    own = replace(own, items=tuple(merged(item) if item.item in merge else item for item in own.items))
    linked = tree.between(scale, tree.active.scale).parameters(own)
    revisions, edge = scales.revisions(tree.session, tree.bank, scale), tree.edge(scale)
    link = edge.link.key if edge and edge.link else None
    uncoded = codings.uncoded(tree.session, tree.bank, scale)
    statuses = item_statuses.get_planned_statuses(tree, names)
    return {
        item.item: ReleasedItem(
            **dict(item.assuming(uncoded)),
            revision=revisions[item.item],
            calibration=scale,
            link=link,
            status=statuses[item.item],
        )
        for item in Item.all_of(linked)
    }


def rescaled(value: ReleasedItem, transformation: irt.Transformation) -> ReleasedItem:
    """The value under an exact transformation."""
    item, A = transformation.item(value.to_irt()), transformation.A
    se_a = None if value.se_a is None else value.se_a / A
    se_b = None if value.se_b is None else [A * se for se in value.se_b]
    return value.model_copy(update={"a": item.a, "b": list(item.b), "se_a": se_a, "se_b": se_b})


def publish(
    call: Call,
    plan: Plan,
    cause: str,
    *,
    link: str | None = None,
    version: MetricVersion | None = None,
    marks_from: int | None = None,
) -> Release:
    """Store the plan as the metric's next release. The bank must be open for writing."""
    tree, version = plan.tree, version or plan.tree.active
    held = values.held(tree)
    contents = {name: value.parameters for name, value in held.items()} | _store_values(plan, held)
    listed = [text for _, text in sorted(contents.items()) if text]
    release = Release(
        metric_id=tree.metric.id,
        number=tree.number + 1,
        version=version,
        cause=cause,
        link=link,
        marks_from=marks_from,
        n_items=len(listed),
        content_hash=_content_hash(tree.number + 1, version, listed),
        software=SOFTWARE,
        created_by=call.actor.name,
    )
    call.session.add(release)
    call.session.add_all([_route(tree, scale, edge) for scale, edge in tree.changes.items()])
    details = {"metric": version.scale, "release": release.number, "cause": cause, "link": link}
    audit.record(
        call,
        tree.bank,
        "release.published",
        tree.metric.key,
        details | {"content_hash": release.content_hash},
    )
    call.session.flush()
    return release


def _route(tree: Tree, scale: str, edge: Edge | None) -> Route:
    route = Route(metric_id=tree.metric.id, release=tree.number + 1, scale=scale)
    if edge:
        route.parent = edge.other_end(scale)
        route.link_revision_id = edge.revision.id if edge.revision else None
        route.chain_length = tree.chain_length(scale)
        route.error = StoredError.from_contract(
            Error.model_validate(tree.between(scale, tree.metric.versions[0].scale).error)
        )
    return route


def _store_values(plan: Plan, held: Mapping[str, Value]) -> dict[str, str | None]:
    """Each changed item's parameters as stored."""
    tree, rows = plan.tree, []
    found = items.find(tree.session, tree.bank, plan.values)
    texts = {
        name: canonical(StoredReleasedItem.from_contract(value).to_json()) if value else None
        for name, value in plan.values.items()
    }
    uncoded = cache(partial(codings.uncoded, tree.session, tree.bank))
    for name, value in plan.values.items():
        about = value or values.released(held[name])
        origin = {"revision": about.revision, "scale": about.calibration, "link": about.link}
        rows.append({"item_id": found[name].id, "item": name, "parameters": texts[name], **origin})
        codings.settle(found[name].revisions[about.revision - 1], about, uncoded(about.calibration))
    if rows:
        tree.session.execute(
            insert(BankValue).values(
                metric_id=tree.metric.id, release=tree.number + 1, format_version=RELEASED_ITEM.version
            ),
            rows,
        )
    return texts


def _content_hash(number: int, version: MetricVersion, listed: Sequence[str]) -> str:
    """The digest of {items, mean, metric, release, sd}, spliced so that the items need not be parsed."""
    rest = canonical({"mean": version.mean, "metric": version.scale, "release": number, "sd": version.sd})
    return hashlib.sha256(f'{{"items":[{",".join(listed)}],{rest[1:]}'.encode()).hexdigest()
