"""Transformations between any two connected scales, and conversions by them."""

from dataclasses import dataclass
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract import conversions as contract
from scalebank.contract.base import Role
from scalebank.contract.parameters import Item, Transformation
from scalebank.contract.reporting import ReportingScale, Rule
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.metrics import Metric
from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats
from scalebank.irt.transformation import format_equation
from scalebank.services import releases, reporting, routes, scales
from scalebank.services.context import Call, open_bank


@dataclass(frozen=True)
class _Found:
    answer: contract.RoutedTransformation
    covariance: Floats | None
    source_rule: Rule | None
    target_rule: Rule | None


def transformation(call: Call, bank_key: str, between: contract.Between) -> contract.RoutedTransformation:
    bank = open_bank(call, bank_key, Role.READER)
    return _find(call.session, bank, between.source, between.target, between.release).answer


def convert(call: Call, bank_key: str, request: contract.ConversionRequest) -> contract.Conversion:
    bank = open_bank(call, bank_key, Role.READER)
    found = _find(call.session, bank, request.source, request.target, request.release)
    change = irt.Transformation(**found.answer.model_dump(include={"source", "target", "A", "B"}))
    if request.items and (found.source_rule or found.target_rule):
        raise Refusal(
            "not_a_theta_scale", "Item parameters convert between theta scales, not reporting scales."
        )
    converted = [change.item(irt.Item(**dict(item))) for item in request.items]
    return contract.Conversion(
        transformation=found.answer,
        values=_values(found, change, np.array(request.values)),
        items=[Item.model_validate(item).assuming([item.item]) for item in converted],
    )


def _values(found: _Found, change: irt.Transformation, given: Floats) -> list[contract.Converted]:
    results, rule = change.theta(given), found.target_rule
    if rule:
        results = reporting.reported(rule, results)
    errors: list[float | None] = [None] * len(given)
    if (v := found.covariance) is not None:
        errors = np.sqrt((v[0, 0] * given**2 + 2 * v[0, 1] * given + v[1, 1]).clip(0)).tolist()
    values = []
    for value, result, error in zip(given.tolist(), results.tolist(), errors, strict=True):
        if reason := _censored(found.source_rule, value):
            values.append(contract.Converted(source=value, target=None, link_error=None, reason=reason))
        else:
            level = reporting.level(rule, result) if rule else None
            values.append(contract.Converted(source=value, target=result, link_error=error, level=level))
    return values


def _censored(rule: Rule | None, score: float) -> str | None:
    if rule and (
        (rule.floor is not None and score <= rule.floor)
        or (rule.ceiling is not None and score >= rule.ceiling)
    ):
        return "A score at the floor or ceiling stands for every theta beyond it. Convert the theta instead."
    return None


@cached(LRUCache(4096), key=lambda session, bank, *asked: (bank.head, *asked), lock=Lock())
def _find(session: Session, bank: Bank, source: str, target: str, release: int | None) -> _Found:
    rules = [
        reporting.shown(row) if row else None
        for row in (reporting.named(session, bank, end) for end in (source, target))
    ]
    thetas = [rule.rule.metric if rule else end for end, rule in zip((source, target), rules, strict=True)]
    tree = routes.Tree.of(session, bank, _metric(session, bank, *thetas), release)
    for rule in filter(None, rules):
        tree = reporting.attached(tree, rule)
    source, target = _spelt_out(tree, source, rules[0]), _spelt_out(tree, target, rules[1])
    change = tree.between(source, target)
    reporting_scales = [rule.scale for rule in rules if rule]

    def build_equation(step: irt.Transformation) -> str:
        return format_equation(step.source, step.target, step.A, step.B, reporting_scales)

    steps = [(edge.leaving(scale), edge.link) for scale, edge in tree.path(source, target)]
    answer = contract.RoutedTransformation(
        **dict(Transformation.model_validate(change)) | {"equation": build_equation(change)},
        reporting_scales=reporting_scales,
        route=[
            contract.Step(
                source=step.source, target=step.target, equation=build_equation(step), link=link and link.key
            )
            for step, link in steps
        ],
        metric=tree.active.scale,
        release=tree.number,
        withdrawn=releases.summary_of(tree).withdrawn,
    )
    source_rule, target_rule = (rule.rule if rule else None for rule in rules)
    return _Found(answer, change.uncertainty.covariance, source_rule, target_rule)


def _metric(session: Session, bank: Bank, source: str, target: str) -> Metric:
    """The metric in whose tree to look. A withdrawn route counts, since older releases still have it."""
    named = {end: scales.metric_named(session, bank, end) for end in (source, target)}
    for end, metric in named.items():
        if metric is None:
            scales.calibration_row(session, bank, end)
    if metric := named[target] or named[source]:
        return metric
    route = scales.last_route(session, bank, source)
    if route is None:
        raise routes.no_route(source, target, source)
    return session.get_one(Metric, route.metric_id)


def _spelt_out(tree: routes.Tree, name: str, rule: ReportingScale | None) -> str:
    if rule:
        return rule.scale
    return tree.version(name).scale if scales.key_of(name) == tree.metric.key else name
