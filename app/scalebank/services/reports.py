"""Gathering what a link's report says."""

from collections.abc import Iterator

from scalebank.contract.base import Paging, Role
from scalebank.contract.conversions import Between, RoutedTransformation
from scalebank.contract.graph import Node
from scalebank.contract.review import LinkRecord
from scalebank.report.document import Dossier, Side
from scalebank.services import (
    banks,
    bootstraps,
    calibrations,
    conversions,
    datasets,
    graph,
    links,
    metrics,
    releases,
    scales,
    values,
)
from scalebank.services.context import Call, open_bank


def dossier(call: Call, bank_key: str, key: str) -> Dossier:
    """Give it to `report.document.render` once the transaction has ended."""
    record, bank = links.get(call, bank_key, key), banks.get(call, bank_key)
    source, target = (_side(call, bank_key, record, end) for end in (record.source, record.target))
    runs = [run for run in bootstraps.listed(call, bank_key, key, Paging()).results if run.result]
    run = max(runs, key=lambda run: run.replicates, default=None)
    node, route = _route(call, bank_key, record)
    return Dossier(
        link=record,
        record=record,
        bank=bank,
        source=source,
        target=target,
        node=node,
        route=route,
        bootstrap=run.result if run else None,
        seed=run.seed if run else None,
        checksums={
            **dict(_checksums(source, record.provenance["source"])),
            **dict(_checksums(target, record.provenance["target"])),
            f"Audit trail, at event {bank.events:,}": bank.head,
        },
    )


def filename(dossier: Dossier) -> str:
    assert dossier.record is not None, "a bank's link has a record"
    return f"link-{dossier.record.key}-revision-{dossier.record.revision}.html"


def _side(call: Call, bank_key: str, record: LinkRecord, scale: str) -> Side:
    key, release, anchor_scales = scale, None, set[str]()
    if scales.is_version(scale):
        metric = metrics.get(call, bank_key, scale)
        key = metric.base
        bank = open_bank(call, bank_key, Role.ANALYST)
        tree = releases.pinned(call.session, bank, metric.key, record.provenance["target_release"])
        release = releases.summary_of(tree)
        anchor_names = [anchor.item for anchor in record.anchors if anchor.used]
        anchor_scales = {value.scale for value in values.held(tree, anchor_names).values()}
    calibration = calibrations.get(call, bank_key, key)
    return Side(
        scale=scale,
        calibration=calibration,
        release=release,
        has_later_anchors=bool(anchor_scales - {key}),
        strategy=calibration.strategy,
        datasets=[datasets.get(call, bank_key, each) for each in calibration.datasets],
        settings={} if release else calibration.provenance["settings"],
    )


def _route(call: Call, bank_key: str, record: LinkRecord) -> tuple[Node | None, RoutedTransformation | None]:
    """The route of record, today, of the end that is further from the metric."""
    ends = [node for node in graph.get(call, bank_key).nodes if node.scale in (record.source, record.target)]
    if not all(node.route for node in ends):
        return None, None
    node = max(
        ends, key=lambda node: (node.kind == "calibration", len(node.route), node.scale == record.source)
    )
    return node, conversions.transformation(call, bank_key, Between(source=node.scale, target=node.route[-1]))


def _checksums(side: Side, provenance: object) -> Iterator[tuple[str, str]]:
    """As they were when the link was estimated."""
    if side.release:
        yield f"Release {side.release.release} of {side.release.metric}", side.release.content_hash
    elif isinstance(provenance, dict):
        for key, checksum in provenance.get("datasets", {}).items():
            yield f"Responses of {key}", checksum
        for part, name in (("file", "Parameters"), ("covariance", "Covariance")):
            if provenance.get(part):
                yield f"{name} of {side.scale}", provenance[part]
