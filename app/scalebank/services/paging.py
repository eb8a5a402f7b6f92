"""Pages of a list, in order of an increasing column."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

from scalebank.contract.base import Page, Paging


def page[Row, Shown](
    session: Session,
    query: Select[Row],
    order: InstrumentedAttribute[Any],
    paging: Paging,
    show: Callable[[Row], Shown],
    *,
    newest_first: bool = False,
) -> Page[Shown]:
    if paging.cursor is not None:
        query = query.where(order < int(paging.cursor) if newest_first else order > int(paging.cursor))
    rows = session.scalars(
        query.order_by(order.desc() if newest_first else order).limit(paging.limit + 1)
    ).all()
    shown = rows[: paging.limit]
    following = str(getattr(shown[-1], order.key)) if len(rows) > len(shown) else None
    return Page(results=[show(row) for row in shown], next=following)
