"""The anchor registry: all that is known about one item as an anchor."""

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from scalebank.contract import anchors as contract
from scalebank.contract.base import Role
from scalebank.db.conditions import among
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.calibrations import Calibration, CalibrationItem
from scalebank.db.tables.items import Item
from scalebank.db.tables.links import IS_LATEST, Decision, Link, LinkAnchor, LinkRevision
from scalebank.db.tables.metrics import Metric, Release
from scalebank.services import eligibility, exposure, items, values
from scalebank.services.context import Call, open_bank


def get(call: Call, bank_key: str, name: str) -> contract.Anchor:
    session, bank = call.session, open_bank(call, bank_key, Role.ANALYST)
    item = items.require(session, bank, [name])[name]
    published = _published(session, bank, item)
    latest = {value.metric_id: value for value, _ in published}
    held = {value.item: value for value in latest.values() if value.parameters}
    reason = eligibility.at_present(session, bank, [item], held).get(name)
    return contract.Anchor(
        item=name,
        eligible=reason is None,
        reason=reason,
        exposure=exposure.of(session, [item])[name],
        history=history(session, bank, item),
        dif=_dif(session, item),
        values=[
            contract.Value(
                metric=release.version.scale,
                release=release.number,
                at=release.created_at,
                parameters=values.released(value) if value.parameters else None,
            )
            for value, release in published
        ],
    )


def history(session: Session, bank: Bank, item: Item) -> list[contract.Occasion]:
    query = (
        select(LinkAnchor, LinkRevision, Link)
        .select_from(LinkAnchor)
        .join(LinkRevision)
        .join(Link, IS_LATEST)
    )
    rows = session.execute(query.where(LinkAnchor.item_id == item.id).order_by(Link.id)).all()
    on_item = select(Decision).join(Link).where(Link.bank_id == bank.id, Decision.item == item.key)
    decisions = {decision.link_id: decision for decision in session.scalars(on_item.order_by(Decision.id))}
    sources = select(Calibration).filter_by(bank_id=bank.id).options(selectinload(Calibration.datasets))
    sources = sources.where(among(Calibration.key, (link.source for _, _, link in rows)))
    datasets = {calibration.key: calibration.datasets for calibration in session.scalars(sources)}
    occasions = []
    for anchor, revision, link in rows:
        decision, used = decisions.get(link.id), datasets[link.source]
        occasions.append(
            contract.Occasion(
                link=link.key,
                status=link.status,
                source=link.source,
                target=revision.target,
                occasions=sorted({dataset.occasion for dataset in used if dataset.occasion}),
                groups=sorted({dataset.group for dataset in used if dataset.group}),
                at=link.created_at,
                decision=decision.decision if decision else None,
                reason=decision.reason if decision else None,
                decided_by=decision.actor if decision else None,
                **{
                    name: getattr(anchor, name)
                    for name in ("flagged", "used", "drift", "se_drift", "p", "effect_size")
                },
            )
        )
    return occasions


def _published(session: Session, bank: Bank, item: Item) -> list[tuple[values.Value, Release]]:
    metric_ids = session.scalars(select(Metric.id).filter_by(bank_id=bank.id))
    return [
        (value, session.get_one(Release, (value.metric_id, value.release)))
        for value in values.history(session, metric_ids, [item.id])
    ]


def _dif(session: Session, item: Item) -> list[contract.DifResult]:
    query = (
        select(Calibration.key, CalibrationItem.dif)
        .join(CalibrationItem)
        .where(CalibrationItem.item_id == item.id)
    )
    rows = session.execute(query.order_by(Calibration.id))
    return [
        contract.DifResult(calibration=key, result=result.to_json())
        for key, results in rows
        for result in results or ()
    ]
