"""How many persons have seen each item: in datasets, and as platforms report."""

from collections import Counter
from collections.abc import Collection

from sqlalchemy import func, insert, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from scalebank.contract import anchors as contract
from scalebank.contract.audit import digest
from scalebank.contract.base import Role
from scalebank.contract.items import ExposureRecorded, ExposureReport
from scalebank.db.conditions import among
from scalebank.db.tables import items as tables
from scalebank.db.tables.datasets import DatasetItem
from scalebank.db.tables.items import Item
from scalebank.services import audit, items, keys
from scalebank.services.context import Call, open_bank


def report(call: Call, bank_key: str, request: ExposureReport) -> ExposureRecorded:
    """A report can take anchors out of use, so a platform needs the analyst role to send one."""
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    if stored := keys.find(call.session, tables.ExposureReport, bank, request.key):
        keys.require_same(stored.request_hash == digest(request.persons), tables.ExposureReport, request.key)
    else:
        found = items.require(call.session, bank, request.persons)
        stored = tables.ExposureReport(bank_id=bank.id, key=request.key, request_hash=digest(request.persons))
        call.session.add(stored)
        call.session.flush()
        rows = [{"item_id": found[name].id, "persons": persons} for name, persons in request.persons.items()]
        call.session.execute(insert(tables.Exposure).values(report_id=stored.id), rows)
        audit.record(
            call, bank, "exposure.reported", request.key, {"items": len(rows), "hash": stored.request_hash}
        )
    return ExposureRecorded(key=request.key, items=len(request.persons))


def of(session: Session, listed: Collection[Item]) -> dict[str, contract.Exposure]:
    def total(item_id: InstrumentedAttribute[int], persons: InstrumentedAttribute[int]) -> Counter[int]:
        query = select(item_id, func.sum(persons)).where(among(item_id, (item.id for item in listed)))
        return Counter({key: int(count) for key, count in session.execute(query.group_by(item_id))})

    in_datasets = total(DatasetItem.item_id, DatasetItem.answered)
    reported = total(tables.Exposure.item_id, tables.Exposure.persons)
    return {
        item.key: contract.Exposure(
            datasets=in_datasets[item.id],
            reported=reported[item.id],
            total=in_datasets[item.id] + reported[item.id],
        )
        for item in listed
    }
