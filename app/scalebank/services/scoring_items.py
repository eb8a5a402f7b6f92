"""The parameters that a process keeps ready for scoring.

Items are read as requests name them, so the first score on a release costs no more in a larger bank.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract.metrics import ReleaseSummary
from scalebank.db.tables.banks import Bank
from scalebank.services import codings, releases, values

_ITEMS_KEPT = 300_000  # over all releases, about 200 MB


@dataclass(frozen=True)
class Selection:
    parameters: irt.Parameters
    revisions: dict[str, int]
    unconfirmed: dict[str, int]
    """The ncat of each rating that, when it was read, started at 0 only by assumption."""
    unscored_items: frozenset[str]
    """The items that the release marks as compromised. `parameters` has them, for reading responses."""


class _Entry(NamedTuple):
    item: irt.Item
    revision: int
    unconfirmed: bool
    is_scored: bool


@dataclass(frozen=True)
class _Kept:
    """Threads share it. It only grows."""

    size: int
    items: dict[str, _Entry] = field(default_factory=dict)


def of(
    session: Session, bank: Bank, release: ReleaseSummary, names: Collection[str] | None = None
) -> Selection:
    """These items of the release, or all. If it lacks one, all too, for the refusal to suggest another."""
    kept = _kept(bank.id, release)

    def read(wanted: Iterable[str] | None) -> None:
        if len(kept.items) < kept.size:
            held = values.held(releases.pinned(session, bank, release.metric, release.release), wanted)
            released = [values.released(value) for value in held.values()]
            assumed = codings.unconfirmed(session, bank, released)
            kept.items.update(
                {i.item: _Entry(i.to_irt(), i.revision, i.item in assumed, i.is_scored) for i in released}
            )

    if missing := [name for name in names or () if name not in kept.items]:
        read(missing)
    if not names or any(name not in kept.items for name in missing):
        read(None)
        names = sorted(kept.items)
    found = [kept.items[name] for name in names]
    parameters = irt.Parameters.of(
        (each.item for each in found), scale=release.metric, groups=[release.population.to_irt()], exact=True
    )
    return Selection(
        parameters,
        {each.item.item: each.revision for each in found},
        {each.item.item: each.item.ncat for each in found if each.unconfirmed and each.is_scored},
        frozenset(entry.item.item for entry in found if not entry.is_scored),
    )


@cached(
    LRUCache(_ITEMS_KEPT, getsizeof=lambda kept: kept.size + 1),
    key=lambda bank_id, release: (bank_id, release.content_hash),
    lock=Lock(),
)
def _kept(bank_id: int, release: ReleaseSummary) -> _Kept:
    return _Kept(release.n_items)
