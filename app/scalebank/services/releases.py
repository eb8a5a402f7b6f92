"""Reading releases, and comparing them."""

import math
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from scalebank import files, irt
from scalebank.contract import metrics as contract
from scalebank.contract.base import Page, Paging, Role
from scalebank.contract.files import ExportFormat
from scalebank.contract.parameters import Group, Transformation
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.metrics import Metric, MetricVersion, Release
from scalebank.errors import Conflict, NotFound, Refusal
from scalebank.services import codings, item_statuses, keys, scales, score_impact, values
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page
from scalebank.services.routes import Tree, population


def pinned(session: Session, bank: Bank, name: str, number: int | None) -> Tree:
    """The release that a metric or version, and perhaps a number, stand for."""
    metric = keys.get(session, Metric, bank, scales.key_of(name))
    tree = Tree.of(session, bank, metric, number)
    version = tree.version(name)
    if version is tree.active:
        return tree
    if number is not None:
        raise Conflict("wrong_version", f"Release {number} is on '{tree.active.scale}', not on '{name}'.")
    return Tree(session, bank, metric, _last_on(session, version))


def pinned_if_metric(session: Session, bank: Bank, name: str, number: int | None) -> Tree | None:
    """None for a name that may be a calibration's."""
    if scales.metric_named(session, bank, name):
        return pinned(session, bank, name, number)
    if number is not None:
        raise Refusal("release_not_found", f"'{name}' is no metric, and has no releases.")
    return None


def summary(call: Call, bank_key: str, metric: str, number: int | None) -> contract.ReleaseSummary:
    return summary_of(pinned(call.session, open_bank(call, bank_key, Role.READER), metric, number))


def get(call: Call, bank_key: str, metric: str, number: int | None) -> contract.Release:
    tree = pinned(call.session, open_bank(call, bank_key, Role.READER), metric, number)
    return contract.Release(**dict(summary_of(tree)), items=list(_items(tree).values()))


def listed(call: Call, bank_key: str, metric_key: str, paging: Paging) -> Page[contract.ReleaseSummary]:
    bank = open_bank(call, bank_key, Role.READER)
    metric = keys.get(call.session, Metric, bank, scales.key_of(metric_key))
    marks = _marks(call.session, metric)
    query = select(Release).where(Release.metric_id == metric.id)
    return page(
        call.session, query, Release.number, paging, lambda row: _summary(row, marks), newest_first=True
    )


def export(call: Call, bank_key: str, metric: str, number: int | None, to: ExportFormat) -> files.Download:
    tree = pinned(call.session, open_bank(call, bank_key, Role.READER), metric, number)
    released = _items(tree).values()
    shown = [item for item in released if item.is_scored]
    if not shown:
        raise Refusal("no_items", f"Release {tree.number} scores no item. Export another release.")
    reason = f"Release {tree.number} of '{tree.active.scale}' does not score it."
    set_aside = tuple(
        irt.SetAside(item.item, "compromised", reason) for item in released if not item.is_scored
    )
    notices = files.Notices(
        frozenset(summary_of(tree).withdrawn),
        frozenset(item.item for item in shown if item.status == "retired"),
        item_statuses.find_compromised_items(call.session, tree.bank) & {item.item for item in shown},
    )
    return files.export_parameters(
        replace(values.exactly(tree, shown), set_aside=set_aside),
        to,
        metric=tree.active.scale,
        release=tree.number,
        shown=shown,
        uncoded=codings.unconfirmed(call.session, tree.bank, shown),
        notices=notices,
    )


def difference(
    call: Call, bank_key: str, metric_key: str, before: int, after: int | None
) -> contract.Difference:
    bank = open_bank(call, bank_key, Role.READER)
    earlier, later = (
        pinned(call.session, bank, scales.key_of(metric_key), number) for number in (before, after)
    )
    rescaling = later.between(earlier.active.scale, later.active.scale)
    old, new = _items(earlier), _items(later)
    changed = [
        contract.ItemDifference(item=name, before=old[name], after=new[name])
        for name in new
        if name in old and not _same(old[name], new[name], rescaling)
    ]
    is_renormed = earlier.active is not later.active
    changed_items = {name: new.get(name) for name in old if is_renormed or new.get(name) != old[name]}
    return contract.Difference(
        before=summary_of(earlier),
        after=summary_of(later),
        transformation=None if earlier.active is later.active else Transformation.model_validate(rescaling),
        added=[item for name, item in new.items() if name not in old],
        removed=[item for name, item in old.items() if name not in new],
        changed=changed,
        unchanged=len(old.keys() & new.keys()) - len(changed),
        score_impact=score_impact.compute_release_impact(earlier, changed_items, later.active),
    )


def summary_of(tree: Tree) -> contract.ReleaseSummary:
    assert tree.release is not None, "only a metric that is being created has no release"
    return _summary(tree.release, _marks(tree.session, tree.metric))


def _last_on(session: Session, version: MetricVersion) -> Release:
    if version.retirement:
        raise Conflict(
            "version_retired", f"'{version.scale}' is retired. Name one of its releases to use it still."
        )
    query = select(Release).where(Release.metric_id == version.metric_id, Release.version_id == version.id)
    release = session.scalar(query.order_by(Release.number.desc()).limit(1))
    if release is None:
        raise NotFound(
            "release_not_found", f"'{version.scale}' is a draft, and has no release until it is activated."
        )
    return release


def _marks(session: Session, metric: Metric) -> list[tuple[range, str]]:
    """For each withdrawal, the releases that held the link's values."""
    query = select(Release.marks_from, Release.number, Release.link).where(Release.metric_id == metric.id)
    rows = session.execute(query.where(Release.marks_from.is_not(None)).order_by(Release.number))
    return [(range(first, last), link) for first, last, link in rows if first and link]


def _summary(release: Release, marks: list[tuple[range, str]]) -> contract.ReleaseSummary:
    stored = ("cause", "link", "n_items", "content_hash", "software", "created_by", "created_at")
    return contract.ReleaseSummary(
        release=release.number,
        metric=release.version.scale,
        withdrawn=[link for numbers, link in marks if release.number in numbers],
        population=Group.model_validate(population(release.version)),
        **{name: getattr(release, name) for name in stored},
    )


def _items(tree: Tree) -> dict[str, contract.ReleasedItem]:
    return {name: values.released(value) for name, value in values.held(tree).items()}


def _same(old: contract.ReleasedItem, new: contract.ReleasedItem, rescaling: irt.Transformation) -> bool:
    if (old.calibration, old.link, old.status) != (new.calibration, new.link, new.status):
        return False
    if rescaling.source == rescaling.target:
        return old == new
    pairs = zip(rescaling.item(old.to_irt()).values, new.to_irt().values, strict=True)
    return all(math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-9) for one, other in pairs)
