"""The columns in which each kind of record is listed."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import reduce

from pydantic import BaseModel

from scalebank.cli import output
from scalebank.contract import (
    access,
    amendments,
    anchors,
    audit,
    banks,
    conversions,
    datasets,
    findings,
    graph,
    items,
    jobs,
    metrics,
    reporting,
    review,
    runs,
    scoring,
    webhooks,
)
from scalebank.irt.transformation import format_constant

_MADE = {"By": "created_by", "At (UTC)": "created_at"}
_REPORTED = {"Reported": "reported", "Reported SE": "reported_se", "Level": "level"}

# Heading -> field. A subclass is listed as its base is.
COLUMNS: dict[type[BaseModel], dict[str, str]] = {
    banks.Bank: {"Bank": "key", "Title": "title", "Events": "events", "Created (UTC)": "created_at"},
    access.Identity: {"Name": "name", "Behind it": "behind", "Operator": "operator", "Roles": "roles"},
    access.Person: {
        "Person": "name",
        "Operator": "operator",
        "Disabled": "disabled",
        "Has a password": "has_password",
        "Roles": "roles",
    },
    access.Member: {"Person": "person", "Role": "role", "Disabled": "disabled"},
    access.Token: {
        "Token": "key",
        "Status": "status",
        "Roles": "roles",
        "Effective roles": "effective_roles",
        **_MADE,
        "Expires": "expires_at",
        "Revoked": "revoked_at",
    },
    items.BankItem: {
        "Item": "item",
        "Model": "model",
        "Content": "content",
        "Testlet": "testlet",
        "Status": "status",
        "Revision": "revision",
    },
    items.ItemRevision: {
        "Revision": "number",
        "Key": "key",
        "Categories": "ncat",
        "First code": "first_code",
        "Language": "language",
        "Comparable because": "comparable",
        "Text": "text",
    },
    items.FormSummary: {"Form": "key", "Created (UTC)": "created_at"},
    items.FormItem: {"Item": "item", "Revision": "revision", "Status": "status"},
    amendments.PendingChange: {
        "Item": "item",
        "Before": "before",
        "After": "after",
        "By": "proposed_by",
        "From": "source.calibration",
        "Misfit": "source.misfit",
        "Also on": "source.other_metric",
        "Reason": "reason",
    },
    amendments.WithheldItem: {
        "Item": "item",
        "Calibration": "calibration",
        "Status": "status",
        "Misfit": "misfit",
        "Also on": "other_metric",
    },
    datasets.Dataset: {
        "Dataset": "key",
        "Form": "form",
        "Occasion": "occasion",
        "Group": "group",
        "Persons": "n_persons",
        "Items": "n_items",
        "Responses": "n_responses",
        "Erased": "erased_persons",
        "Purge": "purge_status",
    },
    datasets.DatasetMatch: {
        "Dataset": "dataset",
        "Occasion": "occasion",
        "Group": "group",
        "Cohort": "cohort",
        "Matches": "person_count",
        "Persons": "persons",
        "Serial numbers": "has_serial_numbers",
    },
    runs.CalibrationSummary: {
        "Calibration": "key",
        "Strategy": "strategy",
        "Datasets": "datasets",
        "Items": "n_items",
        **_MADE,
    },
    review.LinkSummary: {
        "Link": "key",
        "Status": "status",
        "Revision": "revision",
        "Equation": "equation",
        "SE of B": "error.total.B",
        "Anchors": "n_anchors",
        "Undecided": "undecided",
        "Release": "release",
    },
    review.Decision: {
        "Item": "item",
        "Decision": "decision",
        "Revision": "revision",
        "By": "actor",
        "Reason": "reason",
    },
    review.Action: {
        "Action": "action",
        "Revision": "revision",
        "Release": "release",
        "By": "actor",
        "Overridden": "overridden",
        "Reason": "reason",
    },
    metrics.Metric: {"Metric": "key", "Active version": "metric", "Release": "release", "Base": "base"},
    metrics.MetricVersion: {
        "Version": "scale",
        "Status": "status",
        "Definition": "transformation.equation",
        "Mean": "population.mean",
        "SD": "population.sd",
        "Reason": "reason",
    },
    metrics.ReleaseSummary: {
        "Release": "release",
        "Metric": "metric",
        "Cause": "cause",
        "Link": "link",
        "Items": "n_items",
        "Withdrawn links": "withdrawn",
        **_MADE,
    },
    metrics.ReleasedItem: {
        "Item": "item",
        "Model": "model",
        "a": "a",
        "SE of a": "se_a",
        "b": "b",
        "SE of b": "se_b",
        "c": "c",
        "From": "calibration",
        "Status": "status",
    },
    metrics.ItemDifference: {
        "Item": "item",
        **{f"{name} {when}": f"{when}.{name}" for name in "abc" for when in ("before", "after")},
        "From": "after.calibration",
        "Status before": "before.status",
        "Status after": "after.status",
    },
    reporting.ReportingScale: {
        "Scale": "scale",
        "Metric": "rule.metric",
        "Score": "rule",
        "Decimals": "rule.decimals",
        "Floor": "rule.floor",
        "Ceiling": "rule.ceiling",
        "Cuts": "rule.cuts",
    },
    conversions.Step: {"Step": "equation", "Link": "link"},
    conversions.Converted: {
        "Value": "source",
        "Converted": "target",
        "Link error": "link_error",
        "Level": "level",
        "Remark": "reason",
    },
    scoring.ReportedScore: {
        "Person": "person",
        "Theta": "theta",
        "SE": "se",
        "Answered": "answered",
        **_REPORTED,
        "No score": "reason",
    },
    scoring.ReportedSummedScore: {
        "Score": "score",
        "Theta": "theta",
        "SE": "se",
        "Share": "share",
        **_REPORTED,
    },
    graph.Node: {
        "Scale": "scale",
        "Forms": "forms",
        "Chain": "chain_length",
        "SE of B": "error.total.B",
        "Budget used": "budget_used",
        "Rests on": "rests_on",
    },
    graph.Edge: {
        "Equation": "equation",
        "Role": "role",
        "Link": "link",
        "Anchors": "anchors",
        "Weak": "weak",
    },
    graph.Loop: {"Link": "link", "Scales": "scales", "Equation": "equation", "p": "p", "Closes": "closes"},
    anchors.Occasion: {
        "Link": "link",
        "Status": "status",
        "Drift": "drift",
        "SE": "se_drift",
        "p": "p",
        "Flagged": "flagged",
        "Decision": "decision",
        "Reason": "reason",
    },
    anchors.Value: {
        "Metric": "metric",
        "Release": "release",
        **{name: f"parameters.{name}" for name in "abc"},
        "From": "parameters.calibration",
    },
    anchors.SuggestedAnchor: {"Item": "item", "Content": "content", "Difficulty": "difficulty", "Why": "why"},
    jobs.Job: {
        "Job": "id",
        "Kind": "kind",
        "Subject": "subject",
        "Status": "status",
        "Done": "progress",
        "By": "submitted_by",
        "At (UTC)": "created_at",
        "Error": "error.detail",
    },
    audit.Event: {"No.": "sequence", "At": "at", "By": "actor", "Event": "kind", "Subject": "subject"},
    findings.Finding: {
        "No.": "id",
        "Status": "status",
        "Kind": "kind",
        "Subject": "subject",
        "Finding": "message",
    },
    webhooks.Webhook: {
        "Webhook": "key",
        "Status": "status",
        "Cause": "disabled_reason",
        "URL": "url",
        "Kinds": "kinds",
        "Failed": "failed_event_count",
        "Next (UTC)": "next_attempt_at",
    },
    webhooks.Delivery: {
        "Event": "sequence",
        "Kind": "kind",
        "Attempt": "attempt",
        "Delivered": "delivered",
        "Outcome": "outcome",
        "At (UTC)": "at",
        "Next (UTC)": "next_attempt_at",
    },
}


def table(title: str, records: Sequence[BaseModel]) -> None:
    """Columns that are empty throughout are left out, other than those of errors, where empty is unknown."""
    if not records:
        return
    columns = next(COLUMNS[kind] for kind in type(records[0]).__mro__ if kind in COLUMNS)
    values = {heading: [_value(record, path) for record in records] for heading, path in columns.items()}
    kept = {
        heading: column
        for heading, column in values.items()
        if heading.startswith("SE") or any(value not in (None, []) for value in column)
    }
    output.table(title, list(kept), zip(*kept.values(), strict=True))


def _value(record: BaseModel, path: str) -> object:
    return _plain(reduce(lambda at, name: at and getattr(at, name), path.split("."), record))


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M}"
    if isinstance(value, reporting.Rule):
        return f"{format_constant(value.intercept)} + {format_constant(value.slope)} * theta"
    if isinstance(value, reporting.Cut):
        return f"{value.level}={value.score:g}"
    if isinstance(value, dict):
        return [f"{name}={each}" for name, each in value.items()]
    return [_plain(each) for each in value] if isinstance(value, list) else value
