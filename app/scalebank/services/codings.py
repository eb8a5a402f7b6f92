"""Where an item's response codes start.

Most programs' files do not say, and their items are then read as starting at 0. That is an assumption until
the item's revision has a `first_code`, from a person or from responses that were linked to the item.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract.link import Link as Evidence
from scalebank.contract.metrics import ReleasedItem
from scalebank.db.conditions import among
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.items import Item, ItemRevision
from scalebank.errors import Refusal, listing
from scalebank.services import items, scales, values
from scalebank.services.routes import Tree

_REIMPORT_ADVICE = "import the parameters again with their `first_code`, and found a metric on that."


def as_in_the_bank(item: irt.Item, known: ItemRevision, *, stated: bool) -> irt.Item:
    """An imported item, with the first code that its revision has. `stated` is whether the file gave one."""
    if known.ncat not in (None, item.ncat) or (stated and known.first_code not in (None, item.first_code)):
        raise Refusal(
            "coding_differs",
            f"The file gives '{item.item}' {item.ncat} categories from code {item.first_code}, which is not "
            "how the bank codes it. Correct the file, or first record the change as a new revision.",
        )
    return item if known.first_code is None else replace(item, first_code=known.first_code)


def uncoded(session: Session, bank: Bank, calibration: str) -> frozenset[str]:
    """The items whose first code an import only assumed."""
    return frozenset(scales.calibration(session, bank, calibration).provenance.uncoded)


def settle(revision: ItemRevision, value: ReleasedItem, assumed: Collection[str]) -> None:
    """From its first release on, an item's responses are read as that release reads them."""
    if revision.ncat is None:
        revision.ncat = len(value.categories)
    if revision.first_code is None and value.item not in assumed:
        revision.first_code = value.first_code


def confirm(tree: Tree, evidence: Evidence) -> None:
    """The source of an approved link bears out the first codes of the ratings that are its anchors."""
    assumed = uncoded(tree.session, tree.bank, evidence.source)
    ratings = {each.item: each.source for each in evidence.anchors if len(each.source.categories) > 2}
    held = values.held(tree, ratings.keys() - assumed)
    for name, item in items.find(tree.session, tree.bank, held).items():
        value = values.released(held[name])
        if value.first_code == ratings[name].first_code:
            settle(item.revisions[value.revision - 1], value, ())


def unconfirmed(session: Session, bank: Bank, released: Iterable[ReleasedItem]) -> set[str]:
    """The ratings among these that start at 0 only by an assumption that nothing has borne out."""
    assumed = get_assumed_revisions(released)
    return {name for name, code in _declared(session, bank, assumed).items() if code != 0}


def require_zero(
    session: Session, bank: Bank, revisions: Mapping[str, int], lacking_zero: Collection[str]
) -> None:
    """Refuse to read answers to these ratings from 0, unless the bank or the answers themselves say so."""
    declared = _declared(session, bank, revisions)
    if other := sorted(name for name, code in declared.items() if code not in (None, 0)):
        raise Refusal(
            "coding_differs",
            f"The codes of {listing(other, 3)} are declared not to start at 0, but their parameters count "
            f"from 0. To use them, {_REIMPORT_ADVICE}",
        )
    if unclear := sorted(name for name in lacking_zero if declared[name] is None):
        raise Refusal(
            "first_code_needed",
            f"No answer to {listing(unclear, 3)} is 0, and the imported parameters did not say which code "
            "is the lowest. If it is 0, have an analyst set the items' `first_code` to 0. "
            f"If not, {_REIMPORT_ADVICE}",
        )


def require_confirmed(session: Session, bank: Bank, revisions: Mapping[str, int]) -> None:
    """Require a recorded `first_code` of 0, where no responses are at hand to confirm an assumed one.

    Args:
        session: The transaction.
        bank: The bank of the items.
        revisions: The revision of each rating whose parameters only assume that its codes start at 0.
    """
    require_zero(session, bank, revisions, ())
    if names := sorted(name for name, code in _declared(session, bank, revisions).items() if code is None):
        raise Refusal(
            "first_code_needed",
            f"The imported parameters of {listing(names, 3)} did not say which response code is the lowest, "
            "and this result depends on it. If it is 0, have an analyst set the items' `first_code` to 0. "
            f"If not, {_REIMPORT_ADVICE}",
        )


def get_assumed_revisions(released: Iterable[ReleasedItem]) -> dict[str, int]:
    """Return the revision of each rating that was published with an assumed first code."""
    return {item.item: item.revision for item in released if item.first_code_assumed}


def _declared(session: Session, bank: Bank, revisions: Mapping[str, int]) -> dict[str, int | None]:
    if not revisions:
        return {}
    query = select(Item.key, ItemRevision.number, ItemRevision.first_code).join(ItemRevision)
    rows = session.execute(query.where(Item.bank_id == bank.id, among(Item.key, revisions)))
    return {name: code for name, number, code in rows if number == revisions[name]}
