"""Estimating a link: read its inputs, compute with no transaction open, and store a revision."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import insert
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract.link import Link as Evidence
from scalebank.contract.review import Doubt, NewDecision
from scalebank.db.blobs import write_blob
from scalebank.db.estimates import write_parameters, write_uncertainty
from scalebank.db.formats.calibrations import CALIBRATION_SUMMARY, StoredCalibrationSummary
from scalebank.db.formats.link_evidence import StoredLinkEvidence
from scalebank.db.formats.links import StoredDecision, StoredLinkDiagnostic, StoredLinkProvenance
from scalebank.db.formats.parameters import StoredError
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.links import Decision, Link, LinkAnchor, LinkRevision
from scalebank.irt.arrays import Progress
from scalebank.services import (
    audit,
    calibration_inputs,
    connections,
    link_designs,
    link_inputs,
    link_records,
    publishing,
    scales,
    trust,
)
from scalebank.services.context import Call
from scalebank.services.link_designs import Computed


@dataclass(frozen=True)
class Estimate:
    """A revision that is not yet stored. `follows` is the revision that the link was at."""

    follows: int
    revision: LinkRevision
    anchors: list[dict[str, object]]
    decisions: Sequence[NewDecision]
    uncertainty: irt.Uncertainty
    refit: _Refit | None


@dataclass(frozen=True)
class _Refit:
    """The source as the link estimated it again."""

    parameters: irt.Parameters
    summary: StoredCalibrationSummary


@dataclass(frozen=True)
class _Origin:
    """Where a bank value came from."""

    value_id: int
    scale: str
    chain_length: int
    links: list[str]


def prepare(
    session: Session, bank: Bank, link: Link, decisions: Sequence[NewDecision] = ()
) -> Callable[[Progress | None], Estimate]:
    """Read everything that the link needs, with these further decisions. The result needs no database."""
    now = link_inputs.situation(session, bank, link)
    standing = connections.decided(link) | {decision.item: decision.decision for decision in decisions}
    compute = link_designs.prepare(session, bank, now, standing)
    origins, basis, follows = _origins(now), link_inputs.basis(session, bank, now), link.revision
    names = [end for end in (link.source, now.target) if not scales.is_version(end)]
    problems = [trust.problems(session, scales.calibration(session, bank, name)) for name in names]
    provenance = _provenance(session, bank, now, names)
    item_ids = {name: item.id for name, item in now.found.items()}
    # A second link was estimated on the refit that the source's route holds, and would publish that.
    earlier = now.placement.tree.refit(link.source) if now.placement.tree else None
    earlier_blob_ids = (earlier.refit_id, earlier.refit_summary_id) if earlier else (None, None)
    if earlier and earlier.refit_summary_id:
        problems[0] = scales.read_summary(session, earlier.refit_summary_id).problems

    def estimate(progress: Progress | None = None) -> Estimate:
        computed = compute(progress)
        refit = _refit(computed)
        doubts = trust.doubts(computed.link.source, refit.summary.problems if refit else problems[0])
        doubts += trust.doubts(computed.link.target, problems[1]) if len(names) == 2 else []
        revision = _revision(computed, doubts, origins)
        revision.basis, revision.provenance = basis, provenance
        revision.refit_id, revision.refit_summary_id = earlier_blob_ids
        return Estimate(
            follows,
            revision,
            _anchor_rows(computed.evidence, item_ids, origins),
            decisions,
            computed.link.transformation.uncertainty,
            refit,
        )

    return estimate


def store(call: Call, bank: Bank, link: Link, estimate: Estimate) -> None:
    """Make the estimate the link's next revision, unless it changes nothing.

    The bank must be open for writing.
    """
    link_records.require_status(link, "proposed")
    link_records.require_revision(link, estimate.follows)
    revision, first = estimate.revision, link.revision == 0
    due = first or estimate.decisions or link_records.was_returned(link)
    if not due and (link.latest.basis, link.latest.evidence) == (revision.basis, revision.evidence):
        return
    revision.uncertainty_id = write_uncertainty(call.session, estimate.uncertainty)
    if refit := estimate.refit:
        revision.refit_id = write_parameters(call.session, refit.parameters)
        revision.refit_summary_id = write_blob(call.session, CALIBRATION_SUMMARY.to_bytes(refit.summary))
    link.revision += 1
    revision.link_id, revision.number = link.id, link.revision
    by = {"actor": call.actor.name, "author": call.actor.identity, "revision": link.revision}
    link.decisions.extend(Decision(**decision.model_dump(), **by) for decision in estimate.decisions)
    call.session.add(revision)
    call.session.flush()
    call.session.expire(link, ["latest"])
    if estimate.anchors:
        call.session.execute(insert(LinkAnchor).values(revision_id=revision.id), estimate.anchors)
    kind = "link.proposed" if first else "link.decided" if estimate.decisions else "link.refreshed"
    decisions = [StoredDecision.from_contract(decision).to_json() for decision in estimate.decisions]
    details = {"revision": link.revision, "flagged": revision.flagged, "decisions": decisions}
    audit.record(call, bank, kind, link.key, details | link_records.stated(link))


def _provenance(
    session: Session, bank: Bank, now: link_inputs.Situation, calibrations: Sequence[str]
) -> StoredLinkProvenance:
    source, *others = (scales.calibration(session, bank, name).provenance for name in calibrations)
    release = now.bank_tree.release if now.bank_tree else None
    read = {
        "joint_calibration": [source],
        "common_persons": [source, *others],
        "equivalent_groups": [source, *others],
    }
    datasets = [key for side in read.get(now.link.design, ()) for key in side.datasets]
    return StoredLinkProvenance(
        source=source,
        target=release.content_hash if release else others[0],
        target_release=release.number if release else None,
        datasets=calibration_inputs.checksums(session, bank, datasets),
        settings=now.link.request,
        software=publishing.SOFTWARE,
    )


def _refit(computed: Computed) -> _Refit | None:
    if computed.summary is None:
        return None
    # What `transformation.parameters` turns back into `link.parameters`, so that no error counts twice.
    own = computed.link.transformation.inverse().parameters(computed.link.parameters)
    return _Refit(own, StoredCalibrationSummary.from_contract(computed.summary))


def _origins(now: link_inputs.Situation) -> dict[str, _Origin]:
    tree = now.bank_tree
    if tree is None:
        return {}
    return {
        name: _Origin(value.id, value.scale, tree.chain_length(value.scale), tree.links_behind(value.scale))
        for name, value in now.anchor_values().items()
    }


def _revision(computed: Computed, doubts: list[Doubt], origins: Mapping[str, _Origin]) -> LinkRevision:
    link, evidence = computed.link, computed.evidence
    used = [origins[name] for name in link.used if name in origins]
    return LinkRevision(
        target=evidence.target,
        A=evidence.A,
        B=evidence.B,
        error=StoredError.from_contract(evidence.error),
        steps=1 + max((origin.chain_length for origin in used), default=0),
        n_anchors=len(link.used) if link.anchors else None,
        flagged=evidence.flagged,
        anchor_scales=sorted({origin.scale for origin in used}),
        rests_on=sorted({key for origin in used for key in origin.links}),
        doubts=[StoredLinkDiagnostic.from_contract(doubt) for doubt in doubts],
        evidence=StoredLinkEvidence.from_contract(evidence),
    )


def _anchor_rows(
    evidence: Evidence, item_ids: Mapping[str, int], origins: Mapping[str, _Origin]
) -> list[dict[str, object]]:
    return [
        {
            "item_id": item_ids[anchor.item],
            "value_id": origins[anchor.item].value_id if origins else None,
            "p": anchor.test and anchor.test.p,
            **anchor.model_dump(
                include={"used", "flagged", "drift", "se_drift", "shift", "se_shift", "effect_size"}
            ),
        }
        for anchor in evidence.anchors
    ]
