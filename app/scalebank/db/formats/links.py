"""A link's request, what a revision depends on, and the impact of an approval."""

from typing import Any

from pydantic import Field

from scalebank.db.formats.base import Format, StorageModel
from scalebank.db.formats.calibrations import (
    StoredCalibrationProvenance,
    StoredDiagnostic,
    upgrade_v1_provenance,
)
from scalebank.db.formats.link_evidence import StoredLinkOptions
from scalebank.db.formats.parameters import StoredTransformation


class StoredDecision(StorageModel):
    item: str
    decision: str
    reason: str


class StoredLinkRequest(StoredLinkOptions):
    key: str
    source: str
    target: str
    design: str | None
    reanchor: bool
    decisions: list[StoredDecision]


class StoredLinkImportRequest(StorageModel):
    key: str
    source: str
    target: str
    A: float
    B: float
    se_A: float | None
    se_B: float | None
    correlation: float
    exact: bool
    reason: str | None


LinkSettings = StoredLinkRequest | StoredLinkImportRequest


class StoredLinkProvenance(StorageModel):
    source: StoredCalibrationProvenance
    target: StoredCalibrationProvenance | str
    """For a metric, the content hash of its release."""
    target_release: int | None
    datasets: dict[str, str]
    settings: LinkSettings
    software: str


def _upgrade_v1_provenance(data: dict[str, Any]) -> dict[str, Any]:
    return data | {
        key: upgrade_v1_provenance(data[key]) for key in ("source", "target") if isinstance(data[key], dict)
    }


class StoredDependencySnapshot(StorageModel):
    """The state of the bank that a revision was estimated in. Approval requires it to be unchanged."""

    active_version: str | None
    purpose: str
    route_revision_ids: list[list[int | None]]
    """For the source and the target, the link revisions of its route. Null is a metric's definition."""
    attached_scales: dict[str, str]
    """Each further scale that approval would connect, with the key of its link."""
    value_ids: dict[str, int]
    ineligible_items: list[str]
    new_item_statuses: dict[str, str] = Field(default_factory=dict)
    """The status of each item that is not active, among those that approval could add to the release."""


def _upgrade_v1_snapshot(data: dict[str, Any]) -> dict[str, Any]:
    purpose, route_revision_ids = data["the route of one of its ends"]
    return {
        "active_version": data["the active metric version"],
        "purpose": purpose,
        "route_revision_ids": route_revision_ids,
        "attached_scales": data["the set of scales that it would connect"],
        "value_ids": data["the bank's value"],
        "ineligible_items": sorted(data["the eligibility"]),
    }


class StoredLinkDiagnostic(StoredDiagnostic):
    scale: str


class StoredCutOutcome(StorageModel):
    alternative: str
    theta: float
    pass_rate: float


class StoredCutImpact(StorageModel):
    reporting_scale: str | None
    level: str
    score: float | None
    theta: float
    outcomes: list[StoredCutOutcome]


class StoredApprovalImpact(StorageModel):
    """It has no item values: the release holds them."""

    purpose: str
    metric: str | None
    release: int | None
    transformation: StoredTransformation | None
    chain_length: int | None
    error_budget: float
    error_in_sds: float | None
    connects: list[str]
    withheld: list[str]
    withheld_drafts: list[str] = Field(default_factory=list)
    misfit_items: list[str] = Field(default_factory=list)
    cuts: list[StoredCutImpact]


LINK_REQUEST = Format("link_request", StoredLinkRequest)
LINK_IMPORT_REQUEST = Format("link_import_request", StoredLinkImportRequest)
LINK_PROVENANCE = Format("link_provenance", StoredLinkProvenance, [_upgrade_v1_provenance])
DEPENDENCY_SNAPSHOT = Format("dependency_snapshot", StoredDependencySnapshot, [_upgrade_v1_snapshot])
LINK_DIAGNOSTICS = Format("link_diagnostics", list[StoredLinkDiagnostic])
APPROVAL_IMPACT = Format("approval_impact", StoredApprovalImpact)
