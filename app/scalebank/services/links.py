"""Proposing links, deciding on their items, and showing them."""

from collections.abc import Sequence
from itertools import chain, count

from sqlalchemy import select
from sqlalchemy.orm import Session, contains_eager, selectinload

from scalebank.contract import review as contract
from scalebank.contract.base import Page, Role
from scalebank.contract.link import Link as Evidence
from scalebank.contract.parameters import Error
from scalebank.contract.runs import Accepted
from scalebank.db.formats.jobs import LinkPayload
from scalebank.db.formats.links import (
    LinkSettings,
    StoredDecision,
    StoredLinkImportRequest,
    StoredLinkRequest,
)
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.jobs import Job
from scalebank.db.tables.links import Link, LinkAction
from scalebank.errors import Conflict, Refusal, listing, repeated
from scalebank.services import (
    consequences,
    jobs,
    keys,
    link_designs,
    link_estimates,
    link_inputs,
    link_records,
    obstacles,
    scales,
    score_impact,
    trust,
)
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page
from scalebank.services.routes import constants

_ANCHORS_AT_ONCE = 300  # a link with more is estimated again by a worker


def propose(call: Call, bank_key: str, request: contract.NewLink) -> Accepted:
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    link = keys.find(call.session, Link, bank, request.key)
    if link and link.job and not keys.abandoned(link.job, has_result=link.revision > 0):
        keys.require_retry(link.request, _encode_request(request), request, Link, request.key)
        link_records.reject_if_closed(link)
        return Accepted(key=link.key, job=jobs.show(link.job))
    link = draft(call, bank, request)
    link.job = _submit(call, bank, link, request.decisions)
    return Accepted(key=link.key, job=jobs.show(link.job))


def draft(call: Call, bank: Bank, request: contract.NewLink | contract.StatedLink) -> Link:
    """The link's row, without an estimate, once all that can be checked beforehand has been."""
    link = keys.find(call.session, Link, bank, request.key) or Link(
        bank_id=bank.id, key=request.key, revision=0
    )
    keys.require_same(link.revision == 0, Link, request.key)
    link.source, link.target, link.request = request.source, request.target, _encode_request(request)
    link.created_by, link.author = call.actor.name, call.actor.identity
    _check_ends(call.session, bank, link)
    link.design, link.target = link_designs.choose(call.session, bank, request)
    call.session.add(link)
    call.session.flush()
    now = link_inputs.situation(call.session, bank, link)
    if now.bank_tree and now.bank_tree.versions[now.target].retirement:
        raise Conflict(
            "version_retired", f"'{now.target}' is retired. Link to '{now.bank_tree.active.scale}'."
        )
    if isinstance(request, contract.NewLink):
        link_designs.check(call.session, bank, now)
        _check_decisions(call.session, bank, now, request.decisions)
    return link


def state(call: Call, bank_key: str, request: contract.StatedLink) -> contract.LinkRecord:
    """Record a link that was made elsewhere. It is reviewed and approved like any other."""
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    link = keys.find(call.session, Link, bank, request.key)
    if link and not (link.job and keys.abandoned(link.job, has_result=link.revision > 0)):
        keys.require_retry(link.request, _encode_request(request), request, Link, request.key)
        link_records.reject_if_closed(link)
    else:
        link = draft(call, bank, request)
        link.job = None
        estimate_now(call, bank, link)
    return shown(call.session, bank, link)


def require_new_or_proposed(call: Call, bank_key: str, key: str) -> None:
    """Raise `key_in_use` if the link `key` has been reviewed. It is for callers that never retry."""
    link = keys.find(call.session, Link, open_bank(call, bank_key, Role.ANALYST, write=True), key)
    if link and link.status != "proposed":
        raise Conflict("key_in_use", f"Link '{key}' exists, and is {link.status}. Choose another name.")


def suggest_key(call: Call, bank_key: str, source: str) -> str:
    """Return `source`, with a numeric suffix if a link has that key."""
    bank = open_bank(call, bank_key, Role.ANALYST)
    used_keys = set(call.session.scalars(select(Link.key).where(Link.bank_id == bank.id, Link.revision > 0)))
    candidates = chain([source], (f"{source}-{number}" for number in count(2)))
    return next(key for key in candidates if key not in used_keys)


def decide(
    call: Call, bank_key: str, key: str, request: contract.Decisions
) -> contract.LinkRecord | Accepted:
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    link = link_records.estimated(call.session, bank, key)
    standing = {decision.item: (decision.decision, decision.reason) for decision in link.decisions}
    new = [each for each in request.decisions if standing.get(each.item) != (each.decision, each.reason)]
    if not new:
        return shown(call.session, bank, link)
    link_records.require_status(link, "proposed")
    _check_decisions(call.session, bank, link_inputs.situation(call.session, bank, link), request.decisions)
    return _revise(call, bank, link, new)


def refresh(call: Call, bank_key: str, key: str) -> contract.LinkRecord | Accepted:
    """Estimate the link again against the bank as it is now, keeping its decisions."""
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    link = link_records.estimated(call.session, bank, key)
    link_records.require_status(link, "proposed")
    return _revise(call, bank, link, ())


def hold(call: Call, bank_key: str, key: str, revision: int) -> None:
    """Require the link to be at the revision that was seen, and keep it there until the commit."""
    bank = open_bank(call, bank_key, Role.ANALYST, write=True)
    link_records.require_revision(link_records.estimated(call.session, bank, key), revision)


def trial(call: Call, bank_key: str, key: str, request: contract.Trial) -> Evidence:
    """The link without these anchors. Nothing is stored."""
    bank = open_bank(call, bank_key, Role.ANALYST)
    now = link_inputs.situation(call.session, bank, link_records.estimated(call.session, bank, key))
    if now.link.design != "common_items":
        raise Refusal(
            "wrong_design", f"Link '{key}' is not through common items alone. Record a decision to refit it."
        )
    if strangers := [name for name in request.exclude if name not in now.common]:
        raise Refusal("unknown_item", f"{listing(strangers)} is no anchor of link '{key}'.")
    compute = link_designs.prepare(call.session, bank, now, dict.fromkeys(request.exclude, "exclude"))
    return compute(None).evidence


def get(call: Call, bank_key: str, key: str) -> contract.LinkRecord:
    bank = open_bank(call, bank_key, Role.ANALYST)
    return shown(call.session, bank, link_records.estimated(call.session, bank, key))


def listed(call: Call, bank_key: str, wanted: contract.LinkFilter) -> Page[contract.LinkSummary]:
    bank = open_bank(call, bank_key, Role.ANALYST)
    query = select(Link).filter_by(
        bank_id=bank.id, **wanted.model_dump(include={"status", "source"}, exclude_none=True)
    )
    query = query.join(Link.latest).options(
        contains_eager(Link.latest), selectinload(Link.decisions), selectinload(Link.actions)
    )
    return page(call.session, query, Link.id, wanted, _summary, newest_first=True)


def run(work: jobs.Work) -> None:
    payload = work.get_payload(LinkPayload)
    decisions = [stored.to_contract(contract.NewDecision) for stored in payload.decisions]
    with work.read() as call:
        bank = open_bank(call, work.bank, Role.ANALYST)
        compute = link_estimates.prepare(
            call.session, bank, call.session.get_one(Link, payload.link), decisions
        )
    estimate = compute(work.progress)
    with work.finish() as call:
        bank = open_bank(call, work.bank, Role.ANALYST, write=True)
        link_estimates.store(call, bank, call.session.get_one(Link, payload.link), estimate)


def estimate_now(call: Call, bank: Bank, link: Link, decisions: Sequence[contract.NewDecision] = ()) -> None:
    link_estimates.store(call, bank, link, link_estimates.prepare(call.session, bank, link, decisions)(None))


def shown(session: Session, bank: Bank, link: Link) -> contract.LinkRecord:
    evidence, found, consequence = link.latest.evidence.to_contract(Evidence), [], None
    approval_score_impact = None
    if link.status == "proposed":
        assessment = obstacles.assess(session, bank, link, evidence)
        found = assessment.obstacles
        if assessment.placement:
            consequence = consequences.of(bank, link, evidence, assessment.placement, assessment.plan)
        if plan := assessment.plan:
            approval_score_impact = score_impact.compute_release_impact(plan.tree, plan.values)
    approval = _approval(link)
    impact = approval.consequence if approval else None
    return contract.LinkRecord(
        **(dict(_summary(link)) | dict(evidence)),
        decisions=link.decisions,
        actions=link.actions,
        doubts=trust.recorded(link),
        obstacles=found,
        consequence=consequence,
        score_impact=approval_score_impact,
        as_approved=impact.to_contract(contract.Consequence) if impact else None,
        provenance=link.latest.provenance.to_json(),
    )


def _encode_request(request: contract.NewLink | contract.StatedLink) -> LinkSettings:
    model_type = StoredLinkRequest if isinstance(request, contract.NewLink) else StoredLinkImportRequest
    return model_type.from_contract(request)


def _revise(
    call: Call, bank: Bank, link: Link, decisions: Sequence[contract.NewDecision]
) -> contract.LinkRecord | Accepted:
    if link.design in ("common_items", "stated") and (link.latest.n_anchors or 0) <= _ANCHORS_AT_ONCE:
        estimate_now(call, bank, link, decisions)
        return shown(call.session, bank, link)
    return Accepted(key=link.key, job=jobs.show(_submit(call, bank, link, decisions)))


def _submit(call: Call, bank: Bank, link: Link, decisions: Sequence[contract.NewDecision]) -> Job:
    payload = LinkPayload(
        link=link.id, decisions=[StoredDecision.from_contract(decision) for decision in decisions]
    )
    quick = (
        link.design == "common_items"
        and len(scales.revisions(call.session, bank, link.source)) <= _ANCHORS_AT_ONCE
    )
    return jobs.submit(call, bank, "link", payload, subject=link.key, queue="short" if quick else "long")


def _check_ends(session: Session, bank: Bank, link: Link) -> None:
    if scales.metric_named(session, bank, link.source):
        raise Refusal(
            "wrong_direction",
            f"'{link.source}' is a metric. Make it the target, and the calibration the source.",
        )
    if link.source == link.target:
        raise Refusal("wrong_direction", f"'{link.source}' cannot be linked to itself. Name another target.")
    scales.calibration(session, bank, link.source)
    if not scales.metric_named(session, bank, link.target):
        scales.calibration(session, bank, link.target)


def _check_decisions(
    session: Session, bank: Bank, now: link_inputs.Situation, decisions: Sequence[contract.NewDecision]
) -> None:
    if twice := repeated(decision.item for decision in decisions):
        raise Refusal(
            "duplicate_item", f"The request decides on {listing(twice)} twice. Keep one decision each."
        )
    ends = [
        scales.parameters(session, bank, end)
        for end in (now.link.source, now.target)
        if not scales.is_version(end)
    ]
    for decision in decisions:
        name = decision.item
        sides = [end.by_name[name] for end in ends if name in end.by_name]
        if not sides:
            raise Refusal(
                "unknown_item", f"'{now.link.source}' has no parameters for '{name}'. Check the identifier."
            )
        if decision.decision == "update" and name not in now.common and name not in now.held:
            raise Refusal(
                "not_an_anchor",
                f"'{name}' is no anchor of this link. A new item can be kept, excluded or merged.",
            )
        if decision.decision == "keep":
            link_inputs.check_keep_decision(session, bank, now, name)
        if decision.decision == "merge" and (name in now.common and name not in now.ineligible):
            raise Refusal("nothing_to_merge", f"'{name}' is an anchor, and keeps the bank's categories.")
        if decision.decision == "merge" and not any(side.unobserved for side in sides):
            raise Refusal(
                "nothing_to_merge", f"Every category of '{name}' was chosen, so there is nothing to merge."
            )


def _approval(link: Link) -> LinkAction | None:
    """That of its present revision, unless it was returned since."""
    approvals = (each for each in link.actions if (each.action, each.revision) == ("approved", link.revision))
    return next(approvals, None) if link.status != "proposed" else None


def _summary(link: Link) -> contract.LinkSummary:
    latest = link.latest
    return contract.LinkSummary(
        **{
            name: getattr(link, name)
            for name in ("key", "status", "revision", "design", "source", "created_by", "created_at")
        },
        **{name: getattr(latest, name) for name in ("target", "A", "B", "n_anchors", "flagged")},
        error=latest.error.to_contract(Error),
        equation=constants(link, latest).equation,
        undecided=obstacles.undecided(link),
        release=approval.release if (approval := _approval(link)) else None,
    )
