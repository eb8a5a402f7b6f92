"""Metrics and their versions."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.contract import metrics as contract
from scalebank.contract.base import Page, Paging, Role
from scalebank.contract.parameters import Group, Transformation
from scalebank.contract.review import Obstacle
from scalebank.contract.score_impact import ScoreImpact
from scalebank.db.formats.metrics import StoredMetricRequest, StoredVersionRequest
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.metrics import Metric, MetricVersion, Release, Retirement
from scalebank.errors import Conflict, Refusal, listing
from scalebank.services import (
    audit,
    connections,
    keys,
    obstacles,
    publishing,
    scales,
    score_impact,
    shared_items,
    trust,
    values,
)
from scalebank.services.context import Call, open_bank
from scalebank.services.paging import page
from scalebank.services.publishing import Plan
from scalebank.services.routes import Tree, definition, population


def create(call: Call, bank_key: str, request: contract.NewMetric) -> contract.Metric:
    """Version 1 is the base calibration's scale, and release 1 holds its items."""
    session, bank = call.session, open_bank(call, bank_key, Role.ADMIN, write=True)
    settings = StoredMetricRequest.from_contract(request)
    if metric := keys.find(session, Metric, bank, request.key):
        keys.require_retry(metric.request, settings, request, Metric, request.key)
        return _shown(session, bank, metric)
    keys.reserve_scale_name(session, Metric, bank, request.key)
    base = _base(session, bank, request)
    first = MetricVersion(number=1, scale=f"{request.key}@1", A=1.0, B=0.0)
    first.mean, first.sd = base.prior.mean, base.prior.sd
    first.request, first.created_by = StoredVersionRequest(reason=request.reason), call.actor.name
    metric = Metric(bank_id=bank.id, key=request.key, base=request.base, request=settings, versions=[first])
    session.add(metric)
    session.flush()

    tree = Tree(session, bank, metric, None)
    decisions = dict.fromkeys(request.merge, "merge") | dict.fromkeys(request.exclude, "exclude")
    plan = connections.joined(tree.changed({request.base: tree.edge(request.base)}), request.base, decisions)
    doubts = trust.doubts(base, trust.problems(session, scales.calibration(session, bank, request.base)))
    found = [*trust.obstacles(doubts, plan.values, ()), *obstacles.over_budget(plan)]
    found += _check_base_error(request.base, base, plan)
    if not request.share_items:
        names = [name for name in base.by_name if name in plan.values]
        found += shared_items.find_obstacles(tree, names, {}, "List them in `exclude`, or set `share_items`.")
    overridden = obstacles.clear(found, f"Metric '{request.key}'", override=request.override)
    if not plan.values:
        raise Refusal("no_items", f"'{request.base}' would give the metric no items. Choose another base.")
    audit.record(call, bank, "metric.created", metric.key, settings.to_json() | {"overridden": overridden})
    publishing.publish(call, plan, "base")
    return _shown(session, bank, metric)


def get(call: Call, bank_key: str, name: str) -> contract.Metric:
    bank = open_bank(call, bank_key, Role.READER)
    return _shown(call.session, bank, keys.get(call.session, Metric, bank, scales.key_of(name)))


def listed(call: Call, bank_key: str, paging: Paging) -> Page[contract.Metric]:
    bank = open_bank(call, bank_key, Role.READER)
    query = select(Metric).where(Metric.bank_id == bank.id)
    return page(call.session, query, Metric.id, paging, lambda metric: _shown(call.session, bank, metric))


def draft_version(call: Call, bank_key: str, key: str, request: contract.NewVersion) -> contract.Metric:
    """A renorming. Nothing is served on it, other than conversions, until it is activated."""
    tree = _open(call, bank_key, key)
    metric, active = tree.metric, tree.active
    settings = StoredVersionRequest.from_contract(request)
    if stored := tree.versions.get(request.target):
        keys.require_retry(stored.request, settings, request, MetricVersion, request.target)
        return _shown(call.session, tree.bank, metric)
    number = len(metric.versions) + 1
    if (request.source, request.target) != (active.scale, f"{metric.key}@{number}"):
        raise Conflict(
            "wrong_version",
            f"A new version leads from '{active.scale}' to '{metric.key}@{number}'. Name those.",
        )
    reference = population(active)
    A, B = request.A or 1.0, request.B or 0.0
    if request.standard:
        own = tree.parameters(request.standard).population
        standard = tree.between(request.standard, active.scale).group(own)
        A, B = 1 / standard.sd, -standard.mean / standard.sd
        reference = standard if request.adopt_population else reference
    rescaling = irt.Transformation(source=active.scale, target=request.target, A=A, B=B)
    reference = rescaling.group(reference)
    version = MetricVersion(number=number, scale=request.target, parent=active.scale, A=A, B=B)
    version.mean, version.sd = reference.mean, reference.sd
    version.request, version.created_by = settings, call.actor.name
    metric.versions.append(version)
    details = settings.to_json() | {"A": A, "B": B, "equation": rescaling.equation}
    audit.record(call, tree.bank, "metric_version.drafted", version.scale, details)
    return _shown(call.session, tree.bank, metric)


def preview_activation(call: Call, bank_key: str, key: str, number: int) -> ScoreImpact:
    """Return how far activating the draft version `number` would move scores."""
    bank = open_bank(call, bank_key, Role.ANALYST)
    tree = Tree.of(call.session, bank, keys.get(call.session, Metric, bank, key))
    version = tree.version(f"{key}@{number}")
    return score_impact.compute_release_impact(tree, _plan_activation(tree, version).values, version)


def activate_version(call: Call, bank_key: str, key: str, number: int) -> contract.Metric:
    """Publish every value on the new version."""
    tree = _open(call, bank_key, key)
    version = tree.version(f"{tree.metric.key}@{number}")
    if version is not tree.active:
        publishing.publish(call, _plan_activation(tree, version), "renorming", version=version)
    elif (actor := _get_activating_actor(call.session, version)) != call.actor.name:
        raise Conflict("wrong_status", f"'{version.scale}' was already activated by {actor}.")
    return _shown(call.session, tree.bank, tree.metric)


def _get_activating_actor(session: Session, version: MetricVersion) -> str:
    query = select(Release.created_by).filter_by(metric_id=version.metric_id, version_id=version.id)
    return session.scalars(query.order_by(Release.number).limit(1)).one()


def _plan_activation(tree: Tree, version: MetricVersion) -> Plan:
    if version.retirement or version.parent != tree.active.scale:
        raise Conflict(
            "wrong_version", f"'{version.scale}' is not a draft from '{tree.active.scale}'. Make a new one."
        )
    rescaling = definition(tree.metric, version)
    rescaled_items = {
        name: publishing.rescaled(values.released(value), rescaling)
        for name, value in values.held(tree).items()
    }
    return Plan(tree, rescaled_items)


def retire_version(
    call: Call, bank_key: str, key: str, number: int, request: contract.Reasoned
) -> contract.Metric:
    """No new work may name a retired version. Its releases and conversions stay."""
    tree = _open(call, bank_key, key)
    version = tree.version(f"{tree.metric.key}@{number}")
    if version is tree.active:
        raise Conflict("wrong_version", f"'{version.scale}' is the active version. Activate another first.")
    if version.retirement is None:
        version.retirement = Retirement(reason=request.reason)
        audit.record(call, tree.bank, "metric_version.retired", version.scale, {"reason": request.reason})
    elif version.retirement.reason != request.reason:
        raise Conflict(
            "wrong_status", f"'{version.scale}' was already retired, so this reason was not recorded."
        )
    return _shown(call.session, tree.bank, tree.metric)


def _open(call: Call, bank_key: str, key: str) -> Tree:
    bank = open_bank(call, bank_key, Role.ADMIN, write=True)
    return Tree.of(call.session, bank, keys.get(call.session, Metric, bank, key))


def _base(session: Session, bank: Bank, request: contract.NewMetric) -> irt.Parameters:
    base = scales.parameters(session, bank, request.base)
    if other := scales.metric_reached(session, bank, request.base):
        raise Conflict(
            "different_metrics", f"'{request.base}' belongs to metric '{other.key}'. Renorm that one instead."
        )
    if absent := [name for name in request.exclude + request.merge if name not in base.by_name]:
        raise Refusal("unknown_item", f"'{request.base}' has no parameters for {listing(absent)}.")
    return base


def _check_base_error(key: str, base: irt.Parameters, plan: Plan) -> list[Obstacle]:
    """Return an overridable obstacle if the error of the released items of `base` is unknown."""
    released_names = [name for name, value in plan.values.items() if value and value.calibration == key]
    reason = base.select(released_names).uncertainty.why_unknown if released_names else None
    if reason is None:
        return []
    message = (
        f"The error of the parameters of '{key}' is unknown, so the error of every link to the metric would "
        f"be unknown too, and never within the error budget. {reason}"
    )
    return [Obstacle(code="unknown_base_error", message=message, overridable=True)]


def _shown(session: Session, bank: Bank, metric: Metric) -> contract.Metric:
    session.flush()
    tree = Tree.of(session, bank, metric)
    released = set(session.scalars(select(Release.version_id).filter_by(metric_id=metric.id).distinct()))

    def status(version: MetricVersion) -> str:
        if version.retirement:
            return "retired"
        return "active" if version is tree.active else "superseded" if version.id in released else "draft"

    versions = [
        contract.MetricVersion(
            scale=version.scale,
            version=version.number,
            status=status(version),
            transformation=Transformation.model_validate(definition(metric, version)),
            population=Group.model_validate(population(version)),
            reason=version.request.reason,
            created_by=version.created_by,
            created_at=version.created_at,
        )
        for version in metric.versions
    ]
    return contract.Metric(
        key=metric.key, base=metric.base, metric=tree.active.scale, release=tree.number, versions=versions
    )
