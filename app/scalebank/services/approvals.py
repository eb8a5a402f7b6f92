"""Approving and rejecting links: by an admin, or by the bank's policy."""

from collections.abc import Iterator, Sequence

from scalebank.contract import review as contract
from scalebank.contract.banks import Policy
from scalebank.contract.base import Role
from scalebank.contract.link import Link as Evidence
from scalebank.db.formats.links import StoredApprovalImpact
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.links import Link
from scalebank.errors import Forbidden, listing
from scalebank.services import (
    banks,
    codings,
    consequences,
    link_records,
    links,
    obstacles,
    publishing,
    scales,
    second_person,
    trust,
)
from scalebank.services.context import POLICY, Call, open_bank


def approve(call: Call, bank_key: str, key: str, request: contract.Approval) -> contract.LinkRecord:
    """Approval, release, audit events and notifications are one transaction, under the bank's lock."""
    bank = open_bank(call, bank_key, Role.ADMIN, write=True)
    link = link_records.estimated(call.session, bank, key)
    if not link_records.is_transition_retry(call, link, "approved", request, required_status="proposed"):
        if violation := _find_second_person_violation(call, bank, link):
            raise Forbidden("second_person_required", f"Link '{key}' requires a second person. {violation}")
        assessment = obstacles.assess(call.session, bank, link, link.latest.evidence.to_contract(Evidence))
        overridden = obstacles.clear(assessment.obstacles, f"Link '{key}'", override=request.override)
        _approve(call, bank, link, assessment, request.reason, overridden)
    return links.shown(call.session, bank, link)


def reject(call: Call, bank_key: str, key: str, request: contract.Verdict) -> contract.LinkRecord:
    bank = open_bank(call, bank_key, Role.ADMIN, write=True)
    link = link_records.estimated(call.session, bank, key)
    if not link_records.is_transition_retry(call, link, "rejected", request, required_status="proposed"):
        link_records.act(call, bank, link, "rejected", request.reason)
    return links.shown(call.session, bank, link)


def find_second_person_violation(call: Call, bank_key: str, key: str) -> str | None:
    """Return why the second-person rule bars the caller from approving the link, or None."""
    bank = open_bank(call, bank_key, Role.ANALYST)
    return _find_second_person_violation(call, bank, link_records.estimated(call.session, bank, key))


def apply_policy(call: Call, bank: Bank, link: Link) -> None:
    """Approve a wave's link if it leaves a person nothing to decide. Otherwise record why it waits."""
    evidence, by_policy = link.latest.evidence.to_contract(Evidence), Call(call.session, POLICY)
    assessment = obstacles.assess(call.session, bank, link, evidence)
    misfits = trust.misfits(call.session, scales.calibration(call.session, bank, link.source))
    reasons = [*_reservations(banks.policy_of(bank), link, evidence, assessment, misfits)]
    if reasons := reasons + [obstacle.message for obstacle in assessment.obstacles]:
        link_records.act(by_policy, bank, link, "held", " ".join(reasons))
    else:
        reason = (
            "No flags and the power to find them, enough anchors, methods that agree, and error within "
            "budget."
        )
        _approve(by_policy, bank, link, assessment, reason, ())


def _find_second_person_violation(call: Call, bank: Bank, link: Link) -> str | None:
    authors = {link.author, *(decision.author for decision in link.decisions)}
    return second_person.find_violation(call, bank, authors, link.created_at)


def _approve(
    call: Call,
    bank: Bank,
    link: Link,
    assessment: obstacles.Assessment,
    reason: str | None,
    overridden: Sequence[str],
) -> None:
    plan, placement = assessment.plan, assessment.placement
    assert placement is not None, "a link that is out of date has an obstacle"
    evidence = link.latest.evidence.to_contract(Evidence)
    seen = consequences.of(bank, link, evidence, placement, plan)
    kept = StoredApprovalImpact.from_contract(seen, exclude={"added", "updated"})
    link_records.act(
        call, bank, link, "approved", reason, release=seen.release, overridden=overridden, consequence=kept
    )
    if plan:
        publishing.publish(
            call, plan, "reanchoring" if placement.purpose == "reanchoring" else "link", link=link.key
        )
    if placement.tree:
        codings.confirm(placement.tree, evidence)


def _reservations(
    policy: Policy, link: Link, evidence: Evidence, assessment: obstacles.Assessment, misfits: Sequence[str]
) -> Iterator[str]:
    if not policy.automatic:
        yield "The bank's policy leaves every approval to a person."
        return
    if policy.second_person:
        yield "The bank's policy asks for a second person."
    if (link.latest.n_anchors or 0) < policy.automatic_min_anchors:
        yield (
            f"It has {link.latest.n_anchors} anchors, and automatic approval needs "
            f"{policy.automatic_min_anchors}."
        )
    if assessment.plan and evidence.detectable_drift is not None:
        tree = assessment.plan.tree
        detectable = evidence.detectable_drift / tree.versions[evidence.target].sd
        if detectable > policy.automatic_detectable_drift:
            yield (
                f"It could have missed a drift below {detectable:.2f} SDs, and automatic approval needs "
                f"the power to find one of {policy.automatic_detectable_drift:g}."
            )
    if evidence.methods_disagree:
        yield "The linking methods disagree."
    if evidence.near_matches:
        yield (
            f"The identifiers {listing(match.source for match in evidence.near_matches)} nearly match the "
            "bank's."
        )
    planned = assessment.plan.values if assessment.plan else {}
    for doubt in trust.recorded(link):
        if not doubt.blocking and any(name in planned for name in doubt.items):
            yield doubt.message
    if misfit := [name for name in misfits if name in planned]:
        yield f"The new items {listing(misfit)} do not fit their model."
