"""Reporting scales, and the scores and levels that they give."""

import math

import numpy as np
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import distinct_on
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract import reporting as contract
from scalebank.contract.base import Page, Paging, Role
from scalebank.db.formats.metrics import StoredReportingRule
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.metrics import Metric, ReportingScale
from scalebank.errors import Conflict, NotFound
from scalebank.irt.arrays import Floats
from scalebank.services import audit, keys, scales
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page
from scalebank.services.routes import Edge, Tree


def create(call: Call, bank_key: str, request: contract.NewReportingScale) -> contract.ReportingScale:
    bank = open_bank(call, bank_key, Role.ADMIN, write=True)
    if stored := named(call.session, bank, f"{request.key}@{request.version}"):
        same_metric = request.metric in (stored.rule.metric, scales.key_of(stored.rule.metric))
        retry = _encode_rule(request, stored.rule.metric)
        if same_metric and stored.rule.matches_retry(retry, request.model_fields_set):
            return shown(stored)
    row = build_next_version(call, bank, request)
    call.session.add(row)
    call.session.flush()
    audit.record(
        call, bank, "reporting_scale.created", row.key, {"version": row.version, **row.rule.to_json()}
    )
    return shown(row)


def build_next_version(call: Call, bank: Bank, request: contract.NewReportingScale) -> ReportingScale:
    """Validate `request`, and return its row without adding it to the session."""
    keys.reserve_scale_name(call.session, ReportingScale, bank, request.key)
    last = named(call.session, bank, request.key)
    next_number = last.version + 1 if last else 1
    if request.version != next_number:
        raise Conflict(
            "key_in_use", f"To change reporting scale '{request.key}', send it as version {next_number}."
        )
    metric = keys.get(call.session, Metric, bank, scales.key_of(request.metric))
    version = Tree.of(call.session, bank, metric).version(request.metric)
    if version.retirement:
        raise Conflict(
            "version_retired", f"'{version.scale}' is retired. Define the scale on the active version."
        )
    return ReportingScale(
        bank_id=bank.id,
        key=request.key,
        version=next_number,
        metric_id=metric.id,
        rule=_encode_rule(request, version.scale),
        created_by=call.actor.name,
    )


def _encode_rule(request: contract.NewReportingScale, metric_version: str) -> StoredReportingRule:
    return StoredReportingRule.from_contract(request, exclude={"key", "version"}, metric=metric_version)


def convert_to_active_version(call: Call, bank_key: str, scale: contract.ReportingScale) -> contract.Rule:
    """Return the rule on the active metric version that gives the same scores as `scale`."""
    bank = open_bank(call, bank_key, Role.READER)
    tree = Tree.of(call.session, bank, keys.get(call.session, Metric, bank, scales.key_of(scale.rule.metric)))
    linear = attached(tree, scale).between(tree.active.scale, scale.scale)
    return scale.rule.model_copy(update={"metric": linear.source, "intercept": linear.B, "slope": linear.A})


def get(call: Call, bank_key: str, name: str) -> contract.ReportingScale:
    return shown(require(call.session, open_bank(call, bank_key, Role.READER), name))


def listed(call: Call, bank_key: str, paging: Paging) -> Page[contract.ReportingScale]:
    bank = open_bank(call, bank_key, Role.READER)
    return page(
        call.session, select(ReportingScale).filter_by(bank_id=bank.id), ReportingScale.id, paging, shown
    )


def named(session: Session, bank: Bank, name: str) -> ReportingScale | None:
    """`T@2` is that version, and `T` the latest."""
    query = select(ReportingScale).filter_by(bank_id=bank.id, key=scales.key_of(name))
    versions = session.scalars(query.order_by(ReportingScale.version.desc()))
    return next((row for row in versions if name in (row.key, f"{row.key}@{row.version}")), None)


def require(session: Session, bank: Bank, name: str) -> ReportingScale:
    row = named(session, bank, name)
    if row is None:
        raise NotFound(
            "scale_not_found", f"Bank '{bank.key}' has no reporting scale '{name}'. Check the spelling."
        )
    return row


def current(tree: Tree) -> list[contract.ReportingScale]:
    """The latest version of each reporting scale on the tree's metric."""
    query = select(ReportingScale).filter_by(bank_id=tree.bank.id).ext(distinct_on(ReportingScale.key))
    rows = tree.session.scalars(query.order_by(ReportingScale.key, ReportingScale.version.desc()))
    return [shown(row) for row in rows if row.metric_id == tree.metric.id]


def shown(row: ReportingScale) -> contract.ReportingScale:
    return contract.ReportingScale(
        key=row.key,
        version=row.version,
        scale=f"{row.key}@{row.version}",
        rule=row.rule.to_contract(contract.Rule),
        created_by=row.created_by,
        created_at=row.created_at,
    )


def attached(tree: Tree, scale: contract.ReportingScale) -> Tree:
    """The tree with the reporting scale as a leaf, so that it converts like any other scale."""
    rule = scale.rule
    linear = irt.Transformation(source=rule.metric, target=scale.scale, A=rule.slope, B=rule.intercept)
    return tree.changed({scale.scale: Edge(linear)})


def reported(rule: contract.Rule, linear: Floats) -> Floats:
    """Scores from the unrounded `intercept + slope * theta`."""
    # Rounding to nine places first keeps a true half, such as 1.005, from falling just short in binary.
    units = np.floor(np.round(linear * 10.0**rule.decimals, 9) + 0.5)
    rounded = units / 10**rule.decimals if rule.decimals > 0 else units * 10**-rule.decimals
    return np.asarray(np.clip(rounded, rule.floor, rule.ceiling), dtype=float)


def level(rule: contract.Rule, score: float) -> str | None:
    return next((cut.level for cut in reversed(rule.cuts) if score >= cut.score), None)


def threshold(rule: contract.Rule, cut: contract.Cut) -> float:
    """The lowest unrounded score that is reported at or above the cut."""
    unit = 10.0**-rule.decimals
    return (math.ceil(round(cut.score / unit, 9)) - 0.5) * unit
