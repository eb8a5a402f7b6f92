"""A link's status, and the steps that change it."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from scalebank.contract.review import Verdict
from scalebank.db.formats.links import StoredApprovalImpact
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.links import Link, LinkAction
from scalebank.errors import Conflict
from scalebank.services import audit, keys, scales
from scalebank.services.context import Call
from scalebank.services.routes import constants

_BACK_TO_PROPOSED = ("returned", "held")


def estimated(session: Session, bank: Bank, key: str) -> Link:
    link = keys.get(session, Link, bank, key)
    if link.revision == 0:
        raise scales.not_ready(f"Link '{key}'", link.job)
    return link


def require_status(link: Link, status: str) -> None:
    if link.status != status:
        raise Conflict(
            "wrong_status", f"Link '{link.key}' is {link.status}. Only a link that is {status} allows this."
        )


def require_revision(link: Link, seen: int | None) -> None:
    if seen not in (None, link.revision):
        raise Conflict(
            "stale_revision",
            f"Link '{link.key}' is at revision {link.revision}, not {seen}. "
            "Look at it again, then name that revision.",
        )


def is_transition_retry(
    call: Call, link: Link, status: str, request: Verdict, *, required_status: str
) -> bool:
    """Return True if `request` repeats the caller's own transition of `link` to `status`.

    Raises:
        Conflict: `request.revision` is stale, the transition was made by another actor or with another
            reason, or `link.status` is neither `status` nor `required_status`.
    """
    require_revision(link, request.revision)
    if link.status != status:
        require_status(link, required_status)
        return False
    action = link.actions[-1]
    if (action.actor, action.reason) != (call.actor.name, request.reason):
        raise Conflict(
            "wrong_status",
            f"Link '{link.key}' was already {status} by {action.actor}, so this request was not recorded.",
        )
    return True


def reject_if_closed(link: Link) -> None:
    """Raise `key_in_use` if `link` is rejected or withdrawn, so that proposing it has no effect."""
    if link.status in ("rejected", "withdrawn"):
        raise Conflict(
            "key_in_use",
            f"Link '{link.key}' was {link.status}, which is final. To propose it again, choose another key.",
        )


def was_returned(link: Link) -> bool:
    """Whether this revision's approval was undone. A repeat of that request must not approve it again."""
    return any((action.action, action.revision) == ("returned", link.revision) for action in link.actions)


def act(
    call: Call,
    bank: Bank,
    link: Link,
    action: str,
    reason: str | None,
    *,
    release: int | None = None,
    overridden: Sequence[str] = (),
    consequence: StoredApprovalImpact | None = None,
) -> None:
    link.status = "proposed" if action in _BACK_TO_PROPOSED else action
    facts = {"revision": link.revision, "reason": reason, "release": release, "overridden": list(overridden)}
    link.actions.append(LinkAction(action=action, actor=call.actor.name, consequence=consequence, **facts))
    audit.record(call, bank, f"link.{action}", link.key, facts | stated(link))
    call.session.flush()


def stated(link: Link) -> dict[str, object]:
    """The link's transformation, for an audit event."""
    transformation = constants(link, link.latest)
    return {
        "source": transformation.source,
        "target": transformation.target,
        "equation": transformation.equation,
        "A": transformation.A,
        "B": transformation.B,
    }
