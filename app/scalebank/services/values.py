"""A metric's bank values as of a release, and the error that they carry."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from pydantic_core import from_json
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import distinct_on
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract.metrics import ReleasedItem
from scalebank.db.conditions import among
from scalebank.db.formats.metrics import RELEASED_ITEM
from scalebank.db.tables.items import Item
from scalebank.db.tables.metrics import BankValue
from scalebank.irt.bank import combine
from scalebank.services.routes import Tree, population


class Value(NamedTuple):
    """The columns of a `BankValue`. A release has tens of thousands, too many to make mapped objects of."""

    id: int
    metric_id: int
    release: int
    item_id: int
    item: str
    revision: int
    scale: str
    link: str | None
    parameters: str | None
    format_version: int


_VALUES = select(*(BankValue.__table__.c[name] for name in Value._fields))


def held(tree: Tree, names: Iterable[str] | None = None) -> dict[str, Value]:
    """The values of these items, or of all, in order of identifier."""
    query = _VALUES.where(BankValue.metric_id == tree.metric.id, BankValue.release <= tree.number)
    if names is not None:
        named = select(Item.id).where(Item.bank_id == tree.bank.id, among(Item.key, names))
        query = query.where(BankValue.item_id.in_(named))
    last = query.ext(distinct_on(BankValue.item_id)).order_by(
        BankValue.item_id.desc(), BankValue.release.desc()
    )
    rows = sorted(map(Value._make, tree.session.execute(last).all()), key=attrgetter("item"))
    return {value.item: value for value in rows if value.parameters}


def history(session: Session, metric_ids: Iterable[int], item_ids: Iterable[int]) -> list[Value]:
    """Every value that these items have had on these metrics, and each removal, oldest first."""
    query = _VALUES.where(among(BankValue.metric_id, metric_ids), among(BankValue.item_id, item_ids))
    return [Value._make(row) for row in session.execute(query.order_by(BankValue.id))]


def released(value: Value) -> ReleasedItem:
    return RELEASED_ITEM.decode(from_json(value.parameters or ""), value.format_version).to_contract(
        ReleasedItem
    )


def exactly(tree: Tree, listed: Iterable[ReleasedItem]) -> irt.Parameters:
    """The values as scoring takes them: known, with the reference population."""
    known = (item.to_irt() for item in listed)
    return irt.Parameters.of(known, scale=tree.active.scale, groups=[population(tree.active)], exact=True)


def with_error(tree: Tree, values: Collection[Value], version: str) -> irt.Parameters:
    """The values on a version of the metric, with the error of their calibrations and of those routes."""
    published, to_version = exactly(tree, map(released, values)), tree.between(tree.active.scale, version)
    if not values:
        return to_version.parameters(published)
    by_scale = defaultdict(list)
    for value in values:
        by_scale[value.scale].append(value.item)
    traced = combine(
        [
            tree.between(scale, tree.active.scale).parameters(tree.parameters(scale).select(names))
            for scale, names in by_scale.items()
        ]
    )
    # The published numbers themselves, which may differ in the last digit and in merged categories.
    return to_version.parameters(
        replace(traced, items=published.select(list(traced.by_name)).items, reference=published.population)
    )
