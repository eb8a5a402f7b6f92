"""The ways in which a link can be made: what each reads, and what it computes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypedDict

from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract.calibrating import inherit_models
from scalebank.contract.calibration import Calibration as Summary
from scalebank.contract.link import Link as Evidence
from scalebank.contract.review import NewLink, StatedLink
from scalebank.db.estimates import read_parameters
from scalebank.db.formats.calibrations import StoredCalibrationRequest
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.calibrations import CalibrationResult
from scalebank.db.tables.links import Link, LinkRevision
from scalebank.errors import Refusal
from scalebank.irt.arrays import Progress, stage
from scalebank.services import calibration_inputs, link_inputs, scales, stated_links, trust, values
from scalebank.services.link_inputs import Situation
from scalebank.services.routes import Tree, in_force


@dataclass(frozen=True)
class Computed:
    """`summary` is the source's, where the link calibrated it again."""

    link: irt.Link
    evidence: Evidence
    summary: Summary | None = None


Compute = Callable[[Progress | None], Computed]


class _Anchoring(TypedDict):
    exclude: list[str]
    ineligible: Mapping[str, str]
    testlets: Mapping[str, str]
    content: Mapping[str, str]
    options: irt.LinkOptions


def choose(session: Session, bank: Bank, request: NewLink | StatedLink) -> tuple[str, str]:
    """The design, and the target.

    Constants that are not estimated stay with one version through a renorming.
    """
    if isinstance(request, StatedLink):
        metric = scales.metric_named(session, bank, request.target)
        if metric and request.target == metric.key and len(metric.versions) > 1:
            raise Refusal(
                "wrong_version", f"Say which version the constants lead to, such as '{metric.key}@1'."
            )
        return "stated", f"{metric.key}@1" if metric and request.target == metric.key else request.target
    fixed = scales.calibration(session, bank, request.source).provenance.fixed
    if fixed and scales.key_of(fixed.scale) == request.target:
        return request.design or "joint_calibration", fixed.scale
    return request.design or ("joint_calibration" if fixed else "common_items"), request.target


def check(session: Session, bank: Bank, now: Situation) -> None:
    """Refuse at once what the job could only fail on."""
    link, source = now.link, scales.calibration(session, bank, now.link.source)
    if fixed := source.provenance.fixed:
        if link.design != "joint_calibration" or fixed.scale != now.target:
            raise _wrong(
                f"'{link.source}' holds values of '{fixed.scale}' fixed. Link it to that, with no design."
            )
    elif link.design == "joint_calibration" and (
        now.bank_tree or not _same_reference(source, scales.calibration(session, bank, now.target))
    ):
        raise _wrong(
            f"'{link.source}' is on the scale of '{now.target}' by construction only if that is a free "
            "calibration of its first datasets, and neither names a reference group. Otherwise link it "
            "through common items."
        )
    if link.design in ("common_items", "joint_calibration"):
        link_inputs.require_common_items(now)
    elif now.bank_tree or not all(
        calibration_inputs.dataset_keys(session, bank, end) for end in (link.source, now.target)
    ):
        raise _wrong(
            f"A link through {link.design} needs two calibrations that were made here from datasets."
        )


def _same_reference(run: CalibrationResult, earlier: CalibrationResult) -> bool:
    """Whether a concurrent run and an earlier calibration have origin and unit from the same persons."""
    source, target = run.provenance.settings, earlier.provenance.settings
    if not (isinstance(source, StoredCalibrationRequest) and isinstance(target, StoredCalibrationRequest)):
        return False
    shared = target.datasets
    extends = len(shared) < len(source.datasets) and source.datasets[: len(shared)] == shared
    return extends and not (target.fixed or target.reference_group or source.reference_group)


def prepare(session: Session, bank: Bank, now: Situation, decisions: Mapping[str, str]) -> Compute:
    source, target = link_inputs.sides(session, bank, now)
    if now.link.design == "stated":
        return lambda _: Computed(
            *stated_links.link(now.link.request.to_contract(StatedLink), source, target, now.ineligible)
        )
    if now.link.design in ("common_persons", "equivalent_groups"):
        design = irt.link_persons if now.link.design == "common_persons" else irt.link_groups
        ours, theirs = (
            calibration_inputs.of(session, bank, end).responses for end in (source.scale, target.scale)
        )
        return lambda _: _computed(
            design(source=source, target=target, source_responses=ours, target_responses=theirs)
        )
    link_inputs.require_common_items(now)
    anchoring = _anchoring(now, decisions)
    if now.link.design == "joint_calibration":
        return _joint(session, bank, now, source, target, anchoring)
    misfit = trust.misfits(session, scales.calibration(session, bank, source.scale))
    return lambda _: _computed(irt.link(source=source, target=target, misfit=misfit, **anchoring))


def as_estimated(session: Session, bank: Bank, link: Link, revision: LinkRevision) -> irt.Link:
    """A revision of a link through common items, made again from the bank as it was then."""
    evidence = revision.evidence
    source = (
        read_parameters(session, revision.refit_id)
        if revision.refit_id
        else scales.parameters(session, bank, link.source)
    )
    if metric := scales.metric_named(session, bank, revision.target):
        then = Tree.of(session, bank, metric, revision.provenance.target_release)
        target = values.with_error(then, values.held(then, source.by_name).values(), revision.target)
    else:
        target = in_force(session, bank, revision.target)
    return irt.link(
        source=source,
        target=target,
        exclude=[anchor.item for anchor in evidence.anchors if not anchor.used],
        ineligible={each.item: each.reason for each in evidence.left_out},
        options=link.request.to_contract(NewLink).to_irt(),
    )


def _anchoring(now: Situation, decisions: Mapping[str, str]) -> _Anchoring:
    candidates = [name for name in now.common if name not in now.ineligible]
    return _Anchoring(
        exclude=[name for name in candidates if decisions.get(name) in ("exclude", "update")],
        ineligible=now.ineligible,
        testlets={name: item.testlet for name, item in now.found.items() if item.testlet},
        content={name: item.content for name, item in now.found.items() if item.content},
        options=now.link.request.to_contract(NewLink).to_irt(),
    )


def _computed(link: irt.Link, summary: Summary | None = None) -> Computed:
    return Computed(link, Evidence.of(link), summary)


def _joint(
    session: Session,
    bank: Bank,
    now: Situation,
    first_fit: irt.Parameters,
    target: irt.Parameters,
    anchoring: _Anchoring,
) -> Compute:
    """The run is fitted again with the anchors that are left out set free, and a free run beside it."""
    run = calibration_inputs.of(session, bank, now.link.source)
    freed = [*anchoring["exclude"], *anchoring["ineligible"]]
    if run.request.fixed:
        held = target.select([name for name in now.common if name not in freed])
        designs = inherit_models(run.designs, (item for item in first_fit.items if item.item in freed))
        joint, free = replace(run, fixed=held, designs=designs), run
    else:
        shared = calibration_inputs.dataset_keys(session, bank, now.target)
        joint, free = run.split(freed, shared), run.without(shared)

    def compute(progress: Progress | None) -> Computed:
        fit, summary = joint.calibrate(stage(progress, 0, 0.5))
        source = fit.select([name for name in fit.by_name if name in now.found])
        beside, beside_summary = free.calibrate_free_run(source, stage(progress, 0.5, 1))
        link = irt.link_joint(
            source=source, free=beside, target=target, misfit=beside_summary.misfit, **anchoring
        )
        return _computed(link, summary)

    return compute


def _wrong(message: str) -> Refusal:
    return Refusal("wrong_design", message)
