"""What the periodic audit looks for: faults that no single link shows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from scalebank.contract.findings import Kind
from scalebank.contract.graph import Graph
from scalebank.db.formats.base import StorageModel
from scalebank.db.formats.findings import (
    BudgetDetails,
    DifDetails,
    DriftTrendDetails,
    ExposureDetails,
    OpenLoopDetails,
    RepeatedFlagsDetails,
)
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.calibrations import Calibration, CalibrationDataset, CalibrationItem
from scalebank.db.tables.datasets import DatasetItem
from scalebank.db.tables.items import Item
from scalebank.db.tables.links import IS_LATEST, Link, LinkAnchor, LinkRevision
from scalebank.db.tables.metrics import BankValue, Route
from scalebank.errors import listing
from scalebank.irt.trend import trend
from scalebank.services import banks, exposure, graph, items, values
from scalebank.services.routes import Tree, trees
from scalebank.services.values import Value

_NEARLY_SPENT = 0.9


@dataclass(frozen=True)
class Found:
    kind: Kind
    subject: str
    evidence: str
    message: str
    details: StorageModel


@dataclass(frozen=True)
class _Occasion:
    """An item in one wave's route, against its present bank value. `unit` is the link's reference SD."""

    link: str
    scale: str
    anchor: LinkAnchor
    unit: float


def everything(session: Session, bank: Bank) -> Iterator[Found]:
    in_use: dict[str, Item] = {}
    for tree in trees(session, bank):
        held = values.held(tree)
        active = {
            name: item for name, item in items.find(session, bank, held).items() if item.status == "active"
        }
        yield from _drift(tree, {name: held[name] for name in active if name not in in_use})
        in_use |= active
    yield from _dif(session, bank, in_use)
    yield from _exposure(session, bank, in_use)
    yield from _routes(graph.of(session, bank))


def _drift(tree: Tree, held: Mapping[str, Value]) -> Iterator[Found]:
    first_routed = select(Route.scale).filter_by(metric_id=tree.metric.id).group_by(Route.scale)
    waves = {
        scale: n for n, scale in enumerate(tree.session.scalars(first_routed.order_by(func.min(Route.id))))
    }
    answered = _answered(tree.session, tree.bank)
    for name, occasions in _occasions(tree, held).items():
        origin, last = held[name].scale, occasions[-1].link
        if len(flagged := [each.link for each in occasions if each.anchor.flagged]) > 1:
            message = (
                f"'{name}' was flagged in the links {listing(flagged)}. "
                "Update its value, or bar it as an anchor."
            )
            yield Found("repeated_flags", name, flagged[-1], message, RepeatedFlagsDetails(links=flagged))
        times, shifts, errors, persons = [], [], [], [answered.get((origin, name))]
        for each in occasions:
            if each.anchor.shift is not None and each.anchor.se_shift:
                times.append(waves[each.scale] - waves[origin])
                shifts.append(each.anchor.shift / each.unit)
                errors.append(each.anchor.se_shift / each.unit)
                persons.append(answered.get((each.scale, name)))
        if (found := trend(times, shifts, errors, _bank_shares(persons))) and found.matters:
            message = (
                f"'{name}' has grown {'harder' if found.slope > 0 else 'easier'} by {abs(found.slope):.3f} "
                f"reference SDs a wave (SE {found.se:.3f}), {abs(found.total):.2f} in all. "
                "Update its value, or retire it."
            )
            yield Found(
                "drift_trend",
                name,
                last,
                message,
                DriftTrendDetails(
                    slope=found.slope,
                    se=found.se,
                    p=found.p,
                    total=found.total,
                    links=[each.link for each in occasions],
                ),
            )


def _bank_shares(persons: Sequence[int | None]) -> list[float] | None:
    """The bank value's part in each comparison's variance, from the persons behind it and each wave."""
    known = [count for count in persons if count]
    return [count / (count + known[0]) for count in known[1:]] if len(known) == len(persons) else None


def _occasions(tree: Tree, held: Mapping[str, Value]) -> dict[str, list[_Occasion]]:
    routing = [route.link_revision_id for route in tree.routes().values()]
    query = (
        select(LinkAnchor, BankValue.item, BankValue.scale, Link.key, Link.source, LinkRevision.target)
        .join(BankValue, BankValue.id == LinkAnchor.value_id)
        .join(LinkRevision, LinkRevision.id == LinkAnchor.revision_id)
        .join(Link, IS_LATEST)
        .where(LinkRevision.id.in_(routing))
    )
    occasions = defaultdict(list)
    for anchor, name, origin, link, source, target in tree.session.execute(query.order_by(LinkRevision.id)):
        if name in held and held[name].scale == origin:
            occasions[name].append(_Occasion(link, source, anchor, tree.versions[target].sd))
    return occasions


def _answered(session: Session, bank: Bank) -> dict[tuple[str, str], int]:
    query = (
        select(Calibration.key, Item.key, func.sum(DatasetItem.answered))
        .select_from(Calibration)
        .join(CalibrationDataset)
    )
    query = query.join(DatasetItem, DatasetItem.dataset_id == CalibrationDataset.dataset_id).join(Item)
    rows = session.execute(query.where(Calibration.bank_id == bank.id).group_by(Calibration.key, Item.key))
    return {(scale, name): int(count) for scale, name, count in rows}


def _dif(session: Session, bank: Bank, in_use: Mapping[str, Item]) -> Iterator[Found]:
    query = (
        select(Item.key, Calibration.key, CalibrationItem.dif)
        .select_from(CalibrationItem)
        .join(Item)
        .join(Calibration)
    )
    rows = session.execute(
        query.where(Item.bank_id == bank.id, CalibrationItem.dif.is_not(None)).order_by(Calibration.id)
    )
    flagged = {
        name: (key, [r for r in results or () if r.flagged]) for name, key, results in rows if name in in_use
    }
    for name, (key, results) in flagged.items():
        if results:
            message = (
                f"In calibration '{key}', '{name}' works differently for "
                f"{listing(r.group for r in results)} "
                f"than for '{results[0].reference}'. Review its content."
            )
            yield Found("dif", name, key, message, DifDetails(calibration=key, results=results))


def _exposure(session: Session, bank: Bank, in_use: Mapping[str, Item]) -> Iterator[Found]:
    if limit := banks.policy_of(bank).max_exposure:
        for name, seen in exposure.of(session, in_use.values()).items():
            if seen.total >= _NEARLY_SPENT * limit:
                message = (
                    f"{seen.total:,} persons have seen '{name}', against a limit of {limit:,}. "
                    "Plan its replacement."
                )
                yield Found(
                    "exposure",
                    name,
                    f"{'past' if seen.total > limit else 'near'} {limit}",
                    message,
                    ExposureDetails.from_contract(seen),
                )


def _routes(drawn: Graph) -> Iterator[Found]:
    for loop in drawn.loops:
        if loop.closes is False:
            message = (
                f"Going out by link '{loop.link}' and back by the route of record gives {loop.equation}, "
                f"which is not the identity (p = {loop.p:.2g}). Look for drift among the anchors on the way."
            )
            details = OpenLoopDetails.from_contract(loop, exclude={"A", "B"})
            yield Found("open_loop", loop.link, f"{loop.A:.4f} {loop.B:z.4f}", message, details)
    for node in drawn.nodes:
        if node.within_budget is not None and (node.budget_used is None or node.budget_used >= _NEARLY_SPENT):
            state = (
                "has an unknown error"
                if node.budget_used is None
                else f"uses {node.budget_used:.0%} of the error budget"
            )
            message = (
                f"The route of '{node.scale}' {state}. "
                "Re-anchor it, or give the next form anchors nearer the base."
            )
            usage = BudgetDetails(chain_length=node.chain_length, budget_used=node.budget_used)
            yield Found(
                "budget_spent", node.scale, f"{node.chain_length} {drawn.error_budget}", message, usage
            )
