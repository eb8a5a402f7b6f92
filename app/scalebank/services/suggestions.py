"""An anchor set for the next form: a miniature of the bank, from the items with the best record."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from scalebank.contract import anchors as contract
from scalebank.contract.base import Role
from scalebank.db.tables.items import Item
from scalebank.db.tables.links import IS_LATEST, Link, LinkAnchor, LinkRevision
from scalebank.services import eligibility, exposure, items, releases, values
from scalebank.services.context import Call, open_bank
from scalebank.services.routes import Tree


class _Record(NamedTuple):
    """In the order that counts: the least is the best anchor."""

    flags: int
    chain_length: int
    error: float
    exposure: int


def suggest(call: Call, bank_key: str, request: contract.SuggestionRequest) -> contract.Suggestion:
    """Each content area gets its share of the bank.

    Within it, each band of difficulty gives its best item.
    """
    session, bank = call.session, open_bank(call, bank_key, Role.ANALYST)
    tree = releases.pinned(session, bank, request.metric, None)
    held = values.held(tree)
    found = items.find(session, bank, held)
    barred = eligibility.at_present(session, bank, found.values(), held)
    released = {name: values.released(value) for name, value in held.items() if name not in barred}
    difficulty = {name: fmean(item.b) for name, item in released.items() if item.a > 0}
    areas = defaultdict(list)
    for name in sorted(difficulty, key=difficulty.__getitem__):
        areas[found[name].content].append(name)

    flags, seen, routes = _flags(tree), exposure.of(session, found.values()), tree.routes()

    def record(name: str) -> _Record:
        item = released[name]
        error = math.inf if item.se_b is None else round(fmean(item.se_b) / tree.active.sd, 2)
        return _Record(flags[name], routes[item.calibration].chain_length or 0, error, seen[name].total)

    quotas = _quotas(Counter(item.content for item in found.values()), areas, request.count)
    bands = [
        band
        for area, quota in quotas.items()
        for band in np.array_split(np.array(areas[area], object), quota)
    ]
    chosen = sorted((min(band, key=record) for band in bands), key=difficulty.__getitem__)
    return contract.Suggestion(
        metric=tree.active.scale,
        release=tree.number,
        eligible=len(difficulty),
        anchors=[
            contract.SuggestedAnchor(
                item=name, content=found[name].content, difficulty=difficulty[name], why=_why(record(name))
            )
            for name in chosen
        ],
    )


def _flags(tree: Tree) -> Counter[str]:
    query = select(Item.key).join(LinkAnchor).join(LinkRevision).join(Link, IS_LATEST)
    return Counter(
        tree.session.scalars(
            query.where(Link.bank_id == tree.bank.id, Link.status == "approved", LinkAnchor.flagged)
        )
    )


def _quotas(
    sizes: Mapping[str | None, int], areas: Mapping[str | None, list[str]], count: int
) -> Counter[str | None]:
    """Seats for the areas in proportion to their sizes (Sainte-Laguë), up to the items that each has."""
    quotas: Counter[str | None] = Counter()
    for _ in range(min(count, sum(map(len, areas.values())))):
        with_room = (area for area in areas if quotas[area] < len(areas[area]))
        quotas[max(with_room, key=lambda area: sizes[area] / (2 * quotas[area] + 1))] += 1
    return quotas


def _why(record: _Record) -> str:
    flagged = f"Flagged in {record.flags} approved links" if record.flags else "Never flagged"
    return f"{flagged}; chain length {record.chain_length}; seen by {record.exposure:,} persons."
